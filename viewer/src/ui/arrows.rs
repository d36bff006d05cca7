//! Lines that show where a value goes.

use egui::{Painter, Pos2, Shape, Stroke, Vec2, vec2};

const HEAD: f32 = 4.0;

/// Draws the head of an arrow, and returns the point where its shaft should end.
fn head(painter: &Painter, from: Pos2, to: Pos2, stroke: Stroke) -> Pos2 {
    let along = (to - from).normalized() * (HEAD + 2.0 * stroke.width);
    let (base, across) = (to - along, along.rot90() * 0.4);
    painter.add(Shape::convex_polygon(vec![to, base + across, base - across], stroke.color, Stroke::NONE));
    base
}

pub fn arrow(painter: &Painter, from: Pos2, to: Pos2, stroke: Stroke) {
    painter.line_segment([from, head(painter, from, to, stroke)], stroke);
}

/// A curve that leaves `from` and reaches `to` going straight down.
pub fn flow(from: Pos2, to: Pos2, stroke: Stroke) -> Shape {
    let bend = vec2(0.0, (to.y - from.y) * 0.4);
    let points = [from, from + bend, to - bend, to];
    egui::epaint::CubicBezierShape::from_points_stroke(points, false, egui::Color32::TRANSPARENT, stroke).into()
}

/// The same, with a head.
pub fn flow_into(painter: &Painter, from: Pos2, to: Pos2, stroke: Stroke) {
    painter.add(flow(from, head(painter, to - Vec2::DOWN, to, stroke), stroke));
}

pub fn cross(painter: &Painter, position: Pos2, stroke: Stroke) {
    for arm in [vec2(4.0, 4.0), vec2(4.0, -4.0)] {
        painter.line_segment([position - arm, position + arm], stroke);
    }
}
