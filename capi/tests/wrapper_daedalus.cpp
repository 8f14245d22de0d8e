// Daedalus, through scriptlift.hpp alone.

#include <variant>

#include "needs.hpp"

namespace {

namespace daedalus = vms::daedalus;

const char *const GAME = R"(.format daedalus
    .func ASK const external returns=int count=1 | .int ASK.X
    .func MISSING const external returns=int
    .class NPC count=2 | .int NPC.HP member parent=NPC | .int NPC.MOOD member parent=NPC count=2
    .class ITEM count=1 | .int ITEM.VALUE member parent=ITEM
    .instance SELF parent=NPC | .instance DIEGO const parent=NPC
    .int TOTAL | .int WATCHED values=4
    .func TWICE const returns=int count=1 | .int TWICE.X
    .func HEAL const returns=int | .func GAP const returns=int | .func DIVIDE const returns=int
    .func QUESTION const returns=int | .func PEEK const returns=int
    .func DOWN const returns=int count=1 | .int DOWN.N | .int DOWN.KEPT
    TWICE: pushv TWICE.X | movi | pushv TWICE.X | pushi 2 | mul | rsr
    DIEGO: pushi 40 | pushv NPC.HP | movi | pushi 1 | pushvv NPC.MOOD 1 | movi | rsr
    HEAL: gmovi SELF | pushi 5 | pushv NPC.HP | addmovi | pushv NPC.HP | rsr
    GAP: be MISSING | rsr
    DIVIDE: pushi 0 | pushi 1 | div | pushi 5 | add | rsr
    QUESTION: pushv TOTAL | be ASK | rsr
    PEEK: pushi 3 | pushv WATCHED | add | rsr
    DOWN: pushv DOWN.N | movi | pushv DOWN.N | pushv DOWN.KEPT | movi | pushv DOWN.N | bz bottom
        pushi 1 | pushv DOWN.N | sub | bl DOWN | pushv TOTAL | movi
    bottom: pushv DOWN.KEPT | rsr)";

struct Game {
    explicit Game(const Engine &engine) : module(engine.load(SL_DAEDALUS, GAME)), machine(module) {}
    Function function(const char *name) const { return {module.symbol(name)}; }

    Module module;
    daedalus::Machine machine;
};

} // namespace

TEST(a_layout_takes_enums) {
    enum class Mood : int32_t { calm, angry };
    enum Health : uint32_t { FULL = 40 };
    struct Npc {
        Health hp{};
        Mood mood[2] = {};
    } diego;
    Game game(engine);
    const auto layout = Layout<Npc>().field("hp", &Npc::hp).field("mood", &Npc::mood);
    EXPECT(game.machine.bind_class("Npc", layout).empty());
    const uint32_t instance = game.module.symbol("Diego");
    game.machine.initialise(instance, game.machine.create(instance, diego));
    EXPECT(diego.hp == FULL && diego.mood[0] == Mood::calm && diego.mood[1] == Mood::angry);
}

TEST(a_daedalus_program_is_described) {
    const Game game(engine);
    const uint32_t twice = game.module.symbol("twice");
    EXPECT(daedalus::symbol_count(game.module) == game.module.symbol("Down.Kept") + 1);
    EXPECT(daedalus::symbol_name(game.module, twice) == "TWICE");
    const daedalus::Instruction first =
        daedalus::instruction_at(game.module, daedalus::symbol_info(game.module, twice).address);
    EXPECT(first.mnemonic == "pushv" && first.operand == twice + 1 && first.size == 5);
    EXPECT(daedalus::instruction_at(game.module, daedalus::code_size(game.module) - 1).mnemonic ==
           "rsr");
    EXPECT(game.machine.resolve_function(static_cast<int32_t>(twice)) == Function{twice});
    EXPECT(!game.machine.resolve_function(-1) && !game.module.find("absent"));
}

TEST(a_symbol_table_outlives_its_module) {
    const daedalus::SymbolTable table(Game(engine).module);
    EXPECT(view(table.at(0).name) == "ASK" && table.at(0).is_external &&
           table.at(0).parameters.items[0] == 1);
    EXPECT(view((table.end() - 1)->name) == "DOWN.KEPT" &&
           table.begin() + table.size() == table.end());
    EXPECT(status_of([&] { table.at(table.size()); }) == SL_ERROR_NOT_FOUND);
}

TEST(the_library_joins_strings_of_a_struct_that_is_described_at_run_time) {
    const Module module = engine.load(SL_DAEDALUS, R"(.format daedalus
        .func CONCATSTRINGS const external returns=string count=2 | .string CONCATSTRINGS.A | .string CONCATSTRINGS.B
        .class NPC count=1 | .string NPC.NAME member parent=NPC
        .instance DIEGO const parent=NPC | .string $1 const values=" the thief"
        DIEGO: pushv NPC.NAME | pushv $1 | be CONCATSTRINGS | pushv NPC.NAME | movs | rsr)");
    std::vector<char> name = {'D'};
    daedalus::Machine machine(module);
    EXPECT(machine.bind_pure_externals() == std::vector{module.symbol("ConcatStrings")});
    const auto get = [](void *host, size_t, size_t) {
        const auto &letters = *static_cast<std::vector<char> *>(host);
        return std::string(letters.begin(), letters.end());
    };
    const auto set = [](void *host, size_t, size_t, std::string_view text) {
        static_cast<std::vector<char> *>(host)->assign(text.begin(), text.end());
    };
    const uint32_t npc = module.symbol("Npc");
    EXPECT(machine.bind_class_untyped(npc, {{"name", SL_TEXT, 0, 1}}, get, set).empty());
    const Object diego = machine.create_object(npc);
    machine.attach_untyped(diego, npc, &name);
    machine.initialise(module.symbol("Diego"), diego);
    EXPECT(get(&name, 0, 0) == "D the thief");
}

TEST(functions_whose_types_are_known_at_run_time) {
    Game game(engine);
    daedalus::Machine &machine = game.machine;
    EXPECT(machine.bind_dynamic("Ask", nullptr,
                                [](sl_values given) { return given.items[0].integer + 7; }));
    EXPECT(machine.call_dynamic(game.function("Question")).integer == 7);
    machine.bind_default_dynamic(
        nullptr, [&](sl_values) { return static_cast<int32_t>(machine.current_call().name.size); });
    EXPECT(machine.call<int32_t>("Gap") == 7);

    machine.replace_dynamic("Down", "i:i", [](sl_values) { return 9; });
    machine.call_dynamic(game.function("Down"), {value(2)});
    EXPECT(machine.get<int32_t>(machine.variable("Total")) == 9);
    machine.remove_override("Down");
    EXPECT(machine.call<int32_t>("Down", 2) == 0);
    machine.save_locals(game.function("Down"));
    EXPECT(machine.call<int32_t>("Down", 2) == 2);
}

TEST(a_text_result_outlives_its_host_function) {
    Machine machine(engine.load(SL_DAEDALUS, R"(.format daedalus
        .func EDIT const external returns=string count=1 | .string EDIT.TEXT
        .func RELAY const returns=string count=1 | .string RELAY.TEXT
        RELAY: pushv RELAY.TEXT | movs | pushv RELAY.TEXT | be EDIT | rsr)"));
    const std::string text(40, 'x');
    const auto relay = [&](const std::string &given) {
        return machine.call<std::string>("Relay", given);
    };

    machine.bind("Edit", [](std::string_view given) { return std::string(given) + "!"; });
    EXPECT(relay(text) == text + "!");
    machine.bind("Edit",
                 [](const std::string &given) { return std::string_view(given).substr(1); });
    EXPECT(relay(text) == text.substr(1));

    // The function runs again before it returns, and uses its argument afterwards.
    machine.bind("Edit", [&](std::string_view given) {
        const std::string inner = given.size() < 42 ? relay(std::string(given) + "y") : "";
        return inner + std::string(given);
    });
    EXPECT(relay(text) == text + "yy" + text + "y" + text);

    // The function loses its binding before it returns.
    machine.bind("Edit", [&](std::string_view given) {
        machine.bind("Edit", [](std::string_view) { return std::string("later"); });
        return std::string(given);
    });
    EXPECT(relay(text) == text && relay(text) == "later");
}

TEST(a_call_or_an_access_of_the_wrong_type_is_refused) {
    Game game(engine);
    daedalus::Machine &machine = game.machine;
    EXPECT(status_of([&] { machine.call<float>("Twice", 1); }) == SL_ERROR_MISMATCH);
    EXPECT(status_of([&] { machine.call<std::string>("Twice", 1); }) == SL_ERROR_MISMATCH);
    EXPECT(status_of([&] { machine.call<int32_t>("Twice", "one"); }) == SL_ERROR_MISMATCH);
    EXPECT(status_of([&] { machine.call<int32_t>("Twice"); }) == SL_ERROR_MISMATCH);
    EXPECT(status_of([&] { machine.get<float>(machine.variable("Total")); }) == SL_ERROR_MISMATCH);
    EXPECT(status_of([&] { machine.set(machine.variable("Self"), 1); }) == SL_ERROR_MISMATCH);
    EXPECT(machine.call<bool>("Twice", true));
}

TEST(an_object_moves_to_a_struct_of_another_type) {
    struct Npc {
        int32_t hp = 0;
    };
    struct Guard : Npc {};
    struct Thief : Npc {};
    Game game(engine);
    game.machine.bind_class("Npc", Layout<Npc>().field("hp", &Npc::hp));
    // Both structs have the same address.
    std::variant<Guard, Thief> home;
    const Object object = game.machine.create(game.module.symbol("Diego"), std::get<Guard>(home));
    EXPECT(!game.machine.struct_of<Thief>(object) && game.machine.struct_of<Guard>(object));
    game.machine.detach(object);
    EXPECT(!game.machine.struct_of<Guard>(object));
    game.machine.attach(object, home.emplace<Thief>());
    EXPECT(!game.machine.struct_of<Guard>(object));
    EXPECT(game.machine.struct_of<Thief>(object) == &std::get<Thief>(home));
}

TEST(an_error_carries_its_fault) {
    Game game(engine);
    std::optional<Error> caught;
    try {
        game.machine.call<int32_t>("Divide");
    } catch (const Error &error) {
        caught = error;
    }
    try {
        game.module.symbol("absent");
    } catch (const Error &error) {
        EXPECT(!error.fault());
    }
    EXPECT(caught && caught->fault()->kind == "divide" &&
           caught->fault()->trace.at(0).function == "DIVIDE");
    game.machine.be_lenient();
    EXPECT(game.machine.call<int32_t>("Divide") == 5);

    game.machine.set_option(SL_DAEDALUS_NULL_POLICY, 1);
    game.machine.call<int32_t>("Heal");
    EXPECT(game.machine.take_null_accesses().at(0).member == game.module.symbol("Npc.Hp"));
}

TEST(daedalus_objects_are_made_copied_and_freed) {
    Game game(engine);
    daedalus::Machine &machine = game.machine;
    const uint32_t npc = game.module.symbol("Npc"), item = game.module.symbol("Item");
    const Object diego = machine.instantiate(game.module.symbol("Diego"));
    const Object twin = machine.create_object(npc);
    machine.copy_members(diego, twin);
    EXPECT(machine.get<int32_t>(machine.variable("Npc.Hp", twin)) == 40);
    EXPECT(machine.class_of(diego) == npc && machine.origin(diego) == game.module.symbol("Diego"));

    struct Npc {
        int32_t hp;
    } storage{};
    machine.bind_class("Npc", Layout<Npc>().field("hp", &Npc::hp));
    EXPECT(status_of([&] { machine.attach_untyped(twin, item, &storage); }) == SL_ERROR_MISMATCH);
    machine.attach_untyped(twin, npc, &storage);
    EXPECT(machine.untyped_struct_of(twin, npc) == &storage &&
           !machine.untyped_struct_of(twin, item));

    std::vector<uint64_t> freed;
    machine.on_free([&](Object, uint64_t tag) { freed.push_back(tag); });
    machine.set_tag(twin, 8);
    machine.retain(twin);
    for (const size_t remaining : {2, 1}) {
        machine.release(twin);
        machine.collect();
        EXPECT(machine.objects().size() == remaining);
    }
    EXPECT(freed == std::vector<uint64_t>{8});
}

TEST(members_live_behind_typed_callbacks) {
    Game game(engine);
    const Object object = game.machine.create_classless_object(0);
    int32_t word = 1;
    game.machine.attach_callbacks(
        object, [&](sl_variable) { return word; },
        [&](daedalus::RawCall &raw, sl_variable member, const sl_value &to) {
            EXPECT(raw.position().has_value() == (to.integer == 6) &&
                   member.object == object.handle);
            word = to.integer;
        });
    game.machine.set(game.machine.variable("Self"), object);
    EXPECT(game.machine.call<int32_t>("Heal") == 6 && !game.machine.class_of(object));
    game.machine.set(game.machine.variable("Item.Value", object), 30);
    EXPECT(word == 30);
}

TEST(globals_are_watched_and_saved_by_name) {
    Game first(engine), second(engine);
    first.machine.set(first.machine.variable("Watched"), 1);
    first.machine.mark_variables();
    first.machine.set(first.machine.variable("Total"), 12);
    const std::vector<sl_variable> changed = first.machine.changed_variables();
    EXPECT(changed.size() == 1 && changed[0].symbol == first.module.symbol("Total"));
    EXPECT(second.machine.restore_globals(first.machine.save_globals()).empty());
    EXPECT(second.machine.get<int32_t>(changed[0]) == 12);
}

TEST(a_raw_call_uses_the_stack_and_the_registers) {
    Game game(engine);
    daedalus::Machine &machine = game.machine;
    const Object diego = machine.instantiate(game.module.symbol("Diego"));
    machine.set(machine.variable("Total"), 2);
    machine.bind_naked(game.module.symbol("Ask"), [&](daedalus::RawCall &raw) {
        EXPECT(raw.peek().type == SL_REFERENCE && raw.pop<int32_t>() == 2);
        raw.set_current(diego);
        raw.push_reference(machine.variable("Npc.Hp", raw.current()));
    });
    EXPECT(machine.call<int32_t>("Question") == 40);

    // The trap doubles the 3 and skips the `add`.
    const uint32_t watched = game.module.symbol("Watched");
    machine.set_trap({watched}, [&](daedalus::RawCall &raw, uint32_t symbol) {
        EXPECT(symbol == watched);
        raw.call(game.function("Twice"));
        raw.set_position(*raw.position() + 1);
    });
    EXPECT(machine.call<int32_t>("Peek") == 6);
    machine.clear_trap({watched});
    EXPECT(machine.call<int32_t>("Peek") == 7);
}

TEST(raw_access_works_outside_any_run) {
    Game game(engine);
    daedalus::RawCall raw = game.machine.raw();
    raw.push("text");
    raw.push_reference(game.machine.variable("Watched"));
    raw.call(game.function("Twice"));
    EXPECT(raw.height() == 2 && raw.depth() == 0 && !game.machine.instruction_address());
    EXPECT(!raw.try_pop<Object>() && !raw.try_pop_reference() && raw.try_pop<int32_t>() == 8);
    raw.push_reference(game.machine.variable("Total"));
    EXPECT(raw.try_pop_reference()->symbol == game.module.symbol("Total") && !raw.discard());
}

TEST(a_naked_policy_pushes_the_result_itself) {
    Game game(engine);
    game.machine.on_fault_naked([&](daedalus::RawCall &raw, const sl_fault &, const sl_culprit &) {
        const uint32_t address = *game.machine.instruction_address();
        EXPECT(daedalus::symbol_at_address(game.module, address) == game.module.symbol("Divide"));
        raw.push(30);
        return SL_CONTINUE;
    });
    EXPECT(game.machine.call<int32_t>("Divide") == 35);
}

TEST(an_object_is_handed_over_watched_and_has_default_members) {
    Module module = engine.load(SL_DAEDALUS, R"(.format daedalus
        .class NPC | .int NPC.HP member parent=NPC | .instance SELF
        .func SPAWN const external returns=instance | .func NEXT const returns=int
        NEXT: be SPAWN | pushvi SELF | movvi | gmovi SELF | pushv NPC.HP | plus | rsr)");
    daedalus::Machine machine(module);
    machine.set_default_members([](sl_variable) { return 12; },
                                [](daedalus::RawCall &, sl_variable, const sl_value &) {});
    std::vector<Object> made;
    machine.bind("Spawn", [&] {
        made.push_back(machine.create_classless_object(module.symbol("Self")));
        machine.watch(made.back());
        return HandOver{made.back()};
    });
    EXPECT(machine.call<int32_t>("Next") == 12 && !machine.next_unreferenced());
    EXPECT(machine.call<int32_t>("Next") == 12 && machine.is_referenced(made[1]));
    EXPECT(machine.next_unreferenced()->handle == made[0].handle);
    machine.collect();
    EXPECT(machine.objects().size() == 1);
}

TEST(a_file_is_read_by_a_callback_and_shown_as_it_is_encoded) {
    const std::string file = assemble(".format daedalus\n.func F const\nF: rsr\n");
    const Module module =
        daedalus::read(file.size(), [&](char *buffer, size_t size) { file.copy(buffer, size); });
    EXPECT(daedalus::code(module).count == 1 && daedalus::code(module).items[0] == 60);
    EXPECT(view(daedalus::encoded_symbol(module, 0).name) == "F");
    EXPECT(status_of([] { daedalus::read(SIZE_MAX, [](char *, size_t) {}); }) == SL_ERROR_LOAD);
}

TEST(a_machine_is_debugged_and_measured) {
    Game game(engine);
    daedalus::Machine &machine = game.machine;
    std::vector<diagnostics::Frame> stops;
    machine.on_break([&] {
        stops.push_back(machine.stack_trace().at(0));
        EXPECT(as<int32_t>(machine.frame_values(0).back()) == 2);
    });
    machine.set_breakpoint("Twice", 16);
    machine.call<int32_t>("Twice", 4);
    machine.clear_breakpoint("Twice", 16);
    machine.call<int32_t>("Twice", 4);
    EXPECT(stops.size() == 1 && stops[0].function == "TWICE" && stops[0].position == 16);
    EXPECT(machine.stats().instructions == 12 && machine.profile().empty());
    machine.set_limit(SL_LIMIT_CALL_DEPTH, 50);
    EXPECT(machine.limit(SL_LIMIT_CALL_DEPTH) == 50);

    Machine profiled(game.module.with_config(Config().set(SL_PROFILE, 1)));
    profiled.call<int32_t>("Twice", 4);
    EXPECT(profiled.profile().at(0).function == "TWICE" && profiled.profile()[0].instructions == 6);
}
