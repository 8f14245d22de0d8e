// What the tests of a port's needs share.

#include <initializer_list>
#include <string>

#include <scriptlift.hpp>

using namespace scriptlift;

/// Loads listings, in which `|` also ends a line, for one engine.
struct Engine {
    const char *name;
    bool is_native;
    Module load(sl_vm vm, std::string listing) const;
};

using Test = void (*)(const Engine &);
bool add_test(const char *name, Test test);
void expect(bool holds, const char *what, int line);

#define TEST(name)                                                                                 \
    static void name(const Engine &);                                                              \
    static const bool name##_is_added = add_test(#name, name);                                     \
    static void name([[maybe_unused]] const Engine &engine)
#define EXPECT(...) expect((__VA_ARGS__), #__VA_ARGS__, __LINE__)

/// The status of the Error that `f` throws.
template <class F> sl_status status_of(F f) {
    try {
        f();
        return SL_OK;
    } catch (const Error &error) {
        return error.status();
    }
}

/// A stack trace as `name@position`, newest first.
std::string sites(sl_trace trace);
uint64_t native_instructions(const Machine &machine);
