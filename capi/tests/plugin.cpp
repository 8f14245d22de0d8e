// A Windows DLL that keeps a cache in a static, as a game's plugin might. unload.cpp loads it.

#include <optional>
#include <string>

#include <scriptlift.hpp>

namespace {

std::optional<scriptlift::ObjectFile::Cache> cache;

} // namespace

/// Starts the threads that fill a cache, and gives them more work than they can soon finish.
extern "C" __declspec(dllexport) void start_compiling(const char *folder) {
    std::string listing = ".format pxd\n";
    for (int number = 0; number < 3000; number++) {
        const std::string name = std::to_string(number);
        listing += ".function f" + name + " outputs=1\nldc_int " + name + "\nireturn\n";
    }
    cache.emplace(folder);
    const scriptlift::Module module(SL_PXD, scriptlift::assemble(listing),
                                    scriptlift::Config().set_cache(*cache));
}
