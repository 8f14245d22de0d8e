//! The PxdScript benchmarks.

use std::fmt::Write;
use std::hint::black_box;

use super::fibonacci;

pub fn loops() -> Vec<i32> {
    let is_prime = |n: &i32| {
        (2..).take_while(|divisor| divisor * divisor <= *n).all(|divisor| n % divisor != 0)
    };
    let (primes, mut steps) = ((2..black_box(100_000)).filter(is_prime).count(), 0);
    for mut v in 1..black_box(10_000) {
        while v != 1 {
            v = if v % 2 == 0 { v / 2 } else { 3 * v + 1 };
            steps += 1;
        }
    }
    let hash =
        (0..black_box(1_000_000)).fold(1_i32, |hash, i| hash.wrapping_mul(31).wrapping_add(i));
    vec![primes as i32, steps, hash]
}

fn takeuchi(x: i32, y: i32, z: i32) -> i32 {
    let next = |x, y, z| takeuchi(black_box(x), black_box(y), black_box(z));
    if y >= x { z } else { next(next(x - 1, y, z), next(y - 1, z, x), next(z - 1, x, y)) }
}

pub fn calls() -> Vec<i32> {
    vec![fibonacci(black_box(31)), takeuchi(black_box(24), 16, 8)]
}

pub fn strings() -> Vec<i32> {
    let (mut hits, mut sum, mut line) = (0, 0_i32, String::new());
    for i in 0..black_box(400_000) {
        hits += i32::from(
            format!("{}_{}", black_box("torch_in_the_hall"), i % 1000) == "torch_in_the_hall_500",
        );
        sum = sum.wrapping_add(format!("{}{}", i % 97, i % 89).parse().unwrap());
        if i % 20 == 0 {
            line.clear();
        }
        write!(line, "{}", i % 3 == 0).unwrap();
    }
    black_box(line);
    vec![hits, sum, 0]
}
