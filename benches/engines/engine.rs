//! The engines that the benchmarks compare, and how to load a program for each.

use std::sync::Arc;

use scriptlift::aot::{Object, Options};
use scriptlift::{Config, Loadable, Module};

use crate::suite::{Contenders, Run};

#[derive(Clone, Copy, PartialEq)]
pub enum Engine {
    Interp,
    Jit,
    Aot,
    Auto,
}

impl Engine {
    pub const ALL: [Self; 4] = [Self::Interp, Self::Jit, Self::Aot, Self::Auto];
    pub const BOTH: [Self; 2] = [Self::Interp, Self::Jit];

    pub fn label(self) -> &'static str {
        ["interp", "jit", "aot", "auto"][self as usize]
    }

    #[expect(unsafe_code, reason = "admits native code")]
    pub fn module<P: Loadable>(self, program: Arc<P>) -> Module<P> {
        let config = match self {
            Self::Interp => Config::new().engine(scriptlift::Engine::Interpreter),
            Self::Jit => Config::new().engine(scriptlift::Engine::Jit),
            Self::Auto => Config::new(),
            Self::Aot => {
                let mut builder = Options::new().builder().unwrap();
                builder.add("bench", program.clone());
                // SAFETY: the compiler has just written this object file.
                let object = unsafe { Object::from_bytes(&builder.finish().unwrap().file) };
                Config::new().engine(scriptlift::Engine::Interpreter).object(object.unwrap())
            }
        };
        config.module(program)
    }

    pub fn load<P: Loadable>(self, listing: &str) -> Module<P> {
        self.module(Config::new().load::<P>(&assemble(listing)).unwrap().program().clone())
    }
}

/// Assembles a listing in which `|` also ends a line.
pub fn assemble(listing: &str) -> Vec<u8> {
    scriptlift::assemble(listing.replace('|', "\n").as_bytes()).unwrap()
}

/// Returns one contender for each of the engines, made by `prepare`.
pub fn each(engines: &[Engine], prepare: impl Fn(Engine) -> Run) -> Contenders {
    engines.iter().map(|&engine| (engine.label(), prepare(engine))).collect()
}
