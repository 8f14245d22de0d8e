//! Cuts a large file into small listings that run by themselves, for the fuzzer to mutate.

use std::collections::BTreeSet;

use scriptlift_common::Encoded;
use scriptlift_common::listing::Draft;

use super::print::Lister;
use crate::SymbolType;
use crate::container::{Container, MEMBER};
use crate::opcode::{Opcode, OperandKind};

/// The most excerpts of one file, and the instructions after which one takes in no more bodies.
const MAX_EXCERPTS: usize = 1000;
const MAX_INSTRUCTIONS: usize = 300;

/// One excerpt for each of some bodies, with the symbols and the code that it uses.
pub(crate) fn excerpts(container: &Container<'_>) -> Vec<String> {
    let lines = Opcode::sweep(&container.code);
    let cutter = Cutter { container, lister: Lister::new(container, &lines) };
    let bodies = &cutter.lister.bodies;
    let step = bodies.len().div_ceil(MAX_EXCERPTS).max(1);
    bodies.iter().step_by(step).map(|&(_, root)| cutter.excerpt(root)).collect()
}

struct Cutter<'a> {
    container: &'a Container<'a>,
    lister: Lister<'a>,
}

impl Cutter<'_> {
    /// The symbol that an instruction names or calls.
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

    fn excerpt(&self, root: u32) -> String {
        let (mut symbols, mut pending) = (BTreeSet::new(), vec![root]);
        let (mut code, mut room) = (String::new(), MAX_INSTRUCTIONS);
        let mut listed = BTreeSet::new();
        while let Some(index) = pending.pop() {
            let Some(symbol) =
                self.container.symbols.get(index as usize).filter(|_| symbols.insert(index))
            else {
                continue;
            };
            pending.push(symbol.header.parent);
            if symbol.header.ty() == SymbolType::Function && !symbol.header.has(MEMBER) {
                pending.extend((index + 1..).take(symbol.header.count()));
            }
            // Several symbols can have one address.
            let start = self.lister.starts[index as usize];
            let Some(first) = start.filter(|&first| listed.insert(first)) else { continue };
            // A body that does not fit just returns.
            let Some(lines) = Some(self.lister.body_at(first)).filter(|lines| lines.len() <= room)
            else {
                self.lister.labels.print_label(&mut code, first);
                code += "    rsr\n";
                continue;
            };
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
