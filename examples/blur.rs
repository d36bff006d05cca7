//! Draws a pattern, blurs its right half, and writes a PNG: `cargo run --example blur -- blur.png`.

use lanemap::{Device, Kernel, Launch, build::*, kernels};

const SIZE: usize = 512;
const WEIGHTS: [f32; 9] = [1.0, 8.0, 28.0, 56.0, 70.0, 56.0, 28.0, 8.0, 1.0];

fn draw_rings(image: Mem<f32, 3>) {
    Over::Grid.for_each(image.shape(), |[row, column, channel]| {
        let [y, x] = [row, column].map(|index| index.to::<f32>() - SIZE as f32 / 2.0);
        let rings = ((x * x + y * y) / 600.0 + channel.to::<f32>()).sin();
        image.set((row, column, channel), rings.gt(0.0).select(val(255.0), 30.0));
    });
}

/// Blurs along the second axis. Rust's own loop runs while the kernel is built, so it is unrolled.
fn blur_rows(source: Mem<f32, 3>, destination: Mem<f32, 3>) {
    Over::Grid.for_each(source.shape(), |[row, column, channel]| {
        let mut sum = val(0.0);
        for (tap, weight) in WEIGHTS.into_iter().enumerate() {
            let source_column = (column + tap).clamp(4, source.dim(1) + 3) - 4;
            sum += source.get((row, source_column, channel)) * (weight / 256.0);
        }
        destination.set((row, column, channel), sum);
    });
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (device, launch) = (Device::new()?, Launch::threads(SIZE * SIZE * 3));
    let (image, scratch) = (device.zeros(&[SIZE, SIZE, 3])?, device.zeros(&[SIZE, SIZE / 2, 3])?);
    device.launch(&Kernel::new("draw_rings", draw_rings)?, launch, (&image,))?;

    // The same kernel blurs down the columns, on views with rows and columns transposed.
    let (blur, right_half) = (Kernel::new("blur_rows", blur_rows)?, image.slice(1, SIZE / 2..)?);
    device.launch(&blur, launch, (&right_half, &scratch))?;
    device.launch(&blur, launch, (&scratch.permute(&[1, 0, 2])?, &right_half.permute(&[1, 0, 2])?))?;
    let pixels = kernels::map(&image, |shade| shade.round().to::<u8>())?.read()?;

    let path = std::env::args().nth(1).unwrap_or("blur.png".into());
    let mut png = png::Encoder::new(std::fs::File::create(&path)?, SIZE as u32, SIZE as u32);
    png.set_color(png::ColorType::Rgb);
    png.write_header()?.write_image_data(&pixels)?;
    println!("wrote {path}");
    Ok(())
}
