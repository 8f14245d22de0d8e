// A stand-in for ZenKit's log.
#pragma once

#include <cstdio>
#include <functional>

namespace zenkit {

enum class LogLevel { ERROR, WARNING };

class Logger {
public:
    using Sink = std::function<void(LogLevel, const char *name, const char *message)>;

    static void set(LogLevel, const Sink &sink) { sink_ = sink; }

    template <class... Arguments>
    static void log(LogLevel level, const char *name, const char *format, Arguments... arguments) {
        if (sink_) {
            char message[512];
            std::snprintf(message, sizeof(message), format, arguments...);
            sink_(level, name, message);
        }
    }

private:
    static inline Sink sink_;
};

} // namespace zenkit
