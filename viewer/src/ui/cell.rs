//! Paints one cell.

use egui::{Align2, Color32, FontId, Painter, Pos2, Rect, Stroke, StrokeKind, pos2};
use lanemap::check::Number;
use lanemap::mapping::Seat;

use super::theme::{CELL_TEXT_COLOUR, Palette, hue};
use crate::model::highlight::Emphasis;

/// The width of a character of the monospace font, over its size.
const ADVANCE: f32 = 0.61;
/// A cell that is narrower has no text, and no name for assistive tools either.
pub const MIN_LABELLED_WIDTH: f32 = 15.0;
const MIN_FONT_SIZE: f32 = 8.0;
const MAX_FONT_SIZE: f32 = 22.0;

#[derive(Default)]
pub struct Cell {
    /// `None` is a cell that takes no part.
    pub colour: Option<Color32>,
    /// The lines above and below are left out where there is no space.
    pub above: String,
    pub text: String,
    pub below: String,
    pub emphasis: Emphasis,
    pub outline: Option<Color32>,
    /// Only its edge has the colour.
    pub is_hollow: bool,
    /// Several threads access it, which a folded corner shows.
    pub is_shared: bool,
}

pub fn small_text(painter: &Painter, position: Pos2, anchor: Align2, text: String, colour: Color32) -> Rect {
    painter.text(position, anchor, text, FontId::monospace(10.0), colour)
}

/// A value in few enough characters for a cell of this width. The caption has it in full.
pub fn abbreviate_number(number: Number, width: f32) -> String {
    let (max_characters, full) = (((width - 4.0) / (ADVANCE * MIN_FONT_SIZE)) as usize, number.to_string());
    let value = match number {
        _ if max_characters < 2 => return String::new(),
        _ if full.len() <= max_characters => return full,
        Number::Bool(value) => return if value { "T" } else { "F" }.into(),
        Number::Int(value) => value as f64,
        Number::Single(value) => value.into(),
        Number::Double(value) => value,
    };
    let fixed = (0..4).rev().map(|digits| format!("{value:.digits$}")).filter(|_| value.abs() >= 0.1);
    let scientific = (0..3).rev().map(|digits| format!("{value:.digits$e}"));
    fixed.chain(scientific).find(|text| text.len() <= max_characters).unwrap_or("…".into())
}

impl Cell {
    /// The logical id, in a hollow cell if no iteration is left for the unit, or a dash if it is inactive.
    pub fn of_seat(seat: &Seat, colour: impl FnOnce(u64) -> u64) -> Self {
        Self {
            colour: seat.logical.map(|logical| hue(colour(logical))),
            text: seat.logical.map_or("–".into(), |logical| logical.to_string()),
            is_hollow: seat.is_idle(),
            ..Self::default()
        }
    }

    pub fn paint(self, painter: &Painter, slot: Rect, palette: &Palette) {
        let rect = slot.shrink(if slot.width() < 16.0 { 0.5 } else { 1.0 });
        let radius = if slot.width() < 16.0 { 0.0 } else { (slot.width() / 9.0).min(6.0) };
        let (fill, ink) = match (self.colour, self.emphasis) {
            (colour, Emphasis::Dim) => (
                palette.blend_with_background(colour.unwrap_or(palette.inactive), 0.3),
                palette.blend_with_background(palette.ink, 0.45),
            ),
            (Some(colour), _) => (colour, CELL_TEXT_COLOUR),
            (None, _) => (palette.inactive, palette.secondary_text),
        };
        let ink = if self.is_hollow && self.emphasis != Emphasis::Dim { palette.secondary_text } else { ink };
        match self.is_hollow {
            true => painter.rect_stroke(rect, radius, Stroke::new(1.5, fill), StrokeKind::Inside),
            false => painter.rect_filled(rect, radius, fill),
        };
        if self.is_shared && slot.width() >= 10.0 {
            let (corner, side) = (rect.right_bottom() - egui::Vec2::splat(1.5), (rect.height() / 4.0).clamp(3.0, 7.0));
            let fold = vec![corner, pos2(corner.x - side, corner.y), pos2(corner.x, corner.y - side)];
            painter.add(egui::Shape::convex_polygon(fold, ink, Stroke::NONE));
        }
        let outline = match self.emphasis {
            Emphasis::Highlighted => Some((2.0, palette.ink)),
            Emphasis::Related => Some((1.0, palette.ink)),
            _ => None,
        };
        if let Some((width, colour)) = self.outline.map(|colour| (2.5f32, colour)).or(outline) {
            painter.rect_stroke(rect, radius, Stroke::new(width.min(slot.width() / 8.0), colour), StrokeKind::Middle);
        }
        if slot.width() >= MIN_LABELLED_WIDTH {
            self.write(painter, rect, ink);
        }
    }

    fn write(self, painter: &Painter, mut rect: Rect, ink: Color32) {
        let fitting = |text: &str| (rect.width() - 2.0) / (ADVANCE * text.chars().count() as f32);
        let small = (rect.height() / 4.5).clamp(9.0, 12.0);
        let sizes = [&self.above, &self.below].map(|text| fitting(text).min(small).floor());
        let main = fitting(&self.text).min((rect.size().min_elem() * 0.42).clamp(10.0, MAX_FONT_SIZE));
        for (text, size, is_above) in [(self.above, sizes[0], true), (self.below, sizes[1], false)] {
            if text.is_empty() || size < MIN_FONT_SIZE || rect.height() < 2.0 * small + 4.0 {
                continue;
            }
            let (line, rest) = match is_above {
                true => rect.split_top_bottom_at_y(rect.top() + small * 1.3),
                false => {
                    let (rest, line) = rect.split_top_bottom_at_y(rect.bottom() - small * 1.3);
                    (line, rest)
                }
            };
            painter.text(line.center(), Align2::CENTER_CENTER, text, FontId::monospace(size), ink.gamma_multiply(0.8));
            rect = rest;
        }
        let size = main.min(rect.height()).floor();
        if size >= MIN_FONT_SIZE && !self.text.is_empty() {
            painter.text(rect.center(), Align2::CENTER_CENTER, self.text, FontId::monospace(size), ink);
        }
    }
}
