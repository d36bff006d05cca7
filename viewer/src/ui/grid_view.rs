//! A table of cells of any size, which can be panned and zoomed. Only the cells in view are visited.

use std::ops::{Range, RangeInclusive};

use egui::{Align2, Key, Painter, Pos2, Rect, Response, Role, Sense, Ui, Vec2, WidgetInfo, pos2, vec2};

use super::cell::small_text;
use super::theme::Palette;

/// The widths that zooming keeps a cell within. The lower one bounds the work in a frame.
const ZOOMED_WIDTHS: RangeInclusive<f32> = 8.0..=160.0;
const KEY_ZOOM: f32 = 1.25;
pub const HEADER: f32 = 15.0;
/// The width of a digit in a header.
pub const DIGIT: f32 = 6.1;

/// The scroll offset and zoom of a grid view. The offset is an `f64`, since a grid view may be billions of points long.
#[derive(Clone, Copy, Debug, Default)]
pub struct Camera {
    /// The cell's width, if it is not the one that fits.
    width: Option<f32>,
    offset: [f64; 2],
    revealed: Option<[u64; 2]>,
}

/// Rows come in bands. Sizes are in points, and do not grow with the cells.
#[derive(Clone)]
pub struct GridView {
    pub columns: u64,
    pub rows: u64,
    /// The rows in a band.
    pub band: u64,
    /// The space above each band, and between the rows of one.
    pub lead: f32,
    pub row_gap: f32,
    /// A cell's height over its width.
    pub aspect: f32,
    /// The space for labels at the left.
    pub gutter: f32,
    /// The widths that a cell may take in order to fit.
    pub widths: RangeInclusive<f32>,
}

/// A grid view as it lies on the screen in this frame.
pub struct Canvas {
    grid_view: GridView,
    pub response: Response,
    /// It is clipped to the cells' area.
    pub painter: Painter,
    margins: Painter,
    /// Where the pointer is, if it is over the cells and is not dragging them.
    pub pointer: Option<Pos2>,
    pub cell: Vec2,
    offset: [f64; 2],
    pub rows: Range<u64>,
    pub columns: Range<u64>,
}

impl GridView {
    /// The width at which all cells fit in this space, whatever `widths` allows.
    pub fn fitting_width(&self, available_size: Vec2) -> f32 {
        let gaps = self.top(self.rows.saturating_sub(1), 0.0) as f32;
        let down = (available_size.y - HEADER - gaps - 2.0) / self.rows as f32 / self.aspect;
        ((available_size.x - self.gutter - 2.0) / self.columns as f32).min(down).floor()
    }

    /// The height of the whole, with its cells at their widest.
    pub fn height(&self) -> f32 {
        HEADER + self.extent(self.cell(*self.widths.end()))[1] as f32 + 2.0
    }

    fn top(&self, row: u64, height: f32) -> f64 {
        let bands = row / self.band;
        row as f64 * f64::from(height)
            + (row - bands) as f64 * f64::from(self.row_gap)
            + (bands + 1) as f64 * f64::from(self.lead)
    }

    fn row_at(&self, y: f64, height: f32) -> u64 {
        let band_height = self.top(self.band, height) - f64::from(self.lead);
        let within = (y % band_height - f64::from(self.lead)) / f64::from(height + self.row_gap);
        ((y / band_height) as u64).saturating_mul(self.band).saturating_add((within as u64).min(self.band - 1))
    }

    fn cell(&self, width: f32) -> Vec2 {
        vec2(width, (width * self.aspect).round())
    }

    fn extent(&self, cell: Vec2) -> [f64; 2] {
        [self.columns as f64 * f64::from(cell.x), self.top(self.rows.saturating_sub(1), cell.y) + f64::from(cell.y)]
    }

    /// Takes the rest of `ui`. The cell at `reveal`, a row and a column, is brought into view whenever it changes.
    pub fn show(self, ui: &mut Ui, camera: &mut Camera, reveal: Option<[u64; 2]>) -> Canvas {
        let (rect, response) = ui.allocate_exact_size(ui.available_size().max(Vec2::ZERO), Sense::CLICK | Sense::DRAG);
        let view = Rect::from_min_max(rect.min + vec2(self.gutter, HEADER), rect.max);
        let fitted = self.fitting_width(rect.size()).clamp(*self.widths.start(), *self.widths.end());
        camera.handle_pan_and_zoom(ui, &response, view.min, fitted);
        let cell = self.cell(camera.width.unwrap_or(fitted));
        let (extent, available_size) =
            (self.extent(cell), [view.width(), view.height()].map(|size| f64::from(size.max(0.0))));
        if let Some([row, column]) = reveal.filter(|_| reveal != camera.revealed) {
            for (axis, start) in [column as f64 * f64::from(cell.x), self.top(row, cell.y)].into_iter().enumerate() {
                if !(0.0..=available_size[axis] - f64::from(cell[axis])).contains(&(start - camera.offset[axis])) {
                    camera.offset[axis] = start - available_size[axis] / 4.0;
                }
            }
        }
        camera.revealed = reveal;
        camera.offset =
            [0, 1].map(|axis| camera.offset[axis].clamp(0.0, (extent[axis] - available_size[axis]).max(0.0)));
        let [left, top] = camera.offset.map(f64::round);
        let column_at = |x: f64| (x / f64::from(cell.x)) as u64;
        let canvas = Canvas {
            rows: self.row_at(top, cell.y)
                ..self.row_at(top + available_size[1], cell.y).saturating_add(1).min(self.rows),
            columns: column_at(left)..(column_at(left + available_size[0]) + 1).min(self.columns),
            grid_view: self,
            pointer: response.hover_pos().filter(|&pointer| view.contains(pointer) && !response.dragged()),
            response,
            painter: ui.painter_at(view.expand(1.0)),
            margins: ui.painter_at(rect),
            cell,
            offset: [left, top],
        };
        // These lie just outside the grid view, where no cell covers them.
        for axis in (0..2).filter(|&axis| extent[axis] > available_size[axis]) {
            let length = (available_size[axis] * available_size[axis] / extent[axis]).max(16.0);
            let start = (available_size[axis] - length) * camera.offset[axis] / (extent[axis] - available_size[axis]);
            let mut thumb = Rect::from_min_size(view.max + Vec2::splat(3.0), Vec2::splat(3.0));
            thumb.min[axis] = view.min[axis] + start as f32;
            thumb.max[axis] = thumb.min[axis] + length as f32;
            ui.painter().rect_filled(thumb, 2, Palette::of(ui).secondary_text.gamma_multiply(0.6));
        }
        canvas
    }
}

impl Camera {
    /// Dragging and the wheel pan. Pinching, the wheel with Ctrl, and `+` and `-` zoom about the pointer; `0` fits.
    fn handle_pan_and_zoom(&mut self, ui: &Ui, response: &Response, corner: Pos2, fitted: f32) {
        let mut pan = response.drag_delta();
        if let Some(pointer) = ui.ctx().pointer_hover_pos().filter(|_| response.contains_pointer()) {
            let is_typing = ui.ctx().text_edit_focused();
            let pressed = |key| !is_typing && ui.input(|input| input.key_pressed(key) && !input.modifiers.command);
            let keys = i32::from(pressed(Key::Plus) || pressed(Key::Equals)) - i32::from(pressed(Key::Minus));
            let zoom = ui.input(|input| input.zoom_delta()) * KEY_ZOOM.powi(keys);
            pan += ui.input(|input| input.smooth_scroll_delta());
            if zoom != 1.0 {
                let old = self.width.unwrap_or(fitted);
                let new = *self.width.insert((old * zoom).clamp(*ZOOMED_WIDTHS.start(), *ZOOMED_WIDTHS.end()));
                for (axis, offset) in self.offset.iter_mut().enumerate() {
                    *offset += (*offset + f64::from((pointer - corner)[axis])) * f64::from(new / old - 1.0);
                }
            }
            if pressed(Key::Num0) {
                *self = Self::default();
            }
        }
        self.offset = [0, 1].map(|axis| self.offset[axis] - f64::from(pan[axis]));
    }
}

impl Canvas {
    pub fn view(&self) -> Rect {
        self.painter.clip_rect().shrink(1.0)
    }

    pub fn rect(&self, row: u64, column: u64) -> Rect {
        let x = column as f64 * f64::from(self.cell.x) - self.offset[0];
        let y = self.grid_view.top(row, self.cell.y) - self.offset[1];
        Rect::from_min_size(self.view().min + vec2(x as f32, y as f32), self.cell)
    }

    /// The row and the column of each cell in view.
    pub fn cells(&self) -> impl Iterator<Item = (u64, u64)> + use<> {
        let columns = self.columns.clone();
        self.rows.clone().flat_map(move |row| columns.clone().map(move |column| (row, column)))
    }

    /// Tells assistive tools what has been painted in a rectangle.
    pub fn name(&self, ui: &Ui, rect: Rect, id: impl egui::AsIdSalt, name: impl Fn() -> String) {
        let visible = rect.intersect(self.view());
        if visible.is_positive() {
            let response = ui.interact(visible, self.response.id.with(id), Sense::hover());
            response.widget_info(|| WidgetInfo::labeled(Role::Cell, true, name()));
        }
    }

    /// Says what the columns' labels are.
    pub fn label_corner(&self, ui: &Ui, label: &str) {
        let position = self.view().min - vec2(4.0, 2.0);
        small_text(&self.margins, position, Align2::RIGHT_BOTTOM, label.into(), Palette::of(ui).secondary_text);
    }

    /// Labels the columns: every one, or every second, fourth and so on, as space allows.
    pub fn label_columns(&self, ui: &Ui, label: impl Fn(u64) -> String) {
        let widest = [self.columns.start, self.columns.end.saturating_sub(1)].map(|column| label(column).len());
        let half = widest[0].max(widest[1]) as f32 * DIGIT / 2.0;
        let every = (((2.0 * half + 5.0) / self.cell.x).ceil() as u64).next_power_of_two();
        for column in self.columns.clone().filter(|column| column % every == 0) {
            let position = pos2(self.rect(0, column).center().x, self.view().top() - 2.0);
            if self.view().x_range().contains(position.x) && position.x + half <= self.view().right() {
                small_text(
                    &self.margins,
                    position,
                    Align2::CENTER_BOTTOM,
                    label(column),
                    Palette::of(ui).secondary_text,
                );
            }
        }
    }

    /// Labels the rows likewise.
    pub fn label_rows(&self, ui: &Ui, label: impl Fn(u64) -> String) {
        let every = ((11.0 / self.cell.y).ceil() as u64).next_power_of_two();
        for row in self.rows.clone().filter(|row| row % every == 0) {
            let position = pos2(self.view().left() - 4.0, self.rect(row, 0).center().y);
            if self.view().expand(-3.0).y_range().contains(position.y) {
                small_text(&self.margins, position, Align2::RIGHT_CENTER, label(row), Palette::of(ui).secondary_text);
            }
        }
    }
}
