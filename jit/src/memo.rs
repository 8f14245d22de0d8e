//! Spares the compilers of one object file from making the same code twice.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock};

use cranelift_codegen::ir;
use hashbrown::HashMap;
use scriptlift_runtime::{CodeUnit, Fingerprint};
use scriptlift_ssa::Function;

use crate::CompileError;
use crate::cache::lock;

/// Roughly the most bytes that are hashed for a value or an instruction.
const BYTES_PER_VALUE: usize = 64;

/// A result that the first thread to need it works out, while any others wait.
type Slot<T> = Arc<OnceLock<Result<T, CompileError>>>;

#[derive(Default)]
pub(crate) struct Memo {
    /// By the SSA that was lifted to be shared.
    units: Mutex<HashMap<Fingerprint, Slot<CodeUnit>>>,
    /// By Cranelift's IR. Functions often differ only in their site tables.
    code: Mutex<HashMap<Fingerprint, Slot<Arc<[u8]>>>>,
}

impl Memo {
    /// Returns the unit of the first function with this SSA. `compile` is called if this is that function.
    pub(crate) fn unit(
        &self,
        lifted: Function,
        compile: impl FnOnce(Function) -> Result<CodeUnit, CompileError>,
    ) -> Result<CodeUnit, CompileError> {
        let mut digest = Digest(Vec::with_capacity(BYTES_PER_VALUE * lifted.value_count()));
        lifted.hash_code(&mut digest);
        slot(&self.units, &digest).get_or_init(|| compile(lifted)).clone()
    }

    /// Returns the place for the machine code of a function.
    pub(crate) fn code(&self, function: &ir::Function) -> Slot<Arc<[u8]>> {
        let mut digest = Digest(Vec::with_capacity(BYTES_PER_VALUE * function.dfg.num_insts()));
        function.stencil.hash(&mut digest);
        slot(&self.code, &digest)
    }
}

fn slot<T>(slots: &Mutex<HashMap<Fingerprint, Slot<T>>>, digest: &Digest) -> Slot<T> {
    let key = Fingerprint::of(&digest.0);
    lock(slots).entry(key).or_default().clone()
}

/// Collects what `Hash` gives, for a stronger hash than its own.
struct Digest(Vec<u8>);

impl Hasher for Digest {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Enums' tags and lengths come this way, and few need all their bytes.
    #[inline]
    fn write_usize(&mut self, number: usize) {
        match u8::try_from(number) {
            Ok(small) if small < u8::MAX => self.0.push(small),
            _ => {
                self.0.push(u8::MAX);
                self.write(&number.to_le_bytes());
            }
        }
    }

    #[inline]
    fn write_isize(&mut self, number: isize) {
        self.write_usize(number as usize);
    }

    fn finish(&self) -> u64 {
        unreachable!("only the bytes are used")
    }
}
