//! Paints egui's triangles on the CPU, so that a picture needs no window and is the same on every machine.

use std::collections::HashMap;

use egui::epaint::{ClippedShape, ImageData, Primitive, Vertex};
use egui::{ColorImage, Context, Pos2, RawInput, Rect, TextureId, TexturesDelta, Theme, Ui, Vec2, ViewportId};
use image::codecs::png::{CompressionType, FilterType, PngEncoder};
use image::{ImageResult, Rgba, RgbaImage};

/// egui finds some sizes in one frame and uses them in the next.
const LAYOUT_FRAME_COUNT: u32 = 4;
/// Corners snap to this fraction of a pixel, so that triangles that share an edge share no pixel.
const SUBPIXELS: i64 = 256;

/// The textures of one egui context.
#[derive(Default)]
pub struct Raster {
    textures: HashMap<TextureId, ColorImage>,
}

/// Draws a user interface of this size in points, with `scale` pixels to the point, as a PNG file.
pub fn png(size: Vec2, scale: f32, theme: Theme, mut show: impl FnMut(&mut Ui)) -> ImageResult<Vec<u8>> {
    let (context, mut raster, mut shapes) = (Context::default(), Raster::default(), Vec::new());
    context.set_theme(theme);
    for frame in 0..LAYOUT_FRAME_COUNT {
        // A second between frames ends every animation.
        let (screen_rect, time) = (Some(Rect::from_min_size(Pos2::ZERO, size)), Some(frame.into()));
        let mut input = RawInput { screen_rect, time, ..Default::default() };
        input.viewports.entry(ViewportId::ROOT).or_default().native_pixels_per_point = Some(scale);
        let mut output = context.run_ui(input, &mut show);
        raster.update(&mut output.textures_delta);
        shapes = output.shapes;
    }
    let mut file = Vec::new();
    let encoder = PngEncoder::new_with_quality(&mut file, CompressionType::Default, FilterType::NoFilter);
    raster.paint(&context, shapes).write_with_encoder(encoder)?;
    Ok(file)
}

impl Raster {
    /// Takes a frame's changes to the textures.
    pub fn update(&mut self, changes: &mut TexturesDelta) {
        for (&id, deltas) in &changes.set {
            for delta in deltas {
                let ImageData::Color(patch) = &delta.image;
                let Some(([left, top], texture)) = delta.pos.zip(self.textures.get_mut(&id)) else {
                    self.textures.insert(id, ColorImage::clone(patch));
                    continue;
                };
                let width = texture.width();
                for (row, pixels) in patch.pixels().chunks(patch.width().max(1)).enumerate() {
                    texture.pixels_mut()[(top + row) * width + left..][..pixels.len()].copy_from_slice(pixels);
                }
            }
        }
        changes.clear();
    }

    /// Paints a frame's shapes.
    pub fn paint(&self, context: &Context, shapes: Vec<ClippedShape>) -> RgbaImage {
        let scale = context.pixels_per_point();
        let screen = Rect::from_min_size(Pos2::ZERO, (context.content_rect().size() * scale).round());
        let mut image = RgbaImage::from_pixel(screen.width() as u32, screen.height() as u32, Rgba([0, 0, 0, 255]));
        for clipped in context.tessellate(shapes, scale) {
            let Primitive::Mesh(mesh) = clipped.primitive else { continue };
            let Some(texture) = self.textures.get(&mesh.texture_id) else { continue };
            for corners in mesh.triangles() {
                let corners = corners.map(|at| mesh.vertices[at as usize]);
                let corners = corners.map(|corner| Vertex { pos: corner.pos * scale, ..corner });
                fill(&mut image, (clipped.clip_rect * scale).intersect(screen), corners, texture);
            }
        }
        image
    }
}

/// Blends a triangle over the image as egui's own painters do: premultiplied, in gamma space.
fn fill(image: &mut RgbaImage, clip: Rect, corners: [Vertex; 3], texture: &ColorImage) {
    let points = corners.map(|corner| [corner.pos.x, corner.pos.y].map(|at| (at * SUBPIXELS as f32).round() as i64));
    let edges = [1, 2, 0].map(|from| (points[from], points[(from + 1) % 3]));
    let side = |(from, to): ([i64; 2], [i64; 2]), [x, y]: [i64; 2]| {
        i128::from(to[0] - from[0]) * i128::from(y - from[1]) - i128::from(to[1] - from[1]) * i128::from(x - from[0])
    };
    let area = side(edges[0], points[0]);
    let bounds = Rect::from_points(&corners.map(|corner| corner.pos)).expand(0.5).intersect(clip);
    let pixels = |range: egui::Rangef| range.min.round() as u32..range.max.round() as u32;
    for (x, y) in pixels(bounds.y_range()).flat_map(|y| pixels(bounds.x_range()).map(move |x| (x, y))) {
        let sides = edges.map(|edge| side(edge, [x, y].map(|at| i64::from(at) * SUBPIXELS + SUBPIXELS / 2)));
        let is_inside = |(side, (from, to)): (&i128, &([i64; 2], [i64; 2]))| match side {
            0 => (from < to) == (area > 0),
            _ => side.signum() == area.signum(),
        };
        if area == 0 || !sides.iter().zip(&edges).all(is_inside) {
            continue;
        }
        let weights = sides.map(|side| side as i64 as f32 / area as i64 as f32);
        let mix = |of: &dyn Fn(&Vertex) -> f32| (0..3).map(|at| weights[at] * of(&corners[at])).sum::<f32>();
        let texel = sample(texture, mix(&|corner| corner.uv.x), mix(&|corner| corner.uv.y));
        let colour = [0, 1, 2, 3].map(|channel| mix(&|corner| corner.color[channel].into()) * texel[channel] / 255.0);
        for (below, above) in image.get_pixel_mut(x, y).0[..3].iter_mut().zip(colour) {
            *below = (above + f32::from(*below) * (1.0 - colour[3] / 255.0)).round() as u8;
        }
    }
}

/// Bilinear, and clamped at the edges.
fn sample(texture: &ColorImage, u: f32, v: f32) -> [f32; 4] {
    let around = |at: f32, size: usize| {
        let at = (at * size as f32 - 0.5).max(0.0);
        [(0, 1.0 - at.fract()), (1, at.fract())].map(|(step, weight)| ((at as usize + step).min(size - 1), weight))
    };
    let mut sum = [0.0; 4];
    for (y, down) in around(v, texture.height()) {
        for (x, across) in around(u, texture.width()) {
            let texel = texture.pixels()[y * texture.width() + x].to_array();
            sum.iter_mut().zip(texel).for_each(|(sum, channel)| *sum += f32::from(channel) * down * across);
        }
    }
    sum
}
