//! A machine's string heap. Each string stays at one address and has a NUL after it, so the host can borrow it.
//!
//! Scripts copy handles into variables and onto the stack without counting. Only references from members, of which
//! there can be any number, are *counted*. A collection therefore looks at the stack and the variables alone, however
//! many objects there are. This is deferred reference counting (Deutsch and Bobrow, 1976).
//!
//! A string lives in a *buffer* whose size is a power of two. The buffers of one size that have no counted reference
//! form a *pool*, in which those that are in use come first. A collection moves the survivors to the front, so garbage
//! costs nothing, and its buffers are reused without an allocation. The *allowance* is the number of bytes of buffers
//! that may be taken before the next collection.

use std::sync::Arc;

use scriptlift_runtime::Limits;

/// The size of the buffers in the first pool, in bytes.
const SMALLEST_BUFFER: usize = 32;
/// The greatest length of a string, in bytes, whatever the limits say.
const MAX_STRING_BYTES: usize = 1 << 29;
/// The number of pools, which is enough for a string of `MAX_STRING_BYTES`.
const POOLS: usize = 32;
/// The bytes that each string counts against the limit on the heap, in addition to its length.
const OVERHEAD: usize = 16;
/// The smallest allowance, in bytes. Allowances are small, so that a buffer is still in the processor's first-level
/// cache when it is reused.
const MIN_ALLOWANCE: usize = 8 << 10;
/// The allowance for each root of the last collection, in bytes.
const ALLOWANCE_PER_ROOT: usize = 8;

/// The handle of the empty string. No other handle stands for an empty string.
const EMPTY: u32 = 0;

/// A program's constant strings, which all its machines share. Their handles come first.
#[derive(Debug)]
pub(crate) struct Constants {
    bytes: Vec<u8>,
    /// For each constant, its start in `bytes` and its length.
    spans: Vec<(u32, u32)>,
}

impl Default for Constants {
    fn default() -> Self {
        Self { bytes: vec![0], spans: vec![(0, 0)] }
    }
}

impl Constants {
    /// Adds a constant, and returns its handle.
    pub(crate) fn add(&mut self, text: &[u8]) -> u32 {
        if text.is_empty() {
            return EMPTY;
        }
        self.spans.push((self.bytes.len() as u32, text.len() as u32));
        self.bytes.extend_from_slice(text);
        self.bytes.push(0);
        self.spans.len() as u32 - 1
    }

    /// Returns the text of the constant that has this handle.
    pub(crate) fn get(&self, handle: u32) -> &[u8] {
        let (start, len) = self.spans[handle as usize];
        &self.bytes[start as usize..][..len as usize]
    }
}

/// The memory for one string.
#[derive(Default)]
struct Buffer {
    /// The string's bytes and its NUL. The vector's length is the buffer's size, and never changes while the buffer
    /// holds a string.
    bytes: Vec<u8>,
    /// The length of the string.
    len: u32,
    /// The number of counted references to the string.
    references: u32,
    /// The buffer's index in its pool. It is meaningless while the buffer has counted references.
    place: u32,
}

/// The buffers of one size that have no counted reference.
#[derive(Default)]
struct Pool {
    buffers: Vec<u32>,
    /// The number of buffers, from the front, that hold a string.
    in_use: usize,
}

/// A machine's string heap. A handle below `first` is a constant's, and any other is `first` plus a buffer's index.
pub(crate) struct Strings {
    constants: Arc<Constants>,
    /// The handle of the first buffer.
    first: u32,
    buffers: Vec<Buffer>,
    pools: [Pool; POOLS],
    /// The indices of the buffers whose memory has been freed.
    vacant: Vec<u32>,
    /// The bytes that the strings with counted references count against the limit on the heap.
    counted_weight: usize,
    /// The bytes of buffers that may still be taken before a collection is due.
    allowance: isize,
    collects_often: bool,
}

/// Returns the index of the pool whose buffers fit a string of `len` bytes and its NUL.
#[inline(always)]
fn pool_for(len: usize) -> usize {
    ((len | (SMALLEST_BUFFER - 1)).ilog2() + 1 - SMALLEST_BUFFER.ilog2()) as usize % POOLS
}

impl Strings {
    /// Creates a heap that holds only the program's constant strings.
    pub(crate) fn new(constants: Arc<Constants>) -> Self {
        Self {
            first: constants.spans.len() as u32,
            constants,
            buffers: Vec::new(),
            pools: Default::default(),
            vacant: Vec::new(),
            counted_weight: 0,
            allowance: MIN_ALLOWANCE as isize,
            collects_often: false,
        }
    }

    /// Returns an empty heap with the same constants and settings as this one.
    pub(crate) fn emptied(&self) -> Self {
        Self { collects_often: self.collects_often, ..Self::new(self.constants.clone()) }
    }

    /// Makes a collection due after every few strings, so that a test exercises many collections.
    #[cfg(feature = "generate")]
    pub(crate) fn collect_often(&mut self) {
        self.allowance = 1;
        self.collects_often = true;
    }

    /// Returns whether a string of `len` bytes is allowed.
    #[inline(always)]
    pub(crate) fn admits(len: usize, limits: &Limits) -> bool {
        len <= limits.string_bytes && len <= MAX_STRING_BYTES
    }

    /// Returns whether enough buffers have been taken since the last collection that another should run.
    #[inline(always)]
    pub(crate) fn is_collection_due(&self) -> bool {
        self.allowance <= 0
    }

    /// Returns a string's bytes. A NUL follows them in memory.
    #[inline(always)]
    pub(crate) fn get(&self, string: u32) -> &[u8] {
        match string.checked_sub(self.first) {
            Some(index) => {
                let buffer = &self.buffers[index as usize];
                &buffer.bytes[..buffer.len as usize]
            }
            None => {
                let (start, len) = self.constants.spans[string as usize];
                &self.constants.bytes[start as usize..][..len as usize]
            }
        }
    }

    /// Returns whether a string is one of the program's constants. Its handle then never stands for other bytes.
    #[inline(always)]
    pub(crate) fn is_constant(&self, string: u32) -> bool {
        string < self.first
    }

    /// Copies `text` into the heap and returns its handle. The length must be [admitted](Self::admits).
    #[inline(always)]
    pub(crate) fn add(&mut self, text: &[u8]) -> u32 {
        if text.is_empty() {
            return EMPTY;
        }
        let index = self.take_buffer(text.len());
        let buffer = &mut self.buffers[index as usize];
        buffer.len = text.len() as u32;
        let bytes = &mut buffer.bytes[..=text.len()];
        bytes[text.len()] = 0;
        bytes[..text.len()].copy_from_slice(text);
        self.first + index
    }

    /// Concatenates two strings, and returns the result's handle and length. Returns `None` if it would be too long.
    pub(crate) fn concat(
        &mut self,
        left: u32,
        right: u32,
        limits: &Limits,
    ) -> Option<(u32, usize)> {
        let left_len = self.get(left).len();
        let right_len = self.get(right).len();
        let len = left_len + right_len;
        if !Self::admits(len, limits) {
            return None;
        } else if left_len == 0 {
            return Some((right, len));
        } else if right_len == 0 {
            return Some((left, len));
        }
        let index = self.take_buffer(len);
        let mut bytes = std::mem::take(&mut self.buffers[index as usize].bytes);
        bytes[..left_len].copy_from_slice(self.get(left));
        bytes[left_len..len].copy_from_slice(self.get(right));
        bytes[len] = 0;
        let buffer = &mut self.buffers[index as usize];
        buffer.bytes = bytes;
        buffer.len = len as u32;
        Some((self.first + index, len))
    }

    /// Returns the index of a free buffer for a string of this length, which is then in use.
    #[inline(always)]
    fn take_buffer(&mut self, len: usize) -> u32 {
        let number = pool_for(len);
        self.allowance -= (SMALLEST_BUFFER << number) as isize;
        let pool = &mut self.pools[number];
        pool.in_use += 1;
        match pool.buffers.get(pool.in_use - 1) {
            Some(&index) => index,
            None => self.add_buffer(number),
        }
    }

    /// Allocates a buffer at the end of the pool with this `number`, and returns the buffer's index.
    #[cold]
    #[inline(never)]
    fn add_buffer(&mut self, number: usize) -> u32 {
        let index = self.vacant.pop().unwrap_or_else(|| {
            self.buffers.push(Buffer::default());
            self.buffers.len() as u32 - 1
        });
        let pool = &mut self.pools[number];
        let buffer = &mut self.buffers[index as usize];
        buffer.bytes = vec![0; SMALLEST_BUFFER << number];
        buffer.place = pool.buffers.len() as u32;
        pool.buffers.push(index);
        index
    }

    /// Counts a reference to a string, which then outlives collections without being a root.
    #[inline]
    pub(crate) fn retain(&mut self, string: u32) {
        if let Some(index) = string.checked_sub(self.first) {
            self.retain_buffer(index);
        }
    }

    /// Undoes one [`retain`](Self::retain).
    #[inline]
    pub(crate) fn release(&mut self, string: u32) {
        if let Some(index) = string.checked_sub(self.first) {
            self.release_buffer(index);
        }
    }

    /// Stores a string in `place`, whose reference is counted, and releases the string that was there.
    #[inline]
    pub(crate) fn store_counted(&mut self, place: &mut u32, string: u32) {
        self.retain(string);
        self.release(std::mem::replace(place, string));
    }

    /// Counts a reference to the string in the buffer at `index`. The first such reference takes the buffer out of its
    /// pool, so that collections ignore it.
    fn retain_buffer(&mut self, index: u32) {
        let buffer = &mut self.buffers[index as usize];
        buffer.references += 1;
        if buffer.references > 1 {
            return;
        }
        let len = buffer.len as usize;
        let place = buffer.place as usize;
        self.counted_weight += len + OVERHEAD;
        // Remove the buffer from its pool: swap it with the last buffer in use, and then with the last of all.
        let pool = &mut self.pools[pool_for(len)];
        pool.in_use -= 1;
        pool.swap(&mut self.buffers, place, pool.in_use);
        pool.swap(&mut self.buffers, pool.in_use, pool.buffers.len() - 1);
        pool.buffers.pop();
    }

    /// Removes a counted reference to the string in the buffer at `index`. After the last, the buffer returns to its
    /// pool, where a collection can free it.
    fn release_buffer(&mut self, index: u32) {
        let buffer = &mut self.buffers[index as usize];
        buffer.references -= 1;
        if buffer.references > 0 {
            return;
        }
        // A variable may still hold the string, so the buffer is in use until the next collection.
        let len = buffer.len as usize;
        self.counted_weight -= len + OVERHEAD;
        let pool = &mut self.pools[pool_for(len)];
        pool.buffers.push(index);
        pool.swap(&mut self.buffers, pool.buffers.len() - 1, pool.in_use);
        pool.in_use += 1;
    }

    /// Frees every string that has no counted reference and is not among `roots`. Returns whether the rest
    /// are within the limit on the heap; if not, a collection stays due.
    pub(crate) fn collect(&mut self, roots: &[u32], limits: &Limits) -> bool {
        for pool in &mut self.pools {
            pool.in_use = 0;
        }
        let mut weight = self.counted_weight;
        for &root in roots {
            let Some(index) = root.checked_sub(self.first) else { continue };
            let Buffer { len, references, place, .. } = self.buffers[index as usize];
            let pool = &mut self.pools[pool_for(len as usize)];
            if references == 0 && place as usize >= pool.in_use {
                pool.swap(&mut self.buffers, place as usize, pool.in_use);
                pool.in_use += 1;
                weight += len as usize + OVERHEAD;
            }
        }

        let allowance = (roots.len() * ALLOWANCE_PER_ROOT).max(MIN_ALLOWANCE);
        self.trim_pools(allowance);
        let is_within_limit = weight <= limits.heap_limit();
        self.allowance = if !is_within_limit {
            0
        } else if self.collects_often {
            3 * SMALLEST_BUFFER as isize
        } else {
            allowance as isize
        };
        is_within_limit
    }

    /// Frees each pool's spare buffers beyond those that could be taken within one `allowance`.
    fn trim_pools(&mut self, allowance: usize) {
        for (number, pool) in self.pools.iter_mut().enumerate() {
            let spare = ((allowance / SMALLEST_BUFFER) >> number) + 2;
            while pool.buffers.len() > pool.in_use + spare
                && let Some(index) = pool.buffers.pop()
            {
                self.buffers[index as usize] = Buffer::default();
                self.vacant.push(index);
            }
        }
    }

    /// Returns the number of strings that have been made and not freed.
    #[cfg(any(feature = "generate", test))]
    pub(crate) fn live_count(&self) -> usize {
        let spare: usize = self.pools.iter().map(|pool| pool.buffers.len() - pool.in_use).sum();
        self.buffers.len() - self.vacant.len() - spare
    }
}

impl Pool {
    /// Swaps the buffers at two indices of the pool, and updates their `place`s.
    fn swap(&mut self, buffers: &mut [Buffer], first: usize, second: usize) {
        self.buffers.swap(first, second);
        for place in [first, second] {
            buffers[self.buffers[place] as usize].place = place as u32;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heap() -> Strings {
        Strings::new(Arc::default())
    }

    fn collect(heap: &mut Strings, roots: &[u32]) -> bool {
        heap.collect(roots, &Limits::default())
    }

    #[test]
    fn a_string_stays_in_place_while_it_is_a_root_or_counted() {
        let mut heap = heap();
        let [dead, root, counted] = [&b"dead"[..], b"root", b"counted"].map(|text| heap.add(text));
        let addresses = [root, counted].map(|string| heap.get(string).as_ptr());
        heap.retain(counted);
        assert!(collect(&mut heap, &[root, root]));
        assert_eq!(heap.live_count(), 2);
        assert_eq!(heap.add(b"new"), dead);
        for _ in 0..10_000 {
            heap.add(b"garbage");
        }
        assert_eq!([heap.get(root), heap.get(counted)], [&b"root"[..], b"counted"]);
        assert_eq!([root, counted].map(|string| heap.get(string).as_ptr()), addresses);

        heap.release(counted);
        assert!(collect(&mut heap, &[counted]));
        assert_eq!((heap.live_count(), heap.get(counted)), (1, &b"counted"[..]));
    }

    #[test]
    fn a_buffer_has_room_for_the_nul_at_every_length() {
        let mut heap = heap();
        for len in 1..300 {
            let string = heap.add(&vec![b'x'; len]);
            assert_eq!(heap.buffers[(string - heap.first) as usize].bytes[len], 0);
            assert!(collect(&mut heap, &[]));
        }
    }

    #[test]
    fn memory_stays_flat_when_strings_die() {
        let mut heap = heap();
        let mut latest = EMPTY;
        for round in 0..200_000 {
            if heap.is_collection_due() {
                assert!(collect(&mut heap, &[latest]));
            }
            latest = heap.add(&[b'x'; 5000][..1 + round % 5000]);
        }
        let bytes: usize = heap.buffers.iter().map(|buffer| buffer.bytes.len()).sum();
        assert!(bytes < 20 * MIN_ALLOWANCE, "{bytes}");
    }

    #[test]
    fn a_heap_over_its_limit_stays_due() {
        let mut heap = heap();
        let mut limits = Limits::default();
        limits.heap_bytes = 1000;
        let big = heap.add(&[b'x'; 2000]);
        heap.retain(big);
        assert!(!heap.collect(&[], &limits));
        assert!(heap.is_collection_due());
    }
}
