//! Shows an array of any rank on a grid view. Its last dimensions run across; one of rank 1 is wrapped.

use std::ops::{Range, RangeInclusive};

use egui::{Ui, Vec2};

use super::cell::Cell;
use super::draw_context::{DrawContext, Pane};
use super::grid_view::{DIGIT, GridView};
use crate::model::highlight::HoverTarget;
use crate::model::words::join;

pub struct Array<'a> {
    pub pane: Pane,
    pub shape: &'a [u64],
    /// What to call a position along a dimension.
    pub name: &'a dyn Fn(usize, u64) -> String,
    /// A good length of row, should it be wrapped.
    pub period: Option<u64>,
    /// The widths that a cell may take in order to fit.
    pub widths: RangeInclusive<f32>,
    /// The cell to bring into view.
    pub reveal: Option<u64>,
}

fn size(shape: &[u64]) -> u64 {
    shape.iter().copied().fold(1, u64::saturating_mul)
}

/// A cell that is this wide has space for all its text.
const FULL_TEXT_WIDTH: f32 = 34.0;

/// The last grid view whose cells fit their text, or else the one with the widest cells. If none fits, the last that is not too wide.
pub fn choose_wrapping(grid_views: impl Iterator<Item = GridView>, available_size: Vec2) -> Option<GridView> {
    grid_views.max_by_key(|grid_view| {
        let (width, narrowest) =
            (grid_view.fitting_width(available_size).min(FULL_TEXT_WIDTH), *grid_view.widths.start());
        let fits_across = grid_view.columns as f32 * narrowest + grid_view.gutter <= available_size.x;
        (if width >= narrowest { width as u32 } else { 0 }, fits_across)
    })
}

impl Array<'_> {
    /// Names a position in some of the dimensions.
    fn position(&self, dims: Range<usize>, mut linear: u64) -> String {
        let mut names: Vec<String> = Vec::new();
        for dim in dims.rev() {
            names.insert(0, (self.name)(dim, linear % self.shape[dim]));
            linear /= self.shape[dim];
        }
        join(names, ",")
    }

    /// How many dimensions run down, if rows have this length; `None` if the only one is wrapped.
    fn count_vertical_dims(&self, columns: u64) -> Option<usize> {
        (0..self.shape.len()).rfind(|&dim| size(&self.shape[dim..]) == columns)
    }

    fn row_name(&self, row: u64, columns: u64) -> String {
        self.count_vertical_dims(columns)
            .map_or_else(|| (self.name)(0, row * columns), |down| self.position(0..down, row))
    }

    fn create_grid_view(&self, columns: u64) -> GridView {
        let rows = size(self.shape).div_ceil(columns);
        let down = &self.shape[..self.count_vertical_dims(columns).unwrap_or(0)];
        let (band, lead) = if let [_, .., band] = *down { (band, 6.0) } else { (rows, 0.0) };
        let digits = self.row_name(0, columns).len().max(self.row_name(rows - 1, columns).len());
        let gutter = if digits == 0 { 0.0 } else { digits as f32 * DIGIT + 6.0 };
        GridView { columns, rows, band, lead, row_gap: 0.0, aspect: 1.0, gutter, widths: self.widths.clone() }
    }

    /// The lengths that a row could have, the better ones last.
    fn row_lengths(&self) -> Vec<u64> {
        match *self.shape {
            [] => Vec::new(),
            [total] => {
                (0..8).map(|power| 1 << power).chain(self.period.filter(|&it| it > 1)).map(|it| total.min(it)).collect()
            }
            _ => (1..self.shape.len()).map(|dim| size(&self.shape[dim..])).collect(),
        }
    }

    /// `cell` is asked about each index in view, counted with the last dimension fastest, and given its width.
    /// The result is where the last row in view ends.
    pub fn show(
        self,
        ui: &mut Ui,
        draw_context: &mut DrawContext,
        mut cell: impl FnMut(u64, f32) -> (HoverTarget, Cell),
    ) -> f32 {
        let total = size(self.shape);
        let folds = self.row_lengths().into_iter().filter(|_| total > 0).map(|columns| self.create_grid_view(columns));
        let Some(grid_view) = choose_wrapping(folds, ui.available_size()) else { return ui.cursor().top() };
        let columns = grid_view.columns;
        let canvas = grid_view.show(
            ui,
            draw_context.camera(self.pane),
            self.reveal.map(|index| [index / columns, index % columns]),
        );
        canvas.label_rows(ui, |row| self.row_name(row, columns));
        canvas.label_columns(ui, |index| match self.count_vertical_dims(columns) {
            Some(down) => self.position(down..self.shape.len(), index),
            None => format!("+{index}"),
        });
        for (row, column) in canvas.cells() {
            if let Some(index) = (row * columns).checked_add(column).filter(|&index| index < total) {
                let (hover_target, cell) = cell(index, canvas.cell.x);
                draw_context.put(ui, &canvas, canvas.rect(row, column), hover_target, cell);
            }
        }
        canvas.rect(canvas.rows.end - 1, 0).bottom().min(canvas.view().bottom())
    }
}
