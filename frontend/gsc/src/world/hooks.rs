//! The interface through which an instruction reaches the host's callbacks.

use scriptlift_common::recording::Recorder;
use scriptlift_runtime::{HostError, Recovery, Text};

use super::World;
use crate::Fault;
use crate::slot::Slot;

/// The host's callbacks, with the type of its data erased so that the interpreter need not be generic.
pub(crate) trait Hooks {
    /// Returns whether the host has an error listener or an error policy. If not, errors are only counted.
    fn listens(&self) -> bool;
    /// Tells the host's listener, if there is one, of an error.
    fn error(&mut self, recorder: &Recorder, fault: &Fault);
    /// Asks the host's error policy how the running thread should recover from an error.
    fn recovery(&mut self, recorder: &Recorder, fault: Fault) -> Recovery;
    /// Reports an error that kills the running thread.
    fn fatal(&mut self, recorder: &Recorder, fault: Fault);
    /// Passes the output of `print` or `println` to the host, if it has a callback for that.
    fn print(&mut self, recorder: &Recorder, text: &[u8]);
    /// Asks the host for the value of the dvar (a named setting of the game) whose name has this hash. Returns `None`
    /// if the host has no value for it.
    fn dvar(&mut self, recorder: &Recorder, name: u32) -> Option<Text>;
    /// Reads an entity's field through the accessor of this number.
    fn get_field(
        &mut self,
        world: &mut World,
        entity: u32,
        accessor: u32,
    ) -> Result<Slot, HostError>;
    /// Writes an entity's field through the accessor of this number.
    fn set_field(
        &mut self,
        world: &World,
        entity: u32,
        accessor: u32,
        value: Slot,
    ) -> Result<(), HostError>;
    /// Asks the host for the value of an entity's field that has never been set. Returns `None` if it has no callback
    /// for that. `entity` is the entity's index in the heap, and `name` is the string handle of the field's name.
    fn unset_field(
        &mut self,
        world: &mut World,
        entity: u32,
        name: u32,
    ) -> Option<Result<Slot, HostError>>;
}
