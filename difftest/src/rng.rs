//! Random choices that repeat from a seed, on any machine and in any release.

use std::ops::RangeInclusive;

/// Edge cases for integer arithmetic, shifts and division.
const EDGES: [i32; 14] =
    [0, 1, -1, 2, -2, 31, 32, 33, 255, 46_341, 65_536, i32::MAX, i32::MIN, i32::MIN + 1];

/// A seeded random generator.
#[derive(Clone, Debug)]
pub struct Rng(oorandom::Rand64);

impl Rng {
    /// Creates a generator for one of the many sequences that a seed has.
    pub fn new(seed: u64, sequence: u64) -> Self {
        let mut rng = oorandom::Rand64::new(u128::from(seed) << 64 | u128::from(sequence));
        // The first outputs of neighbouring seeds are alike.
        rng = oorandom::Rand64::new(u128::from(rng.rand_u64()) << 64 | u128::from(rng.rand_u64()));
        Self(rng)
    }

    /// Returns a random number below `end`, which must not be 0.
    pub fn below(&mut self, end: usize) -> usize {
        self.0.rand_range(0..end as u64) as usize
    }

    /// Returns a random number in a range.
    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.rand_range(u64::from(*range.start())..u64::from(*range.end()) + 1) as u32
    }

    /// Returns true with a probability of one in `times`.
    pub fn one_in(&mut self, times: usize) -> bool {
        self.below(times) == 0
    }

    /// Returns a random one of `items`, which must not be empty.
    pub fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.below(items.len())].clone()
    }

    /// Returns a random one of `items`, or `None` if there are none.
    pub fn choose<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        let mut items: Vec<T> = items.into_iter().collect();
        (!items.is_empty()).then(|| items.swap_remove(self.below(items.len())))
    }

    /// Returns a random integer: mostly a small one, often an edge case, and sometimes any.
    pub fn int(&mut self) -> i32 {
        match self.below(8) {
            0 => self.0.rand_u64() as i32,
            1 | 2 => self.pick(&EDGES),
            _ => self.below(12) as i32 - 2,
        }
    }

    /// Returns a random float: mostly a small one, and often an edge case of rounding or of conversion.
    pub fn float(&mut self) -> f32 {
        const EDGES: [f32; 10] =
            [0.0, -0.0, 0.1, -1.5, 1e-40, 3e38, 2_147_483_648.0, -3e9, f32::INFINITY, f32::NAN];
        if self.one_in(3) { self.pick(&EDGES) } else { self.int() as f32 / 4.0 }
    }

    /// Returns a random short string, of a kind that exercises casts and comparisons.
    pub fn text(&mut self) -> &'static [u8] {
        const TEXTS: [&[u8]; 9] =
            [b"", b"a", b"ab", b"0", b"1", b" -12x", b"true", b"4294967297", b"K\xe4se \"\\n\x1b"];
        self.pick(&TEXTS)
    }
}
