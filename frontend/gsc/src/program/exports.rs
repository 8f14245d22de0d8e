//! Finds the script function that an import names.

use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::Text;

use super::Import;
use crate::script::Script;

/// The modules of a program, by number and by path.
#[derive(Default)]
pub(crate) struct Exports {
    modules: Vec<Exporter>,
    paths: HashMap<Text, u32>,
    functions: u32,
}

/// One module among a program's [`Exports`]. `first_function` is the program's number for its first function.
struct Exporter {
    path: Text,
    script: Arc<Script>,
    first_function: u32,
    /// The numbers of the modules that this one includes, apart from absent ones.
    includes: Vec<u32>,
}

/// The paths of a module and of all the modules that its imports can name, each with the code that was at that path.
/// Together they decide what the module's imports resolve to.
pub(super) struct ImportScope(HashMap<Text, Option<Arc<Script>>>);

impl ImportScope {
    /// Returns whether a program has the same code at each of the paths.
    pub(super) fn is_same_in(&self, exports: &Exports) -> bool {
        self.0.iter().all(|(path, script)| {
            script.as_ref().map(Arc::as_ptr) == exports.script_at(path).map(Arc::as_ptr)
        })
    }
}

impl Exports {
    /// Adds a module, unless there is one at that path.
    pub(super) fn add(&mut self, path: Text, script: Arc<Script>) {
        if self.paths.try_insert(path.clone(), self.modules.len() as u32).is_ok() {
            let first_function = self.functions;
            self.functions += script.functions.len() as u32;
            self.modules.push(Exporter { path, script, first_function, includes: Vec::new() });
        }
    }

    /// Looks up each module's includes. Call this once all the modules have been added.
    pub(super) fn resolve_includes(&mut self) {
        for module in &mut self.modules {
            let includes = module.script.includes.iter();
            module.includes = includes.filter_map(|path| self.paths.get(path).copied()).collect();
        }
    }

    pub(super) fn module_count(&self) -> u32 {
        self.modules.len() as u32
    }

    /// Returns the number of functions in all the modules.
    pub(super) fn function_count(&self) -> u32 {
        self.functions
    }

    /// Returns the number of the module at a path.
    pub(crate) fn module_at(&self, path: &Text) -> Option<u32> {
        self.paths.get(path).copied()
    }

    /// Returns the decoded code of the module at a path, if there is one.
    fn script_at(&self, path: &Text) -> Option<&Arc<Script>> {
        Some(self.module(self.module_at(path)?).1)
    }

    /// Returns the modules that decide what a module's imports resolve to.
    pub(super) fn import_scope(&self, module: u32) -> ImportScope {
        let (path, script) = self.module(module);
        let namespaces = script.imports.iter().map(|site| &site.import.namespace);
        let paths = [path].into_iter().chain(&script.includes).chain(namespaces);
        ImportScope(paths.map(|path| (path.clone(), self.script_at(path).cloned())).collect())
    }

    /// Returns a module's path and its code.
    pub(super) fn module(&self, module: u32) -> (&Text, &Arc<Script>) {
        let Exporter { path, script, .. } = &self.modules[module as usize];
        (path, script)
    }

    /// Returns the program's number for a module's first function.
    pub(super) fn first_function(&self, module: u32) -> u32 {
        self.modules[module as usize].first_function
    }

    /// Returns the numbers of the modules that a module includes, apart from absent ones.
    pub(crate) fn includes(&self, module: u32) -> &[u32] {
        &self.modules[module as usize].includes
    }

    /// Returns the number of the function that a module's import names, considering only functions with at least
    /// `parameters` parameters. Without a namespace, the module itself is searched first, and then its includes.
    /// Returns `None` if the module or the function is not found.
    pub(super) fn find(&self, module: u32, import: &Import, parameters: u8) -> Option<u32> {
        let export = |module: u32| {
            let exporter = &self.modules[module as usize];
            Some(exporter.first_function + exporter.script.export(&import.name, parameters)?)
        };
        if import.namespace.is_empty() {
            let mut includes = self.includes(module).iter().copied();
            export(module).or_else(|| includes.find_map(export))
        } else if let Some(other) = self.module_at(&import.namespace) {
            export(other)
        } else if import.namespace == self.modules[module as usize].script.name {
            // A module also answers to the name that it was compiled with, wherever it is now.
            export(module)
        } else {
            None
        }
    }

    /// Returns the function that a module's import would match only if it passed fewer arguments.
    pub(crate) fn namesake(&self, module: u32, import: &Import) -> Option<Namesake> {
        if self.find(module, import, import.arguments).is_some() {
            return None;
        }
        let function = self.find(module, import, 0)?;
        let owner = self.modules.partition_point(|other| other.first_function <= function) - 1;
        let Exporter { path, script, first_function, .. } = &self.modules[owner];
        Some(Namesake {
            name: import.name.clone(),
            module: (owner != module as usize).then(|| path.clone()),
            parameters: script.functions[(function - first_function) as usize].parameters,
            arguments: import.arguments,
        })
    }
}

/// A script function that has the name of an import, but does not match it because the import has too many arguments.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Namesake {
    name: Text,
    /// The path of the function's module, or `None` if that is the importing module.
    module: Option<Text>,
    parameters: u8,
    arguments: u8,
}

impl std::fmt::Display for Namesake {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "too many arguments: `{}` is in ", self.name)?;
        match &self.module {
            Some(path) => write!(f, "{path}")?,
            None => write!(f, "this module")?,
        }
        write!(f, ", takes {} and is given {}", self.parameters, self.arguments)
    }
}
