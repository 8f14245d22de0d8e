//! Interstate '76.

use std::ffi::c_void;

use scriptlift::i76::Outcome;

use crate::borrowed::{Keep, give, put, sl_bytes, sl_list, sl_texts};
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
    key: [u8; 8],
}

/// One of its paths.
#[repr(C)]
pub struct sl_i76_path {
    name: sl_bytes,
    /// The x, y and z of each point.
    coordinates: sl_list<f32>,
}

/// Its tables, by index.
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
    /// Where it goes on.
    position: u32,
    state: sl_state,
    is_slow: bool,
}

/// An action that has just been completed.
#[repr(C)]
pub struct sl_i76_action {
    instance: u64,
    position: u32,
    name: sl_bytes,
    /// In the stock table.
    number: usize,
    /// Whether it belongs to the language, as `inc` does.
    is_language: bool,
    /// The values behind them, as they were before it.
    arguments: sl_list<i32>,
    flag: i32,
    /// The value that it wrote, if it `has_written`.
    written: i32,
    has_written: bool,
}

/// Hears of the end of a turn.
pub type sl_i76_turn_fn = Option<extern "C" fn(user: *mut c_void, turn: &sl_i76_turn) -> sl_status>;
/// Hears of an action.
pub type sl_i76_action_fn =
    Option<extern "C" fn(user: *mut c_void, action: &sl_i76_action) -> sl_status>;
/// Draws a number up to 32,767.
pub type sl_i76_rand_fn = Option<extern "C" fn(user: *mut c_void, number: &mut u16) -> sl_status>;

/// A mission's tables.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_get_tables(
    module: Option<&sl_module>,
    tables: Option<&mut sl_i76_tables>,
) -> sl_status {
    guard(|| {
        let program = program!(module, I76);
        give(tables, |keep| sl_i76_tables {
            actions: keep.texts(program.actions()),
            entities: keep.each(program.entities(), |entity, keep| sl_i76_entity {
                label: keep.text(entity.label()),
                key: entity.key(),
            }),
            sounds: keep.texts(program.sounds()),
            paths: keep.each(program.paths(), |path, keep| sl_i76_path {
                name: keep.text(path.name()),
                coordinates: keep.list(path.points().concat()),
            }),
        })
    })
}

/// Gives each instance that is alive one turn. `clock` is in seconds. Faults are no error of this call.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_run_frame(
    machine: Option<&sl_machine>,
    clock: f32,
    faults: Option<&mut sl_faults>,
) -> sl_status {
    with::<I76>(machine, |view| {
        let stopped = view.machine()?.run_frame(clock);
        give(faults, |keep| keep.faults(&stopped))
    })
}

/// Gives one instance one more turn now, also from a host function.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_run_turn(
    machine: Option<&sl_machine>,
    instance: u64,
    state: Option<&mut sl_state>,
) -> sl_status {
    change::<I76>(machine, |store| put(state, store.run_turn(Handle::from_c(instance))?.to_c().0))
}

/// The cells that the instances share.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_get_cells(
    machine: Option<&sl_machine>,
    cells: Option<&mut sl_list<i32>>,
) -> sl_status {
    read::<I76>(machine, |store| give(cells, |keep| keep.list(store.cells().iter().copied())))
}

/// Writes one.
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

/// Whether the mission has been won (1) or lost (-1) by the time `clock`, or goes on (0); and whether any
/// turn has started its 802nd instruction.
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

/// Makes `rand` draw from the host.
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
            callback.tell(|function, user| function(user, &mut number));
            number
        });
        Ok(())
    })
}

/// Sets a callback for every action, the language's own included.
#[unsafe(no_mangle)]
pub extern "C" fn sl_i76_on_action(
    machine: Option<&sl_machine>,
    function: sl_i76_action_fn,
    user: sl_user,
) -> sl_status {
    change::<I76>(machine, |store| {
        let callback = Callback::new(function, user)?;
        store.on_action(move |_, event| {
            let mut keep = Keep::default();
            let action = sl_i76_action {
                instance: event.instance.to_c(),
                position: event.position,
                name: keep.text(event.name),
                number: event.number,
                is_language: event.is_language,
                arguments: sl_list::over(event.arguments),
                flag: event.flag,
                written: event.written.unwrap_or(0),
                has_written: event.written.is_some(),
            };
            callback.tell(|function, user| function(user, &action));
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
            let (instance, state) = (turn.instance.to_c(), turn.state.to_c().0);
            let turn = sl_i76_turn {
                instance,
                instructions: turn.instructions,
                position: turn.position,
                state,
                is_slow: turn.is_slow,
            };
            callback.tell(|function, user| function(user, &turn));
        });
        Ok(())
    })
}
