//! Builds a module from its listing.

use std::collections::HashSet;

use scriptlift_common::LoadLimits;
use scriptlift_common::listing::{LabelTable, Line, Names, SyntaxError, Target};

use super::usual_kind;
use crate::container::Case;
use crate::container::write::{Export, FilePlan, FixupKey, ImportKey, Piece, Pooled, Site};
use crate::opcode::{Layout, Opcode};

/// The state of assembling one listing: the plan of the file so far, and the references that are still unresolved.
#[derive(Default)]
struct Assembler {
    plan: FilePlan,
    /// The labels, each of which stands for the mark of the next thing in the code.
    labels: LabelTable,
    marks: u32,
    /// The instructions and cases so far, and the limit on them.
    items: (u32, u32),
    /// The jumps that wait for a label, each by the index of its piece.
    jumps: Vec<(usize, Target)>,
    /// The exports that wait for a label, each by its index.
    starts: Vec<(usize, Target)>,
    /// The strings that must be in the pool, after those that the listing puts there.
    needed: Vec<Pooled>,
    /// The number by which the code knows each local of the latest prologue.
    locals: Names,
}

/// Assembles the lines of a listing, and returns the bytes of the compiled module.
pub(crate) fn assemble(lines: &mut [Line], limits: LoadLimits) -> Result<Vec<u8>, SyntaxError> {
    let mut assembler = Assembler { items: (0, limits.items), ..Assembler::default() };
    for line in &mut *lines {
        assembler.labels.define(line, assembler.marks)?;
        match line.take_word(Opcode::from_mnemonic) {
            Some(opcode) => assembler.instruction(line, opcode)?,
            None if line.is_done() => {}
            None => assembler.directive(line)?,
        }
        line.finish()?;
    }
    let Assembler { mut plan, labels, jumps, starts, needed, .. } = assembler;
    for (piece, target) in &jumps {
        if let Piece::Target(_, mark, _) = &mut plan.code[*piece] {
            *mark = labels.resolve(target)?;
        }
    }
    for (export, target) in &starts {
        plan.exports[*export].mark = labels.resolve(target)?;
    }
    for pooled in [&plan.name].into_iter().chain(&needed) {
        plan.pool.need(&pooled.text, pooled.at);
    }
    // An import that the listing has not placed needs its empty namespace in the pool.
    let placed: HashSet<_> = plan.imports.iter().map(|(key, _)| key).collect();
    let is_unplaced = |piece: &Piece| match piece {
        Piece::Import(_, _, key) | Piece::Stray(_, Site::Import(key)) => !placed.contains(key),
        _ => false,
    };
    if plan.code.iter().any(is_unplaced) {
        plan.pool.need(&[], None);
    }
    let last = lines.last().map_or(1, Line::position);
    plan.write().map_err(|(line, cause)| SyntaxError::new(line.unwrap_or(last), cause))
}

/// Reads a reference to a label, to be resolved later.
fn label(line: &mut Line) -> Result<Target, SyntaxError> {
    Ok(Target::Label(line.text("a label")?, line.position()))
}

/// Reads an optional `key=number`, and returns `default` if it is not there.
fn attribute<T: TryFrom<i64>>(line: &mut Line, key: &str, default: T) -> Result<T, SyntaxError> {
    if line.key(key) { line.number("a number that fits") } else { Ok(default) }
}

impl Assembler {
    /// Reads a line that is a directive, and not an instruction.
    fn directive(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        if line.keyword(".function") {
            self.function(line)?;
        } else if line.keyword(".table") {
            self.table(line)?;
        } else if line.keyword(".bytes") {
            self.mark();
            self.plan.code.push(Piece::Bytes(line.text("a quoted string")?));
        } else if line.keyword(".site") {
            self.site(line)?;
        } else if line.keyword(".name") {
            self.plan.name = self.pooled(line, "a name")?;
        } else if line.keyword(".include") {
            let path = self.pooled(line, "a path")?;
            self.plan.includes.push(path);
        } else if line.keyword(".big_endian") {
            self.plan.is_big_endian = true;
        } else {
            self.layout(line)?;
        }
        Ok(())
    }

    /// Reads the directive `.site`: an offset in the code that a table lists, and that no instruction uses.
    fn site(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        let distance = line.bits("a distance in bytes")?;
        let site = if line.keyword("import") {
            Site::Import(self.import(line, Opcode::ScriptFunctionCall)?.0)
        } else if line.keyword("string") {
            Site::String(self.string(line, Layout::Literal)?)
        } else if line.keyword("tree") {
            Site::Tree(self.text(line, "a tree")?)
        } else if line.keyword("animation") {
            Site::Animation(self.text(line, "a tree")?, self.text(line, "a name")?)
        } else {
            return Err(line.expected("`import`, `string`, `tree` or `animation`"));
        };
        self.plan.code.push(Piece::Stray(distance, site));
        Ok(())
    }

    /// Reads a directive that only decides the file's bytes.
    fn layout(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        if line.keyword(".string") {
            self.plan.pool.push(&line.text_without(0, "a string")?);
        } else if line.keyword(".source_crc") {
            self.plan.source_crc = line.bits("a 32-bit number")?;
        } else if line.keyword(".no_code_size") {
            self.plan.lacks_code_size = true;
        } else if line.keyword(".import") {
            let import = self.import(line, Opcode::ScriptFunctionCall)?;
            self.needed.push(import.1[0].clone());
            self.plan.imports.push(import);
        } else if line.keyword(".animtree") {
            let tree = self.pooled(line, "a name")?;
            self.plan.trees.push(tree);
        } else if line.keyword(".fixup") {
            let string = self.pooled(line, "a string")?;
            let kind = attribute(line, "kind", 0)?;
            self.plan.fixups.push((
                string,
                kind,
                std::iter::from_fn(|| line.try_number()).collect(),
            ));
        } else if line.keyword(".gap") {
            self.plan.gap.extend(line.text("a quoted string")?);
        } else if line.keyword(".padding") {
            self.plan.padding.extend(line.text("a quoted string")?);
        } else if line.keyword(".filler") {
            if line.keyword("offsets") {
                self.plan.fills_with_offsets = true
            } else {
                self.plan.filler.extend(line.text("a quoted string")?)
            }
        } else {
            return Err(line.expected("an instruction or a directive"));
        }
        Ok(())
    }

    /// Reads the rest of the directive `.function`, and adds the export. It starts at the next instruction, unless
    /// `start=` names a label.
    fn function(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        let mut export = Export {
            name: self.pooled(line, "a name")?,
            mark: self.marks,
            parameters: 0,
            flags: 0,
            crc: 0,
        };
        loop {
            if line.key("params") {
                export.parameters = line.number("a count up to 255")?;
            } else if line.key("flags") {
                export.flags = line.number("a byte")?;
            } else if line.key("crc") {
                export.crc = line.bits("a 32-bit number")?;
            } else if line.key("start") {
                self.starts.push((self.plan.exports.len(), label(line)?));
            } else {
                self.plan.exports.push(export);
                return Ok(());
            }
        }
    }

    /// Counts one instruction or switch case, and fails if that is over the limit.
    fn count_item(&mut self, line: &Line) -> Result<(), SyntaxError> {
        let (count, most) = self.items;
        if count == most {
            return Err(line.error(format!("the code is over the limit of {most} instructions")));
        }
        self.items.0 += 1;
        Ok(())
    }

    /// Defines the next mark at the current place in the code.
    fn mark(&mut self) {
        self.plan.code.push(Piece::Mark(self.marks));
        self.marks += 1;
    }

    /// Reads a string of the pool, with the `@offset` at which to find it if that follows.
    fn pooled(&mut self, line: &mut Line, what: &str) -> Result<Pooled, SyntaxError> {
        let text = line.text_without(0, what)?;
        let pooled =
            Pooled { text, at: line.take_word(|word| word.strip_prefix('@')?.parse().ok()) };
        self.needed.push(pooled.clone());
        Ok(pooled)
    }

    /// Reads a string of the code, which is always found at its first place in the pool.
    fn text(&mut self, line: &mut Line, what: &str) -> Result<Vec<u8>, SyntaxError> {
        let text = line.text_without(0, what)?;
        self.needed.push(Pooled { text: text.clone(), at: None });
        Ok(text)
    }

    /// Reads a string operand with its optional `kind=`, whose default depends on the opcode's `layout`.
    fn string(&mut self, line: &mut Line, layout: Layout) -> Result<FixupKey, SyntaxError> {
        Ok((self.text(line, "a string")?, attribute(line, "kind", usual_kind(layout))?))
    }

    /// Reads an import: a name, a count of arguments, and an optional `in=` and `flags=`. The default flags are those
    /// for `opcode`. Returns the import's key, and its namespace and name as strings of the pool.
    fn import(
        &mut self,
        line: &mut Line,
        opcode: Opcode,
    ) -> Result<(ImportKey, [Pooled; 2]), SyntaxError> {
        let name = self.pooled(line, "a function's name")?;
        let arguments = line.number("a count of arguments")?;
        let namespace =
            if line.key("in") { self.pooled(line, "a path")? } else { Pooled::default() };
        let flags = attribute(line, "flags", opcode.import_flags())?;
        Ok(((namespace.text.clone(), name.text.clone(), arguments, flags), [namespace, name]))
    }

    /// Reads a jump's label, and appends a distance of `size` bytes that is filled in later.
    fn target(&mut self, line: &mut Line, size: u32) -> Result<(), SyntaxError> {
        self.jumps.push((self.plan.code.len(), label(line)?));
        self.plan.code.push(Piece::Target(size, 0, line.position()));
        Ok(())
    }

    /// Reads the cases of the directive `.table`, and appends the switch table.
    fn table(&mut self, line: &mut Line) -> Result<(), SyntaxError> {
        self.plan.code.push(Piece::Align(4));
        self.mark();
        let header = self.plan.code.len();
        let mut count = 0;
        self.plan.code.push(Piece::Number(4, 0));
        while !line.is_done() {
            let case = match line.try_number() {
                Some(int @ -0x80_0000..=0x7f_ffff) => Case::Int(int),
                Some(_) => return Err(line.error("a case has 24 bits")),
                None if line.keyword("default") => Case::Default,
                None if line.is_at_string() => Case::String(self.string(line, Layout::Literal)?),
                None => return Err(line.expected("an int, a quoted string or `default`")),
            };
            self.count_item(line)?;
            self.plan.code.push(Piece::Case(case));
            self.target(line, 4)?;
            count += 1;
        }
        self.plan.code[header] = Piece::Number(4, count);
        Ok(())
    }

    /// Reads the operand of `opcode`, and appends the instruction.
    fn instruction(&mut self, line: &mut Line, opcode: Opcode) -> Result<(), SyntaxError> {
        self.mark();
        self.count_item(line)?;
        let layout = opcode.layout();
        if matches!(layout, Layout::Function | Layout::Call) {
            let (key, _) = self.import(line, opcode)?;
            self.plan.code.push(Piece::Import(opcode as u8, layout == Layout::Call, key));
            return Ok(());
        }
        if opcode.is_prologue() {
            self.locals = Names::default();
        }
        self.plan.code.push(Piece::Number(1, opcode as u32));
        let pieces = match layout {
            Layout::Bare if opcode == Opcode::EndSwitch => vec![Piece::Align(4)],
            Layout::Bare | Layout::Function | Layout::Call => Vec::new(),
            Layout::Byte => vec![Piece::Number(1, line.number::<u8>("a number up to 255")?.into())],
            Layout::Local => vec![Piece::Number(1, self.local(line)?)],
            Layout::Short => {
                vec![Piece::Number(2, line.number::<u16>("a number up to 65,535")?.into())]
            }
            Layout::Int | Layout::Hash => {
                let number = Piece::Number(4, line.bits("a 32-bit number")?);
                if layout == Layout::Int && line.key("tree") {
                    vec![Piece::Tree(self.text(line, "a tree")?), number]
                } else {
                    vec![number]
                }
            }
            Layout::Float => vec![Piece::Number(4, line.float("a float")?)],
            Layout::Vector => [line.float("x")?, line.float("y")?, line.float("z")?]
                .map(|bits| Piece::Number(4, bits))
                .into(),
            Layout::Literal | Layout::Field => vec![Piece::String(self.string(line, layout)?)],
            Layout::Names => self.names(line)?,
            Layout::Animation if line.is_done() => vec![Piece::Align(4), Piece::Padding(4)],
            Layout::Animation => {
                vec![Piece::Animation(self.text(line, "a tree")?, self.text(line, "a name")?)]
            }
            Layout::Jump => return self.target(line, 2),
            Layout::Switch => return self.target(line, 4),
        };
        self.plan.code.extend(pieces);
        Ok(())
    }

    /// Reads the names of a prologue's locals, and returns the pieces of its operand.
    fn names(&mut self, line: &mut Line) -> Result<Vec<Piece>, SyntaxError> {
        let mut names = Vec::new();
        while !line.is_done() {
            names.push(self.string(line, Layout::Names)?);
        }
        if names.len() > 255 {
            return Err(line.error("a function has room for 255 locals"));
        }
        for (number, (name, _)) in (0..).zip(names.iter().rev()) {
            self.locals.insert(name, number);
        }
        Ok([Piece::Number(1, names.len() as u32)]
            .into_iter()
            .chain(names.into_iter().map(Piece::String))
            .collect())
    }

    /// Reads a local, by name or as `#number`, and returns the number that encodes it.
    fn local(&self, line: &mut Line) -> Result<u32, SyntaxError> {
        match line.index() {
            Some(number @ 0..=255) => Ok(number),
            Some(_) => Err(line.error("a local's number is at most 255")),
            None => {
                let name = line.text("a local")?;
                let unknown = || {
                    line.error(format!(
                        "there is no local `{}`",
                        scriptlift_runtime::Escaped(&name)
                    ))
                };
                self.locals.get(&name).ok_or_else(unknown)
            }
        }
    }
}
