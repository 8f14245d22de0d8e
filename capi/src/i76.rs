//! The functions that are specific to Interstate '76.

use std::ffi::c_void;

use scriptlift::i76::Outcome;

use crate::borrowed::{Arena, give, put, sl_bytes, sl_list, sl_texts};
use crate::callback::{Callback, sl_user};
use crate::handle::{I76, change, read, sl_machine, with};
use crate::instances::{Handle, State, sl_state};
use crate::module::{program, sl_module};
use crate::report::sl_faults;
use crate::status::{guard, sl_status};

/// One of a mission's entities.
#[repr(C)]
pub struct sl_i76_entity {
    label: sl_bytes,
    /// The eight bytes by which the game knows the entity.
    key: [u8; 8],
}

/// One of a mission's paths.
#[repr(C)]
pub struct sl_i76_path {
    name: sl_bytes,
    /// The x, y and z of each point.
    coordinates: sl_list<f32>,
}

/// A mission's tables, whose items scripts refer to by index.
#[repr(C)]
pub struct sl_i76_tables {
    actions: sl_texts,
    entities: sl_list<sl_i76_entity>,
    sounds: sl_texts,
    paths: sl_list<sl_i76_path>,
}

/// A turn that has just ended.
#[repr(C)]
pub struct sl_i76_turn {
    instance: u64,
    instructions: u64,
    /// The position at which the instance continues.
    position: u32,
    state: sl_state,
    /// Whether this turn or an earlier one has started its 802nd instruction.
    is_slow: bool,
}

/// An action that has just been completed.
#[repr(C)]
pub struct sl_i76_action {
    instance: u64,
    position: u32,
    name: sl_bytes,
    /// The action's number in the stock table of actions.
    number: usize,
    /// Whether the action belongs to the language, as `inc` does.
    is_language: bool,
    /// The values that the arguments refer to, as they were before the action.
    arguments: sl_list<i32>,
    /// The instance's flag after the action.
    flag: i32,
    /// The value that the action wrote, if `has_written` is true.
    written: i32,
    has_written: bool,
}

/// A callback that is called at the end of each turn.
pub type sl_i76_turn_fn = Option<extern "C" fn(user: *mut c_void, turn: &sl_i76_turn) -> sl_status>;
/// A callback that is called after each action.
pub type sl_i76_action_fn =
    Option<extern "C" fn(user: *mut c_void, action: &sl_i76_action) -> sl_status>;
/// A callback that stores a random number from 0 to 32,767 in `number`.
pub type sl_i76_rand_fn = Option<extern "C" fn(user: *mut c_void, number: &mut u16) -> sl_status>;

/// Gets a mission's tables.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_get_tables(
    module: Option<&sl_module>,
    tables: Option<&mut sl_i76_tables>,
) -> sl_status {
    guard(|| {
        let program = program!(module, I76);
        give(tables, |arena| sl_i76_tables {
            actions: arena.texts(program.actions()),
            entities: arena.each(program.entities(), |entity, arena| sl_i76_entity {
                label: arena.text(entity.label()),
                key: entity.key(),
            }),
            sounds: arena.texts(program.sounds()),
            paths: arena.each(program.paths(), |path, arena| sl_i76_path {
                name: arena.text(path.name()),
                coordinates: arena.list(path.points().concat()),
            }),
        })
    })
}

/// Runs one turn of each instance that is alive. `clock` is in seconds. Faults are listed in
/// `faults`, and do not make this call fail.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_run_frame(
    machine: Option<&sl_machine>,
    clock: f32,
    faults: Option<&mut sl_faults>,
) -> sl_status {
    with::<I76>(machine, |view| {
        let stopped = view.machine()?.run_frame(clock);
        give(faults, |arena| arena.faults(&stopped))
    })
}

/// Runs one extra turn of an instance now, and gets its state afterwards. A host function may call
/// this too.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_run_turn(
    machine: Option<&sl_machine>,
    instance: u64,
    state: Option<&mut sl_state>,
) -> sl_status {
    change::<I76>(machine, |store| put(state, store.run_turn(Handle::from_c(instance))?.to_c().0))
}

/// Gets the values of the cells, which are the ints that all instances share.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_get_cells(
    machine: Option<&sl_machine>,
    cells: Option<&mut sl_list<i32>>,
) -> sl_status {
    read::<I76>(machine, |store| give(cells, |arena| arena.list(store.cells().iter().copied())))
}

/// Writes one of the cells that all instances share.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_set_cell(
    machine: Option<&sl_machine>,
    index: usize,
    value: i32,
) -> sl_status {
    change::<I76>(machine, |store| {
        crate::status::found(store.cells_mut().get_mut(index), "such cell")
            .map(|cell| *cell = value)
    })
}

/// Gets a mission's outcome at the time `clock`: won (1), lost (-1), or still in progress (0).
/// `is_slow` is set to whether any turn has started its 802nd instruction.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_outcome(
    machine: Option<&sl_machine>,
    clock: f32,
    outcome: Option<&mut i32>,
    is_slow: Option<&mut bool>,
) -> sl_status {
    read::<I76>(machine, |store| {
        put(outcome, store.outcome(clock).map_or(0, |end| if end == Outcome::Won { 1 } else { -1 }))
            .and(put(is_slow, store.is_slow()))
    })
}

/// Sets the callback from which `rand` draws its numbers, in place of the built-in generator.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_on_rand(
    machine: Option<&sl_machine>,
    function: sl_i76_rand_fn,
    user: sl_user,
) -> sl_status {
    change::<I76>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_rand(move |_| {
            let mut number = 0;
            callback.call_ignoring_errors(|function, user| function(user, &mut number));
            number
        });
        Ok(())
    })
}

/// Sets a callback that is called after every action, including those that belong to the language.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_on_action(
    machine: Option<&sl_machine>,
    function: sl_i76_action_fn,
    user: sl_user,
) -> sl_status {
    change::<I76>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_action(move |_, event| {
            let mut arena = Arena::default();
            let action = sl_i76_action {
                instance: event.instance.to_c(),
                position: event.position,
                name: arena.text(event.name),
                number: event.number,
                is_language: event.is_language,
                arguments: sl_list::over(event.arguments),
                flag: event.flag,
                written: event.written.unwrap_or(0),
                has_written: event.written.is_some(),
            };
            callback.call_ignoring_errors(|function, user| function(user, &action));
        });
        Ok(())
    })
}

/// Sets a callback for the end of every turn.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_on_turn(
    machine: Option<&sl_machine>,
    function: sl_i76_turn_fn,
    user: sl_user,
) -> sl_status {
    change::<I76>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_turn(move |_, turn| {
            let instance = turn.instance.to_c();
            let state = turn.state.to_c().0;
            let turn = sl_i76_turn {
                instance,
                instructions: turn.instructions,
                position: turn.position,
                state,
                is_slow: turn.is_slow,
            };
            callback.call_ignoring_errors(|function, user| function(user, &turn));
        });
        Ok(())
    })
}
