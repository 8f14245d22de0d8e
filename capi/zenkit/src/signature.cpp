#include "signature.hpp"

namespace zenkit::dropin {
namespace {

/// Returns the type that a script declares for a value of this kind.
DaedalusDataType declared_type(Kind kind) {
    switch (kind) {
    case Kind::integer:
        return DaedalusDataType::INT;
    case Kind::real:
        return DaedalusDataType::FLOAT;
    case Kind::text:
        return DaedalusDataType::STRING;
    case Kind::instance:
    case Kind::symbol:
        return DaedalusDataType::INSTANCE;
    default:
        return DaedalusDataType::VOID;
    }
}

std::string name_of(Kind kind) {
    return DAEDALUS_DATA_TYPE_NAMES[static_cast<std::size_t>(declared_type(kind))];
}

void check_result(const DaedalusSymbol &symbol, Kind result) {
    if (result == Kind::unsupported && symbol.has_return()) {
        throw DaedalusVmException("the function for `" + symbol.name() +
                                  "` returns a type that scripts do not have");
    }
    const bool fits = result == Kind::none
                          ? !symbol.has_return()
                          : symbol.has_return() && symbol.rtype() == declared_type(result);
    if (!fits) {
        throw DaedalusIllegalExternalReturnType(&symbol, name_of(result));
    }
}

} // namespace

void check_parameter_types(std::span<const DaedalusSymbol> declared, std::span<const Kind> given) {
    for (std::size_t index = 0; index < given.size(); ++index) {
        const DaedalusDataType type = declared[index].type();
        const bool is_func_as_int =
            type == DaedalusDataType::FUNCTION && given[index] == Kind::integer;
        if (type != declared_type(given[index]) && !is_func_as_int) {
            throw DaedalusIllegalExternalParameter(&declared[index], name_of(given[index]),
                                                   static_cast<std::uint8_t>(index + 1));
        }
    }
}

void check_host_function(const DaedalusScript &script, const DaedalusSymbol &symbol,
                         const HostFunction &function) {
    check_result(symbol, function.result);
    const std::span<const DaedalusSymbol> declared = script.find_parameters_for_function(&symbol);
    if (declared.size() != function.parameters.size()) {
        throw DaedalusIllegalExternalDefinition(
            &symbol, describe_wrong_count(symbol, function.parameters.size()));
    }
    check_parameter_types(declared, function.parameters);
}

std::string describe_wrong_count(const DaedalusSymbol &function, std::size_t given) {
    return "the number of parameters of `" + function.name() + "` is " +
           std::to_string(function.count()) + ", not " + std::to_string(given);
}

} // namespace zenkit::dropin
