//! Records what a host does with a machine, and replays that without the host.
//!
//! A *recording* is a sequence of *events*. Each event has a [code](Code) and a list of [items](Item).
//!
//! | event | is | a replay |
//! |---|---|---|
//! | *action* | the host's use of the machine, such as a write or a call | performs it |
//! | *outcome* | what the action before it has returned to the host | compares it |
//! | *callback* | the machine's call of the host | compares it |
//! | *answer* | how that call has ended. The host's actions meanwhile come before it | returns it to the machine |
//! | *host write* | a value that the host has stored in one of [its structs](StructLog) | stores it |
//! | *script write* | a value that a script has stored in one of the host's structs | compares it |
//!
//! An action that fails without any effect is left out. A recording starts with actions that bind what the host had
//! bound and that restore a save, so it needs nothing but the scripts.
//!
//! A VM logs its events through a [`Recorder`], and plays the host through a [`Player`]. Both describe an event with
//! the same function, so they cannot disagree about its form. Codes, items and the names of the kinds of fault are a
//! stored format: a change needs a new version in `blocks.rs`, and a way to read the old.

mod blocks;
mod code;
mod decode;
mod encode;
mod handles;
mod header;
mod item;
mod items;
mod player;
mod queue;
mod recorded;
mod recorder;
mod replay;
mod show;
mod struct_log;
mod struct_memory;

pub use self::blocks::{LogError, alter_events, is_recording};
pub use self::code::Code;
pub use self::header::{Header, Log, LoggedScript};
pub use self::item::{
    BorrowedItem, Describe, Each, Failed, Item, ItemSink, OwnedItem, Refused, TextKind, Word,
};
pub use self::items::Items;
pub use self::player::{Ending, Player, require};
pub use self::recorded::{RecordError, Recordable, Recorded, start, stop, unrecorded};
pub use self::recorder::Recorder;
pub use self::replay::{Replay, ReplayOptions, ReplayReport, replay};
pub use self::struct_log::StructLog;
pub use self::struct_memory::StructMemory;
