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

/// A Daedalus machine. Its base has calls, variables, and objects that live in the host's structs.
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

    /// Follows a function as scripts pass it, through any func variables. There is none if the
    /// index leads to no function.
    std::optional<Function> resolve_function(int32_t index) const {
        uint32_t symbol = 0;
        if (!detail::was_found(sl_daedalus_resolve_function(*this, index, &symbol))) {
            return std::nullopt;
        }
        return Function{symbol};
    }

    /// Remembers the values of all variables, for changed_variables().
    void mark_variables() { check(sl_daedalus_mark_variables(*this)); }

    /// The variables that differ from the last mark_variables(), or else from the file.
    std::vector<sl_variable> changed_variables() const {
        sl_list_sl_variable changed;
        check(sl_daedalus_changed_variables(*this, &changed));
        return to_vector(changed);
    }

    /// Saves the variables that are not constant by their names, so that they survive a patched
    /// mod. An object is saved as its tag.
    std::string save_globals() const {
        sl_bytes saved;
        check(sl_daedalus_save_globals(*this, &saved));
        return detail::copy_text(saved);
    }

    /// Restores what save_globals() has saved, and returns the names that no longer fit. Make and
    /// tag the objects first.
    std::vector<std::string> restore_globals(std::string_view saved) {
        sl_texts skipped;
        check(sl_daedalus_restore_globals(*this, bytes(saved), &skipped));
        return detail::copy_texts(skipped);
    }

    // Faults

    /// Sets the error policy of ZenKit's lenient handler, under which ports run the games.
    void be_lenient() { check(sl_daedalus_be_lenient(*this)); }

    /// Takes the first 1,024 accesses to a member of null that SL_DAEDALUS_NULL_POLICY has logged
    /// since the last call.
    std::vector<sl_null_access> take_null_accesses() {
        sl_list_sl_null_access accesses;
        check(sl_daedalus_take_null_accesses(*this, &accesses));
        return to_vector(accesses);
    }

    // Objects. The host holds each object that it makes, until it releases that.

    /// Makes an object that lives in the machine, and runs an instance's code on it.
    Object instantiate(uint32_t instance) {
        Object object;
        check(sl_daedalus_instantiate(*this, instance, &object.handle));
        return object;
    }

    /// Makes a blank object of the class that a symbol is or leads to, and runs no code.
    Object create_object(uint32_t origin) {
        Object object;
        check(sl_daedalus_create_object(*this, origin, false, &object.handle));
        return object;
    }

    /// Makes an object that has the members of every class, once it is given attach_callbacks().
    Object create_classless_object(uint32_t origin) {
        Object object;
        check(sl_daedalus_create_object(*this, origin, true, &object.handle));
        return object;
    }

    /// Puts an object's members behind callbacks. `get(sl_variable)` returns a member's value, and
    /// may only read the machine. `set(RawCall &, sl_variable, const sl_value &)` writes one.
    template <class Get, class Set> void attach_callbacks(Object object, Get get, Set set) {
        const auto [function, user] = member_callback(std::move(get), std::move(set));
        check(sl_daedalus_attach_callbacks(*this, object.handle, function, user));
    }

    /// Sets callbacks as attach_callbacks() takes them, for the members that the host's objects
    /// have no other place for: those of a classless object without callbacks of its own, and
    /// whatever an object in a struct lacks.
    template <class Get, class Set> void set_default_members(Get get, Set set) {
        const auto [function, user] = member_callback(std::move(get), std::move(set));
        check(sl_daedalus_set_default_members(*this, function, user));
    }

    /// Binds a class to a struct that is described only at run time, or whose strings are not
    /// std::strings. `get(void *host_struct, size_t offset, size_t element)` returns the text of a
    /// string field, and `set`, which is also given a std::string_view, writes one. Returns the
    /// ways in which the class and the struct differ, which are no errors.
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

    /// Attaches a struct whose C++ type is not known here, and throws unless the object is of the
    /// class that the struct is for. Otherwise attach() is safer.
    void attach_untyped(Object object, uint32_t class_symbol, void *host_struct) {
        check(sl_daedalus_attach_struct_of_class(*this, object.handle, class_symbol, host_struct));
    }

    /// The struct that an object is attached to, or null if it has none or is not of this class.
    void *untyped_struct_of(Object object, uint32_t class_symbol) const {
        void *host_struct = nullptr;
        check(sl_daedalus_struct_of(*this, object.handle, class_symbol, &host_struct));
        return host_struct;
    }

    /// Gives all the members of one object's class to another object.
    void copy_members(Object from, Object to) {
        check(sl_daedalus_copy_members(*this, from.handle, to.handle));
    }

    /// An object's class. A classless object has none.
    std::optional<uint32_t> class_of(Object object) const {
        uint32_t symbol = SL_NONE;
        check(sl_daedalus_class_of(*this, object.handle, &symbol));
        if (symbol == SL_NONE) {
            return std::nullopt;
        }
        return symbol;
    }

    /// The instance that last initialised an object, or else the symbol that it was made for.
    uint32_t origin(Object object) const {
        sl_object_info info;
        check(sl_daedalus_object(*this, object.handle, &info));
        return info.origin;
    }

    /// The objects that have not been freed.
    std::vector<Object> objects() const {
        sl_handles all;
        check(sl_daedalus_objects(*this, &all));
        return detail::copy_handles<Object>(all);
    }

    /// Holds an object once more.
    void retain(Object object) { check(sl_daedalus_retain(*this, object.handle)); }

    /// Holds an object once less. It is freed some time after neither the host nor a script holds
    /// it.
    void release(Object object) { check(sl_daedalus_release(*this, object.handle)); }

    /// Whether scripts still refer to an object. It searches all the variables.
    bool is_referenced(Object object) {
        bool is_referenced = false;
        check(sl_daedalus_is_referenced(*this, object.handle, &is_referenced));
        return is_referenced;
    }

    /// Makes next_unreferenced() give an object as soon as no script refers to it.
    void watch(Object object) { check(sl_daedalus_watch(*this, object.handle)); }

    /// Gives one of the watched objects that no script refers to, and stops watching it. It is
    /// quick enough to call from every host function.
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

    /// Frees now the objects that nobody holds.
    void collect() { check(sl_daedalus_collect(*this)); }

    /// Has `f(Object, uint64_t tag)` called for each object that is freed, or replaced by a
    /// restore. Destroying the machine calls nothing.
    template <class F> void on_free(F f) {
        on(sl_daedalus_on_free, [f = std::move(f)](uint64_t object, uint64_t its_tag) mutable {
            f(Object{object}, its_tag);
        });
    }

    // Raw access

    /// Gives raw access, in a host function or outside any run.
    RawCall raw() noexcept { return RawCall(*this); }

    /// In any callback, the address of the instruction that the innermost script is carrying out.
    std::optional<uint32_t> instruction_address() const noexcept {
        const uint32_t address = sl_daedalus_instruction_address(*this);
        if (address == SL_NONE) {
            return std::nullopt;
        }
        return address;
    }

    /// Sets an error policy with raw access: `f(RawCall &, const sl_fault &, const sl_culprit &)`
    /// returns an sl_recovery. Under SL_CONTINUE nothing is pushed for the instruction.
    template <class F> void on_fault_naked(F f) {
        const auto [function, user] = callback<sl_raw_fault_fn>(
            [f = std::move(f)](sl_machine *machine, const sl_fault *fault,
                               const sl_culprit *culprit, sl_recovery *recovery) mutable {
                RawCall raw(machine);
                *recovery = f(raw, *fault, *culprit);
            });
        check(sl_daedalus_on_fault_naked(*this, function, user));
    }

    /// Binds an external or overrides a function with `f(RawCall &)`, which pops the arguments and
    /// pushes the result itself.
    template <class F> void bind_naked(uint32_t symbol, F f) {
        const auto [function, user] =
            callback<sl_raw_fn>([f = std::move(f)](sl_machine *machine, uint32_t) mutable {
                RawCall raw(machine);
                f(raw);
            });
        check(sl_daedalus_bind_naked(*this, symbol, function, user));
    }

    /// Makes each `pushv` and `pushvi` of some symbols call `f(RawCall &, uint32_t symbol)` instead
    /// of pushing.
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

    /// Makes each recursive call of a function save its locals, but not its parameters, and put
    /// them back when it ends.
    void save_locals(Function function) {
        check(sl_daedalus_save_locals(*this, static_cast<uint32_t>(function.handle)));
    }

    /// Undoes save_locals(), also for the calls that are in progress.
    void stop_saving_locals(Function function) {
        check(sl_daedalus_stop_saving_locals(*this, static_cast<uint32_t>(function.handle)));
    }

private:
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
