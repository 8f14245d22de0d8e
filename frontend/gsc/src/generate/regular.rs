//! Functions and statements as a compiler writes them.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;

use super::expressions::{EVENTS, KINDS, Kind, Writer};

/// Returns the listing of a random program that resembles a compiler's output.
pub(super) fn program(rng: &mut Rng) -> String {
    let parameters = |rng: &mut Rng| KINDS[..rng.below(4)].to_vec();
    let functions = (0..rng.within(1..=4)).map(|_| parameters(rng)).collect();
    let wrong_type_one_in = rng.pick(&[6, 25, 25, 200]);
    let mut writer =
        Writer { rng, out: Draft::new("gsc"), functions, function: 0, wrong_type_one_in };
    if writer.rng.one_in(8) {
        writer.hot_program();
        return writer.out.finish();
    }
    for function in 0..writer.functions.len() {
        writer.function = function;
        writer.body();
    }
    // The builtin of this name comes first, so no call may reach this function.
    if writer.rng.one_in(8) {
        writer.out.directive(".function vectorcross params=4");
        writer.out.ops(["CheckClearParams", "GetByte 9", "Return"]);
    }
    writer.out.finish()
}

impl Writer<'_> {
    /// Writes the function with the index `self.function`: its directive, its prologue, random statements and a return.
    fn body(&mut self) {
        let parameters = self.functions[self.function].len();
        self.out.directive(format_args!(".function f{} params={parameters}", self.function));
        if parameters == 0 && self.rng.one_in(5) {
            return self.out.ops(["CheckClearParams", "GetSelf", "Return"]);
        }
        // Clearing many locals counts as work.
        let unused = if self.rng.one_in(16) { " unused".repeat(24) } else { String::new() };
        self.declare_locals(&unused);
        if parameters > 0 && self.rng.one_in(6) {
            return self.recursion(parameters);
        }
        for &kind in &KINDS[parameters..6] {
            if !self.rng.one_in(4) {
                self.literal(kind);
                self.set_local(kind.name());
            }
        }
        self.statements(2, None);
        self.statements(2, None);
        self.look();
        self.leave();
    }

    /// Writes a prologue with a local for each kind, those that loops use, and then `others`.
    pub(super) fn declare_locals(&mut self, others: &str) {
        let kinds = KINDS.map(Kind::name).join(" ");
        self.op(format_args!("SafeCreateLocalVariables {kinds} b i k{others}"));
    }

    /// Writes a recursive body that is small enough to be inlined into itself. `parameters` is the number of parameters
    /// that the function has.
    fn recursion(&mut self, parameters: usize) {
        let bottom = self.out.new_label();
        self.out.ops(["EvalLocalVariableCached n", "GetZero", "GreaterThan"]);
        self.op(format_args!("JumpOnFalse {bottom}"));
        self.op("PreScriptCall");
        let arguments = self.rng.within(1..=parameters as u32) as usize;
        for &kind in KINDS[1..arguments].iter().rev() {
            self.expression(kind, 0);
        }
        self.out.ops(["EvalLocalVariableCached n", "GetByte 1", "Minus"]);
        self.out.op(format_args!("ScriptFunctionCall f{} {arguments}", self.function));
        self.set_local("n");
        self.out.label(&bottom);
        self.statement(0, None);
        self.leave();
    }

    /// Writes code that pops the top operand into the local `name`.
    pub(super) fn set_local(&mut self, name: &str) {
        self.out.ops([&format!("EvalLocalVariableRefCached {name}"), "SetVariableField"]);
    }

    /// Writes a return, usually with a value.
    fn leave(&mut self) {
        if self.rng.one_in(4) {
            return self.op("End");
        }
        let kind = self.rng.pick(&[Kind::Int, Kind::Int, Kind::Int, Kind::Array, Kind::Vector]);
        self.expression(kind, 1);
        self.op("Return");
    }

    /// Writes a call of the builtin `look`, which shows the host some random values.
    fn look(&mut self) {
        let kinds: Vec<_> =
            (0..self.rng.within(1..=3)).map(|_| self.rng.pick(&KINDS[..6])).collect();
        self.builtin(&["look"], &kinds, 3 - kinds.len() as u32);
        self.op("DecTop");
    }

    /// Writes a few statements, nested up to `depth` deep. `exit` is the label that a `break` goes to.
    fn statements(&mut self, depth: u32, exit: Option<&str>) {
        for _ in 0..self.rng.within(1..=3) {
            self.statement(depth, exit);
        }
    }

    /// Writes one random statement. It can contain others only if `depth` is above 0. `exit` is the label that a
    /// `break` goes to.
    pub(super) fn statement(&mut self, depth: u32, exit: Option<&str>) {
        match self.rng.below(if depth == 0 { 20 } else { 29 }) {
            0..=6 => self.assignment(),
            7 | 8 => self.look(),
            9..=11 => {
                let is_thread = self.rng.one_in(2);
                self.call(is_thread, 1);
                self.op("DecTop");
            }
            12..=16 => self.event(),
            17 | 18 => self.effect(),
            19 => self.op("Nop"),
            20..=22 => self.conditional(depth - 1, exit),
            23..=25 => self.counted_loop(depth - 1),
            26 | 27 => self.each(depth - 1),
            _ => self.switch(depth - 1),
        }
    }

    /// Writes a store, an increment, a decrement or a removal, on a local, a field or an element up to two keys deep.
    fn assignment(&mut self) {
        let kind = self.rng.pick(&[&KINDS[..], &[Kind::Int, Kind::Array]].concat());
        let keys = self.rng.pick(&[0, 0, 0, 1, 1, 2]);
        let last = match self.rng.below(10) {
            0 | 1 if kind == Kind::Int => self.rng.pick(&["Inc", "Dec"]),
            2 if keys > 0 => "ClearArray",
            3 if keys == 0 && self.rng.one_in(2) => {
                self.select(1);
                return self.op(format_args!("ClearFieldVariable {}", kind.name()));
            }
            _ => "SetVariableField",
        };
        if last == "SetVariableField" {
            self.expression(kind, 2);
        }
        for _ in 0..keys {
            self.key(1);
        }
        let name = self.variable(if keys > 0 { Kind::Array } else { kind });
        match self.rng.below(9) {
            0 if keys > 0 => self.op("GetGameRef"),
            0..=4 => self.op(format_args!("EvalLocalVariableRefCached {name}")),
            _ => {
                self.select(1);
                let name = if self.rng.one_in(12) { "origin" } else { name };
                self.op(format_args!("EvalFieldVariableRef {name}"));
            }
        }
        self.out.ops((usize::from(last == "ClearArray")..keys).map(|_| "EvalArrayRef"));
        self.op(last);
    }

    /// Writes a call of a builtin that has a side effect.
    fn effect(&mut self) {
        match self.rng.below(8) {
            0 | 1 => self.builtin(&["arrayinsert"], &[Kind::Array, Kind::Int, Kind::Int], 0),
            2 | 3 => self.builtin(
                &["arrayremoveindex", "arrayremovevalue"],
                &[Kind::Array, Kind::Int],
                0,
            ),
            4 => {
                let names = [
                    "setdvar",
                    "setdvarint",
                    "setdvarfloat",
                    "setdvarbool",
                    "println",
                    "resettimeout",
                ];
                let value = self.rng.pick(&[Kind::Vector, Kind::Int, Kind::Float, Kind::Other]);
                self.builtin(&names, &[Kind::String, value], 0);
            }
            5 if self.rng.one_in(4) => self.builtin(&["replacefunc"], &[Kind::Function; 2], 0),
            5 => {
                let [new, old] = [(); 2]
                    .map(|()| format!("GetFunction f{} 0", self.rng.below(self.functions.len())));
                self.out.ops([
                    "PreScriptCall",
                    &new,
                    &old,
                    "ScriptFunctionCall replacefunc 2",
                    "DecTop",
                ]);
                if self.rng.one_in(2) {
                    self.out.ops([
                        "PreScriptCall",
                        &old,
                        "ScriptFunctionCall disabledetouronce 1",
                        "DecTop",
                    ]);
                }
                if self.rng.one_in(2) {
                    self.out.ops([
                        "PreScriptCall",
                        "GetZero",
                        &old,
                        "ScriptFunctionCallPointer 1",
                        "DecTop",
                    ]);
                }
                self.call(false, 0);
            }
            6 => {
                self.builtin(&["spawn"], &[], 0);
                self.set_local("o");
                self.out.ops([
                    "PreScriptCall",
                    "EvalLocalVariableCached o",
                    "ScriptMethodCall delete 0",
                    "DecTop",
                ]);
                self.out.ops([
                    "PreScriptCall",
                    "EvalLocalVariableCached o",
                    "IsDefined",
                    "ScriptFunctionCall look 1",
                ]);
            }
            _ => {
                self.op("PreScriptCall");
                self.expression(Kind::Object, 0);
                self.one_of(&["ScriptMethodCall delete 0", "ScriptMethodCall look 0"]);
            }
        }
        self.op("DecTop");
    }

    /// Writes code that pushes an event's name and an object, followed by `instruction`, which uses them.
    fn event_on_object(&mut self, instruction: &str) {
        if self.rng.one_in(8) {
            self.expression(Kind::String, 1)
        } else {
            self.out.op(format_args!("GetString {}", self.rng.pick(&EVENTS)))
        }
        self.expression(Kind::Object, 0);
        self.op(instruction);
    }

    /// Writes a random `wait`, `waittillframeend`, `waittill`, `waittillmatch`, `endon` or `notify`.
    fn event(&mut self) {
        match self.rng.below(12) {
            0..=2 => {
                if self.rng.one_in(8) {
                    self.any(0)
                } else {
                    self.one_of(&["GetZero", "GetFloat 0.05", "GetFloat 0.05", "GetFloat 0.1"])
                }
                self.one_of(&["Wait", "Wait", "RealWait"]);
            }
            3 => self.op("WaitTillFrameEnd"),
            4 | 5 => {
                self.event_on_object("WaitTill");
                for kind in &KINDS[..self.rng.below(4)] {
                    self.one_of(&[
                        &format!("SafeSetWaittillVariableFieldCached {}", kind.name()),
                        "SafeSetWaittillVariableFieldCached u",
                        "SafeDecTop",
                    ]);
                }
                self.op("ClearParams");
            }
            6 => {
                let values = self.rng.below(2);
                for _ in 0..values {
                    self.expression(Kind::Int, 0);
                }
                self.event_on_object(&format!("WaitTillMatch {values}"));
                self.op("ClearParams");
            }
            7 | 8 => self.event_on_object("EndOn"),
            _ => {
                self.op("VoidCodePos");
                for &kind in KINDS[..self.rng.below(4)].iter().rev() {
                    self.expression(kind, 0);
                }
                self.event_on_object("Notify");
            }
        }
    }

    /// Writes an `if` or a developer block, sometimes with an `else`. Its first branch may return, or break to the
    /// label `exit`. `depth` is the nesting that is still allowed for the statements in its branches.
    fn conditional(&mut self, depth: u32, exit: Option<&str>) {
        let otherwise = self.out.new_label();
        let end = self.out.new_label();
        let jump = self.rng.pick(&[
            "JumpOnFalse",
            "JumpOnFalse",
            "JumpOnFalse",
            "JumpOnTrue",
            "DevblockBegin",
        ]);
        if jump != "DevblockBegin" {
            self.expression(Kind::Int, 2);
        }
        self.op(format_args!("{jump} {otherwise}"));
        self.statements(depth, exit);
        match self.rng.below(8) {
            0 => self.leave(),
            1 => self.op(format_args!("Jump {}", exit.unwrap_or(&end))),
            _ => self.op(format_args!("Jump {end}")),
        }
        self.out.label(&otherwise);
        if self.rng.one_in(2) {
            self.statement(depth, exit);
        }
        self.out.label(&end);
    }

    /// Writes a loop that counts the local `i` up from 0, with its test at the top or at the bottom. `depth` is the
    /// nesting that is still allowed for the statements in its body.
    fn counted_loop(&mut self, depth: u32) {
        let top = self.out.new_label();
        let end = self.out.new_label();
        let tests_first = !self.rng.one_in(4);
        let test = [
            "EvalLocalVariableCached i".into(),
            format!("GetByte {}", self.rng.within(2..=6)),
            "LessThan".into(),
        ];
        self.op("GetZero");
        self.set_local("i");
        self.out.label(&top);
        if tests_first {
            self.out.ops(&test);
            self.op(format_args!("JumpOnFalse {end}"));
        }
        if self.rng.one_in(3) {
            self.out.ops([
                "EvalLocalVariableCached i",
                "EvalLocalVariableRefCached n",
                "SetVariableField",
            ]);
        }
        self.statements(depth, Some(&end));
        self.out.ops(["EvalLocalVariableRefCached i", "Inc"]);
        if tests_first {
            self.out.op(format_args!("{} {top}", self.rng.pick(&["Jump", "Jump", "JumpBack"])))
        } else {
            if self.rng.one_in(4) {
                self.expression(Kind::Float, 1)
            } else {
                self.out.ops(&test)
            }
            self.op(format_args!("JumpOnTrue {top}"));
        }
        self.out.label(&end);
    }

    /// Writes a `foreach` loop over an array. `depth` is the nesting that is still allowed for the statements in its
    /// body.
    fn each(&mut self, depth: u32) {
        let top = self.out.new_label();
        let end = self.out.new_label();
        let with_key =
            |instruction| ["EvalLocalVariableCached k", "EvalLocalVariableCached b", instruction];
        self.expression(Kind::Array, 1);
        self.set_local("b");
        self.out.ops(["EvalLocalVariableCached b", "FirstArrayKey"]);
        self.set_local("k");
        self.out.label(&top);
        self.out.ops(["EvalLocalVariableCached k", "IsDefined", &format!("JumpOnFalse {end}")]);
        self.out.ops(with_key("EvalArray"));
        self.set_local("n");
        self.statements(depth, Some(&end));
        self.out.ops(with_key("NextArrayKey"));
        self.set_local("k");
        self.op(format_args!("Jump {top}"));
        self.out.label(&end);
    }

    /// Writes a `switch` on an int or a string, whose cases may fall through. `depth` is the nesting that is still
    /// allowed for the statements in its cases.
    fn switch(&mut self, depth: u32) {
        let table = self.out.new_label();
        let end = self.out.new_label();
        let kind = self.rng.pick(&[Kind::Int, Kind::String]);
        self.expression(kind, 1);
        self.op(format_args!("Switch {table}"));
        let mut cases = Vec::new();
        for index in 0..self.rng.within(1..=3) {
            let label = self.out.new_label();
            let int = self.rng.pick(&[0, 1, 2, -1, -8_290_307]);
            cases.push(match kind {
                _ if index == 2 => format!("default {label}"),
                Kind::Int => format!("{int} {label}"),
                _ => format!("\"{}\" {label}", self.rng.pick(&EVENTS)),
            });
            self.out.label(&label);
            self.statement(depth, Some(&end));
            if self.rng.one_in(2) {
                self.op(format_args!("Jump {end}"));
            }
        }
        // Searching a long table counts as work.
        if self.rng.one_in(6) {
            cases.splice(0..0, (3..20).map(|int| format!("{int} {end}")));
        }
        self.op("EndSwitch");
        self.out.label(&table);
        self.op(format_args!(".table {}", cases.join(", ")));
        self.out.label(&end);
    }
}
