//! Lists a file.

use hashbrown::HashMap;
use scriptlift_common::Encoded;
use scriptlift_common::listing::{Labels, Name, Quoted};

use super::{FLAGS, SPARE, TYPES};
use crate::container::{Container, NO_PARENT, RETURNS, RawSymbol, VERSION, sorted_order};
use crate::opcode::{Opcode, OperandKind};
use crate::{Program, SourceSpan, SymbolType};

/// A symbol with a longer name than this is used by its index, which keeps a listing linear.
const MAX_NAME: usize = 200;

/// The bytes after the code that one line holds.
const TRAILER_LINE: usize = 256;

/// Instructions, each with its address.
type Lines = [(u32, Encoded<Opcode>)];

pub(super) struct Lister<'a> {
    container: &'a Container<'a>,
    lines: &'a Lines,
    /// Each body's address and symbol, in order.
    pub(super) bodies: Vec<(u32, u32)>,
    /// For each symbol, the address of its code if it has any.
    pub(super) starts: Vec<Option<u32>>,
    pub(super) labels: Labels,
    /// How many symbols have each name.
    bearers: HashMap<&'a [u8], u32>,
    /// By address, the comments for people. An excerpt has none.
    notes: Option<HashMap<u32, String>>,
}

/// Lists a file, or only the code of one function. `program` is the same file, if it loads.
pub(crate) fn print(
    container: &Container<'_>,
    program: Option<&Program>,
    only: Option<&[u8]>,
) -> String {
    let lines = Opcode::sweep(&container.code);
    let notes = Some(program.map(super::notes::of).unwrap_or_default());
    let (lister, mut out) = (Lister { notes, ..Lister::new(container, &lines) }, String::new());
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
    pub(super) fn new(container: &'a Container<'a>, lines: &'a Lines) -> Self {
        let starts = container.code_addresses();
        let mut bodies: Vec<_> =
            starts.iter().zip(0..).filter_map(|(&start, index)| Some((start?, index))).collect();
        bodies.sort_unstable();
        let mut bearers = HashMap::new();
        container
            .symbols
            .iter()
            .for_each(|symbol| *bearers.entry(&symbol.name[..]).or_default() += 1);
        let labels = Labels::new(lines.iter().map(|&(address, _)| address).collect());
        let mut lister = Self { container, lines, bodies, starts, labels, bearers, notes: None };
        lister.choose_labels();
        lister
    }

    /// The instructions from `first` up to the next body.
    pub(super) fn body_at(&self, first: u32) -> &'a Lines {
        let next = self.bodies.get(self.bodies.partition_point(|&(start, _)| start <= first));
        let line = |address| self.lines.partition_point(|&(at, _)| at < address);
        &self.lines[line(first)..line(next.map_or(u32::MAX, |&(start, _)| start))]
    }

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

    fn is_named(&self, symbol: &RawSymbol<'_>) -> bool {
        symbol.name.len() <= MAX_NAME && self.bearers[&symbol.name[..]] == 1
    }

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

    fn tables(&self, out: &mut String) {
        let Container { version, order, symbols, .. } = self.container;
        if *version != VERSION {
            *out += &format!(".version {version}\n");
        }
        if *order != sorted_order(symbols) {
            for row in order.chunks(16) {
                *out +=
                    &row.iter().fold(".order".to_owned(), |line, index| format!("{line} {index}"));
                out.push('\n');
            }
        }
        for index in 0..symbols.len() {
            *out += &self.declaration(index).join(" ");
            out.push('\n');
        }
    }

    /// The words of a symbol's line. What has its default is left out.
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
        let mut attribute = |is_needed: bool, text: String| words.extend(is_needed.then_some(text));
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

    fn symbol(&self, index: u32) -> String {
        let symbol =
            self.container.symbols.get(index as usize).filter(|symbol| self.is_named(symbol));
        symbol.map_or_else(|| format!("#{index}"), |symbol| name(&symbol.name))
    }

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

/// A symbol's values, unless all are defaults, and the stray bytes that follow them.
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
    let is_blank = symbol.words().all(|word| word == 0);
    (symbol.words().filter(|_| !is_blank).map(show).collect(), &[])
}
