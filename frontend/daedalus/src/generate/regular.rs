//! Generates programs like those that the games' compiler writes, with its leftover stack entries, missing results and
//! references that are read late. The programs also have loops.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;

use super::world::{self, FAULTING_PUSHES, INITIALISERS, Routine};
use crate::Type::{self, Float, Int, Object, Text};

/// Writes the listing of one random program. A `depth` parameter bounds the nesting of what a method writes.
struct Generator<'a> {
    rng: &'a mut Rng,
    out: Draft,
    routines: Vec<Routine>,
    /// The function being written, or `None` in an initialiser.
    function: Option<usize>,
}

/// Returns the listing of a random program that resembles the output of the games' compiler.
pub(super) fn program(rng: &mut Rng) -> String {
    let mut out = Draft::new("daedalus");
    let routines = world::declare(&mut out, rng);
    let mut generator = Generator { rng, out, routines, function: None };
    for name in INITIALISERS {
        generator.initialiser(name);
    }
    for index in 0..generator.routines.len() {
        generator.function(index);
    }
    generator.out.finish()
}

/// Returns the mnemonic of the assignment for a type.
fn store(ty: Type) -> &'static str {
    match ty {
        Int => "movi",
        Float => "movf",
        Text => "movs",
        Object => "movvi",
    }
}

impl Generator<'_> {
    /// Emits the code of the prototype or instance `name`. The instances `A` and `D` first call their prototype,
    /// `BASE`.
    fn initialiser(&mut self, name: &str) {
        self.out.label(name);
        if matches!(name, "A" | "D") {
            self.out.op("bl BASE");
        }
        if self.rng.one_in(3) {
            self.statement(0);
        }
        self.out.op("rsr");
    }

    /// Emits the function `self.routines[index]`: a prologue that pops its parameters, random statements, and a return.
    /// An external has no code, and is skipped.
    fn function(&mut self, index: usize) {
        let Routine { name, parameters, is_external: false, .. } = self.routines[index].clone()
        else {
            return;
        };
        self.function = Some(index);
        self.out.label(&name);
        for (number, &ty) in parameters.iter().enumerate().rev() {
            self.out.ops([&format!("pushv {name}.{number}"), store(ty)]);
        }
        // Most recursion should come to an end.
        if parameters.first() == Some(&Int) && self.rng.one_in(3) {
            let deeper = self.out.new_label();
            let parameter = format!("pushv {name}.0");
            self.out.ops(["pushi 0", &parameter, "lte", &format!("bz {deeper}")]);
            self.leave(0);
            self.out.label(&deeper);
            self.out.ops(["pushi 1", &parameter, "submovi"]);
        }
        let count = self.rng.pick(&[0, 2, 3, 4, 5, 6]);
        self.statements(count, 2);
        self.leave(2);
    }

    /// Emits a return, usually with a value if the function has a result. `depth` limits how deeply that value's
    /// expression is nested.
    fn leave(&mut self, depth: u32) {
        let result = self.function.and_then(|index| self.routines[index].result);
        if let Some(ty) = result
            && !self.rng.one_in(5)
        {
            self.value(ty, depth);
        }
        self.out.op("rsr");
    }

    /// Emits `count` random statements, each nested at most `depth` levels deep.
    fn statements(&mut self, count: u32, depth: u32) {
        for _ in 0..count {
            self.statement(depth);
        }
    }

    /// Emits one random statement. It can be a conditional or a loop only if `depth` is above 0.
    fn statement(&mut self, depth: u32) {
        match self.rng.below(if depth == 0 { 10 } else { 15 }) {
            0..=2 => {
                let ty = world::any_type(self.rng);
                self.value(ty, 2);
                self.target(ty);
                self.out.op(if ty == Int && self.rng.one_in(8) { "movvf" } else { store(ty) });
            }
            3 | 4 => {
                self.value(Int, 1);
                self.target(Int);
                self.out
                    .op(self.rng.pick(&["addmovi", "addmovi", "submovi", "mulmovi", "divmovi"]));
            }
            5..=7 => {
                self.call(|_| true, 1);
            }
            // Ikarus writes `end` and `break` as constants that nothing uses, for the host to trap.
            8 if self.rng.one_in(2) => self.out.op(world::push(world::TRAPPED)),
            8 => self.value(Int, 1),
            9 if self.rng.one_in(4) => self.underflow(),
            9 => self.out.op(if self.rng.one_in(8) { "movss" } else { "nop" }),
            10..=12 => self.conditional(depth - 1),
            _ => self.repetition(depth - 1),
        }
    }

    /// Pops a stack entry that may be the caller's, and may then make a call whose frame covers its slot.
    fn underflow(&mut self) {
        let ty = world::any_type(self.rng);
        self.target(ty);
        self.out.op(store(ty));
        if self.rng.one_in(2) {
            self.call(|_| true, 1);
        }
    }

    /// Emits an `if`, sometimes with an `else`. `depth` bounds the nesting in its branches.
    fn conditional(&mut self, depth: u32) {
        let otherwise = self.out.new_label();
        let end = self.out.new_label();
        self.value(Int, 1);
        self.out.op(format_args!("bz {otherwise}"));
        if self.rng.one_in(3) {
            self.leave(0);
        } else {
            self.statement(depth);
        }
        let has_else = self.rng.one_in(3);
        if has_else {
            self.out.op(format_args!("b {end}"));
        }
        self.out.label(&otherwise);
        if has_else {
            self.statement(depth);
        }
        self.out.label(&end);
    }

    /// Emits a counting loop: an Ikarus `while`, an Ikarus label with a jump to it, or a plain backward branch. Ikarus
    /// is a script library that mods use. `depth` is the nesting that is still allowed for the statements in its body.
    fn repetition(&mut self, depth: u32) {
        let counter = self
            .function
            .map_or("pushv H".into(), |index| format!("pushv {}.I", self.routines[index].name));
        let top = self.out.new_label();
        let end = self.out.new_label();
        self.out.ops([
            &format!("pushi {}", self.rng.pick(&[2, 3, 4, 5, 6, 3000])),
            &counter,
            "movi",
        ]);
        let style = self.rng.below(6);
        let test = ["pushi 0", &counter, "gt"];
        let owner = format!("gmovi {}", self.rng.pick(&["A", "B"]));
        let position = world::push(world::POSITION);
        // Ikarus has no backward jumps. The host makes them, for a trap or for a setter.
        match style {
            0 => self.out.ops(test.into_iter().chain([&*format!("bl {}", world::WHILE)])),
            1 => {
                self.out.ops([&owner, &position, "pushv LABEL", "movi"]);
                self.out.ops(test.into_iter().chain([&*format!("bz {end}")]));
            }
            _ => {
                self.out.label(&top);
                self.out.ops(test.into_iter().chain([&*format!("bz {end}")]));
            }
        }
        let count = self.rng.within(1..=2);
        self.statements(count, depth);
        self.out.ops(["pushi 1", &counter, "submovi"]);
        match style {
            0 => self.out.op(world::push(world::END)),
            1 => self.out.ops(["pushv LABEL", &owner, &position, "movi"]),
            _ => self.out.op(format_args!("b {top}")),
        }
        self.out.label(&end);
    }

    /// Emits a call of a routine whose result type `wanted` accepts, and returns whether there is one. Calls mostly go
    /// to earlier routines. `depth` limits how deeply each argument is nested.
    fn call(&mut self, wanted: impl Fn(Option<Type>) -> bool, depth: u32) -> bool {
        let end = match self.function {
            Some(index) if !self.rng.one_in(5) => index,
            _ => self.routines.len(),
        };
        let Some(callee) =
            self.rng.choose(self.routines[..end].iter().filter(|r| wanted(r.result))).cloned()
        else {
            return false;
        };
        for &ty in &callee.parameters {
            self.value(ty, depth);
        }
        self.out.op(format_args!(
            "{} {}",
            if callee.is_external { "be" } else { "bl" },
            callee.name
        ));
        true
    }

    /// Emits an expression of the type `ty`, nested at most `depth` levels deep.
    fn value(&mut self, ty: Type, depth: u32) {
        if depth == 0 || self.rng.one_in(5) {
            return self.atom(ty);
        }
        let depth = depth - 1;
        match (ty, self.rng.below(12)) {
            (_, 0..=3) if self.call(|result| result == Some(ty), depth) => {}
            // A comparison of values that are often equal, and often negated.
            (Int, 0..=4) => {
                self.atom(Int);
                self.atom(Int);
                self.out.op(self.rng.pick(&["lt", "lte", "gt", "gte", "eq", "neq"]));
                if self.rng.one_in(2) {
                    self.out.op("not");
                }
            }
            // A shift by a constant, which is often the width of an int or more.
            (Int, 5) if self.rng.one_in(2) => {
                self.out.op(format_args!("pushi {}", self.rng.below(72) as i32 - 4));
                if self.rng.one_in(2) {
                    self.out.op(format_args!("pushi {}", self.rng.int()));
                } else {
                    self.value(Int, depth);
                }
                self.out.op(self.rng.pick(&["lsl", "lsr"]));
            }
            (Int, 5..=8) => {
                self.value(Int, depth);
                self.value(Int, depth);
                let operators = "add sub mul or andb lt gt orr and lsl lsr lte eq neq gte add sub";
                self.out.ops(self.rng.choose(operators.split(' ')));
            }
            (Int, 9) => {
                if self.rng.one_in(3) {
                    self.atom(Int);
                } else {
                    self.out.op(format_args!("pushi {}", self.rng.within(1..=9)));
                }
                self.value(Int, depth);
                self.out.op(self.rng.pick(&["div", "mod"]));
            }
            (Int, _) => {
                self.value(Int, depth);
                self.out.op(self.rng.pick(&["plus", "negate", "not", "cmpl"]));
            }
            _ => self.atom(ty),
        }
    }

    /// Emits the push of a literal, a constant, a variable or a member of the type `ty`.
    fn atom(&mut self, ty: Type) {
        match (ty, self.rng.below(8)) {
            (Int | Float, 0..=1) => self.out.op(format_args!("pushi {}", self.rng.int())),
            (Object, 0..=3) => {
                self.out.op(format_args!("pushvi {}", self.rng.pick(world::variables(ty).1)))
            }
            (_, 0..=2) => self.out.op(world::push(self.rng.pick(world::variables(ty).1))),
            _ => self.target(ty),
        }
    }

    /// Pushes a reference that can nearly always be written.
    fn target(&mut self, ty: Type) {
        let parameter = self.function.and_then(|index| {
            let Routine { name, parameters, .. } = &self.routines[index];
            self.rng.choose(
                (0..)
                    .zip(parameters)
                    .filter(|(_, t)| **t == ty)
                    .map(|(n, _)| format!("{name}.{n}")),
            )
        });
        let name = match (self.rng.below(48), parameter, self.rng.choose(world::members(ty))) {
            (0, ..) => self.rng.pick(&FAULTING_PUSHES).into(),
            (1..=14, Some(parameter), _) => parameter,
            (15..=26, _, Some(member)) => {
                let owner = self
                    .rng
                    .pick(&["A", "A", "A", "B", "B", "P", "P", "SELF", "SELF", "", "", "C"]);
                if !owner.is_empty() {
                    self.out.op(format_args!("gmovi {owner}"));
                }
                member.to_string()
            }
            _ => self.rng.pick(world::variables(ty).0).to_owned(),
        };
        self.out.op(world::push(&name));
    }
}
