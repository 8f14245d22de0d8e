// The machine's calls into the host's code: externals, overrides, traps, members and faults.
//
// A *typed* function has its arguments popped and its result pushed for it. A *naked* one does both
// itself. A *trap* runs in place of the push of a symbol. The changes that a naked function, a trap
// or a setter makes to the stack and to pc() remain after it returns.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "c_interface.hpp"
#include "zenkit/DaedalusVm.hh"

namespace zenkit::dropin {

using DefaultExternal = std::function<void(DaedalusVm &, DaedalusSymbol &)>;
using AccessTrap = std::function<void(DaedalusSymbol &)>;
using ExceptionHandler = std::function<DaedalusVmExceptionStrategy(
    DaedalusVm &, const DaedalusScriptError &, const DaedalusInstruction &)>;

/// The host's functions. Each is behind a shared_ptr, so that it may replace itself while it runs.
class Callbacks {
public:
    explicit Callbacks(Runtime &runtime) : runtime_(runtime) {}

    /// Registers the callbacks for members and for faults with the machine.
    void connect();

    void set_external(const DaedalusSymbol &external,
                      const std::shared_ptr<HostFunction> &function);
    void set_override(const DaedalusSymbol &symbol, const std::shared_ptr<HostFunction> &function);
    void set_naked_override(const DaedalusSymbol &symbol, std::function<void()> function);
    void set_default_external(const DefaultExternal &function);
    void set_access_trap(const AccessTrap &trap);

    /// Returns whether the host has registered a function for an external.
    [[nodiscard]] bool has_external(const DaedalusSymbol &external) const {
        return externals_.contains(external.index());
    }

    /// Notes that the host has changed a symbol's flag for its trap or for its locals.
    void note_changed_flags() noexcept {
        flags_have_changed_ = true;
        has_changes_ = true;
    }

    /// Passes any changes to the default external, the traps and the saved locals on to the
    /// machine. This is deferred until scripts are about to run, since it is slow and hosts make
    /// many such changes in a row.
    void apply_changes() {
        if (has_changes_) {
            apply_changes_now();
        }
    }

    /// Carries out a call of an external whose arguments are on the stack, as a naked function
    /// does.
    void call_external(DaedalusSymbol &external);

    /// The host's exception handler, or null if it has set none.
    std::shared_ptr<const ExceptionHandler> exception_handler;

private:
    void apply_changes_now();
    void bind_default_external();
    void apply_traps();
    void apply_saved_locals();
    bool bind_typed(const DaedalusSymbol &symbol, const std::shared_ptr<HostFunction> &function);
    void bind_naked(const DaedalusSymbol &symbol, std::function<void()> function);
    const DaedalusSymbol *callee_at(std::uint32_t address) const;

    Runtime &runtime_;
    /// The function of each external that has one, by the index of the external's symbol.
    std::unordered_map<std::uint32_t, std::shared_ptr<HostFunction>> externals_;
    std::shared_ptr<const DefaultExternal> default_external_;
    std::shared_ptr<const AccessTrap> access_trap_;
    /// The sorted indices of the symbols that the machine traps, and of the functions whose locals
    /// it saves.
    std::vector<std::uint32_t> trapped_, saving_locals_;
    bool default_is_bound_ = false;
    bool trap_has_changed_ = false;
    bool flags_have_changed_ = false;
    bool has_changes_ = false;
};

/// Returns whether the machine calls a symbol as an external. A BE of any other symbol is a fault.
bool is_machine_external(const DaedalusSymbol &symbol);

/// Calls a typed function from a naked one, with the arguments that are on the stack.
void call_with_stacked_arguments(HostFunction &function);

/// Pushes the default value of a type, if the type has values.
void push_default(DaedalusVm &vm, DaedalusDataType type);

/// Handles a fault, as the machine's error policy. `user` points to the Runtime.
sl_status on_fault(void *user, sl_machine *machine, const sl_fault *fault,
                   const sl_culprit *culprit, sl_recovery *recovery);

} // namespace zenkit::dropin
