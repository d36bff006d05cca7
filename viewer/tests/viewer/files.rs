//! Opening, saving, reloading and exporting.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use egui::{Key, Modifiers};

use crate::{RACE, TILES, User};

#[test]
fn a_broken_file_shows_its_error_and_keeps_the_last_picture() {
    let mut user = User::with_file("func.func @main() {\n  %x = arith.adi %a, %b : i32\n}");
    user.assert_visible("kernel.mlir:2:8: ");
    user.assert_visible("This is the last good picture.");
    user.assert_visible("Thread 4: physical id 4, logical id 1");
    user.click("Mask bit 0");
    assert!(!user.model().session.document.is_edited());

    user.write(TILES);
    user.wait();
    user.assert_visible("16 iterations over 16 threads");
    user.assert_not_visible("last good picture");
}

#[test]
fn an_error_is_shown_in_place() {
    let mut user = User::with_file(TILES);
    user.write(TILES.replace("apply #at(%column, %j)", "aply #at(%column, %j)"));
    user.wait();
    user.screen.snapshot("error");
}

#[test]
fn an_unreadable_file_leaves_the_document_unchanged() {
    let mut user = User::with_file(b"// fine\n\xff");
    user.assert_visible("kernel.mlir:2: this is not UTF-8 text");
    user.command(Modifiers::COMMAND, Key::O, "missing.mlir");
    user.assert_visible("missing.mlir: ");
    assert_eq!(user.model().session.document.name(), "mask.mlir");
    user.open("");
    user.assert_visible("Nothing to draw");
}

#[derive(Debug)]
struct Dropped(PathBuf);

impl egui::DroppedFile for Dropped {
    fn path(&self) -> &Path {
        &self.0
    }

    fn bytes(&self) -> Result<Vec<u8>, String> {
        Err("the viewer reads through its platform".into())
    }
}

#[test]
fn a_dropped_file_is_saved_with_its_own_line_endings() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n").replace("  ", "\t"));
    let mut user = User::new();
    user.write(windows(TILES));
    user.screen.input_mut().dropped_files.push(Arc::new(Dropped("kernel.mlir".into())));
    user.wait();
    user.choose("Dimension 0", "x");
    user.assert_visible("kernel.mlir (edited)");
    user.command(Modifiers::COMMAND, Key::S, "not asked for");
    let edited = TILES.replacen("<y>, #gpu.thread<x>", "<x>, #gpu.thread<y>", 1);
    assert_eq!(String::from_utf8(user.read("kernel.mlir")).unwrap(), windows(&edited));
    user.assert_not_visible("(edited)");
}

#[test]
fn discarding_edits_needs_confirmation() {
    let mut user = User::with_file(TILES);
    user.enter("MLIR source", "// mine");
    for answer in ["Go back", "Save them"] {
        user.fake.0.borrow_mut().is_read_only = true;
        user.command(Modifiers::COMMAND, Key::Q, "");
        user.click(answer);
        assert!(!user.model().has_quit() && user.text() == "// mine");
    }
    user.assert_visible("kernel.mlir cannot be written");
    user.fake.0.borrow_mut().is_read_only = false;

    user.write(RACE);
    user.wait();
    user.click("Keep my edits");
    user.assert_not_visible("has changed on disk");
    user.click("Banks");
    user.click("Save them");
    assert_eq!((user.read("kernel.mlir"), user.model().session.document.name()), (b"// mine".into(), "banks.mlir"));

    user.open(TILES);
    user.enter("MLIR source", "// mine");
    user.write(RACE);
    user.wait();
    user.click("Reload, and lose my edits");
    assert_eq!(user.text(), RACE);
}

#[test]
fn undoing_never_brings_back_another_document() {
    let mut user = User::with_file(TILES);
    user.enter("MLIR source", "// mine");
    user.click("Race");
    user.click("Discard them");
    user.enter("MLIR source", "// another");
    (0..3).for_each(|_| user.command(Modifiers::COMMAND, Key::Z, ""));
    assert_eq!(user.text(), RACE);
}

#[test]
fn pictures_are_exported() {
    let mut user = User::new();
    user.command(Modifiers::COMMAND | Modifiers::SHIFT, Key::E, "mask.svg");
    let maps = lanemap::Program::parse("", user.text()).unwrap().loop_maps(Default::default()).unwrap();
    assert_eq!(user.read("mask.svg"), lanemap::mapping::to_svg(&maps).into_bytes());

    user.command(Modifiers::COMMAND, Key::E, "mask.png");
    let picture = image::load_from_memory(&user.read("mask.png")).unwrap().into_rgb8();
    let has = |colour: &[u8; 3]| picture.pixels().any(|pixel| pixel.0 == *colour);
    assert_eq!(lanemap::mapping::COLOURS[..4].iter().map(has).collect::<Vec<_>>(), [true, true, true, false]);
    assert!(picture.width() > 1500);
}
