//! Turns a container's instructions into [`Op`]s.

use std::num::NonZeroU8;
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_common::{LoadError, LoadLimits};
use scriptlift_runtime::{Fingerprint, Text};

use super::Import;
use super::{
    Body, Call, ImportUse, Link, Op, Script, Selector, Table, Target, Variable, identifier,
    module_path, peephole,
};
use crate::builtins::Builtin;
use crate::container::{
    AUTOEXEC, Case, Container, Export, IN_DEVELOPER_BLOCK, Instruction, Operand, Reached, Walker,
};
use crate::heap::{ANIM, LEVEL};
use crate::opcode::Opcode;
use crate::ops::{Binary, Unary};
use crate::slot::Tag;

/// The most text in a module's names and strings, counting each way in which a string is used.
const MAX_TEXT_BYTES: usize = 16 << 20;

/// Decodes one module's functions into `script`. Its maps let each string, import and link word be added only once.
struct Decoder<'c, 'a> {
    container: &'c Container<'a>,
    is_developer: bool,
    script: Script,
    text_bytes: usize,
    strings: HashMap<Source, u32>,
    imports: HashMap<(u32, bool, bool), u32>,
    words: HashMap<Link, u32>,
}

/// A string, by its offset in the file.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Source {
    Literal(u32),
    Identifier(u32),
    Animation(u32, u32),
}

impl Script {
    /// Decodes a compiled module: reads its tables, and decodes every exported function. Developer blocks (`/# ... #/`)
    /// run only if `is_developer`, and are otherwise jumped over.
    pub(crate) fn decode(
        file: &[u8],
        is_developer: bool,
        limits: LoadLimits,
    ) -> Result<Self, LoadError> {
        let container = Container::read(file, limits)?;
        limits.check_functions(container.exports.len())?;
        let file_hash = Fingerprint::of(file);
        let script = Self {
            fingerprint: file_hash.and(&[is_developer.into()]),
            file_hash,
            is_developer,
            name: module_path(container.name.text),
            includes: container.includes.iter().map(|path| module_path(path.text)).collect(),
            functions: Vec::new(),
            imports: Vec::new(),
            links: Vec::new(),
            strings: Vec::new(),
            exports: HashMap::new(),
        };
        let (strings, imports, words) = Default::default();
        let mut decoder = Decoder {
            container: &container,
            is_developer,
            script,
            text_bytes: 0,
            strings,
            imports,
            words,
        };
        let mut walker = Walker::new(&container);
        for export in &container.exports {
            let body = decoder.function(export, &walker.walk(export)?)?;
            let Self { functions, exports, .. } = &mut decoder.script;
            let namesakes = exports.entry(body.name.clone()).or_default();
            if namesakes
                .last()
                .is_none_or(|&last| functions[last as usize].parameters < body.parameters)
            {
                namesakes.push(functions.len() as u32);
            }
            functions.push(Arc::new(body));
        }
        Ok(decoder.script)
    }
}

impl Decoder<'_, '_> {
    /// Decodes the instructions that one exported function can reach.
    fn function(&mut self, export: &Export<'_>, reached: &Reached<'_>) -> Result<Body, LoadError> {
        self.text_bytes += export.name.text.len();
        let mut body = Body {
            feedback: Default::default(),
            name: identifier(export.name.text),
            parameters: export.parameters,
            is_autoexec: export.flags & AUTOEXEC != 0,
            locals: Vec::new(),
            ops: Vec::with_capacity(reached.instructions.len()),
            offsets: reached.instructions.iter().map(|&(offset, _)| offset).collect(),
            tables: Vec::new(),
            first_flaw: None,
        };
        for (offset, instruction) in &reached.instructions {
            let op = match instruction {
                Ok(instruction) => self.op(&mut body, reached, instruction),
                Err(flaw) => {
                    body.first_flaw.get_or_insert((*offset, *flaw));
                    Op::Flawed(*flaw)
                }
            };
            body.ops.push(op);
            if self.text_bytes > MAX_TEXT_BYTES {
                return Err(LoadError::new(
                    *offset as usize,
                    "the names that the code uses are over the limit of 16 MiB",
                ));
            }
        }
        peephole::annotate(&mut body.ops);
        Ok(body)
    }

    /// Decodes one instruction. A prologue also sets the locals of `body`, and a switch adds its table there.
    fn op(&mut self, body: &mut Body, reached: &Reached<'_>, instruction: &Instruction<'_>) -> Op {
        let Instruction { offset, end, opcode, ref operand } = *instruction;
        let target = |to: u32| Target {
            position: body.position_at(to).expect("the walk has been there"),
            is_back: to <= offset,
        };
        match *operand {
            Operand::None if opcode == Opcode::EndSwitch => {
                Op::Jump(target(reached.tables[&end].end))
            }
            Operand::None => bare(opcode),
            Operand::Number(number) => numbered(opcode, number, body.locals.len() as u32),
            Operand::Vector(bits) => Op::Vector(bits.map(f32::from_bits)),
            Operand::Names(ref names) => {
                body.locals = names.iter().map(|&name| self.identifier(name)).collect();
                Op::Prologue
            }
            Operand::String(fixup) => match opcode {
                Opcode::GetString => Op::Linked(Tag::String, self.literal(fixup)),
                Opcode::GetIString => Op::Linked(Tag::Localized, self.literal(fixup)),
                Opcode::EvalFieldVariable => {
                    Op::Field { site: self.site(fixup), is_borrowed: false }
                }
                Opcode::ClearFieldVariable => Op::ClearField(self.site(fixup)),
                _ => refer(Variable::Field(self.site(fixup))),
            },
            Operand::Tree(tree, _) => {
                let name = self.string(Source::Identifier(tree.offset), || identifier(tree.text));
                Op::Linked(Tag::Int, self.word(Link::Tree(name)))
            }
            Operand::Animation(None) => Op::UnlistedAnimation,
            Operand::Animation(Some([tree, name])) => {
                let joined = || identifier(&[tree.text, name.text].join(&0));
                let string = self.string(Source::Animation(tree.offset, name.offset), joined);
                Op::Linked(Tag::Animation, self.word(Link::String(string)))
            }
            Operand::Import(import) => match opcode {
                Opcode::GetFunction => Op::Function(self.import(import, false, false)),
                _ => {
                    let call = call(opcode, self.container.imports[import as usize].arguments);
                    Op::Call(Call {
                        import: Some(self.import(import, call.is_method, !call.is_thread)),
                        ..call
                    })
                }
            },
            Operand::Target(table) if opcode == Opcode::Switch => {
                let table = &reached.tables[&table];
                let cases = table.cases.iter().filter_map(|&(case, to)| match case {
                    Case::Int(int) => Some((Tag::Int, int as u32, target(to))),
                    Case::String(fixup) => Some((Tag::String, self.literal(fixup), target(to))),
                    Case::Default => None,
                });
                let table = Table { cases: cases.collect(), otherwise: target(table.otherwise()) };
                body.tables.push(table);
                Op::Switch(body.tables.len() as u32 - 1)
            }
            Operand::Target(to) => {
                let branch = |when, keeps| Op::Branch { when, keeps, target: target(to) };
                match opcode {
                    Opcode::JumpOnFalse => branch(false, false),
                    Opcode::JumpOnTrue => branch(true, false),
                    Opcode::JumpOnFalseExpr => branch(false, true),
                    Opcode::JumpOnTrueExpr => branch(true, true),
                    Opcode::DevblockBegin if self.is_developer => Op::Nop,
                    _ => Op::Jump(target(to)),
                }
            }
        }
    }

    /// Returns the index of a string among the module's strings. `text` is called only if the string is new.
    fn string(&mut self, source: Source, text: impl FnOnce() -> Text) -> u32 {
        *self.strings.entry(source).or_insert_with(|| {
            let text = text();
            self.text_bytes += text.len();
            self.script.strings.push(text);
            self.script.strings.len() as u32 - 1
        })
    }

    /// Returns the index among the module's strings of a fixup's string, in lower case.
    fn identifier(&mut self, fixup: u32) -> u32 {
        let string = self.container.fixups[fixup as usize].string;
        self.string(Source::Identifier(string.offset), || identifier(string.text))
    }

    /// Returns the index of the module's link word, a table entry that the linker fills in, for `link`. It adds one if
    /// there is none.
    fn word(&mut self, link: Link) -> u32 {
        *self.words.entry(link).or_insert_with(|| {
            self.script.links.push(link);
            self.script.links.len() as u32 - 1
        })
    }

    /// Returns the number of the link word for a fixup's string literal.
    fn literal(&mut self, fixup: u32) -> u32 {
        let string = self.container.fixups[fixup as usize].string;
        let string = self.string(Source::Literal(string.offset), || string.text.into());
        self.word(Link::String(string))
    }

    /// Adds the two link words of a field access, its name and the inline cache of its index, and returns the number of
    /// the first. `fixup` is the index of the container's fixup (a string, with the places that refer to it) for the
    /// name.
    fn site(&mut self, fixup: u32) -> u32 {
        let name = self.identifier(fixup);
        self.script.links.extend([Link::String(name), Link::Hint]);
        self.script.links.len() as u32 - 2
    }

    /// Returns the number of the link word for one kind of use of the container's import at `index`. `is_method` says
    /// that the use has a receiver. `is_plain_call` says that the import is called, rather than referenced or started
    /// as a thread.
    fn import(&mut self, index: u32, is_method: bool, is_plain_call: bool) -> u32 {
        let number = *self.imports.entry((index, is_method, is_plain_call)).or_insert_with(|| {
            let entry = &self.container.imports[index as usize];
            self.text_bytes += entry.name.text.len() + entry.namespace.text.len();
            let name = identifier(entry.name.text);
            let namespace = module_path(entry.namespace.text);
            self.script.imports.push(ImportUse {
                import: Import { name, namespace, arguments: entry.arguments, is_method },
                is_plain_call,
                is_dormant: entry.flags & IN_DEVELOPER_BLOCK != 0 && !self.is_developer,
            });
            self.script.imports.len() as u32 - 1
        });
        self.word(Link::Import(number))
    }
}

/// Returns the instruction that selects `variable` to be written. Its `feeds` flag is filled in later.
fn refer(variable: Variable) -> Op {
    Op::Refer { variable, feeds: false }
}

/// Decodes the form of a call from its opcode. The caller sets `import` for a call by name. `arguments` is the number
/// of arguments.
fn call(opcode: Opcode, arguments: u8) -> Call {
    // The eight opcodes count in binary: pointer, method, thread.
    let form = opcode as u8 - Opcode::ScriptFunctionCall as u8;
    Call { import: None, is_method: form & 2 != 0, is_thread: form & 4 != 0, arguments }
}

/// Decodes an opcode whose operand is a number, in a function that declares `locals` locals.
fn numbered(opcode: Opcode, number: u32, locals: u32) -> Op {
    let local = NonZeroU8::new(locals.saturating_sub(number) as u8);
    match opcode {
        Opcode::GetByte | Opcode::GetUnsignedShort | Opcode::GetInteger => {
            Op::Constant(Tag::Int, number)
        }
        Opcode::GetNegByte | Opcode::GetNegUnsignedShort => {
            Op::Constant(Tag::Int, number.wrapping_neg())
        }
        Opcode::GetFloat => Op::Constant(Tag::Float, number),
        Opcode::GetHash => Op::Constant(Tag::Hash, number),
        Opcode::VectorConstant => {
            Op::Vector([4, 2, 0].map(|shift| [0.0, -1.0, 1.0, 1.0][(number >> shift & 3) as usize]))
        }
        Opcode::EvalLocalVariableCached => Op::Local { local, is_borrowed: false },
        Opcode::EvalLocalVariableRefCached => refer(Variable::Local(local)),
        Opcode::SafeSetWaittillVariableFieldCached => Op::Receive(local),
        Opcode::WaitTillMatch => Op::WaitTillMatch(number as u8),
        _ => Op::Call(call(opcode, number as u8)),
    }
}

/// Decodes an opcode that has no operand.
fn bare(opcode: Opcode) -> Op {
    let select = |object| Op::Select { object, feeds: false };
    match opcode {
        Opcode::CheckClearParams => Op::Prologue,
        Opcode::End => Op::End,
        Opcode::Return => Op::Return,
        Opcode::Nop => Op::Nop,

        Opcode::GetUndefined => Op::Constant(Tag::Undefined, 0),
        Opcode::GetZero => Op::Constant(Tag::Int, 0),
        Opcode::GetLevel => Op::Constant(Tag::Object, LEVEL),
        Opcode::GetAnim => Op::Constant(Tag::Object, ANIM),
        Opcode::PreScriptCall | Opcode::VoidCodePos => Op::Constant(Tag::Marker, 0),
        Opcode::GetSelf => Op::This,
        Opcode::GetGame => Op::Game { is_borrowed: false },
        Opcode::EmptyArray => Op::EmptyArray,
        Opcode::EvalArray => Op::Element { is_borrowed: false },
        Opcode::DecTop => Op::Pop,

        Opcode::GetLevelObject => select(Selector::Global(LEVEL)),
        Opcode::GetAnimObject => select(Selector::Global(ANIM)),
        Opcode::GetSelfObject => select(Selector::This),
        Opcode::CastFieldObject => select(Selector::Operand),
        Opcode::GetGameRef => refer(Variable::Game),
        Opcode::EvalArrayRef => refer(Variable::Element),
        Opcode::SetVariableField => Op::Store,
        Opcode::ClearArray => Op::ClearElement,
        Opcode::Inc => Op::Step(1),
        Opcode::Dec => Op::Step(-1),

        Opcode::CastBool => Op::Unary(Unary::Truth),
        Opcode::BoolNot => Op::Unary(Unary::Not),
        Opcode::BoolComplement => Op::Unary(Unary::Complement),
        Opcode::IsDefined => Op::Unary(Unary::IsDefined),
        Opcode::SizeOf => Op::Unary(Unary::Size),
        Opcode::Bit_Or => Op::Binary(Binary::Or),
        Opcode::Bit_Xor => Op::Binary(Binary::Xor),
        Opcode::Bit_And => Op::Binary(Binary::And),
        Opcode::Equal => Op::Binary(Binary::Equal),
        Opcode::NotEqual => Op::Binary(Binary::NotEqual),
        Opcode::LessThan => Op::Binary(Binary::Less),
        Opcode::GreaterThan => Op::Binary(Binary::Greater),
        Opcode::LessThanOrEqualTo => Op::Binary(Binary::NotGreater),
        Opcode::GreaterThanOrEqualTo => Op::Binary(Binary::NotLess),
        Opcode::ShiftLeft => Op::Binary(Binary::ShiftLeft),
        Opcode::ShiftRight => Op::Binary(Binary::ShiftRight),
        Opcode::Plus => Op::Binary(Binary::Add),
        Opcode::Minus => Op::Binary(Binary::Subtract),
        Opcode::Multiply => Op::Binary(Binary::Multiply),
        Opcode::Divide => Op::Binary(Binary::Divide),
        Opcode::Modulus => Op::Binary(Binary::Remainder),

        Opcode::Wait | Opcode::RealWait => Op::Wait,
        Opcode::WaitTillFrameEnd => Op::WaitForFrameEnd,
        Opcode::WaitTill => Op::WaitTill(None),
        Opcode::SafeDecTop => Op::Discard,
        Opcode::ClearParams => Op::ClearOperands,
        Opcode::Notify => Op::Notify,
        Opcode::EndOn => Op::EndOn,

        Opcode::Vector => Op::Intrinsic(Builtin::Vector, 3),
        Opcode::VectorScale => Op::Intrinsic(Builtin::VectorScale, 2),
        Opcode::AnglesToUp => Op::Intrinsic(Builtin::Up, 1),
        Opcode::AnglesToRight => Op::Intrinsic(Builtin::Right, 1),
        Opcode::AnglesToForward => Op::Intrinsic(Builtin::Forward, 1),
        Opcode::AngleClamp180 => Op::Intrinsic(Builtin::ClampAngle, 1),
        Opcode::VectorToAngles => Op::Intrinsic(Builtin::Angles, 1),
        Opcode::Abs => Op::Intrinsic(Builtin::Abs, 1),
        Opcode::GetTime => Op::Intrinsic(Builtin::Time, 0),
        Opcode::GetDvar => Op::Intrinsic(Builtin::Dvar, 1),
        Opcode::GetDvarInt => Op::Intrinsic(Builtin::DvarInt, 1),
        Opcode::GetDvarFloat => Op::Intrinsic(Builtin::DvarFloat, 1),
        Opcode::GetDvarVector => Op::Intrinsic(Builtin::DvarVector, 1),
        Opcode::GetDvarColorRed => Op::Intrinsic(Builtin::DvarRed, 1),
        Opcode::GetDvarColorGreen => Op::Intrinsic(Builtin::DvarGreen, 1),
        Opcode::GetDvarColorBlue => Op::Intrinsic(Builtin::DvarBlue, 1),
        Opcode::GetDvarColorAlpha => Op::Intrinsic(Builtin::DvarAlpha, 1),
        Opcode::FirstArrayKey => Op::Intrinsic(Builtin::FirstKey, 1),
        Opcode::NextArrayKey => Op::Intrinsic(Builtin::NextKey, 2),
        _ => unreachable!("{opcode:?} has an operand"),
    }
}
