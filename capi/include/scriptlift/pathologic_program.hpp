// Pathologic's archives, and the loading and describing of its scripts.

#ifndef SCRIPTLIFT_PATHOLOGIC_PROGRAM_HPP
#define SCRIPTLIFT_PATHOLOGIC_PROGRAM_HPP

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "module.hpp"

namespace scriptlift::vms::pathologic {

/// A Pathologic `.vfs` archive.
class Archive : public detail::Shared<sl_pathologic_pack, sl_pathologic_pack_free> {
public:
    /// Opens the archive at a path. Loose files in the folder of the same name take precedence over
    /// the archive's.
    static Archive open(const char *path, const sl_config *config = nullptr) {
        return Archive(
            [&](sl_pathologic_pack **made) { return sl_pathologic_pack_open(config, path, made); });
    }

    /// Opens an archive from its bytes, which are copied.
    static Archive load(std::string_view file, const sl_config *config = nullptr) {
        return Archive([&](sl_pathologic_pack **made) {
            return sl_pathologic_pack_load(config, bytes(file), made);
        });
    }

    /// Returns the names of the archive's files, each with its folders.
    std::vector<std::string> names() const {
        sl_texts all;
        check(sl_pathologic_pack_names(*this, &all));
        return detail::copy_texts(all);
    }

    /// Returns the bytes of one of the archive's files. The name may be in any letter case, and
    /// with either kind of slash.
    std::string read(const char *name) {
        sl_bytes file;
        check(sl_pathologic_pack_read(*this, name, &file));
        return detail::copy_text(file);
    }

private:
    using Shared::Shared;
};

/// The release whose opcodes a script uses.
enum class Numbering : uint32_t { detect, hd, alpha };

/// A native: a function or a method of the engine that a script calls.
struct Native {
    std::string name;
    /// The number of arguments, without a method's receiver.
    size_t arguments;
    bool is_method;

    static Native copy(const sl_pathologic_native &native) {
        return {detail::copy_text(native.name), native.arguments, native.is_method};
    }
};

/// A global that has a name.
struct Global {
    std::string name;
    sl_type type;
};

/// A description of a Pathologic script.
struct Program {
    Numbering numbering;
    std::vector<Native> natives;
    std::vector<Global> globals;
};

/// Loads a script with the opcodes of a given release.
inline Module load(std::string_view file, Numbering numbering, const sl_config *config = nullptr) {
    return Module::from([&](sl_module **made) {
        return sl_pathologic_load(config, bytes(file), static_cast<uint32_t>(numbering), nullptr,
                                  {}, made);
    });
}

/// Loads a script together with the host's promises about its natives, which make calling them
/// cheaper. `declare(const Native &, sl_pathologic_declaration &)` is called for each native, and
/// fills in the promises. Breaking one causes a fault.
template <class F>
Module load_declared(std::string_view file, F declare, Numbering numbering = Numbering::detect,
                     const sl_config *config = nullptr) {
    const auto declarer = callback<sl_pathologic_declare_fn>(
        [declare = std::move(declare)](const sl_pathologic_native *native,
                                       sl_pathologic_declaration *declaration) mutable {
            declare(Native::copy(*native), *declaration);
        });
    return Module::from([&](sl_module **made) {
        return sl_pathologic_load(config, bytes(file), static_cast<uint32_t>(numbering),
                                  declarer.function, declarer.user, made);
    });
}

/// Describes a module's script.
inline Program describe(const Module &module) {
    sl_pathologic_program program;
    check(sl_pathologic_describe(module, &program));
    const auto copy_global = [](const sl_pathologic_global &global) {
        return Global{detail::copy_text(global.name), global.type};
    };
    return {static_cast<Numbering>(program.numbering),
            detail::copy_list(program.natives, Native::copy),
            detail::copy_list(program.globals, copy_global)};
}

} // namespace scriptlift::vms::pathologic

#endif
