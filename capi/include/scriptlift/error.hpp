// Errors, and callbacks that may throw.

#ifndef SCRIPTLIFT_ERROR_HPP
#define SCRIPTLIFT_ERROR_HPP

#include <exception>
#include <stdexcept>
#include <utility>

#include "../scriptlift.h"

namespace scriptlift {

/// A call has failed. For a script's fault, the message has the stack trace.
class Error : public std::runtime_error {
public:
    Error(sl_status status, const char *message) : std::runtime_error(message), status_(status) {}
    sl_status status() const noexcept { return status_; }

private:
    sl_status status_;
};

/// Thrown by a host function, it is a fault of the calling script, and the error policy decides.
class HostError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

namespace detail {

/// The exception that is on its way past the library's frames.
inline std::exception_ptr &in_flight() {
    static thread_local std::exception_ptr exception;
    return exception;
}

template <class Fn> struct Trampoline;
template <class... Arguments> struct Trampoline<sl_status (*)(void *, Arguments...)> {
    template <class F> static sl_status call(void *user, Arguments... arguments) noexcept {
        try {
            (*static_cast<F *>(user))(arguments...);
            return SL_OK;
        } catch (const HostError &error) {
            return sl_fail(error.what());
        } catch (...) {
            in_flight() = std::current_exception();
            return SL_ERROR_ABORTED;
        }
    }
};

} // namespace detail

/// Throws unless the status is SL_OK.
inline void check(sl_status status) {
    if (status == SL_ERROR_ABORTED && detail::in_flight()) {
        std::rethrow_exception(std::exchange(detail::in_flight(), nullptr));
    }
    if (status != SL_OK) {
        throw Error(status, sl_last_error());
    }
}

/// The two arguments by which C takes a callback. Pass them on exactly once.
template <class Fn> struct Callback {
    Fn function;
    sl_user user;
};

/// Makes a callback of the type `Fn`, such as sl_raw_fn. `f` takes all its parameters but the
/// first.
template <class Fn, class F> Callback<Fn> callback(F f) {
    const auto release = [](void *user) { delete static_cast<F *>(user); };
    return {&detail::Trampoline<Fn>::template call<F>, sl_user{new F(std::move(f)), release}};
}

} // namespace scriptlift

#endif
