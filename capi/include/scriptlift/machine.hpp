// A running copy of a module.

#ifndef SCRIPTLIFT_MACHINE_HPP
#define SCRIPTLIFT_MACHINE_HPP

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daedalus_structs.hpp"
#include "layout.hpp"
#include "module.hpp"

namespace scriptlift {

/// A running copy of a module, with what all VMs share and the basics of Daedalus. Each VM's
/// namespace has a class Machine that adds the rest.
///
/// One thread at a time may use a machine. Its host functions may use it too, so they usually
/// capture it by reference.
class Machine {
public:
    explicit Machine(const Module &module) : module_(module) {
        check(sl_machine_new(module, &handle_));
    }
    Machine(Machine &&other) noexcept
        : module_(std::move(other.module_)), handle_(std::exchange(other.handle_, nullptr)),
          structs_(std::move(other.structs_)) {}
    Machine &operator=(Machine other) noexcept {
        std::swap(module_, other.module_);
        std::swap(handle_, other.handle_);
        std::swap(structs_, other.structs_);
        return *this;
    }
    ~Machine() { sl_machine_free(handle_); }

    /// Lends the handle to a function of scriptlift.h.
    operator sl_machine *() const noexcept { return handle_; }

    /// The module that the machine runs.
    const Module &module() const noexcept { return module_; }

    /// Binds a host function by name. Its parameters and result are bool, int32_t, float,
    /// std::string, std::string_view, Vector, Object, Array, Function or sl_value, or a
    /// std::optional of one. Returns whether the scripts call it, so a name that they lack gives
    /// false.
    ///
    /// A std::string_view parameter lasts until the function returns, and costs no allocation.
    /// Calls are fastest if no type is a Function, an sl_value or a std::optional.
    template <class F> bool bind(const char *name, F f);

    /// Binds a method of GSC or Pathologic, as bind() binds a function. The first parameter is the
    /// receiver.
    template <class F> bool bind_method(const char *name, F f);

    /// Runs a host function, such as bind() takes, in place of a script's function.
    template <class F> void replace(const char *name, F f);

    /// Sets the function for all that is not bound. It takes an sl_call, and returns what value()
    /// takes, or nothing for the default result.
    template <class F> void bind_default(F f);

    /// Sets the error policy, which takes an sl_fault and gives an sl_recovery.
    template <class F> void on_fault(F f) {
        on(sl_on_fault, [f = std::move(f)](const sl_fault *fault, sl_recovery *recovery) mutable {
            *recovery = f(*fault);
        });
    }

    /// Sets a callback through a function such as sl_on_break or sl_pxd_on_turn.
    template <class Fn, class F>
    void on(sl_status (*install)(const sl_machine *, Fn, sl_user), F f) {
        const auto [function, user] = callback<Fn>(std::move(f));
        check(install(handle_, function, user));
    }

    /// Reads a limit on what scripts may use.
    uint64_t limit(sl_limit which) const {
        uint64_t most = 0;
        check(sl_get_limit(handle_, which, &most));
        return most;
    }

    /// Sets a limit on what scripts may use. A run that is in progress keeps its budget.
    void set_limit(sl_limit which, uint64_t to) { check(sl_set_limit(handle_, which, to)); }

    /// Sets an option, such as SL_GSC_TICK_RATE.
    void set_option(sl_option option, uint64_t to) { check(sl_set_option(handle_, option, to)); }

    /// Returns the scripts' state as plain data, which any engine can restore. What the host has
    /// bound or set is not in it.
    std::string save() const {
        sl_bytes save;
        check(sl_save(handle_, &save));
        return detail::copy_text(save);
    }

    /// Replaces all that a save holds, or else throws and changes nothing.
    /// Returns the waiting_objects() of a Daedalus machine, and no objects for any other.
    std::vector<Object> restore(std::string_view save) {
        check(sl_restore(handle_, bytes(save)));
        return module_.vm() == SL_DAEDALUS ? waiting_objects() : std::vector<Object>();
    }

    /// Starts to record all that the host does with this machine in a file, for `scriptlift
    /// replay`. The file holds the game's data.
    void record(const char *path) { check(sl_record(handle_, path)); }

    /// Ends any recording, as freeing the machine does. Throws if it could not all be written.
    void stop_recording() { check(sl_stop_recording(handle_)); }

    /// Returns what the host has bound, as the text of a file of bindings for `scriptlift check`.
    std::string bindings() const {
        sl_bytes text;
        check(sl_get_bindings(handle_, &text));
        return detail::copy_text(text);
    }

    /// Daedalus and PxdScript: runs a function to its end.
    template <class R = void, class... A> R call(const char *name, const A &...arguments);

    // Host functions whose types are known only at run time. Each takes its arguments as one
    // sl_values, and returns nothing or what value() takes. `signature` has the letters that
    // sl_bind describes.

    /// Binds a function that takes an sl_values. For Daedalus and GSC a null signature accepts any
    /// arguments. Returns whether the scripts call it.
    template <class F> bool bind_dynamic(const char *name, const char *signature, F f) {
        const auto [function, user] = dynamic_callback(std::move(f));
        bool is_used = false;
        return detail::was_found(sl_bind(handle_, name, signature, function, user, &is_used)) &&
               is_used;
    }

    /// Binds a method that takes an sl_values, of which the first is the receiver. Returns whether
    /// the scripts call it.
    template <class F> bool bind_method_dynamic(const char *name, const char *signature, F f) {
        const auto [function, user] = dynamic_callback(std::move(f));
        bool is_used = false;
        return detail::was_found(
                   sl_bind_method(handle_, name, signature, function, user, &is_used)) &&
               is_used;
    }

    /// Sets a function that takes an sl_values for all that is not bound. Only PxdScript reads the
    /// signature.
    template <class F> void bind_default_dynamic(const char *signature, F f) {
        const auto [function, user] = dynamic_callback(std::move(f));
        check(sl_bind_default(handle_, signature, function, user));
    }

    /// Runs a function that takes an sl_values in place of a script's.
    template <class F> void replace_dynamic(const char *name, const char *signature, F f) {
        const auto [function, user] = dynamic_callback(std::move(f));
        check(sl_override(handle_, name, signature, function, user));
    }

    /// Undoes replace(). For Interstate '76 and PxdScript it undoes bind() too.
    void remove_override(const char *name) { check(sl_remove_override(handle_, name)); }

    /// Lists what the scripts call and nobody supplies. A method starts with `.`, and `/` is
    /// followed by the number of arguments.
    std::vector<std::string> unbound() const {
        sl_texts names;
        check(sl_unbound(handle_, &names));
        return detail::copy_texts(names);
    }

    /// In a host function, describes its call. The text and the arguments are the library's.
    sl_call current_call() const {
        sl_call described;
        check(sl_current_call(handle_, &described));
        return described;
    }

    /// In a Pathologic native or override, writes an argument; a method's receiver does not count.
    /// In an Interstate '76 override, writes what an argument refers to.
    template <class T> void set_argument(size_t index, const T &to) {
        check(sl_set_argument(handle_, index, value(to)));
    }

    // Debugging and profiling

    /// What the machine has run since it was made.
    diagnostics::Stats stats() const {
        sl_stats total;
        check(sl_get_stats(handle_, &total));
        return diagnostics::Stats::copy(total);
    }

    /// What each function has run, hottest first. It is empty without SL_PROFILE.
    std::vector<diagnostics::Stats> profile() const {
        sl_profile functions;
        check(sl_get_profile(handle_, &functions));
        return detail::copy_list(functions, diagnostics::Stats::copy);
    }

    /// In a host function or at a breakpoint, the script calls that are active.
    diagnostics::Trace stack_trace() const {
        sl_trace trace;
        check(sl_stack_trace(handle_, &trace));
        return detail::copy_list(trace, diagnostics::Frame::copy);
    }

    /// Has `f()` called before the instruction at a breakpoint or a step. It may read the machine,
    /// and set breakpoints and SL_STEPPING.
    template <class F> void on_break(F f) {
        on(sl_on_break, [f = std::move(f)](sl_machine *) mutable { f(); });
    }

    /// Sets a breakpoint at a function and a position, as a stack trace or a listing gives them.
    void set_breakpoint(const char *function, uint32_t position) {
        check(sl_set_breakpoint(handle_, function, position, true));
    }

    /// Clears the breakpoint at a function and a position.
    void clear_breakpoint(const char *function, uint32_t position) {
        check(sl_set_breakpoint(handle_, function, position, false));
    }

    /// At a breakpoint or a step, the values of one of the active calls, counted from the newest.
    std::vector<OwnedValue> frame_values(size_t frame) const {
        sl_values held;
        check(sl_frame_values(handle_, frame, &held));
        return detail::copy_list(held, as<OwnedValue>);
    }

    // Daedalus

    /// Runs a function to its end, even if it is overridden. It throws unless the function has a
    /// result of the type `R`, or that is void.
    template <class R = void, class... A> R call(Function function, const A &...arguments);

    /// The place of a variable, or of a member of an object.
    sl_variable variable(const char *name, Object object = {}, uint32_t element = 0) const {
        return {module_.symbol(name), element, object.handle};
    }

    /// Reads a variable or a member.
    template <class T> T get(sl_variable variable) const;

    /// Writes a variable or a member. The host may write constants too.
    template <class T> void set(sl_variable variable, const T &to);

    /// Says which struct the objects of a class live in from now on. What that has no field for
    /// lives in the machine. Returns the ways in which the class and the struct differ, which are
    /// no errors.
    template <class Struct>
    std::vector<std::string> bind_class(const char *name, const Layout<Struct> &layout);

    /// Makes an object that lives in a struct of its class, as attach() does, and runs no code.
    template <class Struct> Object create(uint32_t symbol, Struct &host) {
        Object object;
        check(sl_daedalus_create_object(handle_, symbol, false, &object.handle));
        try {
            attach(object, host);
        } catch (...) {
            sl_daedalus_release(handle_, object.handle);
            throw;
        }
        return object;
    }

    /// Makes a struct the home of an object's members; see sl_daedalus_attach_struct.
    ///
    /// It throws unless the struct is the one that bind_class() was given for the object's class,
    /// or is derived from that. A reference to a base of that struct is accepted too, and what it
    /// refers to is checked if the base is polymorphic.
    template <class Struct> void attach(Object object, Struct &host);

    /// Copies an object's members into the machine, so that its struct may be destroyed.
    void detach(Object object) { check(sl_daedalus_detach(handle_, object.handle)); }

    /// The objects that lived in the host when the machine was saved, and that have not been
    /// attached again since it was restored. Using a member of one is a fault or an error.
    std::vector<Object> waiting_objects() const {
        sl_handles handles;
        check(sl_daedalus_waiting_objects(handle_, &handles));
        return detail::copy_handles<Object>(handles);
    }

    /// The number that the host keeps with an object. A save keeps it too.
    uint64_t tag(Object object) const {
        sl_object_info info;
        check(sl_daedalus_object(handle_, object.handle, &info));
        return info.tag;
    }

    /// Sets the number that the host keeps with an object.
    void set_tag(Object object, uint64_t to) {
        check(sl_daedalus_set_tag(handle_, object.handle, to));
    }

    /// Puts an object in an instance's variable, and runs the instance's code on it.
    void initialise(uint32_t instance, Object object) {
        check(sl_daedalus_initialise(handle_, instance, object.handle));
    }

    /// The struct of an object, if that is a `Struct` or is derived from one. Otherwise null, also
    /// for an object that has no struct. To ask for a virtual base, attach() must have been given
    /// the struct by its most derived type.
    template <class Struct> Struct *struct_of(Object object) const;

private:
    template <class F> static Callback<sl_host_fn> dynamic_callback(F f) {
        return callback<sl_host_fn>(
            [f = std::move(f)](sl_machine *, sl_values arguments, sl_answer *answer) mutable {
                detail::answer_with(answer, f, arguments);
            });
    }

    Module module_;
    sl_machine *handle_ = nullptr;
    std::unique_ptr<detail::Structs> structs_ = std::make_unique<detail::Structs>();
};

} // namespace scriptlift

#endif
