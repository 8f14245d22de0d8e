// Registers the host's functions with a VM, after checking them against the script's declarations.

#include "zenkit/scriptlift/host_function.hh"

#include <deque>

#include "runtime.hpp"
#include "signature.hpp"
#include "stack.hpp"

namespace zenkit {
namespace dropin {

void throw_wrong_type(const DaedalusInstance &instance, const std::type_info &expected) {
    const std::type_info *found = instance.instance_type();
    throw DaedalusVmException(std::string("an instance of the type ") + expected.name() +
                              " is expected, but this one is " +
                              (found != nullptr ? found->name() : "not allocated"));
}

const std::shared_ptr<DaedalusInstance> &HostFunction::instance_at(std::uint64_t handle) const {
    return runtime->instances.at(handle);
}

std::uint64_t HostFunction::handle_of(std::shared_ptr<DaedalusInstance> &&instance) const {
    return runtime->instances.hold(std::move(instance));
}

DaedalusSymbol *HostFunction::symbol_at(std::int32_t index) const {
    return runtime->vm->find_symbol_by_index(static_cast<std::uint32_t>(index));
}

DaedalusFunction HostFunction::function_at(std::int32_t index) const {
    return runtime->function_at(index);
}

namespace {

/// The arguments of a typed function, popped from the stack, with what they point to.
struct PoppedArguments {
    explicit PoppedArguments(const HostFunction &function) : values(function.parameters.size()) {
        DaedalusVm &vm = *function.runtime->vm;
        for (std::size_t index = values.size(); index-- > 0;) {
            sl_untagged &value = values[index];
            const Kind kind = function.parameters[index];
            if (kind == Kind::integer) {
                value.integer = vm.pop_int();
            } else if (kind == Kind::real) {
                value.real = vm.pop_float();
            } else if (kind == Kind::text) {
                const std::string &text = texts.emplace_back(vm.pop_string());
                value.text = sl_bytes{text.data(), text.size()};
            } else if (kind == Kind::symbol) {
                value.integer = static_cast<std::int32_t>(std::get<0>(vm.pop_reference())->index());
            } else {
                instances.emplace_back(&value, vm.pop_instance());
            }
        }
        // A pop releases the instances that no script refers to, so these are held only after the
        // last pop.
        for (const auto &[value, instance] : instances) {
            value->handle = function.runtime->instances.hold(instance);
        }
    }

    std::vector<sl_untagged> values;
    std::deque<std::string> texts;
    std::vector<std::pair<sl_untagged *, std::shared_ptr<DaedalusInstance>>> instances;
};

} // namespace

void call_with_stacked_arguments(HostFunction &function) {
    Runtime &runtime = *function.runtime;
    DaedalusVm &vm = *runtime.vm;
    const std::size_t height = stack_height(runtime);
    if (height < function.parameters.size()) {
        throw DaedalusVmException("`" + function.symbol->name() +
                                  "` has more parameters than the data stack has entries");
    }
    const std::shared_ptr<DaedalusInstance> current = vm.unsafe_get_gi();
    const PoppedArguments arguments(function);
    sl_untagged result{};
    function.invoke(arguments.values.data(), result);

    // Return as a script function does: discard any jump, repair the stack, and restore the current
    // instance.
    runtime.jump = SL_NONE;
    const std::size_t base = height - function.parameters.size();
    if (stack_height(runtime) < base) {
        throw DaedalusVmException("the function for `" + function.symbol->name() +
                                  "` has popped entries that are its caller's");
    }
    drop_entries_above(runtime, base);
    if (function.result == Kind::integer) {
        vm.push_int(result.integer);
    } else if (function.result == Kind::real) {
        vm.push_float(result.real);
    } else if (function.result == Kind::text) {
        vm.push_string(view(result.text));
    } else if (function.result == Kind::instance) {
        vm.push_instance(runtime.instances.at(result.handle));
    }
    if (vm.unsafe_get_gi() != current) {
        vm.unsafe_set_gi(current);
    }
}

} // namespace dropin

namespace {

DaedalusSymbol &symbol_to_override(DaedalusVm &vm, std::string_view name) {
    DaedalusSymbol *symbol = vm.find_symbol_by_name(name);
    if (symbol == nullptr) {
        throw DaedalusSymbolNotFound(std::string(name));
    } else if (symbol->is_external()) {
        throw DaedalusVmException("`" + symbol->name() +
                                  "` is an external, and has no code to override");
    }
    return *symbol;
}

/// Pops the arguments of an external that has no function. A func stays on the stack, as under
/// ZenKit.
void drop_arguments(dropin::Runtime &runtime, const DaedalusSymbol &external) {
    DaedalusVm &vm = *runtime.vm;
    const std::span<DaedalusSymbol> parameters = vm.find_parameters_for_function(&external);
    for (auto parameter = parameters.rbegin(); parameter != parameters.rend(); ++parameter) {
        if (parameter->type() == DaedalusDataType::INT) {
            static_cast<void>(vm.pop_int());
        } else if (parameter->type() == DaedalusDataType::FLOAT) {
            static_cast<void>(vm.pop_float());
        } else if (parameter->type() == DaedalusDataType::STRING ||
                   parameter->type() == DaedalusDataType::INSTANCE) {
            dropin::discard_reference(runtime);
        }
    }
}

} // namespace

void DaedalusVm::bind_external(std::string_view name,
                               const std::shared_ptr<dropin::HostFunction> &function) {
    const DaedalusSymbol *external = find_symbol_by_name(name);
    if (external == nullptr) {
        return;
    } else if (!external->is_external()) {
        throw DaedalusVmException("`" + external->name() + "` is not an external");
    }
    dropin::check_host_function(*this, *external, *function);
    function->runtime = runtime_.get();
    function->symbol = external;
    runtime_->callbacks.set_external(*external, function);
}

void DaedalusVm::bind_override(std::string_view name,
                               const std::shared_ptr<dropin::HostFunction> &function) {
    const DaedalusSymbol &symbol = symbol_to_override(*this, name);
    dropin::check_host_function(*this, symbol, *function);
    function->runtime = runtime_.get();
    function->symbol = &symbol;
    runtime_->callbacks.set_override(symbol, function);
}

void DaedalusVm::override_function(std::string_view name,
                                   const std::function<DaedalusNakedCall(DaedalusVm &)> &callback) {
    runtime_->callbacks.set_naked_override(
        symbol_to_override(*this, name),
        [runtime = runtime_.get(), callback] { callback(*runtime->vm); });
}

void DaedalusVm::register_default_external(
    const std::function<void(const DaedalusSymbol &)> &callback) {
    register_default_external_custom([callback](DaedalusVm &vm, DaedalusSymbol &external) {
        drop_arguments(*vm.runtime_, external);
        if (external.has_return() && external.rtype() != DaedalusDataType::FUNCTION) {
            dropin::push_default(vm, external.rtype());
        }
        callback(external);
    });
}

void DaedalusVm::register_default_external(const std::function<void(std::string_view)> &callback) {
    register_default_external(
        [callback](const DaedalusSymbol &external) { callback(external.name()); });
}

void DaedalusVm::register_default_external_custom(const dropin::DefaultExternal &callback) {
    runtime_->callbacks.set_default_external(callback);
}

void DaedalusVm::register_access_trap(const dropin::AccessTrap &callback) {
    runtime_->callbacks.set_access_trap(callback);
}

void DaedalusVm::register_exception_handler(const dropin::ExceptionHandler &callback) {
    runtime_->callbacks.exception_handler =
        std::make_shared<const dropin::ExceptionHandler>(callback);
}

} // namespace zenkit
