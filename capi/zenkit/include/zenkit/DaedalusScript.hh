// scriptlift's replacement for ZenKit's header of this name. docs/zenkit.md says how to use it.
#pragma once

// Programs that are written for ZenKit rely on some of these without including them.
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <typeinfo>
#include <unordered_map>
#include <variant>
#include <vector>

#include "zenkit/Error.hh"
#include "zenkit/Library.hh"
#include "zenkit/Stream.hh"
#include "zenkit/scriptlift/bytecode.hh"
#include "zenkit/scriptlift/errors.hh"
#include "zenkit/scriptlift/instance.hh"
#include "zenkit/scriptlift/symbol.hh"

namespace zenkit {

/// A type that a field of the host's struct may have, alone or as an array.
template <class T>
concept DaedalusValue = std::same_as<T, std::int32_t> || std::same_as<T, float> ||
    std::same_as<T, std::string> ||(std::is_enum_v<T> && sizeof(T) == sizeof(std::int32_t));

/// A loaded script file: its symbols, their values, and its code. A DaedalusVm runs it.
class DaedalusScript {
public:
    ZKAPI DaedalusScript();
    ZKAPI DaedalusScript(DaedalusScript &&other) noexcept;
    DaedalusScript(const DaedalusScript &) = delete;
    ZKAPI ~DaedalusScript();

    /// Loads a script from the rest of a stream. Throws a DaedalusScriptError if that is not a
    /// script file.
    ///
    /// This is inline, so that a program compiled with ZenKit's own header fails to link.
    void load(Read *stream) { load_into_machine(*stream); }

    /// Registers a field of a struct as the storage of a member, such as `C_NPC.LEVEL`.
    template <class Struct, DaedalusValue Field>
    void register_member(std::string_view name, Field Struct::*field) {
        register_field(name, typeid(Struct), type_of<Field>(), offset_of(field), 1);
    }

    /// Registers an array in a struct as the storage of a member. The member may have fewer
    /// elements than the array.
    template <class Struct, DaedalusValue Field, int LENGTH>
    void register_member(std::string_view name, Field (Struct::*field)[LENGTH]) {
        register_field(name, typeid(Struct), type_of<Field>(), offset_of(field), LENGTH);
    }

    /// Registers all the members of a class to DaedalusOpaqueInstance.
    ZKAPI void register_as_opaque(DaedalusSymbol *script_class);
    ZKAPI void register_as_opaque(std::string_view class_name);

    /// Returns all the symbols. Their addresses stay the same when the script is moved into a VM.
    [[nodiscard]] const std::vector<DaedalusSymbol> &symbols() const noexcept { return symbols_; }

    // Each function that finds one symbol returns null if there is none.

    [[nodiscard]] const DaedalusSymbol *find_symbol_by_index(std::uint32_t index) const {
        return index < symbols_.size() ? &symbols_[index] : nullptr;
    }
    [[nodiscard]] DaedalusSymbol *find_symbol_by_index(std::uint32_t index) {
        return index < symbols_.size() ? &symbols_[index] : nullptr;
    }

    /// Finds the symbol whose name is `name` converted to upper case.
    [[nodiscard]] ZKAPI const DaedalusSymbol *find_symbol_by_name(std::string_view name) const;
    [[nodiscard]] ZKAPI DaedalusSymbol *find_symbol_by_name(std::string_view name);

    /// Finds the last function, prototype or instance that has exactly this address.
    [[nodiscard]] ZKAPI const DaedalusSymbol *find_symbol_by_address(std::uint32_t address) const;
    [[nodiscard]] ZKAPI DaedalusSymbol *find_symbol_by_address(std::uint32_t address);

    /// Finds the symbol that an instance was last allocated for.
    const DaedalusSymbol *find_symbol_by_instance(const DaedalusInstance &instance) const {
        return find_symbol_by_index(instance.symbol_index());
    }
    DaedalusSymbol *find_symbol_by_instance(const DaedalusInstance &instance) {
        return find_symbol_by_index(instance.symbol_index());
    }
    template <std::derived_from<DaedalusInstance> T>
    const DaedalusSymbol *find_symbol_by_instance(const std::shared_ptr<T> &instance) const {
        return instance != nullptr ? find_symbol_by_instance(*instance) : nullptr;
    }
    template <std::derived_from<DaedalusInstance> T>
    DaedalusSymbol *find_symbol_by_instance(const std::shared_ptr<T> &instance) {
        return instance != nullptr ? find_symbol_by_instance(*instance) : nullptr;
    }

    [[nodiscard]] ZKAPI std::span<const DaedalusSymbol>
    find_parameters_for_function(const DaedalusSymbol *function) const;
    [[nodiscard]] ZKAPI std::span<DaedalusSymbol>
    find_parameters_for_function(const DaedalusSymbol *function);

    /// Returns a function's local variables: the symbols after its parameters whose names start
    /// with the function's name and a dot.
    [[nodiscard]] ZKAPI std::span<DaedalusSymbol>
    find_locals_for_function(const DaedalusSymbol *function);

    [[nodiscard]] ZKAPI std::vector<DaedalusSymbol *>
    find_class_members(const DaedalusSymbol &script_class);

    /// Visits each constant instance of a class, or of one of the class's prototypes.
    ZKAPI void
    enumerate_instances_by_class_name(std::string_view name,
                                      const std::function<void(DaedalusSymbol &)> &visit);

    /// Decodes the instruction at an address. Bytes past the end of the code count as zeros.
    [[nodiscard]] ZKAPI DaedalusInstruction instruction_at(std::uint32_t address) const;

    /// Returns the length of the code in bytes.
    [[nodiscard]] ZKAPI std::uint32_t size() const noexcept;

private:
    friend class DaedalusVm;

    template <class Field> static constexpr DaedalusDataType type_of() {
        if constexpr (std::same_as<Field, std::string>) {
            return DaedalusDataType::STRING;
        } else if constexpr (std::same_as<Field, float>) {
            return DaedalusDataType::FLOAT;
        } else {
            return DaedalusDataType::INT;
        }
    }

    /// Returns the offset in bytes of a field from the struct's DaedalusInstance base. No struct is
    /// constructed.
    template <class Struct, class Field> static std::uint32_t offset_of(Field Struct::*field) {
        alignas(Struct) static std::byte room[sizeof(Struct)];
        auto *example = reinterpret_cast<Struct *>(room);
        const std::byte *start = room;
        if constexpr (requires(DaedalusInstance * base) { static_cast<Struct *>(base); }) {
            start = reinterpret_cast<const std::byte *>(static_cast<DaedalusInstance *>(example));
        }
        return static_cast<std::uint32_t>(reinterpret_cast<std::byte *>(&(example->*field)) -
                                          start);
    }

    ZKAPI void load_into_machine(Read &stream);
    ZKAPI void register_field(std::string_view name, const std::type_info &owner,
                              DaedalusDataType type, std::uint32_t offset, std::uint32_t length);

    std::vector<DaedalusSymbol> symbols_;
    /// The script's machine and other state, or null until a file has been loaded. It refers to the
    /// symbols, so it is declared last and destroyed first.
    std::unique_ptr<dropin::Runtime> runtime_;
};

} // namespace zenkit
