// What a host may do to the library: change its floating-point mode, give it little stack, call it
// as the process ends, and call it back.

#include "needs.hpp"

#include <atomic>
#include <cfenv>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <thread>

#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#include <ucontext.h>
#endif

namespace {

const char *const CALLS_BACK =
    ".format daedalus | .func BACK const external | .func F const | F: be BACK | rsr";

#ifdef _WIN32

void on_thread_with_stack(size_t bytes, std::function<void()> work) {
    const auto start = [](void *function) -> DWORD {
        (*static_cast<std::function<void()> *>(function))();
        return 0;
    };
    const HANDLE thread =
        CreateThread(nullptr, bytes, start, &work, STACK_SIZE_PARAM_IS_A_RESERVATION, nullptr);
    EXPECT(thread != nullptr);
    WaitForSingleObject(thread, INFINITE);
    CloseHandle(thread);
}

void on_fiber_with_stack(size_t bytes, void (*work)()) {
    static void *caller;
    static void (*current_work)();
    current_work = work;
    caller = ConvertThreadToFiber(nullptr);
    const auto start = [](void *) {
        current_work();
        SwitchToFiber(caller);
    };
    void *fiber = CreateFiberEx(0, bytes, 0, start, nullptr);
    SwitchToFiber(fiber);
    DeleteFiber(fiber);
    ConvertFiberToThread();
}

#else

void on_thread_with_stack(size_t bytes, std::function<void()> work) {
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, bytes);
    pthread_t thread;
    const auto start = [](void *function) -> void * {
        (*static_cast<std::function<void()> *>(function))();
        return nullptr;
    };
    EXPECT(pthread_create(&thread, &attributes, start, &work) == 0);
    pthread_join(thread, nullptr);
    pthread_attr_destroy(&attributes);
}

void on_fiber_with_stack(size_t bytes, void (*work)()) {
    std::vector<char> stack(bytes);
    ucontext_t caller, fiber;
    getcontext(&fiber);
    fiber.uc_stack.ss_sp = stack.data();
    fiber.uc_stack.ss_size = stack.size();
    fiber.uc_link = &caller;
    makecontext(&fiber, work, 0);
    swapcontext(&caller, &fiber);
}

#endif

/// Has BACK call F again without end. Gives the number of levels, and the kind of the innermost
/// fault.
std::pair<int, std::string> nest(Machine &machine) {
    int levels = 0;
    std::string kind;
    const uint32_t f = machine.module().symbol("F");
    machine.bind("BACK", [&] {
        levels += 1;
        if (sl_daedalus_call(machine, f, {}, nullptr) == SL_ERROR_FAULT) {
            kind = view(sl_last_fault()->kind);
        }
    });
    machine.call("F");
    return {levels, kind};
}

/// Saves a machine, and reads an error and text that it was given earlier, in its destructor.
struct SavesAtItsEnd {
    Machine machine;
    std::string expected = machine.save();
    sl_bytes given = {};

    explicit SavesAtItsEnd(const Module &module) : machine(module) {}

    ~SavesAtItsEnd() {
        const bool has_lasted = !given.data || view(given) == expected;
        const bool has_error =
            sl_restore(machine, bytes("junk")) == SL_ERROR_SAVE && *sl_last_error();
        if (!has_lasted || !has_error || machine.save() != expected) {
            std::puts("the library does not work in a destructor");
            std::fflush(stdout);
            std::_Exit(1);
        }
    }
};

#ifdef _WIN32

// MinGW's GCC frees a thread-local before it calls the destructor. So this does as Microsoft's
// runtime does, and destroys the object in a callback that comes after the library's.
std::atomic<SavesAtItsEnd *> ending_game;
std::atomic<DWORD> ending_thread;

void NTAPI end_thread(void *, DWORD reason, void *) {
    if (reason == DLL_THREAD_DETACH && ending_thread == GetCurrentThreadId()) {
        delete ending_game.exchange(nullptr);
    }
}
[[gnu::section(".CRT$XLY"), gnu::used]] const PIMAGE_TLS_CALLBACK END_THREAD = end_thread;

SavesAtItsEnd &until_thread_ends(const Module &module) {
    ending_thread = GetCurrentThreadId();
    ending_game = new SavesAtItsEnd(module);
    return *ending_game;
}

#else

SavesAtItsEnd &until_thread_ends(const Module &module) {
    thread_local SavesAtItsEnd game(module);
    return game;
}

#endif

} // namespace

TEST(the_library_works_as_a_thread_or_the_process_ends) {
    const Module module = engine.load(SL_DAEDALUS, CALLS_BACK);
    std::thread([&] {
        SavesAtItsEnd &game = until_thread_ends(module);
        check(sl_save(game.machine, &game.given));
    }).join();
#ifdef _WIN32
    EXPECT(ending_game == nullptr);
#endif
    static SavesAtItsEnd game(module);
}

TEST(a_callback_has_the_hosts_rounding_and_may_change_it) {
    Machine machine(engine.load(SL_PATHOLOGIC, R"(.format pathologic | .entry main | .task
        main: PushI 16777217 | Func See s1 | Func See s1 | Func See s1 | Return 1)"));
    std::vector<int> modes;
    std::vector<float> floats;
    machine.bind("See", [&](float number) {
        floats.push_back(number);
        modes.push_back(std::fegetround());
        std::fesetround(modes.size() == 1 ? FE_UPWARD : FE_DOWNWARD);
    });
    uint64_t instance = 0;
    check(sl_pathologic_spawn(machine, &instance));
    const sl_status status = sl_pathologic_run(machine, instance, 0, nullptr);
    modes.push_back(std::fegetround());
    std::fesetround(FE_TONEAREST);
    check(status);
    EXPECT(modes == std::vector<int>{FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_DOWNWARD});
    EXPECT(floats == std::vector<float>(3, 16777216.0f));
}

TEST(nested_calls_on_a_small_thread_end_in_a_fault) {
    Machine machine(engine.load(SL_DAEDALUS, CALLS_BACK));
    std::pair<int, std::string> nested;
    on_thread_with_stack(128 << 10, [&] { nested = nest(machine); });
    EXPECT(nested.first >= 4 && nested.first < 64 && nested.second == "nesting");
    static const int levels_in_first_engine = nested.first;
    EXPECT(nested.first == levels_in_first_engine);
}

TEST(a_fiber_nests_up_to_the_limit) {
    static Machine *machine;
    static std::pair<int, std::string> nested;
    Machine own(engine.load(SL_DAEDALUS, CALLS_BACK));
    machine = &own;
    on_fiber_with_stack(2 << 20, [] { nested = nest(*machine); });
    EXPECT(nested == std::pair<int, std::string>(64, "nesting"));
}

TEST(a_linker_copies_its_paths_and_refuses_its_own_callback) {
    char second[] = "second";
    sl_gsc_linker *linker = nullptr;
    std::string asked;
    const auto [supply, user] = callback<sl_gsc_supply_fn>([&](sl_bytes path, sl_answer *answer) {
        asked += std::string(view(path)) + " ";
        std::strcpy(second, "change");
        sl_module *module = nullptr;
        EXPECT(sl_gsc_link(linker, nullptr, {}, &module) == SL_ERROR_BUSY);
        sl_gsc_linker_free(linker);
        check(sl_answer_set(answer,
                            value(assemble(".format gsc\n.function main\nCheckClearParams\nEnd"))));
    });
    check(sl_gsc_linker_new(nullptr, supply, user, false, &linker));
    const sl_string paths[] = {"first", second};
    Module::from([&](sl_module **made) { return sl_gsc_link(linker, nullptr, {paths, 2}, made); });
    sl_gsc_linker_free(linker);
    EXPECT(asked == "first second ");
}

TEST(a_builder_copies_its_name_and_refuses_its_own_callback) {
    if (!engine.is_native) {
        return;
    }
    const Module module(SL_PXD,
                        assemble(".format pxd\n.function f\nreturn\n.function g\nnop\nreturn"));
    char name[] = "original";
    int calls = 0;
    sl_builder *builder = nullptr;
    check(sl_builder_new(nullptr, &builder));
    const auto [progress, user] = callback<sl_progress_fn>([&] {
        calls += 1;
        std::strcpy(name, "replaced");
        EXPECT(sl_builder_add(builder, "inner", module, nullptr, {}) == SL_ERROR_BUSY);
        EXPECT(sl_builder_embed(builder, "inner", {}) == SL_ERROR_BUSY);
        EXPECT(sl_builder_finish(builder, nullptr) == SL_ERROR_BUSY);
        sl_builder_free(builder);
    });
    check(sl_builder_add(builder, name, module, progress, user));
    sl_pack pack;
    check(sl_builder_finish(builder, &pack));
    EXPECT(calls > 0 && pack.compiled == 2);
    EXPECT(view(pack.file).find("original") != std::string_view::npos);
    EXPECT(view(pack.file).find("replaced") == std::string_view::npos);
}

TEST(pathologic_objects_outlast_a_failed_translation_and_go_with_their_machine) {
    int held = 0;
    {
        Machine machine(engine.load(
            SL_PATHOLOGIC,
            ".format pathologic | .global object owner | .entry main | .task | main: Return 0"));
        machine.on(sl_pathologic_count_objects, [&](uint64_t, int32_t change) { held += change; });
        uint64_t instance = 0;
        check(sl_pathologic_spawn(machine, &instance));
        check(sl_pathologic_set_global(machine, instance, "owner", value(Object{100})));
        const std::string save = machine.save();

        const sl_pathologic_id_fn fails = [](void *, uint64_t, uint64_t *) {
            return sl_fail("no such id");
        };
        EXPECT(sl_pathologic_save_with_ids(machine, fails, {}, nullptr) == SL_ERROR_HOST);
        EXPECT(sl_pathologic_restore_with_ids(machine, bytes(save), fails, {}) == SL_ERROR_HOST);
        EXPECT(std::string(sl_last_error()) == "no such id");
        EXPECT(machine.save() == save && held == 1);
    }
    EXPECT(held == 0);
}
