//! Tells the host which objects each instance holds.
//!
//! Slots copy handles without counting. An instance retains an object once, when the host first
//! gives it one, and releases it when a sweep of its slots no longer finds it.

use hashbrown::HashSet;
use scriptlift_runtime::in_host_float_mode;

use super::{Script, State};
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
    objects: HashSet<Object>,
    /// The slots that the last sweep looked at.
    last_sweep: usize,
}

impl<H> State<H> {
    /// Notes a value that the host has just put where a sweep will find it.
    #[inline]
    pub(crate) fn hold(&mut self, script: usize, value: &Value) {
        let (Value::Object(Some(object)), Some(counting)) = (value, &mut self.counting) else {
            return;
        };
        let held = &mut self.scripts[script].held;
        if held.objects.insert(*object) {
            in_host_float_mode(|| (counting.retain)(&mut self.data, *object));
            // A long run would otherwise gather every object that it was ever given.
            if held.objects.len() > 2 * held.last_sweep + MIN_ALLOWANCE {
                self.release_unheld(script);
            }
        }
    }

    /// Releases the objects that an instance no longer has. The machine must be exact.
    #[inline]
    pub(crate) fn release_unheld(&mut self, script: usize) {
        if !self.scripts[script].held.objects.is_empty() {
            self.sweep(script);
        }
    }

    /// Puts other instances, or none, in place of all. Their objects are retained before any is released.
    pub(super) fn replace_scripts(&mut self, scripts: Vec<Script>) {
        let replaced = std::mem::replace(&mut self.scripts, scripts);
        if self.counting.is_none() {
            return;
        }
        for script in 0..self.scripts.len() {
            let (objects, last_sweep) = self.objects_in(script);
            self.count(objects.iter().copied(), |counting| &mut counting.retain);
            self.scripts[script].held = Held { objects, last_sweep };
        }
        replaced
            .into_iter()
            .for_each(|script| self.count(script.held.objects, |counting| &mut counting.release));
    }

    /// The objects that an instance has, and the number of places that were searched for them.
    fn objects_in(&self, script: usize) -> (HashSet<Object>, usize) {
        let slots =
            self.live_slots(script).map(|slot| slot.object().filter(|_| slot.ty == Type::Object));
        let queued = self.scripts[script].queue.iter().flat_map(|(_, values)| values);
        let queued =
            queued.map(|value| if let Value::Object(object) = value { *object } else { None });
        let mut looked_at = 0;
        let objects = slots.chain(queued).inspect(|_| looked_at += 1).flatten().collect();
        (objects, looked_at)
    }

    fn sweep(&mut self, script: usize) {
        let (live, looked_at) = self.objects_in(script);
        let held = &mut self.scripts[script].held;
        held.last_sweep = looked_at;
        let gone: Vec<_> = held.objects.extract_if(|object| !live.contains(object)).collect();
        self.count(gone, |counting| &mut counting.release);
    }

    fn count(
        &mut self,
        objects: impl IntoIterator<Item = Object>,
        callback: fn(&mut Counting<H>) -> &mut Box<CountFn<H>>,
    ) {
        let mut objects = Vec::from_iter(objects);
        // A hash's order would differ from run to run.
        objects.sort_unstable();
        if let Some(counting) = &mut self.counting {
            for object in objects {
                in_host_float_mode(|| callback(counting)(&mut self.data, object));
            }
        }
    }
}
