// Ownership of the handles that the library makes.

#ifndef SCRIPTLIFT_SHARED_HANDLE_HPP
#define SCRIPTLIFT_SHARED_HANDLE_HPP

#include <memory>

#include "error.hpp"

namespace scriptlift::detail {

/// Owns a C handle. Copies share the handle, and the last of them frees it with `Free`.
template <class T, auto Free> class Shared {
public:
    /// Converts to the C handle, for a function of scriptlift.h. This object still owns the handle.
    operator T *() const noexcept { return handle_.get(); }

protected:
    /// Creates the handle by calling `make(T **)`, and throws unless that returns SL_OK.
    template <class Make> explicit Shared(Make make) {
        T *made = nullptr;
        check(make(&made));
        handle_.reset(made, Free);
    }

private:
    std::shared_ptr<T> handle_;
};

} // namespace scriptlift::detail

#endif
