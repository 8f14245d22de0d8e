// Loads a script for the engine that the environment or the build has chosen, and reports on it.
#pragma once

#include <string>

#include "c_interface.hpp"

namespace zenkit::dropin {

/// A loaded script and its machine.
class Engine {
public:
    /// Loads a script from the rest of a stream. Throws a DaedalusScriptError if the script or a
    /// setting is rejected.
    explicit Engine(Read &stream);

    /// Writes the statistics, and waits until the cache has the script's code.
    ~Engine();

    [[nodiscard]] const sl_module *module() const { return module_.get(); }
    [[nodiscard]] sl_machine *machine() const { return machine_.get(); }

    /// Returns whether the file may have a string that ends in a carriage return.
    [[nodiscard]] bool has_carriage_returns() const { return has_carriage_returns_; }

private:
    void load(const sl_config *config, Read &stream);
    void write_statistics() const;

    std::string name_;
    std::string statistics_path_;
    bool has_carriage_returns_ = false;
    Owned<sl_cache, sl_cache_free> cache_;
    Owned<sl_module, sl_module_free> module_;
    Owned<sl_machine, sl_machine_free> machine_;
};

} // namespace zenkit::dropin
