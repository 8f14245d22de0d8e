// Measures what a port's frames cost. README.md says what is measured, and how.

#include <cstdlib>
#include <filesystem>
#include <iostream>
#include <set>
#include <sstream>

#include "black_ops.hpp"
#include "crossings.hpp"
#include "gothic.hpp"
#include "measure.hpp"
#include "templates.hpp"

namespace {

const char *const USAGE = R"(Usage: ports [GAME...] [OPTION...]
       ports crossings [NAME COUNT]

The games are village and arena, which are model-written, and gothic and black-ops.
By default all are played whose scripts are there.

  --gothic FILE        a GOTHIC.DAT, in place of Gothic 1's in SCRIPTLIFT_CORPUS
  --black-ops FOLDER   compiled scripts; may be repeated, and SCRIPTLIFT_CORPUS's come on top
  --engines LIST       some of interp,auto,jit,object
  --frames N           the frames in one game
  --rounds N           the games for each row, which are 3 by default
  --record FILE        add a row for each that is recorded in this file
)";

struct Options {
    std::set<std::string> games;
    std::string gothic_file;
    std::vector<std::string> black_ops_roots;
    ports::Plan plan;
};

std::vector<std::string> split_at_commas(const std::string &list) {
    std::vector<std::string> items;
    std::istringstream stream(list);
    for (std::string item; std::getline(stream, item, ',');) {
        items.push_back(item);
    }
    return items;
}

Options parse(const std::vector<std::string> &arguments) {
    const std::set<std::string> games = {"village", "arena", "gothic", "black-ops"};
    Options options;
    for (size_t index = 0; index < arguments.size(); index++) {
        const std::string &word = arguments[index];
        if (games.count(word) > 0) {
            options.games.insert(word);
            continue;
        }
        if (++index == arguments.size()) {
            throw std::invalid_argument(USAGE);
        }
        const std::string &given = arguments[index];
        if (word == "--gothic") {
            options.gothic_file = given;
        } else if (word == "--black-ops") {
            options.black_ops_roots.push_back(given);
        } else if (word == "--engines") {
            options.plan.engines = split_at_commas(given);
        } else if (word == "--frames") {
            options.plan.frames = std::stoi(given);
        } else if (word == "--rounds") {
            options.plan.rounds = std::stoi(given);
        } else if (word == "--record") {
            options.plan.log = given;
        } else {
            throw std::invalid_argument(USAGE);
        }
    }
    return options;
}

void add_corpus(Options &options, const std::string &corpus) {
    const std::string gothic = corpus + "/daedalus/gothic1/GOTHIC.DAT";
    if (options.gothic_file.empty() && std::filesystem::exists(gothic)) {
        options.gothic_file = gothic;
    }
    const std::string retail = corpus + "/gsc/retail";
    if (std::filesystem::exists(retail)) {
        options.black_ops_roots.push_back(retail);
    }
}

/// Returns whether to play a game. Throws if the game was requested by name, but its scripts are
/// absent.
bool plays(const Options &options, const std::string &game, bool has_scripts = true) {
    const bool is_named = options.games.count(game) > 0;
    if (!is_named && !options.games.empty()) {
        return false;
    }
    if (!has_scripts && is_named) {
        throw std::invalid_argument("the scripts of " + game + " are absent; see --" + game);
    }
    if (!has_scripts) {
        std::cerr << "skipping " << game << ": its scripts are absent; see --" << game << '\n';
    }
    return has_scripts;
}

void measure_games(Options options) {
    if (const char *corpus = std::getenv("SCRIPTLIFT_CORPUS")) {
        add_corpus(options, corpus);
    }
    if (plays(options, "village")) {
        measure(ports::gothic_port("Daedalus: a model-written village",
                                   ports::build_daedalus("village.lst.in")),
                options.plan);
    }
    if (plays(options, "arena")) {
        measure(ports::arena_port(), options.plan);
    }
    if (plays(options, "gothic", !options.gothic_file.empty())) {
        measure(ports::gothic_port("Daedalus: " + options.gothic_file,
                                   ports::read_file(options.gothic_file)),
                options.plan);
    }
    if (plays(options, "black-ops", ports::has_black_ops(options.black_ops_roots))) {
        measure(ports::black_ops_port(options.black_ops_roots), options.plan);
    }
}

} // namespace

int main(int count, char **words) try {
    const std::vector<std::string> arguments(words + 1, words + count);
    if (arguments.size() == 1 && arguments[0] == "--help") {
        std::cout << USAGE;
    } else if (arguments.size() == 1 && arguments[0] == "crossings") {
        ports::time_crossings();
    } else if (arguments.size() == 3 && arguments[0] == "crossings") {
        ports::repeat_crossing(arguments[1], std::stoi(arguments[2]));
    } else {
        measure_games(parse(arguments));
    }
    return 0;
} catch (const std::exception &error) {
    std::cerr << error.what() << '\n';
    return 1;
}
