//! The processors and systems that code is compiled for.

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use scriptlift_runtime::object::Platform;
use target_lexicon::{
    Aarch64Architecture, Architecture, BinaryFormat, DeploymentTarget, OperatingSystem,
    PointerWidth, Triple,
};

/// The first macOS that ran on both processors.
const OLDEST_MACOS: DeploymentTarget = DeploymentTarget { major: 11, minor: 0, patch: 0 };

/// The processor that this program runs on, with all its features.
pub(crate) fn host(verify: bool) -> Result<OwnedTargetIsa, String> {
    if Triple::host().pointer_width() != Ok(PointerWidth::U64) {
        return Err("it needs a 64-bit processor".into());
    }
    finish(cranelift_native::builder()?, verify)
}

/// The target of an object file: this program's unless one is named, and any processor of its kind
/// unless `is_native`.
pub(crate) fn for_object(
    name: Option<&str>,
    is_native: bool,
    verify: bool,
) -> Result<OwnedTargetIsa, String> {
    let unknown = |name: &str| {
        format!(
            "the target {name:?} is not x86_64 or aarch64 on Linux, Windows or macOS, as in aarch64-unknown-linux-gnu"
        )
    };
    let mut triple = name
        .map_or(Some(Triple::host()), parse)
        .ok_or_else(|| unknown(name.unwrap_or_default()))?;
    if let OperatingSystem::Darwin(None) | OperatingSystem::MacOSX(None) = triple.operating_system {
        triple.operating_system = OperatingSystem::MacOSX(Some(OLDEST_MACOS));
    }
    let platform = platform(&triple).ok_or_else(|| unknown(&triple.to_string()))?;
    if is_native && platform.architecture != Platform::here().architecture {
        return Err(format!("code for {triple} cannot be made for this processor"));
    }
    let mut builder = isa::lookup(triple).map_err(|error| error.to_string())?;
    if is_native {
        cranelift_native::infer_native_flags(&mut builder)?;
    }
    finish(builder, verify)
}

/// The same target with AVX, if it is an x86-64 without. SSE2 overwrites an operand, and so spends
/// up to a third of its instructions on copies.
pub(crate) fn upgrade(isa: &OwnedTargetIsa) -> Option<OwnedTargetIsa> {
    let mut builder = isa::Builder::from_target_isa(&**isa);
    builder.enable("has_avx").ok()?;
    builder.finish(isa.flags().clone()).ok().filter(|upgraded| features(upgraded) != features(isa))
}

/// Takes the other names that the processors go by, too.
fn parse(name: &str) -> Option<Triple> {
    let name = name.trim().to_ascii_lowercase();
    let aliases = [
        ("x86-64-", "x86_64-"),
        ("amd64-", "x86_64-"),
        ("x64-", "x86_64-"),
        ("arm64-", "aarch64-"),
    ];
    let renamed = aliases
        .into_iter()
        .find_map(|(alias, usual)| Some(usual.to_owned() + name.strip_prefix(alias)?));
    renamed.unwrap_or(name).replace("-w64-mingw32", "-pc-windows-gnu").parse().ok()
}

pub(crate) fn platform(triple: &Triple) -> Option<Platform> {
    let architecture = match triple.architecture {
        _ if triple.pointer_width() != Ok(PointerWidth::U64)
            || triple.operating_system == OperatingSystem::Unknown =>
        {
            return None;
        }
        Architecture::X86_64 => "x86_64",
        Architecture::Aarch64(Aarch64Architecture::Aarch64) => "aarch64",
        _ => return None,
    };
    let format = match (triple.binary_format, triple.operating_system) {
        (BinaryFormat::Coff, OperatingSystem::Windows) => "COFF",
        (BinaryFormat::Macho, system) if system.is_like_darwin() => "Mach-O",
        (BinaryFormat::Elf, system)
            if system != OperatingSystem::Windows && !system.is_like_darwin() =>
        {
            "ELF"
        }
        _ => return None,
    };
    Some(Platform { architecture: architecture.into(), format: format.into() })
}

/// The features of the processor that code for `isa` may use.
pub(crate) fn features(isa: &OwnedTargetIsa) -> Vec<String> {
    let enabled = isa.isa_flags().into_iter().filter(|flag| flag.as_bool() == Some(true));
    enabled.filter_map(|flag| Some(flag.name.strip_prefix("has_")?.into())).collect()
}

/// Returns a target with Cranelift's optimiser switched off. The optimiser takes a fifth of Cranelift's time, and finds
/// nothing to do in most code without loops.
pub(crate) fn without_optimiser(isa: &OwnedTargetIsa) -> OwnedTargetIsa {
    let builder = isa::Builder::from_target_isa(&**isa);
    finish_with(builder, isa.flags().enable_verifier(), "none")
        .expect("the target has been built before")
}

fn finish(builder: isa::Builder, verify: bool) -> Result<OwnedTargetIsa, String> {
    finish_with(builder, verify, "speed")
}

fn finish_with(builder: isa::Builder, verify: bool, level: &str) -> Result<OwnedTargetIsa, String> {
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", level),
        ("enable_verifier", if verify { "true" } else { "false" }),
        // Nothing unwinds through generated code.
        ("unwind_info", "false"),
        // A large frame must not step over the guard page, and a probe must not be a library call.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}
