//! Image snapshots. `UPDATE_SNAPSHOTS=1` regenerates them.

use crate::User;

#[test]
fn snapshot_mask() {
    User::new().screen.snapshot("mask");
}

#[test]
fn snapshot_shuffle_dark_theme() {
    let mut user = User::with_example("Shuffles");
    user.click("Next op");
    user.click("Theme");
    user.click("Dark");
    user.screen.snapshot("shuffle");
}

#[test]
fn snapshot_race() {
    User::with_example("Race").screen.snapshot("race");
}
