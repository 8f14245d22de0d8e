//! Keeps the code of a part from one build of an object file to the next.
//!
//! A *store entry* holds a checksum and then one part's functions. If it is missing or damaged, the part is compiled
//! again.

use std::fmt::Debug;
use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::object::{Manifest, VmStamp};
use scriptlift_runtime::{CodeMetadata, CodeUnit, Fingerprint, Part, Refusal, Text};
use serde::{Deserialize, Serialize};

use super::{Outcome, PackOptions};

/// A key-value store that keeps compiled code between builds of an object file. Errors are messages for the user.
pub trait PartStore: Debug + Send + Sync {
    /// Returns the bytes that were saved under a key, if they are still there.
    fn load(&self, key: Fingerprint) -> Option<Vec<u8>>;

    /// Saves bytes under a key.
    fn save(&self, key: Fingerprint, entry: &[u8]) -> Result<(), String>;

    /// Frees space in the store. It is called after a build that has compiled new code.
    fn trim(&self) -> Result<(), String>;
}

/// The stored form of a part's functions. Functions that share machine code refer to one body.
#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    #[serde(borrow)]
    bodies: Vec<Bytes<'a>>,
    functions: Vec<Result<Unit, String>>,
}

/// Bytes that are encoded as a whole, and not one by one.
#[derive(Serialize, Deserialize)]
struct Bytes<'a>(#[serde(serialize_with = "serialize_bytes")] &'a [u8]);

/// Serialises a slice as one byte string. By default, serde would treat it as a sequence of numbers.
fn serialize_bytes<S: serde::Serializer>(bytes: &[u8], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_bytes(bytes)
}

/// A [`CodeUnit`] whose machine code is replaced by indices into [`Entry::bodies`].
#[derive(Serialize, Deserialize)]
struct Unit {
    code: usize,
    upgrade: Option<usize>,
    may_be_hot: bool,
    shape: CodeMetadata,
}

/// Returns a part's key in the store: a hash of everything that determines its code.
pub(super) fn key(
    manifest: &Manifest,
    options: &PackOptions,
    vm: &VmStamp,
    part: &Part,
) -> Fingerprint {
    let Manifest { compiler_stamp, triple, features, upgrade_features, .. } = manifest;
    let settings = (options.compile, options.shares_all);
    let recipe =
        format!("{compiler_stamp} {triple} {features:?} {upgrade_features:?} {settings:?} {vm:?}");
    part.fingerprint
        .and(recipe.as_bytes())
        .and(scriptlift_runtime::object::descriptor::SOURCE_STAMP.as_bytes())
}

/// Returns the functions of a part, which have these names, if the store has them undamaged.
pub(super) fn load(
    store: &dyn PartStore,
    key: Fingerprint,
    names: &[Text],
) -> Option<Vec<Outcome>> {
    let bytes = store.load(key)?;
    let (checksum, encoded): (Fingerprint, _) = postcard::take_from_bytes(&bytes).ok()?;
    if checksum != key.and(encoded) {
        return None;
    }
    let entry: Entry<'_> = postcard::from_bytes(encoded).ok()?;
    let bodies: Vec<Arc<[u8]>> = entry.bodies.iter().map(|body| body.0.into()).collect();
    let outcome = |(function, name): (Result<Unit, String>, &Text)| match function {
        Ok(Unit { code, upgrade, may_be_hot, shape }) => {
            let upgrade = upgrade.map(|index| bodies[index].clone());
            Ok(CodeUnit { code: bodies[code].clone(), upgrade, may_be_hot, shape })
        }
        Err(reason) => Err(Refusal::new(name, reason)),
    };
    Some(entry.functions.into_iter().zip(names).map(outcome).collect())
}

/// Saves the functions of a part in the store, unless the compiler has hit a bug of its own on one.
pub(super) fn save(
    store: &dyn PartStore,
    key: Fingerprint,
    outcomes: &[Outcome],
) -> Result<(), String> {
    let mut entry = Entry { bodies: Vec::new(), functions: Vec::new() };
    let mut indices = HashMap::new();
    for outcome in outcomes {
        let unit = match outcome {
            Ok(unit) => unit,
            Err(refusal) if refusal.is_bug => return Ok(()),
            Err(refusal) => {
                entry.functions.push(Err(refusal.reason.clone()));
                continue;
            }
        };
        let mut index_of = |code| {
            *indices.entry(code).or_insert_with(|| {
                entry.bodies.push(Bytes(code));
                entry.bodies.len() - 1
            })
        };
        let code = index_of(&*unit.code);
        let upgrade = unit.upgrade.as_deref().map(index_of);
        entry.functions.push(Ok(Unit {
            code,
            upgrade,
            may_be_hot: unit.may_be_hot,
            shape: unit.shape.clone(),
        }));
    }
    let encoded = postcard::to_allocvec(&entry).expect("plain data can be encoded");
    let mut bytes = postcard::to_allocvec(&key.and(&encoded)).expect("plain data can be encoded");
    bytes.extend(encoded);
    store.save(key, &bytes)
}
