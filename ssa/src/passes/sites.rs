//! Turns stores into rows of the [site table](scriptlift_runtime::sites), where they take less room than as code.
//!
//! A row takes the snapshot of an exit, or the stores just before a call that seldom runs. It can store a
//! constant, the index of a slot, or a value that memory still holds elsewhere. Any other store stays code, and is
//! made before the row is applied.

use std::mem::offset_of;

use scriptlift_runtime::abi::Context;
use scriptlift_runtime::sites::{Area, Row, SiteTableBuilder, Source, Word};

use super::contents::{Contents, bits_of};
use crate::{Block, Def, Exit, Function, Inst, Place, Region, Terminator, Type, Value};

/// The most instructions before a host call that are searched for stores.
const MAX_SEARCHED: usize = 256;

/// What is known at a point of the code.
#[derive(Clone, Default)]
struct State {
    contents: Contents,
    /// Whether the machine is still as an entry point or a call at a site has left it, so that a test of the fuel needs
    /// no row.
    is_exact: bool,
}

/// Builds the function's [site table](scriptlift_runtime::sites). Moves into its rows the stores of side exits, and the
/// stores that precede calls in cold blocks.
pub(super) fn run(function: &mut Function) {
    let incoming = function.incoming();
    let headers = function.loop_headers();
    let is_cold = function.cold_blocks();
    let mut at_end = vec![State::default(); function.block_count()];
    let mut table = SiteTableBuilder::default();
    for block in function.layout.clone() {
        let sources = &incoming[block.index()];
        let mut state = match sources[..] {
            [only] if !headers[block.index()] => at_end[only.from.index()].clone(),
            _ => State {
                contents: Contents::at_merge(function, block),
                is_exact: sources.iter().all(|source| at_end[source.from.index()].is_exact),
            },
        };
        for value in std::mem::take(&mut function[block].body) {
            let mut inst = function.take_inst(value);
            let clobbered = inst.clobbers();
            if is_cold[block.index()] {
                move_call_to_site(function, block, &state.contents, &mut inst, &mut table);
            }
            // An instruction's exit is taken after whatever it writes.
            state.contents.clobber(clobbered);
            if let Inst::CheckFuel(_, exit) = &mut inst
                && state.is_exact
                && (exit.frames_above, exit.charge) == (0, 0)
            {
                exit.snapshot.clear();
            }
            if let Some(exit) = inst.exit_mut() {
                take_snapshot(function, &state.contents, exit, &mut table);
            }
            state.note(function, value, &inst);
            function[value] = Def::Inst(inst);
            function[block].body.push(value);
        }
        let mut terminator = std::mem::take(&mut function[block].terminator);
        if let Terminator::Exit(exit) = &mut terminator {
            take_snapshot(function, &state.contents, exit, &mut table);
        }
        // Instructions that need no code still show in the charges.
        state.is_exact &= terminator.edges().iter().all(|edge| edge.charge == 0)
            && !matches!(terminator, Terminator::Branch(..));
        function[block].terminator = terminator;
        at_end[block.index()] = state;
    }
    function.sites = table.finish();
}

/// Turns a host call or an ordinary call, which is about to be appended to `block`, into a call through the [site
/// table](scriptlift_runtime::sites). The stores before it move to a new row of `table`. Any other instruction is left
/// as it is.
fn move_call_to_site(
    function: &mut Function,
    block: Block,
    contents: &Contents,
    inst: &mut Inst,
    table: &mut SiteTableBuilder,
) {
    match inst {
        Inst::HostCall(call) => {
            store_arguments(function, block, &call.args);
            let row = take_last_stores(
                function,
                block,
                contents,
                new_row(call.helper.index, call.inlined),
            );
            *inst = Inst::HostCallAtSite(call.helper, table.add(row));
        }
        Inst::Call(call) if call.deferred.is_none() => {
            let row = take_last_stores(function, block, contents, new_row(0, call.inlined + 1));
            *inst = Inst::CallAtSite(table.add(row));
        }
        _ => {}
    }
}

impl State {
    /// Updates what is known for the instruction `inst`, whose result is `value`.
    fn note(&mut self, function: &Function, value: Value, inst: &Inst) {
        self.contents.note(function, value, inst);
        self.is_exact = match inst {
            Inst::CallAtSite(_) | Inst::PackedCall(..) => true,
            _ => self.is_exact && (inst.is_pure() || matches!(inst, Inst::Load(_))),
        };
    }
}

/// Returns a row of the site table without stores. `action` is the reason of a side exit, or the index of a host call's
/// helper. `frames_above` is the number of frames that the row makes active above the function's own.
fn new_row(action: u32, frames_above: u32) -> Row {
    Row { action: action as u8, frames_above: frames_above as u8, ..Row::default() }
}

/// Returns how a row of the site table can obtain `value` without reading any of the places that are `written`, if it
/// can.
fn source(
    function: &Function,
    contents: &Contents,
    value: Value,
    written: &[Place],
) -> Option<Source> {
    let value = bits_of(function, value);
    if function.type_of(value) == Type::I64 {
        return None;
    } else if let Some(constant) = function.as_const(value) {
        return Some(Source::Constant(constant as u32));
    } else if let (Function::BASE, slots) = function.as_sum(value).unwrap_or((value, 0)) {
        return Some(Source::SlotIndex(slots as i32));
    } else if let Some(&Inst::Load(place)) = function.as_inst(value)
        && place.region == Region::FIXED
    {
        return word_of(function, place).map(Source::Copy);
    }
    // The driver changes the height in the context before it applies an exit's row.
    let is_intact = |place: &Place| {
        place.region != Region::CONTEXT && !written.iter().any(|other| place.may_alias(*other))
    };
    contents
        .places_of(function, value)
        .filter(is_intact)
        .find_map(|place| word_of(function, place))
        .map(Source::Copy)
}

/// Returns the word by which a row of the site table names `place`, if a row can name it.
fn word_of(function: &Function, place: Place) -> Option<Word> {
    let area = match place.base {
        Function::SLOTS => Area::Slots,
        Function::FRAME => Area::Frames,
        Function::CONTEXT => Area::Context,
        base if Some(base) == function.data_address => Area::Data,
        base if Some(base) == function.table_address => Area::Constants,
        _ => return None,
    };
    (place.offset % 4 == 0).then_some(Word { area, index: place.offset / 4 })
}

/// Moves stores into a row of the site table, from the last to the first.
struct Mover<'a> {
    function: &'a Function,
    contents: &'a Contents,
    row: &'a mut Row,
    /// The places of all the stores, whether or not they move.
    written: Vec<Place>,
    /// The places that the row writes so far.
    moved: Vec<Place>,
    /// The places of the later accesses that stay code. A store must not move past one that may alias it.
    staying: Vec<Place>,
}

impl<'a> Mover<'a> {
    /// Starts moving stores into `row`. `contents` is what memory is known to hold. `written` has the places of all the
    /// stores, from which the row must not copy.
    fn new(
        function: &'a Function,
        contents: &'a Contents,
        row: &'a mut Row,
        written: Vec<Place>,
    ) -> Self {
        Self { function, contents, row, written, moved: Vec::new(), staying: Vec::new() }
    }

    /// Tries to move a store into the row. Returns whether the store is no longer needed as code.
    fn take(&mut self, place: Place, value: Value) -> bool {
        let is_taken = !self.staying.iter().any(|other| place.may_alias(*other))
            && (self.moved.contains(&place) || self.add_to_row(place, value));
        if is_taken {
            self.moved.push(place);
        } else {
            self.staying.push(place);
        }
        is_taken
    }

    /// Adds the store of `value` to `place` to the row. Returns `false` if a row cannot name the place or obtain the
    /// value.
    fn add_to_row(&mut self, place: Place, value: Value) -> bool {
        let to = word_of(self.function, place).filter(|&to| Row::can_write(to));
        let from = source(self.function, self.contents, value, &self.written);
        let (Some(to), Some(from)) = (to, from) else { return false };
        self.row.stores.push((to, from));
        true
    }
}

/// Moves as much as possible of a side exit's snapshot into a new row of the site table, together with its charge and
/// its count of frames. An exit without a snapshot gets no row.
fn take_snapshot(
    function: &Function,
    contents: &Contents,
    exit: &mut Exit,
    table: &mut SiteTableBuilder,
) {
    if exit.snapshot.is_empty() {
        return;
    }
    let mut row = new_row(exit.reason as u32, std::mem::take(&mut exit.frames_above));
    row.charge = std::mem::take(&mut exit.charge);
    let stores = std::mem::take(&mut exit.snapshot);
    let written = stores.iter().map(|&(place, _)| place).collect();
    let mut mover = Mover::new(function, contents, &mut row, written);
    for (place, value) in stores.into_iter().rev() {
        if !mover.take(place, value) {
            exit.snapshot.push((place, value));
        }
    }
    exit.snapshot.reverse();
    row.stores.reverse();
    exit.site = Some(table.add(row));
}

/// Appends the stores that put a helper's arguments in the context, where a call through the site table finds them.
fn store_arguments(function: &mut Function, block: Block, args: &[Value]) {
    for (index, &arg) in args.iter().enumerate() {
        let offset = offset_of!(Context, arguments) + index * size_of::<u32>();
        let place = Place::new(Region::CONTEXT, Function::CONTEXT, offset);
        function.append(block, Inst::Store(place, arg), Type::I32);
    }
}

/// Moves into `row` as many as possible of the stores and charges that end `block` so far, and returns the row.
fn take_last_stores(
    function: &mut Function,
    block: Block,
    contents: &Contents,
    mut row: Row,
) -> Row {
    let is_passable = |(_, inst): &(Value, &Inst)| {
        inst.is_pure() || matches!(inst, Inst::Load(_) | Inst::Store(..) | Inst::Charge(_))
    };
    let last: Vec<_> =
        function.insts(block).rev().take(MAX_SEARCHED).take_while(is_passable).collect();
    let mut written = Vec::new();
    for (_, inst) in &last {
        if let Inst::Store(place, _) = inst {
            written.push(*place);
        }
    }

    let mut mover = Mover::new(function, contents, &mut row, written);
    let mut kept = Vec::new();
    for &(value, inst) in &last {
        let is_taken = match *inst {
            Inst::Store(place, stored) => mover.take(place, stored),
            Inst::Charge(count) => {
                mover.row.charge += count;
                true
            }
            Inst::Load(place) => {
                mover.staying.push(place);
                false
            }
            _ => false,
        };
        if !is_taken {
            kept.push(value);
        }
    }
    let start = function[block].body.len() - last.len();
    function[block].body.splice(start.., kept.into_iter().rev());
    row.stores.reverse();
    row
}
