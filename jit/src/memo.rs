//! Memoises compilation, so that the compilers of one object file never generate the same code twice.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, Mutex, OnceLock};

use cranelift_codegen::ir;
use hashbrown::HashMap;
use scriptlift_runtime::{CodeUnit, Fingerprint};
use scriptlift_ssa::Function;

use crate::CompileError;
use crate::sync::lock;

/// Roughly the most bytes that are hashed for a value or an instruction.
const BYTES_PER_VALUE: usize = 64;

/// A result that the first thread to need it computes, while any others wait.
type Slot<T> = Arc<OnceLock<Result<T, CompileError>>>;

/// The results that the compilers of one object file share.
#[derive(Default)]
pub(crate) struct Memo {
    /// Units, by the fingerprint of the SSA that was lifted to be shared.
    units: Mutex<HashMap<Fingerprint, Slot<CodeUnit>>>,
    /// Machine code, by the fingerprint of Cranelift's IR. Functions often differ only in their site tables.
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

    /// Returns the shared cell for the machine code of a lowered function. It is empty if no equal function has been
    /// compiled.
    pub(crate) fn code(&self, function: &ir::Function) -> Slot<Arc<[u8]>> {
        let mut digest = Digest(Vec::with_capacity(BYTES_PER_VALUE * function.dfg.num_insts()));
        function.stencil.hash(&mut digest);
        slot(&self.code, &digest)
    }
}

/// Returns the shared cell for the result whose key is the hash of `digest`. An empty cell is added if there is none.
fn slot<T>(slots: &Mutex<HashMap<Fingerprint, Slot<T>>>, digest: &Digest) -> Slot<T> {
    let key = Fingerprint::of(&digest.0);
    lock(slots).entry(key).or_default().clone()
}

/// A hasher that only collects the bytes that `Hash` gives it, so that a stronger hash can be computed from them.
struct Digest(Vec<u8>);

impl Hasher for Digest {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Writes a small number as one byte. Enum tags and lengths are hashed as `usize`, and few need all their bytes.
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
