//! The programs that Daedalus, Pathologic and PxdScript have in common.

/// A program's name, its size, its result, and the same algorithm in Rust.
#[derive(Clone, Copy)]
pub struct Program {
    pub name: &'static str,
    pub size: i32,
    pub result: i32,
    pub plain: fn(i32) -> i32,
}

pub const PROGRAMS: [Program; 4] = [
    Program { name: "helpers", size: 60_000, result: 162_809, plain: helpers },
    Program { name: "branches", size: 1_000_000, result: 660_385, plain: branches },
    Program { name: "calendar", size: 500_000, result: 212_395, plain: calendar },
    Program { name: "states", size: 1_000_000, result: 3_378_218, plain: states },
];

fn helpers(n: i32) -> i32 {
    fn gcd(mut a: i32, mut b: i32) -> i32 {
        while b != 0 {
            (a, b) = (b, a % b);
        }
        a
    }
    fn digit_sum(mut n: i32) -> i32 {
        let mut total = 0;
        while n > 0 {
            total += n % 10;
            n /= 10;
        }
        total
    }
    fn root(n: i32) -> i32 {
        let mut root = 0;
        while (root + 1) * (root + 1) <= n {
            root += 1;
        }
        root
    }
    fn power(mut base: i32, mut exponent: i32) -> i32 {
        let mut result = 1;
        while exponent > 0 {
            if exponent % 2 == 1 {
                result = result * base % 10007;
            }
            base = base * base % 10007;
            exponent /= 2;
        }
        result
    }
    let mut total = 0;
    for i in 1..n + 1 {
        total += gcd(i, 5040) + digit_sum(i * 7919);
        total = (total + root(i % 400) + power(i % 100, i % 64)) % 1_000_003;
    }
    total
}

fn branches(n: i32) -> i32 {
    let (mut seed, mut health, mut hits, mut best) = (1, 500, 0, 0);
    for _ in 0..n {
        seed = (seed * 75 + 74) % 65537;
        let roll = seed % 100;
        if roll < 50 {
            health -= roll;
            hits += 1;
        } else {
            health += 25;
        }
        health = i32::clamp(health, 400, 600);
        if seed % 3 == 0 {
            best += health;
        }
        if best > 1_000_000 {
            best -= 1_000_000;
        }
    }
    hits + best
}

fn calendar(n: i32) -> i32 {
    fn date(day: i32) -> i32 {
        let era = day / 146_097;
        let in_era = day - era * 146_097;
        let year = (in_era - in_era / 1460 + in_era / 36524 - in_era / 146_096) / 365;
        let in_year = in_era - (365 * year + year / 4 - year / 100);
        let month = (5 * in_year + 2) / 153;
        (year + era * 400) * 10000 + month * 100 + in_year - (153 * month + 2) / 5
    }
    let clock = |second: i32| second / 3600 % 24 * 10000 + second / 60 % 60 * 100 + second % 60;
    (0..n).fold(0, |total, i| (total + date(700_000 + i) + clock(i * 37)) % 1_000_003)
}

fn states(n: i32) -> i32 {
    let step = |state, event| match (state, event) {
        (0, ..3) => 1,
        (0, _) => 0,
        (1, ..4) => 2,
        (1, 13..) => 0,
        (1, _) => 1,
        (2, 0) => 4,
        (2, ..8) => 3,
        (2, _) => 1,
        (3, ..10) => 2,
        (3, _) => 4,
        (_, ..5) => 0,
        _ => 4,
    };
    let (mut seed, mut state, mut total, mut changes) = (7, 0, 0, 0);
    for _ in 0..n {
        seed = (seed * 1103 + 12345) % 1_048_573;
        let new = step(state, seed / 64 % 16);
        if new != state {
            changes += 1;
        }
        state = new;
        total += state;
    }
    total * 3 + changes
}
