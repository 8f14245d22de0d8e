//! A [`CodeSource`] that serves code from object files, and forwards other requests to a fallback such as the JIT.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use super::{Image, VmStamp};
use crate::{
    Assumptions, Availability, Bytecode, CodeSource, CompileReport, LoadedUnit, Part, Refusal,
    Usage, note_in_perf_map,
};

/// The options for a module's use of its object files.
#[derive(Clone, Debug)]
pub struct PrecompiledOptions {
    /// Whether the code must count each function's instructions. An object file that differs in this is not used.
    pub profile: bool,
    /// Whether functions are named for `perf`.
    pub perf_map: bool,
    /// The only functions that get code from object files. A narrower range helps to locate a bug.
    pub functions: Range<u32>,
}

/// A [`CodeSource`] for a program whose code is in object files.
pub struct Precompiled {
    program: Arc<dyn Bytecode>,
    options: PrecompiledOptions,
    /// The parts that have code in an object file, in order of their functions.
    parts: Vec<PrecompiledPart>,
    /// The source for functions that have no usable code in an object file.
    fallback: Option<Arc<dyn CodeSource>>,
    /// The result of loading each function that has been requested.
    loaded: Mutex<BTreeMap<u32, Result<Arc<LoadedUnit>, Refusal>>>,
}

/// The location in an object file of the code for one [`Part`].
struct PrecompiledPart {
    functions: Range<u32>,
    image: Arc<Image>,
    /// The part's index in the image's manifest.
    index: usize,
}

impl Precompiled {
    /// Creates the source for `program`. For each part, `images` returns the candidate object files, and the first one
    /// that has the part's code is used.
    pub fn new<I: IntoIterator<Item = Arc<Image>>>(
        program: Arc<dyn Bytecode>,
        vm: &VmStamp,
        options: PrecompiledOptions,
        fallback: Option<Arc<dyn CodeSource>>,
        mut images: impl FnMut(&Part) -> I,
    ) -> Self {
        let find_code = |part: Part| {
            let mut fitting = images(&part)
                .into_iter()
                .filter(|image| image.manifest().is_profiled == options.profile);
            fitting.find_map(|image| {
                Some(PrecompiledPart {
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
            .filter_map(find_code)
            .collect();
        Self { program, options, parts, fallback, loaded: Mutex::default() }
    }

    /// Returns whether an object file has a record for `function`. The record holds either the function's code or the
    /// reason why it was not compiled.
    pub fn holds(&self, function: u32) -> bool {
        self.find(function).is_some()
    }

    /// Returns the part that has a record for `function`, unless the function was omitted from the object file.
    fn find(&self, function: u32) -> Option<&PrecompiledPart> {
        let index = self.parts.partition_point(|part| part.functions.end <= function);
        let part = self.parts.get(index).filter(|part| part.functions.contains(&function))?;
        let omitted = &part.image.manifest().parts[part.index].omitted;
        omitted.binary_search(&(function - part.functions.start)).is_err().then_some(part)
    }

    /// Loads the code of `function`, an index in the whole program, from the object file that has `part`. Returns a
    /// refusal if the function was not compiled, or if its part of the file is damaged.
    fn load(&self, part: &PrecompiledPart, function: u32) -> Result<Arc<LoadedUnit>, Refusal> {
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
    /// Returns a function's code from an object file, or asks the fallback.
    ///
    /// An object file's code is correct on every machine. But if it expects something that has turned out false, it is
    /// slow, so the fallback is asked for better code.
    fn request(&self, function: u32, allowed: &Assumptions, usage: Usage) -> Availability {
        if let Some(part) = self.find(function)
            && self.options.functions.contains(&function)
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
        if let Some(source) = &self.fallback
            && !self.holds(function)
        {
            source.threshold(function)
        } else {
            0
        }
    }

    fn prepare(&self, function: u32) {
        if let Some(source) = &self.fallback
            && !self.holds(function)
        {
            source.prepare(function);
        }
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
