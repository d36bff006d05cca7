//! Stepping through a run, and following findings into it.

use egui::{Key, Modifiers};
use egui_kittest::kittest::{NodeT, Queryable};

use crate::{RACE, User};

fn line_of(text: &str, expected: &str) -> usize {
    text.lines().position(|line| line.contains(expected)).unwrap() + 1
}

#[test]
fn stepping_over_a_shuffle_shows_each_source_lane() {
    let mut user = User::with_example("Shuffles");
    user.assert_visible("Thread 1: lane 1 of warp 0; receives 5 from thread 5");
    user.click("Next op");
    user.assert_visible("Thread 1: lane 1 of warp 0; invalid, so it keeps 5");
    user.assert_visible("Thread 2: lane 2 of warp 0; receives 4 from thread 0");
    assert_eq!(user.model().list_displayed_lines(), [line_of(user.text(), "gpu.shuffle up")]);
    user.press(Key::ArrowRight);
    user.assert_visible("Thread 2: lane 2 of warp 0; computes 6");
    user.press(Key::Home);
    user.assert_visible("Thread 1: lane 1 of warp 0; computes 1");
    user.press(Key::ArrowRight);
    user.hover_over("Thread 1:");
    user.assert_visible("It shares data with thread 5.");
}

#[test]
fn branches_reductions_and_memory_costs_are_shown() {
    let mut user = User::with_example("Branches");
    user.assert_visible("32 of 64 threads");
    user.assert_visible("Thread 3: lane 3 of warp 0; writes 10");
    user.assert_visible("Thread 34: lane 2 of warp 1; inactive");
    user.click("Reduction");
    user.assert_visible("Thread 9: lane 9 of warp 0; brings 9 to add, gets 92");
    user.click("Coalescing");
    user.assert_visible("warp 0: 16 transactions where 4 would do: uncoalesced");
    user.click("Banks");
    user.assert_visible("warp 0: 8 bank passes where 1 would do: a bank conflict");
    user.assert_visible("32 banks of 4 bytes");
    user.press(Key::ArrowRight);
    user.assert_visible("warp 0: 1 bank pass");
}

#[test]
fn a_race_is_followed_to_its_threads_its_element_and_its_lines() {
    let mut user = User::with_file(RACE);
    let [store, load] = ["store %id", "memref.load"].map(|expected| line_of(RACE, expected));
    user.click(&format!("Thread 31, line {load}"));
    user.assert_visible(&format!("Race at memref.load, line {load}"));
    user.assert_visible(&format!(
        "Thread 32 writes %slots[32] on line {store}. Thread 31 reads %slots[32] on line {load}."
    ));
    user.click(&format!("Thread 32, line {store}"));
    assert!(
        user.model().list_displayed_lines().starts_with(&[store])
            && user.model().list_displayed_lines().contains(&load)
    );

    user.screen.key_press_modifiers(Modifiers::SHIFT, Key::ArrowRight);
    user.wait();
    user.assert_visible("%slots[32]: holds 32; written by thread 32; read by thread 31");
    user.click("Previous barrier");
    user.assert_visible(&format!("up to the barrier on line {}", line_of(RACE, "  gpu.barrier")));

    user.enter("MLIR source", &RACE.replace("// The cure: ", ""));
    user.assert_visible("The checker finds nothing wrong.");
}

#[test]
fn a_race_between_blocks_leads_to_each_block() {
    let text = RACE.replace("// The cure: ", "").replace("(%0 = %c1,", "(%0 = %c63,");
    let text = text.replace("memref.store %v,", "%b = arith.index_cast %bx : index to i32 memref.store %b,");
    let (mut user, line) = (User::with_file(&text), line_of(&text, "store %b"));
    for block in [1, 0] {
        user.click(&format!("Block {block}, thread 0, line {line}"));
        user.assert_visible(&format!("Lanes of block ({block}, 0, 0)"));
        user.assert_visible(&format!("Thread 0 writes %out[0] on line {line}."));
    }
}

#[test]
fn an_endless_loop_is_reported_and_never_runs_on_the_gpu() {
    let endless = "%yes = arith.constant true\nscf.while : () -> () { scf.condition(%yes) } do { scf.yield }";
    let text = RACE.replace("// The cure: gpu.barrier", endless);
    let mut user = User::with_file(&text);
    user.assert_visible("the run was stopped here after 100000 steps");
    user.click(&format!("Thread 0, line {}", line_of(&text, "scf.while")));
    user.assert_visible("Out of steps at scf.while");
    assert!(user.screen.get_by_label("Run on GPU").accesskit_node().is_disabled());
}

#[test]
fn an_endless_loop_on_the_host_ends_too() {
    let endless = "%yes = arith.constant true\nscf.while : () -> () { scf.condition(%yes) } do { scf.yield }";
    let user = User::with_file(format!("func.func @main() {{\n{endless}\nreturn }}"));
    user.assert_visible("the run was stopped here after 100000 steps");
    user.assert_visible("Host, line 3");
    assert!(user.model().activity().is_none() && user.model().get_gpu_blocker().is_some());
}

#[test]
fn tasks_run_in_the_background_and_can_be_cancelled() {
    let mut user = User::new();
    user.fake.0.borrow_mut().queue = Some(Vec::new());
    user.click("Tiles");
    user.assert_visible("Tracing…");
    user.click("Cancel");
    let jobs = user.fake.0.borrow_mut().queue.take().unwrap();
    jobs.into_iter().for_each(|job| pollster::block_on(job()));
    user.wait();
    user.assert_visible("mask 0b110100");
    user.click("Start again");
    user.assert_visible("16 iterations over 16 threads");
}
