//! Finds the stray sites of a module: offsets that its tables list, and that no instruction uses.
//!
//! They arise where an instruction lacks its operand and swallows the start of the next. The tables of
//! an assembled file are made from its code, so a listing must name these sites to keep them.

use hashbrown::HashSet;
use scriptlift_common::listing::{Name, Quoted};

use super::items::Item;
use crate::container::{Case, Container, Operand};

/// A site that no instruction uses.
pub(super) struct Stray {
    pub(super) site: u32,
    /// What the table says of the site, in the syntax of the directive `.site`.
    pub(super) description: String,
    /// The index of the string fixup that lists the site, if one does.
    pub(super) fixup: Option<u32>,
}

/// The table that lists a site.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Listed {
    Import(u32),
    Fixup(u32),
    Tree,
    Animation,
}

/// Returns the offsets in the code that the file's tables list but that none of `items` uses, in ascending order.
pub(super) fn strays<'i, 'a: 'i>(
    container: &Container<'a>,
    items: impl Iterator<Item = (&'i u32, &'i Item<'a>)>,
) -> Vec<Stray> {
    let mut used = HashSet::new();
    for (&offset, item) in items {
        add_sites(&mut used, offset, item);
    }

    let mut strays = Vec::new();
    for (index, import) in (0..).zip(&container.imports) {
        for &site in &import.sites {
            if !used.remove(&(site, Listed::Import(index))) {
                let name = Name(import.name.text);
                let namespace = Quoted(import.namespace.text);
                let arguments = import.arguments;
                let flags = import.flags;
                let description = format!("import {name} {arguments} in={namespace} flags={flags}");
                strays.push(Stray { site, description, fixup: None });
            }
        }
    }
    for (index, fixup) in (0..).zip(&container.fixups) {
        for &site in &fixup.sites {
            if !used.remove(&(site, Listed::Fixup(index))) {
                let description =
                    format!("string {} kind={}", Quoted(fixup.string.text), fixup.kind);
                strays.push(Stray { site, description, fixup: Some(index) });
            }
        }
    }
    // Where two table entries list one site, an instruction uses the later.
    for tree in container.trees.iter().rev() {
        for &(site, animation) in tree.sites.iter().rev() {
            let listed = if animation.is_some() { Listed::Animation } else { Listed::Tree };
            if !used.remove(&(site, listed)) {
                let description = match animation {
                    Some(name) => format!("animation {} {}", Name(tree.name.text), Name(name.text)),
                    None => format!("tree {}", Name(tree.name.text)),
                };
                strays.push(Stray { site, description, fixup: None });
            }
        }
    }
    strays.sort_by_key(|stray| stray.site);
    strays
}

/// Adds to `used` the file offsets at which `item`, which starts at `offset`, refers to an import, a string or an
/// animation. An operand's offset is found from the end of its instruction.
fn add_sites(used: &mut HashSet<(u32, Listed)>, offset: u32, item: &Item<'_>) {
    let end = item.end();
    match item {
        Item::Instruction(instruction) => match &instruction.operand {
            &Operand::Import(import) => used.extend([(offset, Listed::Import(import))]),
            &Operand::String(fixup) => used.extend([(end - 2, Listed::Fixup(fixup))]),
            Operand::Names(fixups) => {
                for (from_end, &fixup) in (1..).zip(fixups.iter().rev()) {
                    used.insert((end - 2 * from_end, Listed::Fixup(fixup)));
                }
            }
            Operand::Tree(..) => used.extend([(end - 4, Listed::Tree)]),
            Operand::Animation(Some(_)) => used.extend([(end - 4, Listed::Animation)]),
            _ => {}
        },
        Item::Table(table) => {
            for (index, &(case, _)) in (0..).zip(&table.cases) {
                if let Case::String(fixup) = case {
                    used.insert((offset + 4 + 8 * index + 2, Listed::Fixup(fixup)));
                }
            }
        }
        Item::Bytes(_) => {}
    }
}
