//! A small map whose entries keep their places.

use hashbrown::HashMap;

/// The most entries that are searched one by one.
const MAX_SEARCHED: usize = 12;

#[repr(C)]
pub(crate) struct Entry<T> {
    pub(crate) value: T,
    pub(crate) key: u32,
}

#[derive(Default)]
pub(crate) struct Keyed<T> {
    pub(crate) entries: Vec<Entry<T>>,
    /// Most objects never need one.
    index: Option<Box<HashMap<u32, u32>>>,
}

impl<T: Default> Keyed<T> {
    #[inline(always)]
    pub(crate) fn find(&self, key: u32) -> Option<u32> {
        match &self.index {
            Some(index) => look_up(index, key),
            None => {
                self.entries.iter().position(|entry| entry.key == key).map(|index| index as u32)
            }
        }
    }

    #[inline(always)]
    pub(crate) fn find_or_add(&mut self, key: u32) -> u32 {
        self.find(key).unwrap_or_else(|| self.add(key))
    }

    #[inline(always)]
    pub(crate) fn entry(&mut self, key: u32) -> &mut T {
        let index = self.find_or_add(key);
        &mut self.entries[index as usize].value
    }

    #[inline(always)]
    pub(crate) fn get_mut(&mut self, key: u32) -> Option<&mut T> {
        let entry = match &self.index {
            Some(index) => self.entries.get_mut(look_up(index, key)? as usize),
            None => self.entries.iter_mut().find(|entry| entry.key == key),
        };
        entry.map(|entry| &mut entry.value)
    }

    fn add(&mut self, key: u32) -> u32 {
        let place = self.entries.len() as u32;
        self.entries.push(Entry { value: T::default(), key });
        match &mut self.index {
            Some(index) => drop(index.insert(key, place)),
            None => self.reindex(),
        }
        place
    }

    pub(crate) fn retain(&mut self, keeps: impl FnMut(&mut Entry<T>) -> bool) {
        let before = self.entries.len();
        self.entries.retain_mut(keeps);
        if self.entries.len() < before {
            self.entries.shrink_to(self.entries.len() * 2);
            self.reindex();
        }
    }

    fn reindex(&mut self) {
        let keys = self.entries.iter().map(|entry| entry.key);
        self.index = (keys.len() > MAX_SEARCHED).then(|| Box::new(keys.zip(0..).collect()));
    }
}

#[inline(never)]
fn look_up(index: &HashMap<u32, u32>, key: u32) -> Option<u32> {
    index.get(&key).copied()
}
