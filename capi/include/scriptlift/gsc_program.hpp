// Linking GSC's modules into a program, and what a program has.

#ifndef SCRIPTLIFT_GSC_PROGRAM_HPP
#define SCRIPTLIFT_GSC_PROGRAM_HPP

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "module.hpp"
#include "value.hpp"

namespace scriptlift::vms::gsc {

/// Makes programs out of GSC's modules, and loads each module once.
class Linker : public detail::Shared<sl_gsc_linker, sl_gsc_linker_free> {
public:
    /// Makes a linker that finds modules in folders, later ones on top, with the first of some
    /// extensions that exists. It takes only the limits of `config`.
    static Linker open(const std::vector<std::string> &roots,
                       const std::vector<std::string> &extensions = {"gsc"},
                       const sl_config *config = nullptr, bool runs_developer_blocks = false) {
        const std::vector<sl_string> folders = detail::c_strings(roots);
        const std::vector<sl_string> endings = detail::c_strings(extensions);
        return Linker([&](sl_gsc_linker **made) {
            return sl_gsc_linker_open(config, {folders.data(), folders.size()},
                                      {endings.data(), endings.size()}, runs_developer_blocks,
                                      made);
        });
    }

    /// Makes a linker that gets each module's file from `supply(std::string_view path)`, as a
    /// std::optional<std::string>. The path is in lower case, with forward slashes and no
    /// extension, and it is a stranger's text.
    template <class F>
    static Linker with_supplier(F supply, const sl_config *config = nullptr,
                                bool runs_developer_blocks = false) {
        const auto supplier = callback<sl_gsc_supply_fn>(
            [supply = std::move(supply)](sl_bytes path, sl_answer *answer) mutable {
                detail::answer_with(answer, supply, view(path));
            });
        return Linker([&](sl_gsc_linker **made) {
            return sl_gsc_linker_new(config, supplier.function, supplier.user,
                                     runs_developer_blocks, made);
        });
    }

    /// Sets the builtins that come before script functions of the same name, for the programs that
    /// are linked from now on. A method's name starts with a dot. By default they are those of the
    /// game.
    void set_builtins_first(const std::vector<std::string> &names) {
        const std::vector<sl_string> all = detail::c_strings(names);
        check(sl_gsc_linker_set_builtins_first(*this, {all.data(), all.size()}));
    }

    /// Links the modules at some paths, and all that they include.
    Module link(const std::vector<std::string> &paths, const sl_config *config = nullptr) const {
        const std::vector<sl_string> all = detail::c_strings(paths);
        return Module::from([&](sl_module **made) {
            return sl_gsc_link(*this, config, {all.data(), all.size()}, made);
        });
    }

private:
    using Shared::Shared;
};

/// What a linked program has.
struct Program {
    /// The paths of the program's modules.
    std::vector<std::string> modules;
    /// The functions to start on `level` before any other, in order.
    std::vector<Function> autoexec;
    /// The absent modules and the unresolved imports, in words. Each is an error when a script gets
    /// to it.
    std::vector<std::string> problems;
    /// The number of instructions in all modules.
    size_t instructions;
};

/// Describes a linked program.
inline Program describe(const Module &module) {
    sl_gsc_program program;
    check(sl_gsc_describe(module, &program));
    return {detail::copy_texts(program.modules), detail::copy_handles<Function>(program.autoexec),
            detail::copy_texts(program.problems), program.instructions};
}

/// Describes each import that hides a builtin, or that a builtin hides.
inline std::vector<std::string> shadowings(const Module &module) {
    sl_texts all;
    check(sl_gsc_shadowings(module, &all));
    return detail::copy_texts(all);
}

/// The function `name` of the first module, or `path::name` of any, if there is one.
inline std::optional<Function> find_function(const Module &module, const char *name) {
    Function found;
    if (!detail::was_found(sl_gsc_function(module, name, &found.handle))) {
        return std::nullopt;
    }
    return found;
}

/// The function `name` of the first module, or `path::name` of any. It throws if there is none.
inline Function function(const Module &module, const char *name) {
    Function found;
    check(sl_gsc_function(module, name, &found.handle));
    return found;
}

/// The hash by which a dvar is known.
inline uint32_t dvar_hash(const char *name) {
    uint32_t hash = 0;
    check(sl_gsc_hash(name, &hash));
    return hash;
}

} // namespace scriptlift::vms::gsc

#endif
