//! Compares two runs line by line, as they go.

use std::collections::VecDeque;
use std::io::{self, BufRead, BufReader, PipeWriter};
use std::panic::resume_unwind;

use scriptlift_runtime::Difference;

/// The outcome of [`compare`].
#[derive(Debug)]
pub struct Compared<R> {
    /// The first difference, if there is one.
    pub difference: Option<Difference>,
    /// What each run returned. A run's writes fail once a difference has been found.
    pub results: [R; 2],
}

/// Calls `run` with 0 and with 1, each on its own thread, and compares the lines that the two write. Only the last few
/// lines are kept, so the runs may be of any length.
///
/// The runs need not agree after the line `last_line`. If both reach it, that is returned as a difference too, whose
/// two lines are equal.
pub fn compare<R: Send>(
    last_line: Option<&str>,
    run: impl Fn(usize, PipeWriter) -> R + Sync,
) -> io::Result<Compared<R>> {
    let ((left, left_writer), (right, right_writer)) = (io::pipe()?, io::pipe()?);
    std::thread::scope(|scope| {
        let run = &run;
        let threads = [(0, left_writer), (1, right_writer)]
            .map(|(side, pipe)| scope.spawn(move || run(side, pipe)));
        let difference = first_difference([left, right].map(BufReader::new), last_line);
        let results =
            threads.map(|thread| thread.join().unwrap_or_else(|panic| resume_unwind(panic)));
        Ok(Compared { difference: difference?, results })
    })
}

/// Reads two logs in step, and returns the first line at which they differ, or at which both have `last_line`.
pub(crate) fn first_difference(
    mut runs: [impl BufRead; 2],
    last_line: Option<&str>,
) -> io::Result<Option<Difference>> {
    let text = |line: &Vec<u8>| String::from_utf8_lossy(line.trim_ascii_end()).into_owned();
    let mut before = VecDeque::new();
    for line in 1.. {
        let mut lines = [Vec::new(), Vec::new()];
        for (run, line) in runs.iter_mut().zip(&mut lines) {
            run.read_until(b'\n', line)?;
        }
        let is_last = last_line.is_some_and(|last| lines[0].trim_ascii_end() == last.as_bytes());
        if lines[0] != lines[1] || is_last {
            let lines = lines.each_ref().map(|line| (!line.is_empty()).then(|| text(line)));
            return Ok(Some(Difference { line, before: before.iter().map(text).collect(), lines }));
        }
        let [agreed, _] = lines;
        if agreed.is_empty() {
            break;
        }
        if before.len() == Difference::CONTEXT_LINES {
            before.pop_front();
        }
        before.push_back(agreed);
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    fn difference(texts: [&str; 2]) -> Option<Difference> {
        compare(Some("last"), |side, mut pipe| pipe.write_all(texts[side].as_bytes()))
            .unwrap()
            .difference
    }

    #[test]
    fn equal_runs_have_no_difference() {
        assert_eq!(difference(["a\nb\n", "a\nb\n"]), None);
    }

    #[test]
    fn a_run_that_ends_early_differs() {
        let expected =
            Difference { line: 2, before: vec!["a".into()], lines: [Some("b".into()), None] };
        assert_eq!(difference(["a\nb\n", "a\n"]), Some(expected));
    }

    #[test]
    fn nothing_is_compared_after_the_last_line() {
        let found = difference(["a\nlast\nb\n", "a\nlast\nc\n"]).unwrap();
        assert_eq!((found.line, found.lines), (2, [Some("last".into()), Some("last".into())]));
    }

    #[test]
    fn a_difference_names_its_place() {
        let found = difference(["x 1\tafter 9\tin a at b at 12\tin main at 3\n", "x 2\n"]).unwrap();
        assert_eq!(found.place(), Some(("a at b", 12)));
    }

    #[test]
    fn endless_runs_are_stopped_by_their_difference() {
        let compared = compare(None, |side, mut pipe| {
            (0..).find(|n| writeln!(pipe, "{}", n * (side + 1)).is_err())
        });
        assert_eq!(
            compared.unwrap().difference.unwrap().lines,
            [Some("1".into()), Some("2".into())]
        );
    }
}
