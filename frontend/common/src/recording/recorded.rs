//! The part of recording a machine that is the same in every VM.

use std::io::{self, Write};

use scopeguard::ScopeGuard;
use scriptlift_runtime::save::SaveError;
use scriptlift_runtime::{Core, Limits};

use super::{Code, Describe, Header, Item, ItemSink, Recorder, code};

/// The reason why a recording cannot be started, or has not been written completely.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RecordError {
    /// The recording was requested from a host function or a callback, while a script was running.
    #[error("a recording cannot start while a script runs")]
    Running,
    /// The machine is being recorded already.
    #[error("the machine is being recorded already")]
    AlreadyRecording,
    /// A write to the log has failed. What was written before that can be replayed.
    #[error("cannot write the recording: {0}")]
    Write(#[from] io::Error),
}

/// An [`Item::Work`], as a type of its own so that the code which logs it is specialised for that item.
struct WorkLeft(i64);

impl Describe for WorkLeft {
    #[inline(always)]
    fn describe(&self, sink: &mut impl ItemSink) {
        sink.push(Item::Work(self.0));
    }
}

/// A machine's state that has a [`Recorder`]. The provided methods log the events that need the machine's [`Core`].
pub trait Recorded {
    /// The VM's own registers.
    type Registers;

    /// Returns the machine's core.
    fn shared_core(&self) -> &Core<Self::Registers>;

    /// Returns the machine's recorder.
    fn recorder(&self) -> &Recorder;

    /// Returns a save of the machine, in which the host's objects have their own numbers.
    fn save_for_recording(&self) -> Result<Vec<u8>, SaveError>;

    /// Logs the limits that can affect what scripts do.
    fn record_limits(&self) {
        let core = self.shared_core();
        let Limits { budget, work, call_depth, stack_slots, nesting, .. } = *core.limits();
        let Limits { instances, string_bytes, heap_bytes, .. } = *core.limits();
        let sizes = (instances, string_bytes, heap_bytes, core.least_work());
        let items = ((budget, work, call_depth, stack_slots, nesting), sizes);
        self.recorder().event(code::SET_LIMITS, items);
    }

    /// Logs that a save has been restored. The event holds a new save of the resulting state, so the original's version
    /// and the host's part in restoring it do not matter.
    fn record_restore(&self) {
        if self.recorder().is_on() {
            let save = self.save_for_recording().expect("no script runs during a restore");
            self.recorder().event(code::RESTORE, &save[..]);
        }
    }

    /// Logs an action that may run scripts or call the host back, and then calls `run` to perform it. The caller must
    /// then [record its outcome](Self::record_outcome). If `run` panics, that is logged instead.
    #[cold]
    #[inline(never)]
    fn record_run<R>(
        &mut self,
        action: impl Code,
        items: impl Describe,
        run: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let work = WorkLeft(self.shared_core().work().left());
        self.recorder().event(action.number(), (work, items));
        self.recorder().begin_run();
        let mut until_panic = scopeguard::guard(self, |state| {
            state.recorder().event(code::PANIC, ());
            state.recorder().end_run();
        });
        let result = run(&mut until_panic);
        ScopeGuard::into_inner(until_panic);
        result
    }

    /// Logs the result of the action that [`record_run`](Self::record_run) has performed.
    #[cold]
    #[inline(never)]
    fn record_outcome(&self, items: impl Describe) {
        self.recorder().counted_event(code::OUTCOME, items, self.shared_core().instructions());
        self.recorder().end_run();
    }

    /// Logs the start of a callback that can use the whole machine, such as a host function.
    #[inline(always)]
    fn record_host_call(&self, callback: impl Code, items: impl Describe) {
        /// Logs the event out of line, so that the caller stays small for when nothing is being recorded.
        #[cold]
        #[inline(never)]
        fn call(state: &(impl Recorded + ?Sized), callback: impl Code, items: impl Describe) {
            state.record_host_call_inline(callback, items);
        }

        if self.recorder().is_on() {
            call(self, callback, items);
        }
    }

    /// Does what [`record_host_call`](Self::record_host_call) does, for a caller that runs only during a recording.
    #[inline(always)]
    fn record_host_call_inline(&self, callback: impl Code, items: impl Describe) {
        let core = self.shared_core();
        // Native code does not update the instruction count before it calls a leaf: a host function that has promised
        // not to use the machine.
        if core.is_in_leaf() {
            self.recorder().event(callback.number(), items);
        } else {
            self.recorder().counted_event(callback.number(), items, core.instructions());
        }
    }

    /// Logs the end of a callback that could use the whole machine. Its result must already have been converted to the
    /// VM's form, since the conversion can use up work (the machine's allowance for slow operations), and what remains
    /// of that is logged too.
    #[inline(always)]
    fn record_host_answer(&self, items: impl Describe) {
        if self.recorder().is_on() {
            self.recorder().answer((WorkLeft(self.shared_core().work().left()), items));
        }
    }

    /// Does what [`record_host_answer`](Self::record_host_answer) does, for a caller that runs only during a recording.
    #[inline(always)]
    fn record_host_answer_inline(&self, items: impl Describe) {
        let work = WorkLeft(self.shared_core().work().left());
        self.recorder().inlined_event(code::ANSWER, (work, items));
    }
}

/// A machine's state whose recording can be started and ended.
pub trait Recordable: Recorded {
    /// Returns the machine's recorder, so that it can be replaced.
    fn recorder_mut(&mut self) -> &mut Recorder;

    /// Returns the header for a recording, which names the machine's VM and scripts.
    fn header(&self) -> Header;

    /// Logs the actions that bring a new machine to this one's state: its options and bindings, a
    /// [restore](Recorded::record_restore), and whatever a save lacks.
    fn begin_recording(&mut self);

    /// Undoes what the VM has changed in order to see all events.
    fn end_recording(&mut self) {}
}

/// Starts to record a machine.
pub fn start(state: &mut impl Recordable, log: Box<dyn Write + Send>) -> Result<(), RecordError> {
    if state.shared_core().is_running() {
        return Err(RecordError::Running);
    } else if state.recorder().is_on() {
        return Err(RecordError::AlreadyRecording);
    }
    let recorder = Recorder::start(log, &state.header(), state.shared_core().instructions());
    *state.recorder_mut() = recorder;
    state.record_limits();
    state.begin_recording();
    if state.recorder().flush() { Ok(()) } else { stop(state) }
}

/// Ends a machine's recording, if there is one. Returns the first error in writing it.
pub fn stop(state: &mut impl Recordable) -> Result<(), RecordError> {
    if state.recorder().is_on() {
        state.end_recording();
    }
    Ok(state.recorder_mut().stop()?)
}

/// Runs a callback with the recording paused, so that its reads are not logged. This is for a callback that cannot
/// change the machine, and that a replay does not make.
pub fn unrecorded<S: Recorded>(state: &mut S, callback: impl FnOnce(&mut S)) {
    state.recorder().set_paused(true);
    let mut state = scopeguard::guard(state, |state| state.recorder().set_paused(false));
    callback(&mut state);
}
