//! Reads the file of `--bindings`. docs/check.md describes its lines.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::path::{Path, PathBuf};

use scriptlift::Text;
use scriptlift_common::check::{Binding, Bindings, Field, HostName};

use crate::cli::code_page::Codec;
use crate::cli::input::Input;
use crate::cli::{Error, read};

/// The file of `--bindings`, which lists the functions and the fields that a host supplies. `lines` has each line that
/// is not blank, with its number.
pub(super) struct BindingsFile {
    path: PathBuf,
    lines: Vec<(usize, String)>,
    /// The parsed lines for each format, by its name. Formats differ in how names become bytes.
    by_format: HashMap<&'static str, Bindings>,
}

impl BindingsFile {
    /// Reads the file, and fails if any line is malformed.
    pub(super) fn read(path: &Path) -> Result<Self, Error> {
        let file =
            Self { path: path.into(), lines: read::text_lines(path)?, by_format: HashMap::new() };
        parse(path, &file.lines, Codec::UTF_8)?;
        Ok(file)
    }

    /// Returns the bindings, with their names encoded in the code page of `input`.
    pub(super) fn bindings_for(&mut self, input: &Input<'_>) -> Result<&Bindings, Error> {
        Ok(match self.by_format.entry(input.format.name()) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => entry.insert(parse(&self.path, &self.lines, input.codec)?),
        })
    }
}

/// Parses the numbered lines of a bindings file, and encodes the names in them with `codec`. `path` is only for error
/// messages.
fn parse(path: &Path, lines: &[(usize, String)], codec: Codec) -> Result<Bindings, Error> {
    let mut bindings = Bindings::default();
    for (number, line) in lines {
        add_line(&mut bindings, line, codec)
            .map_err(|cause| Error::in_file(path, format_args!("line {number}: {cause}")))?;
    }
    Ok(bindings)
}

/// Parses one line of a bindings file, and adds its function or its field to `bindings`.
fn add_line(bindings: &mut Bindings, line: &str, codec: Codec) -> Result<(), String> {
    let line = without_comment(line).trim_end().trim_end_matches(',');
    if line.is_empty() {
        return Ok(());
    }
    // A name that was copied from JSON has quotes, and its backslashes are doubled.
    if line.starts_with('"') {
        let name: String =
            serde_json::from_str(line).map_err(|_| "the name's closing quote must end the line")?;
        bindings.add(Binding { name: host_name(&name, codec)?, signature: None });
    } else if let Some(start) = line.find('(') {
        let (name, signature) = line.split_at(start);
        bindings
            .add(Binding { name: host_name(name, codec)?, signature: Some(signature.parse()?) });
    } else if !line.contains("::")
        && let Some((member, types)) = line.split_once(':')
    {
        bindings.fields.push(field(member, types, codec)?);
    } else {
        bindings.add(Binding { name: host_name(line, codec)?, signature: None });
    }
    Ok(())
}

/// Returns the part of a line before any `#`, `;` or `//` that is outside quotes.
fn without_comment(line: &str) -> &str {
    let mut is_quoted = false;
    for (offset, character) in line.char_indices() {
        if character == '"' {
            is_quoted = !is_quoted;
        }
        if !is_quoted && ["#", ";", "//"].iter().any(|mark| line[offset..].starts_with(mark)) {
            return &line[..offset];
        }
    }
    line
}

/// Parses `name` or `name/2`.
fn host_name(text: &str, codec: Codec) -> Result<HostName, String> {
    let Some((name, count)) = text.rsplit_once('/') else {
        return Ok(HostName { name: name_bytes(text, codec)?, arguments: None });
    };
    let arguments =
        count.trim().parse().map_err(|_| format!("{count:?} is not a number of arguments"))?;
    Ok(HostName { name: name_bytes(name, codec)?, arguments: Some(arguments) })
}

/// Parses the two sides of `CLASS.MEMBER: type[count]`.
fn field(member: &str, types: &str, codec: Codec) -> Result<Field, String> {
    if !member.contains('.') {
        return Err(
            "a field is written `CLASS.MEMBER: TYPE`, and a function `NAME(TYPES) -> TYPE`".into(),
        );
    }
    let (types, count) = match types.split_once('[') {
        Some((types, rest)) => {
            let count = rest.trim().strip_suffix(']').and_then(|digits| digits.trim().parse().ok());
            (types, count.ok_or("an array's type is written `TYPE[COUNT]`")?)
        }
        None => (types, 1),
    };
    Ok(Field { member: name_bytes(member, codec)?, types: types.parse()?, count })
}

/// Encodes a name from a bindings file in the script's code page. `\xhh` stands for one byte.
fn name_bytes(typed: &str, codec: Codec) -> Result<Text, String> {
    let typed = typed.trim();
    if typed.is_empty() {
        return Err("the name is missing".into());
    } else if typed.contains([char::REPLACEMENT_CHARACTER, '\0']) {
        return Err("this is not UTF-8 text; save the file as UTF-8".into());
    } else if let Some(stray) = typed.chars().find(|&c| c.is_whitespace() || ",\")".contains(c)) {
        return Err(format!(
            "{typed:?} has {stray:?} in it; a line has one name, as `NAME` or `NAME(TYPES) -> TYPE`"
        ));
    }
    let mut parts = typed.split('\\');
    let mut bytes = codec.encode(parts.next().unwrap_or_default())?.to_vec();
    for part in parts {
        let digits = part.strip_prefix('x').and_then(|rest| rest.get(..2));
        let byte = digits.and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.ok_or(r"a backslash must start an escape such as \x20")?);
        bytes.extend_from_slice(&codec.encode(&part["xhh".len()..])?);
    }
    Ok(bytes.into())
}
