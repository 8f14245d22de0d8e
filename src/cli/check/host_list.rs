//! The list of the host functions that a pack of scripts calls. As text, it is a file of bindings.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use scriptlift_common::check::{HostName, HostUse, Rules, Signature};
use serde_json::json;

use super::HOST_LIST;
use crate::cli::input::Input;

/// A parameter is listed as `out` if it seems to be so in one call out of this many. Scripts often use a variable again
/// for a result, and only seldom pass one that they have never set.
const OUT_CALL_RATE: usize = 8;

/// The host functions that the checked scripts call, with the signatures that their calls imply.
#[derive(Default)]
pub(super) struct HostList {
    /// The functions by format, and then by name. The name is in lower case where the VM ignores case.
    formats: BTreeMap<&'static str, BTreeMap<HostName, HostFunction>>,
}

/// What the checked scripts' calls show about one host function.
struct HostFunction {
    /// The name as the first script to call it spells it.
    name: HostName,
    /// A signature that is compatible with every call, if the code shows one.
    signature: Option<Signature>,
    /// The number of scripts that call the function.
    scripts: usize,
    calls: usize,
    /// For each parameter, the number of calls in which it seems to be an out-parameter.
    out_calls: Vec<usize>,
    /// Whether every script that calls it lacks an include, in which it might be defined.
    may_be_script: bool,
}

impl HostList {
    /// Adds one script's calls.
    pub(super) fn add(&mut self, input: &Input<'_>, uses: &[HostUse], rules: &Rules) {
        let functions = self.formats.entry(input.format.name()).or_default();
        let mut counted = HashSet::new();
        for used in uses.iter().filter(|used| used.place.is_some()) {
            let mut key = used.name.clone();
            if rules.ignores_case {
                key.name = key.name.to_ascii_lowercase().into();
            }
            let function = functions.entry(key.clone()).or_insert_with(|| HostFunction {
                name: used.name.clone(),
                signature: used.signature.clone(),
                scripts: 0,
                calls: 0,
                out_calls: Vec::new(),
                may_be_script: true,
            });
            function.add_call(used.signature.as_ref());
            if counted.insert(key) {
                function.scripts += 1;
            }
            function.may_be_script &= used.may_be_script;
        }
    }

    /// Writes the list in the syntax of a bindings file, or as one JSON object a line if `is_json`.
    pub(super) fn write(&self, out: &mut impl Write, is_json: bool) -> io::Result<()> {
        for (format, functions) in &self.formats {
            if !is_json {
                writeln!(out, "# {format}: host functions: {}", functions.len())?;
            }
            for function in functions.values() {
                if is_json {
                    writeln!(out, "{}", function.json(format))?;
                } else {
                    writeln!(out, "{}", function.line())?;
                }
            }
        }
        out.flush()
    }
}

impl HostFunction {
    /// Counts a call, and widens the function's signature to cover it. `call` is `None` if its types are unknown.
    fn add_call(&mut self, call: Option<&Signature>) {
        self.calls += 1;
        self.signature = match (&self.signature, call) {
            (Some(earlier), Some(call)) => earlier.merged(call),
            _ => None,
        };
        let (Some(signature), Some(call)) = (&mut self.signature, call) else { return };
        self.out_calls.resize(signature.parameters.len(), 0);
        for (index, parameter) in signature.parameters.iter_mut().enumerate() {
            if call.parameters[index].is_out {
                self.out_calls[index] += 1;
            }
            parameter.is_out = self.out_calls[index] * OUT_CALL_RATE >= self.calls;
        }
    }

    /// Returns the function's line in a bindings file, with its counts as a comment.
    fn line(&self) -> String {
        let signature = self.signature.as_ref().map(ToString::to_string).unwrap_or_default();
        let doubt = if self.may_be_script { "; it may be in a missing include" } else { "" };
        let binding = format!("{}{signature}", self.name);
        format!("{binding:<63} # scripts: {}, calls: {}{doubt}", self.scripts, self.calls)
    }

    /// Returns the function's object for `--json`. `format` is the name of the script format that calls it.
    fn json(&self, format: &str) -> serde_json::Value {
        let parameters = self.signature.as_ref().map(|signature| {
            let parameters = signature.parameters.iter();
            parameters
                .map(|one| json!({ "type": one.types.to_string(), "out": one.is_out }))
                .collect::<Vec<_>>()
        });
        let result = self.signature.as_ref().and_then(|signature| signature.result);
        json!({
            "kind": HOST_LIST,
            "format": format,
            "name": self.name.text().to_string(),
            "parameters": parameters,
            "result": result.map(|types| types.to_string()),
            "scripts": self.scripts,
            "calls": self.calls,
            "may_be_script": self.may_be_script,
        })
    }
}
