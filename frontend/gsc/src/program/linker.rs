//! Finds the modules that belong in a program.

use std::io;
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_common::{LoadError, LoadLimits};
use scriptlift_runtime::Text;

use super::exports::ImportScope;
use super::{Exports, Part, Problem, Program, link};
use crate::script::{Script, identifier, module_path};

/// The most instructions, link words and bytes of function names in one program. All of the game's
/// scripts together have a twentieth of that.
const MAX_SIZE: usize = 1 << 26;

/// The host's callback that reads the file of the module at a path, or returns `None` if there is none.
type Supplier = dyn FnMut(&[u8]) -> io::Result<Option<Vec<u8>>> + Send;

/// Makes programs out of modules. It loads each module once, however many programs include it.
pub struct Linker {
    supplier: Box<Supplier>,
    is_developer: bool,
    builtins_first: Vec<Text>,
    limits: LoadLimits,
    scripts: HashMap<Text, Result<Arc<Script>, LinkError>>,
    /// For each module, the kinds that its imports had when it was last linked, for reuse by the next program.
    parts: HashMap<Text, Arc<Part>>,
    /// For each module that has been linked for an object file, what its imports were then looked up in.
    in_object: HashMap<Text, ImportScope>,
}

/// The reason why a module could not be found, loaded or linked. Each variant has the module's path.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LinkError {
    /// The supplier has no module at this path.
    #[error("there is no module {0}")]
    Missing(Text),
    /// The supplier has failed, for the reason given.
    #[error("the module {0} cannot be read: {1}")]
    Unreadable(Text, String),
    /// The module's file is damaged, or is source text.
    #[error("the module {0} cannot be loaded: {1}")]
    Damaged(Text, LoadError),
    /// The program would be past the limit on its size.
    #[error("with the module {0}, the program is over the limit on its size")]
    TooLarge(Text),
}

impl LinkError {
    /// Returns the path of the module that the error is about.
    pub(crate) fn module(&self) -> &Text {
        match self {
            Self::Missing(path)
            | Self::Unreadable(path, _)
            | Self::Damaged(path, _)
            | Self::TooLarge(path) => path,
        }
    }
}

impl Linker {
    /// The builtins that come before script functions of the same name, by default. The game's scripts
    /// export functions of these names, and still expect a call without a namespace to reach the builtin.
    pub const BUILTINS_FIRST: &[&str] =
        &["addspawnpoints", "clearspawnpoints", ".suicide", "vectorcross"];

    /// Creates a linker that asks `supplier` for the file of each module. The supplier returns `None` if there is no
    /// such module.
    ///
    /// A path is given in lower case, with forward slashes and no extension. It comes from a script file, so it is
    /// untrusted; [`Folders`](crate::Folders) looks it up safely.
    pub fn new(
        supplier: impl FnMut(&[u8]) -> io::Result<Option<Vec<u8>>> + Send + 'static,
    ) -> Self {
        Self {
            supplier: Box::new(supplier),
            is_developer: false,
            builtins_first: Self::BUILTINS_FIRST.iter().map(|&name| name.into()).collect(),
            limits: LoadLimits::default(),
            scripts: HashMap::new(),
            parts: HashMap::new(),
            in_object: HashMap::new(),
        }
    }

    /// Sets whether developer blocks (`/# ... #/`) run. By default they do not.
    #[must_use]
    pub fn developer(self, is_developer: bool) -> Self {
        Self { is_developer, scripts: HashMap::new(), ..self }
    }

    /// Sets the builtins that come before script functions of the same name, in place of
    /// [`BUILTINS_FIRST`](Self::BUILTINS_FIRST). A name may be in any letter case, and a method's starts
    /// with a dot. A call with a namespace still reaches the script's function.
    #[must_use]
    pub fn builtins_first(mut self, names: impl IntoIterator<Item: AsRef<[u8]>>) -> Self {
        self.set_builtins_first(names);
        self
    }

    /// Does what [`builtins_first`](Self::builtins_first) does, for the programs that are linked from now on.
    pub fn set_builtins_first(&mut self, names: impl IntoIterator<Item: AsRef<[u8]>>) {
        self.builtins_first = names.into_iter().map(|name| identifier(name.as_ref())).collect();
    }

    /// Sets the limits on each module.
    #[must_use]
    pub fn limits(self, limits: LoadLimits) -> Self {
        Self { limits, scripts: HashMap::new(), ..self }
    }

    /// Links the modules at `paths`, and all that they include. An include that cannot be found or loaded does not make
    /// this fail, but is listed as a [`Problem`].
    pub fn link(
        &mut self,
        paths: impl IntoIterator<Item: AsRef<[u8]>>,
    ) -> Result<Program, LinkError> {
        let paths = paths.into_iter().map(|path| module_path(path.as_ref()));
        let roots: Vec<_> =
            paths.map(|path| Ok((path.clone(), self.script(&path)?))).collect::<Result<_, _>>()?;
        if roots.is_empty() {
            return Err(LinkError::Missing(Text::default()));
        }
        let (exports, problems) = self.gather(roots)?;
        Ok(link::link(exports, problems, &self.builtins_first, &mut self.parts))
    }

    /// Links a module that takes the place of any other at its path.
    ///
    /// A program [for an object file](scriptlift_common::Origin::is_for_object) has only the includes whose code may
    /// be new, or else the time for a pack would grow with the square of its size.
    pub(crate) fn link_script(
        &mut self,
        path: Text,
        script: Arc<Script>,
        is_for_object: bool,
    ) -> Result<Program, LinkError> {
        let known = self.script(&path).ok().filter(|known| known.fingerprint == script.fingerprint);
        let (exports, problems) = self.gather(vec![(path, known.unwrap_or(script))])?;
        if !is_for_object {
            return Ok(link::link(exports, problems, &self.builtins_first, &mut self.parts));
        }
        let mut wanted = Vec::new();
        for module in 0..exports.module_count() {
            let path = exports.module(module).0;
            if module == 0
                || !self.in_object.get(path).is_some_and(|known| known.is_same_in(&exports))
            {
                self.in_object.insert(path.clone(), exports.import_scope(module));
                wanted.push(module);
            }
        }
        Ok(link::link_for_object(&exports, &wanted, &self.builtins_first))
    }

    /// Returns the decoded module at a path. Both the module and a failure to load it are cached.
    fn script(&mut self, path: &Text) -> Result<Arc<Script>, LinkError> {
        let decode =
            |file: &[u8]| Script::decode(file, self.is_developer, self.limits).map(Arc::new);
        let load = || match (self.supplier)(path) {
            Ok(Some(file)) => {
                decode(&file).map_err(|error| LinkError::Damaged(path.clone(), error))
            }
            Ok(None) => Err(LinkError::Missing(path.clone())),
            Err(error) => Err(LinkError::Unreadable(path.clone(), error.to_string())),
        };
        self.scripts.entry(path.clone()).or_insert_with(load).clone()
    }

    /// Finds all the modules that `roots` include, directly or not. Returns them, and a problem for each absent one.
    fn gather(
        &mut self,
        roots: Vec<(Text, Arc<Script>)>,
    ) -> Result<(Exports, Vec<Problem>), LinkError> {
        let mut exports = Exports::default();
        let mut problems = Vec::new();
        for (path, script) in roots {
            exports.add(path, script);
        }
        let mut next = 0;
        let mut size = 0;
        let mut absent = hashbrown::HashSet::new();
        while next < exports.module_count() {
            let (module, script) = exports.module(next);
            let module = module.clone();
            let script = script.clone();
            let names = script.functions.iter().map(|body| module.len() + body.name.len());
            size += script.instructions() + script.links.len() + names.sum::<usize>();
            if size > MAX_SIZE {
                return Err(LinkError::TooLarge(module));
            }
            for path in &script.includes {
                if exports.module_at(path).is_none() && !absent.contains(path) {
                    match self.script(path) {
                        Ok(script) => exports.add(path.clone(), script),
                        Err(cause) => {
                            absent.insert(path.clone());
                            problems.push(Problem::Absent { module: module.clone(), cause });
                        }
                    }
                }
            }
            next += 1;
        }
        exports.resolve_includes();
        Ok((exports, problems))
    }
}

impl std::fmt::Debug for Linker {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Linker").field("modules", &self.scripts.len()).finish_non_exhaustive()
    }
}
