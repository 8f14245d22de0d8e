//! The GSC benchmarks that have one thread.

use std::collections::HashMap;
use std::hint::black_box;

use super::{Vector, add, dot, fibonacci, subtract};

pub fn calls() -> String {
    let (step, mut total): (fn(&mut i32, i32), _) =
        (black_box(|total, x| *total = total.wrapping_add(x)), 0);
    (0..300_000).for_each(|i| step(&mut total, i));
    format!("{} {total}", fibonacci(black_box(28)))
}

pub fn loops() -> String {
    let hash = (0..black_box(500_000))
        .fold(1_i32, |hash, i| hash.wrapping_mul(31).wrapping_add(i) ^ (hash >> 7));
    let (mut count, mut tally) = (0, HashMap::<String, i32>::new());
    for _ in 0..10 {
        let mut composite = vec![false; black_box(20_000)];
        count = 0;
        for i in 2..composite.len() {
            if !composite[i] {
                count += 1;
                composite.iter_mut().skip(i * i).step_by(i).for_each(|multiple| *multiple = true);
            }
        }
    }
    for i in 0..black_box(100_000) {
        *tally.entry(format!("k{}", i * 7 % 101)).or_default() += i;
    }
    format!("{hash} {count} {} {} {}", tally.len(), tally["k0"], tally["k100"])
}

pub fn vectors() -> i32 {
    let start = |i: i32| ([i, i * i % 5, i * 3 % 7].map(|axis| axis as f32), [0.0; 3]);
    let mut bodies: Vec<(Vector, Vector)> = (0..black_box(8)).map(start).collect();
    for _ in 0..4000 {
        for i in 0..bodies.len() {
            for j in 0..bodies.len() {
                let between = subtract(bodies[j].0, bodies[i].0);
                let pull = 0.01 / (dot(between, between) + 1.0);
                bodies[i].1 = add(bodies[i].1, between.map(|axis| axis * pull));
            }
        }
        for (position, velocity) in &mut bodies {
            *position = add(*position, velocity.map(|axis| axis * 0.01));
        }
    }
    (bodies[7].0[0] * 1e6) as i32
}
