//! Replaces four stores that copy sixteen adjacent bytes by one wide load and one wide store.
//!
//! That takes a quarter of the code. A wide load must wait for any narrow stores that have just made its bytes, so it is
//! done only outside loops, in a function that is to be small.

use super::contents::Contents;
use crate::{Block, Def, Function, Inst, Place, Type, Value};

const WORDS: usize = 4;

pub(super) fn run(function: &mut Function) {
    if !function.is_compact {
        return;
    }
    let (incoming, is_hot) = (function.incoming(), function.hot_blocks());
    let mut at_end = vec![Contents::default(); function.block_count()];
    for block in function.layout.clone() {
        let contents = match incoming[block.index()][..] {
            [only] => at_end[only.from.index()].clone(),
            _ => Contents::at_merge(function, block),
        };
        at_end[block.index()] = widen_copies(function, block, contents, is_hot[block.index()]);
    }
}

/// Rewrites a block unless it `is_hot`, and returns what memory holds at its end.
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
        let (mut copies, mut index) = (copies.into_iter().peekable(), 0);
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

fn as_store(function: &Function, value: Value) -> Option<(Place, Value)> {
    match *function.as_inst(value)? {
        Inst::Store(place, stored) => Some((place, stored)),
        _ => None,
    }
}

/// Appends a wide load for each copy among some stores. Gives the index of each copy's first store, and its load.
fn load_copies(
    function: &mut Function,
    block: Block,
    contents: &Contents,
    run: &[Value],
) -> Vec<(usize, Value)> {
    let (mut copies, mut index) = (Vec::new(), 0);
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

/// The place that some stores copy from, if they are to adjacent words and of what adjacent words hold.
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
