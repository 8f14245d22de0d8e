//! Resolves the imports of some modules, and fills in their link words.

use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::Text;

use super::{
    BUILTIN, Exports, Function, Import, Kind, Linked, MISSING, Part, Problem, Program, Routine,
};
use crate::builtins::Builtin;
use crate::heap::Strings;
use crate::script::{ImportUse, Link};

/// Links the modules of `exports` into a program. `parts` is a cache: a module's [`Part`] is reused from there if its
/// code is the same and its imports are of the same kinds.
pub(super) fn link(
    exports: Exports,
    problems: Vec<Problem>,
    builtins_first: &[Text],
    parts: &mut HashMap<Text, Arc<Part>>,
) -> Program {
    let mut program = Program {
        functions: Vec::with_capacity(exports.function_count() as usize),
        autoexec: autoexec(&exports),
        problems,
        ..Program::empty(builtins_first)
    };
    for module in 0..exports.module_count() {
        let (path, script) = exports.module(module);
        let resolved = script.imports.iter().map(|site| program.resolve(&exports, module, site));
        let (kinds, words): (Vec<_>, Vec<_>) = resolved.unzip();
        let is_same = |part: &&Arc<Part>| Arc::ptr_eq(&part.script, script) && part.kinds == kinds;
        let known = parts.get(path).filter(is_same).cloned();
        let part = known.unwrap_or_else(|| {
            Arc::new(Part { script: script.clone(), kinds, hot_functions: Default::default() })
        });
        parts.insert(path.clone(), part.clone());
        program.add(path, part, &words);
    }
    program.strings.seal();
    Program { exports, ..program }
}

/// Makes a program of some of the modules, which serves only to compile them into an object file. Their calls of script
/// functions all go to function 0.
pub(super) fn link_for_object(
    exports: &Exports,
    modules: &[u32],
    builtins_first: &[Text],
) -> Program {
    let mut program = Program::empty(builtins_first);
    for &module in modules {
        let (path, script) = exports.module(module);
        let resolve = |site| match program.resolve(exports, module, site) {
            (Kind::Script, _) => (Kind::Script, 0),
            other => other,
        };
        let (kinds, words): (Vec<_>, Vec<_>) = script.imports.iter().map(resolve).unzip();
        let part = Part { script: script.clone(), kinds, hot_functions: Default::default() };
        program.add(path, Arc::new(part), &words);
    }
    program
}

/// Lists the autoexec functions, with those of a module's includes before its own.
fn autoexec(exports: &Exports) -> Vec<Function> {
    let mut order = Vec::new();
    let mut is_seen = vec![false; exports.module_count() as usize];
    // The modules that are being visited, each with the includes that it has left.
    let mut pending = Vec::new();
    for root in 0..exports.module_count() {
        let mut next = Some(root);
        loop {
            if let Some(module) = next
                && !is_seen[module as usize]
            {
                is_seen[module as usize] = true;
                pending.push((module, exports.includes(module).iter()));
            }
            let Some((module, includes)) = pending.last_mut() else { break };
            next = includes.next().copied();
            if next.is_none() {
                let bodies = &exports.module(*module).1.functions;
                for (number, body) in (exports.first_function(*module)..).zip(bodies) {
                    if body.is_autoexec {
                        order.push(Function(number));
                    }
                }
                pending.pop();
            }
        }
    }
    order
}

impl Program {
    /// Returns a program without modules. `builtins_first` names the builtins that take precedence over script
    /// functions.
    fn empty(builtins_first: &[Text]) -> Self {
        Self {
            modules: Vec::new(),
            exports: Exports::default(),
            functions: Vec::new(),
            links: Vec::new(),
            strings: Strings::default(),
            builtins: Vec::new(),
            builtin_numbers: HashMap::new(),
            builtins_first: builtins_first.into(),
            trees: Vec::new(),
            autoexec: Vec::new(),
            problems: Vec::new(),
            is_client: false,
        }
    }

    /// Resolves one of a module's imports, and returns its kind and its link word: a function's number, `BUILTIN` with
    /// a builtin's number, or `MISSING`. An unresolved import is added to the program's problems, unless it is in a
    /// skipped developer block.
    fn resolve(&mut self, exports: &Exports, module: u32, site: &ImportUse) -> (Kind, u32) {
        let import = &site.import;
        if site.may_be_builtin() && self.comes_first(import) {
            self.builtin(import)
        } else if let Some(function) = exports.find(module, import, import.arguments) {
            (Kind::Script, function)
        } else if site.may_be_builtin() {
            self.builtin(import)
        } else {
            if !site.is_dormant {
                self.problems.push(Problem::Unresolved {
                    module: exports.module(module).0.clone(),
                    import: import.clone(),
                    namesake: exports.namesake(module, import),
                });
            }
            (Kind::Missing, MISSING)
        }
    }

    /// Resolves an import as a builtin, giving that a number if it is new. Returns its kind and its link word.
    fn builtin(&mut self, Import { name, is_method, .. }: &Import) -> (Kind, u32) {
        let number = *self.builtin_numbers.entry((name.clone(), *is_method)).or_insert_with(|| {
            self.builtins.push((
                name.clone(),
                *is_method,
                if *is_method { None } else { Builtin::named(name) },
            ));
            self.builtins.len() as u32 - 1
        });
        (Kind::Builtin(self.builtins[number as usize].2), BUILTIN | number)
    }

    /// Appends a module with its functions, strings and link words. `imports` has what each import has resolved to, as
    /// a function's or a builtin's number.
    fn add(&mut self, path: &Text, part: Arc<Part>, imports: &[u32]) {
        let module = self.modules.len() as u32;
        let links = self.links.len() as u32;
        let start = self.functions.len() as u32;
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
            if let Some((position, flaw)) = body.first_flaw {
                self.problems.push(Problem::BadInstruction {
                    module: path.clone(),
                    function: body.name.clone(),
                    position,
                    reason: flaw.description(),
                });
            }
            let first =
                self.functions.last().map_or(0, |last| last.first + last.body.ops.len() as u32);
            let mut name = Text::default();
            if module != 0 {
                name.push(path);
                name.push(b"::");
            }
            name.push(&body.name);
            let variables = 1 + body.locals.len() as u32;
            self.functions.push(Routine {
                body: body.clone(),
                module,
                links,
                variables,
                first,
                name,
            });
        }
        self.modules.push(Linked {
            path: path.clone(),
            part,
            functions: start..self.functions.len() as u32,
        });
    }
}
