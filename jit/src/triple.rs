//! Reads the name of a target, as Rust, Clang, MinGW, Android's NDK or Apple's tools spell it.

use target_lexicon::{Architecture, DeploymentTarget, Environment, OperatingSystem, Triple};

/// Parses the name of a target, or returns `None` if it is unknown.
pub(crate) fn parse(name: &str) -> Option<Triple> {
    let name = name.trim().to_ascii_lowercase();
    let name = name
        .replace("arm64-v8a", "aarch64-linux-android")
        .replace("x86-64-", "x86_64-")
        .replace("-none-linux-", "-linux-")
        .replace("-w64-mingw32", "-pc-windows-gnu")
        .replace("-w64-", "-pc-");
    let parts: Vec<_> = name.split('-').map(usual_spelling).collect();
    parts.join("-").parse().ok()
}

/// Returns one part of a name as `target_lexicon` spells it.
fn usual_spelling(part: &str) -> String {
    let word = part.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '.');
    match (part, word) {
        ("amd64" | "x64", _) => "x86_64".into(),
        ("arm64", _) => "aarch64".into(),
        ("simulator", _) => "sim".into(),
        (_, "macos") => part.replace("macos", "macosx"),
        // The code does not depend on an API level, a compiler's version or a kernel's version.
        (_, "android" | "msvc" | "darwin") => word.into(),
        _ => part.into(),
    }
}

/// Completes one of Apple's targets, whose object files must state a platform and the oldest version of it that they
/// are for. The default is the oldest that Apple's linker takes for both processors.
pub(crate) fn with_apple_defaults(mut triple: Triple) -> Triple {
    use OperatingSystem::{Darwin, IOS, MacOSX, TvOS, VisionOS, WatchOS, XROS};

    // Rust's `x86_64-apple-ios` is the simulator, since no such device has that processor.
    if matches!(triple.operating_system, IOS(_) | TvOS(_))
        && triple.architecture == Architecture::X86_64
        && triple.environment == Environment::Unknown
    {
        triple.environment = Environment::Sim;
    }
    let version = |major| Some(DeploymentTarget { major, minor: 0, patch: 0 });
    let oldest_ios = version(if triple.environment == Environment::Unknown { 12 } else { 14 });
    triple.operating_system = match triple.operating_system {
        Darwin(None) | MacOSX(None) => MacOSX(version(11)),
        IOS(None) => IOS(oldest_ios),
        TvOS(None) => TvOS(oldest_ios),
        WatchOS(None) => WatchOS(version(7)),
        VisionOS(None) | XROS(None) => XROS(version(1)),
        other => other,
    };
    triple
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_toolchain_has_its_spelling_read() {
        for (typed, usual) in [
            ("x86_64-linux-gnu", "x86_64-unknown-linux-gnu"),
            (" AMD64-unknown-linux-musl\r", "x86_64-unknown-linux-musl"),
            ("x86_64-w64-mingw32", "x86_64-pc-windows-gnu"),
            ("x86_64-w64-windows-gnu", "x86_64-pc-windows-gnu"),
            ("x86-64-pc-windows-msvc19.38.33130", "x86_64-pc-windows-msvc"),
            ("aarch64-linux-android21", "aarch64-linux-android"),
            ("x86_64-none-linux-android24", "x86_64-linux-android"),
            ("arm64-v8a", "aarch64-linux-android"),
            ("arm64-apple-macos13", "aarch64-apple-macosx13.0"),
            ("x86_64-apple-macosx10.15", "x86_64-apple-macosx10.15"),
            ("arm64-apple-darwin23.1.0", "aarch64-apple-macosx11.0"),
            ("aarch64-apple-ios", "aarch64-apple-ios12.0"),
            ("arm64-apple-ios15.2-simulator", "aarch64-apple-ios15.2-sim"),
            ("x86_64-apple-ios", "x86_64-apple-ios14.0-sim"),
        ] {
            assert_eq!(parse(typed).map(with_apple_defaults), usual.parse().ok(), "{typed}");
            assert!(parse(typed).is_some(), "{typed}");
        }
        assert_eq!(parse("sparkle-pony"), None);
    }
}
