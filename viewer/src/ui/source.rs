//! The MLIR, which can be edited, and the WGSL beside it.

use std::sync::Arc;

use egui::text::LayoutJob;
use egui::{Align, Align2, Color32, FontId, Galley, Pos2, Rect, ScrollArea, Shape, Stroke, TextBuffer, TextEdit};
use egui::{TextFormat, Ui, pos2, vec2};

use super::rects::{columns, within};
use super::theme::Palette;
use crate::model::Model;
use crate::model::tokens::{Token, tokens};

const FONT: FontId = FontId::monospace(11.5);
const LINE: f32 = 16.0;
const NUMBERS: f32 = 34.0;
const WGSL_KEYWORDS: [&str; 14] = [
    "break",
    "case",
    "const",
    "continue",
    "continuing",
    "else",
    "fn",
    "if",
    "let",
    "loop",
    "return",
    "struct",
    "switch",
    "var",
];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Shown {
    #[default]
    Mlir,
    Wgsl,
    Both,
}

#[derive(Default)]
pub struct SourcePane {
    pub shown: Shown,
    /// The line that was last scrolled to, and in which document.
    revealed: Option<(u64, usize)>,
}

/// An error, with space for its message under its line.
struct Callout {
    line: usize,
    column: usize,
    message: Arc<Galley>,
}

impl SourcePane {
    pub fn show(&mut self, ui: &mut Ui, model: &mut Model) {
        ui.horizontal(|ui| {
            for (shown, name) in [(Shown::Mlir, "MLIR"), (Shown::Wgsl, "WGSL"), (Shown::Both, "Side by side")] {
                ui.selectable_value(&mut self.shown, shown, name);
            }
        });
        let (available_rect, _) = ui.allocate_exact_size(ui.available_size(), egui::Sense::hover());
        let halves = columns(available_rect, if self.shown == Shown::Both { &[1.0, 1.0] } else { &[1.0] });
        halves.iter().for_each(|&half| _ = ui.painter().rect_filled(half, 4, Palette::of(ui).paper));
        if self.shown != Shown::Wgsl {
            // Each document has its own scrolling and its own history to undo.
            within(ui, halves[0], |ui| ui.push_id(model.documents_opened(), |ui| self.mlir(ui, model)));
        }
        if self.shown != Shown::Mlir {
            within(ui, halves[halves.len() - 1], |ui| code(ui, "WGSL source", &mut model.wgsl(), None, &[], None));
        }
    }

    fn mlir(&mut self, ui: &mut Ui, model: &mut Model) {
        let (palette, lines) = (Palette::of(ui), model.list_displayed_lines());
        let callout = model.error().and_then(|error| {
            let ((line, column), width) = (error.location()?, ui.available_width() - NUMBERS - 24.0);
            let message = ui.painter().layout(error.message().into(), FontId::proportional(13.0), palette.fault, width);
            Some(Callout { line, column, message })
        });
        let tint = palette
            .blend_with_background(if model.followed().is_some() { palette.fault } else { palette.accent }, 0.16);
        let marked: Vec<_> = lines.iter().map(|&line| (line, tint)).collect();
        let requested = callout.as_ref().map(|callout| callout.line).or(lines.first().copied());
        let requested = requested.map(|line| (model.documents_opened(), line));
        let reveal = requested.filter(|_| requested != self.revealed && !ui.ctx().text_edit_focused());
        self.revealed = requested.or(self.revealed);
        code(
            ui,
            "MLIR source",
            &mut model.session.document.text,
            callout.as_ref(),
            &marked,
            reveal.map(|(_, line)| line),
        );
    }
}

fn code(
    ui: &mut Ui,
    name: &str,
    text: &mut dyn TextBuffer,
    callout: Option<&Callout>,
    marked: &[(usize, Color32)],
    reveal: Option<usize>,
) {
    let (palette, available_rect) = (Palette::of(ui), ui.available_rect_before_wrap());
    let mut layouter = |ui: &Ui, text: &dyn TextBuffer, _: f32| {
        let mut galley = ui.painter().layout_job(highlight(text.as_str(), palette));
        callout.into_iter().for_each(|callout| callout.reserve_space(Arc::make_mut(&mut galley)));
        galley
    };
    let (numbers, backdrop) = (ui.painter_at(available_rect), ui.painter_at(available_rect).add(Shape::Noop));
    within(ui, available_rect.with_min_x(available_rect.left() + NUMBERS).shrink2(vec2(0.0, 3.0)), |ui| {
        ScrollArea::both().id_salt(name).auto_shrink(false).animated(false).show(ui, |ui| {
            let editor = TextEdit::multiline(text).id_salt(name).code_editor().frame(egui::Frame::NONE);
            let output = editor.desired_width(0.0).min_size(ui.available_size()).layouter(&mut layouter).show(ui);
            output.response.response.accessible_name(name);
            let (galley, corner) = (output.galley, output.galley_pos);
            let band = |line: usize| {
                let row = galley.rows.get(line - 1).or(galley.rows.last())?.rect();
                Some(Rect::from_x_y_ranges(available_rect.x_range(), row.translate(corner.to_vec2()).y_range()))
            };
            let faulty = callout.and_then(|callout| {
                let band = band(callout.line)?;
                Some((
                    band.with_max_y(band.bottom() + callout.height()),
                    palette.blend_with_background(palette.fault, 0.13),
                ))
            });
            let bands = marked.iter().filter_map(|&(line, tint)| Some((band(line)?, tint))).chain(faulty);
            let bands = bands.filter(|(band, _)| band.intersects(available_rect));
            numbers.set(backdrop, Shape::Vec(bands.map(|(band, tint)| Shape::rect_filled(band, 0, tint)).collect()));
            for (line, band) in (1..=galley.rows.len()).filter_map(|line| Some((line, band(line)?))) {
                if available_rect.y_range().contains(band.top()) && band.top() + LINE <= available_rect.bottom() {
                    let (position, colour) = (
                        pos2(available_rect.left() + NUMBERS - 7.0, band.center().y),
                        palette.blend_with_background(palette.secondary_text, 0.75),
                    );
                    numbers.text(position, Align2::RIGHT_CENTER, line, FONT, colour);
                }
            }
            if let Some((callout, band)) = callout.and_then(|callout| Some((callout, band(callout.line)?))) {
                callout.paint(ui, &galley, corner, pos2(available_rect.left() + NUMBERS + 4.0, band.top() + LINE));
            }
            // What follows a line matters too, so one that is near the bottom is not yet in view.
            let comfortable = available_rect.top()..available_rect.top() + available_rect.height() * 0.7;
            if let Some(band) = reveal.and_then(band).filter(|band| !comfortable.contains(&band.top())) {
                let start = Rect::from_x_y_ranges(corner.x..=corner.x + 1.0, band.y_range());
                ui.scroll_to_rect(start, Some(Align::Center));
            }
        })
    });
}

impl Callout {
    fn height(&self) -> f32 {
        self.message.size().y.ceil() + 6.0
    }

    /// Moves the later lines down.
    fn reserve_space(&self, galley: &mut Galley) {
        galley.rows.iter_mut().skip(self.line).for_each(|row| row.pos.y += self.height());
        galley.rect.max.y += self.height();
        galley.mesh_bounds.max.y += self.height();
    }

    /// Underlines the error's location, and writes the message at `below`.
    fn paint(&self, ui: &Ui, galley: &Galley, corner: Pos2, below: Pos2) {
        let (fault, glyphs) =
            (Palette::of(ui).fault, galley.rows.get(self.line - 1).map_or(&[][..], |row| &row.glyphs));
        let mut word = glyphs.iter().skip(self.column - 1).take_while(|glyph| !glyph.chr.is_whitespace());
        if let Some(first) = word.next() {
            let (start, end) = (first.pos.x, word.last().unwrap_or(first).max_x());
            ui.painter().hline(corner.x + start..=corner.x + end, below.y - 2.0, Stroke::new(2.0, fault));
        }
        ui.painter().galley(below + vec2(0.0, 2.0), self.message.clone(), fault);
    }
}

fn highlight(text: &str, palette: &Palette) -> LayoutJob {
    let format = |color| TextFormat { font_id: FONT, color, line_height: Some(LINE), ..Default::default() };
    let mut job = LayoutJob::simple_format(String::new(), format(palette.ink));
    for (token, bytes) in tokens(text) {
        let word = &text[bytes];
        let colour = match token {
            Token::Comment => palette.secondary_text,
            Token::Text | Token::Number => palette.literal,
            Token::Attribute => palette.attribute,
            Token::Value => palette.good,
            Token::Word if word.contains('.') || WGSL_KEYWORDS.contains(&word) => palette.accent,
            Token::Word | Token::Blank | Token::Punctuation => palette.ink,
        };
        job.append(word, 0.0, format(colour));
    }
    job
}
