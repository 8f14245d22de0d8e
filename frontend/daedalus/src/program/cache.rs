//! The place where a program keeps the results of its [analysis](crate::analysis).

use std::sync::OnceLock;

use scriptlift_runtime::{FlowSummary, Irregular};

/// The results of analysing a program, computed on demand, since most bodies are never compiled.
#[derive(Debug, Default)]
pub(crate) struct Analysis {
    /// For each body, its flow summary or the reason why it is irregular.
    pub(crate) flow_summaries: Vec<OnceLock<Box<Result<FlowSummary, Irregular>>>>,
    /// For each routine, the number of instructions that call it.
    pub(crate) call_sites: OnceLock<Vec<u32>>,
}

impl Analysis {
    /// Creates an empty cache of results for a program with `bodies` bodies (functions, prototypes and instances).
    pub(super) fn new(bodies: u32) -> Self {
        Self { flow_summaries: (0..bodies).map(|_| OnceLock::new()).collect(), ..Self::default() }
    }
}
