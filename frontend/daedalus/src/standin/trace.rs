//! Writes the stand-in's trace, or hashes it into a digest.

use std::fmt::{self, Display, Write};

use scriptlift_common::ScriptLocation;
use scriptlift_common::standin::{Output, Printer, Sink};
use scriptlift_runtime::{Escaped, HostError};

use super::Game;
use super::show::{assignment, elements, invocation, members, put, read, show};
use crate::{Call, Fault, Object, Store, Symbol, Value, Variable};

/// A running 32-bit FNV-1a hash.
#[derive(Clone, Copy)]
struct Hash(u32);

impl Default for Hash {
    fn default() -> Self {
        Self(2_166_136_261)
    }
}

impl Write for Hash {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        for byte in text.bytes() {
            self.0 = (self.0 ^ u32::from(byte)).wrapping_mul(16_777_619);
        }
        Ok(())
    }
}

impl Hash {
    /// Hashes `line`, followed by a line break.
    fn line(&mut self, line: impl Display) {
        writeln!(self, "{line}").expect("hashing cannot fail");
    }
}

/// The destination of the trace's lines, which prints, hashes or drops them as `output` says.
pub(super) struct Tracer {
    pub(super) printer: Printer,
    pub(super) output: Output,
    /// The number of calls of externals in all runs so far.
    pub(super) all_externals: u64,
    /// The hash of the current run's lines, except those about locals.
    hash: Hash,
    /// The hash of the current run's lines about locals.
    locals: Hash,
    /// The location of the current run's body. A comparison of engines appends it to lines that have no location.
    body_location: String,
}

impl Tracer {
    /// Creates a tracer that writes the kind of trace that `output` names to `sink`.
    pub(super) fn new(output: Output, sink: Sink) -> Self {
        Self {
            printer: Printer::new(sink),
            output,
            all_externals: 0,
            hash: Hash::default(),
            locals: Hash::default(),
            body_location: String::new(),
        }
    }

    /// Prints, hashes or drops one line of the trace, depending on the kind of output. For a comparison of engines, a
    /// line without a location gets that of the function that the host has called.
    fn line(&mut self, line: impl Display) {
        match self.output {
            Output::Plain => {}
            Output::Digest => self.hash.line(line),
            Output::Trace => self.printer.line(format_args!("{line}")),
            Output::Contract => {
                let line = line.to_string();
                let place = if line.contains("\tin ") { "" } else { &self.body_location };
                self.printer.line(format_args!("{line}{place}"));
            }
        }
    }

    /// Marks where a comparison of engines must end.
    pub(super) fn heap_limit_met(&mut self) {
        self.printer.heap_limit_met(self.output);
    }

    /// Traces a fault after which the script continues.
    pub(super) fn passed_over(&mut self, fault: &Fault) {
        self.fault("fault", fault);
    }

    /// Traces a fault as `VERB KIND POSITION`. For a comparison of engines, the line also has the cause and the stack
    /// trace.
    fn fault(&mut self, verb: &str, fault: &Fault) {
        let kind = fault.kind();
        let position = fault.position().map_or("result".into(), |at| at.to_string());
        match self.output {
            Output::Contract => {
                let cause = fault.explanation().unwrap_or_default();
                let place = ScriptLocation(None, fault.trace());
                self.line(format_args!("{verb} {kind} {position}: {cause}{place}"));
            }
            _ => self.line(format_args!("{verb} {kind} {position}")),
        }
    }
}

/// Returns whether a variable is a local or a parameter, which shows as a dot in its name.
fn is_local(store: &Store<Game>, symbol: Symbol) -> bool {
    store.program().info(symbol).name().contains(&b'.')
}

/// Traces the call of an external that is in progress, with its result.
pub(super) fn external(call: &mut Call<Game>, result: &Value) -> Result<(), HostError> {
    let mut line = invocation(call, "ext", call.function(), &call.arguments().collect::<Vec<_>>());
    if result.ty().is_some() {
        line += &format!(" -> {}", show(call, result));
    }
    if call.data().tracer.output == Output::Contract {
        line += &ScriptLocation(Some(call.stats().instructions), &call.stack_trace()).to_string();
    }
    call.data_mut().tracer.line(line);
    call.data().tracer.printer.stop_if_failed()
}

/// Ends a phase of the trace by printing the phase's `number`, and a hash of the globals and of the members of
/// `objects`. Does nothing if the output is plain.
pub(super) fn phase(store: &mut Store<Game>, number: u32, objects: &[Object]) {
    if store.data().tracer.output == Output::Plain {
        return;
    }
    let mut hash = Hash::default();
    let globals = store
        .program()
        .symbols()
        .filter(|info| !info.is_member() && !is_local(store, info.symbol()));
    for variable in globals.flat_map(|info| elements(store, info.symbol().into())) {
        hash.line(format_args!("set {}", assignment(store, variable)));
    }
    for &object in objects {
        for member in members(store, object) {
            hash.line(put(store, object, member));
        }
    }
    store.data_mut().tracer.printer.line(format_args!("phase {number} {:08x}", hash.0));
}

/// Prints a call's result, unless it is void or the output is a trace or a digest.
pub(super) fn print_result(store: &mut Store<Game>, result: &Value) {
    if store.data().tracer.output == Output::Plain && result.ty().is_some() {
        let text = show(store, result).to_string();
        store.data_mut().tracer.printer.line(format_args!("{text}"));
    }
}

/// The state before a run, against which its changes are traced.
pub(super) struct RunTrace {
    symbol: Symbol,
    instructions: u64,
    externals: u64,
    members: Vec<(Object, Variable, Value)>,
}

impl RunTrace {
    /// Traces the start of a run, and remembers the variables and the members of `objects`. Returns `None` if nothing
    /// is traced.
    pub(super) fn begin(
        store: &mut Store<Game>,
        verb: &str,
        symbol: Symbol,
        arguments: &[Value],
        objects: &[Object],
    ) -> Option<Self> {
        if store.data().tracer.output == Output::Plain {
            return None;
        }
        let line = invocation(store, verb, symbol, arguments);
        let body = store.program().info(symbol);
        let location = format!("\tin {} at {}", Escaped(body.name()), body.address().unwrap_or(0));
        let tracer = &mut store.data_mut().tracer;
        tracer.hash = Hash::default();
        tracer.locals = Hash::default();
        tracer.body_location = location;
        tracer.line(line);
        let externals = tracer.all_externals;
        store.mark_variables();
        let store = &*store;
        let watch = |&object| {
            members(store, object).map(move |member| (object, member, read(store, member)))
        };
        let members = objects.iter().flat_map(watch).collect();
        Some(Self { symbol, instructions: store.stats().instructions, externals, members })
    }

    /// Traces the outcome of the run, and everything that it has changed.
    pub(super) fn end(self, store: &mut Store<Game>, outcome: &Result<Value, Fault>) {
        match outcome {
            Ok(Value::Void) => store.data_mut().tracer.line("return"),
            Ok(value) => {
                let line = format!("return {}", show(store, value));
                store.data_mut().tracer.line(line);
            }
            Err(fault) => store.data_mut().tracer.fault("stop", fault),
        }
        self.record_changes(store);

        let instructions = store.stats().instructions - self.instructions;
        let tracer = &mut store.data_mut().tracer;
        if tracer.output == Output::Digest {
            let status =
                outcome.as_ref().map_or_else(|fault| fault.kind().to_string(), |_| "ok".into());
            let index = self.symbol.index();
            let externals = tracer.all_externals - self.externals;
            let hash = tracer.hash.0;
            let locals = tracer.locals.0;
            tracer.printer.line(format_args!(
                "{index} {status} {instructions} {externals} {hash:08x} {locals:08x}"
            ));
        } else if tracer.output == Output::Contract {
            tracer.line(format_args!("took {instructions} instructions"));
        }
    }

    /// Traces each variable, and each remembered member, whose value the run has changed.
    fn record_changes(&self, store: &mut Store<Game>) {
        for variable in store.changed_variables() {
            let is_local = is_local(store, variable.symbol());
            let text = assignment(store, variable).to_string();
            let tracer = &mut store.data_mut().tracer;
            match (is_local, tracer.output) {
                (true, Output::Digest) => tracer.locals.line(format_args!("local {text}")),
                (true, _) => tracer.line(format_args!("local {text}")),
                (false, _) => tracer.line(format_args!("set {text}")),
            }
        }
        for (object, member, before) in &self.members {
            let is_same = match (before, read(store, *member)) {
                (Value::Float(before), Value::Float(now)) => before.to_bits() == now.to_bits(),
                (before, now) => *before == now,
            };
            if !is_same {
                let line = put(store, *object, *member).to_string();
                store.data_mut().tracer.line(line);
            }
        }
    }
}
