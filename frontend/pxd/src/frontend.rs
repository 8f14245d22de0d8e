//! This VM, as tools see it.

use scriptlift_common::listing::{Line, SyntaxError};
use scriptlift_common::standin::{RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, LoadError, LoadLimits};
use scriptlift_runtime::{Module, Text};

use crate::container::Container;
use crate::program::Op;
use crate::{Program, listing, standin};

impl Frontend for Program {
    const NAME: &'static str = "pxd";
    const SOURCE_STAMP: &'static str = env!("SOURCE_STAMP");
    const EXTENSIONS: &'static [&'static str] = &["cde"];

    fn load(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        Self::load_with_limits(file, limits)
    }

    fn detect(file: &[u8], limits: LoadLimits) -> Option<Self> {
        let (container, tidy) = Container::read(file, limits).ok()?;
        tidy.then(|| Self::new(file, container))
    }

    fn list(file: &[u8], limits: LoadLimits, function: Option<&[u8]>) -> Result<String, LoadError> {
        Container::read(file, limits).map(|(container, _)| listing::print(&container, function))
    }

    fn assemble(lines: &mut [Line], _limits: LoadLimits) -> Result<Vec<u8>, SyntaxError> {
        listing::assemble(lines).map(|container| container.write())
    }

    fn host_calls(&self) -> Vec<Text> {
        let mut names = std::collections::BTreeSet::new();
        let mut position = 0;
        while let Some(&op) = self.ops.get(position) {
            match op {
                Op::SetInt(target) => names.insert(target.opcode().mnemonic().as_bytes()),
                Op::CallImport(import) => names.insert(&self.imports[import as usize][..]),
                _ => false,
            };
            position += op.size() as usize;
        }
        names.into_iter().map(Text::from).collect()
    }

    fn run(module: &Module<Self>, options: &RunOptions, sink: Sink) -> Result<RunReport, RunError> {
        standin::run(module, options, sink)
    }
}
