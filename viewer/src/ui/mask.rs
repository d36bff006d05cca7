//! The mask editor: a cell for each unit to click or drag across, and a field for the number.

use std::ops::Range;

use egui::{Color32, Rect, RichText, Role, ScrollArea, Sense, TextEdit, Ui, Vec2, WidgetInfo, vec2};
use lanemap::mapping::Mask;

use super::cell::Cell;
use super::theme::Palette;
use crate::model::MappingAttribute;
use crate::model::words::mask_text;

const CELL: Vec2 = vec2(25.0, 32.0);
/// Cells shrink as far as this, if all of them then fit.
const MIN_CELL_WIDTH: f32 = 16.0;
/// The most units that get a cell. A mask has no more binary digits.
const UNITS: u64 = 1024;

/// The colour of a unit, from its physical and logical ids.
type Colouring<'a> = &'a dyn Fn(u64, u64) -> Color32;

#[derive(Default)]
pub struct MaskEditor {
    typed: String,
    /// Why the last edit was not made.
    edit_error: Option<String>,
    /// Whether that edit was typed. Its error is cleared when the field loses focus.
    was_typed: bool,
    /// The unit on which a drag began, and whether it turns units on.
    stroke: Option<(u32, bool)>,
}

impl MaskEditor {
    /// Returns the mapping with its new mask, if the user has changed it.
    pub fn show(
        &mut self,
        ui: &mut Ui,
        mapping: &MappingAttribute,
        units: u64,
        colour: Colouring,
    ) -> Option<MappingAttribute> {
        let edit = ui.horizontal(|ui| {
            ui.set_height(CELL.y);
            let typed = self.field(ui, mapping);
            let all =
                ui.add_enabled(mapping.mask().is_some(), egui::Button::new("All")).on_hover_text("Remove the mask");
            let drawn = self.strip(ui, mapping, units.min(UNITS) as u32, colour);
            self.was_typed &= drawn.is_none();
            all.clicked().then(|| Ok(mapping.with_mask(None))).or(typed).or(drawn)
        });
        if let Some(edit) = &edit.inner {
            self.edit_error = edit.as_ref().err().map(|error| error.message().into());
        }
        if let Some(edit_error) = &self.edit_error {
            ui.label(RichText::new(edit_error).color(Palette::of(ui).fault));
        }
        edit.inner?.ok()
    }

    fn field(&mut self, ui: &mut Ui, mapping: &MappingAttribute) -> Option<lanemap::Result<MappingAttribute>> {
        ui.label("Mask bits");
        let field = TextEdit::singleline(&mut self.typed).font(egui::TextStyle::Monospace).hint_text("0x… or 0b…");
        let response = ui.add(field.desired_width(144.0)).accessible_name("Mask value");
        self.was_typed |= response.changed();
        if response.lost_focus() && self.was_typed {
            self.edit_error = None;
        }
        if !response.has_focus() {
            self.typed = mapping.mask().map(mask_text).unwrap_or_default();
        }
        let typed = Some(self.typed.trim()).filter(|_| response.changed())?;
        let mask = (!typed.is_empty()).then(|| typed.parse::<Mask>()).transpose();
        Some(mask.map(|mask| mapping.with_mask(mask)))
    }

    fn strip(
        &mut self,
        ui: &mut Ui,
        mapping: &MappingAttribute,
        units: u32,
        colour: Colouring,
    ) -> Option<lanemap::Result<MappingAttribute>> {
        let logical = |unit| mapping.mask().map_or(Some(unit), |mask| mask.logical_id(unit));
        let fitting = (ui.available_width() / units as f32).floor();
        let size = if (MIN_CELL_WIDTH..CELL.x).contains(&fitting) { vec2(fitting, CELL.y) } else { CELL };
        let area = ScrollArea::horizontal().id_salt("mask").show(ui, |ui| {
            let (rect, response) = ui.allocate_exact_size(size * vec2(units as f32, 1.0), Sense::CLICK | Sense::DRAG);
            let unit_at = |x: f32| (((x - rect.left()) / size.x) as u32).min(units - 1);
            for unit in unit_at(ui.clip_rect().left())..=unit_at(ui.clip_rect().right()) {
                let (slot, logical) =
                    (Rect::from_min_size(rect.min + vec2(unit as f32 * size.x, 0.0), size), logical(unit));
                let (above, text) = (unit.to_string(), logical.map_or("–".into(), |logical| logical.to_string()));
                let cell =
                    Cell { colour: logical.map(|id| colour(unit.into(), id.into())), above, text, ..Cell::default() };
                cell.paint(ui.painter(), slot, Palette::of(ui));
                let name = || WidgetInfo::selected(Role::CheckBox, true, logical.is_some(), format!("Mask bit {unit}"));
                ui.interact(slot, response.id.with(unit), Sense::hover()).widget_info(name);
            }
            let response = response.on_hover_cursor(egui::CursorIcon::PointingHand);
            let here = response.interact_pointer_pos().map(|pointer| unit_at(pointer.x));
            let start = ui.input(|input| input.pointer.press_origin()).map(|origin| unit_at(origin.x)).or(here);
            let stroke = self.stroke.or(start.filter(|_| here.is_some()).map(|unit| (unit, logical(unit).is_none())));
            self.stroke = stroke.filter(|_| response.is_pointer_button_down_on());
            let ((first, is_active), here) = stroke.zip(here)?;
            let swept: Range<u32> = first.min(here)..first.max(here) + 1;
            Some(mapping.with_units(swept, is_active, units))
        });
        area.inner
    }
}
