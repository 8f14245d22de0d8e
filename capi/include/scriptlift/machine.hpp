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

/// Its host functions may use it, so they usually capture it by reference.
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

    operator sl_machine *() const noexcept { return handle_; }
    const Module &module() const noexcept { return module_; }

    /// Binds a function of bool, int32_t, float, std::string, std::string_view, Vector, Object,
    /// Array, Function or sl_value, or a std::optional of one. Returns whether the scripts call it.
    template <class F> bool bind(const char *name, F f);
    template <class F> bool bind_method(const char *name, F f);

    /// Runs such a function in place of a script's.
    template <class F> void replace(const char *name, F f);

    /// Sets the function for all that is not bound. It takes an sl_call, and scripts get the
    /// default result.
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

    void set_limit(sl_limit limit, uint64_t to) { check(sl_set_limit(handle_, limit, to)); }
    void set_option(sl_option option, uint64_t to) { check(sl_set_option(handle_, option, to)); }

    std::string save() const {
        sl_bytes save;
        return check(sl_save(handle_, &save)), std::string(view(save));
    }
    /// Returns the waiting_objects() of a Daedalus machine, and no objects for any other.
    std::vector<Object> restore(std::string_view save) {
        check(sl_restore(handle_, bytes(save)));
        return module_.vm() == SL_DAEDALUS ? waiting_objects() : std::vector<Object>();
    }

    /// Daedalus and PxdScript: runs a function to its end.
    template <class R = void, class... A> R call(const char *name, const A &...arguments);

    // Daedalus

    template <class R = void, class... A> R call(Function function, const A &...arguments);

    sl_variable variable(const char *name, Object object = {}, uint32_t element = 0) const {
        return {module_.symbol(name), element, object.handle};
    }
    template <class T> T get(sl_variable variable) const;
    template <class T> void set(sl_variable variable, const T &to);

    /// Returns the ways in which the class and the struct differ, which are no errors.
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
        std::vector<Object> objects;
        for (const uint64_t handle : to_vector(handles)) {
            objects.push_back({handle});
        }
        return objects;
    }

    /// The number that the host keeps with an object. A save keeps it too.
    uint64_t tag(Object object) const {
        sl_object_info info;
        check(sl_daedalus_object(handle_, object.handle, &info));
        return info.tag;
    }
    void set_tag(Object object, uint64_t to) {
        check(sl_daedalus_set_tag(handle_, object.handle, to));
    }

    void initialise(uint32_t instance, Object object) {
        check(sl_daedalus_initialise(handle_, instance, object.handle));
    }

    /// The struct of an object, if that is a `Struct` or is derived from one. Otherwise null, also
    /// for an object that has no struct. To ask for a virtual base, attach() must have been given
    /// the struct by its most derived type.
    template <class Struct> Struct *struct_of(Object object) const;

private:
    template <class Bind, class F> bool bind_with(Bind install, const char *name, F f);

    Module module_;
    sl_machine *handle_ = nullptr;
    std::unique_ptr<detail::Structs> structs_ = std::make_unique<detail::Structs>();
};

} // namespace scriptlift

#endif
