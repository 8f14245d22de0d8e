// The values of symbols, which are in the machine, in the host's instances, or in the symbol
// itself.

#include "zenkit/scriptlift/symbol.hh"

#include <algorithm>
#include <bit>
#include <cstring>
#include <mutex>

#include "own_values.hpp"
#include "runtime.hpp"

namespace zenkit {
namespace {

using dropin::check;

bool is_transient(const DaedalusInstance &instance) {
    return instance.instance_type() == &typeid(DaedalusTransientInstance);
}

} // namespace

DaedalusSymbol::DaedalusSymbol() = default;
DaedalusSymbol::DaedalusSymbol(DaedalusSymbol &&other) noexcept = default;
DaedalusSymbol &DaedalusSymbol::operator=(DaedalusSymbol &&other) noexcept = default;
DaedalusSymbol::~DaedalusSymbol() = default;

DaedalusSymbol::OwnValues &DaedalusSymbol::own_values() const {
    if (own_values_ == nullptr) {
        own_values_ = std::make_unique<OwnValues>();
        own_values_->resize(type_, count_);
    }
    return *own_values_;
}

inline void DaedalusSymbol::check_access(DaedalusDataType wanted, std::uint16_t index,
                                         const DaedalusInstance *context) const {
    if (type_ != wanted || index >= count_ || (is_member() && context == nullptr)) {
        check_unusual_access(wanted, index, context);
    }
}

void DaedalusSymbol::check_unusual_access(DaedalusDataType wanted, std::uint16_t index,
                                          const DaedalusInstance *context) const {
    const bool is_func_as_int =
        type_ == DaedalusDataType::FUNCTION && wanted == DaedalusDataType::INT;
    if (type_ != wanted && !is_func_as_int) {
        throw DaedalusIllegalTypeAccess(this, wanted);
    } else if (index >= count_) {
        throw DaedalusIllegalIndexAccess(this, index);
    } else if (is_member() && context == nullptr) {
        throw DaedalusNoContextError(this);
    } else if (is_const() && !is_member()) {
        // A function's count is its number of parameters. It has no values.
        throw DaedalusIllegalTypeAccess(this, wanted);
    }
}

const void *DaedalusSymbol::field(std::uint16_t index, const DaedalusInstance &context) const {
    if (registered_to_ == nullptr) {
        throw DaedalusUnboundMemberAccess(this);
    } else if (context.type_ == nullptr) {
        throw DaedalusIllegalContextType(this, typeid(DaedalusInstance));
    }
    // All opaque classes share one C++ type, so a matching type does not prove that the instance
    // has the member.
    const bool is_opaque = *context.type_ == typeid(DaedalusOpaqueInstance);
    if (*context.type_ != *registered_to_ ||
        (is_opaque &&
         !static_cast<const DaedalusOpaqueInstance &>(context).has_room_for(*this, index))) {
        throw DaedalusIllegalContextType(this, *context.type_);
    }
    const std::size_t size =
        type_ == DaedalusDataType::STRING ? sizeof(std::string) : sizeof(float);
    return context.data() + member_offset_ + index * size;
}

std::int32_t DaedalusSymbol::get_int(std::uint16_t index, const DaedalusInstance *context) const {
    check_access(DaedalusDataType::INT, index, context);
    std::int32_t value = 0;
    if (is_member() && is_transient(*context)) {
        value = static_cast<const DaedalusTransientInstance *>(context)->get_int(*this, index);
    } else if (is_member()) {
        // The field may be an enum.
        std::memcpy(&value, field(index, *context), sizeof(value));
    } else if (index < elements_in_machine_) {
        check(sl_daedalus_get_int(runtime_->machine(), {index_, index, 0}, &value));
    } else {
        value = own_values().words[index];
    }
    return value;
}

float DaedalusSymbol::get_float(std::uint16_t index, const DaedalusInstance *context) const {
    check_access(DaedalusDataType::FLOAT, index, context);
    float value = 0;
    if (is_member() && is_transient(*context)) {
        value = static_cast<const DaedalusTransientInstance *>(context)->get_float(*this, index);
    } else if (is_member()) {
        std::memcpy(&value, field(index, *context), sizeof(value));
    } else if (index < elements_in_machine_) {
        check(sl_daedalus_get_float(runtime_->machine(), {index_, index, 0}, &value));
    } else {
        value = std::bit_cast<float>(own_values().words[index]);
    }
    return value;
}

const std::string &DaedalusSymbol::get_string(std::uint16_t index,
                                              const DaedalusInstance *context) const {
    check_access(DaedalusDataType::STRING, index, context);
    if (is_member() && is_transient(*context)) {
        return static_cast<const DaedalusTransientInstance *>(context)->get_string(*this, index);
    } else if (is_member()) {
        return *static_cast<const std::string *>(field(index, *context));
    } else if (index >= elements_in_machine_) {
        return own_values().texts[index];
    }
    sl_bytes text{};
    check(sl_daedalus_get_text(runtime_->machine(), {index_, index, 0}, &text));
    // Under ZenKit several threads may read symbols at once, while no script runs.
    const std::lock_guard lock(runtime_->string_copies);
    std::string &copy = own_values().texts[index];
    if (copy != dropin::view(text)) {
        copy = dropin::view(text);
    }
    return copy;
}

const std::shared_ptr<DaedalusInstance> &DaedalusSymbol::get_instance() {
    if (type_ != DaedalusDataType::INSTANCE || is_member()) {
        throw DaedalusIllegalTypeAccess(this, DaedalusDataType::INSTANCE);
    } else if (runtime_ == nullptr) {
        return own_values().instance;
    }
    std::uint64_t handle = 0;
    check(sl_daedalus_get_object(runtime_->machine(), {index_, 0, 0}, &handle));
    return runtime_->instances.at(handle);
}

void DaedalusSymbol::set_int(std::int32_t value, std::uint16_t index, DaedalusInstance *context) {
    check_access(DaedalusDataType::INT, index, context);
    if (is_member() && is_transient(*context)) {
        static_cast<DaedalusTransientInstance *>(context)->set_int(*this, index, value);
    } else if (is_member()) {
        std::memcpy(const_cast<void *>(field(index, *context)), &value, sizeof(value));
    } else if (index < elements_in_machine_) {
        check(sl_daedalus_set_int(runtime_->machine(), {index_, index, 0}, value));
    } else {
        own_values().words[index] = value;
    }
}

void DaedalusSymbol::set_float(float value, std::uint16_t index, DaedalusInstance *context) {
    check_access(DaedalusDataType::FLOAT, index, context);
    if (is_member() && is_transient(*context)) {
        static_cast<DaedalusTransientInstance *>(context)->set_float(*this, index, value);
    } else if (is_member()) {
        std::memcpy(const_cast<void *>(field(index, *context)), &value, sizeof(value));
    } else if (index < elements_in_machine_) {
        check(sl_daedalus_set_float(runtime_->machine(), {index_, index, 0}, value));
    } else {
        own_values().words[index] = std::bit_cast<std::int32_t>(value);
    }
}

void DaedalusSymbol::set_string(std::string_view value, std::uint16_t index,
                                DaedalusInstance *context) {
    check_access(DaedalusDataType::STRING, index, context);
    if (is_member() && is_transient(*context)) {
        static_cast<DaedalusTransientInstance *>(context)->set_string(*this, index, value);
    } else if (is_member()) {
        *static_cast<std::string *>(const_cast<void *>(field(index, *context))) = value;
    } else {
        if (index < elements_in_machine_) {
            check(sl_daedalus_set(runtime_->machine(), {index_, index, 0},
                                  dropin::text_value(value)));
        }
        // Updating the copy lets a reference from get_string see the host's own changes.
        own_values().texts[index] = value;
    }
}

void DaedalusSymbol::set_instance(const std::shared_ptr<DaedalusInstance> &instance) {
    if (type_ != DaedalusDataType::INSTANCE || is_member()) {
        throw DaedalusIllegalTypeAccess(this, DaedalusDataType::INSTANCE);
    } else if (runtime_ == nullptr) {
        own_values().instance = instance;
        return;
    }
    const std::uint64_t handle = runtime_->instances.hold(instance);
    check(sl_daedalus_set_object(runtime_->machine(), {index_, 0, 0}, handle));
    runtime_->run_deferred_work();
}

void DaedalusSymbol::grow(std::uint32_t elements) {
    const bool has_array = type_ == DaedalusDataType::INT || type_ == DaedalusDataType::FLOAT ||
                           type_ == DaedalusDataType::STRING ||
                           (type_ == DaedalusDataType::FUNCTION && !is_const());
    if (!has_array || is_member()) {
        throw DaedalusIllegalTypeAccess(this, type_);
    } else if (elements > UINT32_MAX - count_) {
        throw DaedalusIllegalIndexAccess(this, elements);
    }
    own_values().resize(type_, count_ + elements);
    count_ += elements;
}

void DaedalusSymbol::set_flag(unsigned flag, bool is_set) noexcept {
    if (has(flag) != is_set) {
        flags_ ^= flag;
        if (runtime_ != nullptr) {
            runtime_->callbacks.note_changed_flags();
        }
    }
}

void DaedalusSymbol::set_access_trap_enable(bool enable) noexcept {
    set_flag(DaedalusSymbolFlag::TRAP_ACCESS, enable);
}

void DaedalusSymbol::set_local_variables_enable(bool enable) noexcept {
    set_flag(DaedalusSymbolFlag::FUNC_LOCALS, enable);
}

} // namespace zenkit
