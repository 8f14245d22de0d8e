//! What a host supplies: its functions, and the fields of its structs.
//!
//! A bindings file has one function or field on each line. This module writes such files, and has the types that hold
//! their contents.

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
    /// Creates a name without a number of arguments.
    pub fn plain(name: &[u8]) -> Self {
        Self { name: name.into(), arguments: None }
    }

    /// Creates the name of a function or a method, with its number of arguments if that is given.
    pub fn new(name: &[u8], is_method: bool, arguments: Option<u32>) -> Self {
        let dot: &[u8] = if is_method { b"." } else { b"" };
        Self { name: [dot, name].concat().into(), arguments }
    }

    /// Returns `name` or `name/2`, without escapes.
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
    /// The function's name, as the bindings file spells it.
    pub name: HostName,
    /// The function's signature, if the bindings file gives one.
    pub signature: Option<Signature>,
}

/// One field of one of the host's structs, which is written `CLASS.MEMBER: type[count]`.
#[derive(Clone, Debug)]
pub struct Field {
    /// The name of the script's member that the field holds, as `CLASS.MEMBER`.
    pub member: Text,
    /// The type of the field's elements.
    pub types: Types,
    /// The number of the field's elements, which is 1 unless it is an array.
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

    /// Returns the functions that have this name in any letter case.
    pub fn in_any_case(&self, name: &[u8]) -> &[Binding] {
        self.functions.get(&name.to_ascii_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// Returns the functions that have this name under a VM's rules for letter case, whatever their numbers of
    /// arguments.
    pub fn named(&self, name: &[u8], rules: &Rules) -> impl Iterator<Item = &Binding> {
        let candidates = self.in_any_case(name).iter();
        candidates.filter(move |binding| rules.ignores_case || binding.name.name[..] == *name)
    }
}

/// A writer of a bindings file, which sorts its lines and drops duplicates.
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

    /// Returns the text of the file.
    pub fn finish(self) -> String {
        self.0.into_iter().map(|line| line + "\n").collect()
    }
}
