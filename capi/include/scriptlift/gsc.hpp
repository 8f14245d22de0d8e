// GSC, the VM of Black Ops 2.

#ifndef SCRIPTLIFT_GSC_HPP
#define SCRIPTLIFT_GSC_HPP

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "gsc_program.hpp"
#include "machine.hpp"

namespace scriptlift::vms::gsc {

/// A thread that has not ended.
struct Thread {
    /// SL_READY while it runs, SL_ASLEEP until `tick`, or SL_WAITING for `event` on `object`.
    sl_state state;
    uint64_t tick;
    Object object;
    std::string event;
    diagnostics::Trace trace;
};

/// A field of an object, or an element of an array.
struct Entry {
    OwnedValue key;
    OwnedValue value;
};

/// The fields that some entities keep in a `Struct`. It belongs to the machine whose bind_class()
/// has made it.
template <class Struct> struct EntityClass { uint32_t number = SL_NONE; };

/// A GSC machine.
///
/// Scripts that run later may free a struct or an array, unless it is pinned. A result that is
/// asked for as a std::string_view or an sl_value lasts until this thread next gets any text.
class Machine : public scriptlift::Machine {
public:
    using scriptlift::Machine::Machine;

    // Threads

    /// Starts a thread with `self` as its receiver, and runs it until it first waits. It has a
    /// result if it ends instead, and otherwise gives undefined. The arguments are what value()
    /// takes, or one std::vector<sl_value>.
    template <class R = void, class... A>
    R start(Function entry, Object self, const A &...arguments) {
        if constexpr (std::is_void_v<R>) {
            check(sl_gsc_start(*this, entry.handle, self.handle,
                               detail::argument_list(arguments...), nullptr));
        } else {
            sl_value result;
            check(sl_gsc_start(*this, entry.handle, self.handle,
                               detail::argument_list(arguments...), &result));
            return as<R>(result);
        }
    }

    /// Starts a thread in the function `name` of the first module, or `path::name` of any.
    template <class R = void, class... A>
    R start(const char *name, Object self, const A &...arguments) {
        return start<R>(function(module(), name), self, arguments...);
    }

    /// Ends the frames that have an endon for an event, and queues the threads that wait for it.
    /// The arguments are what value() takes, or one std::vector<sl_value>.
    template <class... A> void notify(Object object, const char *event, const A &...arguments) {
        check(sl_gsc_notify(*this, object.handle, event, detail::argument_list(arguments...)));
    }

    /// Runs the threads that are due, and goes on to the next tick.
    void tick() { check(sl_gsc_tick(*this)); }

    /// Runs the threads that are due, and stays in this tick.
    void drain() { check(sl_gsc_drain(*this)); }

    /// Counts the ticks, the threads and the errors.
    sl_gsc_status status() const {
        sl_gsc_status now;
        check(sl_gsc_get_status(*this, &now));
        return now;
    }

    /// The threads, and what each waits for.
    std::vector<Thread> threads() const {
        sl_list_sl_gsc_thread all;
        check(sl_gsc_threads(*this, &all));
        return detail::copy_list(all, [](const sl_gsc_thread &thread) {
            return Thread{thread.state, thread.tick, Object{thread.object},
                          detail::copy_text(thread.event),
                          detail::copy_list(thread.trace, diagnostics::Frame::copy)};
        });
    }

    /// Sends later calls of one function to another, as a script's `replacefunc` does.
    void redirect(Function from, Function to) {
        check(sl_gsc_redirect(*this, from.handle, to.handle));
    }

    /// Has `f(const sl_fault &, bool is_fatal)` called for every error. A fatal error kills its
    /// thread.
    template <class F> void on_error(F f) {
        on(sl_gsc_on_error, [f = std::move(f)](const sl_fault *error, bool is_fatal) mutable {
            f(*error, is_fatal);
        });
    }

    /// Has `f(std::string_view)` called with what `print` and `println` write.
    template <class F> void on_print(F f) {
        on(sl_gsc_on_print, [f = std::move(f)](sl_bytes text) mutable { f(view(text)); });
    }

    /// Sets the int that `#animtree` gives for a tree.
    void set_animation_tree(const char *name, int32_t number) {
        check(sl_gsc_set_animation_tree(*this, name, number));
    }

    // Dvars

    /// The text of one of the VM's own dvars, if it has been set. This does not ask on_dvar()'s
    /// function.
    std::optional<std::string> dvar(const char *name) const {
        sl_value text;
        check(sl_gsc_get_dvar(*this, name, &text));
        return as<std::optional<std::string>>(text);
    }

    /// Sets one of the VM's own dvars, as a script's `setdvar` does. They are part of a save.
    void set_dvar(const char *name, std::string_view text) {
        check(sl_gsc_set_dvar(*this, name, bytes(text)));
    }

    /// Has `f(uint32_t hash)` asked first for each dvar, by its dvar_hash(). It returns optional
    /// text, and without any the VM's own dvar counts.
    template <class F> void on_dvar(F f) {
        on(sl_gsc_on_dvar, [f = std::move(f)](uint32_t hash, sl_answer *answer) mutable {
            detail::answer_with(answer, f, hash);
        });
    }

    // Structs, entities and arrays

    /// The struct that scripts call `level`.
    Object level() const { return {status().level}; }

    /// The struct that scripts call `anim`.
    Object anim() const { return {status().anim}; }

    /// Reads the variable `game`.
    template <class T = sl_value> T game() const { return field<T>(Object{}, nullptr); }

    /// Writes the variable `game`.
    template <class T> void set_game(const T &to) { set_field(Object{}, nullptr, to); }

    /// Makes a struct with no fields.
    Object new_struct() {
        Object object;
        check(sl_gsc_new_struct(*this, &object.handle));
        return object;
    }

    /// Makes an entity that the host knows by `number`. It lives until it is removed.
    Object new_entity(uint64_t number) {
        Object entity;
        check(sl_gsc_new_entity(*this, number, &entity.handle));
        return entity;
    }

    /// The number of an entity. There is none for a struct, or for an entity that has been removed.
    std::optional<uint64_t> entity_number(Object object) const {
        uint64_t number = 0;
        const sl_status outcome = sl_gsc_entity_number(*this, object.handle, &number);
        if (outcome == SL_ERROR_STALE) {
            return std::nullopt;
        }
        check(outcome);
        return number;
    }

    /// The entities that have not been removed.
    std::vector<Object> entities() const {
        sl_handles all;
        check(sl_gsc_entities(*this, &all));
        return detail::copy_handles<Object>(all);
    }

    /// Removes an entity when the tick ends. Scripts expect a notify of "death" first.
    void remove_entity(Object entity) { check(sl_gsc_remove_entity(*this, entity.handle)); }

    /// Reads a field that an object stores, or has in its struct. Ask for a std::optional if it may
    /// be undefined.
    template <class T = sl_value> T field(Object object, const char *name) const {
        sl_value held;
        check(sl_gsc_get_field(*this, object.handle, name, &held));
        return as<T>(held);
    }

    /// Writes a field that an object stores, or has in its struct.
    template <class T> void set_field(Object object, const char *name, const T &to) {
        check(sl_gsc_set_field(*this, object.handle, name, value(to)));
    }

    /// Makes a class of entities that keep some fields in a struct, where native code uses them
    /// directly. Storing a value of another type is a script's error, but an int fits a float.
    template <class Struct> EntityClass<Struct> bind_class(const Layout<Struct> &layout) {
        EntityClass<Struct> made;
        check(sl_gsc_bind_class(*this, {layout.fields().data(), layout.fields().size()},
                                &made.number));
        return made;
    }

    /// Makes a struct, or its base `Struct`, the home of an entity's fields. Nothing is copied. It
    /// must stay where it is until the entity is detached, attached elsewhere or removed, or the
    /// machine is restored or destroyed.
    template <class Struct, class Derived>
    void attach(Object entity, EntityClass<Struct> of_class, Derived &host) {
        Struct &fields = host;
        check(sl_gsc_attach_struct(*this, entity.handle, of_class.number, std::addressof(fields)));
    }

    /// Copies an entity's fields into the machine, so that its struct may be destroyed.
    /// remove_entity() does this too.
    void detach(Object entity) { check(sl_gsc_detach(*this, entity.handle)); }

    /// The entities that had structs when the machine was saved, and that have been neither
    /// attached nor detached since it was restored. Using a field that was in such a struct is an
    /// error.
    std::vector<Object> waiting_entities() const {
        sl_handles all;
        check(sl_gsc_waiting_entities(*this, &all));
        return detail::copy_handles<Object>(all);
    }

    /// Keeps every entity's field of this name in the host. `get(uint64_t number)` returns the
    /// field of the entity with that number, and `set(uint64_t number, const sl_value &)` writes
    /// it. Neither may use the machine.
    template <class Get, class Set> void bind_field(const char *name, Get get, Set set) {
        const auto [access, user] = callback<sl_gsc_field_fn>(
            [get = std::move(get), set = std::move(set)](
                uint64_t number, sl_bytes, const sl_value *written, sl_answer *answer) mutable {
                if (written) {
                    set(number, *written);
                } else {
                    detail::answer_with(answer, get, number);
                }
            });
        check(sl_gsc_bind_field(*this, name, access, user));
    }

    /// Has `f(uint64_t number, std::string_view name)` return what an entity's field reads as until
    /// it is first set.
    template <class F> void on_unset_field(F f) {
        const auto [access, user] = callback<sl_gsc_field_fn>(
            [f = std::move(f)](uint64_t number, sl_bytes name, const sl_value *,
                               sl_answer *answer) mutable {
                detail::answer_with(answer, f, number, view(name));
            });
        check(sl_gsc_bind_field(*this, nullptr, access, user));
    }

    /// Makes an array of some elements, with the keys 0, 1, 2 and so on.
    template <class T = sl_value> Array new_array(const std::vector<T> &elements = {}) {
        std::vector<sl_value> pairs;
        pairs.reserve(2 * elements.size());
        int32_t key = 0;
        for (const T &element : elements) {
            pairs.push_back(value(key++));
            pairs.push_back(value(element));
        }
        return new_keyed_array(pairs);
    }

    /// Makes an array of a key, its value, and so on. They are what value() takes, or one
    /// std::vector<sl_value>.
    template <class... A> Array new_keyed_array(const A &...keys_and_values) {
        Array array;
        check(sl_gsc_new_array(*this, detail::argument_list(keys_and_values...), &array.handle));
        return array;
    }

    /// The stored fields of an Object or the elements of an Array, oldest first.
    template <class Container> std::vector<Entry> entries(const Container &container) const {
        sl_values pairs;
        check(sl_gsc_entries(*this, value(container), &pairs));
        std::vector<Entry> all;
        for (size_t index = 0; index + 1 < pairs.count; index += 2) {
            all.push_back({pairs.items[index], pairs.items[index + 1]});
        }
        return all;
    }

    /// Holds an Object or an Array as a script's variable would.
    template <class Container> void pin(const Container &container) {
        check(sl_gsc_pin(*this, value(container), true));
    }

    /// Undoes one pin().
    template <class Container> void unpin(const Container &container) {
        check(sl_gsc_pin(*this, value(container), false));
    }
};

} // namespace scriptlift::vms::gsc

#endif
