//! One function's way from bytecode to machine code.

use std::hash::Hasher;
use std::num::NonZeroU32;
use std::panic::{AssertUnwindSafe, catch_unwind};

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::{CodegenError, CompiledCode, Context};
use cranelift_frontend::FunctionBuilderContext;
use scriptlift_runtime::{
    CodeUnit, Fingerprint, Irregular, Refusal, Shape, Variant, in_default_float_mode,
};
use scriptlift_ssa::{Function, Inst, Lift, LiftOptions, Type, VerifyError, passes, verify};

use crate::target;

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
    /// See [`LiftOptions::largest_function`].
    pub largest_function: Option<u32>,
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self {
            optimise: true,
            verify: cfg!(debug_assertions),
            profile: false,
            span: None,
            largest_function: None,
        }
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
    /// The function is past a bound of Cranelift's own.
    #[error("is too large for the code generator")]
    TooLarge,
    /// A bug in the compiler.
    #[error("internal compiler error: {0}")]
    Internal(String),
}

impl CompileError {
    /// What a report says of the function of this name.
    pub(crate) fn refusal(&self, function: &[u8]) -> Refusal {
        let mut refusal = Refusal::new(function, self);
        refusal.is_bug = matches!(self, Self::Internal(_));
        refusal.is_unavailable = matches!(self, Self::Unavailable(_));
        refusal
    }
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

/// Compiles functions for one target, one at a time.
pub struct Compiler {
    isa: OwnedTargetIsa,
    /// For a second body of the functions that are mostly float arithmetic.
    upgrade: Option<OwnedTargetIsa>,
    options: CompileOptions,
    context: Context,
    scratch: FunctionBuilderContext,
}

impl Compiler {
    /// A compiler for the processor that this program runs on.
    pub fn new(options: CompileOptions) -> Result<Self, CompileError> {
        let isa = target::host(options.verify).map_err(CompileError::Unavailable)?;
        Ok(Self::for_isa(isa, None, options))
    }

    pub(crate) fn for_isa(
        isa: OwnedTargetIsa,
        upgrade: Option<OwnedTargetIsa>,
        options: CompileOptions,
    ) -> Self {
        Self {
            isa,
            upgrade,
            options,
            context: Context::new(),
            scratch: FunctionBuilderContext::new(),
        }
    }

    /// Does some work in which a bug of the compiler costs speed, and not the game. Constants are
    /// folded in the default floating-point mode, whichever mode the thread has or has inherited.
    pub(crate) fn shielded<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, CompileError>,
    ) -> Result<T, CompileError> {
        let outcome = in_default_float_mode(|| catch_unwind(AssertUnwindSafe(|| work(self))));
        outcome.unwrap_or_else(|_| {
            *self = Self::for_isa(self.isa.clone(), self.upgrade.take(), self.options);
            Err(CompileError::Internal("it panicked".into()))
        })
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
        self.unit(program.lift(function, self.lifting(variant, false))?)
    }

    /// The same, for all the functions whose [surveys](Self::survey) agree.
    pub(crate) fn compile_shared(
        &mut self,
        program: &dyn Lift,
        function: u32,
        variant: Variant,
    ) -> Result<CodeUnit, CompileError> {
        self.unit(program.lift(function, self.lifting(variant, true))?)
    }

    /// The fingerprint of a function's shared code, and its shape but for the longest span.
    pub(crate) fn survey(
        &self,
        program: &dyn Lift,
        function: u32,
        variant: Variant,
    ) -> Result<(Fingerprint, Shape), CompileError> {
        let (ssa, mut digest) =
            (program.lift(function, self.lifting(variant, true))?, Digest::default());
        ssa.hash_code(&mut digest);
        Ok((Fingerprint::of(&digest.0), shape(ssa)))
    }

    fn lifting(&self, variant: Variant, is_shared: bool) -> LiftOptions {
        let CompileOptions { profile, span, largest_function, .. } = self.options;
        LiftOptions { variant, profile, span, largest_function, is_shared }
    }

    fn unit(&mut self, lifted: Function) -> Result<CodeUnit, CompileError> {
        let ssa = self.optimise(lifted)?;
        let (isa, upgrade) =
            (self.isa.clone(), self.upgrade.clone().filter(|_| is_float_heavy(&ssa)));
        let mut code_for = |isa: OwnedTargetIsa| {
            self.lower(&ssa);
            self.generate(&isa).map(|code| code.code_buffer().to_vec())
        };
        Ok(CodeUnit {
            code: code_for(isa)?,
            upgrade: upgrade.map(code_for).transpose()?,
            shape: shape(ssa),
        })
    }

    /// The text of one function at one stage.
    pub fn show(
        &mut self,
        program: &dyn Lift,
        function: u32,
        stage: Stage,
    ) -> Result<String, CompileError> {
        let ssa =
            self.optimise(program.lift(function, self.lifting(Variant::Optimistic, false))?)?;
        if stage == Stage::Ssa {
            return Ok(ssa.to_string());
        }
        self.lower(&ssa);
        if stage == Stage::Clif {
            return Ok(self.context.func.to_string());
        }
        self.context.set_disasm(true);
        Ok(self.generate(&self.isa.clone())?.vcode.clone().unwrap_or_default())
    }

    fn optimise(&self, mut ssa: Function) -> Result<Function, CompileError> {
        let check = |ssa: &Function, after: &str| {
            let verdict = if self.options.verify { verify(ssa) } else { Ok(()) };
            verdict.map_err(|e: VerifyError| CompileError::Internal(format!("after {after}: {e}")))
        };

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

    fn generate(&mut self, isa: &OwnedTargetIsa) -> Result<&CompiledCode, CompileError> {
        let compiled = self.context.compile(&**isa, &mut ControlPlane::default()).map_err(
            |error| match error.inner {
                CodegenError::CodeTooLarge | CodegenError::ImplLimitExceeded => {
                    CompileError::TooLarge
                }
                other => CompileError::Internal(format!("{other:?}")),
            },
        )?;
        if !compiled.buffer.relocs().is_empty() {
            return Err(CompileError::Internal("the code needs relocations".into()));
        }
        Ok(compiled)
    }
}

/// Collects what `Hash` gives, for a stronger hash than its own.
#[derive(Default)]
struct Digest(Vec<u8>);

impl Hasher for Digest {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("only the bytes are used")
    }
}

/// Whether float operators are a tenth of the code that runs often.
fn is_float_heavy(ssa: &Function) -> bool {
    let warm =
        || ssa.layout.iter().filter(|&&block| !ssa[block].cold).flat_map(|&block| ssa.insts(block));
    let floats = warm().filter(|&(value, inst)| {
        matches!(inst, Inst::Binary(..)) && ssa.type_of(value) == Type::F32
    });
    floats.count() * 10 > warm().count()
}

fn shape(ssa: Function) -> Shape {
    let Function { entries, assumptions, longest_span, table: constants, .. } = ssa;
    Shape { entries, assumptions, longest_span, constants }
}
