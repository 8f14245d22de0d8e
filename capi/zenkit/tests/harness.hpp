// What the drop-in's tests share. All but those in differences.cpp hold for ZenKit's own VM too.
#pragma once

#include <string>
#include <vector>

#include <zenkit/DaedalusVm.hh>

using namespace zenkit;

bool add_test(const char *name, void (*test)());
void expect(bool holds, const char *what, const char *file, int line);

#define TEST(name)                                                                                 \
    static void name();                                                                            \
    static const bool name##_is_added = add_test(#name, name);                                     \
    static void name()
#define EXPECT(...) expect((__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

/// Expects a statement to throw exactly this type.
#define EXPECT_THROWS(Type, ...)                                                                   \
    expect(type_thrown([&] { (void)(__VA_ARGS__); }) == typeid(Type),                              \
           #__VA_ARGS__ " throws " #Type, __FILE__, __LINE__)

/// The type of the exception that a function throws, or else that of void.
const std::type_info &type_thrown(const std::function<void()> &function);

/// The file for a listing in which `|` also ends a line.
std::string assemble(std::string listing);

DaedalusScript load_file(const std::string &file);

struct Npc : DaedalusInstance {
    enum class Guild : std::int32_t { none, smith };

    std::int32_t level = 0;
    Guild guild = Guild::none;
    std::string name;
    std::int32_t attributes[4] = {};
    float speed = 0;
};

struct Weapon : DaedalusInstance {
    std::int32_t value = 0;
};

/// Makes a VM of a listing, after symbols for the classes NPC and WEAPON, `SELF`, `OTHER`, and the
/// instances `SMITH` and `SWORD`. NPC.MOOD is not registered.
DaedalusVm make_vm(const std::string &symbols, const std::string &code, std::uint8_t flags = 0);

/// Collects what is written to ZenKit's log while it lives.
struct Log {
    Log();
    ~Log();

    std::vector<std::string> lines;
};
