// A port's needs, in Daedalus.

#include <thread>

#include "needs.hpp"

namespace {

const std::string GAME = R"(.format daedalus
    .func ASK const external returns=int count=1 | .int ASK.X
    .func GREET const external returns=string count=2 | .string GREET.WHO | .func GREET.HOW
    .func MISSING const external returns=int
    .class NPC count=4
    .string NPC.NAME member parent=NPC | .int NPC.HP member parent=NPC
    .int NPC.SKILL member parent=NPC count=7 | .int NPC.MODDED member parent=NPC
    .instance SELF parent=NPC | .instance DIEGO const parent=NPC
    .string $1 const values="Diego" | .int TOTAL | .int WATCHED
    .func TWICE const returns=int count=1 | .int TWICE.X
    .func SUM const returns=int count=1 | .int SUM.N
    .func HELLO const returns=string | .func GAP const returns=int | .func HEAL const returns=int
    .func DIVIDE const returns=int | .func OUTER const returns=int | .func FOREVER const | .func WILD const
    .func ADDRESS const returns=int count=1 | .int ADDRESS.X | .func RAW const returns=int
    TWICE: pushv TWICE.X | movi | pushv TWICE.X | pushi 2 | mul | rsr
    SUM: pushv SUM.N | movi | pushi 0 | pushv TOTAL | movi
    top: pushv SUM.N | bz end | pushv SUM.N | be ASK | bl TWICE | pushv TOTAL | addmovi
        pushi 1 | pushv SUM.N | submovi | b top
    end: pushv TOTAL | rsr
    DIEGO: pushv $1 | pushv NPC.NAME | movs | pushi 40 | pushv NPC.HP | movi
        pushi 6 | pushvv NPC.SKILL 5 | movi | pushi 7 | pushvv NPC.SKILL 6 | movi | rsr
    HELLO: gmovi DIEGO | pushv NPC.NAME | pushi 0 | be GREET | rsr
    GAP: be MISSING | rsr
    HEAL: gmovi SELF | pushi 5 | pushv NPC.HP | addmovi | pushv NPC.HP | rsr
    DIVIDE: pushi 0 | pushi 1 | div | pushi 5 | add | rsr
    OUTER: bl DIVIDE | pushi 10 | add | rsr
    FOREVER: b FOREVER
    WILD: b 99999
    ADDRESS: pushi 0 | rsr
    RAW: pushv TOTAL | bl ADDRESS | pushv WATCHED | add | rsr)";

struct Npc {
    std::string name;
    int32_t hp = 0;
    int32_t skill[6] = {};
};

Machine game(const Engine &engine) {
    Machine machine(engine.load(SL_DAEDALUS, GAME));
    machine.bind("Ask", [](int32_t x) { return x; });
    return machine;
}

std::vector<std::string> bind_npc(Machine &machine) {
    return machine.bind_class(
        "Npc",
        Layout<Npc>().field("name", &Npc::name).field("hp", &Npc::hp).field("skill", &Npc::skill));
}

} // namespace

TEST(host_functions_are_typed_and_have_a_default) {
    Machine machine = game(engine);
    EXPECT(machine.call<int32_t>("sum", 10) == 110);
    EXPECT((native_instructions(machine) > 0) == engine.is_native);
    EXPECT(status_of([&] { machine.bind("Ask", [](float) {}); }) == SL_ERROR_MISMATCH);
    EXPECT(status_of([&] { machine.call<int32_t>("Gap"); }) == SL_ERROR_FAULT);
    std::string called;
    machine.bind_default([&](const sl_call &call) { called = view(call.name); });
    EXPECT(machine.call<int32_t>("Gap") == 0 && called == "MISSING");
}

TEST(a_call_without_arguments_checks_the_signature) {
    Machine machine = game(engine);
    const Module module = machine.module();
    machine.bind_default([](const sl_call &) { return 7; });
    int32_t result = 0;
    EXPECT(sl_daedalus_call_int(machine, module.symbol("Gap"), &result) == SL_OK && result == 7);
    EXPECT(sl_daedalus_call_void(machine, module.symbol("Gap")) == SL_OK);
    EXPECT(sl_daedalus_call_int(machine, module.symbol("Hello"), &result) == SL_ERROR_MISMATCH);
    EXPECT(sl_daedalus_call_int(machine, module.symbol("Twice"), &result) == SL_ERROR_MISMATCH);
    EXPECT(sl_daedalus_call_void(machine, module.symbol("Twice")) == SL_ERROR_MISMATCH);
    EXPECT(sl_daedalus_call_void(machine, module.symbol("Divide")) == SL_ERROR_FAULT);
}

TEST(a_host_function_calls_scripts_and_sees_the_stack) {
    Machine machine = game(engine);
    std::string stack;
    machine.bind("Ask", [&](int32_t x) {
        sl_trace trace;
        check(sl_stack_trace(machine, &trace));
        stack = sites(trace);
        EXPECT(sl_machine_free(machine) == SL_ERROR_BUSY &&
               sl_save(machine, nullptr) == SL_ERROR_SAVE);
        return machine.call<int32_t>("Twice", x);
    });
    EXPECT(machine.call<int32_t>("Sum", 4) == 40 && stack == "SUM@50");
}

TEST(symbols_are_found_enumerated_read_and_written) {
    Machine machine = game(engine);
    EXPECT(machine.module().instances_of("npc") == std::vector{machine.module().symbol("Diego")} &&
           !machine.module().find("Nobody"));
    sl_symbol_info info;
    check(sl_daedalus_symbol(machine.module(), machine.module().symbol("greet"), &info));
    EXPECT(info.is_external && info.result == SL_TEXT &&
           to_vector(info.parameter_types) == std::vector<sl_type>{SL_TEXT, SL_INT});
    machine.bind("Ask", [&](int32_t) { return machine.set(machine.variable("Total"), 100), 1; });
    EXPECT(machine.call<int32_t>("Sum", 9) == 102 &&
           machine.get<int32_t>(machine.variable("total")) == 102);
}

TEST(an_object_lives_in_a_struct_that_fits_only_in_part) {
    Machine machine = game(engine);
    EXPECT(
        bind_npc(machine) ==
        std::vector<std::string>{"`NPC.skill` has 7 elements in the scripts, and 6 in the struct",
                                 "`NPC.MODDED` is not in the struct"});
    auto npc = std::make_unique<Npc>();
    const Object diego = machine.create(machine.module().symbol("Diego"), *npc);
    machine.initialise(machine.module().symbol("Diego"), diego);
    EXPECT(npc->name == "Diego" && npc->skill[5] == 6 &&
           machine.get<int32_t>(machine.variable("Npc.skill", diego, 6)) == 7);

    npc->name = "Gorn";
    machine.bind("Greet", [](std::string_view who, std::optional<Function>) {
        return "Hello, " + std::string(who);
    });
    EXPECT(machine.call<std::string>("Hello") == "Hello, Gorn");
    machine.set(machine.variable("self"), diego);
    for (int32_t hp = 45; hp < 70; hp += 5) {
        EXPECT(machine.call<int32_t>("Heal") == hp && npc->hp == hp);
    }

    check(sl_daedalus_detach(machine, diego.handle));
    npc.reset();
    EXPECT(machine.call<int32_t>("Heal") == 70 && !machine.struct_of<Npc>(diego));
}

TEST(a_struct_of_another_class_is_neither_accepted_nor_handed_out) {
    struct Thing {
        virtual ~Thing() = default;
    };
    struct Weighed {
        int32_t weight = 0;
    };
    struct Item : Thing, Weighed {
        int32_t value = 0;
    };
    struct Door : Thing {};
    struct Hero : Weighed, Npc {};

    Machine machine(engine.load(SL_DAEDALUS, R"(.format daedalus
        .class NPC | .int NPC.HP member parent=NPC | .class ITEM | .int ITEM.VALUE member parent=ITEM
        .instance DIEGO const parent=NPC | .instance APPLE const parent=ITEM
        DIEGO: pushi 40 | pushv NPC.HP | movi | rsr
        APPLE: pushi 8 | pushv ITEM.VALUE | movi | rsr)"));
    machine.bind_class("Npc", Layout<Npc>().field("hp", &Npc::hp));
    machine.bind_class("Item", Layout<Item>().field("value", &Item::value));
    const uint32_t diego = machine.module().symbol("Diego");
    const uint32_t apple = machine.module().symbol("Apple");
    Hero hero;
    Item item;
    Door door;
    EXPECT(status_of([&] { machine.create(diego, item); }) == SL_ERROR_MISMATCH);
    EXPECT(status_of([&] { machine.create<Thing>(apple, door); }) == SL_ERROR_MISMATCH);

    const Object man = machine.create(diego, hero);
    machine.initialise(diego, man);
    EXPECT(hero.hp == 40 && machine.struct_of<Hero>(man) == &hero);
    EXPECT(machine.struct_of<const Npc>(man) == &hero && !machine.struct_of<Item>(man));
    EXPECT(status_of([&] { machine.initialise(apple, man); }) == SL_ERROR_MISMATCH);

    // Enough objects come and go for the wrapper to forget the freed ones.
    for (int count = 0; count < 600; count++) {
        const Object fruit = count % 2 == 0 ? machine.create<Thing>(apple, item)
                                            : machine.create<Weighed>(apple, item);
        EXPECT(machine.struct_of<Item>(fruit) == &item && !machine.struct_of<Npc>(fruit));
        EXPECT(machine.struct_of<Weighed>(fruit) == &item && !machine.struct_of<Door>(fruit));
        check(sl_daedalus_release(machine, fruit.handle));
    }
    EXPECT(machine.struct_of<Hero>(man) == &hero);

    const uint32_t npc_class = machine.module().symbol("Npc");
    const uint32_t item_class = machine.module().symbol("Item");
    Object fruit;
    check(sl_daedalus_create_object(machine, apple, false, &fruit.handle));
    EXPECT(sl_daedalus_attach_struct_of_class(machine, fruit.handle, npc_class, &hero) ==
           SL_ERROR_MISMATCH);
    check(sl_daedalus_attach_struct_of_class(machine, fruit.handle, item_class, &item));
    void *found = &hero;
    EXPECT(sl_daedalus_struct_of(machine, fruit.handle, npc_class, &found) == SL_OK && !found);
    EXPECT(sl_daedalus_struct_of(machine, fruit.handle, item_class, &found) == SL_OK &&
           found == &item);
    EXPECT(machine.struct_of<Thing>(fruit) == &item && !machine.struct_of<Npc>(fruit));
}

TEST(a_restored_object_waits_for_its_struct) {
    Machine machine = game(engine);
    bind_npc(machine);
    Npc npc;
    const Object diego = machine.create(machine.module().symbol("Diego"), npc);
    machine.initialise(machine.module().symbol("Diego"), diego);
    machine.set(machine.variable("self"), diego);
    machine.set_tag(diego, 7);
    const std::string save = machine.save();
    const Object later = machine.create(machine.module().symbol("Diego"), npc);

    EXPECT(machine.restore(save) == std::vector{diego} && machine.tag(diego) == 7);
    EXPECT(status_of([&] { machine.call<int32_t>("Heal"); }) == SL_ERROR_FAULT &&
           view(sl_last_fault()->kind) == "waiting");
    EXPECT(status_of([&] { machine.get<int32_t>(machine.variable("Npc.hp", diego)); }) != SL_OK);
    machine.attach(diego, npc);
    EXPECT(machine.waiting_objects().empty() && machine.call<int32_t>("Heal") == 45);
    EXPECT(machine.create(machine.module().symbol("Diego"), npc) != later &&
           sl_daedalus_retain(machine, later.handle) == SL_ERROR_STALE);
}

TEST(an_error_of_a_string_accessor_is_a_fault) {
    Machine machine = game(engine);
    const sl_field name{"name", SL_TEXT, 0, 1};
    const auto fail = [](void *, void *, size_t, size_t, const sl_bytes *, sl_answer *) {
        return sl_fail("no name");
    };
    check(sl_daedalus_bind_class(machine, machine.module().symbol("Npc"), {&name, 1}, fail, {},
                                 nullptr));
    machine.bind_default([](const sl_call &) {});
    Npc npc;
    const uint32_t instance = machine.module().symbol("Diego");
    const Object diego = machine.create(instance, npc);
    EXPECT(status_of([&] { machine.initialise(instance, diego); }) == SL_ERROR_FAULT &&
           view(sl_last_fault()->host_error) == "no name");
    EXPECT(status_of([&] { machine.call<std::string>("Hello"); }) == SL_ERROR_FAULT);
    const sl_variable member = machine.variable("Npc.name", diego);
    EXPECT(status_of([&] { machine.get<std::string>(member); }) == SL_ERROR_HOST);
    EXPECT(status_of([&] { machine.set(member, "Gorn"); }) == SL_ERROR_HOST);
}

TEST(a_classless_object_is_behind_callbacks_and_is_freed) {
    Machine machine = game(engine);
    Object object;
    check(sl_daedalus_create_object(machine, 0, true, &object.handle));
    int32_t word = 1;
    const auto [function, user] = callback<sl_member_fn>(
        [&](sl_machine *, sl_variable, const sl_value *to, sl_answer *answer) {
            EXPECT((sl_daedalus_collect(machine) == SL_ERROR_BUSY) == !to);
            to ? void(word = to->integer) : check(sl_answer_set(answer, value(word)));
        });
    check(sl_daedalus_attach_callbacks(machine, object.handle, function, user));
    machine.set(machine.variable("self"), object);
    EXPECT(machine.call<int32_t>("Heal") == 6 && word == 6);

    uint64_t freed = 0;
    machine.on(sl_daedalus_on_free, [&](uint64_t, uint64_t tag) { freed = tag; });
    check(sl_daedalus_set_tag(machine, object.handle, 77));
    check(sl_daedalus_release(machine, object.handle));
    machine.set(machine.variable("self"), Object{});
    check(sl_daedalus_collect(machine));
    EXPECT(freed == 77 && sl_daedalus_retain(machine, object.handle) == SL_ERROR_STALE);
}

TEST(an_override_reaches_inlined_calls) {
    Machine machine = game(engine);
    EXPECT(machine.call<int32_t>("Sum", 10) == 110);
    machine.replace("Twice", [](int32_t x) { return 3 * x; });
    EXPECT(machine.call<int32_t>("Sum", 10) == 165);
    check(sl_remove_override(machine, "Twice"));
    EXPECT(machine.call<int32_t>("Sum", 10) == 110);
}

TEST(the_error_policy_decides_and_bad_code_fails_when_reached) {
    Machine machine = game(engine);
    EXPECT(status_of([&] { machine.call<int32_t>("Outer"); }) == SL_ERROR_FAULT);
    EXPECT(view(sl_last_fault()->kind) == "divide" && sl_last_fault()->trace.count == 2);
    EXPECT(status_of([&] { machine.call("Wild"); }) == SL_ERROR_FAULT &&
           view(sl_last_fault()->kind) == "target");
    for (const auto &[recovery, result] :
         {std::pair<sl_recovery, int32_t>{SL_RETURN, 10}, {SL_CONTINUE, 15}}) {
        machine.on_fault([choice = recovery](const sl_fault &) { return choice; });
        EXPECT(machine.call<int32_t>("Outer") == result);
    }
}

TEST(an_exception_passes_through_and_a_host_error_is_a_fault) {
    Machine machine = game(engine);
    check(sl_daedalus_be_lenient(machine));
    machine.bind("Ask", [&](int32_t x) {
        return x == 1 ? throw x : x == 2 ? machine.call<int32_t>("Sum", 1) : x;
    });
    int32_t caught = 0;
    try {
        machine.call<int32_t>("Sum", 9);
    } catch (int32_t thrown) {
        caught = thrown;
    }
    machine.bind("Ask", [](int32_t x) { return x == 3 ? throw HostError("not three") : x; });
    EXPECT(caught == 1 && machine.call<int32_t>("Sum", 4) == 14);
    machine.on_fault([](const sl_fault &) { return sl_recovery{SL_FAIL}; });
    EXPECT(status_of([&] { machine.call<int32_t>("Sum", 4); }) == SL_ERROR_FAULT &&
           view(sl_last_fault()->host_error) == "not three");
}

TEST(globals_survive_a_patch) {
    Machine machine = game(engine),
            patched(engine.load(SL_DAEDALUS, ".format daedalus | .int NEW values=4 | .int TOTAL"));
    machine.call<int32_t>("Sum", 3);
    sl_bytes save;
    check(sl_daedalus_save_globals(machine, &save));
    sl_texts skipped;
    check(sl_daedalus_restore_globals(patched, save, &skipped));
    EXPECT(skipped.count > 0 && patched.get<int32_t>(patched.variable("Total")) == 12 &&
           patched.get<int32_t>(patched.variable("New")) == 4);
    EXPECT(status_of([&] { patched.restore(machine.save()); }) == SL_ERROR_SAVE);
}

TEST(raw_callbacks_pop_references_and_spring_traps) {
    Machine machine = game(engine);
    const auto [naked, its_user] = callback<sl_raw_fn>([](sl_machine *own, uint32_t) {
        sl_value reference;
        check(sl_raw_pop(own, SL_VOID, &reference));
        EXPECT(reference.type == SL_REFERENCE);
        check(sl_raw_push(own, value(reference.integer)));
    });
    check(sl_daedalus_bind_naked(machine, machine.module().symbol("Address"), naked, its_user));
    const auto [trap, user] = callback<sl_raw_fn>([&](sl_machine *own, uint32_t) {
        uint32_t position = 0;
        sl_instruction next;
        check(sl_raw_registers(own, &position, nullptr));
        check(sl_daedalus_instruction_at(machine.module(), position, &next));
        EXPECT(view(next.mnemonic) == "add");
        check(sl_raw_call(own, machine.module().symbol("Twice")));
        check(sl_raw_set_position(own, position + next.size));
    });
    const uint32_t watched = machine.module().symbol("Watched");
    check(sl_daedalus_set_trap(machine, {&watched, 1}, trap, user));
    EXPECT(machine.call<int32_t>("Raw") ==
           2 * static_cast<int32_t>(machine.module().symbol("Total")));
    EXPECT(sl_raw_pop(machine, SL_VOID, nullptr) == SL_ERROR_NOT_FOUND);
}

TEST(machines_share_a_module_across_threads) {
    const Module module = engine.load(SL_DAEDALUS, GAME);
    int32_t sums[3] = {};
    std::vector<std::thread> threads;
    for (int32_t index = 0; index < 3; index++) {
        Machine machine(module);
        machine.bind("Ask", [index](int32_t x) { return x * index; });
        threads.emplace_back([own = std::move(machine), &sum = sums[index]]() mutable {
            sum = own.call<int32_t>("Sum", 20);
        });
    }
    for (std::thread &thread : threads) {
        thread.join();
    }
    EXPECT(sums[0] == 0 && sums[1] == 420 && sums[2] == 840);
}

TEST(a_budget_stops_a_loop_and_a_profile_finds_it) {
    const Module loaded = engine.load(SL_DAEDALUS, GAME);
    Machine limited(loaded);
    Machine profiled(Module::from([&](sl_module **made) {
        return sl_module_new(Config().set(SL_PROFILE, 1), loaded, made);
    }));
    for (Machine *machine : {&limited, &profiled}) {
        machine->set_limit(SL_LIMIT_BUDGET, 1000);
        EXPECT(status_of([&] { machine->call("Forever"); }) == SL_ERROR_FAULT &&
               view(sl_last_fault()->kind) == "budget");
        sl_stats stats;
        EXPECT(sl_get_stats(*machine, &stats) == SL_OK && stats.instructions == 1000);
    }
    sl_profile profile;
    check(sl_get_profile(profiled, &profile));
    EXPECT(profile.count == 1 && view(profile.items[0].function) == "FOREVER");
}

TEST(everything_can_be_compiled_at_once) {
    const Module module = engine.load(SL_DAEDALUS, GAME);
    check(sl_module_compile_all(module));
    sl_compile_report report;
    check(sl_module_compile_report(module, &report));
    EXPECT(report.compiled + report.precompiled == (engine.is_native ? 12 : 0));
}

TEST(a_breakpoint_stops_and_steps) {
    Machine machine = game(engine);
    std::string seen;
    machine.on(sl_on_break, [&](sl_machine *own) {
        sl_trace trace;
        check(sl_stack_trace(own, &trace));
        const bool is_first = trace.items[0].position == 16;
        seen += sites(trace) + " ";
        sl_values stack;
        check(sl_frame_values(own, 0, &stack));
        seen += std::to_string(stack.items[stack.count - 1].integer) + "; ";
        check(sl_set_option(own, SL_STEPPING, is_first));
    });
    check(sl_set_breakpoint(machine, "twice", 16, true));
    EXPECT(machine.call<int32_t>("Sum", 1) == 2 &&
           seen == "TWICE@16 SUM@55 2; TWICE@17 SUM@55 2; ");
    EXPECT(sl_set_breakpoint(machine, "twice", 1, true) == SL_ERROR_NOT_FOUND);
}

TEST(null_and_mismatched_handles_are_errors) {
    Machine machine = game(engine);
    sl_machine *none = machine;
    EXPECT(sl_machine_new(nullptr, &none) == SL_ERROR_ARGUMENT && !none &&
           sl_gsc_tick(nullptr) == SL_ERROR_ARGUMENT);
    EXPECT(sl_gsc_tick(machine) == SL_ERROR_WRONG_VM &&
           sl_gsc_function(machine.module(), "main", nullptr) == SL_ERROR_WRONG_VM);
    EXPECT(sl_daedalus_call(machine, 9999, {}, nullptr) == SL_ERROR_NOT_FOUND &&
           sl_daedalus_retain(machine, 12345) == SL_ERROR_STALE);
    EXPECT(sl_restore(machine, {nullptr, 5}) == SL_ERROR_ARGUMENT &&
           sl_set_limit(machine, 99, 1) == SL_ERROR_ARGUMENT);
    EXPECT(status_of([] { Module(SL_DAEDALUS, "\x32\xff"); }) == SL_ERROR_LOAD);

    // A user is released even if its call fails.
    const auto counted = std::make_shared<int>();
    EXPECT(!machine.bind("Nothing", [counted] {}));
    EXPECT(counted.use_count() == 1);
    const auto [function, user] =
        callback<sl_host_fn>([counted](sl_machine *, sl_values, sl_answer *) {});
    EXPECT(sl_bind(nullptr, "Ask", "i:i", function, user, nullptr) == SL_ERROR_ARGUMENT &&
           counted.use_count() == 1);
}
