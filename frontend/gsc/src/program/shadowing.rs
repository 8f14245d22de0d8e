//! Finds the calls that could mean either a builtin or a script function.
//!
//! A script function *shadows* a builtin of its name, unless that is one of the
//! [builtins that come first](crate::Linker::builtins_first), which shadow the function. A wrong choice
//! is no error when it runs, so a porter needs a list of them.

use std::fmt;
use std::ops::Range;

use hashbrown::HashSet;
use scriptlift_runtime::Text;

use super::{Import, Kind, Linked, Namesake, Program};
use crate::builtins::Builtin;

/// A call whose name belongs to both a builtin and a script function.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Shadowing {
    /// The path of the module that makes the call.
    pub module: Text,
    /// The import that is called.
    pub import: Import,
    /// Whether the call goes to the builtin. Otherwise it goes to the script function.
    pub calls_builtin: bool,
    /// The path of the module that exports the script function.
    pub exporter: Text,
    /// The script function, if the builtin is called only because that function has too few parameters.
    namesake: Option<Namesake>,
}

impl Program {
    /// Lists the calls that hide a builtin behind a script function, or the reverse, in order of module.
    ///
    /// A program does not know its host, so a name counts as a builtin's if it is one of the VM's own, or if some
    /// module of the program calls it as one.
    pub fn shadowings(&self) -> Vec<Shadowing> {
        self.shadowings_of(0..self.modules.len() as u32, |_| false)
    }

    /// Lists the [shadowings](Self::shadowings) in some of the modules. `is_bound` says whether the host is known to
    /// have a builtin for an import.
    pub(crate) fn shadowings_of(
        &self,
        modules: Range<u32>,
        is_bound: impl Fn(&Import) -> bool,
    ) -> Vec<Shadowing> {
        let called_builtins = self.builtins_surely_called();
        let mut found = Vec::new();
        for module in modules {
            let Linked { path, part, .. } = &self.modules[module as usize];
            for (site, &kind) in part.script.imports.iter().zip(&part.kinds) {
                let import = &site.import;
                let calls_builtin = kind != Kind::Script;
                let is_builtin = calls_builtin
                    || !import.is_method && Builtin::named(&import.name).is_some()
                    || called_builtins.contains(&(&import.name, import.is_method))
                    || is_bound(import);
                if !site.may_be_builtin() || !is_builtin {
                    continue;
                }
                let matching = self.exports.find(module, import, import.arguments);
                let Some(function) = matching.or_else(|| self.exports.find(module, import, 0))
                else {
                    continue;
                };
                let exporter = self.functions[function as usize].module;
                let comes_first = self.comes_first(import);
                found.push(Shadowing {
                    module: path.clone(),
                    import: import.clone(),
                    calls_builtin,
                    exporter: self.modules[exporter as usize].path.clone(),
                    namesake: if comes_first {
                        None
                    } else {
                        self.exports.namesake(module, import)
                    },
                });
            }
        }
        found
    }

    /// Returns whether an import names one of the builtins that take precedence over script functions.
    pub(super) fn comes_first(&self, import: &Import) -> bool {
        let prefix: &[u8] = if import.is_method { b"." } else { b"" };
        self.builtins_first.iter().any(|name| name.strip_prefix(prefix) == Some(&import.name))
    }

    /// Returns the name of each builtin that is certainly called, and whether it is a method. A module that lacks an
    /// include is ignored, since it may have been calling a function of that include.
    fn builtins_surely_called(&self) -> HashSet<(&Text, bool)> {
        let mut called = HashSet::new();
        for (module, Linked { part, .. }) in (0..).zip(&self.modules) {
            if self.exports.includes(module).len() == part.script.includes.len() {
                for (site, kind) in part.script.imports.iter().zip(&part.kinds) {
                    if matches!(kind, Kind::Builtin(_)) {
                        called.insert((&site.import.name, site.import.is_method));
                    }
                }
            }
        }
        called
    }
}

impl Shadowing {
    /// Returns the script function that is passed over because the call has too many arguments for it, if that is why
    /// the builtin is called.
    pub fn namesake(&self) -> Option<&Namesake> {
        self.namesake.as_ref()
    }

    /// Describes what the call reaches and what that hides, for a message.
    pub(crate) fn cause(&self) -> String {
        let function = format!("{}::{}", self.exporter, self.import.name);
        match (&self.namesake, self.calls_builtin) {
            (Some(namesake), _) => format!("a builtin, since it has {namesake}"),
            (None, true) => format!("the builtin, which hides {function}"),
            (None, false) => format!("{function}, which hides the builtin"),
        }
    }
}

impl fmt::Display for Shadowing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in {} calls {}", self.import, self.module, self.cause())
    }
}
