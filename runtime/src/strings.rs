//! Immutable strings behind plain handles.
//!
//! Handles are copied without counting. A VM collects at points where all its handles are in
//! memory; that moves bytes, but never changes a live handle.
//!
//! A string is *young* until it has survived a collection. Most die young, so a VM whose instances share no
//! strings first searches only the [instances that have made some](StringOwners).

use std::ops::Range;
use std::sync::Arc;

use crate::Limits;

/// The least number of bytes that may be allocated between two collections.
const MIN_ALLOWANCE: usize = 64 << 10;
/// The bytes that each string counts for in addition to its length.
const OVERHEAD: usize = 16;
/// The length up to which a constant is copied as one fixed-size block. Most constants are this short.
const SHORT_CONSTANT_BYTES: usize = 32;
/// The hard limit on a string's length, which keeps one more string from taking the offsets past 32 bits.
const MAX_STRING_BYTES: usize = 1 << 29;

/// A handle to a string. The empty string has only one: the default, which is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct StringId(pub u32);

/// The buffer that holds a string's bytes: the program's [`StringTable`] or the machine's [`StringHeap`].
#[derive(Clone, Copy)]
enum Pool {
    Constant,
    Heap,
}

/// The location of a string's bytes in a buffer.
#[derive(Clone, Copy, Debug, Default)]
struct Span {
    start: u32,
    len: u32,
}

impl Span {
    #[inline]
    fn range(self) -> Range<usize> {
        self.start as usize..self.start as usize + self.len as usize
    }
}

/// A program's constant strings, which all its machines share.
#[derive(Debug)]
pub struct StringTable {
    bytes: Vec<u8>,
    spans: Vec<Span>,
}

impl Default for StringTable {
    fn default() -> Self {
        Self { bytes: Vec::new(), spans: vec![Span::default()] }
    }
}

impl StringTable {
    /// Creates a table whose constants will be [ranges](Self::add_part) of `pool`. The ranges may overlap.
    pub fn over(pool: Vec<u8>) -> Self {
        Self { bytes: pool, ..Self::default() }
    }

    /// Returns the text of a constant. Panics if `id` is not a handle of this table.
    pub fn get(&self, id: StringId) -> &[u8] {
        &self.bytes[self.spans[id.0 as usize].range()]
    }

    /// Adds a constant, and returns its handle.
    pub fn add(&mut self, text: &[u8]) -> StringId {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(text);
        self.add_part(start..self.bytes.len())
    }

    /// Appends padding, so that the last constants can be copied as fixed-size blocks, as quickly as the others.
    #[must_use]
    pub fn padded(mut self) -> Self {
        self.bytes.extend([0; SHORT_CONSTANT_BYTES]);
        self
    }

    /// Adds a constant that is a range of the bytes already in the table, and returns its handle.
    pub fn add_part(&mut self, part: Range<usize>) -> StringId {
        if part.is_empty() {
            return StringId::default();
        }
        self.spans.push(Span { start: part.start as u32, len: part.len() as u32 });
        StringId(self.spans.len() as u32 - 1)
    }
}

/// One machine's garbage-collected strings. A string is *young* until it has survived a collection, and then *old*.
#[derive(Debug)]
pub struct StringHeap {
    constants: Arc<StringTable>,
    /// The number of constants. Handles from here on index `spans`.
    constant_count: usize,
    bytes: Vec<u8>,
    spans: Vec<Span>,
    /// The unused indices in `spans`.
    free: Vec<u32>,
    /// The bytes that may still be allocated before a collection is due.
    allowance: usize,
    collects_often: bool,

    /// The indices in `spans` of the young strings.
    young: Vec<u32>,
    /// The young strings end past this offset in `bytes`, and the others do not.
    old_bytes: usize,
    /// The size of the heap up to which collecting the young strings is enough.
    full_collection_threshold: usize,
    /// Whether a string has been made whose owner has not been noted.
    has_unowned: bool,
    /// Scratch space in which a collection gathers the bytes of the young strings that survive.
    surviving_bytes: Vec<u8>,
    /// Scratch space for the index and the new span of each young string that survives.
    survivors: Vec<(u32, Span)>,
}

/// The script instances that may hold *young* strings, which are those made since the last collection. Each is
/// identified by a number that the VM chooses.
#[derive(Debug, Default)]
pub struct StringOwners(Vec<u64>);

impl StringOwners {
    /// Notes that the strings which `heap` has made since the last call belong to `instance`.
    #[inline]
    pub fn note(&mut self, heap: &mut StringHeap, instance: u64) {
        if heap.has_unowned {
            heap.has_unowned = false;
            self.0.push(instance);
        }
    }

    /// Notes an instance that has been given a new string while it was not running.
    pub fn add(&mut self, instance: u64) {
        self.0.push(instance);
    }

    /// Removes all the instances and returns each once, for a collection to search.
    pub fn drain(&mut self) -> impl Iterator<Item = u64> {
        self.0.sort_unstable();
        self.0.dedup();
        self.0.drain(..)
    }
}

impl StringHeap {
    /// Creates an empty heap whose handles can also refer to a program's constants.
    pub fn new(constants: Arc<StringTable>) -> Self {
        Self {
            constant_count: constants.spans.len(),
            constants,
            bytes: Vec::new(),
            spans: Vec::new(),
            free: Vec::new(),
            allowance: MIN_ALLOWANCE,
            collects_often: false,
            young: Vec::new(),
            old_bytes: 0,
            full_collection_threshold: MIN_ALLOWANCE,
            has_unowned: false,
            surviving_bytes: Vec::new(),
            survivors: Vec::new(),
        }
    }

    /// Returns an empty heap with the same constants and the same collection schedule as this one.
    #[must_use]
    pub fn emptied(&self) -> Self {
        Self {
            collects_often: self.collects_often,
            allowance: self.allowance,
            ..Self::new(self.constants.clone())
        }
    }

    /// Treats every string as if it had survived a collection. A restore needs this, since it does not record which
    /// instance [owns](StringOwners) each string.
    pub fn make_all_old(&mut self) {
        self.young.clear();
        self.old_bytes = self.bytes.len();
    }

    /// Makes a collection due after every few strings, so that a test exercises many collections.
    pub fn collect_often(&mut self) {
        self.allowance = OVERHEAD;
        self.collects_often = true;
    }

    /// Returns a string's bytes.
    #[inline]
    pub fn get(&self, id: StringId) -> &[u8] {
        match (id.0 as usize).checked_sub(self.constant_count) {
            None => &self.constants.bytes[self.constants.spans[id.0 as usize].range()],
            Some(index) => &self.bytes[self.spans[index].range()],
        }
    }

    /// Returns whether a string of `len` bytes is within the limits.
    #[inline]
    pub fn admits(len: usize, limits: &Limits) -> bool {
        len <= limits.string_bytes.min(MAX_STRING_BYTES)
    }

    /// Returns whether the VM should [`collect`](Self::collect) before it creates another string.
    #[inline]
    pub fn is_collection_due(&self) -> bool {
        self.allowance == 0
    }

    /// Creates a string with a copy of `text`, and returns its handle. The length is not checked against the limits.
    #[inline]
    pub fn add(&mut self, text: &[u8]) -> StringId {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(text);
        self.allocate_handle(start)
    }

    /// Concatenates two strings. Returns the result's handle and its length in bytes, or `None` if it would be too
    /// long.
    #[inline(always)]
    pub fn concat(
        &mut self,
        left: StringId,
        right: StringId,
        limits: &Limits,
    ) -> Option<(StringId, usize)> {
        let left_id = left;
        let (left_pool, left) = self.locate(left);
        let (right_pool, right) = self.locate(right);
        let len = left.len as usize + right.len as usize;
        if !Self::admits(len, limits) {
            return None;
        }
        // A new string must add bytes, since a young one is known by ending past `old_bytes`.
        if right.len == 0 {
            return Some((left_id, len));
        }
        // Most strings are built from left to right. Then the newest is shared, and not copied.
        let start = match left_pool {
            Pool::Heap if left.range().end == self.bytes.len() => left.start as usize,
            _ => self.append(left_pool, left),
        };
        self.append(right_pool, right);
        Some((self.allocate_handle(start), len))
    }

    /// Returns the buffer that holds a string's bytes, and their location in it.
    #[inline(always)]
    fn locate(&self, id: StringId) -> (Pool, Span) {
        match (id.0 as usize).checked_sub(self.constant_count) {
            None => (Pool::Constant, self.constants.spans[id.0 as usize]),
            Some(index) => (Pool::Heap, self.spans[index]),
        }
    }

    /// Copies a string's bytes to the end of the heap, and returns the offset at which the copy starts.
    #[inline(always)]
    fn append(&mut self, pool: Pool, span: Span) -> usize {
        let start = self.bytes.len();
        match pool {
            // Copying a fixed length needs no call.
            Pool::Constant
                if span.len as usize <= SHORT_CONSTANT_BYTES
                    && span.start as usize + SHORT_CONSTANT_BYTES <= self.constants.bytes.len() =>
            {
                self.bytes.extend_from_slice(
                    &self.constants.bytes[span.start as usize..][..SHORT_CONSTANT_BYTES],
                );
                self.bytes.truncate(start + span.len as usize);
            }
            Pool::Constant => self.bytes.extend_from_slice(&self.constants.bytes[span.range()]),
            Pool::Heap => self.bytes.extend_from_within(span.range()),
        }
        start
    }

    /// Creates a handle for the string that reaches from the offset `start` to the end of the heap.
    #[inline(always)]
    fn allocate_handle(&mut self, start: usize) -> StringId {
        let len = self.bytes.len() - start;
        if len == 0 {
            return StringId::default();
        }
        self.allowance = self.allowance.saturating_sub(len + OVERHEAD);
        let span = Span { start: start as u32, len: len as u32 };
        let index = match self.free.pop() {
            Some(index) => {
                self.spans[index as usize] = span;
                index as usize
            }
            None => {
                self.spans.push(span);
                self.spans.len() - 1
            }
        };
        self.young.push(index as u32);
        self.has_unowned = true;
        StringId((self.constant_count + index) as u32)
    }

    /// Frees every string that was made since the last collection and that is not among `roots`. Returns whether that
    /// is enough. If it is not, the VM must go on to [collect](Self::collect) from all its roots.
    #[must_use]
    pub fn collect_young(
        &mut self,
        roots: impl Iterator<Item = StringId>,
        limits: &Limits,
    ) -> bool {
        let mut work = 0;
        for root in roots {
            work += size_of::<StringId>();
            let Some(index) = (root.0 as usize).checked_sub(self.constant_count) else { continue };
            let span = &mut self.spans[index];
            if span.range().end > self.old_bytes {
                let start = (self.old_bytes + self.surviving_bytes.len()) as u32;
                self.survivors.push((index as u32, Span { start, ..*span }));
                self.surviving_bytes.extend_from_slice(&self.bytes[span.range()]);
                // An empty span marks it as found.
                *span = Span::default();
            }
        }
        let dead = self.young.drain(..).rev().filter(|&index| self.spans[index as usize].len > 0);
        self.free.extend(dead);
        for (index, span) in self.survivors.drain(..) {
            self.spans[index as usize] = span;
        }
        self.bytes.truncate(self.old_bytes);
        self.bytes.append(&mut self.surviving_bytes);
        self.old_bytes = self.bytes.len();

        let is_enough = self.size() <= self.full_collection_threshold.min(limits.heap_limit());
        if is_enough {
            self.allowance = self.allowance_after(work, limits);
        }
        is_enough
    }

    /// Frees every string that is not among `roots`. Returns whether the rest are within the limit
    /// on the heap; if not, a collection stays due.
    #[must_use]
    pub fn collect(&mut self, roots: impl Iterator<Item = StringId>, limits: &Limits) -> bool {
        let mut bytes = Vec::with_capacity(self.bytes.len());
        let mut spans = vec![Span::default(); self.spans.len()];
        let mut work = 0;
        for root in roots {
            work += size_of::<StringId>();
            if let Some(index) = (root.0 as usize).checked_sub(self.constant_count)
                && spans[index].len == 0
            {
                spans[index] = Span { start: bytes.len() as u32, ..self.spans[index] };
                bytes.extend_from_slice(&self.bytes[self.spans[index].range()]);
            }
        }
        spans.truncate(spans.iter().rposition(|span| span.len > 0).map_or(0, |last| last + 1));
        self.free.clear();
        self.free.extend((0..spans.len() as u32).rev().filter(|&i| spans[i as usize].len == 0));
        self.old_bytes = bytes.len();
        self.bytes = bytes;
        self.spans = spans;
        self.young.clear();

        let live = self.size();
        let is_within_limit = live <= limits.heap_limit();
        // Waiting for as much garbage as this collection had to look at keeps the total work linear.
        self.allowance =
            if is_within_limit { self.allowance_after(live + work, limits) } else { 0 };
        self.full_collection_threshold = live + self.allowance;
        is_within_limit
    }

    /// Returns the bytes that may be allocated after a collection that has examined `work` bytes.
    fn allowance_after(&self, work: usize, limits: &Limits) -> usize {
        if self.collects_often {
            3 * OVERHEAD
        } else {
            work.min(limits.heap_limit()).max(MIN_ALLOWANCE)
        }
    }

    /// Returns the bytes that count against the limit on the heap.
    fn size(&self) -> usize {
        self.bytes.len() + self.live_strings() * OVERHEAD
    }

    /// Returns the number of strings created at run time that have not been freed.
    pub fn live_strings(&self) -> usize {
        self.spans.len() - self.free.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn heap_with_constant(text: &[u8]) -> (StringHeap, StringId) {
        let mut table = StringTable::default();
        let id = table.add(text);
        (StringHeap::new(Arc::new(table)), id)
    }

    #[test]
    fn collection_keeps_handles_and_frees_the_rest() {
        let (mut heap, constant) = heap_with_constant(b"con");
        let dead = heap.add(b"dead");
        let (live, _) = heap.concat(constant, dead, &Limits::default()).unwrap();
        assert!(heap.collect([live, constant, live].into_iter(), &Limits::default()));
        assert_eq!(heap.get(live), b"condead");
        assert_eq!(heap.live_strings(), 1);
        assert_eq!(heap.add(b"new"), dead);
    }

    #[test]
    fn collecting_the_young_needs_no_root_for_an_old_string() {
        let ((mut heap, constant), limits) = (heap_with_constant(b"!"), Limits::default());
        let old = heap.add(b"old");
        assert!(heap.collect_young([old].into_iter(), &limits));
        // It shares the old string's bytes.
        let (longer, _) = heap.concat(old, constant, &limits).unwrap();
        let dead = heap.add(b"dead");
        assert!(heap.collect_young([longer, longer].into_iter(), &limits));
        assert_eq!((heap.get(old), heap.get(longer)), (&b"old"[..], &b"old!"[..]));
        assert_eq!((heap.live_strings(), heap.add(b"new")), (2, dead));
    }

    #[test]
    fn an_old_string_joined_to_an_empty_one_survives_a_young_collection() {
        let ((mut heap, empty), limits) = (heap_with_constant(b""), Limits::default());
        let old = heap.add(b"old");
        assert!(heap.collect_young([old].into_iter(), &limits));
        let (joined, len) = heap.concat(old, empty, &limits).unwrap();
        assert!(heap.collect_young([joined].into_iter(), &limits));
        heap.add(b"another");
        assert_eq!((heap.get(joined), len), (&b"old"[..], 3));
    }

    #[test]
    fn old_garbage_calls_for_a_full_collection() {
        let (mut heap, _) = heap_with_constant(b"");
        let is_enough = [(); 2].map(|()| {
            let text = heap.add(&[b'x'; MIN_ALLOWANCE / 2]);
            heap.collect_young([text].into_iter(), &Limits::default())
        });
        assert_eq!(is_enough, [true, false]);
    }

    #[test]
    fn memory_stays_flat_when_strings_die() {
        let (mut heap, _) = heap_with_constant(b"");
        let mut latest = StringId::default();
        for _ in 0..200_000 {
            if heap.is_collection_due() {
                assert!(heap.collect([latest].into_iter(), &Limits::default()));
            }
            latest = heap.add(b"twenty bytes of text");
        }
        assert!(heap.bytes.len() <= MIN_ALLOWANCE && heap.spans.len() < 8192);
    }

    #[test]
    fn a_heap_over_its_limit_says_so() {
        let (mut heap, _) = heap_with_constant(b"");
        let big = heap.add(&[b'x'; 2000]);
        let limits = Limits { heap_bytes: 1000, ..Limits::default() };
        assert!(!heap.collect([big].into_iter(), &limits));
        assert!(heap.is_collection_due());
    }
}
