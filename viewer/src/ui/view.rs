//! Lays out the picture's panes, and stores their cameras.

use std::collections::HashMap;
use std::sync::Arc;

use egui::{Label, Rect, RichText, Ui};
use lanemap::mapping::{Topology, Unit};

use super::draw_context::{DrawContext, Pane};
use super::grid_view::Camera;
use super::rects::{columns, rows, within};
use super::theme::Palette;
use super::{lanes, layout, memory};
use crate::model::Mode;
use crate::model::highlight::{Highlight, HoverTarget};
use crate::model::view_model::ViewModel;

/// The space between lanes and memory for the labels of a finding's arrows.
const ARROW_LABEL_WIDTH: f32 = 56.0;
const CAPTION: f32 = 36.0;

/// The cameras and the pointer state of the panes.
#[derive(Clone, Default)]
pub struct View {
    cameras: HashMap<Pane, Camera>,
    memory_page: usize,
    hovered: Option<HoverTarget>,
    pub held: Option<HoverTarget>,
    /// Whether hints on how to use the viewer are left out.
    is_exported: bool,
    /// The cached highlight, and the view model that it was computed for.
    lit: Option<(ViewModel, Arc<Highlight>)>,
}

impl View {
    /// The same view, with no pointer in it.
    pub fn for_export(&self) -> Self {
        Self { hovered: None, is_exported: true, ..self.clone() }
    }

    fn highlight(&mut self, view_model: &ViewModel) -> Arc<Highlight> {
        let is_same =
            |old: &ViewModel| Arc::ptr_eq(&old.analysis, &view_model.analysis) && old.cursor == view_model.cursor;
        let hover_target = self.hovered.or(self.held).filter(|&hover_target| view_model.has(hover_target));
        self.lit.take_if(|(old, highlight)| !is_same(old) || highlight.hover_target != hover_target);
        self.lit.get_or_insert_with(|| (view_model.clone(), Highlight::new(view_model, hover_target).into())).1.clone()
    }

    /// Fills `ui` with the picture, and returns the block that was clicked.
    pub fn show(&mut self, ui: &mut Ui, view_model: &ViewModel) -> Option<[u32; 3]> {
        let (highlight, palette) = (self.highlight(view_model), Palette::of(ui));
        let colour = if view_model.sightings().next().is_some() { palette.fault } else { palette.ink };
        ui.add(Label::new(RichText::new(view_model.headline()).heading().color(colour)).truncate());
        ui.add_space(2.0);
        let available_rect = ui.available_rect_before_wrap();
        let (panes, caption) = available_rect.split_top_bottom_at_y(available_rect.bottom() - CAPTION);
        let mut draw_context =
            DrawContext::new(view_model, &highlight, palette, &mut self.cameras, &mut self.memory_page);
        arrange(ui, &mut draw_context, panes.with_max_y(panes.bottom() - 10.0));
        draw_context.connect_finding(ui);
        let DrawContext { hovered, clicked, .. } = draw_context;
        let hint = || (!self.is_exported).then(|| RichText::new(view_model.hint()).weak());
        if let Some(words) = view_model.caption(&highlight).map(RichText::new).or_else(hint) {
            within(ui, caption, |ui| ui.label(words));
        }
        if std::mem::replace(&mut self.hovered, hovered) != hovered {
            ui.ctx().request_repaint();
        }
        match clicked? {
            HoverTarget::Block(block) => return Some(view_model.topology.block_id(block)),
            hover_target => self.held = Some(hover_target).filter(|_| self.held != clicked),
        }
        None
    }
}

fn arrange(ui: &mut Ui, draw_context: &mut DrawContext, available_rect: Rect) {
    let buffers = memory::buffers(draw_context.view_model);
    let rest = match draw_context.view_model.cursor.mode {
        Mode::Layout => arrange_layout(ui, draw_context, available_rect, !buffers.is_empty()),
        Mode::Steps => {
            let needed = lanes::height(draw_context.view_model, available_rect.size()) / available_rect.height();
            let (upper, lower) = rows(available_rect, if buffers.is_empty() { 1.0 } else { needed.min(0.6) });
            within(ui, upper, |ui| lanes::show(ui, draw_context));
            draw_context.arrow_label_start = lower.top();
            lower.with_min_y(
                lower.top() + if draw_context.view_model.shows_bad_access() { ARROW_LABEL_WIDTH } else { 0.0 },
            )
        }
    };
    if !buffers.is_empty() {
        within(ui, rest, |ui| memory::show(ui, draw_context, &buffers));
    }
}

/// Draws the grid, the threads and the iterations, and returns the space that is left for memory.
fn arrange_layout(ui: &mut Ui, draw_context: &mut DrawContext, available_rect: Rect, has_memory: bool) -> Rect {
    let (topology, unit) =
        (draw_context.view_model.topology, draw_context.view_model.chosen_loop().map(|chosen| chosen.map.unit));
    // A large block needs the whole height, so memory goes under the iterations.
    let is_tall = topology.warps() > Topology::WARPGROUP;
    let grid: f32 = if topology.blocks() == 1 { 0.55 } else { 1.6 };
    let shares = match unit {
        None if !is_tall || !has_memory => &[grid, 6.0][..],
        Some(Unit::Block) if !is_tall => &[grid.max(2.2), 2.2, 2.4],
        _ => &[grid, if is_tall { 4.4 } else { 3.8 }, 2.9],
    };
    let (upper, mut rest) = rows(available_rect, if has_memory && !is_tall { 0.54 } else { 1.0 });
    let mut panes = columns(upper, shares);
    if has_memory && is_tall {
        (panes[2], rest) = rows(panes[2], if unit.is_some() { 0.42 } else { 0.0 });
    }
    for (rect, pane) in panes.into_iter().zip([layout::grid, layout::threads, layout::iterations]) {
        within(ui, rect, |ui| pane(ui, draw_context));
    }
    rest
}
