// Turns a typed C++ function into a binding.

#ifndef SCRIPTLIFT_HOST_FUNCTION_HPP
#define SCRIPTLIFT_HOST_FUNCTION_HPP

#include <functional>
#include <string>
#include <type_traits>
#include <utility>

#include "machine.hpp"

namespace scriptlift {

namespace detail {

template <class T> struct Tag {};

// The letters of a signature.
inline std::string letters(Tag<bool>) { return "b"; }
inline std::string letters(Tag<int32_t>) { return "i"; }
inline std::string letters(Tag<float>) { return "f"; }
inline std::string letters(Tag<std::string>) { return "s"; }
inline std::string letters(Tag<std::string_view>) { return "s"; }
inline std::string letters(Tag<Vector>) { return "v"; }
inline std::string letters(Tag<Object>) { return "o"; }
inline std::string letters(Tag<Array>) { return "a"; }
inline std::string letters(Tag<Function>) { return "F"; }
inline std::string letters(Tag<Wait>) { return "*"; }
inline std::string letters(Tag<sl_value>) { return "*"; }
template <class T> std::string letters(Tag<std::optional<T>>) { return "?" + letters(Tag<T>{}); }

template <class F> struct Signature : Signature<decltype(std::function{std::declval<F>()})> {};
template <class R, class... P> struct Signature<std::function<R(P...)>> {
    static std::string text() {
        std::string all = (std::string() + ... + letters(Tag<std::decay_t<P>>{}));
        if constexpr (!std::is_void_v<R>) {
            all += {':', letters(Tag<R>{}).back()};
        }
        return all;
    }

    template <class F> static Callback<sl_host_fn> wrap(F f) {
        return callback<sl_host_fn>(
            [f = std::move(f)](sl_machine *, sl_values arguments, sl_answer *answer) mutable {
                invoke(f, arguments.items, answer, std::index_sequence_for<P...>{});
            });
    }

    template <class F, size_t... I>
    static void invoke(F &f, [[maybe_unused]] const sl_value *arguments,
                       [[maybe_unused]] sl_answer *answer, std::index_sequence<I...>) {
        if constexpr (std::is_void_v<R>) {
            f(as<std::decay_t<P>>(arguments[I])...);
        } else {
            check(sl_answer_set(answer, value(f(as<std::decay_t<P>>(arguments[I])...))));
        }
    }
};

} // namespace detail

template <class F> bool Machine::bind(const char *name, F f) {
    return bind_with(sl_bind, name, std::move(f));
}

template <class F> bool Machine::bind_method(const char *name, F f) {
    return bind_with(sl_bind_method, name, std::move(f));
}

template <class F> void Machine::replace(const char *name, F f) {
    const std::string signature = detail::Signature<F>::text();
    const auto [function, user] = detail::Signature<F>::wrap(std::move(f));
    check(sl_override(handle_, name, signature.c_str(), function, user));
}

template <class Bind, class F> bool Machine::bind_with(Bind install, const char *name, F f) {
    const std::string signature = detail::Signature<F>::text();
    const auto [function, user] = detail::Signature<F>::wrap(std::move(f));
    bool is_used = false;
    return check(install(handle_, name, signature.c_str(), function, user, &is_used)), is_used;
}

} // namespace scriptlift

#endif
