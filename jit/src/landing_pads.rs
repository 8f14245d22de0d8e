//! Fits x86-64 code to indirect branch tracking (IBT), a part of Intel's CET for which Cranelift has no setting.
//!
//! Under IBT an indirect call or jump must land on an `endbr64`, unless it has the prefix `notrack`. A generated
//! function is called at its first byte, and has at most one indirect jump, through the table of its entry points. As C
//! compilers do, this puts an `endbr64` at the start, and gives that jump the prefix.

use cranelift_codegen::CompiledCode;

const ENDBR64: [u8; 4] = [0xf3, 0x0f, 0x1e, 0xfa];
const NOP4: [u8; 4] = [0x0f, 0x1f, 0x40, 0x00];
const NOTRACK: u8 = 0x3e;
const TABLE_SLOT_BYTES: usize = 4;

/// Returns a function's code, fitted to IBT. It fails if a jump table is not laid out as expected.
pub(crate) fn add(compiled: &CompiledCode) -> Result<Vec<u8>, String> {
    // The function's constants must keep their alignment.
    let mut code = ENDBR64.to_vec();
    while !code.len().is_multiple_of(compiled.buffer.alignment as usize) {
        code.extend(NOP4);
    }
    let start = code.len();
    code.extend(compiled.code_buffer());

    // Only the jump through a table has a source location, which is the table's length. The table ends that code.
    let locations = compiled.buffer.get_srclocs_sorted();
    if let Some(jump) = locations.iter().rfind(|range| !range.loc.is_default()) {
        let table = jump.end as usize - jump.loc.bits() as usize * TABLE_SLOT_BYTES;
        add_notrack(&mut code, start + table)?;
    }
    Ok(code)
}

/// Adds the prefix `notrack` to the jump that ends at the offset `table`, where its jump table starts. The jump grows
/// into the table's first slot, which is never used.
fn add_notrack(code: &mut [u8], table: usize) -> Result<(), String> {
    // The jump's operand is a register. From `r8` on, that takes the prefix 0x41. The byte before is an `add`'s last.
    let jump = match code[..table] {
        [.., 0xc0..=0xff, 0x41, 0xff, 0xe0..=0xe7] => table - 3,
        [.., 0xc0..=0xff, 0xff, 0xe0..=0xe7] => table - 2,
        _ => return Err("a jump table does not follow its jump".into()),
    };
    code.copy_within(jump..table, jump + 1);
    code[jump] = NOTRACK;
    Ok(())
}
