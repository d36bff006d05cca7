//! Masks, mappings and what pointing at a cell shows.

use egui::Key;
use egui_kittest::kittest::Queryable;
use lanemap_viewer::model::{GALLERY, Model};

use crate::{STEPS, TILES, User};

/// The first threads' logical ids, as their cells give them.
fn logical_ids(user: &User, threads: u32) -> String {
    let id = |thread| {
        let says = |expected: String| {
            user.screen
                .query_by_label_contains(&format!("Thread {thread}: physical id {thread}, {expected};"))
                .is_some()
        };
        let logical = (0..threads).find(|id| says(format!("logical id {id}"))).map(|id| id.to_string());
        logical.or(says("inactive".into()).then(|| "-".into())).unwrap()
    };
    (0..threads).map(id).collect()
}

#[test]
fn toggling_a_mask_bit_gives_new_logical_ids() {
    let mut user = User::new();
    user.assert_visible("mask 0b110100");
    assert_eq!(logical_ids(&user, 8), "--0-12--");
    user.click("Mask bit 3");
    assert_eq!(logical_ids(&user, 8), "--0123--");
    user.click("Mask bit 2");
    assert_eq!(logical_ids(&user, 8), "---012--");
    user.assert_visible("Iteration 4: thread 4, logical id 1");
    assert!(user.text().contains("#gpu.mask<0x38>"));
}

#[test]
fn a_mask_is_dragged_or_typed_and_never_empty() {
    let mut user = User::new();
    let [first, last] = ["Mask bit 0", "Mask bit 3"].map(|bit| user.screen.get_by_label(bit).rect().center());
    user.screen.hover_at(first);
    user.screen.drag_at(first);
    user.screen.hover_at(last);
    user.screen.drop_at(last);
    user.wait();
    assert_eq!(logical_ids(&user, 8), "012345--");
    for (typed, ids) in [("0xc1", "0-----12"), ("0b10", "-0------"), ("0xz", "-0------")] {
        user.enter("Mask value", typed);
        assert_eq!(logical_ids(&user, 8), ids);
    }
    user.assert_visible("the mask '0xz' is not a number");
    user.click("Mask bit 1");
    user.assert_visible("the mask is empty");
    user.enter("Mask value", "0x100");
    user.assert_visible("the mask leaves no unit of this launch active");
    user.click("All");
    assert_eq!(logical_ids(&user, 8), "01234567");
}

#[test]
fn hovering_links_threads_iterations_and_elements() {
    let mut user = User::new();
    user.hover_over("Thread 4:");
    user.assert_visible(
        "lane 4 of warp 0. It runs iterations 1, 4, 7, 10. It touches %out[1], %out[4], %out[7], %out[10].",
    );
    user.hover_over("Iteration 7:");
    user.assert_visible("Iteration 7: thread 4, logical id 1. It touches %out[7].");
    user.hover_over("%out[8]:");
    user.assert_visible("%out[8]: holds 8; written by thread 5; sector 1. It is touched in iteration 8.");

    user.click("Masked warps");
    user.hover_over("Thread 97:");
    user.assert_visible("physical warp id 3, logical id 1; lane 1 of warp 3, warpgroup 0");
    // The warp's first thread performs the store for all of its lanes.
    user.assert_not_visible("It touches");
    user.hover_over("Thread 96:");
    user.assert_visible("It touches %out[0, 1], %out[0, 5],");
}

#[test]
fn the_controls_rewrite_the_mapping_in_a_file() {
    let mut user = User::with_file(TILES);
    user.assert_visible("Iteration (1, 2): thread 6,");
    user.choose("Dimension 0", "x");
    user.assert_visible("Iteration (1, 2): thread 9,");
    assert_eq!(user.text(), TILES.replacen("<y>, #gpu.thread<x>", "<x>, #gpu.thread<y>", 1));

    user.screen.get_by_label_contains("Block (2, 1, 0)").click();
    user.wait();
    user.hover_over("Iteration (0, 0):");
    user.assert_visible("It touches %in[4, 8], %tile[0, 0].");

    let outer = TILES.lines().position(|line| line.contains("(%row, %column) in")).unwrap() + 1;
    user.choose("Loop", &format!("line {outer}: blocks"));
    user.click("Linear ids");
    user.click("Mask bit 0");
    user.assert_visible("Block (1, 0, 0): physical block id 1, logical id 0");
    assert!(user.text().contains("[#gpu.block<linear_dim_1>, #gpu.block<linear_dim_0>, #gpu.mask<0x3e>]"));
}

#[test]
fn the_controls_never_rewrite_another_loop() {
    let later = "scf.forall (%j) in (8) { } {mapping = [#gpu.warp<linear_dim_0>]}";
    for (attribute, label) in
        [("lanemap.spread", "Edit this mapping in the text."), ("\"mapping\" = [#gpu.thread<x>]", "Mapped to")]
    {
        let first = format!("scf.forall (%i) in (4) {{ gpu.printf \"%d\", %i : index }} {{{attribute}}}");
        let user = User::with_file(format!("func.func @main() {{\n{first}\n{later}\nreturn }}"));
        user.assert_visible("4 iterations over");
        user.assert_visible(label);
        user.assert_not_visible("Mask bit");
    }
}

#[test]
fn the_playground_writes_the_program_that_it_shows() {
    let mut user = User::with_example("Playground");
    user.choose("Mapped to", "warps");
    user.choose("Subgroup size", "8 lanes");
    user.assert_visible("96 iterations over 8 warps");
    user.enter("Block size y", "2");
    user.press(Key::Enter);
    user.click("Add a dimension");
    user.assert_visible("384 iterations over 16 warps");
    let program = lanemap::Program::parse("playground", user.text()).unwrap();
    assert_eq!(program.loop_maps(lanemap::SubgroupSize::Lanes(8)).unwrap()[0].units, Some(16));
}

#[test]
fn only_the_cells_in_view_exist_and_zooming_changes_which() {
    let mut user = User::with_example("Playground");
    for axis in ["Grid size x", "Grid size y"] {
        user.enter(axis, "1000");
        user.press(Key::Enter);
    }
    user.enter("Chosen block y", "999");
    user.press(Key::Enter);
    let blocks = |user: &User| {
        user.screen.query_all_by_label_contains(", 0)").filter(|node| node.rect().width() < 200.0).count()
    };
    let before = blocks(&user);
    assert!((10..500).contains(&before), "{before}");
    user.screen.get_by_label("Block (0, 999, 0)").hover();
    (0..3).for_each(|_| user.press(Key::Plus));
    assert!(blocks(&user) < before / 2);
    user.assert_visible("Out of steps");
}

#[test]
fn a_session_can_be_stored_and_resumed() {
    let mut user = User::new();
    user.click("Mask bit 7");
    user.press(Key::End);
    let stored = serde_json::to_string(&user.model().session).unwrap();
    let mut model = Model::resume(Box::new(user.fake.clone()), STEPS, serde_json::from_str(&stored).unwrap());
    model.update();
    assert_eq!(
        (&model.session, model.list_displayed_lines()),
        (&user.model().session, user.model().list_displayed_lines())
    );
}

#[test]
fn the_examples_pass_the_checker_and_match_on_the_gpu() {
    let mut user = User::new();
    for example in GALLERY.iter().filter(|example| example.title != "Race") {
        user.click(example.title);
        user.assert_visible("The checker finds nothing wrong.");
        assert!(user.model().wgsl().contains("@compute"), "{}", example.title);
        user.click("Run on GPU");
        user.assert_visible("agrees with the interpreter on every line printed");
    }
}
