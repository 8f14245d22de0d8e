//! Writes the events of one machine to the host's log.

use std::cell::RefCell;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use scriptlift_runtime::{Fault, FaultPolicy, Recovery};

use super::blocks::BlockWriter;
use super::encode::Encoder;
use super::queue::{BLOCK_BYTES, BlockQueue};
use super::{Code, Describe, Header, Item, StructLog, code};
use crate::host::FaultKinds;

/// A block is written when it is full, and also when control returns to the game, so that a crash loses little. To keep
/// that cheap, it happens no more than once in this interval on average.
const WRITE_INTERVAL: Duration = Duration::from_millis(1);
/// The number of writes at the end of a run that may follow each other without waiting for [`WRITE_INTERVAL`].
const WRITE_BURST: u32 = 8;

/// A machine's recording, if one is being made. Otherwise the methods log nothing.
///
/// Its methods take `&self`, since the host's reads are events too.
#[derive(Default)]
pub struct Recorder(Option<Box<RefCell<Recording>>>);

/// The state of a recording in progress.
struct Recording {
    blocks: BlockQueue,
    encoder: Encoder,
    structs: StructLog,
    /// The machine's count of instructions when the recording began.
    first_instruction: u64,
    /// The runs that have begun and have had no outcome yet.
    runs: u32,
    /// The state of the rate limit on writes. Each write at the end of a run moves this time on by [`WRITE_INTERVAL`].
    writes_paid_until: Instant,
    /// Whether events are left out, as they are at a breakpoint.
    is_paused: bool,
}

impl Recorder {
    /// Starts a recording to `log`, with `header` as its first event. `instructions` is the machine's instruction count
    /// now, from which the recorded counts start.
    pub(super) fn start(log: Box<dyn Write + Send>, header: &Header, instructions: u64) -> Self {
        let mut recording = Recording {
            blocks: BlockQueue::new(BlockWriter::new(log)),
            encoder: Encoder::new(),
            structs: StructLog::default(),
            first_instruction: instructions,
            runs: 0,
            writes_paid_until: Instant::now(),
            is_paused: false,
        };
        recording.event(code::HEADER, header);
        Self(Some(Box::new(RefCell::new(recording))))
    }

    /// Writes the events so far. Returns whether the log has had no error.
    pub(super) fn flush(&self) -> bool {
        let Some(recording) = &self.0 else { return true };
        let Recording { blocks, encoder, .. } = &mut *recording.borrow_mut();
        blocks.flush(encoder.block())
    }

    /// Ends the recording, and returns the first error in writing it.
    pub(super) fn stop(&mut self) -> io::Result<()> {
        let Some(recording) = self.0.take() else { return Ok(()) };
        let mut recording = recording.into_inner();
        recording.is_paused = false;
        recording.event(code::END, ());
        recording.blocks.close(recording.encoder.block())
    }

    /// Returns whether a recording is being made.
    #[inline(always)]
    pub fn is_on(&self) -> bool {
        self.0.is_some()
    }

    /// Logs an action (something that the host has done to the machine) that has succeeded without calling the host
    /// back.
    #[inline(always)]
    pub fn action(&self, action: impl Code, items: impl Describe) {
        self.event(action.number(), items);
    }

    /// Logs an action that has succeeded and has made no callback, together with the `outcome` that it returned to the
    /// host.
    #[inline(always)]
    pub fn query(&self, action: impl Code, items: impl Describe, outcome: impl Describe) {
        self.event(action.number(), items);
        self.event(code::OUTCOME, outcome);
    }

    /// Logs that the host has set an error policy.
    pub fn fault_policy_set(&self) {
        self.event(code::SET_FAULT_POLICY, ());
    }

    /// Logs the start of a callback that cannot run scripts.
    #[inline(always)]
    pub fn callback(&self, callback: impl Code, items: impl Describe) {
        self.event(callback.number(), items);
    }

    /// Logs the end of a callback that cannot run scripts.
    #[inline(always)]
    pub fn answer(&self, items: impl Describe) {
        self.event(code::ANSWER, items);
    }

    /// Asks the host's error policy about a fault. If the host has set a policy, logs the fault and the answer.
    pub fn ask<H, K: FaultKinds>(
        &self,
        policy: &mut FaultPolicy<H, K>,
        data: &mut H,
        fault: &Fault<K>,
    ) -> Recovery {
        if !policy.is_set() {
            return policy.ask(data, fault);
        }
        self.event(code::FAULT_POLICY, fault);
        let recovery = policy.ask(data, fault);
        self.answer(recovery);
        recovery
    }

    /// Notes that the script object with the index `owner` has been attached to the host's struct at `address`, whose
    /// words are at the ascending byte `offsets`. Returns the index of another object that is attached to the same
    /// struct, if there is one. The caller must log that index, so that a replay shares the struct too.
    pub fn attach_struct(&self, owner: u32, address: usize, offsets: Arc<[u32]>) -> Option<u32> {
        self.0.as_ref()?.borrow_mut().structs.attach(owner, address, offsets)
    }

    /// Notes that a script has read `value` at `address`, in the host's struct that is attached to the object with the
    /// index `owner`.
    #[inline(always)]
    pub fn struct_read(&self, owner: u32, address: usize, value: u32) {
        if let Some(recording) = &self.0 {
            recording.borrow_mut().struct_read(owner, address, value);
        }
    }

    /// Notes that a script has written `value` at `address`, in the host's struct that is attached to the object with
    /// the index `owner`.
    #[inline(always)]
    pub fn struct_written(&self, owner: u32, address: usize, value: u32) {
        if let Some(recording) = &self.0 {
            recording.borrow_mut().structs.write(owner, address, value);
        }
    }

    /// Logs an event through an out-of-line call, so that the caller's code stays small.
    #[inline(always)]
    pub(super) fn event(&self, code: u8, items: impl Describe) {
        #[cold]
        #[inline(never)]
        fn call(recorder: &Recorder, code: u8, items: impl Describe) {
            recorder.inlined_event(code, items);
        }

        if self.is_on() {
            call(self, code, items);
        }
    }

    /// Logs an event with code that is inlined into the caller.
    #[inline(always)]
    pub(super) fn inlined_event(&self, code: u8, items: impl Describe) {
        if let Some(recording) = &self.0 {
            recording.borrow_mut().event(code, items);
        }
    }

    /// Logs an event whose last item is the count of instructions, given the machine's own count. `code` says which
    /// kind of event it is, and `items` describes what comes before the count.
    #[inline(always)]
    pub(super) fn counted_event(&self, code: u8, items: impl Describe, instructions: u64) {
        if let Some(recording) = &self.0 {
            let mut recording = recording.borrow_mut();
            let count = instructions.wrapping_sub(recording.first_instruction);
            recording.event(code, (items, Item::Count(count)));
        }
    }

    /// Notes that the host has started a call into scripts, which may be nested in another.
    pub(super) fn begin_run(&self) {
        if let Some(recording) = &self.0 {
            recording.borrow_mut().runs += 1;
        }
    }

    /// Notes that a call from the host into scripts has ended. After an outermost call, it queues the current block
    /// unless too many have been queued lately.
    pub(super) fn end_run(&self) {
        let Some(recording) = &self.0 else { return };
        let mut recording = recording.borrow_mut();
        recording.runs -= 1;
        if recording.runs > 0 {
            return;
        }
        let now = Instant::now();
        if recording.writes_paid_until <= now + WRITE_INTERVAL * WRITE_BURST {
            recording.writes_paid_until = recording.writes_paid_until.max(now) + WRITE_INTERVAL;
            recording.write_block();
        }
    }

    /// Sets whether events are left out of the recording, as they are while a debugger has control.
    pub(super) fn set_paused(&self, is_paused: bool) {
        if let Some(recording) = &self.0 {
            recording.borrow_mut().is_paused = is_paused;
        }
    }
}

impl Drop for Recorder {
    fn drop(&mut self) {
        // There is nobody to tell of an error.
        let _ = self.stop();
    }
}

impl Recording {
    /// Logs an event, after any writes that scripts have made to the host's structs since the last one. Does nothing
    /// while the recording is paused. `code` says which kind of event it is, and `items` describes its contents.
    #[inline(always)]
    fn event(&mut self, code: u8, items: impl Describe) {
        if self.is_paused {
            return;
        }
        if self.structs.has_written() {
            self.log_script_writes();
        }
        self.encode(code, items);
    }

    /// Appends an event to the current block, and queues the block for writing if it is full. `code` says which kind of
    /// event it is, and `items` describes its contents.
    #[inline(always)]
    fn encode(&mut self, code: u8, items: impl Describe) {
        self.encoder.append(code, items);
        if self.encoder.block_length() >= BLOCK_BYTES {
            self.write_block();
        }
    }

    /// Logs the latest value of each word of a host's struct that scripts have written since the last event.
    #[cold]
    #[inline(never)]
    fn log_script_writes(&mut self) {
        while let Some((owner, slot, value)) = self.structs.take_written() {
            self.encode(code::SCRIPT_WRITE, (owner, slot, value as i32));
        }
    }

    /// Notes that a script has read `value` at `address`, in the host's struct that is attached to the object with the
    /// index `owner`. If that is not the last value seen there, logs a write by the host.
    #[inline(never)]
    fn struct_read(&mut self, owner: u32, address: usize, value: u32) {
        if let Some(slot) = self.structs.read(owner, address, value) {
            self.log_host_write(owner, slot, value);
        }
    }

    /// Logs that the host has stored `value` in the word number `slot` of the struct that is attached to the object
    /// with the index `owner`.
    #[cold]
    fn log_host_write(&mut self, owner: u32, slot: usize, value: u32) {
        self.encode(code::HOST_WRITE, (owner, slot, value as i32));
    }

    /// Queues the events that have been encoded so far, to be compressed and written as one block.
    #[cold]
    #[inline(never)]
    fn write_block(&mut self) {
        self.blocks.push(self.encoder.block());
    }
}

/// The choices of an error policy, by their numbers in a recording.
pub(super) const RECOVERIES: [Recovery; 3] = [Recovery::Fail, Recovery::Return, Recovery::Continue];

impl Describe for Recovery {
    fn describe(&self, sink: &mut impl super::ItemSink) {
        RECOVERIES.iter().position(|recovery| recovery == self).describe(sink);
    }
}
