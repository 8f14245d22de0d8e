// The VM of PxdScript.

#ifndef SCRIPTLIFT_PXD_HPP
#define SCRIPTLIFT_PXD_HPP

#include <string_view>
#include <utility>
#include <vector>

#include "instances.hpp"

namespace scriptlift::vms::pxd {

/// An event that starts a program, or wakes an instance that is waiting for it.
enum class Trigger : uint32_t { on_init = 1, on_click, on_collide, on_pickup };

/// The kind of thing that a `setint` instruction changes.
enum class Target : uint32_t { model, particle, player, light, camera };

/// A PxdScript machine. Its base class has call(), which runs a function by name.
class Machine : public MachineWithInstances {
public:
    using MachineWithInstances::MachineWithInstances;

    /// Runs one frame: gives each instance that is awake one turn. Returns the faults that stopped
    /// instances. `now` is the game's time in milliseconds.
    std::vector<diagnostics::Fault> run_frame(uint64_t now) {
        sl_faults faults;
        check(sl_pxd_run_frame(*this, now, &faults));
        return detail::copy_list(faults, diagnostics::Fault::copy);
    }

    /// Deletes every instance.
    void reset() { check(sl_pxd_reset(*this)); }

    /// Fires a trigger for the game object that has this name. Returns the number of instances that
    /// were woken or started.
    size_t fire(Trigger trigger, const char *name = "") {
        size_t count = 0;
        check(sl_pxd_fire(*this, static_cast<uint32_t>(trigger), name, &count));
        return count;
    }

    /// Sets the host function for the `setint` instructions: `f(Target, std::string_view name,
    /// int32_t property, int32_t value)`.
    template <class F> void on_setint(F f) {
        on(sl_pxd_on_setint, [f = std::move(f)](sl_machine *, uint32_t target, sl_bytes name,
                                                int32_t property, int32_t to) mutable {
            f(static_cast<Target>(target), view(name), property, to);
        });
    }

    /// Sets a callback `f(const sl_pxd_turn &)` that is called at the end of every turn.
    template <class F> void on_turn(F f) {
        on(sl_pxd_on_turn, [f = std::move(f)](const sl_pxd_turn *turn) mutable { f(*turn); });
    }
};

} // namespace scriptlift::vms::pxd

#endif
