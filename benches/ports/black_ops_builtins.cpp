// The Black Ops host's builtins: enough for the game's team deathmatch to run without an error.

#include <algorithm>

#include "black_ops_server.hpp"

namespace ports::black_ops {
namespace {

using scriptlift::as;
using scriptlift::value;
using Text = std::string_view;
using Row = std::vector<Text>;

/// The rules of the match. Any other setting is 0.
const std::map<Text, sl_value> SETTINGS = {
    {"allowannouncer", value(1)},
    {"allowbattlechatter", value(1)},
    {"bulletdamagescalar", value(1.0F)},
    {"loadoutkillstreaksenabled", value(1)},
    {"maxallocation", value(10)},
    {"perksenabled", value(1)},
    {"playerforcerespawn", value(1)},
    {"playerhealthregentime", value(5)},
    {"playermaxhealth", value(100)},
    {"prematchperiod", value(5)},
    {"roundlimit", value(1)},
    {"scorelimit", value(7500)},
    {"spectatetype", value(1)},
    {"teamcount", value(2)},
    {"teamscoreperkill", value(1)},
    {"timelimit", value(10.0F)},
};

/// The only table that has rows.
constexpr Text RANK_TABLE = "mp/ranktable.csv";
const std::vector<Row> RANKS = {
    {"maxrank", "0"},
    {"0", "pvt", "0", "99999999", "", "", "", "99999999", "", "", "", "", "", "0", "1", "",
     "RANK_PVT", "0"},
};

bool starts_with(Text text, Text prefix) { return text.substr(0, prefix.size()) == prefix; }

/// Returns whether a builtin's name suggests that its result is true or false.
bool is_predicate(Text name) {
    return starts_with(name, "is") || starts_with(name, "has") ||
           starts_with(name, "sessionmodeis") || starts_with(name, "weaponis") ||
           name.find("buttonpressed") != Text::npos;
}

std::string lower_case(Text text) {
    std::string lowered(text);
    for (char &letter : lowered) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return lowered;
}

/// Returns the index of the first row of a table that has `wanted` in a column, or -1.
int32_t find_row(Text table, int32_t column, const sl_value &wanted) {
    if (lower_case(table) != RANK_TABLE) {
        return -1;
    }
    const std::string text = wanted.type == SL_INT ? std::to_string(wanted.integer)
                                                   : std::string(scriptlift::view(wanted.text));
    const auto index = static_cast<size_t>(column);
    const auto found = std::find_if(RANKS.begin(), RANKS.end(), [&](const Row &row) {
        return index < row.size() && row[index] == text;
    });
    return found == RANKS.end() ? -1 : static_cast<int32_t>(found - RANKS.begin());
}

/// Returns the text in a cell of a table, which is empty if there is no such cell.
Text cell(Text table, int32_t row, int32_t column) {
    const auto row_index = static_cast<size_t>(row);
    const auto column_index = static_cast<size_t>(column);
    if (row_index >= RANKS.size() || column_index >= RANKS[row_index].size() ||
        lower_case(table) != RANK_TABLE) {
        return {};
    }
    return RANKS[row_index][column_index];
}

} // namespace

template <class F> void Server::bind(std::initializer_list<const char *> names, F f) {
    for (const char *name : names) {
        vm_.bind(name, f);
    }
}

template <class F> void Server::bind_methods(std::initializer_list<const char *> names, F f) {
    for (const char *name : names) {
        vm_.bind_method(name, f);
    }
}

void Server::bind_fields(Fields fields) {
    if (fields == Fields::in_structs) {
        entity_class_ = vm_.bind_class(scriptlift::Layout<Entity>()
                                           .field("origin", &Entity::origin)
                                           .field("angles", &Entity::angles)
                                           .field("health", &Entity::health));
        return;
    }
    const auto bind_field = [this](const char *name, auto Entity::*field) {
        using Field = std::decay_t<decltype(Entity().*field)>;
        vm_.bind_field(
            name, [this, field](uint64_t number) { return entities_[number].*field; },
            [this, field](uint64_t number, const sl_value &to) {
                entities_[number].*field = as<Field>(to);
            });
    };
    bind_field("origin", &Entity::origin);
    bind_field("angles", &Entity::angles);
    bind_field("health", &Entity::health);
}

/// Binds a fallback for the builtins that the host lacks. Predicates return false, and the rest
/// return undefined.
void Server::bind_default() {
    vm_.bind_default([this](const sl_call &unbound) {
        const Text name = scriptlift::view(unbound.name);
        events_.add(static_cast<int32_t>(name.size()));
        return is_predicate(name) ? value(0) : sl_value{};
    });
}

/// Binds the builtins that always give the same answer here.
void Server::bind_constants() {
    const auto functions = [this](std::initializer_list<const char *> names, auto answer) {
        bind(names, [answer = value(answer)] { return answer; });
    };
    const auto methods = [this](std::initializer_list<const char *> names, auto answer) {
        bind_methods(names, [answer = value(answer)](Object) { return answer; });
    };
    functions({"gamemodeismode", "gamemodeisusingxp", "gamemodeisusingstats",
               "positionwouldtelefrag", "getbaseweaponitemindex", "weaponhasattachment",
               "doesweaponreplacespawnweapon", "animhasnotetrack", "getaitriggerflags",
               "getvehicletriggerflags"},
              0);
    functions({"ismp", "aretexturesloaded", "bullettracepassed", "sighttracepassed"}, 1);
    functions({"weaponclipsize", "weaponmaxammo", "weaponstartammo"}, 30);
    functions({"soundgetplaybacktime"}, 1000);
    functions({"getnorthyaw"}, 0.0F);
    functions({"weaponfiretime"}, 0.1F);
    functions({"getanimlength"}, 1.5F);
    functions({"weaponclass"}, "rifle");
    functions({"weapontype"}, "bullet");
    functions({"weaponinventorytype"}, "primary");
    functions({"weaponaltweaponname"}, "none");
    functions({"getreffromitemindex"}, "mp7");
    functions({"getcustomteamname"}, "");
    methods(
        {"getdstat", "getloadoutitem", "getloadoutallocation", "calcweaponoptions", "playerads"},
        0);
    methods({"isonground", "anyammoforweaponmodes"}, 1);
    methods({"getweaponammoclip", "getweaponammostock", "getammocount"}, 30);
    methods({"getvelocity"}, Vector{});
    methods({"getstance"}, "stand");
    methods({"getcurrentoffhand"}, "none");
    methods({"getloadoutweapon"}, "mp7_mp");
    methods({"getloadoutitemref"}, "frag_grenade");
    methods({"getxuid"}, "1");

    bind({"getretrievableweapons", "getwatcherweapons", "getdroppedweapons", "getweaponattachments",
          "getaiarray", "getvehiclearray", "getvehicletreadfxarray", "getcorpsearray",
          "getdamageableentarray", "target_getarray", "getnodearray", "getallnodes",
          "getnodesinradius", "getnodesinradiussorted"},
         [this] { return vm_.new_array(); });
    bind_methods({"getperks", "getloadoutperks"}, [this](Object) { return vm_.new_array(); });
}

/// Binds the dvars, the settings, the tables and the scores.
void Server::bind_game_data() {
    for (const auto &[name, text] : {std::pair{"g_gametype", "tdm"},
                                     {"ui_gametype", "tdm"},
                                     {"mapname", "mp_dockside"},
                                     {"sv_maxclients", "18"},
                                     {"com_maxclients", "18"},
                                     {"cg_usingClientScripts", "1"}}) {
        dvars_[scriptlift::vms::gsc::dvar_hash(name)] = text;
    }
    vm_.on_dvar([this](uint32_t hash) {
        const auto found = dvars_.find(hash);
        return found == dvars_.end() ? sl_value{} : value(found->second);
    });
    bind({"getgametypesetting"}, [](Text name) {
        const auto found = SETTINGS.find(lower_case(name));
        return found == SETTINGS.end() ? value(0) : found->second;
    });

    bind({"tablelookupfindcoreasset"}, [](Text table) { return std::string(table); });
    bind({"tablelookuprownum"}, [](Text table, int32_t column, sl_value wanted) {
        return find_row(table, column, wanted);
    });
    bind({"tablelookupcolumnforrow"},
         [](Text table, int32_t row, int32_t column) { return cell(table, row, column); });
    bind({"tablelookup", "tablelookupistring"},
         [](Text table, int32_t column, sl_value wanted, int32_t result) {
             return cell(table, find_row(table, column, wanted), result);
         });

    bind({"loadfx", "addsphereinfluencer", "addcylinderinfluencer", "clientsysregister"},
         [this] { return next_asset_++; });
    bind({"setteamscore"}, [this](const std::string &team, int32_t score) {
        team_scores_[team] = score;
        events_.add(score);
    });
    bind({"getteamscore"}, [this](const std::string &team) { return team_scores_[team]; });
}

/// Returns the map's entities whose field `key` is `wanted`, or all of them if there is no key.
std::vector<Object> Server::find_entities(std::optional<Text> wanted, std::optional<Text> key) {
    const std::string field = lower_case(key.value_or(""));
    std::vector<Object> found;
    for (size_t number = PLAYERS; number < map_entities_; number++) {
        const Entity &candidate = entities_[number];
        if (!candidate.is_removed &&
            (!key || vm_.field<std::optional<Text>>(candidate.object, field.c_str()) == wanted)) {
            found.push_back(candidate.object);
        }
    }
    return found;
}

void Server::bind_entity_builtins() {
    bind({"getentarray"}, [this](std::optional<Text> wanted, std::optional<Text> key) {
        return vm_.new_array(find_entities(wanted, key));
    });
    bind({"getent"}, [this](Text wanted, Text key) {
        const std::vector<Object> found = find_entities(wanted, key);
        return found.empty() ? sl_value{} : value(found.front());
    });
    bind({"getsortedspawnpoints"}, [this] {
        std::vector<Object> points = find_entities("mp_tdm_spawn", "classname");
        std::swap(points.front(), random_.pick(points));
        return vm_.new_array(points);
    });
    bind({"spawn"}, [this](Text class_name, Vector origin) {
        Entity &made = spawn(class_name);
        made.origin = origin;
        return made.object;
    });
    bind({"spawnfx", "spawncollision"}, [this] { return spawn("script_model").object; });
    bind({"newhudelem", "newclienthudelem", "newteamhudelem", "newscorehudelem",
          "newdamageindicatorhudelem"},
         [this] { return spawn("hudelem").object; });
    bind_methods({"delete", "destroy"}, [this](Object self) {
        entity(self).is_removed = true;
        vm_.notify(self, "death");
        vm_.remove_entity(self);
    });

    bind({"isplayer"}, [this](sl_value object) {
        const Entity *found = find(object);
        return found && found->is_player;
    });
    bind({"isalive"}, [this](sl_value object) {
        const Entity *found = find(object);
        return found && found->health > 0;
    });
    bind_methods({"getentitynumber", "getguid"}, [this](Object self) {
        return static_cast<int32_t>(vm_.entity_number(self).value_or(0));
    });
    bind_methods({"getorigin", "geteye", "gettagorigin", "getcentroid"},
                 [this](Object self) { return entity(self).origin; });
    bind_methods({"getplayerangles", "gettagangles"},
                 [this](Object self) { return entity(self).angles; });
    bind_methods({"setorigin"},
                 [this](Object self, Vector origin) { entity(self).origin = origin; });

    // Nothing is ever in the way.
    bind({"playerphysicstrace"}, [](Vector, Vector end) { return end; });
    bind({"bullettrace", "groundtrace", "physicstrace"}, [this](Vector, Vector end) {
        return vm_.new_keyed_array("fraction", 1.0F, "position", end, "normal", Vector{0, 0, 1},
                                   "surfacetype", "none");
    });
}

void Server::bind_player_methods() {
    bind({"getplayers"}, [this](std::optional<Text> team) {
        std::vector<Object> found;
        for (size_t number = 0; number < connected_; number++) {
            const Object player = entities_[number].object;
            if (team.value_or("all") == "all" || vm_.field<Text>(player, "team") == team) {
                found.push_back(player);
            }
        }
        return vm_.new_array(found);
    });
    bind({"getnumconnectedplayers"}, [this] { return static_cast<int32_t>(connected_); });
    bind({"getnumexpectedplayers"}, [] { return static_cast<int32_t>(PLAYERS); });
    bind({"getassignedteam"}, [this](Object player) {
        return 1 + static_cast<int32_t>(vm_.entity_number(player).value_or(0) % 2);
    });
    bind_methods({"ishost"}, [this](Object self) { return self == entities_.front().object; });
    bind_methods({"isenemyplayer"}, [this](Object self, Object other) {
        return vm_.field<std::string>(self, "team") != vm_.field<std::string>(other, "team");
    });
    bind_methods({"spawn"}, [this](Object self, Vector origin, Vector angles) {
        Entity &player = entity(self);
        player.origin = origin;
        player.angles = angles;
    });
    bind_methods({"cloneplayer"}, [this](Object self) {
        Entity &corpse = spawn("corpse");
        corpse.origin = entity(self).origin;
        return corpse.object;
    });

    bind_methods({"giveweapon"},
                 [this](Object self, Text weapon) { entity(self).weapons.emplace_back(weapon); });
    bind_methods({"takeallweapons"}, [this](Object self) { entity(self).weapons.clear(); });
    bind_methods({"hasweapon"}, [this](Object self, Text weapon) {
        const std::vector<std::string> &weapons = entity(self).weapons;
        return std::find(weapons.begin(), weapons.end(), weapon) != weapons.end();
    });
    bind_methods({"setspawnweapon", "switchtoweapon"},
                 [this](Object self, Text weapon) { entity(self).current_weapon = weapon; });
    bind_methods({"getcurrentweapon"},
                 [this](Object self) { return Text(entity(self).current_weapon); });
    bind_methods({"getweaponslist", "getweaponslistprimaries"},
                 [this](Object self) { return vm_.new_array(entity(self).weapons); });
    vm_.bind_method_dynamic("finishplayerdamage", "o**i*******",
                            [this](sl_values arguments) { finish_damage(arguments); });
}

/// Applies the damage that the scripts have computed. A kill re-enters the scripts.
void Server::finish_damage(sl_values arguments) {
    std::array<sl_value, 11> all;
    std::copy_n(arguments.items, all.size(), all.begin());
    const auto &[self, inflictor, attacker, damage, flags, means, weapon, point, direction,
                 location, time_offset] = all;
    Entity &victim = entity(as<Object>(self));
    victim.health = std::max(victim.health - damage.integer, 0);
    events_.add(victim.health);
    vm_.notify(victim.object, "damage", damage, attacker, direction, point, means, "", "", "",
               weapon);
    if (victim.health == 0) {
        constexpr int32_t DEATH_ANIMATION_MS = 500;
        kills_ += 1;
        vm_.notify(victim.object, "death", attacker, means, weapon);
        vm_.start(on_killed_, victim.object, inflictor, attacker, damage, means, weapon, direction,
                  location, time_offset, DEATH_ANIMATION_MS);
    }
}

} // namespace ports::black_ops
