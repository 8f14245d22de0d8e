//! Tells the host which objects each instance holds.
//!
//! Slots copy handles without counting. An instance retains an object once, when the host first
//! gives it one, and releases it when a sweep of its slots no longer finds it.

use hashbrown::HashMap;
use scriptlift_runtime::{ExecutionState, in_host_float_mode};

use super::table::InstanceTable;
use super::{InstanceData, State};
use crate::registers::Registers;
use crate::slot::Type;
use crate::{Object, Value};

/// The minimum number of objects that an instance may hold before a sweep is due in the middle of a run.
const MIN_ALLOWANCE: usize = 64;

type CountFn<H> = dyn FnMut(&mut H, Object) + Send;

/// The host's callbacks for counting references to its objects.
pub(crate) struct Counting<H> {
    pub(crate) retain: Box<CountFn<H>>,
    pub(crate) release: Box<CountFn<H>>,
}

/// The objects that one instance has retained.
#[derive(Default)]
pub(super) struct Held {
    /// The retained objects, each with a mark. A sweep sets the mark of each object that it finds, and then clears it.
    objects: HashMap<Object, bool>,
    /// The number of slots that the last sweep scanned.
    last_sweep: usize,
}

impl Held {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }
}

impl<H> State<H> {
    /// Retains the object in `value`, if there is one that the instance at `index` does not hold yet. The value must
    /// already be stored in one of the instance's slots, globals or queued events, or the next scan of those would
    /// release it.
    #[inline]
    pub(crate) fn hold(&mut self, index: usize, value: &Value) {
        let (Value::Object(Some(object)), Some(counting)) = (value, &mut self.counting) else {
            return;
        };
        let held = &mut self.instances[index].held;
        if held.objects.insert(*object, false).is_none() {
            in_host_float_mode(|| (counting.retain)(&mut self.data, *object));
            self.sweep_if_due(index);
        }
    }

    /// Scans the slots of the instance at `index`, and releases the objects that it no longer refers to, if it has
    /// retained many more objects than the last scan looked at slots. That keeps a long run from retaining every object
    /// that it was ever given. During a leaf (a host function for which native code keeps state in registers), the scan
    /// is deferred.
    pub(super) fn sweep_if_due(&mut self, index: usize) {
        let held = &self.instances[index].held;
        if held.objects.len() <= 2 * held.last_sweep + MIN_ALLOWANCE {
            return;
        }
        if self.core.is_in_leaf() {
            // The sweep stays due until native code has exited.
            self.core.invalidate_native_frames();
        } else {
            self.sweep(index);
        }
    }

    /// Releases the objects that the instance at `index` no longer refers to. Native code must have written its state
    /// to memory.
    #[inline]
    pub(crate) fn release_unheld(&mut self, index: usize) {
        if !self.instances[index].held.is_empty() {
            self.sweep(index);
        }
    }

    /// Replaces the table of instances. The new instances' objects are retained before any old one is released.
    pub(super) fn replace_instances(&mut self, instances: InstanceTable) {
        let mut replaced = std::mem::replace(&mut self.instances, instances);
        let Some(counting) = &mut self.counting else { return };
        for index in 0..self.instances.len() {
            let instance_data = &mut self.instances[index];
            let mut held = Held::default();
            for object in objects_in(instance_data, &self.core) {
                held.last_sweep += 1;
                if let Some(object) = object {
                    held.objects.insert(object, false);
                }
            }
            self.counted.extend(held.objects.keys());
            count(&mut self.counted, &mut self.data, &mut counting.retain);
            instance_data.held = held;
        }
        release_all(&mut replaced, &mut self.data, counting);
    }

    /// Releases the objects of every instance, because the machine is being dropped.
    pub(super) fn release_all(&mut self) {
        if let Some(counting) = &mut self.counting {
            release_all(&mut self.instances, &mut self.data, counting);
        }
    }

    /// Scans the instance at `index`, and releases each retained object that it no longer refers to.
    fn sweep(&mut self, index: usize) {
        let instance_data = &mut self.instances[index];
        let mut objects = std::mem::take(&mut instance_data.held.objects);
        let mut looked_at = 0;
        for object in objects_in(instance_data, &self.core) {
            looked_at += 1;
            if let Some(is_found) = object.and_then(|object| objects.get_mut(&object)) {
                *is_found = true;
            }
        }
        let gone = objects.extract_if(|_, is_found| !std::mem::take(is_found));
        self.counted.extend(gone.map(|(object, _)| object));
        instance_data.held = Held { objects, last_sweep: looked_at };
        if let Some(counting) = &mut self.counting {
            count(&mut self.counted, &mut self.data, &mut counting.release);
        }
    }
}

/// Returns one item for each of an instance's slots, globals and queued values: the object that it holds, if any.
fn objects_in<'a>(
    instance_data: &'a InstanceData,
    execution: &ExecutionState<Registers>,
) -> impl Iterator<Item = Option<Object>> + use<'a> {
    let slots = instance_data
        .live_slots(execution)
        .map(|slot| if slot.ty == Type::Object { slot.object() } else { None });
    let queued = instance_data.queue.iter().flat_map(|(_, values)| values);
    slots.chain(queued.map(|value| if let Value::Object(object) = value { *object } else { None }))
}

/// Calls the host's `release` callback for every object that any of `instances` has retained, and forgets those
/// objects.
fn release_all<H>(instances: &mut InstanceTable, data: &mut H, counting: &mut Counting<H>) {
    for index in 0..instances.len() {
        let mut objects = instances[index].held.objects.drain().map(|(object, _)| object).collect();
        count(&mut objects, data, &mut counting.release);
    }
}

/// Passes each of `objects` to `callback` in ascending order, and empties the list.
fn count<H>(objects: &mut Vec<Object>, data: &mut H, callback: &mut Box<CountFn<H>>) {
    // A hash table's order would differ from run to run.
    objects.sort_unstable();
    for object in objects.drain(..) {
        in_host_float_mode(|| callback(data, object));
    }
}
