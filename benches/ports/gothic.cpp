// The Gothic host's start-up and its frames.

#include "gothic.hpp"

#include "gothic_world.hpp"

namespace ports::gothic {
namespace {

using scriptlift::Layout;

constexpr int STATES_PER_FRAME = 100;
constexpr int PERCEPTIONS_PER_FRAME = 20;

// The kinds of symbol, as sl_symbol_info has them.
constexpr uint32_t KIND_INT = 2;
constexpr uint32_t KIND_STRING = 3;

/// A guard that sets an instance variable to another object, and restores it when destroyed.
class ScopedVariable {
public:
    ScopedVariable(scriptlift::Machine &vm, sl_variable variable, Object object)
        : vm_(vm), variable_(variable), before_(vm.get<Object>(variable)) {
        vm.set(variable, object);
    }
    ScopedVariable(const ScopedVariable &) = delete;
    ScopedVariable &operator=(const ScopedVariable &) = delete;
    ~ScopedVariable() { vm_.set(variable_, before_); }

private:
    scriptlift::Machine &vm_;
    sl_variable variable_;
    Object before_;
};

/// Returns the index of a symbol as scripts pass it, or 0 if there is none of that name.
int32_t index_of(const scriptlift::Module &module, const std::string &name) {
    return static_cast<int32_t>(module.find(name.c_str()).value_or(0));
}

void add_item(Digest &digest, const Item &item) {
    digest.add_all(std::array{item.name, item.description, item.visual});
    digest.add_all(std::array{item.flags, item.value, item.damage_total, item.amount});
    digest.add_all(item.text);
    digest.add_all(item.count);
}

} // namespace

World::World(const scriptlift::Module &module, PureExternals pure_externals)
    : vm_(module), symbols_(module), self_(vm_.variable("SELF")), other_(vm_.variable("OTHER")),
      victim_(vm_.variable("VICTIM")) {
    // The games' scripts have faults that the original never noticed.
    vm_.on_fault([this](const sl_fault &) -> sl_recovery {
        faults_ += 1;
        return SL_CONTINUE;
    });
    vm_.bind_default(
        [this](const sl_call &unbound) { events_.add(static_cast<int32_t>(unbound.symbol)); });
    read_symbols();
    bind_classes();
    if (pure_externals == PureExternals::library) {
        vm_.bind_pure_externals();
    } else {
        bind_pure_externals();
    }
    bind_world_externals();
    bind_npc_queries();
    bind_npc_commands();
    populate();
}

void World::read_symbols() {
    const scriptlift::Module &module = vm_.module();
    roles_.resize(symbols_.size());
    for (uint32_t symbol = 0; symbol < roles_.size(); symbol++) {
        const sl_symbol_info &info = symbols_.at(symbol);
        if (info.is_function && info.count == 0) {
            roles_[symbol] = info.result == SL_INT ? Role::int_function : Role::procedure;
        }
    }
    for (const uint32_t symbol : module.instances_of("C_NPC")) {
        roles_[symbol] = Role::npc;
    }
    for (const uint32_t symbol : module.instances_of("C_ITEM")) {
        roles_[symbol] = Role::item;
    }
}

Role World::role(int32_t symbol) const {
    const auto index = static_cast<size_t>(symbol);
    return index < roles_.size() ? roles_[index] : Role::other;
}

void World::bind_classes() {
    vm_.bind_class("C_NPC", Layout<Npc>()
                                .field("name", &Npc::name)
                                .field("wp", &Npc::waypoint)
                                .field("npctype", &Npc::type)
                                .field("id", &Npc::id)
                                .field("flags", &Npc::flags)
                                .field("guild", &Npc::guild)
                                .field("level", &Npc::level)
                                .field("voice", &Npc::voice)
                                .field("senses", &Npc::senses)
                                .field("senses_range", &Npc::senses_range)
                                .field("daily_routine", &Npc::daily_routine)
                                .field("start_aistate", &Npc::start_state)
                                .field("attribute", &Npc::attribute)
                                .field("protection", &Npc::protection)
                                .field("aivar", &Npc::aivar));
    vm_.bind_class("C_ITEM", Layout<Item>()
                                 .field("name", &Item::name)
                                 .field("description", &Item::description)
                                 .field("visual", &Item::visual)
                                 .field("text", &Item::text)
                                 .field("mainflag", &Item::main_flag)
                                 .field("flags", &Item::flags)
                                 .field("value", &Item::value)
                                 .field("damagetotal", &Item::damage_total)
                                 .field("damage", &Item::damage)
                                 .field("protection", &Item::protection)
                                 .field("count", &Item::count));
    vm_.bind_class("C_INFO", Layout<Info>()
                                 .field("npc", &Info::npc)
                                 .field("nr", &Info::number)
                                 .field("important", &Info::important)
                                 .field("permanent", &Info::permanent)
                                 .field("condition", &Info::condition)
                                 .field("information", &Info::information)
                                 .field("description", &Info::description));
}

/// Runs the world's start-up functions, and then adds each NPC and item that they have not added.
void World::populate() {
    const scriptlift::Module &module = vm_.module();
    for (const uint32_t instance : module.instances_of("C_INFO")) {
        initialise(infos_.emplace_back(), static_cast<int32_t>(instance));
    }
    hero_ = insert_npc(index_of(module, "PC_HERO"), "START");
    if (!hero_) {
        throw std::runtime_error("the scripts have no PC_HERO");
    }
    vm_.set(vm_.variable("HERO"), hero_->object);
    for (const std::string world : {"GLOBAL", "WORLD", "NEWWORLD"}) {
        call(index_of(module, "STARTUP_" + world));
        call(index_of(module, "INIT_" + world));
    }

    std::unordered_map<int32_t, Npc *> by_instance;
    for (Npc &inserted : npcs_) {
        by_instance[inserted.instance] = &inserted;
    }
    for (const uint32_t symbol : module.instances_of("C_NPC")) {
        const auto instance = static_cast<int32_t>(symbol);
        if (by_instance.count(instance) == 0) {
            by_instance[instance] = insert_npc(instance, "NOWHERE");
        }
    }
    for (const uint32_t instance : module.instances_of("C_ITEM")) {
        insert_item(static_cast<int32_t>(instance));
    }
    for (const Info &info : infos_) {
        if (Npc *speaker = by_instance[info.npc]) {
            if (speaker->dialogue.empty()) {
                talkers_.push_back(speaker);
            }
            speaker->dialogue.push_back(&info);
        }
    }
}

template <class Struct> void World::initialise(Struct &thing, int32_t instance) {
    thing.instance = instance;
    thing.object = vm_.create(static_cast<uint32_t>(instance), thing);
    vm_.initialise(static_cast<uint32_t>(instance), thing.object);
}

Npc *World::insert_npc(int32_t instance, std::string_view waypoint) {
    if (role(instance) != Role::npc) {
        return nullptr;
    }
    Npc &made = npcs_.emplace_back();
    made.waypoint = waypoint;
    made.position = random_.below(4000);
    initialise(made, instance);
    const ScopedVariable self(vm_, self_, made.object);
    call(made.daily_routine);
    return &made;
}

void World::insert_item(int32_t instance) {
    if (role(instance) == Role::item) {
        initialise(items_.emplace_back(), instance);
    }
}

void World::give(Object owner, int32_t instance, int32_t amount) {
    Npc *receiver = npc(owner);
    if (!receiver || role(instance) != Role::item) {
        return;
    }
    const auto [entry, is_new] = receiver->inventory.try_emplace(instance);
    if (is_new) {
        initialise(entry->second, instance);
    }
    entry->second.amount += amount;
}

/// Calls a function that has no parameters. Any other symbol, such as an unset member's 0, gives 0.
int32_t World::call(int32_t function) {
    const scriptlift::Function callee{static_cast<uint32_t>(function)};
    int32_t result = 0;
    if (role(function) == Role::int_function) {
        result = vm_.call<int32_t>(callee);
    } else if (role(function) == Role::procedure) {
        vm_.call(callee);
    } else {
        return 0;
    }
    calls_ += 1;
    events_.add(result);
    return result;
}

/// Calls a function with an NPC as `self`, and the hero as `other`.
int32_t World::call_as(const Npc &actor, int32_t function, Object victim) {
    const ScopedVariable scoped_self(vm_, self_, actor.object);
    const ScopedVariable scoped_other(vm_, other_, hero_->object);
    const ScopedVariable scoped_victim(vm_, victim_, victim);
    return call(function);
}

const World::State &World::state(int32_t start) {
    const auto [entry, is_new] = states_.try_emplace(start);
    if (is_new) {
        const std::string name(scriptlift::view(symbols_.at(static_cast<uint32_t>(start)).name));
        entry->second = {index_of(vm_.module(), name + "_LOOP"),
                         index_of(vm_.module(), name + "_END")};
    }
    return entry->second;
}

/// Starts an NPC's next state, or runs the loop of its current one, which may then end.
void World::advance_state(Npc &actor) {
    if (actor.state == 0) {
        int32_t next = std::exchange(actor.next_state, 0);
        if (next == 0) {
            next = actor.routine.empty() ? actor.start_state : random_.pick(actor.routine);
        }
        if (role(next) == Role::procedure || role(next) == Role::int_function) {
            actor.state = next;
            actor.state_time = 0;
            call_as(actor, next);
        }
        return;
    }
    const State &functions = state(actor.state);
    actor.state_time += 1;
    if (actor.next_state != 0 || call_as(actor, functions.loop) != 0 || random_.below(40) == 0) {
        call_as(actor, functions.end);
        actor.previous_state = std::exchange(actor.state, 0);
    }
}

/// Runs one of an NPC's perceptions. The first three kinds are the most likely, since a game sends
/// those most often.
void World::perceive(const Npc &actor) {
    const size_t kinds = actor.perceptions.size();
    const auto first =
        static_cast<size_t>(random_.below(4) > 0 ? 1 + random_.below(3) : random_.below(33));
    for (size_t step = 0; step < kinds; step++) {
        if (const int32_t function = actor.perceptions[(first + step) % kinds]) {
            call_as(actor, function, random_.pick(npcs_).object);
            return;
        }
    }
}

/// Runs the conditions of an NPC's dialogue menu. The hero is told a few of the lines that hold.
void World::offer_dialogue(const Npc &speaker) {
    const ScopedVariable self(vm_, self_, speaker.object);
    const ScopedVariable other(vm_, other_, hero_->object);
    for (const Info *info : speaker.dialogue) {
        if (call(info->condition) != 0 && random_.below(8) == 0) {
            told_.insert(info->instance);
        }
    }
}

void World::frame() {
    for (int count = 0; count < STATES_PER_FRAME; count++) {
        Npc &actor = npcs_[next_npc_++ % npcs_.size()];
        if (&actor != hero_) {
            advance_state(actor);
        }
    }
    for (int count = 0; count < PERCEPTIONS_PER_FRAME; count++) {
        perceive(random_.pick(npcs_));
    }
    if (!talkers_.empty()) {
        offer_dialogue(*random_.pick(talkers_));
    }
}

uint64_t World::digest() const {
    Digest all = events_;
    for (uint32_t symbol = 0; symbol < roles_.size(); symbol++) {
        const sl_symbol_info &info = symbols_.at(symbol);
        if (info.is_member || info.is_const) {
            continue;
        }
        for (uint32_t element = 0; element < info.elements; element++) {
            if (info.kind == KIND_INT) {
                all.add(vm_.get<int32_t>({symbol, element, 0}));
            } else if (info.kind == KIND_STRING) {
                all.add(vm_.get<std::string_view>({symbol, element, 0}));
            }
        }
    }
    for (const Npc &each : npcs_) {
        all.add_all(std::array{each.name[0], each.waypoint});
        all.add_all(std::array{static_cast<int32_t>(each.type), each.guild, each.flags, each.state,
                               each.commands});
        all.add_all(each.attribute);
        all.add_all(each.aivar);
        for (const auto &[_, item] : each.inventory) {
            add_item(all, item);
        }
    }
    for (const Item &item : items_) {
        add_item(all, item);
    }
    return all.hash();
}

std::string World::summary() const {
    return std::to_string(vm_.objects().size()) + " objects, " + std::to_string(calls_) +
           " calls, " + std::to_string(faults_) + " faults";
}

} // namespace ports::gothic

ports::Port ports::gothic_port(const std::string &title, const std::string &file) {
    const auto load = [file](const scriptlift::Config &config) {
        return scriptlift::Module(SL_DAEDALUS, file, config);
    };
    const auto with = [](gothic::PureExternals pure_externals) {
        return [pure_externals](const scriptlift::Module &module) {
            return std::make_unique<gothic::World>(module, pure_externals);
        };
    };
    return {title,
            1000,
            load,
            {{"plain", with(gothic::PureExternals::host)},
             {"supplied", with(gothic::PureExternals::library)}}};
}
