//! Implements [`Frontend`], through which the command line and other tools use this VM.

use scriptlift_common::check::{Bindings, Examination, Rules};
use scriptlift_common::listing::{Line, SyntaxError};
use scriptlift_common::recording::{Log, ReplayOptions, ReplayReport};
use scriptlift_common::standin::{RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, LoadError, LoadLimits, MappedInstruction, map_by_starts};
use scriptlift_runtime::{CodePage, Module, Text};

use crate::container::Container;
use crate::{Program, check, listing, machine, standin};

impl Frontend for Program {
    const NAME: &'static str = "i76";
    const SOURCE_STAMP: &'static str = env!("SOURCE_STAMP");
    const EXTENSIONS: &'static [&'static str] = &["msn", "cbt", "rac", "cf2", "cf3", "cf4", "lvl"];
    const CODE_PAGE: CodePage = CodePage::Western;
    const CHECK_RULES: Rules = check::RULES;

    fn load(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        Self::load_with_limits(file, limits)
    }

    /// Loads only a whole mission. A bare payload has no signature, so almost any damaged mission could be mistaken for
    /// one.
    fn load_by_extension(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        limits.admit(Self::new(file, Container::read_mission(file, limits)?))
    }

    fn detect(file: &[u8], limits: LoadLimits) -> Option<Self> {
        Self::load_by_extension(file, limits).ok()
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
        map_by_starts(self.starts.iter().copied(), 0..self.ops.len() as u32)
    }

    fn host_calls(&self) -> Vec<Text> {
        self.game_actions().into_iter().map(|action| action.name().into()).collect()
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
