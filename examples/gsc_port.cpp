// The beginnings of a Black Ops 2 server. It starts a match's scripts in the game's order, connects
// two players, and has one shoot the other.
//
// Usage: gsc_port FOLDER GAMETYPE MAP

#include <algorithm>
#include <array>
#include <iostream>

#include <scriptlift.hpp>

namespace {

namespace gsc = scriptlift::vms::gsc;
using scriptlift::Object;
using scriptlift::Vector;

const char *const STRUCTS = "codescripts/struct";
const char *const CALLBACKS = "maps/mp/gametypes/_callbacksetup";

struct Player {
    std::string name;
    Object entity;
    Vector origin{};
    int32_t health = 0;
};

class Server {
public:
    Server(const std::string &folder, const std::string &gametype, const std::string &map)
        : gametype_("maps/mp/gametypes/" + gametype), map_("maps/mp/" + map),
          vm_(gsc::Linker::open({folder}).link({gametype_, map_, CALLBACKS, STRUCTS})) {
        vm_.on_print([](std::string_view text) { std::cout << text; });
        vm_.on_error([](const sl_fault &error, bool) {
            std::cout << "error: " << scriptlift::view(error.message) << '\n';
        });
        vm_.set_dvar("scr_extra_health", "25");
        player_class_ = vm_.bind_class(scriptlift::Layout<Player>()
                                           .field("origin", &Player::origin)
                                           .field("health", &Player::health));
        bind_builtins();
    }

    /// Starts the scripts in the order that the game's own scripts rely on.
    void boot() {
        const Object level = vm_.level();
        start(STRUCTS, "initstructs", level);
        // A port reads these from the map's file.
        for (const Vector origin : {Vector{-300, 0, 0}, Vector{300, 40, 0}}) {
            vm_.set_field(start<Object>(STRUCTS, "createstruct", level), "origin", origin);
        }
        for (const scriptlift::Function autoexec : gsc::describe(vm_.module()).autoexec) {
            vm_.start(autoexec, level);
        }
        start(gametype_, "main", level);
        // If the map has teamsets, a port starts the `main` of each one here.
        start(map_, "main", level);
        start(CALLBACKS, "codecallback_startgametype", level);
        vm_.drain();
    }

    /// Connects two players, runs three seconds in which one shoots the other, and prints the
    /// `pers` array of each.
    void play() {
        connect(0, "Mason");
        connect(1, "Woods");
        // A second has 20 ticks.
        for (int tick = 1; tick <= 60; tick++) {
            if (tick == 10 || tick == 20) {
                shoot(players_[0], players_[1], tick == 10 ? "torso_upper" : "head");
            }
            vm_.tick();
        }
        for (const Player &player : players_) {
            for (const gsc::Entry &entry : vm_.entries(vm_.field(player.entity, "pers"))) {
                std::cout << player.name << "'s " << scriptlift::as<std::string>(entry.key) << ": "
                          << scriptlift::as<int32_t>(entry.value) << '\n';
            }
        }
    }

private:
    /// Starts a thread in a function of the module at `path`.
    template <class R = void, class... A>
    R start(const std::string &path, const char *name, Object self, const A &...arguments) {
        return vm_.start<R>((path + "::" + name).c_str(), self, arguments...);
    }

    void bind_builtins() {
        vm_.bind_method("getentitynumber", [this](Object self) {
            return static_cast<int32_t>(vm_.entity_number(self).value());
        });
        vm_.bind_method("spawn", [this](Object self, Vector origin) {
            Player &spawned = player(self);
            spawned.origin = origin;
            report(spawned) << "spawns at x = " << origin[0] << '\n';
        });
        vm_.bind_method("finishplayerdamage",
                        [this](Object self, Object, Object attacker, int32_t damage) {
                            Player &victim = player(self);
                            victim.health = std::max(victim.health - damage, 0);
                            report(victim) << "is hit by " << player(attacker).name << '\n';
                            if (victim.health == 0) {
                                vm_.notify(self, "death", attacker);
                            }
                        });
        for (const std::string &name : vm_.unbound()) {
            std::cout << "not bound: " << name << '\n';
        }
        vm_.bind_default([](const sl_call &) {});
    }

    /// Returns the player for an entity. If the object is not an entity, it throws a HostError,
    /// which becomes an error in the calling script.
    Player &player(Object object) {
        const auto number = vm_.entity_number(object);
        if (!number) {
            throw scriptlift::HostError("that is no player");
        }
        return players_.at(*number);
    }

    /// Starts a line of output with the tick, and a player's name and health.
    std::ostream &report(const Player &about) const {
        return std::cout << "tick " << vm_.status().ticks << ": " << about.name << " ("
                         << about.health << ") ";
    }

    void connect(size_t number, const char *name) {
        Player &joined = players_.at(number);
        joined.name = name;
        joined.entity = vm_.new_entity(number);
        vm_.attach(joined.entity, player_class_, joined);
        vm_.set_field(joined.entity, "pers", vm_.new_array());
        start(CALLBACKS, "codecallback_playerconnect", joined.entity);
        // The client has loaded the map.
        vm_.notify(joined.entity, "begin");
    }

    void shoot(const Player &attacker, const Player &victim, const char *location) {
        // The callback's arguments are the inflictor, attacker, damage, flags, means of death,
        // weapon, point, direction, hit location, time offset and bone.
        start(CALLBACKS, "codecallback_playerdamage", victim.entity, attacker.entity,
              attacker.entity, 30, 0, "MOD_RIFLE_BULLET", "mp7_mp", victim.origin, Vector{1, 0, 0},
              location, 0, 0);
    }

    std::string gametype_, map_;
    /// The players, indexed by entity number.
    std::array<Player, 2> players_;
    gsc::EntityClass<Player> player_class_;
    /// The machine comes last, so that it is destroyed before the players are.
    gsc::Machine vm_;
};

} // namespace

int main(int count, char **arguments) try {
    if (count != 4) {
        std::cerr << "Usage: gsc_port FOLDER GAMETYPE MAP\n";
        return 2;
    }
    Server server(arguments[1], arguments[2], arguments[3]);
    server.boot();
    server.play();
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
