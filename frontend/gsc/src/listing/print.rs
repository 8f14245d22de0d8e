//! Prints a module.

use std::collections::BTreeMap;

use hashbrown::HashMap;
use scriptlift_common::LoadError;
use scriptlift_common::listing::{Float, Labels, Name, Quoted, print_bytes};

use super::items::{Item, items};
use super::strays::strays;
use super::usual_kind;
use crate::container::write::Pool;
use crate::container::{Case, Container, Export, Instruction, Operand, Spare, Str, Table};
use crate::opcode::Layout;

const DECODED: &str = "an item has been decoded before";

struct Printer<'c, 'a> {
    container: &'c Container<'a>,
    pool: Pool,
    /// The number of each offset's label.
    labels: BTreeMap<u32, usize>,
    /// Those of the latest prologue, in order.
    locals: Vec<&'a [u8]>,
}

pub(crate) fn print(
    container: &Container<'_>,
    function: Option<&[u8]>,
) -> Result<String, LoadError> {
    let items = items(container)?;
    let in_order = container.exports.is_sorted_by_key(|export| export.entry);
    let entries = container.exports.iter().filter(|_| !in_order).map(|export| export.entry);
    let mut labels: BTreeMap<_, _> =
        items.values().flat_map(Item::targets).chain(entries).map(|at| (at, 0)).collect();
    labels.values_mut().zip(1..).for_each(|(label, number)| *label = number);
    let mut printer = Printer { container, pool: Pool::default(), labels, locals: Vec::new() };

    let mut strings = String::new();
    for text in
        container.pool.split_inclusive(|&byte| byte == 0).filter_map(|text| text.strip_suffix(&[0]))
    {
        printer.pool.push(text);
        strings += &format!(".string {}\n", Quoted(text));
    }
    let (mut code, mut spare, mut is_shown) = (String::new(), Spare::default(), function.is_none());
    let mut exports: Vec<_> = container.exports.iter().collect();
    exports.sort_by_key(|export| export.entry);
    let mut exports = exports.into_iter().peekable();
    let mut strays = strays(container, items.iter()).into_iter().peekable();
    for (&offset, item) in &items {
        let starting: Vec<_> =
            std::iter::from_fn(|| exports.next_if(|export| export.entry == offset)).collect();
        if let Some(name) = function.filter(|_| !starting.is_empty()) {
            is_shown = starting.iter().any(|export| export.name.text == name);
        }
        let mut text: String = starting
            .iter()
            .filter(|_| in_order)
            .map(|export| format!("\n{}\n", printer.export(export)))
            .collect();
        text.extend(printer.labels.get(&offset).map(|label| format!("@{label}:\n")));
        // Sites outside the code go with the first item or the last.
        let is_last = item.end() == container.code.end;
        while let Some(stray) = strays.next_if(|stray| stray.site < item.end() || is_last) {
            let distance = stray.site.wrapping_sub(offset) as i32;
            text += &format!("    .site {distance} {}\n", stray.description);
            spare.sites.extend(stray.fixup.map(|fixup| (stray.site, fixup)));
        }
        match item {
            Item::Instruction(_) => {
                let instruction = container.instruction(offset, Some(&mut spare));
                let line = printer.instruction(&instruction.expect(DECODED));
                Labels::print_instruction(&mut text, offset, &line);
            }
            Item::Table(_) => {
                text += &printer.table(&container.table(offset, Some(&mut spare)).expect(DECODED));
            }
            Item::Bytes(end) => {
                print_bytes(&mut text, ".bytes", &container.file[offset as usize..*end as usize])
            }
        }
        code.extend(is_shown.then_some(text));
    }
    if function.is_some() {
        return Ok(code);
    }

    let mut out = format!(".name {}\n", printer.pooled(container.name));
    out.extend(container.is_big_endian.then_some(".big_endian\n"));
    out.extend(
        container.includes.iter().map(|&path| format!(".include {}\n", printer.pooled(path))),
    );
    for export in container.exports.iter().filter(|_| !in_order) {
        out += &format!("{} start=@{}\n", printer.export(export), printer.labels[&export.entry]);
    }
    out += &code;
    out += "\n; The rest only decides the file's bytes, and may be left out.\n";
    Ok(out + &strings + &printer.layout(&spare))
}

impl Printer<'_, '_> {
    fn pooled(&self, string: Str<'_>) -> String {
        match self.pool.first(string.text) != Some(string.offset)
            && self.pool.spells(string.offset, string.text)
        {
            true => format!("{} @{}", Quoted(string.text), string.offset),
            false => Quoted(string.text).to_string(),
        }
    }

    fn export(&self, export: &Export<'_>) -> String {
        let attributes = [
            ("params", export.parameters.into()),
            ("flags", export.flags.into()),
            ("crc", export.crc),
        ];
        let attributes = attributes
            .iter()
            .filter(|(_, value)| *value != 0)
            .map(|(key, value)| format!(" {key}={value}"));
        format!(".function {}{}", self.pooled(export.name), attributes.collect::<String>())
    }

    fn string(&self, fixup: u32, layout: Layout) -> String {
        let fixup = &self.container.fixups[fixup as usize];
        let text = match usual_kind(layout) {
            0 => Quoted(fixup.string.text).to_string(),
            _ => Name(fixup.string.text).to_string(),
        };
        if fixup.kind == usual_kind(layout) { text } else { format!("{text} kind={}", fixup.kind) }
    }

    fn local(&self, number: u32) -> String {
        let name = self.locals.iter().nth_back(number as usize);
        let name =
            name.filter(|name| self.locals.iter().filter(|other| other == name).count() == 1);
        name.map_or_else(|| format!("#{number}"), |name| Name(name).to_string())
    }

    fn instruction(&mut self, instruction: &Instruction<'_>) -> String {
        let (opcode, layout) = (instruction.opcode, instruction.opcode.layout());
        if opcode.is_prologue() {
            self.locals.clear();
        }
        let operand = match instruction.operand {
            Operand::None => String::new(),
            Operand::Number(number) => match layout {
                Layout::Local => self.local(number),
                Layout::Float => Float(number).to_string(),
                Layout::Hash => format!("{number:#010x}"),
                _ => (number as i32).to_string(),
            },
            Operand::Vector(components) => components.map(|bits| Float(bits).to_string()).join(" "),
            Operand::String(fixup) => self.string(fixup, layout),
            Operand::Names(ref fixups) => {
                self.locals = fixups
                    .iter()
                    .map(|&fixup| self.container.fixups[fixup as usize].string.text)
                    .collect();
                fixups.iter().map(|&fixup| self.string(fixup, layout)).collect::<Vec<_>>().join(" ")
            }
            Operand::Tree(tree, number) => format!("{} tree={}", number as i32, Name(tree.text)),
            Operand::Animation(Some([tree, name])) => {
                format!("{} {}", Name(tree.text), Name(name.text))
            }
            Operand::Animation(None) => String::new(),
            Operand::Import(index) => {
                let import = &self.container.imports[index as usize];
                let mut text = format!("{} {}", Name(import.name.text), import.arguments);
                text.extend(
                    (!import.namespace.text.is_empty())
                        .then(|| format!(" in={}", Quoted(import.namespace.text))),
                );
                text.extend(
                    (import.flags != opcode.import_flags())
                        .then(|| format!(" flags={}", import.flags)),
                );
                text
            }
            Operand::Target(target) => format!("@{}", self.labels[&target]),
        };
        format!("{} {operand}", opcode.mnemonic())
    }

    fn table(&self, table: &Table) -> String {
        let cases = table.cases.iter().map(|&(case, target)| {
            let key = match case {
                Case::Int(int) => int.to_string(),
                Case::String(fixup) => self.string(fixup, Layout::Literal),
                Case::Default => "default".into(),
            };
            format!(" {key} @{}", self.labels[&target])
        });
        format!("    .table{}\n", cases.collect::<Vec<_>>().join(","))
    }

    /// The order of the tables, and the bytes that mean nothing.
    fn layout(&self, spare: &Spare) -> String {
        let (container, mut out) = (self.container, String::new());
        out.extend(
            (container.source_crc != 0).then(|| format!(".source_crc {}\n", container.source_crc)),
        );
        out.extend((!container.has_code_size).then_some(".no_code_size\n"));
        for import in &container.imports {
            let (name, namespace) = (self.pooled(import.name), self.pooled(import.namespace));
            out += &format!(
                ".import {name} {} in={namespace} flags={}\n",
                import.arguments, import.flags
            );
        }
        out.extend(
            container.trees.iter().map(|tree| format!(".animtree {}\n", self.pooled(tree.name))),
        );

        print_bytes(&mut out, ".gap", container.gap);

        let (mut counts, mut ranks) = (HashMap::<_, u32>::new(), HashMap::new());
        for &(site, index) in &spare.sites {
            let fixup = &container.fixups[index as usize];
            let count = counts.entry((fixup.string.text, fixup.kind)).or_default();
            ranks.insert((site, index), *count);
            *count += 1;
        }
        for (index, fixup) in (0..).zip(&container.fixups) {
            let uses = fixup
                .sites
                .iter()
                .filter_map(|&site| ranks.get(&(site, index)))
                .map(|rank| format!(" {rank}"));
            out += &format!(
                ".fixup {} kind={}{}\n",
                self.pooled(fixup.string),
                fixup.kind,
                uses.collect::<String>()
            );
        }

        let is_first = |string: Str<'_>| self.pool.first(string.text) == Some(string.offset);
        let mut strings = container
            .fixups
            .iter()
            .map(|fixup| fixup.string)
            .chain(container.imports.iter().map(|import| import.name));
        let trimmed =
            |bytes: &[u8]| bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        match !spare.is_odd && strings.all(is_first) {
            true => out += ".filler offsets\n",
            false => print_bytes(&mut out, ".filler", &spare.filler[..trimmed(&spare.filler)]),
        }
        print_bytes(&mut out, ".padding", &spare.padding[..trimmed(&spare.padding)]);
        out
    }
}
