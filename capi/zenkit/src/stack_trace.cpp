// Logs the state of a VM. Nothing that it reads can throw or reach the host.

#include "stack.hpp"
#include "zenkit/Logger.hh"

namespace zenkit {
namespace {

void log_line(const std::string &line) {
    Logger::log(LogLevel::ERROR, dropin::LOG_NAME, "%s", line.c_str());
}

std::string describe_instance(const dropin::Runtime &runtime, std::uint64_t handle) {
    const DaedalusInstance *instance = runtime.instances.at(handle).get();
    if (instance == nullptr) {
        return "null";
    }
    const DaedalusSymbol *symbol = runtime.symbol_at(instance->symbol_index());
    return symbol != nullptr ? "an instance of " + symbol->name() : "an instance without a symbol";
}

std::string describe_value(const dropin::Runtime &runtime, const sl_value &value) {
    if (value.type == SL_FLOAT) {
        return std::to_string(value.real);
    } else if (value.type == SL_TEXT) {
        return "\"" + std::string(dropin::view(value.text)) + "\"";
    } else if (value.type == SL_OBJECT) {
        return describe_instance(runtime, value.handle);
    }
    return std::to_string(value.integer);
}

/// Returns a variable's name, and its value if that can be read.
std::string describe_variable(const dropin::Runtime &runtime, const DaedalusSymbol &symbol,
                              std::uint32_t element) {
    std::string text = symbol.name();
    if (element != 0) {
        text += "[" + std::to_string(element) + "]";
    }
    sl_value value{};
    if (!symbol.is_member() &&
        sl_daedalus_get(runtime.machine(), {symbol.index(), element, 0}, &value) == SL_OK) {
        text += " = " + describe_value(runtime, value);
    }
    return text;
}

} // namespace

void DaedalusVm::print_stack_trace() const {
    const dropin::Runtime &runtime = *runtime_;
    // The lines are collected first, since the host's logger may use the VM.
    std::vector<std::string> lines{"calls, newest first:"};
    if (sl_trace trace{}; sl_stack_trace(runtime.machine(), &trace) == SL_OK) {
        for (const sl_frame &frame : std::span(trace.items, trace.count)) {
            lines.push_back("  " + std::string(dropin::view(frame.function)) + " at " +
                            std::to_string(frame.position));
        }
    }

    lines.emplace_back("data stack, top first:");
    sl_value entry{};
    for (std::size_t depth = 0; sl_raw_peek(runtime.machine(), depth, &entry) == SL_OK; ++depth) {
        const DaedalusSymbol *symbol = dropin::referent(runtime, entry);
        lines.push_back("  " + (symbol != nullptr
                                    ? describe_variable(runtime, *symbol, entry.element)
                                    : describe_value(runtime, entry)));
    }

    lines.emplace_back("instances:");
    for (const DaedalusSymbol *global :
         {globals_.self, globals_.other, globals_.victim, globals_.hero, globals_.item}) {
        if (global != nullptr) {
            lines.push_back("  " + describe_variable(runtime, *global, 0));
        }
    }
    if (std::uint64_t current = 0;
        sl_raw_registers(runtime.machine(), nullptr, &current) == SL_OK) {
        lines.push_back("  the current instance = " + describe_instance(runtime, current));
    }
    for (const std::string &line : lines) {
        log_line(line);
    }
}

} // namespace zenkit
