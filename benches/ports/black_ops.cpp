// The Black Ops host's boot and its ticks.

#include "black_ops.hpp"

#include <algorithm>
#include <filesystem>

#include "black_ops_server.hpp"
#include "templates.hpp"

namespace ports::black_ops {
namespace {

namespace gsc = scriptlift::vms::gsc;

const char *const STRUCTS = "codescripts/struct";
const char *const CALLBACKS = "maps/mp/gametypes/_callbacksetup";

const Match ARENA = {"maps/mp/gametypes/arena", {}, "maps/mp/mp_pit"};
const Match TEAM_DEATHMATCH = {"maps/mp/gametypes/tdm",
                               {"maps/mp/teams/_teamset_seals", "maps/mp/teams/_teamset_pla"},
                               "maps/mp/mp_dockside"};

/// The tick at which the first player chooses a class, and that at which the shooting starts.
constexpr size_t CLASS_TICK = 40;
constexpr size_t FIGHT_TICK = 200;

scriptlift::Function function(const scriptlift::Module &module, const std::string &path,
                              const char *name) {
    return gsc::function(module, (path + "::" + name).c_str());
}

scriptlift::Module link(const gsc::Linker &linker, const Match &match,
                        const scriptlift::Config &config) {
    std::vector<std::string> paths = {match.gametype, match.map, CALLBACKS, STRUCTS};
    paths.insert(paths.end(), match.teamsets.begin(), match.teamsets.end());
    return linker.link(paths, config);
}

std::vector<Host> hosts(const Match &match) {
    const auto with = [&match](Fields fields) {
        return [&match, fields](const scriptlift::Module &module) {
            return std::make_unique<Server>(module, match, fields);
        };
    };
    return {{"callbacks", with(Fields::through_callbacks)}, {"structs", with(Fields::in_structs)}};
}

} // namespace

Server::Server(const scriptlift::Module &module, const Match &match, Fields fields)
    : vm_(module), on_connect_(function(module, CALLBACKS, "codecallback_playerconnect")),
      on_damage_(function(module, CALLBACKS, "codecallback_playerdamage")),
      on_killed_(function(module, CALLBACKS, "codecallback_playerkilled")) {
    vm_.set_option(SL_GSC_LOOP_GUARD, 100000);
    vm_.set_limit(SL_LIMIT_BUDGET, 20000000);
    vm_.on_error([this](const sl_fault &error, bool) {
        events_.add(scriptlift::view(error.kind));
        if (first_error_.empty()) {
            first_error_ = scriptlift::view(error.message);
        }
    });
    bind_fields(fields);
    bind_default();
    bind_constants();
    bind_game_data();
    bind_entity_builtins();
    bind_player_methods();
    boot(match);
}

/// Makes an entity, with the fields that the game's own code would set.
Entity &Server::spawn(std::string_view class_name) {
    Entity &made = entities_.emplace_back();
    made.object = vm_.new_entity(entities_.size() - 1);
    if (entity_class_) {
        vm_.attach(made.object, *entity_class_, made);
    }
    if (class_name == "hudelem") {
        for (const char *name : {"x", "y", "sort"}) {
            vm_.set_field(made.object, name, 0);
        }
        vm_.set_field(made.object, "alpha", 1.0F);
        vm_.set_field(made.object, "fontscale", 1.0F);
    } else {
        vm_.set_field(made.object, "classname", class_name);
        vm_.set_field(made.object, "spawnflags", 0);
        vm_.set_field(made.object, "model", "");
    }
    return made;
}

/// Returns the entity that a value refers to, or null.
Entity *Server::find(const sl_value &object) {
    if (object.type != SL_OBJECT) {
        return nullptr;
    }
    const auto number = vm_.entity_number(Object{object.handle});
    return number && !entities_[*number].is_removed ? &entities_[*number] : nullptr;
}

/// Returns the entity that an object refers to. If there is none, the calling script gets an error.
Entity &Server::entity(Object object) {
    Entity *found = find(scriptlift::value(object));
    if (!found) {
        throw scriptlift::HostError("that is no entity");
    }
    return *found;
}

/// Creates made-up entities in place of those that a map's file would have.
void Server::place_entities() {
    const auto place = [this](const char *class_name) -> Entity & {
        Entity &placed = spawn(class_name);
        placed.origin = {static_cast<float>(random_.below(4000) - 2000),
                         static_cast<float>(random_.below(4000) - 2000), 0};
        placed.angles = {0, static_cast<float>(random_.below(360)), 0};
        return placed;
    };
    for (const auto &[class_name, count] : {std::pair{"worldspawn", 1},
                                            {"mp_global_intermission", 1},
                                            {"mp_tdm_spawn", 30},
                                            {"mp_tdm_spawn_allies_start", 9},
                                            {"mp_tdm_spawn_axis_start", 9}}) {
        for (int made = 0; made < count; made++) {
            place(class_name);
        }
    }
    for (int corner = 0; corner < 2; corner++) {
        vm_.set_field(place("script_origin").object, "targetname", "minimap_corner");
    }
    map_entities_ = entities_.size();
}

/// Starts the scripts in the game's order.
void Server::boot(const Match &match) {
    const scriptlift::Module &module = vm_.module();
    const Object level = vm_.level();
    for (size_t number = 0; number < PLAYERS; number++) {
        spawn("player");
    }
    vm_.start(function(module, STRUCTS, "initstructs"), level);
    place_entities();
    for (const scriptlift::Function autoexec : gsc::describe(module).autoexec) {
        vm_.start(autoexec, level);
    }
    vm_.start(function(module, match.gametype, "main"), level);
    for (const std::string &teamset : match.teamsets) {
        vm_.start(function(module, teamset, "main"), level);
    }
    vm_.start(function(module, match.map, "main"), level);
    vm_.start(function(module, CALLBACKS, "codecallback_startgametype"), level);
    vm_.drain();
    vm_.start(function(module, CALLBACKS, "codecallback_finalizeinitialization"), level);
}

void Server::connect(Entity &player) {
    player.is_player = true;
    for (const char *name : {"score", "kills", "deaths", "assists", "momentum", "maxhealth",
                             "archivetime", "psoffsettime", "pointstowin"}) {
        vm_.set_field(player.object, name, 0);
    }
    for (const char *name : {"sessionstate", "sessionteam", "team"}) {
        vm_.set_field(player.object, name, "spectator");
    }
    vm_.set_field(player.object, "name", "player" + std::to_string(connected_));
    vm_.set_field(player.object, "clientid", static_cast<int32_t>(connected_));
    vm_.set_field(player.object, "pers", vm_.new_array());
    connected_ += 1;
    vm_.start(on_connect_, player.object);
}

bool Server::is_playing(const Entity &player) const {
    return player.health > 0 &&
           vm_.field<std::string_view>(player.object, "sessionstate") == "playing";
}

void Server::shoot(const Entity &attacker, const Entity &victim) {
    constexpr int32_t DAMAGE = 60;
    vm_.notify(attacker.object, "begin_firing");
    vm_.notify(attacker.object, "weapon_fired", attacker.current_weapon);
    vm_.notify(attacker.object, "end_firing");
    const char *location = random_.below(4) == 0 ? "head" : "torso_upper";
    // The callback's arguments are the inflictor, attacker, damage, flags, means of death, weapon,
    // point, direction, hit location, time offset and bone.
    vm_.start(on_damage_, victim.object, attacker.object, attacker.object, DAMAGE, 0,
              "MOD_RIFLE_BULLET", attacker.current_weapon, victim.origin, Vector{1, 0, 0}, location,
              0, 0);
}

void Server::frame() {
    // A player connects in one tick, and has loaded the map by the next.
    if (ticks_ < 2 * PLAYERS) {
        Entity &player = entities_[ticks_ / 2];
        if (ticks_ % 2 == 0) {
            connect(player);
        } else {
            vm_.notify(player.object, "begin");
        }
    }
    if (ticks_ >= CLASS_TICK && ticks_ < CLASS_TICK + PLAYERS) {
        vm_.notify(entities_[ticks_ - CLASS_TICK].object, "menuresponse", "changeclass",
                   "class_smg");
    }
    if (ticks_ > FIGHT_TICK && ticks_ % 3 == 0) {
        const Entity &attacker = entities_[static_cast<size_t>(random_.below(PLAYERS))];
        const Entity &victim = entities_[static_cast<size_t>(random_.below(PLAYERS))];
        if (&attacker != &victim && is_playing(attacker) && is_playing(victim)) {
            shoot(attacker, victim);
        }
    }
    vm_.tick();
    ticks_ += 1;
}

uint64_t Server::digest() const {
    Digest all = events_;
    for (const Entity &each : entities_) {
        all.add_all(each.origin);
        all.add_all(each.angles);
        all.add(each.health);
        all.add_all(each.weapons);
        if (each.is_player) {
            for (const char *name : {"score", "kills", "deaths"}) {
                all.add(vm_.field<int32_t>(each.object, name));
            }
        }
    }
    for (const gsc::Entry &field : vm_.entries(vm_.level())) {
        const sl_value held = field.value;
        all.add(scriptlift::as<std::string_view>(field.key));
        all.add(held.integer);
        all.add(held.real);
        all.add(scriptlift::view(held.text));
    }
    for (const gsc::Thread &thread : vm_.threads()) {
        all.add(thread.event);
        all.add(static_cast<int32_t>(thread.tick));
    }
    return all.hash();
}

std::string Server::summary() const {
    const sl_gsc_status status = vm_.status();
    std::string words = std::to_string(kills_) + " kills, " + std::to_string(status.threads) +
                        " threads, " + std::to_string(status.errors) + " errors";
    if (!first_error_.empty()) {
        words += ", of which the first is: " + first_error_;
    }
    return words;
}

} // namespace ports::black_ops

namespace ports {

using scriptlift::vms::gsc::Linker;

Port arena_port() {
    const auto supply =
        [files = build_gsc("arena.lst.in")](std::string_view path) -> std::optional<std::string> {
        const auto found = files.find(std::string(path));
        if (found == files.end()) {
            return std::nullopt;
        }
        return found->second;
    };
    const auto load = [supply](const scriptlift::Config &config) {
        return black_ops::link(Linker::with_supplier(supply), black_ops::ARENA, config);
    };
    return {"GSC: a model-written arena", 4000, load, black_ops::hosts(black_ops::ARENA)};
}

bool has_black_ops(const std::vector<std::string> &roots) {
    const auto has = [&](const std::string &path) {
        return std::any_of(roots.begin(), roots.end(), [&](const std::string &root) {
            return std::filesystem::exists(root + "/" + path + ".gsc");
        });
    };
    return has(black_ops::TEAM_DEATHMATCH.gametype) && has(black_ops::TEAM_DEATHMATCH.map);
}

Port black_ops_port(const std::vector<std::string> &roots) {
    const auto load = [roots](const scriptlift::Config &config) {
        return black_ops::link(Linker::open(roots), black_ops::TEAM_DEATHMATCH, config);
    };
    return {"GSC: Black Ops 2, team deathmatch", 4000, load,
            black_ops::hosts(black_ops::TEAM_DEATHMATCH)};
}

} // namespace ports
