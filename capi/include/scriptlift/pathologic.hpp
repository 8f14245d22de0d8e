// Pathologic's VM.

#ifndef SCRIPTLIFT_PATHOLOGIC_HPP
#define SCRIPTLIFT_PATHOLOGIC_HPP

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "instances.hpp"
#include "pathologic_program.hpp"

namespace scriptlift::vms::pathologic {

/// A script's handler for one event.
struct Handler {
    uint32_t event;
    std::vector<sl_type> parameters;
    bool is_disabled;
};

/// A call of a native that an instance is waiting for.
struct PendingCall {
    Native native;
    /// The state that the native has last returned in its Wait.
    uint64_t state;
    bool is_cancelled;

    static PendingCall copy(const sl_pathologic_wait &wait) {
        return {Native::copy(wait.native), wait.state, wait.is_cancelled};
    }
};

/// A Pathologic machine. Its objects are numbers that the host chooses, and its text is UTF-8.
class Machine : public MachineWithInstances {
public:
    using MachineWithInstances::MachineWithInstances;

    /// Creates an instance of the script, and returns its handle. Nothing runs yet.
    uint64_t spawn() {
        uint64_t instance = 0;
        check(sl_pathologic_spawn(*this, &instance));
        return instance;
    }

    /// Runs an instance until it waits, ends or has used up its budget, and returns its state.
    /// `seconds` is the time since its last run.
    sl_state run(uint64_t instance, float seconds) {
        sl_state next = SL_ENDED;
        check(sl_pathologic_run(*this, instance, seconds, &next));
        return next;
    }

    /// Runs an instance's handler for an event, on top of whatever the instance is doing. Returns
    /// what became of the event. The arguments are of types that value() converts, or are one
    /// std::vector<sl_value>.
    template <class... A>
    sl_delivery send_event(uint64_t instance, uint32_t event, const A &...arguments) {
        sl_delivery delivery = SL_UNHANDLED;
        check(sl_pathologic_send_event(*this, instance, event, detail::argument_list(arguments...),
                                       &delivery));
        return delivery;
    }

    /// Returns an instance's event handlers in the order in which they are searched: the current
    /// task's, and then the script's.
    std::vector<Handler> handlers(uint64_t instance) const {
        sl_list_sl_pathologic_handler all;
        check(sl_pathologic_handlers(*this, instance, &all));
        return detail::copy_list(all, [](const sl_pathologic_handler &handler) {
            return Handler{handler.event, to_vector(handler.parameters), handler.is_disabled};
        });
    }

    /// Returns the calls of natives that an instance is waiting for, oldest first.
    std::vector<PendingCall> waits(uint64_t instance) const {
        sl_list_sl_pathologic_wait all;
        check(sl_pathologic_waits(*this, instance, &all));
        return detail::copy_list(all, PendingCall::copy);
    }

    /// Cancels those of an instance's waits for which `choose(const PendingCall &)` returns true,
    /// and returns their number. Each ends when its native is next polled.
    template <class F> size_t cancel(uint64_t instance, F choose) {
        const auto [function, user] = callback<sl_pathologic_cancel_fn>(
            [&choose](const sl_pathologic_wait *wait, bool *is_chosen) {
                *is_chosen = choose(PendingCall::copy(*wait));
            });
        size_t count = 0;
        check(sl_pathologic_cancel(*this, instance, function, user, &count));
        return count;
    }

    /// Reads a named global of an instance.
    template <class T = sl_value> T global(uint64_t instance, const char *name) const {
        sl_value held;
        check(sl_pathologic_get_global(*this, instance, name, &held));
        return as<T>(held);
    }

    /// Writes a named global of an instance, and converts the value to the global's type.
    template <class T> void set_global(uint64_t instance, const char *name, const T &to) {
        check(sl_pathologic_set_global(*this, instance, name, value(to)));
    }

    /// Sets the callback that answers the instruction `FuncExist`: `f(Object, std::string_view
    /// name, int32_t arguments)` returns whether the object has that method. By default every
    /// object has all the methods that are bound.
    template <class F> void on_has_method(F f) {
        on(sl_pathologic_on_has_method,
           [f = std::move(f)](sl_machine *, uint64_t object, sl_value name, int32_t arguments,
                              bool *has_it) mutable {
               *has_it = f(Object{object}, as<std::string_view>(name), arguments);
           });
    }

    /// Sets a callback `f(Object, int32_t change)` for counting references. `change` is 1 when an
    /// instance starts to hold an object, and -1 when it stops. An instance counts once, however
    /// many of its slots hold the object. Destroying the machine releases every object.
    template <class F> void count_objects(F f) {
        on(sl_pathologic_count_objects,
           [f = std::move(f)](uint64_t object, int32_t change) mutable {
               f(Object{object}, change);
           });
    }

    /// Saves the machine, for a host whose objects' numbers do not outlive the process, such as
    /// addresses. `id_of(Object)` returns the uint64_t that is saved for an object.
    template <class F> std::string save_with_ids(F id_of) const {
        const auto [function, user] = callback<sl_pathologic_id_fn>(
            [&id_of](uint64_t object, uint64_t *id) { *id = id_of(Object{object}); });
        sl_bytes saved;
        check(sl_pathologic_save_with_ids(*this, function, user, &saved));
        return detail::copy_text(saved);
    }

    /// Restores what save_with_ids() has saved. `object_of(uint64_t id)` returns an Object.
    template <class F> void restore_with_ids(std::string_view saved, F object_of) {
        const auto [function, user] = callback<sl_pathologic_id_fn>(
            [&object_of](uint64_t id, uint64_t *object) { *object = object_of(id).handle; });
        check(sl_pathologic_restore_with_ids(*this, bytes(saved), function, user));
    }
};

} // namespace scriptlift::vms::pathologic

#endif
