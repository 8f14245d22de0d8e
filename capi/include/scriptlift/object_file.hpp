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

/// The native code of some scripts. It runs with all the rights of the process, so use no file that
/// a stranger could have written.
class ObjectFile : public detail::Shared<sl_object_file, sl_object_file_free> {
public:
    class Builder;
    class Cache;

    /// A script that is embedded in an object file.
    struct Script {
        std::string name;
        std::string file;
    };

    /// Loads the object file at a path, with no linker. It must not be written in place while it is
    /// in use.
    static ObjectFile open(const char *path) {
        return ObjectFile([&](sl_object_file **made) { return sl_object_file_open(path, made); });
    }

    /// Loads an object file from its bytes.
    static ObjectFile load(std::string_view file) {
        return ObjectFile(
            [&](sl_object_file **made) { return sl_object_file_load(bytes(file), made); });
    }

    /// Takes an object file that is linked into the program, by the address of its symbol.
    static ObjectFile link(const void *descriptor) {
        return ObjectFile(
            [&](sl_object_file **made) { return sl_object_file_link(descriptor, made); });
    }

    /// Whether the object file was compiled from exactly the scripts of a Module.
    bool holds(const sl_module *module) const {
        bool is_held = false;
        check(sl_object_file_holds(*this, module, &is_held, nullptr));
        return is_held;
    }

    /// Whether the object file's code for a Module was compiled for SL_PROFILE.
    bool is_profiled(const sl_module *module) const {
        bool counts = false;
        check(sl_object_file_holds(*this, module, nullptr, &counts));
        return counts;
    }

    /// The scripts that are embedded in the object file.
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

/// Compiles modules to an object file, on other threads. Destroying it abandons the work.
class ObjectFile::Builder {
public:
    /// An object file, and what went into it.
    struct Output {
        std::string file;
        /// A C header that declares the object file's symbol.
        std::string header;
        /// The number of functions that have native code.
        uint32_t compiled;
        /// The number of distinct bodies of native code.
        uint32_t bodies;
        std::vector<diagnostics::Refusal> refused;
    };

    explicit Builder(const sl_build_options &options = {}) {
        sl_builder *made = nullptr;
        check(sl_builder_new(&options, &made));
        handle_.reset(made);
    }

    /// Lends the handle to a function of scriptlift.h.
    operator sl_builder *() const noexcept { return handle_.get(); }

    /// Adds the scripts of a Module. `name` goes into their symbols.
    Builder &add(const char *name, const sl_module *module) {
        check(sl_builder_add(*this, name, module, nullptr, {}));
        return *this;
    }

    /// Adds the scripts of a Module, and calls `progress()` about as fast as functions are
    /// compiled.
    template <class F> Builder &add(const char *name, const sl_module *module, F progress) {
        const auto [function, user] = callback<sl_progress_fn>(std::move(progress));
        check(sl_builder_add(*this, name, module, function, user));
        return *this;
    }

    /// Embeds a script's file, for ObjectFile::scripts().
    Builder &embed(const char *name, std::string_view file) {
        check(sl_builder_embed(*this, name, bytes(file)));
        return *this;
    }

    /// Waits for the code, and returns the object file. Any later use of the builder throws.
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

/// A folder of object files that fills by itself, and deletes those used longest ago to keep its
/// size. Its files are run as native code, so on Windows whoever can write there must be trusted.
class ObjectFile::Cache : public detail::Shared<sl_cache, sl_cache_free> {
public:
    /// Creates a cache of 256 MiB in a folder, which is made when it is first written.
    explicit Cache(const char *folder)
        : Shared([&](sl_cache **made) { return sl_cache_new(folder, made); }) {}

    /// Creates a cache whose files may have `max_bytes` together.
    Cache(const char *folder, uint64_t max_bytes)
        : Shared([&](sl_cache **made) {
              return sl_cache_new_with_max_bytes(folder, max_bytes, made);
          }) {}

    /// Waits for all that is being compiled, and throws the first error in writing it.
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
