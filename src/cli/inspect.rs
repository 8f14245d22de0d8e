//! `scriptlift inspect`, which shows what scripts hold, or a stage of their compilation.

use std::io::{self, BufWriter, Write};
use std::path::PathBuf;

use scriptlift::{Refusal, Text};
#[cfg(feature = "compiler")]
use scriptlift_jit::{CompileOptions, Compiler, Stage};
use serde_json::json;

use super::input::Input;
use super::limits::LimitArg;
use super::loader::{LoadArgs, Loader};
use super::output::shown;
use super::{Error, Status};

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scripts, listings, archives, or folders to search for scripts
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    limits: LimitArg,
    /// What to show
    #[arg(long, value_enum, default_value = "summary", ignore_case = true)]
    emit: Emit,
    /// Show only this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Print the summary as one JSON object a line
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Emit {
    /// The functions, those that stay interpreted and why, and the host calls
    Summary,
    /// The bytecode, as text that `assemble` reads
    Listing,
    /// The SSA form, after all passes
    #[cfg(feature = "compiler")]
    Ssa,
    /// Cranelift's IR
    #[cfg(feature = "compiler")]
    Clif,
    /// The machine instructions
    #[cfg(feature = "compiler")]
    Native,
}

/// Runs `scriptlift inspect`: prints what `--emit` asks for, for each script or for one function of it.
pub(super) fn run(args: &Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    if args.json && args.emit != Emit::Summary {
        return Err(Error::Message("--json goes only with --emit summary".into()));
    }
    let loader = Loader::new(registry, &args.load)?;
    loader.for_each(loader.search(&args.paths), |input, bar| {
        let input = &input.for_standin();
        let functions = match &args.function {
            Some(name) => input.functions_named(name)?,
            None => (0..input.script.own_functions()).collect(),
        };
        bar.suspend(|| {
            let mut out = BufWriter::new(io::stdout().lock());
            match args.emit {
                Emit::Summary => summary(&mut out, input, &functions, args)?,
                Emit::Listing => {
                    let only = args
                        .function
                        .as_ref()
                        .map(|_| input.script.bytecode().function_name(functions[0]));
                    let listing =
                        input.format.list(&input.file, only).map_err(|error| input.error(error))?;
                    out.write_all(input.codec.annotate(listing).as_bytes())?;
                }
                #[cfg(feature = "compiler")]
                Emit::Ssa => stage(&mut out, input, &functions, args, Stage::Ssa)?,
                #[cfg(feature = "compiler")]
                Emit::Clif => stage(&mut out, input, &functions, args, Stage::Clif)?,
                #[cfg(feature = "compiler")]
                Emit::Native => stage(&mut out, input, &functions, args, Stage::Native)?,
            }
            out.flush()?;
            Ok(Status::Success)
        })
    })
}

/// Writes a script's summary, as text or as JSON: which of `functions` cannot be compiled and why, its unresolved and
/// shadowed imports, and the host functions that it calls.
fn summary(
    out: &mut impl Write,
    input: &Input<'_>,
    functions: &[u32],
    args: &Args,
) -> io::Result<()> {
    let refusal = |&function| input.script.refusal(function, args.limits.largest_function());
    let interpreted: Vec<_> = functions.iter().filter_map(refusal).collect();
    let host_calls: Vec<_> = input.script.host_calls().iter().map(Text::to_string).collect();
    if args.json {
        let entry = |refusal: &Refusal| {
            let function = refusal.function.to_string();
            json!({ "function": function, "reason": refusal.reason })
        };
        let object = json!({
            "file": input.path.to_string_lossy(),
            "format": input.format.name(),
            "functions": functions.len(),
            "interpreted": interpreted.iter().map(entry).collect::<Vec<_>>(),
            "host_calls": host_calls,
            "unresolved": input.script.unresolved(),
            "shadowed": input.script.shadowed(),
        });
        return writeln!(out, "{object}");
    }
    writeln!(out, "{}: {}", shown(&input.path), input.format.name())?;
    writeln!(out, "  functions: {}", functions.len())?;
    writeln!(out, "  left to the interpreter: {}", interpreted.len())?;
    for Refusal { function, reason, .. } in &interpreted {
        writeln!(out, "    {}", input.codec.readable(format_args!("{function} {reason}")))?;
    }
    for message in input.script.unresolved().iter().chain(&input.script.shadowed()) {
        writeln!(out, "  {}", input.codec.readable(message))?;
    }
    writeln!(out, "  host calls: {}", host_calls.len())?;
    for names in host_calls.chunks(4) {
        writeln!(out, "    {}", input.codec.readable(names.join(", ")))?;
    }
    Ok(())
}

/// Prints `functions` in the form that they have at one [`Stage`] of the compiler: SSA, Cranelift's IR or machine code.
/// For a function that cannot be compiled, it prints the reason.
#[cfg(feature = "compiler")]
fn stage(
    out: &mut impl Write,
    input: &Input<'_>,
    functions: &[u32],
    args: &Args,
    stage: Stage,
) -> Result<(), Error> {
    let largest_function = args.limits.largest_function();
    let mut compiler = Compiler::new(CompileOptions { largest_function, ..Default::default() })
        .map_err(|error| Error::Message(error.to_string()))?;
    let program = input.script.liftable();
    for &function in functions {
        writeln!(out, "; f{function} {}", input.function_name(function))?;
        match compiler.show(program, function, stage) {
            Ok(text) => writeln!(out, "{text}")?,
            Err(reason) => writeln!(out, "; interpreted: {reason}\n")?,
        }
    }
    Ok(())
}
