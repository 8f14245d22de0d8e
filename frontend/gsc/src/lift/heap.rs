//! Where native code finds locals, link words, objects and arrays.

use std::mem::offset_of;

use scriptlift_ssa::{BinaryOp, Comparison, Function, Place, Region, Regions, Type, Value};

use super::Lifter;
use super::cases::Tests;
use super::operand::{Cell, Operand, View};
use crate::builtins::Builtin;
use crate::heap::{Array, IN_STRUCT, Life, Object, TableEntry};
use crate::machine::HelperId;
use crate::script::Local;
use crate::slot::{Slot, Tag, Types};
use crate::world::{Route, World};

/// The frame's locals. No callee or helper writes them without the compiler knowing.
pub(super) const LOCALS: Region = Region::of_vm(0, &"locals");
/// The link words.
const LINKS: Region = Region::of_vm(1, &"links");
/// The records of objects and arrays.
const RECORDS: Region = Region::of_vm(2, &"records");
/// The flags that say whether arrays are exclusive.
const SHARING: Region = Region::of_vm(3, &"sharing");
/// Fields, elements, `game`, and the host's structs.
const VALUES: Region = Region::of_vm(4, &"values");
/// The loop guard's count of jumps.
const GUARD: Region = Region::of_vm(5, &"guard");
const ROUTES: Region = Region::of_vm(6, &"routes");

/// The regions that a helper may write, unless it is a leaf.
pub(super) const CHANGED_BY_HELPERS: Regions = Regions::NONE
    .with(Region::CONTEXT)
    .with(Region::FRAMES)
    .with(Region::SLOTS)
    .with(LINKS)
    .with(ROUTES)
    .with(RECORDS)
    .with(SHARING)
    .with(VALUES)
    .with(GUARD);

/// What a leaf that allocates or stores may change.
pub(super) const CHANGED_BY_LEAVES: Regions =
    Regions::NONE.with(RECORDS).with(SHARING).with(VALUES);

/// Expands to the offset in the context of one of the fields of [`World`]. The input names the field, as it would for
/// `offset_of!`.
macro_rules! in_world {
    ($($field:tt)*) => {
        scriptlift_runtime::register_offset!(World, $($field)*)
    };
}

/// The addresses of the frame's slots and of the module's link words, which stay the same while a function runs.
#[derive(Clone, Copy)]
pub(super) struct Memory {
    /// The frame's first slot.
    frame: Place,
    links: Value,
}

/// The address of an array's record.
#[derive(Clone, Copy)]
pub(super) struct ArrayAt(Value);

/// One table entry among an object's fields, and the name of the field that a site expects it to be.
#[derive(Clone, Copy)]
pub(super) struct TableEntryAt {
    address: Value,
    key: Value,
    name: Value,
}

/// Returns a place whose loads stay where they are emitted, and are not hoisted out of a loop, since the value is not
/// worth a register throughout it.
fn guarded_place(region: Region, base: Value, offset: usize) -> Place {
    Place::new(region, base, offset).guarded()
}

/// Returns the address of a function's [`Route`]. That record says where its calls go, and where its module's link
/// words are.
fn route_of(lifter: &mut Lifter, function: Value) -> Value {
    let routes = lifter.context_address(in_world!(routes_address));
    lifter.element(routes, function, size_of::<Route>())
}

/// Loads the address of an arena's records from `offset` in the context. Any call may move the records.
fn records(lifter: &mut Lifter, offset: usize) -> Value {
    lifter.load_as(Place::new(RECORDS, Function::CONTEXT, offset), Type::I64)
}

/// Returns the address of the record of the object with this handle.
fn object_at(lifter: &mut Lifter, object: Value) -> Value {
    let objects = records(lifter, in_world!(heap.objects.address));
    lifter.element(objects, object, size_of::<Object>())
}

/// Returns the address of the record of the array with this handle.
fn array_at(lifter: &mut Lifter, array: Value) -> ArrayAt {
    let arrays = records(lifter, in_world!(heap.arrays.address));
    ArrayAt(lifter.element(arrays, array, size_of::<Array>()))
}

/// Returns a value's handle if it has the tag, and otherwise the handle of the record that is always empty.
fn handle_or_nothing(lifter: &mut Lifter, value: View, tag: Tag) -> Value {
    let has_tag = value.is(lifter, tag);
    let handle = value.word(lifter);
    let nothing = lifter.int(0);
    lifter.select(has_tag, handle, nothing)
}

impl Memory {
    /// Emits the code that finds the frame's slots and the module's link words, at the start of the function being
    /// compiled.
    pub(super) fn new(lifter: &mut Lifter) -> Self {
        let function = lifter.number_of(lifter.function());
        let route = route_of(lifter, function);
        let first = lifter.load(Place::new(Region::FIXED, route, offset_of!(Route, links)));
        let links = lifter.context_address(in_world!(links_address));
        let links = lifter.element(links, first, size_of::<u32>());
        let frame = Place::new(LOCALS, lifter.base_address(), 0);
        let links = lifter.in_one_register(links);
        lifter.set_data_address(links);
        Self { frame, links }
    }

    /// Returns the addresses for the frame that is being lifted, which may be inlined. An inlined frame's locals lie
    /// where its caller has operands at other times.
    pub(super) fn of_frame(self, lifter: &Lifter) -> Self {
        if lifter.is_inlined() {
            Self { frame: lifter.stack.local(0).1.word(0), ..self }
        } else {
            self
        }
    }

    /// Returns the memory slot with this index in the frame. Slot 0 is `self`, and the locals follow.
    pub(super) fn local(self, slot: usize) -> Cell {
        Cell(Place { offset: self.frame.offset + (slot * size_of::<Slot>()) as i32, ..self.frame })
    }

    /// Stores a value in a local. The value must have been [loaded](View::loaded).
    pub(super) fn set_local(self, lifter: &mut Lifter, local: Local, value: Operand) {
        lifter.materialize();
        self.local(local.expect("analysis has seen to it").get().into()).store(lifter, value);
    }

    /// Returns the memory slot of the global variable `game`.
    pub(super) fn game() -> Cell {
        Cell(guarded_place(VALUES, Function::CONTEXT, in_world!(game)))
    }

    /// Stores a value in [`World::given`], for the next helper.
    pub(super) fn give(lifter: &mut Lifter, value: View) {
        let value = value.loaded(lifter);
        Cell(guarded_place(VALUES, Function::CONTEXT, in_world!(given))).store(lifter, value);
    }

    /// Returns the place of the field at `offset` in [`World::intent`].
    pub(super) fn intent(offset: usize) -> Place {
        guarded_place(Region::CONTEXT, Function::CONTEXT, in_world!(intent) + offset)
    }

    /// Looks up any valid key through a helper, and returns the slot that holds the result. That place has a base of
    /// its own, so the passes assume nothing about its contents.
    pub(super) fn find(lifter: &mut Lifter, array: Value, key: View) -> Cell {
        let arguments = [array, key.tag(lifter), key.word(lifter)];
        let offset = lifter.helper(HelperId::Find, &arguments);
        Cell(guarded_place(VALUES, lifter.element(Function::CONTEXT, offset, 1), 0))
    }

    /// Reads an intermediate element of an assignment's target, such as `a[i]` in `a[i][j] = x`. Only its tag and its
    /// first word are read. Returns `None` if the tests on `key` are known at compile time to fail.
    pub(super) fn inner(
        lifter: &mut Lifter,
        tests: &mut Tests,
        container: View,
        array: ArrayAt,
        key: View,
    ) -> Option<View> {
        if !key.types.has(Tag::String) {
            return Some(array.element(lifter, tests, key)?.view(Types::ANY));
        }
        let is_key = key.is_key(lifter);
        tests.require(lifter, is_key)?;
        let is_int = key.is(lifter, Tag::Int);
        let index = key.word(lifter);
        let count =
            lifter.load(guarded_place(RECORDS, array.0, offset_of!(Array, contents.direct)));
        let is_inside = lifter.compare(Comparison::Ugt, count, index);
        let is_direct = lifter.binary(BinaryOp::And, is_int, is_inside);
        let words =
            |lifter: &mut Lifter, cell: Cell| [0, 1].map(|word| lifter.load(cell.word(word)));
        let [tag, word] = lifter.choose(
            is_direct,
            |lifter| {
                let cell = array.slot(lifter, index);
                words(lifter, cell)
            },
            |lifter| {
                let handle = container.word(lifter);
                let cell = Self::find(lifter, handle, key);
                words(lifter, cell)
            },
        );
        Some(View::of(tag, word))
    }

    /// Returns the place of the count of backward jumps that are left before a loop is taken to be infinite.
    pub(super) fn jumps_left() -> Place {
        Place::new(GUARD, Function::CONTEXT, in_world!(jumps_left))
    }

    /// Loads one of the module's link words: the table entries in which the linker has put its strings, imports and
    /// animation trees.
    pub(super) fn link(self, lifter: &mut Lifter, word: u32) -> Value {
        lifter.load(guarded_place(LINKS, self.links, word as usize * size_of::<u32>()))
    }

    /// Returns an operand with this tag, whose word is the module's link word (a table entry that the linker fills in)
    /// of this number.
    pub(super) fn linked(self, lifter: &mut Lifter, tag: Tag, word: u32) -> Operand {
        Operand::at(lifter, tag, guarded_place(LINKS, self.links, word as usize * size_of::<u32>()))
    }

    /// Loads [`Route::admits`] for the frame's function: the most slots that its prologue accepts.
    pub(super) fn admits(lifter: &mut Lifter) -> Value {
        let function = lifter.number_of(lifter.function());
        let route = route_of(lifter, function);
        lifter.load(guarded_place(ROUTES, route, offset_of!(Route, admits)))
    }

    /// Loads the number of the function that calls of `function` go to, after any redirection.
    pub(super) fn target(lifter: &mut Lifter, function: Value) -> Value {
        let route = route_of(lifter, function);
        lifter.load(guarded_place(ROUTES, route, offset_of!(Route, target)))
    }

    /// Emits code that marks a value as possibly shared if it is an array, so that the next write checks whether it
    /// needs a copy. It emits nothing if `is_borrowed` says that the value will be consumed without being kept.
    pub(super) fn share_unless(self, lifter: &mut Lifter, is_borrowed: bool, value: View) {
        if !is_borrowed && value.types.has(Tag::Array) {
            let array = handle_or_nothing(lifter, value, Tag::Array);
            let no = lifter.int(0);
            let place = array_at(lifter, array).exclusive();
            lifter.store(place, no);
        }
    }

    /// Loads the field, the element or `game` in the memory slot `cell`. An array is marked as possibly shared, unless
    /// `is_borrowed`.
    pub(super) fn read(self, lifter: &mut Lifter, cell: Cell, is_borrowed: bool) -> Operand {
        let value = cell.view(Types::ANY).loaded(lifter);
        self.share_unless(lifter, is_borrowed, value.view(cell, Types::ANY));
        value
    }

    /// Returns a condition that holds if a value is neither undefined nor a removed entity.
    pub(super) fn is_defined(lifter: &mut Lifter, value: View) -> Value {
        let is_defined = value.is_not(lifter, Tag::Undefined);
        if !value.types.has(Tag::Object) {
            return is_defined;
        }
        let object = handle_or_nothing(lifter, value, Tag::Object);
        let record = object_at(lifter, object);
        let life = lifter.load(guarded_place(RECORDS, record, offset_of!(Object, life)));
        let is_there = lifter.compare_const(Comparison::Lt, life, Life::Removed as i64);
        lifter.binary(BinaryOp::And, is_defined, is_there)
    }

    /// Returns the table entry at the index where an instruction last found its field, after testing that `object` has
    /// one at that index. `site` is the index of the link words with the field's name and that cached index. If
    /// `writes` is set, the test also fails for a removed entity.
    pub(super) fn hinted_entry(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        object: Value,
        site: u32,
        writes: bool,
    ) -> Option<TableEntryAt> {
        let record = object_at(lifter, object);
        let hint = self.link(lifter, site + 1);
        let count = lifter.load(guarded_place(
            RECORDS,
            record,
            if writes { offset_of!(Object, writable) } else { offset_of!(Object, readable) },
        ));
        let is_inside = lifter.compare(Comparison::Ugt, count, hint);
        tests.require(lifter, is_inside)?;
        let fields =
            lifter.load_as(guarded_place(RECORDS, record, offset_of!(Object, address)), Type::I64);
        let address = lifter.element(fields, hint, size_of::<TableEntry<Slot>>());
        let key = lifter.load(guarded_place(RECORDS, address, offset_of!(TableEntry<Slot>, key)));
        Some(TableEntryAt { address, key, name: self.link(lifter, site) })
    }

    /// Loads 1 if the host has bound a builtin in place of this one of the VM's own, and otherwise 0.
    pub(super) fn is_replaced(lifter: &mut Lifter, builtin: Builtin) -> Value {
        let offset = in_world!(is_replaced) + builtin as usize * size_of::<u32>();
        lifter.load(Place::new(Region::FIXED, Function::CONTEXT, offset))
    }

    /// Loads the game's time in milliseconds, which `gettime` returns.
    pub(super) fn milliseconds(lifter: &mut Lifter) -> Value {
        lifter.load(guarded_place(Region::CONTEXT, Function::CONTEXT, in_world!(milliseconds)))
    }

    /// Tests that a value is an array, and returns the address of its record. Returns `None` if the value is known at
    /// compile time not to be an array.
    pub(super) fn array(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        value: View,
    ) -> Option<ArrayAt> {
        value.require(lifter, tests, Tag::Array).map(|array| array_at(lifter, array))
    }
}

impl TableEntryAt {
    /// Tests that the table entry is the field that the instruction names and that the machine stores it, and returns
    /// the field's slot. Returns `None` if the test is known at compile time to fail.
    pub(super) fn stored(self, lifter: &mut Lifter, tests: &mut Tests) -> Option<Cell> {
        let is_right = lifter.compare(Comparison::Eq, self.key, self.name);
        tests.require(lifter, is_right).map(|()| Cell(guarded_place(VALUES, self.address, 0)))
    }

    /// Tests that the table entry is the field that the instruction names and that it is in the host's struct. Returns
    /// the field's tag and the places of its axes. For an int or a float, the three places are the same. Returns `None`
    /// if the test is known at compile time to fail.
    pub(super) fn in_struct(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
    ) -> Option<(Value, [Place; 3])> {
        let flag = lifter.word(IN_STRUCT);
        let wanted = lifter.binary(BinaryOp::Or, self.name, flag);
        let is_right = lifter.compare(Comparison::Eq, self.key, wanted);
        tests.require(lifter, is_right)?;
        let part = |offset| guarded_place(RECORDS, self.address, offset);
        let tag = lifter.load(part(offset_of!(Slot, tag)));
        let stride = lifter.load(part(offset_of!(Slot, word)));
        let x = lifter.load_as(part(offset_of!(Slot, rest)), Type::I64);
        let axes = [x, lifter.element(x, stride, 1), lifter.element(x, stride, 2)];
        Some((tag, axes.map(|axis| guarded_place(VALUES, axis, 0))))
    }
}

impl ArrayAt {
    /// Returns the place of the flag that is 1 if the array is known to have a single reference, and so can be written
    /// in place.
    pub(super) fn exclusive(self) -> Place {
        guarded_place(SHARING, self.0, offset_of!(Array, is_exclusive))
    }

    /// Loads the array's number of elements.
    pub(super) fn size(self, lifter: &mut Lifter) -> Value {
        lifter.load(guarded_place(RECORDS, self.0, offset_of!(Array, contents.size)))
    }

    /// Loads the array's size if its keys were added in the order 0, 1, 2 and so on, and otherwise 0.
    pub(super) fn packed(self, lifter: &mut Lifter) -> Value {
        lifter.load(guarded_place(RECORDS, self.0, offset_of!(Array, contents.packed)))
    }

    /// Tests that a key is an int that indexes the array's slots directly, and returns that slot. The slot holds
    /// undefined if there is no such element.
    pub(super) fn element(self, lifter: &mut Lifter, tests: &mut Tests, key: View) -> Option<Cell> {
        let index = key.require(lifter, tests, Tag::Int)?;
        let count = lifter.load(guarded_place(RECORDS, self.0, offset_of!(Array, contents.direct)));
        let is_inside = lifter.compare(Comparison::Ugt, count, index);
        tests.require(lifter, is_inside)?;
        Some(self.slot(lifter, index))
    }

    /// Returns the slot at an index that is known to be in range.
    fn slot(self, lifter: &mut Lifter, index: Value) -> Cell {
        let slots = lifter.load_as(
            guarded_place(RECORDS, self.0, offset_of!(Array, contents.address)),
            Type::I64,
        );
        Cell(guarded_place(VALUES, lifter.element(slots, index, size_of::<Slot>()), 0))
    }
}
