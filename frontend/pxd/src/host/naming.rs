//! The ways in which a host can name a function.

use crate::{Error, Function, Program};

/// A way to name a script function: a [`Function`] handle, or the function's name. A handle saves the look-up.
pub trait ToFunction {
    /// Returns the handle of the function that this names, or an error if `program` does not define it.
    #[doc(hidden)]
    fn to_function(self, program: &Program) -> Result<Function, Error>;
}

impl ToFunction for Function {
    #[inline]
    fn to_function(self, program: &Program) -> Result<Function, Error> {
        let body = program.bodies.get(self.0 as usize).filter(|body| body.is_function());
        body.map(|_| self).ok_or_else(|| Error::UnknownFunction(format!("#{}", self.0).into()))
    }
}

impl<N: AsRef<[u8]> + ?Sized> ToFunction for &N {
    fn to_function(self, program: &Program) -> Result<Function, Error> {
        program.function(self).ok_or_else(|| Error::UnknownFunction(self.as_ref().into()))
    }
}
