//! The interpreter against native code, side by side. Every run's result is checked.
//!
//! After criterion's own report comes a table of the ratios between the two engines' medians.

mod daedalus;
mod gsc;
mod i76;
mod pathologic;
mod pxd;

use std::time::{Duration, Instant};

use criterion::{Criterion, SamplingMode};
use scriptlift::{Config, Engine, Loadable, Module};

fn load<P: Loadable>(listing: &str, engine: Engine) -> Module<P> {
    let file = scriptlift::assemble(listing.as_bytes()).unwrap();
    Config::new().engine(engine).load(&file).unwrap()
}

struct Table {
    criterion: Criterion,
    rows: Vec<String>,
}

impl Table {
    fn add<R: FnMut()>(&mut self, name: &str, prepare: impl Fn(Engine) -> R) {
        self.rows.extend(side_by_side(&mut self.criterion, name, prepare));
    }
}

/// Measures both engines, and gives a row of the table unless criterion's filter left them out.
fn side_by_side<R: FnMut()>(
    criterion: &mut Criterion,
    name: &str,
    prepare: impl Fn(Engine) -> R,
) -> Option<String> {
    let mut group = criterion.benchmark_group(name);
    group.sampling_mode(SamplingMode::Flat);
    let medians = [("interp", Engine::Interpreter), ("jit", Engine::Jit)].map(|(label, engine)| {
        let (mut run, mut samples) = (prepare(engine), Vec::new());
        group.bench_function(label, |bencher| {
            bencher.iter_custom(|iterations| {
                let started = Instant::now();
                (0..iterations).for_each(|_| run());
                let elapsed = started.elapsed();
                samples.push(elapsed.as_secs_f64() * 1000.0 / iterations as f64);
                elapsed
            });
        });
        samples.sort_by(f64::total_cmp);
        samples.get(samples.len() / 2).copied()
    });
    let (interpreter, native) = (medians[0]?, medians[1]?);
    Some(format!("| {name} | {interpreter:.2} | {native:.2} | {:.1}x |", interpreter / native))
}

fn main() {
    let criterion = Criterion::default()
        .sample_size(15)
        .warm_up_time(Duration::from_millis(500))
        .measurement_time(Duration::from_secs(2))
        .configure_from_args();
    let mut table = Table { criterion, rows: Vec::new() };
    for measure in
        [daedalus::measure, gsc::measure, i76::measure, pathologic::measure, pxd::measure]
    {
        measure(&mut table);
    }
    table.criterion.final_summary();
    println!("| benchmark | interpreter, ms | native, ms | ratio |\n|---|--:|--:|--:|");
    table.rows.iter().for_each(|row| println!("{row}"));
}
