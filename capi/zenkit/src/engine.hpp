// Loads a script for the engine that the environment or the build has chosen, and reports on it.
#pragma once

#include <string>
#include <string_view>

#include "c_interface.hpp"

namespace zenkit::dropin {

/// A loaded script and its machine.
class Engine {
public:
    /// It throws a DaedalusScriptError if the file or a setting is refused.
    explicit Engine(std::string_view file);

    /// Writes the statistics, and waits until the cache has the script's code.
    ~Engine();

    [[nodiscard]] const sl_module *module() const { return module_.get(); }
    [[nodiscard]] sl_machine *machine() const { return machine_.get(); }

private:
    void write_statistics() const;

    std::string name_;
    std::string statistics_path_;
    Owned<sl_cache, sl_cache_free> cache_;
    Owned<sl_module, sl_module_free> module_;
    Owned<sl_machine, sl_machine_free> machine_;
};

} // namespace zenkit::dropin
