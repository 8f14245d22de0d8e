//! Writes which functions and instructions have run, as an LCOV tracefile.
//!
//! LCOV counts lines from 1, so an instruction's line is its bytecode position plus 1.

use std::collections::{BTreeMap, HashSet};
use std::path::PathBuf;

use super::input::Input;
use super::output::{percent, shown};

/// A count of functions or instructions, and of how many of them have run.
#[derive(Clone, Copy, Default)]
struct Coverage {
    run: u64,
    all: u64,
}

impl Coverage {
    /// Counts one function or instruction, which has run `hits` times.
    fn add(&mut self, hits: u64) {
        if hits > 0 {
            self.run += 1;
        }
        self.all += 1;
    }

    /// Formats the counts as `RUN of ALL (PERCENT)`.
    fn describe(self) -> String {
        format!("{} of {} ({})", self.run, self.all, percent(self.run, self.all))
    }
}

/// Returns the LCOV tracefile and a one-line summary. `hits` says how often each instruction has run, and `paths` has
/// the file of each of the program's parts.
pub(super) fn tracefile(input: &Input<'_>, paths: &[PathBuf], hits: &[u64]) -> (String, String) {
    let program = input.script.bytecode();
    // By function: each instruction's line and hits. The first is where the function starts.
    let mut by_function = vec![Vec::new(); program.function_count() as usize];
    for instruction in input.script.code_map() {
        let line = u64::from(instruction.position) + 1;
        by_function[instruction.function as usize].push((line, instruction.hits_in(hits)));
    }

    let mut file = String::new();
    let mut functions = Coverage::default();
    let mut instructions = Coverage::default();
    for (part, path) in program.parts().into_iter().zip(paths) {
        file += &format!("SF:{}\n", shown(path));
        let mut own_functions = Coverage::default();
        let mut lines = BTreeMap::new();
        let mut names = HashSet::new();
        let mut calls = String::new();
        for function in part.functions {
            let code = &by_function[function as usize];
            let Some(&(first_line, first_hits)) = code.first() else { continue };
            let mut name = function_name(input, function);
            if !names.insert(name.clone()) {
                name += &format!("@{}", first_line - 1);
            }
            // A recording can start in the middle of a function.
            let has_run = code.iter().any(|&(_, hits)| hits > 0);
            let hits = if has_run { first_hits.max(1) } else { 0 };
            file += &format!("FN:{first_line},{name}\n");
            calls += &format!("FNDA:{hits},{name}\n");
            own_functions.add(hits);
            functions.add(hits);
            for &(line, hits) in code {
                *lines.entry(line).or_insert(0) += hits;
            }
        }
        file += &format!("{calls}FNF:{}\nFNH:{}\n", own_functions.all, own_functions.run);
        let mut own_lines = Coverage::default();
        for (line, hits) in lines {
            file += &format!("DA:{line},{hits}\n");
            own_lines.add(hits);
            instructions.add(hits);
        }
        file += &format!("LF:{}\nLH:{}\nend_of_record\n", own_lines.all, own_lines.run);
    }
    (
        file,
        format!(
            "coverage: functions {}, instructions {}",
            functions.describe(),
            instructions.describe()
        ),
    )
}

/// Returns a function's name within its file, which is the same in every program. Commas are escaped, since one would
/// end the name in LCOV.
fn function_name(input: &Input<'_>, function: u32) -> String {
    let name = input.script.name_in_file(function).to_string().replace(',', "\\x2c");
    if name.is_empty() { "(unnamed)".into() } else { name }
}
