#include "harness.hpp"

#include <algorithm>
#include <cstdio>

#include <scriptlift.h>
#include <zenkit/Logger.hh>

namespace {

struct Test {
    const char *name;
    void (*run)();
};

std::vector<Test> &tests() {
    static std::vector<Test> all;
    return all;
}

int failures = 0;

const char *const WORLD_SYMBOLS =
    ".format daedalus | .class NPC | .int NPC.LEVEL member parent=NPC"
    "| .int NPC.GUILD member parent=NPC | .string NPC.NAME member parent=NPC"
    "| .int NPC.ATTRIBUTES member parent=NPC count=3 | .float NPC.SPEED member parent=NPC"
    "| .int NPC.MOOD member parent=NPC | .class WEAPON | .int WEAPON.VALUE member parent=WEAPON"
    "| .instance SELF parent=NPC | .instance OTHER parent=NPC | .prototype HUMAN parent=NPC"
    "| .instance SMITH const parent=HUMAN | .instance SWORD const parent=WEAPON"
    "| .string $NAME const values=\"Harad\" |";

// The variables have the address 0, so no code starts there.
const char *const WORLD_CODE =
    "| nop | HUMAN: pushi 3 | pushv NPC.LEVEL | movi | rsr"
    "| SMITH: bl HUMAN | pushv $NAME | pushv NPC.NAME | movs | pushi 1 | pushv NPC.GUILD | movi"
    "| gmovi SELF | pushi 40 | pushvv NPC.ATTRIBUTES 2 | movi | rsr"
    "| SWORD: pushi 250 | pushv WEAPON.VALUE | movi | rsr |";

} // namespace

bool add_test(const char *name, void (*test)()) {
    tests().push_back({name, test});
    return true;
}

void expect(bool holds, const char *what, const char *file, int line) {
    if (!holds) {
        std::fprintf(stderr, "%s:%d: expected %s\n", file, line, what);
        ++failures;
    }
}

const std::type_info &type_thrown(const std::function<void()> &function) {
    try {
        function();
    } catch (const std::exception &error) {
        return typeid(error);
    }
    return typeid(void);
}

std::string assemble(std::string listing) {
    std::replace(listing.begin(), listing.end(), '|', '\n');
    sl_bytes file{};
    if (sl_assemble({listing.data(), listing.size()}, &file) != SL_OK) {
        throw std::runtime_error(sl_last_error());
    }
    return std::string(file.data, file.size);
}

DaedalusScript load_file(const std::string &file) {
    DaedalusScript script;
    script.load(Read::from(reinterpret_cast<const std::byte *>(file.data()), file.size()).get());
    return script;
}

DaedalusVm make_vm(const std::string &symbols, const std::string &code, std::uint8_t flags) {
    DaedalusScript script = load_file(assemble(WORLD_SYMBOLS + symbols + WORLD_CODE + code));
    script.register_member("npc.level", &Npc::level);
    script.register_member("npc.guild", &Npc::guild);
    script.register_member("npc.name", &Npc::name);
    script.register_member("npc.attributes", &Npc::attributes);
    script.register_member("npc.speed", &Npc::speed);
    script.register_member("weapon.value", &Weapon::value);
    return DaedalusVm(std::move(script), flags);
}

Log::Log() {
    Logger::set(LogLevel::WARNING,
                [this](LogLevel, const char *, const char *line) { lines.emplace_back(line); });
}

Log::~Log() { Logger::set(LogLevel::WARNING, nullptr); }

int main() {
    for (const Test &test : tests()) {
        try {
            test.run();
        } catch (const std::exception &error) {
            std::fprintf(stderr, "%s has thrown: %s\n", test.name, error.what());
            ++failures;
        }
    }
    std::printf("%zu tests of the drop-in, %d failures\n", tests().size(), failures);
    return failures == 0 ? 0 : 1;
}
