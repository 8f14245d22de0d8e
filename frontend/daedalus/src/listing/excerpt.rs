//! Cuts a large file into small listings that run by themselves, for the fuzzer to mutate.

use std::collections::BTreeSet;

use scriptlift_common::Encoded;
use scriptlift_common::listing::Draft;

use super::print::Lister;
use crate::SymbolType;
use crate::container::{Container, MEMBER};
use crate::opcode::{Opcode, OperandKind};

/// The most excerpts that are cut from one file.
const MAX_EXCERPTS: usize = 1000;
/// The most instructions that one excerpt takes from the file.
const MAX_INSTRUCTIONS: usize = 300;

/// Returns excerpts for evenly spaced bodies of a file. Each is a listing with the symbols and the code that its body
/// uses.
pub(crate) fn excerpts(container: &Container<'_>) -> Vec<String> {
    let lines = Opcode::sweep(&container.code);
    let excerpter = Excerpter { container, lister: Lister::new(container, &lines) };
    let bodies = &excerpter.lister.bodies;
    let step = bodies.len().div_ceil(MAX_EXCERPTS).max(1);
    bodies.iter().step_by(step).map(|&(_, root)| excerpter.excerpt(root)).collect()
}

/// A file, with the printer through which its excerpts are listed.
struct Excerpter<'a> {
    container: &'a Container<'a>,
    lister: Lister<'a>,
}

impl Excerpter<'_> {
    /// Returns the symbol that an instruction names or calls. Returns `None` if the instruction has no symbol operand,
    /// or calls an address at which no body starts.
    fn symbol_of(&self, encoded: Encoded<Opcode>) -> Option<u32> {
        match encoded {
            Encoded::Known(Opcode::Call, address) => {
                let body =
                    self.lister.bodies.binary_search_by_key(&(address as u32), |&(start, _)| start);
                body.ok().map(|body| self.lister.bodies[body].1)
            }
            Encoded::Known(opcode, symbol) => {
                matches!(opcode.operand(), OperandKind::Symbol | OperandKind::Element)
                    .then_some(symbol as u32)
            }
            _ => None,
        }
    }

    /// Returns a listing of the symbol `root` and of everything that it uses, directly or not.
    fn excerpt(&self, root: u32) -> String {
        let mut symbols = BTreeSet::new();
        let mut pending = vec![root];
        let mut code = String::new();
        let mut room = MAX_INSTRUCTIONS;
        let mut listed = BTreeSet::new();
        while let Some(index) = pending.pop() {
            let Some(symbol) = self.container.symbols.get(index as usize) else { continue };
            if !symbols.insert(index) {
                continue;
            }
            pending.push(symbol.header.parent);
            if symbol.header.ty() == SymbolType::Function && !symbol.header.has(MEMBER) {
                pending.extend((index + 1..).take(symbol.header.count()));
            }
            // Several symbols can have one address.
            let Some(first) = self.lister.starts[index as usize] else { continue };
            if !listed.insert(first) {
                continue;
            }
            // A body that does not fit just returns.
            let lines = self.lister.body_at(first);
            if lines.len() > room {
                self.lister.labels.print_label(&mut code, first);
                code += "    rsr\n";
                continue;
            }
            room -= lines.len();
            self.lister.code(&mut code, lines);
            pending.extend(lines.iter().filter_map(|&(_, encoded)| self.symbol_of(encoded)));
        }
        let mut out = Draft::new("daedalus");
        for index in symbols {
            out.directive(self.lister.declaration(index as usize).join(" "));
        }
        out.finish() + &code
    }
}
