//! Joins a VM's generators and random host to its assembler and to the compiler.

use std::num::NonZeroU32;
use std::sync::Arc;

use scriptlift_common::listing;
use scriptlift_difftest::{Case, Rng, Target, Verdict};
use scriptlift_jit::{CompileOptions, JitOptions};

use super::registry::{FormatOf, Registered};
use crate::{ExitReason, Module};

/// A case's file and its program, unless it does not load.
fn load<P: Registered>(case: &Case) -> Option<(Vec<u8>, Arc<P>)> {
    let file = P::assemble(&mut listing::parse(case.listing.as_bytes()).ok()?.lines).ok()?;
    let program = P::load(&file).ok()?;
    Some((file, Arc::new(program.prepare(&case.setup))))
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
        Some(P::observe(&module, &case.setup).log)
    }

    fn examine(&self, case: &Case) -> Option<Verdict> {
        let ((file, program), setup) = (load::<P>(case)?, &case.setup);
        let compile = CompileOptions {
            optimise: setup.passes != 0,
            verify: true,
            profile: setup.profile != 0,
            span: NonZeroU32::new(setup.span),
        };
        let options = JitOptions {
            threshold: setup.threshold,
            background: false,
            functions: (setup.first, setup.end),
            compile,
        };
        let modules = [
            Module::interpreted(program.clone(), compile.profile),
            scriptlift_jit::module(program, options, Arc::default()),
        ];
        let runs = modules.each_ref().map(|module| P::observe(module, setup));
        Some(Verdict::judge::<P>(&file, runs, &modules[1].compile_report()))
    }
}
