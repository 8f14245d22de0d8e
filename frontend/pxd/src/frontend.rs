//! Implements [`Frontend`], through which the command line and other tools use this VM.

use scriptlift_common::check::{Bindings, Examination};
use scriptlift_common::listing::{Line, SyntaxError};
use scriptlift_common::recording::{Log, ReplayOptions, ReplayReport};
use scriptlift_common::standin::{RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, LoadError, LoadLimits, MappedInstruction, map_by_starts};
use scriptlift_runtime::{Module, Text};

use crate::container::Container;
use crate::program::Op;
use crate::{Program, check, listing, machine, standin};

impl Frontend for Program {
    const NAME: &'static str = "pxd";
    const SOURCE_STAMP: &'static str = env!("SOURCE_STAMP");
    const EXTENSIONS: &'static [&'static str] = &["cde"];

    fn load(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        Self::load_with_limits(file, limits)
    }

    fn detect(file: &[u8], limits: LoadLimits) -> Option<Self> {
        let (container, is_canonical) = Container::read(file, limits).ok()?;
        is_canonical.then(|| Self::new(file, container))
    }

    fn list(file: &[u8], limits: LoadLimits, function: Option<&[u8]>) -> Result<String, LoadError> {
        Container::read(file, limits).map(|(container, _)| listing::print(&container, function))
    }

    fn assemble(lines: &mut [Line], _limits: LoadLimits) -> Result<Vec<u8>, SyntaxError> {
        listing::assemble(lines).map(|container| container.write())
    }

    fn examine(&self, _: Option<&Bindings>) -> Examination {
        check::examine(self)
    }

    fn code_map(&self) -> Vec<MappedInstruction> {
        map_by_starts(
            self.bodies.iter().map(|body| body.start),
            self.instructions().map(|(position, _)| position),
        )
    }

    fn host_calls(&self) -> Vec<Text> {
        let mut names = std::collections::BTreeSet::new();
        for (_, op) in self.instructions() {
            match op {
                Op::SetInt(target) => names.insert(target.opcode().mnemonic().as_bytes()),
                Op::CallImport(import) => names.insert(&self.imports[import as usize][..]),
                _ => false,
            };
        }
        names.into_iter().map(Text::from).collect()
    }

    fn replay(
        module: &Module<Self>,
        log: Log,
        options: ReplayOptions,
    ) -> Result<ReplayReport, String> {
        machine::replay(module, log, options)
    }

    fn run(module: &Module<Self>, options: &RunOptions, sink: Sink) -> Result<RunReport, RunError> {
        standin::run(module, options, sink)
    }
}
