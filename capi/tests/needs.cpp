// Runs every test in every engine that the library has.

#include "needs.hpp"

#include <algorithm>
#include <cstdio>

namespace {

std::vector<std::pair<const char *, Test>> &tests() {
    static std::vector<std::pair<const char *, Test>> all;
    return all;
}

ObjectFile compile(const Module &module) {
    return ObjectFile::load(ObjectFile::Builder().add("test", module).finish().file);
}

} // namespace

Module Engine::load(sl_vm vm, std::string listing) const {
    std::replace(listing.begin(), listing.end(), '|', '\n');
    const std::string file = assemble(listing), engine = name;
    Config config;
    if (engine == "auto") {
        config.set(SL_HOT_THRESHOLD, 2).set(SL_BACKGROUND, 0);
    } else {
        config.set(SL_ENGINE, engine == "jit" ? SL_ENGINE_JIT : SL_ENGINE_INTERPRETER);
    }
    if (engine == "aot") {
        config.add(compile(Module(vm, file)));
    }
    return Module(vm, file, config);
}

bool add_test(const char *name, Test test) {
    tests().emplace_back(name, test);
    return true;
}

void expect(bool holds, const char *what, int line) {
    if (!holds) {
        throw std::logic_error("line " + std::to_string(line) + ": " + what);
    }
}

std::string sites(sl_trace trace) {
    std::string all;
    for (const sl_frame &frame : to_vector(trace)) {
        all += (all.empty() ? "" : " ") + std::string(view(frame.function)) + "@" +
               std::to_string(frame.position);
    }
    return all;
}

uint64_t native_instructions(const Machine &machine) { return machine.stats().native_instructions; }

int main() {
    const bool has_compiler =
        sl_config_set(Config(), SL_ENGINE, SL_ENGINE_JIT) != SL_ERROR_UNSUPPORTED;
    std::vector<Engine> engines = {{"interp", false}, {"auto", has_compiler}};
    if (has_compiler) {
        engines.insert(engines.end(), {{"jit", true}, {"aot", true}});
    }
    int failures = 0;
    for (const auto &[name, test] : tests()) {
        for (const Engine &engine : engines) {
            try {
                test(engine);
            } catch (const std::exception &error) {
                std::printf("%s, %s: %s\n", name, engine.name, error.what());
                failures += 1;
            }
        }
    }
    std::printf("%zu tests in %zu engines, %d failures\n", tests().size(), engines.size(),
                failures);
    return failures > 0;
}
