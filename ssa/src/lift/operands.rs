//! The virtual operand stack, whose pushes and pops generate no code.
//!
//! A frame's top operands exist only as compile-time descriptions, which the VM defines by implementing [`Operand`]. To
//! *spill* an operand is to store it in its slot. An operand may be lazy, and stand for a load that has not been
//! emitted yet. To *materialise* it is to emit that load.

use scriptlift_runtime::Height;
use smallvec::SmallVec;

use crate::{
    BinaryOp, Block, Builder, Comparison, Edge, Function, Place, Region, Terminator, Type, Value,
};

/// The most operands kept out of memory in one frame. It bounds the size of snapshots.
const MAX_VIRTUAL: usize = 32;

/// What a VM knows of one slot's contents at compile time.
pub trait Operand: Copy + PartialEq {
    /// The operand for a slot of which nothing is known at compile time. Its value must be loaded from the slot.
    const IN_MEMORY: Self;

    /// The size of a slot in bytes: a power of two, and at least 4.
    const SIZE: u32;

    /// Returns the 32-bit words to store in the operand's slot. `None` leaves a word as it is.
    fn words(self) -> impl IntoIterator<Item = Option<Value>> + use<Self>;

    /// Emits any load that the operand has deferred, and returns the resulting operand. The lifter calls this before
    /// [`Self::words`].
    fn materialize(self, _builder: &mut Builder) -> Self {
        self
    }

    /// Returns the description of this operand at an entry point just after a call, where the operand is in `slot` and
    /// no SSA value is available. The lifter guards that the slot holds each word that is returned as a constant.
    /// `is_result` says that the call has just left this operand.
    fn reload(self, _builder: &mut Builder, _slot: Slot, _is_result: bool) -> Self {
        Self::IN_MEMORY
    }

    /// Returns the operand for a slot at a merge whose paths disagree on it. `operands` has one element for each path,
    /// and `join` makes block parameters.
    fn merge(operands: &[Self], join: &mut Join<'_>) -> Self;
}

/// An operand that consists of just its slot's words. A word that is `None` is in memory, or is never read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Words<const N: usize>(pub [Option<Value>; N]);

impl<const N: usize> Words<N> {
    /// Returns the word with index `word`. If it is in memory, it is loaded from `slot` as a `ty`.
    pub fn read(self, builder: &mut Builder, slot: Slot, word: usize, ty: Type) -> Value {
        self.0[word].unwrap_or_else(|| builder.load_as(slot.word(word), ty))
    }
}

impl<const N: usize> Operand for Words<N> {
    const IN_MEMORY: Self = Self([None; N]);
    const SIZE: u32 = N as u32 * 4;

    fn words(self) -> impl IntoIterator<Item = Option<Value>> + use<N> {
        self.0
    }

    fn reload(self, builder: &mut Builder, _slot: Slot, is_result: bool) -> Self {
        let stays = |word: &Value| !is_result && builder.as_const(*word).is_some();
        Self(self.0.map(|word| word.filter(stays)))
    }

    fn merge(operands: &[Self], join: &mut Join<'_>) -> Self {
        Self(std::array::from_fn(|word| {
            let first = operands.iter().find_map(|operand| operand.0[word])?;
            if operands.iter().all(|operand| operand.0[word] == Some(first)) {
                return Some(first);
            }
            let ty = join.builder.function.type_of(first);
            Some(join.value(|builder, path, slot| operands[path].read(builder, slot, word, ty)))
        }))
    }
}

/// The address of a slot.
#[derive(Clone, Copy, Debug)]
pub struct Slot {
    address: Value,
    offset: i32,
    /// Whether only the path taken shows that the slot exists.
    guarded: bool,
}

impl Slot {
    /// Returns the place of the slot's 32-bit word with index `word`.
    pub fn word(self, word: usize) -> Place {
        let offset = self.offset + word as i32 * 4;
        Place { region: Region::SLOTS, base: self.address, offset, guarded: self.guarded, class: 0 }
    }
}

/// A point on the slot stack from which other slots are counted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Anchor {
    /// The anchor's index on the slot stack.
    pub(super) index: Value,
    /// The address in memory of the slot at the anchor.
    pub(super) address: Value,
    /// The anchor's height above the frame's base.
    pub(super) height: Height,
    /// The most slots by which the anchor can lie above the point where the code last tested that the slot stack has
    /// room.
    pub(super) ceiling: i32,
}

impl Anchor {
    /// Creates an anchor, a point from which other slots are counted, and emits the computation of its address. `slots`
    /// is the address of the slot stack, `index` is the anchor's run-time index on that stack, and `height` is its
    /// height above the frame's base.
    ///
    /// `ceiling` is the most slots by which the stack can have grown, on reaching the anchor, since the code last
    /// tested that the slot stack has room. The lifter adds later pushes to it, to find how many free slots that test
    /// must ask for.
    pub(super) fn new<O: Operand>(
        builder: &mut Builder,
        slots: Value,
        index: Value,
        height: Height,
        ceiling: i32,
    ) -> Self {
        let address = builder.element(slots, index, O::SIZE as usize);
        Self { index, address, height, ceiling }
    }
}

/// One operand on the virtual stack.
#[derive(Clone, Copy)]
struct Item<O> {
    operand: O,
    /// Whether the operand's slot holds it too.
    stored: bool,
}

/// One frame's slots: those in memory, and on top of them those that exist only at compile time.
#[derive(Clone)]
pub struct OperandStack<O> {
    anchor: Anchor,
    /// Where `items` start, counted from the anchor.
    floor: i32,
    items: SmallVec<[Item<O>; 4]>,
}

impl<O: Operand> OperandStack<O> {
    /// Returns a stack that is all in memory, and ends `floor` slots above the reference point `anchor`.
    pub(super) fn at(anchor: Anchor, floor: i32) -> Self {
        Self { anchor, floor, items: SmallVec::new() }
    }

    /// Returns the operand `depth` below the top, and its slot.
    pub fn peek(&self, depth: u32) -> (O, Slot) {
        self.at_offset(self.len() - 1 - depth as i32)
    }

    /// Returns the operand `index` above or below the frame's base, and its slot. The height must be known.
    pub fn local(&self, index: i32) -> (O, Slot) {
        debug_assert_eq!(self.anchor.height, Height::Exactly(0));
        self.at_offset(index)
    }

    /// Pops `count` operands.
    pub fn discard(&mut self, count: u32) {
        let from_items = self.items.len().min(count as usize);
        self.items.truncate(self.items.len() - from_items);
        self.floor -= count as i32 - from_items as i32;
    }

    /// Replaces each operand by another description of the same contents.
    pub fn revise(&mut self, revise: impl Fn(O) -> O) {
        for item in &mut self.items {
            item.operand = revise(item.operand);
        }
    }

    /// Forgets what the slot at `index` from the frame's base holds, after something else has written it in memory.
    pub fn forget(&mut self, index: i32) {
        if let Ok(index) = usize::try_from(index - self.floor) {
            self.items[index].operand = O::IN_MEMORY;
        }
    }

    /// Returns the height above the frame's base.
    pub fn height(&self) -> Height {
        self.anchor.height.plus(self.len()).expect("analysis rules out pops below the base")
    }

    /// Notes that a guard has shown the stack to be higher by so many slots than was known.
    pub(super) fn raise_lowest_height(&mut self, slots: u32) {
        self.anchor.height = Height::AtLeast(self.anchor.height.lowest() + slots);
    }

    /// Returns the height above the frame's base, if it is the same on every path. It is negative once a return has
    /// dropped slots under the base.
    pub(super) fn exact_height(&self) -> Option<i32> {
        match self.anchor.height {
            Height::Exactly(height) => Some(height as i32 + self.len()),
            Height::AtLeast(_) => None,
        }
    }

    /// Returns the number of slots above the [`Anchor`].
    fn len(&self) -> i32 {
        self.floor + self.items.len() as i32
    }

    /// Returns the slot that is `offset` slots above the [`Anchor`]. If the anchor's height is only a lower bound, the
    /// slot is marked as guarded, so that no pass reads it early.
    fn slot(&self, offset: i32) -> Slot {
        let guarded = matches!(self.anchor.height, Height::AtLeast(_));
        Slot { address: self.anchor.address, offset: offset * O::SIZE as i32, guarded }
    }

    /// Returns the operand that is `offset` slots above the [`Anchor`], and its slot. An operand below the virtual part
    /// of the stack is [`Operand::IN_MEMORY`].
    fn at_offset(&self, offset: i32) -> (O, Slot) {
        let item = usize::try_from(offset - self.floor).ok().map(|index| self.items[index]);
        (item.map_or(O::IN_MEMORY, |item| item.operand), self.slot(offset))
    }

    /// Returns an upper bound on the slots between the point where the code last tested that the slot stack has room
    /// and the top of the stack.
    pub(super) fn ceiling(&self) -> i32 {
        self.anchor.ceiling + self.len()
    }

    /// Returns the index of the first free slot.
    pub(super) fn top(&self, builder: &mut Builder) -> Value {
        builder.binary_const(BinaryOp::Add, self.anchor.index, self.len().into())
    }

    /// Returns the address of the slot that is `above` slots over the first free one.
    pub(super) fn address(&self, builder: &mut Builder, above: u32) -> Value {
        let bytes = (i64::from(self.len()) + i64::from(above)) * i64::from(O::SIZE);
        builder.binary_const(BinaryOp::Add, self.anchor.address, bytes)
    }

    /// Returns whether the stack's slots are at constant offsets from the base of the function's own frame.
    pub(super) fn is_at_fixed_place(&self, function: &Function) -> bool {
        let address = self.anchor.address;
        function.as_sum(address).map_or(address, |(base, _)| base) == Function::SLOTS
    }

    /// Returns whether the virtual part of the stack is empty, so that every operand is only in its slot.
    pub(super) fn is_all_in_memory(&self) -> bool {
        self.items.is_empty()
    }

    /// Pushes an operand without storing it. If [`MAX_VIRTUAL`] operands are tracked already, the lower half of them is
    /// spilled first.
    pub(super) fn push(&mut self, builder: &mut Builder, operand: O) {
        if self.items.len() == MAX_VIRTUAL {
            self.forget_below(builder, self.floor + MAX_VIRTUAL as i32 / 2);
        }
        self.items.push(Item { operand, stored: false });
    }

    /// Spills all operands, and raises the stack by `count` slots, which keep their current contents in memory.
    pub(super) fn grow(&mut self, builder: &mut Builder, count: u32) {
        self.forget_below(builder, self.len());
        self.floor += count as i32;
    }

    /// Replaces the operand at `index` from the frame's base. If that slot is below the virtual part of the stack, the
    /// operand is stored at once.
    pub(super) fn set(&mut self, builder: &mut Builder, index: i32, operand: O) {
        match usize::try_from(index - self.floor) {
            Ok(index) => self.items[index] = Item { operand, stored: false },
            Err(_) => {
                for (place, value) in stores(operand.materialize(builder), self.slot(index)) {
                    builder.store(place, value);
                }
            }
        }
    }

    /// Emits the loads that any lazy operands have deferred.
    pub(super) fn materialize(&mut self, builder: &mut Builder) {
        for item in &mut self.items {
            item.operand = item.operand.materialize(builder);
        }
    }

    /// Returns the stores that would put every operand in memory. The operands must have been materialised.
    pub(super) fn pending_stores(&self) -> Vec<(Place, Value)> {
        let unstored = self.items.iter().zip(self.floor..).filter(|(item, _)| !item.stored);
        unstored.flat_map(|(item, at)| stores(item.operand, self.slot(at))).collect()
    }

    /// Stores every operand in its slot. The operands stay on the virtual stack, so later uses need no load.
    pub(super) fn spill(&mut self, builder: &mut Builder) {
        self.materialize(builder);
        for (place, value) in self.pending_stores() {
            builder.store(place, value);
        }
        for item in &mut self.items {
            item.stored = true;
        }
    }

    /// Stores the operand at `index` from the frame's base in its slot. It stays on the virtual stack.
    pub(super) fn spill_one(&mut self, builder: &mut Builder, index: i32) {
        let slot = self.slot(index);
        let Ok(place) = usize::try_from(index - self.floor) else { return };
        let item = &mut self.items[place];
        if !std::mem::replace(&mut item.stored, true) {
            for (place, value) in stores(item.operand, slot) {
                builder.store(place, value);
            }
        }
    }

    /// Puts the top `count` operands in memory.
    pub(super) fn spill_top(&mut self, builder: &mut Builder, count: u32) {
        self.materialize(builder);
        for index in self.len() - count as i32..self.len() {
            self.spill_one(builder, index);
        }
    }

    /// Returns the stack as it is found in memory at an entry point just after a call, and the conditions that must be
    /// guarded for that to be right. The top `results` operands have been left by a call.
    pub(super) fn reloaded(&self, builder: &mut Builder, results: u32) -> (Self, Vec<Value>) {
        let mut stack = self.clone();
        let mut conditions = Vec::new();
        for (item, offset) in stack.items.iter_mut().zip(self.floor..) {
            let slot = self.slot(offset);
            let is_result = offset >= self.len() - results as i32;
            *item = Item { operand: item.operand.reload(builder, slot, is_result), stored: true };
            for (place, word) in stores(item.operand, slot) {
                if let Some(bits) = builder.as_const(word) {
                    let found = builder.load(place);
                    conditions.push(builder.compare_const(Comparison::Eq, found, bits));
                }
            }
        }
        (stack, conditions)
    }

    /// Forgets the operands that hold floats. They must be in memory.
    pub(super) fn forget_floats(&mut self, builder: &Builder) {
        let has_float = |operand: O| {
            operand.words().into_iter().flatten().any(|word| builder.type_of(word) == Type::F32)
        };
        self.revise(|operand| if has_float(operand) { O::IN_MEMORY } else { operand });
    }

    /// Puts the operands under `floor` in memory, and forgets them.
    fn forget_below(&mut self, builder: &mut Builder, floor: i32) {
        let items = self.items.drain(..(floor - self.floor) as usize).collect();
        Self { anchor: self.anchor, floor: self.floor, items }.spill(builder);
        self.floor = floor;
    }

    /// Moves the top `count` operands to a new frame, of which `below` lie under that frame's base. Returns the new
    /// frame's stack and its base.
    pub(super) fn split_off(
        &mut self,
        builder: &mut Builder,
        count: u32,
        below: u32,
    ) -> (Self, Anchor) {
        let kept = self.items.len().saturating_sub(count as usize);
        let items = SmallVec::from_slice(&self.items[kept..]);
        self.discard(count);
        let base = Self::at(self.anchor, self.len() + below as i32);
        let anchor = Anchor {
            index: base.top(builder),
            address: base.address(builder, 0),
            height: Height::Exactly(0),
            ceiling: base.ceiling(),
        };
        (Self { anchor, floor: (count - below) as i32 - items.len() as i32, items }, anchor)
    }

    /// Merges paths, each an open block with its stack, and returns the merged stack. The builder is left in the new
    /// block.
    pub(super) fn merge(
        builder: &mut Builder,
        slots: Value,
        mut paths: Vec<(Block, Self)>,
    ) -> Self {
        let anchor = paths[0].1.anchor;
        let len = paths[0].1.len();
        let aligned = paths.iter().all(|(_, stack)| stack.anchor == anchor && stack.len() == len);
        let floor = paths.iter().map(|(_, stack)| stack.floor).fold(i32::MIN, i32::max);
        for (block, stack) in &mut paths {
            builder.switch_to(*block);
            stack.forget_below(builder, if aligned { floor } else { stack.len() });
        }

        let mut join = Join::new(builder, paths.iter().map(|(block, _)| *block));
        if !aligned {
            let index = join.value(|builder, path, _| paths[path].1.top(builder));
            join.finish();
            let stacks = || paths.iter().map(|(_, stack)| stack);
            let height = stacks().map(Self::height).fold(paths[0].1.height(), Height::join);
            let ceiling = stacks().map(Self::ceiling).fold(i32::MIN, i32::max);
            return Self::at(Anchor::new::<O>(builder, slots, index, height, ceiling), 0);
        }
        let mut merged = Self::at(anchor, floor);
        for (index, offset) in (floor..len).enumerate() {
            let items = || paths.iter().map(|(_, stack)| stack.items[index]);
            let operands: SmallVec<[O; 4]> = items().map(|item| item.operand).collect();
            merged.items.push(if operands.iter().all(|&operand| operand == operands[0]) {
                Item { operand: operands[0], stored: items().all(|item| item.stored) }
            } else {
                join.slot = merged.slot(offset);
                Item { operand: O::merge(&operands, &mut join), stored: false }
            });
        }
        join.finish();
        merged
    }
}

/// Returns the stores that put `operand` in `slot`.
fn stores<O: Operand>(operand: O, slot: Slot) -> impl Iterator<Item = (Place, Value)> + use<O> {
    let words = operand.words().into_iter().enumerate();
    words.filter_map(move |(word, value)| Some((slot.word(word), value?)))
}

/// A block where paths meet, while its parameters are being chosen.
pub struct Join<'a> {
    builder: &'a mut Builder,
    target: Block,
    sources: Vec<(Block, Edge)>,
    /// The slot that is being merged.
    slot: Slot,
}

impl<'a> Join<'a> {
    /// Creates the block in which the unterminated blocks `sources` will meet. [`Self::finish`] emits their jumps.
    pub(super) fn new(builder: &'a mut Builder, sources: impl Iterator<Item = Block>) -> Self {
        let target = builder.function.add_block();
        let sources = sources.map(|source| (source, Edge::to(target))).collect();
        let slot = Slot { address: Function::CONTEXT, offset: 0, guarded: true };
        Self { builder, target, sources, slot }
    }

    /// Returns the builder, for queries about values.
    pub fn builder(&self) -> &Builder {
        self.builder
    }

    /// Adds a block parameter to the merge, and returns it. `supply` runs at the end of each path, with the path's
    /// index and the slot that is being merged, and returns that path's argument.
    pub fn value(&mut self, mut supply: impl FnMut(&mut Builder, usize, Slot) -> Value) -> Value {
        for (path, (source, edge)) in self.sources.iter_mut().enumerate() {
            self.builder.switch_to(*source);
            edge.args.push(supply(self.builder, path, self.slot));
        }
        let supplied = self.sources[0].1.args.last().expect("it was pushed above");
        let ty = self.builder.function.type_of(*supplied);
        self.builder.function.add_param(self.target, ty)
    }

    /// Ends each path with a jump to the merge block, and continues in that block.
    pub(super) fn finish(self) {
        for (source, edge) in self.sources {
            self.builder.switch_to(source);
            self.builder.terminate(Terminator::Jump(edge));
        }
        self.builder.start(self.target);
    }
}
