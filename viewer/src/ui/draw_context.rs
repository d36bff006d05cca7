//! The context that panes are drawn in. It collects pointer events, and connects the cells of a finding with arrows.

use std::collections::HashMap;

use egui::{FontId, Label, Rect, RichText, Stroke, StrokeKind, Ui, vec2};

use super::arrows;
use super::cell::{Cell, MIN_LABELLED_WIDTH};
use super::grid_view::{Camera, Canvas};
use super::theme::{MARKED, Palette};
use crate::model::highlight::{Highlight, HoverTarget};
use crate::model::view_model::ViewModel;

/// The height that [`heading`] takes.
pub const HEADING: f32 = 40.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pane {
    Grid,
    Threads,
    Iterations(usize),
    Lanes,
    Buffer(usize),
}

/// What the panes share while they are drawn.
pub struct DrawContext<'a> {
    pub view_model: &'a ViewModel,
    pub highlight: &'a Highlight,
    pub palette: &'static Palette,
    pub memory_page: &'a mut usize,
    cameras: &'a mut HashMap<Pane, Camera>,
    pub hovered: Option<HoverTarget>,
    pub clicked: Option<HoverTarget>,
    /// Where the cells of the followed finding have been drawn.
    marked: Vec<(HoverTarget, Rect)>,
    /// Where the space for the labels of that finding's arrows starts.
    pub arrow_label_start: f32,
}

/// A pane's name, and how to read it.
pub fn heading(ui: &mut Ui, title: &str, key: &str) {
    ui.spacing_mut().item_spacing.y = 1.0;
    ui.add(Label::new(RichText::new(title).size(14.0)).truncate());
    ui.label(RichText::new(key).small().weak());
    ui.add_space(3.0);
}

impl<'a> DrawContext<'a> {
    pub fn new(
        view_model: &'a ViewModel,
        highlight: &'a Highlight,
        palette: &'static Palette,
        cameras: &'a mut HashMap<Pane, Camera>,
        memory_page: &'a mut usize,
    ) -> Self {
        let (hovered, clicked, marked) = (None, None, Vec::new());
        Self { view_model, highlight, palette, memory_page, cameras, hovered, clicked, marked, arrow_label_start: 0.0 }
    }

    pub fn camera(&mut self, pane: Pane) -> &mut Camera {
        self.cameras.entry(pane).or_default()
    }

    /// Paints the cell of a hover target, and names it for assistive tools.
    pub fn put(&mut self, ui: &Ui, canvas: &Canvas, rect: Rect, hover_target: HoverTarget, cell: Cell) {
        self.paint(canvas, rect, hover_target, cell);
        if rect.width() >= MIN_LABELLED_WIDTH {
            canvas.name(ui, rect, hover_target, || self.view_model.label(hover_target));
        }
    }

    /// Paints a cell of a hover target, and notes whether it is pointed at.
    pub fn paint(&mut self, canvas: &Canvas, rect: Rect, hover_target: HoverTarget, mut cell: Cell) {
        if self.view_model.marks(hover_target) {
            cell.outline = Some(self.palette.fault);
            cell.colour = cell.colour.map(|_| MARKED);
            self.marked.extend(canvas.view().contains(rect.center()).then_some((hover_target, rect)));
        } else if self.highlight.hover_target.is_none() && self.view_model.shows_bad_access() {
            cell.colour = None;
        }
        cell.paint(&canvas.painter, rect, self.palette);
        if canvas.pointer.is_some_and(|pointer| rect.contains(pointer)) {
            self.hovered = Some(hover_target);
            self.clicked = canvas.response.clicked().then_some(hover_target);
        }
    }

    /// Draws each access of the followed finding as an arrow between its thread and its element.
    pub fn connect_finding(&self, ui: &Ui) {
        let Some(trace) = self.view_model.trace() else { return };
        let (painter, fault) = (ui.painter(), self.palette.fault);
        let drawn =
            |hover_target| self.marked.iter().find(|(marked, _)| *marked == hover_target).map(|&(_, rect)| rect);
        for (seen, (along, depth)) in self.view_model.sightings().zip([(0.35, 10.0), (0.65, 36.0)]) {
            let Some((element, is_write)) = seen.access else { continue };
            let Some((thread, element)) =
                drawn(HoverTarget::Thread(seen.thread)).zip(drawn(HoverTarget::Element(element)))
            else {
                continue;
            };
            let (start, end) = (thread.center_bottom(), element.lerp_inside(vec2(along, 0.0)));
            let [from, to] = if is_write { [start, end] } else { [end, start] };
            painter.line_segment([from.lerp(to, 0.02), from.lerp(to, 0.98)], Stroke::new(5.0, self.palette.paper));
            arrows::arrow(painter, from, to, Stroke::new(2.0, fault));
            let verb = if is_write { "writes" } else { "reads" };
            let words = format!("thread {} {verb}, line {}", seen.thread, trace.steps[seen.step].line);
            let galley = painter.layout_no_wrap(words, FontId::proportional(13.0), fault);
            let on_arrow = start.lerp(end, (self.arrow_label_start + depth - start.y) / (end.y - start.y));
            let size = galley.size() + vec2(14.0, 6.0);
            let pill = Rect::from_center_size(ui.max_rect().shrink2(size / 2.0).clamp(on_arrow), size);
            painter.rect(pill, 9, self.palette.paper, Stroke::new(1.0, fault), StrokeKind::Inside);
            painter.galley(pill.min + vec2(7.0, 3.0), galley, fault);
        }
    }
}
