// What the random host does in a round, from outside scripts and inside its callbacks.

#include <algorithm>
#include <bit>
#include <cstdio>

#include "random_host.hpp"

using namespace zenkit;
using Type = DaedalusDataType;

std::string show(std::int32_t value) { return std::to_string(value); }

std::string show(float value) { return "f" + std::to_string(std::bit_cast<std::uint32_t>(value)); }

std::string show(std::string_view value) {
    std::string text = "\"" + std::string(value) + "\"";
    std::replace(text.begin(), text.end(), '\n', '|');
    return text;
}

/// An exception's type and fields. Its message is each VM's own.
std::string show(const std::exception &error) {
    std::string text = typeid(error).name();
    if (const auto *type = dynamic_cast<const DaedalusIllegalTypeAccess *>(&error)) {
        text += " " + type->sym->name() + " " + std::to_string(int(type->expected));
    } else if (const auto *index = dynamic_cast<const DaedalusIllegalIndexAccess *>(&error)) {
        text += " " + index->sym->name() + " " + std::to_string(index->index);
    } else if (const auto *constant = dynamic_cast<const DaedalusIllegalConstAccess *>(&error)) {
        text += " " + constant->sym->name();
    } else if (const auto *null = dynamic_cast<const DaedalusNoContextError *>(&error)) {
        text += " " + null->sym->name();
    } else if (const auto *unbound = dynamic_cast<const DaedalusUnboundMemberAccess *>(&error)) {
        text += " " + unbound->sym->name();
    } else if (const auto *context = dynamic_cast<const DaedalusIllegalContextType *>(&error)) {
        text += " " + context->sym->name() + " " + context->context_type.name();
    }
    return text;
}

namespace {

/// An instance whose members are in maps, and whose accessors are logged.
class Transient final : public DaedalusTransientInstance {
public:
    explicit Transient(RandomHost &host) : host_(host) {}

private:
    using Key = std::pair<std::uint32_t, std::uint16_t>;

    Key note(const char *access, const DaedalusSymbol &member, std::uint16_t element) const {
        host_.log(access + member.name() + " " + std::to_string(element) + " at " +
                  std::to_string(host_.vm().pc()));
        if (host_.one_in(60)) {
            throw DaedalusIllegalConstAccess(&member);
        }
        return {member.index(), element};
    }

    std::int32_t get_int(const DaedalusSymbol &member, std::uint16_t element) const override {
        return ints_[note("get ", member, element)];
    }
    float get_float(const DaedalusSymbol &member, std::uint16_t element) const override {
        return floats_[note("get ", member, element)];
    }
    const std::string &get_string(const DaedalusSymbol &member,
                                  std::uint16_t element) const override {
        return strings_[note("get ", member, element)];
    }
    void set_int(const DaedalusSymbol &member, std::uint16_t element, std::int32_t value) override {
        ints_[note("set ", member, element)] = value;
        host_.act(Callback::naked);
    }
    void set_float(const DaedalusSymbol &member, std::uint16_t element, float value) override {
        floats_[note("set ", member, element)] = value;
    }
    void set_string(const DaedalusSymbol &member, std::uint16_t element,
                    std::string_view value) override {
        strings_[note("set ", member, element)] = value;
    }

    RandomHost &host_;
    mutable std::map<Key, std::int32_t> ints_;
    mutable std::map<Key, float> floats_;
    mutable std::map<Key, std::string> strings_;
};

constexpr Type VALUE_TYPES[] = {Type::INT, Type::FLOAT, Type::STRING, Type::INSTANCE};

} // namespace

void play_round(const std::string &file, std::uint32_t seed, std::size_t lines) {
    try {
        RandomHost(file, seed, lines).play();
    } catch (const EndOfRound &) {
        // All that was to be printed has been.
    }
}

RandomHost::RandomHost(const std::string &file, std::uint32_t seed, std::size_t lines)
    : random_(seed), lines_left_(lines) {
    log("start");
    DaedalusScript script;
    script.load(Read::from(reinterpret_cast<const std::byte *>(file.data()), file.size()).get());
    symbol_count_ = script.symbols().size();
    register_classes(script);
    std::uint8_t flags = one_in(4) ? 0 : DaedalusVmExecutionFlag::ALLOW_NULL_INSTANCE_ACCESS;
    if (one_in(3)) {
        flags |= DaedalusVmExecutionFlag::IGNORE_CONST_SPECIFIER;
    }
    vm_ = std::make_unique<DaedalusVm>(std::move(script), flags);

    for (std::uint32_t index = 0; index < symbol_count_; ++index) {
        DaedalusSymbol *symbol = vm_->find_symbol_by_index(index);
        if (symbol->is_member() || symbol->is_external() || !symbol->is_const()) {
            continue;
        } else if (symbol->type() == Type::FUNCTION) {
            functions_.push_back(symbol);
        } else if (symbol->type() == Type::INSTANCE) {
            initialisers_.push_back(symbol);
        }
    }
    for (std::uint32_t at = 0; at < vm_->size(); at += vm_->instruction_at(at).size) {
        addresses_.push_back(at);
    }
    register_functions();
    set_handler();
}

void RandomHost::log(const std::string &line) {
    if (lines_left_ > 0) {
        std::puts(line.c_str());
        --lines_left_;
    }
    if (lines_left_ == 0) {
        throw EndOfRound();
    }
}

void RandomHost::play() {
    try {
        for (DaedalusSymbol *symbol : initialisers_) {
            initialise(*symbol);
        }
        for (int turn = 0; turn < 8 && !functions_.empty(); ++turn) {
            act(Callback::typed);
            call(*pick(functions_));
            log_state();
        }
    } catch (const DaedalusScriptError &error) {
        log("thrown " + ::show(error));
        // ZenKit does not end the calls that an exception leaves, so it puts no locals back.
        if (!saves_locals_) {
            log_state();
        }
    }
}

std::string RandomHost::show(const DaedalusInstance *instance) {
    if (instance == nullptr) {
        return "null";
    }
    const auto place = std::find_if(instances_.begin(), instances_.end(),
                                    [&](const Instance &kept) { return kept.get() == instance; });
    return "@" + std::to_string(place - instances_.begin());
}

Instance RandomHost::keep(Instance instance) {
    return instances_.emplace_back(std::move(instance));
}

template <> std::int32_t RandomHost::make_up() {
    return static_cast<std::int32_t>(one_in(8) ? random_() : below(one_in(2) ? 2 : 40));
}

template <> float RandomHost::make_up() { return static_cast<float>(below(64)) / 4; }

template <> std::string RandomHost::make_up() {
    return std::string(below(3) * 9, char('a' + below(26)));
}

template <> Instance RandomHost::make_up() {
    if (one_in(4)) {
        return keep(std::make_shared<Transient>(*this));
    } else if (instances_.empty() || one_in(8)) {
        return nullptr;
    }
    Instance chosen = pick(instances_);
    const auto *box = dynamic_cast<const Box *>(chosen.get());
    return box != nullptr && one_in(6) ? keep(std::make_shared<Box>(*box)) : chosen;
}

void RandomHost::push(Type type) {
    if (type == Type::INT) {
        vm_->push_int(make_up<std::int32_t>());
    } else if (type == Type::FLOAT) {
        vm_->push_float(make_up<float>());
    } else if (type == Type::STRING) {
        vm_->push_string(make_up<std::string>());
    } else if (type == Type::INSTANCE) {
        vm_->push_instance(make_up<Instance>());
    }
}

void RandomHost::pop(Type type) {
    if (type == Type::FLOAT) {
        log("popped " + ::show(vm_->pop_float()));
    } else if (type == Type::STRING) {
        log("popped " + ::show(vm_->pop_string()));
    } else if (type == Type::INSTANCE) {
        log("popped " + show(vm_->pop_instance().get()));
    } else {
        log("popped " + ::show(vm_->pop_int()));
    }
}

void RandomHost::use_symbol() {
    DaedalusSymbol *symbol = any_symbol();
    const auto element = static_cast<std::uint16_t>(one_in(4) ? below(4) : 0);
    const Instance context = make_up<Instance>();
    const Type type = one_in(8) ? VALUE_TYPES[below(4)] : symbol->type();
    const bool writes = one_in(2);
    log("uses " + symbol->name());
    if (type == Type::INSTANCE) {
        writes ? symbol->set_instance(context) : log(show(symbol->get_instance().get()));
    } else if (type == Type::STRING) {
        writes ? vm_->set_string(context, symbol, element, make_up<std::string>())
               : log(::show(symbol->get_string(element, context.get())));
    } else if (type == Type::FLOAT) {
        writes ? vm_->set_float(context, symbol, element, make_up<float>())
               : log(::show(vm_->get_float(context, symbol, element)));
    } else if (symbol->type() != Type::FUNCTION || !symbol->is_const()) {
        writes ? symbol->set_int(make_up<std::int32_t>(), element, context.get())
               : log(::show(vm_->get_int(context, symbol, element)));
    }
}

void RandomHost::use_stack() {
    switch (below(6)) {
    case 0:
        return pop(VALUE_TYPES[below(4)]);
    case 1:
        return log(vm_->top_is_reference() ? "a reference" : "a value");
    case 2: {
        const auto [symbol, element, context] = vm_->pop_reference();
        if (symbol->index() == symbol_count_) {
            return log("popped the temporary " + ::show(symbol->get_string(element)));
        }
        // A symbol holds one instance, whichever element is pushed.
        return log("popped " + symbol->name() + " " +
                   std::to_string(symbol->type() == Type::INSTANCE ? 0 : element) +
                   (symbol->is_member() ? show(context.get()) : ""));
    }
    case 3: {
        DaedalusSymbol *symbol = any_symbol();
        return vm_->push_reference(symbol, one_in(4) ? 1 : 0);
    }
    default:
        return push(VALUE_TYPES[below(4)]);
    }
}

void RandomHost::act(Callback callback) {
    while (one_in(3)) {
        const std::uint32_t choice = below(24);
        if (choice < 3 && nesting_ < 3 && !functions_.empty()) {
            call(*pick(functions_));
        } else if (choice == 3 && nesting_ < 3 && !initialisers_.empty()) {
            initialise(*pick(initialisers_));
        } else if (choice == 4 && callback != Callback::typed && one_in(2)) {
            log("throws");
            throw DaedalusVmException("the host has failed");
        } else if (choice == 5 && !addresses_.empty()) {
            // A handler goes on at the very address, and any other callback one instruction's
            // length after it.
            const std::uint32_t size =
                callback == Callback::handler ? 0 : vm_->instruction_at(vm_->pc()).size;
            const std::uint32_t target = pick(addresses_);
            log("jumps to " + std::to_string(target));
            if (target >= size) {
                vm_->unsafe_jump(target - size);
            }
        } else if (choice < 9) {
            log("pc " + std::to_string(vm_->pc()) + ", current " +
                show(vm_->unsafe_get_gi().get()));
        } else if (choice < 11) {
            vm_->unsafe_set_gi(make_up<Instance>());
        } else if (choice == 11) {
            any_symbol()->set_access_trap_enable(one_in(4));
        } else {
            try {
                choice < 16 ? use_stack() : use_symbol();
            } catch (const DaedalusScriptError &error) {
                if (is_failing_) {
                    throw;
                }
                log("caught " + ::show(error));
            }
        }
    }
}

void RandomHost::call(DaedalusSymbol &function) {
    log("calls " + function.name());
    ++nesting_;
    try {
        if (function.count() == 0 && one_in(3)) {
            vm_->call_function(&function);
        } else {
            for (const DaedalusSymbol &parameter : vm_->find_parameters_for_function(&function)) {
                push(parameter.type() == Type::FUNCTION ? Type::INT : parameter.type());
            }
            vm_->unsafe_call(&function);
        }
    } catch (const DaedalusScriptError &) {
        is_failing_ = true;
        throw;
    }
    --nesting_;
    if (function.has_return() && !one_in(8)) {
        try {
            pop(function.rtype());
        } catch (const DaedalusScriptError &error) {
            log("caught " + ::show(error));
        }
    }
}

void RandomHost::initialise(DaedalusSymbol &symbol) {
    const DaedalusSymbol *script_class = &symbol;
    while (script_class != nullptr && script_class->type() != Type::CLASS) {
        script_class = vm_->find_symbol_by_index(script_class->parent());
    }
    log("initialises " + symbol.name());
    ++nesting_;
    try {
        if (script_class == nullptr) {
            // There is nothing to initialise.
        } else if (script_class->registered_to() == typeid(Box)) {
            vm_->init_instance(std::static_pointer_cast<Box>(keep(std::make_shared<Box>())),
                               &symbol);
        } else if (script_class->registered_to() == typeid(Bag)) {
            vm_->init_instance(std::static_pointer_cast<Bag>(keep(std::make_shared<Bag>())),
                               &symbol);
        } else if (script_class->registered_to() == typeid(DaedalusOpaqueInstance)) {
            keep(vm_->init_opaque_instance(&symbol));
        }
    } catch (const DaedalusScriptError &) {
        is_failing_ = true;
        throw;
    }
    --nesting_;
}

void RandomHost::log_state() {
    std::string line = "state";
    for (std::uint32_t index = 0; index < symbol_count_; ++index) {
        DaedalusSymbol &symbol = *vm_->find_symbol_by_index(index);
        if (symbol.is_member()) {
            continue;
        } else if (symbol.type() == Type::INSTANCE) {
            line += " " + show(symbol.get_instance().get());
        }
        for (std::uint16_t element = 0; element < symbol.count(); ++element) {
            if (symbol.type() == Type::INT ||
                (symbol.type() == Type::FUNCTION && !symbol.is_const())) {
                line += " " + ::show(symbol.get_int(element));
            } else if (symbol.type() == Type::FLOAT) {
                line += " " + ::show(symbol.get_float(element));
            } else if (symbol.type() == Type::STRING) {
                line += " " + ::show(symbol.get_string(element));
            }
        }
    }
    for (const Instance &instance : instances_) {
        if (const auto *box = dynamic_cast<const Box *>(instance.get())) {
            for (const std::int32_t word :
                 {box->n, box->v[0], box->v[1], box->v[2], box->fn, box->k}) {
                line += " " + ::show(word);
            }
            line += " " + ::show(box->f) + ::show(box->s);
        } else if (const auto *bag = dynamic_cast<const Bag *>(instance.get())) {
            line += " " + ::show(bag->n) + ::show(bag->s);
        }
    }
    log(line);
}
