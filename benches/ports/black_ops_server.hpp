// The Black Ops host's entities, and the server that owns them.

#pragma once

#include <deque>
#include <map>
#include <unordered_map>

#include "game.hpp"

namespace ports::black_ops {

using scriptlift::Object;
using scriptlift::Vector;

struct Entity {
    // The fields that scripts share with the host.
    Vector origin{}, angles{};
    int32_t health = 0;

    Object object;
    bool is_player = false;
    bool is_removed = false;
    std::vector<std::string> weapons;
    std::string current_weapon = "none";
};

/// The paths of the modules that the server starts.
struct Match {
    std::string gametype;
    std::vector<std::string> teamsets;
    std::string map;
};

/// How scripts reach the fields that they share with the host.
enum class Fields { through_callbacks, in_structs };

class Server final : public Game {
public:
    Server(const scriptlift::Module &module, const Match &match, Fields fields);

    void frame() override;
    uint64_t digest() const override;
    std::string summary() const override;
    scriptlift::Machine &machine() override { return vm_; }

private:
    // In black_ops_builtins.cpp.
    template <class F> void bind(std::initializer_list<const char *> names, F f);
    template <class F> void bind_methods(std::initializer_list<const char *> names, F f);
    void bind_fields(Fields fields);
    void bind_default();
    void bind_constants();
    void bind_game_data();
    void bind_entity_builtins();
    void bind_player_methods();
    std::vector<Object> find_entities(std::optional<std::string_view> wanted,
                                      std::optional<std::string_view> key);
    void finish_damage(sl_values arguments);

    // In black_ops.cpp.
    Entity &spawn(std::string_view class_name);
    Entity *find(const sl_value &object);
    Entity &entity(Object object);
    void place_entities();
    void boot(const Match &match);
    void connect(Entity &player);
    bool is_playing(const Entity &player) const;
    void shoot(const Entity &attacker, const Entity &victim);

    static constexpr size_t PLAYERS = 18;

    /// The entities, indexed by entity number. The players come first, as in the game.
    std::deque<Entity> entities_;
    /// The number of entities before the first HUD element, which comes after the map's entities.
    size_t map_entities_ = 0;
    size_t connected_ = 0;
    size_t ticks_ = 0;
    int32_t kills_ = 0;
    int32_t next_asset_ = 1;
    std::map<std::string, int32_t, std::less<>> team_scores_;
    std::unordered_map<uint32_t, std::string> dvars_;
    /// The class that maps fields to `Entity`. It is absent if the fields use callbacks.
    std::optional<scriptlift::vms::gsc::EntityClass<Entity>> entity_class_;
    std::string first_error_;
    Random random_;
    /// A hash of the host calls so far.
    Digest events_;
    /// The machine comes after the entities, so that it is destroyed before them.
    scriptlift::vms::gsc::Machine vm_;
    const scriptlift::Function on_connect_, on_damage_, on_killed_;
};

} // namespace ports::black_ops
