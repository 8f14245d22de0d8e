//! Tally, a tiny stack machine that shows how to add a VM. This program runs a script in every engine, and then fuzzes
//! the engines against each other. `docs/new-vm.md` walks through the code.

mod generate;
mod host;
mod interp;
mod lift;
mod machine;
mod program;

use std::error::Error;
use std::io::stdout;

use scriptlift::aot::{Object, Options};
use scriptlift::fuzz::Fuzzer;
use scriptlift::{Config, Engine, Module};
use scriptlift_common::standin::RunOptions;
use scriptlift_common::{Frontend, LoadLimits, listing};

use crate::program::Program;

/// Loads the example script three times: for the interpreter, for the JIT, and with code from an object file.
fn modules() -> Result<[Module<Program>; 3], Box<dyn Error>> {
    let text = include_bytes!("../squares.lst");
    let limits = LoadLimits::default();
    let file = Program::assemble(&mut listing::parse(text, limits)?.lines, limits)?;
    let interpreter = Config::new().engine(Engine::Interpreter);
    let interpreted: Module<Program> = interpreter.load(&file)?;

    let mut builder = Options::new().builder()?;
    builder.add("squares", interpreted.program().clone());
    #[expect(unsafe_code, reason = "admits native code")]
    // SAFETY: the compiler has just written this object file.
    let object = unsafe { Object::from_bytes(&builder.finish()?.file) }?;
    Ok([
        interpreted,
        Config::new().engine(Engine::Jit).load(&file)?,
        interpreter.object(object).load(&file)?,
    ])
}

fn main() -> Result<(), Box<dyn Error>> {
    for (engine, module) in ["interpreter", "JIT", "object file"].into_iter().zip(modules()?) {
        let stats = Program::run(&module, &RunOptions::default(), Box::new(stdout()))?.stats;
        println!(
            "{engine}: {} of {} instructions native",
            stats.native_instructions, stats.instructions
        );
    }
    let report = Fuzzer::new(1).vm::<Program>().cases(2000).run()?;
    for finding in &report.findings {
        println!("{}\n{}", finding.description(), finding.listing());
    }
    println!("fuzzing: {} cases, {} failures", report.tallies[0].cases, report.findings.len());
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::machine::{Machine, Stop};

    #[test]
    fn every_engine_prints_the_same_at_the_same_instruction() {
        for (module, native) in modules().unwrap().iter().zip([0, 86, 86]) {
            let mut machine = Machine::new(module);
            while machine.turn(None) == Some(Stop::Wait) {}
            assert_eq!(machine.host.printed, [(1, 12), (5, 29), (14, 46), (30, 63), (55, 80)]);
            assert_eq!(machine.core.stats().native_instructions, native);
        }
    }

    #[test]
    fn the_fuzzer_reaches_everything_and_finds_nothing() {
        let report = Fuzzer::new(1).vm::<Program>().cases(1000).run().unwrap();
        let tally = &report.tallies[0];
        assert!(report.findings.is_empty(), "{:?}", report.findings);
        assert!(tally.opcodes_never_reached.is_empty() && tally.exits_never_reached.is_empty());
        assert!(tally.native_instructions > tally.instructions / 2, "{tally:?}");
    }
}
