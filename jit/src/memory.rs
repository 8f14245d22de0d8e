//! Executable memory, which lives as long as its owner.
#![expect(unsafe_code, reason = "turns bytes into functions")]

use std::mem::ManuallyDrop;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleError, default_libcall_names};
use scriptlift_runtime::abi::NativeFn;
use scriptlift_runtime::{CodeUnit, LoadedUnit};

/// A cache line, so that a function's speed does not depend on what was compiled before it.
pub(crate) const ALIGNMENT: u64 = 64;

pub(crate) struct CodeMemory(ManuallyDrop<JITModule>);

impl CodeMemory {
    pub(crate) fn new(isa: OwnedTargetIsa) -> Self {
        let builder = JITBuilder::with_isa(isa, default_libcall_names());
        Self(ManuallyDrop::new(JITModule::new(builder)))
    }

    pub(crate) fn load(&mut self, unit: CodeUnit) -> Result<LoadedUnit, Box<ModuleError>> {
        let signature = self.0.make_signature();
        let id = self.0.declare_anonymous_function(&signature)?;
        self.0.define_function_bytes(id, ALIGNMENT, &unit.code, &[])?;
        self.0.finalize_definitions()?;
        let address = self.0.get_finalized_function(id);
        // SAFETY: the address is that of the unit's code, now executable, which starts with a
        // function of this signature.
        let function = unsafe { std::mem::transmute::<*const u8, NativeFn>(address) };
        Ok(LoadedUnit::new(unit.shape, function, unit.code.len()))
    }
}

impl Drop for CodeMemory {
    fn drop(&mut self) {
        // SAFETY: the field is not used again. Only a machine calls the code, and it keeps alive
        // the source that owns this memory.
        unsafe { ManuallyDrop::take(&mut self.0).free_memory() }
    }
}
