// Raw access to Daedalus's data stack and registers, as mods such as Ikarus need it.

#ifndef SCRIPTLIFT_DAEDALUS_RAW_HPP
#define SCRIPTLIFT_DAEDALUS_RAW_HPP

#include <optional>

#include "value.hpp"

namespace scriptlift::vms::daedalus {

/// The raw access that a naked function, a trap and a member's setter have. It is valid until that
/// callback returns, and its effects last.
class RawCall {
public:
    explicit RawCall(const sl_machine *machine) noexcept : machine_(machine) {}

    /// The address at which the script will go on. There is none if the host has caused this
    /// callback.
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

    /// The object whose members are pushed.
    Object current() const {
        Object object;
        check(sl_raw_registers(machine_, nullptr, &object.handle));
        return object;
    }

    /// Sets the object whose members are pushed, which may be null.
    void set_current(Object object) { check(sl_raw_set_current(machine_, object.handle)); }

    /// The entry that is `depth` below the top of the stack. It is neither read nor popped, so it
    /// may be an SL_REFERENCE.
    sl_value peek(size_t depth = 0) const {
        sl_value entry;
        check(sl_raw_peek(machine_, depth, &entry));
        return entry;
    }

    /// Pops an entry, and reads it as a script would read an int32_t, a float, text or an Object.
    /// As an sl_value it is not read, and may be an SL_REFERENCE.
    template <class T> T pop() {
        sl_value entry;
        check(sl_raw_pop(machine_, value(T{}).type, &entry));
        return as<T>(entry);
    }

    /// Pushes a value.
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
