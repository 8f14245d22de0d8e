//! Breakpoints and single-stepping. Only the interpreter can stop, so the functions concerned are kept interpreted.

use std::ops::Range;

use hashbrown::{HashMap, HashSet};

use crate::Core;
use crate::abi::Frame;

/// One machine's breakpoints and its single-stepping state.
#[derive(Default)]
pub(crate) struct Debugger {
    /// The positions of the breakpoints, by function. No set is empty.
    breakpoints: HashMap<u32, HashSet<u32>>,
    pub(crate) is_stepping: bool,
    /// The instruction count at the last stop. An instruction that is tried again stops only once.
    last_stop: Option<u64>,
}

impl Debugger {
    /// Returns whether scripts can stop for the debugger, because stepping is on or a breakpoint is set.
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        self.is_stepping || !self.breakpoints.is_empty()
    }

    /// Returns whether the interpreter must pause after each instruction of `function`, so that the debugger can stop
    /// there.
    pub(crate) fn watches(&self, function: u32) -> bool {
        self.is_stepping || self.breakpoints.contains_key(&function)
    }
}

impl<X> Core<X> {
    /// Sets a breakpoint, or clears it if `is_set` is false. `name` and `position` are as a stack trace shows them,
    /// except that the name's ASCII case is ignored. Returns whether any function of that name has an instruction
    /// there.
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
            if is_set {
                positions.insert(position);
            } else {
                positions.remove(&position);
            }
            match (had_any, positions.is_empty()) {
                (false, false) => self.keep_interpreted(function),
                (true, true) => {
                    if let Some(tier) = &mut self.tier {
                        tier.release(function, &self.execution);
                    }
                }
                _ => {}
            }
            if !positions.is_empty() {
                self.debugger.breakpoints.insert(function, positions);
            }
        }
        !sites.is_empty()
    }

    /// Turns single-stepping on or off. While it is on, scripts stop at every instruction, and no native code runs.
    pub fn set_stepping(&mut self, is_stepping: bool) {
        self.debugger.is_stepping = is_stepping;
        self.allow_native(self.wants_native);
    }

    /// Returns whether the debugger must stop at the instruction that the top frame is about to start. It records the
    /// stop, so that an instruction that is retried stops only once.
    #[cold]
    pub(crate) fn should_stop(&mut self) -> bool {
        let Frame { function, position, .. } = self.execution.top();
        let debugger = &mut self.debugger;
        let is_marked = debugger
            .breakpoints
            .get(&function)
            .is_some_and(|positions| positions.contains(&position));
        let now = Some(self.execution.instructions());
        (is_marked || debugger.is_stepping)
            && self.execution.context.fuel > 0
            && std::mem::replace(&mut debugger.last_stop, now) != now
    }
}

/// Returns the range of slots that belongs to each frame, newest first. `all` is the range of slots in use.
pub fn slots_by_frame(frames: &[Frame], all: Range<u32>) -> impl Iterator<Item = Range<usize>> {
    let mut top = all.end;
    frames.iter().enumerate().rev().map(move |(index, frame)| {
        // Irregular code can pop below its base.
        let bottom = if index == 0 { all.start } else { frame.base }.min(top);
        let slots = bottom as usize..top as usize;
        top = bottom;
        slots
    })
}
