//! Store merging: replaces four stores that copy sixteen adjacent bytes by one wide load and one wide store.
//!
//! That takes a quarter of the code. But a wide load stalls on any narrow stores that have just written its bytes, so
//! the pass applies only outside busy loops, in a function that is optimised for size.

use super::contents::Contents;
use crate::{Block, Def, Function, Inst, Place, Type, Value};

const WORDS: usize = 4;

/// Replaces each four stores that copy sixteen adjacent bytes by one wide load and store. It applies only in a function
/// that is optimised for size, and not in hot loops.
pub(super) fn run(function: &mut Function) {
    if !function.is_compact {
        return;
    }
    let incoming = function.incoming();
    let is_hot = function.hot_blocks();
    let mut at_end = vec![Contents::default(); function.block_count()];
    for block in function.layout.clone() {
        let contents = match incoming[block.index()][..] {
            [only] => at_end[only.from.index()].clone(),
            _ => Contents::at_merge(function, block),
        };
        at_end[block.index()] = widen_copies(function, block, contents, is_hot[block.index()]);
    }
}

/// Merges the copies in a block, unless it `is_hot`. `contents` is what memory holds at the block's start, and the
/// result is what it holds at the end.
fn widen_copies(
    function: &mut Function,
    block: Block,
    mut contents: Contents,
    is_hot: bool,
) -> Contents {
    let body = std::mem::take(&mut function[block].body);
    let mut rest = &body[..];
    while let Some(&first) = rest.first() {
        let stores = rest.iter().take_while(|&&value| as_store(function, value).is_some()).count();
        let (run, later) = rest.split_at(stores.max(1));
        // All the loads come first, since the stores may exchange what two slots hold.
        let copies = if is_hot { Vec::new() } else { load_copies(function, block, &contents, run) };
        contents.clobber(function.as_inst(first).expect("it is an instruction").clobbers());
        for &value in run {
            contents.note(function, value, function.as_inst(value).expect("it is an instruction"));
        }
        let mut copies = copies.into_iter().peekable();
        let mut index = 0;
        while let Some(&value) = run.get(index) {
            function[block].body.push(value);
            index += match copies.next_if(|&(start, _)| start == index) {
                Some((_, wide)) => {
                    if let Def::Inst(Inst::Store(_, stored)) = &mut function[value] {
                        *stored = wide;
                    }
                    WORDS
                }
                None => 1,
            };
        }
        rest = later;
    }
    contents
}

/// Returns the place and the stored value, if `value` is a store instruction.
fn as_store(function: &Function, value: Value) -> Option<(Place, Value)> {
    match *function.as_inst(value)? {
        Inst::Store(place, stored) => Some((place, stored)),
        _ => None,
    }
}

/// Appends a wide load for each sixteen-byte copy among the consecutive stores `run`. Returns, for each copy, the index
/// of its first store, and its load.
fn load_copies(
    function: &mut Function,
    block: Block,
    contents: &Contents,
    run: &[Value],
) -> Vec<(usize, Value)> {
    let mut copies = Vec::new();
    let mut index = 0;
    while let Some(stores) = run.get(index..index + WORDS) {
        match source_of(function, contents, stores) {
            Some(source) => {
                copies.push((index, function.append(block, Inst::Load(source), Type::I128)));
                index += WORDS;
            }
            None => index += 1,
        }
    }
    copies
}

/// Returns the place that four stores copy from, if they write adjacent words with values that adjacent words already
/// hold.
fn source_of(function: &Function, contents: &Contents, stores: &[Value]) -> Option<Place> {
    let (target, first) = as_store(function, stores[0])?;
    let word =
        |place: Place, index: usize| Place { offset: place.offset + 4 * index as i32, ..place };
    contents.places_of(function, first).find(|&source| {
        (0..WORDS).all(|index| {
            as_store(function, stores[index]).is_some_and(|(place, stored)| {
                place == word(target, index)
                    && function.type_of(stored) != Type::I64
                    && contents.places_of(function, stored).any(|held| held == word(source, index))
            })
        })
    })
}
