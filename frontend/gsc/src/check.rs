//! Examines a module for `scriptlift check`.

use hashbrown::{HashMap, HashSet};
use scriptlift_common::check::{
    self, Bindings, Examination, HostName, HostUse, Parameter, Place, Rules, Signature, reachable,
};

use crate::analysis::{FunctionContext, Shape};
use crate::ops::Binary;
use crate::program::Kind;
use crate::script::{Body, Call, Link, Op, Variable};
use crate::slot::{Tag, Types};
use crate::{Import, Problem, Program};

/// The rules by which `check` matches calls with bindings. A typed parameter accepts what the conversions of
/// [`Value`](crate::Value) accept.
pub(crate) const RULES: Rules = Rules {
    ignores_case: true,
    accepts: |wanted, given| match wanted {
        "float" | "bool" => ["int", "float"].contains(&given),
        "string" => ["string", "localized", "int", "float", "vector"].contains(&given),
        "func" => given == "function",
        _ => wanted == given,
    },
    ..Rules::STRICT
};

/// What a file of bindings calls each type.
const TYPE_NAMES: [(Tag, &str); 11] = [
    (Tag::Undefined, "undefined"),
    (Tag::Int, "int"),
    (Tag::Float, "float"),
    (Tag::Vector, "vector"),
    (Tag::String, "string"),
    (Tag::Localized, "localized"),
    (Tag::Hash, "hash"),
    (Tag::Function, "function"),
    (Tag::Animation, "animation"),
    (Tag::Object, "object"),
    (Tag::Array, "array"),
];

impl Types {
    /// Converts the set to the types that a file of bindings names.
    fn named(self) -> check::Types {
        if self == Self::ANY {
            return check::Types::ANY;
        }
        let own = TYPE_NAMES.iter().filter(|&&(tag, _)| self.has(tag));
        own.fold(check::Types::NONE, |all, (_, name)| all.or(check::Types::named(name)))
    }
}

/// Returns the signature of a host function whose parameters take these types. It accepts further arguments too.
pub(crate) fn bound_signature(parameters: &[Types]) -> Signature {
    let parameter = |types: &Types| Parameter {
        types: types.named(),
        is_out: false,
        is_optional: types.has(Tag::Undefined),
    };
    Signature {
        parameters: parameters.iter().map(parameter).collect(),
        takes_more: true,
        result: None,
    }
}

impl Import {
    /// Returns the import's name, as a file of bindings has it.
    pub(crate) fn host_name(&self) -> HostName {
        HostName::new(&self.name, self.is_method, Some(self.arguments.into()))
    }
}

/// Examines a program's first module.
pub(crate) fn examine(program: &Program, bindings: Option<&Bindings>) -> Examination {
    let module = &program.modules[0];
    let is_bound = |import: &Import| {
        bindings.is_some_and(|bindings| !bindings.in_any_case(&import.host_name().name).is_empty())
    };
    let shadowings = program.shadowings_of(0..1, is_bound);
    let mut checker = ModuleChecker {
        program,
        shadowed: shadowings.iter().map(|found| (&found.import, found.cause())).collect(),
        lacks_include: program.exports.includes(0).len() < module.part.script.includes.len(),
        examination: Examination::default(),
    };
    checker.add_missing_includes();
    for (body, function) in module.part.script.functions.iter().zip(0..) {
        checker.examine_function(function, body);
    }
    checker.examination
}

/// Collects the findings of `scriptlift check` for a program's first module.
struct ModuleChecker<'a> {
    program: &'a Program,
    /// For each import that means both a builtin and a script function, what it calls, in words.
    shadowed: HashMap<&'a Import, String>,
    /// Whether one of the module's includes is missing.
    lacks_include: bool,
    examination: Examination,
}

impl ModuleChecker<'_> {
    /// Adds a finding for each module that the first module includes, and that could not be found or loaded.
    fn add_missing_includes(&mut self) {
        let program = self.program;
        let mut causes = HashMap::new();
        for problem in &program.problems {
            if let Problem::Absent { cause, .. } = problem {
                causes.insert(cause.module(), cause);
            }
        }
        for path in &program.modules[0].part.script.includes {
            if let Some(cause) = causes.get(path) {
                let message = format_args!("it is included, but {cause}");
                self.examination.add(check::Kind::Unresolved, path, None, message);
            }
        }
    }

    /// Examines the reachable instructions of the function with the index `function`. It notes each use of an import,
    /// and each instruction that is certain to be an error.
    fn examine_function(&mut self, function: u32, body: &Body) {
        let part = &*self.program.modules[0].part;
        let context = FunctionContext { part, body, has_own_builtins: false, speculation: None };
        let shapes = context.solve().map(|solution| solution.facts).unwrap_or_default();
        let successors = |position: u32| body.successors(position).into_iter().map(Some);
        let targets: HashSet<u32> = (0..body.ops.len() as u32)
            .flat_map(|from| body.successors(from).into_iter().filter(move |&to| to != from + 1))
            .collect();

        for position in reachable([0], successors) {
            let place = (function, body.offsets[position as usize]);
            match body.ops[position as usize] {
                Op::Function(word) => self.examine_import(word, place, None),
                Op::Call(Call { import: Some(word), .. }) => {
                    self.examine_import(word, place, shapes.get(&position));
                }
                Op::Flawed(flaw) => {
                    let message = format_args!("it {}", flaw.description());
                    self.examination.add_fault(&body.name, place, "instruction", message);
                }
                Op::Local { local: None, .. }
                | Op::Refer { variable: Variable::Local(None), .. } => {
                    let message = "it uses a local that the function has not declared";
                    self.examination.add_fault(&body.name, place, "local", message);
                }
                Op::Binary(Binary::Divide | Binary::Remainder)
                    if !targets.contains(&position)
                        && matches!(body.ops[position as usize - 1], Op::Constant(Tag::Int, 0)) =>
                {
                    self.examination.add_fault(&body.name, place, "divide", "it divides by 0");
                }
                _ => {}
            }
        }
    }

    /// Examines one use of an import at `place`: notes a call of the host, a missing function, or a name that is both a
    /// builtin and a script function. `word` is the import's index among the module's link words, and `shape` has the
    /// types of the stack before a call.
    fn examine_import(&mut self, word: u32, place: Place, shape: Option<&Shape>) {
        let part = &self.program.modules[0].part;
        let Link::Import(index) = part.script.links[word as usize] else {
            unreachable!("an import's word is one");
        };
        let site = &part.script.imports[index as usize];
        let kind = part.kinds[index as usize];
        let import = &site.import;
        let shadowing = if site.may_be_builtin() { self.shadowed.get(import) } else { None };
        if let Some(cause) = shadowing {
            let subject = import.host_name().text();
            let message = format_args!("it calls {cause}");
            self.examination.add(check::Kind::Shadowed, &subject, Some(place), message);
        }
        match kind {
            Kind::Script | Kind::Builtin(Some(_)) => {}
            Kind::Builtin(None) => self.examination.uses.push(HostUse {
                name: import.host_name(),
                place: Some(place),
                signature: Some(arguments(import, shape)),
                may_be_script: self.lacks_include,
            }),
            Kind::Missing => {
                let subject = import.to_string();
                let message = self.why_unresolved(import);
                self.examination.add(
                    check::Kind::Unresolved,
                    subject.as_bytes(),
                    Some(place),
                    message,
                );
            }
        }
    }

    /// Explains why no script function matches one of the first module's imports.
    fn why_unresolved(&self, import: &Import) -> String {
        let exports = &self.program.exports;
        let namespace = &import.namespace;
        if let Some(namesake) = exports.namesake(0, import) {
            namesake.to_string()
        } else if namespace.is_empty() {
            "neither this module nor an include that was found has the function".into()
        } else if exports.module_at(namespace).is_some() {
            format!("{namespace} has no such function")
        } else {
            format!("the module {namespace} is not among those that are included and were found")
        }
    }
}

/// Returns the types of a call's arguments, as far as the stack before it shows them. The first argument is the
/// topmost.
fn arguments(import: &Import, shape: Option<&Shape>) -> Signature {
    let count = usize::from(import.arguments);
    let receiver = usize::from(import.is_method);
    match shape.filter(|shape| shape.above_marker() == Some((count + receiver) as u32)) {
        Some(shape) => {
            let types = shape.slots.iter().rev().skip(receiver).take(count);
            Signature::of(types.map(|types| types.named()))
        }
        None => Signature::of(vec![check::Types::ANY; count]),
    }
}

impl Body {
    /// Returns the positions that can follow an instruction.
    fn successors(&self, position: u32) -> Vec<u32> {
        let mut successors = match self.ops[position as usize] {
            Op::End | Op::Return | Op::Flawed(_) => Vec::new(),
            Op::Jump(target) => vec![target.position],
            Op::Branch { target, .. } => vec![target.position, position + 1],
            Op::Switch(table) => {
                let table = &self.tables[table as usize];
                let cases = table.cases.iter().map(|(.., target)| target.position);
                cases.chain([table.otherwise.position]).collect()
            }
            _ => vec![position + 1],
        };
        successors.retain(|&next| (next as usize) < self.ops.len());
        successors
    }
}
