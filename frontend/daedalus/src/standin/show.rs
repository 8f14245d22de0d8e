//! Formats values and variables for traces.

use std::fmt::{self, Display};

use scriptlift_common::listing::Quoted;

use crate::{Object, Store, Symbol, Value, Variable};

/// Formats a value as traces show it.
pub(crate) fn show<'a, H: 'static>(store: &'a Store<H>, value: &'a Value) -> impl Display {
    fmt::from_fn(move |f| match value {
        Value::Void => Ok(()),
        Value::Int(int) => int.fmt(f),
        Value::Float(float) => write!(f, "f{:08x}", float.to_bits()),
        Value::Text(text) => Quoted(text).fmt(f),
        Value::Object(object) => match object.and_then(|object| store.origin(object).ok()) {
            Some(origin) => write!(f, "@{}", store.program().info(origin)),
            None => f.write_str("null"),
        },
    })
}

/// Formats a call as `VERB NAME ARG...`.
pub(crate) fn invocation<H: 'static>(
    store: &Store<H>,
    verb: &str,
    symbol: Symbol,
    arguments: &[Value],
) -> String {
    let mut line = format!("{verb} {}", store.program().info(symbol));
    for argument in arguments {
        line = format!("{line} {}", show(store, argument));
    }
    line
}

/// Returns the current value of a variable or a member, and panics if it cannot be read.
pub(crate) fn read<H: 'static>(store: &Store<H>, variable: Variable) -> Value {
    store.get(variable).expect("only cells that exist are shown")
}

/// Formats a variable and its current value as `NAME[I] VALUE`.
pub(crate) fn assignment<H: 'static>(store: &Store<H>, variable: Variable) -> impl Display {
    let name = store.program().info(variable.symbol());
    let value = read(store, variable);
    fmt::from_fn(move |f| write!(f, "{name}[{}] {}", variable.element(), show(store, &value)))
}

/// Formats an object's member and its current value as `put OBJECT NAME[I] VALUE`.
pub(crate) fn put<H: 'static>(store: &Store<H>, object: Object, member: Variable) -> impl Display {
    fmt::from_fn(move |f| {
        write!(f, "put {} {}", show(store, &object.into()), assignment(store, member))
    })
}

/// Returns every element of the array that `first` belongs to.
pub(crate) fn elements<H: 'static>(
    store: &Store<H>,
    first: Variable,
) -> impl Iterator<Item = Variable> + use<H> {
    (0..store.program().info(first.symbol()).elements()).map(move |element| first.at(element))
}

/// Returns every element of every member of an object's class.
pub(crate) fn members<H: 'static>(
    store: &Store<H>,
    object: Object,
) -> impl Iterator<Item = Variable> {
    let origin = store.origin(object).expect("only objects that the host holds are shown");
    store
        .program()
        .info(origin)
        .members()
        .flat_map(move |member| elements(store, object.member(member)))
}
