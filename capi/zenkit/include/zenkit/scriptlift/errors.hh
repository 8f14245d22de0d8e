// The exceptions that ZenKit's script classes throw.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <typeinfo>

#include "zenkit/Error.hh"
#include "zenkit/Library.hh"
#include "zenkit/scriptlift/bytecode.hh"

namespace zenkit {

class DaedalusSymbol;

/// The base of all script errors. A VM gives these, and no others, to its exception handler.
struct DaedalusScriptError : Error {
    using Error::Error;
};

/// The script has no symbol of a name.
struct DaedalusSymbolNotFound : DaedalusScriptError {
    ZKAPI explicit DaedalusSymbolNotFound(std::string &&missing);

    std::string name;
};

/// A field of the host's struct cannot stand for a member.
struct DaedalusMemberRegistrationError : DaedalusScriptError {
    ZKAPI explicit DaedalusMemberRegistrationError(const DaedalusSymbol *member,
                                                   std::string &&cause);

    const DaedalusSymbol *sym;
};

/// A field of the host's struct has another type than its member.
struct DaedalusInvalidRegistrationDataType final : DaedalusMemberRegistrationError {
    ZKAPI explicit DaedalusInvalidRegistrationDataType(const DaedalusSymbol *member,
                                                       std::string &&field_type);

    std::string given;
};

/// The base of the errors in reading or writing a symbol.
struct DaedalusIllegalAccess : DaedalusScriptError {
    using DaedalusScriptError::DaedalusScriptError;
};

/// A symbol is used as a type that it does not have.
struct DaedalusIllegalTypeAccess final : DaedalusIllegalAccess {
    ZKAPI DaedalusIllegalTypeAccess(const DaedalusSymbol *symbol, DaedalusDataType used_as);

    const DaedalusSymbol *sym;
    DaedalusDataType expected;
};

/// An element is past the end of its symbol.
struct DaedalusIllegalIndexAccess final : DaedalusIllegalAccess {
    ZKAPI DaedalusIllegalIndexAccess(const DaedalusSymbol *symbol, std::size_t element);

    const DaedalusSymbol *sym;
    std::size_t index;
};

/// A constant is assigned to.
struct DaedalusIllegalConstAccess final : DaedalusIllegalAccess {
    ZKAPI explicit DaedalusIllegalConstAccess(const DaedalusSymbol *symbol);

    const DaedalusSymbol *sym;
};

/// A member is used on an instance of another class. The VM throws DaedalusIllegalContextType for
/// that, as ZenKit's does.
struct DaedalusIllegalInstanceAccess final : DaedalusIllegalAccess {
    ZKAPI DaedalusIllegalInstanceAccess(const DaedalusSymbol *member, std::uint32_t parent);

    const DaedalusSymbol *sym;
    std::uint32_t expected_parent;
};

/// A member is used that has not been registered.
struct DaedalusUnboundMemberAccess final : DaedalusIllegalAccess {
    ZKAPI explicit DaedalusUnboundMemberAccess(const DaedalusSymbol *member);

    const DaedalusSymbol *sym;
};

/// A member is used on null.
struct DaedalusNoContextError final : DaedalusIllegalAccess {
    ZKAPI explicit DaedalusNoContextError(const DaedalusSymbol *member);

    const DaedalusSymbol *sym;
};

/// A member is used on an instance of another C++ type than it has been registered to.
struct DaedalusIllegalContextType final : DaedalusIllegalAccess {
    ZKAPI DaedalusIllegalContextType(const DaedalusSymbol *member, const std::type_info &found);

    const DaedalusSymbol *sym;
    const std::type_info &context_type;
};

/// A host function does not fit the declaration of its external or of the function it overrides.
class DaedalusIllegalExternalDefinition : public DaedalusScriptError {
public:
    ZKAPI DaedalusIllegalExternalDefinition(const DaedalusSymbol *symbol, std::string &&cause);

    const DaedalusSymbol *sym;
};

/// A host function has another result than the script declares.
class DaedalusIllegalExternalReturnType final : public DaedalusIllegalExternalDefinition {
public:
    ZKAPI DaedalusIllegalExternalReturnType(const DaedalusSymbol *function, std::string &&provided);
};

/// A host function's parameter, or an argument of the host's, has another type than the script
/// declares. `number` counts from 1.
class DaedalusIllegalExternalParameter final : public DaedalusIllegalExternalDefinition {
public:
    ZKAPI DaedalusIllegalExternalParameter(const DaedalusSymbol *parameter, std::string &&provided,
                                           std::uint8_t number);
};

/// An error of the VM that has no class of its own.
class DaedalusVmException final : public DaedalusScriptError {
public:
    using DaedalusScriptError::DaedalusScriptError;
};

} // namespace zenkit
