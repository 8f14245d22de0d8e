#include "instances.hpp"

#include <algorithm>

#include "runtime.hpp"

namespace zenkit::dropin {
namespace {

template <class A, class B> bool have_same_owner(const A &a, const B &b) {
    return !a.owner_before(b) && !b.owner_before(a);
}

sl_bytes view_text(void *, const void *field, std::size_t element) {
    const std::string &text = static_cast<const std::string *>(field)[element];
    return {text.data(), text.size()};
}

sl_status assign_text(void *user, void *field, std::size_t element, sl_bytes text) {
    return static_cast<Runtime *>(user)->catch_exceptions(
        [&] { static_cast<std::string *>(field)[element] = view(text); });
}

/// Returns the C interface's type for a member's field, or SL_VOID if the member holds no value.
sl_type field_type(const DaedalusSymbol &member) {
    switch (member.type()) {
    case DaedalusDataType::INT:
    case DaedalusDataType::FUNCTION:
        return SL_INT;
    case DaedalusDataType::FLOAT:
        return SL_FLOAT;
    case DaedalusDataType::STRING:
        return SL_TEXT;
    default:
        return SL_VOID;
    }
}

} // namespace

Instances::Instances(Runtime &runtime) : runtime_(runtime) {
    slots_.push_back(std::make_unique<Slot>());
}

std::uint64_t Instances::hold(const std::shared_ptr<DaedalusInstance> &instance) {
    Slot &slot = watch(instance);
    if (slot.held == nullptr && instance != nullptr) {
        slot.held = instance;
    }
    return slot.handle;
}

std::uint64_t Instances::hold(std::shared_ptr<DaedalusInstance> &&instance) {
    Slot &slot = watch(instance);
    if (slot.held == nullptr && instance != nullptr) {
        slot.held = std::move(instance);
    }
    return slot.handle;
}

/// Returns an instance's slot, and adds one if it has none. Unless the instance is already held,
/// this makes the machine watch its object.
Instances::Slot &Instances::watch(const std::shared_ptr<DaedalusInstance> &instance) {
    if (instance == nullptr) {
        return *slots_[0];
    }
    Slot *slot = find(instance);
    if (slot == nullptr) {
        slot = &add(instance);
    }
    if (slot->held == nullptr) {
        check(sl_daedalus_watch(runtime_.machine(), slot->handle));
    }
    return *slot;
}

/// Returns the slot that an instance's hint leads to, or null if that is not the instance's own
/// slot. An instance that two VMs use may get several objects in each, which does no harm.
Instances::Slot *Instances::find(const std::shared_ptr<DaedalusInstance> &instance) {
    const std::uint64_t handle = instance->hint_.handle.load(std::memory_order_relaxed);
    const auto index = static_cast<std::uint32_t>(handle);
    if (index >= slots_.size()) {
        return nullptr;
    }
    Slot &slot = *slots_[index];
    if (slot.handle != handle || slot.address != instance.get() || slot.type != instance->type_) {
        return nullptr;
    }
    const bool is_same = slot.held != nullptr ? have_same_owner(slot.held, instance)
                                              : have_same_owner(slot.remembered, instance);
    return is_same ? &slot : nullptr;
}

Instances::Slot &Instances::add(const std::shared_ptr<DaedalusInstance> &instance) {
    const DaedalusSymbol *script_class = class_to_attach(*instance);
    Slot *slot = nullptr;
    if (script_class != nullptr) {
        // Searching only after this many attachments keeps the amortised cost of each one constant.
        if (++attached_since_search_ > slots_.size() / 2) {
            forget_dead();
        }
        slot = &create(script_class);
        slot->remembered = instance;
        attach(*slot, *instance);
    } else if (spare_.empty()) {
        slot = &create(nullptr);
    } else {
        slot = spare_.back();
        spare_.pop_back();
    }
    slot->address = instance.get();
    slot->type = instance->type_;
    instance->hint_.handle.store(slot->handle, std::memory_order_relaxed);
    return *slot;
}

/// Creates an object of a class, or a classless one if `script_class` is null, and returns its
/// slot.
Instances::Slot &Instances::create(const DaedalusSymbol *script_class) {
    const bool is_classless = script_class == nullptr;
    std::uint64_t handle = 0;
    check(sl_daedalus_create_object(runtime_.machine(), is_classless ? 0 : script_class->index(),
                                    is_classless, &handle));
    const auto index = static_cast<std::uint32_t>(handle);
    while (slots_.size() <= index) {
        slots_.push_back(std::make_unique<Slot>());
    }
    Slot &slot = *slots_[index];
    slot.handle = handle;
    slot.script_class = script_class;
    return slot;
}

void Instances::release_unreferenced() {
    do {
        const std::uint64_t handle = sl_daedalus_next_unreferenced(runtime_.machine());
        if (handle == 0) {
            return;
        }
        Slot &slot = *slots_[static_cast<std::uint32_t>(handle)];
        // The instance's destructor may use the VM, so it must run after the slot is consistent
        // again.
        const std::shared_ptr<DaedalusInstance> instance = std::move(slot.held);
        if (slot.script_class == nullptr) {
            slot.address = nullptr;
            spare_.push_back(&slot);
        } else if (instance.use_count() <= 1) {
            forget(slot);
        }
    } while ((sl_daedalus_pending(runtime_.machine()) & SL_PENDING_UNREFERENCED) != 0);
}

void Instances::release_all() {
    // A destructor may add slots.
    for (std::size_t index = 0; index < slots_.size(); ++index) {
        const std::shared_ptr<DaedalusInstance> instance = std::move(slots_[index]->held);
    }
}

/// Releases an attached object that no script refers to.
void Instances::forget(Slot &slot) {
    check(sl_daedalus_release(runtime_.machine(), slot.handle));
    slot = Slot{};
}

/// Releases the attached objects whose instances have been destroyed, or now have other objects.
void Instances::forget_dead() {
    attached_since_search_ = 0;
    for (const std::unique_ptr<Slot> &slot : slots_) {
        if (slot->script_class == nullptr || slot->held != nullptr) {
            continue;
        }
        const std::shared_ptr<DaedalusInstance> instance = slot->remembered.lock();
        if (instance == nullptr ||
            instance->hint_.handle.load(std::memory_order_relaxed) != slot->handle) {
            forget(*slot);
        }
    }
}

/// Returns a class whose registered members are all fields of this instance, or null. If there are
/// several, the class of the instance's symbol is preferred.
const DaedalusSymbol *Instances::class_to_attach(const DaedalusInstance &instance) {
    if (instance.type_ == nullptr || instance.type_ == &typeid(DaedalusTransientInstance)) {
        return nullptr;
    }
    const auto fits = [&](const DaedalusSymbol *script_class) {
        if (script_class == nullptr || script_class->registered_to() != *instance.type_) {
            return false;
        } else if (*instance.type_ != typeid(DaedalusOpaqueInstance)) {
            return true;
        }
        const auto &opaque = static_cast<const DaedalusOpaqueInstance &>(instance);
        for (const DaedalusSymbol *member : members_of(*script_class)) {
            for (std::uint32_t element = 0; element < member->count(); ++element) {
                if (!opaque.has_room_for(*member, element)) {
                    return false;
                }
            }
        }
        return true;
    };
    const DaedalusSymbol *own = runtime_.class_of(runtime_.symbol_at(instance.symbol_index_));
    if (fits(own)) {
        return own;
    }
    const auto other = std::find_if(registered_classes_.begin(), registered_classes_.end(), fits);
    return other != registered_classes_.end() ? *other : nullptr;
}

void Instances::attach(const Slot &slot, DaedalusInstance &instance) {
    if (!classes_[slot.script_class].is_bound) {
        bind(*slot.script_class);
    }
    check(sl_daedalus_attach_struct(runtime_.machine(), slot.handle, instance.data()));
}

/// Tells the machine where the registered members of a class are.
void Instances::bind(const DaedalusSymbol &script_class) {
    const std::string prefix = script_class.name() + ".";
    std::vector<sl_field> fields;
    for (const DaedalusSymbol *member : members_of(script_class)) {
        // The machine finds a member by its name, and uses only numbers that are aligned.
        const bool is_found =
            member->name().starts_with(prefix) && runtime_.machine_finds_by_name(*member);
        if (is_found && member->registered_to() == script_class.registered_to() &&
            field_type(*member) != SL_VOID && member->offset_as_member() % 4 == 0) {
            fields.push_back({member->name().c_str() + prefix.size(), field_type(*member),
                              member->offset_as_member(), member->count()});
        }
    }
    check(sl_daedalus_bind_class_with_views(runtime_.machine(), script_class.index(),
                                            {fields.data(), fields.size()}, view_text, assign_text,
                                            {&runtime_, nullptr}, nullptr));
    classes_[&script_class].is_bound = true;
}

void Instances::bind_registered_classes() {
    for (const DaedalusSymbol *script_class : registered_classes_) {
        if (!classes_[script_class].is_bound) {
            bind(*script_class);
        }
    }
}

void Instances::note_registration(const DaedalusSymbol &script_class) {
    if (script_class.type() != DaedalusDataType::CLASS) {
        return;
    }
    if (std::find(registered_classes_.begin(), registered_classes_.end(), &script_class) ==
        registered_classes_.end()) {
        registered_classes_.push_back(&script_class);
    }
    if (!std::exchange(classes_[&script_class].is_bound, false)) {
        return;
    }
    for (const std::unique_ptr<Slot> &slot : slots_) {
        const std::shared_ptr<DaedalusInstance> instance =
            slot->held != nullptr ? slot->held : slot->remembered.lock();
        if (slot->script_class == &script_class && instance != nullptr &&
            class_to_attach(*instance) == &script_class) {
            attach(*slot, *instance);
        }
    }
}

const std::vector<DaedalusSymbol *> &Instances::members_of(const DaedalusSymbol &script_class) {
    std::vector<DaedalusSymbol *> &members = classes_[&script_class].members;
    if (members.empty()) {
        for (DaedalusSymbol &symbol : runtime_.symbols()) {
            if (symbol.is_member() && symbol.parent() == script_class.index()) {
                members.push_back(&symbol);
            }
        }
    }
    return members;
}

} // namespace zenkit::dropin
