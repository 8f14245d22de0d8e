//! Expressions as a compiler writes them. Most have the type that is asked for.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;
use scriptlift_runtime::Escaped;

use crate::builtins::Builtin;

/// The type that an expression is meant to have. Each kind has a local, a field and a key of `game` to itself, all of
/// one name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Int,
    Float,
    Vector,
    String,
    Array,
    Object,
    Function,
    Other,
}

pub(super) const KINDS: [Kind; 8] = [
    Kind::Int,
    Kind::Array,
    Kind::Float,
    Kind::Object,
    Kind::String,
    Kind::Vector,
    Kind::Function,
    Kind::Other,
];
pub(super) const EVENTS: [&str; 3] = ["go", "stop", "death"];

impl Kind {
    /// Returns the name of the local and of the field that hold values of this kind.
    pub(super) fn name(self) -> &'static str {
        ["n", "x", "v", "s", "a", "o", "f", "u"][self as usize]
    }
}

/// Writes the listing of a random regular program.
pub(super) struct Writer<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) out: Draft,
    /// The kinds of each function's parameters.
    pub(super) functions: Vec<Vec<Kind>>,
    /// The index of the function that is being written.
    pub(super) function: usize,
    /// One in so many expressions has the wrong type.
    pub(super) wrong_type_one_in: usize,
}

impl Writer<'_> {
    /// Appends one instruction to the listing.
    pub(super) fn op(&mut self, instruction: impl std::fmt::Display) {
        self.out.op(instruction);
    }

    /// Appends one of `instructions`, chosen at random.
    pub(super) fn one_of(&mut self, instructions: &[&str]) {
        self.out.op(self.rng.pick(instructions));
    }

    /// Writes an expression of a random kind, nested at most `depth` deep.
    pub(super) fn any(&mut self, depth: u32) {
        let kind = self.rng.pick(&KINDS);
        self.expression(kind, depth);
    }

    /// Returns the name of a variable of a kind, or now and then that of another kind.
    pub(super) fn variable(&mut self, kind: Kind) -> &'static str {
        match kind {
            _ if self.rng.one_in(self.wrong_type_one_in) => self.rng.pick(&KINDS).name(),
            Kind::Array if self.rng.one_in(3) => "b",
            _ => kind.name(),
        }
    }

    /// Writes code that selects a random object, whose field the next instruction will use. `depth` limits the nesting
    /// of the object's expression, if it has one.
    pub(super) fn select(&mut self, depth: u32) {
        match self.rng.below(8) {
            0..=2 => self.op("GetLevelObject"),
            3 => self.op("GetAnimObject"),
            4 | 5 => self.op("GetSelfObject"),
            _ => self.apply(&[Kind::Object], "CastFieldObject", depth),
        }
    }

    /// Writes an expression for an array's key: most often a small int, and otherwise a string, a size or any int.
    /// `depth` limits how deeply it is nested.
    pub(super) fn key(&mut self, depth: u32) {
        match self.rng.below(8) {
            0..=3 => self.one_of(&["GetZero", "GetZero", "GetByte 1", "GetByte 2"]),
            4 => self.expression(Kind::String, depth),
            5 => self.apply(&[Kind::Array], "SizeOf", 0),
            _ => self.expression(Kind::Int, depth),
        }
    }

    /// Writes an expression for each of `operands`, and then an instruction. `depth` limits how deeply each operand is
    /// nested.
    fn apply(&mut self, operands: &[Kind], instruction: &str, depth: u32) {
        for &kind in operands {
            self.expression(kind, depth);
        }
        self.op(instruction);
    }

    /// Writes an expression for each of `operands`, and then one of `instructions`, chosen at random. `depth` limits
    /// how deeply each operand is nested.
    fn apply_any(&mut self, operands: &[Kind], instructions: &[&str], depth: u32) {
        let instruction = self.rng.pick(instructions);
        self.apply(operands, instruction, depth);
    }

    /// Writes a call of one of the builtins in `names`, with random arguments of these kinds. `depth` limits how deeply
    /// each argument is nested.
    pub(super) fn builtin(&mut self, names: &[&str], arguments: &[Kind], depth: u32) {
        self.op("PreScriptCall");
        let name = self.rng.pick(names);
        let reversed: Vec<_> = arguments.iter().rev().copied().collect();
        self.apply(&reversed, &format!("ScriptFunctionCall {name} {}", arguments.len()), depth);
    }

    /// Writes a call of a script function. The callee is usually a later function, so that most programs end. With
    /// `is_thread`, the call starts a new thread. `depth` limits how deeply each argument is nested.
    pub(super) fn call(&mut self, is_thread: bool, depth: u32) {
        let later = self.rng.choose(self.function + 1..self.functions.len());
        let Some(callee) =
            later.or_else(|| self.rng.one_in(6).then(|| self.rng.below(self.functions.len())))
        else {
            return self.builtin(&["look"], &[Kind::Int], depth);
        };
        let mut arguments = self.functions[callee].clone();
        let is_method = self.rng.one_in(2);
        let is_pointer = self.rng.one_in(3);
        if self.rng.one_in(6) {
            arguments.resize(
                if is_pointer { self.rng.below(13) } else { self.rng.below(arguments.len() + 1) },
                Kind::Int,
            );
        }
        self.op("PreScriptCall");
        for &kind in arguments.iter().rev() {
            self.expression(kind, depth.min(8 / arguments.len() as u32));
        }
        if is_method {
            self.expression(Kind::Object, depth);
        }
        let name = [
            "ScriptFunctionCall",
            "ScriptMethodCall",
            "ScriptThreadCall",
            "ScriptMethodThreadCall",
        ][usize::from(is_method) + 2 * usize::from(is_thread)];
        if !is_pointer {
            return self.op(format_args!("{name} f{callee} {}", arguments.len()));
        }
        if self.rng.one_in(2) {
            self.expression(Kind::Function, 0);
        } else {
            self.op(format_args!("GetFunction f{callee} 0"));
        }
        self.op(format_args!("{name}Pointer {}", arguments.len()));
    }

    /// Writes a random expression, nested at most `depth` deep. It is meant to have the type `kind`, but now and then
    /// has another, to provoke errors.
    pub(super) fn expression(&mut self, mut kind: Kind, depth: u32) {
        if self.rng.one_in(self.wrong_type_one_in) {
            kind = self.rng.pick(&KINDS);
        }
        let inner = depth.saturating_sub(1);
        match self.rng.below(if depth == 0 { 8 } else { 24 }) {
            0..=2 => self.literal(kind),
            3..=6 => {
                let name = self.variable(kind);
                self.op(format_args!("EvalLocalVariableCached {name}"));
            }
            7..=9 => {
                self.select(inner);
                let name = if self.rng.one_in(12) { "origin" } else { self.variable(kind) };
                self.op(format_args!("EvalFieldVariable {name}"));
            }
            10 if matches!(kind, Kind::Int | Kind::Array) => {
                self.key(inner);
                self.apply(&[Kind::Array], "EvalArray", inner);
            }
            11 if kind == Kind::Int => {
                let is_thread = self.rng.one_in(4);
                self.call(is_thread, inner);
            }
            12 => {
                let otherwise = self.out.new_label();
                let end = self.out.new_label();
                self.apply(&[Kind::Int], &format!("JumpOnFalse {otherwise}"), inner);
                self.apply(&[kind], &format!("Jump {end}"), inner);
                self.out.label(&otherwise);
                self.expression(kind, inner);
                self.out.label(&end);
            }
            13 if self.rng.one_in(2) => {
                let arguments: Vec<_> =
                    (0..self.rng.below(4)).map(|_| self.rng.pick(&KINDS)).collect();
                self.builtin(Builtin::NAMES, &arguments, 0);
            }
            // No compiler writes a local while its old value is an operand, but that is regular too.
            14 if self.rng.one_in(2) => {
                self.op(format_args!("EvalLocalVariableCached {}", kind.name()));
                self.literal(kind);
                self.set_local(kind.name());
            }
            _ => self.operation(kind, inner),
        }
    }

    /// Writes the simplest kind of expression of the type `kind`: a constant, a global, or a new array or object.
    pub(super) fn literal(&mut self, kind: Kind) {
        let rng = &mut *self.rng;
        let functions = self.functions.len();
        let instruction = match (kind, rng.below(8)) {
            (Kind::Int, 0) => "GetZero".into(),
            (Kind::Int, 1) => format!("GetNegByte {}", rng.below(4)),
            (Kind::Int, 2) => {
                format!("Get{}UnsignedShort {}", rng.pick(&["", "Neg"]), rng.below(65_536))
            }
            (Kind::Int, 3) => format!(
                "GetInteger {}",
                if rng.one_in(4) {
                    rng.pick(&[8_388_607, 8_388_608, -8_290_306, -8_290_307])
                } else {
                    rng.int()
                }
            ),
            (Kind::Int, _) => format!("GetByte {}", rng.below(6)),
            (Kind::Float, _) => format!("GetFloat {}", self.float()),
            (Kind::Vector, 0..=3) => format!("VectorConstant {}", rng.below(64)),
            (Kind::Vector, _) => {
                format!("GetVector {} {} {}", self.float(), self.float(), self.float())
            }
            (Kind::String, 0..=4) => format!("GetString {}", rng.pick(&EVENTS)),
            (Kind::String, _) => format!(
                "GetString \"{}\"",
                Escaped(rng.text().split(|&byte| byte == 0).next().unwrap_or_default())
            ),
            (Kind::Array, 0) => "GetGame".into(),
            (Kind::Array, 1 | 2) => "EmptyArray".into(),
            (Kind::Array, _) => return self.builtin(&["array"], &[Kind::Int; 2], 0),
            (Kind::Object, 0) => return self.builtin(&["spawnstruct", "spawn"], &[], 0),
            (Kind::Object, _) => {
                rng.pick(&["GetSelf", "GetSelf", "GetLevel", "GetLevel", "GetAnim"]).into()
            }
            (Kind::Function, 0) => "GetFunction absent 0".into(),
            (Kind::Function, _) => format!(
                "GetFunction f{} 0",
                rng.choose(self.function + 1..functions).unwrap_or(functions - 1)
            ),
            (Kind::Other, _) => rng
                .pick(&[
                    "GetUndefined",
                    "GetUndefined",
                    "GetIString key",
                    "GetHash 177670",
                    "GetAnimation men run",
                    "GetAnimation",
                    "GetInteger -1 tree=men",
                ])
                .into(),
        };
        self.op(instruction);
    }

    /// Returns a random float as a listing writes it. Some are chosen to test the tolerance of `==`.
    fn float(&mut self) -> String {
        if self.rng.one_in(8) {
            self.rng.pick(&["1.0000005", "0.000001", "0.0"]).into()
        } else {
            scriptlift_common::listing::Float(self.rng.float().to_bits()).to_string()
        }
    }

    /// Writes an operator or a call of a builtin whose result is of this kind. `depth` limits how deeply each operand
    /// is nested.
    fn operation(&mut self, kind: Kind, depth: u32) {
        use Kind::{Array, Float, Int, String, Vector};
        const ARITHMETIC: &[&str] = &["Plus", "Minus", "Multiply", "Divide"];
        const COMPARISONS: &[&str] = &[
            "Equal",
            "NotEqual",
            "LessThan",
            "GreaterThan",
            "LessThanOrEqualTo",
            "GreaterThanOrEqualTo",
        ];
        let number = self.rng.pick(&[Int, Float]);
        let any = self.rng.pick(&KINDS);
        match (kind, self.rng.below(12)) {
            // A shift by a constant, which is often the width of an int or more.
            (Int, 0) if self.rng.one_in(2) => {
                self.expression(Int, depth);
                let count = self.rng.below(72);
                self.op(format_args!("GetByte {count}"));
                self.apply_any(&[], &["ShiftLeft", "ShiftRight"], depth);
            }
            (Int, 0..=2) => self.apply_any(
                &[Int, Int],
                &[
                    "Plus",
                    "Plus",
                    "Minus",
                    "Multiply",
                    "Modulus",
                    "Bit_And",
                    "Bit_Or",
                    "Bit_Xor",
                    "ShiftLeft",
                    "ShiftRight",
                ],
                depth,
            ),
            (Int, 3) => self.apply_any(&[Int, number], COMPARISONS, depth),
            (Int, 4) => self.apply_any(&[Float, number], COMPARISONS, depth),
            (Int, 5) => self.apply_any(&[any, any], &COMPARISONS[..3], depth),
            (Int, 6) => self.apply_any(&[Int], &["BoolNot", "CastBool", "BoolComplement"], depth),
            (Int, 7) => self.apply(&[any], "IsDefined", depth),
            (Int, 8) => self.apply_any(&[Array], &["SizeOf", "SizeOf", "FirstArrayKey"], depth),
            (Int, 9) => {
                let end = self.out.new_label();
                let sense = self.rng.pick(&["True", "False"]);
                self.apply(&[number], &format!("JumpOn{sense}Expr {end}"), depth);
                self.expression(Int, depth);
                self.out.label(&end);
            }
            (Int, 10) => self.builtin(
                &[
                    "int",
                    "int",
                    "isint",
                    "isfloat",
                    "isvec",
                    "isstring",
                    "isarray",
                    "randomint",
                    "getminbitcountfornum",
                ],
                &[number],
                depth,
            ),
            (Int, _) if self.rng.one_in(2) => self.builtin(&["isinarray"], &[Array, Int], depth),
            (Int, _) if self.rng.one_in(2) => self.op("GetTime"),
            (Int, _) => self.apply(&[String], "GetDvarInt", depth),

            (Float, 0..=3) => self.apply_any(&[Float, number], ARITHMETIC, depth),
            (Float, 4) => self.apply_any(&[Int, number], ARITHMETIC, depth),
            (Float, 5) => self.apply_any(&[number], &["Abs", "AngleClamp180"], depth),
            (Float, 6) if self.rng.one_in(4) => {
                let names =
                    ["lerpfloat", "anglelerp", "difftrack", "absangleclamp180", "absangleclamp360"];
                self.builtin(&names, &[Float, number, Float, Float], 0)
            }
            (Float, 6) => {
                self.builtin(&["min", "max", "sqrt", "float", "floor"], &[Float, number], depth)
            }
            (Float, 7 | 8) => {
                let names = [
                    "vectordot",
                    "length",
                    "lengthsquared",
                    "distance",
                    "distancesquared",
                    "distance2d",
                    "distance2dsquared",
                ];
                self.builtin(&names, &[Vector, Vector], depth);
            }
            (Float, 9) => self.apply_any(
                &[String],
                &[
                    "GetDvarFloat",
                    "GetDvarColorRed",
                    "GetDvarColorGreen",
                    "GetDvarColorBlue",
                    "GetDvarColorAlpha",
                ],
                0,
            ),
            (Float, _) => {
                self.key(depth);
                self.apply(&[Vector], "EvalArray", depth);
            }

            (Vector, 0..=2) => self.apply_any(&[Vector, Vector], ARITHMETIC, depth),
            (Vector, 3..=5) => self.apply_any(&[Vector, number], ARITHMETIC, depth),
            (Vector, 6) => self.apply_any(&[number, Vector], ARITHMETIC, depth),
            (Vector, 7) => self.apply(&[number, Float, Int], "Vector", depth),
            (Vector, 8) => self.apply(&[number, Vector], "VectorScale", depth),
            (Vector, 9) if self.rng.one_in(2) => {
                let names = ["vectorcross", "vectorcross", "rotatepoint", "difftrack"];
                self.builtin(&names, &[Vector, Vector, Float, Float], 0)
            }
            (Vector, 9) if self.rng.one_in(2) => {
                self.builtin(&["pointonsegmentnearesttopoint"], &[Vector; 3], 0)
            }
            (Vector, 9) => self.apply(&[String], "GetDvarVector", 0),
            (Vector, _) => self.apply_any(
                &[Vector],
                &["AnglesToUp", "AnglesToRight", "AnglesToForward", "VectorToAngles"],
                depth,
            ),

            (String, 0..=4) => self.apply(&[String, Int], "Plus", depth),
            (String, 5 | 6) => self.apply(&[any, String], "Plus", depth),
            (String, 7) => self.apply(&[Int, String], "EvalArray", depth),
            (String, 8) => self.apply(&[String], "GetDvar", depth),
            (String, _) => self.builtin(
                &["toupper", "getsubstr", "getsubstr", "getdebugdvar", "istring"],
                &[String, Int],
                depth,
            ),

            (Array, 0..=2) => self.builtin(&["array"], &[any, Array], depth),
            (Array, 3 | 4) => self.builtin(&["arraycopy", "getarraykeys"], &[Array], depth),
            (Array, 5) => self.builtin(&["arraycombine"], &[Array, Array, Int, Int], 0),
            (Array, 6) if self.rng.one_in(3) => {
                self.builtin(&["splitargs", "strtok"], &[String; 2], 0)
            }
            (Array, 6) => self.sorted(),
            _ => self.expression(kind, 0),
        }
    }

    /// Writes a call of `arraysort` on elements that mostly have a position.
    fn sorted(&mut self) {
        let options = self.rng.below(4);
        self.op("PreScriptCall");
        for _ in 0..options {
            self.literal(Kind::Int);
        }
        self.expression(Kind::Vector, 0);
        let element = self.rng.pick(&[Kind::Vector, Kind::Vector, Kind::Object]);
        self.builtin(&["array"], &[Kind::Vector, element, element], 0);
        self.op(format_args!("ScriptFunctionCall arraysort {}", 2 + options));
    }
}
