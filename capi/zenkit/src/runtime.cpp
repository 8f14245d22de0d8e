#include "runtime.hpp"

#include <algorithm>
#include <cctype>

#include "zenkit/Logger.hh"

namespace zenkit::dropin {
namespace {

/// The most script calls that may be active. ZenKit's recursion is bounded only by the native
/// stack, which has room for fewer calls than this.
constexpr std::uint64_t MAX_CALL_DEPTH = 32768;

/// The most runs that callbacks may nest. The machine also stops before the thread's stack is used
/// up.
constexpr std::uint64_t MAX_NESTING = 4096;

constexpr std::uint64_t NULL_IS_LOGGED = 1;
constexpr std::uint64_t NULL_FAULTS = 2;

/// Converts a letter to upper case. As in ZenKit, this follows the C locale that the program has
/// set, which matters only outside ASCII.
char upper_case(char letter) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte >= 0x80) {
        return static_cast<char>(std::toupper(byte));
    }
    return letter >= 'a' && letter <= 'z' ? static_cast<char>(letter - 'a' + 'A') : letter;
}

/// Returns whether `name`, converted to upper case, equals `upper`.
bool equals_in_upper_case(std::string_view name, std::string_view upper) {
    return name == upper || std::ranges::equal(name, upper, [](char letter, char other) {
               return upper_case(letter) == other;
           });
}

} // namespace

Runtime::Runtime(Read &stream, std::vector<DaedalusSymbol> &symbols) : engine_(stream) {
    std::uint32_t count = 0;
    check(sl_daedalus_sizes(module(), &count, nullptr));
    sl_list_u8 code{};
    check(sl_daedalus_code(module(), &code, &stated_code_size_));
    code_ = {code.items, code.count};
    for (const sl_limit limit : {SL_LIMIT_BUDGET, SL_LIMIT_STRING_BYTES, SL_LIMIT_HEAP_BYTES}) {
        check(sl_set_limit(machine(), limit, SL_UNLIMITED));
    }
    check(sl_set_limit(machine(), SL_LIMIT_CALL_DEPTH, MAX_CALL_DEPTH));
    check(sl_set_limit(machine(), SL_LIMIT_NESTING, MAX_NESTING));

    std::vector<DaedalusSymbol> loaded;
    // A VM adds one symbol, which must not move the others.
    loaded.reserve(count + 1);
    for (std::uint32_t index = 0; index < count; ++index) {
        sl_encoded_symbol header{};
        check(sl_daedalus_encoded_symbol(module(), index, &header));
        DaedalusSymbol &symbol = loaded.emplace_back();
        symbol.set_header(header);
        symbol.index_ = index;
        symbol.runtime_ = this;
        // A func variable has one value, whatever its count says.
        symbol.elements_in_machine_ =
            symbol.type_ == DaedalusDataType::FUNCTION ? 1 : symbol.count_;
    }
    symbols_ = loaded;
    if (engine_.has_carriage_returns()) {
        drop_carriage_returns();
    }
    symbols = std::move(loaded);
}

Runtime::~Runtime() {
    // The destructors of the host's instances may still use symbols.
    instances.release_all();
}

/// Removes the carriage return from the end of a constant string, because ZenKit reads the string
/// without it.
void Runtime::drop_carriage_returns() {
    for (DaedalusSymbol &symbol : symbols_) {
        if (symbol.type() == DaedalusDataType::STRING && symbol.is_const() && !symbol.is_member() &&
            symbol.count() > 0) {
            const auto last = static_cast<std::uint16_t>(symbol.count() - 1);
            const std::string_view text = symbol.get_string(last);
            if (text.ends_with('\r')) {
                symbol.set_string(text.substr(0, text.size() - 1), last);
            }
        }
    }
}

void Runtime::start(std::vector<DaedalusSymbol> &symbols, std::uint8_t flags) {
    flags_ = flags;
    if (temporary_strings_ == nullptr) {
        temporary_strings_ = &symbols.emplace_back();
        temporary_strings_->name_ = "$PHOENIX_FAKE_STRINGS";
        temporary_strings_->is_generated_ = true;
        temporary_strings_->type_ = DaedalusDataType::STRING;
        temporary_strings_->count_ = UINT8_MAX + 1;
        temporary_strings_->index_ = static_cast<std::uint32_t>(symbols_.size());
    }
    const bool allows_null = has_flag(DaedalusVmExecutionFlag::ALLOW_NULL_INSTANCE_ACCESS);
    check(sl_set_option(machine(), SL_DAEDALUS_NULL_POLICY,
                        allows_null ? NULL_IS_LOGGED : NULL_FAULTS));
    check(sl_set_option(machine(), SL_DAEDALUS_IGNORE_CONST,
                        has_flag(DaedalusVmExecutionFlag::IGNORE_CONST_SPECIFIER)));
    check(sl_set_option(machine(), SL_DAEDALUS_ALLOW_UNDERFLOW, 1));
    callbacks.connect();
}

DaedalusSymbol *Runtime::find_by_name(std::string_view name) const {
    // The results are cached, because ports look the same few names up in every frame, and in every
    // iteration of an Ikarus loop.
    std::size_t hash = name.size();
    if (!name.empty()) {
        hash += 7U * static_cast<unsigned char>(name[name.size() / 2]) +
                61U * static_cast<unsigned char>(name.back());
    }
    std::atomic<DaedalusSymbol *> &recent = found_recently_[hash % found_recently_.size()];
    DaedalusSymbol *symbol = recent.load(std::memory_order_relaxed);
    if (symbol == nullptr || !equals_in_upper_case(name, symbol->name())) {
        symbol = search_by_name(name);
        recent.store(symbol, std::memory_order_relaxed);
    }
    return symbol;
}

DaedalusSymbol *Runtime::search_by_name(std::string_view name) const {
    std::string upper(name);
    std::ranges::transform(upper, upper.begin(), upper_case);
    std::uint32_t index = 0;
    if (sl_daedalus_find(module(), upper.c_str(), &index) != SL_OK) {
        return nullptr;
    }
    // The machine ignores the case of the file's names too, and finds the last that matches.
    for (std::uint32_t candidate = index + 1; candidate-- > 0;) {
        if (symbols_[candidate].name() == upper) {
            return &symbols_[candidate];
        }
    }
    return nullptr;
}

bool Runtime::machine_finds_by_name(const DaedalusSymbol &symbol) const {
    std::uint32_t index = 0;
    return sl_daedalus_find(module(), symbol.name().c_str(), &index) == SL_OK &&
           index == symbol.index();
}

DaedalusSymbol *Runtime::find_by_address(std::uint32_t address) {
    std::call_once(addresses_are_indexed_, [this] {
        for (DaedalusSymbol &symbol : symbols_) {
            const bool is_function = symbol.type() == DaedalusDataType::FUNCTION &&
                                     symbol.is_const() && !symbol.is_member();
            if (is_function || symbol.type() == DaedalusDataType::PROTOTYPE ||
                symbol.type() == DaedalusDataType::INSTANCE) {
                by_address_[symbol.address()] = &symbol;
            }
        }
    });
    const auto found = by_address_.find(address);
    return found != by_address_.end() ? found->second : nullptr;
}

DaedalusSymbol *Runtime::class_of(DaedalusSymbol *symbol) const {
    // Parents that form a cycle lead to no class.
    for (std::size_t steps = 0; symbol != nullptr && steps < symbols_.size(); ++steps) {
        if (symbol->type() == DaedalusDataType::CLASS) {
            return symbol;
        }
        symbol = symbol_at(symbol->parent());
    }
    return nullptr;
}

DaedalusFunction Runtime::function_at(std::int32_t index) const {
    for (std::size_t steps = 0; steps <= symbols_.size(); ++steps) {
        DaedalusSymbol *symbol = symbol_at(static_cast<std::uint32_t>(index));
        if (symbol == nullptr || symbol->type() != DaedalusDataType::FUNCTION) {
            return {nullptr};
        } else if (symbol->is_const()) {
            return {symbol};
        }
        index = symbol->get_int();
    }
    throw DaedalusVmException("a func variable leads back to itself");
}

std::uint8_t Runtime::add_temporary_string(std::string_view text) {
    ++latest_temporary_string_;
    temporary_strings_->set_string(text, latest_temporary_string_);
    return latest_temporary_string_;
}

void Runtime::handle_pending(std::uint32_t pending) {
    if ((pending & SL_PENDING_NULL_ACCESSES) != 0) {
        sl_list_sl_null_access taken{};
        check(sl_daedalus_take_null_accesses(machine(), &taken));
        // The list is copied, because the host's logger may use the VM, which would invalidate it.
        const std::vector<sl_null_access> accesses(taken.items, taken.items + taken.count);
        for (const sl_null_access &access : accesses) {
            log_null_access(symbols_[access.member]);
        }
    }
    if ((pending & SL_PENDING_UNREFERENCED) != 0) {
        instances.release_unreferenced();
    }
}

void log_null_access(const DaedalusSymbol &member) {
    Logger::log(LogLevel::ERROR, LOG_NAME, "`%s` is used on null", member.name().c_str());
}

} // namespace zenkit::dropin
