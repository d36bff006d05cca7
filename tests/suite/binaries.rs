//! Binaries: written, read back and run, through MLIR text and through the library.

use lanemap::build::Mem;
use lanemap::{Binary, BinaryFormat, BinaryOptions, Device, Form, Kernel, Launch, Program, Target, Transform};

use crate::{damage, devices, output, parse};

const WEIGH: &str = include_str!("../binaries/weigh.mlir");
const EXPECTED_OUTPUT: &str = "thread 5 has 2.5\n2.5\n";
const FORMATS: [BinaryFormat; 4] =
    [BinaryFormat::Offload, BinaryFormat::Assembly, BinaryFormat::Bin, BinaryFormat::Fatbin];
const SAMPLES: [&[u8]; 4] = [
    include_bytes!("../binaries/v1.offload"),
    include_bytes!("../binaries/v1.assembly"),
    include_bytes!("../binaries/v1.bin"),
    include_bytes!("../binaries/v1.fatbin"),
];
const EIGHT_THREADS: Launch = Launch::new([1, 1, 1], [8, 1, 1]);

fn is_portable(format: BinaryFormat) -> bool {
    matches!(format, BinaryFormat::Offload | BinaryFormat::Fatbin)
}

fn create_options(format: BinaryFormat) -> BinaryOptions {
    BinaryOptions { format, ..Default::default() }
}

fn open_gpu() -> Device {
    let [_, gpu, _, _] = devices();
    gpu
}

/// The program with binaries in place of its modules, as text.
fn embed_binaries(text: &str, format: BinaryFormat, form: Form) -> String {
    let mut program = parse(text);
    program.apply(&Transform::GpuModuleToBinary(create_options(format))).unwrap();
    program.to_text(form)
}

fn run_expecting_error(text: &str, device: &Device) -> lanemap::Error {
    output(&parse(text), device).unwrap_err()
}

/// Replaces `from` with `to` in a binary's contents, and updates its checksum.
fn patch_binary(bytes: &[u8], from: &str, to: &str) -> Vec<u8> {
    let contents = String::from_utf8_lossy(bytes).split_once('\n').unwrap().1.to_owned();
    assert!(contents.contains(from), "{from}");
    damage::sealed(contents.replace(from, to).as_bytes())
}

/// Launches on every second element of a slice, and then with an output that is too short.
fn check_weigh(bytes: &[u8], device: &Device) {
    let kernel = Binary::load(bytes).unwrap().kernel("weigh").unwrap();
    let numbers = device.buffer(&(0..17u8).map(f32::from).collect::<Vec<_>>()).unwrap();
    let (odd, to) = (numbers.slice(0, 1..).unwrap().step_by(0, 2).unwrap(), device.zeros::<f32>(&[8]).unwrap());
    device.launch(&kernel, EIGHT_THREADS, (2.0, &odd, &to)).unwrap();
    assert_eq!(to.read().unwrap(), [100.0, 100.0, 100.0, 100.0, 260.0, 260.0, 260.0, 260.0]);
    assert_eq!(device.take_printed(), b"thread 5 has 260\n");

    let short = to.slice(0, ..7).unwrap();
    let fault = device
        .launch(&kernel, EIGHT_THREADS, (2.0, &odd, &short))
        .and_then(|()| device.wait())
        .unwrap_err()
        .to_string();
    assert!(
        ["out of bounds", "weigh.mlir:18:7", "memref.store %scaled"].iter().all(|part| fault.contains(part)),
        "{fault}"
    );
    device.take_printed();
}

#[test]
fn each_format_runs_from_text() {
    for device in devices() {
        for (format, form) in FORMATS.into_iter().flat_map(|format| [(format, Form::Custom), (format, Form::Generic)]) {
            let text = embed_binaries(WEIGH, format, form);
            assert!(parse(&text).kernel("weigh").is_err(), "the gpu.func is gone");
            if is_portable(format) || device.target().is_some() {
                assert_eq!(output(&parse(&text), &device).unwrap(), EXPECTED_OUTPUT, "{format:?}");
            } else {
                assert!(run_expecting_error(&text, &device).message().contains("the interpreter runs only"));
            }
        }
    }
}

#[test]
fn each_format_runs_from_new_bytes_and_from_those_of_version_1() {
    let program = Program::parse("weigh.mlir", WEIGH).unwrap();
    for device in devices() {
        for (format, sample) in FORMATS.into_iter().zip(SAMPLES) {
            if is_portable(format) || device.target().is_some() {
                check_weigh(&program.to_binary("kernels", &create_options(format)).unwrap(), &device);
                check_weigh(sample, &device);
            }
        }
    }
}

#[test]
fn a_binary_can_be_extracted_from_a_program() {
    let binary = parse(&embed_binaries(WEIGH, BinaryFormat::Bin, Form::Custom)).binary("kernels").unwrap();
    assert_eq!(binary.kernel("weigh").unwrap().parameters().len(), 3);
    assert!(binary.kernel("other").unwrap_err().message().contains("no kernel @other"));
}

/// Each shader, and the IR, is marked so that the output shows which one ran.
#[test]
fn a_fatbin_runs_its_first_compatible_shader_or_else_its_ir() {
    let [interpreter, gpu, webgpu, _] = devices();
    let mut narrow = Target::WEBGPU;
    narrow.subgroup_sizes = Some((4, 128));
    let options = BinaryOptions { targets: vec![narrow, Target::WEBGPU], ..Default::default() };
    let bytes = parse(WEIGH).to_binary("kernels", &options).unwrap();
    let text = String::from_utf8(bytes).unwrap().replacen("\"format\":\"thread", "\"format\":\"lanes", 1);
    let kernel = Binary::load(&patch_binary(text.as_bytes(), "\"format\":\"thread", "\"format\":\"memory"))
        .unwrap()
        .kernel("weigh")
        .unwrap();
    let on_gpu = if gpu.target().unwrap().subgroup_sizes.is_some() { "lanes" } else { "memory" };
    let wider = Launch::new([1, 1, 1], [16, 1, 1]);
    for (device, launch, marker) in [
        (&gpu, EIGHT_THREADS, on_gpu),
        (&webgpu, EIGHT_THREADS, "memory"),
        (&gpu, wider, "thread"),
        (&interpreter, EIGHT_THREADS, "thread"),
    ] {
        let [from, to] = [(); 2].map(|()| device.buffer(&[1.0f32; 16]).unwrap());
        device.launch(&kernel, launch, (1.0, &from, &to)).unwrap();
        assert_eq!(String::from_utf8(device.take_printed()).unwrap(), format!("{marker} 5 has 10\n"));
    }
}

#[test]
fn an_incompatible_launch_reports_the_mismatch() {
    let (device, [_, assembly, _, fatbin]) = (open_gpu(), SAMPLES);
    let [from, to] = [(); 2].map(|()| device.buffer(&[1.0f32; 16]).unwrap());
    let launch =
        |bytes: &[u8], launch, to| device.launch(&Binary::load(bytes)?.kernel("weigh")?, launch, (1.0, &from, to));
    let get_error_message = |bytes: &[u8], sizes, to| launch(bytes, sizes, to).unwrap_err().message().to_owned();
    assert!(
        get_error_message(assembly, Launch::new([1, 1, 1], [16, 1, 1]), &to)
            .contains("blocks of [8, 1, 1], not [16, 1, 1]")
    );
    assert!(get_error_message(assembly, EIGHT_THREADS, &from).contains("shares its buffer"));
    assert!(
        get_error_message(&patch_binary(assembly, "\"features\":[", "\"features\":[\"f128\""), EIGHT_THREADS, &to)
            .contains("needs f128")
    );
    launch(fatbin, EIGHT_THREADS, &from).unwrap();
    assert_eq!(from.read().unwrap()[6..10], [10.0, 10.0, 1.0, 1.0]);
}

#[test]
fn a_stored_shader_takes_any_grid_and_more_buffers_than_bindings() {
    let names: Vec<String> = (0..20).map(|index| format!("%m{index}")).collect();
    let stores: String =
        names.iter().map(|name| format!("memref.store %value, {name}[%i] : memref<?xi32>\n")).collect();
    let text = format!(
        "gpu.module @m {{ gpu.func @count({}: memref<?xi32>) kernel {{
          %i = gpu.block_id x
          %value = arith.index_cast %i : index to i32
          {stores} gpu.return
        }} }}",
        names.join(": memref<?xi32>, ")
    );
    let bytes = parse(&text)
        .to_binary("m", &BinaryOptions { block: Some([1; 3]), ..create_options(BinaryFormat::Bin) })
        .unwrap();
    let (device, kernel) = (open_gpu(), Binary::load(&bytes).unwrap().kernel("count").unwrap());
    let buffers: Vec<_> = names.iter().map(|_| device.zeros::<i32>(&[70_000]).unwrap()).collect();
    let arguments: Vec<_> = buffers.iter().map(Into::into).collect();
    device.launch(&kernel, Launch::new([70_000, 1, 1], [1; 3]), &arguments[..]).unwrap();
    assert!(buffers.iter().all(|buffer| buffer.read().unwrap().into_iter().eq(0..70_000)));
}

#[test]
fn corruption_at_any_offset_is_rejected() {
    for sample in SAMPLES {
        for index in (0..32).chain((32..sample.len()).step_by(97)) {
            let mut changed = sample.to_vec();
            changed[index] ^= 1;
            assert!(Binary::load(&changed).is_err() && Binary::load(&sample[..index]).is_err(), "byte {index}");
        }
    }
    let later = String::from_utf8_lossy(SAMPLES[0]).replace("lanemap-binary 1", "lanemap-binary 2");
    assert!(Binary::load(later.as_bytes()).unwrap_err().message().contains("has version 2"));
}

#[test]
fn mutations_with_a_valid_checksum_never_panic() {
    for seed in crate::seeds(500) {
        let mut random = fastrand::Rng::with_seed(seed);
        let sample = String::from_utf8_lossy(SAMPLES[random.usize(..2)]);
        let bytes = damage::mutate(&sample, &mut random).into_bytes();
        assert!(std::panic::catch_unwind(|| damage::try_binary(&bytes)).is_ok(), "seed {seed}");
    }
}

#[test]
fn an_inconsistent_binary_is_rejected() {
    let device = open_gpu();
    for (from, to) in [
        ("\"shift\":0", "\"shift\":64"),
        ("\"argument\":1", "\"argument\":9"),
        ("\"arguments\":[2]", "\"arguments\":[0]"),
        ("\"arguments\":[3]", "\"arguments\":[]"),
        ("\"global\":\"weights\"", "\"global\":\"weigh\""),
        ("\"blocks_per_workgroup\":[1", "\"blocks_per_workgroup\":[0"),
        ("\"language\":\"wgsl\"", "\"language\":\"ptx\""),
        ("\"kernel\":\"weigh\"", "\"kernel\":\"other\""),
        ("\"start\":0", "\"start\":99999999"),
        ("\"prints\":[", "\"prints\":[{\"format\":\"%d\",\"types\":[]},"),
        ("ub.unreachable", "arith.constant"),
        ("@compute", "@commute"),
    ] {
        let [input, result] = [(); 2].map(|()| device.buffer(&[1.0f32; 8]).unwrap());
        let kernel = Binary::load(&patch_binary(SAMPLES[1], from, to)).and_then(|binary| binary.kernel("weigh"));
        assert!(
            kernel.and_then(|kernel| device.launch(&kernel, EIGHT_THREADS, (1.0, &input, &result))).is_err(),
            "{to}"
        );
    }
}

#[test]
fn the_handler_selects_an_object() {
    let (device, text_with_binary) =
        (Device::interpreter(), embed_binaries(WEIGH, BinaryFormat::Offload, Form::Custom));
    let with = |handler: &str| {
        let foreign = "#gpu.object<#nvvm.target, properties = {O = 2}, kernels = <[]>, \"\\7FELF\">";
        text_with_binary.replace("@kernels [", &format!("@kernels {handler} [{foreign}, "))
    };
    let target = "#spirv.target_env<#spirv.vce<v1.3, [Shader], []>, #spirv.resource_limits<>>";
    for choice in ["1", target] {
        let text = parse(&with(&format!("<#gpu.select_object<{choice}>>"))).to_text(Form::Generic);
        assert_eq!(output(&parse(&text), &device).unwrap(), EXPECTED_OUTPUT);
    }
    for (handler, expected) in [("", "not a binary that lanemap made"), ("<#gpu.select_object<2>>", "no object")] {
        let error = run_expecting_error(&with(handler), &device);
        assert!(error.message().contains(expected) && error.location() == Some((2, 3)), "{error}");
    }
}

#[test]
fn a_launch_is_verified_against_the_binary() {
    let (device, text) = (Device::interpreter(), embed_binaries(WEIGH, BinaryFormat::Offload, Form::Custom));
    let other_types = text.replacen("args(%2 : f32,", "args(%0 : index,", 1);
    let padded = "dlti.dl_spec = #dlti.dl_spec<f32 = dense<64> : vector<2xi64>>, gpu.container_module";
    for (text, expected) in [
        (text.replace("::@weigh", "::@other"), "no kernel @other"),
        (other_types, "must have types (f32, "),
        (text.replacen("gpu.container_module", padded, 1), "another data layout"),
    ] {
        let error = run_expecting_error(&text, &device);
        assert!(error.message().contains(expected) && error.to_string().contains("gpu.launch_func"), "{error}");
    }
}

#[test]
fn the_checker_checks_portable_binaries() {
    let findings = |text: &str| {
        parse(&embed_binaries(text, BinaryFormat::Fatbin, Form::Custom)).check(&Default::default()).unwrap().findings
    };
    assert!(findings(WEIGH).is_empty());
    let number = "%id = arith.index_cast %i : index to i32 %number = arith.sitofp %id : i32 to f32 %product =";
    let race = findings(
        &WEIGH
            .replace("%to[%i]", "%to[%place]")
            .replace("%value, %weight", "%value, %number")
            .replace("%product =", number),
    );
    assert!(race[0].to_string().contains("race") && race[0].to_string().contains("test.mlir:18:7"), "{}", race[0]);
}

#[test]
fn an_endless_loop_in_a_binary_ends_at_the_budget() {
    let endless = "%yes = arith.constant true scf.while : () -> () { scf.condition(%yes) } do { scf.yield } %product =";
    let program = parse(&embed_binaries(&WEIGH.replace("%product =", endless), BinaryFormat::Fatbin, Form::Custom));
    let findings =
        program.check(&lanemap::check::CheckOptions { steps: 10_000, ..Default::default() }).unwrap().findings;
    assert!(findings[0].to_string().contains("after 10000 steps"), "{}", findings[0]);
}

#[test]
fn a_kernel_built_in_rust_keeps_its_source_locations() {
    let (kernel, line) = (Kernel::new("poke", |out: Mem<i32>| out.set(2, 7)).unwrap(), line!());
    let device = open_gpu();
    for format in FORMATS {
        let bytes = Program::from(&kernel)
            .to_binary("kernels", &BinaryOptions { block: Some([8, 1, 1]), ..create_options(format) })
            .unwrap();
        let loaded = Binary::load(&bytes).unwrap().kernel("poke").unwrap();
        let poke = |length| {
            let out = device.zeros::<i32>(&[length])?;
            device.launch(&loaded, EIGHT_THREADS, (&out,)).and_then(|()| out.read())
        };
        assert_eq!(poke(3).unwrap(), [0, 0, 7]);
        assert!(poke(2).unwrap_err().to_string().contains(&format!("binaries.rs:{line}:")));
    }
}

#[test]
fn kernels_keep_their_declared_clusters_and_share_their_globals() {
    let text = r#"gpu.module @m {
      memref.global @size : memref<index> = uninitialized
      gpu.func @note() kernel attributes {known_cluster_size = array<i32: 2, 1, 1>} {
        %blocks = gpu.cluster_dim_blocks x
        %size = memref.get_global @size : memref<index>
        memref.store %blocks, %size[] : memref<index>
        gpu.return
      }
      gpu.func @tell() kernel {
        %size = memref.get_global @size : memref<index>
        %blocks = memref.load %size[] : memref<index>
        gpu.printf "%d", %blocks : index
        gpu.return
      }
    }
    func.func @main() {
      %c1 = arith.constant 1 : index
      %c2 = arith.constant 2 : index
      gpu.launch_func @m::@note blocks in (%c2, %c1, %c1) threads in (%c1, %c1, %c1)
      gpu.launch_func @m::@tell blocks in (%c1, %c1, %c1) threads in (%c1, %c1, %c1)
      return
    }"#;
    let device = open_gpu();
    for format in FORMATS {
        assert_eq!(output(&parse(&embed_binaries(text, format, Form::Custom)), &device).unwrap(), "2");
    }
}
