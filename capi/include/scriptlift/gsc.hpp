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

/// A description of a script thread that has not ended.
struct Thread {
    /// SL_READY if the thread is running, SL_ASLEEP if it sleeps until `tick`, or SL_WAITING if it
    /// waits for `event` on `object`.
    sl_state state;
    uint64_t tick;
    Object object;
    std::string event;
    diagnostics::Trace trace;
};

/// The name and the value of an object's field, or the key and the value of an array's element.
struct Entry {
    OwnedValue key;
    OwnedValue value;
};

/// Identifies a set of entity fields that are stored in a `Struct`. It is valid only for the
/// machine whose bind_class() has returned it.
template <class Struct> struct EntityClass { uint32_t number = SL_NONE; };

/// A GSC machine.
///
/// Scripts that run later may free a struct or an array that the host has a handle to, unless the
/// host has pinned it. A result of the type std::string_view or sl_value is valid until this thread
/// next gets any text from the library.
class Machine : public scriptlift::Machine {
public:
    using scriptlift::Machine::Machine;

    // Threads

    /// Starts a script thread with `self` as its receiver, and runs it until it first waits. If the
    /// thread ends without waiting, this returns its result, and otherwise undefined. The arguments
    /// are of types that value() converts, or are one std::vector<sl_value>.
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

    /// Starts a script thread in a function that is given by name: `name` for the first module, or
    /// `path::name` for any module.
    template <class R = void, class... A>
    R start(const char *name, Object self, const A &...arguments) {
        return start<R>(function(module(), name), self, arguments...);
    }

    /// Sends an event to an object. That ends the frames that have an endon for it, and queues the
    /// threads that wait for it. The arguments are of types that value() converts, or are one
    /// std::vector<sl_value>.
    template <class... A> void notify(Object object, const char *event, const A &...arguments) {
        check(sl_gsc_notify(*this, object.handle, event, detail::argument_list(arguments...)));
    }

    /// Runs the threads that are due, and then advances time by one tick.
    void tick() { check(sl_gsc_tick(*this)); }

    /// Runs the threads that are due, without advancing time.
    void drain() { check(sl_gsc_drain(*this)); }

    /// Returns the numbers of ticks, threads and errors, and the handles of `level` and `anim`.
    sl_gsc_status status() const {
        sl_gsc_status now;
        check(sl_gsc_get_status(*this, &now));
        return now;
    }

    /// Returns a description of each thread, including what it waits for.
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

    /// Sets a callback `f(const sl_fault &, bool is_fatal)` that is called for every script error.
    /// A fatal error kills its thread.
    template <class F> void on_error(F f) {
        on(sl_gsc_on_error, [f = std::move(f)](const sl_fault *error, bool is_fatal) mutable {
            f(*error, is_fatal);
        });
    }

    /// Sets a callback `f(std::string_view)` that is given the text which `print` and `println`
    /// write.
    template <class F> void on_print(F f) {
        on(sl_gsc_on_print, [f = std::move(f)](sl_bytes text) mutable { f(view(text)); });
    }

    /// Sets the int that `#animtree` gives for a tree.
    void set_animation_tree(const char *name, int32_t number) {
        check(sl_gsc_set_animation_tree(*this, name, number));
    }

    // Dvars

    /// Returns the text of a dvar that the VM stores, if it has been set. This does not call the
    /// callback of on_dvar().
    std::optional<std::string> dvar(const char *name) const {
        sl_value text;
        check(sl_gsc_get_dvar(*this, name, &text));
        return as<std::optional<std::string>>(text);
    }

    /// Sets a dvar that the VM stores, as a script's `setdvar` does. Such dvars are part of a save.
    void set_dvar(const char *name, std::string_view text) {
        check(sl_gsc_set_dvar(*this, name, bytes(text)));
    }

    /// Sets a callback `f(uint32_t hash)` that is asked first whenever a script reads a dvar.
    /// `hash` is the dvar_hash() of its name. `f` returns optional text. If that is empty, the VM's
    /// own dvar is used.
    template <class F> void on_dvar(F f) {
        on(sl_gsc_on_dvar, [f = std::move(f)](uint32_t hash, sl_answer *answer) mutable {
            detail::answer_with(answer, f, hash);
        });
    }

    // Structs, entities and arrays

    /// Returns the struct that scripts call `level`.
    Object level() const { return {status().level}; }

    /// Returns the struct that scripts call `anim`.
    Object anim() const { return {status().anim}; }

    /// Reads the variable `game`.
    template <class T = sl_value> T game() const { return field<T>(Object{}, nullptr); }

    /// Writes the variable `game`.
    template <class T> void set_game(const T &to) { set_field(Object{}, nullptr, to); }

    /// Creates a script struct with no fields.
    Object new_struct() {
        Object object;
        check(sl_gsc_new_struct(*this, &object.handle));
        return object;
    }

    /// Creates an entity, which callbacks identify to the host by `number`. It exists until it is
    /// removed.
    Object new_entity(uint64_t number) {
        Object entity;
        check(sl_gsc_new_entity(*this, number, &entity.handle));
        return entity;
    }

    /// Returns the host's number for an entity. Returns nothing for a struct, or for an entity that
    /// has been removed.
    std::optional<uint64_t> entity_number(Object object) const {
        uint64_t number = 0;
        const sl_status outcome = sl_gsc_entity_number(*this, object.handle, &number);
        if (outcome == SL_ERROR_STALE) {
            return std::nullopt;
        }
        check(outcome);
        return number;
    }

    /// Returns all entities that have not been removed.
    std::vector<Object> entities() const {
        sl_handles all;
        check(sl_gsc_entities(*this, &all));
        return detail::copy_handles<Object>(all);
    }

    /// Removes an entity when the tick ends. Scripts expect a notify of "death" first.
    void remove_entity(Object entity) { check(sl_gsc_remove_entity(*this, entity.handle)); }

    /// Reads an object's field, whether it is stored in the machine or in the host's struct. Ask
    /// for a std::optional if it may be undefined.
    template <class T = sl_value> T field(Object object, const char *name) const {
        sl_value held;
        check(sl_gsc_get_field(*this, object.handle, name, &held));
        return as<T>(held);
    }

    /// Writes an object's field, whether it is stored in the machine or in the host's struct.
    template <class T> void set_field(Object object, const char *name, const T &to) {
        check(sl_gsc_set_field(*this, object.handle, name, value(to)));
    }

    /// Declares a set of entity fields that are stored in a struct, where native code uses them
    /// directly. Pass the result to attach(). Storing a value of another type in such a field is a
    /// script error, except that an int may be stored in a float.
    template <class Struct> EntityClass<Struct> bind_class(const Layout<Struct> &layout) {
        EntityClass<Struct> made;
        check(sl_gsc_bind_class(*this, {layout.fields().data(), layout.fields().size()},
                                &made.number));
        return made;
    }

    /// Stores an entity's fields in `host` from now on, which is a `Struct` or is derived from one.
    /// No values are copied. `host` must stay at its address until the entity is detached, attached
    /// elsewhere or removed, or until the machine is restored or destroyed.
    template <class Struct, class Derived>
    void attach(Object entity, EntityClass<Struct> of_class, Derived &host) {
        Struct &fields = host;
        check(sl_gsc_attach_struct(*this, entity.handle, of_class.number, std::addressof(fields)));
    }

    /// Copies an entity's fields into the machine, so that its struct may be destroyed.
    /// remove_entity() does this too.
    void detach(Object entity) { check(sl_gsc_detach(*this, entity.handle)); }

    /// Returns the entities that were attached to structs when the machine was saved, and that have
    /// been neither attached nor detached since the restore. Using a field that was in such a
    /// struct is an error.
    std::vector<Object> waiting_entities() const {
        sl_handles all;
        check(sl_gsc_waiting_entities(*this, &all));
        return detail::copy_handles<Object>(all);
    }

    /// Makes scripts reach the field of this name through callbacks, for every entity.
    /// `get(uint64_t number)` returns the field of the entity with that number, and `set(uint64_t
    /// number, const sl_value &)` writes it. Neither may use the machine.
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

    /// Sets a callback `f(uint64_t number, std::string_view name)` that returns the value of an
    /// entity's field which has never been set.
    template <class F> void on_unset_field(F f) {
        const auto [access, user] = callback<sl_gsc_field_fn>(
            [f = std::move(f)](uint64_t number, sl_bytes name, const sl_value *,
                               sl_answer *answer) mutable {
                detail::answer_with(answer, f, number, view(name));
            });
        check(sl_gsc_bind_field(*this, nullptr, access, user));
    }

    /// Creates an array of some elements, with the keys 0, 1, 2 and so on.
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

    /// Creates an array from alternating keys and values. They are of types that value() converts,
    /// or are one std::vector<sl_value>.
    template <class... A> Array new_keyed_array(const A &...keys_and_values) {
        Array array;
        check(sl_gsc_new_array(*this, detail::argument_list(keys_and_values...), &array.handle));
        return array;
    }

    /// Returns the fields that the machine stores for an Object, or the elements of an Array,
    /// oldest first.
    template <class Container> std::vector<Entry> entries(const Container &container) const {
        sl_values pairs;
        check(sl_gsc_entries(*this, value(container), &pairs));
        std::vector<Entry> all;
        for (size_t index = 0; index + 1 < pairs.count; index += 2) {
            all.push_back({pairs.items[index], pairs.items[index + 1]});
        }
        return all;
    }

    /// Keeps an Object or an Array alive, as a script's variable would, until unpin() has been
    /// called as often.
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
