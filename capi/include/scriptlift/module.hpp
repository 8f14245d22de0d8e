// Loading scripts: the settings for that, and the module that results.

#ifndef SCRIPTLIFT_MODULE_HPP
#define SCRIPTLIFT_MODULE_HPP

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "object_file.hpp"

namespace scriptlift {

/// Builds a script's file from its listing, which is the text form of its bytecode.
inline std::string assemble(std::string_view listing) {
    sl_bytes file;
    check(sl_assemble(bytes(listing), &file));
    return detail::copy_text(file);
}

/// The settings with which scripts are loaded and compiled. Copies of a Config share their
/// settings. Where a function takes a `const sl_config *`, pass a Config, or null for the defaults.
class Config : public detail::Shared<sl_config, sl_config_free> {
public:
    Config() : Shared(sl_config_new) {}

    /// Changes a setting, such as SL_ENGINE.
    Config &set(sl_setting setting, uint32_t to) {
        check(sl_config_set(*this, setting, to));
        return *this;
    }

    /// Adds an object file. A script that the file holds runs as native code from the start.
    Config &add(const ObjectFile &object) {
        check(sl_config_add_object_file(*this, object));
        return *this;
    }

    /// Sets a cache of object files, which is used for the scripts that no added object file holds.
    Config &set_cache(const ObjectFile::Cache &cache) {
        check(sl_config_set_cache(*this, cache));
        return *this;
    }
};

/// A loaded program and its native code. It never changes, and all threads may use it at once.
class Module : public detail::Shared<sl_module, sl_module_free> {
public:
    /// Loads a script's file. An invalid instruction is not an error here: it causes a fault when a
    /// script reaches it.
    Module(sl_vm vm, std::string_view file, const sl_config *config = nullptr)
        : Shared([&](sl_module **made) { return sl_module_load(config, vm, bytes(file), made); }) {}

    /// Creates a module by calling `make(sl_module **)`, which calls a C function such as
    /// sl_gsc_link and returns its status.
    template <class Make> static Module from(Make make) { return Module(make); }

    /// Creates another module of the same program with other settings, without loading the file
    /// again.
    Module with_config(const sl_config *config) const {
        return from([&](sl_module **made) { return sl_module_new(config, *this, made); });
    }

    /// Returns the VM that runs the module.
    sl_vm vm() const {
        sl_vm vm = 0;
        check(sl_module_vm(*this, &vm));
        return vm;
    }

    /// Returns the names of the functions of a PxdScript or Pathologic module, or of the routines
    /// of an Interstate '76 mission.
    std::vector<std::string> functions() const {
        sl_texts names;
        check(sl_module_functions(*this, &names));
        return detail::copy_texts(names);
    }

    /// Compiles every function now, unless the engine is the interpreter.
    void compile_all() const { check(sl_module_compile_all(*this)); }

    /// Reports what has been compiled so far, and which functions are left to the interpreter and
    /// why.
    diagnostics::CompileReport compile_report() const {
        sl_compile_report report;
        check(sl_module_compile_report(*this, &report));
        return {report.compiled, report.precompiled,
                detail::copy_list(report.refused, diagnostics::Refusal::copy), report.seconds,
                report.seconds_waited};
    }

    /// Returns the index of the Daedalus symbol with this name, if there is one. Letter case is
    /// ignored.
    std::optional<uint32_t> find(const char *name) const {
        uint32_t symbol = 0;
        if (!detail::was_found(sl_daedalus_find(*this, name, &symbol))) {
            return std::nullopt;
        }
        return symbol;
    }

    /// Returns the index of the Daedalus symbol with this name, and throws if there is none. Letter
    /// case is ignored.
    uint32_t symbol(const char *name) const {
        uint32_t symbol = 0;
        check(sl_daedalus_find(*this, name, &symbol));
        return symbol;
    }

    /// Returns the symbols of a Daedalus class's constant instances, as ZenKit enumerates them.
    std::vector<uint32_t> instances_of(const char *class_name) const {
        sl_symbols instances;
        check(sl_daedalus_instances_of(*this, symbol(class_name), &instances));
        return to_vector(instances);
    }

private:
    using Shared::Shared;
};

} // namespace scriptlift

#endif
