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
