//! Answers machines' requests from object files, and passes on what those do not hold.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Code, Image, VmStamp};
use crate::{
    Availability, Bytecode, CodeSource, CompileReport, Part, Refusal, Variant, note_in_perf_map,
};

/// How a module uses its object files.
#[derive(Clone, Debug)]
pub struct PrecompiledOptions {
    /// Whether its code must count each function's instructions. Code of the other kind is not used.
    pub profile: bool,
    /// Whether functions are named for `perf`.
    pub perf_map: bool,
    /// Only these functions get code, to narrow a fault down.
    pub functions: Range<u32>,
}

/// A program's code in object files.
pub struct Precompiled {
    program: Arc<dyn Bytecode>,
    options: PrecompiledOptions,
    /// In order.
    parts: Vec<Held>,
    /// For the other functions.
    fallback: Option<Arc<dyn CodeSource>>,
    /// Those that have been asked for.
    requested: Mutex<BTreeSet<(u32, bool)>>,
}

struct Held {
    functions: Range<u32>,
    image: Arc<Image>,
    index: usize,
}

impl Precompiled {
    /// Looks for each part's code in the first of its `images` that has it.
    pub fn new<I: IntoIterator<Item = Arc<Image>>>(
        program: Arc<dyn Bytecode>,
        vm: &VmStamp,
        options: PrecompiledOptions,
        fallback: Option<Arc<dyn CodeSource>>,
        mut images: impl FnMut(&Part) -> I,
    ) -> Self {
        let held = |part: Part| {
            let mut fitting = images(&part)
                .into_iter()
                .filter(|image| image.manifest().is_profiled == options.profile);
            fitting.find_map(|image| {
                Some(Held {
                    functions: part.functions.clone(),
                    index: image.find(vm, &part)?,
                    image,
                })
            })
        };
        let parts = program
            .parts()
            .into_iter()
            .filter(|part| !part.functions.is_empty())
            .filter_map(held)
            .collect();
        Self { program, options, parts, fallback, requested: Mutex::default() }
    }

    /// Whether a function's code, or the reason why it has none, is in an object file.
    pub fn holds(&self, function: u32) -> bool {
        self.find(function).is_some()
    }

    fn find(&self, function: u32) -> Option<(&Image, &Code)> {
        let part =
            self.parts.get(self.parts.partition_point(|part| part.functions.end <= function))?;
        Some((
            &part.image,
            part.image.code(part.index, function.checked_sub(part.functions.start)?),
        ))
    }
}

impl CodeSource for Precompiled {
    fn request(&self, function: u32, variant: Variant) -> Availability {
        let Some((image, code)) =
            self.find(function).filter(|_| self.options.functions.contains(&function))
        else {
            return self
                .fallback
                .as_ref()
                .map_or(Availability::Refused, |source| source.request(function, variant));
        };
        let is_plain = variant == Variant::Plain;
        let is_first = self
            .requested
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .insert((function, is_plain));
        let Code::Compiled(units) = code else { return Availability::Refused };
        let unit = image.load(&units[if is_plain { units.len() - 1 } else { 0 }]);
        if is_first && self.options.perf_map {
            note_in_perf_map(&unit, self.program.function_name(function));
        }
        Availability::Ready(unit)
    }

    fn threshold(&self, function: u32) -> u32 {
        self.fallback
            .as_ref()
            .filter(|_| !self.holds(function))
            .map_or(0, |source| source.threshold(function))
    }

    fn prepare(&self, function: u32) {
        self.fallback
            .iter()
            .filter(|_| !self.holds(function))
            .for_each(|source| source.prepare(function));
    }

    fn report(&self) -> CompileReport {
        let mut report = self.fallback.as_ref().map(|source| source.report()).unwrap_or_default();
        let held =
            self.parts.iter().flat_map(|part| &part.image.manifest().parts[part.index].functions);
        report.precompiled = held.filter(|code| matches!(code, Code::Compiled(_))).count() as u32;
        for &(function, _) in self.requested.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            if let Some((_, Code::Refused(reason))) = self.find(function) {
                report.refused.push(Refusal::new(self.program.function_name(function), reason));
            }
        }
        report
    }
}
