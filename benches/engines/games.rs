//! The games' own scripts, repeated until warm, with hosts that do next to nothing.

use std::cell::OnceCell;
use std::path::Path;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use scriptlift::pathologic::{Argument, Declaration, InstanceState, Native, Progress, Type};
use scriptlift::{Module, daedalus, gsc, pathologic};
use walkdir::WalkDir;

use crate::engine::Engine;
use crate::gsc_stubs::StubbedScript;
use crate::suite::{Contenders, Run, Suite, Table, time};
use crate::{in_corpus, peers};

pub const TABLE: Table = Table("real scripts, ms", 1e3);
pub const LOADING: Table = Table("start-up, ms", 1e3);

/// Only one in this many GSC files is measured, since compiling them all takes minutes.
const ONE_GSC_FILE_IN: usize = 12;

/// Runs one round of a benchmark. Returns the time that it took, and the number of instructions that it ran.
type Workload = Box<dyn FnMut() -> (Duration, u64)>;

/// Compares the engines on the workload that `prepare` makes for each. Every round must run as many instructions as
/// the first round of the first engine.
fn race(suite: &mut Suite, name: &str, prepare: impl Fn(Engine) -> Workload) {
    let expected = Rc::new(OnceCell::new());
    let contender = |engine: Engine| {
        let mut work = prepare(engine);
        let expected = expected.clone();
        let mut run = move || {
            let (elapsed, instructions) = work();
            assert_eq!(
                instructions,
                *expected.get_or_init(|| instructions.max(1)),
                "{}",
                engine.label()
            );
            elapsed
        };
        run();
        (engine.label(), Box::new(run) as Run)
    };
    // Each engine's workload takes seconds to prepare.
    let engines: Vec<_> = [Engine::Interp, Engine::Jit, Engine::Aot]
        .into_iter()
        .filter(|engine| suite.admits(engine.label()))
        .collect();
    suite.compare(TABLE, name, 1, || engines.into_iter().map(contender).collect());
}

fn files(folder: &Path) -> Vec<std::path::PathBuf> {
    let entries = WalkDir::new(folder).sort_by_file_name().into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).map(|entry| entry.into_path()).collect()
}

/// Creates a machine whose host functions do nothing, and instantiates all of its instances.
fn gothic_with_instances(module: &Module<daedalus::Program>) -> daedalus::Machine<()> {
    let mut machine = daedalus::Machine::new(module, ());
    machine.bind_default(|_| Ok(daedalus::Value::Void));
    for info in
        module.program().symbols().filter(|info| info.is_instance() && info.class().is_some())
    {
        // A few instances have faults of their own.
        let _ = machine.instantiate(info.symbol());
    }
    machine
}

/// Returns a workload that calls each of Gothic's functions once, with the hero for every object.
fn gothic(file: &[u8], engine: Engine) -> Workload {
    let module = engine.module(Arc::new(daedalus::Program::load(file).unwrap()));
    let mut machine = gothic_with_instances(&module);
    let hero: Option<daedalus::Object> = machine.get("PC_HERO").unwrap();
    for name in ["SELF", "OTHER", "VICTIM", "HERO"] {
        machine.set(name, hero).unwrap();
    }
    let argument = |ty: &daedalus::Type| match ty {
        daedalus::Type::Int => daedalus::Value::Int(1),
        daedalus::Type::Float => 1.0.into(),
        daedalus::Type::Text => "".into(),
        _ => hero.into(),
    };
    let functions = module.program().symbols().filter(|info| info.is_function());
    let calls: Vec<(_, Vec<_>)> = functions
        .map(|info| (info.symbol(), info.parameter_types().iter().map(argument).collect()))
        .collect();
    let start = machine.save().unwrap();
    Box::new(move || {
        machine.restore(&start).unwrap();
        let before = machine.stats().instructions;
        let elapsed = time(|| {
            for (function, arguments) in &calls {
                let _ = machine.call::<()>(*function, &arguments[..]);
            }
        });
        (elapsed, machine.stats().instructions - before)
    })
}

/// Guesses from its name whether one of Pathologic's natives makes the script wait.
fn waits(native: &Native) -> bool {
    let name = String::from_utf8_lossy(native.name());
    let parts =
        ["sync", "Sync", "Sleep", "Hold", "ProcessEvents", "WaitFor", "MovePoint", "FollowPath"];
    !native.is_method() && native.arguments() <= 3 && parts.iter().any(|part| name.contains(part))
}

/// Advances a random generator, and returns a number from 0 to 255.
fn draw(seed: &mut u32) -> u32 {
    *seed = seed.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
    *seed >> 24
}

/// Creates a machine for a Pathologic script, whose data is the state of a random generator. A wait lasts one frame.
/// Any other native sets its bool arguments at random, and its object arguments to the only object.
fn pathologic_machine(file: &[u8], engine: Engine) -> pathologic::Machine<u32> {
    type Call = pathologic::Call<u32>;
    let declare = |native: &Native| {
        if waits(native) {
            Declaration::default().writes_only(&[])
        } else {
            Declaration::default().never_waits()
        }
    };
    let module = engine.module(Arc::new(pathologic::Program::load(file).unwrap().declare(declare)));
    let mut machine = pathologic::Machine::new(&module, 0);
    let mut limits = machine.limits();
    limits.budget = Some(10_000);
    machine.set_limits(limits);
    machine.bind_default(|call| {
        for argument in call.arguments() {
            match call.type_of(argument) {
                Type::Bool => {
                    let truth = draw(call.data_mut()) < 128;
                    call.set(argument, truth);
                }
                Type::Object => call.set(argument, pathologic::Object::new(1)),
                _ => {}
            }
        }
    });
    let wait = |call: &mut Call| call.poll().map_or(Progress::Wait(0), |_| Progress::Done);
    for name in module.program().natives().iter().filter(|native| waits(native)).map(Native::name) {
        machine.bind(name, wait);
        machine.bind(name, move |call: &mut Call, _: Argument| wait(call));
        machine.bind(name, move |call: &mut Call, _: Argument, _: Argument| wait(call));
        machine
            .bind(name, move |call: &mut Call, _: Argument, _: Argument, _: Argument| wait(call));
    }
    machine
}

/// Runs one instance for 200 frames, with an event in every fourth. Returns `None` if it ends or fails sooner.
fn play(machine: &mut pathologic::Machine<u32>) -> Option<()> {
    let instance = machine.instances().next()?;
    let mut values = Vec::new();
    for frame in 0..200 {
        machine.run(instance, 0.04).ok().filter(|&state| state == InstanceState::Waiting)?;
        if frame % 4 == 3 {
            let random = draw(machine.data_mut());
            let count = machine.handlers(instance).count();
            let Some(handler) = machine.handlers(instance).nth(random as usize % count.max(1))
            else {
                continue;
            };
            values.clear();
            values.extend(handler.parameters().iter().map(|ty| match ty {
                Type::Object => pathologic::Object::new(1).into(),
                Type::Vector => [0.0; 3].into(),
                Type::String => "".into(),
                _ => pathologic::Value::Int(random as i32 / 16),
            }));
            let event = handler.event();
            machine.send_event(instance, event, &values[..]).ok()?;
        }
    }
    Some(())
}

/// Returns a workload that plays one instance of each of Pathologic's scripts.
fn pathologic(folder: &Path, engine: Engine) -> Workload {
    let scripts = ["alpha", "hd"]
        .iter()
        .flat_map(|release| files(&folder.join(release)))
        .filter(|path| path.extension().is_some_and(|extension| extension == "bin"));
    let mut machines: Vec<_> =
        scripts.map(|path| pathologic_machine(&std::fs::read(path).unwrap(), engine)).collect();
    Box::new(move || {
        let mut elapsed = Duration::ZERO;
        let mut instructions = 0;
        for machine in &mut machines {
            let instance = machine.spawn().unwrap();
            let before = machine.stats().instructions;
            *machine.data_mut() = 1;
            elapsed += time(|| _ = play(machine));
            instructions += machine.stats().instructions - before;
            machine.remove(instance);
        }
        (elapsed, instructions)
    })
}

/// Returns a workload that runs a sample of Black Ops 2's scripts under stubs, for 100 ticks each.
fn black_ops(root: &Path, engine: Engine) -> Workload {
    let prepare = |path: &std::path::PathBuf| {
        let mut linker =
            gsc::Folders::new([root], &[path.extension().unwrap().to_str().unwrap()]).linker();
        let name = path.strip_prefix(root).unwrap().with_extension("");
        let module = engine.module(Arc::new(linker.link([name.to_str().unwrap()]).unwrap()));
        StubbedScript::new(&module, &std::fs::read(path).unwrap())
    };
    let mut all: Vec<_> = files(root).iter().step_by(ONE_GSC_FILE_IN).map(prepare).collect();
    Box::new(move || {
        let mut elapsed = Duration::ZERO;
        let mut instructions = 0;
        for script in &mut all {
            let (duration, count) = script.run(100);
            elapsed += duration;
            instructions += count;
        }
        (elapsed, instructions)
    })
}

/// Returns the contenders that load Gothic's scripts and create all the instances: this library, and ZenKit.
fn start_gothic(path: &Path) -> Contenders {
    let hero =
        daedalus::Program::load(&std::fs::read(path).unwrap()).unwrap().find("PC_HERO").unwrap();
    let owned = path.to_owned();
    let own = move || {
        let mut machine = None;
        let load = || scriptlift::Config::new().load(&std::fs::read(&owned).unwrap()).unwrap();
        let elapsed = time(|| machine = Some(gothic_with_instances(&load())));
        assert!(machine.unwrap().get::<Option<daedalus::Object>>(hero).unwrap().is_some());
        elapsed
    };
    let zenkit = peers::zenkit(&["load", path.to_str().unwrap()], hero.index() as i32);
    [("auto", Box::new(own) as Run)].into_iter().chain(zenkit).collect()
}

pub fn measure(suite: &mut Suite) {
    if let Some(path) = in_corpus("daedalus/gothic1/GOTHIC.DAT") {
        race(suite, "Gothic 1's functions", |engine| {
            gothic(&std::fs::read(&path).unwrap(), engine)
        });
        suite.compare(LOADING, "loading Gothic 1", 1, || start_gothic(&path));
    }
    if let Some(folder) = in_corpus("pathologic") {
        race(suite, "Pathologic's scripts", |engine| pathologic(&folder, engine));
    }
    if let Some(root) = in_corpus("gsc/retail") {
        race(suite, "Black Ops 2's scripts", |engine| black_ops(&root, engine));
    }
}
