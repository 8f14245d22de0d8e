//! The memory that stands for one of the host's structs in a replay.

use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::rc::Rc;

use scriptlift_runtime::Text;

/// The memory that replaces one of the host's structs in a replay. It has the words that scripts can use, consecutively
/// and in their original order. Clones share the words.
#[derive(Clone)]
pub struct StructMemory {
    pub(super) words: Rc<[Cell<u32>]>,
    /// The name of each word, for the report of a difference.
    pub(super) names: Rc<[Text]>,
}

impl StructMemory {
    /// Creates a struct with a word of 0 for each name.
    pub(super) fn new(names: Rc<[Text]>) -> Self {
        Self { words: vec![Cell::new(0); names.len()].into(), names }
    }

    /// Returns the address of the first word. The words may be read and written through it while any clone lives.
    pub fn pointer(&self) -> NonNull<c_void> {
        NonNull::from(&*self.words).cast()
    }
}
