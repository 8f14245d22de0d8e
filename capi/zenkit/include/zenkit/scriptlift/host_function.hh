// Turns a C++ function into one that the machine can call: an external or an override.
#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include <scriptlift.h>

#include "zenkit/DaedalusScript.hh"

namespace zenkit {

/// A parameter that is a function. A func variable has been followed to the function that it holds.
struct DaedalusFunction {
    /// The function's symbol, or null if the argument is not a function.
    DaedalusSymbol *value;
};

/// A shared_ptr to an instance.
template <class T>
concept DaedalusInstancePointer = std::derived_from<typename T::element_type, DaedalusInstance> &&
    std::same_as<T, std::shared_ptr<typename T::element_type>>;

/// A plain pointer to an instance.
template <class T>
concept DaedalusInstancePointerRaw = std::derived_from<std::remove_pointer_t<T>, DaedalusInstance>;

namespace dropin {

/// The form in which a value is passed between a script and C++.
enum class Kind : std::uint8_t {
    none,
    integer,
    real,
    text,
    instance,
    /// A parameter that receives the symbol that the script has pushed, and not that symbol's
    /// value.
    symbol,
    /// A C++ type that cannot be passed to a script.
    unsupported,
};

/// Returns the kind of a host function's parameter, or of an argument that the host passes.
template <class T> constexpr Kind parameter_kind() {
    if constexpr (DaedalusInstancePointer<T> || DaedalusInstancePointerRaw<T>) {
        return Kind::instance;
    } else if constexpr (std::same_as<T, DaedalusSymbol *>) {
        return Kind::symbol;
    } else if constexpr (std::same_as<T, float>) {
        return Kind::real;
    } else if constexpr (std::same_as<T, std::string_view>) {
        return Kind::text;
    } else {
        static_assert(std::same_as<T, std::int32_t> || std::same_as<T, bool> ||
                          std::same_as<T, DaedalusFunction>,
                      "a parameter must be an int32_t, a bool, a float, a string_view, a "
                      "DaedalusFunction, or a pointer to an instance or a symbol");
        return Kind::integer;
    }
}

/// Returns the kind of a host function's result.
template <class T> constexpr Kind result_kind() {
    if constexpr (std::is_void_v<T>) {
        return Kind::none;
    } else if constexpr (DaedalusInstancePointer<T>) {
        return Kind::instance;
    } else if constexpr (std::floating_point<T>) {
        return Kind::real;
    } else if constexpr (std::convertible_to<std::int32_t, T>) {
        return Kind::integer;
    } else if constexpr (std::convertible_to<std::string, T>) {
        return Kind::text;
    } else {
        return Kind::unsupported;
    }
}

/// Throws the error for an instance that was not allocated as the type that the host expects.
[[noreturn]] ZKAPI void throw_wrong_type(const DaedalusInstance &instance,
                                         const std::type_info &expected);

/// Converts a pointer to an instance, which must be null or have been allocated as a T.
template <class T> T *downcast(DaedalusInstance *instance) {
    if constexpr (!std::same_as<T, DaedalusInstance>) {
        if (instance != nullptr &&
            (instance->instance_type() == nullptr || *instance->instance_type() != typeid(T))) {
            throw_wrong_type(*instance, typeid(T));
        }
    }
    return static_cast<T *>(instance);
}

/// Converts a shared_ptr to an instance, which must be null or have been allocated as a T.
template <class T> std::shared_ptr<T> downcast(const std::shared_ptr<DaedalusInstance> &instance) {
    return std::shared_ptr<T>(instance, downcast<T>(instance.get()));
}

/// A host function whose arguments and result are the C interface's untagged values.
class ZKAPI HostFunction {
public:
    HostFunction(std::vector<Kind> parameter_kinds, Kind its_result)
        : parameters(std::move(parameter_kinds)), result(its_result) {}
    virtual ~HostFunction() = default;

    virtual void invoke(const sl_untagged *arguments, sl_untagged &answer) = 0;

    const std::vector<Kind> parameters;
    const Kind result;
    /// The state of the VM that the function has been registered with, and the function's symbol.
    Runtime *runtime = nullptr;
    const DaedalusSymbol *symbol = nullptr;

protected:
    template <class T> T read(const sl_untagged &argument) const {
        if constexpr (DaedalusInstancePointer<T>) {
            return downcast<typename T::element_type>(instance_at(argument.handle));
        } else if constexpr (DaedalusInstancePointerRaw<T>) {
            using Instance = std::remove_cv_t<std::remove_pointer_t<T>>;
            return downcast<Instance>(instance_at(argument.handle).get());
        } else if constexpr (std::same_as<T, DaedalusSymbol *>) {
            return symbol_at(argument.integer);
        } else if constexpr (std::same_as<T, DaedalusFunction>) {
            return function_at(argument.integer);
        } else if constexpr (std::same_as<T, std::string_view>) {
            return std::string_view(argument.text.data, argument.text.size);
        } else if constexpr (std::same_as<T, float>) {
            return argument.real;
        } else {
            return static_cast<T>(argument.integer);
        }
    }

    template <class T> void write(T value, sl_untagged &answer) {
        constexpr Kind kind = result_kind<T>();
        if constexpr (kind == Kind::instance) {
            answer.handle = handle_of(std::move(value));
        } else if constexpr (kind == Kind::real) {
            answer.real = static_cast<float>(value);
        } else if constexpr (kind == Kind::integer) {
            answer.integer = static_cast<std::int32_t>(value);
        } else if constexpr (kind == Kind::text) {
            text_result_ = std::move(value);
            answer.text = sl_bytes{text_result_.data(), text_result_.size()};
        }
    }

private:
    const std::shared_ptr<DaedalusInstance> &instance_at(std::uint64_t handle) const;
    std::uint64_t handle_of(std::shared_ptr<DaedalusInstance> &&instance) const;
    DaedalusSymbol *symbol_at(std::int32_t index) const;
    DaedalusFunction function_at(std::int32_t index) const;

    /// The latest string result, which the machine copies after the function has returned.
    std::string text_result_;
};

/// The HostFunction for a callable with the signature R(P...).
template <class Callable, class R, class... P> class TypedFunction final : public HostFunction {
public:
    explicit TypedFunction(Callable callable)
        : HostFunction({parameter_kind<P>()...}, result_kind<std::remove_cvref_t<R>>()),
          callable_(std::move(callable)) {}

    void invoke(const sl_untagged *arguments, sl_untagged &answer) override {
        invoke(arguments, answer, std::index_sequence_for<P...>{});
    }

private:
    template <std::size_t... INDEX>
    void invoke([[maybe_unused]] const sl_untagged *arguments, [[maybe_unused]] sl_untagged &answer,
                std::index_sequence<INDEX...>) {
        if constexpr (std::is_void_v<R>) {
            callable_(read<P>(arguments[INDEX])...);
        } else {
            write(callable_(read<P>(arguments[INDEX])...), answer);
        }
    }

    Callable callable_;
};

/// Wraps a callable as a HostFunction. The second argument is a null pointer whose type carries the
/// callable's signature, as std::function deduces it.
template <class Callable, class R, class... P>
std::shared_ptr<HostFunction> make_host_function(Callable callable, std::function<R(P...)> *) {
    return std::make_shared<TypedFunction<Callable, R, P...>>(std::move(callable));
}

} // namespace dropin
} // namespace zenkit
