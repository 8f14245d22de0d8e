//! Generates regular programs like those that the game's compiler writes, and with subroutines as well.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;

use crate::action::{Action, Kind};

/// The maximum nesting depth of statements.
const MAX_NESTING: u32 = 3;

/// What a parameter or a local holds.
#[derive(Clone, Copy, PartialEq)]
enum Holds {
    Int,
    Reference,
}

/// The state of the generator of random programs that can be compiled. It tracks what each slot of the current routine
/// holds, so that ints and references are never confused.
struct Generator<'a> {
    rng: &'a mut Rng,
    out: Draft,
    /// Each routine's parameters.
    routines: Vec<Vec<Holds>>,
    routine: usize,
    locals: Vec<Holds>,
}

/// Returns the listing of a random regular program: one whose stack heights and references are known statically, so
/// that it can be compiled.
pub(super) fn program(rng: &mut Rng) -> String {
    let mut out = Draft::new("i76");
    let cells = rng.within(1..=4) as usize;
    let values: Vec<_> = (0..cells).map(|_| small(rng).to_string()).collect();
    out.directive(format_args!(".cells {}", values.join(" ")));
    let roots = rng.within(1..=2) as usize;
    let mut routines = Vec::new();
    for routine in 0..roots + rng.below(4) {
        let is_root = routine < roots;
        let count = rng.below(4);
        let mut holds = |_| if is_root || rng.one_in(2) { Holds::Reference } else { Holds::Int };
        routines.push((0..count).map(&mut holds).collect());
        for _ in 0..if is_root { rng.within(1..=2) } else { 0 } {
            let given: String = (0..count).map(|_| format!(" {}", rng.below(cells))).collect();
            out.directive(format_args!(".machine f{routine}{given} spare 0 0 7 {}", rng.int()));
        }
    }
    let mut generator = Generator { rng, out, routines, routine: 0, locals: Vec::new() };
    for routine in 0..generator.routines.len() {
        generator.routine(routine, routine < roots);
    }
    generator.out.finish()
}

/// Returns a random int, which is usually from -1 to 3.
fn small(rng: &mut Rng) -> i32 {
    if rng.one_in(6) { rng.int() } else { rng.below(5) as i32 - 1 }
}

impl Generator<'_> {
    /// Emits the routine with this index: a local, a block, and then a return or a loop back to the block. `is_root`
    /// says whether a state machine starts in it, which makes the loop more likely.
    fn routine(&mut self, routine: usize, is_root: bool) {
        self.out.label(&format!("f{routine}"));
        self.routine = routine;
        self.locals.clear();
        self.declare();
        let again = self.out.new_label();
        self.out.label(&again);
        self.block(0);
        match self.rng.below(if is_root { 4 } else { 16 }) {
            0 | 1 => self.out.op(format_args!("YIELD {again}")),
            2 if self.rng.one_in(4) => self.out.op(format_args!("JMP {again}")),
            _ => self.ret(),
        }
    }

    /// Emits a `RET` that drops the current routine's arguments.
    fn ret(&mut self) {
        self.out.op(format_args!("RET {}", self.routines[self.routine].len()));
    }

    /// Emits code that adds one initialised local, or several uninitialised ones, which keep the words that earlier
    /// code left in their slots.
    fn declare(&mut self) {
        match self.rng.below(4) {
            0 => {
                let count = if self.rng.one_in(12) { self.rng.within(200..=1020) } else { 2 };
                let count = (count as usize).min(1000usize.saturating_sub(self.locals.len()));
                self.out.op(format_args!("ALLOC {count}"));
                self.locals.extend(vec![Holds::Int; count]);
            }
            1 => self.push(Holds::Reference),
            _ => self.push(Holds::Int),
        }
    }

    /// Returns the offset of a random parameter or recent local that holds `wanted`, if there is one.
    fn variable(&mut self, wanted: Holds) -> Option<i32> {
        let parameters = self.routines[self.routine].iter().rev().zip((2..).map(|index| -index));
        let all = parameters
            .chain(self.locals.iter().rev().zip((1..=self.locals.len() as i32).rev()).take(6));
        self.rng.choose(all.filter(|&(&holds, _)| holds == wanted).map(|(_, offset)| offset))
    }

    /// Emits a push of a new local that holds `wanted`. If a reference is wanted and there is nothing to refer to, it
    /// pushes an int.
    fn push(&mut self, wanted: Holds) {
        let same = self.variable(wanted);
        let int = self.variable(Holds::Int);
        let (instruction, holds) = match (wanted, same, int) {
            (_, Some(offset), _) if self.rng.one_in(2) => (format!("PUSH_VAL {offset}"), wanted),
            (Holds::Reference, _, Some(offset)) => (format!("PUSH_REF {offset}"), wanted),
            _ => (format!("PUSH {}", small(self.rng)), Holds::Int),
        };
        self.out.op(instruction);
        self.locals.push(holds);
    }

    /// Emits code that pops locals until `count` are left, sometimes as an `ALLOC` of a negative number.
    fn pop_to(&mut self, count: usize) {
        match self.locals.len() - count {
            0 => {}
            extra if self.rng.one_in(8) => self.out.op(format_args!("ALLOC -{extra}")),
            extra => self.out.op(format_args!("POP {extra}")),
        }
        self.locals.truncate(count);
    }

    /// Emits some random statements, and then pops the locals that they have added. `nesting` is the number of
    /// enclosing statements.
    fn block(&mut self, nesting: u32) {
        let locals = self.locals.len();
        for _ in 0..self.rng.within(1..=if nesting == 0 { 7 } else { 3 }) {
            self.statement(nesting);
        }
        self.pop_to(locals);
    }

    /// Emits one random statement. It is an `if` or a loop only if `nesting` is below [`MAX_NESTING`].
    fn statement(&mut self, nesting: u32) {
        match self.rng.below(if nesting < MAX_NESTING { 16 } else { 11 }) {
            0..=3 => self.any_action(|kind| kind.written().is_some() && kind != Kind::Finder),
            4 => self.any_action(|kind| kind == Kind::Order),
            5 => self.any_action(|kind| kind != Kind::Order && kind != Kind::Predicate),
            6 => self.declare(),
            7..=9 => self.call(),
            10 => {
                let next = self.out.new_label();
                self.out.op(format_args!("{} {next}", self.rng.pick(&["YIELD", "YIELD", "JMP"])));
                self.out.label(&next);
            }
            11..=13 => self.conditional(nesting + 1),
            _ => self.counted_loop(nesting + 1),
        }
    }

    /// Emits a random action whose kind satisfies `is_wanted`, with its arguments.
    fn any_action(&mut self, is_wanted: impl Fn(Kind) -> bool) {
        let action = self.rng.choose(Action::all().filter(|action| is_wanted(action.kind())));
        let action = action.expect("every kind has actions");
        let locals = self.locals.len();
        for _ in 0..action.arity() + usize::from(self.rng.one_in(16)) {
            match (self.rng.below(3), self.variable(Holds::Reference), self.variable(Holds::Int)) {
                (0, Some(offset), _) => self.out.op(format_args!("ARG_VAL {offset}")),
                (0 | 1, _, Some(offset)) => self.out.op(format_args!("ARG_REF {offset}")),
                _ => {
                    self.push(Holds::Int);
                    self.out.op(format_args!("ARG_REF {}", self.locals.len()));
                }
            }
        }
        self.out.op(format_args!("ACTION {}", action.name()));
        self.pop_to(locals);
    }

    /// Emits a call of a random routine, with its arguments. An int is pushed first, so that a reference argument
    /// always has something to refer to. Emits nothing if there is no routine to choose.
    fn call(&mut self) {
        // Mostly a later routine, since unbounded recursion only overflows the stack.
        let first = if self.rng.one_in(6) { 0 } else { self.routine + 1 };
        let Some(callee) = self.rng.choose(first..self.routines.len()) else {
            return;
        };
        let locals = self.locals.len();
        self.out.op(format_args!("PUSH {}", small(self.rng)));
        self.locals.push(Holds::Int);
        for holds in self.routines[callee].clone() {
            self.push(holds);
        }
        self.out.op(format_args!("CALL f{callee}"));
        self.locals.truncate(locals + 1);
        self.pop_to(locals);
    }

    /// Emits an `if` statement, with an optional `else`. `nesting` is the number of statements that enclose its body,
    /// including this one.
    fn conditional(&mut self, nesting: u32) {
        match self.rng.below(8) {
            // The branch tests the flag that earlier code has left.
            0 => {}
            1..=3 => self.any_action(|kind| kind == Kind::Predicate),
            _ => self.any_action(|kind| matches!(kind, Kind::Language(action) if !action.writes())),
        }
        if self.rng.one_in(3) {
            self.out.op("NOT");
        }
        let otherwise = self.out.new_label();
        let end = self.out.new_label();
        self.out.op(format_args!("JZ {otherwise}"));
        self.block(nesting);
        // Each arm may leave a value, so that references of both kinds meet.
        let locals = self.locals.len();
        let leaves_value = self.rng.one_in(3);
        let first = leaves_value.then(|| self.left_value());
        match self.rng.below(8) {
            0 => self.ret(),
            1 => self.out.op(format_args!("YIELD {end}")),
            _ => self.out.op(format_args!("JMP {end}")),
        }
        self.out.label(&otherwise);
        if self.rng.one_in(2) {
            self.block(nesting);
        }
        let second = leaves_value.then(|| self.left_value());
        self.out.label(&end);
        self.locals.extend(first);
        if first != second {
            self.pop_to(locals);
        }
    }

    /// Emits a push of the value that one arm of an `if` leaves, and returns what it holds. The caller adds it to
    /// `locals`.
    fn left_value(&mut self) -> Holds {
        self.push(Holds::Reference);
        self.locals.pop().expect("it was just pushed")
    }

    /// Emits a counted loop, which sometimes yields in each iteration. `nesting` is the number of statements that
    /// enclose its body, including this one.
    fn counted_loop(&mut self, nesting: u32) {
        let again = self.out.new_label();
        let end = self.out.new_label();
        let times = self.rng.pick(&[2, 3, 5, 40, 90]);
        self.out.ops(["PUSH 0", &format!("PUSH {times}")]);
        self.locals.extend([Holds::Int; 2]);
        let [count, limit] = [1, 0].map(|depth| format!("ARG_REF {}", self.locals.len() - depth));
        self.out.label(&again);
        self.out.ops([&count, &limit, "ACTION isLesser", &format!("JZ {end}")]);
        self.block(nesting);
        let back = if self.rng.one_in(5) { "YIELD" } else { "JMP" };
        self.out.ops([&count, "ACTION inc", &format!("{back} {again}")]);
        self.out.label(&end);
    }
}
