//! The WGSL, manifests and MLIR that lanemap writes. `INSTA_UPDATE=always` accepts changes.

use lanemap::{CompileOptions, Form, Target};

use crate::parse;

#[test]
fn wgsl_and_manifests_match_snapshots() {
    let options = CompileOptions { target: Target::WEBGPU, ..Default::default() };
    for path in ["shaders/saxpy.mlir", "shaders/matmul.mlir", "examples/masked-sum.mlir"] {
        let compiled = parse(&std::fs::read_to_string(path).unwrap()).compile(&options).unwrap();
        let shader = &compiled.shaders[0];
        insta::assert_snapshot!(&*shader.file, String::from_utf8_lossy(&shader.code));
        insta::assert_snapshot!(format!("{}.json", shader.name), compiled.manifest());
    }
}

#[test]
fn source_passes_match_snapshots() {
    for name in ["bubble-down-memory-space-casts", "fold-transfer-views", "unroll-vectors"] {
        let mut program = parse(&std::fs::read_to_string(format!("tests/passes/{name}.mlir")).unwrap());
        program.apply(&name.parse().unwrap()).unwrap();
        insta::assert_snapshot!(name, program.to_text(Form::Custom));
    }
}

#[test]
fn aligned_transfers_use_vec4_accesses_with_no_checks() {
    let copy = include_str!("../../shaders/tile_copy.mlir")
        .replace("?x?", "64x64")
        .replace("%row = arith.muli %y", "%y0 = arith.remui %y, %c4 : index\n%row = arith.muli %y0");
    let copy = copy.replace("%column = arith.muli %x", "%x0 = arith.remui %x, %c4 : index\n%column = arith.muli %x0");
    let wgsl =
        String::from_utf8(parse(&copy).compile(&CompileOptions::default()).unwrap().shaders.remove(0).code).unwrap();
    assert!(
        wgsl.matches("array<vec4<f32>>").count() == 2 && !wgsl.contains("if ") && !wgsl.contains("status"),
        "{wgsl}"
    );
}
