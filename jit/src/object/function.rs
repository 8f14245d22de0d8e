//! One function's way into an object file.
//!
//! Where scripts repeat a library, its functions differ only in their positions and in the numbers of
//! their callees, strings and sites. Such a function is lifted with those in a table, and all that
//! then have the same SSA are compiled once. One that has no twin is compiled as the JIT would.

use std::sync::Arc;

use hashbrown::HashMap;
use scriptlift_runtime::{CodeUnit, Fingerprint, Shape, Variant};
use scriptlift_ssa::Lift;

use super::pool::{Pool, Ticket};
use crate::{CompileError, Compiler};

/// A function of some program.
#[derive(Clone)]
pub(super) struct Subject {
    pub(super) program: Arc<dyn Lift>,
    pub(super) function: u32,
}

/// The optimistic variant, and then the plain one if that has assumptions.
type Variants<T> = Vec<T>;

pub(super) enum Progress {
    Compiling(Ticket<Variants<CodeUnit>>),
    /// The fingerprint of each variant's SSA is being taken.
    Surveying(Subject, Ticket<Variants<(Fingerprint, Shape)>>),
    /// Each variant's code, and its own shape if that is some twin's code.
    Sharing(Variants<(Ticket<CodeUnit>, Option<Shape>)>),
    Refused(CompileError),
}

/// The functions that have each SSA, and their code once it has been asked for.
#[derive(Default)]
pub(super) struct Twins(HashMap<Fingerprint, (u32, Option<Ticket<CodeUnit>>)>);

fn each_variant<T>(
    mut make: impl FnMut(Variant) -> Result<T, CompileError>,
    shape: fn(&T) -> &Shape,
) -> Result<Variants<T>, CompileError> {
    let optimistic = make(Variant::Optimistic)?;
    let plain =
        (!shape(&optimistic).assumptions.is_empty()).then(|| make(Variant::Plain)).transpose()?;
    Ok([optimistic].into_iter().chain(plain).collect())
}

impl Progress {
    pub(super) fn start(pool: &Pool, subject: Subject, may_share: bool) -> Self {
        let Subject { program, function } = subject.clone();
        if may_share {
            let survey = move |compiler: &mut Compiler| {
                each_variant(
                    |variant| compiler.survey(&*program, function, variant),
                    |(_, shape)| shape,
                )
            };
            return Self::Surveying(subject, pool.submit(survey));
        }
        Self::Compiling(pool.submit(move |compiler| {
            each_variant(
                |variant| compiler.compile(&*program, function, variant),
                |unit| &unit.shape,
            )
        }))
    }

    /// Each variant's code and shape. It waits for them.
    pub(super) fn units(&self) -> Result<Variants<(&CodeUnit, Shape)>, CompileError> {
        match self {
            Self::Compiling(units) => {
                Ok(units.wait()?.iter().map(|unit| (unit, unit.shape.clone())).collect())
            }
            Self::Sharing(variants) => variants
                .iter()
                .map(|(unit, own)| {
                    let unit @ CodeUnit { shape, .. } = unit.wait()?;
                    Ok((
                        unit,
                        Shape {
                            longest_span: shape.longest_span,
                            ..own.as_ref().unwrap_or(shape).clone()
                        },
                    ))
                })
                .collect(),
            Self::Refused(error) => Err(error.clone()),
            Self::Surveying(..) => unreachable!("the twins have been counted"),
        }
    }
}

impl Twins {
    pub(super) fn count(&mut self, progress: &Progress) {
        if let Progress::Surveying(_, survey) = progress {
            survey
                .wait()
                .into_iter()
                .flatten()
                .for_each(|&(fingerprint, _)| self.0.entry(fingerprint).or_default().0 += 1);
        }
    }

    /// Starts compiling a function that has been counted. It shares code with `fewest` in all, or more.
    pub(super) fn compile(&mut self, pool: &Pool, progress: &mut Progress, fewest: u32) {
        let Progress::Surveying(subject, survey) = &*progress else { return };
        let mut compile = |((fingerprint, shape), variant): (&(Fingerprint, Shape), Variant)| {
            let (Subject { program, function }, (count, code)) =
                (subject.clone(), self.0.entry(*fingerprint).or_default());
            if *count < fewest {
                return (
                    pool.submit(move |compiler| compiler.compile(&*program, function, variant)),
                    None,
                );
            }
            let code = code.get_or_insert_with(|| {
                pool.submit(move |compiler| compiler.compile_shared(&*program, function, variant))
            });
            (code.clone(), Some(shape.clone()))
        };
        *progress = match survey.wait() {
            Ok(variants) => Progress::Sharing(
                variants
                    .iter()
                    .zip([Variant::Optimistic, Variant::Plain])
                    .map(&mut compile)
                    .collect(),
            ),
            Err(error) => Progress::Refused(error),
        };
    }
}
