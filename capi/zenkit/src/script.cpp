// Loads a script, finds its symbols, and registers its classes.

#include "zenkit/DaedalusScript.hh"

#include <algorithm>
#include <unordered_set>

#include "runtime.hpp"

namespace zenkit {
namespace {

/// Returns the `count` symbols after a function. Throws if the table ends before they do.
template <class Symbols>
auto symbols_after(Symbols &symbols, const DaedalusSymbol *function, std::size_t count) {
    const std::size_t first = std::size_t{function->index()} + 1;
    if (first + count > symbols.size()) {
        throw DaedalusScriptError("the parameters of `" + function->name() +
                                  "` run past the table of symbols");
    }
    return std::span(symbols).subspan(first, count);
}

} // namespace

DaedalusScript::DaedalusScript() = default;
DaedalusScript::DaedalusScript(DaedalusScript &&other) noexcept = default;
DaedalusScript::~DaedalusScript() = default;

void DaedalusScript::load_into_machine(Read &stream) {
    if (runtime_ != nullptr && runtime_->vm != nullptr) {
        throw DaedalusScriptError("a VM cannot load another script");
    }
    std::vector<DaedalusSymbol> symbols;
    runtime_ = std::make_unique<dropin::Runtime>(stream, symbols);
    symbols_ = std::move(symbols);
}

std::uint32_t DaedalusScript::size() const noexcept {
    return runtime_ != nullptr ? runtime_->stated_code_size() : 0;
}

const DaedalusSymbol *DaedalusScript::find_symbol_by_name(std::string_view name) const {
    return runtime_ != nullptr ? runtime_->find_by_name(name) : nullptr;
}

DaedalusSymbol *DaedalusScript::find_symbol_by_name(std::string_view name) {
    return runtime_ != nullptr ? runtime_->find_by_name(name) : nullptr;
}

const DaedalusSymbol *DaedalusScript::find_symbol_by_address(std::uint32_t address) const {
    return runtime_ != nullptr ? runtime_->find_by_address(address) : nullptr;
}

DaedalusSymbol *DaedalusScript::find_symbol_by_address(std::uint32_t address) {
    return runtime_ != nullptr ? runtime_->find_by_address(address) : nullptr;
}

std::span<const DaedalusSymbol>
DaedalusScript::find_parameters_for_function(const DaedalusSymbol *function) const {
    return symbols_after(symbols_, function, function->count());
}

std::span<DaedalusSymbol>
DaedalusScript::find_parameters_for_function(const DaedalusSymbol *function) {
    return symbols_after(symbols_, function, function->count());
}

std::span<DaedalusSymbol> DaedalusScript::find_locals_for_function(const DaedalusSymbol *function) {
    const std::size_t first = std::size_t{function->index()} + 1 + function->count();
    const std::span<DaedalusSymbol> rest =
        std::span(symbols_).subspan(std::min(first, symbols_.size()));
    const std::string prefix = function->name() + ".";
    std::size_t count = 0;
    while (count < rest.size() && rest[count].name().starts_with(prefix)) {
        ++count;
    }
    return rest.first(count);
}

std::vector<DaedalusSymbol *>
DaedalusScript::find_class_members(const DaedalusSymbol &script_class) {
    if (runtime_ == nullptr) {
        return {};
    }
    return runtime_->instances.members_of(script_class);
}

void DaedalusScript::enumerate_instances_by_class_name(
    std::string_view name, const std::function<void(DaedalusSymbol &)> &visit) {
    const DaedalusSymbol *script_class = find_symbol_by_name(name);
    if (script_class == nullptr) {
        return;
    }
    // A prototype counts only for the instances that come after it.
    std::unordered_set<std::uint32_t> parents{script_class->index()};
    for (DaedalusSymbol &symbol : symbols_) {
        if (symbol.type() == DaedalusDataType::PROTOTYPE &&
            symbol.parent() == script_class->index()) {
            parents.insert(symbol.index());
        } else if (symbol.type() == DaedalusDataType::INSTANCE && symbol.is_const() &&
                   parents.contains(symbol.parent())) {
            visit(symbol);
        }
    }
}

void DaedalusScript::register_field(std::string_view name, const std::type_info &owner,
                                    DaedalusDataType type, std::uint32_t offset,
                                    std::uint32_t length) {
    DaedalusSymbol *member = find_symbol_by_name(name);
    if (member == nullptr) {
        throw DaedalusSymbolNotFound(std::string(name));
    } else if (!member->is_member()) {
        throw DaedalusMemberRegistrationError(member, "it is not a member");
    } else if (member->count() > length) {
        throw DaedalusMemberRegistrationError(member,
                                              "its count is " + std::to_string(member->count()) +
                                                  ", and the field's is " + std::to_string(length));
    }
    DaedalusSymbol *script_class = find_symbol_by_index(member->parent());
    if (script_class == nullptr) {
        throw DaedalusMemberRegistrationError(member, "it has no class");
    } else if (script_class->registered_to_ != nullptr && *script_class->registered_to_ != owner) {
        throw DaedalusMemberRegistrationError(member,
                                              std::string("its class is registered to the type ") +
                                                  script_class->registered_to_->name());
    }
    script_class->registered_to_ = &owner;

    const bool is_func_as_int =
        member->type() == DaedalusDataType::FUNCTION && type == DaedalusDataType::INT;
    if (member->type() != type && !is_func_as_int) {
        throw DaedalusInvalidRegistrationDataType(
            member, DAEDALUS_DATA_TYPE_NAMES[static_cast<std::size_t>(type)]);
    }
    member->member_offset_ = offset;
    member->registered_to_ = &owner;
    runtime_->instances.note_registration(*script_class);
}

void DaedalusScript::register_as_opaque(std::string_view class_name) {
    DaedalusSymbol *script_class = find_symbol_by_name(class_name);
    if (script_class == nullptr) {
        throw DaedalusSymbolNotFound(std::string(class_name));
    }
    register_as_opaque(script_class);
}

void DaedalusScript::register_as_opaque(DaedalusSymbol *script_class) {
    if (script_class == nullptr || runtime_ == nullptr || !runtime_->owns(*script_class)) {
        throw DaedalusScriptError("the class to register is not one of this script's");
    }
    std::uint32_t size = 0;
    for (DaedalusSymbol *member : find_class_members(*script_class)) {
        std::uint32_t element_size = sizeof(std::int32_t);
        if (member->type() == DaedalusDataType::STRING) {
            constexpr std::uint32_t alignment = alignof(std::string);
            size = (size + alignment - 1) / alignment * alignment;
            element_size = sizeof(std::string);
        }
        member->registered_to_ = &typeid(DaedalusOpaqueInstance);
        member->member_offset_ = size;
        size += element_size * member->count();
    }
    script_class->registered_to_ = &typeid(DaedalusOpaqueInstance);
    script_class->class_size_ = size;
    runtime_->instances.note_registration(*script_class);
}

} // namespace zenkit
