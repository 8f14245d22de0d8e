//! The pipeline for one function: lifting, the SSA passes, lowering, and Cranelift's code generation.

use std::num::NonZeroU32;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_codegen::isa::unwind::UnwindInfo;
use cranelift_codegen::{CodegenError, CompiledCode, Context};
use cranelift_frontend::FunctionBuilderContext;
use scriptlift_runtime::unwind::append_windows_unwind_info;
use scriptlift_runtime::{
    Assumptions, CodeMetadata, CodeUnit, EntryPoint, Irregular, Refusal, in_default_float_mode,
};
use scriptlift_ssa::{Function, Inst, Lift, LiftOptions, Type, VerifyError, passes, verify};

use crate::memo::Memo;
use crate::{landing_pads, target};

/// How functions are compiled.
#[derive(Clone, Copy, Debug)]
pub struct CompileOptions {
    /// Whether the optional SSA passes run.
    pub optimise: bool,
    /// Whether the SSA is verified after every pass, and Cranelift's IR by Cranelift.
    pub verify: bool,
    /// Whether the code counts each function's instructions.
    pub profile: bool,
    /// Whether code that is not likely to be hot is optimised for size. See [`LiftOptions::is_compact`].
    pub is_compact: bool,
    /// Whether x86-64 code is fitted to indirect branch tracking.
    pub has_landing_pads: bool,
    /// A replacement for the VM's distance between entry points, for tests. See [`LiftOptions::span`].
    pub span: Option<NonZeroU32>,
    /// The most bytecode instructions that a function may have. See [`LiftOptions::largest_function`].
    pub largest_function: Option<u32>,
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self {
            optimise: true,
            verify: cfg!(debug_assertions),
            profile: false,
            is_compact: false,
            has_landing_pads: false,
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
    /// This computer cannot run generated code, for the given reason.
    #[error("native code is not available: {0}")]
    Unavailable(String),
    /// The function exceeds one of Cranelift's own limits.
    #[error("is too large for the code generator")]
    TooLarge,
    /// A bug in the compiler.
    #[error("internal compiler error: {0}")]
    Internal(String),
}

impl From<CodegenError> for CompileError {
    fn from(error: CodegenError) -> Self {
        match error {
            CodegenError::CodeTooLarge | CodegenError::ImplLimitExceeded => Self::TooLarge,
            other => Self::Internal(format!("{other:?}")),
        }
    }
}

impl CompileError {
    /// Converts this error to the refusal that a report lists for the function with this name.
    pub(crate) fn refusal(&self, function: &[u8]) -> Refusal {
        let mut refusal = Refusal::new(function, self);
        refusal.is_bug = matches!(self, Self::Internal(_));
        refusal.is_unavailable = matches!(self, Self::Unavailable(_));
        refusal
    }
}

/// A point in the compiler's pipeline at which a function can be printed.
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
    /// The target without Cranelift's optimiser, for the functions that it would not improve.
    unoptimised_isa: OwnedTargetIsa,
    /// The target with AVX, for a second body of each function that has much float arithmetic.
    upgrade: Option<OwnedTargetIsa>,
    options: CompileOptions,
    context: Context,
    scratch: FunctionBuilderContext,
    /// The results that this compiler shares with the others that work on the same object file.
    memo: Option<Arc<Memo>>,
}

impl Compiler {
    /// Creates a compiler for the processor that this program runs on.
    pub fn new(options: CompileOptions) -> Result<Self, CompileError> {
        let isa = target::host(options.verify).map_err(CompileError::Unavailable)?;
        Ok(Self::for_isa(isa, None, options, None))
    }

    /// Creates a compiler for the target `isa`. `upgrade` is a target with more processor features, for which functions
    /// with much float arithmetic get a second body. `memo` holds results that are shared with other compilers.
    pub(crate) fn for_isa(
        isa: OwnedTargetIsa,
        upgrade: Option<OwnedTargetIsa>,
        options: CompileOptions,
        memo: Option<Arc<Memo>>,
    ) -> Self {
        Self {
            unoptimised_isa: target::without_optimiser(&isa),
            memo,
            isa,
            upgrade,
            options,
            context: Context::new(),
            scratch: FunctionBuilderContext::new(),
        }
    }

    /// Runs `work`, and turns a panic into an error, so that a bug in the compiler costs speed instead of crashing the
    /// game.
    ///
    /// `work` runs in the default floating-point mode, so that constants are folded in that mode whichever one the
    /// thread has or has inherited.
    pub(crate) fn catch_panics<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Result<T, CompileError>,
    ) -> Result<T, CompileError> {
        let outcome = in_default_float_mode(|| catch_unwind(AssertUnwindSafe(|| work(self))));
        outcome.unwrap_or_else(|_| {
            *self = Self::for_isa(
                self.isa.clone(),
                self.upgrade.take(),
                self.options,
                self.memo.take(),
            );
            Err(CompileError::Internal("it panicked".into()))
        })
    }

    /// Compiles one function, to code that assumes no more than `allowed`.
    pub fn compile(
        &mut self,
        program: &dyn Lift,
        function: u32,
        allowed: Assumptions,
    ) -> Result<CodeUnit, CompileError> {
        self.unit(program.lift(function, self.lift_options(allowed, false))?)
    }

    /// Compiles a function for an object file to the fastest code, with the type feedback that has been gathered by
    /// replaying recordings.
    pub(crate) fn compile_guided(
        &mut self,
        program: &dyn Lift,
        function: u32,
    ) -> Result<CodeUnit, CompileError> {
        let options = self.lift_options(Assumptions::NONE, false);
        self.unit(
            program
                .lift(function, LiftOptions { is_compact: false, is_guided: true, ..options })?,
        )
    }

    /// Compiles a function to code that its twins can share. Those are the functions that differ from it only in their
    /// positions, and in the numbers of their callees, strings and entries in the VM's own tables. The code reads these
    /// from a table.
    pub(crate) fn compile_shared(
        &mut self,
        program: &dyn Lift,
        function: u32,
    ) -> Result<CodeUnit, CompileError> {
        let lifted = program.lift(function, self.lift_options(Assumptions::NONE, true))?;
        let entries = lifted.entries.clone();
        let constants = lifted.table.clone();
        let assumptions = lifted.assumptions.clone();
        let mut unit = match self.memo.clone() {
            Some(memo) => memo.unit(lifted, |lifted| self.unit(lifted))?,
            None => self.unit(lifted)?,
        };
        for (shared, own) in unit.shape.entries.iter_mut().zip(entries) {
            *shared = EntryPoint { fuel: shared.fuel, ..own };
        }
        unit.shape.constants = constants;
        unit.shape.assumptions = assumptions;
        Ok(unit)
    }

    /// Returns the options for lifting that follow from this compiler's options. `allowed` says which assumptions the
    /// code may make. If `is_shared`, the numbers that differ between copies of a function are loaded from a table, so
    /// that other scripts can share the code.
    fn lift_options(&self, allowed: Assumptions, is_shared: bool) -> LiftOptions {
        let CompileOptions { profile, is_compact, span, largest_function, .. } = self.options;
        LiftOptions {
            allowed,
            profile,
            span,
            largest_function,
            is_shared,
            is_compact,
            is_guided: false,
        }
    }

    /// Compiles a lifted function to a unit.
    fn unit(&mut self, lifted: Function) -> Result<CodeUnit, CompileError> {
        let ssa = self.optimise(lifted)?;
        let upgrade = match &self.upgrade {
            Some(isa) if is_float_heavy(&ssa) => Some(isa.clone()),
            _ => None,
        };
        Ok(CodeUnit {
            code: self.code(&ssa, &self.isa_for(&ssa))?,
            upgrade: upgrade.map(|isa| self.code(&ssa, &isa)).transpose()?,
            may_be_hot: ssa.may_be_hot,
            shape: shape(ssa),
        })
    }

    /// Returns the target for a function. Cranelift's optimiser runs only if the function may be hot.
    fn isa_for(&self, ssa: &Function) -> OwnedTargetIsa {
        if ssa.may_be_hot { self.isa.clone() } else { self.unoptimised_isa.clone() }
    }

    /// Lowers an optimised function, and returns its machine code for `isa`. Without Cranelift's optimiser, the code of
    /// an equal function is reused if the memo has it.
    fn code(&mut self, ssa: &Function, isa: &OwnedTargetIsa) -> Result<Arc<[u8]>, CompileError> {
        self.lower(ssa);
        let memo = if Arc::ptr_eq(isa, &self.unoptimised_isa) { self.memo.clone() } else { None };
        let slot = memo.map(|memo| memo.code(&self.context.func));
        let mut generate = || self.finished_code(isa);
        match slot {
            Some(slot) => slot.get_or_init(generate).clone(),
            None => generate(),
        }
    }

    /// Compiles the function that has been lowered, and adds what its target needs beyond Cranelift's code.
    fn finished_code(&mut self, isa: &OwnedTargetIsa) -> Result<Arc<[u8]>, CompileError> {
        let has_landing_pads = self.options.has_landing_pads;
        let compiled = self.generate(isa)?;
        let mut code = if has_landing_pads {
            landing_pads::add(compiled).map_err(CompileError::Internal)?
        } else {
            compiled.code_buffer().to_vec()
        };
        if target::has_windows_unwind_info(isa.triple()) {
            let Some(UnwindInfo::WindowsX64(info)) = compiled.create_unwind_info(&**isa)? else {
                return Err(CompileError::Internal("the code has no unwind information".into()));
            };
            let mut encoded = vec![0; info.emit_size()];
            info.emit(&mut encoded);
            append_windows_unwind_info(&mut code, &encoded);
        }
        Ok(code.into())
    }

    /// Returns the text of one function at one [`Stage`] of the pipeline, compiled with every assumption allowed.
    pub fn show(
        &mut self,
        program: &dyn Lift,
        function: u32,
        stage: Stage,
    ) -> Result<String, CompileError> {
        let ssa =
            self.optimise(program.lift(function, self.lift_options(Assumptions::all(), false))?)?;
        if stage == Stage::Ssa {
            return Ok(ssa.to_string());
        }
        self.lower(&ssa);
        if stage == Stage::Clif {
            return Ok(self.context.func.to_string());
        }
        self.context.set_disasm(true);
        Ok(self.generate(&self.isa_for(&ssa))?.vcode.clone().unwrap_or_default())
    }

    /// Runs the SSA passes, and the verifier after each if the options ask for it.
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

    /// Lowers `ssa` to Cranelift's IR, and leaves the result in this compiler's context for [`Self::generate`].
    fn lower(&mut self, ssa: &Function) {
        self.context.clear();
        self.context.func = scriptlift_lower::lower(ssa, &*self.isa, &mut self.scratch);
    }

    /// Runs Cranelift on the function that has been lowered. Fails if the code would need relocations.
    fn generate(&mut self, isa: &OwnedTargetIsa) -> Result<&CompiledCode, CompileError> {
        let compiled = self.context.compile(&**isa, &mut ControlPlane::default());
        let compiled = compiled.map_err(|error| error.inner)?;
        if !compiled.buffer.relocs().is_empty() {
            return Err(CompileError::Internal("the code needs relocations".into()));
        }
        Ok(compiled)
    }
}

/// Returns whether binary float operators are more than a tenth of the instructions outside cold blocks.
fn is_float_heavy(ssa: &Function) -> bool {
    let warm =
        || ssa.layout.iter().filter(|&&block| !ssa[block].cold).flat_map(|&block| ssa.insts(block));
    let floats = warm().filter(|&(value, inst)| {
        matches!(inst, Inst::Binary(..)) && ssa.type_of(value) == Type::F32
    });
    floats.count() * 10 > warm().count()
}

/// Extracts what the runtime needs to know about a function's code.
fn shape(ssa: Function) -> CodeMetadata {
    let is_quiet = ssa.is_quiet();
    let Function {
        entries,
        assumptions,
        longest_span,
        table: constants,
        sites,
        room,
        tests_room,
        ..
    } = ssa;
    CodeMetadata {
        entries,
        assumptions,
        longest_span,
        constants,
        sites,
        room,
        tests_room,
        is_quiet,
    }
}
