//! The processors and systems that code is compiled for.

use cranelift_codegen::isa::{self, OwnedTargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use scriptlift_runtime::object::Platform;
use target_lexicon::{
    Aarch64Architecture, Architecture, BinaryFormat, OperatingSystem, PointerWidth, Triple,
};

use crate::triple;

/// The message for a build that is not 64-bit. Native code relies on the layouts of this build's types, so the build
/// must have the same width as the code.
const NEEDS_64_BITS: &str = "it needs a 64-bit build of scriptlift";

/// Returns the target for the processor that this program runs on, with all its features. `verify` enables Cranelift's
/// verifier.
pub(crate) fn host(verify: bool) -> Result<OwnedTargetIsa, String> {
    if !cfg!(target_pointer_width = "64") {
        return Err(NEEDS_64_BITS.into());
    }
    let mut builder = isa::lookup(Triple::host()).map_err(|error| error.to_string())?;
    use_native_features(&mut builder)?;
    finish(builder, verify)
}

/// Returns the target of an object file: the triple `name`, or else this program's. The code runs on any processor of
/// that architecture, unless `is_native` lets it use all the features of this one. `verify` switches on Cranelift's IR
/// verifier.
pub(crate) fn for_object(
    name: Option<&str>,
    is_native: bool,
    verify: bool,
) -> Result<OwnedTargetIsa, String> {
    let unknown = |name: &str| {
        format!(
            "the target {name:?} is not x86_64 or aarch64 on Linux, Android, Windows or one of Apple's systems, as in aarch64-unknown-linux-gnu"
        )
    };
    if !cfg!(target_pointer_width = "64") {
        return Err(format!("native code cannot be compiled: {NEEDS_64_BITS}"));
    }
    let triple = triple::with_apple_defaults(match name {
        Some(name) => triple::parse(name).ok_or_else(|| unknown(name))?,
        None => Triple::host(),
    });
    let platform = platform(&triple).ok_or_else(|| unknown(&triple.to_string()))?;
    if is_native && platform.architecture != Platform::here().architecture {
        return Err(format!("code for {triple} cannot be made for this processor"));
    }
    let mut builder = isa::lookup(triple).map_err(|error| error.to_string())?;
    if is_native {
        use_native_features(&mut builder)?;
    }
    if platform.architecture == "aarch64" && platform.format == "ELF" {
        builder.enable("use_bti").map_err(|error| error.to_string())?;
    }
    finish(builder, verify)
}

/// Lets code use all the features of this processor.
fn use_native_features(builder: &mut isa::Builder) -> Result<(), String> {
    cranelift_native::infer_native_flags(builder)?;
    if cfg!(target_arch = "aarch64") {
        // The unwind tables say that return addresses are not signed.
        builder.set("sign_return_address", "false").map_err(|error| error.to_string())?;
    }
    Ok(())
}

/// Returns whether each function for a target has its own unwind information, which is so for Windows on x86-64.
pub(crate) fn has_windows_unwind_info(triple: &Triple) -> bool {
    triple.operating_system == OperatingSystem::Windows
        && triple.architecture == Architecture::X86_64
}

/// Returns whether an object file for a target says that its code is fit for x86-64's indirect branch tracking.
pub(crate) fn needs_landing_pads(triple: &Triple) -> bool {
    triple.binary_format == BinaryFormat::Elf && triple.architecture == Architecture::X86_64
}

/// Returns `isa` with AVX enabled, if it is an x86-64 target without AVX. SSE2 overwrites an operand, and so spends up
/// to a third of its instructions on copies.
pub(crate) fn upgrade(isa: &OwnedTargetIsa) -> Option<OwnedTargetIsa> {
    let mut builder = isa::Builder::from_target_isa(&**isa);
    builder.enable("has_avx").ok()?;
    builder.finish(isa.flags().clone()).ok().filter(|upgraded| features(upgraded) != features(isa))
}

/// Returns the architecture and the object format of a target, or `None` if the target is not supported.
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

/// Returns the features of the processor that code for `isa` may use.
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

/// Builds a target with Cranelift's optimiser switched on. `verify` switches on Cranelift's IR verifier.
fn finish(builder: isa::Builder, verify: bool) -> Result<OwnedTargetIsa, String> {
    finish_with(builder, verify, "speed")
}

/// Builds a target with the settings that all generated code needs. `level` is Cranelift's `opt_level`. `verify`
/// switches on Cranelift's IR verifier.
fn finish_with(builder: isa::Builder, verify: bool, level: &str) -> Result<OwnedTargetIsa, String> {
    let has_unwind_info = has_windows_unwind_info(builder.triple());
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", level),
        ("enable_verifier", if verify { "true" } else { "false" }),
        ("unwind_info", if has_unwind_info { "true" } else { "false" }),
        // The unwind tables of other targets rely on frame pointers.
        ("preserve_frame_pointers", "true"),
        // A large frame must not step over the guard page, and a probe must not be a library call.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    builder.finish(settings::Flags::new(flags)).map_err(|error| error.to_string())
}
