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

/// A running copy of a module. This class has what all VMs share, and the most common functions of
/// Daedalus. Each VM's namespace has a derived class Machine that adds the rest.
///
/// Only one thread at a time may use a machine. The machine's host functions may use it too, so
/// they usually capture it by reference.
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

    /// Converts to the C handle, for a function of scriptlift.h. This object still owns the handle.
    operator sl_machine *() const noexcept { return handle_; }

    /// Returns the module that the machine runs.
    const Module &module() const noexcept { return module_; }

    /// Binds a host function to a name that scripts call. Its parameters and its result may be
    /// bool, int32_t, float, std::string, std::string_view, Vector, Object, Array, Function or
    /// sl_value, or a std::optional of one of those. Returns whether the scripts call that name.
    ///
    /// A std::string_view parameter is valid until the function returns, and costs no allocation.
    /// Calls are fastest if none of the types is Function, sl_value or a std::optional.
    template <class F> bool bind(const char *name, F f);

    /// Binds a method of GSC or Pathologic, as bind() binds a function. The first parameter is the
    /// receiver.
    template <class F> bool bind_method(const char *name, F f);

    /// Overrides a script function: its calls run the host function `f` instead. `f` may have the
    /// same types as for bind().
    template <class F> void replace(const char *name, F f);

    /// Sets the default host function, which is called for every name that is not bound. `f` takes
    /// an sl_call. It returns any type that value() converts, or void to give the script the
    /// default result.
    template <class F> void bind_default(F f);

    /// Sets the error policy, which decides whether a script goes on after a fault. `f` takes an
    /// sl_fault, and returns an sl_recovery.
    template <class F> void on_fault(F f) {
        on(sl_on_fault, [f = std::move(f)](const sl_fault *fault, sl_recovery *recovery) mutable {
            *recovery = f(*fault);
        });
    }

    /// Wraps `f` as a C callback, and sets it by calling `install`, which is a function such as
    /// sl_on_break or sl_pxd_on_turn.
    template <class Fn, class F>
    void on(sl_status (*install)(const sl_machine *, Fn, sl_user), F f) {
        const auto [function, user] = callback<Fn>(std::move(f));
        check(install(handle_, function, user));
    }

    /// Returns the current value of a limit on what scripts may use.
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

    /// Restores the state that save() has returned. If the save is refused, this throws and changes
    /// nothing. Returns the waiting_objects() of a Daedalus machine, and an empty list for any
    /// other VM.
    std::vector<Object> restore(std::string_view save) {
        check(sl_restore(handle_, bytes(save)));
        return module_.vm() == SL_DAEDALUS ? waiting_objects() : std::vector<Object>();
    }

    /// Starts to record all that the host does with this machine in a file, for `scriptlift
    /// replay`. The file holds the game's data.
    void record(const char *path) { check(sl_record(handle_, path)); }

    /// Ends the recording, if there is one. Freeing the machine does that too. Throws if some of
    /// the recording could not be written.
    void stop_recording() { check(sl_stop_recording(handle_)); }

    /// Returns what the host has bound, as the text of a file of bindings for `scriptlift check`.
    std::string bindings() const {
        sl_bytes text;
        check(sl_get_bindings(handle_, &text));
        return detail::copy_text(text);
    }

    /// Runs a script function to its end, and returns its result. Only Daedalus and PxdScript have
    /// such calls.
    template <class R = void, class... A> R call(const char *name, const A &...arguments);

    // Host functions whose types are known only at run time. Each takes its arguments as one
    // sl_values, and returns void or any type that value() converts. `signature` is a string of the
    // letters that sl_bind describes.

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

    /// Sets the default host function, which takes an sl_values and is called for every name that
    /// is not bound. Only PxdScript uses the signature.
    template <class F> void bind_default_dynamic(const char *signature, F f) {
        const auto [function, user] = dynamic_callback(std::move(f));
        check(sl_bind_default(handle_, signature, function, user));
    }

    /// Overrides a script function with a host function that takes an sl_values.
    template <class F> void replace_dynamic(const char *name, const char *signature, F f) {
        const auto [function, user] = dynamic_callback(std::move(f));
        check(sl_override(handle_, name, signature, function, user));
    }

    /// Undoes replace(). For Interstate '76 and PxdScript it undoes bind() too.
    void remove_override(const char *name) { check(sl_remove_override(handle_, name)); }

    /// Returns the names that the scripts call and that nothing is bound to. A method's name starts
    /// with `.`, and a `/` in a name is followed by the number of arguments.
    std::vector<std::string> unbound() const {
        sl_texts names;
        check(sl_unbound(handle_, &names));
        return detail::copy_texts(names);
    }

    /// Describes the call of the host function that is running. The text and the arguments in the
    /// result belong to the library.
    sl_call current_call() const {
        sl_call described;
        check(sl_current_call(handle_, &described));
        return described;
    }

    /// Writes an argument of the host function that is running. It is for a Pathologic native or
    /// override, where a method's receiver does not count as an argument. In an Interstate '76
    /// override, it writes the cell or slot that the argument refers to.
    template <class T> void set_argument(size_t index, const T &to) {
        check(sl_set_argument(handle_, index, value(to)));
    }

    // Debugging and profiling

    /// Returns counts of what the machine has run since it was created.
    diagnostics::Stats stats() const {
        sl_stats total;
        check(sl_get_stats(handle_, &total));
        return diagnostics::Stats::copy(total);
    }

    /// Returns counts of what each function has run, hottest first. The list is empty unless the
    /// module was loaded with SL_PROFILE.
    std::vector<diagnostics::Stats> profile() const {
        sl_profile functions;
        check(sl_get_profile(handle_, &functions));
        return detail::copy_list(functions, diagnostics::Stats::copy);
    }

    /// Returns the active script calls, newest first. Call it in a host function or at a
    /// breakpoint.
    diagnostics::Trace stack_trace() const {
        sl_trace trace;
        check(sl_stack_trace(handle_, &trace));
        return detail::copy_list(trace, diagnostics::Frame::copy);
    }

    /// Sets the callback `f()` for breakpoints and single steps. It is called before the
    /// instruction runs. It may read the machine, and may change breakpoints and the option
    /// SL_STEPPING.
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

    /// Returns the values in one of the active calls, where frame 0 is the newest. Call it at a
    /// breakpoint or a single step.
    std::vector<OwnedValue> frame_values(size_t frame) const {
        sl_values held;
        check(sl_frame_values(handle_, frame, &held));
        return detail::copy_list(held, as<OwnedValue>);
    }

    // Daedalus

    /// Runs a Daedalus function to its end, and returns its result. It runs the script's own code
    /// even if the function is overridden. Unless `R` is void, it throws if the function's result
    /// has another type.
    template <class R = void, class... A> R call(Function function, const A &...arguments);

    /// Returns a reference for get() and set(): to an element of a Daedalus variable, or of a
    /// member of `object`.
    sl_variable variable(const char *name, Object object = {}, uint32_t element = 0) const {
        return {module_.symbol(name), element, object.handle};
    }

    /// Reads a Daedalus variable or member.
    template <class T> T get(sl_variable variable) const;

    /// Writes a Daedalus variable or member. The host may write constants too.
    template <class T> void set(sl_variable variable, const T &to);

    /// Declares that objects of a Daedalus class are stored in a `Struct` when they are attached
    /// from now on. A member that the layout has no field for is stored in the machine. Returns a
    /// message for each difference between the class and the struct. Those are not errors.
    template <class Struct>
    std::vector<std::string> bind_class(const char *name, const Layout<Struct> &layout);

    /// Creates a Daedalus object for a symbol, and attaches it to a struct as attach() does. No
    /// script runs.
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

    /// Stores a Daedalus object's members in a struct from now on. sl_daedalus_attach_struct says
    /// how long the struct must stay valid.
    ///
    /// It throws unless `Struct` is the type that bind_class() was given for the object's class, or
    /// is derived from that type. A reference to a base of that type is accepted too. If the base
    /// is polymorphic, the type of the object that it refers to is checked.
    template <class Struct> void attach(Object object, Struct &host);

    /// Copies an object's members into the machine, so that its struct may be destroyed.
    void detach(Object object) { check(sl_daedalus_detach(handle_, object.handle)); }

    /// Returns the objects whose members were stored in the host when the machine was saved, and
    /// that have not been attached again since the restore. Using a member of such an object is a
    /// fault for a script, and an error for the host.
    std::vector<Object> waiting_objects() const {
        sl_handles handles;
        check(sl_daedalus_waiting_objects(handle_, &handles));
        return detail::copy_handles<Object>(handles);
    }

    /// Returns an object's tag, which is a number that the host stores with the object. A save
    /// keeps it.
    uint64_t tag(Object object) const {
        sl_object_info info;
        check(sl_daedalus_object(handle_, object.handle, &info));
        return info.tag;
    }

    /// Sets an object's tag, which is a number that the host stores with the object.
    void set_tag(Object object, uint64_t to) {
        check(sl_daedalus_set_tag(handle_, object.handle, to));
    }

    /// Initialises an object as one of the scripts' instances: stores the object in the instance's
    /// variable, and runs the instance's code on it.
    void initialise(uint32_t instance, Object object) {
        check(sl_daedalus_initialise(handle_, instance, object.handle));
    }

    /// Returns the struct that an object is attached to, if that is a `Struct` or is derived from
    /// one. Returns null otherwise, and for an object that has no struct. To ask for a virtual
    /// base, attach() must have been given the struct by its most derived type.
    template <class Struct> Struct *struct_of(Object object) const;

private:
    /// Wraps a host function that takes its arguments as one sl_values.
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
