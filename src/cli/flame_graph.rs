//! Draws a call tree as a flame graph.

use inferno::flamegraph::color::{BasicPalette, Color, Palette, PaletteMap};
use inferno::flamegraph::{self, Direction, Options, TextTruncateDirection};
use scriptlift_runtime::{CallNode, Callee};

use super::Error;
use super::input::Input;

/// The number of instructions that a call of a host function counts as. That is about what the call itself costs. A
/// recording does not hold the time that the host takes.
const HOST_CALL_WEIGHT: u64 = 10;
/// A call stack whose weight is less than the total divided by this is merged into its caller.
const SMALLEST_SHARE: u64 = 2000;
const HOST_COLOUR: Color = Color { r: 140, g: 190, b: 240 };

/// Returns the flame graph of a call tree, as SVG.
pub(super) fn draw(input: &Input<'_>, nodes: &[CallNode]) -> Result<Vec<u8>, Error> {
    let mut palette = PaletteMap::default();
    let mut lines = Vec::new();
    // By node: the names on its stack, as one line of inferno's input has them.
    let mut stacks = vec![String::new(); nodes.len()];
    for (index, weight) in shown_weights(nodes) {
        let name = match &nodes[index].callee {
            Callee::Root => "(others)".into(),
            Callee::Script(function) => frame_name(&input.function_name(*function)),
            Callee::Host(name) => {
                let name = frame_name(&input.codec.readable(name)) + " (host)";
                palette.insert(&name, HOST_COLOUR);
                name
            }
        };
        let parent = nodes[index].parent;
        stacks[index] = if parent == 0 { name } else { format!("{};{name}", stacks[parent]) };
        if weight > 0 {
            lines.push(format!("{} {weight}", stacks[index]));
        }
    }
    if lines.is_empty() {
        lines.push("(no script has run) 1".into());
    }

    let mut options = Options::default();
    options.title = "Script calls".into();
    options.subtitle = Some(format!(
        "Each callee is under its caller. Width is instructions; a host call, in blue, counts as {HOST_CALL_WEIGHT}."
    ));
    options.count_name = "instructions".into();
    options.direction = Direction::Inverted;
    options.text_truncate_direction = TextTruncateDirection::Right;
    options.colors = Palette::Basic(BasicPalette::Orange);
    options.font_size = 10;
    options.deterministic = true;
    options.palette_map = Some(&mut palette);
    let mut svg = Vec::new();
    flamegraph::from_lines(&mut options, lines.iter().map(String::as_str), &mut svg)
        .map_err(|error| Error::Message(format!("cannot draw the flame graph: {error}")))?;
    Ok(svg)
}

/// Returns the index and the weight of each node that is wide enough to be seen, in order. A node's weight includes
/// that of its callees that are too narrow.
fn shown_weights(nodes: &[CallNode]) -> Vec<(usize, u64)> {
    let own = |node: &CallNode| match node.callee {
        Callee::Host(_) => node.count * HOST_CALL_WEIGHT,
        _ => node.count,
    };
    let mut totals: Vec<u64> = nodes.iter().map(own).collect();
    for (index, node) in nodes.iter().enumerate().skip(1).rev() {
        totals[node.parent] += totals[index];
    }
    let least = totals.first().map_or(0, |whole| whole / SMALLEST_SHARE);
    let mut weights = totals.clone();
    for (index, node) in nodes.iter().enumerate().skip(1) {
        if totals[index] >= least {
            weights[node.parent] -= totals[index];
        }
    }
    weights.into_iter().enumerate().filter(|&(index, _)| totals[index] >= least).collect()
}

/// Escapes the characters of a function's name that mean something to inferno, or that XML cannot hold.
fn frame_name(name: &str) -> String {
    let mut spelled = String::new();
    for character in name.chars() {
        match character {
            ';' | '[' | ' ' => spelled += &format!("\\x{:02x}", u32::from(character)),
            '\u{fffe}' | '\u{ffff}' => spelled.extend(character.escape_unicode()),
            _ if character.is_whitespace() => spelled.extend(character.escape_unicode()),
            _ => spelled.push(character),
        }
    }
    if spelled.is_empty() { "(unnamed)".into() } else { spelled }
}
