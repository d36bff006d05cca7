//! Draws loop maps as SVG. It contains only numbers and fixed strings, so nothing needs escaping.

use super::{LoopMap, UnitRow};

const COLUMN_COUNT: usize = 8;
const CELL_SIZE: [usize; 2] = [112, 58];
const MARGIN: usize = 12;
const TITLE_HEIGHT: usize = 44;
const TEXT_COLOUR: &str = "#1b1f27";
const SECONDARY_TEXT_COLOUR: &str = "#5c6470";
const INACTIVE_FILL: &str = "#eef0f3";

/// Red, green and blue of the colours that units cycle through. They are Paul Tol's light scheme, which is made
/// for labelled cells and for colour-blind readers.
pub const COLOURS: [[u8; 3]; 8] = [
    [0x77, 0xaa, 0xdd],
    [0xee, 0xdd, 0x88],
    [0x44, 0xbb, 0x99],
    [0xff, 0xaa, 0xbb],
    [0x99, 0xdd, 0xff],
    [0xee, 0x88, 0x66],
    [0xbb, 0xcc, 0x33],
    [0xaa, 0xaa, 0x00],
];

/// An SVG document with a cell for each unit of each loop: its physical id, its logical id and its iterations.
pub fn to_svg(maps: &[LoopMap]) -> String {
    let (mut body, mut top) = (String::new(), MARGIN);
    for map in maps {
        body += &format!(
            "<text x='{MARGIN}' y='{}' font-size='15' font-weight='bold'>{}</text>\n\
             <text x='{MARGIN}' y='{}' fill='{SECONDARY_TEXT_COLOUR}'>physical id → logical id, then the iterations</text>\n",
            top + 14,
            map.title(),
            top + 33
        );
        for (index, row) in map.rows.iter().enumerate() {
            body += &format_cell(
                row,
                MARGIN + index % COLUMN_COUNT * CELL_SIZE[0],
                top + TITLE_HEIGHT + index / COLUMN_COUNT * CELL_SIZE[1],
            );
        }
        top += TITLE_HEIGHT + map.rows.len().div_ceil(COLUMN_COUNT) * CELL_SIZE[1] + MARGIN;
    }
    let width = 2 * MARGIN + COLUMN_COUNT * CELL_SIZE[0];
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{width}' height='{top}' font-family='sans-serif' \
         font-size='12' fill='{TEXT_COLOUR}'>\n<rect width='100%' height='100%' fill='#ffffff'/>\n{body}</svg>\n"
    )
}

fn format_cell(row: &UnitRow, x: usize, y: usize) -> String {
    let (fill, text_colour, label) = match row.logical {
        Some(logical) => {
            let [red, green, blue] = COLOURS[logical as usize % COLOURS.len()];
            (format!("#{red:02x}{green:02x}{blue:02x}"), TEXT_COLOUR, format!("{} → {logical}", row.physical))
        }
        None => (INACTIVE_FILL.into(), SECONDARY_TEXT_COLOUR, format!("{} inactive", row.physical)),
    };
    let abbreviated = (0..=8).rev().map(|count| row.format_iterations(count)).find(|text| text.chars().count() <= 15);
    let ([width, height], tooltip) = (CELL_SIZE.map(|size| size - 4), row.format_iterations(usize::MAX));
    format!(
        "<g fill='{text_colour}' text-anchor='middle' transform='translate({x} {y})'><title>{tooltip}</title>\
         <rect width='{width}' height='{height}' rx='4' fill='{fill}'/>\
         <text x='{0}' y='22' font-size='14' font-weight='bold'>{label}</text><text x='{0}' y='42'>{1}</text></g>\n",
        width / 2,
        abbreviated.unwrap_or_default()
    )
}
