// The state behind a DaedalusScript, and behind the DaedalusVm that the script is moved into.
//
// The state stays at one address when those are moved, so symbols and the machine's callbacks can
// point to it.
#pragma once

#include <array>
#include <atomic>
#include <exception>
#include <mutex>
#include <span>
#include <unordered_map>
#include <utility>

#include "callbacks.hpp"
#include "engine.hpp"
#include "instances.hpp"
#include "zenkit/DaedalusVm.hh"

namespace zenkit::dropin {

class Runtime {
public:
    /// Loads a script from the rest of a stream, and replaces the contents of `symbols` with the
    /// script's symbols.
    Runtime(Read &stream, std::vector<DaedalusSymbol> &symbols);
    ~Runtime();

    /// Makes the machine ready to run scripts, and adds the symbol of the temporary strings.
    void start(std::vector<DaedalusSymbol> &symbols, std::uint8_t flags);

    [[nodiscard]] sl_machine *machine() const { return engine_.machine(); }
    [[nodiscard]] const sl_module *module() const { return engine_.module(); }
    [[nodiscard]] std::span<const std::uint8_t> code() const { return code_; }
    [[nodiscard]] std::uint32_t stated_code_size() const { return stated_code_size_; }
    [[nodiscard]] bool has_flag(std::uint8_t flag) const { return (flags_ & flag) != 0; }

    /// Returns the symbols of the file, which do not include the symbol of the temporary strings.
    [[nodiscard]] std::span<DaedalusSymbol> symbols() const { return symbols_; }

    /// Returns the file's symbol at `index`, or null.
    [[nodiscard]] DaedalusSymbol *symbol_at(std::uint32_t index) const {
        return index < symbols_.size() ? &symbols_[index] : nullptr;
    }

    /// Returns whether a symbol is one of the file's.
    [[nodiscard]] bool owns(const DaedalusSymbol &symbol) const {
        return symbol_at(symbol.index()) == &symbol;
    }

    [[nodiscard]] DaedalusSymbol *find_by_name(std::string_view name) const;
    [[nodiscard]] DaedalusSymbol *find_by_address(std::uint32_t address);

    /// Returns whether looking a symbol's name up in the machine finds that same symbol.
    [[nodiscard]] bool machine_finds_by_name(const DaedalusSymbol &symbol) const;

    /// Returns the class that a symbol is or that its parents lead to, or null.
    [[nodiscard]] DaedalusSymbol *class_of(DaedalusSymbol *symbol) const;

    /// Follows a symbol's index through any func variables to a function.
    [[nodiscard]] DaedalusFunction function_at(std::int32_t index) const;

    /// Returns the symbol of the temporary strings. Under ZenKit, a string on the stack that is in
    /// no variable is a reference to an element of this symbol.
    [[nodiscard]] DaedalusSymbol &temporary_strings() const { return *temporary_strings_; }

    /// Copies text into the oldest element of the temporary strings, and returns that element's
    /// index.
    std::uint8_t add_temporary_string(std::string_view text);

    /// Does the deferred work that ZenKit would have done while the script ran: it releases
    /// instances, and logs uses of null. It must be called before the host's own code runs.
    void run_deferred_work() {
        if (const std::uint32_t pending = sl_daedalus_pending(machine()); pending != 0) {
            handle_pending(pending);
        }
    }

    /// Runs the body of a callback, and returns its status. An exception cannot unwind through the
    /// machine, so it is stored in `thrown`.
    template <class Body> sl_status catch_exceptions(Body body) noexcept {
        try {
            body();
            return SL_OK;
        } catch (...) {
            thrown = std::current_exception();
            return sl_fail("the host has thrown an exception");
        }
    }

    /// The VM that owns this state, or null until the script has been moved into one.
    DaedalusVm *vm = nullptr;
    Instances instances{*this};
    Callbacks callbacks{*this};
    /// The exception that has failed the latest callback or instruction, until it is thrown again.
    std::exception_ptr thrown;
    /// Guards the copies that get_string makes of the machine's strings.
    std::mutex string_copies;
    /// The address that the innermost callback has given to unsafe_jump, or SL_NONE.
    std::uint32_t jump = SL_NONE;

private:
    void handle_pending(std::uint32_t pending);
    void drop_carriage_returns();
    [[nodiscard]] DaedalusSymbol *search_by_name(std::string_view name) const;

    Engine engine_;
    std::span<DaedalusSymbol> symbols_;
    std::span<const std::uint8_t> code_;
    std::uint32_t stated_code_size_ = 0;
    std::uint8_t flags_ = 0;
    DaedalusSymbol *temporary_strings_ = nullptr;
    std::uint8_t latest_temporary_string_ = 0;
    /// A cache of the symbols that find_by_name has found, indexed by a hash of the name.
    mutable std::array<std::atomic<DaedalusSymbol *>, 256> found_recently_{};
    std::once_flag addresses_are_indexed_;
    std::unordered_map<std::uint32_t, DaedalusSymbol *> by_address_;
};

/// Logs a use of a member of null that the VM's flags allow.
void log_null_access(const DaedalusSymbol &member);

} // namespace zenkit::dropin
