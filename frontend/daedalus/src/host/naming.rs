//! The ways in which a host can name a symbol or a variable.

use crate::{Error, Program, Symbol, Variable};

/// A way to name a symbol: a [`Symbol`], or a name as for [`Program::find`]. Passing a `Symbol` avoids the look-up.
pub trait ToSymbol {
    /// Looks the symbol up in `program`, and fails with [`Error::UnknownSymbol`] if it is not there.
    #[doc(hidden)]
    fn to_symbol(self, program: &Program) -> Result<Symbol, Error>;
}

impl ToSymbol for Symbol {
    #[inline]
    fn to_symbol(self, program: &Program) -> Result<Symbol, Error> {
        program.symbol_at(self.0).ok_or_else(|| Error::UnknownSymbol(format!("#{}", self.0).into()))
    }
}

impl<N: AsRef<[u8]> + ?Sized> ToSymbol for &N {
    fn to_symbol(self, program: &Program) -> Result<Symbol, Error> {
        program.find(self).ok_or_else(|| Error::UnknownSymbol(self.as_ref().into()))
    }
}

/// A way to name a variable: a [`Variable`], or a symbol or a symbol's name, which stands for its first element.
pub trait ToVariable {
    /// Looks the variable's symbol up in `program`, and fails with [`Error::UnknownSymbol`] if it is not there.
    #[doc(hidden)]
    fn to_variable(self, program: &Program) -> Result<Variable, Error>;
}

impl ToVariable for Variable {
    #[inline]
    fn to_variable(self, program: &Program) -> Result<Variable, Error> {
        self.symbol().to_symbol(program).map(|_| self)
    }
}

impl<S: ToSymbol> ToVariable for S {
    #[inline]
    fn to_variable(self, program: &Program) -> Result<Variable, Error> {
        self.to_symbol(program).map(Variable::from)
    }
}
