//! Breakpoints and single steps. Only the interpreter stops, so the functions concerned stay there.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use crate::Core;
use crate::abi::Frame;

#[derive(Default)]
pub(crate) struct Debugger {
    /// By function. No set is empty.
    breakpoints: HashMap<u32, HashSet<u32>>,
    pub(crate) is_stepping: bool,
    /// The instruction count at the last stop. An instruction that is tried again stops only once.
    last_stop: Option<u64>,
}

impl Debugger {
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        self.is_stepping || !self.breakpoints.is_empty()
    }

    /// Whether the driver must see each of a function's instructions.
    pub(crate) fn watches(&self, function: u32) -> bool {
        self.is_stepping || self.breakpoints.contains_key(&function)
    }
}

impl<X> Core<X> {
    /// Sets or clears a breakpoint, which is named as in a stack trace. Returns whether there is such
    /// a place.
    pub fn set_breakpoint(&mut self, name: &[u8], position: u32, is_set: bool) -> bool {
        let program = self.program.clone();
        let named = (0..program.function_count())
            .filter(|&function| program.function_name(function).eq_ignore_ascii_case(name));
        let sites: Vec<_> = named
            .filter_map(|function| Some((function, program.locate(function, position)?)))
            .collect();
        for &(function, position) in &sites {
            let mut positions = self.debugger.breakpoints.remove(&function).unwrap_or_default();
            let had_any = !positions.is_empty();
            _ = if is_set { positions.insert(position) } else { positions.remove(&position) };
            match (had_any, positions.is_empty()) {
                (false, false) => self.keep_interpreted(function),
                (true, true) => {
                    if let Some(tier) = &mut self.tier {
                        tier.release(function, &self.thread);
                    }
                }
                _ => {}
            }
            self.debugger
                .breakpoints
                .extend((!positions.is_empty()).then_some((function, positions)));
        }
        !sites.is_empty()
    }

    /// Says whether every instruction is a stop.
    pub fn set_stepping(&mut self, is_stepping: bool) {
        self.debugger.is_stepping = is_stepping;
        self.allow_native(self.wants_native);
    }

    /// Whether the host is to hear of the instruction that the top frame is about to start.
    #[cold]
    pub(crate) fn arrives_at_stop(&mut self) -> bool {
        let (Frame { function, position, .. }, debugger) = (self.thread.top(), &mut self.debugger);
        let is_marked = debugger
            .breakpoints
            .get(&function)
            .is_some_and(|positions| positions.contains(&position));
        let now = Some(self.thread.instructions());
        (is_marked || debugger.is_stepping)
            && self.thread.context.fuel > 0
            && std::mem::replace(&mut debugger.last_stop, now) != now
    }
}

/// The slots of each frame, newest first, on a stack whose slots in use are `all`.
pub fn slots_by_frame(frames: &[Frame], all: Range<u32>) -> impl Iterator<Item = Range<usize>> {
    let mut top = all.end;
    frames.iter().enumerate().rev().map(move |(index, frame)| {
        // Irregular code can pop below its base.
        let bottom = if index == 0 { all.start } else { frame.base }.min(top);
        bottom as usize..std::mem::replace(&mut top, bottom) as usize
    })
}
