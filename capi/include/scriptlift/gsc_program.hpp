// Links GSC modules into a program, and describes such a program.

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

/// Links GSC modules into programs. It loads each module only once, however many programs include
/// it.
class Linker : public detail::Shared<sl_gsc_linker, sl_gsc_linker_free> {
public:
    /// Creates a linker that looks for modules in some root folders. A later root takes precedence,
    /// and the first extension for which a file exists is used. Only the limits are taken from
    /// `config`.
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

    /// Creates a linker that gets each module's file from `supply(std::string_view path)`, which
    /// returns a std::optional<std::string>. The path is in lower case, with forward slashes and no
    /// extension. It comes from a script, so treat it as untrusted.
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

    /// Sets the builtins that take precedence over script functions of the same name, in the
    /// programs that are linked from now on. A method's name starts with a dot. The default list is
    /// the one that the game's scripts need.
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

/// A description of a linked program.
struct Program {
    /// The paths of the program's modules.
    std::vector<std::string> modules;
    /// The functions to start on `level` before any other, in order.
    std::vector<Function> autoexec;
    /// A message for each missing module and each unresolved import. Each causes an error when a
    /// script reaches it.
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

/// Returns a message for each import that hides a builtin, or that a builtin hides.
inline std::vector<std::string> shadowings(const Module &module) {
    sl_texts all;
    check(sl_gsc_shadowings(module, &all));
    return detail::copy_texts(all);
}

/// Looks up a function, as `name` in the first module or as `path::name` in any module. Returns
/// nothing if there is none.
inline std::optional<Function> find_function(const Module &module, const char *name) {
    Function found;
    if (!detail::was_found(sl_gsc_function(module, name, &found.handle))) {
        return std::nullopt;
    }
    return found;
}

/// Looks up a function, as `name` in the first module or as `path::name` in any module. Throws if
/// there is none.
inline Function function(const Module &module, const char *name) {
    Function found;
    check(sl_gsc_function(module, name, &found.handle));
    return found;
}

/// Returns the hash by which scripts identify the dvar of this name.
inline uint32_t dvar_hash(const char *name) {
    uint32_t hash = 0;
    check(sl_gsc_hash(name, &hash));
    return hash;
}

} // namespace scriptlift::vms::gsc

#endif
