//! What a host supplies: its functions, and the fields of its structs.
//!
//! A file of bindings has one on each line. This module writes such files, and holds what one says.

use std::collections::BTreeSet;
use std::fmt;

use hashbrown::HashMap;
use scriptlift_runtime::Text;

use super::{Rules, Signature, Types};

/// The name of a host function, as `inspect` gives it: `name`, or `name/2` in a VM whose calls say how many arguments
/// they pass. A method's starts with a dot.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct HostName {
    /// The name, with the dot of a method.
    pub name: Text,
    /// The number of arguments, without a method's receiver.
    pub arguments: Option<u32>,
}

impl HostName {
    /// A name without a number of arguments.
    pub fn plain(name: &[u8]) -> Self {
        Self { name: name.into(), arguments: None }
    }

    /// The name of a function or a method, with any number of arguments.
    pub fn new(name: &[u8], is_method: bool, arguments: Option<u32>) -> Self {
        let dot: &[u8] = if is_method { b"." } else { b"" };
        Self { name: [dot, name].concat().into(), arguments }
    }

    /// The name and any number of arguments, without escapes.
    pub fn text(&self) -> Text {
        let count = self.arguments.map(|count| format!("/{count}")).unwrap_or_default();
        [&self.name, count.as_bytes()].concat().into()
    }
}

/// Displays the name as a file of bindings has it.
impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(f, &self.name)?;
        match self.arguments {
            Some(count) => write!(f, "/{count}"),
            None => Ok(()),
        }
    }
}

/// Writes a name with `\xhh` for each byte that could mean something else in a file of bindings.
fn write_name(f: &mut fmt::Formatter<'_>, name: &[u8]) -> fmt::Result {
    for &byte in name {
        if byte.is_ascii_graphic() && !b"\\\"#;/():,".contains(&byte) {
            write!(f, "{}", char::from(byte))?;
        } else {
            write!(f, "\\x{byte:02x}")?;
        }
    }
    Ok(())
}

/// One of the host's functions.
#[derive(Clone, Debug)]
pub struct Binding {
    /// Its name, as it was written.
    pub name: HostName,
    /// Its signature, if that was written.
    pub signature: Option<Signature>,
}

/// One field of one of the host's structs, which is written `CLASS.MEMBER: type[count]`.
#[derive(Clone, Debug)]
pub struct Field {
    /// The name of the member that it is for, with its class's.
    pub member: Text,
    /// The type of its elements.
    pub types: Types,
    /// The number of its elements.
    pub count: usize,
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_name(f, &self.member)?;
        write!(f, ": {}", self.types)?;
        if self.count != 1 {
            write!(f, "[{}]", self.count)?;
        }
        Ok(())
    }
}

/// All that a host supplies.
#[derive(Clone, Debug, Default)]
pub struct Bindings {
    /// The functions, by their names in lower case.
    functions: HashMap<Vec<u8>, Vec<Binding>>,
    /// The fields of the structs.
    pub fields: Vec<Field>,
}

impl Bindings {
    /// Adds a function.
    pub fn add(&mut self, binding: Binding) {
        self.functions.entry(binding.name.name.to_ascii_lowercase()).or_default().push(binding);
    }

    /// The functions that have a name in any letter case.
    pub fn in_any_case(&self, name: &[u8]) -> &[Binding] {
        self.functions.get(&name.to_ascii_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// The functions that have a name under a VM's rules, with any number of arguments.
    pub fn named(&self, name: &[u8], rules: &Rules) -> impl Iterator<Item = &Binding> {
        let candidates = self.in_any_case(name).iter();
        candidates.filter(move |binding| rules.ignores_case || binding.name.name[..] == *name)
    }
}

/// Makes a file of bindings, with its lines in order.
#[derive(Default)]
pub struct BindingsWriter(BTreeSet<String>);

impl BindingsWriter {
    /// Adds a function.
    pub fn function(&mut self, name: &HostName, signature: Option<&Signature>) {
        self.0.insert(format!("{name}{}", signature.map(Signature::to_string).unwrap_or_default()));
    }

    /// Adds a field of a struct.
    pub fn field(&mut self, field: &Field) {
        self.0.insert(field.to_string());
    }

    /// The text of the file.
    pub fn finish(self) -> String {
        self.0.into_iter().map(|line| line + "\n").collect()
    }
}
