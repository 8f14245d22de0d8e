// Exceptions in scripts, and the host's handler for them.

#include <stdexcept>

#include "harness.hpp"

namespace {

using Strategy = DaedalusVmExceptionStrategy;

const char *const SYMBOLS =
    ".int LIMIT const values=1 | .int ARRAY count=2 | .func HOST const external returns=int"
    "| .func DIVIDE const returns=int | .func OUTER const returns=int | .func ASK const returns=int"
    "| .func WRITE const | .func PAST const | .func CONFUSE const | .func NOWHERE const";

const char *const CODE = "DIVIDE: pushi 0 | pushi 1 | div | pushi 5 | add | rsr"
                         "| OUTER: bl DIVIDE | rsr | ASK: be HOST | pushi 1 | add | rsr"
                         "| WRITE: pushi 2 | pushv LIMIT | movi | rsr"
                         "| PAST: pushvv ARRAY 2 | not | rsr | CONFUSE: gmovi LIMIT | rsr"
                         "| NOWHERE: bl 2 | rsr";

} // namespace

TEST(each_fault_is_the_exception_that_zenkit_throws) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    EXPECT_THROWS(DaedalusVmException, vm.call_function("outer"));
    EXPECT_THROWS(DaedalusVmException, vm.call_function("ask"));
    EXPECT_THROWS(DaedalusIllegalConstAccess, vm.call_function("write"));
    EXPECT_THROWS(DaedalusIllegalTypeAccess, vm.call_function("confuse"));
    try {
        vm.call_function("past");
        EXPECT(false);
    } catch (const DaedalusIllegalIndexAccess &error) {
        EXPECT(error.sym->name() == "ARRAY" && error.index == 2);
    }
}

TEST(a_constant_can_be_made_writable) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE, DaedalusVmExecutionFlag::IGNORE_CONST_SPECIFIER);
    vm.call_function("write");
    EXPECT(vm.find_symbol_by_name("limit")->get_int() == 2);
}

TEST(the_lenient_handler_goes_on_with_zero) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    vm.register_exception_handler(lenient_vm_exception_handler);
    const Log log;
    EXPECT(vm.call_function<std::int32_t>("outer") == 5 &&
           vm.call_function<std::int32_t>("ask") == 1);
    EXPECT(log.lines.size() == 2);
}

TEST(a_handler_can_push_jump_or_return) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    int choice = 0;
    vm.register_exception_handler([&](DaedalusVm &machine, const DaedalusScriptError &,
                                      const DaedalusInstruction &instruction) {
        EXPECT(instruction.op == DaedalusOpcode::DIV);
        machine.push_int(100);
        if (choice == 1) {
            machine.unsafe_jump(machine.pc() + 7);
        }
        return choice == 2 ? Strategy::RETURN : Strategy::CONTINUE;
    });
    for (const std::int32_t expected : {105, 100, 100}) {
        EXPECT(vm.call_function<std::int32_t>("outer") == expected);
        ++choice;
    }
}

TEST(a_handler_hears_of_each_call_that_fails) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    std::vector<DaedalusOpcode> heard;
    vm.register_exception_handler([&](DaedalusVm &machine, const DaedalusScriptError &,
                                      const DaedalusInstruction &instruction) {
        heard.push_back(instruction.op);
        if (instruction.op == DaedalusOpcode::BL && instruction.address == 2) {
            machine.call_function("outer");
        }
        return Strategy::FAIL;
    });
    // The call that the handler is in hears nothing of the calls that the handler makes.
    EXPECT_THROWS(DaedalusVmException, vm.call_function("nowhere"));
    EXPECT(heard == std::vector{DaedalusOpcode::BL, DaedalusOpcode::DIV, DaedalusOpcode::BL});
}

TEST(the_hosts_own_exceptions_pass_the_handler) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    vm.register_exception_handler(lenient_vm_exception_handler);
    vm.register_external("host", []() -> int { throw std::out_of_range("the host's own"); });
    EXPECT_THROWS(std::out_of_range, vm.call_function("ask"));
}

TEST(a_stack_trace_names_the_calls) {
    DaedalusVm vm = make_vm(SYMBOLS, CODE);
    const Log log;
    EXPECT_THROWS(DaedalusVmException, vm.call_function("outer"));
    std::string all;
    for (const std::string &line : log.lines) {
        all += line;
    }
    EXPECT(all.find("DIVIDE at") < all.find("OUTER at") &&
           all.find("OUTER at") != std::string::npos);
}
