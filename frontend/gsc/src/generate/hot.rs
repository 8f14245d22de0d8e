//! Programs that get hot and then change their ways, so that code with feedback misses and is compiled again.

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

    fn hot_loop(&mut self) {
        let (top, rounds) = (self.out.new_label(), self.rng.within(12..=30));
        self.op("GetZero");
        self.set_local("i");
        self.out.label(&top);
        for _ in 0..self.rng.within(1..=4) {
            self.habit();
        }
        for _ in 0..self.rng.within(1..=2) {
            let (unchanged, round) = (self.out.new_label(), self.rng.within(6..=rounds));
            self.out.ops(["EvalLocalVariableCached i", &format!("GetByte {round}"), "Equal"]);
            self.op(format_args!("JumpOnFalse {unchanged}"));
            self.change();
            self.out.label(&unchanged);
        }
        self.out.ops(["EvalLocalVariableRefCached i", "Inc", "EvalLocalVariableCached i"]);
        self.out.ops([&format!("GetByte {rounds}"), "LessThan", &format!("JumpOnTrue {top}")]);
    }

    fn new_struct(&mut self) {
        self.builtin(&["spawnstruct"], &[], 0);
        self.set_local("o");
    }

    /// Shows the host what some instructions push.
    fn show(&mut self, instructions: &[&str]) {
        self.op("PreScriptCall");
        self.out.ops(instructions);
        self.out.ops(["ScriptFunctionCall look 1", "DecTop"]);
    }

    /// Writes something that the loop does in every round.
    fn habit(&mut self) {
        let name = self.rng.pick(&KINDS[..6]).name();
        let (value, object) =
            (&format!("EvalLocalVariableCached {name}"), "EvalLocalVariableCached o");
        let (array, array_ref) = ("EvalLocalVariableCached a", "EvalLocalVariableRefCached a");
        let read_field = [object, "CastFieldObject", &format!("EvalFieldVariable {name}")];
        match self.rng.below(8) {
            0 | 1 => {
                let call = match self.rng.one_in(3) {
                    true => &["ScriptFunctionCall f1 1"][..],
                    false => &["EvalLocalVariableCached f", "ScriptFunctionCallPointer 1"],
                };
                self.show(&[&["PreScriptCall", "EvalLocalVariableCached n"], call].concat());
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

    /// Writes something that makes the code's guesses wrong.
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
