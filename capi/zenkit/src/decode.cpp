// Decodes symbols and instructions, from the machine's copy of a file or from a stream.

#include <algorithm>
#include <array>

#include "own_values.hpp"
#include "runtime.hpp"

namespace zenkit {
namespace {

/// The bytes of the longest instruction.
using InstructionBytes = std::array<std::uint8_t, 6>;

std::uint8_t size_of(DaedalusOpcode opcode) {
    using enum DaedalusOpcode;
    switch (opcode) {
    case BL:
    case B:
    case BZ:
    case BE:
    case PUSHI:
    case PUSHV:
    case PUSHVI:
    case GMOVI:
        return 5;
    case PUSHVV:
        return 6;
    default:
        return 1;
    }
}

/// Decodes the instruction at the start of six bytes.
DaedalusInstruction decode_bytes(const std::uint8_t *bytes) {
    using enum DaedalusOpcode;
    DaedalusInstruction instruction;
    instruction.op = static_cast<DaedalusOpcode>(bytes[0]);
    instruction.size = size_of(instruction.op);
    const std::uint32_t operand = std::uint32_t{bytes[1]} | std::uint32_t{bytes[2]} << 8 |
                                  std::uint32_t{bytes[3]} << 16 | std::uint32_t{bytes[4]} << 24;
    if (instruction.op == BL || instruction.op == B || instruction.op == BZ) {
        instruction.address = operand;
    } else if (instruction.op == PUSHI) {
        instruction.immediate = static_cast<std::int32_t>(operand);
    } else if (instruction.size > 1) {
        instruction.symbol = operand;
        instruction.index = instruction.op == PUSHVV ? bytes[5] : 0;
    }
    return instruction;
}

/// Turns backslash and `n` into a line break, and backslash and `t` into a tab.
std::string unescape(std::string_view line) {
    std::string text;
    for (std::size_t index = 0; index < line.size(); ++index) {
        const std::string_view pair = line.substr(index, 2);
        if (pair == "\\n" || pair == "\\t") {
            text += pair == "\\n" ? '\n' : '\t';
            ++index;
        } else {
            text += line[index];
        }
    }
    return text;
}

} // namespace

DaedalusInstruction DaedalusInstruction::decode(Read *stream) {
    InstructionBytes bytes{stream->read_ubyte()};
    stream->read(&bytes[1], size_of(static_cast<DaedalusOpcode>(bytes[0])) - 1U);
    return decode_bytes(bytes.data());
}

DaedalusInstruction DaedalusScript::instruction_at(std::uint32_t address) const {
    std::span<const std::uint8_t> rest;
    if (runtime_ != nullptr && address < runtime_->code().size()) {
        rest = runtime_->code().subspan(address);
    }
    InstructionBytes padded{};
    if (rest.size() >= padded.size()) {
        return decode_bytes(rest.data());
    }
    std::ranges::copy(rest, padded.begin());
    return decode_bytes(padded.data());
}

void DaedalusSymbol::set_header(const sl_encoded_symbol &header) {
    name_ = dropin::view(header.name);
    is_generated_ = name_.starts_with('\xff');
    if (is_generated_) {
        name_[0] = '$';
    }
    count_ = header.properties & 0xfff;
    type_ = static_cast<DaedalusDataType>(header.properties >> 12 & 0xf);
    flags_ = header.properties >> 16 & 0x3f;
    parent_ = header.parent;
    // A file number or a line field has 19 bits, and a character field has 24.
    for (std::size_t field = 0; field < std::size(source_); ++field) {
        source_[field] = header.source[field] & (field < 3 ? 0x7ffffU : 0xffffffU);
    }

    if (is_member()) {
        member_offset_ = header.extra;
    } else if (type_ == DaedalusDataType::CLASS) {
        class_size_ = header.extra;
    } else if (type_ == DaedalusDataType::FUNCTION) {
        result_type_ = static_cast<DaedalusDataType>(header.extra);
        address_ = header.address;
    } else if (type_ == DaedalusDataType::PROTOTYPE || type_ == DaedalusDataType::INSTANCE) {
        address_ = header.address;
    }
}

void DaedalusSymbol::load(Read *stream) {
    if (runtime_ != nullptr) {
        throw DaedalusScriptError("`" + name_ +
                                  "` belongs to a script, and cannot be loaded again");
    }
    const std::string name = stream->read_uint() != 0 ? stream->read_line(false) : "";
    sl_encoded_symbol header{};
    header.name = {name.data(), name.size()};
    header.extra = stream->read_uint();
    header.properties = stream->read_uint();
    for (std::uint32_t &field : header.source) {
        field = stream->read_uint();
    }
    *this = DaedalusSymbol();
    set_header(header);

    if (is_member() || type_ == DaedalusDataType::VOID) {
        // Such a symbol has no data between its header and its parent.
    } else if (type_ == DaedalusDataType::INT || type_ == DaedalusDataType::FLOAT) {
        for (std::int32_t &word : own_values().words) {
            word = stream->read_int();
        }
    } else if (type_ == DaedalusDataType::STRING) {
        for (std::string &text : own_values().texts) {
            text = unescape(stream->read_line(false));
        }
    } else {
        header.address = stream->read_uint();
    }
    header.parent = stream->read_uint();
    // The line of a constant string may have ended at a carriage return, before its line feed.
    if (type_ == DaedalusDataType::STRING && header.parent == 0xffffff0a) {
        header.parent = header.parent >> 8 | std::uint32_t{stream->read_ubyte()} << 24;
    }
    set_header(header);
}

} // namespace zenkit
