//! Resolves the imports of some modules, and fills in their link words.

use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::Text;

use super::{BUILTIN, Function, Import, Kind, Linked, MISSING, Part, Problem, Program, Routine};
use crate::builtins::Builtin;
use crate::heap::Strings;
use crate::script::{Link, Script, Use};

/// The modules of a program.
#[derive(Default)]
pub(super) struct Found {
    pub(super) scripts: Vec<(Text, Arc<Script>)>,
    pub(super) paths: HashMap<Text, u32>,
    pub(super) problems: Vec<Problem>,
    /// The number of each module's first function.
    starts: Vec<u32>,
    functions: u32,
}

impl Found {
    pub(super) fn add(&mut self, path: Text, script: Arc<Script>) {
        if self.paths.try_insert(path.clone(), self.scripts.len() as u32).is_ok() {
            self.starts.push(self.functions);
            self.functions += script.functions.len() as u32;
            self.scripts.push((path, script));
        }
    }

    /// A module's part is taken from `parts` if its imports are of the same kinds there.
    pub(super) fn link(mut self, parts: &mut HashMap<Text, Arc<Part>>) -> Program {
        let mut program = Program {
            modules: Vec::new(),
            paths: HashMap::new(),
            functions: Vec::with_capacity(self.functions as usize),
            links: Vec::new(),
            strings: Strings::default(),
            builtins: Vec::new(),
            builtin_numbers: HashMap::new(),
            trees: Vec::new(),
            autoexec: self.autoexec(),
            problems: std::mem::take(&mut self.problems),
            is_client: false,
        };
        for (module, (path, script)) in (0..).zip(&self.scripts) {
            let includes: Vec<_> = self.includes(module).collect();
            let resolve = |site: &Use| match self.export(module, &includes, &site.import) {
                Some(function) => (Kind::Script, function),
                None if site.is_plain_call && site.import.namespace.is_empty() => {
                    program.builtin(&site.import)
                }
                None => {
                    let problem =
                        Problem::Unresolved { module: path.clone(), import: site.import.clone() };
                    program.problems.extend((!site.is_dormant).then_some(problem));
                    (Kind::Missing, MISSING)
                }
            };
            let (kinds, words): (Vec<_>, Vec<_>) = script.imports.iter().map(resolve).unzip();
            let is_same =
                |part: &&Arc<Part>| Arc::ptr_eq(&part.script, script) && part.kinds == kinds;
            let known = parts.get(path).filter(is_same).cloned();
            let part = known.unwrap_or_else(|| Arc::new(Part { script: script.clone(), kinds }));
            parts.insert(path.clone(), part.clone());
            program.add(path, part, &words);
        }
        program.strings.seal();
        Program { paths: self.paths, ..program }
    }

    fn includes(&self, module: u32) -> impl Iterator<Item = u32> {
        self.scripts[module as usize]
            .1
            .includes
            .iter()
            .filter_map(|path| self.paths.get(path).copied())
    }

    fn export(&self, module: u32, includes: &[u32], import: &Import) -> Option<u32> {
        let export = |&module: &u32| {
            let index = self.scripts[module as usize].1.export(&import.name, import.arguments)?;
            Some(self.starts[module as usize] + index)
        };
        match self.paths.get(&import.namespace) {
            _ if import.namespace.is_empty() => [module].iter().chain(includes).find_map(export),
            Some(other) => export(other),
            // A module also answers to the name that it was compiled with, wherever it is now.
            None => {
                export(&module).filter(|_| import.namespace == self.scripts[module as usize].1.name)
            }
        }
    }

    /// Those of a module's includes come before its own.
    fn autoexec(&self) -> Vec<Function> {
        let (mut order, mut unseen, mut pending) =
            (Vec::new(), vec![true; self.scripts.len()], Vec::new());
        for root in 0..self.scripts.len() as u32 {
            let mut next = Some(root);
            loop {
                pending.extend(
                    next.filter(|&module| std::mem::take(&mut unseen[module as usize]))
                        .map(|module| (module, self.includes(module))),
                );
                let Some((module, includes)) = pending.last_mut() else { break };
                next = includes.next();
                if next.is_none() {
                    let bodies = (self.starts[*module as usize]..)
                        .zip(&self.scripts[*module as usize].1.functions);
                    order.extend(
                        bodies
                            .filter(|(_, body)| body.is_autoexec)
                            .map(|(number, _)| Function(number)),
                    );
                    pending.pop();
                }
            }
        }
        order
    }
}

impl Program {
    fn builtin(&mut self, Import { name, is_method, .. }: &Import) -> (Kind, u32) {
        let number = *self.builtin_numbers.entry((name.clone(), *is_method)).or_insert_with(|| {
            self.builtins.push((
                name.clone(),
                *is_method,
                Builtin::named(name).filter(|_| !is_method),
            ));
            self.builtins.len() as u32 - 1
        });
        (Kind::Builtin(self.builtins[number as usize].2), BUILTIN | number)
    }

    fn add(&mut self, path: &Text, part: Arc<Part>, imports: &[u32]) {
        let (module, links, start) =
            (self.modules.len() as u32, self.links.len() as u32, self.functions.len() as u32);
        let strings: Vec<_> =
            part.script.strings.iter().map(|text| self.strings.intern(text).0).collect();
        for &link in &part.script.links {
            let word = match link {
                Link::Import(import) => imports[import as usize],
                Link::String(string) => strings[string as usize],
                // Until the host says otherwise, any number will do that tells trees apart.
                Link::Tree(name) => {
                    self.trees.push((strings[name as usize], self.links.len() as u32));
                    strings[name as usize] + 1
                }
                Link::Hint => 0,
            };
            self.links.push(word);
        }
        for body in &part.script.functions {
            let first =
                self.functions.last().map_or(0, |last| last.first + last.body.ops.len() as u32);
            let mut name = Text::default();
            [&path[..], b"::", &body.name]
                .iter()
                .skip(if module == 0 { 2 } else { 0 })
                .for_each(|part| name.push(part));
            self.functions.push(Routine { body: body.clone(), module, links, first, name });
        }
        self.modules.push(Linked {
            path: path.clone(),
            part,
            functions: start..self.functions.len() as u32,
        });
    }
}
