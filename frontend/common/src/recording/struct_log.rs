//! Finds out what the host has written to its own structs, without searching them.
//!
//! While a machine records, scripts use the words of a struct only through the machine, which keeps a *shadow* of
//! each: the value that a replay will have there. If a script reads another value, the host has written that since it
//! last had control, and the replay writes it at that earlier moment. A word that no script reads costs nothing.
//!
//! A struct is identified by its *owner*, which is the index of its object in the VM's table. Its words are numbered in
//! order of address, as *slots*, so a recording holds no address and no offset.

use std::sync::Arc;

use hashbrown::HashMap;

/// The recorder's copy of one word of a host's struct, with the value that a replay will have there.
#[derive(Clone, Copy, Default)]
struct ShadowWord {
    value: u32,
    /// Whether a script has written the word since the last event.
    is_written: bool,
}

/// The recorder's copy of one of the host's structs.
struct Shadow {
    address: usize,
    /// The offset of each slot, in ascending order.
    offsets: Arc<[u32]>,
    /// The words, each at the [index](Self::index) for its offset, so that reading an unchanged word needs no search.
    words: Box<[ShadowWord]>,
    /// The objects that are attached to the struct. They share this shadow, and one struct in a replay.
    owners: Vec<u32>,
}

impl Shadow {
    /// Returns the index in `words` of the word at a byte offset.
    #[inline(always)]
    fn index(offset: u32) -> usize {
        offset as usize / size_of::<u32>()
    }

    /// Returns the number by which a recording names the word at a byte offset, which is that offset's index in
    /// `offsets`. Panics if it is not among them.
    fn slot(&self, offset: u32) -> usize {
        self.offsets.binary_search(&offset).expect("the struct has a word there")
    }
}

/// The *shadows* of the host's structs: copies of the values that a replay will have in them. A script that reads
/// another value has found a write by the host.
///
/// A struct's *owner* is the index of its object in the VM's table. A word's *slot* is its number in order of address.
#[derive(Default)]
pub struct StructLog {
    shadows: Vec<Shadow>,
    /// The indices in `shadows` to which no object is attached, and can be reused.
    unused: Vec<usize>,
    /// For each script object, by its index, the index in `shadows` of its struct's copy.
    of_owner: Vec<Option<usize>>,
    /// For each address, the index of the latest shadow of a struct there.
    at_address: HashMap<usize, usize>,
    /// The shadow's index and the offset of each word that scripts have written since the last event.
    written: Vec<(usize, u32)>,
}

impl StructLog {
    /// Attaches the script object with the index `owner` to the host's struct that has words at these ascending byte
    /// offsets from `address`. Returns the index of another object that is attached to that struct, if there is one.
    /// Otherwise the recorder's copy of the struct is new, and all its words are 0.
    pub(super) fn attach(
        &mut self,
        owner: u32,
        address: usize,
        offsets: Arc<[u32]>,
    ) -> Option<u32> {
        self.detach(owner);
        let known = self.at_address.get(&address).copied();
        let shadow_index =
            match known.filter(|&shadow_index| self.shadows[shadow_index].offsets == offsets) {
                Some(shadow_index) => shadow_index,
                None => self.add_shadow(address, offsets),
            };
        let other_owner = self.shadows[shadow_index].owners.first().copied();
        self.shadows[shadow_index].owners.push(owner);
        if self.of_owner.len() <= owner as usize {
            self.of_owner.resize(owner as usize + 1, None);
        }
        self.of_owner[owner as usize] = Some(shadow_index);
        other_owner
    }

    /// Adds a zeroed copy of the host's struct at `address`, whose words are at the ascending byte `offsets`. Returns
    /// its index in `shadows`. No object is attached to it yet.
    fn add_shadow(&mut self, address: usize, offsets: Arc<[u32]>) -> usize {
        let length = offsets.last().map_or(0, |&last| Shadow::index(last) + 1);
        let words = vec![ShadowWord::default(); length].into();
        let shadow = Shadow { address, offsets, words, owners: Vec::new() };
        let shadow_index = self.unused.pop().unwrap_or(self.shadows.len());
        match self.shadows.get_mut(shadow_index) {
            Some(unused) => *unused = shadow,
            None => self.shadows.push(shadow),
        }
        self.at_address.insert(address, shadow_index);
        shadow_index
    }

    /// Detaches the object with the index `owner` from its struct, if it has one. The recorder's copy of a struct is
    /// freed for reuse once no object is attached to it.
    fn detach(&mut self, owner: u32) {
        let Some(shadow_index) = self.of_owner.get_mut(owner as usize).and_then(Option::take)
        else {
            return;
        };
        let shadow = &mut self.shadows[shadow_index];
        shadow.owners.retain(|&other| other != owner);
        if shadow.owners.is_empty() {
            if self.at_address.get(&shadow.address) == Some(&shadow_index) {
                self.at_address.remove(&shadow.address);
            }
            self.unused.push(shadow_index);
        }
    }

    /// Finds the word at `address` in the struct that is attached to the object with the index `owner`. Returns the
    /// index of the struct's copy in `shadows`, and the word's byte offset.
    #[inline(always)]
    fn locate(&self, owner: u32, address: usize) -> (usize, u32) {
        let shadow_index = self.of_owner[owner as usize].expect("the struct has been attached");
        (shadow_index, (address - self.shadows[shadow_index].address) as u32)
    }

    /// Notes that a script has read `value` at `address`, in the struct that is attached to the object with the index
    /// `owner`. If the recorder's copy had another value, the host has changed the word, and this returns the word's
    /// number in order of address.
    #[inline(always)]
    pub(super) fn read(&mut self, owner: u32, address: usize, value: u32) -> Option<usize> {
        let (shadow_index, offset) = self.locate(owner, address);
        let shadow = &mut self.shadows[shadow_index];
        let old = std::mem::replace(&mut shadow.words[Shadow::index(offset)].value, value);
        (old != value).then(|| shadow.slot(offset))
    }

    /// Notes that a script has written `value` at `address`, in the struct that is attached to the object with the
    /// index `owner`. The write is logged before the next event.
    pub(super) fn write(&mut self, owner: u32, address: usize, value: u32) {
        let (shadow_index, offset) = self.locate(owner, address);
        let word = &mut self.shadows[shadow_index].words[Shadow::index(offset)];
        if !word.is_written {
            self.written.push((shadow_index, offset));
        }
        *word = ShadowWord { value, is_written: true };
    }

    /// Returns whether scripts have written any word since the last event.
    #[inline(always)]
    pub(super) fn has_written(&self) -> bool {
        !self.written.is_empty()
    }

    /// Removes one word from the list of those that scripts have written. Returns the index of an object that is
    /// attached to its struct, the word's number in order of address, and its value. Returns `None` if the list is
    /// empty.
    pub(super) fn take_written(&mut self) -> Option<(u32, usize, u32)> {
        let (shadow_index, offset) = self.written.pop()?;
        let shadow = &mut self.shadows[shadow_index];
        let index = Shadow::index(offset);
        shadow.words[index].is_written = false;
        Some((shadow.owners[0], shadow.slot(offset), shadow.words[index].value))
    }
}
