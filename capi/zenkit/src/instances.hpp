// Links the host's instances, which are shared_ptrs, to the machine's objects, which are handles.
//
// An instance is *held* while scripts refer to it, as ZenKit's variables and stack would hold it.
// The machine reports when they no longer do, so that use_count() and destructors work as under
// ZenKit.
//
// An object is *attached* to its instance if that is the struct of a registered class. Native code
// then uses the fields directly. Every other use of a member goes through DaedalusSymbol's
// accessors.
#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <vector>

#include "c_interface.hpp"
#include "zenkit/DaedalusScript.hh"

namespace zenkit::dropin {

class Instances {
public:
    explicit Instances(Runtime &runtime);

    /// Returns the instance of an object that scripts refer to, or null for the handle 0.
    [[nodiscard]] const std::shared_ptr<DaedalusInstance> &at(std::uint64_t handle) const {
        return slots_[static_cast<std::uint32_t>(handle)]->held;
    }

    /// Holds an instance, and returns the handle of its object. The caller must pass that to
    /// scripts at once.
    std::uint64_t hold(const std::shared_ptr<DaedalusInstance> &instance);
    std::uint64_t hold(std::shared_ptr<DaedalusInstance> &&instance);

    /// Releases the instances that scripts no longer refer to.
    void release_unreferenced();

    /// Releases every instance.
    void release_all();

    /// Notes that a class or one of its members has been registered.
    void note_registration(const DaedalusSymbol &script_class);

    /// Binds every registered class in the machine now. Otherwise a class is bound when its first
    /// instance is attached.
    void bind_registered_classes();

    /// Returns the members of a class. The list is cached.
    const std::vector<DaedalusSymbol *> &members_of(const DaedalusSymbol &script_class);

private:
    /// The record of one of the machine's objects, and of the instance that it stands for.
    struct Slot {
        /// The object's handle, or 0 if the object has been released.
        std::uint64_t handle = 0;
        std::shared_ptr<DaedalusInstance> held;
        /// The instance of an attached object, even while it is not held. Such an object is kept
        /// for as long as its instance lives, since it is likely to be used again.
        std::weak_ptr<DaedalusInstance> remembered;
        const DaedalusInstance *address = nullptr;
        const std::type_info *type = nullptr;
        /// The object's class if it is attached, and otherwise null.
        const DaedalusSymbol *script_class = nullptr;
    };

    struct Class {
        std::vector<DaedalusSymbol *> members;
        /// Whether the machine knows the fields that are registered now.
        bool is_bound = false;
    };

    Slot &watch(const std::shared_ptr<DaedalusInstance> &instance);
    Slot *find(const std::shared_ptr<DaedalusInstance> &instance);
    Slot &add(const std::shared_ptr<DaedalusInstance> &instance);
    Slot &create(const DaedalusSymbol *script_class);
    void forget(Slot &slot);
    void forget_dead();
    const DaedalusSymbol *class_to_attach(const DaedalusInstance &instance);
    void attach(const Slot &slot, DaedalusInstance &instance);
    void bind(const DaedalusSymbol &script_class);

    Runtime &runtime_;
    /// The slots, indexed by the low 32 bits of a handle. They never move, since get_instance
    /// returns references into them.
    std::vector<std::unique_ptr<Slot>> slots_;
    /// The slots that can be reused: their objects are not attached, and stand for no instance.
    std::vector<Slot *> spare_;
    std::size_t attached_since_search_ = 0;
    std::unordered_map<const DaedalusSymbol *, Class> classes_;
    std::vector<const DaedalusSymbol *> registered_classes_;
};

} // namespace zenkit::dropin
