//! Drives the viewer as a user does, by the labels of its controls and cells.

mod command;
mod fake;
mod files;
mod layout;
mod looks;
mod programs;
mod steps;

use std::path::Path;

use egui::{Key, Modifiers, Theme};
use egui_kittest::kittest::Queryable;
use egui_kittest::{Harness, TestRenderer};
use fake::Fake;
use lanemap_viewer::model::Model;
use lanemap_viewer::raster::Raster;
use lanemap_viewer::{Platform, Viewer};

const STEPS: u64 = 100_000;
const RACE: &str = include_str!("../../gallery/race.mlir");
const TILES: &str = include_str!("../../gallery/tiles.mlir");

#[derive(Default)]
struct Renderer(Raster);

impl TestRenderer for Renderer {
    fn handle_delta(&mut self, delta: &mut egui::TexturesDelta) {
        self.0.update(delta);
    }

    fn render(&mut self, context: &egui::Context, output: &egui::FullOutput) -> Result<image::RgbaImage, String> {
        Ok(self.0.paint(context, output.shapes.clone()))
    }
}

struct User {
    screen: Harness<'static, Viewer>,
    fake: Fake,
}

impl User {
    /// Starts the viewer on its gallery.
    fn new() -> Self {
        let fake = Fake::default();
        let viewer = Viewer::new(Model::new(Box::new(fake.clone()), STEPS));
        let builder = Harness::builder().with_size([1280.0, 800.0]).with_theme(Theme::Light).with_max_steps(12);
        let builder = builder.renderer(Renderer::default()).with_render_cursor(false);
        let mut screen = builder.build_ui_state(|ui, viewer: &mut Viewer| viewer.show(ui), viewer);
        screen.run();
        Self { screen, fake }
    }

    fn with_example(title: &str) -> Self {
        let mut user = Self::new();
        user.click(title);
        user
    }

    fn with_file(contents: impl AsRef<[u8]>) -> Self {
        let mut user = Self::new();
        user.open(contents);
        user
    }

    /// Opens `kernel.mlir` through the dialog.
    fn open(&mut self, contents: impl AsRef<[u8]>) {
        self.write(contents);
        self.command(Modifiers::COMMAND, Key::O, "kernel.mlir");
    }

    fn write(&self, contents: impl AsRef<[u8]>) {
        self.fake.write(Path::new("kernel.mlir"), contents.as_ref()).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        self.fake.read(Path::new(name)).unwrap()
    }

    /// Presses a shortcut, and answers any dialog with this file.
    fn command(&mut self, modifiers: Modifiers, key: Key, file: &str) {
        self.fake.0.borrow_mut().answer = Some(file.into());
        self.screen.key_press_modifiers(modifiers, key);
        self.wait();
    }

    /// Advances egui's clock by one second.
    fn wait(&mut self) {
        self.screen.run_steps(4);
    }

    fn click(&mut self, label: &str) {
        self.screen.get_by_label(label).click();
        self.wait();
    }

    /// Picks an option from the list with this label.
    fn choose(&mut self, label: &str, option: &str) {
        self.screen.get_by_role_and_label(egui::Role::ComboBox, label).click();
        self.wait();
        self.click(option);
    }

    fn hover_over(&mut self, label: &str) {
        self.screen.get_by_label_contains(label).hover();
        self.wait();
    }

    fn press(&mut self, key: Key) {
        self.screen.key_press(key);
        self.wait();
    }

    /// Replaces what the field with this label holds.
    fn enter(&mut self, label: &str, text: &str) {
        let is_field =
            |node: &egui_kittest::Node| egui_kittest::kittest::NodeT::accesskit_node(node).role() != egui::Role::Label;
        self.screen.get_all_by_label(label).rfind(is_field).unwrap().focus();
        self.wait();
        self.screen.key_press_modifiers(Modifiers::COMMAND, Key::A);
        self.screen.event(egui::Event::Text(text.into()));
        self.wait();
    }

    #[track_caller]
    fn assert_visible(&self, expected: &str) {
        self.screen.get_all_by_label_contains(expected).for_each(drop);
    }

    #[track_caller]
    fn assert_not_visible(&self, expected: &str) {
        assert_eq!(self.screen.query_all_by_label_contains(expected).count(), 0, "{expected}");
    }

    fn model(&self) -> &Model {
        &self.screen.state().model
    }

    fn text(&self) -> &str {
        &self.model().session.document.text
    }
}
