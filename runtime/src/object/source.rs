//! Answers machines' requests from object files, and passes on what those do not hold.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Image, VmStamp};
use crate::{
    Assumptions, Availability, Bytecode, CodeSource, CompileReport, LoadedUnit, Part, Refusal,
    Usage, note_in_perf_map,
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
    /// The functions that have been asked for.
    loaded: Mutex<BTreeMap<u32, Result<Arc<LoadedUnit>, Refusal>>>,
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
        Self { program, options, parts, fallback, loaded: Mutex::default() }
    }

    /// Whether a function's code, or the reason why it has none, is in an object file.
    pub fn holds(&self, function: u32) -> bool {
        self.find(function).is_some()
    }

    fn find(&self, function: u32) -> Option<&Held> {
        let index = self.parts.partition_point(|part| part.functions.end <= function);
        let part = self.parts.get(index).filter(|part| part.functions.contains(&function))?;
        let omitted = &part.image.manifest().parts[part.index].omitted;
        omitted.binary_search(&(function - part.functions.start)).is_err().then_some(part)
    }

    fn load(&self, part: &Held, function: u32) -> Result<Arc<LoadedUnit>, Refusal> {
        let name = self.program.function_name(function);
        match part.image.load(part.index, function - part.functions.start) {
            Ok(Ok(unit)) => {
                if self.options.perf_map {
                    note_in_perf_map(&unit, name);
                }
                Ok(Arc::new(unit))
            }
            Ok(Err(reason)) => Err(Refusal::new(name, reason)),
            Err(damage) => {
                let reason = format!("has no usable code: {damage}");
                Err(Refusal { is_damaged: true, ..Refusal::new(name, reason) })
            }
        }
    }
}

impl CodeSource for Precompiled {
    /// An object file's code is right on every machine. Where it expects something that has turned out untrue, it is
    /// slow, and a compiler is asked for better code.
    fn request(&self, function: u32, allowed: &Assumptions, usage: Usage) -> Availability {
        if let Some(part) =
            self.find(function).filter(|_| self.options.functions.contains(&function))
        {
            let mut loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
            match loaded.entry(function).or_insert_with(|| self.load(part, function)) {
                Ok(unit) if unit.is_within(allowed) || self.fallback.is_none() => {
                    return Availability::Ready(unit.clone());
                }
                Err(refusal) if !refusal.is_damaged => return Availability::Refused,
                _ => {}
            }
        }
        self.fallback
            .as_ref()
            .map_or(Availability::Refused, |source| source.request(function, allowed, usage))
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
        let parts = self.parts.iter().map(|part| &part.image.manifest().parts[part.index]);
        report.precompiled = parts.map(|part| part.compiled).sum();
        let loaded = self.loaded.lock().unwrap_or_else(PoisonError::into_inner);
        report.refused.extend(loaded.values().filter_map(|outcome| outcome.clone().err()));
        report
    }
}
