// Native code that is compiled ahead of time.

#ifndef SCRIPTLIFT_OBJECT_FILE_HPP
#define SCRIPTLIFT_OBJECT_FILE_HPP

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "shared_handle.hpp"

namespace scriptlift {

/// An object file: the native code of some scripts, compiled ahead of time. That code runs with all
/// the rights of the process, so never use a file that someone untrusted could have written.
class ObjectFile : public detail::Shared<sl_object_file, sl_object_file_free> {
public:
    class Builder;
    class Cache;

    /// A script that is embedded in an object file.
    struct Script {
        std::string name;
        std::string file;
    };

    /// Loads the object file at a path, without a linker. The file must not be written in place
    /// while it is in use.
    static ObjectFile open(const char *path) {
        return ObjectFile([&](sl_object_file **made) { return sl_object_file_open(path, made); });
    }

    /// Loads an object file from its bytes.
    static ObjectFile load(std::string_view file) {
        return ObjectFile(
            [&](sl_object_file **made) { return sl_object_file_load(bytes(file), made); });
    }

    /// Uses an object file that has been linked into the program. `descriptor` is the address of
    /// the file's exported symbol.
    static ObjectFile link(const void *descriptor) {
        return ObjectFile(
            [&](sl_object_file **made) { return sl_object_file_link(descriptor, made); });
    }

    /// Returns whether the object file has code that was compiled from exactly the scripts of a
    /// Module.
    bool holds(const sl_module *module) const {
        bool is_held = false;
        check(sl_object_file_holds(*this, module, &is_held, nullptr));
        return is_held;
    }

    /// Returns whether the object file's code for a Module was compiled for profiling, with
    /// SL_PROFILE.
    bool is_profiled(const sl_module *module) const {
        bool counts = false;
        check(sl_object_file_holds(*this, module, nullptr, &counts));
        return counts;
    }

    /// Returns the scripts that are embedded in the object file.
    std::vector<Script> scripts() const {
        sl_embedded_scripts embedded;
        check(sl_object_file_scripts(*this, &embedded));
        return detail::copy_list(embedded, [](const sl_embedded &script) {
            return Script{detail::copy_text(script.name), detail::copy_text(script.file)};
        });
    }

private:
    using Shared::Shared;
};

/// Compiles modules to an object file, on other threads. Destroying the builder abandons the work.
class ObjectFile::Builder {
public:
    /// The bytes of an object file, and a summary of its compilation.
    struct Output {
        std::string file;
        /// A C header that declares the object file's symbol.
        std::string header;
        /// The number of functions that have native code.
        uint32_t compiled;
        /// The number of distinct bodies of native code. Functions with identical code share one
        /// body.
        uint32_t bodies;
        std::vector<diagnostics::Refusal> refused;
    };

    explicit Builder(const sl_build_options &options = {}) {
        sl_builder *made = nullptr;
        check(sl_builder_new(&options, &made));
        handle_.reset(made);
    }

    /// Converts to the C handle, for a function of scriptlift.h. This object still owns the handle.
    operator sl_builder *() const noexcept { return handle_.get(); }

    /// Adds the scripts of a Module. `name` becomes part of the symbols of their functions.
    Builder &add(const char *name, const sl_module *module) {
        check(sl_builder_add(*this, name, module, nullptr, {}));
        return *this;
    }

    /// Adds the scripts of a Module, and calls `progress()` about once for each function that is
    /// compiled.
    template <class F> Builder &add(const char *name, const sl_module *module, F progress) {
        const auto [function, user] = callback<sl_progress_fn>(std::move(progress));
        check(sl_builder_add(*this, name, module, function, user));
        return *this;
    }

    /// Stores a script's file in the object file, where ObjectFile::scripts() finds it.
    Builder &embed(const char *name, std::string_view file) {
        check(sl_builder_embed(*this, name, bytes(file)));
        return *this;
    }

    /// Waits until everything has been compiled, and returns the object file. Any later use of the
    /// builder throws.
    Output finish() {
        sl_pack pack;
        const sl_status status = sl_builder_finish(*this, &pack);
        // The library has freed the builder, unless this call came from the builder's own callback.
        if (status != SL_ERROR_BUSY) {
            [[maybe_unused]] const sl_builder *freed = handle_.release();
        }
        check(status);
        return {detail::copy_text(pack.file), detail::copy_text(pack.header), pack.compiled,
                pack.bodies, detail::copy_list(pack.refused, diagnostics::Refusal::copy)};
    }

private:
    std::unique_ptr<sl_builder, void (*)(sl_builder *)> handle_{nullptr, sl_builder_free};
};

/// A folder of object files, to which missing ones are added automatically. To stay within its
/// size, it deletes the files that were used longest ago. Its files are run as native code, so on
/// Windows everyone who can write to the folder must be trusted.
class ObjectFile::Cache : public detail::Shared<sl_cache, sl_cache_free> {
public:
    /// Creates a cache of 256 MiB in a folder. The folder is created when the first file is
    /// written.
    explicit Cache(const char *folder)
        : Shared([&](sl_cache **made) { return sl_cache_new(folder, made); }) {}

    /// Creates a cache in a folder whose files may have at most `max_bytes` in all.
    Cache(const char *folder, uint64_t max_bytes)
        : Shared([&](sl_cache **made) {
              return sl_cache_new_with_max_bytes(folder, max_bytes, made);
          }) {}

    /// Waits until all background compilation is over. Throws the first error in writing an object
    /// file.
    void wait() const { check(sl_cache_wait(*this)); }

    /// Returns a message for each file that has been refused since the last call. Such a file is
    /// compiled again, so this is only for a log.
    std::vector<std::string> take_refusals() const {
        sl_texts messages;
        check(sl_cache_take_refusals(*this, &messages));
        return detail::copy_texts(messages);
    }
};

} // namespace scriptlift

#endif
