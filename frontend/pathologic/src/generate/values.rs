//! Generates random values, for listings and for the random host.

use scriptlift_common::listing::{Float, Quoted};
use scriptlift_difftest::Rng;

use crate::{Object, Type, Value};

const TEXTS: [&str; 6] = ["", "a", "A", "get", "0", "twelve units"];

/// Returns a random float, often one with which a sum is rounded.
fn float(rng: &mut Rng) -> f32 {
    if rng.one_in(2) { rng.float() } else { (rng.below(4000) as f32 - 1000.0) / 37.0 }
}

/// Returns a random value of type `ty`. Strings and objects come from small sets, so that they are often equal. Some
/// objects differ only in their high 32 bits.
pub(super) fn value(rng: &mut Rng, ty: Type) -> Value {
    match ty {
        Type::Bool => rng.one_in(2).into(),
        Type::Int => rng.int().into(),
        Type::Float => float(rng).into(),
        Type::String => rng.pick(&TEXTS).into(),
        Type::Object => Object::new(rng.pick(&[0, 1, 1, 2, 1 << 32, 1 << 32 | 1])).into(),
        Type::Vector => [(); 3].map(|()| float(rng)).into(),
    }
}

/// Returns a random literal in listing syntax. For an object it is `false`, which stands for null.
pub(super) fn literal(rng: &mut Rng, ty: Type) -> String {
    let show = |float: f32| Float(float.to_bits()).to_string();
    match value(rng, ty) {
        Value::Bool(truth) => truth.to_string(),
        Value::Int(int) => int.to_string(),
        Value::Float(float) => show(float),
        Value::String(text) => Quoted(text.to_string_lossy().as_bytes()).to_string(),
        Value::Object(_) => false.to_string(),
        Value::Vector(vector) => vector.map(show).join(" "),
    }
}

/// Returns up to `most` random types.
pub(super) fn types(rng: &mut Rng, most: usize) -> Vec<Type> {
    (0..rng.below(most + 1)).map(|_| rng.pick(&Type::ALL)).collect()
}

/// Returns the names of `types`, each after a space.
pub(super) fn names(types: &[Type]) -> String {
    types.iter().map(|ty| format!(" {ty}")).collect()
}
