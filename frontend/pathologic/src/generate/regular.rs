//! Generates regular programs like those that the game's compiler writes, with every pair of types that an operator
//! accepts.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;

use super::values::{literal, names, types};
use crate::Type;
use crate::guesses::{conversion, overload, result_type};
use crate::opcode::{Form, Meaning, Opcode, Space};

/// The maximum nesting depth of statements.
const MAX_NESTING: u32 = 2;
/// The number of distinct event ids.
const EVENTS: usize = 3;

/// The signature of a function in the program that is being generated.
#[derive(Clone)]
struct Function {
    parameters: Vec<Type>,
    /// The only task that the function runs in, if it is tied to one.
    task: Option<usize>,
}

/// A stack slot or a task variable that can be used as an operand.
#[derive(Clone, Copy)]
struct Variable {
    space: Space,
    /// The index from the bottom of the frame or the task, which stays the same when slots are pushed.
    index: usize,
    ty: Type,
}

/// The state of the generator of random programs that can be compiled. It tracks the type of each slot of the current
/// function, so that it can choose operands that fit.
struct Generator<'a> {
    rng: &'a mut Rng,
    out: Draft,
    globals: Vec<Type>,
    /// Each task's variables. Task N is entered by calling function N.
    tasks: Vec<Vec<Type>>,
    functions: Vec<Function>,
    function: usize,
    /// The types of the current function's parameters, and then of its own slots.
    slots: Vec<Type>,
}

/// Returns the listing of a random regular program: one whose stack heights and types are known statically, so that it
/// can be compiled.
pub(super) fn program(rng: &mut Rng) -> String {
    let mut out = Draft::new("pathologic");
    let globals = [types(rng, 2), vec![Type::Int]].concat();
    for (index, ty) in globals.iter().enumerate() {
        out.directive(format_args!(".global {ty} g{index}"));
    }
    let tasks: Vec<_> = (0..rng.within(1..=3)).map(|_| types(rng, 4)).collect();
    let mut functions = Vec::new();
    for index in 0..tasks.len() + rng.below(5) {
        let task = if index < tasks.len() {
            Some(index)
        } else {
            rng.choose(0..tasks.len()).filter(|_| rng.one_in(2))
        };
        functions.push(Function { parameters: types(rng, if index == 0 { 0 } else { 3 }), task });
    }
    let mut handlers = |out: &mut Draft, directive, task| {
        for (index, function) in functions.iter().enumerate().skip(tasks.len()) {
            if (function.task.is_none() || function.task == task) && rng.one_in(2) {
                let event = rng.below(EVENTS);
                let parameters = names(&function.parameters);
                out.directive(format_args!("{directive} {event} f{index}{parameters}"));
            }
        }
    };
    for (index, variables) in tasks.iter().enumerate() {
        out.directive(format_args!(
            ".task{} params={}",
            names(variables),
            functions[index].parameters.len()
        ));
        handlers(&mut out, ".event", Some(index));
    }
    handlers(&mut out, ".global_event", None);

    let mut generator =
        Generator { rng, out, globals, tasks, functions, function: 0, slots: Vec::new() };
    for function in 0..generator.functions.len() {
        generator.function(function);
    }
    generator.out.finish()
}

impl Generator<'_> {
    /// Emits the function with this index: some locals, a block and a return. Function 0, where the script starts,
    /// usually waits and loops instead of returning.
    fn function(&mut self, function: usize) {
        self.out.label(&format!("f{function}"));
        self.function = function;
        self.slots = self.functions[function].parameters.clone();
        let locals = types(self.rng, 3);
        self.declare(&locals);
        let again = self.out.new_label();
        self.out.label(&again);
        self.block(0);
        if function == 0 && !self.rng.one_in(4) {
            self.out.ops(["Func wait", &format!("Jump {again}")]);
        } else {
            self.ret();
        }
    }

    /// Emits a `Return` that pops the function's own slots, and leaves its parameters to the caller.
    fn ret(&mut self) {
        let own = self.slots.len() - self.functions[self.function].parameters.len();
        self.out.op(format_args!("Return {own}"));
    }

    /// Emits a `PushV` that pushes slots of these types, with default values.
    fn declare(&mut self, types: &[Type]) {
        self.out.op(format_args!("PushV{}", names(types)));
        self.slots.extend(types);
    }

    /// Emits a `Pop` that leaves `height` slots, counting the parameters, if there are more.
    fn pop_to(&mut self, height: usize) {
        if self.slots.len() > height {
            self.out.op(format_args!("Pop {}", self.slots.len() - height));
            self.slots.truncate(height);
        }
    }

    /// Emits the opcode that has this meaning, followed by the text of its operands.
    fn emit(&mut self, meaning: Meaning, operands: impl std::fmt::Display) {
        let opcode = Opcode::all().find(|opcode| opcode.meaning() == meaning);
        self.out.op(format_args!("{} {operands}", opcode.expect("it has an opcode").mnemonic()));
    }

    /// Returns a variable's text as an operand at the current height.
    fn show(&self, variable: Variable) -> String {
        match variable.space {
            Space::Task => format!("t{}", variable.index),
            _ => format!("s{}", self.slots.len() - variable.index),
        }
    }

    /// Returns a variable whose type satisfies `is_wanted`, or occasionally one of any type. It may emit code that
    /// pushes a new slot.
    fn variable(&mut self, is_wanted: impl Fn(Type) -> bool) -> Variable {
        let is_wild = self.rng.one_in(300);
        let is_wanted = |ty| is_wild || is_wanted(ty);
        let variables =
            self.functions[self.function].task.map_or(&[][..], |task| &self.tasks[task]);
        let all = [(Space::Stack, &self.slots[..]), (Space::Task, variables)].into_iter();
        let all = all.flat_map(|(space, types)| {
            types.iter().zip(0..).map(move |(&ty, index)| Variable { space, index, ty })
        });
        let known = self.rng.choose(all.filter(|variable| is_wanted(variable.ty)));
        known.filter(|_| !self.rng.one_in(4)).unwrap_or_else(|| {
            let ty = self
                .rng
                .choose(Type::ALL.into_iter().filter(|&ty| is_wanted(ty)))
                .unwrap_or(Type::Int);
            self.push(ty)
        })
    }

    /// Emits code that pushes a random value of type `ty`, and returns the new slot.
    fn push(&mut self, ty: Type) -> Variable {
        if ty == Type::Object {
            self.out.ops(["PushV object", "Func get s1"]);
        } else {
            let literal = literal(self.rng, ty);
            self.emit(Meaning::PushLiteral(ty), literal);
        }
        self.slots.push(ty);
        Variable { space: Space::Stack, index: self.slots.len() - 1, ty }
    }

    /// Returns a variable that can be assigned a value of type `from`.
    fn destination(&mut self, from: Type) -> Variable {
        let is_exact = self.rng.one_in(2);
        self.variable(|to| {
            to == from || !is_exact && to != Type::Object && conversion(from, to).is_some()
        })
    }

    /// Emits some random statements, and pops the slots that they have pushed. It usually first passes the topmost of
    /// those to the host function `look`, so that wrong values show. `nesting` is the number of enclosing statements.
    fn block(&mut self, nesting: u32) {
        let height = self.slots.len();
        for _ in 0..self.rng.within(1..=if nesting == 0 { 8 } else { 3 }) {
            self.statement(nesting);
        }
        if self.slots.len() > height && !self.rng.one_in(3) {
            let shown = (1..=(self.slots.len() - height).min(4)).map(|depth| format!(" s{depth}"));
            self.out.op(format_args!("Func look{}", shown.collect::<String>()));
        }
        self.pop_to(height);
    }

    /// Emits one random statement. It is an `if` or a loop only if `nesting` is below [`MAX_NESTING`].
    fn statement(&mut self, nesting: u32) {
        match self.rng.below(if nesting < MAX_NESTING { 24 } else { 20 }) {
            0..=6 => self.operate(),
            7..=9 => self.copy(),
            10 => self.component(),
            11 => self.global(),
            12..=14 => self.native(),
            15 => self.ask_for_method(),
            16 => {
                let meaning = self.rng.pick(&[Meaning::Enable, Meaning::Disable]);
                let event = self.rng.below(EVENTS);
                self.emit(meaning, event);
            }
            17..=19 => self.call(),
            20..=22 => self.conditional(nesting + 1),
            _ => self.counted_loop(nesting + 1),
        }
    }

    /// Emits a random operator, with operands whose types it nearly always accepts.
    fn operate(&mut self) {
        let operators = Opcode::all().filter_map(|opcode| match opcode.meaning() {
            Meaning::Operate(operator, form) => Some((operator, form)),
            _ => None,
        });
        let (operator, form) = self.rng.choose(operators).expect("there are some");
        let height = self.slots.len();
        let pairs = Type::ALL.into_iter().flat_map(|a| Type::ALL.map(|b| (a, b)));
        let accepted = pairs.filter(|&(a, b)| {
            (operator.is_binary() || a == b) && overload(operator, a, b).is_some()
        });
        // Pairs of numbers would crowd the others out.
        let rare = accepted.clone().filter(|&(a, _)| a as u32 > Type::Float as u32);
        let pair = self
            .rng
            .choose(rare)
            .filter(|_| self.rng.one_in(2))
            .or_else(|| self.rng.choose(accepted));
        let (left, right) = pair.expect("every operator accepts something");
        let a = self.variable(|ty| ty == left);
        let b = operator.is_binary().then(|| self.variable(|ty| ty == right));
        let result = result_type(operator, a.ty, b.unwrap_or(a).ty);
        self.finish(Meaning::Operate(operator, form), form, &[Some(a), b], result, height);
    }

    /// Emits an operator with the given sources and a result of type `result`. The operator may pop slots above
    /// `height`.
    fn finish(
        &mut self,
        meaning: Meaning,
        form: Form,
        sources: &[Option<Variable>],
        result: Type,
        height: usize,
    ) {
        let to = (form == Form::Stores).then(|| self.destination(result));
        let mut operands: Vec<_> =
            sources.iter().flatten().map(|&source| self.show(source)).collect();
        operands.extend(to.map(|to| format!("-> {}", self.show(to))));
        let pops = self.rng.below(self.slots.len() - height + 1);
        self.emit(meaning, format_args!("{} pop={pops}", operands.join(" ")));
        self.slots.truncate(self.slots.len() - pops);
        if to.is_none() {
            self.slots.push(result);
        }
    }

    /// Emits a `FuncExist`, which tests whether an object has a method with some name and number of arguments.
    fn ask_for_method(&mut self) {
        let form = self.rng.pick(&[Form::Pushes, Form::Stores]);
        let height = self.slots.len();
        let sources = [Type::Object, Type::String, Type::Int]
            .map(|wanted| Some(self.variable(|ty| ty == wanted)));
        self.finish(Meaning::HasMethod(form), form, &sources, Type::Bool, height);
    }

    /// Emits a random move, a store of a literal or of null, or a push of a variable's copy.
    fn copy(&mut self) {
        let from = self.variable(|_| true);
        let to = self.destination(from.ty);
        let source = self.show(from);
        let target = self.show(to);
        match self.rng.below(3) {
            0 => {
                self.emit(Meaning::Move(from.space, to.space), format_args!("{source} -> {target}"))
            }
            1 if from.ty != Type::Object => {
                let literal = literal(self.rng, from.ty);
                self.emit(Meaning::Set(to.space, from.ty), format_args!("{literal} -> {target}"));
            }
            1 if self.rng.one_in(2) => {
                self.emit(Meaning::SetNull(from.space), format_args!("-> {source}"))
            }
            1 => {
                let truth = self.rng.one_in(8);
                self.emit(
                    Meaning::Set(from.space, Type::Bool),
                    format_args!("{truth} -> {source}"),
                );
            }
            _ => {
                self.emit(Meaning::Push(from.space), source);
                self.slots.push(from.ty);
            }
        }
    }

    /// Emits a random read or write of one component of a vector.
    fn component(&mut self) {
        let vector = self.variable(|ty| ty == Type::Vector);
        let component = self.rng.below(3);
        if self.rng.one_in(2) {
            self.emit(Meaning::PushComponent, format_args!("{component} {}", self.show(vector)));
            return self.slots.push(Type::Float);
        }
        let ty = self.rng.pick(&[Type::Float, Type::Int, Type::Bool]);
        let pops = self.rng.below(2);
        self.push(ty);
        self.emit(
            Meaning::SetComponent,
            format_args!("{component} -> {} pop={pops}", self.show(vector)),
        );
        self.slots.truncate(self.slots.len() - pops);
    }

    /// Emits a random read or write of a global.
    fn global(&mut self) {
        let global = self.rng.below(self.globals.len());
        let ty = self.globals[global];
        if self.rng.one_in(2) {
            self.emit(Meaning::PushGlobal, global);
            return self.slots.push(ty);
        }
        let from = self.variable(|from| conversion(from, ty).is_some());
        let pops = self.rng.below(2);
        self.emit(Meaning::Push(from.space), self.show(from));
        self.emit(Meaning::SetGlobal, format_args!("{global} pop={pops}"));
        if pops == 0 {
            self.slots.push(from.ty);
        }
    }

    /// Emits a call of one of the random host's functions, as an import or as a method, with up to three arguments.
    fn native(&mut self) {
        let receiver = self.rng.one_in(5).then(|| self.variable(|ty| ty == Type::Object));
        let arguments: Vec<_> = (0..self.rng.below(4)).map(|_| self.variable(|_| true)).collect();
        let operands: Vec<_> =
            receiver.iter().chain(&arguments).map(|&operand| self.show(operand)).collect();
        let meaning = receiver.map_or(Meaning::Import, |receiver| Meaning::Method(receiver.space));
        let name = self.rng.pick(&["get", "look", "wait"]);
        self.emit(meaning, format_args!("{name} {}", operands.join(" ")));
    }

    /// Emits a call of a random function, after pushing and filling its parameters. A task's first function is called
    /// between `TaskCall` and `TaskReturn`. Emits nothing if there is no function to choose, or if the chosen one
    /// belongs to another task.
    fn call(&mut self) {
        // Mostly a later function, since unbounded recursion only overflows the stack.
        let first = if self.rng.one_in(10) { 0 } else { self.function + 1 };
        let Some(index) = self.rng.choose(first..self.functions.len()) else {
            return;
        };
        let callee = self.functions[index].clone();
        let enters = index < self.tasks.len();
        if !enters && callee.task.is_some() && callee.task != self.functions[self.function].task {
            return;
        }
        let base = self.slots.len();
        self.declare(&callee.parameters);
        for (index, &ty) in (base..).zip(&callee.parameters) {
            let height = self.slots.len();
            let to = Variable { space: Space::Stack, index, ty };
            let from = self.variable(|from| from == ty);
            self.emit(
                Meaning::Move(from.space, to.space),
                format_args!("{} -> {}", self.show(from), self.show(to)),
            );
            self.pop_to(height);
        }
        if enters {
            self.out.op(format_args!("TaskCall {index}"));
        }
        self.out.op(format_args!("Call f{index}"));
        if enters {
            self.out.op("TaskReturn");
        }
    }

    /// Emits an `if` statement, with an optional `else`. `nesting` is the number of statements that enclose its body,
    /// including this one.
    fn conditional(&mut self, nesting: u32) {
        let otherwise = self.out.new_label();
        let end = self.out.new_label();
        let test = self.variable(|ty| ty != Type::Vector);
        let condition = self.rng.one_in(2);
        self.emit(Meaning::Push(test.space), self.show(test));
        self.out.op(format_args!("JumpB {otherwise} s1 if={condition} pop=1"));
        self.block(nesting);
        if self.rng.one_in(6) {
            self.ret()
        } else {
            self.out.op(format_args!("Jump {end}"))
        }
        self.out.label(&otherwise);
        if self.rng.one_in(2) {
            self.block(nesting);
        }
        self.out.label(&end);
    }

    /// Emits a loop that counts down. `nesting` is the number of statements that enclose its body, including this one.
    fn counted_loop(&mut self, nesting: u32) {
        let again = self.out.new_label();
        self.out.op(format_args!("PushI {}", self.rng.pick(&[2, 3, 5, 20])));
        self.slots.push(Type::Int);
        self.out.label(&again);
        self.block(nesting);
        self.out.ops([
            "PushI 1",
            "Sub2 s2 s1 -> s2",
            "GE s2 s1 pop=1",
            &format!("JumpB {again} s1 if=true pop=1"),
        ]);
    }
}
