//! Times frames of a block of 1,024 threads in a grid of a million blocks, in a window of 1280 by 800.

#[path = "../tests/viewer/fake.rs"]
mod fake;

use std::time::{Duration, Instant};

use egui::{Context, Event, Key, Modifiers, MouseWheelUnit, Pos2, RawInput, Rect, TouchPhase, pos2, vec2};
use lanemap_viewer::Viewer;
use lanemap_viewer::model::{Intent, Mode, Model, Playground};

const FRAMES: usize = 300;
/// The check of every block is cut short, since it has no bearing on a frame.
const STEPS: u64 = 1_000_000;
const GRID_PANE: Pos2 = pos2(90.0, 350.0);

type Input = fn(usize) -> Vec<Event>;

fn viewer(mapping: &str, trips: [u32; 2], mode: Mode) -> Viewer {
    let mut model = Model::new(Box::new(fake::Fake::default()), STEPS);
    model.request(Intent::Playground);
    let mapping = format!("#gpu.{mapping}<linear_dim_1>, #gpu.{mapping}<linear_dim_0>");
    model.set_playground(Playground { grid: [1000, 1000, 1], block: [1024, 1, 1], trips: trips.into(), mapping });
    model.update();
    assert!(model.error().is_none());
    model.session.cursor.mode = mode;
    Viewer::new(model)
}

fn sweep(frame: usize) -> Vec<Event> {
    vec![Event::PointerMoved(pos2(20.0 + (frame * 37 % 820) as f32, 260.0 + (frame * 13 % 440) as f32))]
}

fn scroll(_: usize) -> Vec<Event> {
    let (unit, delta, phase) = (MouseWheelUnit::Point, vec2(-7.0, -30.0), TouchPhase::Move);
    vec![
        Event::PointerMoved(GRID_PANE),
        Event::MouseWheel { unit, delta, phase, modifiers: Modifiers::NONE, source: egui::MouseWheelSource::Trackpad },
    ]
}

fn step(frame: usize) -> Vec<Event> {
    let key = if frame % 20 < 10 { Key::ArrowRight } else { Key::ArrowLeft };
    vec![Event::Key { key, physical_key: None, pressed: true, repeat: false, modifiers: Modifiers::NONE }]
}

fn main() {
    let cases: [(&str, Viewer, Input); 5] = [
        ("64x64 over threads, at rest", viewer("thread", [64, 64], Mode::Layout), |_| Vec::new()),
        ("64x64 over threads, pointing", viewer("thread", [64, 64], Mode::Layout), sweep),
        ("64x64 over threads, stepping", viewer("thread", [64, 64], Mode::Steps), step),
        ("1000x1000 over blocks, pointing", viewer("block", [1000, 1000], Mode::Layout), sweep),
        ("1000x1000 over blocks, panning", viewer("block", [1000, 1000], Mode::Layout), scroll),
    ];
    println!("{:<34}{:>24}{:>24}", "ms: median, 99th percentile", "layout", "tessellation");
    for (name, mut viewer, events) in cases {
        let (context, mut times) = (Context::default(), [Vec::new(), Vec::new()]);
        for frame in 0..FRAMES {
            let screen_rect = Some(Rect::from_min_size(Pos2::ZERO, vec2(1280.0, 800.0)));
            let input = RawInput { screen_rect, events: events(frame), ..Default::default() };
            let start = Instant::now();
            let mut output = context.run_ui(input, |ui| viewer.show(ui));
            let laid_out = Instant::now();
            output.textures_delta.clear();
            std::hint::black_box(context.tessellate(output.shapes, output.pixels_per_point));
            times.iter_mut().zip([laid_out - start, laid_out.elapsed()]).for_each(|(times, time)| times.push(time));
        }
        let [layout, tessellation] = times.map(|mut times: Vec<Duration>| {
            times.sort();
            let [median, worst] = [50, 99].map(|percent| times[FRAMES * percent / 100].as_secs_f64() * 1e3);
            format!("{median:.2}, {worst:.2}")
        });
        println!("{name:<34}{layout:>24}{tessellation:>24}");
    }
}
