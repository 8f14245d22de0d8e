//! Lists a file.

use hashbrown::HashMap;
use scriptlift_common::Encoded;
use scriptlift_common::listing::{Labels, Name, Quoted};

use super::{FLAGS, SPARE, TYPES};
use crate::container::{Container, NO_PARENT, RETURNS, RawSymbol, VERSION, sorted_order};
use crate::opcode::{Opcode, OperandKind};
use crate::{Program, SourceSpan, SymbolType};

/// The longest name by which a symbol is referred to. A symbol with a longer one is referred to by its index, which
/// keeps the size of a listing linear in that of the file.
const MAX_NAME: usize = 200;

/// The number of trailing bytes that one `.trailer` line holds.
const TRAILER_LINE: usize = 256;

/// Instructions, each with its address.
type Lines = [(u32, Encoded<Opcode>)];

/// Prints the parts of one file as a listing.
pub(super) struct Lister<'a> {
    container: &'a Container<'a>,
    lines: &'a Lines,
    /// Each body's address and symbol, in order.
    pub(super) bodies: Vec<(u32, u32)>,
    /// For each symbol, the address of its code if it has any.
    pub(super) starts: Vec<Option<u32>>,
    pub(super) labels: Labels,
    /// The number of symbols that have each name.
    name_counts: HashMap<&'a [u8], u32>,
    /// The explanatory comments, by address. An excerpt has none.
    notes: Option<HashMap<u32, String>>,
}

/// Returns the listing of a file, or of the code of the function named `only`. `program` is the same file, if it loads.
pub(crate) fn print(
    container: &Container<'_>,
    program: Option<&Program>,
    only: Option<&[u8]>,
) -> String {
    let lines = Opcode::sweep(&container.code);
    let notes = Some(program.map(super::notes::of).unwrap_or_default());
    let lister = Lister { notes, ..Lister::new(container, &lines) };
    let mut out = String::new();
    match only {
        None => {
            lister.tables(&mut out);
            lister.code(&mut out, &lines);
            if container.missing > 0 {
                out += &format!(".missing {}\n", container.missing);
            }
            for bytes in container.trailer.chunks(TRAILER_LINE) {
                out += &format!(".trailer {}\n", Quoted(bytes));
            }
        }
        Some(name) => {
            let symbols = container.symbols.iter().zip(&lister.starts);
            let named = symbols.filter(|(symbol, _)| symbol.name.eq_ignore_ascii_case(name));
            if let Some(first) = named.rev().find_map(|(_, &start)| start) {
                lister.code(&mut out, lister.body_at(first));
            }
        }
    }
    out
}

/// Formats a symbol's name for a listing. A leading 0xFF becomes `$` if the rest needs no quotes.
pub(super) fn name(name: &[u8]) -> String {
    match name {
        [0xff, rest @ ..]
            if rest.iter().all(|&byte| byte.is_ascii_alphanumeric() || byte == b'_') =>
        {
            format!("${}", rest.escape_ascii())
        }
        _ => Name(name).to_string(),
    }
}

impl<'a> Lister<'a> {
    /// Prepares to list a file whose instructions are `lines`: finds where each symbol's code starts, and chooses the
    /// labels.
    pub(super) fn new(container: &'a Container<'a>, lines: &'a Lines) -> Self {
        let starts = container.code_addresses();
        let mut bodies: Vec<_> =
            starts.iter().zip(0..).filter_map(|(&start, index)| Some((start?, index))).collect();
        bodies.sort_unstable();
        let mut name_counts = HashMap::new();
        for symbol in &container.symbols {
            *name_counts.entry(&symbol.name[..]).or_default() += 1;
        }
        let labels = Labels::new(lines.iter().map(|&(address, _)| address).collect());
        let mut lister =
            Self { container, lines, bodies, starts, labels, name_counts, notes: None };
        lister.choose_labels();
        lister
    }

    /// Returns the instructions from `first` up to the next body.
    pub(super) fn body_at(&self, first: u32) -> &'a Lines {
        let next = self.bodies.get(self.bodies.partition_point(|&(start, _)| start <= first));
        let line = |address| self.lines.partition_point(|&(at, _)| at < address);
        &self.lines[line(first)..line(next.map_or(u32::MAX, |&(start, _)| start))]
    }

    /// Prints instructions with their labels and comments.
    pub(super) fn code(&self, out: &mut String, lines: &Lines) {
        for &(address, encoded) in lines {
            self.labels.print_label(out, address);
            let instruction = self.instruction(address, encoded);
            let Some(notes) = &self.notes else {
                Labels::print_instruction(out, address, &instruction);
                continue;
            };
            self.print_source(out, address);
            match notes.get(&address) {
                Some(note) => Labels::print_noted_instruction(out, address, &instruction, note),
                None => Labels::print_instruction(out, address, &instruction),
            }
        }
    }

    /// Prints a comment with the source of the body that starts at an address, if the file says where that was.
    fn print_source(&self, out: &mut String, address: u32) {
        let bodies = &self.bodies[..self.bodies.partition_point(|&(start, _)| start <= address)];
        if let Some(&(start, symbol)) = bodies.last()
            && start == address
        {
            let source = SourceSpan::of(self.container.symbols[symbol as usize].header.source);
            if source.first_line != 0 {
                *out += &format!("    ; source file {}, line {}\n", source.file, source.first_line);
            }
        }
    }

    /// Returns whether the listing can refer to a symbol by its name, which must be unique and not too long.
    fn is_named(&self, symbol: &RawSymbol<'_>) -> bool {
        symbol.name.len() <= MAX_NAME && self.name_counts[&symbol.name[..]] == 1
    }

    /// Names each body's label after its symbol where possible, and gives every other target a label.
    fn choose_labels(&mut self) {
        for (symbol, &start) in self.container.symbols.iter().zip(&self.starts).rev() {
            match start {
                Some(start) if self.is_named(symbol) && !symbol.name.starts_with(b"@") => {
                    self.labels.name(start, Name(&symbol.name));
                }
                _ => {}
            }
        }
        let targets = self.lines.iter().filter_map(|&(_, encoded)| match encoded {
            Encoded::Known(opcode, target) if opcode.operand() == OperandKind::Address => {
                Some(target as u32)
            }
            _ => None,
        });
        for target in targets.chain(self.starts.iter().flatten().copied()) {
            self.labels.mention(target);
        }
    }

    /// Prints everything that precedes the code: the version and the sort table if they are unusual, and the symbols.
    fn tables(&self, out: &mut String) {
        let Container { version, order, symbols, .. } = self.container;
        if *version != VERSION {
            *out += &format!(".version {version}\n");
        }
        if *order != sorted_order(symbols) {
            for row in order.chunks(16) {
                let mut line = ".order".to_owned();
                for index in row {
                    line = format!("{line} {index}");
                }
                *out += &line;
                out.push('\n');
            }
        }
        for index in 0..symbols.len() {
            *out += &self.declaration(index).join(" ");
            out.push('\n');
        }
    }

    /// Returns the words of a symbol's declaration. Attributes that have their default values are left out.
    pub(super) fn declaration(&self, index: usize) -> Vec<String> {
        let symbol = &self.container.symbols[index];
        let header = &symbol.header;
        let mut words = vec![format!(".{}", TYPES[header.ty() as usize]), name(&symbol.name)];
        let result = TYPES.get(header.extra as usize).filter(|_| header.has(RETURNS));
        words.extend(FLAGS.iter().filter(|(_, flag)| header.has(*flag)).map(|&(word, flag)| {
            match result {
                Some(ty) if flag == RETURNS => format!("{word}={ty}"),
                _ => word.into(),
            }
        }));
        let (values, stray) = values(symbol);
        let mut attribute = |is_needed: bool, text: String| {
            if is_needed {
                words.push(text);
            }
        };
        attribute(
            values.is_empty() && header.count() != header.usual_count(),
            format!("count={}", header.count()),
        );
        attribute(header.parent != NO_PARENT, format!("parent={}", self.symbol(header.parent)));
        attribute(header.extra != 0 && result.is_none(), format!("extra={}", header.extra));
        if let Some(address) = symbol.words().next().filter(|_| header.has_address()) {
            let target = match self.starts[index] {
                Some(start) => self.labels.target(start),
                None => address.to_string(),
            };
            let usual = if header.has_code() { Name(&symbol.name).to_string() } else { "0".into() };
            attribute(target != usual || !self.is_named(symbol), format!("at={target}"));
        }
        attribute(
            header.source != [0; 5],
            format!("source={}", header.source.map(|n| n.to_string()).join(",")),
        );
        attribute(header.bits & SPARE != 0, format!("spare={:#x}", header.bits & SPARE));
        attribute(symbol.named != 1, format!("named={}", symbol.named));
        attribute(!stray.is_empty(), format!("stray={}", Quoted(stray)));
        attribute(!values.is_empty(), format!("values={}", values.join(", ")));
        words
    }

    /// Formats a reference to a symbol: its name if that identifies it, and otherwise `#INDEX`.
    fn symbol(&self, index: u32) -> String {
        let symbol =
            self.container.symbols.get(index as usize).filter(|symbol| self.is_named(symbol));
        symbol.map_or_else(|| format!("#{index}"), |symbol| name(&symbol.name))
    }

    /// Formats the instruction at `address` as its mnemonic and operand, or as a raw byte if it is no valid
    /// instruction.
    fn instruction(&self, address: u32, encoded: Encoded<Opcode>) -> String {
        let Encoded::Known(opcode, operand) = encoded else {
            return Labels::raw(self.container.code[address as usize]);
        };
        let word = operand as u32;
        let operand = match opcode.operand() {
            OperandKind::None => String::new(),
            OperandKind::Int => (word as i32).to_string(),
            OperandKind::Address => self.labels.target(word),
            OperandKind::Symbol => self.symbol(word),
            OperandKind::Element => format!("{} {}", self.symbol(word), operand >> 32),
        };
        format!("{} {operand}", opcode.mnemonic())
    }
}

/// Returns a symbol's values as text, and the stray bytes that follow them. The list is empty if all values are
/// defaults.
fn values<'a>(symbol: &'a RawSymbol<'_>) -> (Vec<String>, &'a [u8]) {
    if !symbol.header.has_values() {
        return (Vec::new(), &[]);
    }
    if symbol.header.ty() == SymbolType::String {
        let mut lines: Vec<&[u8]> = symbol.lines().collect();
        let stray = lines.pop().unwrap_or_default();
        if lines.iter().all(|line| line.is_empty()) {
            lines.clear();
        }
        return (lines.into_iter().map(|line| Quoted(line).to_string()).collect(), stray);
    }
    let show = |word: u32| match f32::from_bits(word) {
        _ if symbol.header.ty() == SymbolType::Int => (word as i32).to_string(),
        float if float.is_finite() => format!("{float:?}"),
        _ => format!("{word:#x}"),
    };
    if symbol.words().all(|word| word == 0) {
        return (Vec::new(), &[]);
    }
    (symbol.words().map(show).collect(), &[])
}
