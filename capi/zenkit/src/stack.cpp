// The data stack, and reading and writing through the references on it.

#include "stack.hpp"

namespace zenkit {
namespace dropin {
namespace {

[[noreturn]] void throw_wrong_entry(const char *wanted) {
    throw DaedalusVmException(std::string("the top of the data stack is not ") + wanted);
}

void require_entry(const Runtime &runtime) {
    if (stack_height(runtime) == 0) {
        throw DaedalusVmException("the data stack is empty");
    }
}

struct Reference {
    DaedalusSymbol *symbol;
    std::uint8_t element;
    std::shared_ptr<DaedalusInstance> context;
};

/// Pops a reference without following it. A string is popped as a reference to a temporary string.
/// For any other stack entry, it throws an error that says what was `wanted`.
Reference pop_unread(Runtime &runtime, const char *wanted) {
    if (sl_variable variable; sl_raw_try_pop_reference(runtime.machine(), &variable)) {
        return {&runtime.symbols()[variable.symbol], static_cast<std::uint8_t>(variable.element),
                runtime.instances.at(variable.object)};
    } else if (sl_untagged value; sl_raw_try_pop(runtime.machine(), SL_TEXT, &value)) {
        return {&runtime.temporary_strings(), runtime.add_temporary_string(view(value.text)), {}};
    }
    require_entry(runtime);
    check(sl_raw_discard(runtime.machine(), nullptr, nullptr));
    throw_wrong_entry(wanted);
}

/// Returns whether a read is of a member of null, in which case the read is logged and the caller
/// uses the default value. Throws if the VM forbids such a read.
bool reads_null(const Runtime &runtime, const DaedalusSymbol &symbol,
                const DaedalusInstance *context) {
    if (!symbol.is_member() || context != nullptr) {
        return false;
    } else if (!runtime.has_flag(DaedalusVmExecutionFlag::ALLOW_NULL_INSTANCE_ACCESS)) {
        throw DaedalusNoContextError(&symbol);
    }
    log_null_access(symbol);
    return true;
}

/// Returns whether a write is to be carried out, which it is not for a member of null if the VM
/// tolerates that. Throws for a constant, unless the VM allows writing to constants.
bool may_write(const Runtime &runtime, const DaedalusSymbol *symbol,
               const DaedalusInstance *context) {
    if (symbol == nullptr) {
        throw DaedalusVmException("the symbol to write is null");
    } else if (symbol->is_const() &&
               !runtime.has_flag(DaedalusVmExecutionFlag::IGNORE_CONST_SPECIFIER)) {
        throw DaedalusIllegalConstAccess(symbol);
    } else if (symbol->is_member() && context == nullptr &&
               runtime.has_flag(DaedalusVmExecutionFlag::ALLOW_NULL_INSTANCE_ACCESS)) {
        log_null_access(*symbol);
        return false;
    }
    return true;
}

const DaedalusSymbol &symbol_in(const decltype(DaedalusStackFrame::value) &value) {
    const DaedalusSymbol *symbol = std::get<DaedalusSymbol *>(value);
    if (symbol == nullptr) {
        throw DaedalusVmException("the symbol to read is null");
    }
    return *symbol;
}

} // namespace

std::size_t stack_height(const Runtime &runtime) {
    std::size_t height = 0;
    check(sl_raw_height(runtime.machine(), &height));
    return height;
}

void drop_entries_above(const Runtime &runtime, std::size_t height) {
    for (std::size_t now = stack_height(runtime); now > height; --now) {
        check(sl_raw_discard(runtime.machine(), nullptr, nullptr));
    }
}

void discard_reference(const Runtime &runtime) {
    bool is_reference = false;
    sl_type type = SL_VOID;
    if (const sl_status status = sl_raw_discard(runtime.machine(), &is_reference, &type);
        status != SL_OK) {
        require_entry(runtime);
        check(status);
    }
    if (!is_reference && type != SL_TEXT) {
        throw_wrong_entry("a reference");
    }
}

DaedalusSymbol *referent(const Runtime &runtime, const sl_value &entry) {
    if (entry.type != SL_REFERENCE && entry.type != SL_UNREADABLE) {
        return nullptr;
    }
    return runtime.symbol_at(static_cast<std::uint32_t>(entry.integer));
}

void push_default(DaedalusVm &vm, DaedalusDataType type) {
    if (type == DaedalusDataType::INT || type == DaedalusDataType::FUNCTION) {
        vm.push_int(0);
    } else if (type == DaedalusDataType::FLOAT) {
        vm.push_float(0);
    } else if (type == DaedalusDataType::STRING) {
        vm.push_string("");
    } else if (type == DaedalusDataType::INSTANCE) {
        vm.push_instance(nullptr);
    }
}

} // namespace dropin

using dropin::check;

void DaedalusVm::push_int(std::int32_t value) {
    check(sl_raw_push(runtime_->machine(), dropin::int_value(value)));
}

void DaedalusVm::push_float(float value) {
    check(sl_raw_push(runtime_->machine(), dropin::float_value(value)));
}

void DaedalusVm::push_string(std::string_view value) {
    check(sl_raw_push(runtime_->machine(), dropin::text_value(value)));
}

void DaedalusVm::push_instance(InstancePointer value) {
    sl_value entry{};
    entry.type = SL_OBJECT;
    entry.handle = runtime_->instances.hold(std::move(value));
    check(sl_raw_push(runtime_->machine(), entry));
}

void DaedalusVm::push_reference(DaedalusSymbol *symbol, std::uint8_t index) {
    if (symbol == &runtime_->temporary_strings()) {
        push_string(symbol->get_string(index));
        return;
    } else if (symbol == nullptr || !runtime_->owns(*symbol)) {
        throw DaedalusVmException("the symbol to push is not one of this script's");
    }
    sl_value entry{};
    entry.type = SL_REFERENCE;
    entry.integer = static_cast<std::int32_t>(symbol->index());
    entry.element = index;
    if (symbol->is_member()) {
        check(sl_raw_registers(runtime_->machine(), nullptr, &entry.handle));
    }
    check(sl_raw_push(runtime_->machine(), entry));
}

std::int32_t DaedalusVm::pop_int() {
    if (sl_untagged value; sl_raw_try_pop(runtime_->machine(), SL_INT, &value)) {
        return value.integer;
    } else if (dropin::stack_height(*runtime_) == 0) {
        return 0;
    }
    const auto reference = dropin::pop_unread(*runtime_, "an int");
    return get_int(reference.context, reference.symbol, reference.element);
}

float DaedalusVm::pop_float() {
    if (sl_untagged value; sl_raw_try_pop(runtime_->machine(), SL_FLOAT, &value)) {
        return value.real;
    } else if (dropin::stack_height(*runtime_) == 0) {
        return 0;
    }
    const auto reference = dropin::pop_unread(*runtime_, "a float");
    return get_float(reference.context, reference.symbol, reference.element);
}

const std::string &DaedalusVm::pop_string() {
    std::string_view text;
    if (sl_untagged value; sl_raw_try_pop(runtime_->machine(), SL_TEXT, &value)) {
        text = dropin::view(value.text);
        return runtime_->temporary_strings().get_string(runtime_->add_temporary_string(text));
    }
    // The string is copied while the reference still keeps its instance alive.
    const auto reference = dropin::pop_unread(*runtime_, "a string");
    if (!dropin::reads_null(*runtime_, *reference.symbol, reference.context.get())) {
        text = reference.symbol->get_string(reference.element, reference.context.get());
    }
    return runtime_->temporary_strings().get_string(runtime_->add_temporary_string(text));
}

std::shared_ptr<DaedalusInstance> DaedalusVm::pop_instance() {
    InstancePointer instance;
    if (sl_untagged value; sl_raw_try_pop(runtime_->machine(), SL_OBJECT, &value)) {
        instance = runtime_->instances.at(value.handle);
    } else {
        instance = dropin::pop_unread(*runtime_, "an instance").symbol->get_instance();
    }
    runtime_->run_deferred_work();
    return instance;
}

std::tuple<DaedalusSymbol *, std::uint8_t, std::shared_ptr<DaedalusInstance>>
DaedalusVm::pop_reference() {
    auto reference = dropin::pop_unread(*runtime_, "a reference");
    runtime_->run_deferred_work();
    return {reference.symbol, reference.element, std::move(reference.context)};
}

bool DaedalusVm::top_is_reference() const {
    dropin::require_entry(*runtime_);
    sl_value entry{};
    check(sl_raw_peek(runtime_->machine(), 0, &entry));
    return entry.type == SL_TEXT || dropin::referent(*runtime_, entry) != nullptr;
}

std::int32_t DaedalusVm::get_int(const InstancePointer &context, const StackValue &symbol,
                                 std::uint16_t index) const {
    const DaedalusSymbol &source = dropin::symbol_in(symbol);
    if (dropin::reads_null(*runtime_, source, context.get())) {
        return 0;
    }
    return source.get_int(index, context.get());
}

float DaedalusVm::get_float(const InstancePointer &context, const StackValue &symbol,
                            std::uint16_t index) const {
    const DaedalusSymbol &source = dropin::symbol_in(symbol);
    if (dropin::reads_null(*runtime_, source, context.get())) {
        return 0;
    }
    return source.get_float(index, context.get());
}

void DaedalusVm::set_int(const InstancePointer &context, DaedalusSymbol *symbol,
                         std::uint16_t index, std::int32_t value) {
    if (dropin::may_write(*runtime_, symbol, context.get())) {
        symbol->set_int(value, index, context.get());
    }
}

void DaedalusVm::set_float(const InstancePointer &context, DaedalusSymbol *symbol,
                           std::uint16_t index, float value) {
    if (dropin::may_write(*runtime_, symbol, context.get())) {
        symbol->set_float(value, index, context.get());
    }
}

void DaedalusVm::set_string(const InstancePointer &context, DaedalusSymbol *symbol,
                            std::uint16_t index, std::string_view value) {
    if (dropin::may_write(*runtime_, symbol, context.get())) {
        symbol->set_string(value, index, context.get());
    }
}

} // namespace zenkit
