// What the benchmark needs of a port, and what the ports share.

#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <scriptlift.hpp>

namespace ports {

/// A host and its machine, once the game has started.
class Game {
public:
    Game() = default;
    Game(const Game &) = delete;
    Game &operator=(const Game &) = delete;
    virtual ~Game() = default;

    /// Runs the scripts of one frame.
    virtual void frame() = 0;

    /// Returns a hash of what the scripts have done so far.
    virtual uint64_t digest() const = 0;

    /// Describes what has happened in the game, in a few words.
    virtual std::string summary() const = 0;

    virtual scriptlift::Machine &machine() = 0;
};

/// One way to host a game. All the hosts of one game give the same digest.
struct Host {
    std::string name;
    std::function<std::unique_ptr<Game>(const scriptlift::Module &)> start;
};

/// A set of scripts, and the hosts that play it.
struct Port {
    std::string title;
    int default_frames;
    std::function<scriptlift::Module(const scriptlift::Config &)> load;
    std::vector<Host> hosts;
};

/// A running FNV-1a hash, computed over words.
class Digest {
public:
    void add(int32_t word) { hash_ = (hash_ ^ static_cast<uint32_t>(word)) * 1099511628211; }

    void add(float number) {
        int32_t bits = 0;
        std::memcpy(&bits, &number, sizeof bits);
        add(bits);
    }

    void add(std::string_view text) {
        add(static_cast<int32_t>(text.size()));
        for (const char letter : text) {
            add(letter);
        }
    }

    template <class Range> void add_all(const Range &range) {
        for (const auto &item : range) {
            add(item);
        }
    }

    uint64_t hash() const { return hash_; }

private:
    uint64_t hash_ = 14695981039346656037U;
};

/// A random generator that gives the same numbers on every platform.
class Random {
public:
    /// Returns a number from 0 up to, but not including, `limit`, or 0 if there is no such number.
    int32_t below(int32_t limit) {
        state_ = state_ * 1664525 + 1013904223;
        return limit > 0 ? static_cast<int32_t>(state_ >> 8) % limit : 0;
    }

    /// Returns a random element of a container, which must not be empty.
    template <class Container> auto &pick(Container &container) {
        return container[static_cast<size_t>(below(static_cast<int32_t>(container.size())))];
    }

private:
    uint32_t state_ = 1;
};

} // namespace ports
