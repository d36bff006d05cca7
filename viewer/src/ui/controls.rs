//! The rows of controls above the picture.

use egui::{Button, ComboBox, DragValue, Slider, Ui};
use lanemap::mapping::Unit;

use super::layout::unit_colour;
use super::mask::MaskEditor;
use crate::model::view_model::ViewModel;
use crate::model::{MappingAttribute, Mode, Model, Move, Playground, Stride};

const AXES: [&str; 3] = ["x", "y", "z"];
const MAX_BLOCKS: u32 = 1 << 24;
const MAX_THREADS: u32 = 1024;
const MAX_TRIP_COUNT: u32 = 1 << 24;

pub fn show(ui: &mut Ui, model: &mut Model, view_model: Option<&ViewModel>, mask: &mut MaskEditor) {
    ui.horizontal_wrapped(|ui| {
        view_model.into_iter().for_each(|view_model| modes(ui, model, view_model));
        subgroup_size(ui, model, view_model);
        view_model.into_iter().for_each(|view_model| focus(ui, model, view_model));
    });
    if view_model.is_some_and(|view_model| view_model.cursor.mode == Mode::Steps) {
        return view_model.into_iter().for_each(|view_model| _ = ui.horizontal(|ui| stepper(ui, model, view_model)));
    }
    if let Some(playground) = model.playground() {
        ui.horizontal_wrapped(|ui| sizes(ui, model, playground));
    }
    let Some((view_model, chosen)) = view_model.and_then(|view_model| Some((view_model, view_model.chosen_loop()?)))
    else {
        return;
    };
    let mapping = model.mapping().map(|(written, _)| written);
    let mut edited = None;
    ui.horizontal_wrapped(|ui| {
        let loops = &view_model.analysis.loops;
        if loops.len() > 1 || mapping.is_none() {
            choose(ui, "Loop", &chosen.name(), |ui| {
                for (index, found) in loops.iter().enumerate() {
                    ui.selectable_value(&mut model.session.cursor.chosen_loop, index, found.name());
                }
            });
        }
        match &mapping {
            Some(written) => edited = kind_and_order(ui, written),
            None => _ = ui.weak("Edit this mapping in the text."),
        }
    });
    if let Some(written) = mapping.as_ref().filter(|written| written.is_linear()) {
        let colour = |physical, logical| unit_colour(view_model, chosen, physical, logical);
        edited = mask.show(ui, written, chosen.assignment.units, &colour).or(edited);
    }
    edited.into_iter().for_each(|edited| model.set_mapping(&edited));
}

fn choose(ui: &mut Ui, name: &str, chosen: &str, options: impl FnOnce(&mut Ui)) {
    ui.label(name);
    list(ui, name, chosen, options);
    ui.add_space(6.0);
}

fn list(ui: &mut Ui, name: &str, chosen: &str, options: impl FnOnce(&mut Ui)) {
    ComboBox::from_id_salt(name).width(0.0).selected_text(chosen).show_ui(ui, options).response.accessible_name(name);
}

fn number(ui: &mut Ui, name: String, value: &mut u32, range: std::ops::RangeInclusive<u32>) {
    let field =
        DragValue::new(value).range(range).clamp_existing_to_range(false).speed(0.1).update_while_editing(false);
    ui.add(field).accessible_name(&name).on_hover_text(name);
}

fn modes(ui: &mut Ui, model: &mut Model, view_model: &ViewModel) {
    let mode = &mut model.session.cursor.mode;
    ui.selectable_value(mode, Mode::Layout, "Layout").on_hover_text("Blocks, threads and iterations");
    let has_steps = view_model.trace().is_some_and(|trace| !trace.steps.is_empty());
    ui.add_enabled_ui(has_steps, |ui| {
        ui.selectable_value(mode, Mode::Steps, "Steps")
            .on_hover_text("The run, op by op")
            .on_disabled_hover_text("@main launches no kernel that does anything")
    });
    ui.separator();
}

fn subgroup_size(ui: &mut Ui, model: &mut Model, view_model: Option<&ViewModel>) {
    let asked = &mut model.session.subgroup_size;
    let lanes = asked.or(view_model.map(|view_model| view_model.topology.subgroup_size));
    choose(ui, "Subgroup size", &lanes.map_or("as declared".into(), |lanes| lanes.to_string()), |ui| {
        ui.selectable_value(asked, None, "as declared");
        for lanes in [4, 8, 16, 32, 64] {
            ui.selectable_value(asked, Some(lanes), format!("{lanes} lanes"));
        }
    });
}

fn focus(ui: &mut Ui, model: &mut Model, view_model: &ViewModel) {
    let (report, focus) = (model.report(), &mut model.session.focus);
    if let Some(report) = report.filter(|report| report.launches.len() > 1) {
        let name =
            |index: usize| format!("{}: @{}", index + 1, report.launches.get(index).map_or("", |(kernel, _)| kernel));
        choose(ui, "Launch", &name(focus.launch), |ui| {
            (0..report.launches.len()).for_each(|index| _ = ui.selectable_value(&mut focus.launch, index, name(index)))
        });
    }
    if view_model.topology.blocks() > 1 {
        ui.label("Chosen block");
        let mut block = view_model.topology.nearest_block(focus.block);
        for (axis, size) in view_model.topology.grid.into_iter().enumerate().filter(|&(_, size)| size > 1) {
            number(ui, format!("Chosen block {}", AXES[axis]), &mut block[axis], 0..=size - 1);
        }
        if block != view_model.topology.nearest_block(focus.block) {
            focus.block = block;
        }
    }
}

fn stepper(ui: &mut Ui, model: &mut Model, view_model: &ViewModel) {
    let buttons = [
        ("«", "Previous barrier", "Shift+Left", Move::Back(Stride::Phase)),
        ("‹", "Previous op", "Left", Move::Back(Stride::Op)),
        ("›", "Next op", "Right", Move::Forward(Stride::Op)),
        ("»", "Next barrier", "Shift+Right", Move::Forward(Stride::Phase)),
    ];
    for (sign, name, keys, movement) in buttons {
        let text = match movement {
            Move::Back(_) => format!("{sign} {name}"),
            _ => format!("{name} {sign}"),
        };
        if ui.add(Button::new(text)).accessible_name(name).on_hover_text(keys).clicked() {
            model.step(movement);
        }
    }
    let (mut step, steps) = (view_model.cursor.step + 1, view_model.trace().map_or(0, |trace| trace.steps.len()));
    ui.spacing_mut().slider_width = (ui.available_width() - 150.0).max(40.0);
    let slider = ui.add(Slider::new(&mut step, 1..=steps.max(1)).prefix("step ").text(format!("of {steps}")));
    if slider.changed() {
        model.step(Move::To(step - 1));
    }
}

fn sizes(ui: &mut Ui, model: &mut Model, old: Playground) {
    let mut new = old.clone();
    for (name, sizes, most) in [("Grid", &mut new.grid, MAX_BLOCKS), ("Block", &mut new.block, MAX_THREADS)] {
        ui.label(name);
        sizes.iter_mut().zip(AXES).for_each(|(size, axis)| number(ui, format!("{name} size {axis}"), size, 1..=most));
        ui.add_space(6.0);
    }
    ui.label("Iterations");
    for (dim, trip) in new.trips.iter_mut().enumerate() {
        number(ui, format!("Iterations in dimension {dim}"), trip, 1..=MAX_TRIP_COUNT);
    }
    let rank = new.trips.len();
    for (sign, name, requested) in [("+", "Add a dimension", rank + 1), ("−", "Remove a dimension", rank - 1)] {
        let button = ui.add_enabled((1..=3).contains(&requested), Button::new(sign)).accessible_name(name);
        if let (true, Some((mapping, _))) = (button.on_hover_text(name).clicked(), model.mapping()) {
            new.trips.resize(requested, 4);
            new.mapping = mapping.with_rank(requested as u32).to_string();
        }
    }
    if new != old {
        model.set_playground(new);
    }
}

fn kind_and_order(ui: &mut Ui, mapping: &MappingAttribute) -> Option<MappingAttribute> {
    let (mut unit, mut is_linear, mut edited) = (mapping.unit(), mapping.is_linear(), None);
    choose(ui, "Mapped to", &format!("{unit}s"), |ui| {
        for other in [Unit::Block, Unit::Warpgroup, Unit::Warp, Unit::Thread, Unit::Lane] {
            ui.selectable_value(&mut unit, other, format!("{other}s"));
        }
    });
    ui.add_enabled(mapping.fits_axes(), egui::Checkbox::new(&mut is_linear, "Linear ids"))
        .on_hover_text("Only linear ids can have a mask");
    ui.add_space(6.0);
    ui.label("Order");
    for (dim, own) in mapping.ids().iter().enumerate() {
        list(ui, &format!("Dimension {dim}"), &own.name(), |ui| {
            for id in mapping.choices() {
                if ui.selectable_label(id == *own, id.name()).clicked() {
                    edited = Some(mapping.with_id(dim, id));
                }
            }
        });
    }
    let is_changed = (unit, is_linear) != (mapping.unit(), mapping.is_linear());
    is_changed.then(|| mapping.with_kind(unit, is_linear)).or(edited)
}
