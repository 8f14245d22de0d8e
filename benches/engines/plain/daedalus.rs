//! The Daedalus benchmarks that call no external.

use std::hint::black_box;

pub fn arith(n: i32) -> i32 {
    let (mut x, mut sum) = (12345, 0);
    for i in 0..n {
        x = (x * 1103 + 12345) & 0xf_ffff;
        sum += if x & 4 == 0 { x % 97 } else { -((x >> 3) / 7) };
        sum = (sum + ((i & 255) << 2)) & 0xff_ffff;
    }
    sum
}

pub fn calls(n: i32) -> i32 {
    let damage = |base: i32, armour: i32| (base * 130 / 100 - armour).clamp(5, 250);
    (0..n).fold(0, |sum, i| (damage(i & 255, sum & 63) + sum) & 0xf_ffff)
}

pub fn recursion(n: i32) -> i32 {
    fn walk(walked: &mut i32, left: i32) {
        if left > 0 {
            *walked = (*walked + left * left) & 0xf_ffff;
            walk(walked, black_box(left - 1));
        }
    }
    let mut walked = 0;
    (0..n).step_by(50).for_each(|i| walk(&mut walked, 49 + (i & 1)));
    walked
}

struct Person {
    health: i32,
    full_health: i32,
    guild: i32,
    level: i32,
    gold: i32,
}

pub fn members(n: i32) -> i32 {
    let person = |health, guild, level| {
        black_box(Person { health, full_health: health, guild, level, gold: 0 })
    };
    let (mut player, mut guard, mut falls, mut tally) =
        (person(40, 1, 1), person(300, 2, 20), 0, 0);
    let mut hit = |a: &mut Person, b: &mut Person| {
        b.health -= a.level + 3;
        if b.health <= 0 {
            b.health = b.full_health;
            a.gold += b.level;
            falls += 1;
        }
        tally = (tally + a.health * b.guild) & 0xffff;
    };
    for _ in 0..n {
        hit(&mut player, &mut guard);
        hit(&mut guard, &mut player);
    }
    falls + tally + player.gold + guard.gold
}
