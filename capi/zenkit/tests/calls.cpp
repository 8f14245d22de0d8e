// Calls into scripts, externals and overrides.

#include "harness.hpp"

namespace {

const char *const SYMBOLS =
    ".func MIX const external returns=string count=4 | .int MIX.0 | .float MIX.1 | .string MIX.2"
    "| .instance MIX.3 | .func PICK const external returns=instance count=1 | .func PICK.0"
    "| .func NOTE const external count=1 | .instance NOTE.0 | .func CHOSEN count=1"
    "| .func TWICE const returns=int count=1 | .int TWICE.N"
    "| .func QUADRUPLE const returns=int count=1 | .int QUADRUPLE.N"
    "| .func DESCRIBE const returns=string count=4 | .int DESCRIBE.0 | .float DESCRIBE.1"
    "| .string DESCRIBE.2 | .instance DESCRIBE.3"
    "| .func FIND const returns=instance count=1 | .int FIND.N | .func GREET const";

const char *const CODE =
    "TWICE: pushv TWICE.N | movi | pushi 2 | pushv TWICE.N | mul | rsr"
    "| QUADRUPLE: pushv QUADRUPLE.N | movi | pushv QUADRUPLE.N | bl TWICE | bl TWICE | rsr"
    "| DESCRIBE: be MIX | rsr | FIND: be PICK | rsr | GREET: pushvi SMITH | be NOTE | rsr";

std::int32_t index_of(DaedalusVm &vm, const char *name) {
    return static_cast<std::int32_t>(vm.find_symbol_by_name(name)->index());
}

} // namespace

TEST(values_of_each_type_cross_in_both_directions) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    const auto smith = vm.init_instance<Npc>("smith");
    vm.register_external("mix", [](bool flag, float real, std::string_view text, Npc *npc) {
        return std::to_string(flag) + std::to_string(int(real)) + std::string(text) + npc->name;
    });
    EXPECT(vm.call_function<std::string>("describe", 7, 2.5F, std::string_view("-"), smith) ==
           "12-Harad");
    EXPECT(vm.call_function<std::int32_t>("quadruple", 5) == 20);
    vm.call_function("quadruple", true);
    EXPECT(vm.pop_int() == 0);
}

TEST(a_func_variable_is_followed_to_its_function) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    auto smith = vm.init_instance<Npc>("smith");
    const DaedalusSymbol *given = nullptr;
    vm.register_external("pick", [&](DaedalusFunction function) {
        given = function.value;
        return smith;
    });
    vm.find_symbol_by_name("chosen")->set_int(index_of(vm, "twice"));
    EXPECT(vm.call_function<std::shared_ptr<Npc>>("find", index_of(vm, "chosen")) == smith);
    EXPECT(given == vm.find_symbol_by_name("twice"));
    EXPECT_THROWS(DaedalusVmException, vm.call_function<std::shared_ptr<Weapon>>("find", 0));
    EXPECT(given == nullptr);
}

TEST(a_parameter_can_be_the_symbol_that_is_pushed) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    std::string name;
    vm.register_external("note", [&](DaedalusSymbol *symbol) {
        name = symbol->name();
        vm.push_int(1);
    });
    vm.call_function<void>("greet");
    EXPECT(name == "SMITH" && vm.pop_int() == 0);
}

TEST(signatures_are_checked) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    vm.register_external("absent", [] {});
    EXPECT_THROWS(DaedalusVmException, vm.register_external("greet", [] {}));
    EXPECT_THROWS(DaedalusIllegalExternalReturnType, vm.register_external("pick", [](int) {}));
    EXPECT_THROWS(DaedalusIllegalExternalDefinition, vm.register_external("note", [] {}));
    EXPECT_THROWS(DaedalusIllegalExternalParameter, vm.register_external("note", [](float) {}));
    EXPECT_THROWS(DaedalusSymbolNotFound, vm.override_function("absent", [] {}));
    EXPECT_THROWS(DaedalusVmException, vm.override_function("note", [](Npc *) {}));
    EXPECT_THROWS(DaedalusVmException, vm.call_function("absent"));
    EXPECT_THROWS(DaedalusVmException, vm.call_function("self"));
    EXPECT_THROWS(DaedalusVmException, vm.call_function("twice"));
    EXPECT_THROWS(DaedalusVmException, vm.call_function<float>("twice", 1));
    EXPECT_THROWS(DaedalusIllegalExternalParameter, vm.call_function("twice", 1.0F));
}

TEST(an_override_is_for_scripts_and_can_call_the_original) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    EXPECT(vm.call_function<std::int32_t>("quadruple", 1) == 4);
    vm.override_function("twice",
                         [&](int n) { return vm.call_function<std::int32_t>("twice", n) + 1; });
    EXPECT(vm.call_function<std::int32_t>("quadruple", 1) == 7);
    EXPECT(vm.call_function<std::int32_t>("twice", 1) == 2);

    vm.override_function("twice", [](DaedalusVm &machine) {
        machine.push_int(-machine.pop_int());
        machine.push_int(machine.pop_int() * 10);
        return DaedalusNakedCall{};
    });
    EXPECT(vm.call_function<std::int32_t>("quadruple", 1) == 100);
}

TEST(a_default_external_serves_until_there_is_another) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    std::string called;
    vm.register_default_external([&](std::string_view name) { called += name; });
    vm.call_function("greet");
    vm.register_default_external_custom([&](DaedalusVm &machine, DaedalusSymbol &external) {
        called += " " + std::get<0>(machine.pop_reference())->name() + " to " + external.name();
    });
    vm.call_function("greet");
    vm.register_external("note", [&](std::shared_ptr<DaedalusInstance>) { called += " bound"; });
    vm.call_function("greet");
    EXPECT(called == "NOTE SMITH to NOTE bound");
}

TEST(a_default_external_leaves_a_func_on_the_stack) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    std::int32_t left = 0;
    vm.register_default_external([&](const DaedalusSymbol &) {
        const std::shared_ptr<DaedalusInstance> result = vm.pop_instance();
        left = vm.pop_int();
        vm.push_instance(result);
    });
    vm.call_function("find", 33);
    EXPECT(left == 33);
}

TEST(a_call_of_a_function_as_an_external_reaches_the_default) {
    DaedalusVm vm = make_vm(".func F const returns=int | .func G const returns=int",
                            "F: be G | rsr | G: pushi 1 | rsr");
    vm.register_default_external_custom(
        [](DaedalusVm &machine, DaedalusSymbol &) { machine.push_int(2); });
    EXPECT(vm.call_function<std::int32_t>("f") == 2);
}

TEST(an_override_is_of_every_function_at_its_address) {
    DaedalusVm vm = make_vm(".func F const returns=int | .func A const returns=int"
                            "| .func B const returns=int",
                            "F: bl B | rsr | A: | B: pushi 1 | rsr");
    vm.override_function("a", [] { return 2; });
    EXPECT(vm.call_function<std::int32_t>("f") == 2);
}

TEST(a_vm_can_be_moved) {
    DaedalusVm first = make_vm(SYMBOLS, CODE);
    const DaedalusVm *seen = nullptr;
    first.override_function("twice", [&](DaedalusVm &machine) {
        seen = &machine;
        return DaedalusNakedCall{};
    });
    const auto second = std::make_unique<DaedalusVm>(std::move(first));
    EXPECT(second->call_function<std::int32_t>("quadruple", 3) == 3 && seen == second.get());
}
