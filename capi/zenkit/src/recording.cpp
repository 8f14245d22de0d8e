// What scriptlift adds to ZenKit's VM for its own commands: recordings, and the file of bindings.

#include <sstream>

#include "runtime.hpp"

namespace zenkit {
namespace {

/// Throws the C interface's latest error, unless the status is SL_OK.
void check_recording(sl_status status) {
    if (status != SL_OK) {
        throw DaedalusVmException(sl_last_error());
    }
}

} // namespace

void DaedalusVm::record(const std::filesystem::path &log) {
    const std::u8string path = log.u8string();
    check_recording(sl_record(runtime_->machine(), reinterpret_cast<const char *>(path.c_str())));
}

void DaedalusVm::stop_recording() { check_recording(sl_stop_recording(runtime_->machine())); }

std::string DaedalusVm::bindings() {
    runtime_->instances.bind_registered_classes();
    sl_bytes text{};
    dropin::check(sl_get_bindings(runtime_->machine(), &text));
    std::istringstream lines{std::string(dropin::view(text))};

    // The machine has the default external bound in the place of each external that has no
    // function.
    std::string file;
    for (std::string line; std::getline(lines, line);) {
        const DaedalusSymbol *symbol = find_symbol_by_name(line.substr(0, line.find('(')));
        if (symbol == nullptr || !symbol->is_external() ||
            runtime_->callbacks.has_external(*symbol)) {
            file += line + "\n";
        }
    }
    return file;
}

} // namespace zenkit
