//! Saves and restores variables by name, so that the save stays usable after the scripts have changed.

use hashbrown::{HashMap, HashSet};
use scriptlift_runtime::Text;
use scriptlift_runtime::save::{self, SaveError, SavedStrings};
use serde::{Deserialize, Serialize};

use crate::machine::Action;
use crate::objects::Backing;
use crate::{Store, Symbol, SymbolInfo, SymbolType, Value};

const KIND: &str = "daedalus globals";
/// The version of the save format. Version 1 holds a [`Saved`]. Version 2 adds the tags of the objects whose members
/// the host stores.
const VERSION: u32 = 2;

/// The saved variables, each with its name and the values of its elements.
#[derive(Serialize, Deserialize)]
struct Saved {
    strings: SavedStrings,
    variables: Vec<(Vec<u8>, Vec<SavedValue>)>,
}

/// The saved value of one element of a variable.
#[derive(Serialize, Deserialize)]
enum SavedValue {
    Int(i32),
    Float(f32),
    /// A string, by its number in [`Saved::strings`].
    Text(u32),
    /// A function, by name, since the index of its symbol changes with the scripts.
    Function(Vec<u8>),
    /// The object's tag, or 0 for null.
    Object(u64),
}

/// Returns whether a save of the globals includes a symbol. An instance is included although it is flagged constant,
/// because the object that it refers to can change.
fn is_saved(info: &SymbolInfo<'_>) -> bool {
    !info.is_member()
        && info.elements() > 0
        && (!info.is_const() || info.ty() == SymbolType::Instance)
}

impl<H: 'static> Store<H> {
    /// Saves all variables that are not constant, locals included, by their names. An object is saved as its
    /// [`tag`](Self::tag), and a variable whose object has no tag is left out.
    pub fn save_globals(&self) -> Vec<u8> {
        let state = self.state();
        let mut strings = SavedStrings::default();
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
        let bodies = state.memory.objects.all().map(|(_, body)| body);
        let in_host: Vec<u64> = bodies
            .filter(|body| body.lives_in_host() && body.tag != 0)
            .map(|body| body.tag)
            .collect();
        save::write_version(VERSION, KIND, &[], &(Saved { strings, variables }, in_host))
    }

    /// Restores the variables that [`save_globals`](Self::save_globals) has saved, even if the scripts have changed.
    /// Create the objects and give them their tags first. If the host stored a saved object's members, a blank object
    /// with the same tag [waits](Self::waiting_objects) until it is attached.
    ///
    /// Returns the names of the variables that were not fully restored: the scripts now lack the variable, declare it
    /// with another type or with fewer elements, or the function or object that it referred to is missing.
    pub fn restore_globals(&mut self, save: &[u8]) -> Result<Vec<Text>, SaveError> {
        let (version, encoded) = save::open(save, VERSION, KIND, &[])?;
        let (Saved { strings, variables }, in_host): (_, Vec<u64>) = if version == 1 {
            (save::decode(encoded)?, Vec::new())
        } else {
            save::decode(encoded)?
        };
        let program = self.program().clone();
        let state = self.state_mut();
        if state.collect_if_due().is_err() {
            return Err(SaveError::Limit("the heap"));
        }
        let texts = strings.restore(state.core.limits(), |text| state.memory.strings.add(text))?;
        let tagged = state
            .memory
            .objects
            .bodies
            .iter()
            .enumerate()
            .rev()
            .map(|(index, body)| (body.tag, index as u32));
        // The order is reversed so that null comes last, and is the object for the tag 0.
        let objects: HashMap<u64, u32> = tagged.collect();

        let mut writes = Vec::new();
        let mut skipped = Vec::new();
        for (name, values) in variables {
            let info = program.find(&name).map(|symbol| program.info(symbol)).filter(is_saved);
            let before = writes.len();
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
                if let (Some(first), Some(word)) = (first, word) {
                    writes.push((first + element, word));
                }
            }
            if writes.len() - before < values.len() {
                skipped.push(name.into());
            }
        }
        for (cell, word) in writes {
            let (symbol, ty) = program.layout.cell(cell);
            state.set_cell(cell, ty, word, false);
            let element = cell - program.layout.first_cell(symbol).unwrap_or(cell);
            let items = (Symbol(symbol).at(element as usize), state.lend(ty, word));
            state.memory.recorder.action(Action::Set, items);
        }
        self.make_blank_objects_wait(&in_host.into_iter().collect());
        Ok(skipped)
    }

    /// Marks the objects with these tags as waiting, so that scripts do not read zeros from them. Skips an object that
    /// the host has already attached, or that has a member which is not 0.
    fn make_blank_objects_wait(&mut self, tags: &HashSet<u64>) {
        let mut blank = Vec::new();
        for (object, body) in self.state().memory.objects.all() {
            if tags.contains(&body.tag)
                && !body.lives_in_host()
                && body.cells.iter().all(|&word| word == 0)
            {
                blank.push(object);
            }
        }
        for object in blank {
            self.set_backing(object, Backing::Waiting).expect("the object exists");
        }
    }
}
