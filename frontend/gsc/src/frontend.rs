//! Implements [`Frontend`], through which the command line and other tools use this VM.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_common::check::{Bindings, Examination, Rules};
use scriptlift_common::listing::{Line, SyntaxError};
use scriptlift_common::recording::{Header, Log, ReplayOptions, ReplayReport};
use scriptlift_common::standin::{RunError, RunOptions, RunReport, Sink};
use scriptlift_common::{Frontend, LinkState, LoadError, LoadLimits, MappedInstruction, Origin};
use scriptlift_runtime::{Module, Text};

use crate::container::{self, Container, MAGIC};
use crate::script::{Script, module_path};
use crate::{Folders, Linker, Problem, Program, Shadowing, check, listing, machine, standin};

/// A linker for each list of roots and each extension.
type Linkers = HashMap<(Vec<PathBuf>, Vec<u8>), Linker>;

impl Frontend for Program {
    const NAME: &'static str = "gsc";
    const SOURCE_STAMP: &'static str = env!("SOURCE_STAMP");
    const LAYOUT: &'static [usize] = &crate::world::LAYOUT;
    const EXTENSIONS: &'static [&'static str] = &["gsc", "csc", "gscc", "cscc"];
    const CHECK_RULES: Rules = check::RULES;

    fn load(file: &[u8], limits: LoadLimits) -> Result<Self, LoadError> {
        Self::load_with_limits(file, limits)
    }

    fn detect(file: &[u8], limits: LoadLimits) -> Option<Self> {
        if file.starts_with(&MAGIC) { Self::load_with_limits(file, limits).ok() } else { None }
    }

    fn is_source(file: &[u8]) -> bool {
        container::is_source(file)
    }

    fn link(&self, origin: Origin<'_>, memo: &mut LinkState) -> Option<Result<Self, String>> {
        let name =
            origin.path.file_name().unwrap_or_default().as_encoded_bytes().to_ascii_lowercase();
        let whole = name.splitn(2, |&byte| byte == b'.').nth(1).unwrap_or_default();
        let last = whole.rsplit(|&byte| byte == b'.').next().unwrap_or_default();
        // A listing, or a file of any other name, goes with the server's scripts.
        let last = if Self::EXTENSIONS.iter().any(|known| known.as_bytes() == last) {
            last
        } else {
            b"gsc"
        };
        let extensions = if whole.ends_with(last) { [whole, last] } else { [last; 2] };

        let opened = memo.opened.0.clone();
        let linkers: &mut Linkers =
            memo.state.get_or_insert_with(|| Box::new(Linkers::new())).downcast_mut()?;
        let linker =
            linkers.entry((origin.roots.into(), extensions[0].into())).or_insert_with(|| {
                let mut folders = Folders::new(origin.roots, &extensions);
                Linker::new(move |path| {
                    if let Some(place) = folders.locate(path)? {
                        // It is no error if nobody is listening.
                        let _ = opened.send(place);
                    }
                    folders.read(path)
                })
                .limits(origin.limits)
                .developer(origin.is_developer)
            });
        let path = under_roots(origin).unwrap_or(name.clone());
        let path =
            module_path(&path[..path.len() - whole.len() - usize::from(name.contains(&b'.'))]);
        let mut script = self.modules[0].part.script.clone();
        if origin.is_developer {
            match Script::decode(origin.file, true, origin.limits) {
                Ok(decoded) => script = Arc::new(decoded),
                Err(error) => return Some(Err(error.to_string())),
            }
        }
        let linked = linker.link_script(path, script, origin.is_for_object);
        Some(
            linked
                .map(|program| Self { is_client: last.starts_with(b"c"), ..program })
                .map_err(|error| error.to_string()),
        )
    }

    fn own_functions(&self) -> u32 {
        self.modules[0].functions.end
    }

    fn name_in_file(&self, function: u32) -> &[u8] {
        &self.functions[function as usize].body.name
    }

    fn unresolved(&self) -> Vec<String> {
        let is_own = |problem: &&Problem| match problem {
            Problem::Absent { module, .. } | Problem::Unresolved { module, .. } => {
                *module == self.modules[0].path
            }
            // Such a function is listed among those that are interpreted.
            Problem::BadInstruction { .. } => false,
        };
        self.problems.iter().filter(is_own).map(Problem::to_string).collect()
    }

    fn shadowed(&self) -> Vec<String> {
        self.shadowings_of(0..1, |_| false).iter().map(Shadowing::to_string).collect()
    }

    fn list(file: &[u8], limits: LoadLimits, function: Option<&[u8]>) -> Result<String, LoadError> {
        listing::print(&Container::read(file, limits)?, function)
    }

    fn assemble(lines: &mut [Line], limits: LoadLimits) -> Result<Vec<u8>, SyntaxError> {
        listing::assemble(lines, limits)
    }

    fn examine(&self, bindings: Option<&Bindings>) -> Examination {
        check::examine(self, bindings)
    }

    fn code_map(&self) -> Vec<MappedInstruction> {
        let mut map = Vec::new();
        for (routine, function) in self.functions.iter().zip(0..) {
            for (&position, index) in routine.body.offsets.iter().zip(routine.first..) {
                map.push(MappedInstruction { function, position, index });
            }
        }
        map
    }

    fn host_calls(&self) -> Vec<Text> {
        let imports = Self::builtin_calls(&self.modules[..1], true).into_iter();
        imports.map(|import| import.host_name().text()).collect()
    }

    fn for_recording(header: &Header, files: &[&[u8]], limits: LoadLimits) -> Result<Self, String> {
        machine::recorded_program(header, files, limits)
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

/// Returns a file's path relative to the last of the roots that it lies under, if there is one.
fn under_roots(Origin { path, roots, .. }: Origin<'_>) -> Option<Vec<u8>> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let path = folder.canonicalize().ok()?.join(path.file_name()?);
    roots.iter().rev().find_map(|root| {
        Some(
            path.strip_prefix(root.canonicalize().ok()?)
                .ok()?
                .as_os_str()
                .as_encoded_bytes()
                .to_vec(),
        )
    })
}
