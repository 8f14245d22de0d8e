// Symbols: the variables, members, classes and functions of a script.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>

#include "zenkit/Library.hh"
#include "zenkit/scriptlift/bytecode.hh"
#include "zenkit/scriptlift/instance.hh"

struct sl_encoded_symbol;

namespace zenkit {

/// One entry of a script's table of symbols.
///
/// The values of a variable are in the machine, and those of a member are in the `context`
/// instance. Each accessor throws a DaedalusIllegalAccess if the symbol has no such value.
class DaedalusSymbol final {
public:
    ZKAPI DaedalusSymbol();
    ZKAPI DaedalusSymbol(DaedalusSymbol &&other) noexcept;
    ZKAPI DaedalusSymbol &operator=(DaedalusSymbol &&other) noexcept;
    ZKAPI ~DaedalusSymbol();

    /// Reads one symbol of a script file into this object. The symbol belongs to no script, and
    /// holds its own values.
    ZKAPI void load(Read *stream);

    [[nodiscard]] ZKAPI std::int32_t get_int(std::uint16_t index = 0,
                                             const DaedalusInstance *context = nullptr) const;
    [[nodiscard]] ZKAPI float get_float(std::uint16_t index = 0,
                                        const DaedalusInstance *context = nullptr) const;

    /// Returns an element of a string. For a variable, the result is a copy that lives as long as
    /// the symbol. The next get_string of that element updates the copy.
    [[nodiscard]] ZKAPI const std::string &
    get_string(std::uint16_t index = 0, const DaedalusInstance *context = nullptr) const;

    /// Returns a reference to the instance that the symbol holds now. Copy the pointer to keep the
    /// instance after the symbol has changed.
    [[nodiscard]] ZKAPI const std::shared_ptr<DaedalusInstance> &get_instance();

    ZKAPI void set_int(std::int32_t value, std::uint16_t index = 0,
                       DaedalusInstance *context = nullptr);
    ZKAPI void set_float(float value, std::uint16_t index = 0, DaedalusInstance *context = nullptr);
    ZKAPI void set_string(std::string_view value, std::uint16_t index = 0,
                          DaedalusInstance *context = nullptr);
    ZKAPI void set_instance(const std::shared_ptr<DaedalusInstance> &instance);

    /// Returns whether the symbol holds an instance that was allocated as a T.
    template <std::derived_from<DaedalusInstance> T> bool is_instance_of() {
        if (type_ != DaedalusDataType::INSTANCE) {
            return false;
        }
        const DaedalusInstance *held = get_instance().get();
        return held != nullptr && held->type_ != nullptr && *held->type_ == typeid(T);
    }

    /// Makes a push of the symbol call the VM's access trap instead.
    ZKAPI void set_access_trap_enable(bool enable) noexcept;

    /// Makes a recursive call of the function restore its local variables when it returns.
    ZKAPI void set_local_variables_enable(bool enable) noexcept;

    /// Adds elements to an int, float or string variable. Only the host can use the new elements.
    ZKAPI void grow(std::uint32_t elements);

    [[nodiscard]] bool is_const() const noexcept { return has(DaedalusSymbolFlag::CONST); }
    [[nodiscard]] bool is_member() const noexcept { return has(DaedalusSymbolFlag::MEMBER); }
    [[nodiscard]] bool is_external() const noexcept { return has(DaedalusSymbolFlag::EXTERNAL); }
    [[nodiscard]] bool is_merged() const noexcept { return has(DaedalusSymbolFlag::MERGED); }
    [[nodiscard]] bool has_return() const noexcept { return has(DaedalusSymbolFlag::RETURN); }
    [[nodiscard]] bool has_access_trap() const noexcept {
        return has(DaedalusSymbolFlag::TRAP_ACCESS);
    }
    [[nodiscard]] bool has_local_variables_enabled() const noexcept {
        return has(DaedalusSymbolFlag::FUNC_LOCALS);
    }

    /// Returns whether the script's compiler generated the symbol. Its name then starts with `$`.
    [[nodiscard]] bool is_generated() const noexcept { return is_generated_; }

    [[nodiscard]] const std::string &name() const noexcept { return name_; }
    [[nodiscard]] std::uint32_t index() const noexcept { return index_; }
    [[nodiscard]] DaedalusDataType type() const noexcept { return type_; }

    /// Returns the type of a function's result.
    [[nodiscard]] DaedalusDataType rtype() const noexcept { return result_type_; }

    /// Returns an array's length, a function's number of parameters, or a class's number of
    /// members.
    [[nodiscard]] std::uint32_t count() const noexcept { return count_; }

    // address, parent, offset_as_member and class_size return UINT32_MAX for a symbol that lacks
    // that property.
    [[nodiscard]] std::uint32_t address() const noexcept { return address_; }
    [[nodiscard]] std::uint32_t parent() const noexcept { return parent_; }
    [[nodiscard]] std::uint32_t offset_as_member() const noexcept { return member_offset_; }
    [[nodiscard]] std::uint32_t class_size() const noexcept { return class_size_; }

    // The following functions return where the symbol is declared in the source.
    [[nodiscard]] std::uint32_t file_index() const noexcept { return source_[0]; }
    [[nodiscard]] std::uint32_t line_start() const noexcept { return source_[1]; }
    [[nodiscard]] std::uint32_t line_count() const noexcept { return source_[2]; }
    [[nodiscard]] std::uint32_t char_start() const noexcept { return source_[3]; }
    [[nodiscard]] std::uint32_t char_count() const noexcept { return source_[4]; }

    /// Returns the C++ type that a class or a member is registered to, or typeid(void) if it is not
    /// registered.
    [[nodiscard]] const std::type_info &registered_to() const noexcept {
        return registered_to_ != nullptr ? *registered_to_ : typeid(void);
    }

private:
    friend class DaedalusScript;
    friend class dropin::Runtime;

    /// The values that are not in a machine, and the copies of the strings that are.
    struct OwnValues;

    [[nodiscard]] bool has(unsigned flag) const noexcept { return (flags_ & flag) != 0; }
    void set_flag(unsigned flag, bool is_set) noexcept;
    void set_header(const sl_encoded_symbol &header);
    OwnValues &own_values() const;

    /// Throws if the symbol has no element `index` of the type `wanted`, or if it is a member and
    /// `context` is null.
    void check_access(DaedalusDataType wanted, std::uint16_t index,
                      const DaedalusInstance *context) const;
    void check_unusual_access(DaedalusDataType wanted, std::uint16_t index,
                              const DaedalusInstance *context) const;

    /// Returns the address of an element of this member in the struct `context`. Throws if the
    /// struct has no such field.
    const void *field(std::uint16_t index, const DaedalusInstance &context) const;

    std::string name_;
    dropin::Runtime *runtime_ = nullptr;
    mutable std::unique_ptr<OwnValues> own_values_;
    const std::type_info *registered_to_ = nullptr;
    std::uint32_t index_ = UINT32_MAX;
    DaedalusDataType type_ = DaedalusDataType::VOID;
    DaedalusDataType result_type_ = DaedalusDataType::VOID;
    unsigned flags_ = 0;
    std::uint32_t count_ = 0;
    /// The number of leading elements that are stored in the machine. Any others are in
    /// own_values_.
    std::uint32_t elements_in_machine_ = 0;
    std::uint32_t address_ = UINT32_MAX;
    std::uint32_t parent_ = UINT32_MAX;
    std::uint32_t member_offset_ = UINT32_MAX;
    std::uint32_t class_size_ = UINT32_MAX;
    std::uint32_t source_[5] = {};
    bool is_generated_ = false;
};

} // namespace zenkit
