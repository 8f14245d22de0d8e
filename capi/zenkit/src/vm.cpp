// A VM's construction, its calls into scripts, its instances and its registers.

#include "zenkit/DaedalusVm.hh"

#include "runtime.hpp"
#include "signature.hpp"
#include "stack.hpp"

namespace zenkit {
namespace {

using dropin::check;

/// Returns the class of an instance symbol. Throws if the symbol is not an instance, or has no
/// class.
DaedalusSymbol &class_of_instance(const dropin::Runtime &runtime, DaedalusSymbol *symbol) {
    if (symbol == nullptr) {
        throw DaedalusVmException("the instance to initialise has not been found");
    } else if (symbol->type() != DaedalusDataType::INSTANCE) {
        throw DaedalusVmException("`" + symbol->name() + "` is not an instance");
    }
    DaedalusSymbol *script_class = runtime.class_of(symbol);
    if (script_class == nullptr) {
        throw DaedalusVmException("`" + symbol->name() + "` has no class");
    }
    return *script_class;
}

void check_result_type(const DaedalusSymbol &function, DaedalusDataType wanted) {
    const bool is_func_as_int =
        wanted == DaedalusDataType::INT && function.rtype() == DaedalusDataType::FUNCTION;
    if (function.rtype() != wanted && !is_func_as_int) {
        throw DaedalusVmException("`" + function.name() + "` does not return the type " +
                                  DAEDALUS_DATA_TYPE_NAMES[static_cast<std::size_t>(wanted)]);
    }
}

} // namespace

DaedalusVm::DaedalusVm(DaedalusScript &&script, std::uint8_t flags)
    : DaedalusScript(std::move(script)) {
    if (runtime_ == nullptr) {
        // An empty script file has a version, no symbols, and no code.
        constexpr std::byte empty_file[9] = {};
        load(Read::from(empty_file, sizeof(empty_file)).get());
    }
    runtime_->vm = this;
    runtime_->start(symbols_, flags);
    globals_ = {find_symbol_by_name("SELF"), find_symbol_by_name("OTHER"),
                find_symbol_by_name("VICTIM"), find_symbol_by_name("HERO"),
                find_symbol_by_name("ITEM")};
}

DaedalusVm::DaedalusVm(DaedalusVm &&other) noexcept
    : DaedalusScript(static_cast<DaedalusScript &&>(other)), globals_(other.globals_) {
    if (runtime_ != nullptr) {
        runtime_->vm = this;
    }
}

DaedalusVm::~DaedalusVm() = default;

void DaedalusVm::check_call(const DaedalusSymbol *function,
                            std::initializer_list<dropin::Kind> given,
                            std::optional<DaedalusDataType> result) const {
    if (function == nullptr) {
        throw DaedalusVmException("the function to call has not been found");
    } else if (function->type() != DaedalusDataType::FUNCTION) {
        throw DaedalusVmException("`" + function->name() + "` is not a function");
    }
    const std::span<const DaedalusSymbol> declared = find_parameters_for_function(function);
    if (declared.size() != given.size()) {
        throw DaedalusVmException(dropin::describe_wrong_count(*function, given.size()));
    }
    if (result) {
        check_result_type(*function, *result);
    }
    dropin::check_parameter_types(declared, given);
}

void DaedalusVm::unsafe_call(const DaedalusSymbol *symbol) {
    dropin::Runtime &runtime = *runtime_;
    if (symbol == nullptr || !runtime.owns(*symbol)) {
        throw DaedalusVmException("the symbol to call is not one of this script's");
    }
    runtime.callbacks.apply_changes();
    const std::uint32_t outer_jump = std::exchange(runtime.jump, SL_NONE);
    const sl_status status = sl_raw_call(runtime.machine(), symbol->index());
    runtime.jump = outer_jump;
    if (status == SL_OK) {
        runtime.run_deferred_work();
        return;
    }

    std::exception_ptr error = std::exchange(runtime.thrown, nullptr);
    if (error == nullptr) {
        error = std::make_exception_ptr(DaedalusVmException(sl_last_error()));
    }
    if (status != SL_ERROR_BUSY) {
        // The failed call has left the stack as it was, so the arguments must be dropped here.
        const std::size_t height = dropin::stack_height(runtime);
        dropin::drop_entries_above(runtime,
                                   height - std::min<std::size_t>(height, symbol->count()));
        runtime.run_deferred_work();
    }
    std::rethrow_exception(error);
}

void DaedalusVm::discard_result(const DaedalusSymbol &function) {
    if (function.has_return()) {
        check(sl_raw_discard(runtime_->machine(), nullptr, nullptr));
        runtime_->run_deferred_work();
    }
}

DaedalusFunction DaedalusVm::pop_function() { return runtime_->function_at(pop_int()); }

void DaedalusVm::allocate_as(const std::type_info &type, const InstancePointer &instance,
                             DaedalusSymbol *symbol) {
    const DaedalusSymbol &script_class = class_of_instance(*runtime_, symbol);
    if (script_class.registered_to() != type) {
        throw DaedalusVmException("the class of `" + symbol->name() + "`, `" + script_class.name() +
                                  "`, is not registered to the type " + type.name());
    } else if (instance == nullptr) {
        throw DaedalusVmException("the instance for `" + symbol->name() + "` is null");
    }
    instance->symbol_index_ = symbol->index();
    instance->type_ = &type;
    symbol->set_instance(instance);
}

void DaedalusVm::initialise_as(const std::type_info &type, const InstancePointer &instance,
                               DaedalusSymbol *symbol) {
    allocate_as(type, instance, symbol);
    DaedalusSymbol *self = globals_.self;
    InstancePointer outer_current = unsafe_get_gi();
    const InstancePointer outer_self = self != nullptr ? self->get_instance() : nullptr;
    unsafe_set_gi(instance);
    if (self != nullptr) {
        self->set_instance(instance);
    }
    // If this throws, `SELF` keeps the instance, as it does under ZenKit.
    unsafe_call(symbol);
    unsafe_set_gi(std::move(outer_current));
    if (self != nullptr) {
        self->set_instance(outer_self);
    }
}

std::shared_ptr<DaedalusInstance> DaedalusVm::init_opaque_instance(DaedalusSymbol *symbol) {
    const DaedalusSymbol &script_class = class_of_instance(*runtime_, symbol);
    auto instance = std::make_shared<DaedalusOpaqueInstance>(
        script_class, runtime_->instances.members_of(script_class));
    init_instance(instance, symbol);
    return instance;
}

std::uint32_t DaedalusVm::pc() const noexcept {
    if (runtime_->jump != SL_NONE) {
        return runtime_->jump;
    }
    const std::uint32_t address = sl_daedalus_instruction_address(runtime_->machine());
    return address != SL_NONE ? address : 0;
}

void DaedalusVm::unsafe_jump(std::uint32_t address) {
    if (address >= size()) {
        throw DaedalusVmException("the address " + std::to_string(address) +
                                  " is past the end of the code");
    }
    runtime_->jump = address;
}

std::shared_ptr<DaedalusInstance> DaedalusVm::unsafe_get_gi() {
    std::uint64_t current = 0;
    check(sl_raw_registers(runtime_->machine(), nullptr, &current));
    return runtime_->instances.at(current);
}

void DaedalusVm::unsafe_set_gi(InstancePointer instance) {
    check(sl_raw_set_current(runtime_->machine(), runtime_->instances.hold(std::move(instance))));
    runtime_->run_deferred_work();
}

} // namespace zenkit
