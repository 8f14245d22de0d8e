//! `scriptlift aot-compile`, which compiles scripts to one object file.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use scriptlift::aot::{Cpu, Options, Pack, ScriptSize};
use scriptlift::tools::Guide;
use scriptlift_common::recording::{Ending, Log};
use serde_json::json;

use super::code_page::Codec;
use super::limits::LimitArg;
use super::loader::{LoadArgs, Loader};
use super::output::{self, note};
use super::output_checker::{Kind, OutputChecker};
use super::recording::{self, FoundScripts};
use super::{Error, Status, depfile, progress, read};

/// The most uncompiled functions that the summary names. Under `--deny-interpreted` it names them all.
const REFUSALS_SHOWN: usize = 10;

#[derive(clap::Args)]
pub(super) struct Args {
    /// Scripts, listings, archives, or folders to search for scripts
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The object file to write
    #[arg(short, long, value_name = "OBJECT")]
    output: PathBuf,
    #[command(flatten)]
    load: LoadArgs,
    #[command(flatten)]
    limits: LimitArg,
    /// x86_64 or aarch64 on Linux, Windows or macOS [default: this program's]
    #[arg(long, value_name = "TRIPLE")]
    target: Option<String>,
    /// Any processor of the target, or only those with all the features of this one
    #[arg(long, value_enum, default_value = "baseline", ignore_case = true)]
    cpu: CpuArg,
    /// Write a C header that declares the exported symbol
    #[arg(long, value_name = "FILE")]
    header: Option<PathBuf>,
    /// The exported symbol
    #[arg(long, value_name = "SYMBOL", default_value = "scriptlift_pack")]
    name: String,
    /// Put the scripts in too
    #[arg(long)]
    embed: bool,
    /// Compile for `run --profile`
    #[arg(long)]
    profile: bool,
    /// Compile only what this recording ran, for the types that it met. It can be repeated
    #[arg(long = "guide", value_name = "LOG")]
    guides: Vec<PathBuf>,
    /// Threads that compile [default: one for each processor]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// Leave out scripts that cannot be loaded, instead of failing
    #[arg(long)]
    keep_going: bool,
    /// Fail if any function is left to the interpreter
    #[arg(long)]
    deny_interpreted: bool,
    /// Write what the object file depends on, for Make and Ninja
    #[arg(long, value_name = "FILE")]
    depfile: Option<PathBuf>,
    /// Keep each script's code in this folder, and compile only the scripts that have changed
    #[arg(long, value_name = "DIR")]
    cache: Option<PathBuf>,
    /// List what each script adds to the object file, the largest first
    #[arg(long)]
    sizes: bool,
    /// Print the summary as one JSON object
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum CpuArg {
    Baseline,
    Native,
}

impl Args {
    /// Converts the command's arguments to the options for building the object file.
    fn options(&self) -> Options {
        let cpu = match self.cpu {
            CpuArg::Baseline => Cpu::Baseline,
            CpuArg::Native => Cpu::Native,
        };
        let mut options = Options::new().cpu(cpu).name(&self.name).profile(self.profile);
        if let Some(triple) = &self.target {
            options = options.target(triple);
        }
        if let Some(folder) = &self.cache {
            options = options.cache(folder);
        }
        if let Some(instructions) = self.limits.largest_function() {
            options = options.largest_function(instructions);
        }
        if let Some(jobs) = self.jobs {
            options = options.jobs(jobs);
        }
        options
    }
}

/// Runs `scriptlift aot-compile`: compiles the named scripts to one object file, writes it with any header and depfile,
/// and prints a summary. Returns [`Status::Failed`], and writes no output file, if `--deny-interpreted` is given and a
/// function was not compiled.
pub(super) fn run(args: &Args) -> Result<Status, Error> {
    let registry = &args.limits.registry();
    let started = Instant::now();
    let options = args.options();
    let loader = Loader::new(registry, &args.load)?.without_running();
    let search = loader.search(&args.paths);
    // Includes are not known yet, but they are scripts, which none of these outputs may replace.
    let mut checker = OutputChecker::new(registry);
    search.protect(&mut checker);
    for log in &args.guides {
        checker.add_input(log);
    }
    let object = checker.check(&args.output, Kind::Object)?;
    let header = checker.check_optional(args.header.as_deref(), Kind::Header)?;
    let depfile = checker.check_optional(args.depfile.as_deref(), Kind::Depfile)?;

    let mut codecs = HashMap::new();
    let mut builder = options.builder().map_err(|error| Error::Message(error.to_string()))?;
    if !args.guides.is_empty() {
        builder.follow(&guide(args, &loader)?);
    }
    let mut read = BTreeSet::from_iter(args.guides.iter().cloned());
    let mut scripts = 0;
    let mut functions = 0_u64;
    let mut embedded = BTreeSet::new();
    let status = loader.for_each(search, |input, bar| {
        input.script.add_to(&mut builder, &input.name, &mut || {
            functions += 1;
            bar.set_message(format!("{functions} functions"));
        });
        scripts += 1;
        codecs.insert(input.name.clone(), input.codec);
        if !input.includes.is_empty() {
            // The builder gives an include's functions no script's name.
            codecs.insert(String::new(), input.codec);
        }
        read.insert(input.path.clone());
        read.extend(input.includes.iter().map(|(_, path)| path.clone()));
        let includes = input.includes.iter().map(|(name, path)| (name, path, None));
        for (name, path, file) in
            [(&input.name, &input.path, Some(&input.file))].into_iter().chain(includes)
        {
            if args.embed && embedded.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
                let file = match file {
                    Some(file) => file.clone(),
                    None => read::script(path, registry.limits())?,
                };
                builder.embed(name, file);
            }
        }
        Ok(Status::Success)
    })?;
    if status != Status::Success && (!args.keep_going || scripts == 0) {
        let hint =
            if args.keep_going { "" } else { "; --keep-going leaves out what cannot be loaded" };
        return Err(Error::Message(format!("nothing was written{hint}")));
    }
    let bar = progress::spinner("finishing");
    let pack = builder.finish().map_err(|error| Error::Message(error.to_string()))?;
    bar.finish_and_clear();

    let is_denied = args.deny_interpreted && !pack.refused.is_empty();
    if !is_denied {
        if let Some(depfile) = depfile {
            depfile.write(&depfile::rule(&args.output, &args.paths, read)?)?;
        }
        if let Some(header) = header {
            header.write(options.header().as_bytes())?;
        }
        // The object comes last, so that a build system does not take a failure for a success.
        object.write(&pack.file)?;
    }
    summarise(args, &pack, &codecs, scripts, started.elapsed())?;
    if is_denied {
        note("error: functions are left to the interpreter, so nothing was written");
    }
    Ok(if is_denied { Status::Failed } else { Status::Success })
}

/// Replays the recordings of `--guide`, and returns a record of which functions ran in them, how much, and with which
/// types.
fn guide<'a>(args: &'a Args, loader: &Loader<'a>) -> Result<Guide, Error> {
    let logs: Vec<_> =
        args.guides.iter().map(|path| recording::open(path)).collect::<Result<_, _>>()?;
    let headers: Vec<_> = logs.iter().map(Log::header).collect();
    let found = FoundScripts::find(loader, loader.search(&args.paths), &headers)?;
    let mut guide = Guide::default();
    let bar = progress::spinner("replaying");
    for (path, log) in args.guides.iter().zip(logs) {
        let input = found.program(loader, path, log.header())?.input;
        let in_log = |cause| Error::in_file(path, input.codec.readable(cause));
        match input.script.add_to_guide(&mut guide, log).map_err(in_log)? {
            Ending::Whole | Ending::CutShort | Ending::HeapLimit => {}
            Ending::Damaged(error) => return Err(Error::in_file(path, error)),
            Ending::Differs(difference) => {
                let heading = "the replay differs from the recording";
                return Err(in_log(difference.describe(heading, ["log", "interp"])));
            }
        }
    }
    bar.finish_and_clear();
    Ok(guide)
}

/// Prints the summary of an object file, as text or as JSON. `codecs` has the conversion for each script's text, by the
/// script's name.
fn summarise(
    args: &Args,
    pack: &Pack,
    codecs: &HashMap<String, Codec>,
    scripts: u32,
    time: Duration,
) -> io::Result<()> {
    let Pack { file, compiled, bodies, refused, reused, omitted, .. } = pack;
    let mut sizes: Vec<_> = if args.sizes { pack.sizes.iter().collect() } else { Vec::new() };
    sizes.sort_by_key(|size| Reverse(size.code_bytes + size.table_bytes));
    if args.json {
        let refusals = refused.iter().map(|(script, refusal)| {
            let function = refusal.function.to_string();
            json!({ "file": script, "function": function, "reason": refusal.reason })
        });
        let mut summary = json!({
            "scripts": scripts,
            "functions_compiled": compiled,
            "functions_reused": reused,
            "functions_interpreted": refused.len(),
            "functions_omitted": omitted,
            "interpreted": refusals.collect::<Vec<_>>(),
            "bodies": bodies,
            "bytes": file.len(),
            "ms": time.as_millis() as u64,
        });
        if args.sizes {
            let row = |size: &ScriptSize| {
                json!({
                    "file": size.name,
                    "functions": size.functions,
                    "code_bytes": size.code_bytes,
                    "table_bytes": size.table_bytes,
                })
            };
            summary["sizes"] = sizes.into_iter().map(row).collect();
        }
        return writeln!(io::stdout(), "{summary}");
    }
    if args.sizes {
        list_sizes(&sizes)?;
    }
    for (script, refusal) in
        refused.iter().take(if args.deny_interpreted { usize::MAX } else { REFUSALS_SHOWN })
    {
        let mut message = format!("{} {}", refusal.function, refusal.reason);
        if let Some(codec) = codecs.get(script) {
            message = codec.readable(message);
        }
        let script =
            if script.is_empty() { String::new() } else { output::shown(script.as_ref()) + ": " };
        note(format_args!("{script}{message}"));
    }
    let reused =
        if args.cache.is_some() { format!(" ({reused} from the cache)") } else { String::new() };
    let omitted = if args.guides.is_empty() {
        String::new()
    } else {
        format!(", never run in a guide {omitted}")
    };
    writeln!(
        io::stdout(),
        "{}: scripts {scripts}, functions compiled {compiled}{reused} in {bodies} bodies{omitted}, \
         left to the interpreter {}, {} bytes, {:.2} s",
        output::shown(&args.output),
        refused.len(),
        file.len(),
        time.as_secs_f64(),
    )
}

/// Prints the table for `--sizes`: each script's bytes of code and of tables, and its number of functions.
fn list_sizes(sizes: &[&ScriptSize]) -> io::Result<()> {
    let mut out = io::stdout().lock();
    writeln!(out, "{:>10} {:>10} {:>9}  script", "code", "tables", "functions")?;
    for ScriptSize { name, functions, code_bytes, table_bytes, .. } in sizes {
        let name =
            if name.is_empty() { "(an include)".into() } else { output::shown(name.as_ref()) };
        writeln!(out, "{code_bytes:>10} {table_bytes:>10} {functions:>9}  {name}")?;
    }
    Ok(())
}
