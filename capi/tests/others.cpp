// A port's needs, in the VMs whose scripts suspend.

#include "needs.hpp"

TEST(pxd_is_bound_overridden_and_resumed) {
    const Module module = engine.load(SL_PXD, R"(.format pxd
        .function twice inputs=1 outputs=1 | iload 1 | iconst_2 | imul | ireturn
        .program count locals=1 | iconst_1 | istore 1
        top: ldc_string "x" | iconst_0 | iload 1 | call twice | dup | istore 1 | setint_ply | iconst_1 | sleep | goto top)");
    Machine first(module), second(module);
    std::string seen;
    for (Machine *machine : {&first, &second}) {
        machine->on(sl_pxd_on_setint,
                    [&](sl_machine *own, uint32_t, sl_bytes name, int32_t, int32_t number) {
                        seen += std::string(view(name)) + std::to_string(number);
                        EXPECT(sl_pxd_run_frame(own, 0, nullptr) == SL_ERROR_BUSY);
                    });
    }
    for (uint64_t now = 1; now < 4; now++) {
        check(sl_pxd_run_frame(first, now, nullptr));
    }
    second.restore(first.save());
    second.replace("twice", [&](int32_t x) { return second.call<int32_t>("twice", x) + 1; });
    check(sl_pxd_run_frame(second, 4, nullptr));
    EXPECT(seen == "x2x4x8x17");

    sl_handles instances;
    sl_state state = SL_READY;
    uint64_t wake = 0;
    check(sl_instances(second, &instances));
    check(sl_instance_state(second, instances.items[0], &state, &wake));
    EXPECT(state == SL_ASLEEP && wake == 5 && sl_instance_kill(second, 99) == SL_ERROR_STALE);
}

TEST(i76_is_bound_overridden_reentered_and_resumed) {
    const Module module =
        engine.load(SL_I76, R"(.format i76 | .cells 0 0 | .machine main 0 | .machine tick 1
        bump: ARG_VAL -2 | ACTION inc | RET 1
        main: PUSH_VAL -2 | CALL bump | ARG_VAL -2 | ACTION isDead | JZ on | RET 1 | on: YIELD main
        tick: ARG_VAL -2 | ACTION inc | YIELD tick)");
    Machine first(module), second(module);
    first.bind("isDead", [&](int32_t) {
        check(sl_i76_run_turn(first, 1, nullptr));
        return false;
    });
    check(sl_i76_run_frame(first, 0, nullptr));
    second.restore(first.save());
    second.replace("sub_0",
                   [&](int32_t cell) { check(sl_set_argument(second, 0, value(cell + 10))); });
    second.bind("isDead", [](int32_t) -> bool { throw HostError("no such car"); });
    sl_faults faults;
    check(sl_i76_run_frame(second, 0, &faults));
    EXPECT(faults.count == 1 && sites(faults.items[0].trace) == "sub_3@6");
    sl_list_i32 cells;
    check(sl_i76_get_cells(second, &cells));
    EXPECT(to_vector(cells) == std::vector<int32_t>{11, 3});
}

TEST(pathologic_waits_is_overridden_and_resumed_with_other_objects) {
    const Module module = engine.load(
        SL_PATHOLOGIC,
        R"(.format pathologic | .global object owner | .entry main | .task | .event 7 told string
        main: PushI 1 | Call plus | Func Wait s1 | PushGE 0 | ObjFunc Greet s1 s2 | Pop 2 | Jump main
        plus: PushI 1 | Add2 s2 s1 -> s2 pop=1 | Return 0
        told: Func Say s1 | Return 0)");
    Machine first(module), second(module);
    std::string seen;
    for (Machine *machine : {&first, &second}) {
        machine->bind("Wait", [&seen, machine](int32_t number) -> std::optional<Wait> {
            sl_call call;
            check(sl_current_call(*machine, &call));
            seen += (call.is_poll ? "poll " : "wait ") + std::to_string(number) + "; ";
            return call.is_poll ? std::nullopt : std::optional(Wait{5});
        });
        machine->bind_method("Greet", [&](Object who, sl_value) {
            seen += "greet " + std::to_string(who.handle) + "; ";
        });
        machine->bind("Say", [&](const std::string &text) { seen += text + "; "; });
    }
    uint64_t instance = 0;
    check(sl_pathologic_spawn(first, &instance));
    check(sl_pathologic_set_global(first, instance, "owner", value(Object{100})));
    check(sl_pathologic_run(first, instance, 0, nullptr));

    const auto [to_id, user] =
        callback<sl_pathologic_id_fn>([](uint64_t object, uint64_t *id) { *id = object / 100; });
    sl_bytes save;
    check(sl_pathologic_save_with_ids(first, to_id, user, &save));
    check(sl_restore(second, save));
    second.replace("sub_7", [&](int32_t) { check(sl_set_argument(second, 0, value(9))); });
    check(sl_pathologic_send_event(second, instance, 7, values("\xc3\xa4"), nullptr));
    EXPECT(seen == "wait 2; \xc3\xa4; poll 2; greet 1; wait 9; ");
}

TEST(gsc_is_linked_bound_recovered_and_resumed) {
    const std::string listing = R"(.format gsc
        .function main | SafeCreateLocalVariables who
        GetString "go" | GetLevel | WaitTill | SafeSetWaittillVariableFieldCached who | ClearParams
        PreScriptCall | PreScriptCall | ScriptFunctionCall broken 0 | EvalLocalVariableCached who | ScriptMethodCall say 1 | DecTop | End
        .function broken | CheckClearParams | GetByte 1 | GetZero | Divide | DecTop | GetByte 5 | Return)";
    const Module module = engine.load(SL_GSC, listing);
    Machine first(module);
    uint64_t function = 0, entity = 0;
    sl_gsc_status status;
    check(sl_gsc_function(module, "main", &function));
    check(sl_gsc_get_status(first, &status));
    check(sl_gsc_start(first, function, status.level, {}, nullptr));
    check(sl_gsc_new_entity(first, 42, &entity));
    check(sl_gsc_notify(first, status.level, "go", values(Object{entity})));

    std::string seen;
    for (const sl_recovery recovery :
         {sl_recovery{SL_CONTINUE}, sl_recovery{SL_RETURN}, sl_recovery{SL_FAIL}}) {
        Machine machine(module);
        machine.bind_method("say", [&](Object who, std::optional<int32_t> number) {
            uint64_t own = 0;
            check(sl_gsc_entity_number(machine, who.handle, &own));
            seen += std::to_string(own) + " says " + std::to_string(number.value_or(-1)) + "; ";
        });
        machine.on_fault([&](const sl_fault &) { return recovery; });
        machine.restore(first.save());
        EXPECT((sl_gsc_tick(machine) == SL_ERROR_FAULT) == (recovery == SL_FAIL));
    }
    EXPECT(seen == "42 says 5; 42 says -1; ");

    const auto [supply, user] = callback<sl_gsc_supply_fn>([](sl_bytes path, sl_answer *answer) {
        if (view(path) == "maps/test") {
            check(sl_answer_set(
                answer, value(assemble(".format gsc\n.function main\nCheckClearParams\nEnd"))));
        }
    });
    sl_gsc_linker *linker = nullptr;
    check(sl_gsc_linker_new(nullptr, supply, user, false, &linker));
    const std::unique_ptr<sl_gsc_linker, void (*)(sl_gsc_linker *)> owner(linker,
                                                                          sl_gsc_linker_free);
    for (const sl_string path : {"Maps\\Test", "absent"}) {
        const auto link = [&](sl_module **made) {
            return sl_gsc_link(linker, nullptr, {&path, 1}, made);
        };
        EXPECT(status_of([&] { Module::from(link); }) == (path[0] == 'M' ? SL_OK : SL_ERROR_LOAD));
    }
}

TEST(limits_on_loading_and_compiling) {
    const std::string file = assemble(".format pxd\n.function f\nldc_int 7\nldc_int 8\nreturn");
    for (const auto &[setting, least] :
         {std::pair{SL_FILE_BYTES, uint32_t(file.size())}, {SL_FUNCTIONS, 1}, {SL_ITEMS, 2}}) {
        const auto load = [&, setting = setting](uint32_t limit) {
            return status_of([&] { Module(SL_PXD, file, Config().set(setting, limit)); });
        };
        EXPECT(load(least) == SL_OK && load(least - 1) == SL_ERROR_LOAD);
    }
    if (!engine.is_native) {
        return;
    }
    for (const uint32_t largest : {2, 3}) {
        sl_build_options options = {};
        options.largest_function = largest;
        sl_builder *builder = nullptr;
        sl_pack pack;
        check(sl_builder_new(&options, &builder));
        check(sl_builder_add(builder, "test", Module(SL_PXD, file), nullptr, {}));
        check(sl_builder_finish(builder, &pack));
        EXPECT(pack.compiled == (largest == 3 ? 1 : 0));
    }
}
