//! Tells the host which objects each instance holds.
//!
//! Slots copy handles without counting. An instance retains an object once, when the host first
//! gives it one, and releases it when a sweep of its slots no longer finds it.

use hashbrown::HashMap;
use scriptlift_runtime::{ExecutionState, in_host_float_mode};

use super::table::Scripts;
use super::{Registers, Script, State};
use crate::slot::Type;
use crate::{Object, Value};

/// The objects that an instance may gather between two sweeps, at least.
const MIN_ALLOWANCE: usize = 64;

type CountFn<H> = dyn FnMut(&mut H, Object) + Send;

pub(crate) struct Counting<H> {
    pub(crate) retain: Box<CountFn<H>>,
    pub(crate) release: Box<CountFn<H>>,
}

/// The objects that one instance has retained.
#[derive(Default)]
pub(super) struct Held {
    /// A sweep sets the flag of each that it finds, and then clears it.
    objects: HashMap<Object, bool>,
    /// The slots that the last sweep looked at.
    last_sweep: usize,
}

impl Held {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.objects.is_empty()
    }
}

impl<H> State<H> {
    /// Notes a value that the host has just put where a sweep will find it.
    #[inline]
    pub(crate) fn hold(&mut self, script: usize, value: &Value) {
        let (Value::Object(Some(object)), Some(counting)) = (value, &mut self.counting) else {
            return;
        };
        let held = &mut self.scripts[script].held;
        if held.objects.insert(*object, false).is_none() {
            in_host_float_mode(|| (counting.retain)(&mut self.data, *object));
            self.sweep_if_due(script);
        }
    }

    /// Keeps a long run from gathering every object that it was ever given.
    pub(super) fn sweep_if_due(&mut self, script: usize) {
        let held = &self.scripts[script].held;
        if held.objects.len() <= 2 * held.last_sweep + MIN_ALLOWANCE {
            return;
        }
        if self.core.is_in_leaf() {
            // The sweep stays due until native code has left.
            self.core.invalidate_native_frames();
        } else {
            self.sweep(script);
        }
    }

    /// Releases the objects that an instance no longer has. The machine must be exact.
    #[inline]
    pub(crate) fn release_unheld(&mut self, script: usize) {
        if !self.scripts[script].held.is_empty() {
            self.sweep(script);
        }
    }

    /// Puts other instances in place of all. Their objects are retained before any is released.
    pub(super) fn replace_scripts(&mut self, scripts: Scripts) {
        let mut replaced = std::mem::replace(&mut self.scripts, scripts);
        let Some(counting) = &mut self.counting else { return };
        for place in 0..self.scripts.len() {
            let script = &mut self.scripts[place];
            let mut held = Held::default();
            for object in objects_in(script, &self.core) {
                held.last_sweep += 1;
                held.objects.extend(object.map(|object| (object, false)));
            }
            self.counted.extend(held.objects.keys());
            count(&mut self.counted, &mut self.data, &mut counting.retain);
            script.held = held;
        }
        release_all(&mut replaced, &mut self.data, counting);
    }

    /// Releases the objects of every instance, since the machine is going.
    pub(super) fn release_all(&mut self) {
        if let Some(counting) = &mut self.counting {
            release_all(&mut self.scripts, &mut self.data, counting);
        }
    }

    fn sweep(&mut self, place: usize) {
        let script = &mut self.scripts[place];
        let mut objects = std::mem::take(&mut script.held.objects);
        let mut looked_at = 0;
        for object in objects_in(script, &self.core) {
            looked_at += 1;
            if let Some(is_found) = object.and_then(|object| objects.get_mut(&object)) {
                *is_found = true;
            }
        }
        let gone = objects.extract_if(|_, is_found| !std::mem::take(is_found));
        self.counted.extend(gone.map(|(object, _)| object));
        script.held = Held { objects, last_sweep: looked_at };
        if let Some(counting) = &mut self.counting {
            count(&mut self.counted, &mut self.data, &mut counting.release);
        }
    }
}

/// What each place holds in which an instance can have an object.
fn objects_in<'a>(
    script: &'a Script,
    thread: &ExecutionState<Registers>,
) -> impl Iterator<Item = Option<Object>> + use<'a> {
    let slots =
        script.live_slots(thread).map(|slot| slot.object().filter(|_| slot.ty == Type::Object));
    let queued = script.queue.iter().flat_map(|(_, values)| values);
    slots.chain(queued.map(|value| if let Value::Object(object) = value { *object } else { None }))
}

fn release_all<H>(scripts: &mut Scripts, data: &mut H, counting: &mut Counting<H>) {
    for place in 0..scripts.len() {
        let mut objects = scripts[place].held.objects.drain().map(|(object, _)| object).collect();
        count(&mut objects, data, &mut counting.release);
    }
}

/// Gives each of `objects` to a callback, and empties the list.
fn count<H>(objects: &mut Vec<Object>, data: &mut H, callback: &mut Box<CountFn<H>>) {
    // A hash's order would differ from run to run.
    objects.sort_unstable();
    for object in objects.drain(..) {
        in_host_float_mode(|| callback(data, object));
    }
}
