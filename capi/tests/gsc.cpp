// A Black Ops 2 port's needs: dvars, and the order in which imports are linked.

#include "needs.hpp"

namespace {

sl_value run(const Module &module, const Machine &machine, const char *name) {
    uint64_t function = 0;
    sl_gsc_status status;
    sl_value result{};
    check(sl_gsc_function(module, name, &function));
    check(sl_gsc_get_status(machine, &status));
    check(sl_gsc_start(machine, function, status.level, {}, &result));
    return result;
}

} // namespace

TEST(the_host_reads_and_writes_dvars) {
    const Module module = engine.load(SL_GSC, R"(.format gsc
        .function main | CheckClearParams
        PreScriptCall | GetIString MP_FOO | GetString reason | ScriptFunctionCall setdvar 2 | DecTop
        GetString players | GetDvarInt | Return)");
    const Machine machine(module);
    sl_value reason{};
    check(sl_gsc_get_dvar(machine, "reason", &reason));
    EXPECT(reason.type == SL_VOID);
    check(sl_gsc_set_dvar(machine, "PLAYERS", bytes("12")));
    EXPECT(run(module, machine, "main").integer == 12);
    check(sl_gsc_get_dvar(machine, "Reason", &reason));
    EXPECT(reason.type == SL_TEXT && view(reason.text) == "MP_FOO");
}

TEST(the_host_chooses_the_builtins_that_come_first) {
    const auto [supply, user] = callback<sl_gsc_supply_fn>([](sl_bytes, sl_answer *answer) {
        const char *listing = ".format gsc\n"
                              ".function main\nCheckClearParams\n"
                              "PreScriptCall\nScriptFunctionCall spawn 0\nReturn\n"
                              ".function spawn\nCheckClearParams\nGetByte 1\nReturn";
        check(sl_answer_set(answer, value(assemble(listing))));
    });
    sl_gsc_linker *linker = nullptr;
    check(sl_gsc_linker_new(nullptr, supply, user, false, &linker));
    const std::unique_ptr<sl_gsc_linker, void (*)(sl_gsc_linker *)> owner(linker,
                                                                          sl_gsc_linker_free);
    const sl_string path = "test", name = "Spawn";
    for (const int32_t expected : {1, 2}) {
        const Module module = Module::from([&](sl_module **made) {
            return sl_gsc_link(linker, nullptr, {&path, 1}, made);
        });
        Machine machine(module);
        machine.bind("spawn", [] { return int32_t{2}; });
        EXPECT(run(module, machine, "main").integer == expected);

        sl_texts shadowings;
        check(sl_gsc_shadowings(module, &shadowings));
        EXPECT(shadowings.count == static_cast<size_t>(expected - 1));
        check(sl_gsc_linker_set_builtins_first(linker, {&name, 1}));
    }
}
