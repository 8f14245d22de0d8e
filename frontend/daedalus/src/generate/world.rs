//! The symbols that every generated program has, and the declaration of its functions.

use scriptlift_common::listing::Draft;
use scriptlift_difftest::Rng;

use crate::Type::{self, Float, Int, Object, Text};

const DECLARATIONS: &str = r#".class BOX
.int BOX.N member parent=BOX
.int BOX.V member parent=BOX count=3
.string BOX.S member parent=BOX
.float BOX.F member parent=BOX
.func BOX.FN member parent=BOX
.int BOX.K const member parent=BOX
.int BOX.AT member parent=BOX
.class BAG
.string BAG.S member parent=BAG
.int BAG.N member parent=BAG
.instance SELF parent=BOX
.instance P parent=BOX
.int G
.int H values=3
.int ARR values=1, 2, 3
.int K const values=7
.int MIN const values=-2147483648
.float X values=1.5
.float HALF const values=0.5
.string S
.string $1 const values="one"
.string $2 const values="two\x5cn"
.func FN
.int END const values=-72
.int LABEL
.func WHILE const count=1
.int WHILE.0"#;

/// Returns the names that a push of the type `ty` can use: the variables, and the constants. A name is repeated to make
/// it more likely.
pub(super) fn variables(ty: Type) -> (&'static [&'static str], &'static [&'static str]) {
    match ty {
        Int => (&["G", "G", "H", "ARR", "ARR 1", "ARR 2", "FN"], &["K", "K", "MIN"]),
        Float => (&["X"], &["HALF"]),
        Text => (&["S"], &["$1", "$2"]),
        Object => (&["P", "P", "SELF"], &["A", "A", "B"]),
    }
}

/// Returns the members of the type `ty` that a push can name. A name is repeated to make it more likely, and may be
/// followed by an element's index.
pub(super) fn members(ty: Type) -> &'static [&'static str] {
    match ty {
        Int => &["BOX.N", "BOX.N", "BOX.V", "BOX.V 2", "BOX.FN"],
        Float => &["BOX.F"],
        Text => &["BOX.S"],
        Object => &[],
    }
}

/// The operands whose pushes lead to a fault, at least under some options.
pub(super) const FAULTING_PUSHES: [&str; 8] =
    ["ARR 3", "BOX.V 3", "BOX.K", "BAG.N", "BOX", "X", "K", "#9999"];

/// The constant for which the host most often sets a trap.
pub(super) const TRAPPED: &str = "K";

/// The names with which Ikarus's loops are written.
pub(super) const WHILE: &str = "WHILE";
pub(super) const END: &str = "END";
pub(super) const POSITION: &str = "BOX.AT";

/// The externals that the library can supply.
const PURE_EXTERNALS: [(&str, &[Type], Type); 6] = [
    ("CONCATSTRINGS", &[Text, Text], Text),
    ("INTTOSTRING", &[Int], Text),
    ("FLOATTOSTRING", &[Float], Text),
    ("INTTOFLOAT", &[Int], Float),
    ("FLOATTOINT", &[Float], Int),
    ("HLP_STRCMP", &[Text, Text], Int),
];

/// A function or an external.
#[derive(Clone)]
pub(super) struct Routine {
    pub(super) name: String,
    pub(super) parameters: Vec<Type>,
    pub(super) result: Option<Type>,
    pub(super) is_external: bool,
}

/// The bodies that have no parameters and no result.
pub(super) const INITIALISERS: [&str; 5] = ["BASE", "A", "B", "C", "D"];

/// Returns a random type, most often int.
pub(super) fn any_type(rng: &mut Rng) -> Type {
    rng.pick(&[Int, Int, Int, Int, Int, Text, Object, Float])
}

/// Declares every symbol. A function's parameters are `NAME.0` and so on, and it has a local
/// `NAME.I`.
pub(super) fn declare(out: &mut Draft, rng: &mut Rng) -> Vec<Routine> {
    for line in DECLARATIONS.lines() {
        out.directive(line);
    }
    out.directive(".prototype BASE parent=BOX");
    for (instance, parent) in [("A", "BASE"), ("B", "BOX"), ("C", "BAG")] {
        out.directive(format_args!(".instance {instance} const parent={parent}"));
    }
    // Without `const`, it is flagged like an instance that is declared without a body.
    out.directive(".instance D parent=BASE at=D");
    let externals = rng.within(2..=3);
    let functions = rng.within(3..=4);
    let mut routines: Vec<_> = (0..externals + functions)
        .map(|index| Routine {
            name: match index.checked_sub(externals) {
                Some(index) => format!("F{index}"),
                None => format!("E{index}"),
            },
            parameters: (0..rng.pick(&[0, 0, 1, 1, 2, 3])).map(|_| any_type(rng)).collect(),
            result: (!rng.one_in(4)).then(|| any_type(rng)),
            is_external: index < externals,
        })
        .collect();
    if rng.one_in(3) {
        let (name, parameters, result) = rng.pick(&PURE_EXTERNALS);
        let name = name.into();
        let parameters = parameters.into();
        routines[0] = Routine { name, parameters, result: Some(result), is_external: true };
    }
    for Routine { name, parameters, result, is_external } in &routines {
        let external = if *is_external { " external" } else { "" };
        let returns = result.map_or(String::new(), |ty| format!(" returns={ty}"));
        out.directive(format_args!(
            ".func {name} const{external}{returns} count={}",
            parameters.len()
        ));
        for (index, ty) in parameters.iter().enumerate() {
            out.directive(format_args!(".{ty} {name}.{index}"));
        }
        if !is_external {
            out.directive(format_args!(".int {name}.I"));
        }
    }
    out.label(WHILE);
    out.ops(["pushv WHILE.0", "movi", "rsr"]);
    routines
}

/// Returns the instruction that pushes `name`, which may be followed by a space and an element's index.
pub(super) fn push(name: &str) -> String {
    format!("{} {name}", if name.contains(' ') { "pushvv" } else { "pushv" })
}
