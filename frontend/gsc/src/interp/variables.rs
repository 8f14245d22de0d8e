//! Fields and elements, and the registers F and R through which they are reached.

use std::mem::take;

use scriptlift_runtime::{HostError, Text};

use super::Exec;
use crate::cause::Cause;
use crate::heap::{Contents, Key, Life, NOTHING, TableEntry};
use crate::script::{Local, Op, Selector, Variable};
use crate::slot::{Slot, Tag};
use crate::world::{Done, Location, Reference};
use crate::{FaultKind, guesses, ops, work};

impl Exec<'_> {
    /// Pops a container and a key, and pushes `container[key]`, or undefined after an error. `is_borrowed` says that
    /// the value will be consumed without being kept.
    #[inline(always)]
    pub(crate) fn element(&mut self, is_borrowed: bool) -> Done {
        let container = self.pop()?;
        let key = self.pop()?;
        let element = ops::element(&mut self.world_mut().heap, container, key);
        let element = self.check(element, move |exec| Cause::ReadElement {
            container: exec.describe(container),
            key: exec.describe(key),
        });
        let element = element.unwrap_or_default();
        self.push_read(element, is_borrowed)?;
        self.collect_if_due()
    }

    /// Puts the object that `selector` names in the register F, for the next instruction to use its field, or reports
    /// that the value is not an object. Unless `feeds` says that the next instruction uses F, the register is left
    /// empty.
    #[inline(always)]
    pub(crate) fn select(&mut self, selector: Selector, feeds: bool) -> Done {
        let value = match selector {
            Selector::Global(object) => Slot::new(Tag::Object, object),
            Selector::This => self.slot(self.base),
            Selector::Operand => self.pop()?,
        };
        let object = self.check(value.expect(Tag::Object), move |exec| Cause::Field {
            name: exec.next_field_name(),
            object: exec.describe(value),
        });
        self.world_mut().selected = if feeds { object.unwrap_or(NOTHING) } else { NOTHING };
        Ok(())
    }

    /// Returns a field's name, which is in the module's link word with the index `site`.
    fn field_name(&self, site: u32) -> Text {
        self.world().heap.strings.get(self.link(site)).into()
    }

    /// Returns the name of the field that the next instruction uses, if it uses one.
    fn next_field_name(&self) -> Option<Text> {
        match self.routine().body.ops[self.position as usize] {
            Op::Field { site, .. }
            | Op::ClearField(site)
            | Op::Refer { variable: Variable::Field(site), .. } => Some(self.field_name(site)),
            _ => None,
        }
    }

    /// Pushes a field of the object that the previous instruction has selected. `site` is the index of the link word
    /// with the field's name, and `is_borrowed` says that the value will be consumed without being kept.
    #[inline(always)]
    pub(crate) fn field(&mut self, site: u32, is_borrowed: bool) -> Done {
        let object = take(&mut self.world_mut().selected);
        let value = self.read_field(object, site);
        self.push_read(value, is_borrowed)?;
        self.collect_if_due()
    }

    /// Makes a field of the object that the previous instruction has selected undefined. `site` is the index of the
    /// link word with the field's name.
    pub(super) fn clear_field(&mut self, site: u32) -> Done {
        let object = take(&mut self.world_mut().selected);
        self.write_field(object, site, Slot::UNDEFINED);
        Ok(())
    }

    /// Finds where an object keeps a field. `site` is the index in the module of two link words: the field's name, and
    /// an inline cache of its index.
    #[inline(always)]
    fn locate(&mut self, object: u32, site: u32) -> Location {
        let site = self.links + site;
        self.world_mut().locate_at_site(object, site)
    }

    /// Returns the table entry at `index` among an object's fields.
    #[inline(always)]
    fn entry(&self, object: u32, index: u32) -> &TableEntry<Slot> {
        &self.world().heap.objects[object].fields().entries[index as usize]
    }

    /// Reads an object's field, whether the machine or the host keeps it. `site` is the index of the link word with the
    /// field's name.
    #[inline(always)]
    fn read_field(&mut self, object: u32, site: u32) -> Slot {
        match self.locate(object, site) {
            Location::Stored(index) => self.entry(object, index).value.get(),
            Location::InStruct(index) => self.world().read_struct(object, index),
            location => self.read_at(object, self.link(site), location),
        }
    }

    /// Reads an object's field by the string of its name, whether the machine or the host keeps it.
    pub(crate) fn field_named(&mut self, object: u32, name: u32) -> Slot {
        self.read_at(object, name, self.world().locate_field(object, name))
    }

    /// Reads a field whose location is known, asking the host where need be. After an error, the result is undefined.
    /// `object` is the object's index in the heap, and `name` is the string handle of the field's name.
    fn read_at(&mut self, object: u32, name: u32, location: Location) -> Slot {
        let is_entity =
            matches!(self.world().heap.objects[object].life, Life::Entity | Life::Removed);
        let answer = match location {
            Location::Stored(index) => return self.entry(object, index).value,
            Location::InStruct(index) => return self.world().read_struct(object, index),
            Location::Bound(accessor) => {
                Some(self.hooks.get_field(&mut self.execution.registers, object, accessor))
            }
            Location::Absent if is_entity => {
                self.hooks.unset_field(&mut self.execution.registers, object, name)
            }
            Location::Absent => None,
            Location::Waiting => {
                self.report_waiting(name);
                None
            }
        };
        answer.and_then(|answer| self.check_host(name, answer)).unwrap_or_default()
    }

    /// Writes an object's field, whether the machine or the host keeps it, and reports any error. `site` is the index
    /// of the link word with the field's name.
    #[inline(always)]
    fn write_field(&mut self, object: u32, site: u32, value: Slot) {
        let name = self.link(site);
        match self.locate(object, site) {
            Location::Stored(index) => {
                self.world_mut().heap.set_field(object, name, Some(index), value)
            }
            Location::Absent if value.is_defined() => {
                self.world_mut().heap.set_field(object, name, None, value)
            }
            Location::Absent => {}
            Location::InStruct(index) if self.world().write_struct(object, index, value) => {}
            Location::InStruct(index) => {
                self.error(FaultKind::Type, move |exec| Cause::StructField {
                    name: exec.field_name(site),
                    types: exec.entry(object, index).value.tag.into(),
                    value: exec.describe(value),
                })
            }
            Location::Waiting => self.report_waiting(name),
            Location::Bound(accessor) => {
                let outcome =
                    self.hooks.set_field(&self.execution.registers, object, accessor, value);
                self.check_host(name, outcome);
            }
        }
    }

    /// Reports a use of the field `name`, which was in the host's struct when the machine was saved, and whose entity
    /// has not been attached again.
    fn report_waiting(&mut self, name: u32) {
        self.error(FaultKind::Waiting, move |exec| {
            Cause::WaitingField(exec.world().heap.strings.get(name).into())
        });
    }

    /// Charges for a call of the host for the field `name`. Returns its result, or reports its error and returns
    /// `None`.
    pub(crate) fn check_host<T>(&mut self, name: u32, outcome: Result<T, HostError>) -> Option<T> {
        self.charge(work::HOST_CALL);
        match outcome {
            Ok(value) => Some(value),
            Err(error) => {
                self.error_from_host(FaultKind::Host, Some(error), move |exec| {
                    Cause::HostField(exec.world().heap.strings.get(name).into())
                });
                None
            }
        }
    }

    /// Describes the error of using a local that the function has not declared.
    pub(super) fn undeclared_local(&self) -> Cause {
        Cause::Local { declared: self.routine().body.locals.len() }
    }

    /// Returns a reference to a local. An undeclared local is reported, and gives a reference that reads as undefined
    /// and ignores writes.
    #[inline(always)]
    fn local(&mut self, local: Local) -> Reference {
        let slot = self.check(local.ok_or(FaultKind::Local), Self::undeclared_local);
        slot.map_or(Reference::Fresh, |slot| Reference::Slot(self.base + u32::from(slot.get())))
    }

    /// Puts a reference to `variable` in the register R, for the next instruction to write through. Unless `feeds` says
    /// that the next instruction uses R, the register is left empty. A field of a removed entity is an error.
    #[inline(always)]
    pub(super) fn refer(&mut self, variable: Variable, feeds: bool) -> Done {
        let reference = match variable {
            Variable::Local(local) => self.local(local),
            Variable::Game => Reference::Game,
            Variable::Field(site) => match take(&mut self.world_mut().selected) {
                NOTHING => Reference::Fresh,
                object if self.world().heap.objects[object].life < Life::Removed => {
                    Reference::Field { object, site }
                }
                object => {
                    self.error(FaultKind::Removed, move |exec| Cause::Field {
                        name: Some(exec.field_name(site)),
                        object: exec.describe(Slot::new(Tag::Object, object)),
                    });
                    Reference::Fresh
                }
            },
            Variable::Element => return self.refer_to_element(feeds),
        };
        self.world_mut().reference = if feeds { reference } else { Reference::Fresh };
        Ok(())
    }

    /// Pops a key, and moves the reference in the register R from a variable to that element of its array. The array is
    /// first copied if it is shared, or created if the variable is undefined. `feeds` says whether the next instruction
    /// uses R.
    fn refer_to_element(&mut self, feeds: bool) -> Done {
        let key = self.pop()?;
        let variable = take(&mut self.world_mut().reference);
        let element = match variable {
            Reference::Fresh => Key::of(key).map(|_| Reference::Fresh),
            _ => self
                .exclusive_array(variable, true)
                .and_then(|array| Ok(Reference::Element { array, key: Key::of(key)? })),
        };
        let element = self.check(element, move |exec| exec.unwritable_element(variable, key));
        self.world_mut().reference =
            if feeds { element.unwrap_or_default() } else { Reference::Fresh };
        self.collect_if_due()
    }

    /// Pops a key, and removes that element from the array in the variable that the register R refers to. A shared
    /// array is copied first.
    pub(super) fn clear_element(&mut self) -> Done {
        let key = self.pop()?;
        let variable = take(&mut self.world_mut().reference);
        let element =
            self.exclusive_array(variable, false).and_then(|array| Ok((array, Key::of(key)?)));
        let element = self.check(element, move |exec| exec.unwritable_element(variable, key));
        if let Some((array, key)) = element {
            self.world_mut().heap.put(array, key, Slot::UNDEFINED);
        }
        self.collect_if_due()
    }

    /// Says why an element of a variable cannot be written.
    fn unwritable_element(&self, variable: Reference, key: Slot) -> Cause {
        let world = self.world();
        let container = match variable {
            Reference::Fresh => Slot::UNDEFINED,
            Reference::Slot(index) => self.slot(index),
            Reference::Game => world.game,
            Reference::Element { array, key } => world.heap.arrays[array].contents.get(key),
            Reference::Field { object, site } => {
                match world.locate_field(object, self.link(site)) {
                    Location::Stored(index) => self.entry(object, index).value,
                    Location::Absent => Slot::UNDEFINED,
                    _ => return Cause::ElementOfHostField(self.field_name(site)),
                }
            }
        };
        Cause::WriteElement { container: self.describe(container), key: self.describe(key) }
    }

    /// Returns the array in a variable, after copying it if it is shared, so that it can be written in place. If
    /// `creates` is set, an undefined variable gets a new array.
    #[inline(always)]
    fn exclusive_array(&mut self, variable: Reference, creates: bool) -> Result<u32, FaultKind> {
        let value = match variable {
            Reference::Field { object, site } => match self.locate(object, site) {
                Location::Stored(index) => self.entry(object, index).value.get(),
                Location::Absent => Slot::UNDEFINED,
                // The host has no place for an element.
                _ => return Err(FaultKind::Type),
            },
            _ => self.read(variable),
        };
        match value.tag {
            Tag::Array if self.world().heap.arrays[value.word].is_exclusive != 0 => Ok(value.word),
            Tag::Array => Ok(self.unshare(variable, Some(value.word))),
            Tag::Undefined if creates => Ok(self.unshare(variable, None)),
            _ => Err(FaultKind::Type),
        }
    }

    /// Gives a variable an array that nothing else refers to, and returns it. That is `array` itself if nothing else
    /// refers to it, a copy if something does, and a new array for `None`.
    fn unshare(&mut self, variable: Reference, array: Option<u32>) -> u32 {
        let height = self.height() as usize;
        let world = self.world_mut();
        if array.is_some() {
            world.threads.count_references(&mut world.heap);
        }
        let is_alone = |&array: &u32| {
            let on_stack =
                world.stack[..height].iter().filter(|slot| slot.expect(Tag::Array) == Ok(array));
            world.heap.arrays[array].holders as usize + on_stack.count() <= 1
        };
        let mut work = if array.is_some() { work::of_stack_search(height) } else { 0 };
        let array = array.filter(is_alone).unwrap_or_else(|| {
            let heap = &mut self.world_mut().heap;
            let contents =
                array.map_or_else(Contents::default, |array| guesses::copy_of(heap, array));
            work += work::ALLOCATION + contents.work();
            let own = heap.new_array(contents);
            self.write(variable, own);
            own.word
        });
        self.charge(work);
        self.world_mut().heap.arrays[array].is_exclusive = 1;
        array
    }

    /// Returns the value of the variable that a reference names.
    #[inline(always)]
    fn read(&mut self, variable: Reference) -> Slot {
        match variable {
            Reference::Fresh => Slot::UNDEFINED,
            Reference::Slot(index) => self.slot(index),
            Reference::Game => self.world().game,
            Reference::Field { object, site } => self.read_field(object, site),
            Reference::Element { array, key } => self.world().heap.arrays[array].contents.get(key),
        }
    }

    /// Stores a value in the variable that a reference names. It never collects garbage.
    fn write(&mut self, variable: Reference, value: Slot) {
        match variable {
            Reference::Fresh => {}
            Reference::Slot(index) => self.set_slot(index, value),
            Reference::Game => self.world_mut().set_game(value),
            Reference::Field { object, site } => self.write_field(object, site, value),
            Reference::Element { array, key } => self.world_mut().heap.put(array, key, value),
        }
    }

    /// Stores a value in the variable that a reference names, and then collects garbage if that is due. A store to a
    /// local allocates nothing, and skips that test.
    #[inline(always)]
    fn assign(&mut self, variable: Reference, value: Slot) -> Done {
        if let Reference::Slot(index) = variable {
            self.set_slot(index, value);
            return Ok(());
        }
        self.write(variable, value);
        self.collect_if_due()
    }

    /// Pops a value into the variable that the previous instruction has put in the register R.
    #[inline(always)]
    pub(super) fn store(&mut self) -> Done {
        let value = self.pop()?;
        let variable = take(&mut self.world_mut().reference);
        self.assign(variable, value)
    }

    /// Executes `++` or `--`: adds `step` to the variable that the register R refers to. A value that is not an int is
    /// reported, and stays as it is.
    #[inline(always)]
    pub(super) fn add_to_variable(&mut self, step: i32) -> Done {
        let variable = take(&mut self.world_mut().reference);
        let value = self.read(variable);
        let int = self.check(value.as_int(), move |exec| Cause::Step(step, exec.describe(value)));
        int.map_or(Ok(()), |int| self.assign(variable, int.wrapping_add(step).into()))
    }

    /// Pops one of a notify's arguments into a local, which becomes undefined if none is left.
    #[inline(always)]
    pub(super) fn receive(&mut self, local: Local) -> Done {
        let value = self.pop_if_any()?;
        let variable = self.local(local);
        self.assign(variable, value)
    }
}
