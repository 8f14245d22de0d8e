//! The stand-in host. It initialises every instance and calls every function, with externals that
//! answer from a seeded generator. `docs/daedalus.md` defines the workload and its trace.

mod random_values;
pub(crate) mod show;
mod trace;

use scriptlift_common::Frontend;
use scriptlift_common::standin::{Faults, Output, RunError, RunOptions, RunReport, Sink, Word};
use scriptlift_runtime::{HostError, Module, Recovery};

use self::random_values::RandomValues;
use self::show::members;
use self::trace::{RunTrace, Tracer};
use crate::{
    Call, Error, FaultKind, Machine, Object, Program, Symbol, SymbolInfo, Type, Value, lenient,
};

const CALL_DEPTH: u32 = 64;
/// The variables that the games set around their calls.
const ACTORS: [&str; 5] = ["SELF", "OTHER", "VICTIM", "HERO", "ITEM"];

/// The stand-in's own data in the machine.
struct Game {
    random_values: RandomValues,
    tracer: Tracer,
    npc_class: Option<Symbol>,
    item_class: Option<Symbol>,
    /// The faults after which a lenient run has continued.
    passed_over: Faults,
}

/// The machine that the stand-in drives, and the results so far.
struct Workload {
    machine: Machine<Game>,
    /// The variables among `ACTORS` that the program has.
    actors: Vec<Symbol>,
    /// The objects of the instances, in order of creation.
    objects: Vec<Object>,
    /// The number of runs so far, which the summary calls entries.
    entries: u64,
    faults: Faults,
}

/// Runs the stand-in's workload, or only the call that the options name, and writes its output to `sink`.
pub(crate) fn run(
    module: &Module<Program>,
    options: &RunOptions,
    sink: Sink,
) -> Result<RunReport, RunError> {
    let program = &**module.program();
    let call =
        options.call.as_ref().map(|(name, words)| parse_call(program, name, words)).transpose()?;
    let (options, resumed) = &options.resumed::<()>(Program::NAME)?;
    let mut workload = Workload::new(module, options, sink);
    if let Some(log) = &options.record {
        workload.machine.record(log.clone())?;
    }
    if let Some(run) = resumed {
        workload.restore(&run.machine)?;
    } else {
        for instance in
            program.symbols().filter(|info| info.is_instance() && info.class().is_some())
        {
            workload.initialise(instance.symbol())?;
        }
        trace::phase(&mut workload.machine, 1, &workload.objects);
    }

    if let Some((function, arguments)) = call {
        if let Some(result) = workload.call(program.info(function), Some(arguments))? {
            trace::print_result(&mut workload.machine, &result);
        }
    } else {
        for (phase, has_parameters) in [(2, false), (3, true)] {
            let functions = program.symbols().filter(|info| info.is_function());
            for function in functions.filter(|info| (info.count() > 0) == has_parameters) {
                workload.call(function, None)?;
            }
            trace::phase(&mut workload.machine, phase, &workload.objects);
        }
    }

    let Workload { mut machine, entries, faults, .. } = workload;
    machine.stop_recording()?;
    machine.data_mut().tracer.printer.finish()?;
    let summary =
        format!("entries {entries}, external calls {}", machine.data().tracer.all_externals);
    Ok(RunReport {
        summary,
        faults,
        passed_over: std::mem::take(&mut machine.data_mut().passed_over),
        stats: machine.stats(),
        profile: machine.profile(),
        save: options.save(Program::NAME, 0, (), || machine.save())?,
        ..RunReport::default()
    })
}

impl Workload {
    /// Creates the stand-in's machine, with the limits and the error policy that `options` ask for, and with every
    /// external bound. Output goes to `sink`.
    fn new(module: &Module<Program>, options: &RunOptions, sink: Sink) -> Self {
        let program = module.program();
        let game = Game {
            random_values: RandomValues::default(),
            tracer: Tracer::new(options.output, sink),
            npc_class: program.find("C_NPC"),
            item_class: program.find("C_ITEM"),
            passed_over: Faults::default(),
        };
        let mut machine = Machine::new(module, game);
        let mut limits = machine.limits();
        limits.budget = options.budget_or(limits.budget);
        limits.call_depth = CALL_DEPTH;
        machine.set_limits(options.limits_over(limits));
        machine.bind_default(external);
        if options.lenient {
            machine.set_ignore_const(true);
            let program = program.clone();
            machine.on_fault(move |game, fault| {
                let recovery =
                    if fault.host_error().is_some() { Recovery::Fail } else { lenient(fault) };
                if recovery == Recovery::Continue {
                    game.tracer.passed_over(fault);
                    // Past the end of the code there is nothing to continue with, and the fault ends the run.
                    if fault.position().is_some_and(|address| program.is_decoded(address)) {
                        game.passed_over.add(fault);
                    }
                }
                recovery
            });
        }
        let holds_object = |&symbol: &Symbol| machine.get::<Option<Object>>(symbol).is_ok();
        let actors =
            ACTORS.iter().filter_map(|name| program.find(name)).filter(holds_object).collect();
        Self { machine, actors, objects: Vec::new(), entries: 0, faults: Faults::default() }
    }

    /// Creates an object for an instance and runs the instance's code on it.
    fn initialise(&mut self, instance: Symbol) -> Result<(), RunError> {
        self.machine.data_mut().random_values.reseed(instance);
        let object = self.machine.create_object(instance).map_err(|error| self.give_up(error))?;
        self.machine.set(instance, object).map_err(unable)?;
        let run_trace = RunTrace::begin(&mut self.machine, "init", instance, &[], &[object]);
        let outcome = self.machine.initialise(instance, object).map(|()| Value::Void);
        self.finish(run_trace, outcome)?;

        self.register_object(instance, object);
        Ok(())
    }

    /// Restores a save and registers its objects, instead of initialising the instances.
    fn restore(&mut self, save: &[u8]) -> Result<(), RunError> {
        self.machine.restore(save)?;
        for object in self.machine.objects().collect::<Vec<_>>() {
            // An altered save may have objects that the stand-in would not make.
            self.machine.retain(object).map_err(unable)?;
            let origin = self.machine.origin(object).map_err(unable)?;
            if members(&self.machine, object)
                .all(|member| self.machine.get::<Value>(member).is_ok())
            {
                self.register_object(origin, object);
            }
        }
        Ok(())
    }

    /// Adds an object to those that are hashed and that can be passed to scripts.
    fn register_object(&mut self, instance: Symbol, object: Object) {
        let class = self.machine.program().info(instance).class();
        self.machine.data_mut().random_values.add_object(class, object);
        self.objects.push(object);
    }

    /// Calls a function with the `given` arguments, or else with random ones. Returns its result, or `None` if it has
    /// faulted.
    fn call(
        &mut self,
        function: SymbolInfo<'_>,
        given: Option<Vec<Argument>>,
    ) -> Result<Option<Value>, RunError> {
        let program = self.machine.program().clone();
        let class_of = |symbol: Symbol| program.info(symbol).class();
        self.machine.data_mut().random_values.reseed(function.symbol());
        let mut picked = Vec::new();
        for &actor in &self.actors {
            let pick = self.machine.data_mut().random_values.pick(class_of(actor));
            self.machine.set(actor, pick).map_err(unable)?;
            if let Some(object) = pick
                && !picked.contains(&object)
            {
                picked.push(object);
            }
        }

        let arguments: Vec<Value> = if let Some(given) = given {
            let values = given.into_iter().map(|argument| match argument {
                Argument::Value(value) => Ok(value),
                Argument::Variable(symbol) => {
                    self.machine.get::<Option<Object>>(symbol).map(Value::from)
                }
            });
            values.collect::<Result<_, _>>().map_err(unable)?
        } else {
            let random_values = &mut self.machine.data_mut().random_values;
            let mut parameters = function.parameters();
            let make = |&ty| random_values.make(ty, parameters.next().and_then(class_of));
            function.parameter_types().iter().map(make).collect()
        };
        let run_trace =
            RunTrace::begin(&mut self.machine, "call", function.symbol(), &arguments, &picked);
        let outcome = self.machine.call(function.symbol(), &arguments[..]);
        self.finish(run_trace, outcome)
    }

    /// Traces and counts the outcome of a run. Returns its result, or `None` if it has faulted.
    fn finish(
        &mut self,
        run_trace: Option<RunTrace>,
        outcome: Result<Value, Error>,
    ) -> Result<Option<Value>, RunError> {
        self.machine.data_mut().tracer.printer.check()?;
        let outcome = match outcome {
            Ok(value) => Ok(value),
            Err(Error::Fault(fault)) => Err(fault),
            Err(error) => return Err(self.give_up(error)),
        };
        if outcome.as_ref().is_err_and(|fault| fault.kind() == FaultKind::Memory) {
            self.machine.data_mut().tracer.heap_limit_met();
        }
        if let Some(run_trace) = run_trace {
            run_trace.end(&mut self.machine, &outcome);
        }
        self.entries += 1;
        Ok(outcome.inspect_err(|fault| self.faults.add(fault)).ok())
    }

    /// Converts an error that ends the workload, and marks the trace if the error is the limit on the heap.
    fn give_up(&mut self, error: Error) -> RunError {
        if matches!(error, Error::OutOfMemory) {
            self.machine.data_mut().tracer.heap_limit_met();
        }
        unable(error)
    }
}

/// Converts an error of the machine to one that ends the workload.
fn unable(error: Error) -> RunError {
    RunError::Unable(error.to_string())
}

/// Serves as the host function of every external: traces the call, and returns a random value of the result's type.
fn external(call: &mut Call<Game>) -> Result<Value, HostError> {
    let function = call.program().info(call.function());
    let result = function.result();
    let names = |word: &[u8]| function.name().windows(word.len()).any(|window| window == word);
    let gives_item = result == Some(Type::Object) && (names(b"WEAPON") || names(b"ARMOR"));

    let game = call.data_mut();
    let class = if gives_item { game.item_class } else { game.npc_class };
    let value = result.map_or(Value::Void, |ty| game.random_values.make(ty, class));
    game.tracer.all_externals += 1;
    if game.tracer.output != Output::Plain {
        trace::external(call, &value)?;
    }
    Ok(value)
}

/// An argument from the command line. An object is named by a variable that holds it.
enum Argument {
    Value(Value),
    Variable(Symbol),
}

/// Resolves the function that the command line names, and parses `words` as its arguments.
fn parse_call(
    program: &Program,
    name: &Word,
    words: &[Word],
) -> Result<(Symbol, Vec<Argument>), RunError> {
    let function = program
        .find(&name.encoded)
        .map(|symbol| program.info(symbol))
        .filter(|info| info.is_function());
    let function = function
        .ok_or_else(|| RunError::Unable(format!("there is no script function {:?}", name.typed)))?;
    let types = function.parameter_types();
    if words.len() != types.len() {
        let signature = scriptlift_common::host::describe(types, function.result());
        let cause =
            format!("{function} has the signature {signature}; arguments given: {}", words.len());
        return Err(RunError::Unable(cause));
    }
    let parse = |(Word { typed: word, encoded }, &ty): (&Word, &Type)| {
        let value = |value: Value| Argument::Value(value);
        let argument = match ty {
            Type::Int => word
                .parse()
                .ok()
                .map(Value::Int)
                .or_else(|| program.find(encoded).map(Value::from))
                .map(value),
            Type::Float => word.parse().ok().map(Value::Float).map(value),
            Type::Text => Some(value(Value::Text(encoded.clone()))),
            Type::Object if word.eq_ignore_ascii_case("null") => Some(value(Value::Object(None))),
            Type::Object => program.find(encoded).map(Argument::Variable),
        };
        argument.ok_or_else(|| {
            RunError::Unable(format!("{function} needs {ty} where it is given {word:?}"))
        })
    };
    Ok((function.symbol(), words.iter().zip(types).map(parse).collect::<Result<_, _>>()?))
}
