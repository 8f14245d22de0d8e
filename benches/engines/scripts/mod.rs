//! The model-written benchmarks, in every engine and beside their peers.

mod daedalus;
mod gsc;
mod i76;
mod pathologic;
mod pxd;
mod typed;

use crate::engine::{self, Engine};
use crate::suite::{Contenders, Run, Suite, Table};

pub const TABLE: Table = Table("benchmark, ms", 1e3);

pub struct Benchmark {
    pub name: String,
    pub prepare: Box<dyn Fn(Engine) -> Run>,
    /// Makes the contenders that do the same work in Rust and in other VMs.
    others: Box<dyn Fn() -> Contenders>,
}

impl Benchmark {
    fn new(
        name: String,
        prepare: impl Fn(Engine) -> Run + 'static,
        others: impl Fn() -> Contenders + 'static,
    ) -> Self {
        Self { name, prepare: Box::new(prepare), others: Box::new(others) }
    }
}

pub fn all() -> impl Iterator<Item = Benchmark> {
    [daedalus::all, gsc::all, i76::all, pathologic::all, pxd::all, typed::all]
        .into_iter()
        .flat_map(|all| all())
}

pub use self::i76::mission_frames;

pub fn measure(suite: &mut Suite) {
    for Benchmark { name, prepare, others } in all() {
        suite.compare(TABLE, &name, 1, || {
            engine::each(&Engine::ALL, prepare).into_iter().chain(others()).collect()
        });
    }
}
