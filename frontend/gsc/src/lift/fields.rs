//! Reads and stores a field: inline where the site's hint holds, and otherwise through a helper.

use scriptlift_ssa::{Comparison, Flow, Type, Value};

use super::Lifter;
use super::cases::{Cases, OpGroup, Tests};
use super::chains::require_none_is;
use super::heap::{Memory, TableEntryAt};
use super::operand::{Cell, Operand, View};
use crate::machine::HelperId;
use crate::script::Selector;
use crate::slot::{Tag, Types};
use crate::world::FieldAccess;

/// Returns the number of operands that choosing the object pops.
fn pops(object: Selector) -> u32 {
    matches!(object, Selector::Operand).into()
}

/// Returns whether the object can be an entity, and so have fields in the host's struct. `level` and `anim` cannot.
fn may_have_struct(object: Selector) -> bool {
    !matches!(object, Selector::Global(_))
}

impl OpGroup<'_> {
    /// Returns the value whose field an instruction uses: `self` or the top operand. For `level` and `anim`, which are
    /// known at compile time, it returns their heap index as `Err`; that is no failure.
    fn owner(self, lifter: &mut Lifter, object: Selector) -> Result<View, u32> {
        match object {
            Selector::Global(object) => Err(object),
            Selector::This => Ok(self.local(lifter, 0)),
            Selector::Operand => Ok(self.peek(lifter, 0)),
        }
    }

    /// Tests that the value whose field is used is an object, and returns its handle. Returns `None` if the value is
    /// known at compile time not to be an object.
    fn handle(self, lifter: &mut Lifter, tests: &mut Tests, object: Selector) -> Option<Value> {
        match self.owner(lifter, object) {
            Ok(value) => value.require(lifter, tests, Tag::Object),
            Err(global) => Some(lifter.word(global)),
        }
    }

    /// Emits the inline cache look-up for a field of the selected object, and returns the table entry at the cached
    /// index. The caller must still test its key. `site` is the index of the link words with the field's name and that
    /// cache. If `writes` is set, a removed entity fails the tests.
    pub(super) fn hinted_entry(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        object: Selector,
        site: u32,
        writes: bool,
    ) -> Option<TableEntryAt> {
        let object = self.handle(lifter, tests, object)?;
        self.memory.hinted_entry(lifter, tests, object, site, writes)
    }

    /// Calls a helper that chooses an object and uses a field of it, and that pops so many operands. `site` is the
    /// index of the link word with the field's name.
    fn call_for_field(
        self,
        lifter: &mut Lifter,
        helper: HelperId,
        object: Selector,
        site: u32,
        pops: u32,
    ) {
        let access = lifter.word(FieldAccess::new(object, site).into());
        self.call_helper(lifter, helper, &[access], pops, 0);
    }

    /// Translates the read of a field of `object`. The fast paths use an inline cache, for a field in the machine or in
    /// the host's struct, and a helper does the rest. `site` is the index of the link words with the field's name and
    /// that cache. `is_borrowed` says that the value will be consumed without being kept.
    pub(super) fn read_field(
        self,
        lifter: &mut Lifter,
        object: Selector,
        site: u32,
        is_borrowed: bool,
    ) -> Flow {
        let pops = pops(object);
        let mut cases = Cases::new(lifter);
        let helper = if is_borrowed { HelperId::BorrowField } else { HelperId::ReadField };
        let call = |lifter: &mut Lifter| self.call_for_field(lifter, helper, object, site, pops);
        if self.is_compact {
            return cases.or_call(lifter, self, pops, 1, call);
        }
        let expected = self.context.expected(self.next);
        cases.nest(
            lifter,
            |lifter, tests| self.hinted_entry(lifter, tests, object, site, false),
            |lifter, cases, entry| {
                cases.add_with_result(lifter, pops, |lifter, tests| {
                    let field = entry.stored(lifter, tests)?;
                    self.read(lifter, tests, field, is_borrowed)
                });
                if may_have_struct(object) && expected.meets(Types::NUMBER | Types::VECTOR) {
                    cases.add_with_result(lifter, pops, |lifter, tests| {
                        // Most sites never meet a struct.
                        lifter.mark_cold();
                        let (tag, [x, y, z]) = entry.in_struct(lifter, tests)?;
                        let [y, z] = [y, z].map(|axis| lifter.load_as(axis, Type::F32));
                        let value = Operand::of_words(tag, [lifter.load(x), y, z]);
                        if expected == Types::ANY {
                            return Some(value);
                        }
                        value.view(Cell(x), Types::ANY).require(lifter, tests, expected)?;
                        Some(
                            value
                                .view(Cell(x), expected)
                                .with_constant_tag(lifter)
                                .deferred(lifter),
                        )
                    });
                }
            },
        );
        if self.context.has_seen_undefined(self.next) {
            cases.add_cold(lifter, |lifter, tests| {
                let arguments =
                    [self.handle(lifter, tests, object)?, self.memory.link(lifter, site)];
                tests.try_leaf(lifter, HelperId::LacksField, &arguments)?;
                let undefined = Operand::constant(lifter, Tag::Undefined, 0);
                lifter.stack.discard(pops);
                lifter.push(undefined);
                Some(())
            });
        }
        cases.or_call(lifter, self, pops, 1, call)
    }

    /// Translates the removal of a field of `object`, as a call of a helper. `site` is the index of the link word with
    /// the field's name.
    pub(super) fn clear_field(self, lifter: &mut Lifter, object: Selector, site: u32) -> Flow {
        self.call_for_field(lifter, HelperId::ClearField, object, site, pops(object));
        self.fall_through()
    }

    /// Translates a store to a field of `object`. The fast paths use an inline cache, for a field in the machine or in
    /// the host's struct, and helpers do the rest. `site` is the index of the link words with the field's name and that
    /// cache.
    pub(super) fn store_field(self, lifter: &mut Lifter, object: Selector, site: u32) -> Flow {
        let pops = pops(object) + 1;
        let value = self.peek(lifter, pops - 1);
        let mut cases = Cases::new(lifter);
        // A helper counts the holders of an array.
        if value.types != Types::ARRAY && !self.is_compact {
            cases.nest(
                lifter,
                |lifter, tests| self.hinted_entry(lifter, tests, object, site, true),
                |lifter, cases, entry| {
                    cases.add(lifter, |lifter, tests| {
                        let field = entry.stored(lifter, tests)?;
                        require_none_is(
                            lifter,
                            tests,
                            [value, field.view(Types::ANY)],
                            Tag::Array,
                        )?;
                        let value = value.loaded(lifter);
                        field.store(lifter, value);
                        lifter.stack.discard(pops);
                        Some(())
                    });
                    if may_have_struct(object) && value.types.meets(Types::NUMBER | Types::VECTOR) {
                        cases.add(lifter, |lifter, tests| {
                            lifter.mark_cold();
                            store_in_struct(lifter, tests, entry, value)?;
                            lifter.stack.discard(pops);
                            Some(())
                        });
                    }
                },
            );
        }
        if self.is_hot(lifter) && may_have_struct(object) {
            cases.add_cold(lifter, |lifter, tests| {
                let arguments =
                    [self.handle(lifter, tests, object)?, self.memory.link(lifter, site)];
                Memory::give(lifter, value);
                tests.try_leaf(lifter, HelperId::AddField, &arguments)?;
                lifter.stack.discard(pops);
                Some(())
            });
        }
        cases.or_call(lifter, self, pops, 0, |lifter| {
            self.call_for_field(lifter, HelperId::StoreField, object, site, pops)
        })
    }
}

/// Stores a value in a field of the host's struct, after testing that the field has exactly the value's type. Returns
/// `None` if the tests are known at compile time to fail.
fn store_in_struct(
    lifter: &mut Lifter,
    tests: &mut Tests,
    entry: TableEntryAt,
    value: View,
) -> Option<()> {
    let (tag, places) = entry.in_struct(lifter, tests)?;
    let given = value.tag(lifter);
    let fits = lifter.compare(Comparison::Eq, tag, given);
    tests.require(lifter, fits)?;
    let words = value.axes(lifter);
    let count = if value.types.has(Tag::Vector) { 3 } else { 1 };
    // The first word comes last, since for a number all three go to one place.
    for axis in (0..count).rev() {
        lifter.store(places[axis], words[axis]);
    }
    Some(())
}
