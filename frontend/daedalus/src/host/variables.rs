//! The host's access to variables and members.

use scriptlift_runtime::{Assumption, StringId};

use super::mismatch;
use crate::program::Storage;
use crate::{Error, FromValue, Object, Store, Symbol, ToVariable, Type, Value};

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
    /// Another element of the same array.
    pub fn at(self, element: usize) -> Self {
        Self { element, ..self }
    }

    /// The variable's or the member's symbol.
    pub fn symbol(self) -> Symbol {
        self.symbol
    }

    /// The index in its array, or 0.
    pub fn element(self) -> usize {
        self.element
    }
}

/// A place that has been checked.
enum Cell {
    Global(usize),
    Member(usize),
}

impl<H: 'static> Store<H> {
    /// Reads a variable or a member.
    pub fn get<T: FromValue>(&self, variable: impl ToVariable) -> Result<T, Error> {
        let (ty, cell) =
            self.locate(variable.to_variable(self.program())?, |ty| T::accepts(Some(ty)))?;
        let state = self.state();
        let word = match cell {
            Cell::Global(cell) => state.memory.cells[cell],
            Cell::Member(cell) => state.memory.objects.cells[cell],
        };
        Ok(T::from_value(state.export(ty, word)))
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
            Cell::Member(cell) => state.memory.objects.cells[cell] = word,
            Cell::Global(cell) => {
                if std::mem::replace(&mut state.memory.cells[cell], word) != word && may_be_folded {
                    state.core.invalidate(Assumption::Constant(cell as u32));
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
        let (ty, count, cell) = match (layout.storage[symbol.0 as usize], object) {
            (Storage::Cells { ty, first, count }, None) => {
                (ty, count, Cell::Global((first as usize).wrapping_add(element)))
            }
            (Storage::Member { ty: Some(ty), number, count }, Some(object)) => {
                let (state, member) = (self.state(), layout.members[usize::from(number)]);
                let record = state.memory.objects.records[state.object_index(object)? as usize];
                if !record.admits(member.class) {
                    return Err(mismatch(info, "is not a member of this object's class"));
                }
                (
                    ty,
                    count,
                    Cell::Member(((record.read + member.offset) as usize).wrapping_add(element)),
                )
            }
            (Storage::Member { .. }, None) => {
                return Err(mismatch(info, "is a member, and needs an object"));
            }
            (Storage::Cells { .. }, Some(_)) => return Err(mismatch(info, "is not a member")),
            _ => return Err(mismatch(info, "holds no value")),
        };
        if element >= count.into() {
            Err(mismatch(info, format!("has no element {element}")))
        } else if !accepts(ty) {
            Err(mismatch(info, format!("has the type {ty}")))
        } else {
            Ok((ty, cell))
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
                let owner = layout.owners.partition_point(|&(_, first)| first as usize <= cell) - 1;
                let (symbol, first) = layout.owners[owner];
                Symbol(symbol).at(cell - first as usize)
            })
            .collect()
    }
}
