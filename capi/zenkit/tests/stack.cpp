// The host's use of the data stack and of the registers.

#include "harness.hpp"

TEST(a_host_pushes_calls_and_pops_outside_any_script) {
    DaedalusVm vm = make_vm(".func LESS const returns=int count=2 | .int LESS.A | .int LESS.B",
                            "LESS: sub | rsr");
    vm.push_string("under");
    vm.push_int(2);
    vm.push_int(9);
    vm.unsafe_call(vm.find_symbol_by_name("less"));
    EXPECT(!vm.top_is_reference() && vm.pop_int() == 7);
    EXPECT(vm.top_is_reference() && vm.pop_string() == "under");
    EXPECT(vm.pop_int() == 0 && vm.pop_float() == 0);
    EXPECT_THROWS(DaedalusVmException, vm.pop_string());
    EXPECT_THROWS(DaedalusVmException, vm.pop_instance());
    EXPECT_THROWS(DaedalusVmException, vm.top_is_reference());
}

TEST(a_reference_is_read_when_it_is_popped) {
    DaedalusVm vm = make_vm("", "");
    const auto smith = vm.init_instance<Npc>("smith");
    DaedalusSymbol *attributes = vm.find_symbol_by_name("npc.attributes");
    vm.unsafe_set_gi(smith);
    vm.push_reference(attributes, 2);
    vm.push_reference(attributes, 2);
    vm.push_reference(attributes, 3);
    vm.unsafe_set_gi(nullptr);
    smith->attributes[2] = 41;
    EXPECT_THROWS(DaedalusIllegalIndexAccess, vm.pop_int());
    EXPECT(vm.pop_int() == 41);
    const auto [symbol, element, context] = vm.pop_reference();
    EXPECT(symbol == attributes && element == 2 && context == smith);
    vm.set_int(context, symbol, 1, 8);
    EXPECT(vm.get_int(context, symbol, 1) == 8 && smith->attributes[1] == 8);
    EXPECT_THROWS(DaedalusIllegalConstAccess,
                  vm.set_string(nullptr, vm.find_symbol_by_name("$name"), 0, "other"));
}

TEST(a_string_on_the_stack_is_a_reference_to_the_temporary_strings) {
    DaedalusVm vm = make_vm(".func SET const count=1 | .string SET.0",
                            "SET: pushv $NAME | pushv SET.0 | movs | rsr");
    vm.push_string("first");
    vm.push_string("second");
    const std::string &second = vm.pop_string();
    const auto [symbol, element, context] = vm.pop_reference();
    EXPECT(symbol == &vm.symbols().back() && symbol->get_string(element) == "first");
    EXPECT(second == "second");
    vm.push_string("no int");
    EXPECT_THROWS(DaedalusIllegalTypeAccess, vm.pop_int());
    vm.push_float(1);
    EXPECT_THROWS(DaedalusVmException, vm.pop_int());
}

TEST(a_script_may_assign_to_a_temporary_string) {
    DaedalusVm vm = make_vm(".func TEXT const external returns=string | .func F const returns=int",
                            "F: pushi 5 | pushv $NAME | be TEXT | movs | rsr");
    vm.register_external("text", [] { return std::string("temporary"); });
    EXPECT(vm.call_function<std::int32_t>("f") == 5);
}

TEST(the_stack_has_2048_entries) {
    DaedalusVm vm = make_vm("", "");
    for (int entry = 0; entry < DaedalusVm::stack_size; ++entry) {
        vm.push_int(entry);
    }
    EXPECT_THROWS(DaedalusVmException, vm.push_int(0));
    EXPECT(vm.pop_int() == 2047);
}

TEST(a_typed_function_leaves_the_registers_as_it_found_them) {
    DaedalusVm vm = make_vm(".func DISTURB const external | .func F const returns=int",
                            "F: gmovi SMITH | be DISTURB | pushv NPC.LEVEL | rsr");
    vm.init_instance<Npc>("smith");
    const std::uint32_t start = vm.find_symbol_by_name("f")->address();
    vm.register_external("disturb", [&] {
        EXPECT(vm.pc() == start + 5);
        vm.unsafe_jump(start);
        EXPECT(vm.pc() == start);
        vm.unsafe_set_gi(nullptr);
        vm.push_int(99);
    });
    EXPECT(vm.call_function<std::int32_t>("f") == 3);
    EXPECT_THROWS(DaedalusVmException, vm.unsafe_jump(vm.size()));
}
