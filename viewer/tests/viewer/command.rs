//! The command, with real threads and files.

use std::process::Command;

#[test]
fn a_screenshot_is_drawn_with_no_window() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("broken.mlir"), "\nfunc.func @main(").unwrap();
    let tiles = concat!(env!("CARGO_MANIFEST_DIR"), "/gallery/tiles.mlir");
    for (file, status, message, is_drawn) in
        [("missing.mlir", 1, "missing.mlir: ", false), ("broken.mlir", 1, "broken.mlir:2:", true), (tiles, 0, "", true)]
    {
        let mut command = Command::new(env!("CARGO_BIN_EXE_lanemap-viewer"));
        let output = command.current_dir(&folder).args([file, "--screenshot", "out.png"]).output().unwrap();
        assert_eq!(output.status.code(), Some(status), "{file}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(message), "{output:?}");
        assert_eq!(image::image_dimensions(folder.path().join("out.png")).ok(), is_drawn.then_some((1280, 800)));
    }
}
