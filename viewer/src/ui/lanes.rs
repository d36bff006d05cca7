//! The lanes of each warp at one point of the run: which are active, their values, and what passes between them.

use std::ops::RangeInclusive;

use egui::{Align2, Color32, FontId, Stroke, StrokeKind, Ui, Vec2, pos2, vec2};
use lanemap::check::{AddressSpace, Event, Source, Step, TracedAccess};

use super::arrows::{cross, flow, flow_into};
use super::cell::{Cell, abbreviate_number};
use super::draw_context::{DrawContext, HEADING, Pane, heading};
use super::grid_view::{Canvas, GridView, HEADER};
use super::theme::{CELL_TEXT_COLOUR, hue};
use crate::model::analysis::HARDWARE;
use crate::model::highlight::{Emphasis, HoverTarget};
use crate::model::view_model::ViewModel;
use crate::model::words;

/// The space for a warp's title, and for the arrows of an exchange.
const TITLE: f32 = 22.0;
const ARROWS: RangeInclusive<f32> = 34.0..=110.0;

/// An exchange has two rows for each warp: before and after.
fn create_grid_view(view_model: &ViewModel, available_size: Vec2) -> GridView {
    let (topology, is_exchange) = (view_model.topology, view_model.op().and_then(Step::offered).is_some());
    let (columns, warps) = (topology.subgroup_size.min(topology.threads()), topology.warps());
    let width = ((available_size.x - 2.0) / columns as f32).floor().clamp(12.0, 36.0);
    let (band, aspect) = if is_exchange { (2, 1.3) } else { (1, 1.6) };
    let spare = (available_size.y - HEADER - 4.0) / warps as f32 - TITLE - 2.0 * (width * aspect).round();
    GridView {
        columns: columns.into(),
        rows: band * u64::from(warps),
        band,
        lead: TITLE,
        row_gap: spare.floor().clamp(*ARROWS.start(), *ARROWS.end()),
        aspect,
        gutter: 0.0,
        widths: width..=width,
    }
}

/// The height that would show every warp.
pub fn height(view_model: &ViewModel, available_size: Vec2) -> f32 {
    HEADING + create_grid_view(view_model, available_size).height()
}

/// The bank or the sector that an access goes to, and the number of a colour for it.
pub fn route(view_model: &ViewModel, access: &TracedAccess) -> Option<(String, u64)> {
    let (name, number) = match view_model.trace()?.buffers[access.element.buffer].space {
        AddressSpace::Global => ('s', HARDWARE.sector(access.byte)),
        AddressSpace::Workgroup => ('b', HARDWARE.bank(access.byte)),
        AddressSpace::Private => return None,
    };
    // Strides are mostly powers of two, and should not come round to the same colour.
    Some((format!("{name}{number}"), number + number / 8))
}

fn key(view_model: &ViewModel) -> String {
    let Some(step) = view_model.op() else { return "thread ids; grey lanes run no op in this phase".into() };
    let space =
        view_model.trace().zip(step.accesses.first()).map(|(trace, made)| trace.buffers[made.element.buffer].space);
    match (&step.event, space) {
        _ if view_model.shows_bad_access() => "thread id, over its value; the threads of the finding are marked".into(),
        (Event::Shuffle { .. }, _) => {
            "what each lane offers, and below what it receives; × marks an invalid lane, which keeps its own".into()
        }
        (Event::Reduction { combiner, .. }, _) => {
            format!("what each lane brings, and below it the result of {combiner} over its cluster")
        }
        (Event::Barrier, _) => "thread ids; the coloured ones wait here".into(),
        (_, Some(AddressSpace::Global)) => {
            "thread id, value and sector; a colour for each sector; grey lanes are inactive".into()
        }
        (_, Some(AddressSpace::Workgroup)) => {
            "thread id, value and bank; a colour for each bank; grey lanes are inactive".into()
        }
        _ if step.values.is_empty() => "thread ids; grey lanes are inactive".into(),
        _ => "thread id, over its value; grey lanes are inactive".into(),
    }
}

pub fn show(ui: &mut Ui, draw_context: &mut DrawContext) {
    let (view_model, step) = (draw_context.view_model, draw_context.view_model.op());
    let topology = view_model.topology;
    let of_block = format!(" of block ({})", words::join(view_model.block, ", "));
    heading(ui, &format!("Lanes{}", if topology.blocks() > 1 { &of_block } else { "" }), &key(view_model));
    let grid_view = create_grid_view(view_model, ui.available_size());
    let band = grid_view.band;
    let first = view_model.sightings().map(|seen| seen.thread).next().or(view_model.footprint.threads.first().copied());
    let reveal = first.map(|thread| topology.place(thread)).map(|ids| [u64::from(ids.warp) * band, ids.lane.into()]);
    let canvas = grid_view.show(ui, draw_context.camera(Pane::Lanes), reveal);
    canvas.label_columns(ui, |lane| lane.to_string());
    let warps = canvas.rows.start / band..canvas.rows.end.div_ceil(band);
    for warp in warps.map(|warp| warp as u32) {
        title(ui, draw_context, &canvas, warp, u64::from(warp) * band);
        step.filter(|_| band == 2).into_iter().for_each(|step| exchange(draw_context, &canvas, step, warp));
    }
    for (row, lane) in canvas.cells() {
        let Some(thread) = topology.thread_at((row / band) as u32, lane as u32) else { continue };
        let (rect, is_result) = (canvas.rect(row, lane), row % band == band - 1);
        let cell = Cell {
            emphasis: draw_context.highlight.thread(thread),
            ..cell(draw_context, thread, is_result, canvas.cell.x)
        };
        match is_result {
            true => draw_context.put(ui, &canvas, rect, HoverTarget::Thread(thread), cell),
            false => draw_context.paint(&canvas, rect, HoverTarget::Thread(thread), cell),
        }
    }
}

fn title(ui: &Ui, draw_context: &DrawContext, canvas: &Canvas, warp: u32, row: u64) {
    let position = pos2(canvas.view().left() + 1.0, canvas.rect(row, 0).top() - 2.0);
    let write = |position, text, colour| {
        canvas.painter.text(position, Align2::LEFT_BOTTOM, text, FontId::proportional(13.0), colour)
    };
    let name = write(position, format!("warp {warp}"), draw_context.palette.secondary_text);
    if let Some(&traffic) =
        draw_context.view_model.footprint.traffic.get(&warp).filter(|_| !draw_context.view_model.shows_bad_access())
    {
        let is_wasteful = traffic.global.is_wasteful() || traffic.workgroup.is_wasteful();
        let colour = if is_wasteful { draw_context.palette.fault } else { draw_context.palette.good };
        let rect = write(name.right_bottom() + vec2(10.0, 0.0), words::traffic(traffic), colour);
        canvas.name(ui, rect, warp, || format!("warp {warp}: {}", words::traffic(traffic)));
    }
}

/// A value keeps its colour as it moves, and a cluster has one colour.
fn exchange_colour(step: &Step, thread: u32, index: usize) -> Color32 {
    let Event::Reduction { leaders, .. } = &step.event else { return hue(thread.into()) };
    let is_earlier_leader = |(leader, thread): &(&u32, &u32)| leader == thread && **leader < leaders[index];
    hue(leaders.iter().zip(&step.threads).filter(is_earlier_leader).count() as u64)
}

fn cell(draw_context: &DrawContext, thread: u32, is_result: bool, width: f32) -> Cell {
    let view_model = draw_context.view_model;
    let id = Cell { text: thread.to_string(), ..Cell::default() };
    let Some(step) = view_model.op() else {
        return Cell { colour: view_model.footprint.threads.contains(&thread).then_some(hue(0)), ..id };
    };
    let Some(index) = step.position(thread) else {
        return if step.values.is_empty() { id } else { Cell { above: id.text, text: "–".into(), ..id } };
    };
    let values = step.offered().filter(|_| !is_result).unwrap_or(&step.values);
    let cell = match values.get(index) {
        Some(&value) => Cell { above: id.text, text: abbreviate_number(value, width), ..id },
        None => id,
    };
    match &step.event {
        Event::Shuffle { sources, .. } if is_result => match sources[index] {
            Source::Thread(source) => Cell { colour: Some(exchange_colour(step, source, index)), ..cell },
            Source::Inactive(_) => Cell { outline: Some(draw_context.palette.fault), text: "?".into(), ..cell },
            Source::Invalid => cell,
        },
        Event::Shuffle { .. } | Event::Reduction { .. } => {
            Cell { colour: Some(exchange_colour(step, thread, index)), ..cell }
        }
        Event::None | Event::Barrier => {
            let (below, colour) = step
                .accesses_of(thread)
                .first()
                .filter(|_| !view_model.shows_bad_access())
                .and_then(|made| route(view_model, made))
                .unwrap_or_default();
            Cell { colour: Some(hue(colour)), below, ..cell }
        }
    }
}

/// Draws what passes between the two rows of a warp.
fn exchange(draw_context: &DrawContext, canvas: &Canvas, step: &Step, warp: u32) {
    let (topology, palette, painter) = (draw_context.view_model.topology, draw_context.palette, &canvas.painter);
    let rect = |thread, row| canvas.rect(u64::from(warp) * 2 + row, topology.place(thread).lane.into());
    let (out_of, into) = (|thread| rect(thread, 0).center_bottom(), |thread| rect(thread, 1).center_top());
    let stroke = |ends: [u32; 2], colour: Color32| match ends.map(|thread| draw_context.highlight.thread(thread)) {
        [Emphasis::Plain, _] => Stroke::new(1.3, colour.lerp_to_gamma(palette.ink, 0.25)),
        [Emphasis::Highlighted, _] | [_, Emphasis::Highlighted] => Stroke::new(2.0, palette.ink),
        _ => Stroke::new(1.0, palette.blend_with_background(colour, 0.35)),
    };
    let lanes = || step.threads.iter().copied().enumerate().filter(|&(_, thread)| topology.place(thread).warp == warp);
    match &step.event {
        Event::Shuffle { sources, .. } => lanes().for_each(|(index, thread)| match sources[index] {
            Source::Thread(source) => flow_into(
                painter,
                out_of(source),
                into(thread),
                stroke([source, thread], exchange_colour(step, source, index)),
            ),
            Source::Inactive(source) => {
                flow_into(painter, out_of(source), into(thread), Stroke::new(1.3, palette.fault))
            }
            Source::Invalid => cross(painter, into(thread) - vec2(0.0, 8.0), Stroke::new(1.8, palette.fault)),
        }),
        Event::Reduction { combiner, leaders, .. } => {
            for (first, leader) in lanes().filter(|&(index, thread)| leaders[index] == thread) {
                let members: Vec<u32> =
                    lanes().filter(|&(index, _)| leaders[index] == leader).map(|(_, own)| own).collect();
                let (colour, last) = (exchange_colour(step, leader, first), members[members.len() - 1]);
                let name = painter.layout_no_wrap((*combiner).into(), FontId::monospace(10.0), CELL_TEXT_COLOUR);
                let is_roomy =
                    name.size().x + 10.0 < canvas.cell.x * members.len() as f32 && last - leader < members.len() as u32;
                let size = if is_roomy { name.size() + vec2(10.0, 2.0) } else { vec2(8.0, 8.0) };
                let node = egui::Rect::from_center_size(out_of(leader).lerp(into(last), 0.5), size);
                for &thread in &members {
                    painter.add(flow(out_of(thread), node.center_top(), stroke([thread; 2], colour)));
                    flow_into(painter, node.center_bottom(), into(thread), stroke([thread; 2], colour));
                }
                painter.rect(node, 7, colour, Stroke::NONE, StrokeKind::Inside);
                if is_roomy {
                    painter.galley(node.center() - name.size() / 2.0, name, palette.ink);
                }
            }
        }
        Event::None | Event::Barrier => {}
    }
}
