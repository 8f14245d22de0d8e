//! Steps through a recording in the host's place, and compares the machine's events with it.
//!
//! A replay can end in the middle of any callback, with scripts running that may never end by themselves. So it ends
//! by unwinding, as a host function's panic does, which every engine is built to survive.

use std::cell::RefCell;
use std::fmt::Display;
use std::panic::resume_unwind;
use std::rc::Rc;

use hashbrown::HashMap;
use scriptlift_runtime::{Difference, Fault, Recovery, StackTrace, Text};

use super::decode::{Decoder, Event};
use super::handles::HandleMap;
use super::recorder::RECOVERIES;
use super::show::{Line, Names};
use super::{
    BorrowedItem, Code, Describe, Item, ItemSink, Items, LogError, OwnedItem, StructMemory, code,
};
use crate::ScriptLocation;
use crate::host::FaultKinds;

/// The number of events that are kept: the next, the latest, and those that are shown as context for a difference at
/// the latest.
const KEPT_EVENTS: usize = Difference::CONTEXT_LINES + 2;

/// How a replay has ended.
#[derive(Debug)]
pub enum Ending {
    /// Everything has matched, up to where the host ended the recording.
    Whole,
    /// Everything has matched, up to the last whole event of a recording that was never ended.
    CutShort,
    /// Everything has matched, until the recording or the replay reached the heap limit before the other did.
    HeapLimit,
    /// The replay has differed from the recording. The first of the difference's two lines is the recording's.
    Differs(Difference),
    /// The rest of the recording cannot be used.
    Damaged(LogError),
}

/// The reason why a replay unwinds, which is the payload of its panic.
pub(super) enum Stop {
    /// The replay is over, with this ending.
    End(Ending),
    /// The latest event has items that no machine could have recorded.
    Impossible,
    /// The machine has refused the latest action, with this message.
    Refused(String),
    /// The recorded callback has panicked. That ends only the innermost run.
    Panic,
}

/// Unwinds to the nearest `catch_stop`, without calling the panic hook.
pub(super) fn stop(stop: Stop) -> ! {
    resume_unwind(Box::new(stop))
}

/// Unwraps the result of an action that succeeded in the recording. If it has failed now, the replay ends with a
/// difference.
pub fn require<T>(result: Result<T, impl Display>) -> T {
    result.unwrap_or_else(|error| stop(Stop::Refused(error.to_string())))
}

/// The host's data in a replay, which plays the host's part from the recording. Its methods take `&self`, since some
/// callbacks can only read the machine.
pub struct Player(RefCell<Playback>);

/// The mutable state behind a [`Player`]: the place in the recording, the recent events, and the replay's substitutes
/// for the recorded handles and the host's structs.
struct Playback {
    decoder: Decoder,
    /// Each recent event, at its number modulo [`KEPT_EVENTS`].
    events: [Event; KEPT_EVENTS],
    /// The number of the latest event that has been played. The event after it has already been read.
    played: u64,
    objects: HandleMap,
    arrays: HandleMap,
    /// The host's structs, by the recorded index of each script object that is attached to one.
    structs: HashMap<u32, StructMemory>,
    /// The structs by the indices of the replay's own objects. This keeps each alive while it is attached.
    attached: HashMap<u32, StructMemory>,
    /// The names of a struct's words, by the VM's number for its layout.
    layouts: HashMap<u32, Rc<[Text]>>,
    names: Names,
}

impl Player {
    /// Creates a player for the events that `decoder` has yet to read. `names` is used to show events when a difference
    /// is reported. Nothing is read until [`begin`](Self::begin).
    pub(super) fn new(decoder: Decoder, names: Names) -> Self {
        Self(RefCell::new(Playback {
            decoder,
            events: Default::default(),
            played: 0,
            objects: HandleMap::default(),
            arrays: HandleMap::default(),
            structs: HashMap::new(),
            attached: HashMap::new(),
            layouts: HashMap::new(),
            names,
        }))
    }

    /// Reads the first event after the header.
    pub(super) fn begin(&self) {
        self.0.borrow_mut().read_next();
    }

    /// Returns the number of events that have been played.
    pub(super) fn played(&self) -> u64 {
        self.0.borrow().played
    }

    /// Returns the ending of a replay that has unwound for this reason.
    pub(super) fn ending(&self, stop: Stop) -> Ending {
        let playback = self.0.borrow();
        match stop {
            Stop::End(ending) => ending,
            Stop::Impossible | Stop::Panic => {
                Ending::Damaged(LogError::Impossible(playback.played))
            }
            Stop::Refused(message) => {
                playback.difference(playback.played, format!("refused: {message}"))
            }
        }
    }

    /// Takes the next event if it is an action, which is something that the host did to the machine. Returns its code,
    /// the work counter (the machine's remaining allowance for slow operations) and its values. The counter is recorded
    /// only for an action that may run scripts or call the host back. Any writes to the host's structs that come first
    /// are applied.
    pub(super) fn take_action(&self) -> Option<(u8, Option<i64>, Items)> {
        let mut playback = self.0.borrow_mut();
        playback.make_host_writes();
        let code = playback.next().code;
        if !code::is_action(code) {
            return None;
        }
        let (work, items) = playback.take();
        if work.is_some() {
            playback.make_host_writes();
        }
        Some((code, work, items))
    }

    /// Takes the next event if it is an action (something that the host did to the machine), and returns its code and
    /// its values. This is for a callback that can only read the machine.
    pub fn take_query<A: Code>(&self) -> Option<(A, Items)> {
        let (code, _, items) = self.take_action()?;
        Some((items.possible(A::from_number(code)), items))
    }

    /// Takes the event that says how the latest call of the host ended. Returns the work counter (the machine's
    /// remaining allowance for slow operations), if that was recorded, and the event's other values. Unwinds if the
    /// recorded call panicked.
    pub(super) fn take_answer(&self) -> (Option<i64>, Items) {
        let mut playback = self.0.borrow_mut();
        let code = playback.next().code;
        let answer = playback.take();
        match code {
            code::ANSWER => {
                playback.make_host_writes();
                answer
            }
            code::PANIC => stop(Stop::Panic),
            _ => stop(Stop::Impossible),
        }
    }

    /// Takes the event that says how the latest call of the host ended, and returns its values. This is for a callback
    /// that cannot run scripts.
    pub fn answer(&self) -> Items {
        self.take_answer().1
    }

    /// Compares the start of a callback that cannot run scripts with the next event.
    pub fn expect_callback(&self, callback: impl Code, items: impl Describe) {
        self.expect(callback.number(), items, || None);
    }

    /// Compares the result of the latest action with the next event. This is for an action that makes no callback.
    pub fn expect_result(&self, items: impl Describe) {
        self.expect(code::OUTCOME, items, || None);
    }

    /// Acts as the host's error policy: compares the fault with the recording, and returns the recorded choice.
    pub fn recover<K: FaultKinds>(&self, fault: &Fault<K>) -> Recovery {
        self.expect(code::FAULT_POLICY, fault, || None);
        self.answer().recovery()
    }

    /// Compares an event of the machine's with the next recorded one, after checking the words that scripts have
    /// written to structs. A mismatch ends the replay. `trace` returns the script's stack trace, for the report of a
    /// difference.
    ///
    /// `code` says which kind of event it is, and `items` describes its contents.
    pub(super) fn expect(
        &self,
        code: u8,
        items: impl Describe,
        trace: impl Fn() -> Option<StackTrace>,
    ) {
        let playback = &mut *self.0.borrow_mut();
        let place =
            || trace().map(|trace| ScriptLocation(None, &trace).to_string()).unwrap_or_default();
        while playback.next().code == code::SCRIPT_WRITE {
            let (memory, slot, value) = playback.struct_word(playback.next());
            let found = memory.words[slot].get();
            if found != value {
                let line = show_script_write(memory, slot, found) + &place();
                stop(Stop::End(playback.difference(playback.played + 1, line)));
            }
            playback.advance();
        }

        let expected = &playback.events[ring_index(playback.played + 1)];
        let mut comparison = Comparison {
            expected: expected.items.iter(),
            objects: &mut playback.objects,
            arrays: &mut playback.arrays,
            is_equal: expected.code == code,
            meets_heap_limit: false,
        };
        items.describe(&mut comparison);
        if comparison.is_equal && comparison.expected.len() == 0 {
            return playback.advance();
        }
        if comparison.meets_heap_limit || expected.items.contains(&Item::HeapLimit) {
            stop(Stop::End(Ending::HeapLimit));
        }
        let mut line = ReplayedLine(Line::new(code, &playback.names), &playback.objects);
        items.describe(&mut line);
        stop(Stop::End(playback.difference(playback.played + 1, line.0.text + &place())));
    }

    /// Forgets all handles, after a restore. Those of the restored `objects` are the same in the recording.
    pub(super) fn reset_handles(&self, objects: Vec<u64>) {
        let mut playback = self.0.borrow_mut();
        playback.objects = HandleMap::default();
        playback.arrays = HandleMap::default();
        for object in objects {
            playback.objects.insert(object, object);
        }
    }

    /// Defines a layout of structs, by the name of each of its words. The VM chooses the number `layout`.
    pub fn define_layout(&self, layout: u32, names: Vec<Text>) {
        self.0.borrow_mut().layouts.insert(layout, names.into());
    }

    /// Returns the memory that replaces one of the host's structs in a replay. `owner` is the recorded index of the
    /// script object that is attached to the struct. If `other_owner` names another such object, the two share its
    /// struct. Otherwise the struct is new, with one zeroed word for each name that
    /// [`define_layout`](Self::define_layout) was given for `layout`. Ends the replay if the layout or the other object
    /// is unknown, or if their sizes differ.
    pub fn new_struct(&self, owner: u32, other_owner: Option<u32>, layout: u32) -> StructMemory {
        let Playback { structs, layouts, .. } = &mut *self.0.borrow_mut();
        let Some(names) = layouts.get(&layout).cloned() else { stop(Stop::Impossible) };
        let memory = match other_owner.map(|other| structs.get(&other)) {
            None => StructMemory::new(names),
            Some(Some(shared)) if shared.words.len() == names.len() => shared.clone(),
            Some(_) => stop(Stop::Impossible),
        };
        structs.insert(owner, memory.clone());
        memory
    }

    /// Keeps the struct that `object` has just been attached to alive, until an object with the same index is attached
    /// to another.
    pub fn keep_struct(&self, object: u64, memory: StructMemory) {
        self.0.borrow_mut().attached.insert(object as u32, memory);
    }
}

impl Items {
    /// Takes the choice of an error policy.
    pub fn recovery(&mut self) -> Recovery {
        self.choice(&RECOVERIES)
    }
}

/// Returns the index of the event with this number in the ring buffer of recent events.
fn ring_index(number: u64) -> usize {
    (number % KEPT_EVENTS as u64) as usize
}

/// Returns the line that reports that scripts have left `value` in the word number `slot` of a host's struct.
fn show_script_write(memory: &StructMemory, slot: usize, value: u32) -> String {
    format!("scripts leave {} in {} of a struct", value as i32, memory.names[slot])
}

impl Playback {
    /// Returns the event that is to be played next, without consuming it.
    #[inline]
    fn next(&self) -> &Event {
        &self.events[ring_index(self.played + 1)]
    }

    /// Reads the event after the latest. If there is none, unwinds to end the replay.
    fn read_next(&mut self) {
        let event = &mut self.events[ring_index(self.played + 1)];
        match self.decoder.read(event) {
            Ok(true) if event.code == code::END => stop(Stop::End(Ending::Whole)),
            Ok(true) => {}
            Ok(false) => stop(Stop::End(Ending::CutShort)),
            Err(error) => stop(Stop::End(Ending::Damaged(error))),
        }
    }

    /// Counts the next event as played.
    #[inline]
    fn advance(&mut self) {
        self.played += 1;
        self.read_next();
    }

    /// Consumes the next event. Returns its leading [`Item::Work`], if it has one, and its other items with the
    /// replay's own handles.
    fn take(&mut self) -> (Option<i64>, Items) {
        let (work, items) = match &self.next().items[..] {
            [Item::Work(work), rest @ ..] => (Some(*work), rest),
            items => (None, items),
        };
        let replayed = |item: &OwnedItem| match item {
            Item::Object(bits) => Item::Object(self.objects.replayed(*bits)),
            Item::Array(bits) => Item::Array(self.arrays.replayed(*bits)),
            other => other.clone(),
        };
        let items = Items::new(items.iter().map(replayed).collect());
        self.advance();
        (work, items)
    }

    /// Applies the host's writes to structs that come next in the recording. Scripts read those values before the next
    /// event, so the host must have written them before it handed control over.
    fn make_host_writes(&mut self) {
        while self.next().code == code::HOST_WRITE {
            let (memory, slot, value) = self.struct_word(self.next());
            memory.words[slot].set(value);
            self.advance();
        }
    }

    /// Decodes an event that records a write to one of the host's structs. Returns the struct, the word's index in it
    /// and the value. Ends the replay if the event is malformed.
    fn struct_word(&self, event: &Event) -> (&StructMemory, usize, u32) {
        self.find_struct_word(event).unwrap_or_else(|| stop(Stop::Impossible))
    }

    /// Decodes an event that records a write to one of the host's structs. Returns the struct, the word's index in it
    /// and the value, or `None` if the event is malformed or names no known word.
    fn find_struct_word(&self, event: &Event) -> Option<(&StructMemory, usize, u32)> {
        let [Item::Int(owner), Item::Int(slot), Item::Int(value)] = event.items[..] else {
            return None;
        };
        let memory = self.structs.get(&u32::try_from(owner).ok()?)?;
        let slot = usize::try_from(slot).ok().filter(|&slot| slot < memory.words.len())?;
        Some((memory, slot, value as u32))
    }

    /// Returns the line of text for a recent event, by its number.
    fn show(&self, number: u64) -> String {
        let event = &self.events[ring_index(number)];
        match (event.code, self.find_struct_word(event)) {
            (code::SCRIPT_WRITE, Some((memory, slot, value))) => {
                show_script_write(memory, slot, value)
            }
            (code::HOST_WRITE, Some((memory, slot, value))) => {
                format!("the host leaves {} in {} of a struct", value as i32, memory.names[slot])
            }
            _ => {
                let mut line = Line::new(event.code, &self.names);
                for item in &event.items {
                    line.push(item.lend());
                }
                line.text
            }
        }
    }

    /// Returns the ending for a replay that has produced the line `replayed` in place of the event of this number.
    fn difference(&self, number: u64, replayed: String) -> Ending {
        let first = number.saturating_sub(Difference::CONTEXT_LINES as u64).max(1);
        Ending::Differs(Difference {
            line: number,
            before: (first..number).map(|number| self.show(number)).collect(),
            lines: [Some(self.show(number)), Some(replayed)],
        })
    }
}

/// Compares the items of an event of the machine's with those of a recorded one.
struct Comparison<'a> {
    expected: std::slice::Iter<'a, OwnedItem>,
    objects: &'a mut HandleMap,
    arrays: &'a mut HandleMap,
    is_equal: bool,
    meets_heap_limit: bool,
}

impl ItemSink for Comparison<'_> {
    #[inline]
    fn push(&mut self, item: BorrowedItem<'_>) {
        self.meets_heap_limit |= matches!(item, Item::HeapLimit);
        if !self.is_equal {
            return;
        }
        self.is_equal = match (self.expected.next().map(OwnedItem::lend), item) {
            (Some(Item::Object(recorded)), Item::Object(replayed)) => {
                self.objects.unify(recorded, replayed)
            }
            (Some(Item::Array(recorded)), Item::Array(replayed)) => {
                self.arrays.insert(recorded, replayed);
                true
            }
            (Some(Item::Float(recorded)), Item::Float(replayed)) => {
                is_same_float(recorded, replayed)
            }
            (Some(Item::Vector(recorded)), Item::Vector(replayed)) => {
                (0..3).all(|axis| is_same_float(recorded[axis], replayed[axis]))
            }
            (expected, item) => expected == Some(item),
        };
    }
}

/// Returns whether the bits of two floats are equal, or are both NaNs. Engines need not agree on the payload of a NaN.
fn is_same_float(left: u32, right: u32) -> bool {
    left == right || (f32::from_bits(left).is_nan() && f32::from_bits(right).is_nan())
}

/// The line for an event of the machine's, which shows objects by their recorded handles.
struct ReplayedLine<'a>(Line<'a>, &'a HandleMap);

impl ItemSink for ReplayedLine<'_> {
    fn push(&mut self, item: BorrowedItem<'_>) {
        match item {
            Item::Object(bits) => match self.1.recorded(bits) {
                Some(recorded) => self.0.push(Item::Object(recorded)),
                None => self.0.text += " (a new object)",
            },
            other => self.0.push(other),
        }
    }
}
