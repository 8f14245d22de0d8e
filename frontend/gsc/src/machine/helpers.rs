//! The helpers: the functions that native code calls.
//!
//! A `step` helper finds the machine *exact*, which means that all its state is in memory as the interpreter would have
//! it, with the top frame's position past the instructions that the helper is to carry out. It returns an error if
//! native code must take a side exit. The `plain` helpers are the [leaves](super::leaves), which need no exact machine.
//!
//! A *chain* is an instruction that sets F or R, together with the instructions that use the register.

use scriptlift_runtime::HostError;
use scriptlift_runtime::abi::ExitReason;

use super::hooks::HostHooks;
use super::{State, Stop};
use crate::builtins::Builtin;
use crate::heap::{Key, NOTHING};
use crate::ops::{self, Binary, Unary};
use crate::program::BUILTIN;
use crate::script::{Call, Selector};
use crate::slot::{Slot, Tag};
use crate::world::{Done, FieldAccess, Hooks, HostCall, Location, Request, World};
use crate::{FaultKind, work};

scriptlift_runtime::helpers! {
    State<H>;
    // A call of one of the first sixteen takes three bytes less, so the commonest come first.
    step Steps steps(first: u32);
    step Binary binary(operator: Binary);
    step Join join();
    step ReadField read_shared_field(access: FieldAccess);
    step BorrowField read_borrowed_field(access: FieldAccess);
    step StoreField store_field(access: FieldAccess);
    step StoreElement store_element(holder: FieldAccess);
    step Element element(is_borrowed: bool);
    step Size size();
    step Intrinsic intrinsic(builtin: Builtin, count: u32, pops: u32);
    step EndOn end_on();
    step Spawn spawn(import: u32, is_method: bool);
    step Notify notify_waiters(object: u32, event: u32, count: u32);
    step Builtin builtin(word: u32, count: u32);
    step Method method(word: u32, count: u32);
    plain IsDefined is_defined(tag: Tag, word: u32);
    step EmptyArray empty_array();
    step ClearField clear_field(access: FieldAccess);
    step StepElement step_element(array: u32, count: u32, step: i32, length: u32);
    plain Find find(array: u32, tag: Tag, word: u32);
    plain Character character(string: u32, index: u32);
    plain Length length(string: u32);
    plain Put try_put(array: u32, tag: Tag, word: u32);
    plain AddField try_add_field(object: u32, name: u32);
    plain LacksField lacks_field(object: u32, name: u32);
    plain NewStruct try_new_struct();
    plain NewArray try_new_array();
    plain Charge try_charge(work: u32);
}

impl<H> State<H> {
    /// Ends a helper: handles any request that its instruction has made, and unwinds frames that an error has marked.
    #[inline(always)]
    fn finish_instruction(&mut self, done: Done) -> Result<(), ExitReason> {
        match done {
            Ok(()) if self.must_unwind() => self.handle_native_request(Request::Unwind),
            done => done.or_else(|request| self.handle_native_request(request)),
        }
    }

    /// Handles an instruction's request for native code, and returns the side exit to take if the thread stops running.
    #[inline(never)]
    fn handle_native_request(&mut self, request: Request) -> Result<(), ExitReason> {
        match self.handle_request(request) {
            Err(Stop::Yield) => Err(ExitReason::Yield),
            Err(_) => {
                self.has_ended = true;
                Err(ExitReason::Finish)
            }
            Ok(()) => Ok(()),
        }
    }

    /// Collects garbage if that is due, and requests that the thread be killed if the heap is still past its limit.
    #[inline(always)]
    pub(super) fn collect_if_due(&mut self) -> Done {
        let (execution, limits) = self.core.execution_and_limits();
        World::collect_if_due(execution, limits)
    }

    /// Applies a binary operator to the top two operands, with the interpreter's code.
    #[inline(never)]
    fn apply(&mut self, operator: Binary) -> Done {
        self.in_frame(|exec| exec.binary(operator))
    }

    /// Returns the top `count` operands, and the stack index of the lowest.
    #[inline(always)]
    fn operands(&self, count: u32) -> (&[Slot], u32) {
        let height = self.core.height();
        (&self.world().stack[(height - count) as usize..height as usize], height - count)
    }

    /// Has the interpreter carry out the instructions from position `first` up to the frame's position. The fuel for
    /// any that an error has made it skip is refunded.
    #[inline(never)]
    fn steps(&mut self, first: u32) -> Result<(), ExitReason> {
        let done = self.in_frame(|exec| exec.steps_from(first));
        let done = done.map(|skipped| {
            if skipped > 0 {
                self.core.refund(skipped);
            }
        });
        self.finish_instruction(done)
    }

    /// Replaces the top two operands by the result of a binary operator, for native code. An error is the side exit to
    /// take.
    #[inline(always)]
    fn binary(&mut self, operator: Binary) -> Result<(), ExitReason> {
        let done = self.apply(operator);
        self.finish_instruction(done)
    }

    /// Carries out a `+` that has a string on one side.
    #[inline(always)]
    fn join(&mut self) -> Result<(), ExitReason> {
        let (operands, first) = self.operands(2);
        let longest = self.core.limits().string_bytes;
        let left = operands[0].get();
        let right = operands[1].get();
        let world = self.world_mut();
        let Ok(joined) = ops::join(&mut world.heap, longest, left, right) else {
            return self.binary(Binary::Add);
        };
        world.stack[first as usize].set(joined);
        let work = work::of_texts(&world.heap, left, right);
        self.core.set_height(first + 1);
        self.charge(work);
        let done = self.collect_if_due();
        self.finish_instruction(done)
    }

    /// Finishes an assignment to an element of `array`, which has a single reference, and pops its `count` operands.
    /// The lowest two are the value, and a key that is known to be valid.
    #[inline(always)]
    fn put(&mut self, array: u32, count: u32) -> Result<(), ExitReason> {
        let (operands, first) = self.operands(count);
        let value = operands[0].get();
        let key = Key::valid(operands[1].tag, operands[1].word);
        self.world_mut().heap.put(array, key, value);
        self.core.set_height(first);
        let done = self.collect_if_due();
        self.finish_instruction(done)
    }

    /// Finishes the `length` instructions that add `step` to an element of `array`, which has a single reference, and
    /// pops its `count` operands. The lowest is a key that is known to be valid.
    #[inline(always)]
    fn step_element(
        &mut self,
        array: u32,
        count: u32,
        step: i32,
        length: u32,
    ) -> Result<(), ExitReason> {
        let (operands, first) = self.operands(count);
        let key = Key::valid(operands[0].tag, operands[0].word);
        match self.world_mut().heap.arrays[array].contents.get_mut(key) {
            Some(Slot { tag: Tag::Int, word, .. }) => *word = word.wrapping_add_signed(step),
            _ => return self.interpret_last(length),
        }
        self.core.set_height(first);
        Ok(())
    }

    /// Replaces the top two operands, a key and a container of any type, by the element. `is_borrowed` says that the
    /// value will be consumed without being kept, so an array need not be marked as possibly shared.
    #[inline(always)]
    fn element(&mut self, is_borrowed: bool) -> Result<(), ExitReason> {
        let (operands, first) = self.operands(2);
        let (Ok(key), Ok(array)) = (Key::of(operands[0].get()), operands[1].expect(Tag::Array))
        else {
            let done = self.in_frame(|exec| exec.element(is_borrowed));
            return self.finish_instruction(done);
        };
        let world = self.world_mut();
        let value = world.heap.arrays[array].contents.get(key);
        if !is_borrowed {
            world.heap.share(value);
        }
        world.stack[first as usize].set(value);
        self.core.set_height(first + 1);
        Ok(())
    }

    /// Executes `holder[key] = value` for native code, where `holder` is a local or a field. Anything but a valid key
    /// into an unshared array is left to the interpreter's code.
    #[inline(always)]
    fn store_element(&mut self, holder: FieldAccess) -> Result<(), ExitReason> {
        let (held, length) = match holder.local() {
            Some(local) => {
                (Some(self.world().stack[(self.core.top().base + local) as usize].get()), 3)
            }
            None => {
                let (object, site) = self.choose(holder);
                let world = self.world_mut();
                let held = match world.locate_at_site(object, site) {
                    Location::Stored(index)
                        if !world.heap.is_removed(Slot::new(Tag::Object, object)) =>
                    {
                        Some(
                            world.heap.objects[object].fields().entries[index as usize].value.get(),
                        )
                    }
                    _ => None,
                };
                (held, 4)
            }
        };
        let count = holder.pops() + 2;
        let arrays = &self.world().heap.arrays;
        match held.and_then(|held| held.expect(Tag::Array).ok()) {
            Some(array)
                if arrays[array].is_exclusive != 0
                    && Key::of(self.operands(count).0[1].get()).is_ok() =>
            {
                self.put(array, count)
            }
            _ => self.interpret_last(length),
        }
    }

    /// Replaces the top operand by its size.
    #[inline(always)]
    fn size(&mut self) -> Result<(), ExitReason> {
        let (operands, first) = self.operands(1);
        match ops::unary(&self.world().heap, Unary::Size, operands[0].get()) {
            Ok(size) => self.world_mut().stack[first as usize].set(size),
            Err(_) => return self.interpret_last(1),
        }
        Ok(())
    }

    /// Returns the object whose field `access` names, and the index among all the link words of the one with the
    /// field's name. The object is `NOTHING` if the chosen value is not an object.
    #[inline(always)]
    fn choose(&self, access: FieldAccess) -> (u32, u32) {
        let frame = self.core.top();
        let world = self.world();
        let object_in =
            |index: u32| world.stack[index as usize].expect(Tag::Object).unwrap_or(NOTHING);
        let object = match access.object() {
            Selector::Global(object) => object,
            Selector::This => object_in(frame.base),
            Selector::Operand => object_in(self.core.height() - 1),
        };
        (object, world.routes[frame.function as usize].links + access.site())
    }

    /// Has the interpreter carry out the `count` instructions before the frame's position. This is a helper's slow
    /// path.
    #[cold]
    fn interpret_last(&mut self, count: u32) -> Result<(), ExitReason> {
        self.steps(self.core.top().position - count)
    }

    /// Charges for a call of a bound field's accessor. Returns its result, or reports its error and returns `None`.
    /// `site` is the index of the link word (a table entry that the linker fills in) that holds the field's name.
    #[inline(always)]
    fn check_accessor<T>(&mut self, site: u32, outcome: Result<T, HostError>) -> Option<T> {
        if outcome.is_err() {
            let name = self.world().links[site as usize];
            return self.in_frame(|exec| exec.check_host(name, outcome));
        }
        self.charge(work::HOST_CALL);
        outcome.ok()
    }

    /// Pushes a field whose value may be kept, so an array is marked as possibly shared.
    #[inline(always)]
    fn read_shared_field(&mut self, access: FieldAccess) -> Result<(), ExitReason> {
        self.read_field(access, false)
    }

    /// Pushes a field whose value will be consumed without being kept, so an array stays unshared.
    #[inline(always)]
    fn read_borrowed_field(&mut self, access: FieldAccess) -> Result<(), ExitReason> {
        self.read_field(access, true)
    }

    /// Pushes the field that `access` names, for native code, after popping its object if that is an operand. An array
    /// is marked as possibly shared, unless `is_borrowed`. Errors are left to the interpreter's code.
    #[inline(always)]
    fn read_field(&mut self, access: FieldAccess, is_borrowed: bool) -> Result<(), ExitReason> {
        let (object, site) = self.choose(access);
        let first = self.core.height() - access.pops();
        let world = &mut self.core.registers;
        let location = world.locate_at_site(object, site);
        let entries = &world.heap.objects[object].fields().entries;
        let value = match location {
            Location::Stored(index) => entries[index as usize].value,
            Location::InStruct(index) => world.read_struct(object, index),
            Location::Absent if object != NOTHING && self.callbacks.on_unset.is_none() => {
                Slot::UNDEFINED
            }
            Location::Bound(accessor) => {
                return self.read_bound_field(object, site, first, accessor);
            }
            Location::Absent | Location::Waiting => return self.interpret_last(2),
        };
        if !is_borrowed {
            world.heap.share(value);
        }
        world.stack[first as usize] = value;
        self.core.set_height(first + 1);
        Ok(())
    }

    /// Reads an entity's field through the host's accessor with the number `accessor`, into the stack slot `first`,
    /// which becomes the top. `site` is the index of the link word with the field's name, for errors.
    #[inline(never)]
    fn read_bound_field(
        &mut self,
        entity: u32,
        site: u32,
        first: u32,
        accessor: u32,
    ) -> Result<(), ExitReason> {
        let mut hooks = HostHooks(&mut self.data, &mut self.callbacks);
        let outcome = hooks.get_field(&mut self.core.registers, entity, accessor);
        let value = self.check_accessor(site, outcome).unwrap_or_default();
        self.world_mut().stack[first as usize].set(value);
        self.core.set_height(first + 1);
        let done = self.collect_if_due();
        self.finish_instruction(done)
    }

    /// Chooses an object and stores the lowest operand in its field.
    #[inline(always)]
    fn store_field(&mut self, access: FieldAccess) -> Result<(), ExitReason> {
        let pops = access.pops() + 1;
        self.write_field(access, pops, self.operands(pops).0[0].get(), 3)
    }

    /// Chooses an object and makes its field undefined.
    #[inline(always)]
    fn clear_field(&mut self, access: FieldAccess) -> Result<(), ExitReason> {
        self.write_field(access, access.pops(), Slot::UNDEFINED, 2)
    }

    /// Writes `value` to the field that `access` names, and pops `pops` operands. If the write is an error that only
    /// the interpreter's code reports, that runs the `length` instructions of the assignment instead.
    #[inline(always)]
    fn write_field(
        &mut self,
        access: FieldAccess,
        pops: u32,
        value: Slot,
        length: u32,
    ) -> Result<(), ExitReason> {
        let (object, site) = self.choose(access);
        let first = self.core.height() - pops;
        let world = &mut self.core.registers;
        if object == NOTHING || world.heap.is_removed(Slot::new(Tag::Object, object)) {
            return self.interpret_last(length);
        }
        let name = world.links[site as usize];
        match world.locate_at_site(object, site) {
            Location::Stored(index) => world.heap.set_field(object, name, Some(index), value),
            Location::Absent if value.is_defined() => {
                world.heap.set_field(object, name, None, value)
            }
            Location::Absent => {}
            Location::InStruct(index) if world.write_struct(object, index, value) => {}
            Location::Bound(accessor) => {
                let mut hooks = HostHooks(&mut self.data, &mut self.callbacks);
                let outcome = hooks.set_field(world, object, accessor, value);
                self.check_accessor(site, outcome);
            }
            Location::InStruct(_) | Location::Waiting => return self.interpret_last(length),
        }
        self.core.set_height(first);
        let done = self.collect_if_due();
        self.finish_instruction(done)
    }

    /// Runs a builtin that the VM implements itself, with `count` arguments, and replaces `pops` slots by its result.
    #[inline(always)]
    fn intrinsic(&mut self, builtin: Builtin, count: u32, pops: u32) -> Result<(), ExitReason> {
        if self.world().is_replaced[builtin as usize] != 0 {
            return self.interpret_last(1);
        }
        let done = self.in_frame(|exec| exec.run_builtin(builtin, count, pops));
        self.finish_instruction(done)
    }

    /// Executes `endon` for native code: pops an object and an event, and makes the top frame end on that notify. Wrong
    /// types are left to the interpreter's code.
    #[inline(always)]
    fn end_on(&mut self) -> Result<(), ExitReason> {
        let (operands, first) = self.operands(2);
        let (Ok(event), Ok(object)) =
            (operands[0].expect(Tag::String), operands[1].expect(Tag::Object))
        else {
            return self.interpret_last(1);
        };
        self.core.set_height(first);
        World::end_on(&mut self.core, object, event);
        let done = self.collect_if_due();
        self.finish_instruction(done)
    }

    /// Pushes a new empty array, for native code.
    #[inline(always)]
    fn empty_array(&mut self) -> Result<(), ExitReason> {
        let done = self.in_frame(|exec| exec.empty_array());
        self.finish_instruction(done)
    }

    /// Starts a thread of the function that the module's link word with the index `import` names. With `is_method`, the
    /// call has a receiver on the stack, which becomes the thread's `self`.
    #[inline(always)]
    fn spawn(&mut self, import: u32, is_method: bool) -> Result<(), ExitReason> {
        // Only the lifter looks at the number of arguments.
        let call = Call { import: Some(import), is_method, is_thread: true, arguments: 0 };
        let done = self.in_frame(|exec| exec.call(call));
        self.finish_instruction(done.map(drop))
    }

    /// Notifies an object of an event. Both have been popped, and `count` arguments are left above the marker.
    #[inline(always)]
    fn notify_waiters(&mut self, object: u32, event: u32, count: u32) -> Result<(), ExitReason> {
        let first = self.core.height() - count;
        let work = self.deliver(object, event, first);
        self.charge(work);
        self.core.set_height(first - 1);
        self.unwind_if_marked(Ok(()))
    }

    /// Calls the host's builtin whose link word has the value `word`. Its `count` arguments are on top, in order.
    #[inline(always)]
    fn builtin(&mut self, word: u32, count: u32) -> Result<(), ExitReason> {
        let base = self.core.height() - count - 1;
        let done = self.call_builtin(HostCall { builtin: word - BUILTIN, base });
        self.unwind_if_marked(done)
    }

    /// Calls the host's method whose link word has the value `word`. The receiver and `count` arguments are on top, in
    /// order.
    #[inline(always)]
    fn method(&mut self, word: u32, count: u32) -> Result<(), ExitReason> {
        let (operands, base) = self.operands(count + 1);
        let Err(kind) = self.world().heap.require_entity(operands[0]) else {
            return self.builtin(word, count);
        };
        self.fail_method(word - BUILTIN, base, kind)
    }

    /// Reports that the receiver of the method `builtin`, in the stack slot `base`, is not a live entity. The call's
    /// result is undefined.
    #[cold]
    #[inline(never)]
    fn fail_method(&mut self, builtin: u32, base: u32, kind: FaultKind) -> Result<(), ExitReason> {
        let receiver = self.world().stack[base as usize];
        let done = self.in_frame(|exec| exec.fail_method_call(builtin, receiver, base, kind));
        self.unwind_if_marked(done)
    }

    /// Finishes an instruction that may have ended frames of the running thread.
    #[inline(always)]
    fn unwind_if_marked(&mut self, done: Done) -> Result<(), ExitReason> {
        match done {
            Ok(()) if self.world().threads.is_marked() => {
                self.handle_native_request(Request::Unwind)
            }
            Ok(()) => Ok(()),
            Err(request) => self.handle_native_request(request),
        }
    }
}
