//! The Pathologic benchmarks.

use std::fmt::Write;
use std::hint::black_box;

use super::{Vector, add, dot, fibonacci, subtract};

pub fn loops() -> i32 {
    let (mut primes, mut hash, mut sevens, mut label) = (0, 0_i32, 0, String::new());
    for n in 2..black_box(60_002) {
        let mut divisor = 2;
        while divisor * divisor <= n && n % divisor != 0 {
            divisor += 1;
        }
        if divisor * divisor > n {
            primes += 1;
            label.clear();
            write!(label, "digit_{}", n % 10).unwrap();
            sevens += i32::from(label == "digit_7");
        }
        hash = (hash ^ divisor).wrapping_mul(16_777_619);
    }
    black_box((primes, hash));
    sevens
}

pub fn calls() -> i32 {
    (0..black_box(50)).map(|round| fibonacci(19 + round % 3)).sum()
}

fn cross(a: Vector, b: Vector) -> Vector {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn vectors() -> f32 {
    let (mut position, mut velocity, mut sum) =
        black_box(([100.0, 0.0, 50.0], [0.0, 4.0, 1.0], 0.0));
    for _ in 0..black_box(500_000) {
        let ahead = subtract([0.0, 20.0, 0.0], position);
        let length = dot(ahead, ahead).sqrt();
        let heading = if length < 1e-6 { [0.0; 3] } else { ahead.map(|axis| axis / length) };
        let steering = add(cross(heading, [0.0, 0.125, 0.0]), heading);
        velocity = add(steering, velocity.map(|axis| axis * 0.96875));
        position = add(position, velocity.map(|axis| axis / 4.0));
        if position[1] < 0.0 {
            velocity[1] = -velocity[1];
        }
        sum += dot(velocity, heading);
    }
    sum
}
