// GSC, through scriptlift.hpp alone.

#include "needs.hpp"

namespace {

namespace gsc = vms::gsc;

const char *const MATCH = R"(.format gsc
    .function listen | SafeCreateLocalVariables word
    GetString "go" | GetSelf | WaitTill | SafeSetWaittillVariableFieldCached word | ClearParams
    PreScriptCall | EvalLocalVariableCached word | ScriptFunctionCall print 1 | DecTop | End
    .function subtract params=2 | SafeCreateLocalVariables a b
    EvalLocalVariableCached a | EvalLocalVariableCached b | Minus | Return
    .function one | CheckClearParams | GetByte 1 | Return
    .function two | CheckClearParams | GetByte 2 | Return
    .function call_one | CheckClearParams | PreScriptCall | ScriptFunctionCall one 0 | Return
    .function hurt | CheckClearParams
    GetSelfObject | EvalFieldVariable health | GetSelfObject | EvalFieldVariable armour | Minus
    GetSelfObject | EvalFieldVariableRef health | SetVariableField | End
    .function rise | CheckClearParams
    GetSelfObject | EvalFieldVariable origin | VectorConstant 2 | Plus
    GetSelfObject | EvalFieldVariableRef origin | SetVariableField
    GetByte 3 | GetSelfObject | EvalFieldVariableRef speed | SetVariableField | End
    .function promote | CheckClearParams
    GetString "Sergeant " | GetSelfObject | EvalFieldVariable name | Plus
    GetSelfObject | EvalFieldVariableRef name | SetVariableField | End
    .function announce params=1 | SafeCreateLocalVariables number
    PreScriptCall | GetString "round " | EvalLocalVariableCached number | Plus | ScriptFunctionCall show 1 | Return
    .function litter | SafeCreateLocalVariables count | GetZero | EvalLocalVariableRefCached count | SetVariableField
    again: GetString "a string that nothing keeps, number " | EvalLocalVariableCached count | Plus | DecTop
    EvalLocalVariableRefCached count | Inc | EvalLocalVariableCached count | GetUnsignedShort 30000 | LessThan
    JumpOnTrue again | End
    .function players | CheckClearParams | GetString "players" | GetDvarInt | Return
    .function tree | CheckClearParams | GetInteger -1 tree=human | Return
    .function greet | CheckClearParams
    PreScriptCall | GetByte 3 | GetSelf | ScriptMethodCall say 1 | Return
    .function broken | CheckClearParams | GetByte 1 | GetZero | Divide | Return)";

} // namespace

TEST(gsc_threads_are_started_notified_and_listed) {
    gsc::Machine machine(engine.load(SL_GSC, MATCH));
    const Object level = machine.level();
    EXPECT(machine.start<int32_t>("subtract", level, 5, 3) == 2);
    EXPECT(machine.start<float>("subtract", level, std::vector{value(1.5F), value(1)}) == 0.5F);

    std::string printed;
    machine.on_print([&](std::string_view text) { printed += text; });
    EXPECT(!machine.start<std::optional<int32_t>>("listen", machine.anim()));
    const gsc::Thread waiting = machine.threads().at(0);
    EXPECT(waiting.state == SL_WAITING && waiting.event == "go" &&
           waiting.object == machine.anim());
    EXPECT(waiting.trace.size() == 1 && waiting.object != level);
    machine.notify(machine.anim(), "go", "hello");
    machine.drain();
    EXPECT(printed == "hello" && machine.status().ticks == 0);
    machine.tick();
    EXPECT(machine.status().ticks == 1 && machine.threads().empty());

    machine.redirect(gsc::function(machine.module(), "one"),
                     gsc::function(machine.module(), "two"));
    EXPECT(machine.start<int32_t>("call_one", level) == 2 &&
           !gsc::find_function(machine.module(), "three"));
    machine.set_animation_tree("human", 6);
    EXPECT(machine.start<int32_t>("tree", level) == 6);

    std::string errors;
    machine.on_error([&](const sl_fault &error, bool is_fatal) {
        errors += std::string(view(error.trace.items[0].function)) + (is_fatal ? "!" : ".");
    });
    machine.start("broken", level);
    EXPECT(errors == "broken.");
}

TEST(gsc_entities_have_fields_and_methods_in_the_host) {
    gsc::Machine machine(engine.load(SL_GSC, MATCH));
    int32_t health[] = {0, 100};
    machine.bind_field(
        "health", [&](uint64_t number) { return health[number]; },
        [&](uint64_t number, const sl_value &to) { health[number] = as<int32_t>(to); });
    machine.on_unset_field(
        [](uint64_t, std::string_view name) { return static_cast<int32_t>(name.size()); });
    const Object player = machine.new_entity(1);
    machine.start("hurt", player);
    machine.set_field(player, "armour", 4);
    machine.start("hurt", player);
    EXPECT(health[1] == 90 && machine.field<int32_t>(player, "armour") == 4);

    EXPECT(machine.bind_method_dynamic("say", "oi:i", [&](sl_values given) {
        return as<Object>(given.items[0]) == player ? given.items[1].integer : 0;
    }));
    EXPECT(machine.start<int32_t>("greet", player) == 3);

    EXPECT(machine.entity_number(player) == 1U && !machine.entity_number(machine.level()));
    EXPECT(machine.entities() == std::vector{player});
    machine.remove_entity(player);
    machine.tick();
    EXPECT(machine.entities().empty() && !machine.entity_number(player));
}

TEST(gsc_entities_live_in_structs_and_wait_after_a_restore) {
    struct Body {
        Vector origin{1, 2, 3};
        int32_t health = 100, armour = 30;
        float speed = 0;
    };
    struct Named {
        std::string name;
    };
    struct Player : Named, Body {};

    gsc::Machine machine(engine.load(SL_GSC, MATCH));
    const auto bodies = machine.bind_class(Layout<Body>()
                                               .field("origin", &Body::origin)
                                               .field("health", &Body::health)
                                               .field("armour", &Body::armour)
                                               .field("speed", &Body::speed));
    auto player = std::make_unique<Player>();
    const Object entity = machine.new_entity(0);
    machine.attach(entity, bodies, *player);
    machine.start("hurt", entity);
    machine.start("rise", entity);
    EXPECT(player->health == 70 && player->origin == Vector{1, 2, 4} && player->speed == 3);
    machine.set_field(entity, "armour", 5);
    EXPECT(player->armour == 5 && machine.status().errors == 0);

    machine.restore(machine.save());
    EXPECT(machine.waiting_entities() == std::vector{entity});
    machine.start("hurt", entity);
    EXPECT(player->health == 70 && machine.status().errors > 0);
    machine.attach(entity, bodies, *player);
    EXPECT(machine.waiting_entities().empty());

    machine.detach(entity);
    player.reset();
    machine.start("hurt", entity);
    EXPECT(machine.field<int32_t>(entity, "health") == 65);
    EXPECT(status_of([&] { machine.bind_class(Layout<Named>().field("name", &Named::name)); }) !=
           SL_OK);
}

TEST(gsc_text_is_borrowed_safely) {
    gsc::Machine machine(engine.load(SL_GSC, MATCH));
    std::string name = "Woods, whose name is not a short string";
    machine.bind_field(
        "name", [&](uint64_t) { return std::string(name); },
        [&](uint64_t, const sl_value &to) { name = as<std::string_view>(to); });
    machine.start("promote", machine.new_entity(0));
    EXPECT(name == "Sergeant Woods, whose name is not a short string");

    // The argument must outlast the collections of the nested run.
    machine.set_option(SL_GSC_LOOP_GUARD, SL_UNLIMITED);
    machine.bind("show", [&](std::string_view text) {
        machine.start("litter", machine.level());
        return text;
    });
    EXPECT(machine.start<std::string>("announce", machine.level(), 7) == "round 7" &&
           machine.status().errors == 0);
}

TEST(gsc_containers_are_made_and_read) {
    gsc::Machine machine(engine.load(SL_GSC, MATCH));
    const Object record = machine.new_struct();
    machine.pin(record);
    machine.set_field(record, "names", machine.new_array(std::vector<std::string>{"ada", "bo"}));
    machine.set_game(machine.new_keyed_array("round", 2));

    // Entries own their text, so they outlast later results.
    const std::vector<gsc::Entry> names = machine.entries(machine.field<Array>(record, "names"));
    const std::vector<gsc::Entry> game = machine.entries(machine.game());
    EXPECT(as<std::string>(machine.entries(record).at(0).key) == "names");
    EXPECT(names.size() == 2 && as<int32_t>(names[1].key) == 1 &&
           as<std::string_view>(names[1].value) == "bo");
    EXPECT(game.size() == 1 && as<std::string>(game[0].key) == "round" &&
           game[0].value.type() == SL_INT);
    machine.set_field(record, "first", names[0].value);
    EXPECT(machine.field<std::string>(record, "first") == "ada" &&
           !machine.field<std::optional<float>>(record, "absent"));
    machine.unpin(record);
}

TEST(gsc_dvars_come_from_the_host_or_the_machine) {
    gsc::Machine machine(engine.load(SL_GSC, MATCH));
    EXPECT(!machine.dvar("players"));
    machine.set_dvar("players", "12");
    std::optional<std::string> forced;
    machine.on_dvar(
        [&](uint32_t hash) { return hash == gsc::dvar_hash("Players") ? forced : std::nullopt; });
    EXPECT(machine.start<int32_t>("players", machine.level()) == 12);
    forced = "4";
    EXPECT(machine.start<int32_t>("players", machine.level()) == 4 &&
           machine.dvar("players") == "12");
}

TEST(a_gsc_linker_asks_for_modules) {
    gsc::Linker linker =
        gsc::Linker::with_supplier([](std::string_view path) -> std::optional<std::string> {
            if (path != "maps/test") {
                return std::nullopt;
            }
            return assemble(
                ".format gsc\n.include \"absent\"\n.function main "
                "flags=2\nCheckClearParams\nPreScriptCall\n"
                "ScriptFunctionCall spawn 0\nReturn\n.function spawn\nCheckClearParams\nEnd");
        });
    const Module module = linker.link({"Maps\\Test"});
    const gsc::Program program = gsc::describe(module);
    EXPECT(program.modules == std::vector<std::string>{"maps/test"} &&
           program.problems.size() == 1);
    EXPECT(program.autoexec == std::vector{gsc::function(module, "maps/test::main")} &&
           gsc::shadowings(module).empty());
    linker.set_builtins_first({"spawn"});
    EXPECT(gsc::shadowings(linker.link({"maps/test"})).size() == 1);
    EXPECT(status_of([&] { linker.link({"absent"}); }) == SL_ERROR_LOAD);
}
