//! Small random edits of any VM's listing.

use crate::case::is_instruction;
use crate::{Rng, Target};

/// Returns `listing` with one to three random edits. The result nearly always assembles, since labels and tables stay.
pub(crate) fn mutate(listing: &str, target: &dyn Target, rng: &mut Rng) -> String {
    let mut lines: Vec<String> = listing.lines().map(String::from).collect();
    for _ in 0..rng.within(1..=3) {
        let mut instruction =
            || rng.choose((0..lines.len()).filter(|&i| is_instruction(&lines[i])));
        let (Some(at), Some(other)) = (instruction(), instruction()) else {
            break;
        };
        match rng.below(6) {
            0 => drop(lines.remove(at)),
            1 => lines.insert(at, lines[other].clone()),
            2 => lines[at] = lines[other].clone(),
            3 => lines.swap(at, other),
            4 => lines.insert(at, format!("    {}", target.junk(rng))),
            _ => {
                let numbered =
                    (1..lines.len()).filter_map(|i| Some((i, trailing_number(&lines[i])?)));
                if let Some((at, (start, number))) = rng.choose(numbered) {
                    let nearby = (number + rng.pick(&[-1, 1, 1, 2])).max(0);
                    lines[at] = format!("{}{nearby}", &lines[at][..start]);
                }
            }
        }
    }
    lines.join("\n") + "\n"
}

/// Returns the byte offset and the value of the number that ends a line, if there is one and it fits in an `i16`.
pub(crate) fn trailing_number(line: &str) -> Option<(usize, i64)> {
    let start = line.rfind([' ', '='])? + 1;
    Some((start, line[start..].parse::<i16>().ok()?.into()))
}
