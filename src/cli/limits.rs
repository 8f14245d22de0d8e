//! The option `--limit NAME=N`, which changes a limit on loading, compiling or running.

use scriptlift::tools::{LimitChange, Registry};
use scriptlift::{Config, Limits, LoadLimits};

/// Which limit an option changes: one on loading, the size of the largest compiled function, or one of a machine.
#[derive(Clone, Copy)]
enum Setter {
    Load(fn(&mut LoadLimits, u32)),
    LargestFunction,
    Run(fn(&mut Limits, u32)),
}

/// The limits that `--limit` can change, by their names in the library.
const LIMITS: [(&str, Setter); 14] = [
    ("file_bytes", Setter::Load(|limits, value| limits.file_bytes = value as usize)),
    ("functions", Setter::Load(|limits, value| limits.functions = value)),
    ("items", Setter::Load(|limits, value| limits.items = value)),
    ("archive_depth", Setter::Load(|limits, value| limits.archive_depth = value)),
    ("archive_entries", Setter::Load(|limits, value| limits.archive_entries = value)),
    ("largest_function", Setter::LargestFunction),
    ("work", Setter::Run(|limits, value| limits.work = value.into())),
    ("call_depth", Setter::Run(|limits, value| limits.call_depth = value)),
    ("stack_slots", Setter::Run(|limits, value| limits.stack_slots = value)),
    ("string_bytes", Setter::Run(|limits, value| limits.string_bytes = value as usize)),
    ("heap_bytes", Setter::Run(|limits, value| limits.heap_bytes = value as usize)),
    ("instances", Setter::Run(|limits, value| limits.instances = value as usize)),
    ("nesting", Setter::Run(|limits, value| limits.nesting = value)),
    ("native_stack_bytes", Setter::Run(|limits, value| limits.native_stack_bytes = value as usize)),
];

#[derive(clap::Args)]
pub(super) struct LimitArg {
    #[arg(long = "limit", value_name = "NAME=N", value_parser = parse, help = help())]
    changes: Vec<(Setter, u32)>,
}

/// Returns the names of all the limits, separated by commas.
fn names() -> String {
    LIMITS.map(|(name, _)| name).join(", ")
}

/// Returns the help text of `--limit`.
fn help() -> String {
    format!("Change a limit; repeatable. N may end in K, M or G. The names: {}", names())
}

/// Parses one `--limit NAME=N` into the limit's setter and its value. The name may be in any letter case, and may have
/// `-` for `_`.
fn parse(text: &str) -> Result<(Setter, u32), String> {
    let text = text.to_ascii_lowercase();
    let (name, value) = text.split_once('=').ok_or("expected NAME=N, as in file_bytes=128M")?;
    let name = name.trim().replace('-', "_");
    let known = LIMITS.iter().find(|(known, _)| *known == name);
    let (_, setter) = known.ok_or_else(|| format!("the limits are {}", names()))?;
    let value = amount(value).and_then(|value| u32::try_from(value).ok());
    Ok((*setter, value.ok_or("expected a whole number under 4G, as in 5000 or 128M")?))
}

/// Parses a number of bytes, such as `128M`.
pub(super) fn parse_size(text: &str) -> Result<u64, &'static str> {
    amount(text).ok_or("expected a whole number, as in 500M or 2G")
}

/// Parses a whole number with an optional binary unit, such as `K` or `MiB`. Returns `None` if the number or the unit
/// is not valid, or if the amount does not fit in a `u64`.
fn amount(text: &str) -> Option<u64> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.trim_end_matches(|letter: char| letter.is_ascii_alphabetic());
    let unit = match &text[digits.len()..] {
        "" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        _ => return None,
    };
    digits.trim_end().parse::<u64>().ok()?.checked_mul(unit)
}

impl LimitArg {
    /// Returns a registry of every format, with the user's limits on loading.
    pub(super) fn registry(&self) -> Registry {
        let mut limits = LoadLimits::default();
        for &(setter, value) in &self.changes {
            if let Setter::Load(set) = setter {
                set(&mut limits, value);
            }
        }
        Registry::new(limits)
    }

    /// Returns the value of the last `--limit largest_function=N`, if one was given.
    pub(super) fn largest_function(&self) -> Option<u32> {
        let last = self.changes.iter().rfind(|change| matches!(change.0, Setter::LargestFunction));
        last.map(|&(_, value)| value)
    }

    /// Returns the default configuration, with the user's limit on the largest function that is compiled.
    pub(super) fn config(&self) -> Config {
        match self.largest_function() {
            Some(instructions) => Config::new().largest_function(instructions),
            None => Config::new(),
        }
    }

    /// Returns the user's changes to a machine's limits.
    pub(super) fn of_machine(&self) -> Vec<LimitChange> {
        let change = |&(setter, value)| match setter {
            Setter::Run(set) => Some(LimitChange { set, value }),
            _ => None,
        };
        self.changes.iter().filter_map(change).collect()
    }
}
