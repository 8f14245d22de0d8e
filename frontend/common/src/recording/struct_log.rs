//! Finds out what the host has written to its own structs, without searching them.
//!
//! While a machine records, scripts use the words of a struct only through the machine, which keeps a *shadow* of
//! each: the value that a replay will have there. If a script reads another value, the host has written that since it
//! last had control, and the replay writes it at that earlier moment. A word that no script reads costs nothing.
//!
//! A struct is known by its *owner*, the place of its object in the VM's table. Its words are numbered in order of
//! address, as *slots*, so a recording holds no address and no offset.

use std::sync::Arc;

use hashbrown::HashMap;

#[derive(Clone, Copy, Default)]
struct ShadowWord {
    value: u32,
    /// Whether a script has written it since the last event.
    is_written: bool,
}

struct Shadow {
    address: usize,
    /// The offset of each slot, in ascending order.
    offsets: Arc<[u32]>,
    /// The word at each offset, at the [index](Self::index) for that. So no search is needed for one that is unchanged.
    words: Box<[ShadowWord]>,
    /// The objects that are attached to the struct. They share this shadow, and one struct in a replay.
    owners: Vec<u32>,
}

impl Shadow {
    #[inline(always)]
    fn index(offset: u32) -> usize {
        offset as usize / size_of::<u32>()
    }

    fn slot(&self, offset: u32) -> usize {
        self.offsets.binary_search(&offset).expect("the struct has a word there")
    }
}

/// The shadows of the host's structs.
#[derive(Default)]
pub struct StructLog {
    shadows: Vec<Shadow>,
    /// The places in `shadows` that have no owner.
    unused: Vec<usize>,
    /// For each owner, the place of its shadow.
    of_owner: Vec<Option<usize>>,
    /// For each address, the place of the latest shadow of a struct there.
    at_address: HashMap<usize, usize>,
    /// The place and the offset of each word that scripts have written since the last event.
    written: Vec<(usize, u32)>,
}

impl StructLog {
    /// Gives an owner the struct that has words at these ascending offsets from an address. Returns another owner of
    /// that struct, if there is one. Otherwise all its words are taken to be 0.
    pub(super) fn attach(
        &mut self,
        owner: u32,
        address: usize,
        offsets: Arc<[u32]>,
    ) -> Option<u32> {
        self.detach(owner);
        let known = self.at_address.get(&address).copied();
        let place = match known.filter(|&place| self.shadows[place].offsets == offsets) {
            Some(place) => place,
            None => self.add_shadow(address, offsets),
        };
        let other_owner = self.shadows[place].owners.first().copied();
        self.shadows[place].owners.push(owner);
        if self.of_owner.len() <= owner as usize {
            self.of_owner.resize(owner as usize + 1, None);
        }
        self.of_owner[owner as usize] = Some(place);
        other_owner
    }

    fn add_shadow(&mut self, address: usize, offsets: Arc<[u32]>) -> usize {
        let length = offsets.last().map_or(0, |&last| Shadow::index(last) + 1);
        let words = vec![ShadowWord::default(); length].into();
        let shadow = Shadow { address, offsets, words, owners: Vec::new() };
        let place = self.unused.pop().unwrap_or(self.shadows.len());
        match self.shadows.get_mut(place) {
            Some(unused) => *unused = shadow,
            None => self.shadows.push(shadow),
        }
        self.at_address.insert(address, place);
        place
    }

    fn detach(&mut self, owner: u32) {
        let Some(place) = self.of_owner.get_mut(owner as usize).and_then(Option::take) else {
            return;
        };
        let shadow = &mut self.shadows[place];
        shadow.owners.retain(|&other| other != owner);
        if shadow.owners.is_empty() {
            if self.at_address.get(&shadow.address) == Some(&place) {
                self.at_address.remove(&shadow.address);
            }
            self.unused.push(place);
        }
    }

    /// The place of an owner's shadow, and the offset of an address in its struct.
    #[inline(always)]
    fn locate(&self, owner: u32, address: usize) -> (usize, u32) {
        let place = self.of_owner[owner as usize].expect("the struct has been attached");
        (place, (address - self.shadows[place].address) as u32)
    }

    /// Notes that a script has read a word. Returns its slot if the host has changed it.
    #[inline(always)]
    pub(super) fn read(&mut self, owner: u32, address: usize, value: u32) -> Option<usize> {
        let (place, offset) = self.locate(owner, address);
        let shadow = &mut self.shadows[place];
        let old = std::mem::replace(&mut shadow.words[Shadow::index(offset)].value, value);
        (old != value).then(|| shadow.slot(offset))
    }

    /// Notes that a script has written a word.
    pub(super) fn write(&mut self, owner: u32, address: usize, value: u32) {
        let (place, offset) = self.locate(owner, address);
        let word = &mut self.shadows[place].words[Shadow::index(offset)];
        if !word.is_written {
            self.written.push((place, offset));
        }
        *word = ShadowWord { value, is_written: true };
    }

    /// Whether scripts have written any word since the last event.
    #[inline(always)]
    pub(super) fn has_written(&self) -> bool {
        !self.written.is_empty()
    }

    /// Takes one of the words that scripts have written: its owner, its slot and its value.
    pub(super) fn take_written(&mut self) -> Option<(u32, usize, u32)> {
        let (place, offset) = self.written.pop()?;
        let (shadow, index) = (&mut self.shadows[place], Shadow::index(offset));
        shadow.words[index].is_written = false;
        Some((shadow.owners[0], shadow.slot(offset), shadow.words[index].value))
    }
}
