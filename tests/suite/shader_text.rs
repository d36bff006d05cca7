//! Shader text for people: source names, source comments, helper functions and size.

use lanemap::{Binary, BinaryFormat, BinaryOptions, CompileOptions, Language, Launch, Program, Target};

use crate::{devices, parse};

fn compile_to_text(program: &Program, language: Language) -> String {
    let options = CompileOptions { language, target: Target::WEBGPU, ..Default::default() };
    String::from_utf8(program.compile(&options).unwrap().shaders.remove(0).code).unwrap()
}

/// A kernel for blocks of 4 threads, in which `%index` is the thread id. `body` starts on line 4.
fn generate_kernel(signature: &str, body: &str) -> Program {
    parse(&format!(
        "gpu.module @kernels {{
          gpu.func @kernel{signature} kernel attributes {{known_block_size = array<i32: 4, 1, 1>}} {{
            %index = gpu.thread_id x
            {body}
            gpu.return
          }}
        }}"
    ))
}

fn assert_contains_all(text: &str, expected_parts: &[&str]) {
    for expected in expected_parts {
        assert!(text.contains(expected), "'{expected}' is not in:\n{text}");
    }
}

#[test]
fn arguments_buffers_and_values_keep_their_names() {
    let program = generate_kernel(
        "(%scale: f32, %x: memref<?xf32>) workgroup(%tile: memref<4xf32, 3>)",
        "%element = memref.load %x[%index] : memref<?xf32>
         %power = math.exp %element : f32
         %scaled = arith.mulf %power, %scale : f32
         memref.store %scaled, %tile[%index] : memref<4xf32, 3>",
    );
    let expected = ["> x: array<f32>", "> tile: array<f32, 4>", "x_size_0: u32", "scale: u32", "let element = "];
    let wgsl = compile_to_text(&program, Language::Wgsl);
    assert_contains_all(&wgsl, &expected);
    assert_contains_all(&wgsl, &["// line 5: %power = math.exp %element : f32\n    let power = exp_f32(element"]);
    for language in [Language::Msl, Language::Hlsl] {
        assert_contains_all(&compile_to_text(&program, language), &["float element = ", "x_size_0", " tile"]);
    }
}

#[test]
fn values_that_a_launch_captures_keep_their_names() {
    let program = parse(
        "func.func @main(%input: memref<4xi32>) {
          %c1 = arith.constant 1 : index
          %output = memref.alloc() : memref<4xi32>
          %addend = memref.load %input[%c1] : memref<4xi32>
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
              threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {
            %value = memref.load %input[%tx] : memref<4xi32>
            %sum = arith.addi %value, %addend : i32
            memref.store %sum, %output[%tx] : memref<4xi32>
            gpu.terminator
          }
          return
        }",
    );
    let expected = ["> input: array<u32>", "> output: array<u32>", "let sum = (value + addend);"];
    assert_contains_all(&compile_to_text(&program, Language::Wgsl), &expected);
}

#[test]
fn any_source_name_and_line_gives_a_valid_shader() {
    let names = "main loop storage array u32 vec2 min status parameters Parameters _ __a a.b$-c 7 v v_1 v_1_ _e3 M_PI \
                 kernel float4 register metal f32_to_i32 comment_marker";
    for name in names.split(' ') {
        for (buffer, value) in [(name, "converted"), ("buffer", name)] {
            let program = generate_kernel(
                &format!("(%{buffer}: memref<?xi32>, %float: f32)"),
                &format!(
                    "%{value} = arith.fptosi %float : f32 to i32 // \u{2028}) \u{85}] \u{b}}} \u{c}; \0 */ ~(1u); \\
                     %minimum = arith.minui %{value}, %{value} : i32
                     memref.store %minimum, %{buffer}[%index] : memref<?xi32>"
                ),
            );
            let wgsl = compile_to_text(&program, Language::Wgsl);
            let module = naga::front::wgsl::parse_str(&wgsl).unwrap_or_else(|error| panic!("{error}:\n{wgsl}"));
            assert_eq!(module.entry_points[0].name, "main", "{wgsl}");
            assert!(!wgsl.contains(|c: char| c != '\n' && c.is_control()), "{wgsl}");
            assert_contains_all(&compile_to_text(&program, Language::Msl), &["void main_("]);
            assert_contains_all(&compile_to_text(&program, Language::Hlsl), &["void main("]);
        }
    }
}

/// Computes `x / y + y / x` in `i64`, and in `f16`.
fn generate_emulated_divisions() -> Program {
    generate_kernel(
        "(%values: memref<4xi64>, %y: i64)",
        "%x = memref.load %values[%index] : memref<4xi64>
         %first = arith.divsi %x, %y : i64
         %second = arith.divsi %y, %x : i64
         %sum = arith.addi %first, %second : i64
         %half = arith.sitofp %sum : i64 to f16
         %square = arith.mulf %half, %half : f16
         %result = arith.fptosi %square : f16 to i64
         memref.store %result, %values[%index] : memref<4xi64>",
    )
}

#[test]
fn each_emulation_is_defined_once() {
    let wgsl = compile_to_text(&generate_emulated_divisions(), Language::Wgsl);
    for (name, call_count) in [("divide_u64", 2), ("f32_to_f16", 2), ("f16_to_f32", 2), ("f32_to_i64", 1)] {
        assert_eq!(wgsl.matches(&format!("fn {name}(")).count(), 1, "{name} in:\n{wgsl}");
        assert_eq!(wgsl.matches(&format!("= {name}(")).count(), call_count, "{name} in:\n{wgsl}");
    }
}

#[test]
fn stored_shaders_run_their_helper_functions() {
    let [_, gpu, _, _] = devices();
    for format in [BinaryFormat::Assembly, BinaryFormat::Bin] {
        let options = BinaryOptions { format, targets: vec![Target::WEBGPU], ..Default::default() };
        let binary = generate_emulated_divisions().to_binary("kernels", &options).unwrap();
        let kernel = Binary::load(&binary).unwrap().kernel("kernel").unwrap();
        let values = gpu.buffer(&[1i64 << 40, -3 << 40, 5 << 43, 1 << 37]).unwrap();
        gpu.launch(&kernel, Launch::new([1; 3], [4, 1, 1]), (&values, 1i64 << 40)).unwrap();
        assert_eq!(values.read().unwrap(), [4, 9, 1600, 64], "{format:?}");
    }
}

/// `%c[j, i] += %a[i, k] * %b[j, k]` in `f16`, on integers.
fn generate_contraction([i, j, k]: [usize; 3]) -> Program {
    let operands = [("a", format!("{i}x{k}")), ("b", format!("{j}x{k}")), ("c", format!("{j}x{i}"))];
    let signature = operands.each_ref().map(|(name, shape)| format!("%{name}: memref<{shape}xi32>")).join(", ");
    let loads = operands.each_ref().map(|(name, shape)| {
        format!(
            "%{name}_int = vector.load %{name}[%c0, %c0] : memref<{shape}xi32>, vector<{shape}xi32>
             %{name}_half = arith.sitofp %{name}_int : vector<{shape}xi32> to vector<{shape}xf16>\n"
        )
    });
    let [(_, a), (_, b), (_, c)] = &operands;
    let body = format!(
        "%c0 = arith.constant 0 : index
         {}
         %sums = vector.contract {{
           indexing_maps = [affine_map<(k, i, j) -> (i, k)>, affine_map<(k, i, j) -> (j, k)>, affine_map<(k, i, j) -> (j, i)>],
           iterator_types = [\"reduction\", \"parallel\", \"parallel\"]
         }} %a_half, %b_half, %c_half : vector<{a}xf16>, vector<{b}xf16> into vector<{c}xf16>
         %result = arith.fptosi %sums : vector<{c}xf16> to vector<{c}xi32>
         gpu.barrier
         vector.store %result, %c[%c0, %c0] : memref<{c}xi32>, vector<{c}xi32>",
        loads.concat()
    );
    generate_kernel(&format!("({signature})"), &body)
}

#[test]
fn only_a_large_emulated_contraction_uses_loops() {
    assert!(!compile_to_text(&generate_contraction([4, 4, 4]), Language::Wgsl).contains("loop {"));
    let wgsl = compile_to_text(&generate_contraction([16, 16, 16]), Language::Wgsl);
    assert!(wgsl.contains("loop {") && wgsl.len() < 600_000, "{} bytes", wgsl.len());
}

#[test]
fn a_contraction_with_loops_computes_every_sum() {
    let [i, j, k] = [11, 10, 10];
    let kernel = generate_contraction([i, j, k]).kernel("kernel").unwrap();
    let generate_values =
        |count: usize, modulus: usize| (0..count).map(|n| (n * n % modulus) as i32 - 3).collect::<Vec<_>>();
    let (a, b, c) = (generate_values(i * k, 7), generate_values(j * k, 11), generate_values(j * i, 13));
    let compute_sum = |n: usize| c[n] + (0..k).map(|step| a[n % i * k + step] * b[n / i * k + step]).sum::<i32>();
    let expected: Vec<i32> = (0..j * i).map(compute_sum).collect();
    let [interpreter, gpu, _, _] = devices();
    for device in [interpreter, gpu] {
        let upload = |values: &[i32], shape: [usize; 2]| device.buffer(values).unwrap().reshape(&shape).unwrap();
        let sums = upload(&c, [j, i]);
        let arguments = (&upload(&a, [i, k]), &upload(&b, [j, k]), &sums);
        device.launch(&kernel, Launch::new([1; 3], [4, 1, 1]), arguments).unwrap();
        assert_eq!(sums.read().unwrap(), expected, "{:?}", device.target());
    }
}

#[test]
fn a_shader_does_not_check_the_size_of_its_grid() {
    let program = generate_kernel(
        "(%out: memref<?xindex>)",
        "scf.forall (%n) in (1000) {
           memref.store %n, %out[%n] : memref<?xindex>
         } {mapping = [#gpu.block<linear_dim_0>]}",
    );
    let manifest = program.compile(&CompileOptions::default()).unwrap().manifest();
    assert!(manifest.contains("out of bounds") && !manifest.contains("does not fit"), "{manifest}");
}
