//! Kernels at the limits of workgroup memory, and its zero initialization.

use lanemap::{CompileOptions, Device, Language, Launch, Target};

use crate::{devices, output, parse};

const THREAD_COUNT: u32 = 100;
const BLOCK_COUNT: u32 = 3;

/// The expected result for a thread id.
type Reference = fn(u32) -> u32;

/// Each collective op as MLIR that computes `%result` from the thread id `%t`.
const COLLECTIVES: [(&str, Reference); 5] = [
    ("%result = gpu.all_reduce add %t uniform {} : (i32) -> i32", |_| 4950),
    (
        "%result = gpu.all_reduce %t uniform {
         ^bb(%a: i32, %b: i32):
           %larger = arith.maxui %a, %b : i32
           gpu.yield %larger : i32
         } : (i32) -> i32",
        |_| 99,
    ),
    (
        "%width = arith.constant 32 : i32
         %result, %valid = gpu.shuffle xor %t, %one, %width : i32",
        |thread| thread ^ 1,
    ),
    ("%result = gpu.subgroup_reduce minui %t : (i32) -> i32", |thread| thread / 32 * 32),
    (
        "%trips = memref.load %out[%bx, %c0, %c0] : !out
         %result = scf.for %trip = %zero to %trips step %one iter_args(%sum = %t) -> i32 : i32 {
           gpu.barrier
           %first = memref.load %w0[%c0] : !tile
           gpu.barrier
           %is_first = arith.cmpi eq, %t, %zero : i32
           scf.if %is_first { memref.store %first, %w0[%c0] : !tile }
           %next = arith.addi %sum, %one : i32
           scf.yield %next : i32
         }",
        |thread| thread + 2,
    ),
];

/// A kernel with `buffer_count` workgroup buffers of `length` elements of type `ty`. It runs `setup` on each buffer,
/// then `collective`, and each thread stores `%result` and the sum of all buffers.
fn generate_kernel(ty: &str, length: u32, buffer_count: u32, setup: &str, collective: &str) -> String {
    let join =
        |line: &dyn Fn(u32) -> String, separator| (0..buffer_count).map(line).collect::<Vec<_>>().join(separator);
    let buffers = join(&|index| format!("%w{index} : !tile"), ", ");
    let setups = join(&|index| setup.replace("BUFFER", &index.to_string()), "\n");
    let add_checksum = |index| {
        let next = index + 1;
        format!(
            "%s{index} = func.call @checksum(%w{index}) : (!tile) -> i32\n%a{next} = arith.addi %a{index}, %s{index} : i32"
        )
    };
    let checksums = join(&add_checksum, "\n");
    let (from_index, to_integer) = match ty {
        "f32" | "f16" => ("arith.uitofp %small : i7", "arith.fptoui"),
        "i64" => ("arith.extui %small : i7", "arith.trunci"),
        _ => ("arith.extui %small : i7", "arith.extui"),
    };
    format!(
        "!tile = memref<{length}x{ty}, 3>
        !out = memref<{BLOCK_COUNT}x{THREAD_COUNT}x3xi32>
        gpu.module @kernels {{
          func.func @fill(%tile: !tile, %seed: index) {{
            %c4 = arith.constant 4 : index
            %end = arith.constant {length} : index
            %step = arith.constant {step} : index
            %tx = gpu.thread_id x
            %first = arith.muli %tx, %c4 : index
            scf.for %index = %first to %end step %step {{
              %sum = arith.addi %index, %seed : index
              %small = arith.index_castui %sum : index to i7
              %value = {from_index} to {ty}
              %four = vector.broadcast %value : {ty} to vector<4x{ty}>
              vector.store %four, %tile[%index] : !tile, vector<4x{ty}>
            }}
            return
          }}
          func.func @checksum(%tile: !tile) -> i32 {{
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            %zero = arith.constant 0 : i32
            %end = arith.constant {length} : index
            %total = scf.for %index = %c0 to %end step %c1 iter_args(%sum = %zero) -> i32 {{
              %value = memref.load %tile[%index] : !tile
              %integer = {to_integer} %value : {ty} to i32
              %next = arith.addi %sum, %integer : i32
              scf.yield %next : i32
            }}
            return %total : i32
          }}
          gpu.func @kernel(%out: !out) workgroup({buffers}) kernel
              attributes {{known_block_size = array<i32: {THREAD_COUNT}, 1, 1>}} {{
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            %c2 = arith.constant 2 : index
            %zero = arith.constant 0 : i32
            %one = arith.constant 1 : i32
            %a0 = arith.constant 0 : i32
            %bx = gpu.block_id x
            %tx = gpu.thread_id x
            %t = arith.index_cast %tx : index to i32
            {setups}
            gpu.barrier
            {collective}
            {checksums}
            memref.store %result, %out[%bx, %tx, %c1] : !out
            memref.store %a{buffer_count}, %out[%bx, %tx, %c2] : !out
            gpu.return
          }}
        }}",
        step = THREAD_COUNT * 4,
    )
}

const FILL: &str = "%seedBUFFER = arith.constant BUFFER : index
    func.call @fill(%wBUFFER, %seedBUFFER) : (!tile, index) -> ()";

fn compute_checksum(length: u32, buffer_count: u32) -> u32 {
    (0..buffer_count).flat_map(|seed| (0..length).map(move |index| (index / 4 * 4 + seed) % 128)).sum()
}

fn assert_results(device: &Device, text: &str, expected_result: Reference, expected_checksum: u32) {
    let kernel = parse(text).kernel("kernel").unwrap();
    let shape = [BLOCK_COUNT as usize, THREAD_COUNT as usize, 3];
    let output = device.buffer(&vec![2u32; shape.iter().product()]).unwrap().reshape(&shape).unwrap();
    device.launch(&kernel, Launch::new([BLOCK_COUNT, 1, 1], [THREAD_COUNT, 1, 1]), (&output,)).unwrap();
    let expected: Vec<u32> = (0..BLOCK_COUNT * THREAD_COUNT)
        .flat_map(|id| [2, expected_result(id % THREAD_COUNT), expected_checksum])
        .collect();
    assert_eq!(output.read().unwrap(), expected, "{:?}\n{text}", device.target());
}

fn get_workgroup_bytes(device: &Device) -> u32 {
    device.target().map_or(1024, |target| target.workgroup_bytes)
}

#[test]
fn collectives_preserve_a_buffer_that_fills_workgroup_memory() {
    let types = [("f32", 4), ("i64", 8), ("i8", 1), ("f16", 2), ("f32", 4)];
    for device in devices() {
        for ((collective, expected_result), (ty, element_bytes)) in COLLECTIVES.into_iter().zip(types) {
            let length = get_workgroup_bytes(&device) / element_bytes;
            let text = generate_kernel(ty, length, 1, FILL, collective);
            assert_results(&device, &text, expected_result, compute_checksum(length, 1));
        }
    }
}

#[test]
fn collectives_preserve_many_buffers_that_fill_workgroup_memory() {
    const BUFFER_COUNT: u32 = 32;
    let (collective, expected_result) = COLLECTIVES[1];
    for device in devices() {
        let length = get_workgroup_bytes(&device) / 4 / BUFFER_COUNT;
        let text = generate_kernel("f32", length, BUFFER_COUNT, FILL, collective);
        assert_results(&device, &text, expected_result, compute_checksum(length, BUFFER_COUNT));
    }
}

#[test]
fn buffers_are_merged_above_the_argument_limit_of_metal() {
    for (buffer_count, expected_count) in [(31, 31), (32, 1)] {
        let text = generate_kernel("f32", 8, buffer_count, FILL, "%result = arith.addi %t, %one : i32");
        let options = CompileOptions { language: Language::Wgsl, target: Target::WEBGPU, ..Default::default() };
        let code = parse(&text).compile(&options).unwrap().shaders.remove(0).code;
        assert_eq!(String::from_utf8(code).unwrap().matches("var<workgroup>").count(), expected_count);
    }
}

/// A software adapter reuses the memory of one workgroup for the next, so each kernel first runs with writes.
#[test]
fn workgroup_memory_starts_as_zeros() {
    let collective = "%result = arith.addi %t, %one : i32";
    let skipped_fill = format!(
        "%flag = memref.load %out[%bx, %c0, %c0] : !out
        %is_set = arith.cmpi eq, %flag, %one : i32
        scf.if %is_set {{ {FILL} }}"
    );
    for device in devices() {
        for (ty, length) in [("f32", 4), ("f32", 4000), ("i8", 1004), ("i16", 1804), ("f16", 404), ("i64", 1996)] {
            let writer = generate_kernel(ty, length, 1, FILL, collective);
            assert_results(&device, &writer, |thread| thread + 1, compute_checksum(length, 1));
            let reader = generate_kernel(ty, length, 1, &skipped_fill, collective);
            assert_results(&device, &reader, |thread| thread + 1, 0);
        }
    }
}

/// The byte load rules out native 64-bit atomics, and the buffer leaves no workgroup memory for the locks.
#[test]
fn locked_atomics_work_in_full_workgroup_memory() {
    let cases = [
        ("i64", "1", "mins", "arith.extsi", "arith.trunci"),
        ("f64", "0x7FF0000000000000", "minimumf", "arith.sitofp", "arith.fptosi"),
    ];
    for device in devices() {
        let bytes = get_workgroup_bytes(&device);
        for (ty, initial, kind, from_i32, to_i32) in cases {
            let program = parse(&format!(
                "func.func @main() {{
                  %c0 = arith.constant 0 : index
                  %c1 = arith.constant 1 : index
                  %c64 = arith.constant 64 : index
                  %out = memref.alloc() : memref<1xi32>
                  gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                      threads(%tx, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) workgroup(%raw : memref<{bytes}xi8, 3>) {{
                    %view = memref.view %raw[%c0][] : memref<{bytes}xi8, 3> to memref<1x{ty}, 3>
                    %initial = arith.constant {initial} : {ty}
                    %is_first = arith.cmpi eq, %tx, %c0 : index
                    scf.if %is_first {{ memref.store %initial, %view[%c0] : memref<1x{ty}, 3> }}
                    gpu.barrier
                    %number = arith.addi %tx, %c1 : index
                    %narrow = arith.index_cast %number : index to i32
                    %factor = arith.constant -100 : i32
                    %product = arith.muli %narrow, %factor : i32
                    %value = {from_i32} %product : i32 to {ty}
                    %old = memref.atomic_rmw {kind} %value, %view[%c0] : ({ty}, memref<1x{ty}, 3>) -> {ty}
                    gpu.barrier
                    %minimum = memref.load %view[%c0] : memref<1x{ty}, 3>
                    %integer = {to_i32} %minimum : {ty} to i32
                    %byte = memref.load %raw[%c64] : memref<{bytes}xi8, 3>
                    %zero = arith.extui %byte : i8 to i32
                    %result = arith.addi %integer, %zero : i32
                    scf.if %is_first {{ memref.store %result, %out[%c0] : memref<1xi32> }}
                    gpu.terminator
                  }}
                  %printed = memref.load %out[%c0] : memref<1xi32>
                  vector.print %printed : i32
                  return
                }}"
            ));
            assert_eq!(output(&program, &device).unwrap().trim(), "-6400", "{ty} on {:?}", device.target());
        }
    }
}
