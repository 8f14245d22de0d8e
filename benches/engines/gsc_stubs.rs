//! A host for Black Ops 2's scripts whose builtins and fields are stubs, like those of `scriptlift run --stubs`.
//!
//! An answer's type is guessed from a name, and its value comes from a random generator. The host prints nothing and
//! has no error listener, so nearly all the measured time is spent in scripts.

use std::collections::HashMap;
use std::time::Duration;

use scriptlift::gsc::{
    self, Array, Call, Function, Machine, Object, Program, Store, ThreadState, Value,
};
use scriptlift::tools::Registry;
use scriptlift::{HostError, Module};

use crate::suite::time;

/// The number of entities that answers are drawn from.
const POOL_SIZE: usize = 6;
/// The number of waiting threads that are notified after each tick.
const NOTIFIES: usize = 4;
const WORDS: &[&str] = &["allies", "axis", "", "stand", "none", "1", "MOD_MELEE", "zombie"];

/// The kind of value that a builtin, a field or a parameter is guessed to have.
#[derive(Clone, Copy)]
enum Guess {
    Truth,
    Number,
    Word,
    Vector,
    Entity,
    Entities,
    Words,
}

/// The guess for a name is that of the first row with a pattern that the name contains. `^` and `$` stand for its ends.
const HINTS: &[(Guess, &str)] = &[
    (Guess::Truth, "^is ^has ^can ^b_ ^should passed$ pressed$ enabled$"),
    (Guess::Words, "list names$ weapons$ keys$ tags$"),
    (Guess::Entities, "array ^a_ players$ ents$ nodes$ points$ zombies$ enemies$ guys$"),
    (Guess::Number, "^n_ time count num size dist health speed radius index delay ammo score"),
    (Guess::Number, "length$ rate$"),
    (Guess::Vector, "^v_ origin angles pos$ position velocity point$ eye dir$ offset delta$"),
    (Guess::Vector, "centroid color vec"),
    (Guess::Word, "^str_ name weapon string team type$ model target$ state$ tag$ alias flag$"),
    (Guess::Word, "msg$ noteworthy lookup stance notify"),
    (Guess::Entity, "^e_ ^spawn ^new ent$ entity$ node$ player attacker owner enemy trigger$"),
    (Guess::Entity, "vehicle$ guy$ ^ai$"),
];

/// Guesses from a name what kind of value it stands for.
fn guess(name: &[u8]) -> Option<Guess> {
    let name = format!("^{}$", String::from_utf8_lossy(name));
    let row = HINTS.iter().find(|(_, hints)| hints.split(' ').any(|hint| name.contains(hint)));
    row.map(|&(guess, _)| guess)
}

/// Advances a random generator, and returns a number below `end`.
fn below(seed: &mut u64, end: usize) -> usize {
    *seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
    (*seed >> 33) as usize % end
}

/// The part of the host's data that every round starts afresh.
#[derive(Clone, Default)]
struct Stubs {
    seed: u64,
    /// The number of entities that have been spawned.
    spawned: u64,
    /// The entities that answers are drawn from. They are pinned.
    pool: Vec<Object>,
    /// The answers that are arrays: one of some of the entities, and one of some words. They are pinned.
    lists: Vec<Array>,
}

impl Stubs {
    /// Returns a value of the guessed kind, with any random choice drawn from `seed`.
    fn answer(&self, guess: Guess, seed: &mut u64) -> Value {
        match guess {
            Guess::Truth => Value::Int(below(seed, 2) as i32),
            Guess::Number => Value::Int([0, 1, 2, 3, 10, 100][below(seed, 6)]),
            Guess::Word => WORDS[below(seed, WORDS.len())].into(),
            Guess::Vector => [(); 3].map(|()| below(seed, 512) as f32 - 256.0).into(),
            Guess::Entity => self.pool[below(seed, POOL_SIZE)].into(),
            Guess::Entities => self.lists[0].into(),
            Guess::Words => self.lists[1].into(),
        }
    }

    /// Returns a value of the guessed kind, from the stubs' own random generator.
    fn random_answer(&mut self, guess: Guess) -> Value {
        let mut seed = self.seed;
        let answer = self.answer(guess, &mut seed);
        self.seed = seed;
        answer
    }
}

/// Creates an entity with the next unused number.
fn spawn(store: &mut Store<Stubs>) -> Object {
    let number = store.data().spawned;
    store.data_mut().spawned += 1;
    store.new_entity(number)
}

/// Spawns an entity and pins it, so that its handle stays a valid answer after a script has deleted it.
fn spawn_pinned(store: &mut Store<Stubs>) -> Object {
    let entity = spawn(store);
    store.pin(entity).unwrap();
    entity
}

/// Replaces the entities of the pool that scripts have deleted.
fn replace_deleted_entities(store: &mut Store<Stubs>) {
    for index in 0..POOL_SIZE {
        let entity = store.data().pool[index];
        if store.entity_number(entity).is_none() {
            let _ = store.unpin(entity);
            store.data_mut().pool[index] = spawn_pinned(store);
        }
    }
}

/// Binds a stub for every builtin that the VM does not supply, and for the fields that have never been set.
fn bind_stubs(machine: &mut Machine<Stubs>) {
    machine.bind_method("getentitynumber", |call: &mut Call<Stubs>, entity: Object| {
        Value::from(call.entity_number(entity).map(|number| number as i32))
    });
    machine.bind_method("delete", |call: &mut Call<Stubs>, entity: Object| {
        call.notify(entity, "death", ())?;
        call.remove_entity(entity);
        Ok::<_, HostError>(Value::Undefined)
    });
    let missing: Vec<_> = machine.unbound().cloned().collect();
    for gsc::Import { name, is_method, .. } in missing {
        let is_new = name.starts_with(b"spawn") || name.starts_with(b"new");
        let guess = guess(&name).unwrap_or(Guess::Number);
        let stub = move |call: &mut Call<Stubs>| -> Result<Value, HostError> {
            Ok(match call.data_mut().random_answer(guess) {
                _ if is_new => spawn(call).into(),
                // The caller may change the array in place.
                Value::Array(list) => {
                    let entries: Vec<_> = call.entries(list)?.collect();
                    call.new_array(entries)?.into()
                }
                answer => answer,
            })
        };
        _ = if is_method { machine.bind_method(&name, stub) } else { machine.bind(&name, stub) };
    }
    let mut guesses = HashMap::new();
    machine.on_unset_field(move |stubs, entity, name| {
        // The same field always reads the same, and one in four is not there.
        let hash = gsc::hash(name);
        let mut seed = entity << 32 | u64::from(hash);
        match *guesses.entry(hash).or_insert_with(|| guess(name)) {
            Some(guess) if below(&mut seed, 4) > 0 => stubs.answer(guess, &mut seed),
            _ => Value::Undefined,
        }
    });
}

/// Returns each function that `file` exports, with a guess for each of its parameters. Their names come from the file's
/// listing, in which a function's first instruction declares its locals, parameters first.
fn exports(program: &Program, file: &[u8]) -> Vec<(Function, Vec<Guess>)> {
    let listing = Registry::default().require("gsc").unwrap().list(file, None).unwrap();
    let export = |text: &str| {
        let mut lines = text.lines().map(str::split_whitespace);
        let mut heading = lines.next().unwrap();
        let function = program.function(heading.next().unwrap().trim_matches('"')).unwrap();
        let count = heading.find_map(|word| word.strip_prefix("params=")?.parse().ok());
        let prologue = lines.next().into_iter().flatten();
        let names = prologue.skip_while(|&word| word != "SafeCreateLocalVariables");
        let guess = |name: &str| guess(name.as_bytes()).unwrap_or(Guess::Number);
        (function, names.skip(1).take(count.unwrap_or(0)).map(guess).collect())
    };
    listing.split("\n.function ").skip(1).map(export).collect()
}

/// A machine that runs every export of one script under stubs, from the same state in each round.
pub struct StubbedScript {
    machine: Machine<Stubs>,
    exports: Vec<(Function, Vec<Guess>)>,
    /// The machine's save and the host's data from before any script has run.
    start: (Vec<u8>, Stubs),
}

impl StubbedScript {
    /// Creates the machine for `module`, whose first script is `file`. No script runs yet.
    pub fn new(module: &Module<Program>, file: &[u8]) -> Self {
        let mut machine = Machine::new(module, Stubs::default());
        // Under stubs, many scripts loop or start threads for ever.
        let mut limits = machine.limits();
        limits.budget = Some(100_000);
        limits.instances = 4096;
        machine.set_limits(limits);
        machine.set_loop_guard(Some(1000));
        bind_stubs(&mut machine);

        let pool: Vec<_> = (0..POOL_SIZE).map(|_| spawn_pinned(&mut machine)).collect();
        let lists = vec![
            machine.new_array((0..3).zip(pool.clone())).unwrap(),
            machine.new_array((0..2).zip(WORDS.iter().copied())).unwrap(),
        ];
        for &list in &lists {
            machine.pin(list).unwrap();
        }
        let start = (machine.save().unwrap(), Stubs { pool, lists, ..machine.data().clone() });
        Self { machine, exports: exports(module.program(), file), start }
    }

    /// Starts every export and runs so many ticks. Returns the time that this took, and the number of instructions that
    /// ran. The time leaves out restoring the machine and listing its threads.
    pub fn run(&mut self, ticks: u32) -> (Duration, u64) {
        let Self { machine, exports, start: (save, stubs) } = self;
        machine.restore(save).unwrap();
        *machine.data_mut() = stubs.clone();
        let before = machine.stats().instructions;
        let mut elapsed = time(|| {
            for (index, (function, parameters)) in exports.iter().enumerate() {
                let stubs = machine.data_mut();
                let arguments: Vec<_> =
                    parameters.iter().map(|&guess| stubs.random_answer(guess)).collect();
                let receiver = stubs.pool[index % POOL_SIZE];
                let _ = machine.start(*function, receiver, &arguments[..]);
                replace_deleted_entities(machine);
            }
        });
        for _ in 0..ticks {
            elapsed += time(|| _ = machine.tick());
            elapsed += notify_some(machine);
        }
        (elapsed, machine.stats().instructions - before)
    }
}

/// Notifies a few of the events that threads wait for, chosen at random. Returns the time that the notifies took.
fn notify_some(store: &mut Store<Stubs>) -> Duration {
    replace_deleted_entities(store);
    let awaited = store.threads().filter_map(|thread| match thread.state {
        ThreadState::Event(object, event) => Some((object, event)),
        _ => None,
    });
    let awaited: Vec<_> = awaited.collect();
    time(|| {
        for _ in 0..NOTIFIES.min(awaited.len()) {
            let stubs = store.data_mut();
            let (object, event) = &awaited[below(&mut stubs.seed, awaited.len())];
            let arguments =
                [Guess::Entity, Guess::Number, Guess::Word].map(|guess| stubs.random_answer(guess));
            let _ = store.notify(*object, event, &arguments[..]);
        }
    })
}
