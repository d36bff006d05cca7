//! The three panes of a layout: the grid, the block's threads, and the loop's iterations.

use egui::epaint::TextShape;
use egui::{Color32, FontId, Stroke, Ui, pos2};
use lanemap::mapping::{Seat, Topology, Unit};

use super::array::{Array, choose_wrapping};
use super::cell::Cell;
use super::draw_context::{DrawContext, Pane, heading};
use super::grid_view::{Canvas, DIGIT, GridView};
use super::theme::hue;
use crate::model::analysis::Loop;
use crate::model::highlight::HoverTarget;
use crate::model::view_model::ViewModel;
use crate::model::words::{count, join};

/// The space for the brackets that mark warpgroups.
const BRACKETS: f32 = 20.0;

/// The sizes along x, y and z, less any 1s at the end.
fn used_axes(sizes: &[u32; 3]) -> &[u32] {
    &sizes[..=sizes.iter().rposition(|&size| size > 1).unwrap_or(0)]
}

/// Whether a thread has its warp's colour. Where many threads each have an id, that shows more than their own would.
fn is_coloured_by_warp(view_model: &ViewModel) -> bool {
    view_model.chosen_loop().is_none_or(|chosen| match chosen.map.unit {
        Unit::Block | Unit::GridThread => true,
        Unit::Thread => chosen.assignment.active_units > view_model.topology.subgroup_size.into(),
        _ => false,
    })
}

/// The number of the colour of a thread, and of all that it touches.
pub fn colour_of(view_model: &ViewModel, thread: u32) -> u64 {
    let seat = view_model.chosen_loop().and_then(|chosen| chosen.seats.get(thread as usize));
    seat.and_then(|seat| seat.logical)
        .filter(|_| !is_coloured_by_warp(view_model))
        .unwrap_or(view_model.topology.place(thread).warp.into())
}

/// The colour of an active unit of a loop, and of its iterations.
pub fn unit_colour(view_model: &ViewModel, chosen: &Loop, physical: u64, logical: u64) -> Color32 {
    let warp = || view_model.topology.place(chosen.assignment.start_of(physical).1).warp.into();
    hue(if chosen.map.unit != Unit::Block && is_coloured_by_warp(view_model) { warp() } else { logical })
}

pub fn grid(ui: &mut Ui, draw_context: &mut DrawContext) {
    let (view_model, highlight, palette) = (draw_context.view_model, draw_context.highlight, draw_context.palette);
    let (topology, mapped) = (view_model.topology, view_model.block_loop());
    let key = match (topology.blocks(), mapped) {
        (1, _) => "1 block",
        (_, Some(_)) => "logical ids; click to choose",
        (_, None) => "click a block to choose it",
    };
    let sizes = used_axes(&topology.grid);
    heading(ui, &if topology.blocks() == 1 { "Grid".into() } else { format!("Grid of {}", join(sizes, " × ")) }, key);
    let (shape, chosen): (Vec<u64>, _) =
        (sizes.iter().rev().map(|&size| size.into()).collect(), topology.linear_block(view_model.block));
    let name = &|_, index: u64| index.to_string();
    let reveal =
        highlight.block.filter(|_| !matches!(highlight.hover_target, Some(HoverTarget::Block(_)))).or(Some(chosen));
    let array =
        Array { pane: Pane::Grid, shape: &shape, name, period: Some(topology.blocks()), widths: 16.0..=52.0, reveal };
    array.show(ui, draw_context, |block, _| {
        let cell = match mapped {
            Some(mapped) => Cell { above: block.to_string(), ..Cell::of_seat(&mapped.block_seat(block), |id| id) },
            None => Cell { colour: (block == chosen).then_some(hue(0)), text: block.to_string(), ..Cell::default() },
        };
        let outline = (block == chosen && topology.blocks() > 1).then_some(palette.ink);
        (HoverTarget::Block(block), Cell { outline, emphasis: highlight.block(block), ..cell })
    });
}

pub fn threads(ui: &mut Ui, draw_context: &mut DrawContext) {
    let (view_model, highlight) = (draw_context.view_model, draw_context.highlight);
    let (topology, chosen) = (view_model.topology, view_model.chosen_loop());
    let below_block = chosen.filter(|chosen| chosen.map.unit != Unit::Block);
    let key: String = match below_block.map(|chosen| chosen.map.unit) {
        None => "thread ids; a colour for each warp".into(),
        Some(Unit::Thread) => "logical id or – if inactive, under the physical id".into(),
        Some(unit) => format!("the {unit}'s logical id or – if inactive, under the thread id"),
    };
    let key =
        key + if chosen.is_some_and(|chosen| chosen.seats.iter().any(Seat::is_idle)) { "; hollow if idle" } else { "" };
    let block =
        if topology.blocks() == 1 { "Block".into() } else { format!("Block ({})", join(view_model.block, ", ")) };
    let sizes = used_axes(&topology.block);
    let size = if sizes.len() == 1 { count(sizes[0], "thread") } else { format!("{} threads", join(sizes, " × ")) };
    heading(ui, &format!("{block} of {size}"), &key);

    let lanes = topology.subgroup_size.min(topology.threads());
    let width = Some(topology.block[0]).filter(|&width| width > 2 && lanes.is_multiple_of(width));
    let folds = [4, 8, 16, 32, 64]
        .into_iter()
        .chain(width)
        .map(|columns: u32| create_warp_grid(&topology, columns.min(lanes), lanes));
    let Some(grid_view) = choose_wrapping(folds, ui.available_size()) else { return };
    let (columns, band) = (grid_view.columns, grid_view.band);
    // Narrow cells hold both ids if they are taller.
    let available_size = ui.available_size();
    let taller = [1.4, 1.25, 1.15].map(|aspect| GridView { aspect, ..grid_view.clone() });
    let keeps_width = |taller: &GridView| {
        (18.0..28.0).contains(&grid_view.fitting_width(available_size))
            && taller.fitting_width(available_size) + 1.0 >= grid_view.fitting_width(available_size)
    };
    let grid_view = taller.into_iter().find(keeps_width).unwrap_or(grid_view);
    let canvas = grid_view.show(ui, draw_context.camera(Pane::Threads), None);
    canvas.label_corner(ui, "lane");
    canvas.label_columns(ui, |lane| lane.to_string());
    canvas.label_rows(ui, |row| match row % band {
        0 => format!("warp {}", row / band),
        later => format!("+{}", later * columns),
    });
    bracket_warpgroups(ui, draw_context, &canvas, band);
    for (row, column) in canvas.cells() {
        let lane = (row % band * columns + column) as u32;
        let Some(thread) = topology.thread_at((row / band) as u32, lane) else { continue };
        let (seat, colour) =
            (chosen.and_then(|chosen| chosen.seats.get(thread as usize)), colour_of(view_model, thread));
        let cell =
            seat.map_or(Cell { colour: Some(hue(colour)), ..Cell::default() }, |seat| Cell::of_seat(seat, |_| colour));
        let (above, text) =
            if below_block.is_some() { (thread.to_string(), cell.text) } else { (String::new(), thread.to_string()) };
        let cell = Cell { above, text, emphasis: highlight.thread(thread), ..cell };
        draw_context.put(ui, &canvas, canvas.rect(row, column), HoverTarget::Thread(thread), cell);
    }
}

/// A band for each warp, whose lanes are folded into rows of this length.
fn create_warp_grid(topology: &Topology, columns: u32, lanes: u32) -> GridView {
    let (band, warps) = (u64::from(lanes.div_ceil(columns)), topology.warps());
    let brackets = if warps > Topology::WARPGROUP { BRACKETS } else { 0.0 };
    GridView {
        columns: columns.into(),
        rows: band * u64::from(warps),
        band,
        lead: if warps > 16 {
            0.0
        } else if band == 1 {
            3.0
        } else {
            6.0
        },
        row_gap: 0.0,
        aspect: 1.0,
        gutter: format!("warp {}", warps - 1).len() as f32 * DIGIT + 6.0 + brackets,
        widths: 8.0..=if lanes <= 8 { 52.0 } else { 44.0 },
    }
}

fn bracket_warpgroups(ui: &Ui, draw_context: &DrawContext, canvas: &Canvas, band: u64) {
    let (warps, group) = (u64::from(draw_context.view_model.topology.warps()), u64::from(Topology::WARPGROUP));
    let (colour, left) = (draw_context.palette.secondary_text, canvas.response.rect.left());
    let painter = ui.painter_at(canvas.view().with_min_x(left));
    for first in (0..warps).step_by(group as usize).filter(|_| warps > group) {
        let (top, bottom) =
            (canvas.rect(first * band, 0).top(), canvas.rect((first + group).min(warps) * band - 1, 0).bottom());
        painter.vline(left + BRACKETS - 5.0, top + 2.0..=bottom - 2.0, Stroke::new(1.0, colour));
        let names = ["warpgroup ", "wg ", ""].map(|name| format!("{name}{}", first / group));
        let galleys = names.map(|name| painter.layout_no_wrap(name, FontId::monospace(10.0), colour));
        if let Some(galley) = galleys.into_iter().find(|galley| galley.size().x + 2.0 < bottom - top) {
            let start = pos2(left + 1.0, ((top + bottom + galley.size().x) / 2.0).round());
            painter.add(TextShape::new(start, galley, colour).with_angle(-std::f32::consts::FRAC_PI_2));
        }
    }
}

pub fn iterations(ui: &mut Ui, draw_context: &mut DrawContext) {
    let (view_model, highlight) = (draw_context.view_model, draw_context.highlight);
    let Some(chosen) = view_model.chosen_loop() else { return };
    let (assignment, unit) = (&chosen.assignment, chosen.map.unit);
    let Some(trips) = &assignment.trips else {
        return heading(ui, "Iterations", "The loop's bounds are known only at run time.");
    };
    heading(
        ui,
        &format!("Iterations, {}", join(trips, " × ")),
        &format!("the logical id of the {unit} that runs each"),
    );
    let name = &|dim, steps| assignment.induction_value(dim, steps).map_or(String::new(), |value| value.to_string());
    let pane = Pane::Iterations(view_model.cursor.chosen_loop);
    let reveal =
        highlight.iterations.as_ref().filter(|_| matches!(highlight.hover_target, Some(HoverTarget::Element(_))));
    let reveal = reveal.and_then(|lit| lit.first().copied()).or_else(|| assignment.first_of(highlight.seat.as_ref()?));
    Array { pane, shape: trips, name, period: Some(assignment.active_units), widths: 12.0..=52.0, reveal }.show(
        ui,
        draw_context,
        |index, _| {
            let cell = assignment.iteration(index).map(|iteration| Cell {
                colour: Some(unit_colour(view_model, chosen, iteration.physical, iteration.logical)),
                above: join(&iteration.values, ","),
                text: iteration.logical.to_string(),
                emphasis: highlight.iteration(index, &iteration),
                ..Cell::default()
            });
            (HoverTarget::Iteration(index), cell.unwrap_or_default())
        },
    );
}
