//! The ratios that the project aims at, and how the figures compare.

use crate::suite::{Results, Rounded, Table};
use crate::{crossings, games, programs, scale, scripts, tiering};

/// A limit on the ratio of two columns. `AtMost` and `AtLeast` apply to each row.
enum Bound {
    AtMost(f64),
    AtLeast(f64),
    /// An upper limit on the geometric mean of the rows' ratios.
    MeanAtMost(f64),
    /// A lower limit on the geometric mean of the rows' ratios.
    MeanAtLeast(f64),
}

use Bound::{AtLeast, AtMost, MeanAtLeast, MeanAtMost};

/// A performance target: the table, substrings that select its rows by name, the numerator's and the denominator's
/// columns, and the bound on their ratio.
type Target = (Table, &'static [&'static str], [&'static str; 2], Bound);

const TARGETS: [Target; 21] = [
    (scripts::TABLE, &["daedalus", "pathologic", "pxd"], ["jit", "Rust"], AtMost(1.5)),
    (scripts::TABLE, &["daedalus"], ["ZenKit", "jit"], MeanAtLeast(100.0)),
    (scripts::TABLE, &["daedalus"], ["ZenKit", "interp"], MeanAtLeast(8.0)),
    (games::LOADING, &["Gothic"], ["auto", "ZenKit"], AtMost(0.5)),
    (scripts::TABLE, &["pxd loops, budget 129"], ["interp", "jit"], AtLeast(3.0)),
    (scripts::TABLE, &["pxd calls, budget 129"], ["interp", "jit"], AtLeast(2.0)),
    (scripts::TABLE, &["strings"], ["interp", "jit"], AtLeast(1.5)),
    (scripts::TABLE, &["pxd"], ["original", "interp"], AtLeast(1.5)),
    (scripts::TABLE, &["gsc"], ["LuaJIT off", "jit"], AtLeast(2.0)),
    (scripts::TABLE, &["gsc"], ["jit", "LuaJIT on"], MeanAtMost(2.0)),
    (programs::TABLE, &[""], ["auto", "LuaJIT on"], AtMost(1.25)),
    (games::TABLE, &["Gothic", "Pathologic"], ["interp", "jit"], AtLeast(2.0)),
    (scripts::TABLE, &["i76 mission"], ["interp", "jit"], AtLeast(2.0)),
    (games::TABLE, &["Black Ops"], ["interp", "jit"], AtLeast(1.5)),
    (crossings::TABLE, &["entering"], ["jit", "dyn Fn"], AtMost(10.0)),
    (crossings::TABLE, &["calling"], ["jit", "dyn Fn"], AtMost(4.0)),
    (crossings::TABLE, &["resuming"], ["jit", "dyn Fn"], AtMost(15.0)),
    (tiering::PROCESSES, &[""], ["auto", "interp"], AtMost(1.1)),
    (tiering::LONG, &[""], ["auto", "jit"], AtMost(1.25)),
    (scale::TIME, &[""], ["100,000", "10,000"], AtMost(1.5)),
    (scale::MEMORY, &[""], ["100,000", "10,000"], AtMost(1.5)),
];

pub fn print(Results(rows): &Results) {
    println!("\n| of | ratio | aim | measured | missed by |\n|---|---|---|--:|---|");
    for (table, names, [of, to], bound) in &TARGETS {
        let chosen = rows
            .iter()
            .filter(|row| row.table == *table && names.iter().any(|name| row.name.contains(name)));
        let mut ratios: Vec<_> =
            chosen.filter_map(|row| Some((&row.name[..], row.ratio(of, to)?))).collect();
        if matches!(bound, MeanAtMost(_) | MeanAtLeast(_)) && !ratios.is_empty() {
            let logs = ratios.iter().map(|(_, ratio)| ratio.ln());
            ratios = vec![("geometric mean", (logs.sum::<f64>() / ratios.len() as f64).exp())];
        }
        ratios.sort_by(|a, b| a.1.total_cmp(&b.1));
        let measured = match ratios[..] {
            [] => continue,
            [(_, only)] => Rounded(only).to_string(),
            [(_, least), .., (_, most)] => format!("{} to {}", Rounded(least), Rounded(most)),
        };
        let (aim, allowed) = match *bound {
            AtMost(most) | MeanAtMost(most) => (format!("≤ {most}"), 0.0..=most),
            AtLeast(least) | MeanAtLeast(least) => (format!("≥ {least}"), least..=f64::MAX),
        };
        let misses = ratios.iter().filter(|(_, ratio)| !allowed.contains(ratio));
        let misses: Vec<_> =
            misses.map(|(name, ratio)| format!("{name} ({})", Rounded(*ratio))).collect();
        let subject = if names[0].is_empty() { table.0.into() } else { names.join("; ") };
        println!("| {subject} | {of} / {to} | {aim} | {measured} | {} |", misses.join("; "));
    }
}
