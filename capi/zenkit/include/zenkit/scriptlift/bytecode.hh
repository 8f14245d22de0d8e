// The types, flags and instructions of a compiled Daedalus script, under ZenKit's names.
#pragma once

#include <cstdint>

#include "zenkit/Library.hh"

namespace zenkit {

class Read;

/// The type of a symbol, with the number that a script file has for it.
enum class DaedalusDataType : std::uint32_t {
    VOID = 0,
    FLOAT = 1,
    INT = 2,
    STRING = 3,
    CLASS = 4,
    /// A function, or a variable that holds the index of one.
    FUNCTION = 5,
    PROTOTYPE = 6,
    /// An instance with an initialiser, or a variable that holds an instance.
    INSTANCE = 7,

    void_ ZKREM("use VOID") = VOID,
    float_ ZKREM("use FLOAT") = FLOAT,
    integer ZKREM("use INT") = INT,
    string ZKREM("use STRING") = STRING,
    class_ ZKREM("use CLASS") = CLASS,
    function ZKREM("use FUNCTION") = FUNCTION,
    prototype ZKREM("use PROTOTYPE") = PROTOTYPE,
    instance ZKREM("use INSTANCE") = INSTANCE,
};

/// The name of each DaedalusDataType, by its number.
constexpr const char *const DAEDALUS_DATA_TYPE_NAMES[] = {
    "void", "float", "int", "string", "class", "function", "prototype", "instance"};

/// The flags of a symbol. The host sets the last two, and the others come from the file.
namespace DaedalusSymbolFlag {
inline constexpr unsigned CONST = 0x01;
inline constexpr unsigned RETURN = 0x02;
inline constexpr unsigned MEMBER = 0x04;
inline constexpr unsigned EXTERNAL = 0x08;
inline constexpr unsigned MERGED = 0x10;
inline constexpr unsigned TRAP_ACCESS = 0x40;
inline constexpr unsigned FUNC_LOCALS = 0x80;

ZKREM("use CONST") inline constexpr unsigned const_ = CONST;
ZKREM("use RETURN") inline constexpr unsigned return_ = RETURN;
ZKREM("use MEMBER") inline constexpr unsigned member = MEMBER;
ZKREM("use EXTERNAL") inline constexpr unsigned external = EXTERNAL;
ZKREM("use MERGED") inline constexpr unsigned merged = MERGED;
ZKREM("use TRAP_ACCESS") inline constexpr unsigned access_trap = TRAP_ACCESS;
} // namespace DaedalusSymbolFlag

/// The first byte of an instruction.
enum class DaedalusOpcode : std::uint8_t {
    ADD = 0,
    SUB = 1,
    MUL = 2,
    DIV = 3,
    MOD = 4,
    OR = 5,
    ANDB = 6,
    LT = 7,
    GT = 8,
    MOVI = 9,
    ORR = 11,
    AND = 12,
    LSL = 13,
    LSR = 14,
    LTE = 15,
    EQ = 16,
    NEQ = 17,
    GTE = 18,
    ADDMOVI = 19,
    SUBMOVI = 20,
    MULMOVI = 21,
    DIVMOVI = 22,
    PLUS = 30,
    NEGATE = 31,
    NOT = 32,
    CMPL = 33,
    NOP = 45,
    RSR = 60,
    BL = 61,
    BE = 62,
    PUSHI = 64,
    PUSHV = 65,
    PUSHVI = 67,
    MOVS = 70,
    MOVSS = 71,
    MOVVF = 72,
    MOVF = 73,
    MOVVI = 74,
    B = 75,
    BZ = 76,
    GMOVI = 80,
    PUSHVV = 245,

    add ZKREM("use ADD") = ADD,
    sub ZKREM("use SUB") = SUB,
    mul ZKREM("use MUL") = MUL,
    div ZKREM("use DIV") = DIV,
    mod ZKREM("use MOD") = MOD,
    or_ ZKREM("use OR") = OR,
    andb ZKREM("use ANDB") = ANDB,
    lt ZKREM("use LT") = LT,
    gt ZKREM("use GT") = GT,
    movi ZKREM("use MOVI") = MOVI,
    orr ZKREM("use ORR") = ORR,
    and_ ZKREM("use AND") = AND,
    lsl ZKREM("use LSL") = LSL,
    lsr ZKREM("use LSR") = LSR,
    lte ZKREM("use LTE") = LTE,
    eq ZKREM("use EQ") = EQ,
    neq ZKREM("use NEQ") = NEQ,
    gte ZKREM("use GTE") = GTE,
    addmovi ZKREM("use ADDMOVI") = ADDMOVI,
    submovi ZKREM("use SUBMOVI") = SUBMOVI,
    mulmovi ZKREM("use MULMOVI") = MULMOVI,
    divmovi ZKREM("use DIVMOVI") = DIVMOVI,
    plus ZKREM("use PLUS") = PLUS,
    negate ZKREM("use NEGATE") = NEGATE,
    not_ ZKREM("use NOT") = NOT,
    cmpl ZKREM("use CMPL") = CMPL,
    nop ZKREM("use NOP") = NOP,
    rsr ZKREM("use RSR") = RSR,
    bl ZKREM("use BL") = BL,
    be ZKREM("use BE") = BE,
    pushi ZKREM("use PUSHI") = PUSHI,
    pushv ZKREM("use PUSHV") = PUSHV,
    pushvi ZKREM("use PUSHVI") = PUSHVI,
    movs ZKREM("use MOVS") = MOVS,
    movss ZKREM("use MOVSS") = MOVSS,
    movvf ZKREM("use MOVVF") = MOVVF,
    movf ZKREM("use MOVF") = MOVF,
    movvi ZKREM("use MOVVI") = MOVVI,
    b ZKREM("use B") = B,
    bz ZKREM("use BZ") = BZ,
    gmovi ZKREM("use GMOVI") = GMOVI,
    pushvv ZKREM("use PUSHVV") = PUSHVV,
};

/// A decoded instruction. The operands that its opcode does not have are 0.
struct DaedalusInstruction {
    DaedalusOpcode op = DaedalusOpcode::NOP;
    /// The target of BL, B or BZ.
    std::uint32_t address = 0;
    /// The index of the symbol that BE, GMOVI or a push of a reference names.
    std::uint32_t symbol = 0;
    /// The int that PUSHI pushes.
    std::int32_t immediate = 0;
    /// The element that PUSHVV pushes.
    std::uint8_t index = 0;
    /// The length of the instruction in bytes.
    std::uint8_t size = 1;

    /// Reads one instruction from a stream.
    ZKAPI static DaedalusInstruction decode(Read *stream);
};

} // namespace zenkit
