// Where the drop-in differs from ZenKit, as docs/zenkit.md lists it. ZenKit crashes in several of
// these.

#include "harness.hpp"

namespace {

DaedalusVm lenient_vm(const std::string &symbols, const std::string &code) {
    DaedalusVm vm = make_vm(symbols, code);
    vm.register_exception_handler(lenient_vm_exception_handler);
    return vm;
}

/// Its getter runs a function, and its other accessors do nothing.
struct Reader final : DaedalusTransientInstance {
    std::int32_t get_int(const DaedalusSymbol &, std::uint16_t) const override {
        on_read();
        return 1;
    }
    float get_float(const DaedalusSymbol &, std::uint16_t) const override { return 0; }
    const std::string &get_string(const DaedalusSymbol &member, std::uint16_t) const override {
        return member.name();
    }
    void set_int(const DaedalusSymbol &, std::uint16_t, std::int32_t) override {}
    void set_float(const DaedalusSymbol &, std::uint16_t, float) override {}
    void set_string(const DaedalusSymbol &, std::uint16_t, std::string_view) override {}

    std::function<void()> on_read;
};

} // namespace

TEST(a_file_that_is_no_script_is_refused) {
    const std::string file = assemble(".format daedalus | .int A | .int B");
    EXPECT_THROWS(DaedalusScriptError, load_file(file.substr(0, file.size() - 20)));
    EXPECT_THROWS(DaedalusScriptError, load_file(""));
    DaedalusVm empty{DaedalusScript()};
    EXPECT(empty.size() == 0 && empty.find_symbol_by_name("a") == nullptr);
}

TEST(what_crashes_zenkit_throws) {
    DaedalusVm vm =
        make_vm(".func LOWEST const | .func EMPTY const | .func TAKE const count=1"
                "| .int TAKE.0 | .func OFF const | .func HOST const external"
                "| .func LOOP count=1 | .func CALL const external count=1 | .func CALL.0"
                "| .func FOLLOW const",
                "LOWEST: pushi -1 | pushi -2147483648 | div | rsr | EMPTY: bl TAKE | rsr"
                "| TAKE: rsr | FOLLOW: pushv LOOP | be CALL | rsr | OFF: nop");
    for (const char *function : {"lowest", "empty", "off", "host"}) {
        EXPECT_THROWS(DaedalusVmException, vm.call_function(function));
    }
    EXPECT_THROWS(DaedalusIllegalTypeAccess, vm.find_symbol_by_name("take")->get_int());
    DaedalusSymbol *loop = vm.find_symbol_by_name("loop");
    loop->set_int(static_cast<std::int32_t>(loop->index()));
    vm.register_external("call", [](DaedalusFunction) {});
    EXPECT_THROWS(DaedalusVmException, vm.call_function("follow"));
    const Npc unallocated;
    EXPECT_THROWS(DaedalusIllegalContextType,
                  vm.find_symbol_by_name("npc.level")->get_int(0, &unallocated));
}

TEST(endless_recursion_throws_under_any_handler) {
    DaedalusVm vm = lenient_vm(".func F const | .func AGAIN const external | .func G const",
                               "F: bl F | rsr | G: be AGAIN | rsr");
    EXPECT_THROWS(DaedalusVmException, vm.call_function("f"));
    vm.register_exception_handler(
        [](DaedalusVm &, const DaedalusScriptError &, const DaedalusInstruction &) {
            return DaedalusVmExceptionStrategy::FAIL;
        });
    vm.register_external("again", [&] { vm.call_function("g"); });
    EXPECT_THROWS(DaedalusVmException, vm.call_function("g"));
}

TEST(an_opaque_instance_has_only_its_own_members) {
    DaedalusVm vm = make_vm("", "");
    EXPECT_THROWS(DaedalusVmException, vm.init_opaque_instance(vm.find_symbol_by_name("sword")));
    vm.register_as_opaque("npc");
    vm.register_as_opaque("weapon");
    const auto sword = vm.init_opaque_instance(vm.find_symbol_by_name("sword"));
    EXPECT_THROWS(DaedalusIllegalContextType,
                  vm.find_symbol_by_name("npc.name")->get_string(0, sword.get()));
    EXPECT(vm.find_symbol_by_name("npc.level")->get_int(0, sword.get()) == 250);
}

TEST(a_script_goes_on_soundly_after_a_typed_function_has_thrown) {
    DaedalusVm vm = lenient_vm(".func HOST const external returns=int count=1 | .instance HOST.0"
                               "| .func INNER const returns=int | .func F const returns=int",
                               "INNER: pushvi SWORD | be HOST | pushi 2 | add | rsr"
                               "| F: bl INNER | pushi 10 | mul | rsr");
    vm.init_instance<Weapon>("sword");
    vm.register_external("host", [](std::shared_ptr<Npc>) { return 1; });
    EXPECT(vm.call_function<std::int32_t>("f") == 20);
}

TEST(an_exception_leaves_nothing_of_its_call_on_the_stack) {
    DaedalusVm vm = make_vm(".func F const count=1 | .int F.0", "F: pushi 4 | movss | rsr");
    vm.push_int(8);
    for (int round = 0; round < 3000; ++round) {
        EXPECT_THROWS(DaedalusVmException, vm.call_function("f", 1));
    }
    EXPECT(vm.pop_int() == 8);
}

TEST(temporary_strings_do_not_run_out) {
    DaedalusVm vm = make_vm("", "");
    for (int number = 0; number < 300; ++number) {
        vm.push_string(std::to_string(number));
    }
    for (int number = 300; number-- > 0;) {
        EXPECT(vm.pop_string() == std::to_string(number));
    }
}

TEST(saving_locals_keeps_the_arguments) {
    DaedalusVm vm =
        make_vm(".func F const returns=int count=2 | .int F.A | .int F.B | .int F.LOCAL",
                "F: pushv F.B | movi | pushv F.A | movi | pushv F.A | bz last"
                "| pushi 0 | pushi 7 | bl F | rsr | last: pushi 0 | pushv F.B | add | rsr");
    vm.find_symbol_by_name("f")->set_local_variables_enable(true);
    EXPECT(vm.call_function<std::int32_t>("f", 1, 2) == 7);
}

TEST(a_getter_may_only_read) {
    DaedalusVm vm = make_vm(".int G values=5 | .func F const returns=int",
                            "F: gmovi OTHER | pushv NPC.LEVEL | plus | rsr");
    const auto reader = std::make_shared<Reader>();
    vm.global_other()->set_instance(reader);
    DaedalusSymbol *global = vm.find_symbol_by_name("g");
    reader->on_read = [&] {
        EXPECT(global->get_int() == 5 && vm.global_other()->get_instance() == reader);
    };
    EXPECT(vm.call_function<std::int32_t>("f") == 1);
    reader->on_read = [&] { global->set_int(6); };
    EXPECT_THROWS(DaedalusVmException, vm.call_function("f"));
    reader->on_read = [&] { vm.unsafe_jump(1); };
    EXPECT_THROWS(DaedalusVmException, vm.call_function("f"));
    reader->on_read = [&] { vm.call_function("f"); };
    EXPECT_THROWS(DaedalusVmException, vm.call_function("f"));
}

TEST(the_host_cannot_jump_into_an_instruction) {
    DaedalusVm vm =
        make_vm(".func JUMP const | .func F const", "JUMP: rsr | F: bl JUMP | pushi 0 | rsr");
    vm.override_function("jump", [](DaedalusVm &machine) {
        machine.unsafe_jump(machine.pc() + 1);
        return DaedalusNakedCall{};
    });
    EXPECT_THROWS(DaedalusVmException, vm.call_function("f"));
}

TEST(a_function_with_a_symbol_parameter_cannot_pop_its_callers_entries) {
    DaedalusVm vm = make_vm(".func NOTE const external count=1 | .instance NOTE.0 | .func F const",
                            "F: pushi 1 | pushvi SELF | be NOTE | rsr");
    vm.register_external("note", [&](DaedalusSymbol *) { EXPECT(vm.pop_int() == 1); });
    EXPECT_THROWS(DaedalusVmException, vm.call_function("f"));
}

TEST(a_reference_keeps_no_element_of_an_instance_and_no_context_of_a_variable) {
    DaedalusVm vm = make_vm("", "");
    vm.unsafe_set_gi(vm.init_instance<Npc>("smith"));
    vm.push_reference(vm.global_self(), 1);
    EXPECT(vm.pop_reference() == std::tuple(vm.global_self(), std::uint8_t{0}, nullptr));
}

TEST(a_script_cannot_name_the_temporary_strings) {
    DaedalusVm vm = make_vm(".func F const", "F: pushv #16 | rsr");
    EXPECT(vm.symbols().back().index() == 16);
    EXPECT_THROWS(DaedalusVmException, vm.call_function("f"));
}

TEST(a_dropped_instance_that_a_return_brings_back_is_null) {
    DaedalusVm vm =
        make_vm(".func SELF_OF const external returns=instance | .func DROP const count=1"
                "| .instance DROP.0 | .func STEAL const | .func F const returns=instance",
                "DROP: rsr | STEAL: bl DROP | rsr | F: be SELF_OF | bl STEAL | rsr");
    const auto smith = vm.init_instance<Npc>("smith");
    vm.register_external("self_of", [&] { return smith; });
    EXPECT(vm.call_function<std::shared_ptr<Npc>>("f") == nullptr);
}

TEST(a_call_goes_to_the_function_at_its_address_and_not_to_a_variable) {
    DaedalusVm vm(load_file(
        assemble(".format daedalus | .func FIRST const returns=int | .instance LATER"
                 "| .func F const returns=int | FIRST: pushi 4 | rsr | F: bl FIRST | rsr")));
    EXPECT(vm.find_symbol_by_address(0)->name() == "LATER" &&
           vm.call_function<std::int32_t>("f") == 4);
}

TEST(a_script_can_use_a_func_variable_whose_count_is_0) {
    DaedalusVm vm = make_vm(".func HELD | .func F const returns=int",
                            "F: pushi 3 | pushv HELD | movvf | pushv HELD | plus | rsr");
    EXPECT(vm.call_function<std::int32_t>("f") == 3);
}

TEST(a_struct_may_have_another_base_first) {
    struct Other {
        virtual ~Other() = default;
        double padding = 0;
    };
    struct Both : Other, DaedalusInstance {
        std::int32_t value = 0;
    };
    DaedalusScript script = load_file(
        assemble(".format daedalus | .class C | .int C.VALUE member parent=C"
                 "| .instance I const parent=C | I: pushi 6 | pushv C.VALUE | movi | rsr"));
    script.register_member("c.value", &Both::value);
    EXPECT(DaedalusVm(std::move(script)).init_instance<Both>("i")->value == 6);
}

TEST(the_bindings_name_what_has_been_registered) {
    DaedalusVm vm = make_vm(".func OWN const external count=1 | .int OWN.0"
                            "| .func LEFT const external | .func F const",
                            "F: pushi 1 | be OWN | be LEFT | rsr");
    vm.register_external("own", [](std::int32_t) {});
    vm.register_default_external([](const DaedalusSymbol &) {});
    vm.call_function("f");
    const std::string bindings = vm.bindings();
    EXPECT(bindings.find("OWN(int)\n") != std::string::npos);
    EXPECT(bindings.find("NPC.ATTRIBUTES: int[3]\n") != std::string::npos);
    EXPECT(bindings.find("LEFT") == std::string::npos);
    EXPECT(bindings.find("NPC.MOOD") == std::string::npos);
}

TEST(a_recording_starts_only_between_calls) {
    const auto log = std::filesystem::temp_directory_path() / u8"scriptlift-drop-in-журнал.log";
    DaedalusVm vm = make_vm(".func HOST const external | .func F const", "F: be HOST | rsr");
    vm.register_external("host", [&] { EXPECT_THROWS(DaedalusVmException, vm.record(log)); });
    vm.call_function("f");
    vm.record(log);
    const auto size_at_start = std::filesystem::file_size(log);
    vm.call_function("f");
    vm.stop_recording();
    EXPECT(std::filesystem::file_size(log) > size_at_start);
    std::filesystem::remove(log);
}
