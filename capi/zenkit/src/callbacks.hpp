// The ways from the machine into the host's code: externals, overrides, traps, members and faults.
//
// A *typed* function has its arguments popped and its result pushed for it. A *naked* one does both
// itself. What a naked function, a trap or a setter does to the stack and to pc() lasts.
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

    /// Gives the machine the callbacks for members and for faults.
    void connect();

    void set_external(const DaedalusSymbol &external,
                      const std::shared_ptr<HostFunction> &function);
    void set_override(const DaedalusSymbol &symbol, const std::shared_ptr<HostFunction> &function);
    void set_naked_override(const DaedalusSymbol &symbol, std::function<void()> function);
    void set_default_external(const DefaultExternal &function);
    void set_access_trap(const AccessTrap &trap);

    /// Whether the host has registered a function for an external.
    [[nodiscard]] bool has_external(const DaedalusSymbol &external) const {
        return externals_.contains(external.index());
    }

    /// Notes that the host has changed a symbol's flag for its trap or for its locals.
    void note_changed_flags() noexcept { flags_have_changed_ = has_changes_ = true; }

    /// Tells the machine of the default external, the traps and the saved locals. This is put off
    /// until scripts are about to run, since it is slow and hosts make many such changes in a row.
    void apply_changes() {
        if (has_changes_) {
            apply_changes_now();
        }
    }

    /// Carries out a call of an external whose arguments are on the stack, as a naked function
    /// does.
    void call_external(DaedalusSymbol &external);

    /// Null unless the host has set one.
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
    /// By the index of each external that has a function.
    std::unordered_map<std::uint32_t, std::shared_ptr<HostFunction>> externals_;
    std::shared_ptr<const DefaultExternal> default_external_;
    std::shared_ptr<const AccessTrap> access_trap_;
    /// The symbols that the machine traps, and the functions whose locals it saves, in order.
    std::vector<std::uint32_t> trapped_, saving_locals_;
    bool default_is_bound_ = false;
    bool trap_has_changed_ = false;
    bool flags_have_changed_ = false;
    bool has_changes_ = false;
};

/// Whether the machine calls a symbol as an external. A BE of any other symbol is a fault.
bool is_machine_external(const DaedalusSymbol &symbol);

/// Calls a typed function from a naked one, with the arguments that are on the stack.
void call_with_stacked_arguments(HostFunction &function);

/// Pushes the default value of a type, if the type has values.
void push_default(DaedalusVm &vm, DaedalusDataType type);

/// The machine's error policy, whose user is the Runtime.
sl_status on_fault(void *user, sl_machine *machine, const sl_fault *fault,
                   const sl_culprit *culprit, sl_recovery *recovery);

} // namespace zenkit::dropin
