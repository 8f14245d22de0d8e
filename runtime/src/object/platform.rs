//! Checks whether code that was compiled elsewhere can run in this process.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A processor and a calling convention.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Platform {
    /// The processor architecture, named as in [`std::env::consts::ARCH`].
    pub architecture: String,
    /// The system's object format, which implies its calling convention: `ELF`, `COFF` or `Mach-O`.
    pub format: String,
}

impl Platform {
    /// Returns the platform that this program was built for.
    pub fn here() -> Self {
        let format = match (cfg!(any(windows, target_os = "cygwin")), cfg!(target_vendor = "apple"))
        {
            _ if cfg!(any(not(target_pointer_width = "64"), target_endian = "big")) => {
                "no native code"
            }
            (true, _) => "COFF",
            (_, true) => "Mach-O",
            _ => "ELF",
        };
        Self { architecture: std::env::consts::ARCH.into(), format: format.into() }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} with {}", self.architecture, self.format)
    }
}

/// Evaluates to whether this processor has the feature whose name is in the variable `$feature`. `$is_detected` is the
/// macro of `std::arch` that tests for features. Each pair of literals after the colon is Cranelift's name for a
/// feature and then Rust's. A name that is not listed gives false.
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
macro_rules! detect {
    ($feature:ident, $is_detected:ident: $($name:literal $rust:tt)*) => {
        match $feature {
            $($name => std::arch::$is_detected!($rust),)*
            _ => false,
        }
    };
}

/// Returns whether this processor has a feature, given by Cranelift's name. An unknown name gives `false`.
#[cfg(target_arch = "x86_64")]
pub(super) fn has_feature(feature: &str) -> bool {
    detect!(feature, is_x86_feature_detected:
        "cmpxchg16b" "cmpxchg16b" "sse3" "sse3" "ssse3" "ssse3" "sse41" "sse4.1" "sse42" "sse4.2"
        "popcnt" "popcnt" "lzcnt" "lzcnt" "bmi1" "bmi1" "bmi2" "bmi2" "fma" "fma"
        "avx" "avx" "avx2" "avx2" "avx_vnni" "avxvnni"
        "avx512f" "avx512f" "avx512dq" "avx512dq" "avx512vl" "avx512vl"
        "avx512vbmi" "avx512vbmi" "avx512vnni" "avx512vnni" "avx512bitalg" "avx512bitalg")
}

/// Returns whether this processor has a feature, given by Cranelift's name. An unknown name gives `false`.
#[cfg(target_arch = "aarch64")]
pub(super) fn has_feature(feature: &str) -> bool {
    detect!(feature, is_aarch64_feature_detected:
        "lse" "lse" "pauth" "paca" "fp16" "fp16" "dotprod" "dotprod" "i8mm" "i8mm")
}

/// Returns `false`, since no native code is generated for this processor.
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub(super) fn has_feature(_feature: &str) -> bool {
    false
}
