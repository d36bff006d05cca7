//! Draws the model with egui, and turns input into changes to it.

mod array;
mod arrows;
mod bars;
mod cell;
mod controls;
mod draw_context;
mod findings;
mod grid_view;
mod lanes;
mod layout;
mod mask;
mod memory;
mod rects;
mod source;
mod theme;
mod view;

use std::time::Duration;

use bars::{COMMANDS, Command};
use egui::{Align, CentralPanel, Frame, Key, Layout, Margin, Panel, RichText, Ui, Vec2, ViewportCommand};
use mask::MaskEditor;
use rects::within;
use source::{Shown, SourcePane};
use theme::Palette;
use view::View;

use crate::model::view_model::ViewModel;
use crate::model::{Intent, Model, Move, Stride};
use crate::raster;

/// How often the file is compared with the document, and how often a busy model is polled.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);
const POLL_INTERVAL: Duration = Duration::from_millis(15);
/// The pixels to a point in an exported picture.
const EXPORT_SCALE: f32 = 2.0;
const NOTHING_TO_DRAW: &str =
    "Nothing to draw: @main reaches no launch, and no kernel with a mapped loop declares its block size.";

/// The whole user interface.
pub struct Viewer {
    /// What it shows.
    pub model: Model,
    view: View,
    /// The document that `view` is of, as the model counts them.
    viewed: u64,
    picture_size: Vec2,
    mask: MaskEditor,
    source: SourcePane,
    shows_gallery: bool,
    title: String,
    watched_at: f64,
}

impl Viewer {
    /// The gallery is open if the model has one of its examples.
    pub fn new(model: Model) -> Self {
        Self {
            shows_gallery: model.session.example.is_some(),
            model,
            view: View::default(),
            viewed: 0,
            picture_size: Vec2::ZERO,
            mask: MaskEditor::default(),
            source: SourcePane::default(),
            title: String::new(),
            watched_at: 0.0,
        }
    }

    /// Handles a frame's input, and fills `ui`.
    pub fn show(&mut self, ui: &mut Ui) {
        theme::install(ui.ctx());
        let shortcut = self.handle_input(ui);
        let awaited = self.model.activity();
        self.model.update();
        if std::mem::replace(&mut self.viewed, self.model.documents_shown()) != self.viewed {
            (self.view, self.mask) = Default::default();
        }
        let (before, view_model) = (self.model.session.clone(), self.model.view_model());
        let command = self.panels(ui, view_model.as_ref());
        bars::question(ui, &mut self.model);
        if let Some(command) = command.or(shortcut).filter(|&command| is_possible(command, view_model.as_ref())) {
            self.execute(ui, command, view_model);
        }
        self.update_window(ui);
        // Panels find their new sizes in the frame after a change.
        if self.model.session != before
            || self.model.activity() != awaited
            || ui.input(|input| input.pointer.any_click())
        {
            ui.ctx().request_repaint();
        } else if self.model.activity().is_some() {
            ui.ctx().request_repaint_after(POLL_INTERVAL);
        } else if self.model.session.document.path().is_some() {
            ui.ctx().request_repaint_after(WATCH_INTERVAL);
        }
    }

    /// What the window is called.
    pub fn title(&self) -> &str {
        &self.title
    }

    fn handle_input(&mut self, ui: &Ui) -> Option<Command> {
        let (model, now) = (&mut self.model, ui.input(|input| input.time));
        if now - self.watched_at >= WATCH_INTERVAL.as_secs_f64() {
            self.watched_at = now;
            model.watch();
        }
        if let Some(path) = ui.input(|input| Some(input.raw.dropped_files.first()?.path().to_owned())) {
            model.request(Intent::Open(path));
        }
        if ui.input(|input| input.viewport().close_requested()) && !model.has_quit() {
            ui.ctx().send_viewport_cmd(ViewportCommand::CancelClose);
            model.request(Intent::Quit);
        }
        if model.question().is_some() {
            return None;
        }
        // The arrow keys belong to whatever has the focus.
        if ui.memory(|memory| memory.focused().is_none()) {
            for (key, stride) in ui.input(pressed_keys) {
                match key {
                    Key::ArrowLeft => model.step(Move::Back(stride)),
                    Key::ArrowRight => model.step(Move::Forward(stride)),
                    Key::Home => model.step(Move::To(0)),
                    Key::End => model.step(Move::To(usize::MAX)),
                    Key::Escape => {
                        self.view.held = None;
                        model.unfollow();
                    }
                    _ => {}
                }
            }
        }
        // Shift is tried first, since a shortcut without it matches either way.
        let mut commands = COMMANDS.into_iter().rev();
        commands.find(|(.., keys)| ui.input_mut(|input| input.consume_shortcut(keys))).map(|(command, ..)| command)
    }

    fn panels(&mut self, ui: &mut Ui, view_model: Option<&ViewModel>) -> Option<Command> {
        let (model, palette) = (&mut self.model, Palette::of(ui));
        ui.painter().rect_filled(ui.max_rect(), 0, palette.chrome);
        let chrome = |x, y| Frame::NONE.fill(palette.chrome).inner_margin(Margin::symmetric(x, y));
        let command = Panel::top("menu").frame(chrome(10, 5)).show(ui, |ui| {
            let command = bars::menu(ui, model, &mut self.shows_gallery, |command| is_possible(command, view_model));
            if self.shows_gallery {
                bars::gallery(ui, model);
            }
            command
        });
        Panel::bottom("status").frame(chrome(10, 4)).exact_size(30.0).show(ui, |ui| bars::status(ui, model));
        let is_wide = self.source.shown == Shown::Both;
        let width = ui.available_width();
        let side = Panel::right(("source", is_wide)).default_size(width * if is_wide { 0.56 } else { 0.335 });
        side.size_range(240.0..=width * 0.7).frame(chrome(8, 6)).show(ui, |ui| {
            Panel::bottom("findings")
                .frame(chrome(2, 6))
                .show_separator_line(false)
                .show(ui, |ui| findings::show(ui, model));
            self.source.show(ui, model);
        });
        Panel::top("controls")
            .frame(chrome(12, 6))
            .show(ui, |ui| controls::show(ui, model, view_model, &mut self.mask));
        self.picture_size = ui.available_size();
        let clicked = paper(ui, |ui| {
            let Some(view_model) = view_model else {
                let is_final = model.error().is_none() && model.activity().is_none() && !model.was_cancelled();
                ui.label(RichText::new(if is_final { NOTHING_TO_DRAW } else { "" }).size(15.0).weak());
                return None;
            };
            let (available_rect, clicked) = (ui.max_rect(), self.view.show(ui, view_model));
            if model.error().is_some() {
                let note = RichText::new("This is the last good picture.")
                    .color(palette.fault)
                    .background_color(palette.paper);
                within(ui, available_rect, |ui| ui.with_layout(Layout::top_down(Align::Max), |ui| ui.label(note)));
            }
            clicked
        });
        model.session.focus.block = clicked.unwrap_or(model.session.focus.block);
        command.inner
    }

    fn execute(&mut self, ui: &Ui, command: Command, view_model: Option<ViewModel>) {
        match (command, view_model) {
            (Command::Open, _) => self.model.choose_file(),
            (Command::Save, _) => self.model.save(),
            (Command::SaveAs, _) => self.model.save_as(),
            (Command::Quit, _) => self.model.request(Intent::Quit),
            (Command::ExportSvg, Some(view_model)) => self.model.export("svg", || Ok(view_model.to_svg().into())),
            (Command::ExportPng, Some(view_model)) => self.model.export("png", || {
                let draw = |ui: &mut Ui| {
                    theme::install(ui.ctx());
                    paper(ui, |ui| self.view.for_export().show(ui, &view_model));
                };
                raster::png(self.picture_size, EXPORT_SCALE, ui.ctx().theme(), draw).map_err(|error| error.to_string())
            }),
            (Command::ExportSvg | Command::ExportPng, None) => {}
        }
        ui.ctx().request_repaint();
    }

    fn update_window(&mut self, ui: &Ui) {
        let title = format!("{} - lanemap", bars::title(&self.model));
        if title != self.title {
            self.title = title.clone();
            ui.ctx().send_viewport_cmd(ViewportCommand::Title(title));
        }
        if self.model.has_quit() {
            ui.ctx().send_viewport_cmd(ViewportCommand::Close);
        }
    }
}

fn is_possible(command: Command, view_model: Option<&ViewModel>) -> bool {
    match command {
        Command::ExportPng => view_model.is_some(),
        Command::ExportSvg => view_model.is_some_and(|view_model| !view_model.analysis.loops.is_empty()),
        Command::Quit => !cfg!(target_family = "wasm"),
        _ => true,
    }
}

/// Each key that went down, and the stride that its modifiers ask for.
fn pressed_keys(input: &egui::InputState) -> Vec<(Key, Stride)> {
    let pressed = |event: &egui::Event| match *event {
        egui::Event::Key { key, pressed: true, modifiers, .. } => {
            Some((key, if modifiers.shift { Stride::Phase } else { Stride::Op }))
        }
        _ => None,
    };
    input.events.iter().filter_map(pressed).collect()
}

/// Fills the rest of `ui` with the picture's background.
fn paper<T>(ui: &mut Ui, add: impl FnOnce(&mut Ui) -> T) -> T {
    let frame =
        Frame::NONE.fill(Palette::of(ui).paper).inner_margin(Margin { left: 14, right: 14, top: 10, bottom: 2 });
    CentralPanel::no_frame().frame(frame).show(ui, add).inner
}
