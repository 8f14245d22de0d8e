//! The Interstate '76 benchmarks that compute. They only count, as the language must, and never yield.

use std::hint::black_box;

pub fn primes() -> (i32, i32) {
    let divides = |divisor: i32, n: i32| {
        (0..n).fold(0, |rest, _| if rest + 1 == divisor { 0 } else { rest + 1 }) == 0
    };
    let primes = (2..black_box(400)).filter(|&n| !(2..n).any(|divisor| divides(divisor, n)));
    primes.fold((0, 0), |(count, _), n| (count + 1, n))
}

pub fn calls() -> i32 {
    fn count_leaves(n: i32, sum: &mut i32) {
        if n < 2 {
            *sum += i32::from(n == 1);
        } else {
            count_leaves(black_box(n - 1), sum);
            count_leaves(black_box(n - 2), sum);
        }
    }
    let mut sum = 0;
    count_leaves(black_box(30), &mut sum);
    sum
}
