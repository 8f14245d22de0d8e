#include "allocations.hpp"

#include <cerrno>
#include <cstdlib>

#ifdef __GLIBC__

namespace {

thread_local uint64_t count = 0;

} // namespace

// A program's own definitions come before glibc's, which it exports under these names too.
extern "C" {

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t items, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size) noexcept {
    count += 1;
    return __libc_malloc(size);
}

void *calloc(size_t items, size_t size) noexcept {
    count += 1;
    return __libc_calloc(items, size);
}

void *realloc(void *block, size_t size) noexcept {
    count += 1;
    return __libc_realloc(block, size);
}

void *aligned_alloc(size_t alignment, size_t size) noexcept {
    count += 1;
    return __libc_memalign(alignment, size);
}

int posix_memalign(void **block, size_t alignment, size_t size) noexcept {
    *block = aligned_alloc(alignment, size);
    return *block ? 0 : ENOMEM;
}

} // extern "C"

std::optional<uint64_t> ports::allocations_so_far() { return count; }

#else

std::optional<uint64_t> ports::allocations_so_far() { return std::nullopt; }

#endif
