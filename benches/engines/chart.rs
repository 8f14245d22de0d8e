//! A bar chart of how many times faster native code is than the interpreter.

use std::fmt::Write;

use crate::suite::{Results, Rounded};
use crate::{games, scripts};

/// The height of a row, in pixels.
const ROW: usize = 20;
/// The width of the column of names, in pixels.
const LEFT: f64 = 200.0;
/// The length of a bar for each power of ten, in pixels.
const DECADE: f64 = 200.0;

/// Returns the chart as an SVG document.
pub fn draw(Results(rows): &Results) -> String {
    let shown = rows.iter().filter(|row| [scripts::TABLE, games::TABLE].contains(&row.table));
    let bars: Vec<_> =
        shown.filter_map(|row| Some((&row.name, row.ratio("interp", "jit")?))).collect();
    let height = ROW * (bars.len() + 3);
    let mut svg = format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"700\" height=\"{height}\" \
         font-family=\"sans-serif\" font-size=\"12\">\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n\
         <text x=\"{LEFT}\" y=\"18\">Speed of native code, as a multiple of the interpreter's (logarithmic)</text>\n"
    );
    for (index, (name, ratio)) in bars.into_iter().enumerate() {
        let (top, length) = (ROW * (index + 2), (ratio.log10() * DECADE).max(1.0));
        let (line, ratio) = (top + 12, Rounded(ratio));
        let _ = writeln!(
            svg,
            "<text x=\"{}\" y=\"{line}\" text-anchor=\"end\">{name}</text>\
             <rect x=\"{LEFT}\" y=\"{top}\" width=\"{length:.0}\" height=\"15\" fill=\"#3b75af\"/>\
             <text x=\"{:.0}\" y=\"{line}\">{ratio}</text>",
            LEFT - 6.0,
            LEFT + length + 6.0,
        );
    }
    svg + "</svg>\n"
}
