// Without this, Microsoft's compiler warns about getenv.
#define _CRT_SECURE_NO_WARNINGS // NOLINT(bugprone-reserved-identifier)

#include "engine.hpp"

#include <algorithm>
#include <atomic>
#include <cctype>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>

#include "zenkit/Logger.hh"
#include "zenkit/Stream.hh"

// The build may set the default engine and the default cache. The environment takes precedence.
#ifndef SCRIPTLIFT_DEFAULT_ENGINE
#define SCRIPTLIFT_DEFAULT_ENGINE "auto"
#endif
#ifndef SCRIPTLIFT_DEFAULT_CACHE
#define SCRIPTLIFT_DEFAULT_CACHE ""
#endif

namespace zenkit::dropin {
namespace {

/// Returns the value of an environment variable, or an empty string. On Windows it is converted to
/// UTF-8, in which the C interface takes paths.
std::string environment_variable(const std::string &name) {
#ifdef _WIN32
    const wchar_t *given = _wgetenv(std::wstring(name.begin(), name.end()).c_str());
    const std::u8string value = std::filesystem::path(given != nullptr ? given : L"").u8string();
    return {value.begin(), value.end()};
#else
    const char *given = std::getenv(name.c_str());
    return given != nullptr ? given : "";
#endif
}

/// Returns the value of an environment variable without the spaces around it, or `otherwise` if
/// that is empty.
std::string setting(const char *variable, const char *otherwise) {
    const std::string value = environment_variable(variable);
    const char *spaces = " \t\r\n";
    const std::size_t first = value.find_first_not_of(spaces);
    if (first == std::string::npos) {
        return otherwise;
    }
    return value.substr(first, value.find_last_not_of(spaces) + 1 - first);
}

std::string lower_case(std::string text) {
    for (char &letter : text) {
        letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
    }
    return text;
}

std::uint32_t engine_named(const std::string &name) {
    if (name == "auto") {
        return SL_ENGINE_AUTO;
    } else if (name == "interp") {
        return SL_ENGINE_INTERPRETER;
    } else if (name == "jit") {
        return SL_ENGINE_JIT;
    }
    throw DaedalusScriptError("SCRIPTLIFT_ENGINE is `" + name +
                              "`, and must be auto, interp or jit");
}

/// Throws the C interface's latest error with its context, unless the status is SL_OK.
void check_loading(sl_status status, const std::string &context) {
    if (status != SL_OK) {
        throw DaedalusScriptError(context + ": " + sl_last_error());
    }
}

void add_object_file(sl_config *config, const std::string &path) {
    sl_object_file *opened = nullptr;
    check_loading(sl_object_file_open(path.c_str(), &opened),
                  "SCRIPTLIFT_OBJECT is `" + path + "`");
    const Owned<sl_object_file, sl_object_file_free> object(opened);
    check(sl_config_add_object_file(config, object.get()));
}

/// Records a machine in a new file in a folder. The file's name has the time in microseconds, and
/// the number of the scripts that the process has loaded before.
void record_in_folder(sl_machine *machine, const std::string &folder) {
    static std::atomic<unsigned> loaded_before{0};
    const auto now = std::chrono::system_clock::now().time_since_epoch();
    const auto microseconds = std::chrono::duration_cast<std::chrono::microseconds>(now).count();
    const std::string path = folder + "/" + std::to_string(microseconds) + "-" +
                             std::to_string(loaded_before++) + ".log";
    check_loading(sl_record(machine, path.c_str()), "SCRIPTLIFT_RECORD is `" + folder + "`");
}

} // namespace

Engine::Engine(Read &stream)
    : name_(lower_case(setting("SCRIPTLIFT_ENGINE", SCRIPTLIFT_DEFAULT_ENGINE))),
      statistics_path_(setting("SCRIPTLIFT_STATS", "")) {
    sl_config *new_config = nullptr;
    check(sl_config_new(&new_config));
    const Owned<sl_config, sl_config_free> config(new_config);
    check_loading(sl_config_set(config.get(), SL_ENGINE, engine_named(name_)),
                  "SCRIPTLIFT_ENGINE is `" + name_ + "`");

    if (const std::string path = setting("SCRIPTLIFT_OBJECT", ""); !path.empty()) {
        add_object_file(config.get(), path);
    }
    if (const std::string path = setting("SCRIPTLIFT_CACHE", SCRIPTLIFT_DEFAULT_CACHE);
        !path.empty()) {
        sl_cache *cache = nullptr;
        check_loading(sl_cache_new(path.c_str(), &cache), "SCRIPTLIFT_CACHE is `" + path + "`");
        cache_.reset(cache);
        check(sl_config_set_cache(config.get(), cache));
    }

    load(config.get(), stream);
    sl_machine *machine = nullptr;
    check(sl_machine_new(module(), &machine));
    machine_.reset(machine);
    if (const std::string folder = setting("SCRIPTLIFT_RECORD", ""); !folder.empty()) {
        record_in_folder(machine, folder);
    }
}

void Engine::load(const sl_config *config, Read &stream) {
    struct Source {
        Read &stream;
        bool &has_carriage_returns;
    } source{stream, has_carriage_returns_};
    const auto read = [](void *user, char *buffer, std::size_t size) {
        const Source &from = *static_cast<Source *>(user);
        if (size > 0 && from.stream.read(buffer, size) != size) {
            return sl_fail("the stream has ended early");
        }
        // The last string of a symbol is followed by its parent, which a constant does not have.
        from.has_carriage_returns =
            std::string_view(buffer, size).find("\r\n\xff\xff\xff\xff") != std::string_view::npos;
        return SL_OK;
    };

    const std::size_t start = stream.tell();
    stream.seek(0, Whence::END);
    const std::size_t size = std::max(stream.tell(), start) - start;
    stream.seek(static_cast<std::ptrdiff_t>(start), Whence::BEG);
    sl_module *loaded = nullptr;
    check_loading(sl_daedalus_read(config, size, read, {&source, nullptr}, &loaded),
                  "the script cannot be loaded");
    module_.reset(loaded);
}

Engine::~Engine() {
    if (!statistics_path_.empty()) {
        write_statistics();
    }
    if (cache_ != nullptr && sl_cache_wait(cache_.get()) != SL_OK) {
        Logger::log(LogLevel::WARNING, LOG_NAME, "SCRIPTLIFT_CACHE: %s", sl_last_error());
    }
}

void Engine::write_statistics() const {
    std::string line = "{\"engine\":\"" + name_ + "\"";
    const auto add = [&line](const char *key, std::uint64_t number) {
        line += std::string(",\"") + key + "\":" + std::to_string(number);
    };
    std::uint32_t symbols = 0;
    sl_compile_report report{};
    sl_stats stats{};
    if (sl_daedalus_sizes(module(), &symbols, nullptr) != SL_OK ||
        sl_module_compile_report(module(), &report) != SL_OK ||
        sl_get_stats(machine(), &stats) != SL_OK) {
        Logger::log(LogLevel::WARNING, LOG_NAME, "SCRIPTLIFT_STATS: %s", sl_last_error());
        return;
    }
    add("symbols", symbols);
    add("instructions", stats.instructions);
    add("native_instructions", stats.native_instructions);
    add("compiled", report.compiled);
    add("precompiled", report.precompiled);
    add("refused", report.refused.count);
    add("compile_microseconds", static_cast<std::uint64_t>(report.seconds * 1e6));
    line += ",\"exits\":{";
    const char *separator = "";
    for (const sl_exit_count &exits : std::span(stats.exits.items, stats.exits.count)) {
        line += separator + ("\"" + std::string(view(exits.reason)) + "\":");
        line += std::to_string(exits.count);
        separator = ",";
    }
    line += "}}\n";

    const std::filesystem::path path =
        std::u8string(statistics_path_.begin(), statistics_path_.end());
    if (statistics_path_ == "-") {
        std::cerr << line;
    } else if (!(std::ofstream(path, std::ios::app) << line << std::flush)) {
        Logger::log(LogLevel::WARNING, LOG_NAME, "SCRIPTLIFT_STATS: `%s` cannot be written",
                    statistics_path_.c_str());
    }
}

} // namespace zenkit::dropin
