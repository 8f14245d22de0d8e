//! Programs that get hot and then change their behaviour, so that code with feedback misses and is compiled again.

use super::expressions::{KINDS, Kind, Writer};

impl Writer<'_> {
    /// Writes a loop in `f0` that calls the small functions `f1` and `f2`. Each of them takes one int.
    pub(super) fn hot_program(&mut self) {
        self.functions = vec![Vec::new(), vec![Kind::Int], vec![Kind::Int]];
        self.out.directive(".function f0 params=0");
        self.declare_locals("");
        for kind in [Kind::Int, Kind::Array, Kind::Float, Kind::String] {
            self.literal(kind);
            self.set_local(kind.name());
        }
        self.new_struct();
        self.op("GetFunction f1 0");
        self.set_local("f");
        self.hot_loop();
        self.op("End");

        for function in [1, 2] {
            self.function = function;
            self.out.directive(format_args!(".function f{function} params=1"));
            self.declare_locals("");
            if self.rng.one_in(3) {
                self.statement(0, None);
            }
            self.out.ops(["EvalLocalVariableCached n", &format!("GetByte {function}")]);
            self.one_of(&["Plus", "Multiply", "Minus"]);
            self.op("Return");
        }
    }

    /// Writes a loop of 12 to 30 rounds, in which some types or callees change after type feedback has been collected.
    fn hot_loop(&mut self) {
        let top = self.out.new_label();
        let end = self.out.new_label();
        let rounds = self.rng.within(12..=30);
        let has_pair = self.rng.one_in(2);
        let pair_kind = self.rng.one_in(3).then(|| self.rng.pick(&KINDS[..6]));
        if has_pair {
            self.make_pair(pair_kind);
        }
        self.op("GetZero");
        self.set_local("i");
        self.out.label(&top);
        self.out.ops(["EvalLocalVariableCached i", &format!("GetByte {rounds}"), "LessThan"]);
        self.op(format_args!("JumpOnFalse {end}"));
        if has_pair {
            self.use_pair(pair_kind);
        }
        // Only a short loop gets hot within a small budget.
        if !has_pair || self.rng.one_in(3) {
            self.loop_body(rounds);
        }
        self.out.ops(["EvalLocalVariableRefCached i", "Inc", &format!("Jump {top}")]);
        self.out.label(&end);
    }

    /// Writes some statements that run in every round of the loop, and some that run in only one and break its
    /// feedback.
    fn loop_body(&mut self, rounds: u32) {
        for _ in 0..self.rng.within(1..=4) {
            self.repeated_statement();
        }
        for _ in 0..self.rng.within(1..=2) {
            let unchanged = self.out.new_label();
            let round = self.rng.within(6..=rounds);
            self.out.ops(["EvalLocalVariableCached i", &format!("GetByte {round}"), "Equal"]);
            self.op(format_args!("JumpOnFalse {unchanged}"));
            self.change();
            self.out.label(&unchanged);
        }
    }

    /// Writes code that makes `u` an array of two values. The first is of the given kind; for `None`, both are function
    /// pointers.
    fn make_pair(&mut self, kind: Option<Kind>) {
        for index in [0, 1] {
            match kind {
                None => self.op(format_args!("GetFunction f{} 0", index + 1)),
                Some(kind) if index == 0 => self.literal(kind),
                Some(_) => self.any(0),
            }
            self.out.ops([&format!("GetByte {index}"), "EvalLocalVariableRefCached u"]);
            self.out.ops(["EvalArrayRef", "SetVariableField"]);
        }
    }

    /// Uses the first value of the pair in `u`, and from some round on the second. No new instruction is reached then,
    /// so only a guard on the value can notice. A value of a kind goes to that kind's local, and a pointer is called.
    fn use_pair(&mut self, kind: Option<Kind>) {
        let round = &format!("GetByte {}", self.rng.within(4..=10));
        let counter = "EvalLocalVariableCached i";
        let pair = "EvalLocalVariableCached u";
        let read = [counter, round, "GreaterThan", pair, "EvalArray"];
        if let Some(kind) = kind {
            self.out.ops(read);
            self.set_local(kind.name());
        } else {
            self.show_call(&[&read[..], &["ScriptFunctionCallPointer 1"]].concat());
        }
    }

    /// Writes code that shows the host the result of a call with the argument `n`.
    fn show_call(&mut self, call: &[&str]) {
        self.show(&[&["PreScriptCall", "EvalLocalVariableCached n"], call].concat());
    }

    /// Writes code that stores a new struct in the local `o`.
    fn new_struct(&mut self) {
        self.builtin(&["spawnstruct"], &[], 0);
        self.set_local("o");
    }

    /// Writes code that shows the host what some instructions push.
    fn show(&mut self, instructions: &[&str]) {
        self.op("PreScriptCall");
        self.out.ops(instructions);
        self.out.ops(["ScriptFunctionCall look 1", "DecTop"]);
    }

    /// Writes something that the loop does in every round.
    fn repeated_statement(&mut self) {
        let name = self.rng.pick(&KINDS[..6]).name();
        let value = &format!("EvalLocalVariableCached {name}");
        let object = "EvalLocalVariableCached o";
        let array = "EvalLocalVariableCached a";
        let array_ref = "EvalLocalVariableRefCached a";
        let read_field = [object, "CastFieldObject", &format!("EvalFieldVariable {name}")];
        match self.rng.below(8) {
            0 | 1 => {
                let call = if self.rng.one_in(3) {
                    &["ScriptFunctionCall f1 1"][..]
                } else {
                    &["EvalLocalVariableCached f", "ScriptFunctionCallPointer 1"]
                };
                self.show_call(call);
            }
            2 => {
                if !self.rng.one_in(3) {
                    self.new_struct();
                }
                self.out.ops([value, object, "CastFieldObject"]);
                self.out.ops([&format!("EvalFieldVariableRef {name}"), "SetVariableField"]);
                self.show(&read_field);
            }
            3 => self.show(&read_field),
            4 => {
                self.out.ops([
                    value,
                    array,
                    "SizeOf",
                    array_ref,
                    "EvalArrayRef",
                    "SetVariableField",
                ]);
                self.show(&[array]);
            }
            5 => {
                self.out.ops([array, "SizeOf", "GetByte 1", "Minus", array_ref, "ClearArray"]);
                self.show(&[array]);
            }
            _ => self.statement(0, None),
        }
    }

    /// Writes something that invalidates the type feedback gathered so far.
    fn change(&mut self) {
        match self.rng.below(6) {
            0 | 1 => {
                self.op("GetFunction f2 0");
                self.set_local("f");
            }
            2 => {
                self.out.ops(["PreScriptCall", "GetFunction f2 0", "GetFunction f1 0"]);
                self.out.ops(["ScriptFunctionCall replacefunc 2", "DecTop"]);
            }
            3 => {
                self.builtin(&["spawn"], &[], 0);
                self.set_local("o");
            }
            _ => {
                self.any(0);
                let name = self.rng.pick(&KINDS[..6]).name();
                self.set_local(name);
            }
        }
    }
}
