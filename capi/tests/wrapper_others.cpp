// Interstate '76, Pathologic, PxdScript and what all VMs share, through scriptlift.hpp alone.

#include <filesystem>

#include "needs.hpp"

namespace {

using Names = std::vector<std::string>;

const char *const PXD = R"(.format pxd
    .program clicked trigger=on_click argument=door
    ldc_string "lamp" | iconst_2 | iconst_3 | setint_light | iconst_5 | sleep | iconst_1 | iconst_0 | idiv | return)";

const char *const MISSION = R"(.format i76 | .entity "player" "vppirna1" | .sound "horn"
    .path "road" | .point 1 2 3 | .cells 0 9 | .machine count 0 | .machine referee 1
    count: ARG_VAL -2 | ACTION inc | YIELD count
    referee: ARG_VAL -2 | ACTION isDead | JZ on | PUSH 0 | ARG_REF 1 | ACTION successAll | POP 1 | RET 1
    on: YIELD referee)";

const char *const DOOR =
    R"(.format pathologic | .global object owner | .entry main | .task | .event 7 told string
    main: PushI 1 | Func Wait s1 | PushGE 0 | ObjFunc Greet s1 s2 | Pop 2 | Jump main
    told: Func Say s1 | Return 0)";

} // namespace

TEST(pxd_programs_are_fired_and_run) {
    namespace pxd = vms::pxd;
    pxd::Machine machine(engine.load(SL_PXD, PXD));
    std::string seen;
    machine.on_setint([&](pxd::Target target, std::string_view name, int32_t property, int32_t to) {
        EXPECT(target == pxd::Target::light && name == "lamp" && property == 2 && to == 3);
        seen += "setint ";
    });
    machine.on_turn([&](const sl_pxd_turn &turn) { seen += view(turn.program); });
    EXPECT(machine.fire(pxd::Trigger::on_pickup, "door") == 0 &&
           machine.fire(pxd::Trigger::on_click, "door") == 1);
    EXPECT(machine.run_frame(10).empty() && seen == "setint clicked");
    const uint64_t instance = machine.instances().at(0);
    EXPECT(machine.state(instance) == SL_ASLEEP && machine.wake_time(instance) == 15);
    EXPECT(machine.trace(instance).at(0).function == "clicked");
    EXPECT(machine.run_frame(20).at(0).kind == "divide");

    machine.fire(pxd::Trigger::on_click, "door");
    machine.kill(machine.instances().at(0));
    EXPECT(machine.instances().empty() && machine.fire(pxd::Trigger::on_click, "door") == 1);
    machine.reset();
    EXPECT(machine.instances().empty());
}

TEST(a_machine_is_recorded_and_lists_its_bindings) {
    namespace fs = std::filesystem;
    const std::string log = (fs::temp_directory_path() / "scriptlift-wrapper.log").string();
    vms::i76::Machine machine(engine.load(SL_I76, MISSION));
    machine.bind("isDead", [](int32_t) { return false; });
    EXPECT(machine.bindings() == "isDead(int) -> int\n");
    EXPECT(status_of([&] { machine.record((log + "/absent/x.log").c_str()); }) == SL_ERROR_IO);

    machine.record(log.c_str());
    const auto size_at_start = fs::file_size(log);
    // A recording that is refused leaves the file as it is.
    EXPECT(status_of([&] { machine.record(log.c_str()); }) == SL_ERROR_BUSY);
    EXPECT(size_at_start > 0 && fs::file_size(log) == size_at_start);
    machine.run_frame(0);
    machine.stop_recording();
    EXPECT(fs::file_size(log) > size_at_start);
    fs::remove(log);
}

TEST(an_i76_mission_is_played_to_its_end) {
    namespace i76 = vms::i76;
    i76::Machine machine(engine.load(SL_I76, MISSION));
    const i76::Tables tables = i76::tables(machine.module());
    EXPECT(tables.entities.at(0).label == "player" && tables.entities[0].key[7] == '1' &&
           tables.sounds == Names{"horn"});
    EXPECT(tables.paths.at(0).name == "road" &&
           tables.paths[0].coordinates == std::vector<float>{1, 2, 3});

    std::string seen;
    machine.bind("isDead", [](int32_t car) { return car == 0; });
    machine.on_action([&](const sl_i76_action &action) { seen += view(action.name); });
    machine.on_turn([&](const sl_i76_turn &) { seen += "; "; });
    EXPECT(machine.run_frame(0).empty() && seen == "inc; isDead; ");
    EXPECT(machine.run_turn(machine.instances().at(0)) == SL_READY &&
           machine.cells() == std::vector{2, 9});
    EXPECT(machine.outcome(1) == i76::Outcome::undecided && !machine.is_slow());
    machine.set_cell(1, 0);
    machine.run_frame(1);
    EXPECT(machine.outcome(100) == i76::Outcome::won);
}

TEST(i76_draws_random_numbers_from_the_host) {
    vms::i76::Machine machine(
        engine.load(SL_I76, ".format i76 | .cells 0 100 | .machine main 0 1 | main: ARG_VAL -3 | "
                            "ARG_VAL -2 | ACTION rand | RET 2"));
    int draws = 0;
    machine.on_rand([&] {
        draws += 1;
        return uint16_t{7};
    });
    EXPECT(machine.run_frame(0).empty() && draws == 1);
}

TEST(a_pathologic_instance_waits_hears_events_and_is_saved) {
    namespace pathologic = vms::pathologic;
    int32_t references = 0;
    std::string seen;
    pathologic::Machine machine(engine.load(SL_PATHOLOGIC, DOOR));
    machine.count_objects([&](Object, int32_t change) { references += change; });
    machine.bind("Wait", [&](int32_t) {
        machine.set_argument(0, 8);
        return std::optional(Wait{5});
    });
    machine.bind_method("Greet", [&](Object who, int32_t number) {
        seen += std::to_string(who.handle) + " gets " + std::to_string(number);
    });
    machine.bind("Say", [&](std::string_view text) { seen += text; });

    const uint64_t instance = machine.spawn();
    machine.set_global(instance, "owner", Object{100});
    EXPECT(machine.run(instance, 0) == SL_WAITING && references == 1);
    EXPECT(machine.waits(instance).at(0).native.name == "Wait" &&
           machine.waits(instance)[0].state == 5);
    EXPECT(machine.handlers(instance).at(0).event == 7 &&
           machine.handlers(instance)[0].parameters.size() == 1);
    EXPECT(machine.send_event(instance, 7, "hello, ") == SL_DELIVERED &&
           machine.send_event(instance, 8) == SL_UNHANDLED);

    const std::string saved =
        machine.save_with_ids([](Object object) { return object.handle / 100; });
    machine.restore_with_ids(saved, [](uint64_t id) { return Object{id * 300}; });
    EXPECT(machine.global<Object>(instance, "owner") == Object{300});
    EXPECT(machine.cancel(
               instance, [](const pathologic::PendingCall &wait) { return wait.state == 5; }) == 1);
    machine.run(instance, 1);
    EXPECT(seen == "hello, 300 gets 8");
}

TEST(the_pathologic_host_says_which_methods_exist) {
    vms::pathologic::Machine machine(engine.load(SL_PATHOLOGIC, R"(.format pathologic
        .global object owner | .entry main | .task
        main: PushGE 0 | PushS "Open" | PushI 2 | FuncExist s3 s2 s1 pop=3 | Func Tell s1 | Return 1)"));
    bool exists = false;
    machine.bind("Tell", [&](bool told) { exists = told; });
    machine.on_has_method([](Object object, std::string_view name, int32_t arguments) {
        return object == Object{4} && name == "Open" && arguments == 2;
    });
    const uint64_t instance = machine.spawn();
    machine.set_global(instance, "owner", Object{4});
    EXPECT(machine.run(instance, 0) == SL_ENDED && exists);
}

TEST(a_pathologic_script_is_described_and_declared) {
    namespace pathologic = vms::pathologic;
    const std::string file = assemble(
        ".format pathologic\n.global int uses\n.entry main\n.task\nmain: Func Wait\nReturn 0");
    const pathologic::Program program =
        pathologic::describe(pathologic::load(file, pathologic::Numbering::hd));
    EXPECT(program.numbering == pathologic::Numbering::hd && program.natives.at(0).name == "Wait");
    EXPECT(program.globals.at(0).name == "uses" && program.globals[0].type == SL_INT);

    pathologic::Machine machine(pathologic::load_declared(
        file, [](const pathologic::Native &native, sl_pathologic_declaration &promise) {
            promise.never_waits = native.name == "Wait";
        }));
    machine.bind("Wait", [] { return std::optional(Wait{1}); });
    EXPECT(status_of([&] { machine.run(machine.spawn(), 0); }) == SL_ERROR_FAULT);
}

TEST(every_vm_lists_the_unbound_and_ignores_a_name_that_it_lacks) {
    struct Case {
        sl_vm vm;
        const char *listing;
        const char *name;
        const char *listed_as;
    };
    const Case cases[] = {
        {SL_DAEDALUS,
         ".format daedalus | .func PING const external count=1 | .int PING.X | .func MAIN const | "
         "MAIN: pushi 1 | be PING | rsr",
         "Ping", "PING"},
        {SL_GSC,
         ".format gsc | .function main | CheckClearParams | PreScriptCall | GetZero | "
         "ScriptFunctionCall ping 1 | Return",
         "ping", "ping/1"},
        {SL_I76,
         ".format i76 | .cells 0 | .machine main 0 | main: ARG_VAL -2 | ACTION isDead | RET 1",
         "isDead", "isDead"},
        {SL_PATHOLOGIC,
         ".format pathologic | .entry main | .task | main: PushI 1 | Func Ping s1 | Return 1",
         "Ping", "Ping/1"},
        {SL_PXD, ".format pxd | .program main | iconst_1 | call ping | return", "ping", "ping"},
    };
    for (const Case &each : cases) {
        Machine machine(engine.load(each.vm, each.listing));
        EXPECT(!machine.bind("absent", [](int32_t) {}) &&
               !machine.bind_dynamic("absent", "i", [](sl_values) {}));
        EXPECT(machine.unbound() == Names{each.listed_as});
        if (each.vm == SL_I76) {
            EXPECT(machine.bind(each.name, [](int32_t) { return false; }));
        } else {
            EXPECT(machine.bind(each.name, [](int32_t) {}));
        }
        EXPECT(machine.unbound().empty());
    }
}

TEST(an_object_file_is_built_and_used) {
    if (std::string(engine.name) != "aot") {
        return;
    }
    const std::string file = assemble(".format pxd\n.function f outputs=1\niconst_3\nireturn");
    const Module module(SL_PXD, file);
    ObjectFile::Builder builder;
    const ObjectFile::Builder::Output output =
        builder.add("test", module, [] {}).embed("f.pxd", file).finish();
    EXPECT(output.compiled == 1 && output.refused.empty() &&
           output.header.find("scriptlift_pack") != std::string::npos);
    EXPECT(status_of([&] { builder.finish(); }) == SL_ERROR_ARGUMENT);

    const ObjectFile object = ObjectFile::load(output.file);
    EXPECT(object.holds(module) && !object.is_profiled(module) &&
           !object.holds(engine.load(SL_PXD, PXD)));
    EXPECT(object.scripts().at(0).name == "f.pxd" && object.scripts()[0].file == file);
    Machine machine(module.with_config(Config().add(object)));
    EXPECT(machine.call<int32_t>("f") == 3 && machine.stats().native_instructions == 2);
    EXPECT(module.functions() == Names{"f"});
    EXPECT(machine.module().compile_report().precompiled == 1);
    module.compile_all();
    EXPECT(module.compile_report().compiled == 1);
}

TEST(the_fuzzer_runs_if_the_library_has_it) {
    if (std::string(engine.name) != "jit") {
        return;
    }
    sl_fuzz_options options{};
    options.format = "pxd";
    options.cases = 2;
    options.jobs = 1;
    const sl_status status = status_of([&] {
        const diagnostics::FuzzReport report = diagnostics::fuzz(options);
        EXPECT(report.cases == 2 && report.findings.empty());
    });
    EXPECT(status == SL_OK || status == SL_ERROR_UNSUPPORTED);
}

TEST(the_library_decodes_text_and_knows_its_version) {
    EXPECT(decode_code_page("\xe4", 1252) == "\xc3\xa4" &&
           decode_code_page("\xe4", 1251) == "\xd0\xb4");
    EXPECT(std::string_view(library_version()).find('.') != std::string_view::npos);
}
