//! The buffers that the block accesses, by address space.

use egui::{Button, Label, RichText, Ui, Vec2, vec2};
use lanemap::check::{Element, Step, Usage};

use super::array::Array;
use super::cell::{Cell, abbreviate_number};
use super::draw_context::{DrawContext, HEADING, Pane, heading};
use super::lanes::route;
use super::layout::colour_of;
use super::rects::{columns, within};
use super::theme::{READ, READ_AND_WRITE, WRITE, hue};
use crate::model::Mode;
use crate::model::analysis::HARDWARE;
use crate::model::highlight::HoverTarget;
use crate::model::view_model::ViewModel;
use crate::model::words::join;

/// The space that a buffer needs. Those that get none are on further pages.
const MIN_BUFFER_SIZE: Vec2 = vec2(190.0, 130.0);
const TITLE: f32 = 15.0;

/// The elements of one buffer that the displayed steps access.
fn touched(view_model: &ViewModel, buffer: usize) -> impl Iterator<Item = (&Element, &Usage)> {
    view_model.footprint.elements.range(Element { buffer, index: 0 }..Element { buffer: buffer + 1, index: 0 })
}

/// The buffers that the displayed steps access. If there are none, all of them, unless lanes need the space.
pub fn buffers(view_model: &ViewModel) -> Vec<usize> {
    let all = view_model.trace().map_or(&[][..], |trace| &trace.buffers);
    let mut shown: Vec<usize> = (0..all.len()).filter(|&buffer| touched(view_model, buffer).next().is_some()).collect();
    if shown.is_empty() && view_model.cursor.mode == Mode::Steps && view_model.op().and_then(Step::offered).is_none() {
        shown.extend(0..all.len());
    }
    shown.sort_by_key(|&buffer| all[buffer].space);
    shown
}

pub fn show(ui: &mut Ui, draw_context: &mut DrawContext, buffers: &[usize]) {
    let view_model = draw_context.view_model;
    let key = match (view_model.cursor.mode, view_model.op()) {
        (Mode::Layout, _) => {
            "each element's last value, under the thread that touches it; a folded corner if several do".into()
        }
        (_, Some(_)) => format!("values after this op. Costs are for {HARDWARE}"),
        (_, None) => format!("values after this phase; r is read, w is written. Costs are for {HARDWARE}"),
    };
    let across = ((ui.available_width() / MIN_BUFFER_SIZE.x) as usize).clamp(1, buffers.len());
    let down =
        (((ui.available_height() - HEADING) / MIN_BUFFER_SIZE.y) as usize).clamp(1, buffers.len().div_ceil(across));
    let pages = buffers.len().div_ceil(across * down);
    *draw_context.memory_page %= pages;
    if pages > 1 {
        let next = Button::new(format!("page {} of {pages} ›", *draw_context.memory_page + 1)).small();
        let corner = ui.available_rect_before_wrap();
        let turned = within(ui, corner.with_min_x(corner.left() + 70.0), |ui| ui.add(next).clicked());
        *draw_context.memory_page = (*draw_context.memory_page + usize::from(turned)) % pages;
    }
    if !view_model.shows_bad_access() {
        heading(ui, "Memory", &key);
    }
    let Some((trace, page)) = view_model.trace().zip(buffers.chunks(across * down).nth(*draw_context.memory_page))
    else {
        return;
    };
    let share = |&buffer: &usize| match trace.buffers[buffer].shape[..] {
        [_, .., columns] => columns.clamp(12, 40) as f32,
        _ => 12.0,
    };
    let (available_rect, height) = (ui.available_rect_before_wrap(), (ui.available_height() + 8.0) / down as f32);
    for (index, row) in page.chunks(across).enumerate() {
        let top = (available_rect.top() + index as f32 * height).round();
        let rects = columns(
            available_rect.with_min_y(top).with_max_y(top + height - 8.0),
            &row.iter().map(share).collect::<Vec<_>>(),
        );
        rects
            .into_iter()
            .zip(row)
            .for_each(|(rect, &buffer)| within(ui, rect, |ui| show_buffer(ui, draw_context, buffer)));
    }
}

fn show_buffer(ui: &mut Ui, draw_context: &mut DrawContext, buffer: usize) {
    let (view_model, highlight) = (draw_context.view_model, draw_context.highlight);
    let Some(traced) = view_model.trace().map(|trace| &trace.buffers[buffer]) else { return };
    let title = format!("{} {} {}x{}", traced.name, traced.space, join(&traced.shape, "x"), traced.element_type());
    let marked = view_model.sightings().filter_map(|seen| Some(seen.access?.0));
    let lit = highlight
        .elements
        .iter()
        .flatten()
        .copied()
        .filter(|_| !matches!(highlight.hover_target, Some(HoverTarget::Element(_))));
    let mut requested = marked.chain(lit).chain(touched(view_model, buffer).map(|(&element, _)| element));
    let reveal = requested.find(|element| element.buffer == buffer).map(|element| element.index);
    let (name, now) = (&|_, index: u64| index.to_string(), view_model.step_range().end.saturating_sub(1));
    let widths = if traced.shape.iter().product::<u64>() <= 1024 { 9.0..=44.0 } else { 24.0..=44.0 };
    let array = Array { pane: Pane::Buffer(buffer), shape: &traced.shape, name, period: None, widths, reveal };
    let cells = |ui: &mut Ui| {
        array.show(ui, draw_context, |index, width| {
            let element = Element { buffer, index };
            let text = traced.value(index, now).map(|value| abbreviate_number(value, width)).unwrap_or_default();
            let used = view_model.footprint.elements.get(&element).map(|usage| cell(view_model, element, usage));
            (
                HoverTarget::Element(element),
                Cell { text, emphasis: highlight.element(element), ..used.unwrap_or_default() },
            )
        })
    };
    // The arrows of a finding come from above, so the title then goes below.
    let available_rect = ui.available_rect_before_wrap();
    let top = match view_model.shows_bad_access() {
        true => within(ui, available_rect.with_max_y(available_rect.bottom() - TITLE - 6.0), cells) + 6.0,
        false => {
            within(ui, available_rect.with_min_y(available_rect.top() + TITLE), cells);
            available_rect.top()
        }
    };
    within(ui, available_rect.with_min_y(top), |ui| ui.add(Label::new(RichText::new(title).monospace()).truncate()));
}

fn cell(view_model: &ViewModel, element: Element, usage: &Usage) -> Cell {
    let Some(&thread) = usage.writers.first().or(usage.readers.first()) else { return Cell::default() };
    let (verb, colour) = match (usage.readers.is_empty(), usage.writers.is_empty()) {
        (true, _) => ("w", WRITE),
        (_, true) => ("r", READ),
        _ => ("rw", READ_AND_WRITE),
    };
    let access = view_model.op().and_then(|step| step.accesses_of(thread).iter().find(|made| made.element == element));
    let (above, colour) = match (view_model.cursor.mode, access) {
        (Mode::Layout, _) => (format!("t{thread}"), hue(colour_of(view_model, thread))),
        (_, Some(access)) => (format!("t{thread}"), hue(route(view_model, access).unwrap_or_default().1)),
        (_, None) => (verb.into(), colour),
    };
    Cell { colour: Some(colour), above, is_shared: usage.threads().nth(1).is_some(), ..Cell::default() }
}
