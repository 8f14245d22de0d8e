//! Divides a module's code into the things that a listing has a line for.

use std::collections::{BTreeMap, BTreeSet};

use scriptlift_common::LoadError;

use crate::container::{Container, Instruction, Operand, Table, Walker};
use crate::opcode::Opcode;

pub(super) enum Item<'a> {
    Instruction(Instruction<'a>),
    Table(Table),
    /// Bytes up to this offset, which nothing reaches.
    Bytes(u32),
}

impl Item<'_> {
    pub(super) fn end(&self) -> u32 {
        match self {
            Self::Instruction(Instruction { end, .. })
            | Self::Table(Table { end, .. })
            | Self::Bytes(end) => *end,
        }
    }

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

/// All of the code, by offset. Every target is the start of an item.
pub(super) fn items<'a>(container: &Container<'a>) -> Result<BTreeMap<u32, Item<'a>>, LoadError> {
    let (mut walker, mut items) = (Walker::new(container), BTreeMap::new());
    for export in &container.exports {
        let reached = walker.walk(export)?;
        items.extend(
            reached.instructions.into_iter().map(|one| (one.offset, Item::Instruction(one))),
        );
        items
            .extend(reached.tables.into_iter().map(|(offset, table)| (offset, Item::Table(table))));
    }

    let entries: BTreeSet<_> = container.exports.iter().map(|export| export.entry).collect();
    let ends = std::iter::once(container.code.start).chain(items.values().map(Item::end));
    let gaps: Vec<_> = ends.zip(items.keys().copied().chain([container.code.end])).collect();
    for (start, end) in gaps {
        // Between two functions there is junk, which is code only as far as the tables list it.
        let last = match end == container.code.end || entries.contains(&end) {
            true => (start..end).rfind(|&offset| container.lists(offset)),
            false => end.checked_sub(1),
        };
        let (mut offset, mut is_table) = (start, false);
        while last.is_some_and(|last| offset <= last) {
            let item = match is_table {
                true => container.table(offset, None).map(Item::Table),
                false => container.instruction(offset, None).map(Item::Instruction),
            };
            let Some(item) = item.ok().filter(|item| item.end() <= end) else { break };
            is_table = matches!(&item, Item::Instruction(one) if one.opcode == Opcode::EndSwitch);
            offset = items.entry(offset).or_insert(item).end();
        }
        items.extend((offset < end).then_some((offset, Item::Bytes(end))));
    }

    let is_lost = |item: &Item<'_>| item.targets().iter().any(|target| !items.contains_key(target));
    let lost: Vec<_> = items
        .iter()
        .filter(|(_, item)| is_lost(item))
        .map(|(&at, item)| (at, Item::Bytes(item.end())))
        .collect();
    items.extend(lost);
    Ok(items)
}
