//! The types that a host function takes and returns, as a bindings file writes them: `(int, out float) -> string`.

use std::fmt;
use std::str::FromStr;

use super::Rules;

/// The names of the types of all VMs.
const TYPE_NAMES: [&str; 15] = [
    "void",
    "bool",
    "int",
    "float",
    "vector",
    "string",
    "localized",
    "hash",
    "function",
    "func",
    "animation",
    "instance",
    "object",
    "array",
    "undefined",
];

/// A set of types, which is written as `int|float`, or as `any` if it has all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Types(u16);

impl Types {
    /// The set of all types.
    pub const ANY: Self = Self(u16::MAX);
    /// The empty set of types.
    pub const NONE: Self = Self(0);

    /// Returns the type of this name. Panics unless it is a name that a bindings file can use.
    pub fn named(name: &str) -> Self {
        name.parse().expect("every VM's types are listed")
    }

    /// Returns the union of two sets of types.
    #[must_use]
    pub fn or(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    /// Returns the name of each type in the set.
    fn names(self) -> impl Iterator<Item = &'static str> {
        let has = move |&(index, _): &(usize, &str)| self.0 >> index & 1 == 1;
        TYPE_NAMES.into_iter().enumerate().filter(has).map(|(_, name)| name)
    }

    /// Returns whether a parameter of these types may be able to take a value of one of the `given` types.
    pub fn may_accept(self, given: Self, rules: &Rules) -> bool {
        let accepts = |wanted| given.names().any(|given| (rules.accepts)(wanted, given));
        self == Self::ANY || given == Self::ANY || self.names().any(accepts)
    }
}

impl fmt::Display for Types {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if *self == Self::ANY {
            return f.write_str("any");
        }
        f.write_str(&Vec::from_iter(self.names()).join("|"))
    }
}

impl FromStr for Types {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut types = Self::NONE;
        for name in text.split('|').map(str::trim) {
            let index = TYPE_NAMES.iter().position(|known| known.eq_ignore_ascii_case(name));
            types = types.or(match index {
                Some(index) => Self(1 << index),
                None if name.eq_ignore_ascii_case("any") => Self::ANY,
                None => {
                    return Err(format!(
                        "{name:?} is not one of the types any, {}",
                        TYPE_NAMES.join(", ")
                    ));
                }
            });
        }
        Ok(types)
    }
}

/// One parameter of a host function, or one argument of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// The types that the parameter may have.
    pub types: Types,
    /// Whether the host writes the parameter. A bindings file then has `out` before the types.
    pub is_out: bool,
    /// Whether a call may omit the parameter. A bindings file then has `?` after the types.
    pub is_optional: bool,
}

impl From<Types> for Parameter {
    fn from(types: Types) -> Self {
        Self { types, is_out: false, is_optional: false }
    }
}

/// The parameters and the result of a host function, or the arguments of a call and the result that it expects.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Signature {
    /// The parameters, without a method's receiver.
    pub parameters: Vec<Parameter>,
    /// Whether any number of further arguments may follow the parameters. A bindings file then has `...`.
    pub takes_more: bool,
    /// The result's types, if they are known. They are `void` if there is no result.
    pub result: Option<Types>,
}

impl Signature {
    /// Creates a signature with these types of parameters, and an unknown result.
    pub fn of(parameters: impl IntoIterator<Item = Types>) -> Self {
        Self {
            parameters: parameters.into_iter().map(Parameter::from).collect(),
            ..Self::default()
        }
    }

    /// Creates a signature from a VM's own types, whose `Display` must give their names. A `result` of `None` means
    /// `void`.
    pub fn of_named<T: fmt::Display>(parameters: &[T], result: Option<T>) -> Self {
        let named = |ty: &T| Types::named(&ty.to_string());
        let result = result.as_ref().map_or(Types::named("void"), named);
        Self { result: Some(result), ..Self::of(parameters.iter().map(named)) }
    }

    /// Returns the union of this signature and that of another call of the same host function, or `None` if their
    /// numbers of parameters differ.
    pub fn merged(&self, other: &Self) -> Option<Self> {
        if self.parameters.len() != other.parameters.len() {
            return None;
        }
        let mut merged = self.clone();
        for (own, other) in merged.parameters.iter_mut().zip(&other.parameters) {
            own.types = own.types.or(other.types);
        }
        merged.result = self.result.zip(other.result).map(|(own, other)| own.or(other));
        Some(merged)
    }

    /// Returns whether a host function with this signature may be compatible with a call that has the signature `call`.
    pub fn may_serve(&self, call: &Self, rules: &Rules) -> bool {
        let takes_all = call.parameters.len() <= self.parameters.len()
            || self.takes_more
            || rules.allows_fewer_parameters;
        let is_served = |(index, own): (usize, &Parameter)| match call.parameters.get(index) {
            Some(given) if own.is_out || given.is_out => true,
            Some(given) if own.is_optional => {
                own.types.or(Types::named("undefined")).may_accept(given.types, rules)
            }
            Some(given) => own.types.may_accept(given.types, rules),
            None => own.is_optional,
        };
        let own_result = self.result.or(rules.requires_result.then(|| Types::named("void")));
        let gives_result = match (own_result, call.result) {
            (Some(own), Some(wanted)) => wanted.may_accept(own, rules),
            _ => true,
        };
        takes_all && gives_result && self.parameters.iter().enumerate().all(is_served)
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parameters = Vec::new();
        for Parameter { types, is_out, is_optional } in &self.parameters {
            let before = if *is_out { "out " } else { "" };
            let after = if *is_optional { "?" } else { "" };
            parameters.push(format!("{before}{types}{after}"));
        }
        if self.takes_more {
            parameters.push("...".into());
        }
        write!(f, "({})", parameters.join(", "))?;
        match self.result {
            Some(result) if result != Types::named("void") => write!(f, " -> {result}"),
            _ => Ok(()),
        }
    }
}

impl FromStr for Signature {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parts = text.trim().strip_prefix('(').and_then(|rest| rest.split_once(')'));
        let (inside, after) = parts.ok_or("the signature has no `)`")?;
        let mut signature = Self::default();
        if !after.trim().is_empty() {
            let result = after
                .trim()
                .strip_prefix("->")
                .ok_or("only `-> TYPE` can follow the parameters")?;
            signature.result = Some(result.parse()?);
        }
        if inside.trim().is_empty() || inside.trim().eq_ignore_ascii_case("void") {
            return Ok(signature);
        }
        for parameter in inside.split(',').map(str::trim) {
            if signature.takes_more {
                return Err("`...` must be the last parameter".into());
            } else if parameter == "..." {
                signature.takes_more = true;
                continue;
            }
            let (is_out, rest) = match parameter.split_once(char::is_whitespace) {
                Some((first, rest)) if first.eq_ignore_ascii_case("out") => (true, rest),
                _ => (false, parameter),
            };
            let types = rest.trim_end_matches('?').parse()?;
            signature.parameters.push(Parameter {
                types,
                is_out,
                is_optional: rest.ends_with('?'),
            });
        }
        Ok(signature)
    }
}
