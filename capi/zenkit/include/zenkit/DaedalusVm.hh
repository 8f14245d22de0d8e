// scriptlift's replacement for ZenKit's header of this name. docs/zenkit.md says how to use it.
#pragma once

// Programs that are written for ZenKit rely on some of these without including them.
#include <array>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <stack>
#include <string>
#include <tuple>
#include <unordered_map>

#include "zenkit/DaedalusScript.hh"
#include "zenkit/Library.hh"
#include "zenkit/scriptlift/host_function.hh"

namespace zenkit {

/// The result type with which call_function drops any result without reading it.
struct IgnoreReturnValue {};

/// The result type of a naked override, which pops its own arguments and pushes its own result.
struct DaedalusNakedCall {};

/// An exception handler's decision on how the VM recovers.
enum class DaedalusVmExceptionStrategy {
    /// Continue after the instruction, or at the address that the handler has jumped to.
    CONTINUE = 0,
    /// Return from the script function.
    RETURN = 1,
    /// Throw the exception out of the host's call.
    FAIL = 2,

    continue_ ZKREM("use CONTINUE") = CONTINUE,
    return_ ZKREM("use RETURN") = RETURN,
    fail_ ZKREM("use FAIL") = FAIL,
};

/// An entry of the data stack. This type exists only for programs that name it: the VM does not
/// store its stack this way.
struct DaedalusStackFrame {
    std::shared_ptr<DaedalusInstance> context;
    bool reference;
    std::variant<std::int32_t, float, DaedalusSymbol *, std::shared_ptr<DaedalusInstance>> value;
    std::uint16_t index = 0;
};

/// An active call. This type exists only for programs that name it: the VM does not store its calls
/// this way.
struct DaedalusCallStackFrame {
    const DaedalusSymbol *function;
    std::uint32_t program_counter;
    std::uint32_t stack_ptr;
    std::shared_ptr<DaedalusInstance> context;
};

/// The options of a VM, which are flags that can be combined.
namespace DaedalusVmExecutionFlag {
inline constexpr std::uint8_t NONE = 0;
/// A member of null reads as 0 or as the empty string, and a write to one is dropped.
inline constexpr std::uint8_t ALLOW_NULL_INSTANCE_ACCESS = 0x02;
/// Scripts may assign to constants.
inline constexpr std::uint8_t IGNORE_CONST_SPECIFIER = 0x04;

ZKREM("use NONE") inline constexpr std::uint8_t none = NONE;
ZKREM("use ALLOW_NULL_INSTANCE_ACCESS")
inline constexpr std::uint8_t vm_allow_null_instance_access = ALLOW_NULL_INSTANCE_ACCESS;
ZKREM("use IGNORE_CONST_SPECIFIER")
inline constexpr std::uint8_t vm_ignore_const_specifier = IGNORE_CONST_SPECIFIER;
} // namespace DaedalusVmExecutionFlag

/// Runs a script on a scriptlift machine. One thread at a time may use it.
class DaedalusVm : public DaedalusScript {
    using InstancePointer = std::shared_ptr<DaedalusInstance>;
    using StackValue = decltype(DaedalusStackFrame::value);

public:
    /// The most entries on the data stack.
    static constexpr auto stack_size = 2048;

    ZKAPI explicit DaedalusVm(DaedalusScript &&script,
                              std::uint8_t flags = DaedalusVmExecutionFlag::NONE);
    ZKAPI DaedalusVm(DaedalusVm &&other) noexcept;
    ZKAPI ~DaedalusVm();

    // Calls.

    /// Runs a script function, even if it is overridden. The types of the arguments and of the
    /// result must be those that the function declares.
    template <class R = IgnoreReturnValue, class... P>
    R call_function(const DaedalusSymbol *function, P... arguments) {
        check_call(function, {dropin::parameter_kind<P>()...}, wanted_type<R>());
        (push_argument(std::move(arguments)), ...);
        unsafe_call(function);
        return pop_result<R>(*function);
    }
    template <class R = IgnoreReturnValue, class... P>
    R call_function(std::string_view name, P... arguments) {
        return call_function<R, P...>(find_symbol_by_name(name), std::move(arguments)...);
    }

    /// Runs the code of a function, a prototype or an instance. Its arguments must be on the stack,
    /// and it leaves its result there.
    ZKAPI void unsafe_call(const DaedalusSymbol *symbol);

    // Instances.

    /// Stores an instance in its symbol, and runs no code. The symbol's class must be registered to
    /// T.
    template <std::derived_from<DaedalusInstance> T>
    void allocate_instance(const std::shared_ptr<T> &instance, DaedalusSymbol *symbol) {
        allocate_as(typeid(T), instance, symbol);
    }
    template <std::derived_from<DaedalusInstance> T>
    void allocate_instance(const std::shared_ptr<T> &instance, std::string_view name) {
        allocate_instance(instance, find_symbol_by_name(name));
    }
    template <std::derived_from<DaedalusInstance> T>
    std::shared_ptr<T> allocate_instance(DaedalusSymbol *symbol) {
        auto instance = std::make_shared<T>();
        allocate_instance(instance, symbol);
        return instance;
    }
    template <std::derived_from<DaedalusInstance> T>
    std::shared_ptr<T> allocate_instance(std::string_view name) {
        return allocate_instance<T>(find_symbol_by_name(name));
    }

    /// Allocates an instance, and runs its symbol's code with the instance in `SELF`.
    template <std::derived_from<DaedalusInstance> T>
    void init_instance(const std::shared_ptr<T> &instance, DaedalusSymbol *symbol) {
        initialise_as(typeid(T), instance, symbol);
    }
    template <std::derived_from<DaedalusInstance> T>
    void init_instance(const std::shared_ptr<T> &instance, std::string_view name) {
        init_instance(instance, find_symbol_by_name(name));
    }
    template <std::derived_from<DaedalusInstance> T>
    std::shared_ptr<T> init_instance(DaedalusSymbol *symbol) {
        auto instance = std::make_shared<T>();
        init_instance(instance, symbol);
        return instance;
    }
    template <std::derived_from<DaedalusInstance> T>
    std::shared_ptr<T> init_instance(std::string_view name) {
        return init_instance<T>(find_symbol_by_name(name));
    }

    /// Creates and initialises an instance of a class that is registered as opaque.
    ZKAPI InstancePointer init_opaque_instance(DaedalusSymbol *symbol);

    // Each `global_` function returns the variable of that name, or null if the script has none.
    [[nodiscard]] DaedalusSymbol *global_self() { return globals_.self; }
    [[nodiscard]] DaedalusSymbol *global_other() { return globals_.other; }
    [[nodiscard]] DaedalusSymbol *global_victim() { return globals_.victim; }
    [[nodiscard]] DaedalusSymbol *global_hero() { return globals_.hero; }
    [[nodiscard]] DaedalusSymbol *global_item() { return globals_.item; }

    // Host functions.

    /// Sets the function for an external. A name that the script does not have is ignored.
    template <class R, class... P>
    void register_external(std::string_view name, const std::function<R(P...)> &callback) {
        bind_external(name, wrap(callback));
    }
    template <class Callable>
    void register_external(std::string_view name, const Callable &callback) {
        bind_external(name, wrap(callback));
    }

    /// Runs a host function whenever a script calls one of the script's own functions.
    template <class R, class... P>
    void override_function(std::string_view name, const std::function<R(P...)> &callback) {
        bind_override(name, wrap(callback));
    }
    ZKAPI void override_function(std::string_view name,
                                 const std::function<DaedalusNakedCall(DaedalusVm &)> &callback);
    template <class Callable>
    void override_function(std::string_view name, const Callable &callback) {
        using Naked = std::function<DaedalusNakedCall(DaedalusVm &)>;
        if constexpr (std::same_as<decltype(std::function{callback}), Naked>) {
            override_function(name, Naked(callback));
        } else {
            bind_override(name, wrap(callback));
        }
    }

    /// Sets the callback that is notified when a script calls an external that has no function. The
    /// VM pops the call's arguments, apart from funcs, and pushes the default result.
    ZKAPI void
    register_default_external(const std::function<void(const DaedalusSymbol &)> &callback);
    ZKAPI void register_default_external(const std::function<void(std::string_view)> &callback);

    /// Sets the function for the externals that have none. The callback must pop the arguments and
    /// push the result.
    ZKAPI void register_default_external_custom(
        const std::function<void(DaedalusVm &, DaedalusSymbol &)> &callback);

    /// Sets the function that runs in place of a push of a symbol whose access trap is enabled.
    ZKAPI void register_access_trap(const std::function<void(DaedalusSymbol &)> &callback);

    /// Sets the function that decides what happens when an instruction throws. Without a handler,
    /// the exception is thrown out of the host's call.
    ZKAPI void register_exception_handler(
        const std::function<DaedalusVmExceptionStrategy(DaedalusVm &, const DaedalusScriptError &,
                                                        const DaedalusInstruction &)> &callback);

    // The data stack.

    ZKAPI void push_int(std::int32_t value);
    ZKAPI void push_float(float value);
    ZKAPI void push_string(std::string_view value);
    ZKAPI void push_instance(InstancePointer value);

    /// Pushes a reference to an element of a symbol. A reference to a member refers to the current
    /// instance.
    ZKAPI void push_reference(DaedalusSymbol *symbol, std::uint8_t index = 0);

    /// Pops an int, or returns 0 if the stack is empty.
    [[nodiscard]] ZKAPI std::int32_t pop_int();
    /// Pops a float, or returns 0 if the stack is empty.
    [[nodiscard]] ZKAPI float pop_float();
    /// Pops a string. The reference stays valid until 256 more have been popped.
    [[nodiscard]] ZKAPI const std::string &pop_string();
    [[nodiscard]] ZKAPI InstancePointer pop_instance();

    /// Pops a reference, and returns its symbol, its element, and the instance if it is a member.
    [[nodiscard]] ZKAPI std::tuple<DaedalusSymbol *, std::uint8_t, InstancePointer> pop_reference();

    /// Returns whether the top stack entry is a reference. Every string counts as a reference.
    [[nodiscard]] ZKAPI bool top_is_reference() const;

    // The following getters and setters read and write through a reference as a script does, under
    // the VM's flags.
    [[nodiscard]] ZKAPI std::int32_t get_int(const InstancePointer &context,
                                             const StackValue &symbol, std::uint16_t index) const;
    [[nodiscard]] ZKAPI float get_float(const InstancePointer &context, const StackValue &symbol,
                                        std::uint16_t index) const;
    ZKAPI void set_int(const InstancePointer &context, DaedalusSymbol *symbol, std::uint16_t index,
                       std::int32_t value);
    ZKAPI void set_float(const InstancePointer &context, DaedalusSymbol *symbol,
                         std::uint16_t index, float value);
    ZKAPI void set_string(const InstancePointer &context, DaedalusSymbol *symbol,
                          std::uint16_t index, std::string_view value);

    // The registers.

    /// Returns the address of the instruction that is running, or the one that the host has jumped
    /// to.
    [[nodiscard]] ZKAPI std::uint32_t pc() const noexcept;

    /// Sets pc(). When a naked override, a trap or a setter returns, the size of the instruction
    /// that called it is added to pc(), and the script continues there.
    ZKAPI void unsafe_jump(std::uint32_t address);

    /// Returns the current instance, whose members scripts push.
    ZKAPI InstancePointer unsafe_get_gi();
    ZKAPI void unsafe_set_gi(InstancePointer instance);

    /// Logs the active calls, the data stack and the five global instances, as errors.
    ZKAPI void print_stack_trace() const;

    // record, stop_recording and bindings are scriptlift's additions. ZenKit does not have them.

    /// Starts to record all that the host does with this VM, for `scriptlift replay`. The file
    /// holds the game's data. It throws a DaedalusVmException if a script is running, or if the
    /// file cannot be written.
    ZKAPI void record(const std::filesystem::path &log);

    /// Ends any recording, as destroying the VM does. Throws if some of the recording could not be
    /// written.
    ZKAPI void stop_recording();

    /// Returns the externals, overrides and members that have been registered, as the text of a
    /// bindings file for `scriptlift check`.
    [[nodiscard]] ZKAPI std::string bindings();

private:
    struct Globals {
        DaedalusSymbol *self, *other, *victim, *hero, *item;
    };

    template <class Callable> static std::shared_ptr<dropin::HostFunction> wrap(Callable callable) {
        decltype(std::function{callable}) *signature = nullptr;
        return dropin::make_host_function(std::move(callable), signature);
    }

    /// Returns the type that a function must declare for a result R, or nullopt if any type will
    /// do.
    template <class R> static constexpr std::optional<DaedalusDataType> wanted_type() {
        if constexpr (std::same_as<R, IgnoreReturnValue>) {
            return std::nullopt;
        } else if constexpr (std::is_void_v<R>) {
            return DaedalusDataType::VOID;
        } else if constexpr (DaedalusInstancePointer<R>) {
            return DaedalusDataType::INSTANCE;
        } else if constexpr (std::same_as<R, std::string>) {
            return DaedalusDataType::STRING;
        } else if constexpr (std::same_as<R, float>) {
            return DaedalusDataType::FLOAT;
        } else {
            static_assert(std::same_as<R, std::int32_t> || std::same_as<R, DaedalusFunction>,
                          "a result must be void, an int32_t, a float, a string, a "
                          "DaedalusFunction, or a shared_ptr to an instance");
            return DaedalusDataType::INT;
        }
    }

    template <class P> void push_argument(P argument) {
        if constexpr (DaedalusInstancePointer<P>) {
            push_instance(std::move(argument));
        } else if constexpr (std::same_as<P, std::string_view>) {
            push_string(argument);
        } else if constexpr (std::same_as<P, float>) {
            push_float(argument);
        } else {
            push_int(argument);
        }
    }

    template <class R> R pop_result([[maybe_unused]] const DaedalusSymbol &function) {
        if constexpr (std::same_as<R, IgnoreReturnValue>) {
            discard_result(function);
            return {};
        } else if constexpr (DaedalusInstancePointer<R>) {
            return dropin::downcast<typename R::element_type>(pop_instance());
        } else if constexpr (std::same_as<R, std::string>) {
            return pop_string();
        } else if constexpr (std::same_as<R, float>) {
            return pop_float();
        } else if constexpr (std::same_as<R, DaedalusFunction>) {
            return pop_function();
        } else if constexpr (std::same_as<R, std::int32_t>) {
            return pop_int();
        }
    }

    ZKAPI void check_call(const DaedalusSymbol *function, std::initializer_list<dropin::Kind> given,
                          std::optional<DaedalusDataType> result) const;
    ZKAPI void discard_result(const DaedalusSymbol &function);
    ZKAPI DaedalusFunction pop_function();
    ZKAPI void allocate_as(const std::type_info &type, const InstancePointer &instance,
                           DaedalusSymbol *symbol);
    ZKAPI void initialise_as(const std::type_info &type, const InstancePointer &instance,
                             DaedalusSymbol *symbol);
    ZKAPI void bind_external(std::string_view name,
                             const std::shared_ptr<dropin::HostFunction> &function);
    ZKAPI void bind_override(std::string_view name,
                             const std::shared_ptr<dropin::HostFunction> &function);

    Globals globals_{};
};

/// Handles an exception leniently, as ports do when they run the games. It logs the error and
/// continues, with 0 in place of the result of an operator or a push.
ZKAPI DaedalusVmExceptionStrategy lenient_vm_exception_handler(
    DaedalusVm &vm, const DaedalusScriptError &error, const DaedalusInstruction &instruction);

} // namespace zenkit
