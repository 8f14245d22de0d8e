#include "measure.hpp"

#include <algorithm>
#include <chrono>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <ctime>

#include "allocations.hpp"

namespace ports {
namespace {

using Clock = std::chrono::steady_clock;
using scriptlift::Config;
using scriptlift::ObjectFile;

/// The cost of playing one game. The first half of its frames is the warm-up.
struct Cost {
    /// The time from loading the scripts to the first frame.
    double start_ms;
    /// The median time of a frame in the second half.
    double median_us;
    double p99_us;
    double allocations_per_frame;
    double native_percent;
    /// The time of the longest frame in the whole game.
    double worst_ms;
    /// The processor time of all threads, from loading the scripts to the last frame.
    double processor_ms;
};

/// The outcome of a game, which must be the same in every engine.
struct Result {
    uint64_t digest;
    uint64_t instructions;
    std::string summary;
};

/// A row of the table, which measures one host in one engine.
struct Row {
    const Host *host;
    std::string engine;
    /// The file in which the frames are recorded, or empty for no recording.
    std::string log;
    std::vector<Cost> rounds;
};

double seconds_since(Clock::time_point start) {
    return std::chrono::duration<double>(Clock::now() - start).count();
}

double percentile(std::vector<double> values, size_t percent) {
    std::sort(values.begin(), values.end());
    return values[values.size() * percent / 100];
}

Config configure(const std::string &engine, const std::string &object_file) {
    Config config;
    if (engine == "interp") {
        config.set(SL_ENGINE, SL_ENGINE_INTERPRETER);
    } else if (engine == "jit") {
        config.set(SL_ENGINE, SL_ENGINE_JIT);
    } else if (engine == "object") {
        config.set(SL_ENGINE, SL_ENGINE_INTERPRETER).add(ObjectFile::load(object_file));
    } else if (engine != "auto") {
        throw std::invalid_argument("there is no engine named " + engine);
    }
    return config;
}

/// Runs some frames, and returns the seconds that each has taken. It allocates once.
std::vector<double> time_frames(Game &game, int frames) {
    std::vector<double> seconds(static_cast<size_t>(frames));
    for (double &taken : seconds) {
        const auto start = Clock::now();
        game.frame();
        taken = seconds_since(start);
    }
    return seconds;
}

/// Plays one game, and adds its cost to a row.
Result play(const Port &port, Row &row, const std::string &object_file, int frames) {
    Cost cost{};
    const std::clock_t processor_start = std::clock();
    const auto start = Clock::now();
    const auto game = row.host->start(port.load(configure(row.engine, object_file)));
    if (!row.log.empty()) {
        game->machine().record(row.log.c_str());
    }
    cost.start_ms = seconds_since(start) * 1e3;

    const std::vector<double> early = time_frames(*game, frames / 2);
    const auto warm = game->machine().stats();
    const auto allocations = allocations_so_far();
    const std::vector<double> late = time_frames(*game, frames - frames / 2);
    cost.allocations_per_frame = NAN;
    if (allocations) {
        cost.allocations_per_frame = static_cast<double>(*allocations_so_far() - *allocations - 1) /
                                     static_cast<double>(late.size());
    }
    cost.processor_ms = static_cast<double>(std::clock() - processor_start) * 1e3 / CLOCKS_PER_SEC;

    game->machine().stop_recording();
    const auto end = game->machine().stats();
    cost.native_percent = 100 *
                          static_cast<double>(end.native_instructions - warm.native_instructions) /
                          static_cast<double>(end.instructions - warm.instructions);
    cost.median_us = percentile(late, 50) * 1e6;
    cost.p99_us = percentile(late, 99) * 1e6;
    cost.worst_ms = 1e3 * std::max(*std::max_element(early.begin(), early.end()),
                                   *std::max_element(late.begin(), late.end()));
    row.rounds.push_back(cost);
    return {game->digest(), end.instructions, game->summary()};
}

void print(const Row &row) {
    const auto median = [&](double Cost::*figure) {
        std::vector<double> values;
        for (const Cost &cost : row.rounds) {
            values.push_back(cost.*figure);
        }
        return percentile(values, 50);
    };
    const std::string engine = row.engine + (row.log.empty() ? "" : ", recorded");
    std::printf("| %s | %s | %.1f | %.1f | %.0f | %.1f | %.1f | %.1f%% | %.0f |\n",
                row.host->name.c_str(), engine.c_str(), median(&Cost::start_ms),
                median(&Cost::median_us), median(&Cost::p99_us), median(&Cost::worst_ms),
                median(&Cost::allocations_per_frame), median(&Cost::native_percent),
                median(&Cost::processor_ms));
}

} // namespace

void measure(const Port &port, const Plan &plan) {
    const int frames = plan.frames.value_or(port.default_frames);
    if (frames < 2 || plan.rounds < 1 || plan.engines.empty()) {
        throw std::invalid_argument("a measurement needs 2 frames, a round and an engine");
    }
    std::string object_file;
    if (std::count(plan.engines.begin(), plan.engines.end(), "object") > 0) {
        object_file =
            ObjectFile::Builder().add("game", port.load(configure("interp", ""))).finish().file;
    }
    std::vector<Row> rows;
    for (const Host &host : port.hosts) {
        for (const std::string &engine : plan.engines) {
            rows.push_back({&host, engine, "", {}});
            if (!plan.log.empty()) {
                rows.push_back({&host, engine, plan.log, {}});
            }
        }
    }

    std::optional<Result> first;
    for (int round = 0; round < plan.rounds; round++) {
        for (Row &row : rows) {
            const Result result = play(port, row, object_file, frames);
            if (!first) {
                first = result;
            } else if (result.digest != first->digest ||
                       result.instructions != first->instructions) {
                throw std::logic_error(port.title + ": the host `" + row.host->name +
                                       "` gives another result in " + row.engine + ": " +
                                       result.summary + ", after " + first->summary);
            }
        }
    }

    std::printf("## %s\n\n%d frames, %" PRIu64 " instructions, digest %016" PRIx64 ": %s.\n\n",
                port.title.c_str(), frames, first->instructions, first->digest,
                first->summary.c_str());
    std::printf("| host | engine | start-up, ms | median frame, us | 99th percentile, us | worst "
                "frame, ms | allocations in a frame | native | processor, ms |\n"
                "|---|---|--:|--:|--:|--:|--:|--:|--:|\n");
    for (const Row &row : rows) {
        print(row);
    }
    std::printf("\n");
    std::fflush(stdout);
}

} // namespace ports
