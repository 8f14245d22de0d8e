//! Implements [`Frontend`], through which the command line and other tools use this VM.

use scriptlift_common::archive::ArchiveFormat;
use scriptlift_common::check::{Bindings, Examination, Rules};
use scriptlift_common::listing::{Line, SyntaxError};
use scriptlift_common::recording::{Header, Log, ReplayOptions, ReplayReport};
use scriptlift_common::standin::{PrintedText, RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, LoadError, LoadLimits, MappedInstruction, map_by_starts};
use scriptlift_runtime::{Module, Text};

use crate::container::Container;
use crate::{Program, check, listing, machine, pack, standin};

impl Frontend for Program {
    const NAME: &'static str = "pathologic";
    const SOURCE_STAMP: &'static str = env!("SOURCE_STAMP");
    const EXTENSIONS: &'static [&'static str] = &["bin"];
    const ARCHIVE: Option<ArchiveFormat> = Some(pack::FORMAT);
    const PRINTED_TEXT: PrintedText = PrintedText::Unicode;
    const CHECK_RULES: Rules = check::RULES;

    fn load(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        Self::load_with_limits(file, limits)
    }

    fn detect(file: &[u8], limits: LoadLimits) -> Option<Self> {
        Self::load_with_limits(file, limits).ok()
    }

    fn list(file: &[u8], limits: LoadLimits, function: Option<&[u8]>) -> Result<String, LoadError> {
        Container::read(file, limits).map(|container| listing::print(&container, function))
    }

    fn assemble(lines: &mut [Line], _limits: LoadLimits) -> Result<Vec<u8>, SyntaxError> {
        listing::assemble(lines).map(|container| container.write())
    }

    fn examine(&self, _: Option<&Bindings>) -> Examination {
        check::examine(self)
    }

    fn code_map(&self) -> Vec<MappedInstruction> {
        map_by_starts(
            self.functions.iter().map(|function| function.start),
            0..self.ops.len() as u32,
        )
    }

    fn host_calls(&self) -> Vec<Text> {
        let mut calls: Vec<_> =
            self.natives.iter().map(|native| native.host_name().text()).collect();
        calls.sort();
        calls
    }

    fn for_standin(self) -> Self {
        self.declare(standin::declaration)
    }

    fn for_recording(header: &Header, files: &[&[u8]], limits: LoadLimits) -> Result<Self, String> {
        machine::recorded_program(header, files[0], limits)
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
