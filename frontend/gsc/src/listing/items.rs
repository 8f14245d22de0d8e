//! Divides a module's code into the things that a listing has a line for.

use std::collections::{BTreeMap, BTreeSet};

use scriptlift_common::LoadError;

use crate::container::{Container, Instruction, Operand, Table, Walker};
use crate::opcode::Opcode;

/// A stretch of the code that a listing prints as one unit.
pub(super) enum Item<'a> {
    Instruction(Instruction<'a>),
    Table(Table),
    /// Bytes up to this offset, which no function reads as an instruction or a table.
    Bytes(u32),
}

impl Item<'_> {
    /// Returns the file offset after the item.
    pub(super) fn end(&self) -> u32 {
        match self {
            Self::Instruction(Instruction { end, .. })
            | Self::Table(Table { end, .. })
            | Self::Bytes(end) => *end,
        }
    }

    /// Returns the file offsets that the item refers to, which need labels.
    pub(super) fn targets(&self) -> Vec<u32> {
        match self {
            Self::Instruction(Instruction { operand: Operand::Target(target), .. }) => {
                vec![*target]
            }
            Self::Table(table) => table.cases.iter().map(|&(_, target)| target).collect(),
            _ => Vec::new(),
        }
    }
}

/// Divides all of the code into items, by offset. Every target is the start of an item.
pub(super) fn items<'a>(container: &Container<'a>) -> Result<BTreeMap<u32, Item<'a>>, LoadError> {
    let mut walker = Walker::new(container);
    let mut items = BTreeMap::new();
    for export in &container.exports {
        let reached = walker.walk(export)?;
        for (offset, instruction) in reached.instructions {
            if let Ok(instruction) = instruction {
                items.insert(offset, Item::Instruction(instruction));
            }
        }
        for (offset, table) in reached.tables {
            items.insert(offset, Item::Table(table));
        }
    }

    let start_offsets: BTreeSet<_> =
        container.exports.iter().map(|export| export.start_offset).collect();
    // A flawed function can read bytes in another way than their own function does. Where two items
    // overlap, the first stays, unless a function starts inside it.
    let mut end = container.code.start;
    items.retain(|&offset, item| {
        let is_kept = offset >= end && start_offsets.range(offset + 1..item.end()).next().is_none();
        if is_kept {
            end = item.end();
        }
        is_kept
    });
    // A function whose prologue is flawed starts with plain bytes.
    for &start_offset in &start_offsets {
        items.entry(start_offset).or_insert(Item::Bytes(start_offset + 1));
    }

    let ends = std::iter::once(container.code.start).chain(items.values().map(Item::end));
    let gaps: Vec<_> = ends.zip(items.keys().copied().chain([container.code.end])).collect();
    for (start, end) in gaps {
        // Between two functions there is junk, which is code only as far as the tables list it.
        let last = if end == container.code.end || start_offsets.contains(&end) {
            (start..end).rfind(|&offset| container.lists(offset))
        } else {
            end.checked_sub(1)
        };
        let mut offset = start;
        let mut is_table = false;
        while last.is_some_and(|last| offset <= last) {
            let item = if is_table {
                container.table(offset, None).map(Item::Table)
            } else {
                container.instruction(offset, None).map(Item::Instruction)
            };
            let Some(item) = item.ok().filter(|item| item.end() <= end) else { break };
            is_table = matches!(&item, Item::Instruction(one) if one.opcode == Opcode::EndSwitch);
            offset = items.entry(offset).or_insert(item).end();
        }
        if offset < end {
            items.insert(offset, Item::Bytes(end));
        }
    }

    // What a line cannot express is kept as bytes.
    let is_lost = |item: &Item<'_>| {
        matches!(item, Item::Table(table) if table.has_stray_bits)
            || item.targets().iter().any(|target| !items.contains_key(target))
    };
    let lost: Vec<_> = items
        .iter()
        .filter(|(_, item)| is_lost(item))
        .map(|(&at, item)| (at, Item::Bytes(item.end())))
        .collect();
    items.extend(lost);
    Ok(items)
}
