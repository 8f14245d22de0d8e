//! One test: a listing, and the setup that it runs under.

use std::fmt;

use scriptlift_runtime::Limits;
use serde::{Deserialize, Serialize};

use crate::Rng;

/// The start of the comment that holds a case's setup.
const MARKER: &str = "; fuzz:";

/// Defines [`Setup`], its `Default`, and its list of named fields. Each row is a doc comment and `field = default,`,
/// and becomes a `u32` field.
macro_rules! setup {
    ($($(#[$doc:meta])* $field:ident = $plain:expr,)*) => {
        /// The limits, the compiler's options and the random host's behaviour for one case. A field that says whether
        /// something happens is 0 for no, and 1 for yes.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub struct Setup {
            $($(#[$doc])* pub $field: u32,)*
        }

        /// The simplest setup, which shrinking moves toward.
        impl Default for Setup {
            fn default() -> Self {
                Self { $($field: $plain,)* }
            }
        }

        impl Setup {
            /// Returns each field with its name, which is how listings spell it.
            pub(crate) fn fields(&mut self) -> Vec<(&'static str, &mut u32)> {
                vec![$((stringify!($field), &mut self.$field)),*]
            }
        }
    };
}

setup! {
    /// The seed of the host's choices.
    host = 0,
    /// The number of rounds that the host runs, each a frame of the game or a call.
    rounds = 1,
    /// The budget of instructions for each turn or run.
    budget = 1000,
    /// The limit on call depth.
    depth = 64,
    /// The limit on a script's slots.
    slots = 65_536,
    /// The limit on nested runs.
    nesting = 4,
    /// The limit on a string's length.
    length = 256,
    /// The limit on native stack, in bytes.
    stack = 65_536,
    /// The error policy: 0 fails, 1 returns, 2 continues, and 3 chooses for each fault.
    policy = 0,
    /// Whether the optional passes run.
    passes = 1,
    /// The number of instructions between two entry points in straight-line code, or 0 for the VM's default.
    span = 0,
    /// How hot a function must be before it is compiled.
    threshold = 0,
    /// The number of the first function that may be compiled.
    first = 0,
    /// The end of the range of functions that may be compiled, exclusive.
    end = u32::MAX,
    /// Whether each function's instructions are counted, and compared.
    profile = 0,
    /// Whether strings are collected every few bytes.
    collects = 0,
    /// Whether the host writes variables, makes objects, fires triggers and changes options.
    writes = 0,
    /// Whether the host overrides functions.
    overrides = 0,
    /// Whether the host calls scripts from host functions.
    reenters = 0,
    /// Whether the host turns native code off and on.
    switches = 0,
    /// Whether host functions fail, or are left unbound.
    fails = 0,
    /// Whether the host makes the promises, and sets the options, that change compiled code.
    declares = 0,
    /// Whether the host saves and restores between runs. It never does so in the reference.
    saves = 0,
    /// Whether the host sets breakpoints, and steps.
    breaks = 0,
    /// Whether the host stores objects in its own memory and uses raw access, in a VM that has those.
    keeps = 0,
    /// Where native code comes from: 0 the JIT, 1 an object file, 2 an object file in which all code is shareable.
    object = 0,
    /// The host's floating-point mode, as an index into `FloatMode::NON_TRAPPING`.
    float_mode = 0,
    /// The limit on work, in a VM with turns.
    work = 500_000_000,
    /// Which run is recorded: 0 neither, 1 the reference, 2 the other. Both engines then replay the recording. An
    /// object file is guided by a recording of another host.
    records = 0,
}

impl Setup {
    /// Returns a random setup. With `all_objects`, its code always comes from an object file.
    pub(crate) fn draw(rng: &mut Rng, all_objects: bool) -> Self {
        let mut rarely =
            |times, range, usual| if rng.one_in(times) { rng.within(range) } else { usual };
        let plain = Self::default();
        let mut setup = Self {
            depth: rarely(4, 1..=8, plain.depth),
            nesting: rarely(4, 1..=3, plain.nesting),
            length: rarely(6, 0..=12, plain.length),
            stack: rarely(4, 0..=600, plain.stack),
            policy: rarely(1, 0..=3, 0),
            passes: rarely(5, 0..=0, 1),
            span: rarely(6, 1..=12, 0),
            threshold: rarely(4, 1..=6, 0),
            profile: rarely(8, 1..=1, 0),
            collects: rarely(2, 1..=1, 0),
            writes: rarely(2, 1..=1, 0),
            overrides: rarely(3, 1..=1, 0),
            reenters: rarely(2, 1..=1, 0),
            switches: rarely(4, 1..=1, 0),
            fails: rarely(4, 1..=1, 0),
            declares: rarely(2, 1..=1, 0),
            slots: rarely(6, 4..=40, plain.slots),
            ..plain
        };
        if rng.one_in(12) {
            setup.depth = 1024;
        }
        setup.host = rng.within(0..=999_999);
        // This draws no random number, so that a campaign with `all_objects` has the same cases as one without.
        setup.object = if all_objects || setup.host % 16 < 2 { 1 + setup.host % 2 } else { 0 };
        let host = setup.host;
        let is_one_in = |times: u32, digit: u32| u32::from((host / digit).is_multiple_of(times));
        setup.saves = is_one_in(3, 32);
        setup.breaks = is_one_in(6, 256);
        setup.keeps = is_one_in(3, 2048);
        if is_one_in(3, 16384) == 1 {
            setup.float_mode = 1 + setup.host % 4;
        }
        if is_one_in(4, 7) == 1 {
            setup.work = setup.host % 3000;
        }
        if is_one_in(4, 11) == 1 {
            setup.records = 1 + setup.host / 5 % 2;
        }
        setup.rounds = rng.within(4..=12);
        setup.budget = match rng.below(8) {
            0 => rng.within(1..=30),
            1 | 2 => 129,
            3..=5 => rng.within(30..=500),
            6 => 2000,
            _ => 12_000,
        };
        setup
    }

    /// Returns the limits for a machine that runs under this setup.
    pub fn limits(&self) -> Limits {
        let mut limits = Limits::default();
        limits.budget = Some(self.budget.into());
        limits.work = self.work.into();
        limits.call_depth = self.depth;
        limits.stack_slots = self.slots;
        limits.nesting = self.nesting;
        limits.instances = 8;
        limits.string_bytes = self.length as usize;
        limits.native_stack_bytes = self.stack as usize;
        limits
    }
}

/// A listing and its setup. As text, it is the listing with the setup in a comment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Case {
    /// The program's listing.
    pub listing: String,
    /// The setup that the program runs under.
    pub setup: Setup,
}

impl Case {
    /// Parses a listing that has a setup comment. Returns `None` if it has none, and an error if a setting is invalid.
    pub fn parse(text: &str) -> Result<Option<Self>, String> {
        let Some(settings) = text
            .lines()
            .find_map(|line| line.trim_start_matches('\u{feff}').trim().strip_prefix(MARKER))
        else {
            return Ok(None);
        };
        let mut setup = Setup::default();
        for setting in settings.split_whitespace() {
            let mut fields = setup.fields();
            let assignment = setting.split_once('=').and_then(|(name, value)| {
                Some((
                    fields.iter_mut().find(|(field, _)| field.eq_ignore_ascii_case(name))?,
                    value.parse().ok()?,
                ))
            });
            let ((_, field), value) =
                assignment.ok_or_else(|| format!("{setting:?} is not a setting of a fuzz case"))?;
            **field = value;
        }
        Ok(Some(Self { listing: text.into(), setup }))
    }

    /// Returns the number of instructions in the listing.
    pub fn instructions(&self) -> usize {
        self.listing.lines().filter(|line| is_instruction(line)).count()
    }
}

/// Returns whether a line of a listing is an instruction. Printers and generators indent instructions, and nothing
/// else.
pub(crate) fn is_instruction(line: &str) -> bool {
    line.starts_with(' ')
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(MARKER)?;
        let mut setup = self.setup;
        let mut plain = Setup::default();
        for ((name, value), (_, usual)) in setup.fields().into_iter().zip(plain.fields()) {
            if value != usual {
                write!(f, " {name}={value}")?;
            }
        }
        write!(f, "\n{}", self.listing)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_setup_survives_its_text() {
        for seed in 0..50 {
            let case = Case {
                listing: ".format x\n".into(),
                setup: Setup::draw(&mut Rng::new(seed, 0), false),
            };
            assert_eq!(Case::parse(&case.to_string()).unwrap().unwrap().setup, case.setup);
        }
    }

    #[test]
    fn a_mistyped_setting_is_refused() {
        assert_eq!(Case::parse(".format x"), Ok(None));
        assert!(Case::parse("; fuzz: bugdet=3").unwrap_err().contains("bugdet"));
    }
}
