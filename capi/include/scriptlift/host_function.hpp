// Turns a typed C++ function into a host function that the C interface can call.

#ifndef SCRIPTLIFT_HOST_FUNCTION_HPP
#define SCRIPTLIFT_HOST_FUNCTION_HPP

#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "machine.hpp"
#include "untagged.hpp"

namespace scriptlift {

namespace detail {

template <class T> struct Tag {};

// Each overload returns the letter that stands for a type in a signature of sl_bind.
inline std::string letters(Tag<bool>) { return "b"; }
inline std::string letters(Tag<int32_t>) { return "i"; }
inline std::string letters(Tag<float>) { return "f"; }
inline std::string letters(Tag<std::string>) { return "s"; }
inline std::string letters(Tag<std::string_view>) { return "s"; }
inline std::string letters(Tag<Vector>) { return "v"; }
inline std::string letters(Tag<Object>) { return "o"; }
inline std::string letters(Tag<HandOver>) { return "O"; }
inline std::string letters(Tag<Array>) { return "a"; }
inline std::string letters(Tag<Function>) { return "F"; }
inline std::string letters(Tag<Wait>) { return "*"; }
inline std::string letters(Tag<sl_value>) { return "*"; }
template <class T> std::string letters(Tag<std::optional<T>>) { return "?" + letters(Tag<T>{}); }

/// Deduces the result and the parameters of a callable, and binds that callable to a machine.
template <class F> struct Signature : Signature<decltype(std::function{std::declval<F>()})> {};
template <class R, class... P> struct Signature<std::function<R(P...)>> {
    /// Returns the signature in the letters that sl_bind takes.
    static std::string text() {
        std::string all = (std::string() + ... + letters(Tag<std::decay_t<P>>{}));
        if constexpr (!std::is_void_v<R>) {
            all += {':', letters(Tag<R>{}).back()};
        }
        return all;
    }

    /// Binds `f` by name. It is called with untagged values, which is faster, if all its types
    /// allow that.
    template <class F>
    static sl_status bind(sl_machine *machine, sl_binding binding, const char *name, F f,
                          bool *is_used) {
        const std::string signature = text();
        if constexpr (is_untagged<R, P...>) {
            const auto [function, user] = callback<sl_untagged_fn>(Untagged<F>{std::move(f), {}});
            return sl_bind_untagged(machine, binding, name, signature.c_str(), function, user,
                                    is_used);
        } else {
            const auto [function, user] = callback<sl_host_fn>(Tagged<F>{std::move(f)});
            if (binding == SL_BIND_OVERRIDE) {
                return sl_override(machine, name, signature.c_str(), function, user);
            }
            const auto install = binding == SL_BIND_METHOD ? sl_bind_method : sl_bind;
            return install(machine, name, signature.c_str(), function, user, is_used);
        }
    }

private:
    /// Calls a host function with arguments that carry their types.
    template <class F> struct Tagged {
        F f;

        void operator()(sl_machine *, sl_values arguments, sl_answer *answer) {
            invoke(arguments.items, answer, std::index_sequence_for<P...>{});
        }

        template <size_t... I>
        void invoke([[maybe_unused]] const sl_value *arguments, sl_answer *answer,
                    std::index_sequence<I...>) {
            answer_with(answer, f, as<std::decay_t<P>>(arguments[I])...);
        }
    };

    /// Whether a text result must be copied, because it may be destroyed when the function returns.
    /// A std::string_view result may refer to a std::string parameter.
    static constexpr bool MUST_HOLD_TEXT =
        std::is_same_v<R, std::string> || (std::is_same_v<R, std::string_view> &&
                                           (std::is_same_v<std::decay_t<P>, std::string> || ...));

    /// Calls a host function with arguments whose types were checked when it was bound.
    template <class F> struct Untagged {
        F f;
        /// The latest text result. The library copies it before it calls the function again.
        std::string held;

        void operator()(sl_machine *, const sl_untagged *arguments, sl_untagged *result) {
            invoke(arguments, result, std::index_sequence_for<P...>{});
        }

        template <size_t... I>
        void invoke([[maybe_unused]] const sl_untagged *arguments,
                    [[maybe_unused]] sl_untagged *result, std::index_sequence<I...>) {
            if constexpr (std::is_void_v<R>) {
                f(read_untagged<std::decay_t<P>>(arguments[I])...);
            } else if constexpr (MUST_HOLD_TEXT) {
                held = f(read_untagged<std::decay_t<P>>(arguments[I])...);
                write_untagged(*result, held);
            } else {
                write_untagged(*result, f(read_untagged<std::decay_t<P>>(arguments[I])...));
            }
        }
    };
};

/// Binds a function or a method. Returns whether the scripts call it.
template <class F> bool bind(sl_machine *machine, sl_binding binding, const char *name, F f) {
    bool is_used = false;
    return was_found(Signature<F>::bind(machine, binding, name, std::move(f), &is_used)) && is_used;
}

} // namespace detail

template <class F> bool Machine::bind(const char *name, F f) {
    return detail::bind(handle_, SL_BIND_FUNCTION, name, std::move(f));
}

template <class F> bool Machine::bind_method(const char *name, F f) {
    return detail::bind(handle_, SL_BIND_METHOD, name, std::move(f));
}

template <class F> void Machine::replace(const char *name, F f) {
    check(detail::Signature<F>::bind(handle_, SL_BIND_OVERRIDE, name, std::move(f), nullptr));
}

template <class F> void Machine::bind_default(F f) {
    const auto [function, user] = callback<sl_call_fn>(
        [f = std::move(f)](sl_machine *, const sl_call *described, sl_answer *answer) mutable {
            if constexpr (std::is_invocable_v<F &, const sl_call &>) {
                detail::answer_with(answer, f, *described);
            } else {
                sl_call copy = *described;
                detail::answer_with(answer, f, copy);
            }
        });
    check(sl_bind_default_call(handle_, function, user));
}

} // namespace scriptlift

#endif
