//! Making, searching and rearranging arrays.

use super::distinct::Distinct;
use super::{Invocation, Outcome};
use crate::heap::{Contents, ENTRY_BYTES, Heap, Key};
use crate::slot::{Slot, Tag};
use crate::{FaultKind, guesses, ops, work};

/// The most elements that can have consecutive int keys from 0.
const MAX_NUMBERED: usize = *Key::INTS.end() as usize + 1;

/// Implements `getfirstarraykey`: returns an array's oldest key, or undefined if it is empty.
#[inline]
pub(super) fn first_key(call: &mut Invocation<'_, '_>) -> Outcome {
    let array = call.array(0)?;
    Ok(call.heap().arrays[array].contents.key_after(None).map_or(Slot::UNDEFINED, Key::value))
}

/// Implements `getnextarraykey`: returns the key that was inserted after the given one, or undefined if that is the
/// newest or is absent.
#[inline]
pub(super) fn next_key(call: &mut Invocation<'_, '_>) -> Outcome {
    let array = call.array(0)?;
    let key = call.key(1)?;
    let contents = &call.heap().arrays[array].contents;
    let next = contents.get(key).is_defined().then(|| contents.key_after(Some(key)));
    Ok(next.flatten().map_or(Slot::UNDEFINED, Key::value))
}

/// Implements `array`: returns a new array of the arguments that are defined, with keys from 0.
pub(super) fn of_arguments(call: &mut Invocation<'_, '_>) -> Outcome {
    let values = call.all();
    call.add_work(values.len());
    Ok(call.heap().list(values))
}

/// Implements `getarraykeys`, which lists the keys newest first.
pub(super) fn keys(call: &mut Invocation<'_, '_>) -> Outcome {
    let entries = entries(call, 0)?;
    require_numberable(call, entries.len())?;
    Ok(call.heap().list(entries.into_iter().rev().map(|(key, _)| key.value())))
}

/// Implements `arraycopy`: returns a shallow copy of an array.
pub(super) fn copy(call: &mut Invocation<'_, '_>) -> Outcome {
    let array = call.array(0)?;
    let heap = call.heap();
    let copy = guesses::copy_of(heap, array);
    call.add_work(copy.work());
    Ok(call.heap().new_array(copy))
}

/// Returns the keys and values of the array argument at `index`, and charges for making another array of them.
fn entries(call: &mut Invocation<'_, '_>, index: u32) -> Result<Vec<(Key, Slot)>, FaultKind> {
    let array = call.array(index)?;
    let contents = &call.exec.world().heap.arrays[array].contents;
    call.add_work(
        contents.size as usize * if contents.is_packed() { 4 } else { 2 * work::ELEMENT },
    );
    Ok(contents.entries().collect())
}

/// Fails if an array of so many elements could not have consecutive int keys.
fn require_numberable(call: &Invocation<'_, '_>, elements: usize) -> Result<(), FaultKind> {
    if elements > MAX_NUMBERED {
        return Err(call.refuse(0, FaultKind::Range, "would need a key past 8,388,607"));
    }
    Ok(())
}

/// Returns a value as searches compare it, where a removed entity counts as undefined.
fn plain(heap: &Heap, value: Slot) -> Slot {
    if heap.is_removed(value) { Slot::UNDEFINED } else { value }
}

/// Returns whether two values are equal under the scripts' `==`, with a removed entity counting as undefined. Values
/// that cannot be compared are unequal.
fn matches(heap: &Heap, a: Slot, b: Slot) -> bool {
    ops::equal(plain(heap, a), plain(heap, b)) == Ok(true)
}

/// Implements `isinarray`: returns whether any element of the first argument equals the second.
pub(super) fn contains(call: &mut Invocation<'_, '_>) -> Outcome {
    let array = call.array(0)?;
    let sought = call.required(1)?;
    let heap = &call.exec.world().heap;
    call.add_work(heap.arrays[array].contents.work());
    let mut values = heap.arrays[array].contents.values().filter(|value| value.is_defined());
    Ok(values.any(|value| matches(heap, value, sought)).into())
}

/// Builds an array's contents from keys and values. Int keys are renumbered from 0, unless `keeps_keys` is set.
fn rebuilt(entries: Vec<(Key, Slot)>, keeps_keys: bool) -> Contents {
    let mut indices = (0..).map(Key::index);
    let renumber = |(key, value): (Key, Slot)| {
        if keeps_keys || key.value().tag == Tag::String {
            (key, value)
        } else {
            (indices.next().unwrap_or(key), value)
        }
    };
    entries.into_iter().map(renumber).collect()
}

/// Removes in place the elements of the first argument for which `is_unwanted` holds. The third argument says whether
/// the others keep their keys.
fn remove(
    call: &mut Invocation<'_, '_>,
    is_unwanted: impl Fn(&Heap, Key, Slot) -> bool,
) -> Outcome {
    let array = call.array(0)?;
    let keeps_keys = call.int_or(2, 0)? != 0;
    let entries = entries(call, 0)?;
    require_numberable(call, entries.len())?;
    let heap = call.heap();
    let (unwanted, kept): (Vec<_>, _) =
        entries.into_iter().partition(|&(key, value)| is_unwanted(heap, key, value));
    for (_, value) in unwanted {
        heap.release(value);
    }
    heap.arrays[array].contents = rebuilt(kept, keeps_keys);
    Ok(Slot::UNDEFINED)
}

/// Implements `arrayremovevalue`: removes in place every element that equals the second argument.
pub(super) fn remove_value(call: &mut Invocation<'_, '_>) -> Outcome {
    let sought = call.required(1)?;
    remove(call, |heap, _, value| matches(heap, value, sought))
}

/// Implements `arrayremoveindex`: removes in place the element whose key is the second argument. The other int keys are
/// renumbered from 0, unless the third argument is true.
pub(super) fn remove_index(call: &mut Invocation<'_, '_>) -> Outcome {
    let array = call.array(0)?;
    let unwanted = call.key(1)?;
    let keeps_keys = call.int_or(2, 0)? != 0;
    let heap = call.heap();
    let contents = &mut heap.arrays[array].contents;
    if keeps_keys {
        heap.put(array, unwanted, Slot::UNDEFINED);
    } else if !contents.is_packed() {
        return remove(call, |_, key, _| key == unwanted);
    } else if let Ok(index) = unwanted.value().expect(Tag::Int)
        && index < contents.size
    {
        let moved = contents.size - index;
        let removed = contents.remove_packed(index);
        heap.release(removed);
        call.add_work(work::of_moved_slots(moved as usize));
    }
    Ok(Slot::UNDEFINED)
}

/// Implements `arrayinsert(array, value, index)`: inserts in place, with the index clamped to the array's bounds. All
/// keys are renumbered from 0.
pub(super) fn insert(call: &mut Invocation<'_, '_>) -> Outcome {
    let array = call.array(0)?;
    let value = call.get(1);
    let index = call.int(2)?.max(0) as u32;
    let contents = &call.heap().arrays[array].contents;
    let size = contents.size;
    let is_packed = contents.is_packed();
    if !value.is_defined() {
        return Err(call.refuse(1, FaultKind::Type, "must not be undefined"));
    }
    require_numberable(call, size as usize + 1)?;
    if !is_packed {
        let values = entries(call, 0)?.into_iter().map(|(_, value)| value);
        call.heap().arrays[array].contents = values.collect();
    }
    let index = index.min(size);
    let heap = call.heap();
    heap.hold(value);
    heap.charge(ENTRY_BYTES);
    heap.arrays[array].contents.insert_packed(index, value);
    call.add_work(work::of_moved_slots((size - index) as usize));
    Ok(Slot::UNDEFINED)
}

/// Implements `arraycombine`. Its arguments are two arrays, whether duplicates are allowed, and whether keys are kept.
pub(super) fn combine(call: &mut Invocation<'_, '_>) -> Outcome {
    let mut taken = entries(call, 0)?;
    let more = entries(call, 1)?;
    let allows_duplicates = call.int(2)? != 0;
    let keeps_keys = call.int(3)? != 0;
    if allows_duplicates {
        taken.extend(more);
    } else {
        call.add_work((taken.len() + more.len()) * 3 * work::ELEMENT);
        let heap = &*call.heap();
        let mut distinct = Distinct::default();
        for &(_, value) in &taken {
            distinct.add(plain(heap, value));
        }
        for (key, value) in more {
            if !distinct.contains(plain(heap, value)) {
                distinct.add(plain(heap, value));
                taken.push((key, value));
            }
        }
    }
    require_numberable(call, taken.len())?;
    let contents = rebuilt(taken, keeps_keys);
    let heap = call.heap();
    for value in contents.values() {
        heap.hold(value);
    }
    Ok(heap.new_array(contents))
}
