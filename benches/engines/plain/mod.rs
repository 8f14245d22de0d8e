//! The benchmarks' algorithms in plain Rust, as the best speed that native code could hope for. Sizes and the arguments
//! of recursive calls go through `black_box`, so that the compiler cannot compute results ahead of time.

pub mod daedalus;
pub mod gsc;
pub mod i76;
pub mod pathologic;
pub mod pxd;
pub mod typed;

use std::fmt::Debug;
use std::hint::black_box;

use crate::suite::{Run, timed};

type Vector = [f32; 3];

pub fn rust<T: PartialEq + Debug + 'static>(
    work: impl Fn() -> T + 'static,
    expected: T,
) -> (&'static str, Run) {
    ("Rust", timed(move || assert_eq!(work(), expected)))
}

fn fibonacci(n: i32) -> i32 {
    if n < 2 { n } else { fibonacci(black_box(n - 1)) + fibonacci(black_box(n - 2)) }
}

fn add(a: Vector, b: Vector) -> Vector {
    [a[0] + b[0], a[1] + b[1], a[2] + b[2]]
}

fn subtract(a: Vector, b: Vector) -> Vector {
    [a[0] - b[0], a[1] - b[1], a[2] - b[2]]
}

fn dot(a: Vector, b: Vector) -> f32 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}
