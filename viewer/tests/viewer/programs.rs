//! Any program that lanemap is tested with can be shown, in any size of window.

use egui::{Key, Modifiers, pos2};

use crate::User;

#[test]
fn every_test_program_can_be_drawn_stepped_and_hovered() {
    let (mut user, mut pictures) = (User::new(), 0);
    let paths = ["programs", "faults"].map(|folder| std::fs::read_dir(format!("../tests/{folder}")).unwrap());
    let mut paths: Vec<_> = paths.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    paths.retain(|path| path.extension().unwrap() == "mlir");
    paths.sort();
    for (index, path) in paths.iter().enumerate() {
        user.screen.set_size([[1280.0, 800.0], [900.0, 600.0], [300.0, 200.0]][index % 3].into());
        user.open(std::fs::read(path).unwrap());
        let keys = [(Modifiers::NONE, Key::End), (Modifiers::NONE, Key::ArrowLeft), (Modifiers::SHIFT, Key::ArrowLeft)];
        for (modifiers, key) in keys {
            (0..4)
                .for_each(|place| user.screen.hover_at(pos2(40.0 + 130.0 * place as f32, 480.0 - 60.0 * place as f32)));
            user.screen.key_press_modifiers(modifiers, key);
            user.screen.step();
        }
        let model = user.model();
        assert!(model.notice.is_none() && (model.report().is_some() || model.error().is_some()), "{}", path.display());
        pictures += usize::from(!model.list_displayed_lines().is_empty());
    }
    assert!(pictures > paths.len() / 2, "{pictures} of {}", paths.len());
}
