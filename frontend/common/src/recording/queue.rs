//! Takes the compressing and the writing of blocks off the game's thread.
//!
//! Each recording has a background thread that writes the queued blocks. The game's thread writes them itself when the
//! queue is full or the recording ends. So memory is bounded, and recording works even if the background thread cannot
//! be started.

use std::collections::VecDeque;
use std::io;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use scriptlift_runtime::BackgroundThread;

use super::blocks::BlockWriter;

/// The size of a block's events, in bytes, at which it is full.
pub(super) const BLOCK_BYTES: usize = 128 << 10;
/// A block with fewer bytes than this is written at once. So a host that does little needs no thread, and a crash loses
/// less.
const SMALL_BLOCK_BYTES: usize = 2 << 10;
/// How often the thread looks for blocks. Waking it for each would cost the game a tenth of its scripts' time.
const POLL_INTERVAL: Duration = Duration::from_millis(2);
/// The most blocks that may wait.
const MAX_WAITING: usize = 64;

/// The blocks that are on their way to a log.
pub(super) struct BlockQueue {
    shared: Arc<Shared>,
    /// The background thread, which is started for the first block that is not written at once.
    thread: Option<BackgroundThread>,
}

/// The state that the game's thread shares with the background thread that writes blocks.
struct Shared {
    /// The log, or the error that has ended all writing to it. Only the thread that holds this lock takes blocks from
    /// the queue, so they stay in order.
    writer: Mutex<io::Result<BlockWriter>>,
    queue: Mutex<Queue>,
    closed: Condvar,
}

/// The blocks that wait to be written, and whether the recording has ended.
#[derive(Default)]
struct Queue {
    waiting: VecDeque<Vec<u8>>,
    /// The buffers of blocks that have been written.
    spare: Vec<Vec<u8>>,
    is_closed: bool,
}

impl BlockQueue {
    /// Creates an empty queue for `writer`. If that is an error, all blocks are discarded, and [`close`](Self::close)
    /// returns the error.
    pub(super) fn new(writer: io::Result<BlockWriter>) -> Self {
        let shared =
            Shared { writer: Mutex::new(writer), queue: Mutex::default(), closed: Condvar::new() };
        Self { shared: Arc::new(shared), thread: None }
    }

    /// Queues some events to be written as one block, and leaves an empty buffer in their place.
    pub(super) fn push(&mut self, events: &mut Vec<u8>) {
        let is_small = events.len() < SMALL_BLOCK_BYTES;
        let waiting = self.shared.add(events);
        if is_small && waiting == 1 && self.shared.try_write_waiting() {
            return;
        }
        if self.thread.is_none() {
            let shared = self.shared.clone();
            self.thread = BackgroundThread::spawn("scriptlift-log", move || shared.serve()).ok();
        }
        if waiting >= MAX_WAITING || self.thread.is_none() {
            self.shared.write_waiting();
        }
    }

    /// Writes the waiting blocks and then these events. Returns whether the log has had no error.
    pub(super) fn flush(&mut self, events: &mut Vec<u8>) -> bool {
        self.shared.add(events);
        self.shared.write_waiting()
    }

    /// Writes the waiting blocks and then these events, and drops the log. Returns the first error in writing it.
    pub(super) fn close(mut self, events: &mut Vec<u8>) -> io::Result<()> {
        self.flush(events);
        self.shared.queue().is_closed = true;
        self.shared.closed.notify_one();
        if let Some(thread) = self.thread {
            thread.wait();
        }
        match self.shared.writer.lock() {
            Ok(mut writer) => {
                std::mem::replace(&mut *writer, Err(io::ErrorKind::BrokenPipe.into())).map(drop)
            }
            Err(_) => Err(io::Error::other("the log has panicked")),
        }
    }
}

impl Shared {
    /// Locks the queue of waiting blocks.
    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect("nothing panics while it holds the queue")
    }

    /// Queues some events, and leaves an empty buffer in their place. Returns the number of blocks that wait.
    fn add(&self, events: &mut Vec<u8>) -> usize {
        let mut queue = self.queue();
        if !events.is_empty() {
            let spare = queue.spare.pop().unwrap_or_default();
            queue.waiting.push_back(std::mem::replace(events, spare));
        }
        queue.waiting.len()
    }

    /// Writes the waiting blocks at intervals, until the queue is closed. This is the body of the background thread.
    fn serve(&self) {
        loop {
            let is_open = |queue: &mut Queue| !queue.is_closed;
            match self.closed.wait_timeout_while(self.queue(), POLL_INTERVAL, is_open) {
                Ok((queue, _)) if !queue.is_closed => drop(queue),
                _ => return,
            }
            self.write_waiting();
        }
    }

    /// Writes all the blocks that wait. Returns whether the log has had no error.
    fn write_waiting(&self) -> bool {
        let Ok(mut writer) = self.writer.lock() else {
            self.queue().waiting.clear();
            return false;
        };
        self.write_waiting_to(&mut writer);
        writer.is_ok()
    }

    /// Writes all the blocks that wait, unless the other thread is writing. Returns whether it did.
    fn try_write_waiting(&self) -> bool {
        let Ok(mut writer) = self.writer.try_lock() else { return false };
        self.write_waiting_to(&mut writer);
        true
    }

    /// Writes each waiting block, and keeps its buffer for reuse. The first error replaces `writer`, and blocks are
    /// discarded from then on.
    fn write_waiting_to(&self, writer: &mut io::Result<BlockWriter>) {
        loop {
            let Some(mut events) = self.queue().waiting.pop_front() else { return };
            if let Ok(log) = writer
                && let Err(error) = log.write(&events)
            {
                *writer = Err(error);
            }
            events.clear();
            // A save makes a buffer large.
            events.shrink_to(4 * BLOCK_BYTES);
            self.queue().spare.push(events);
        }
    }
}
