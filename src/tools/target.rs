//! Makes each format a target for the fuzzer, by connecting the VM's generators and random host to its assembler and to
//! the compiler.

use std::io::Cursor;
use std::num::{NonZeroU32, NonZeroUsize};
use std::sync::Arc;

use scriptlift_common::LoadLimits;
use scriptlift_common::listing;
use scriptlift_common::recording::{Ending, Log, ReplayOptions};
use scriptlift_difftest::{Case, Failure, Observation, Rng, Setup, Target, Verdict};
use scriptlift_jit::{CompileOptions, JitOptions};
use scriptlift_runtime::float_mode::FloatMode;

use super::Guide;
use super::registry::{FormatOf, Registered};
use crate::aot::{Object, Options};
use crate::{CompileReport, Config, Engine, ExitReason, Module};

/// Assembles and loads a case. Returns its file and its program, or `None` if either step fails.
fn load<P: Registered>(case: &Case) -> Option<(Vec<u8>, Arc<P>)> {
    let limits = LoadLimits::default();
    let file =
        P::assemble(&mut listing::parse(case.listing.as_bytes(), limits).ok()?.lines, limits)
            .ok()?;
    let program = P::load(&file, limits).ok()?;
    Some((file, Arc::new(program.prepare(&case.setup))))
}

/// Returns the profile for guided compilation ([`Guide`]) from a run under a different random host than the case's, so
/// that the guided code meets situations that it does not expect.
fn guide_for<P: Registered>(program: Arc<P>, setup: &Setup) -> Guide {
    let other_host = Setup { host: setup.host.wrapping_add(1), records: 1, ..*setup };
    let recording = observe(&Module::interpreted(program.clone(), false), &other_host).recording;
    // Small cases have few hot functions.
    let mut guide = Guide::with_hot_runs(0);
    if let Ok(log) = Log::open(Cursor::new(recording)) {
        guide.add(program, log).expect("the program has been run");
    }
    guide
}

/// Replays a recording on a module, and returns a failure unless the replay matches. `engine` names the module's engine
/// in the message.
fn replay<P: Registered>(module: &Module<P>, engine: &str, recording: &[u8]) -> Option<Failure> {
    let log = Log::open(Cursor::new(recording.to_vec())).expect("it has just been recorded");
    let report =
        P::replay(module, log, ReplayOptions::default()).expect("the program has been run");
    let message = match report.ending {
        Ending::Whole | Ending::HeapLimit => return None,
        Ending::CutShort => "the recording has no end".into(),
        Ending::Damaged(error) => error.to_string(),
        Ending::Differs(difference) => {
            difference.describe("the replay differs from the recording", ["log", engine])
        }
    };
    Some(Failure::Replay(message))
}

/// Compiles a program to an object file, and loads that again. Returns the module, and a report of the functions that
/// the compiler refused.
///
/// `load_again` supplies a second copy of the program for a guide, since the copy that runs an object file must have no
/// type feedback.
fn through_object<P: Registered>(
    program: Arc<P>,
    load_again: impl FnOnce() -> Arc<P>,
    setup: &Setup,
    compile: CompileOptions,
) -> (Module<P>, Option<CompileReport>) {
    let mut options = Options::new().jobs(NonZeroUsize::MIN);
    options.0.compile = compile;
    options.0.shares_all = setup.object > 1;
    // Otherwise a processor with AVX would never run the portable code of floats.
    options.0.upgrades = setup.host % 32 < 16;
    let mut builder = options.builder().expect("this target has a compiler");
    if setup.records != 0 {
        builder.follow(&guide_for(load_again(), setup));
    }
    builder.add("case", program.clone());
    let pack = builder.finish().expect("a case is small");
    #[expect(unsafe_code, reason = "admits native code")]
    // SAFETY: the compiler has just written it.
    let object = unsafe { Object::from_bytes(&pack.file) }.expect("it was compiled here");
    assert!(object.holds(&*program));
    let config = Config::new()
        .engine(Engine::Interpreter)
        .profile(compile.profile)
        .only(setup.first..setup.end);
    let mut report = CompileReport::default();
    report.refused.extend(pack.refused.into_iter().map(|(_, refusal)| refusal));
    (config.object(object).module(program), Some(report))
}

/// Runs a module under its VM's random host, in the floating-point mode that the setup gives that host.
#[expect(unsafe_code, reason = "plays a host that changes the floating-point mode")]
fn observe<P: Registered>(module: &Module<P>, setup: &Setup) -> Observation {
    let mode = FloatMode::NON_TRAPPING[setup.float_mode as usize % FloatMode::NON_TRAPPING.len()];
    // SAFETY: a random host's floats are arbitrary, and need only be the same in both runs.
    unsafe { mode.run(|| P::observe(module, setup)) }
}

impl<P: Registered> Target for FormatOf<P> {
    fn name(&self) -> &'static str {
        P::NAME
    }

    fn exits(&self) -> &'static [ExitReason] {
        P::EXITS
    }

    fn simplest(&self) -> &'static [&'static str] {
        P::SIMPLEST
    }

    fn opcodes(&self) -> Vec<&'static str> {
        P::opcodes()
    }

    fn generate(&self, regular: bool, rng: &mut Rng) -> String {
        if regular { P::regular(rng) } else { P::irregular(rng) }
    }

    fn junk(&self, rng: &mut Rng) -> String {
        P::junk(rng)
    }

    fn excerpts(&self, file: &[u8]) -> Vec<String> {
        P::excerpts(file).iter().map(|excerpt| listing::without_addresses(excerpt)).collect()
    }

    fn reference(&self, case: &Case) -> Option<String> {
        let module = Module::interpreted(load::<P>(case)?.1, case.setup.profile != 0);
        Some(observe(&module, &case.setup).log)
    }

    fn run_case(&self, case: &Case) -> Option<Verdict> {
        let (file, program) = load::<P>(case)?;
        let setup = &case.setup;
        let compile = CompileOptions {
            optimise: setup.passes != 0,
            verify: true,
            profile: setup.profile != 0,
            span: NonZeroU32::new(setup.span),
            ..CompileOptions::default()
        };
        let reference = Module::interpreted(program.clone(), compile.profile);
        let (native, report) = match setup.object {
            0 => {
                let options = JitOptions {
                    threshold: setup.threshold,
                    background: false,
                    is_thrifty: false,
                    functions: (setup.first, setup.end),
                    perf_map: false,
                    compile,
                };
                (scriptlift_jit::module(program, options, Arc::default()), None)
            }
            _ => through_object(
                program,
                || load::<P>(case).expect("it has loaded").1,
                setup,
                compile,
            ),
        };
        let modules = [reference, native];
        let runs = modules.each_ref().map(|module| observe(module, setup));
        let recording = [&runs[0].recording[..], &runs[1].recording].concat();
        let compiled = report.unwrap_or_else(|| modules[1].compile_report());
        let mut verdict = Verdict::judge::<P>(&file, runs, &compiled);
        if verdict.failure.is_none() && !recording.is_empty() {
            let mut engines = modules.iter().zip(["interp", "jit"]);
            verdict.failure =
                engines.find_map(|(module, engine)| replay(module, engine, &recording));
            verdict.is_replayed = true;
        }
        Some(verdict)
    }
}
