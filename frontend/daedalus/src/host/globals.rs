//! The variables by name, in a save that outlives a change of the scripts.

use hashbrown::HashMap;
use scriptlift_runtime::Text;
use scriptlift_runtime::save::{self, SaveError, SavedStrings};
use serde::{Deserialize, Serialize};

use crate::{Store, SymbolInfo, SymbolType, Value};

const KIND: &str = "daedalus globals";

#[derive(Serialize, Deserialize)]
struct Saved {
    strings: SavedStrings,
    variables: Vec<(Vec<u8>, Vec<SavedValue>)>,
}

#[derive(Serialize, Deserialize)]
enum SavedValue {
    Int(i32),
    Float(f32),
    Text(u32),
    /// The name of the symbol, since its index will change.
    Function(Vec<u8>),
    /// The object's tag, or 0 for null.
    Object(u64),
}

/// An instance is constant, but the object in it is not.
fn is_saved(info: &SymbolInfo<'_>) -> bool {
    !info.is_member()
        && info.elements() > 0
        && (!info.is_const() || info.ty() == SymbolType::Instance)
}

impl<H: 'static> Store<H> {
    /// The variables that are not constant, locals included, by their names. An object is saved as its
    /// [`tag`](Self::tag), and a variable whose object has none is left out.
    pub fn save_globals(&self) -> Vec<u8> {
        let (state, mut strings) = (self.state(), SavedStrings::default());
        let mut variable = |info: SymbolInfo<'_>| {
            let cells = &state.memory.cells
                [self.program().layout.first_cell(info.symbol().0)? as usize..][..info.elements()];
            let value = |&word: &u32| {
                Some(match state.export(info.ty().value_type()?, word) {
                    Value::Int(_) if info.ty() == SymbolType::Function => {
                        match self.program().symbol_at(word).filter(|_| word > 0) {
                            Some(function) => {
                                SavedValue::Function(self.program().info(function).name().into())
                            }
                            None => SavedValue::Int(word as i32),
                        }
                    }
                    Value::Float(float) => SavedValue::Float(float),
                    Value::Text(text) => SavedValue::Text(strings.add(word, &text)),
                    Value::Object(Some(object)) => {
                        SavedValue::Object(self.tag(object).ok().filter(|&tag| tag != 0)?)
                    }
                    Value::Object(None) => SavedValue::Object(0),
                    Value::Int(_) | Value::Void => SavedValue::Int(word as i32),
                })
            };
            Some((info.name().into(), cells.iter().map(value).collect::<Option<_>>()?))
        };
        let variables =
            self.program().symbols().filter(is_saved).filter_map(&mut variable).collect();
        save::write(KIND, &[], &Saved { strings, variables })
    }

    /// Sets the variables that [`save_globals`](Self::save_globals) has saved, even from other scripts.
    /// Make the objects and give them their tags first.
    ///
    /// Returns the names of those that have not been restored whole: the scripts now lack them, have
    /// them with another type or with fewer elements, or lack their function or their object.
    pub fn restore_globals(&mut self, save: &[u8]) -> Result<Vec<Text>, SaveError> {
        let Saved { strings, variables } = save::read(save, KIND, &[])?;
        let (program, state) = (self.program().clone(), self.state_mut());
        if state.collect_if_due().is_err() {
            return Err(SaveError::Limit("the heap"));
        }
        let texts = strings.restore(state.core.limits(), |text| state.strings.add(text).0)?;
        let tagged = state
            .memory
            .objects
            .bodies
            .iter()
            .enumerate()
            .rev()
            .map(|(index, body)| (body.tag, index as u32));
        // Null comes last, so it is the one for 0.
        let objects: HashMap<u64, u32> = tagged.collect();

        let (mut writes, mut skipped) = (Vec::new(), Vec::new());
        for (name, values) in variables {
            let (info, before) = (
                program.find(&name).map(|symbol| program.info(symbol)).filter(is_saved),
                writes.len(),
            );
            for (value, element) in
                values.iter().zip(0..info.map_or(0, SymbolInfo::elements) as u32)
            {
                let word = match (value, info.map(SymbolInfo::ty)) {
                    (&SavedValue::Int(int), Some(SymbolType::Int | SymbolType::Function)) => {
                        Some(int as u32)
                    }
                    (SavedValue::Float(float), Some(SymbolType::Float)) => Some(float.to_bits()),
                    (&SavedValue::Text(number), Some(SymbolType::String)) => {
                        Some(texts.get(number)?)
                    }
                    (SavedValue::Function(name), Some(SymbolType::Function)) => {
                        program.find(name).map(|function| function.0)
                    }
                    (SavedValue::Object(tag), Some(SymbolType::Instance)) => {
                        objects.get(tag).copied()
                    }
                    _ => None,
                };
                let first = info.and_then(|info| program.layout.first_cell(info.symbol().0));
                writes.extend(first.map(|first| first + element).zip(word));
            }
            skipped.extend((writes.len() - before < values.len()).then(|| name.into()));
        }
        writes.into_iter().for_each(|(cell, word)| state.memory.cells[cell as usize] = word);
        Ok(skipped)
    }
}
