//! Data layouts and device specs.

use lanemap::{CompileOptions, Program, Target};

use crate::{devices, output, parse};

const LAUNCH: &str = "gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1)";

fn make_program(attributes: &str, host: &str, kernel: &str, epilogue: &str) -> Program {
    parse(&format!(
        "module attributes {{{attributes}}} {{ func.func @main() {{\n%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n{host}\n{LAUNCH} {{\n{kernel}\ngpu.terminator }}\n{epilogue}\nreturn }} }}"
    ))
}

#[test]
fn queries_descend_by_string_and_type_keys() {
    let module = parse(
        r#"module attributes {dlti.map = #dlti.map<"GPU" = #dlti.map<#dlti.dl_entry<i32, #dlti.map<"lanes" = 4 : i8>>>>} {}"#,
    );
    assert_eq!(module.dlti(&["GPU", "i32", "lanes"]).as_deref(), Some("4 : i8"));
    assert_eq!(module.dlti(&["GPU", "lanes"]), None);
}

#[test]
fn invalid_specs_report_a_location() {
    let nested = r#"dlti.dl_spec = #dlti.dl_spec<"a" = 1>} { module attributes {dlti.dl_spec = #dlti.dl_spec<"a" = 2>} {} } module attributes {x"#;
    for (attributes, expected) in [
        (r#"dlti.map = #dlti.map<"a" = 1, "a" = 2>"#, "repeated"),
        (r#"dlti.map = #dlti.map<"" = 1>"#, "not empty"),
        (r#"dlti.target_system_spec = #dlti.target_system_spec<"GPU" = 1>"#, "target_device_spec"),
        ("dlti.dl_spec = #dlti.dl_spec<i32 = dense<[64, 32]> : vector<2xi64>>", "no smaller"),
        (r#"dlti.dl_spec = #dlti.dl_spec<"dlti.colour" = 1>"#, "not an entry"),
        (nested, "enclosing"),
    ] {
        let error = Program::parse("test.mlir", &format!("module attributes {{{attributes}}} {{}}")).unwrap_err();
        assert!(error.message().contains(expected) && error.location().is_some(), "{error}");
    }
    let big_endian = make_program(r#"dlti.dl_spec = #dlti.dl_spec<"dlti.endianness" = "big">"#, "", "", "");
    assert!(big_endian.check(&Default::default()).unwrap_err().message().contains("big-endian"));
}

#[test]
fn data_layout_determines_element_offsets() {
    let host = "%bytes = memref.alloc() : memref<16xi8>\n%c8 = arith.constant 8 : index";
    let kernel = "%shorts = memref.view %bytes[%c0][] : memref<16xi8> to memref<2xi16>\n%seven = arith.constant 7 : i16\nmemref.store %seven, %shorts[%c1] : memref<2xi16>
        %indices = memref.view %bytes[%c8][] : memref<16xi8> to memref<2xindex>\nmemref.store %c8, %indices[%c1] : memref<2xindex>";
    let epilogue = "%all = vector.load %bytes[%c0] : memref<16xi8>, vector<16xi8>\nvector.print %all : vector<16xi8>";
    let program = make_program(
        "dlti.dl_spec = #dlti.dl_spec<index = 32, i16 = dense<32> : vector<2xi64>>",
        host,
        kernel,
        epilogue,
    );
    for device in devices() {
        assert_eq!(output(&program, &device).unwrap(), "( 0, 0, 0, 0, 7, 0, 0, 0, 0, 0, 0, 0, 8, 0, 0, 0 )\n");
    }
}

#[test]
fn module_sets_subgroup_size_and_index_width() {
    let attributes = r#"dlti.map = #dlti.map<"subgroup_size" = 16>, dlti.dl_spec = #dlti.dl_spec<index = 64>"#;
    let program = make_program(
        attributes,
        "",
        "%lanes = gpu.subgroup_size : index\n%big = arith.constant 40 : index\n%x = arith.shli %lanes, %big : index\nvector.print %x : index",
        "",
    );
    for device in devices() {
        assert_eq!(output(&program, &device).unwrap(), format!("{}\n", 16u64 << 40));
    }
}

#[test]
fn device_spec_is_a_compile_target() {
    let devices: Vec<_> = lanemap::adapters()
        .map(|adapter| (adapter.name(), adapter.target()))
        .chain([("small".into(), Target::WEBGPU)])
        .collect();
    let system = parse(&Target::system_spec(&devices).unwrap());
    devices.iter().for_each(|(name, target)| assert_eq!(system.target(name).unwrap(), *target));
    assert!(system.target("absent").is_err());
    let program = make_program(
        "",
        "%x = arith.index_cast %c1 : index to i64",
        "%y = arith.muli %x, %x : i64\nvector.print %y : i64",
        "",
    );
    let has_u64 = |target| {
        String::from_utf8_lossy(
            &program.compile(&CompileOptions { target, ..Default::default() }).unwrap().shaders[0].code,
        )
        .contains("= u64(")
    };
    assert!(has_u64(Target::DESKTOP) && !has_u64(system.target("small").unwrap()));
}

#[test]
fn buffers_follow_the_default_device_from_adapter_to_adapter() {
    let add = "%old = memref.load %m[] : memref<index>\n%new = arith.addi %old, %c1 : index\nmemref.store %new, %m[] : memref<index>";
    let switch_and_launch = |adapter: usize| {
        format!(
            "%to = arith.constant {adapter} : i32\ngpu.set_default_device %to\n{LAUNCH} {{\n{add}\ngpu.terminator }}\n%sum = memref.load %m[] : memref<index>\nvector.print %sum : index"
        )
    };
    let ([_, gpu, _, _], count) = (devices(), lanemap::adapters().count());
    let name = gpu.name().to_owned();
    assert_eq!(
        output(&make_program("", "%m = memref.alloc() : memref<index>", add, &switch_and_launch(count - 1)), &gpu)
            .unwrap(),
        "2\n"
    );
    assert_eq!(gpu.name(), name);
    assert!(
        output(&make_program("", "%m = memref.alloc() : memref<index>", add, &switch_and_launch(count)), &gpu)
            .unwrap_err()
            .message()
            .contains("no adapter")
    );
}
