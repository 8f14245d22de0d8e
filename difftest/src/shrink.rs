//! Shrinks a failing case, by editing its listing and its setup.
//!
//! The edits know no VM. Most of them break the program or cure the failure, and are undone. The cuts that are kept
//! leave the stacks balanced, because otherwise the case would no longer fail.
//!
//! A *run* here is a sequence of adjacent lines. A *landmark* is a line that is not an instruction: a label or a
//! directive.

use crate::case::is_instruction;
use crate::mutate::trailing_number;
use crate::{Case, Setup};

/// The most adjacent lines that are cut or replaced as a run.
const MAX_RUN: usize = 14;
/// The number of following landmarks that are tried as the end of a cut that starts at a landmark.
const MAX_LANDMARKS: usize = 8;
/// The most lines in a listing on which the costly edits are tried. In a longer one, the other edits can still make
/// progress.
const MAX_LINES: usize = 120;
/// The number of other seeds for the host under which a cut is tried.
const OTHER_HOSTS: u32 = 8;

/// The smallest failing case so far, and the test of whether a case still fails.
struct Shrinker<'a, F> {
    lines: Vec<String>,
    setup: Setup,
    simplest: &'a [&'a str],
    still_fails: F,
}

/// Returns the smallest case found for which `still_fails` holds. It must hold for `case`.
pub(crate) fn shrink(
    case: &Case,
    simplest: &[&str],
    still_fails: impl FnMut(&Case) -> bool,
) -> Case {
    let lines = case.listing.lines().filter(|line| !line.is_empty()).map(String::from).collect();
    let mut shrinker = Shrinker { lines, setup: case.setup, simplest, still_fails };
    // A bug at an entry point in straight-line code needs a whole span of such code, unless spans are short.
    shrinker.attempt(|_, setup| setup.span = 1);
    loop {
        let before = shrinker.case();
        shrinker.simplify_setup();
        shrinker.cut_between_landmarks();
        shrinker.cut_runs();
        if shrinker.case() == before {
            shrinker.replace_runs();
            shrinker.cut_pairs();
            shrinker.lower_numbers();
        }
        if shrinker.case() == before {
            shrinker.cut_under_other_hosts();
        }
        if shrinker.case() == before {
            shrinker.attempt(|_, setup| setup.span = 0);
            return shrinker.case();
        }
    }
}

impl<F: FnMut(&Case) -> bool> Shrinker<'_, F> {
    /// Returns the smallest failing case so far, built from the current lines and setup.
    fn case(&self) -> Case {
        Case { listing: self.lines.join("\n") + "\n", setup: self.setup }
    }

    /// Applies an edit, and undoes it unless it changes the case and the case still fails. Returns whether it was kept.
    fn attempt(&mut self, edit: impl FnOnce(&mut Vec<String>, &mut Setup)) -> bool {
        let before = (self.lines.clone(), self.setup);
        edit(&mut self.lines, &mut self.setup);
        let case = self.case();
        let kept = (&self.lines, self.setup) != (&before.0, before.1) && (self.still_fails)(&case);
        if !kept {
            (self.lines, self.setup) = before;
        }
        kept
    }

    /// Tries to remove `len` lines from the index `start`. Returns whether the cut was kept.
    fn cut(&mut self, start: usize, len: usize) -> bool {
        start + len <= self.lines.len()
            && self.attempt(|lines, _| drop(lines.drain(start..start + len)))
    }

    /// Tries to reset each field of the setup but `span` to its default, and then to lower the threshold.
    fn simplify_setup(&mut self) {
        let mut plain = Setup { span: self.setup.span, ..Setup::default() };
        for (index, (_, plain)) in plain.fields().into_iter().enumerate() {
            self.attempt(|_, setup| *setup.fields()[index].1 = *plain);
        }
        // Under a lower threshold, fewer calls and rounds make a function hot.
        for lower in 1..self.setup.threshold {
            if self.attempt(|_, setup| setup.threshold = lower) {
                break;
            }
        }
    }

    /// Cuts whole functions and branches: what lies between two labels or directives.
    fn cut_between_landmarks(&mut self) {
        for start in (1..self.lines.len()).rev() {
            let is_landmark = |line: Option<&String>| line.is_none_or(|line| !is_instruction(line));
            if !is_landmark(self.lines.get(start)) && !is_landmark(self.lines.get(start - 1)) {
                continue;
            }
            let ends =
                (start + 1..=self.lines.len()).filter(|&end| is_landmark(self.lines.get(end)));
            let ends: Vec<_> = ends.take(MAX_LANDMARKS).collect();
            for end in ends.into_iter().rev() {
                if self.cut(start, end - start) {
                    break;
                }
            }
        }
    }

    /// Tries to cut a sequence of adjacent lines at every index, longest first.
    fn cut_runs(&mut self) {
        for start in (1..self.lines.len()).rev() {
            for len in (1..=MAX_RUN).rev() {
                if self.cut(start, len) {
                    break;
                }
            }
        }
    }

    /// Puts one simple instruction in place of an expression or a call.
    fn replace_runs(&mut self) {
        for start in (1..self.lines.len()).rev() {
            for (len, simple) in
                (1..=MAX_RUN).rev().flat_map(|len| self.simplest.iter().map(move |s| (len, s)))
            {
                let Some(run) = self.lines.get(start..start + len) else { continue };
                let is_simpler = match run.iter().filter(|line| is_instruction(line)).count() {
                    0 => false,
                    1 => len == 1 && !self.simplest.contains(&run[0].trim()),
                    _ => true,
                };
                if is_simpler
                    && self.attempt(|lines, _| {
                        drop(lines.splice(start..start + len, [format!("    {simple}")]))
                    })
                {
                    break;
                }
            }
        }
    }

    /// Tries to cut two distant lines together, such as a push and the line that consumes it, or a parameter and its
    /// argument. A directive that ends in a positive number has that number lowered by one instead of being cut.
    fn cut_pairs(&mut self) {
        if self.lines.len() > MAX_LINES {
            return;
        }
        for second in (2..self.lines.len()).rev() {
            for first in (1..second).rev() {
                let lower = |line: &mut String| match trailing_number(line) {
                    Some((start, number @ 1..)) if !is_instruction(line) => {
                        *line = format!("{}{}", &line[..start], number - 1)
                    }
                    _ => line.clear(),
                };
                self.attempt(|lines, _| {
                    if second < lines.len()
                        && (is_instruction(&lines[first]) || is_instruction(&lines[second]))
                    {
                        lower(&mut lines[first]);
                        lower(&mut lines[second]);
                        lines.retain(|line| !line.is_empty());
                    }
                });
            }
        }
    }

    /// Tries cuts together with other seeds for the host. That removes lines which matter only because they move the
    /// end of a budget, and with it the host's random choices.
    fn cut_under_other_hosts(&mut self) {
        if self.lines.len() > MAX_LINES {
            return;
        }
        for start in (1..self.lines.len()).rev() {
            let cuts =
                [8, 3, 1].into_iter().flat_map(|len| (1..=OTHER_HOSTS).map(move |n| (len, n)));
            for (len, step) in cuts {
                let is_kept = start + len <= self.lines.len()
                    && self.attempt(|lines, setup| {
                        lines.drain(start..start + len);
                        setup.host = setup.host.wrapping_add(step);
                    });
                if is_kept {
                    break;
                }
            }
        }
    }

    /// Tries to replace the number that ends each line by 0, or else by its half.
    fn lower_numbers(&mut self) {
        for at in 1..self.lines.len() {
            if let Some((start, number @ 1..)) = trailing_number(&self.lines[at]) {
                for lower in [0, number / 2] {
                    if self
                        .attempt(|lines, _| lines[at] = format!("{}{lower}", &lines[at][..start]))
                    {
                        break;
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_what_the_failure_needs() {
        let body = (0..60).map(|n| format!("    push {}\n", n + 100)).collect::<String>();
        let setup = Setup { writes: 1, switches: 1, ..Setup::default() };
        let case = Case { listing: format!(".format x\nmain:\n{body}"), setup };
        let fails = |case: &Case| {
            case.setup.writes == 1
                && ["push 107", "push 151"].iter().all(|l| case.listing.contains(l))
        };
        let shrunk = shrink(&case, &["nop"], fails);
        assert_eq!(shrunk.to_string(), "; fuzz: writes=1\n.format x\n    push 107\n    push 151\n");
    }

    #[test]
    fn cuts_lines_that_only_keep_the_host_in_step() {
        let listing = format!(".format x\n{}    fail\n", "    nop\n".repeat(40));
        let case = Case { listing, setup: Setup { host: 1, ..Setup::default() } };
        // Under one host, only one length of listing fails.
        let fails = |case: &Case| {
            case.listing.contains("fail") && case.setup.host as usize + case.instructions() == 42
        };
        assert_eq!(shrink(&case, &[], fails).listing, ".format x\n    fail\n");
    }
}
