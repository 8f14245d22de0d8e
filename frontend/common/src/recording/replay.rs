//! Replays a recording on a machine of any VM.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{CallNode, FunctionProfile, StackTrace, Stats, Text, Vm};

use super::player::{Stop, stop};
use super::show::Names;
use super::{Code, Describe, Ending, Item, Items, Log, Player, Recorded, code, require};

/// How to replay a recording.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReplayOptions {
    /// Whether to count the instructions by call stack and by position. The module must have no native code.
    pub traces: bool,
}

/// The result of a replay.
#[derive(Debug)]
pub struct ReplayReport {
    /// How the replay has ended.
    pub ending: Ending,
    /// The number of events that have been played.
    pub events: u64,
    /// The machine's counts.
    pub stats: Stats,
    /// The machine's profile, if the module was made to keep one.
    pub profile: Vec<FunctionProfile>,
    /// What has run with each call stack, if the replay [traces](ReplayOptions::traces).
    pub call_tree: Vec<CallNode>,
    /// How often the instruction at each position has run, if the replay [traces](ReplayOptions::traces).
    pub hits: Vec<u64>,
}

/// The state of a machine whose host's data is a [`Player`].
pub trait Replay: Vm + Recorded {
    /// The VM's own actions.
    type Action: Code;
    /// The VM's own callbacks.
    type Callback: Code;

    /// Whether a nested run keeps its frames on top of those of the outer run, in the same stack.
    const SHARES_FRAMES: bool = false;

    /// Returns the player, which is the host's data.
    fn player(&self) -> &Player;

    /// Restores a save, and returns the bits of the handle of each object or instance in it.
    fn restore_recorded_save(&mut self, save: &[u8]) -> Result<Vec<u64>, SaveError>;

    /// Sets [`Player::recover`] as the error policy.
    fn set_fault_policy(&mut self);

    /// Performs one of the VM's own actions, and compares any outcome.
    fn perform(&mut self, action: Self::Action, items: &mut Items);

    /// Returns the script calls that are active during a host call.
    fn trace_of_host_call(&self) -> StackTrace;

    /// Compares the result of an action that [may run scripts](Recorded::record_run) with the next event.
    fn expect_outcome(&self, items: impl Describe) {
        let count = Item::Count(self.shared_core().instructions());
        self.player().expect(code::OUTCOME, (items, count), || None);
    }

    /// Compares the start of a callback that can use the whole machine with the next event.
    fn expect_host_call(&self, callback: Self::Callback, items: impl Describe) {
        let core = self.shared_core();
        if core.is_in_leaf() {
            self.player().expect(callback.number(), items, || None);
        } else {
            let items = (items, Item::Count(core.instructions()));
            self.player().expect(callback.number(), items, || Some(self.trace_of_host_call()));
        }
    }

    /// Plays the rest of the callback that has just been [expected](Self::expect_host_call): performs its actions, and
    /// returns what `convert` makes of its recorded answer. `name` returns the callback's name for a flame graph.
    fn answer_host_call<R>(
        &mut self,
        name: impl FnOnce(&Self) -> Text,
        convert: impl FnOnce(&mut Self, &mut Items) -> R,
    ) -> R {
        if self.core().call_tree().is_some() {
            let name = name(self);
            let outer_frames = if Self::SHARES_FRAMES { self.core().frames().len() } else { 0 };
            if let Some(tree) = self.core().call_tree() {
                tree.enter_host(name, outer_frames);
            }
        }
        perform_actions(self);
        let now = self.core().instructions();
        if let Some(tree) = self.core().call_tree() {
            tree.leave_host(now);
        }
        let (work, mut items) = self.player().take_answer();
        let answer = convert(self, &mut items);
        self.core().work().set_left(items.possible(work));
        answer
    }
}

/// Replays the rest of a recording. `new` creates the machine around the player, and its error is the only one that is
/// returned. `symbol_name` returns the name for an [`Item::Symbol`].
pub fn replay<S: Replay, M: std::ops::DerefMut<Target = S>, E>(
    log: Log,
    options: ReplayOptions,
    symbol_name: impl Fn(u32) -> Option<Text> + 'static,
    new: impl FnOnce(Player) -> Result<M, E>,
) -> Result<ReplayReport, E> {
    let of_code = |code| {
        let action = S::Action::from_number(code).map(Code::name);
        action.or(S::Callback::from_number(code).map(Code::name))
    };
    let names = Names { of_code, of_symbol: Box::new(symbol_name) };
    let mut machine = new(Player::new(log.events, names))?;
    let state = &mut *machine;
    if options.traces {
        state.core().start_call_tree();
    }
    let stopped = catch_stop(|| {
        state.player().begin();
        perform_actions(state);
    });
    // Outside any run, only an action can come next.
    let ending = state.player().ending(stopped.unwrap_or(Stop::Impossible));
    let events = state.player().played();
    let core = state.core();
    let stats = core.stats();
    let profile = core.profile();
    let hits = core.hits().into();
    Ok(ReplayReport { ending, events, stats, profile, call_tree: core.finish_call_tree(), hits })
}

/// Runs `play`, and returns the reason if it unwinds with a [`Stop`]. Any other panic is resumed.
fn catch_stop(play: impl FnOnce()) -> Option<Stop> {
    let panic = catch_unwind(AssertUnwindSafe(play)).err()?;
    Some(*panic.downcast().unwrap_or_else(|panic| resume_unwind(panic)))
}

/// Repeats the host's recorded actions until the next event is of another kind. Before an action that may run scripts,
/// it sets the work counter (the allowance for slow operations) to its recorded value. A recorded panic ends only that
/// action.
fn perform_actions<S: Replay>(state: &mut S) {
    while let Some((code, work, mut items)) = state.player().take_action() {
        let Some(work) = work else {
            perform(state, code, &mut items);
            continue;
        };
        state.core().work().set_left(work);
        match catch_stop(|| perform(state, code, &mut items)) {
            None | Some(Stop::Panic) => {}
            Some(other) => stop(other),
        }
    }
}

/// Repeats one recorded action of the host's, given its code and its values. The actions that all VMs share are handled
/// here, and the others by the VM.
fn perform<S: Replay>(state: &mut S, code: u8, items: &mut Items) {
    match code {
        code::SET_LIMITS => set_limits(state, items),
        code::RESTORE => restore(state, &items.text()),
        code::SET_FAULT_POLICY => state.set_fault_policy(),
        _ => state.perform(items.possible(S::Action::from_number(code)), items),
    }
}

/// Sets the machine's limits to those of a recorded event, in the order in which [`Recorded::record_limits`] logs them.
fn set_limits(state: &mut impl Replay, items: &mut Items) {
    // A recording may be from a system with wider addresses.
    let size = |items: &mut Items| usize::try_from(items.bits()).unwrap_or(usize::MAX);
    let mut limits = *state.core().limits();
    limits.budget = items.optional(Items::bits);
    limits.work = items.bits();
    limits.call_depth = items.int();
    limits.stack_slots = items.int();
    limits.nesting = items.int();
    limits.instances = size(items);
    limits.string_bytes = size(items);
    limits.heap_bytes = size(items);
    state.core().set_limits(limits);
    state.core().set_least_work(items.int());
}

/// Restores the recorded machine's own save. The limits are lifted for that, since the host may have lowered them
/// below what its machine held.
fn restore(state: &mut impl Replay, save: &[u8]) {
    let limits = *state.core().limits();
    let mut lifted = limits;
    lifted.call_depth = u32::MAX;
    lifted.stack_slots = u32::MAX;
    lifted.instances = usize::MAX;
    lifted.string_bytes = usize::MAX;
    lifted.heap_bytes = usize::MAX;
    state.core().set_limits(lifted);
    let objects = state.restore_recorded_save(save);
    state.core().set_limits(limits);
    state.player().reset_handles(require(objects));
}
