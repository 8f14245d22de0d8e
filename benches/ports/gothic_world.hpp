// The Gothic host's objects, and the game that owns them.

#pragma once

#include <deque>
#include <map>
#include <set>
#include <unordered_map>

#include "game.hpp"

namespace ports::gothic {

using scriptlift::Object;

/// The base of the structs of all script classes.
struct Thing {
    Object object;
    /// The symbol of the instance that has initialised the object.
    int32_t instance = 0;
};

struct Item : Thing {
    // The members of C_ITEM.
    std::string name, description, visual, text[6];
    int32_t main_flag = 0, flags = 0, value = 0, damage_total = 0;
    int32_t damage[8] = {}, protection[8] = {}, count[6] = {};

    int32_t amount = 0;
};

/// One line of a dialogue menu.
struct Info : Thing {
    // The members of C_INFO.
    int32_t npc = 0, number = 0, important = 0, permanent = 0, condition = 0, information = 0;
    std::string description;
};

enum class NpcType : int32_t { ambient, main, guard, friendly };

struct Npc : Thing {
    // The members of C_NPC.
    std::string name[5], waypoint;
    NpcType type = NpcType::ambient;
    int32_t id = 0, flags = 0, guild = 0, level = 0, voice = 0, senses = 0, senses_range = 0;
    int32_t daily_routine = 0, start_state = 0;
    int32_t attribute[8] = {}, protection[8] = {}, aivar[100] = {};

    /// The NPC's items, keyed by instance symbol.
    std::map<int32_t, Item> inventory;
    std::vector<const Info *> dialogue;
    /// The states of the daily routine.
    std::vector<int32_t> routine;
    /// The function for each kind of perception, or 0.
    std::array<int32_t, 33> perceptions{};
    int32_t state = 0, previous_state = 0, next_state = 0, state_time = 0;
    /// The NPC's coordinate in a one-dimensional world, from which distances are measured.
    int32_t position = 0;
    /// The number of AI commands that scripts have queued.
    int32_t commands = 0;
};

/// The way in which the host uses a symbol.
enum class Role : uint8_t { other, procedure, int_function, npc, item };

/// Who implements `ConcatStrings` and the other externals that need no game.
enum class PureExternals { host, library };

class World final : public Game {
public:
    World(const scriptlift::Module &module, PureExternals pure_externals);

    void frame() override;
    uint64_t digest() const override;
    std::string summary() const override;
    scriptlift::Machine &machine() override { return vm_; }

private:
    /// The functions that go with the one that starts a state, or 0.
    struct State {
        int32_t loop;
        int32_t end;
    };

    // In gothic_externals.cpp.
    template <class F> void bind(std::initializer_list<const char *> names, F f);
    void bind_pure_externals();
    void bind_world_externals();
    void bind_npc_queries();
    void bind_npc_commands();
    void queue_command(Object npc);

    // In gothic.cpp.
    void read_symbols();
    void bind_classes();
    void populate();
    Role role(int32_t symbol) const;
    template <class Struct> void initialise(Struct &thing, int32_t instance);
    Npc *insert_npc(int32_t instance, std::string_view waypoint);
    void insert_item(int32_t instance);
    void give(Object owner, int32_t instance, int32_t amount);
    int32_t call(int32_t function);
    int32_t call_as(const Npc &npc, int32_t function, Object victim = {});
    const State &state(int32_t start);
    void advance_state(Npc &npc);
    void perceive(const Npc &npc);
    void offer_dialogue(const Npc &npc);

    Npc *npc(Object object) const { return vm_.struct_of<Npc>(object); }

    // The machine keeps pointers to these structs, which is safe since a deque's elements never
    // move.
    std::deque<Npc> npcs_;
    std::deque<Item> items_;
    std::deque<Info> infos_;
    Npc *hero_ = nullptr;
    std::vector<const Npc *> talkers_;
    /// The instances of the infos that the hero has been told.
    std::set<int32_t> told_;
    std::vector<Role> roles_;
    std::unordered_map<int32_t, State> states_;
    size_t next_npc_ = 0;
    uint64_t calls_ = 0, faults_ = 0;
    Random random_;
    /// A hash of the results and of the host calls so far.
    Digest events_;
    /// The machine comes after the structs, so that it is destroyed before them.
    scriptlift::vms::daedalus::Machine vm_;
    const scriptlift::vms::daedalus::SymbolTable symbols_;
    const sl_variable self_, other_, victim_;
};

} // namespace ports::gothic
