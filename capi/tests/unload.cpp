// Has the statics of a Windows DLL destroyed while the library's threads are compiling: once as the
// DLL is unloaded, and once as the process ends. Neither may hang or crash.

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include <windows.h>

namespace {

HMODULE start_plugin(const char *path) {
    const HMODULE plugin = LoadLibraryA(path);
    if (plugin == nullptr) {
        std::printf("%s cannot be loaded\n", path);
        std::exit(1);
    }
    const auto address = reinterpret_cast<void (*)()>(GetProcAddress(plugin, "start_compiling"));
    const auto folder = std::filesystem::path(path).replace_extension("cache");
    std::filesystem::remove_all(folder);
    reinterpret_cast<void (*)(const char *)>(address)(folder.u8string().c_str());
    return plugin;
}

} // namespace

int main(int count, char **arguments) {
    if (count != 2) {
        return 2;
    }
    std::thread([] {
        Sleep(60000);
        std::puts("unloading the DLL has hung");
        std::fflush(stdout);
        TerminateProcess(GetCurrentProcess(), 1);
    }).detach();
    // The watchdog must have started before the loader's lock is taken.
    Sleep(100);
    FreeLibrary(start_plugin(arguments[1]));
    start_plugin(arguments[1]);
    return 0;
}
