//! Executable memory, which lives as long as its owner.
#![expect(unsafe_code, reason = "turns bytes into functions")]

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod packed;

use std::mem::ManuallyDrop;

use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_jit::{JITBuilder, JITModule};
use cranelift_module::{Module, ModuleError, default_libcall_names};
use scriptlift_runtime::abi::NativeFn;
use scriptlift_runtime::{CodeUnit, LoadedUnit};

/// A cache line, so that a function's speed does not depend on what was compiled before it.
pub(crate) const ALIGNMENT: u64 = 64;

pub(crate) struct CodeMemory {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    packed: packed::Packed,
    /// Gives each function pages of its own, on any system.
    paged: ManuallyDrop<JITModule>,
}

impl CodeMemory {
    pub(crate) fn new(isa: OwnedTargetIsa) -> Self {
        let builder = JITBuilder::with_isa(isa, default_libcall_names());
        Self {
            #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
            packed: packed::Packed::default(),
            paged: ManuallyDrop::new(JITModule::new(builder)),
        }
    }

    pub(crate) fn load(&mut self, unit: CodeUnit) -> Result<LoadedUnit, Box<ModuleError>> {
        // SAFETY: the address is that of the unit's code, now executable, which starts with a
        // function of this signature.
        let function = unsafe { std::mem::transmute::<*const u8, NativeFn>(self.add(&unit.code)?) };
        Ok(LoadedUnit::new(unit.shape, function, unit.code.len()))
    }

    fn add(&mut self, code: &[u8]) -> Result<*const u8, Box<ModuleError>> {
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        if let Ok(address) = self.packed.add(code) {
            return Ok(address);
        }
        let signature = self.paged.make_signature();
        let id = self.paged.declare_anonymous_function(&signature)?;
        self.paged.define_function_bytes(id, ALIGNMENT, code, &[])?;
        self.paged.finalize_definitions()?;
        Ok(self.paged.get_finalized_function(id))
    }
}

impl Drop for CodeMemory {
    fn drop(&mut self) {
        // SAFETY: the field is not used again. Only a machine calls the code, and it keeps alive
        // the source that owns this memory.
        unsafe { ManuallyDrop::take(&mut self.paged).free_memory() }
    }
}
