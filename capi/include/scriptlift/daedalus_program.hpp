// Gothic's archives, and the symbols and the code of a Daedalus module.

#ifndef SCRIPTLIFT_DAEDALUS_PROGRAM_HPP
#define SCRIPTLIFT_DAEDALUS_PROGRAM_HPP

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "module.hpp"

namespace scriptlift::vms::daedalus {

/// A Gothic `.vdf` or `.mod` archive, which may be one that Union has compressed.
class Archive : public detail::Shared<sl_daedalus_pack, sl_daedalus_pack_free> {
public:
    /// Opens the archive at a path. Only the limits on loading are taken from `config`.
    static Archive open(const char *path, const sl_config *config = nullptr) {
        return Archive(
            [&](sl_daedalus_pack **made) { return sl_daedalus_pack_open(config, path, made); });
    }

    /// Opens an archive from its bytes, which are copied.
    static Archive load(std::string_view file, const sl_config *config = nullptr) {
        return Archive([&](sl_daedalus_pack **made) {
            return sl_daedalus_pack_load(config, bytes(file), made);
        });
    }

    /// Returns the names of the archive's files, each with its folders.
    std::vector<std::string> names() const {
        sl_texts all;
        check(sl_daedalus_pack_names(*this, &all));
        return detail::copy_texts(all);
    }

    /// Returns the bytes of one of the archive's files. The name may be in any letter case, and
    /// with either kind of slash. A name without folders finds that file in any folder, unless
    /// several folders have one.
    std::string read(const char *name) {
        sl_bytes file;
        check(sl_daedalus_pack_read(*this, name, &file));
        return detail::copy_text(file);
    }

private:
    using Shared::Shared;
};

/// Returns the number of symbols in a module.
inline uint32_t symbol_count(const Module &module) {
    uint32_t count = 0;
    check(sl_daedalus_sizes(module, &count, nullptr));
    return count;
}

/// Returns the length of a module's bytecode, in bytes.
inline uint32_t code_size(const Module &module) {
    uint32_t size = 0;
    check(sl_daedalus_sizes(module, nullptr, &size));
    return size;
}

/// Returns a symbol's header: its name, type, flags and so on. The name and the lists in it belong
/// to the library, and are valid until this thread next gets any text or list from the library. For
/// many symbols, a SymbolTable is faster.
inline sl_symbol_info symbol_info(const Module &module, uint32_t symbol) {
    sl_symbol_info header;
    check(sl_daedalus_symbol(module, symbol, &header));
    return header;
}

/// Returns a symbol's header as it is encoded in the file. The name in it is valid for as long as
/// the module is.
inline sl_encoded_symbol encoded_symbol(const Module &module, uint32_t symbol) {
    sl_encoded_symbol header;
    check(sl_daedalus_encoded_symbol(module, symbol, &header));
    return header;
}

/// Returns the symbol of the function, prototype or instance whose code contains an address, if
/// there is one.
inline std::optional<uint32_t> symbol_at_address(const Module &module, uint32_t address) {
    uint32_t symbol = 0;
    if (!detail::was_found(sl_daedalus_symbol_at_address(module, address, &symbol))) {
        return std::nullopt;
    }
    return symbol;
}

/// Loads a file of `size` bytes without an extra copy: `fill(char *buffer, size_t size)` reads it
/// straight into the library's buffer.
template <class Fill> Module read(size_t size, Fill fill, const sl_config *config = nullptr) {
    const auto reader = callback<sl_read_fn>(std::move(fill));
    return Module::from([&](sl_module **made) {
        return sl_daedalus_read(config, size, reader.function, reader.user, made);
    });
}

/// Returns a module's bytecode, which is valid for as long as the module is.
inline sl_list_u8 code(const Module &module) {
    sl_list_u8 bytes;
    check(sl_daedalus_code(module, &bytes, nullptr));
    return bytes;
}

/// Returns the name of a symbol.
inline std::string symbol_name(const Module &module, uint32_t symbol) {
    return detail::copy_text(symbol_info(module, symbol).name);
}

/// The headers of all of a module's symbols, for a host that asks about many. The names and lists
/// in them are valid for as long as the table or a copy of it exists. Any number of threads may
/// read them.
class SymbolTable : public detail::Shared<sl_symbol_table, sl_daedalus_symbol_table_free> {
public:
    explicit SymbolTable(const Module &module)
        : Shared(
              [&](sl_symbol_table **made) { return sl_daedalus_symbol_table_new(module, made); }) {
        check(sl_daedalus_symbol_table_headers(*this, &headers_));
    }

    uint32_t size() const noexcept { return static_cast<uint32_t>(headers_.count); }
    const sl_symbol_info *begin() const noexcept { return headers_.items; }
    const sl_symbol_info *end() const noexcept { return headers_.items + headers_.count; }

    /// Returns the header of a symbol. Throws if there is no such symbol, since scripts can pass
    /// any index.
    const sl_symbol_info &at(uint32_t symbol) const {
        if (symbol >= size()) {
            throw Error(SL_ERROR_NOT_FOUND, "there is no such symbol");
        }
        return headers_.items[symbol];
    }

private:
    sl_list_sl_symbol_info headers_{};
};

/// A Daedalus instruction, with its fields as they are encoded.
struct Instruction {
    uint8_t opcode;
    std::string mnemonic;
    uint32_t operand;
    uint8_t element;
    /// The instruction's length in bytes.
    uint32_t size;
};

/// Decodes the instruction at an address.
inline Instruction instruction_at(const Module &module, uint32_t address) {
    sl_instruction found;
    check(sl_daedalus_instruction_at(module, address, &found));
    return {found.opcode, detail::copy_text(found.mnemonic), found.operand, found.element,
            found.size};
}

} // namespace scriptlift::vms::daedalus

#endif
