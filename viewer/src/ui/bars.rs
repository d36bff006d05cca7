//! The menu, the gallery, the status line, and the question about edits.

use egui::{
    Align, Button, Id, Key, KeyboardShortcut, Label, Layout, Modal, Modifiers, RichText, ThemePreference, Ui, vec2,
};

use super::theme::Palette;
use crate::model::{Answer, GALLERY, Intent, Model, Notice};

/// What the File menu offers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Command {
    Open,
    Save,
    SaveAs,
    ExportPng,
    ExportSvg,
    Quit,
}

/// A shortcut with Shift follows the same one without.
pub const COMMANDS: [(Command, &str, KeyboardShortcut); 6] = {
    const SHIFTED: Modifiers = Modifiers::COMMAND.plus(Modifiers::SHIFT);
    [
        (Command::Open, "Open…", KeyboardShortcut::new(Modifiers::COMMAND, Key::O)),
        (Command::Save, "Save", KeyboardShortcut::new(Modifiers::COMMAND, Key::S)),
        (Command::SaveAs, "Save as…", KeyboardShortcut::new(SHIFTED, Key::S)),
        (Command::ExportPng, "Export the picture as PNG…", KeyboardShortcut::new(Modifiers::COMMAND, Key::E)),
        (Command::ExportSvg, "Export the mappings as SVG…", KeyboardShortcut::new(SHIFTED, Key::E)),
        (Command::Quit, "Quit", KeyboardShortcut::new(Modifiers::COMMAND, Key::Q)),
    ]
};

pub fn menu(
    ui: &mut Ui,
    model: &mut Model,
    shows_gallery: &mut bool,
    is_possible: impl Fn(Command) -> bool,
) -> Option<Command> {
    let mut chosen = None;
    egui::MenuBar::new().ui(ui, |ui| {
        ui.spacing_mut().button_padding.x = 7.0;
        ui.menu_button("File", |ui| {
            for (command, name, keys) in COMMANDS {
                let button = Button::new(name).shortcut_text(ui.ctx().format_shortcut(&keys));
                chosen = ui.add_enabled(is_possible(command), button).clicked().then_some(command).or(chosen);
            }
        });
        ui.menu_button("Theme", |ui| {
            let themes = [
                (ThemePreference::Light, "Light"),
                (ThemePreference::Dark, "Dark"),
                (ThemePreference::System, "System"),
            ];
            for (theme, name) in themes {
                if ui.radio(ui.ctx().options(|options| options.theme_preference) == theme, name).clicked() {
                    ui.ctx().set_theme(theme);
                }
            }
        });
        ui.toggle_value(shows_gallery, "Gallery");
        if ui.button("Playground").on_hover_text("A launch and a loop to try mappings on").clicked() {
            model.request(Intent::Playground);
        }
        ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
            ui.add(Label::new(RichText::new(title(model)).weak()).truncate());
        });
    });
    chosen
}

pub fn title(model: &Model) -> String {
    let document = &model.session.document;
    format!("{}{}", document.name(), if document.is_edited() { " (edited)" } else { "" })
}

pub fn gallery(ui: &mut Ui, model: &mut Model) {
    let (palette, cards) = (Palette::of(ui), GALLERY.len() as f32);
    let width = ((ui.available_width() + ui.spacing().item_spacing.x) / cards - ui.spacing().item_spacing.x).floor();
    egui::ScrollArea::horizontal().show(ui, |ui| {
        ui.horizontal(|ui| {
            for (index, example) in GALLERY.iter().enumerate() {
                let mut text = egui::text::LayoutJob::default();
                let format = |size, colour| egui::TextFormat::simple(egui::FontId::proportional(size), colour);
                text.append(example.title, 0.0, format(14.0, palette.ink));
                text.append(&format!("\n{}", example.summary), 0.0, format(11.5, palette.secondary_text));
                let card = Button::new((text, egui::Atom::grow())).min_size(vec2(width, 40.0));
                if ui.add(card.selected(model.session.example == Some(index))).accessible_name(example.title).clicked()
                {
                    model.request(Intent::Example(index));
                }
            }
        })
    });
}

pub fn status(ui: &mut Ui, model: &mut Model) {
    let palette = Palette::of(ui);
    ui.with_layout(Layout::right_to_left(Align::Center), |ui| {
        let obstacle = model.get_gpu_blocker();
        let run = ui.add_enabled(obstacle.is_none(), Button::new("Run on GPU"));
        if run.on_disabled_hover_text(obstacle.unwrap_or_default()).clicked() {
            model.run_on_gpu();
        }
        if let Some(activity) = model.activity() {
            if ui.button("Cancel").clicked() {
                model.cancel();
            }
            ui.weak(format!("{activity}…"));
        } else if model.was_cancelled() && ui.button("Start again").clicked() {
            model.restart();
        }
        let (colour, text) = match model.status() {
            Some(Notice::Success(text)) => (palette.good, text),
            Some(Notice::Error(text)) => (palette.fault, text),
            None => return,
        };
        ui.with_layout(Layout::left_to_right(Align::Center), |ui| {
            ui.add(Label::new(RichText::new(text).color(colour)).truncate())
        });
    });
}

pub fn question(ui: &Ui, model: &mut Model) {
    let (Some(intent), name) = (model.question(), model.session.document.name()) else { return };
    let (text, answers): (_, &[_]) = match intent {
        Intent::Reload(_) => (
            format!("{name} has changed on disk, and you have edited it here."),
            &[(Answer::Discard, "Reload, and lose my edits"), (Answer::Keep, "Keep my edits")],
        ),
        _ => (
            format!("Your edits to {name} have not been saved."),
            &[(Answer::Save, "Save them"), (Answer::Discard, "Discard them"), (Answer::Keep, "Go back")],
        ),
    };
    let modal = Modal::new(Id::unique("question")).show(ui.ctx(), |ui| {
        ui.spacing_mut().item_spacing.y = 12.0;
        ui.label(RichText::new(text).size(15.0));
        let clicked = |ui: &mut Ui| answers.iter().filter(|(_, name)| ui.button(*name).clicked()).last();
        ui.horizontal(clicked).inner.map(|&(answer, _)| answer)
    });
    if let Some(answer) = modal.inner.or(modal.should_close().then_some(Answer::Keep)) {
        model.answer(answer);
    }
}
