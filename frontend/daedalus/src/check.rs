//! Examines a file for `scriptlift check`.

use std::collections::BTreeMap;

use scriptlift_common::check::{
    Bindings, Examination, HostName, HostUse, Kind, Rules, Signature, Types,
};
use scriptlift_runtime::Text;

use crate::host::misfits;
use crate::program::{Op, Pushed};
use crate::stack_entry::StackEntry;
use crate::{FaultKind, Program, Symbol, SymbolInfo, Type};

/// The rules by which bindings are matched. A host function must have exactly the types that the file declares. A
/// function is passed as an int.
pub(crate) const RULES: Rules = Rules {
    ignores_case: true,
    requires_result: true,
    accepts: |one, other| declared_as(one) == declared_as(other),
    ..Rules::STRICT
};

/// The script functions by which Ikarus reads and writes the game's memory. A host that emulates it overrides them.
const IKARUS_PRIMITIVES: [&str; 2] = ["MEM_ReadInt", "MEM_WriteInt"];

/// Returns the name that a script file uses for a type that the bindings call `name`.
fn declared_as(name: &str) -> &str {
    match name {
        "bool" | "func" | "function" => "int",
        "object" => "instance",
        _ => name,
    }
}

impl SymbolInfo<'_> {
    /// Returns the signature of a function or an external, as a file of bindings has it.
    pub(crate) fn signature(self) -> Signature {
        let mut signature = Signature::of_named(self.parameter_types(), self.result());
        for (parameter, symbol) in signature.parameters.iter_mut().zip(self.parameters()) {
            if self.program.info(symbol).ty() == crate::SymbolType::Function {
                parameter.types = Types::named("func");
            }
        }
        signature
    }
}

/// Finds the program's uses of host functions, the instructions that are certain to fault, and the differences between
/// its classes and the structs in `bindings`. Each finding is added to the result, for `scriptlift check` to report.
pub(crate) fn examine(program: &Program, bindings: Option<&Bindings>) -> Examination {
    let mut examination = Examination::default();
    let is_bound =
        |name: &[u8]| bindings.is_some_and(|bindings| !bindings.in_any_case(name).is_empty());
    let primitives =
        IKARUS_PRIMITIVES.map(|name| program.find(name).map(|symbol| program.info(symbol)));
    let uses_ikarus = primitives.iter().all(|info| info.is_some_and(SymbolInfo::is_function));
    if uses_ikarus
        && let Some(info) = primitives.into_iter().flatten().find(|info| !is_bound(info.name()))
    {
        let place = program.body_of(info.symbol()).zip(info.address());
        let message = "these scripts use Ikarus, which reads and writes the original game's memory, \
                       so the host must emulate it";
        examination.add(Kind::Ikarus, b"Ikarus", place, message);
    }

    program.visit_operands(|address, op, operands| {
        let Some((function, body)) = program.body_at(address) else { return };
        let place = (body, address);
        let name = program.info(function).name();
        // The code of a function that the host overrides never runs.
        if is_bound(name) {
            return;
        }
        if let Op::CallExternal(routine) = op {
            let external = program.info(Symbol(program.routines[routine as usize].symbol));
            examination.add_call(
                HostName::plain(external.name()),
                place,
                Some(external.signature()),
            );
        }
        // Ikarus's calls rearrange the stack, and its hosts let scripts write constants.
        let operands = if uses_ikarus { &[] } else { operands };
        if let Some((kind, message)) = certain_fault(program, op, operands) {
            examination.add_fault(name, place, &kind.to_string(), message);
        }
    });

    if let Some(bindings) = bindings {
        let bindable = program.symbols().filter(|info| info.is_external() || info.is_function());
        for info in bindable.filter(|info| is_bound(info.name())) {
            let name = HostName::plain(info.name());
            let signature = Some(info.signature());
            examination.uses.push(HostUse { name, place: None, signature, may_be_script: false });
        }
        examine_classes(program, bindings, &mut examination);
    }
    examination
}

impl Program {
    /// Returns the symbol and the number of the body whose code holds an address. Returns `None` if the address is in
    /// no body.
    fn body_at(&self, address: u32) -> Option<(Symbol, u32)> {
        let symbol = self.symbol_at_address(address)?;
        Some((symbol, self.body_of(symbol)?))
    }
}

/// Compares each struct in the bindings with its class, if the file has that class.
fn examine_classes(program: &Program, bindings: &Bindings, examination: &mut Examination) {
    let mut structs: BTreeMap<Symbol, Vec<(Text, Option<Type>, usize)>> = BTreeMap::new();
    for field in &bindings.fields {
        let Some(dot) = field.member.iter().position(|&byte| byte == b'.') else { continue };
        let is_class = |&class: &Symbol| program.info(class).class() == Some(class);
        let Some(class) = program.find(&field.member[..dot]).filter(is_class) else { continue };
        let fits = |ty: &Type| field.types.may_accept(Types::named(&ty.to_string()), &RULES);
        let ty = Type::ALL.into_iter().find(fits);
        structs.entry(class).or_default().push((field.member[dot + 1..].into(), ty, field.count));
    }
    for (class, fields) in structs {
        for misfit in misfits(program, class, &fields) {
            let member = misfit.member.to_ascii_uppercase();
            examination.add(Kind::Class, &member, None, format_args!("it {}", misfit.reason));
        }
    }
}

/// Returns the fault that an instruction is certain to have, given its operands from the deepest to the topmost.
///
/// A member is never a certain cause, since scripts may use any member of null.
fn certain_fault(
    program: &Program,
    op: Op,
    operands: &[Option<Pushed>],
) -> Option<(FaultKind, String)> {
    let entry = |depth: usize| Some(operands.iter().rev().nth(depth).copied()??.entry);
    let read = |depth: usize, ty: Type| unreadable(program, entry(depth)?, ty);
    let is_zero = |depth: usize| {
        entry(depth).is_some_and(|entry| entry.head.is_value_of(Type::Int) && entry.data == 0)
    };
    match op {
        Op::OffEnd => Some((FaultKind::Target, "the code ends inside this instruction".into())),
        Op::Invalid(kind, opcode) => {
            Some((kind, format!("`{}` cannot be carried out with its operand", opcode.mnemonic())))
        }
        Op::Jump(target) if target >= program.code_size() => {
            Some((FaultKind::Target, "it jumps out of the code".into()))
        }
        Op::Div | Op::Mod | Op::DivBy if is_zero(1) => {
            Some((FaultKind::Divide, "it divides by 0".into()))
        }
        Op::CallExternal(routine) => {
            let types = program.parameter_types(program.routines[routine as usize]);
            types
                .iter()
                .rev()
                .enumerate()
                .take(operands.len())
                .find_map(|(depth, &ty)| read(depth, ty))
        }
        Op::Store(ty) => read(1, ty).or_else(|| unwritable(program, entry(0)?, ty)),
        Op::StoreInt | Op::AddTo | Op::SubFrom | Op::MulBy | Op::DivBy => {
            read(1, Type::Int).or_else(|| unwritable(program, entry(0)?, Type::Int))
        }
        Op::Call(_) => None,
        _ => (0..operands.len()).find_map(|depth| read(depth, Type::Int)),
    }
}

/// Returns the fault of reading a stack entry as a type, if that is certain.
fn unreadable(program: &Program, entry: StackEntry, ty: Type) -> Option<(FaultKind, String)> {
    let head = entry.head;
    if head.is_member() || head.is_value_of(ty) || head.is_cell_of(ty) {
        return None;
    } else if !head.is_reference() {
        return Some((
            FaultKind::Type,
            format!("it needs a value of the type {ty}, and is given an int"),
        ));
    }
    let (symbol, element) = program.referent(entry);
    Some(match head.ty() {
        Some(own) if own == ty => {
            (FaultKind::Index, format!("`{}` has no element {element}", program.info(symbol)))
        }
        _ => (FaultKind::Type, format!("`{}` does not have the type {ty}", program.info(symbol))),
    })
}

/// Returns the fault of assigning a value of a type to a stack entry, if that is certain.
fn unwritable(program: &Program, target: StackEntry, ty: Type) -> Option<(FaultKind, String)> {
    if !target.head.is_reference() {
        return Some((FaultKind::Type, "it assigns to a value, and not to a variable".into()));
    } else if ty != Type::Object && target.head.is_const() {
        let (symbol, _) = program.referent(target);
        return Some((
            FaultKind::Const,
            format!("it assigns to the constant `{}`", program.info(symbol)),
        ));
    }
    unreadable(program, target, ty)
}
