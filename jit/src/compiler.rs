//! One function's way from bytecode to machine code.

use std::num::NonZeroU32;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_codegen::{CompiledCode, Context};
use cranelift_frontend::FunctionBuilderContext;
use scriptlift_runtime::{CodeUnit, Irregular, Variant};
use scriptlift_ssa::{Function, Lift, LiftOptions, VerifyError, passes, verify};
use target_lexicon::{PointerWidth, Triple};

/// How functions are compiled.
#[derive(Clone, Copy, Debug)]
pub struct CompileOptions {
    /// Whether the optional SSA passes run.
    pub optimise: bool,
    /// Whether the SSA is verified after every pass, and Cranelift's IR by Cranelift.
    pub verify: bool,
    /// Whether the code counts each function's instructions.
    pub profile: bool,
    /// See [`LiftOptions::span`].
    pub span: Option<NonZeroU32>,
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self { optimise: true, verify: cfg!(debug_assertions), profile: false, span: None }
    }
}

/// Why a function has no native code.
#[derive(Clone, Debug, thiserror::Error)]
pub enum CompileError {
    /// The bytecode is of a kind that only the interpreter runs.
    #[error(transparent)]
    Irregular(#[from] Irregular),
    /// This machine cannot run generated code.
    #[error("native code is not available: {0}")]
    Unavailable(String),
    /// A bug in the compiler.
    #[error("internal compiler error: {0}")]
    Internal(String),
}

/// A point in the pipeline whose text can be shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The SSA form after all passes.
    Ssa,
    /// Cranelift's IR, as lowered.
    Clif,
    /// The machine instructions.
    Native,
}

/// Compiles functions for this machine, one at a time.
pub struct Compiler {
    isa: OwnedTargetIsa,
    options: CompileOptions,
    context: Context,
    scratch: FunctionBuilderContext,
}

impl Compiler {
    /// A compiler for the processor that this program runs on.
    pub fn new(options: CompileOptions) -> Result<Self, CompileError> {
        let isa = host_isa(options.verify).map_err(CompileError::Unavailable)?;
        Ok(Self { isa, options, context: Context::new(), scratch: FunctionBuilderContext::new() })
    }

    pub(crate) fn isa(&self) -> &OwnedTargetIsa {
        &self.isa
    }

    /// Compiles one function.
    pub fn compile(
        &mut self,
        program: &dyn Lift,
        function: u32,
        variant: Variant,
    ) -> Result<CodeUnit, CompileError> {
        let ssa = self.ssa(program, function, variant)?;
        self.lower(&ssa);
        let code = self.generate()?.code_buffer().to_vec();
        let Function { entries, assumptions, longest_span, .. } = ssa;
        Ok(CodeUnit { code, entries, assumptions, longest_span })
    }

    /// The text of one function at one stage.
    pub fn show(
        &mut self,
        program: &dyn Lift,
        function: u32,
        stage: Stage,
    ) -> Result<String, CompileError> {
        let ssa = self.ssa(program, function, Variant::Optimistic)?;
        if stage == Stage::Ssa {
            return Ok(ssa.to_string());
        }
        self.lower(&ssa);
        if stage == Stage::Clif {
            return Ok(self.context.func.to_string());
        }
        self.context.set_disasm(true);
        Ok(self.generate()?.vcode.clone().unwrap_or_default())
    }

    fn ssa(
        &self,
        program: &dyn Lift,
        function: u32,
        variant: Variant,
    ) -> Result<Function, CompileError> {
        let check = |ssa: &Function, after: &str| {
            let verdict = if self.options.verify { verify(ssa) } else { Ok(()) };
            verdict.map_err(|e: VerifyError| CompileError::Internal(format!("after {after}: {e}")))
        };
        let options =
            LiftOptions { variant, profile: self.options.profile, span: self.options.span };
        let mut ssa = program.lift(function, options)?;
        check(&ssa, "lifting")?;
        for pass in passes::pipeline(self.options.optimise) {
            (pass.run)(&mut ssa);
            check(&ssa, pass.name)?;
        }
        Ok(ssa)
    }

    fn lower(&mut self, ssa: &Function) {
        self.context.clear();
        self.context.func = scriptlift_lower::lower(ssa, &*self.isa, &mut self.scratch);
    }

    fn generate(&mut self) -> Result<&CompiledCode, CompileError> {
        let compiled = self
            .context
            .compile(&*self.isa, &mut ControlPlane::default())
            .map_err(|error| CompileError::Internal(format!("{:?}", error.inner)))?;
        if !compiled.buffer.relocs().is_empty() {
            return Err(CompileError::Internal("the code needs relocations".into()));
        }
        Ok(compiled)
    }
}

fn host_isa(verify: bool) -> Result<OwnedTargetIsa, String> {
    if Triple::host().pointer_width() != Ok(PointerWidth::U64) {
        return Err("it needs a 64-bit processor".into());
    }
    let mut flags = settings::builder();
    for (name, value) in [
        ("opt_level", "speed"),
        ("enable_verifier", if verify { "true" } else { "false" }),
        // Nothing unwinds through generated code.
        ("unwind_info", "false"),
        // A large frame must not step over the guard page, and a probe must not be a library call.
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
    ] {
        flags.set(name, value).map_err(|error| error.to_string())?;
    }
    cranelift_native::builder()?.finish(settings::Flags::new(flags)).map_err(|e| e.to_string())
}
