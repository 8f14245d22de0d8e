// The Gothic host's externals. They find their objects as a port's do, and then do little.

#include <climits>
#include <cstdlib>

#include "gothic_world.hpp"

namespace ports::gothic {
namespace {

using Text = std::string_view;

constexpr int32_t ATTITUDE_NEUTRAL = 2;
constexpr int32_t ATTITUDE_FRIENDLY = 3;
constexpr int32_t HOUR = 12;

} // namespace

/// Binds one function to several externals. One that a game declares differently gets the default.
template <class F> void World::bind(std::initializer_list<const char *> names, F f) {
    for (const char *name : names) {
        try {
            vm_.bind(name, f);
        } catch (const scriptlift::Error &error) {
            if (error.status() != SL_ERROR_MISMATCH) {
                throw;
            }
        }
    }
}

void World::bind_pure_externals() {
    bind({"IntToString"}, [](int32_t number) { return std::to_string(number); });
    bind({"IntToFloat"}, [](int32_t number) { return static_cast<float>(number); });
    bind({"FloatToString"}, [](float number) { return std::to_string(number); });
    bind({"FloatToInt"}, [](float number) { return static_cast<int32_t>(number); });
    bind({"ConcatStrings"}, [](Text left, Text right) {
        std::string joined(left);
        joined += right;
        return joined;
    });
    bind({"Hlp_StrCmp"}, [](Text left, Text right) { return left == right; });
}

void World::bind_world_externals() {
    // Hashing the whole of each line would take longer than the scripts do.
    const auto print = [this](Text line) { events_.add(static_cast<int32_t>(line.size())); };
    bind({"PrintDebug"}, print);
    bind({"PrintDebugInstCh"}, [print](int32_t, Text line) { print(line); });

    bind({"Hlp_Random"}, [this](int32_t limit) { return random_.below(limit); });
    bind({"Hlp_IsValidNpc"}, [this](Object who) { return npc(who) != nullptr; });
    bind({"Hlp_IsValidItem"}, [this](Object what) { return vm_.struct_of<Item>(what) != nullptr; });
    bind({"Hlp_IsItem"}, [this](Object what, int32_t instance) {
        const Item *item = vm_.struct_of<Item>(what);
        return item && item->instance == instance;
    });
    bind({"Hlp_GetInstanceID"}, [this](Object what) {
        const Thing *thing = vm_.struct_of<Thing>(what);
        return thing ? thing->instance : -1;
    });
    bind({"Hlp_GetNpc"}, [this](int32_t symbol) {
        const sl_variable variable{static_cast<uint32_t>(symbol), 0, 0};
        const bool is_actor = variable.symbol == self_.symbol || variable.symbol == other_.symbol ||
                              variable.symbol == victim_.symbol;
        return is_actor || role(symbol) == Role::npc ? vm_.get<Object>(variable) : Object{};
    });

    bind({"Wld_InsertNpc"},
         [this](int32_t instance, Text waypoint) { insert_npc(instance, waypoint); });
    bind({"Wld_InsertItem"}, [this](int32_t instance, Text) { insert_item(instance); });
    bind({"Wld_IsTime"},
         [](int32_t from, int32_t, int32_t to, int32_t) { return from <= HOUR && HOUR < to; });
    bind({"Wld_GetGuildAttitude"}, [](int32_t own, int32_t other) {
        return own == other ? ATTITUDE_FRIENDLY : ATTITUDE_NEUTRAL;
    });
    bind({"Wld_IsFPAvailable", "Wld_IsNextFPAvailable", "Wld_IsMobAvailable", "Npc_IsOnFP"},
         [this](Object, Text) { return random_.below(2); });
    const auto detect = [this] {
        const bool is_found = random_.below(4) == 0;
        if (is_found) {
            vm_.set(other_, random_.pick(npcs_).object);
        }
        return is_found;
    };
    bind({"Wld_DetectNpc"}, [detect](Object, int32_t, int32_t, int32_t) { return detect(); });
    bind({"Wld_DetectNpcEx"},
         [detect](Object, int32_t, int32_t, int32_t, int32_t) { return detect(); });
    bind({"InfoManager_HasFinished"}, [] { return true; });
}

void World::bind_npc_queries() {
    bind({"Npc_IsPlayer"}, [this](Object who) { return npc(who) == hero_; });
    bind({"Npc_IsDead"}, [this](Object who) {
        const Npc *found = npc(who);
        return !found || found->attribute[0] <= 0;
    });
    bind({"Npc_GetTrueGuild"}, [this](Object who) {
        const Npc *found = npc(who);
        return found ? found->guild : 0;
    });
    bind({"Npc_GetAttitude", "Npc_GetPermAttitude", "Npc_GetGuildAttitude"}, [this](Object who,
                                                                                    Object whom) {
        const Npc *own = npc(who);
        const Npc *other = npc(whom);
        return own && other && own->guild == other->guild ? ATTITUDE_FRIENDLY : ATTITUDE_NEUTRAL;
    });
    bind({"Npc_GetDistToNpc"}, [this](Object who, Object whom) {
        const Npc *from = npc(who);
        const Npc *to = npc(whom);
        return from && to ? std::abs(from->position - to->position) : INT32_MAX;
    });
    bind({"Npc_GetDistToWP"}, [this](Object, Text) { return random_.below(1000); });
    bind({"Npc_CanSeeNpc", "Npc_CanSeeNpcFreeLOS"},
         [this](Object, Object) { return random_.below(2); });
    bind({"Npc_IsInFightMode"}, [](Object, int32_t mode) { return mode == 0; });
    bind({"Npc_GetNearestWP", "Npc_GetNextWP"}, [this](Object who) {
        const Npc *found = npc(who);
        return found ? Text(found->waypoint) : Text();
    });
    bind({"Npc_HasItems"}, [this](Object who, int32_t instance) {
        const Npc *owner = npc(who);
        if (!owner) {
            return 0;
        }
        const auto held = owner->inventory.find(instance);
        return held == owner->inventory.end() ? 0 : held->second.amount;
    });
    bind({"Npc_KnowsInfo"},
         [this](Object who, int32_t info) { return npc(who) == hero_ && told_.count(info) > 0; });
    bind({"Npc_IsInState", "Npc_IsInRoutine"}, [this](Object who, int32_t function) {
        const Npc *found = npc(who);
        return found && found->state == function;
    });
    bind({"Npc_WasInState"}, [this](Object who, int32_t function) {
        const Npc *found = npc(who);
        return found && found->previous_state == function;
    });
    bind({"Npc_GetStateTime"}, [this](Object who) {
        const Npc *found = npc(who);
        return found ? found->state_time : 0;
    });
}

void World::queue_command(Object who) {
    if (Npc *found = npc(who)) {
        found->commands += 1;
    }
}

void World::bind_npc_commands() {
    bind({"CreateInvItems"},
         [this](Object who, int32_t item, int32_t amount) { give(who, item, amount); });
    bind({"CreateInvItem", "EquipItem"}, [this](Object who, int32_t item) { give(who, item, 1); });
    bind({"TA_Min"},
         [this](Object who, int32_t, int32_t, int32_t, int32_t, int32_t function, Text) {
             if (Npc *found = npc(who)) {
                 found->routine.push_back(function);
             }
         });
    bind({"AI_StartState"}, [this](Object who, int32_t function, int32_t, Text waypoint) {
        if (Npc *found = npc(who)) {
            found->next_state = function;
            if (!waypoint.empty()) {
                found->waypoint = waypoint;
            }
        }
    });
    bind({"Npc_SetStateTime"}, [this](Object who, int32_t time) {
        if (Npc *found = npc(who)) {
            found->state_time = time;
        }
    });
    const auto set_perception = [this](Object who, int32_t kind, int32_t function) {
        Npc *found = npc(who);
        const auto index = static_cast<size_t>(kind);
        if (found && index < found->perceptions.size()) {
            found->perceptions[index] = function;
        }
    };
    bind({"Npc_PercEnable"}, set_perception);
    bind({"Npc_PercDisable"},
         [set_perception](Object who, int32_t kind) { set_perception(who, kind, 0); });

    bind({"AI_AlignToWP", "AI_AlignToFP", "AI_StandUp", "AI_StopLookAt", "AI_RemoveWeapon",
          "AI_DrawWeapon", "Npc_PerceiveAll", "Npc_ClearAIQueue"},
         [this](Object who) { queue_command(who); });
    bind({"AI_SetWalkMode", "AI_WaitMS", "Npc_SetAttitude", "Npc_SetTempAttitude"},
         [this](Object who, int32_t) { queue_command(who); });
    bind({"AI_Wait", "Npc_SetPercTime", "Mdl_SetModelFatness"},
         [this](Object who, float) { queue_command(who); });
    bind({"AI_PlayAni", "AI_GotoWP", "AI_GotoFP", "AI_GotoNextFP", "Mdl_SetVisual",
          "Mdl_ApplyOverlayMds"},
         [this](Object who, Text) { queue_command(who); });
    bind({"AI_TurnToNpc", "AI_LookAtNpc", "AI_GotoNpc", "Npc_SetTarget"},
         [this](Object who, Object) { queue_command(who); });
    bind({"AI_Output", "AI_OutputSVM", "AI_OutputSVM_Overlay"},
         [this](Object who, Object, Text) { queue_command(who); });
}

} // namespace ports::gothic
