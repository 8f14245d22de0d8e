// Raw access to Daedalus's data stack and registers, as mods such as Ikarus need it.

#ifndef SCRIPTLIFT_DAEDALUS_RAW_HPP
#define SCRIPTLIFT_DAEDALUS_RAW_HPP

#include <optional>

#include "untagged.hpp"
#include "value.hpp"

namespace scriptlift::vms::daedalus {

/// Raw access to a machine's data stack and registers. Naked functions, traps, setters and naked
/// error policies are given one, and Machine::raw() returns one anywhere else.
///
/// Changes to the stack remain after the callback returns. The exception is a typed host function:
/// when that returns, the stack is repaired as it is after a script function.
class RawCall {
public:
    explicit RawCall(const sl_machine *machine) noexcept : machine_(machine) {}

    /// Returns the address at which the script will go on. Returns nothing except in a callback
    /// that is allowed to move it.
    std::optional<uint32_t> position() const {
        uint32_t address = SL_NONE;
        check(sl_raw_registers(machine_, &address, nullptr));
        if (address == SL_NONE) {
            return std::nullopt;
        }
        return address;
    }

    /// Makes the script go on at another instruction, in the same frame.
    void set_position(uint32_t address) { check(sl_raw_set_position(machine_, address)); }

    /// Returns the current object, to which the members that scripts push belong.
    Object current() const {
        Object object;
        check(sl_raw_registers(machine_, nullptr, &object.handle));
        return object;
    }

    /// Sets the current object, to which the members that scripts push belong. It may be null.
    void set_current(Object object) { check(sl_raw_set_current(machine_, object.handle)); }

    /// Returns the number of entries on the data stack.
    size_t height() const {
        size_t entries = 0;
        check(sl_raw_height(machine_, &entries));
        return entries;
    }

    /// Returns how many of the active script calls belong to the host's innermost call into
    /// scripts.
    size_t depth() const {
        size_t calls = 0;
        check(sl_raw_depth(machine_, &calls));
        return calls;
    }

    /// Returns the stack entry that has `below` entries above it, without popping it. A reference
    /// is not followed, so the result may be an SL_REFERENCE.
    sl_value peek(size_t below = 0) const {
        sl_value entry;
        check(sl_raw_peek(machine_, below, &entry));
        return entry;
    }

    /// Pops a stack entry, and reads it as a script would read an int32_t, a float, text or an
    /// Object. If `T` is sl_value, a reference is not followed, and the result may be an
    /// SL_REFERENCE.
    template <class T> T pop() {
        sl_value entry;
        check(sl_raw_pop(machine_, value(T{}).type, &entry));
        return as<T>(entry);
    }

    /// A faster pop() for the common case. If reading the entry would fail, would be logged, or
    /// would call the host, it returns nothing and leaves the stack unchanged.
    template <class T> std::optional<T> try_pop() {
        sl_untagged entry;
        if (!sl_raw_try_pop(machine_, detail::fixed_type<T>(), &entry)) {
            return std::nullopt;
        }
        return detail::read_untagged<T>(entry);
    }

    /// Pops the top entry if it is a reference, and returns what it refers to.
    std::optional<sl_variable> try_pop_reference() {
        sl_variable variable;
        if (!sl_raw_try_pop_reference(machine_, &variable)) {
            return std::nullopt;
        }
        return variable;
    }

    /// Pops a stack entry without reading it. Returns whether it was a reference.
    bool discard() {
        bool is_reference = false;
        check(sl_raw_discard(machine_, &is_reference, nullptr));
        return is_reference;
    }

    /// Pushes a value on the data stack.
    template <class T> void push(const T &entry) { check(sl_raw_push(machine_, value(entry))); }

    /// Pushes a reference to a variable or a member.
    void push_reference(sl_variable variable) {
        sl_value reference = detail::of_type(SL_REFERENCE);
        reference.integer = static_cast<int32_t>(variable.symbol);
        reference.element = variable.element;
        reference.handle = variable.object;
        push(reference);
    }

    /// Runs a function whose arguments are on the stack, and leaves its result there.
    void call(Function function) {
        check(sl_raw_call(machine_, static_cast<uint32_t>(function.handle)));
    }

private:
    const sl_machine *machine_;
};

} // namespace scriptlift::vms::daedalus

#endif
