//! The host's access to variables and members.

use scriptlift_runtime::{StringId, in_host_float_mode};

use super::mismatch;
use crate::objects::Spot;
use crate::program::Storage;
use crate::{Error, FromValue, Object, RawCall, Store, Symbol, ToVariable, Type, Value};

/// One value's place: an element of a variable, or of a member of an object.
///
/// A [`Symbol`] converts to its first element. [`Symbol::at`] and [`Object::member`] name the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    symbol: Symbol,
    element: usize,
    object: Option<Object>,
}

impl From<Symbol> for Variable {
    fn from(symbol: Symbol) -> Self {
        Self { symbol, element: 0, object: None }
    }
}

impl Symbol {
    /// An element of this array.
    pub fn at(self, element: usize) -> Variable {
        Variable::from(self).at(element)
    }
}

impl Object {
    /// A member of this object.
    pub fn member(self, member: Symbol) -> Variable {
        Variable { object: Some(self), ..member.into() }
    }
}

impl Variable {
    pub(crate) fn new(symbol: Symbol, element: usize, object: Option<Object>) -> Self {
        Self { symbol, element, object }
    }

    /// Another element of the same array.
    pub fn at(self, element: usize) -> Self {
        Self { element, ..self }
    }

    /// The variable's or the member's symbol.
    pub fn symbol(self) -> Symbol {
        self.symbol
    }

    /// The object whose member it is.
    pub fn object(self) -> Option<Object> {
        self.object
    }

    /// The index in its array, or 0.
    pub fn element(self) -> usize {
        self.element
    }
}

/// A place that has been checked.
enum Cell {
    Global(usize),
    /// Of the object with this handle.
    Member(u32, Spot),
}

impl<H: 'static> Store<H> {
    /// Reads a variable or a member.
    pub fn get<T: FromValue>(&self, variable: impl ToVariable) -> Result<T, Error> {
        let (variable, state) = (variable.to_variable(self.program())?, self.state());
        Ok(T::from_value(match self.locate(variable, |ty| T::accepts(Some(ty)))? {
            (ty, Cell::Global(cell)) => state.export(ty, state.memory.cells[cell]),
            (ty, Cell::Member(_, spot)) => state.fetch(variable, spot, ty).map_err(Error::Host)?,
        }))
    }

    /// Writes a variable or a member. The host may write constants too.
    pub fn set(&mut self, variable: impl ToVariable, value: impl Into<Value>) -> Result<(), Error> {
        let (variable, value) = (variable.to_variable(self.program())?, value.into());
        let (ty, _) = self.locate(variable, |ty| value.ty() == Some(ty))?;
        let word = self.state_mut().import(&value)?.data;
        // Making a string can free an object that the host has released.
        let (_, cell) = self.locate(variable, |_| true)?;
        let may_be_folded = ty != Type::Object && self.program().info(variable.symbol).is_const();
        let state = self.state_mut();
        match cell {
            Cell::Global(cell) => state.set_cell(cell as u32, word, may_be_folded),
            Cell::Member(index, spot) => {
                let pending = state.put(variable, index, spot, ty, word).map_err(Error::Host)?;
                if let Some((members, value)) = pending {
                    return state.enter(|state| {
                        in_host_float_mode(|| members.set(RawCall::of(state), variable, value))
                            .map_err(Error::Host)
                    });
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn locate(
        &self,
        variable: Variable,
        accepts: impl Fn(Type) -> bool,
    ) -> Result<(Type, Cell), Error> {
        let Variable { symbol, element, object } = variable;
        let (info, layout) = (self.program().info(symbol), &self.program().layout);
        let check = |ty: Type, count: u16| match (element < count.into(), accepts(ty)) {
            (false, _) => Err(mismatch(info, format!("has no element {element}"))),
            (_, false) => Err(mismatch(info, format!("has the type {ty}"))),
            _ => Ok(ty),
        };
        match (layout.storage[symbol.0 as usize], object) {
            (Storage::Cells { ty, first, count }, None) => {
                Ok((check(ty, count)?, Cell::Global(first as usize + element)))
            }
            (Storage::Member { ty: Some(ty), number, count }, Some(object)) => {
                let (index, ty) = (self.state().object_index(object)?, check(ty, count)?);
                let body = &self.state().memory.objects.bodies[index as usize];
                if body.is_waiting() {
                    return Err(Error::WaitingObject);
                }
                let spot = body.spot(layout.members[usize::from(number)], element as u32);
                Ok((
                    ty,
                    Cell::Member(
                        index,
                        spot.ok_or_else(|| {
                            mismatch(info, "is not a member of this object's class")
                        })?,
                    ),
                ))
            }
            (Storage::Member { .. }, None) => {
                Err(mismatch(info, "is a member, and needs an object"))
            }
            (Storage::Cells { .. }, Some(_)) => Err(mismatch(info, "is not a member")),
            _ => Err(mismatch(info, "holds no value")),
        }
    }

    /// Remembers the values of all variables, for [`changed_variables`](Self::changed_variables).
    pub fn mark_variables(&mut self) {
        let state = self.state_mut();
        state.marked.clone_from(&state.memory.cells);
    }

    /// The variables, parameters and locals whose values differ from those at the last mark, or
    /// else from those in the file. They are in order of symbol and element.
    pub fn changed_variables(&self) -> Vec<Variable> {
        /// Whole blocks compare much faster than cells, and few cells change.
        const BLOCK: usize = 256;
        let (state, layout) = (self.state(), &self.program().layout);
        let (now, then) = (
            &state.memory.cells,
            if state.marked.is_empty() { &layout.cells } else { &state.marked },
        );
        let blocks =
            now.chunks(BLOCK).zip(then.chunks(BLOCK)).enumerate().filter(|(_, (a, b))| a != b);
        let cells =
            blocks.flat_map(|(block, (cells, _))| block * BLOCK..block * BLOCK + cells.len());
        let text = |word| state.strings.get(StringId(word));
        cells
            .filter(|&cell| now[cell] != then[cell])
            .filter(|&cell| {
                layout.text_cells.binary_search(&(cell as u32)).is_err()
                    || text(now[cell]) != text(then[cell])
            })
            .map(|cell| {
                let (symbol, _) = layout.cell(cell as u32);
                Symbol(symbol).at(cell - layout.first_cell(symbol).unwrap_or_default() as usize)
            })
            .collect()
    }
}
