//! Stubs that stand in for the game's builtins and entities, well enough for its scripts to make progress.
//!
//! An answer's type is guessed from a name, and its value comes from a random generator.

use std::sync::OnceLock;

use hashbrown::HashMap;
use oorandom::Rand32;
use scriptlift_common::standin::{Output, RunOptions};

use super::{Host, logged, spawn, start};
use crate::machine::Action;
use crate::world::Status;
use crate::{Array, Call, Function, Import, Machine, Object, Store, Value, hash};

/// The number of entities that answers are drawn from.
const POOL_SIZE: usize = 6;
const MAX_THREADS: usize = 4096;
/// The number of waiting threads that are notified after each tick.
const NOTIFIES: usize = 4;
const WORDS: &[&str] = &["allies", "axis", "", "stand", "none", "1", "MOD_MELEE", "zombie"];

/// The state from which stubbed builtins and fields draw their made-up answers.
pub(super) struct Stubs {
    rng: Rand32,
    /// The entities that answers are drawn from. They are pinned.
    entity_pool: Vec<Object>,
    /// The answers that are arrays: one of some of the entities, and one of some words.
    lists: [Array; 2],
}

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
const HINTS: &[(Guess, &[&str])] = &[
    (Guess::Truth, &["^is", "^has", "^can", "^b_", "^should", "passed$", "pressed$", "enabled$"]),
    (Guess::Words, &["list", "names$", "weapons$", "keys$", "tags$"]),
    (
        Guess::Entities,
        &[
            "array", "^a_", "players$", "ents$", "nodes$", "points$", "zombies$", "enemies$",
            "guys$",
        ],
    ),
    (
        Guess::Number,
        &[
            "^n_", "time", "count", "num", "size", "dist", "health", "speed", "radius", "index",
            "delay", "ammo", "score", "length$", "rate$",
        ],
    ),
    (
        Guess::Vector,
        &[
            "^v_", "origin", "angles", "pos$", "position", "velocity", "point$", "eye", "dir$",
            "offset", "delta$", "centroid", "color", "vec",
        ],
    ),
    (
        Guess::Word,
        &[
            "^str_",
            "name",
            "weapon",
            "string",
            "team",
            "type$",
            "model",
            "target$",
            "state$",
            "tag$",
            "alias",
            "flag$",
            "msg$",
            "noteworthy",
            "lookup",
            "stance",
            "notify",
        ],
    ),
    (
        Guess::Entity,
        &[
            "^e_", "^spawn", "^new", "ent$", "entity$", "node$", "player", "attacker", "owner",
            "enemy", "trigger$", "vehicle$", "guy$", "^ai$",
        ],
    ),
];

/// A cache of the guess for each name so far, with the name's hash.
#[derive(Default)]
pub(super) struct Guesses(HashMap<Vec<u8>, (Option<Guess>, u32)>);

impl Guesses {
    /// Returns the kind of value that a name suggests, if any, and the name's hash. Both are cached.
    fn of(&mut self, name: &[u8]) -> (Option<Guess>, u32) {
        *self.0.entry_ref(name).or_insert_with(|| (guess(name), hash(name)))
    }
}

/// Guesses from a name what kind of value it stands for, by the patterns in [`HINTS`]. Returns `None` if no pattern
/// matches.
fn guess(name: &[u8]) -> Option<Guess> {
    let name = format!("^{}$", String::from_utf8_lossy(name));
    HINTS
        .iter()
        .find(|(_, hints)| hints.iter().any(|hint| name.contains(hint)))
        .map(|&(guess, _)| guess)
}

impl Stubs {
    /// Returns a value of the guessed kind, with any random choice drawn from `rng`.
    fn answer(&self, guess: Guess, rng: &mut Rand32) -> Value {
        let mut below = |end: usize| rng.rand_range(0..end as u32) as usize;
        match guess {
            Guess::Truth => Value::Int(below(2) as i32),
            Guess::Number => Value::Int([0, 1, 2, 3, 10, 100][below(6)]),
            Guess::Word => WORDS[below(WORDS.len())].into(),
            Guess::Vector => [(); 3].map(|()| below(512) as f32 - 256.0).into(),
            Guess::Entity => self.entity_pool[below(POOL_SIZE)].into(),
            Guess::Entities => self.lists[0].into(),
            Guess::Words => self.lists[1].into(),
        }
    }

    /// Returns a random value of the guessed kind, from the stubs' own random generator.
    fn random_answer(&mut self, guess: Guess) -> Value {
        let mut rng = self.rng;
        let answer = self.answer(guess, &mut rng);
        self.rng = rng;
        answer
    }
}

/// The saved form of [`Stubs`]: the state of the random generator, and the handles of the entities and of the lists.
pub(super) type SavedStubs = ((u64, u64), [u64; POOL_SIZE], [u64; 2]);

impl Stubs {
    /// Returns the stubs' state as plain numbers, for a saved run.
    pub(super) fn save(&self) -> SavedStubs {
        (
            self.rng.state(),
            std::array::from_fn(|index| self.entity_pool[index].to_bits()),
            self.lists.map(Array::to_bits),
        )
    }

    /// Rebuilds the stubs from what [`Self::save`] has returned.
    pub(super) fn restore((rng, entity_pool, lists): SavedStubs) -> Self {
        Self {
            rng: Rand32::from_state(rng),
            entity_pool: entity_pool.map(Object::from_bits).into(),
            lists: lists.map(Array::from_bits),
        }
    }
}

/// Returns the host's stubs, and panics unless they have been installed.
fn stubs(store: &mut Store<Host>) -> &mut Stubs {
    store.data_mut().stubs.as_mut().expect("they have been installed")
}

/// Creates the stubs' entities and lists, and binds a stub for every unbound builtin and for unset fields.
pub(super) fn install(machine: &mut Machine<Host>, options: &RunOptions) {
    let entity_pool: Vec<_> = (0..POOL_SIZE).map(|_| spawn_pinned(machine)).collect();
    let lists = [
        machine.new_array((0..3).zip(entity_pool.clone())),
        machine.new_array((0..2).zip(WORDS.iter().copied())),
    ];
    let lists = lists.map(|list| {
        list.and_then(|list| machine.pin(list).map(|()| list)).expect("the values are fresh")
    });
    machine.data_mut().stubs = Some(Stubs { rng: Rand32::new(1), entity_pool, lists });
    let mut limits = machine.limits();
    limits.instances = MAX_THREADS;
    machine.set_limits(options.limits_over(limits));
    if machine.data().output != Output::Plain {
        machine.state_mut().core.count_hits();
    }
    let missing: Vec<_> = machine.unbound().cloned().collect();
    for Import { name, is_method, .. } in missing {
        let is_new = name.starts_with(b"spawn") || name.starts_with(b"new");
        let guessed = OnceLock::new();
        let answer = move |call: &mut Call<Host>| {
            builtin(call, *guessed.get_or_init(|| guess(call.name())), is_new)
        };
        _ = if is_method {
            machine.bind_method(&name, answer)
        } else {
            machine.bind(&name, answer)
        };
    }
    machine.on_unset_field(|host, entity, name| {
        // The same field always reads the same, and one in four is not there.
        let (guess, hash) = host.guesses.of(name);
        let mut rng = Rand32::new(entity << 32 | u64::from(hash));
        let is_there = rng.rand_range(0..4) > 0;
        match (&host.stubs, guess) {
            (Some(stubs), Some(guess)) if is_there => stubs.answer(guess, &mut rng),
            _ => Value::Undefined,
        }
    });
}

/// Answers a call of a stubbed builtin with a random value, or with a new entity if `is_new` is set.
fn builtin(
    call: &mut Call<Host>,
    guess: Option<Guess>,
    is_new: bool,
) -> Result<Value, scriptlift_runtime::HostError> {
    let answer = match stubs(call).random_answer(guess.unwrap_or(Guess::Number)) {
        _ if is_new => spawn(call).into(),
        // The caller may change it in place.
        Value::Array(list) => {
            let entries: Vec<_> = call.entries(list)?.collect();
            call.new_array(entries)?.into()
        }
        answer => answer,
    };
    logged(call, answer)
}

/// Starts each function of the first module on an entity, with arguments that fit their names.
pub(super) fn start_exports(machine: &mut Machine<Host>) {
    let program = machine.program().clone();
    let script = &program.modules[0].part.script;
    for (function, body) in (0..).zip(&script.functions) {
        let names = body
            .locals
            .iter()
            .take(body.parameters.into())
            .map(|&name| &script.strings[name as usize]);
        let arguments: Vec<_> = names
            .map(|name| {
                let (guess, _) = machine.data_mut().guesses.of(name);
                stubs(machine).random_answer(guess.unwrap_or(Guess::Number))
            })
            .collect();
        let receiver = stubs(machine).entity_pool[function as usize % POOL_SIZE];
        start(machine, Function::from_bits(function), receiver, &arguments);
        replace_deleted_entities(machine);
    }
}

/// Spawns an entity and pins it, so that its handle stays a valid answer after a script has deleted it, whenever
/// garbage is collected.
fn spawn_pinned(machine: &mut Machine<Host>) -> Object {
    let entity = spawn(machine);
    machine.pin(entity).expect("it is fresh");
    entity
}

/// Replaces the entities of the pool that scripts have deleted.
fn replace_deleted_entities(machine: &mut Machine<Host>) {
    for index in 0..POOL_SIZE {
        let entity = stubs(machine).entity_pool[index];
        if machine.entity_number(entity).is_none() {
            let _ = machine.unpin(entity);
            stubs(machine).entity_pool[index] = spawn_pinned(machine);
        }
    }
}

/// Notifies a few of the events that threads wait for, chosen at random, so that the scripts make progress.
pub(super) fn notify_some(machine: &mut Machine<Host>) {
    replace_deleted_entities(machine);
    let world = machine.state().world();
    let awaited = world.threads.all().filter_map(|(number, thread)| match thread.status {
        Status::Waiting { object, event, .. } => Some((number, world.object(object), event)),
        _ => None,
    });
    let awaited: Vec<_> = awaited.collect();
    // The first notify can free the others' strings.
    let choose = |_| {
        let (thread, object, event) =
            awaited[stubs(machine).rng.rand_range(0..awaited.len() as u32) as usize];
        let world = machine.state().world();
        world.recorder.query(Action::AwaitedObject, thread, object);
        (object, world.heap.strings.get(event).to_vec())
    };
    for (object, event) in Vec::from_iter((0..NOTIFIES.min(awaited.len())).map(choose)) {
        let arguments = [Guess::Entity, Guess::Number, Guess::Word]
            .map(|guess| stubs(machine).random_answer(guess));
        // Only an altered save can have handles that lead nowhere.
        let _ = machine.notify(object, event, &arguments[..]);
    }
}

/// Returns how many of the first module's instructions have run, and how many there are, if hits were counted.
pub(super) fn reached(machine: &Machine<Host>) -> Option<(u64, u64)> {
    let hits = machine.state().core.hits();
    let all = machine.program().modules[0].part.script.instructions();
    let reached = hits.iter().take(all).filter(|&&hits| hits > 0).count();
    (!hits.is_empty()).then_some((reached as u64, all as u64))
}
