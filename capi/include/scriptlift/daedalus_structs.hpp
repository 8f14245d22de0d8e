// Remembers the C++ types of the structs that Daedalus objects are attached to, so that
// Machine::struct_of() can check and convert them.

#ifndef SCRIPTLIFT_DAEDALUS_STRUCTS_HPP
#define SCRIPTLIFT_DAEDALUS_STRUCTS_HPP

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <typeinfo>
#include <unordered_map>
#include <vector>

#include "value.hpp"

namespace scriptlift {

namespace detail {

// A struct's type is known where it is bound or attached, but the type that the host asks for is
// known only later. Throwing a pointer and catching it as another type is the only way in which C++
// converts to a base class across that gap.

using ThrowPointer = void (*)(void *);

template <class Struct> void throw_pointer(void *host) { throw static_cast<Struct *>(host); }

/// Returns the offset of the base class `Base` in the struct at `host`, or nothing if it has no
/// such base. `thrower` is the throw_pointer for the struct's type.
template <class Base> std::optional<ptrdiff_t> base_offset(ThrowPointer thrower, void *host) {
    try {
        thrower(host);
    } catch (Base *base) {
        return reinterpret_cast<char *>(base) - static_cast<char *>(host);
    } catch (...) {
        return std::nullopt;
    }
    return std::nullopt;
}

/// The type-erased operations on one struct type. Its address identifies the type.
struct StructType {
    ThrowPointer throw_pointer;
    std::optional<ptrdiff_t> (*base_offset)(ThrowPointer, void *);
};

template <class Struct>
inline constexpr StructType struct_type{&throw_pointer<Struct>, &base_offset<Struct>};

/// Returns the most derived type of `host`, or null if `Struct` is not polymorphic.
template <class Struct> const std::type_info *dynamic_type([[maybe_unused]] const Struct &host) {
#if defined(__cpp_rtti) || defined(_CPPRTTI)
    if constexpr (std::is_polymorphic_v<Struct>) {
        return &typeid(host);
    }
#endif
    return nullptr;
}

/// The types of the structs that one machine's classes are bound to, and that its objects are
/// attached to.
class Structs {
public:
    /// A struct that an object is attached to. `whole` is its address, and `fields` that of the
    /// base which has the class's fields.
    struct Attachment {
        const StructType *type;
        void *whole;
        void *fields;
    };

    /// Notes that a class has been bound to `Struct`.
    template <class Struct> void bind(uint32_t class_symbol) {
        classes_[class_symbol] = {&struct_type<Struct>, std::make_shared<Struct>(), nullptr};
        answers_.assign(answers_.size(), {});
        BoundClass &bound = classes_[class_symbol];
        bound.dynamic_type = dynamic_type(*static_cast<Struct *>(bound.sample.get()));
    }

    /// Finds the part of `host` that has a class's fields. Throws if the class is bound to an
    /// unrelated struct.
    template <class Struct> Attachment prepare(uint32_t class_symbol, Struct &host) {
        const StructType *given = &struct_type<Struct>;
        void *address = std::addressof(host);
        const auto found = classes_.find(class_symbol);
        if (found == classes_.end()) {
            return {given, address, address};
        }
        const BoundClass &bound = found->second;
        if (const auto offset = offset_of_base(given, bound.type, address)) {
            return {given, address, static_cast<char *>(address) + *offset};
        }
        const std::type_info *actual = dynamic_type(host);
        const auto offset = offset_of_base(bound.type, given, bound.sample.get());
        if (!offset || (actual && bound.dynamic_type && *actual != *bound.dynamic_type)) {
            throw Error(SL_ERROR_MISMATCH, "the object's class is bound to another struct");
        }
        void *whole = static_cast<char *>(address) - *offset;
        return {bound.type, whole, whole};
    }

    /// Notes that an object is being attached to a struct.
    void remember(const sl_machine *machine, uint64_t object, Attachment attachment) {
        if (objects_.size() >= sweep_at_) {
            forget_freed(machine);
        }
        objects_[object] = attachment;
        if (objects_.size() > answers_.size()) {
            answers_.assign(2 * answers_.size(), {});
        }
        answer_for(object) = {};
    }

    /// Returns the `Struct` part of an object's struct, or null if it has none. `fields` is the
    /// address that the library has for the object. The result is cached.
    template <class Struct> Struct *find(const sl_machine *machine, uint64_t object, void *fields) {
        Answer &answer = answer_for(object);
        const StructType *wanted = &struct_type<Struct>;
        if (answer.object != object || answer.fields != fields || answer.wanted != wanted) {
            answer = {object, fields, wanted, look_up(machine, object, fields, wanted)};
        }
        return static_cast<Struct *>(answer.found);
    }

private:
    /// One entry of the cache: the arguments of a call of find(), and its result.
    struct Answer {
        uint64_t object;
        void *fields;
        const StructType *wanted;
        void *found;
    };

    struct BoundClass {
        const StructType *type;
        /// A struct in which to measure the offsets of its bases.
        std::shared_ptr<void> sample;
        const std::type_info *dynamic_type;
    };

    /// A remembered result of offset_of_base().
    struct Conversion {
        const StructType *from;
        const StructType *to;
        std::optional<ptrdiff_t> offset;
    };

    Answer &answer_for(uint64_t object) { return answers_[object & (answers_.size() - 1)]; }

    /// Computes the result of find(), without the cache.
    void *look_up(const sl_machine *machine, uint64_t object, void *fields,
                  const StructType *wanted) {
        Attachment attachment{nullptr, fields, fields};
        const auto remembered = objects_.find(object);
        if (remembered != objects_.end() && remembered->second.fields == fields) {
            attachment = remembered->second;
        } else {
            // The struct was attached through the C interface.
            uint32_t class_symbol = SL_NONE;
            check(sl_daedalus_class_of(machine, object, &class_symbol));
            const auto bound = classes_.find(class_symbol);
            if (bound == classes_.end()) {
                return fields;
            }
            attachment.type = bound->second.type;
        }
        const auto offset = offset_of_base(attachment.type, wanted, attachment.whole);
        return offset ? static_cast<char *>(attachment.whole) + *offset : nullptr;
    }

    /// Returns the offset of a base class in the struct at `host`, or nothing if `type` has no such
    /// base. The result is remembered, so an exception is thrown only once for each pair of types.
    std::optional<ptrdiff_t> offset_of_base(const StructType *type, const StructType *base,
                                            void *host) {
        if (type == base) {
            return 0;
        }
        for (const Conversion &known : conversions_) {
            if (known.from == type && known.to == base) {
                return known.offset;
            }
        }
        conversions_.push_back({type, base, base->base_offset(type->throw_pointer, host)});
        return conversions_.back().offset;
    }

    /// Drops the attachments of the objects that have been freed.
    void forget_freed(const sl_machine *machine) {
        sl_handles existing;
        check(sl_daedalus_objects(machine, &existing));
        std::unordered_map<uint64_t, Attachment> kept;
        for (const uint64_t object : to_vector(existing)) {
            kept.insert(objects_.extract(object));
        }
        objects_ = std::move(kept);
        sweep_at_ = 2 * existing.count + FIRST_SWEEP;
    }

    static constexpr size_t FIRST_SWEEP = 256;

    std::unordered_map<uint32_t, BoundClass> classes_;
    std::unordered_map<uint64_t, Attachment> objects_;
    std::vector<Conversion> conversions_;
    /// A cache, indexed by the low bits of an object's handle. Its size is a power of two.
    std::vector<Answer> answers_ = std::vector<Answer>(16);
    /// The number of remembered objects at which the freed ones are next dropped.
    size_t sweep_at_ = FIRST_SWEEP;
};

} // namespace detail

} // namespace scriptlift

#endif
