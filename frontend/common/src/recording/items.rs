//! Reads the items of a recorded action or answer, as typed values.

use std::rc::Rc;

use scriptlift_runtime::HostError;
use smallvec::SmallVec;

use super::player::{Stop, stop};
use super::{Item, OwnedItem};
use crate::host::FaultKinds;

/// The items of an event that have not been taken yet, with the replay's own handles.
///
/// Taking an item that is not of the expected kind ends the replay, since the recording is then damaged.
pub struct Items(pub(super) smallvec::IntoIter<[OwnedItem; 6]>);

impl Items {
    pub(super) fn new(items: SmallVec<[OwnedItem; 6]>) -> Self {
        Self(items.into_iter())
    }

    /// Ends the replay, because no machine could have recorded this event.
    pub fn impossible(&self) -> ! {
        stop(Stop::Impossible)
    }

    /// Unwraps a value that is `None` only if the recording is damaged, in which case the replay ends.
    pub fn possible<T>(&self, value: Option<T>) -> T {
        value.unwrap_or_else(|| self.impossible())
    }

    /// Returns whether all items have been taken.
    pub fn is_empty(&self) -> bool {
        self.0.len() == 0
    }

    /// Takes the next item, of any kind.
    #[inline]
    pub fn item(&mut self) -> OwnedItem {
        let item = self.0.next();
        self.possible(item)
    }

    /// Takes the next item if it equals `item`, and returns whether it did.
    #[inline]
    fn skip(&mut self, item: &OwnedItem) -> bool {
        let is_next = self.0.as_slice().first() == Some(item);
        if is_next {
            self.0.next();
        }
        is_next
    }

    /// Takes an integer that fits `T`.
    #[inline]
    pub fn int<T: TryFrom<i64>>(&mut self) -> T {
        let Item::Int(int) = self.item() else { self.impossible() };
        self.possible(int.try_into().ok())
    }

    /// Takes an integer of 64 bits.
    pub fn bits(&mut self) -> u64 {
        self.int::<i64>() as u64
    }

    /// Takes a truth value.
    pub fn flag(&mut self) -> bool {
        self.int::<u8>() != 0
    }

    /// Takes an index, and returns that element of `choices`.
    pub fn choice<T: Clone>(&mut self, choices: &[T]) -> T {
        let index: usize = self.int();
        self.possible(choices.get(index).cloned())
    }

    /// Takes a float.
    pub fn float(&mut self) -> f32 {
        let Item::Float(bits) = self.item() else { self.impossible() };
        f32::from_bits(bits)
    }

    /// Takes a text of any kind.
    #[inline]
    pub fn text(&mut self) -> Rc<[u8]> {
        let Item::Text(_, text) = self.item() else { self.impossible() };
        text
    }

    /// Takes a symbol's number.
    #[inline]
    pub fn symbol(&mut self) -> u32 {
        let Item::Symbol(symbol) = self.item() else { self.impossible() };
        symbol
    }

    /// Takes the bits of a handle to an object.
    #[inline]
    pub fn object(&mut self) -> u64 {
        let Item::Object(bits) = self.item() else { self.impossible() };
        bits
    }

    /// Takes an [`Item::Nothing`] and returns `None` if that is next. Otherwise calls `take`.
    #[inline]
    pub fn optional<T>(&mut self, take: impl FnOnce(&mut Self) -> T) -> Option<T> {
        if self.skip(&Item::Nothing) { None } else { Some(take(self)) }
    }

    /// Calls `take` until no item is left, and returns its results.
    pub fn rest<T>(&mut self, mut take: impl FnMut(&mut Self) -> T) -> Vec<T> {
        let mut values = Vec::new();
        while !self.is_empty() {
            values.push(take(self));
        }
        values
    }

    /// Takes and returns the host's error if the recorded callback failed. Otherwise takes nothing.
    #[inline]
    pub fn host_error(&mut self) -> Result<(), HostError> {
        if self.skip(&Item::Failure) { Err(self.message()) } else { Ok(()) }
    }

    /// Takes and returns the [failure](super::Failed) if the recorded host function failed. Otherwise takes nothing.
    /// `F` is the VM's type of failure.
    #[inline]
    pub fn failure<K: FaultKinds, F: From<K> + From<HostError>>(&mut self) -> Result<(), F> {
        if !self.skip(&Item::Failure) {
            return Ok(());
        }
        let name = self.text();
        if let Some(error) = self.optional(Self::message) {
            return Err(error.into());
        }
        let kind = K::OF_HOST_CALLS.iter().find(|kind| kind.to_string().as_bytes() == &name[..]);
        Err((*self.possible(kind)).into())
    }

    /// Takes a text, and returns a host's error that has it as its message.
    fn message(&mut self) -> HostError {
        HostError::new(String::from_utf8_lossy(&self.text()))
    }
}
