//! Deliberate miscompilations, which show that the fuzzer can find such things.

use std::sync::LazyLock;

static CHOSEN: LazyLock<Option<String>> =
    LazyLock::new(|| std::env::var("SCRIPTLIFT_PLANTED").ok());

/// Whether the fault of this name is switched on. That takes the test-only feature `planted`, and
/// the name in the variable `SCRIPTLIFT_PLANTED`. In any other build this is the constant `false`.
#[inline(always)]
pub fn planted(name: &str) -> bool {
    cfg!(feature = "planted") && CHOSEN.as_deref() == Some(name)
}
