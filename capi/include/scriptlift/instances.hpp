// What the machines of Interstate '76, Pathologic and PxdScript share.

#ifndef SCRIPTLIFT_INSTANCES_HPP
#define SCRIPTLIFT_INSTANCES_HPP

#include <vector>

#include "machine.hpp"

namespace scriptlift::vms {

/// A machine that runs its scripts as instances, each of which can be suspended.
class MachineWithInstances : public Machine {
public:
    using Machine::Machine;

    /// Returns the instances that are alive. In Pathologic it returns all that have not been
    /// removed.
    std::vector<uint64_t> instances() const {
        sl_handles all;
        check(sl_instances(*this, &all));
        return to_vector(all);
    }

    /// Returns an instance's state, such as SL_READY.
    sl_state state(uint64_t instance) const {
        sl_state next = SL_ENDED;
        check(sl_instance_state(*this, instance, &next, nullptr));
        return next;
    }

    /// Returns the time at which an instance will wake, if its state is SL_ASLEEP.
    uint64_t wake_time(uint64_t instance) const {
        uint64_t time = 0;
        check(sl_instance_state(*this, instance, nullptr, &time));
        return time;
    }

    /// Returns an instance's active calls, newest first.
    diagnostics::Trace trace(uint64_t instance) const {
        sl_trace calls;
        check(sl_instance_trace(*this, instance, &calls));
        return detail::copy_list(calls, diagnostics::Frame::copy);
    }

    /// Ends an instance and removes it. If its turn is in progress, that happens after the turn.
    void kill(uint64_t instance) { check(sl_instance_kill(*this, instance)); }
};

} // namespace scriptlift::vms

#endif
