// Crashes in a host function beneath a script's native frames. The process's own handler must be
// reached, and must be able to walk the stack up to main.
//
// The argument says where the native code comes from: `jit`, `loaded` or `linked`.

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>

#include <scriptlift.hpp>

#include "crash_pack.h"

#ifdef _WIN32
#include <windows.h>
#else
#include <unwind.h>
#endif

namespace {

/// The script's depth at the crash. At most eight of its calls share a native frame.
constexpr int32_t DEPTH = 200;
constexpr int FEWEST_NATIVE_FRAMES = DEPTH / 10;

/// The address in main to which play returns.
void *address_in_main;
/// The frames up to main from a host function that the script has called without recursion.
int shallow_frames;

#ifdef _WIN32

/// Counts the frames up to main, by unwind tables alone. Returns -1 if a frame has none.
int frames_up_to_main() {
    CONTEXT context;
    RtlCaptureContext(&context);
    for (int frames = 0;; frames++) {
        if (context.Rip == reinterpret_cast<DWORD64>(address_in_main)) {
            return frames;
        }
        DWORD64 base = 0;
        const PRUNTIME_FUNCTION entry = RtlLookupFunctionEntry(context.Rip, &base, nullptr);
        if (entry == nullptr) {
            return -1;
        }
        void *handler_data = nullptr;
        DWORD64 frame = 0;
        RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, context.Rip, entry, &context, &handler_data,
                         &frame, nullptr);
    }
}

#else

/// Counts the frames up to main, by unwind tables alone. Returns -1 if a frame has none.
int frames_up_to_main() {
    struct Walk {
        int frames = 0;
        bool has_reached_main = false;
    } walk;
    const auto visit = [](_Unwind_Context *context, void *state) {
        Walk &so_far = *static_cast<Walk *>(state);
        if (_Unwind_GetIP(context) == reinterpret_cast<_Unwind_Ptr>(address_in_main)) {
            so_far.has_reached_main = true;
            return _URC_END_OF_STACK;
        }
        so_far.frames += 1;
        return _URC_NO_REASON;
    };
    _Unwind_Backtrace(visit, &walk);
    return walk.has_reached_main ? walk.frames : -1;
}

#endif

[[noreturn]] void handle_crash() {
    const int frames = frames_up_to_main();
    std::printf("the handler is %d frames below main, and a shallow call was %d\n", frames,
                shallow_frames);
    std::fflush(stdout);
    std::_Exit(shallow_frames > 0 && frames > shallow_frames + FEWEST_NATIVE_FRAMES ? 0 : 1);
}

void install_handler() {
#ifdef _WIN32
    SetUnhandledExceptionFilter([](EXCEPTION_POINTERS *) -> LONG { handle_crash(); });
#else
    std::signal(SIGSEGV, [](int) { handle_crash(); });
#endif
}

scriptlift::Module load(const std::string &source) {
    using scriptlift::ObjectFile;
    const ObjectFile linked = ObjectFile::link(&crash_pack);
    const std::string file = linked.scripts().at(0).file;
    scriptlift::Config config;
    config.set(SL_ENGINE, source == "jit" ? SL_ENGINE_JIT : SL_ENGINE_INTERPRETER);
    if (source == "linked") {
        config.add(linked);
    } else if (source == "loaded") {
        const scriptlift::Module module(SL_DAEDALUS, file);
        config.add(ObjectFile::load(ObjectFile::Builder().add("crash", module).finish().file));
    }
    return {SL_DAEDALUS, file, config};
}

[[gnu::noinline]] void play(const std::string &source) {
    address_in_main = __builtin_return_address(0);
    scriptlift::Machine machine(load(source));
    // Frames that grow would leave native code, so they are grown first.
    machine.bind("host", [] {});
    machine.call("descend", DEPTH);

    machine.bind("host", [] { shallow_frames = frames_up_to_main(); });
    machine.call("descend", 0);
    install_handler();
    machine.bind("host", [] {
        volatile int *volatile nowhere = nullptr;
        *nowhere = 1;
    });
    machine.call("descend", DEPTH);
}

} // namespace

int main(int count, char **arguments) {
    play(count == 2 ? arguments[1] : "");
    std::puts("the host function has not crashed");
    return 1;
}
