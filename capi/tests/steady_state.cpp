// A warm machine allocates nothing for what a port does in every frame.

#include "allocations.hpp"
#include "needs.hpp"

namespace {

/// Text that is too long for any small-string buffer.
const std::string LONG_TEXT(100, 'x');

/// The allocations of 100 calls of `f`, after enough calls to have it compiled and its buffers
/// grown.
template <class F> uint64_t allocations_of(F f) {
    for (int round = 0; round < 5000; round++) {
        f();
    }
    const uint64_t before = ports::allocations_so_far().value();
    for (int round = 0; round < 100; round++) {
        f();
    }
    return ports::allocations_so_far().value() - before;
}

} // namespace

TEST(the_librarys_allocations_are_counted) {
    EXPECT(allocations_of([] { Config(); }) >= 200);
}

TEST(gsc_allocates_nothing_at_the_boundary) {
    vms::gsc::Machine machine(engine.load(SL_GSC, R"(.format gsc
        .function call params=1 | SafeCreateLocalVariables text
        PreScriptCall | EvalLocalVariableCached text | ScriptFunctionCall echo 1 | Return
        .function unbound | CheckClearParams | PreScriptCall | GetString "perk" | GetSelf | ScriptMethodCall hasperk 1 | Return
        .function rename | CheckClearParams
        GetSelfObject | EvalFieldVariable name | GetSelfObject | EvalFieldVariableRef name | SetVariableField | End
        .function listen | CheckClearParams | again: GetString "go" | GetSelf | WaitTill | ClearParams | Jump again)"));
    const Object player = machine.new_entity(0);
    machine.bind("echo", [](std::string_view text) { return text; });
    machine.bind_default([](const sl_call &) {});
    machine.bind_field(
        "name", [](uint64_t) { return std::string_view(LONG_TEXT); },
        [](uint64_t, const sl_value &) {});
    const auto function = [&](const char *name) {
        return vms::gsc::function(machine.module(), name);
    };
    const Function call = function("call"), unbound = function("unbound"),
                   rename = function("rename");
    machine.start("listen", player);

    EXPECT(allocations_of([&] { machine.start<std::string_view>(call, player, LONG_TEXT); }) == 0);
    EXPECT(allocations_of([&] { machine.start(unbound, player); }) == 0);
    EXPECT(allocations_of([&] { machine.start(rename, player); }) == 0);
    EXPECT(allocations_of([&] {
               machine.set_field(player, "weapon", LONG_TEXT);
               machine.field<std::string_view>(player, "weapon");
           }) == 0);
    EXPECT(allocations_of([&] {
               machine.notify(player, "go", LONG_TEXT);
               machine.tick();
           }) == 0);
    EXPECT(machine.status().errors == 0);
}

TEST(daedalus_allocates_nothing_at_the_boundary) {
    struct Npc {
        std::string name = LONG_TEXT;
    } guard;
    Machine machine(engine.load(SL_DAEDALUS, R"(.format daedalus
        .class NPC count=1 | .string NPC.NAME member parent=NPC | .instance SELF parent=NPC | .string TEXT
        .func ECHO const external returns=string count=2 | .instance ECHO.WHO | .string ECHO.TEXT
        .func MISSING const external count=1 | .string MISSING.TEXT
        .func CALL const returns=string count=1 | .string CALL.TEXT | .func UNBOUND const | .func RENAME const
        CALL: pushv CALL.TEXT | movs | pushvi SELF | pushv CALL.TEXT | be ECHO | rsr
        UNBOUND: pushv TEXT | be MISSING | rsr
        RENAME: gmovi SELF | pushv NPC.NAME | pushv TEXT | movs | pushv TEXT | pushv NPC.NAME | movs | rsr)"));
    const Module &module = machine.module();
    machine.bind_class("Npc", Layout<Npc>().field("name", &Npc::name));
    machine.bind("Echo", [&](Object who, std::string_view text) {
        return machine.struct_of<Npc>(who) ? text : "";
    });
    machine.bind_default([](const sl_call &) {});
    const sl_variable self = machine.variable("Self"), text = machine.variable("Text");
    machine.set(self, machine.create(module.symbol("Npc"), guard));
    const Function call{module.symbol("Call")}, unbound{module.symbol("Unbound")},
        rename{module.symbol("Rename")};

    EXPECT(allocations_of([&] { machine.call<std::string_view>(call, LONG_TEXT); }) == 0);
    EXPECT(allocations_of([&] { machine.call(rename); }) == 0);
    EXPECT(allocations_of([&] { machine.call(unbound); }) == 0);
    EXPECT(allocations_of([&] {
               machine.set(self, machine.get<Object>(self));
               machine.set(text, LONG_TEXT);
               machine.get<std::string_view>(text);
           }) == 0);
}

TEST(pxd_allocates_nothing_for_ints) {
    vms::pxd::Machine machine(engine.load(SL_PXD, R"(.format pxd
        .function relay inputs=1 outputs=1 | iload 1 | call echo | ireturn
        .program tick | again: ldc_string "lamp" | iconst_0 | iconst_1 | setint_light | iconst_1 | sleep | goto again)"));
    machine.bind("echo", [](int32_t number) { return number; });
    machine.on_setint([](vms::pxd::Target, std::string_view, int32_t, int32_t) {});
    uint64_t now = 0;
    EXPECT(allocations_of([&] { machine.call<int32_t>("relay", 1); }) == 0);
    EXPECT(allocations_of([&] { machine.run_frame(++now); }) == 0 &&
           machine.instances().size() == 1);
}

TEST(i76_allocates_nothing_at_the_boundary) {
    vms::i76::Machine machine(engine.load(SL_I76, R"(.format i76 | .cells 0 | .machine main 0
        main: ARG_VAL -2 | ACTION isDead | ARG_VAL -2 | ACTION isAttacked | YIELD main)"));
    machine.bind("isDead", [](int32_t) { return false; });
    machine.bind_default([](const sl_call &) {});
    EXPECT(allocations_of([&] { machine.run_frame(0); }) == 0 && machine.instances().size() == 1);
}

TEST(pathologic_allocates_nothing_for_ints) {
    vms::pathologic::Machine machine(engine.load(SL_PATHOLOGIC, R"(.format pathologic
        .global int uses | .entry main | .task | .event 7 told int
        main: PushI 1 | Func Say s1 | Func Missing s1 | Pop 1 | Func Wait | Jump main
        told: Return 0)"));
    machine.bind("Say", [](int32_t) {});
    machine.bind("Wait", [&] {
        return machine.current_call().is_poll ? std::nullopt : std::optional(Wait{});
    });
    machine.bind_default([](const sl_call &) {});
    const uint64_t instance = machine.spawn();
    EXPECT(allocations_of([&] { machine.run(instance, 1); }) == 0);
    EXPECT(allocations_of([&] { machine.send_event(instance, 7, 1); }) == 0);
    EXPECT(allocations_of([&] {
               machine.set_global(instance, "uses", machine.global<int32_t>(instance, "uses"));
           }) == 0);
}
