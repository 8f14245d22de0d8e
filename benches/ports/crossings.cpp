#include "crossings.hpp"

#include <algorithm>
#include <chrono>
#include <cstdio>

#include <scriptlift.hpp>

namespace ports {
namespace {

using scriptlift::Function;
using scriptlift::Object;

const char *const DECLARATIONS = R"(.format daedalus 1
    .class C_NPC count=1
    .string C_NPC.NAME member parent=C_NPC
    .instance SELF parent=C_NPC
    .instance GUARD const parent=C_NPC
    .int REMAINING
    .int SUM
    .string TEXT
    .func ADD const external returns=int count=2
    .int ADD.A
    .int ADD.B
    .func UNBOUND const external
    .func NOTHING const
    .func LOOP const
    .func EXTERNAL const
    .func DEFAULT const
    .func NAME const
    GUARD: rsr
    NOTHING: rsr
)";

/// Returns the listing of a function that runs `body` until REMAINING is 0.
std::string loop(const std::string &name, const std::string &body) {
    return name + ": pushv REMAINING\n bz " + name + "_DONE\n" + body +
           "\n pushi 1\n pushv REMAINING\n submovi\n b " + name + "\n" + name + "_DONE: rsr\n";
}

scriptlift::Module load() {
    const std::string listing =
        DECLARATIONS + loop("LOOP", "") +
        loop("EXTERNAL", "pushv SUM\n pushi 1\n be ADD\n pushv SUM\n movi") +
        loop("DEFAULT", "be UNBOUND") +
        loop("NAME", "gmovi SELF\n pushv C_NPC.NAME\n pushv TEXT\n movs");
    scriptlift::Config config;
    config.set(SL_ENGINE, SL_ENGINE_JIT);
    return {SL_DAEDALUS, scriptlift::assemble(listing), config};
}

struct Npc {
    std::string name;
};

class Crossings {
public:
    Crossings() : machine_(load()) {
        machine_.set_limit(SL_LIMIT_BUDGET, SL_UNLIMITED);
        machine_.bind_class("C_NPC", scriptlift::Layout<Npc>().field("name", &Npc::name));
        machine_.bind("Add", [](int32_t a, int32_t b) { return a + b; });
        machine_.bind_default([this](const sl_call &) { default_calls_ += 1; });
        const uint32_t guard = machine_.module().symbol("GUARD");
        machine_.set(machine_.variable("SELF"), machine_.create(guard, guard_));
        thief_object_ = machine_.create(guard, thief_);
    }

    /// Makes a crossing `count` times, and throws unless it has had its effect.
    void repeat(const std::string &name, int32_t count) {
        if (name == "loop") {
            run_loop("LOOP", count);
        } else if (name == "external") {
            machine_.set(machine_.variable("SUM"), 0);
            run_loop("EXTERNAL", count);
            expect(machine_.get<int32_t>(machine_.variable("SUM")) == count);
        } else if (name == "default") {
            default_calls_ = 0;
            run_loop("DEFAULT", count);
            expect(default_calls_ == count);
        } else if (name == "name") {
            run_loop("NAME", count);
            expect(machine_.get<std::string>(machine_.variable("TEXT")) == guard_.name);
        } else if (name == "call") {
            call_empty_function(count);
        } else if (name == "self") {
            swap_self(count);
        } else {
            throw std::invalid_argument("there is no crossing named " + name);
        }
    }

private:
    static void expect(bool holds) {
        if (!holds) {
            throw std::logic_error("the crossing has given a wrong result");
        }
    }

    void run_loop(const char *function, int32_t count) {
        machine_.set(machine_.variable("REMAINING"), count);
        machine_.call(function);
    }

    void call_empty_function(int32_t count) {
        const Function nothing{machine_.module().symbol("NOTHING")};
        for (int32_t done = 0; done < count; done++) {
            machine_.call(nothing);
        }
    }

    void swap_self(int32_t count) {
        const sl_variable self = machine_.variable("SELF");
        for (int32_t done = 0; done < count; done++) {
            const auto before = machine_.get<Object>(self);
            machine_.set(self, thief_object_);
            machine_.set(self, before);
        }
        expect(machine_.struct_of<Npc>(machine_.get<Object>(self)) == &guard_);
    }

    Npc guard_{"Gate guard of the old camp"};
    Npc thief_{"Thief"};
    Object thief_object_;
    int32_t default_calls_ = 0;
    scriptlift::Machine machine_;
};

/// Returns the nanoseconds of one crossing, in the fastest of a few rounds.
double nanoseconds(Crossings &crossings, const std::string &name) {
    constexpr int32_t COUNT = 200000;
    std::chrono::duration<double, std::nano> best = std::chrono::hours(1);
    for (int round = 0; round < 7; round++) {
        const auto start = std::chrono::steady_clock::now();
        crossings.repeat(name, COUNT);
        best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
    }
    return best.count() / COUNT;
}

} // namespace

void time_crossings() {
    Crossings crossings;
    std::printf("| crossing | ns |\n|---|--:|\n");
    for (const char *name : {"loop", "external", "default", "name", "call", "self"}) {
        std::printf("| %s | %.1f |\n", name, nanoseconds(crossings, name));
    }
}

void repeat_crossing(const std::string &name, int32_t count) { Crossings().repeat(name, count); }

} // namespace ports
