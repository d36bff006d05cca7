//! The `lanemap-viewer` command: a window around the viewer, or one frame of it in a file.

mod desktop;

use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, ValueEnum};
use desktop::Desktop;
use egui::{ThemePreference, Vec2};
use lanemap::check::CheckOptions;
use lanemap_viewer::model::Model;
use lanemap_viewer::{Platform, Viewer, raster};

const WINDOW: Vec2 = Vec2::new(1280.0, 800.0);
const MIN_WINDOW_SIZE: Vec2 = Vec2::new(900.0, 600.0);

/// Shows which thread of an MLIR GPU kernel does what.
#[derive(Parser)]
#[command(version)]
struct Arguments {
    /// An MLIR file [default: a gallery of examples]
    file: Option<PathBuf>,
    /// Draw one frame to a PNG file and exit, with no window
    #[arg(long, value_name = "OUT.png")]
    screenshot: Option<PathBuf>,
    /// The colours [default: the system's, or light in a screenshot]
    #[arg(long)]
    theme: Option<Theme>,
    /// Stop a run that has not ended after this many steps
    #[arg(long, value_name = "N", default_value_t = CheckOptions::STEPS)]
    steps: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Theme {
    Light,
    Dark,
}

struct Window(Viewer);

impl eframe::App for Window {
    fn ui(&mut self, ui: &mut egui::Ui, _: &mut eframe::Frame) {
        self.0.show(ui);
    }
}

fn main() -> ExitCode {
    run(Arguments::parse()).map_or_else(
        |error| {
            eprintln!("{error}");
            ExitCode::FAILURE
        },
        |()| ExitCode::SUCCESS,
    )
}

fn run(Arguments { file, screenshot, theme, steps }: Arguments) -> Result<(), Box<dyn Error>> {
    let mut model = Model::new(Box::new(Desktop), steps);
    if let Some(file) = &file {
        model.open(file).map_err(|message| format!("error: {message}"))?;
    }
    let theme = theme.map(|theme| if theme == Theme::Dark { egui::Theme::Dark } else { egui::Theme::Light });
    if let Some(out) = screenshot {
        return draw(model, theme.unwrap_or(egui::Theme::Light), &out);
    }
    let viewport = egui::ViewportBuilder::default().with_inner_size(WINDOW).with_min_inner_size(MIN_WINDOW_SIZE);
    let create = |context: &eframe::CreationContext| -> Result<Box<dyn eframe::App>, _> {
        context.egui_ctx.set_theme(theme.map_or(ThemePreference::System, Into::into));
        Ok(Box::new(Window(Viewer::new(model))))
    };
    eframe::run_native("lanemap", eframe::NativeOptions { viewport, ..Default::default() }, Box::new(create))
        .map_err(|error| format!("error: no window can be opened: {error}").into())
}

/// A file with an error is drawn too, and then the error is the outcome.
fn draw(mut model: Model, theme: egui::Theme, out: &Path) -> Result<(), Box<dyn Error>> {
    model.update();
    while model.activity().is_some() {
        std::thread::sleep(Duration::from_millis(5));
        model.update();
    }
    let mut viewer = Viewer::new(model);
    let png = raster::png(WINDOW, 1.0, theme, |ui| viewer.show(ui))?;
    Desktop.write(out, &png).map_err(|error| format!("error: {}: {error}", out.display()))?;
    viewer.model.error().map_or(Ok(()), |error| Err(error.clone().into()))
}
