// Ownership of the handles that the library makes.

#ifndef SCRIPTLIFT_SHARED_HANDLE_HPP
#define SCRIPTLIFT_SHARED_HANDLE_HPP

#include <memory>

#include "error.hpp"

namespace scriptlift::detail {

/// A handle that its copies share, and that the last of them frees.
template <class T, auto Free> class Shared {
public:
    /// Lends the handle to a function of scriptlift.h.
    operator T *() const noexcept { return handle_.get(); }

protected:
    /// `make` is given the place for the handle, and returns a status.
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
