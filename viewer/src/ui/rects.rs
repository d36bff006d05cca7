//! Splits screen rectangles.

use egui::{Rect, Ui, UiBuilder};

const GAP: f32 = 18.0;

/// Lays out in a rectangle, and takes no space from `ui`.
pub fn within<T>(ui: &mut Ui, rect: Rect, add: impl FnOnce(&mut Ui) -> T) -> T {
    let rect = Rect::from_min_size(rect.min, rect.size().max(egui::Vec2::ZERO));
    add(&mut ui.new_child(UiBuilder::new().max_rect(rect).layout(egui::Layout::top_down(egui::Align::Min))))
}

/// Splits a rectangle into columns with these fractions of its width.
pub fn columns(rect: Rect, shares: &[f32]) -> Vec<Rect> {
    let (mut left, unit) = (rect.left(), (rect.width() - GAP * (shares.len() - 1) as f32) / shares.iter().sum::<f32>());
    let column = |share: &f32| {
        let column = Rect::from_x_y_ranges(left.round()..=(left + share * unit).round(), rect.y_range());
        left = column.right() + GAP;
        column
    };
    shares.iter().map(column).collect()
}

/// Splits a rectangle in two, with this fraction of its height above.
pub fn rows(rect: Rect, share: f32) -> (Rect, Rect) {
    let cut = (rect.top() + rect.height() * share).round();
    (rect.with_max_y(cut), rect.with_min_y(if share > 0.0 { cut + 12.0 } else { cut }))
}
