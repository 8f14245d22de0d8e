//! The host's access to variables and members.

use scriptlift_runtime::in_host_float_mode;

use super::mismatch;
use crate::machine::{Action, State};
use crate::objects::{MemberLocation, NULL};
use crate::program::Storage;
use crate::{Error, FromValue, Object, Store, Symbol, ToVariable, Type, Value, ValueRef};

/// The name of one value's storage: an element of a variable, or an element of a member of an object.
///
/// A [`Symbol`] converts to its first element. [`Symbol::at`] and [`Object::member`] name the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Variable {
    symbol: Symbol,
    element: usize,
    object: Option<Object>,
}

impl From<Symbol> for Variable {
    #[inline]
    fn from(symbol: Symbol) -> Self {
        Self { symbol, element: 0, object: None }
    }
}

impl Symbol {
    /// Returns the element of this array at the index `element`.
    #[inline]
    pub fn at(self, element: usize) -> Variable {
        Variable::from(self).at(element)
    }
}

impl Object {
    /// Returns the first element of a member of this object.
    #[inline]
    pub fn member(self, member: Symbol) -> Variable {
        Variable { object: Some(self), ..member.into() }
    }
}

impl Variable {
    /// Names an element of a variable, or of a member of `object` if that is given.
    pub(crate) fn new(symbol: Symbol, element: usize, object: Option<Object>) -> Self {
        Self { symbol, element, object }
    }

    /// Returns the element of the same array at the index `element`.
    #[inline]
    pub fn at(self, element: usize) -> Self {
        Self { element, ..self }
    }

    /// Returns the variable's or the member's symbol.
    pub fn symbol(self) -> Symbol {
        self.symbol
    }

    /// Returns the object that this is a member of, if one has been given.
    pub fn object(self) -> Option<Object> {
        self.object
    }

    /// Returns the element's index in its array. It is 0 for a variable that is no array.
    pub fn element(self) -> usize {
        self.element
    }
}

/// The storage of a [`Variable`] whose type and index have been checked.
enum Cell {
    Global {
        cell: u32,
        is_const: bool,
    },
    /// A member of the object with this index.
    Member(u32, MemberLocation),
}

impl<H: 'static> Store<H> {
    /// Reads a variable or a member.
    #[inline]
    pub fn get<T: FromValue>(&self, variable: impl ToVariable) -> Result<T, Error> {
        let variable = variable.to_variable(self.program())?;
        if let (None, Some(ty)) = (variable.object, T::ONLY)
            && let Some(value) = self.get_global(variable.symbol.0, variable.element, ty)
        {
            return Ok(T::from_value(value));
        }
        self.read(variable, |ty| T::accepts(Some(ty)), T::from_value)
    }

    /// Calls `read` with the value of a variable or a member, and returns its result. `read` receives a [`ValueRef`],
    /// which refers to a string's bytes instead of owning a copy.
    pub fn with_value<R>(
        &self,
        variable: impl ToVariable,
        read: impl FnOnce(ValueRef<'_>) -> R,
    ) -> Result<R, Error> {
        self.read(variable.to_variable(self.program())?, |_| true, read)
    }

    /// Reads an element of the symbol with the index `symbol`, by a fast path that calls no callback and never panics.
    /// Returns `None` if the symbol is a member, lacks the element or the type `ty`, or if a recording is in progress.
    #[doc(hidden)]
    #[inline(always)]
    pub fn get_global(&self, symbol: u32, element: usize, ty: Type) -> Option<ValueRef<'_>> {
        let state = self.state();
        let (cell, _) = self.global_cell(symbol, element, ty)?;
        Some(state.lend(ty, *state.memory.cells.get(cell)?))
    }

    /// Writes an element of the symbol with the index `symbol`, by a fast path that calls no callback and never panics.
    /// Returns false, and writes nothing, if the symbol is a member, a constant or a string, if the value does not fit
    /// it, or if a recording is in progress.
    #[doc(hidden)]
    #[inline(always)]
    pub fn set_global(&mut self, symbol: u32, element: usize, value: ValueRef<'_>) -> bool {
        let objects = &self.state().memory.objects;
        let (ty, word) = match value {
            ValueRef::Int(int) => (Type::Int, Some(int as u32)),
            ValueRef::Float(float) => (Type::Float, Some(float.to_bits())),
            ValueRef::Object(object) => {
                (Type::Object, object.map_or(Some(NULL), |object| objects.import(object)))
            }
            ValueRef::Void | ValueRef::Text(_) => return false,
        };
        if let Some(word) = word
            && let Some((cell, false)) = self.global_cell(symbol, element, ty)
            && cell < self.state().memory.cells.len()
        {
            let memory = &mut self.state_mut().memory;
            if ty == Type::Object {
                memory.set_object_cell(cell as u32, word);
            } else {
                memory.cells[cell] = word;
            }
            return true;
        }
        false
    }

    /// Returns the index in `Memory::cells` of an element of a variable that has the type `wanted`, and whether it is
    /// constant. If an object is wanted and the symbol holds none, the cell is out of range, so callers must check it.
    ///
    /// Returns `None` during a recording. The callers then take the general path, which logs the access.
    #[inline(always)]
    fn global_cell(&self, symbol: u32, element: usize, wanted: Type) -> Option<(usize, bool)> {
        if self.recorder().is_on() {
            return None;
        }
        let layout = &self.program().layout;
        if wanted == Type::Object {
            let cell = *layout.object_cell_of.get(symbol as usize)?;
            return (element == 0).then_some((cell as usize, false));
        }
        match *layout.storage.get(symbol as usize)? {
            Storage::Cells { ty, first, count, is_const }
                if ty == wanted && element < count.into() =>
            {
                Some((first as usize + element, is_const))
            }
            _ => None,
        }
    }

    /// Calls `read` with the value of a variable, wherever it is stored. Fails unless `accepts` returns true for its
    /// type.
    fn read<R>(
        &self,
        variable: Variable,
        accepts: impl Fn(Type) -> bool,
        read: impl FnOnce(ValueRef<'_>) -> R,
    ) -> Result<R, Error> {
        let state = self.state();
        let (ty, cell) = self.locate(variable, accepts)?;
        let word = match cell {
            Cell::Global { cell, .. } => state.memory.cells[cell as usize],
            Cell::Member(index, MemberLocation::Cell(cell)) => {
                state.memory.objects.bodies[index as usize].cells[cell]
            }
            // The host keeps this member itself, so a recording has nothing to compare.
            Cell::Member(_, MemberLocation::Word(host, offset)) => {
                return Ok(read(state.lend(ty, host.read(offset))));
            }
            Cell::Member(_, MemberLocation::Text(host, accessors)) => {
                return state
                    .with_struct_text(variable, host, accessors, read)
                    .map_err(Error::Host);
            }
            Cell::Member(_, MemberLocation::Callbacks) => {
                return Ok(read(state.ask_getter(variable, ty).map_err(Error::Host)?.as_ref()));
            }
        };
        if self.recorder().is_on() {
            state.record_get(variable, ty, word);
        }
        Ok(read(state.lend(ty, word)))
    }

    /// Writes a variable or a member. The host may write constants too.
    #[inline]
    pub fn set(&mut self, variable: impl ToVariable, value: impl Into<Value>) -> Result<(), Error> {
        let variable = variable.to_variable(self.program())?;
        let value = value.into();
        if variable.object.is_none()
            && self.set_global(variable.symbol.0, variable.element, value.as_ref())
        {
            return Ok(());
        }
        self.set_ref(variable, value.as_ref())
    }

    /// Writes a variable or a member. The host may write constants too. Unlike in [`set`](Self::set), the value is a
    /// [`ValueRef`], which refers to a string's bytes instead of owning a copy.
    pub fn set_ref(&mut self, variable: impl ToVariable, value: ValueRef<'_>) -> Result<(), Error> {
        let variable = variable.to_variable(self.program())?;
        let (ty, _) = self.locate(variable, |ty| value.ty() == Some(ty))?;
        let word = self.state_mut().import(value)?.data;
        // Making a string can free an object that the host has released.
        let (_, cell) = self.locate(variable, |_| true)?;
        let state = self.state_mut();
        match cell {
            Cell::Global { cell, is_const } => state.set_cell(cell, ty, word, is_const),
            Cell::Member(index, location) => {
                let pending =
                    state.put(variable, index, location, ty, word).map_err(Error::Host)?;
                if let Some((members, owned)) = pending {
                    let set = |state: &mut State<H>| {
                        in_host_float_mode(|| state.call_setter(&*members, variable, owned))
                            .map_err(Error::Host)
                    };
                    let items = (variable, value);
                    return state.run_recorded(Action::CallSetter, items, |state| state.enter(set));
                }
                // A recording detects this write to a struct when a script reads the word, as it does the host's direct
                // writes.
                if !matches!(location, MemberLocation::Cell(_)) {
                    return Ok(());
                }
            }
        }
        self.recorder().action(Action::Set, (variable, value));
        Ok(())
    }

    /// Finds the type and the storage of a variable. Fails if the element does not exist, or if `accepts` returns false
    /// for the type.
    #[inline]
    fn locate(
        &self,
        variable: Variable,
        accepts: impl Fn(Type) -> bool,
    ) -> Result<(Type, Cell), Error> {
        let Variable { symbol, element, object } = variable;
        let info = self.program().info(symbol);
        let layout = &self.program().layout;
        let check = |ty: Type, count: u16| {
            if element >= count.into() {
                Err(mismatch(info, format!("has no element {element}")))
            } else if !accepts(ty) {
                Err(mismatch(info, format!("has the type {ty}")))
            } else {
                Ok(ty)
            }
        };
        match (layout.storage[symbol.0 as usize], object) {
            (Storage::Cells { ty, first, count, is_const }, None) => {
                Ok((check(ty, count)?, Cell::Global { cell: first + element as u32, is_const }))
            }
            (Storage::Member { ty: Some(ty), number, count }, Some(object)) => {
                let index = self.state().object_index(object)?;
                let ty = check(ty, count)?;
                let body = &self.state().memory.objects.bodies[index as usize];
                if body.is_waiting() {
                    return Err(Error::WaitingObject);
                }
                let has_default = self.state().memory.has_default_members;
                let location = body.member_location(
                    layout.members[usize::from(number)],
                    element as u32,
                    has_default,
                );
                let location = location
                    .ok_or_else(|| mismatch(info, "is not a member of this object's class"))?;
                Ok((ty, Cell::Member(index, location)))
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

    /// Returns the variables, parameters and locals whose values have changed since the last
    /// [`mark_variables`](Self::mark_variables), or since loading if there has been none. They are in order of symbol
    /// and element.
    pub fn changed_variables(&self) -> Vec<Variable> {
        /// The number of cells that are compared at once. Whole blocks compare much faster than single cells, and few
        /// cells change.
        const BLOCK: usize = 256;
        let state = self.state();
        let layout = &self.program().layout;
        let now = &state.memory.cells;
        let then = if state.marked.is_empty() { &layout.cells } else { &state.marked };
        let blocks =
            now.chunks(BLOCK).zip(then.chunks(BLOCK)).enumerate().filter(|(_, (a, b))| a != b);
        let cells =
            blocks.flat_map(|(block, (cells, _))| block * BLOCK..block * BLOCK + cells.len());
        let text = |word| state.memory.strings.get(word);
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
