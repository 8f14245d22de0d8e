// Converts the machine's faults to ZenKit's exceptions, and passes those to the host's handler.

#include <algorithm>

#include "runtime.hpp"
#include "zenkit/Logger.hh"

namespace zenkit {
namespace dropin {
namespace {

DaedalusDataType data_type(sl_type type) {
    switch (type) {
    case SL_FLOAT:
        return DaedalusDataType::FLOAT;
    case SL_TEXT:
        return DaedalusDataType::STRING;
    case SL_OBJECT:
        return DaedalusDataType::INSTANCE;
    default:
        return DaedalusDataType::INT;
    }
}

/// Finishes an assignment whose target was a temporary string, which ZenKit treats as a variable.
void assign_to_temporary_string(Runtime &runtime, DaedalusOpcode opcode) {
    DaedalusVm &vm = *runtime.vm;
    DaedalusDataType assigned = DaedalusDataType::INT;
    if (opcode == DaedalusOpcode::MOVS) {
        static_cast<void>(vm.pop_string());
        return;
    } else if (opcode == DaedalusOpcode::MOVF) {
        static_cast<void>(vm.pop_float());
        assigned = DaedalusDataType::FLOAT;
    } else if (opcode == DaedalusOpcode::MOVVI) {
        static_cast<void>(vm.pop_instance());
        assigned = DaedalusDataType::INSTANCE;
    } else if (vm.pop_int() == 0 && opcode == DaedalusOpcode::DIVMOVI) {
        throw DaedalusVmException("`divmovi` divides by 0");
    }
    throw DaedalusIllegalTypeAccess(&runtime.temporary_strings(), assigned);
}

/// Carries out a BE of a symbol that is not an external. ZenKit treats that like any other BE.
void call_as_external(Runtime &runtime, DaedalusSymbol &symbol) {
    try {
        runtime.callbacks.call_external(symbol);
    } catch (...) {
        push_default(*runtime.vm, symbol.rtype());
        throw;
    }
}

/// Throws the exception that ZenKit throws in the situation of this fault. Where ZenKit throws
/// nothing, it finishes the instruction as ZenKit does.
void throw_for_fault(Runtime &runtime, const sl_fault &fault, const sl_culprit &culprit,
                     const DaedalusInstruction &instruction) {
    const std::string_view kind = view(fault.kind);
    const DaedalusSymbol *symbol = runtime.symbol_at(culprit.symbol);
    DaedalusSymbol *named = runtime.vm->find_symbol_by_index(instruction.symbol);
    if (kind == "host" && runtime.thrown != nullptr) {
        std::rethrow_exception(std::exchange(runtime.thrown, nullptr));
    } else if (kind == "index") {
        throw DaedalusIllegalIndexAccess(symbol, culprit.element);
    } else if (kind == "const") {
        throw DaedalusIllegalConstAccess(symbol);
    } else if (kind == "null") {
        throw DaedalusNoContextError(symbol);
    } else if (kind == "type" && symbol != nullptr) {
        throw DaedalusIllegalTypeAccess(symbol, data_type(culprit.wanted));
    } else if (kind == "type" && culprit.found == SL_TEXT && culprit.wanted != SL_VOID) {
        throw DaedalusIllegalTypeAccess(&runtime.temporary_strings(), data_type(culprit.wanted));
    } else if (kind == "type" && culprit.found == SL_TEXT) {
        assign_to_temporary_string(runtime, instruction.op);
        return;
    } else if (instruction.op == DaedalusOpcode::GMOVI && named != nullptr) {
        throw DaedalusIllegalTypeAccess(named, DaedalusDataType::INSTANCE);
    } else if (kind == "target" && instruction.op == DaedalusOpcode::BE && named != nullptr &&
               !is_machine_external(*named)) {
        call_as_external(runtime, *named);
        return;
    }
    throw DaedalusVmException(std::string(view(fault.message)));
}

/// Returns whether a fault ends the host's call without asking the handler. In these cases ZenKit
/// runs out of native stack or of memory, and a script that continued would only hit the limit
/// again.
bool is_fatal(const sl_fault &fault) {
    const std::string_view kind = view(fault.kind);
    return kind == "depth" || kind == "nesting" || kind == "length";
}

/// Makes the script continue at an address after the error policy has returned.
void resume_at(Runtime &runtime, std::uint32_t address) {
    check(sl_raw_set_position(runtime.machine(), address));
}

/// Asks the host's handler how to recover from the exception that is being handled. Rethrows the
/// exception if there is no handler, or if the handler chooses FAIL.
sl_recovery ask_handler(Runtime &runtime, const DaedalusScriptError &error,
                        const DaedalusInstruction &instruction) {
    DaedalusVm &vm = *runtime.vm;
    const std::uint32_t before = vm.pc();
    const std::shared_ptr<const ExceptionHandler> handler = runtime.callbacks.exception_handler;
    const DaedalusVmExceptionStrategy strategy =
        handler != nullptr ? (*handler)(vm, error, instruction) : DaedalusVmExceptionStrategy::FAIL;
    if (strategy == DaedalusVmExceptionStrategy::FAIL) {
        Logger::log(LogLevel::ERROR, LOG_NAME, "a script has failed: %s", error.what());
        vm.print_stack_trace();
        throw;
    } else if (strategy == DaedalusVmExceptionStrategy::RETURN) {
        return SL_RETURN;
    }
    if (runtime.jump != SL_NONE) {
        resume_at(runtime, runtime.jump == before ? before + instruction.size : runtime.jump);
    }
    return SL_CONTINUE;
}

/// Calls the host's handler for each BL that has led to a failed instruction, since the exception
/// fails those too. The handler's answers are ignored.
void notify_handler_of_callers(Runtime &runtime, const sl_fault &fault,
                               const DaedalusScriptError &error) {
    const std::shared_ptr<const ExceptionHandler> handler = runtime.callbacks.exception_handler;
    std::size_t depth = 0;
    check(sl_raw_depth(runtime.machine(), &depth));
    depth = std::min(depth, fault.trace.count);
    for (std::size_t frame = 1; handler != nullptr && frame < depth; ++frame) {
        (*handler)(*runtime.vm, error,
                   runtime.vm->instruction_at(fault.trace.items[frame].position));
    }
}

sl_recovery recover(Runtime &runtime, const sl_fault &fault, const sl_culprit &culprit) {
    const DaedalusInstruction instruction =
        runtime.vm->instruction_at(sl_daedalus_instruction_address(runtime.machine()));
    try {
        throw_for_fault(runtime, fault, culprit, instruction);
    } catch (const DaedalusScriptError &error) {
        runtime.run_deferred_work();
        return ask_handler(runtime, error, instruction);
    }
    if (runtime.jump != SL_NONE) {
        resume_at(runtime, runtime.jump + instruction.size);
    }
    return SL_CONTINUE;
}

} // namespace

sl_status on_fault(void *user, sl_machine *, const sl_fault *fault, const sl_culprit *culprit,
                   sl_recovery *recovery) {
    Runtime &runtime = *static_cast<Runtime *>(user);
    if (is_fatal(*fault)) {
        return SL_OK;
    }
    const sl_status status = runtime.catch_exceptions([&] {
        try {
            const sl_recovery chosen = recover(runtime, *fault, *culprit);
            runtime.callbacks.apply_changes();
            *recovery = chosen;
        } catch (const DaedalusScriptError &error) {
            notify_handler_of_callers(runtime, *fault, error);
            throw;
        }
    });
    runtime.jump = SL_NONE;
    return status;
}

} // namespace dropin

namespace {

/// Returns whether an instruction pushes a stack entry when it does not throw. A call is not
/// counted, since one that throws has left its default result.
bool pushes_result(DaedalusOpcode opcode) {
    using enum DaedalusOpcode;
    constexpr DaedalusOpcode operators_and_pushes[] = {
        ADD, SUB, MUL, DIV, MOD,  OR,     ANDB, LT,   GT,    ORR,   AND,    LSL,   LSR,
        LTE, EQ,  NEQ, GTE, PLUS, NEGATE, NOT,  CMPL, PUSHI, PUSHV, PUSHVI, PUSHVV};
    return std::ranges::find(operators_and_pushes, opcode) != std::end(operators_and_pushes);
}

} // namespace

DaedalusVmExceptionStrategy lenient_vm_exception_handler(DaedalusVm &vm,
                                                         const DaedalusScriptError &error,
                                                         const DaedalusInstruction &instruction) {
    Logger::log(LogLevel::ERROR, dropin::LOG_NAME, "a script goes on after an error: %s",
                error.what());
    if (pushes_result(instruction.op)) {
        vm.push_int(0);
    }
    return DaedalusVmExceptionStrategy::CONTINUE;
}

} // namespace zenkit
