//! The pseudo-random values that the stand-in host gives to scripts, as arguments and as results of externals.

use hashbrown::HashMap;
use scriptlift_runtime::Text;

use crate::{Object, Symbol, Type, Value};

/// A seeded generator of script values.
#[derive(Default)]
pub(super) struct RandomValues {
    /// The state of the linear congruential generator.
    state: u32,
    /// For each class, the objects whose initialisers have finished.
    pools: HashMap<Option<Symbol>, Vec<Object>>,
}

impl RandomValues {
    /// Seeds the generator for a run of `body`. Each run has its own sequence, so that a fault in one does not change
    /// the values of another.
    pub(super) fn reseed(&mut self, body: Symbol) {
        self.state = body.index().wrapping_mul(2_654_435_761);
    }

    /// Adds an object to those of `class` that [`pick`](Self::pick) chooses from.
    pub(super) fn add_object(&mut self, class: Option<Symbol>, object: Object) {
        self.pools.entry(class).or_default().push(object);
    }

    /// Returns the next 16 random bits.
    fn draw(&mut self) -> u32 {
        self.state = self.state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        self.state >> 16
    }

    /// Returns a random object of `class`, or `None` if there is none.
    pub(super) fn pick(&mut self, class: Option<Symbol>) -> Option<Object> {
        let draw = self.draw() as usize;
        self.pools.get(&class).map(|pool| pool[draw % pool.len()])
    }

    /// Returns a random value of the type `ty`; an object is one of `class`. Ints are mostly 0 or 1, as conditions are.
    pub(super) fn make(&mut self, ty: Type, class: Option<Symbol>) -> Value {
        match ty {
            Type::Object => self.pick(class).into(),
            Type::Float => Value::Float(f32::from(self.draw() as u8)),
            Type::Text => {
                let mut text = Text::from("s");
                text.push(itoa::Buffer::new().format(self.draw() as u8).as_bytes());
                text.into()
            }
            Type::Int => Value::Int(match self.draw() as i32 {
                draw if draw & 7 < 3 => 0,
                draw if draw & 7 < 6 => 1,
                draw if draw & 7 == 6 => draw >> 3 & 15,
                draw => draw >> 3 & 1023,
            }),
        }
    }
}
