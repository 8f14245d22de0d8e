//! Plays the host of a GSC machine from a [recording](super::record).

use std::rc::Rc;

use hashbrown::HashMap;
use scriptlift_common::LoadLimits;
use scriptlift_common::host::Answer;
use scriptlift_common::recording::{
    self, Header, Item, Items, Log, LogError, Player, Replay, ReplayOptions, ReplayReport,
    TextKind, Word, require,
};
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{BoundFunction, Bytecode, Module, StackTrace, Text};

use super::record::{Action, Callback, STRUCT_TAGS};
use super::{HostFn, State};
use crate::fault::Failure;
use crate::heap::StructField;
use crate::slot::Tag;
use crate::world::Status;
use crate::{
    Animation, Array, Call, FaultKind, Function, Linker, Object, Program, Store, Value, ValueRef,
    program,
};

/// Links some files as a recording's header says.
pub(crate) fn recorded_program(
    header: &Header,
    files: &[&[u8]],
    limits: LoadLimits,
) -> Result<Program, String> {
    let Some((is_developer, builtins_first)) = header.options.split_first() else {
        return Err(LogError::Impossible(0).to_string());
    };
    let paths = || header.scripts.iter().map(|script| script.name.clone());
    let mut by_path: HashMap<Text, _> =
        paths().zip(files.iter().map(|file| file.to_vec())).collect();
    let linker = Linker::new(move |path| Ok(by_path.remove(&Text::from(path))));
    let mut linker =
        linker.limits(limits).developer(is_developer[..] == [1]).builtins_first(builtins_first);
    linker.link(paths()).map_err(|error| error.to_string())
}

/// Replays a recording on a new machine.
pub(crate) fn replay(
    module: &Module<Program>,
    log: Log,
    options: ReplayOptions,
) -> Result<ReplayReport, String> {
    let program = module.program().clone();
    let name = move |function| {
        (function < program.function_count()).then(|| program.function_name(function).into())
    };
    recording::replay(log, options, name, |player| Ok(Box::new(State::new(module, player))))
}

impl Replay for State<Player> {
    type Action = Action;
    type Callback = Callback;

    fn player(&self) -> &Player {
        &self.data
    }

    fn restore_recorded_save(&mut self, save: &[u8]) -> Result<Vec<u64>, SaveError> {
        self.restore(save)?;
        let world = self.world();
        let live =
            (0..world.heap.objects.capacity()).filter(|&index| world.heap.objects.holds(index));
        Ok(live.map(|index| world.object(index).to_bits()).collect())
    }

    fn set_fault_policy(&mut self) {
        self.callbacks.on_fault.set(|player, fault| player.recover(fault));
    }

    fn trace_of_host_call(&self) -> StackTrace {
        program::trace(&self.program, self.core.frames())
    }

    /// Repeats one recorded call of the host, whose arguments and expected results are in `items`.
    fn perform(&mut self, action: Action, items: &mut Items) {
        let store = Store::of_mut(self);
        match action {
            Action::Start => {
                let function = take_function(items);
                let receiver = take_object(items);
                let outcome = store.start(function, receiver, &items.rest(take_value)[..]);
                self.expect_outcome(self.describe_run(outcome));
            }
            Action::Notify => {
                let object = take_object(items);
                let event = items.text();
                let outcome = store.notify(object, event, &items.rest(take_value)[..]);
                self.expect_outcome(self.describe_run(outcome));
            }
            Action::Tick | Action::Drain => {
                let outcome = if action == Action::Tick { store.tick() } else { store.drain() };
                self.expect_outcome(self.describe_run(outcome));
            }
            Action::Field => {
                let value = require(store.field_ref(take_object(items), items.text()));
                store.data().expect_result(value);
            }
            Action::SetField => {
                require(store.set_field(take_object(items), items.text(), take_value(items)));
            }
            Action::Game => store.data().expect_result(store.game()),
            Action::SetGame => require(store.set_game(take_value(items))),
            Action::NewStruct => {
                let object = store.new_struct();
                self.data.expect_result(object);
            }
            Action::NewEntity => {
                let entity = store.new_entity(items.bits());
                self.data.expect_result(entity);
            }
            Action::RemoveEntity => {
                let was_entity = store.remove_entity(take_object(items));
                require(was_entity.then_some(()).ok_or("it is not an entity"));
            }
            Action::NewArray => {
                let entries = items.rest(|items| (take_value(items), take_value(items)));
                let array = require(store.new_array(entries));
                self.data.expect_result(array);
            }
            Action::Entries => {
                let Value::Array(array) = take_value(items) else { items.impossible() };
                let index = require(self.world().find_array(array));
                self.data.expect_result(self.world().describe_entries(index));
            }
            Action::Pin => require(store.pin(take_value(items))),
            Action::Unpin => require(store.unpin(take_value(items))),
            Action::AwaitedObject => self.data.expect_result(self.awaited_object(items.int())),
            Action::AttachStruct => self.replay_attach(items),
            Action::Detach => require(store.detach(take_object(items))),
            Action::Dvar => store.data().expect_result(store.dvar(items.text())),
            Action::SetDvar => store.set_dvar(items.text(), &items.text()[..]),
            Action::SetLoopGuard => store.set_loop_guard(Some(items.bits())),
            Action::SetTickRate => {
                let rate = items.int::<u8>().try_into().ok();
                store.set_tick_rate(items.possible(rate));
            }
            Action::SetSeed => store.set_seed(items.int()),
            Action::SetAnimationTree => store.set_animation_tree(items.text(), items.int()),
            Action::Bind => {
                store.bind_builtin(&items.text(), items.flag(), &[], recorded_function());
            }
            Action::BindDefault => self.host.bind_default(recorded_function()),
            Action::Replace => {
                let function = require(self.world().find_function(take_function(items)));
                self.set_override(function, Some(recorded_function()));
            }
            Action::Redirect => require(store.redirect(take_function(items), take_function(items))),
            Action::RemoveOverride => require(store.remove_override(take_function(items))),
            Action::BindField => bind_field(store, items.text()),
            Action::OnUnsetField => store.on_unset_field(unset_field),
            Action::OnError => store.on_error(|player, fault| {
                player.expect_callback(Callback::Error, fault);
                player.answer();
            }),
            Action::OnPrint => store.on_print(|player, text| {
                player.expect_callback(Callback::Print, text);
                player.answer();
            }),
            Action::OnDvar => store.on_dvar(|player, name| {
                player.expect_callback(Callback::Dvar, name);
                player.answer().optional(|answer| answer.text()[..].into())
            }),
        }
    }
}

impl State<Player> {
    /// Returns the object that the thread of this number waits for, if it waits for one.
    fn awaited_object(&self, thread: u32) -> Option<Object> {
        let world = self.world();
        if thread < world.threads.places()
            && let Status::Waiting { object, .. } = world.threads[thread].status
        {
            return Some(world.object(object));
        }
        None
    }

    /// Replays the attachment of an entity to a struct, with memory that the player owns in place of the host's.
    fn replay_attach(&mut self, items: &mut Items) {
        let handle = take_object(items);
        let entity = require(Store::of(self).live_entity(handle));
        let owner = items.int();
        let other_owner = items.optional(Items::int);
        let recorded = items.rest(|items| (items.text(), items.choice(&STRUCT_TAGS), items.int()));

        let world = self.world_mut();
        let mut fields = Vec::new();
        let mut names = Vec::new();
        for &(ref name, tag, slot) in &recorded {
            let field = world.heap.pinned_string(name);
            if slot >= 3 * recorded.len() || world.host_fields.accessor(field).is_some() {
                items.impossible();
            }
            let end = slot + if tag == Tag::Vector { 3 } else { 1 };
            names.resize(names.len().max(end), Text::default());
            names[slot..end].fill(name[..].into());
            fields.push(StructField { name: field, tag, offset: slot * size_of::<u32>() });
        }
        self.data.define_layout(0, names);
        let memory = self.data.new_struct(owner, other_owner, 0);
        #[expect(unsafe_code, reason = "attaches the replay's own memory")]
        // SAFETY: the memory has a word for each name, and so all the fields. The player keeps it until the entity's
        // place has been attached to another, and is dropped only with the machine.
        unsafe {
            self.world_mut().heap.attach_struct(entity, fields.iter().copied(), memory.pointer());
        }
        self.data.keep_struct(handle.to_bits(), memory);
    }
}

/// Returns a host function that checks each call against the recording, and gives the recorded answer.
fn recorded_function() -> BoundFunction<HostFn<Player>> {
    let function = |call: &mut Call<Player>| {
        let state = call.state_mut();
        state.expect_host_call(Callback::HostCall, state.describe_host_call());
        let result = state.answer_host_call(
            |state| state.callee_name().clone(),
            |state, answer| {
                answer.failure::<FaultKind, Failure>()?;
                ValueRef::from(&take_value(answer)).write(Call::of(state))
            },
        );
        state.store_host_result(result);
    };
    BoundFunction { parameters: 0, has_result: true, function: Box::new(function) }
}

/// Binds a field to accessors that check each call against the recording, and give the recorded answer.
fn bind_field(store: &mut Store<Player>, name: Rc<[u8]>) {
    let [for_getter, for_setter] = [Text::from(&name[..]), Text::from(&name[..])];
    store.bind_field(
        name,
        move |player, number| {
            player.expect_callback(Callback::GetField, (Word(&for_getter), Item::Id(number)));
            let mut answer = player.answer();
            answer.host_error().map(|()| take_value(&mut answer))
        },
        move |player, number, value| {
            player
                .expect_callback(Callback::SetField, (Word(&for_setter), Item::Id(number), value));
            player.answer().host_error()
        },
    );
}

/// Stands in during a replay for the host's callback for unset fields. It checks the entity's `number` and the field's
/// `name` against the recording, and returns the recorded value.
fn unset_field(player: &mut Player, number: u64, name: &[u8]) -> Value {
    player.expect_callback(Callback::UnsetField, (Word(name), Item::Id(number)));
    let mut answer = player.answer();
    match answer.host_error() {
        Ok(()) => take_value(&mut answer),
        // This callback can fail only by giving a handle to nothing.
        Err(_) => Value::Object(Object::from_bits(u64::MAX)),
    }
}

/// Takes an object's handle from the items of a recorded event.
fn take_object(items: &mut Items) -> Object {
    Object::from_bits(items.object())
}

/// Takes a function from the items of a recorded event.
fn take_function(items: &mut Items) -> Function {
    Function(items.symbol())
}

/// Takes one script value from the items of a recorded event. A localised string, a hash or an animation is a keyword
/// followed by more items.
fn take_value(items: &mut Items) -> Value {
    let take_text = |items: &mut Items| Text::from(&items.text()[..]);
    match items.item() {
        Item::Nothing => Value::Undefined,
        Item::Int(int) => Value::Int(int as i32),
        Item::Float(bits) => Value::Float(f32::from_bits(bits)),
        Item::Vector(bits) => Value::Vector(bits.map(f32::from_bits)),
        Item::Text(TextKind::Bytes, text) => Value::String(text[..].into()),
        Item::Text(TextKind::Word, word) => match &word[..] {
            b"localized" => Value::Localized(take_text(items)),
            b"hash" => Value::Hash(items.int()),
            b"animation" => Value::Animation(Box::new(Animation {
                tree: take_text(items),
                name: take_text(items),
            })),
            _ => items.impossible(),
        },
        Item::Symbol(function) => Value::Function(Function(function)),
        Item::Object(bits) => Value::Object(Object::from_bits(bits)),
        Item::Array(bits) => Value::Array(Array::from_bits(bits)),
        _ => items.impossible(),
    }
}
