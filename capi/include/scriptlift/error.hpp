// The library's exceptions, and the wrapper that lets a C++ callback throw without unwinding
// through the library.

#ifndef SCRIPTLIFT_ERROR_HPP
#define SCRIPTLIFT_ERROR_HPP

#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>

#include "diagnostics.hpp"

namespace scriptlift {

/// The exception for a call of the library that has failed. If the cause is a script's fault, the
/// message includes the script's stack trace.
class Error : public std::runtime_error {
public:
    Error(sl_status status, const char *message) : std::runtime_error(message), status_(status) {}
    Error(const char *message, diagnostics::Fault fault)
        : std::runtime_error(message), status_(SL_ERROR_FAULT),
          fault_(std::make_shared<diagnostics::Fault>(std::move(fault))) {}

    /// Returns the kind of error, as one of the SL_ERROR_ codes.
    sl_status status() const noexcept { return status_; }

    /// Returns the script's fault, or null if the error has another cause.
    const diagnostics::Fault *fault() const noexcept { return fault_.get(); }

private:
    sl_status status_;
    /// The fault is shared so that copying the exception cannot throw.
    std::shared_ptr<const diagnostics::Fault> fault_;
};

/// The exception that a host function throws in order to cause a fault in the calling script. The
/// machine's error policy then decides whether the script goes on.
class HostError : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

namespace detail {

/// Returns this thread's slot for an exception that a callback has thrown. The exception waits
/// there while the library returns, and is then thrown again.
inline std::exception_ptr &in_flight() {
    // The union keeps the pointer from being destroyed. MinGW's GCC frees a thread-local before it
    // calls the destructor, and the pointer is empty by then anyway.
    union Undestroyed {
        std::exception_ptr exception;
        Undestroyed() : exception() {}
        ~Undestroyed() {}
    };
    static thread_local Undestroyed slot;
    return slot.exception;
}

/// Adapts a C++ callable to the C callback type `Fn`, and turns its exceptions into statuses.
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

/// Throws the exception that a callback has thrown, or else the thread's latest error.
[[noreturn]] inline void throw_error(sl_status status) {
    if (status == SL_ERROR_ABORTED && in_flight()) {
        std::rethrow_exception(std::exchange(in_flight(), nullptr));
    }
    const sl_fault *fault = sl_last_fault();
    if (status == SL_ERROR_FAULT && fault) {
        throw Error(sl_last_error(), diagnostics::Fault::copy(*fault));
    }
    throw Error(status, sl_last_error());
}

/// Returns false for SL_ERROR_NOT_FOUND and true for SL_OK, and throws any other error.
inline bool was_found(sl_status status) {
    if (status != SL_OK && status != SL_ERROR_NOT_FOUND) {
        throw_error(status);
    }
    return status == SL_OK;
}

} // namespace detail

/// Throws the library's latest error, or a callback's own exception, unless the status is SL_OK.
inline void check(sl_status status) {
    if (status != SL_OK) {
        detail::throw_error(status);
    }
}

/// The function pointer and the user data with which a C function takes a callback. Pass them to
/// the library exactly once, since it takes ownership of the user data.
template <class Fn> struct Callback {
    Fn function;
    sl_user user;
};

/// Wraps `f` as a C callback of the type `Fn`, such as sl_raw_fn. `f` takes all the parameters of
/// `Fn` except the first, which is the user data.
template <class Fn, class F> Callback<Fn> callback(F f) {
    const auto release = [](void *user) { delete static_cast<F *>(user); };
    return {&detail::Trampoline<Fn>::template call<F>, sl_user{new F(std::move(f)), release}};
}

} // namespace scriptlift

#endif
