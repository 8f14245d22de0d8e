//! The name by which a module calls a function.

use std::fmt;

use scriptlift_runtime::Text;

/// A function that a module refers to by name: either a script function or a builtin.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Import {
    /// The function's name, in lower case.
    pub name: Text,
    /// The path of the module that must export the function. It is empty if the call names no module.
    pub namespace: Text,
    /// The number of arguments that the call passes.
    pub arguments: u8,
    /// Whether the function is called on a receiver.
    pub is_method: bool,
}

/// Shows the import with its count of arguments, as in `path::name/2`, or `.name/2` for a method.
impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let dot = if self.is_method { "." } else { "" };
        let colons = if self.namespace.is_empty() { "" } else { "::" };
        write!(f, "{dot}{}{colons}{}/{}", self.namespace, self.name, self.arguments)
    }
}
