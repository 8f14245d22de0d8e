#include "zenkit/scriptlift/errors.hh"

#include <iterator>
#include <utility>

#include "zenkit/scriptlift/symbol.hh"

namespace zenkit {
namespace {

std::string quoted(const DaedalusSymbol *symbol) { return "`" + symbol->name() + "`"; }

std::string name_of(DaedalusDataType type) {
    const auto number = static_cast<std::size_t>(type);
    return number < std::size(DAEDALUS_DATA_TYPE_NAMES) ? DAEDALUS_DATA_TYPE_NAMES[number]
                                                        : std::to_string(number);
}

} // namespace

DaedalusSymbolNotFound::DaedalusSymbolNotFound(std::string &&missing)
    : DaedalusScriptError("there is no symbol `" + missing + "`"), name(std::move(missing)) {}

DaedalusMemberRegistrationError::DaedalusMemberRegistrationError(const DaedalusSymbol *member,
                                                                 std::string &&cause)
    : DaedalusScriptError(quoted(member) + " cannot be registered: " + cause), sym(member) {}

DaedalusInvalidRegistrationDataType::DaedalusInvalidRegistrationDataType(
    const DaedalusSymbol *member, std::string &&field_type)
    : DaedalusMemberRegistrationError(member, "its type is " + name_of(member->type()) +
                                                  ", and the field's is " + field_type),
      given(std::move(field_type)) {}

DaedalusIllegalTypeAccess::DaedalusIllegalTypeAccess(const DaedalusSymbol *symbol,
                                                     DaedalusDataType used_as)
    : DaedalusIllegalAccess(quoted(symbol) + ", of the type " + name_of(symbol->type()) +
                            ", holds no " + name_of(used_as)),
      sym(symbol), expected(used_as) {}

DaedalusIllegalIndexAccess::DaedalusIllegalIndexAccess(const DaedalusSymbol *symbol,
                                                       std::size_t element)
    : DaedalusIllegalAccess("index " + std::to_string(element) + " is out of range for " +
                            quoted(symbol) + ", whose count is " + std::to_string(symbol->count())),
      sym(symbol), index(element) {}

DaedalusIllegalConstAccess::DaedalusIllegalConstAccess(const DaedalusSymbol *symbol)
    : DaedalusIllegalAccess("the constant " + quoted(symbol) + " is assigned to"), sym(symbol) {}

DaedalusIllegalInstanceAccess::DaedalusIllegalInstanceAccess(const DaedalusSymbol *member,
                                                             std::uint32_t parent)
    : DaedalusIllegalAccess(quoted(member) + " is used on an instance of the symbol " +
                            std::to_string(parent) + ", which is not its class"),
      sym(member), expected_parent(parent) {}

DaedalusUnboundMemberAccess::DaedalusUnboundMemberAccess(const DaedalusSymbol *member)
    : DaedalusIllegalAccess(quoted(member) + " is used, and has not been registered"), sym(member) {
}

DaedalusNoContextError::DaedalusNoContextError(const DaedalusSymbol *member)
    : DaedalusIllegalAccess(quoted(member) + " is used on null"), sym(member) {}

DaedalusIllegalContextType::DaedalusIllegalContextType(const DaedalusSymbol *member,
                                                       const std::type_info &found)
    : DaedalusIllegalAccess(quoted(member) + " is registered to the type " +
                            member->registered_to().name() +
                            ", and is used on another instance, of " + found.name()),
      sym(member), context_type(found) {}

DaedalusIllegalExternalDefinition::DaedalusIllegalExternalDefinition(const DaedalusSymbol *symbol,
                                                                     std::string &&cause)
    : DaedalusScriptError(std::move(cause)), sym(symbol) {}

DaedalusIllegalExternalReturnType::DaedalusIllegalExternalReturnType(const DaedalusSymbol *function,
                                                                     std::string &&provided)
    : DaedalusIllegalExternalDefinition(function, quoted(function) + " returns " +
                                                      name_of(function->rtype()) + ", not " +
                                                      provided) {}

DaedalusIllegalExternalParameter::DaedalusIllegalExternalParameter(const DaedalusSymbol *parameter,
                                                                   std::string &&provided,
                                                                   std::uint8_t number)
    : DaedalusIllegalExternalDefinition(
          parameter, "parameter " + std::to_string(number) + ", " + quoted(parameter) +
                         ", has the type " + name_of(parameter->type()) + ", not " + provided) {}

} // namespace zenkit
