//! Generates programs like those that the original compiler writes, which are regular by construction.

use scriptlift_common::listing::{Draft, Quoted};
use scriptlift_difftest::Rng;

use crate::ops::Field::{self, Int, Text};

/// The types of the parameters and the result of a function that is being generated.
struct Signature {
    parameters: Vec<Field>,
    result: Option<Field>,
}

/// The state of the generator of random programs that can be compiled. It tracks the type of each local, so that no int
/// is read as a string or the reverse.
struct Generator<'a> {
    rng: &'a mut Rng,
    out: Draft,
    functions: Vec<Signature>,
    /// The function being written, or `None` in a program.
    function: Option<usize>,
    /// The type of each local, from 1. One more after these is a scratch local of any type.
    locals: Vec<Field>,
}

/// Returns the listing of a random regular program: one whose stack heights and types are known statically, so that it
/// can be compiled.
pub(super) fn program(rng: &mut Rng) -> String {
    let signature = |rng: &mut Rng| Signature {
        parameters: (0..rng.pick(&[0, 1, 1, 2, 3])).map(|_| field(rng)).collect(),
        result: (!rng.one_in(4)).then(|| field(rng)),
    };
    let functions = (0..rng.within(0..=3)).map(|_| signature(rng)).collect();
    let mut generator =
        Generator { rng, out: Draft::new("pxd"), functions, function: None, locals: Vec::new() };
    for index in 0..generator.functions.len() {
        generator.function(index);
    }
    for index in 0..generator.rng.pick(&[1, 1, 2]) {
        generator.program(index);
    }
    generator.out.finish()
}

/// Returns a random type: a string one time in four, and otherwise an int.
fn field(rng: &mut Rng) -> Field {
    if rng.one_in(4) { Text } else { Int }
}

/// Returns the letter that starts the mnemonic of a load, a store or a return of this field.
fn prefix(field: Field) -> char {
    if field == Int { 'i' } else { 'a' }
}

impl Generator<'_> {
    /// Emits the function with this index: its header, sometimes a test that ends a recursion, some statements and a
    /// return.
    fn function(&mut self, index: usize) {
        let Signature { parameters, result } = &self.functions[index];
        let inputs = parameters.len();
        let result = *result;
        self.function = Some(index);
        self.locals = parameters.clone();
        let extra = self.rng.within(0..=1);
        let outputs = u8::from(result.is_some());
        self.open(
            &format!(".function f{index} outputs={outputs}"),
            extra,
            &format!(" inputs={inputs}"),
        );
        // Most recursion should come to an end.
        if self.locals.first() == Some(&Int) && inputs > 0 && self.rng.one_in(2) {
            let deeper = self.out.new_label();
            self.out.ops(["iload 1", "iconst_0", &format!("if_icmpgt {deeper}")]);
            self.leave(0);
            self.out.label(&deeper);
            self.out.ops(["iload 1", "iconst_1", "isub", "istore 1"]);
        }
        let count = self.rng.pick(&[0, 1, 2, 2]);
        self.statements(count, 1);
        self.leave(2);
    }

    /// Emits the top-level program with this index: its header, some statements and a call of the host. It then usually
    /// loops. The first program always starts when the machine is created.
    fn program(&mut self, index: u32) {
        self.function = None;
        self.locals = Vec::new();
        let trigger =
            if index > 0 && self.rng.one_in(2) { "on_click argument=a" } else { "on_init" };
        let extra = self.rng.within(1..=3);
        self.open(&format!(".program p{index} trigger={trigger}"), extra, "");
        let again = self.out.new_label();
        self.out.label(&again);
        let count = self.rng.within(3..=4);
        self.statements(count, 2);
        self.report();
        match self.rng.below(8) {
            0 => self.out.op("return"),
            1 | 2 => {}
            _ => self.out.op(format_args!("goto {again}")),
        }
    }

    /// Emits a body's header, whose text is `start`, the number of locals and `end`. Then adds `extra` locals and
    /// initialises them.
    fn open(&mut self, start: &str, extra: u32, end: &str) {
        let padding = if self.rng.one_in(10) { self.rng.within(1..=200) } else { 0 };
        let limit = self.locals.len() as u32 + extra + 2 + padding;
        self.out.directive(format_args!("{start} locals={limit}{end}"));
        for _ in 0..extra {
            let field = field(self.rng);
            self.value(field, 0);
            self.locals.push(field);
            self.out.op(format_args!("{}store {}", prefix(field), self.locals.len()));
        }
    }

    /// Emits a return, with a result expression of at most `depth` levels if the function has a result.
    fn leave(&mut self, depth: u32) {
        match self.function.and_then(|index| self.functions[index].result) {
            Some(field) => {
                self.value(field, depth);
                self.out.op(format_args!("{}return", prefix(field)));
            }
            None => self.out.op("return"),
        }
    }

    /// Returns the number of a random local of this type, if there is one.
    fn local(&mut self, field: Field) -> Option<usize> {
        self.rng.choose(
            (1..).zip(&self.locals).filter(|(_, ty)| **ty == field).map(|(number, _)| number),
        )
    }

    /// Emits `count` random statements, each of which may nest others `depth` levels deep.
    fn statements(&mut self, count: u32, depth: u32) {
        for _ in 0..count {
            self.statement(depth);
        }
    }

    /// Emits one random statement. It is an `if` or a loop only if `depth`, the nesting that is still allowed, is above
    /// 0.
    fn statement(&mut self, depth: u32) {
        match self.rng.below(if depth == 0 { 9 } else { 14 }) {
            0..=2 => self.assignment(),
            3 | 4 => self.report(),
            5 | 6 => {
                let result = self.call(|_| true, 1);
                self.out.op(if matches!(result, Some(Some(_))) { "pop" } else { "nop" });
            }
            7 if self.rng.one_in(4) => self.out.op("sleep_trig"),
            7 => {
                self.value(Int, 0);
                self.out.op("sleep");
            }
            8 => {
                let field = field(self.rng);
                let scratch = self.locals.len() + 1;
                self.value(field, 1);
                self.out.ops(
                    ["store", "load"].map(|verb| format!("{}{verb} {scratch}", prefix(field))),
                );
                self.out.op("pop");
            }
            9..=11 => self.conditional(depth - 1),
            _ => self.counted_loop(depth - 1),
        }
    }

    /// Emits a random expression, and stores it in a local of its type. If there is no such local, the value is popped.
    fn assignment(&mut self) {
        let field = field(self.rng);
        self.value(field, 2);
        match self.local(field).map(|number| format!("{}store {number}", prefix(field))) {
            Some(store) if self.rng.one_in(2) => self.out.op(store),
            Some(store) => self.out.ops(["dup", &store, "pop"]),
            None => self.out.op("pop"),
        }
    }

    /// Emits a `setint` of random values, which makes them visible to the host.
    fn report(&mut self) {
        for (field, depth) in [(Text, 1), (Int, 0), (Int, 2)] {
            self.value(field, depth);
        }
        let target = self.rng.pick(&["mdl", "particle", "ply", "light", "cam"]);
        self.out.op(format_args!("setint_{target}"));
    }

    /// Emits an `if` statement, with an optional `else`. In a function, its first arm may return. `depth` is the
    /// nesting that is allowed inside it.
    fn conditional(&mut self, depth: u32) {
        let otherwise = self.out.new_label();
        let end = self.out.new_label();
        self.truth(1);
        self.out.op(format_args!("{} {otherwise}", self.rng.pick(&["ifeq", "ifeq", "ifne"])));
        self.statement(depth);
        if self.function.is_some() && self.rng.one_in(3) {
            self.leave(1);
        }
        let has_else = self.rng.one_in(2);
        if has_else {
            self.out.op(format_args!("goto {end}"));
        }
        self.out.label(&otherwise);
        if has_else {
            self.statement(depth);
        }
        self.out.label(&end);
    }

    /// Emits a loop that counts a local down, and is tested at its top or at its bottom. `depth` is the nesting that is
    /// still allowed for the statements in its body.
    fn counted_loop(&mut self, depth: u32) {
        let Some(counter) = self.local(Int) else {
            return self.report();
        };
        let top = self.out.new_label();
        let test = self.out.new_label();
        let end = self.out.new_label();
        let load = format!("iload {counter}");
        let store = format!("istore {counter}");
        self.out.ops([&format!("iconst_{}", self.rng.within(1..=5)), &store]);
        let tests_last = self.rng.one_in(3);
        if tests_last {
            self.out.op(format_args!("goto {test}"));
        }
        self.out.label(&top);
        if !tests_last {
            self.out.ops([&load, "iconst_0", &format!("if_icmple {end}")]);
        }
        let count = self.rng.within(1..=2);
        self.statements(count, depth);
        self.out.ops([&load, "iconst_1", "isub", &store]);
        self.out.label(&test);
        if tests_last {
            self.out.ops([&load, "iconst_0", &format!("if_icmpgt {top}")])
        } else {
            self.out.op(format_args!("goto {top}"))
        }
        self.out.label(&end);
    }

    /// Emits a call of a function whose result type satisfies `wanted`, and returns that type. Returns `None` if there
    /// is no such function. Calls mostly go to earlier functions. `depth` limits how deeply each argument is nested.
    fn call(
        &mut self,
        wanted: impl Fn(Option<Field>) -> bool,
        depth: u32,
    ) -> Option<Option<Field>> {
        let end = self.function.filter(|_| !self.rng.one_in(3)).unwrap_or(self.functions.len());
        let index =
            self.rng.choose((0..end).filter(|&index| wanted(self.functions[index].result)))?;
        for field in self.functions[index].parameters.clone() {
            self.value(field, depth);
        }
        self.out.op(format_args!("call f{index}"));
        Some(self.functions[index].result)
    }

    /// Emits an expression of at most `depth` levels that pushes an int or a string, as `field` says.
    fn value(&mut self, field: Field, depth: u32) {
        let Some(depth) = depth.checked_sub(1).filter(|_| !self.rng.one_in(5)) else {
            return self.atom(field);
        };
        let operator = |generator: &mut Self, operands: &[Field], op: &str| {
            for &operand in operands {
                generator.value(operand, depth);
            }
            generator.out.op(op);
        };
        match (field, self.rng.below(12)) {
            (_, 0..=2) if self.call(|result| result == Some(field), depth).is_some() => {}
            (Int, 0..=5) => {
                let op = self.rng.pick(&["iadd", "isub", "imul"]);
                operator(self, &[Int, Int], op);
            }
            (Int, 6 | 7) => {
                self.value(Int, depth);
                if self.rng.one_in(3) {
                    self.atom(Int)
                } else {
                    self.out.op(format_args!("iconst_{}", self.rng.within(1..=5)))
                }
                self.out.op(self.rng.pick(&["idiv", "irem"]));
            }
            (Int, 8) => operator(self, &[Int], "ineg"),
            (Int, 9) => operator(self, &[Text], "cast_stringtoint"),
            (Int, _) => self.truth(depth),
            (Text, 0..=6) => operator(self, &[Text, Text], "aadd"),
            (Text, 7..=10) => operator(self, &[Int], "cast_inttostring"),
            (Text, _) => operator(self, &[Int], "cast_booltostring"),
        }
    }

    /// Emits a push of a local or a constant.
    fn atom(&mut self, field: Field) {
        match (self.local(field).filter(|_| !self.rng.one_in(3)), field, self.rng.int()) {
            (Some(number), ..) => self.out.op(format_args!("{}load {number}", prefix(field))),
            (None, Int, small @ 0..=5) => self.out.op(format_args!("iconst_{small}")),
            (None, Int, int) => self.out.op(format_args!("ldc_int {int}")),
            (None, Text, _) => self.out.op(format_args!("ldc_string {}", Quoted(self.rng.text()))),
        }
    }

    /// Emits a condition: a comparison whose branches push 0 or 1, a short-circuit operation on two conditions, or any
    /// int. `depth` limits how deeply it is nested.
    fn truth(&mut self, depth: u32) {
        let yes = self.out.new_label();
        let end = self.out.new_label();
        let (field, tests): (_, &[_]) = match self.rng.below(8) {
            0 => return self.atom(Int),
            1 | 2 if depth > 0 => {
                self.truth(depth - 1);
                self.out.ops([
                    "dup",
                    &format!("{} {end}", self.rng.pick(&["ifeq", "ifne"])),
                    "pop",
                ]);
                self.truth(depth - 1);
                return self.out.label(&end);
            }
            3 => (Text, &["if_acmpeq", "if_acmpne"]),
            _ => (
                Int,
                &["if_icmpeq", "if_icmpne", "if_icmplt", "if_icmple", "if_icmpgt", "if_icmpge"],
            ),
        };
        self.value(field, depth);
        self.atom(field);
        self.out.ops([
            &format!("{} {yes}", self.rng.pick(tests)),
            "iconst_0",
            &format!("goto {end}"),
        ]);
        self.out.label(&yes);
        self.out.op("iconst_1");
        self.out.label(&end);
    }
}
