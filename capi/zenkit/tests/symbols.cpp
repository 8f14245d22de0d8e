// Loading a script, and reading and writing its symbols.

#include "harness.hpp"

namespace {

const char *const LISTING =
    ".format daedalus | .int COUNTS values=1, 2, 3 | .float HALF const values=0.5"
    "| .string $10 const values=\"a\\x5cnb\" | .string GREETING values=\"hello\""
    "| .func ADD const returns=int count=2 source=4,10,2,300,50 | .int ADD.A | .int ADD.B"
    "| .int ADD.SUM | .int ADDEND | .int lower"
    "| nop | ADD: pushv ADD.B | movi | pushvv COUNTS 2 | pushi -7 | b ADD";

} // namespace

TEST(symbols_are_found_and_described) {
    DaedalusScript script = load_file(assemble(LISTING));
    const DaedalusSymbol *add = script.find_symbol_by_name("Add");
    EXPECT(add == script.find_symbol_by_index(4) && add == script.find_symbol_by_address(1));
    EXPECT(add->type() == DaedalusDataType::FUNCTION && add->rtype() == DaedalusDataType::INT);
    EXPECT(add->is_const() && add->has_return() && !add->is_external() && add->count() == 2);
    EXPECT(add->file_index() == 4 && add->line_start() == 10 && add->line_count() == 2);
    EXPECT(add->char_start() == 300 && add->char_count() == 50 && add->parent() == UINT32_MAX);
    EXPECT(script.find_parameters_for_function(add)[1].name() == "ADD.B");
    EXPECT(script.find_locals_for_function(add).size() == 1);

    const DaedalusSymbol *literal = script.find_symbol_by_name("$10");
    EXPECT(literal->is_generated() && literal->name() == "$10" && literal->get_string() == "a\nb");
    EXPECT(script.find_symbol_by_name("lower") == nullptr);
    EXPECT(script.find_symbol_by_name("") == nullptr && script.find_symbol_by_index(10) == nullptr);
    EXPECT(script.find_symbol_by_address(2) == nullptr);
}

TEST(a_vm_keeps_the_symbols_where_they_are_and_adds_one) {
    DaedalusScript script = load_file(assemble(LISTING));
    script.find_symbol_by_name("greeting")->set_string("before the VM");
    DaedalusVm vm(std::move(script));
    EXPECT(vm.symbols().size() == 11 && vm.symbols().back().name() == "$PHOENIX_FAKE_STRINGS");
    EXPECT(vm.find_symbol_by_name("greeting")->get_string() == "before the VM");
    EXPECT(vm.global_self() == nullptr && vm.pc() == 0);
}

TEST(values_are_checked) {
    DaedalusScript script = load_file(assemble(LISTING));
    DaedalusSymbol &counts = *script.find_symbol_by_name("counts");
    counts.set_int(9, 2);
    EXPECT(counts.get_int(1) == 2 && counts.get_int(2) == 9);
    EXPECT_THROWS(DaedalusIllegalIndexAccess, counts.get_int(3));
    EXPECT_THROWS(DaedalusIllegalTypeAccess, counts.get_float());
    EXPECT_THROWS(DaedalusIllegalTypeAccess, counts.get_instance());

    DaedalusSymbol &half = *script.find_symbol_by_name("half");
    half.set_float(half.get_float() * 3);
    EXPECT(half.get_float() == 1.5F);

    DaedalusSymbol &greeting = *script.find_symbol_by_name("greeting");
    const std::string &held = greeting.get_string();
    greeting.set_string("a text that is too long to be stored inline");
    EXPECT(held == "a text that is too long to be stored inline");

    counts.grow(2);
    counts.set_int(5, 4);
    EXPECT(counts.count() == 5 && counts.get_int(2) == 9 && counts.get_int(4) == 5);
}

TEST(instructions_are_decoded) {
    const DaedalusScript script = load_file(assemble(LISTING));
    EXPECT(script.size() == 23);
    const DaedalusInstruction element = script.instruction_at(7);
    EXPECT(element.op == DaedalusOpcode::PUSHVV && element.index == 2 && element.size == 6);
    EXPECT(script.instruction_at(1).symbol == 6 && script.instruction_at(6).size == 1);
    EXPECT(script.instruction_at(13).immediate == -7 && script.instruction_at(18).address == 1);

    const std::byte call[] = {std::byte{61}, std::byte{2}, std::byte{1}, std::byte{}, std::byte{}};
    EXPECT(DaedalusInstruction::decode(Read::from(call, sizeof(call)).get()).address == 258);
}

TEST(the_size_of_the_code_is_the_one_that_the_file_states) {
    EXPECT(load_file(assemble(std::string(LISTING) + "| .missing 40")).size() == 63);
}

TEST(a_constant_string_loses_a_carriage_return_at_its_end) {
    std::string file =
        assemble(".format daedalus | .string LINE const values=\"one~\" | .int NEXT");
    file[file.find('~')] = '\r';
    EXPECT(load_file(file).find_symbol_by_name("line")->get_string() == "one");

    // The first symbol comes after the version, the count and the two words of the sorted table.
    const auto stream =
        Read::from(reinterpret_cast<const std::byte *>(&file[13]), file.size() - 13);
    DaedalusSymbol first, second;
    first.load(stream.get());
    second.load(stream.get());
    second.set_int(4);
    EXPECT(first.get_string() == "one" && second.name() == "NEXT" && second.get_int() == 4);
}

TEST(a_field_must_fit_its_member) {
    DaedalusVm vm = make_vm("", "");
    EXPECT_THROWS(DaedalusSymbolNotFound, vm.register_member("npc.age", &Npc::level));
    EXPECT_THROWS(DaedalusMemberRegistrationError, vm.register_member("self", &Npc::level));
    EXPECT_THROWS(DaedalusMemberRegistrationError,
                  vm.register_member("npc.attributes", &Npc::level));
    EXPECT_THROWS(DaedalusMemberRegistrationError, vm.register_member("npc.mood", &Weapon::value));
    EXPECT_THROWS(DaedalusInvalidRegistrationDataType, vm.register_member("npc.mood", &Npc::name));
    EXPECT(vm.find_symbol_by_name("npc.level")->registered_to() == typeid(Npc));
    EXPECT(vm.find_class_members(*vm.find_symbol_by_name("npc")).size() == 6);

    std::string instances;
    vm.enumerate_instances_by_class_name("npc",
                                         [&](DaedalusSymbol &one) { instances += one.name(); });
    EXPECT(instances == "SMITH");
}
