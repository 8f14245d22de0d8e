// How the random host sets a VM up: its classes, externals, overrides, traps and exception handler.

#include "random_host.hpp"

using namespace zenkit;
using Type = DaedalusDataType;

namespace {

template <class P> std::string show_argument(RandomHost &host, const P &argument) {
    if constexpr (std::is_same_v<P, DaedalusFunction>) {
        return argument.value != nullptr ? argument.value->name() : "no function";
    } else if constexpr (std::is_same_v<P, DaedalusSymbol *>) {
        return argument->name();
    } else if constexpr (std::is_same_v<P, Box *>) {
        return host.show(argument);
    } else if constexpr (DaedalusInstancePointer<P>) {
        return host.show(argument.get());
    } else {
        return show(argument);
    }
}

template <class R, class... P> void bind_as(RandomHost &host, const DaedalusSymbol &symbol) {
    const std::function<R(P...)> function = [&host, name = symbol.name()](P... arguments) -> R {
        std::string line = "typed " + name;
        ((line += " " + show_argument(host, arguments)), ...);
        host.log(line);
        host.act(Callback::typed);
        if constexpr (!std::is_void_v<R>) {
            return host.make_up<R>();
        }
    };
    if (symbol.is_external()) {
        host.vm().register_external(symbol.name(), function);
    } else {
        host.vm().override_function(symbol.name(), function);
    }
}

template <class... P> void bind_with_result(RandomHost &host, const DaedalusSymbol &symbol) {
    if (!symbol.has_return()) {
        bind_as<void, P...>(host, symbol);
    } else if (symbol.rtype() == Type::STRING) {
        bind_as<std::string, P...>(host, symbol);
    } else if (symbol.rtype() == Type::FLOAT) {
        bind_as<float, P...>(host, symbol);
    } else if (symbol.rtype() == Type::INSTANCE) {
        bind_as<Instance, P...>(host, symbol);
    } else {
        bind_as<std::int32_t, P...>(host, symbol);
    }
}

/// Chooses the types of the parameters after P. There are two at most, so a third is refused.
template <class... P> void bind_with_parameters(RandomHost &host, const DaedalusSymbol &symbol) {
    constexpr std::size_t chosen = sizeof...(P);
    if constexpr (chosen < 2) {
        if (chosen < symbol.count()) {
            switch (host.vm().find_parameters_for_function(&symbol)[chosen].type()) {
            case Type::STRING:
                return bind_with_parameters<P..., std::string_view>(host, symbol);
            case Type::FLOAT:
                return bind_with_parameters<P..., float>(host, symbol);
            case Type::INSTANCE:
                return bind_with_parameters<P..., Instance>(host, symbol);
            default:
                return bind_with_parameters<P..., std::int32_t>(host, symbol);
            }
        }
    }
    bind_with_result<P...>(host, symbol);
}

} // namespace

void RandomHost::bind_typed(const DaedalusSymbol &function) {
    try {
        switch (function.count() == 1 ? below(10) : 9) {
        case 0:
            return bind_with_result<bool>(*this, function);
        case 1:
            return bind_with_result<DaedalusFunction>(*this, function);
        case 2:
            return bind_with_result<DaedalusSymbol *>(*this, function);
        case 3:
            return bind_with_result<std::shared_ptr<Box>>(*this, function);
        case 4:
            return bind_with_result<Box *>(*this, function);
        default:
            return bind_with_parameters<>(*this, function);
        }
    } catch (const DaedalusScriptError &error) {
        log("refused " + function.name() + " " + ::show(error));
    }
}

void RandomHost::register_classes(DaedalusScript &script) {
    const auto add = [&](const char *name, auto field) {
        try {
            if (!one_in(24)) {
                script.register_member(name, field);
            }
        } catch (const DaedalusScriptError &error) {
            log(std::string("refused ") + name + " " + ::show(error));
        }
    };
    // Only one class is opaque, since ZenKit does not tell the instances of two apart.
    const DaedalusSymbol *opaque = nullptr;
    for (const DaedalusSymbol &symbol : script.symbols()) {
        if (symbol.type() == Type::CLASS && opaque == nullptr && one_in(5)) {
            opaque = &symbol;
            script.register_as_opaque(symbol.name());
        }
    }
    add("box.n", &Box::n);
    add("box.v", &Box::v);
    add("box.s", &Box::s);
    add("box.f", &Box::f);
    add("box.fn", &Box::fn);
    add("box.k", &Box::k);
    add("box.at", &Box::at);
    if (one_in(4)) {
        // Two classes on one struct share their instances.
        add("bag.n", &Box::n);
        add("bag.s", &Box::s);
    }
    add("bag.n", &Bag::n);
    add("bag.s", &Bag::s);
}

void RandomHost::register_functions() {
    const auto naked = [this](DaedalusVm &vm, const DaedalusSymbol &function) {
        log("naked " + function.name());
        const auto parameters = vm.find_parameters_for_function(&function);
        for (auto parameter = parameters.rbegin(); parameter != parameters.rend(); ++parameter) {
            pop(parameter->type());
        }
        act(Callback::naked);
        push(function.rtype());
    };
    if (const std::uint32_t choice = below(8); choice < 4) {
        vm_->register_default_external_custom(naked);
    } else if (choice < 7) {
        vm_->register_default_external([this](std::string_view name) {
            log("default " + std::string(name));
            act(Callback::naked);
        });
    }
    for (std::uint32_t index = 0; index < symbol_count_; ++index) {
        DaedalusSymbol &symbol = *vm_->find_symbol_by_index(index);
        if (symbol.type() != Type::FUNCTION || !symbol.is_const()) {
            symbol.set_access_trap_enable(one_in(symbol.name() == "END" ? 2 : 40));
        } else if (one_in(symbol.is_external() ? 1 : 8) && !one_in(4)) {
            bind_typed(symbol);
        } else if (!symbol.is_external() && one_in(symbol.name() == "WHILE" ? 2 : 8)) {
            vm_->override_function(symbol.name(), [naked, &symbol](DaedalusVm &vm) {
                naked(vm, symbol);
                return DaedalusNakedCall{};
            });
        } else if (!symbol.is_external() && one_in(8)) {
            symbol.set_local_variables_enable(true);
            saves_locals_ = true;
        }
    }
    if (!one_in(4)) {
        vm_->register_access_trap([this](DaedalusSymbol &symbol) {
            log("trap " + symbol.name());
            act(Callback::naked);
        });
    }
}

void RandomHost::set_handler() {
    if (one_in(10)) {
        return;
    }
    const bool is_lenient = !one_in(3);
    vm_->register_exception_handler([this, is_lenient](DaedalusVm &vm,
                                                       const DaedalusScriptError &error,
                                                       const DaedalusInstruction &instruction) {
        log("handler " + ::show(error) + " at opcode " + std::to_string(int(instruction.op)));
        if (is_failing_) {
            return DaedalusVmExceptionStrategy::FAIL;
        }
        try {
            log("pc " + std::to_string(vm.pc()));
            if (is_lenient) {
                return lenient_vm_exception_handler(vm, error, instruction);
            }
            act(Callback::handler);
        } catch (const DaedalusScriptError &) {
            is_failing_ = true;
            throw;
        }
        is_failing_ = one_in(12);
        if (is_failing_) {
            return DaedalusVmExceptionStrategy::FAIL;
        }
        return one_in(4) ? DaedalusVmExceptionStrategy::RETURN
                         : DaedalusVmExceptionStrategy::CONTINUE;
    });
}
