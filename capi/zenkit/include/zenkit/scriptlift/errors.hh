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

/// The base of all script errors. A VM passes these, and no others, to its exception handler.
struct DaedalusScriptError : Error {
    using Error::Error;
};

/// The script has no symbol with the given name.
struct DaedalusSymbolNotFound : DaedalusScriptError {
    ZKAPI explicit DaedalusSymbolNotFound(std::string &&missing);

    std::string name;
};

/// A field of the host's struct cannot be registered for a member.
struct DaedalusMemberRegistrationError : DaedalusScriptError {
    ZKAPI explicit DaedalusMemberRegistrationError(const DaedalusSymbol *member,
                                                   std::string &&cause);

    const DaedalusSymbol *sym;
};

/// A field of the host's struct has a different type from its member.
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

/// A member is used on an instance of another class. The VM throws DaedalusIllegalContextType in
/// that case instead, as ZenKit's does.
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

/// A member is used on an instance whose C++ type is not the one that it is registered to.
struct DaedalusIllegalContextType final : DaedalusIllegalAccess {
    ZKAPI DaedalusIllegalContextType(const DaedalusSymbol *member, const std::type_info &found);

    const DaedalusSymbol *sym;
    const std::type_info &context_type;
};

/// A host function does not match the declaration of its external or of the function it overrides.
class DaedalusIllegalExternalDefinition : public DaedalusScriptError {
public:
    ZKAPI DaedalusIllegalExternalDefinition(const DaedalusSymbol *symbol, std::string &&cause);

    const DaedalusSymbol *sym;
};

/// A host function's result type differs from the one that the script declares.
class DaedalusIllegalExternalReturnType final : public DaedalusIllegalExternalDefinition {
public:
    ZKAPI DaedalusIllegalExternalReturnType(const DaedalusSymbol *function, std::string &&provided);
};

/// The type of a host function's parameter, or of an argument that the host passes, differs from
/// the one that the script declares. `number` counts from 1.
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
