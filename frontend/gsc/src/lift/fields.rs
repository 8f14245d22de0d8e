//! Reads and stores a field: inline where the site's hint holds, and otherwise through a helper.

use scriptlift_runtime::planted;
use scriptlift_ssa::{Comparison, Flow, Type};

use super::Lifter;
use super::cases::{Cases, Site, Tests};
use super::chains::require_none_is;
use super::heap::{EntryAt, handle_or_nothing};
use super::operand::{Operand, View};
use crate::analysis::RECEIVER;
use crate::machine::HelperId;
use crate::script::Selector;
use crate::slot::{Tag, Types};

/// The number of operands that choosing the object pops.
fn pops(object: Selector) -> u32 {
    matches!(object, Selector::Operand).into()
}

/// Whether the object can be an entity, which `level` and `anim` are not.
fn may_have_struct(object: Selector) -> bool {
    !matches!(object, Selector::Global(_))
}

impl Site<'_> {
    /// The value whose field is used, unless it is a global struct.
    fn owner(self, lifter: &Lifter, object: Selector) -> Result<View, u32> {
        match object {
            Selector::Global(object) => Err(object),
            Selector::This => Ok(self.memory.local(0).view(RECEIVER)),
            Selector::Operand => Ok(self.peek(lifter, 0)),
        }
    }

    pub(super) fn hinted_entry(
        self,
        lifter: &mut Lifter,
        tests: &mut Tests,
        object: Selector,
        site: u32,
        writes: bool,
    ) -> Option<EntryAt> {
        let object = match self.owner(lifter, object) {
            Ok(value) => value.require(lifter, tests, Tag::Object)?,
            Err(global) => lifter.word(global),
        };
        self.memory.hinted_entry(lifter, tests, object, site, writes)
    }

    /// Calls a helper with the object, or else the empty one, the site, and the operands to pop.
    fn call_for_field(
        self,
        lifter: &mut Lifter,
        helper: HelperId,
        object: Selector,
        site: u32,
        pops: u32,
    ) {
        let object = match self.owner(lifter, object) {
            Ok(value) => handle_or_nothing(lifter, value, Tag::Object),
            Err(global) => lifter.word(global),
        };
        let arguments = [object, lifter.word(site), lifter.word(pops)];
        self.call_helper(lifter, helper, &arguments, pops, 0);
    }

    pub(super) fn read_field(
        self,
        lifter: &mut Lifter,
        object: Selector,
        site: u32,
        is_borrowed: bool,
    ) -> Flow {
        let (pops, mut cases) = (pops(object), Cases::new(lifter));
        cases.nest(
            lifter,
            |lifter, tests| self.hinted_entry(lifter, tests, object, site, false),
            |lifter, cases, entry| {
                cases.give(lifter, pops, |lifter, tests| {
                    let field = entry.stored(lifter, tests)?;
                    Some(self.memory.read(lifter, field, is_borrowed))
                });
                if may_have_struct(object) {
                    cases.give(lifter, pops, |lifter, tests| {
                        // Most sites never meet a struct.
                        lifter.mark_cold();
                        let (tag, [x, y, z]) = entry.in_struct(lifter, tests)?;
                        let [y, z] = [y, z].map(|axis| lifter.load_as(axis, Type::F32));
                        Some(Operand::of_words(tag, [lifter.load(x), y, z]))
                    });
                }
            },
        );
        let helper = if is_borrowed { HelperId::BorrowField } else { HelperId::ReadField };
        cases.or_call(lifter, self, pops, 1, |lifter| {
            self.call_for_field(lifter, helper, object, site, pops)
        })
    }

    pub(super) fn clear_field(self, lifter: &mut Lifter, object: Selector, site: u32) -> Flow {
        self.call_for_field(lifter, HelperId::ClearField, object, site, pops(object));
        self.on()
    }

    pub(super) fn store_field(self, lifter: &mut Lifter, object: Selector, site: u32) -> Flow {
        let pops = pops(object) + 1;
        let (value, mut cases) = (self.peek(lifter, pops - 1), Cases::new(lifter));
        // A helper counts the holders of an array.
        if value.types != Types::ARRAY {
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
                        let value = value.moved(lifter);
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
        cases.or_call(lifter, self, pops, 0, |lifter| {
            self.call_for_field(lifter, HelperId::StoreField, object, site, pops)
        })
    }
}

/// Stores a value in a field of the host's struct, if that has the value's own type.
fn store_in_struct(
    lifter: &mut Lifter,
    tests: &mut Tests,
    entry: EntryAt,
    value: View,
) -> Option<()> {
    let ((tag, places), given) = (entry.in_struct(lifter, tests)?, value.tag(lifter));
    let fits = lifter.compare(Comparison::Eq, tag, given);
    tests.require(lifter, fits)?;
    let (words, count) = (value.axes(lifter), if value.types.has(Tag::Vector) { 3 } else { 1 });
    // The first word comes last, since for a number all three go to one place.
    for axis in (planted("lift-loses-store-to-struct").into()..count).rev() {
        lifter.store(places[axis], words[axis]);
    }
    Some(())
}
