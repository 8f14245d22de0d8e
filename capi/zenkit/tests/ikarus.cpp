// A small model-written emulation of Ikarus: pointers into memory, loops, labels and saved locals.

#include <utility>

#include "harness.hpp"

namespace {

const char *const SYMBOLS =
    ".class NODE | .int NODE.DATA member parent=NODE | .int NODE.NEXT member parent=NODE"
    "| .class PARSER | .int PARSER.POSITION member parent=PARSER | .instance AT | .instance NOW"
    "| .int END const | .func DEREF const returns=instance count=1 | .int DEREF.0"
    "| .func WHILE const count=1 | .int WHILE.0 | .func LOCALS const"
    "| .func SUM const returns=int count=1 | .int SUM.LIST | .int SUM.TOTAL"
    "| .func COUNT const returns=int count=1 | .int COUNT.N | .int COUNT.I | .int COUNT.LABEL"
    "| .func FACTORIAL const returns=int count=1 | .int FACTORIAL.N | .int FACTORIAL.OWN";

const char *const CODE =
    "DEREF: rsr | WHILE: rsr | LOCALS: rsr"
    "| SUM: pushv SUM.LIST | movi | pushi 0 | pushv SUM.TOTAL | movi"
    "| pushv SUM.LIST | bl WHILE | pushv SUM.LIST | bl DEREF | pushvi NOW | movvi"
    "| gmovi NOW | pushv NODE.DATA | pushv SUM.TOTAL | addmovi"
    "| pushv NODE.NEXT | pushv SUM.LIST | movi | pushv END | pushv SUM.TOTAL | rsr"
    "| COUNT: pushv COUNT.N | movi | pushi 0 | pushv COUNT.I | movi"
    "| gmovi AT | pushv PARSER.POSITION | pushv COUNT.LABEL | movi"
    "| pushi 1 | pushv COUNT.I | addmovi | pushv COUNT.N | pushv COUNT.I | lt | bz done"
    "| pushv COUNT.LABEL | gmovi AT | pushv PARSER.POSITION | movi | done: pushv COUNT.I | rsr"
    "| FACTORIAL: pushv FACTORIAL.N | movi | bl LOCALS | pushv FACTORIAL.N | pushv FACTORIAL.OWN | "
    "movi"
    "| pushv FACTORIAL.N | bz one | pushi 1 | pushv FACTORIAL.N | sub | bl FACTORIAL"
    "| pushv FACTORIAL.OWN | mul | rsr | one: pushi 1 | rsr";

/// An instance at an address in a memory of ints. Its member PARSER.POSITION is the VM's position.
class Pointer final : public DaedalusTransientInstance {
public:
    Pointer(DaedalusVm &vm, std::vector<std::int32_t> &memory, std::int32_t address)
        : vm_(vm), memory_(memory), address_(static_cast<std::size_t>(address)) {}

private:
    std::int32_t &word(const DaedalusSymbol &member) const {
        return memory_.at(address_ + (member.name() == "NODE.NEXT" ? 1 : 0));
    }

    std::int32_t get_int(const DaedalusSymbol &member, std::uint16_t) const override {
        if (member.name() == "PARSER.POSITION") {
            return static_cast<std::int32_t>(vm_.pc() + vm_.instruction_at(vm_.pc()).size);
        }
        return word(member);
    }

    void set_int(const DaedalusSymbol &member, std::uint16_t, std::int32_t value) override {
        if (member.name() == "PARSER.POSITION") {
            vm_.unsafe_jump(static_cast<std::uint32_t>(value) - vm_.instruction_at(vm_.pc()).size);
        } else {
            word(member) = value;
        }
    }

    float get_float(const DaedalusSymbol &, std::uint16_t) const override { return 0; }
    void set_float(const DaedalusSymbol &, std::uint16_t, float) override {}
    const std::string &get_string(const DaedalusSymbol &member, std::uint16_t) const override {
        return member.name();
    }
    void set_string(const DaedalusSymbol &, std::uint16_t, std::string_view) override {}

    DaedalusVm &vm_;
    std::vector<std::int32_t> &memory_;
    std::size_t address_;
};

} // namespace

TEST(a_while_loop_walks_a_list_of_transient_instances) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    std::vector<std::int32_t> memory{0, 0};
    for (std::int32_t node = 1; node <= 100; ++node) {
        memory.insert(memory.end(), {node, node < 100 ? 2 * node + 2 : 0});
    }
    std::weak_ptr<Pointer> before_last, last;
    vm.override_function("deref", [&](int address) {
        const auto pointer = std::make_shared<Pointer>(vm, memory, address);
        before_last = std::exchange(last, pointer);
        return pointer;
    });

    const std::uint32_t condition = vm.find_symbol_by_name("sum")->address() + 17;
    const std::uint32_t end = vm.find_symbol_by_name("count")->address() - 11;
    vm.override_function("while", [end](DaedalusVm &machine) {
        if (machine.pop_int() == 0) {
            machine.unsafe_jump(end);
        }
        return DaedalusNakedCall{};
    });
    vm.find_symbol_by_name("end")->set_access_trap_enable(true);
    vm.register_access_trap([&](DaedalusSymbol &) {
        EXPECT(vm.pc() == end);
        vm.unsafe_jump(condition - 5);
    });
    for (int round = 0; round < 3; ++round) {
        EXPECT(vm.call_function<std::int32_t>("sum", 2) == 5050);
    }
    EXPECT(before_last.expired() && !last.expired());

    // Without the trap the loop's body runs once.
    vm.find_symbol_by_name("end")->set_access_trap_enable(false);
    EXPECT(vm.call_function<std::int32_t>("sum", 4) == 2);
}

TEST(a_getter_reads_the_position_and_a_setter_jumps_to_it) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    std::vector<std::int32_t> memory;
    vm.find_symbol_by_name("at")->set_instance(std::make_shared<Pointer>(vm, memory, 0));
    for (const std::int32_t turns : {1, 150, 20}) {
        EXPECT(vm.call_function<std::int32_t>("count", turns) == turns);
    }
}

TEST(a_function_can_turn_its_saved_locals_on_while_it_runs) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    EXPECT(vm.call_function<std::int32_t>("factorial", 5) == 0);
    vm.override_function("locals", [](DaedalusVm &machine) {
        machine.find_symbol_by_name("factorial")->set_local_variables_enable(true);
        return DaedalusNakedCall{};
    });
    EXPECT(vm.call_function<std::int32_t>("factorial", 5) == 120);
    EXPECT(vm.call_function<std::int32_t>("factorial", 10) == 3628800);
}
