// Daedalus, the VM of Gothic 1 and 2.

#ifndef SCRIPTLIFT_DAEDALUS_HPP
#define SCRIPTLIFT_DAEDALUS_HPP

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daedalus_program.hpp"
#include "daedalus_raw.hpp"
#include "machine.hpp"

namespace scriptlift::vms::daedalus {

/// A Daedalus machine. Its base class has calls, variables, and objects that are stored in the
/// host's structs.
class Machine : public scriptlift::Machine {
public:
    using scriptlift::Machine::Machine;

    // Calls and variables

    /// Binds `ConcatStrings`, `IntToString`, `FloatToString`, `IntToFloat`, `FloatToInt` and
    /// `Hlp_StrCmp` to the library's own functions, where the scripts declare them as Gothic does.
    /// Returns the symbols that it has bound.
    std::vector<uint32_t> bind_pure_externals() {
        sl_symbols bound;
        check(sl_daedalus_bind_pure_externals(*this, &bound));
        return to_vector(bound);
    }

    /// Runs a function to its end, with arguments whose types are known only at run time. The
    /// result is SL_VOID if the function has none.
    sl_value call_dynamic(Function function, const std::vector<sl_value> &arguments = {}) {
        sl_value result{};
        check(sl_daedalus_call(*this, static_cast<uint32_t>(function.handle),
                               detail::argument_list(arguments), &result));
        return result;
    }

    /// Returns the function that an index stands for when a script passes it as a `func`, following
    /// any func variables. Returns nothing if the index leads to no function.
    std::optional<Function> resolve_function(int32_t index) const {
        uint32_t symbol = 0;
        if (!detail::was_found(sl_daedalus_resolve_function(*this, index, &symbol))) {
            return std::nullopt;
        }
        return Function{symbol};
    }

    /// Remembers the values of all variables, for changed_variables().
    void mark_variables() { check(sl_daedalus_mark_variables(*this)); }

    /// Returns the variables that have changed since the last mark_variables(). Without such a
    /// call, returns those that differ from their values in the file.
    std::vector<sl_variable> changed_variables() const {
        sl_list_sl_variable changed;
        check(sl_daedalus_changed_variables(*this, &changed));
        return to_vector(changed);
    }

    /// Saves all variables other than constants by name, so that the save still fits after the
    /// scripts are patched. An object is saved as its tag.
    std::string save_globals() const {
        sl_bytes saved;
        check(sl_daedalus_save_globals(*this, &saved));
        return detail::copy_text(saved);
    }

    /// Restores what save_globals() has saved, and returns the names of the variables that no
    /// longer fit. Create the objects and set their tags first.
    std::vector<std::string> restore_globals(std::string_view saved) {
        sl_texts skipped;
        check(sl_daedalus_restore_globals(*this, bytes(saved), &skipped));
        return detail::copy_texts(skipped);
    }

    // Faults

    /// Sets an error policy that behaves as ZenKit's lenient handler does. Ports run the games with
    /// that policy.
    void be_lenient() { check(sl_daedalus_be_lenient(*this)); }

    /// Returns and clears the accesses to members of null that have been logged under
    /// SL_DAEDALUS_NULL_POLICY. Only the first 1,024 since the last call are kept.
    std::vector<sl_null_access> take_null_accesses() {
        sl_list_sl_null_access accesses;
        check(sl_daedalus_take_null_accesses(*this, &accesses));
        return to_vector(accesses);
    }

    // Objects. The host holds each object that it creates, until it calls release().

    /// Creates an object whose members are stored in the machine, and initialises it by running an
    /// instance's code.
    Object instantiate(uint32_t instance) {
        Object object;
        check(sl_daedalus_instantiate(*this, instance, &object.handle));
        return object;
    }

    /// Creates a blank object, and runs no code. `origin` is the symbol of the object's class, or
    /// of an instance or a prototype of that class.
    Object create_object(uint32_t origin) {
        Object object;
        check(sl_daedalus_create_object(*this, origin, false, &object.handle));
        return object;
    }

    /// Creates an object without a class. Once it has been given attach_callbacks(), scripts can
    /// use the members of every class on it.
    Object create_classless_object(uint32_t origin) {
        Object object;
        check(sl_daedalus_create_object(*this, origin, true, &object.handle));
        return object;
    }

    /// Makes scripts reach an object's members through callbacks. `get(sl_variable)` returns a
    /// member's value, and may only read the machine. `set(RawCall &, sl_variable, const sl_value
    /// &)` writes a member.
    template <class Get, class Set> void attach_callbacks(Object object, Get get, Set set) {
        const auto [function, user] = member_callback(std::move(get), std::move(set));
        check(sl_daedalus_attach_callbacks(*this, object.handle, function, user));
    }

    /// Sets default callbacks, of the types that attach_callbacks() takes. They are used for the
    /// members of a classless object that has no callbacks of its own, and for the members that an
    /// attached object's struct lacks.
    template <class Get, class Set> void set_default_members(Get get, Set set) {
        const auto [function, user] = member_callback(std::move(get), std::move(set));
        check(sl_daedalus_set_default_members(*this, function, user));
    }

    /// Binds a class to a struct whose layout is known only at run time, or whose strings are not
    /// std::strings. `get(void *host_struct, size_t offset, size_t element)` returns the text of a
    /// string field. `set` takes the same arguments and a std::string_view, and writes the field.
    /// Returns a message for each difference between the class and the struct. Those are not
    /// errors.
    template <class Get, class Set>
    std::vector<std::string> bind_class_untyped(uint32_t class_symbol,
                                                const std::vector<sl_field> &fields, Get get,
                                                Set set) {
        const auto [function, user] =
            callback<sl_text_field_fn>([get = std::move(get), set = std::move(set)](
                                           void *host_struct, size_t offset, size_t element,
                                           const sl_bytes *text, sl_answer *answer) mutable {
                if (text) {
                    set(host_struct, offset, element, view(*text));
                } else {
                    detail::answer_with(answer, get, host_struct, offset, element);
                }
            });
        sl_texts misfits;
        check(sl_daedalus_bind_class(*this, class_symbol, {fields.data(), fields.size()}, function,
                                     user, &misfits));
        return detail::copy_texts(misfits);
    }

    /// Attaches an object to a struct that is given only by its address. Throws unless the object's
    /// class is `class_symbol`. If the struct's C++ type is known, attach() is safer.
    void attach_untyped(Object object, uint32_t class_symbol, void *host_struct) {
        check(sl_daedalus_attach_struct_of_class(*this, object.handle, class_symbol, host_struct));
    }

    /// Returns the struct that an object is attached to, or null if it has none or its class is not
    /// `class_symbol`.
    void *untyped_struct_of(Object object, uint32_t class_symbol) const {
        void *host_struct = nullptr;
        check(sl_daedalus_struct_of(*this, object.handle, class_symbol, &host_struct));
        return host_struct;
    }

    /// Copies the value of every member of one object's class to another object.
    void copy_members(Object from, Object to) {
        check(sl_daedalus_copy_members(*this, from.handle, to.handle));
    }

    /// Returns the symbol of an object's class, or nothing for a classless object.
    std::optional<uint32_t> class_of(Object object) const {
        uint32_t symbol = SL_NONE;
        check(sl_daedalus_class_of(*this, object.handle, &symbol));
        if (symbol == SL_NONE) {
            return std::nullopt;
        }
        return symbol;
    }

    /// Returns the symbol of the instance that last initialised an object. If none has, returns the
    /// symbol that the object was created for.
    uint32_t origin(Object object) const {
        sl_object_info info;
        check(sl_daedalus_object(*this, object.handle, &info));
        return info.origin;
    }

    /// Returns all objects that have not been freed.
    std::vector<Object> objects() const {
        sl_handles all;
        check(sl_daedalus_objects(*this, &all));
        return detail::copy_handles<Object>(all);
    }

    /// Adds one to the host's holds on an object, which keep it from being freed.
    void retain(Object object) { check(sl_daedalus_retain(*this, object.handle)); }

    /// Removes one of the host's holds on an object. The object is freed some time after the host
    /// has no hold on it and no script refers to it.
    void release(Object object) { check(sl_daedalus_release(*this, object.handle)); }

    /// Returns whether scripts still refer to an object. This searches all variables.
    bool is_referenced(Object object) {
        bool is_referenced = false;
        check(sl_daedalus_is_referenced(*this, object.handle, &is_referenced));
        return is_referenced;
    }

    /// Starts to watch an object, so that next_unreferenced() returns it as soon as no script
    /// refers to it.
    void watch(Object object) { check(sl_daedalus_watch(*this, object.handle)); }

    /// Returns one of the watched objects that no script refers to, if there is one, and stops
    /// watching it. This is quick enough to call from every host function.
    std::optional<Object> next_unreferenced() {
        Object object;
        if ((sl_daedalus_pending(*this) & SL_PENDING_UNREFERENCED) != 0) {
            object.handle = sl_daedalus_next_unreferenced(*this);
        }
        if (object.handle == 0) {
            return std::nullopt;
        }
        return object;
    }

    /// Collects garbage now: frees the objects that neither the host nor a script holds.
    void collect() { check(sl_daedalus_collect(*this)); }

    /// Sets a callback `f(Object, uint64_t tag)` that is called for each object that is freed, or
    /// is replaced by a restore. It is not called when the machine is destroyed.
    template <class F> void on_free(F f) {
        on(sl_daedalus_on_free, [f = std::move(f)](uint64_t object, uint64_t its_tag) mutable {
            f(Object{object}, its_tag);
        });
    }

    // Raw access

    /// Returns raw access to the data stack and the registers. Use it in a host function, or
    /// between runs.
    RawCall raw() noexcept { return RawCall(*this); }

    /// Returns the address of the instruction that the innermost script is running, or nothing if
    /// no script runs. Any callback may call this.
    std::optional<uint32_t> instruction_address() const noexcept {
        const uint32_t address = sl_daedalus_instruction_address(*this);
        if (address == SL_NONE) {
            return std::nullopt;
        }
        return address;
    }

    /// Sets an error policy that has raw access: `f(RawCall &, const sl_fault &, const sl_culprit
    /// &)` returns an sl_recovery. After SL_CONTINUE the library pushes no result for the
    /// instruction, so `f` must push any that is needed.
    template <class F> void on_fault_naked(F f) {
        const auto [function, user] = callback<sl_raw_fault_fn>(
            [f = std::move(f)](sl_machine *machine, const sl_fault *fault,
                               const sl_culprit *culprit, sl_recovery *recovery) mutable {
                RawCall raw(machine);
                *recovery = f(raw, *fault, *culprit);
            });
        check(sl_daedalus_on_fault_naked(*this, function, user));
    }

    /// Binds an external, or overrides a function, with a naked host function: `f(RawCall &)` pops
    /// the arguments and pushes the result itself.
    template <class F> void bind_naked(uint32_t symbol, F f) {
        const auto [function, user] =
            callback<sl_raw_fn>([f = std::move(f)](sl_machine *machine, uint32_t) mutable {
                RawCall raw(machine);
                f(raw);
            });
        check(sl_daedalus_bind_naked(*this, symbol, function, user));
    }

    /// Sets a trap on some symbols: each `pushv` or `pushvi` of one calls `f(RawCall &, uint32_t
    /// symbol)`, and pushes nothing.
    template <class F> void set_trap(const std::vector<uint32_t> &symbols, F f) {
        const auto [function, user] =
            callback<sl_raw_fn>([f = std::move(f)](sl_machine *machine, uint32_t symbol) mutable {
                RawCall raw(machine);
                f(raw, symbol);
            });
        check(sl_daedalus_set_trap(*this, {symbols.data(), symbols.size()}, function, user));
    }

    /// Undoes set_trap() for some symbols.
    void clear_trap(const std::vector<uint32_t> &symbols) {
        check(sl_daedalus_set_trap(*this, {symbols.data(), symbols.size()}, nullptr, {}));
    }

    /// Makes each recursive call of a function save the function's locals, and restore them when it
    /// returns. Parameters are not saved.
    void save_locals(Function function) {
        check(sl_daedalus_save_locals(*this, static_cast<uint32_t>(function.handle)));
    }

    /// Undoes save_locals(), also for the calls that are in progress.
    void stop_saving_locals(Function function) {
        check(sl_daedalus_stop_saving_locals(*this, static_cast<uint32_t>(function.handle)));
    }

private:
    /// Combines a getter and a setter into the one C callback that serves both.
    template <class Get, class Set> static auto member_callback(Get get, Set set) {
        return callback<sl_member_fn>([get = std::move(get), set = std::move(set)](
                                          sl_machine *machine, sl_variable member,
                                          const sl_value *written, sl_answer *answer) mutable {
            if (written) {
                RawCall raw(machine);
                set(raw, member, *written);
            } else {
                detail::answer_with(answer, get, member);
            }
        });
    }
};

} // namespace scriptlift::vms::daedalus

#endif
