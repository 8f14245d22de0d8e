//! The *envelope* of a save: the header and checksum around a VM's encoded state.
//!
//! | offset | holds |
//! |--:|---|
//! | 0 | [`MAGIC`] |
//! | 8 | the BLAKE3 hash of all that follows it |
//! | 40 | the version, in 32 bits, little-endian; everything after it may change with the version |
//! | 44 | in postcard's encoding: the kind of save, the hash of each script, and the state |

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::SaveError;
use crate::Fingerprint;

const MAGIC: [u8; 8] = *b"\x89SLSAVE\n";
const CHECKSUM_END: usize = MAGIC.len() + blake3::OUT_LEN;
/// The latest version of any kind of save. A kind whose state has never changed still has version 1.
const LATEST_VERSION: u32 = 2;

/// The most characters of untrusted text from a save that an error message quotes.
const MAX_SHOWN: usize = 40;

/// Encodes `state` as a save of this `kind`, in version 1. `scripts` identifies the scripts that the state belongs to.
pub fn write(kind: &str, scripts: &[Fingerprint], state: &impl Serialize) -> Vec<u8> {
    write_version(1, kind, scripts, state)
}

/// Encodes `state` as a save of this `kind` and format `version`. `scripts` identifies the scripts that the state
/// belongs to.
pub fn write_version(
    version: u32,
    kind: &str,
    scripts: &[Fingerprint],
    state: &impl Serialize,
) -> Vec<u8> {
    let header = [&MAGIC[..], &[0; blake3::OUT_LEN], &version.to_le_bytes()].concat();
    let mut save =
        postcard::to_extend(&(kind, scripts, state), header).expect("plain data can be encoded");
    seal(&mut save);
    save
}

/// Recomputes a save's checksum in place. Tests use it to get an altered save past the check.
pub fn seal(save: &mut [u8]) {
    if let Some((header, rest)) = save.split_at_mut_checked(CHECKSUM_END) {
        header[MAGIC.len()..].copy_from_slice(blake3::hash(rest).as_bytes());
    }
}

/// Checks that a save is intact, of this kind, in version 1 and for these scripts, and decodes its state.
pub fn read<T: DeserializeOwned>(
    save: &[u8],
    kind: &str,
    scripts: &[Fingerprint],
) -> Result<T, SaveError> {
    let (_, state) = open(save, 1, kind, scripts)?;
    decode(state)
}

/// Checks that a save is intact, of this kind and for these scripts. Returns its version and its encoded state.
/// `latest` is the newest version of this kind that the caller can read.
pub fn open<'a>(
    save: &'a [u8],
    latest: u32,
    kind: &str,
    scripts: &[Fingerprint],
) -> Result<(u32, &'a [u8]), SaveError> {
    let rest = save.strip_prefix(&MAGIC).ok_or(SaveError::Foreign)?;
    let (checksum, rest) =
        rest.split_first_chunk::<{ blake3::OUT_LEN }>().ok_or(SaveError::Damaged)?;
    if blake3::hash(rest) != *checksum {
        return Err(SaveError::Damaged);
    }
    let (version, rest) = rest.split_first_chunk().ok_or(SaveError::Damaged)?;
    let version = u32::from_le_bytes(*version);
    if version == 0 {
        return Err(SaveError::Damaged);
    } else if version > LATEST_VERSION {
        return Err(SaveError::Newer(version));
    }

    let ((found, made_with), rest): ((&str, Vec<Fingerprint>), _) =
        postcard::take_from_bytes(rest).map_err(|_| SaveError::Damaged)?;
    if found != kind {
        let found = found.escape_default().take(MAX_SHOWN).collect();
        return Err(SaveError::OtherKind { found, expected: kind.into() });
    } else if version > latest {
        return Err(SaveError::Newer(version));
    } else if made_with != scripts {
        return Err(SaveError::OtherScripts);
    }
    Ok((version, rest))
}

/// Decodes the state that [`open`] has found.
pub fn decode<T: DeserializeOwned>(state: &[u8]) -> Result<T, SaveError> {
    match postcard::take_from_bytes(state) {
        Ok((state, [])) => Ok(state),
        _ => Err(SaveError::Damaged),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_refusal_has_its_cause() {
        let scripts = [Fingerprint::of(b"a")];
        let save = write("kind", &scripts, &7_u32);
        let open = |save: &[u8]| read::<u32>(save, "kind", &scripts);
        assert_eq!(open(&save), Ok(7));
        assert_eq!(open(b"SAVE"), Err(SaveError::Foreign));
        assert_eq!(read::<u32>(&save, "kind", &[]), Err(SaveError::OtherScripts));
        let error = open(&write("\x1b[2J", &scripts, &7_u32)).unwrap_err();
        assert_eq!(error.to_string(), "this is a save of \\u{1b}[2J, not of kind");

        for index in MAGIC.len()..save.len() {
            let mut altered = save.clone();
            altered[index] ^= 2;
            assert_eq!(open(&altered), Err(SaveError::Damaged));
            assert_eq!(open(&save[..index]), Err(SaveError::Damaged));
        }

        let mut newer = save.clone();
        newer[CHECKSUM_END] = 2;
        seal(&mut newer);
        assert_eq!(open(&newer), Err(SaveError::Newer(2)));
    }
}
