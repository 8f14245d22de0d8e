//! Implements [`Frontend`], the interface through which the command line and other tools use this VM.

use std::collections::BTreeSet;

use scriptlift_common::archive::ArchiveFormat;
use scriptlift_common::check::{Bindings, Examination, Rules};
use scriptlift_common::listing::{Line, SyntaxError};
use scriptlift_common::recording::{Log, ReplayOptions, ReplayReport};
use scriptlift_common::standin::{PrintedText, RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, LoadError, LoadLimits, MappedInstruction, map_by_starts};
use scriptlift_runtime::{CodePage, Module, Text};

use crate::container::{Container, VERSION};
use crate::program::Op;
use crate::{Program, check, listing, machine, pack, standin};

impl Frontend for Program {
    const NAME: &'static str = "daedalus";
    const SOURCE_STAMP: &'static str = env!("SOURCE_STAMP");
    const EXTENSIONS: &'static [&'static str] = &["dat"];
    const ARCHIVE: Option<ArchiveFormat> = Some(pack::FORMAT);
    const CODE_PAGE: CodePage = CodePage::Western;
    const PRINTED_TEXT: PrintedText = PrintedText::Escaped;
    const HAS_LENIENT_MODE: bool = true;
    const CHECK_RULES: Rules = check::RULES;

    fn load(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        Self::load_with_limits(file, limits)
    }

    fn detect(file: &[u8], limits: LoadLimits) -> Option<Self> {
        if file.starts_with(&[VERSION]) { Self::load_with_limits(file, limits).ok() } else { None }
    }

    fn list(file: &[u8], limits: LoadLimits, function: Option<&[u8]>) -> Result<String, LoadError> {
        let container = Container::read(file, limits)?;
        let program = Self::load_with_limits(file, limits);
        Ok(listing::print(&container, program.ok().as_ref(), function))
    }

    fn assemble(lines: &mut [Line], limits: LoadLimits) -> Result<Vec<u8>, SyntaxError> {
        listing::assemble(lines, limits).map(|container| container.write())
    }

    fn examine(&self, bindings: Option<&Bindings>) -> Examination {
        check::examine(self, bindings)
    }

    fn code_map(&self) -> Vec<MappedInstruction> {
        let starts = self.routines[..self.bodies as usize].iter().map(|body| body.start);
        map_by_starts(starts, (0..self.code_size()).filter(|&address| self.is_decoded(address)))
    }

    fn host_calls(&self) -> Vec<Text> {
        let external =
            |op: &Op| if let Op::CallExternal(routine) = *op { Some(routine) } else { None };
        let called: BTreeSet<u32> = self.ops.iter().filter_map(external).collect();
        called
            .into_iter()
            .map(|routine| self.name(self.routines[routine as usize].symbol).into())
            .collect()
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
