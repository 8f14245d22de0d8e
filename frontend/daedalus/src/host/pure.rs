//! The library's own implementations of Gothic's pure externals, so that calls of them never reach the host.
//!
//! Each function behaves as OpenGothic's does.

use std::io::Write;

use scriptlift_runtime::{in_default_float_mode, truncate};

use crate::fault::Failure;
use crate::machine::{State, host_function};
use crate::{Call, FaultKind, Store, Symbol, Type};

/// The work that is charged for formatting a float.
const FLOAT_TEXT_COST: usize = 128;

impl<H: 'static> Store<H> {
    /// Binds `ConcatStrings`, `IntToString`, `FloatToString`, `IntToFloat`, `FloatToInt` and `Hlp_StrCmp` to the
    /// library's own functions, where the scripts declare them as Gothic does. Returns the symbols that it has bound.
    ///
    /// `Hlp_StrCmp` is case-sensitive, and `FloatToString` gives six decimals.
    pub fn bind_pure_externals(&mut self) -> Vec<Symbol> {
        use Type::{Float, Int, Text};
        let bound = [
            self.bind_pure("ConcatStrings", &[Text, Text], Text, concat_strings),
            self.bind_pure("IntToString", &[Int], Text, int_to_string),
            self.bind_pure("FloatToString", &[Float], Text, float_to_string),
            self.bind_pure("IntToFloat", &[Int], Float, int_to_float),
            self.bind_pure("FloatToInt", &[Float], Int, float_to_int),
            self.bind_pure("Hlp_StrCmp", &[Text, Text], Int, compare_strings),
        ];
        bound.into_iter().flatten().collect()
    }

    /// Binds the external `name` to `function`, if the scripts declare it with this signature, and returns its symbol.
    /// `function` receives the first two arguments as scripts hold them (an int, a float's bits or a string's handle),
    /// and returns its result in the same form.
    fn bind_pure(
        &mut self,
        name: &str,
        parameters: &[Type],
        result: Type,
        function: impl Fn(&mut State<H>, u32, u32) -> Result<u32, FaultKind> + Send + Sync + 'static,
    ) -> Option<Symbol> {
        let info = self.program().info(self.program().find(name)?);
        if !info.is_external()
            || info.parameter_types() != parameters
            || info.result() != Some(result)
        {
            return None;
        }
        let symbol = info.symbol();
        let routine = self.routine(symbol).ok()?;
        let function = host_function(move |call: &mut Call<H>| {
            let state = call.state_mut();
            let [first, second, ..] = state.core.registers.arguments;
            function(state, first, second).map_err(Failure::from)
        });
        self.state_mut().bind(routine, Some(function));
        Some(symbol)
    }
}

/// Implements `ConcatStrings`: joins the strings with the handles `left` and `right`, and returns the result's handle.
#[inline]
fn concat_strings<H>(state: &mut State<H>, left: u32, right: u32) -> Result<u32, FaultKind> {
    state.collect_if_due()?;
    let joined = state.memory.strings.concat(left, right, state.core.limits());
    let (joined, len) = joined.ok_or(FaultKind::StringLength)?;
    state.charge_string(len);
    Ok(joined)
}

/// Implements `IntToString`: formats an int in decimal, and returns the new string's handle.
#[inline]
fn int_to_string<H>(state: &mut State<H>, int: u32, _: u32) -> Result<u32, FaultKind> {
    state.add_text(itoa::Buffer::new().format(int as i32).as_bytes())
}

/// Formats a float as C's `%f` does, and returns the new string's handle. `bits` is the float's bit pattern.
fn float_to_string<H>(state: &mut State<H>, bits: u32, _: u32) -> Result<u32, FaultKind> {
    let float = f32::from_bits(bits);
    let mut text = std::mem::take(&mut state.spare_text);
    text.clear();
    in_default_float_mode(|| {
        if float.is_nan() {
            text.write_all(if float.is_sign_negative() { b"-nan" } else { b"nan" })
        } else {
            write!(text, "{float:.6}")
        }
    })
    .expect("a vector takes any bytes");
    state.core.work().charge(FLOAT_TEXT_COST);
    let string = state.add_text(&text);
    state.spare_text = text;
    string
}

/// Implements `IntToFloat`, and returns the float's bits.
#[inline]
fn int_to_float<H>(_: &mut State<H>, int: u32, _: u32) -> Result<u32, FaultKind> {
    Ok(in_default_float_mode(|| (int as i32 as f32).to_bits()))
}

/// Implements `FloatToInt`: truncates the float that has these `bits` to an int.
#[inline]
fn float_to_int<H>(_: &mut State<H>, bits: u32, _: u32) -> Result<u32, FaultKind> {
    Ok(in_default_float_mode(|| truncate(f32::from_bits(bits))) as u32)
}

/// Implements `Hlp_StrCmp`: returns 1 if the strings with these handles have the same bytes, and otherwise 0.
#[inline]
fn compare_strings<H>(state: &mut State<H>, left: u32, right: u32) -> Result<u32, FaultKind> {
    let left = state.memory.strings.get(left);
    let right = state.memory.strings.get(right);
    if left.len() == right.len() {
        state.core.work().charge(left.len() / 16);
    }
    Ok((left == right).into())
}
