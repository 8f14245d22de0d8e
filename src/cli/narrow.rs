//! Says where a difference is, and searches for the compiled function that causes it.

use std::ops::Range;

use scriptlift_common::listing::around;
use scriptlift_runtime::Difference;

use super::Error;
use super::input::Input;

/// Returns the listing around the place of a difference, after an empty line, or `None` if that place cannot be listed.
/// `files` has the file of each of the program's parts, or of only the first few.
pub(super) fn listing_at(
    input: &Input<'_>,
    files: &[&[u8]],
    difference: &Difference,
) -> Option<String> {
    let (name, position) = difference.place()?;
    let function = input.functions_named(name).ok()?[0];
    let parts = input.script.bytecode().parts();
    let file = files.get(parts.iter().position(|part| part.functions.contains(&function))?)?;
    let listing = input.format.list(file, Some(&input.script.name_in_file(function))).ok()?;
    Some(format!("\n\n{}", around(&listing, position)))
}

/// Bisects for a minimal range of functions whose compilation causes a failure. `fails` runs the script with only a
/// range compiled, and must return true for the range of all functions.
///
/// Returns the names of the range's first function and, if it has several, of its last.
pub(super) fn narrow(
    input: &Input<'_>,
    fails: impl Fn(Range<u32>) -> Result<bool, Error>,
) -> Result<Vec<String>, Error> {
    let bisect = |mut good: u32, mut bad: u32, range: &dyn Fn(u32) -> Range<u32>| {
        while good.abs_diff(bad) > 1 {
            let middle = good.midpoint(bad);
            if fails(range(middle))? {
                bad = middle;
            } else {
                good = middle;
            }
        }
        Ok::<_, Error>(bad)
    };
    let end = bisect(0, input.script.bytecode().function_count(), &|end| 0..end)?;
    let start = bisect(end, 0, &|start| start..end)?;
    let functions = match end - start {
        0 => Vec::new(),
        1 => vec![start],
        _ => vec![start, end - 1],
    };
    Ok(functions.into_iter().map(|function| input.function_name(function)).collect())
}

/// Returns the sentence that reports what [`narrow`] has found, after an empty line.
pub(super) fn describe_narrowed(names: &[String]) -> String {
    match names {
        [] => String::new(),
        [only] => format!("\n\nIt is enough to compile {only}."),
        [first, .., last] => format!("\n\nIt takes {first} and {last} compiled together."),
    }
}
