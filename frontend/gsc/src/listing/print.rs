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

/// Formats the parts of one module as lines of a listing.
struct Printer<'c, 'a> {
    container: &'c Container<'a>,
    pool: Pool,
    /// The number of each offset's label.
    labels: BTreeMap<u32, usize>,
    /// The names of the locals of the latest prologue, in order.
    locals: Vec<&'a [u8]>,
}

/// Returns the listing of a module, or only the code of the function of this name.
pub(crate) fn print(
    container: &Container<'_>,
    function: Option<&[u8]>,
) -> Result<String, LoadError> {
    let items = items(container)?;
    let in_order = container.exports.is_sorted_by_key(|export| export.start_offset);
    // Exports that are out of order name their starts by labels.
    let labelled = if in_order { &[][..] } else { &container.exports[..] };
    let start_offsets = labelled.iter().map(|export| export.start_offset);
    let mut labels: BTreeMap<_, _> =
        items.values().flat_map(Item::targets).chain(start_offsets).map(|at| (at, 0)).collect();
    for (label, number) in labels.values_mut().zip(1..) {
        *label = number;
    }
    let mut printer = Printer { container, pool: Pool::default(), labels, locals: Vec::new() };

    let mut strings = String::new();
    for text in
        container.pool.split_inclusive(|&byte| byte == 0).filter_map(|text| text.strip_suffix(&[0]))
    {
        printer.pool.push(text);
        strings += &format!(".string {}\n", Quoted(text));
    }
    let mut code = String::new();
    let mut spare = Spare::default();
    let mut is_shown = function.is_none();
    let mut exports: Vec<_> = container.exports.iter().collect();
    exports.sort_by_key(|export| export.start_offset);
    let mut exports = exports.into_iter().peekable();
    let mut strays = strays(container, items.iter()).into_iter().peekable();
    for (&offset, item) in &items {
        let starting: Vec<_> =
            std::iter::from_fn(|| exports.next_if(|export| export.start_offset == offset))
                .collect();
        if let Some(name) = function
            && !starting.is_empty()
        {
            is_shown = starting.iter().any(|export| export.name.text == name);
        }
        let mut text = String::new();
        if in_order {
            for export in &starting {
                text += &format!("\n{}\n", printer.export(export));
            }
        }
        if let Some(label) = printer.labels.get(&offset) {
            text += &format!("@{label}:\n");
        }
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
        if is_shown {
            code += &text;
        }
    }
    if function.is_some() {
        return Ok(code);
    }

    let mut out = format!(".name {}\n", printer.pooled(container.name));
    if container.is_big_endian {
        out += ".big_endian\n";
    }
    out.extend(
        container.includes.iter().map(|&path| format!(".include {}\n", printer.pooled(path))),
    );
    if !in_order {
        for export in &container.exports {
            out += &format!(
                "{} start=@{}\n",
                printer.export(export),
                printer.labels[&export.start_offset]
            );
        }
    }
    out += &code;
    out += "\n; The rest only decides the file's bytes, and may be left out.\n";
    Ok(out + &strings + &printer.layout(&spare))
}

impl Printer<'_, '_> {
    /// Quotes a string of the pool, followed by its offset if it is not the first copy.
    fn pooled(&self, string: Str<'_>) -> String {
        if self.pool.first(string.text) != Some(string.offset)
            && self.pool.spells(string.offset, string.text)
        {
            format!("{} @{}", Quoted(string.text), string.offset)
        } else {
            Quoted(string.text).to_string()
        }
    }

    /// Formats the directive `.function` for an export. Attributes that are 0 are left out.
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

    /// Formats the string operand whose table entry has the index `fixup`, with its `kind=` if that is unusual for the
    /// opcode's `layout`.
    fn string(&self, fixup: u32, layout: Layout) -> String {
        let fixup = &self.container.fixups[fixup as usize];
        let text = match usual_kind(layout) {
            0 => Quoted(fixup.string.text).to_string(),
            _ => Name(fixup.string.text).to_string(),
        };
        if fixup.kind == usual_kind(layout) { text } else { format!("{text} kind={}", fixup.kind) }
    }

    /// Returns a local's name, or `#number` if it is undeclared or its name is ambiguous.
    fn local(&self, number: u32) -> String {
        let name = self.locals.iter().nth_back(number as usize);
        let name =
            name.filter(|name| self.locals.iter().filter(|other| other == name).count() == 1);
        name.map_or_else(|| format!("#{number}"), |name| Name(name).to_string())
    }

    /// Formats an instruction. A prologue also sets the names by which later instructions show locals.
    fn instruction(&mut self, instruction: &Instruction<'_>) -> String {
        let opcode = instruction.opcode;
        let layout = instruction.opcode.layout();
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
                if !import.namespace.text.is_empty() {
                    text += &format!(" in={}", Quoted(import.namespace.text));
                }
                if import.flags != opcode.import_flags() {
                    text += &format!(" flags={}", import.flags);
                }
                text
            }
            Operand::Target(target) => format!("@{}", self.labels[&target]),
        };
        format!("{} {operand}", opcode.mnemonic())
    }

    /// Formats a switch table as a `.table` line.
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

    /// Returns the directives that reproduce the order of the tables, and the bytes that mean nothing.
    fn layout(&self, spare: &Spare) -> String {
        let container = self.container;
        let mut out = String::new();
        if container.source_crc != 0 {
            out += &format!(".source_crc {}\n", container.source_crc);
        }
        if !container.has_code_size {
            out += ".no_code_size\n";
        }
        for import in &container.imports {
            let name = self.pooled(import.name);
            let namespace = self.pooled(import.namespace);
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
        if !spare.is_odd && strings.all(is_first) {
            out += ".filler offsets\n"
        } else {
            print_bytes(&mut out, ".filler", &spare.filler[..trimmed(&spare.filler)])
        }
        print_bytes(&mut out, ".padding", &spare.padding[..trimmed(&spare.padding)]);
        out
    }
}
