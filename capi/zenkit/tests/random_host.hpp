// The parts of the random host: its instances, its log, and one round on one VM.
#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <string>
#include <vector>

#include <zenkit/DaedalusVm.hh>

/// Plays a file on a new VM, and prints no more than `lines` lines.
void play_round(const std::string &file, std::uint32_t seed, std::size_t lines);

using Instance = std::shared_ptr<zenkit::DaedalusInstance>;

struct Box : zenkit::DaedalusInstance {
    std::int32_t n = 0, v[3] = {}, fn = 0, k = 0, at = 0;
    float f = 0;
    std::string s;
};

struct Bag : zenkit::DaedalusInstance {
    std::string s;
    std::int32_t n = 0;
};

/// Ends a round. It is no script error, so no VM catches it.
struct EndOfRound {};

/// The kind of callback that the host is in. A trap and a setter count as naked.
enum class Callback { typed, naked, handler };

class RandomHost {
public:
    RandomHost(const std::string &file, std::uint32_t seed, std::size_t lines);

    /// Makes some calls from outside any script. It throws EndOfRound once an exception has left a
    /// script.
    void play();

    // Each kind of callback calls some of these.
    void log(const std::string &line);
    void act(Callback callback);
    std::uint32_t below(std::size_t bound) { return static_cast<std::uint32_t>(random_() % bound); }
    bool one_in(std::size_t chances) { return below(chances) == 0; }
    template <class T> T make_up();
    std::string show(const zenkit::DaedalusInstance *instance);
    zenkit::DaedalusVm &vm() { return *vm_; }

private:
    template <class T> const T &pick(const std::vector<T> &all) { return all[below(all.size())]; }
    zenkit::DaedalusSymbol *any_symbol() { return vm_->find_symbol_by_index(below(symbol_count_)); }

    void register_classes(zenkit::DaedalusScript &script);
    void register_functions();
    void bind_typed(const zenkit::DaedalusSymbol &function);
    void set_handler();
    Instance keep(Instance instance);
    void push(zenkit::DaedalusDataType type);
    void pop(zenkit::DaedalusDataType type);
    void use_symbol();
    void use_stack();
    void call(zenkit::DaedalusSymbol &function);
    void initialise(zenkit::DaedalusSymbol &symbol);
    void log_state();

    std::mt19937 random_;
    std::size_t lines_left_;
    /// Every instance that the host has made. Its place here is its name in the log.
    std::vector<Instance> instances_;
    std::unique_ptr<zenkit::DaedalusVm> vm_;
    std::size_t symbol_count_ = 0;
    std::vector<zenkit::DaedalusSymbol *> functions_, initialisers_;
    std::vector<std::uint32_t> addresses_;
    int nesting_ = 0;
    bool saves_locals_ = false;
    /// Whether an exception is on its way out of the scripts.
    bool is_failing_ = false;
};

std::string show(std::int32_t value);
std::string show(float value);
std::string show(std::string_view value);
std::string show(const std::exception &error);

template <> std::int32_t RandomHost::make_up();
template <> float RandomHost::make_up();
template <> std::string RandomHost::make_up();
template <> Instance RandomHost::make_up();
