#include "callbacks.hpp"

#include <algorithm>
#include <iterator>

#include "runtime.hpp"

namespace zenkit::dropin {
namespace {

// The lengths in bytes of an instruction that calls a naked function or a trap, and of one that
// calls a setter.
constexpr std::uint32_t CALL_SIZE = 5;
constexpr std::uint32_t ASSIGNMENT_SIZE = 1;

struct NakedFunction {
    Runtime &runtime;
    std::function<void()> body;
};

struct BoundTrap {
    Runtime &runtime;
    std::shared_ptr<const AccessTrap> function;
};

template <class T> void destroy(void *user) { delete static_cast<T *>(user); }

/// Runs a callback that carries out an instruction of `size` bytes for the script. If the callback
/// has jumped, the script continues `size` bytes after the target, as under ZenKit.
template <class Body> sl_status run_naked(Runtime &runtime, std::uint32_t size, Body body) {
    return runtime.catch_exceptions([&] {
        runtime.run_deferred_work();
        body();
        runtime.callbacks.apply_changes();
        if (runtime.jump != SL_NONE) {
            check(sl_raw_set_position(runtime.machine(),
                                      std::exchange(runtime.jump, SL_NONE) + size));
        }
    });
}

sl_status on_naked_call(void *user, sl_machine *, std::uint32_t) {
    const NakedFunction &function = *static_cast<NakedFunction *>(user);
    return run_naked(function.runtime, CALL_SIZE, [&] { function.body(); });
}

sl_status on_trap(void *user, sl_machine *, std::uint32_t symbol) {
    const BoundTrap &trap = *static_cast<BoundTrap *>(user);
    return run_naked(trap.runtime, CALL_SIZE,
                     [&] { (*trap.function)(trap.runtime.symbols()[symbol]); });
}

sl_status on_typed_call(void *user, sl_machine *, const sl_untagged *arguments,
                        sl_untagged *result) {
    HostFunction &function = **static_cast<std::shared_ptr<HostFunction> *>(user);
    Runtime &runtime = *function.runtime;
    const sl_status status = runtime.catch_exceptions([&] {
        runtime.run_deferred_work();
        function.invoke(arguments, *result);
        runtime.callbacks.apply_changes();
    });
    // A typed function always returns to its caller, so any jump that it has made is discarded.
    runtime.jump = SL_NONE;
    return status;
}

sl_value read_member(const DaedalusSymbol &member, std::uint16_t element,
                     const DaedalusInstance *instance) {
    if (member.type() == DaedalusDataType::STRING) {
        return text_value(member.get_string(element, instance));
    } else if (member.type() == DaedalusDataType::FLOAT) {
        return float_value(member.get_float(element, instance));
    }
    return int_value(member.get_int(element, instance));
}

void write_member(DaedalusSymbol &member, std::uint16_t element, DaedalusInstance *instance,
                  const sl_value &value) {
    if (member.type() == DaedalusDataType::STRING) {
        member.set_string(view(value.text), element, instance);
    } else if (member.type() == DaedalusDataType::FLOAT) {
        member.set_float(value.real, element, instance);
    } else {
        member.set_int(value.integer, element, instance);
    }
}

/// Reads or writes a member that is not a field of an attached struct. Such a member belongs to a
/// transient instance, or else its symbol's accessor throws.
sl_status on_member(void *user, sl_machine *, sl_variable variable, const sl_value *value,
                    sl_answer *answer) {
    Runtime &runtime = *static_cast<Runtime *>(user);
    DaedalusSymbol &member = runtime.symbols()[variable.symbol];
    const auto element = static_cast<std::uint16_t>(variable.element);
    if (value != nullptr) {
        // The assignment may have popped the last reference to the instance.
        const std::shared_ptr<DaedalusInstance> instance = runtime.instances.at(variable.object);
        return run_naked(runtime, ASSIGNMENT_SIZE,
                         [&] { write_member(member, element, instance.get(), *value); });
    }
    return runtime.catch_exceptions([&] {
        const sl_value read =
            read_member(member, element, runtime.instances.at(variable.object).get());
        if (std::exchange(runtime.jump, SL_NONE) != SL_NONE) {
            throw DaedalusVmException("the getter of `" + member.name() + "` may not jump");
        }
        check(sl_answer_set(answer, read));
    });
}

/// Returns the signature of a typed function as the C interface spells it, or nullopt if the
/// function has a symbol parameter, for which there is no letter.
std::optional<std::string> signature_of(const HostFunction &function) {
    const auto letter = [](Kind kind) {
        switch (kind) {
        case Kind::integer:
            return 'i';
        case Kind::real:
            return 'f';
        case Kind::text:
            return 's';
        default:
            return 'o';
        }
    };
    std::string signature;
    for (const Kind parameter : function.parameters) {
        if (parameter == Kind::symbol) {
            return std::nullopt;
        }
        signature += letter(parameter);
    }
    if (function.result != Kind::none) {
        signature += {':', letter(function.result)};
    }
    return signature;
}

/// Returns the indices of the symbols for which a condition holds, in order.
template <class Condition>
std::vector<std::uint32_t> indices_where(Runtime &runtime, Condition holds) {
    std::vector<std::uint32_t> indices;
    for (const DaedalusSymbol &symbol : runtime.symbols()) {
        if (holds(symbol)) {
            indices.push_back(symbol.index());
        }
    }
    return indices;
}

/// Returns the elements of `all` that are not in `unwanted`. Both lists must be sorted.
std::vector<std::uint32_t> without(const std::vector<std::uint32_t> &all,
                                   const std::vector<std::uint32_t> &unwanted) {
    std::vector<std::uint32_t> rest;
    std::set_difference(all.begin(), all.end(), unwanted.begin(), unwanted.end(),
                        std::back_inserter(rest));
    return rest;
}

} // namespace

bool is_machine_external(const DaedalusSymbol &symbol) {
    return symbol.is_external() && symbol.type() == DaedalusDataType::FUNCTION &&
           symbol.is_const() && !symbol.is_member();
}

void Callbacks::connect() {
    check(sl_daedalus_set_default_members(runtime_.machine(), on_member, {&runtime_, nullptr}));
    check(sl_daedalus_on_fault_naked(runtime_.machine(), on_fault, {&runtime_, nullptr}));
}

void Callbacks::set_external(const DaedalusSymbol &external,
                             const std::shared_ptr<HostFunction> &function) {
    if (is_machine_external(external) && !bind_typed(external, function)) {
        bind_naked(external, [function] { call_with_stacked_arguments(*function); });
    }
    externals_[external.index()] = function;
}

void Callbacks::set_override(const DaedalusSymbol &symbol,
                             const std::shared_ptr<HostFunction> &function) {
    if (callee_at(symbol.address()) != &symbol || !bind_typed(symbol, function)) {
        set_naked_override(symbol, [function] { call_with_stacked_arguments(*function); });
    }
}

void Callbacks::set_naked_override(const DaedalusSymbol &symbol, std::function<void()> function) {
    // An override applies to an address, which several symbols may share.
    if (const DaedalusSymbol *callee = callee_at(symbol.address()); callee != nullptr) {
        bind_naked(*callee, std::move(function));
    }
}

/// Returns the symbol that the machine calls for a BL of an address, or null.
const DaedalusSymbol *Callbacks::callee_at(std::uint32_t address) const {
    std::uint32_t index = 0;
    if (sl_daedalus_symbol_at_address(runtime_.module(), address, &index) != SL_OK) {
        return nullptr;
    }
    const DaedalusSymbol *symbol = runtime_.symbol_at(index);
    return symbol->address() == address ? symbol : nullptr;
}

/// Binds a typed function with sl_bind_untagged, which gives the fastest calls. Returns false if
/// that cannot express its signature, or cannot find the symbol by its name.
bool Callbacks::bind_typed(const DaedalusSymbol &symbol,
                           const std::shared_ptr<HostFunction> &function) {
    const std::optional<std::string> signature = signature_of(*function);
    if (!signature || !runtime_.machine_finds_by_name(symbol)) {
        return false;
    }
    using User = std::shared_ptr<HostFunction>;
    check(sl_bind_untagged(runtime_.machine(), SL_BIND_FUNCTION, symbol.name().c_str(),
                           signature->c_str(), on_typed_call, {new User(function), destroy<User>},
                           nullptr));
    return true;
}

void Callbacks::bind_naked(const DaedalusSymbol &symbol, std::function<void()> function) {
    const sl_user user{new NakedFunction{runtime_, std::move(function)}, destroy<NakedFunction>};
    check(sl_daedalus_bind_naked(runtime_.machine(), symbol.index(), on_naked_call, user));
}

void Callbacks::set_default_external(const DefaultExternal &function) {
    default_external_ = std::make_shared<const DefaultExternal>(function);
    has_changes_ = true;
}

void Callbacks::set_access_trap(const AccessTrap &trap) {
    access_trap_ = trap ? std::make_shared<const AccessTrap>(trap) : nullptr;
    trap_has_changed_ = true;
    note_changed_flags();
}

void Callbacks::call_external(DaedalusSymbol &external) {
    if (const auto found = externals_.find(external.index()); found != externals_.end()) {
        const std::shared_ptr<HostFunction> function = found->second;
        call_with_stacked_arguments(*function);
    } else if (const auto function = default_external_; function != nullptr) {
        (*function)(*runtime_.vm, external);
    } else {
        throw DaedalusVmException("the external `" + external.name() + "` has no function");
    }
}

void Callbacks::apply_changes_now() {
    if (default_external_ != nullptr && !default_is_bound_) {
        bind_default_external();
    }
    if (flags_have_changed_) {
        apply_traps();
        apply_saved_locals();
    }
    flags_have_changed_ = false;
    has_changes_ = false;
}

void Callbacks::bind_default_external() {
    for (DaedalusSymbol &symbol : runtime_.symbols()) {
        if (is_machine_external(symbol) && !externals_.contains(symbol.index())) {
            bind_naked(symbol, [this, &symbol] {
                const std::shared_ptr<const DefaultExternal> function = default_external_;
                (*function)(*runtime_.vm, symbol);
            });
        }
    }
    default_is_bound_ = true;
}

void Callbacks::apply_traps() {
    std::vector<std::uint32_t> wanted =
        indices_where(runtime_, [this](const DaedalusSymbol &symbol) {
            return access_trap_ != nullptr && symbol.has_access_trap();
        });
    const std::vector<std::uint32_t> removed = without(trapped_, wanted);
    const std::vector<std::uint32_t> added = trap_has_changed_ ? wanted : without(wanted, trapped_);
    if (!removed.empty()) {
        check(sl_daedalus_set_trap(runtime_.machine(), {removed.data(), removed.size()}, nullptr,
                                   {}));
    }
    if (!added.empty()) {
        check(sl_daedalus_set_trap(runtime_.machine(), {added.data(), added.size()}, on_trap,
                                   {new BoundTrap{runtime_, access_trap_}, destroy<BoundTrap>}));
    }
    trapped_ = std::move(wanted);
    trap_has_changed_ = false;
}

void Callbacks::apply_saved_locals() {
    std::vector<std::uint32_t> wanted = indices_where(runtime_, [](const DaedalusSymbol &symbol) {
        return symbol.has_local_variables_enabled();
    });
    // The machine refuses a symbol that has no code, whose flag has no effect.
    const auto check_unless_refused = [](sl_status status) {
        check(status == SL_ERROR_MISMATCH ? SL_OK : status);
    };
    for (const std::uint32_t function : without(saving_locals_, wanted)) {
        check_unless_refused(sl_daedalus_stop_saving_locals(runtime_.machine(), function));
    }
    for (const std::uint32_t function : without(wanted, saving_locals_)) {
        check_unless_refused(sl_daedalus_save_locals(runtime_.machine(), function));
    }
    saving_locals_ = std::move(wanted);
}

} // namespace zenkit::dropin
