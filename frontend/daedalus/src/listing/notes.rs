//! The comments that say what a listing's operands stand for.

use hashbrown::HashMap;
use scriptlift_common::listing::Quoted;

use crate::program::{Op, Pushed};
use crate::stack_entry::StackEntry;
use crate::{Program, Symbol, SymbolInfo, SymbolType, Type};

/// The most bytes of a string or a name that a comment has.
const MAX_SHOWN: usize = 120;

/// Gothic's externals that take an instance as an int, each with the index of the parameter.
const INSTANCE_PARAMETERS: [(&str, usize); 25] = [
    ("AI_EquipArmor", 1),
    ("AI_UseItem", 1),
    ("AI_UseItemToState", 1),
    ("CreateInvItem", 1),
    ("CreateInvItems", 1),
    ("EquipItem", 1),
    ("Hlp_GetNpc", 0),
    ("Hlp_IsItem", 1),
    ("Info_AddChoice", 0),
    ("Info_ClearChoices", 0),
    ("Mdl_SetVisualBody", 7),
    ("Mob_CreateItems", 1),
    ("Mob_HasItems", 1),
    ("Npc_GetInvItem", 1),
    ("Npc_HasItems", 1),
    ("Npc_KnowsInfo", 1),
    ("Npc_RemoveInvItem", 1),
    ("Npc_RemoveInvItems", 1),
    ("Wld_DetectNpc", 1),
    ("Wld_DetectNpcEx", 1),
    ("Wld_InsertItem", 0),
    ("Wld_InsertNpc", 0),
    ("Wld_InsertNpcAndRespawn", 0),
    ("Wld_RemoveNpc", 0),
    ("Wld_SpawnNpcRange", 1),
];

/// Gothic's int members that hold an instance.
const INSTANCE_MEMBERS: [&str; 2] = ["C_INFO.NPC", "C_ITEM.MUNITION"];

/// Returns the comments for a listing, by address. There is one for each push of a constant, and for each push of an
/// int that is certain to stand for a symbol. An int stands for a symbol where it is used as a function, or as an
/// instance by one of Gothic's externals or members.
pub(super) fn of(program: &Program) -> HashMap<u32, String> {
    let found = |&(name, index): &(&str, usize)| Some((program.find(name)?, index));
    let instance_parameters: HashMap<Symbol, usize> =
        INSTANCE_PARAMETERS.iter().filter_map(found).collect();
    let instance_members: Vec<Symbol> =
        INSTANCE_MEMBERS.iter().filter_map(|name| program.find(name)).collect();

    let mut notes = HashMap::new();
    program.visit_operands(|address, op, operands| {
        let mut note_symbol = |operand: Option<Pushed>, ty: SymbolType| {
            if let Some(Pushed { address, entry }) = operand
                && let Some(info) = symbol_in(program, entry).filter(|info| info.ty() == ty)
            {
                notes.insert(address, shortened(info.name(), super::print::name));
            }
        };
        match (op, operands) {
            (Op::Call(routine) | Op::CallExternal(routine), _) => {
                let callee = program.info(Symbol(program.routines[routine as usize].symbol));
                let instance =
                    instance_parameters.get(&callee.symbol()).filter(|_| callee.is_external());
                if operands.len() != callee.parameter_types().len() {
                    return;
                }
                for (index, (&operand, parameter)) in
                    operands.iter().zip(callee.parameters()).enumerate()
                {
                    if program.info(parameter).ty() == SymbolType::Function {
                        note_symbol(operand, SymbolType::Function);
                    } else if instance == Some(&index) {
                        note_symbol(operand, SymbolType::Instance);
                    }
                }
            }
            (Op::StoreInt, &[value, Some(target)]) if target.entry.head.is_reference() => {
                let (variable, _) = program.referent(target.entry);
                if program.info(variable).ty() == SymbolType::Function {
                    note_symbol(value, SymbolType::Function);
                } else if instance_members.contains(&variable) {
                    note_symbol(value, SymbolType::Instance);
                }
            }
            (Op::Push(head, cell) | Op::PushElement(head, cell), _) => {
                let entry = StackEntry { head: crate::stack_entry::Head(head.into()), data: cell };
                if let Some(value) = constant_in(program, entry) {
                    notes.insert(address, value);
                }
            }
            _ => {}
        }
    });
    notes
}

/// Returns the symbol whose index a stack entry holds, if the entry is an int value. The index 0 stands for no symbol.
fn symbol_in(program: &Program, entry: StackEntry) -> Option<SymbolInfo<'_>> {
    if !entry.head.is_value_of(Type::Int) || entry.data == 0 {
        return None;
    }
    Some(program.info(program.symbol_at(entry.data)?))
}

/// Returns the value of the constant or the literal that a stack entry refers to, if it refers to one.
fn constant_in(program: &Program, entry: StackEntry) -> Option<String> {
    let ty = entry.head.ty().filter(|&ty| entry.head.is_const() && entry.head.is_cell_of(ty))?;
    if program.info(program.referent(entry).0).ty() == SymbolType::Function {
        return None;
    }
    let word = program.layout.cells[entry.data as usize];
    match ty {
        Type::Int => Some(format!("= {}", word as i32)),
        Type::Float => Some(format!("= {:?}", f32::from_bits(word))),
        Type::Text => {
            Some(shortened(program.layout.strings.get(word), |text| format!("= {}", Quoted(text))))
        }
        Type::Object => None,
    }
}

/// Shows the start of a text, with dots after it if there is more.
fn shortened(text: &[u8], show: impl Fn(&[u8]) -> String) -> String {
    match text.get(..MAX_SHOWN) {
        Some(start) if start.len() < text.len() => show(start) + "...",
        _ => show(text),
    }
}
