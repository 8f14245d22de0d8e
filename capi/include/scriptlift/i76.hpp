// The VM of Interstate '76's missions.

#ifndef SCRIPTLIFT_I76_HPP
#define SCRIPTLIFT_I76_HPP

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "instances.hpp"

namespace scriptlift::vms::i76 {

/// One of a mission's entities.
struct Entity {
    std::string label;
    std::array<uint8_t, 8> key;
};

/// One of a mission's paths.
struct Path {
    std::string name;
    /// The x, y and z of each point.
    std::vector<float> coordinates;
};

/// A mission's tables. An action's arguments are often indices into these.
struct Tables {
    std::vector<std::string> actions;
    std::vector<Entity> entities;
    std::vector<std::string> sounds;
    std::vector<Path> paths;
};

/// Copies a mission's tables.
inline Tables tables(const Module &module) {
    sl_i76_tables all;
    check(sl_i76_get_tables(module, &all));
    const auto copy_entity = [](const sl_i76_entity &entity) {
        Entity made{detail::copy_text(entity.label), {}};
        std::copy_n(entity.key, made.key.size(), made.key.begin());
        return made;
    };
    const auto copy_path = [](const sl_i76_path &path) {
        return Path{detail::copy_text(path.name), to_vector(path.coordinates)};
    };
    return {detail::copy_texts(all.actions), detail::copy_list(all.entities, copy_entity),
            detail::copy_texts(all.sounds), detail::copy_list(all.paths, copy_path)};
}

/// Whether a mission has been lost or won.
enum class Outcome : int32_t { lost = -1, undecided = 0, won = 1 };

/// An Interstate '76 machine.
class Machine : public MachineWithInstances {
public:
    using MachineWithInstances::MachineWithInstances;

    /// Runs one frame: gives each instance that is alive one turn. Returns the faults that stopped
    /// instances. `clock` is the game's time in seconds.
    std::vector<diagnostics::Fault> run_frame(float clock) {
        sl_faults faults;
        check(sl_i76_run_frame(*this, clock, &faults));
        return detail::copy_list(faults, diagnostics::Fault::copy);
    }

    /// Gives one instance an extra turn now, and returns its state afterwards. A host function may
    /// call this too.
    sl_state run_turn(uint64_t instance) {
        sl_state next = SL_ENDED;
        check(sl_i76_run_turn(*this, instance, &next));
        return next;
    }

    /// Returns the values of the cells, which are the variables that all instances share.
    std::vector<int32_t> cells() const {
        sl_list_i32 all;
        check(sl_i76_get_cells(*this, &all));
        return to_vector(all);
    }

    /// Writes one of the cells that the instances share.
    void set_cell(size_t index, int32_t to) { check(sl_i76_set_cell(*this, index, to)); }

    /// Returns whether the mission has been won or lost by the time `clock`, in seconds.
    Outcome outcome(float clock) const {
        int32_t sign = 0;
        check(sl_i76_outcome(*this, clock, &sign, nullptr));
        return static_cast<Outcome>(sign);
    }

    /// Returns whether any turn has started its 802nd instruction, which is where the game's
    /// watchdog notes a slow script.
    bool is_slow() const {
        bool has_been_slow = false;
        check(sl_i76_outcome(*this, 0, nullptr, &has_been_slow));
        return has_been_slow;
    }

    /// Sets the source of random numbers for the action `rand`. `f()` returns a uint16_t of at most
    /// 32,767.
    template <class F> void on_rand(F f) {
        on(sl_i76_on_rand, [f = std::move(f)](uint16_t *number) mutable { *number = f(); });
    }

    /// Sets a callback `f(const sl_i76_action &)` that is called after every action, including the
    /// built-in ones.
    template <class F> void on_action(F f) {
        on(sl_i76_on_action,
           [f = std::move(f)](const sl_i76_action *action) mutable { f(*action); });
    }

    /// Sets a callback `f(const sl_i76_turn &)` that is called at the end of every turn.
    template <class F> void on_turn(F f) {
        on(sl_i76_on_turn, [f = std::move(f)](const sl_i76_turn *turn) mutable { f(*turn); });
    }
};

} // namespace scriptlift::vms::i76

#endif
