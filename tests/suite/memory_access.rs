//! Merged accesses, hoisted bounds checks and omitted zeroing give the interpreter's results on every device.

use std::fmt::Write;

use fastrand::Rng;
use lanemap::{CompileOptions, Device, ErrorKind, Language, Launch, Program, Target};

use crate::configurations::list_emulated_configurations;
use crate::{devices, parse, seeds};

thread_local! {
    /// A fault reaches every thread that shares a device, so each test has its own.
    static DEVICES: Vec<Device> = open_devices();
}

/// The interpreter, which is the reference, then the GPU in each profile, then one of each emulated target.
fn open_devices() -> Vec<Device> {
    let mut emulated = list_emulated_configurations();
    emulated.dedup_by_key(|(_, options)| options.target.clone());
    devices().into_iter().chain(emulated.iter().map(|(_, options)| Device::open(options).unwrap())).collect()
}

const ELEMENT_TYPES: [(&str, usize); 8] =
    [("i8", 1), ("i16", 2), ("f16", 2), ("bf16", 2), ("i32", 4), ("f32", 4), ("i64", 8), ("f64", 8)];

/// Index constants `%c0` to `%c{count - 1}`.
fn declare_constants(count: usize) -> String {
    (0..count).map(|value| format!("%c{value} = arith.constant {value} : index\n")).collect()
}

fn wrap_kernel(signature: &str, body: &str) -> String {
    format!("gpu.module @kernels {{\ngpu.func @kernel{signature} kernel {{\n{body}\ngpu.return\n}}\n}}")
}

fn choose<T: Copy>(random: &mut Rng, options: &[T]) -> T {
    options[random.usize(..options.len())]
}

/// An error becomes its kind and its line.
#[track_caller]
fn assert_matches_interpreter<T: PartialEq + std::fmt::Debug>(case: &str, run: impl Fn(&Device) -> lanemap::Result<T>) {
    let devices = DEVICES.with(Vec::clone);
    let summarize = |device| run(device).map_err(|error| (error.kind(), error.location().map(|(line, _)| line)));
    let expected = summarize(&devices[0]);
    assert!(!matches!(expected, Err((kind, _)) if kind != ErrorKind::KernelFault), "{case}: {:?}", run(&devices[0]));
    for (index, device) in devices.iter().enumerate().skip(1) {
        let actual = summarize(device);
        assert!(
            actual == expected,
            "device {index}, {}: {:?} for {:?} in\n{case}",
            device.name(),
            actual.err(),
            expected.err()
        );
    }
}

/// Each thread copies runs of random lengths within its own segments of two buffers and of workgroup memory.
fn generate_copies(random: &mut Rng, ty: &str, element_bytes: usize) -> String {
    let segment_length = choose(random, &[32, 32, 32, 36, 33]);
    let byte_shift = choose(random, &[0, 0, 0, 0, 16, 4, 1]);
    let length = 8 * segment_length;
    let mut body = declare_constants(37);
    for name in ["first", "second"] {
        writeln!(body, "%{name} = memref.view %{name}_bytes[%c{byte_shift}][] : memref<?xi8> to memref<{length}x{ty}>")
            .unwrap();
    }
    writeln!(body, "%thread = gpu.thread_id x\n%start = arith.muli %thread, %c{segment_length} : index").unwrap();
    let arrays = [("first", ""), ("second", ""), ("tile", ", 3")];
    let run_lengths = [1, 2, 3, 4, 8, 16, 16 / element_bytes, 16 / element_bytes];
    // Few lengths in a kernel leave some buffers without narrow accesses.
    let run_lengths = [(); 3].map(|()| choose(random, &run_lengths));
    for copy in 0..6 {
        let run_length = choose(random, &run_lengths);
        for (side, (name, space)) in [("load", choose(random, &arrays)), ("store", choose(random, &arrays))] {
            let alignment = if random.u8(..5) == 0 { 1 } else { run_length };
            let offset = random.usize(..=32 - run_length) / alignment * alignment;
            writeln!(body, "%{side}{copy} = arith.addi %start, %c{offset} : index").unwrap();
            let access = format!("%{name}[%{side}{copy}] : memref<{length}x{ty}{space}>, vector<{run_length}x{ty}>");
            match side {
                "load" => writeln!(body, "%run{copy} = vector.load {access}").unwrap(),
                _ => writeln!(body, "vector.store %run{copy}, {access}").unwrap(),
            }
        }
    }
    let tile = format!("workgroup(%tile: memref<{length}x{ty}, 3>)");
    wrap_kernel(&format!("(%first_bytes: memref<?xi8>, %second_bytes: memref<?xi8>) {tile}"), &body)
}

#[test]
fn copies_of_mixed_widths_and_alignments() {
    for (seed, (ty, element_bytes)) in seeds(24).zip(ELEMENT_TYPES.into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let text = generate_copies(&mut random, ty, element_bytes);
        let kernel = parse(&text).kernel("kernel").unwrap();
        // These bytes form normal numbers in every float type.
        let contents = [(); 2].map(|()| (0..8 * 36 * 8 + 16).map(|_| random.u8(0x20..0x60)).collect::<Vec<_>>());
        assert_matches_interpreter(&text, |device| {
            let (first, second) = (device.buffer(&contents[0])?, device.buffer(&contents[1])?);
            device.launch(&kernel, Launch::new([1, 1, 1], [8, 1, 1]), (&first, &second))?;
            Ok([first.read()?, second.read()?])
        });
    }
}

#[test]
fn scalar_accesses_keep_their_order_when_they_are_merged() {
    for (seed, ty) in seeds(12).zip(["i8", "i16", "i32"].into_iter().cycle()) {
        let mut random = Rng::with_seed(seed);
        let mut body = declare_constants(8);
        writeln!(body, "%data = memref.view %bytes[%c0][] : memref<32xi8> to memref<8x{ty}>").unwrap();
        writeln!(body, "%sum0 = arith.constant 1 : {ty}\n%hidden = arith.index_cast %position : i32 to index").unwrap();
        for step in 0..40 {
            let index = if random.u8(..12) == 0 { "%hidden".into() } else { format!("%c{}", random.u8(..8)) };
            let addend = if random.bool() {
                writeln!(body, "%loaded{step} = memref.load %data[{index}] : memref<8x{ty}>").unwrap();
                format!("%loaded{step}")
            } else {
                writeln!(body, "memref.store %sum{step}, %data[{index}] : memref<8x{ty}>").unwrap();
                "%sum0".into()
            };
            writeln!(body, "%sum{} = arith.addi %sum{step}, {addend} : {ty}", step + 1).unwrap();
        }
        let text = wrap_kernel("(%bytes: memref<32xi8>, %position: i32)", &body);
        let kernel = parse(&text).kernel("kernel").unwrap();
        assert_matches_interpreter(&text, |device| {
            let data = device.buffer(&(3..35).collect::<Vec<u8>>())?;
            device.launch(&kernel, Launch::new([1, 1, 1], [1, 1, 1]), (&data, seed as i32 % 8))?;
            data.read()
        });
    }
}

const INCREMENT_BYTES: &str = "%index = gpu.global_id x
    %is_inside = arith.cmpi ult, %index, %length : index
    scf.if %is_inside {
      %one = arith.constant 1 : i8
      %old = memref.load %data[%index] : memref<?xi8>
      %new = arith.addi %old, %one : i8
      memref.store %new, %data[%index] : memref<?xi8>
    }";

#[test]
fn adjacent_threads_store_bytes_up_to_any_length() {
    let kernel =
        parse(&wrap_kernel("(%data: memref<?xi8>, %length: index)", INCREMENT_BYTES)).kernel("kernel").unwrap();
    for length in [1, 510, 512, 601] {
        assert_matches_interpreter(&format!("length {length}"), |device| {
            let data = device.buffer(&(0..600).map(|index| index as u8).collect::<Vec<_>>())?;
            device.launch(&kernel, Launch::threads(length), (&data, length))?;
            data.read()
        });
    }
}

#[test]
fn loops_over_bytes_compute_running_sums() {
    for (count, stride) in [(4, 4), (16, 17), (24, 24), (7, 8), (48, 48)] {
        let body = format!(
            "{}%t = gpu.thread_id x
            %start = arith.muli %t, %c{stride} : index
            %end = arith.addi %start, %c{count} : index
            %zero = arith.constant 0 : i8
            %total = scf.for %i = %start to %end step %c1 iter_args(%sum = %zero) -> i8 {{
              %value = memref.load %data[%i] : memref<200xi8>
              %next = arith.addi %sum, %value : i8
              memref.store %next, %data[%i] : memref<200xi8>
              scf.yield %next : i8
            }}",
            declare_constants(49)
        );
        let kernel = parse(&wrap_kernel("(%data: memref<200xi8>)", &body)).kernel("kernel").unwrap();
        assert_matches_interpreter(&body, |device| {
            let data = device.buffer(&(0..200).collect::<Vec<u8>>())?;
            device.launch(&kernel, Launch::new([1, 1, 1], [4, 1, 1]), (&data,))?;
            data.read()
        });
    }
}

/// A loop that copies between two affine indices. Its parameters are loaded, which hides them from range analysis.
fn generate_affine_loop(random: &mut Rng) -> String {
    let ty = choose(random, &["index", "index", "i32"]);
    let mut body = declare_constants(7);
    let constants = [[0, 2], [7, 9], [1, 3], [1, -1], [0, 9], [1, 2], [0, 1]];
    let has_constant_bounds = random.u8(..4) == 0;
    for (position, name) in ["lower", "upper", "step", "slope0", "offset0", "slope1", "offset1"].into_iter().enumerate()
    {
        if position < 3 && has_constant_bounds || position != 1 && random.bool() {
            writeln!(body, "%{name}_word = arith.constant {} : i32", choose(random, &constants[position])).unwrap();
        } else {
            writeln!(body, "%{name}_word = memref.load %parameters[%c{position}] : memref<7xi32>").unwrap();
        }
        match ty {
            "index" => writeln!(body, "%{name} = arith.index_cast %{name}_word : i32 to index").unwrap(),
            _ => writeln!(body, "%{name} = arith.andi %{name}_word, %{name}_word : i32").unwrap(),
        }
    }
    writeln!(body, "scf.for %i = %lower to %upper step %step : {ty} {{").unwrap();
    for side in 0..2 {
        let name = if ty == "index" { "index" } else { "word" };
        writeln!(body, "%scaled{side} = arith.muli %i, %slope{side} : {ty}").unwrap();
        writeln!(body, "%{name}{side} = arith.addi %scaled{side}, %offset{side} : {ty}").unwrap();
        if ty == "i32" {
            writeln!(body, "%index{side} = arith.index_cast %word{side} : i32 to index").unwrap();
        }
    }
    body += "%value = memref.load %source[%index0] : memref<?xi32>
        memref.store %value, %target[%index1] : memref<?xi32>
        }";
    wrap_kernel("(%parameters: memref<7xi32>, %source: memref<?xi32>, %target: memref<?xi32>)", &body)
}

#[test]
fn loops_fault_at_their_first_access_out_of_bounds() {
    for seed in seeds(16) {
        let mut random = Rng::with_seed(seed);
        let text = generate_affine_loop(&mut random);
        let kernel = parse(&text).kernel("kernel").unwrap();
        for _ in 0..24 {
            let [lower, upper] = [random.i32(-1..3), random.i32(-1..10)];
            let step = choose(&mut random, &[1, 1, 2, 3, i32::MAX]);
            let slopes = [(); 2].map(|()| choose(&mut random, &[1, 1, 1, 2, 0, -1, i32::MIN, 1 << 30]));
            let offsets = [(); 2].map(|()| choose(&mut random, &[0, 0, 1, 5, 9, -1]));
            let parameters = [lower, upper, step, slopes[0], offsets[0], slopes[1], offsets[1]];
            assert_matches_interpreter(&format!("{text}\nwith {parameters:?}"), |device| {
                let (source, target) = (device.buffer(&(1..=10).collect::<Vec<i32>>())?, device.zeros::<i32>(&[12])?);
                let arguments = (&device.buffer(&parameters)?, &source, &target);
                device.launch(&kernel, Launch::new([1, 1, 1], [1, 1, 1]), arguments)?;
                target.read()
            });
        }
    }
}

const TILE_SIGNATURE: &str = "(%data: memref<16xi32>) workgroup(%tile: memref<40xi32, 3>)";

/// Defines `%t`, and values that are only known at run time: `%is_odd`, which differs between threads, and `%count`.
fn wrap_tile_kernel(statements: &str) -> String {
    let prologue = "%t = gpu.thread_id x
        %seven = arith.constant 7 : i32
        %input = memref.load %data[%t] : memref<16xi32>
        %is_odd = arith.trunci %input : i32 to i1
        %count = gpu.block_id x";
    wrap_kernel(TILE_SIGNATURE, &format!("{}{prologue}\n{statements}", declare_constants(41)))
}

/// A store of 7 at a random index, within random branches and loops.
fn generate_tile_store(random: &mut Rng, depth: usize, variables: &[String]) -> String {
    let name = format!("%v{}", random.u32(..));
    let mut generate_inner = |variables: &[String]| generate_tile_store(&mut random.fork(), depth + 1, variables);
    let [first, second] = [(); 2].map(|()| if depth < 2 { generate_inner(variables) } else { String::new() });
    let loop_body =
        if depth < 2 { generate_inner(&[variables, std::slice::from_ref(&name)].concat()) } else { String::new() };
    match if depth < 2 { random.u8(..8) } else { 7 } {
        0 => format!("scf.if %is_odd {{\n{first}}} else {{\n{second}}}\n"),
        1 => format!("{name} = arith.cmpi ult, %t, %c{} : index\nscf.if {name} {{\n{first}}}\n", random.u8(14..18)),
        2 => format!("scf.for {name} = %c0 to %count step %c1 {{\n{loop_body}}}\n"),
        3 | 4 => {
            format!("scf.for {name} = %t to %c{} step %c16 {{\n{loop_body}}}\n", choose(random, &[15, 31, 32, 40]))
        }
        _ => format!(
            "{name} = arith.xori {}, %c{} : index\nmemref.store %seven, %tile[{name}] : memref<40xi32, 3>\n",
            variables[variables.len() - 1],
            choose(random, &[0, 0, 0, 1])
        ),
    }
}

/// The emulated targets start with nonzero workgroup memory.
#[test]
fn elements_that_no_thread_has_written_are_zero() {
    for seed in seeds(120) {
        let mut random = Rng::with_seed(seed);
        let stores: String = (0..2).map(|_| generate_tile_store(&mut random, 0, &["%t".into()])).collect();
        let text = wrap_tile_kernel(&format!(
            "{stores}gpu.barrier
            %index = arith.addi %t, %c{} : index
            %result = memref.load %tile[%index] : memref<40xi32, 3>
            memref.store %result, %data[%t] : memref<16xi32>",
            choose(&mut random, &[0, 0, 1, 16, 24])
        ));
        let kernel = parse(&text).kernel("kernel").unwrap();
        let inputs: Vec<i32> = (0..16).map(|_| random.i32(..)).collect();
        let devices = DEVICES.with(Vec::clone);
        let [expected, actual] = [&devices[0], &devices[4]].map(|device| {
            let data = device.buffer(&inputs).unwrap();
            device.launch(&kernel, Launch::new([1, 1, 1], [16, 1, 1]), (&data,)).unwrap();
            data.read().unwrap()
        });
        assert_eq!(actual, expected, "{text}");
    }
}

fn compile_to_text(program: &Program, language: Language) -> String {
    let options = CompileOptions { language, target: Target::APPLE, block: Some([16, 1, 1]), ..Default::default() };
    String::from_utf8(program.compile(&options).unwrap().shaders.remove(0).code).unwrap()
}

#[test]
fn workgroup_memory_is_zeroed_only_if_it_may_be_read_first() {
    let store = |index: &str| format!("memref.store %input, %tile[{index}] : memref<40xi32, 3>\n");
    let load = |index: &str| {
        format!(
            "%result = memref.load %tile[{index}] : memref<40xi32, 3>\nmemref.store %result, %data[%t] : memref<16xi32>\n"
        )
    };
    let (own_store, barrier) = (store("%t"), "gpu.barrier\n");
    let neighbor_load = format!("%other = arith.xori %t, %c1 : index\n{}", load("%other"));
    let unknown_load = format!("%other = arith.index_cast %input : i32 to index\n{}", load("%other"));
    let fill = |end: u32| format!("scf.for %i = %t to %c{end} step %c16 {{\n{}}}\n", store("%i"));
    let cases = [
        (false, format!("{own_store}{}", load("%t"))),
        (false, format!("{own_store}{barrier}{neighbor_load}")),
        (false, format!("scf.for %i = %c0 to %count step %c1 {{\n{own_store}{barrier}{neighbor_load}{barrier}}}")),
        (false, format!("scf.if %is_odd {{\n{own_store}}} else {{\n{own_store}}}\n{barrier}{neighbor_load}")),
        (false, format!("{}{barrier}{unknown_load}", fill(40))),
        (true, format!("{}{barrier}{unknown_load}", fill(39))),
        (true, format!("{own_store}{neighbor_load}")),
        (true, format!("scf.if %is_odd {{\n{own_store}}}\n{barrier}{neighbor_load}")),
        (true, format!("scf.for %i = %c0 to %count step %c1 {{\n{own_store}}}\n{barrier}{neighbor_load}")),
    ];
    for (is_zeroed, statements) in cases {
        let shader = compile_to_text(&parse(&wrap_tile_kernel(&statements)), Language::Msl);
        // Zeroing ends with a barrier of its own.
        let barrier_count = statements.matches(barrier).count() + usize::from(is_zeroed);
        assert_eq!(shader.matches("mem_threadgroup").count(), barrier_count, "{statements}");
    }
}

#[test]
fn opting_out_of_bounds_checks_affects_only_shaders() {
    let gather = "%t = gpu.thread_id x
        %word = memref.load %indices[%t] : memref<?xi32>
        %index = arith.index_cast %word : i32 to index
        %value = memref.load %source[%index] : memref<?xi32>
        memref.store %value, %indices[%t] : memref<?xi32>";
    let checked = parse(&wrap_kernel("(%indices: memref<?xi32>, %source: memref<?xi32>)", gather));
    // SAFETY: only the interpreter and the checker, which still check, get an index that is out of bounds.
    let (unchecked, kernel) = unsafe {
        (checked.without_bounds_checks(), checked.kernel("kernel").unwrap().without_bounds_checks().unwrap())
    };
    for (program, is_checked) in [(&checked, true), (&unchecked, false), (&Program::from(&kernel), false)] {
        let options = CompileOptions { block: Some([2, 1, 1]), ..Default::default() };
        let manifest = program.compile(&options).unwrap().manifest();
        assert_eq!(manifest.contains("out of bounds"), is_checked);
        assert_eq!(manifest.contains("\"bounds_checks\": false"), !is_checked);
    }
    let run_gather = |device: &Device, indices: [i32; 2]| {
        let (indices, source) = (device.buffer(&indices)?, device.buffer(&[10, 20, 30])?);
        device.launch(&kernel, Launch::new([1, 1, 1], [2, 1, 1]), (&indices, &source))?;
        indices.read()
    };
    for device in &DEVICES.with(Vec::clone) {
        assert_eq!(run_gather(device, [2, 0]).unwrap(), [30, 10]);
    }
    for device in [Device::interpreter(), Device::checker()] {
        assert!(run_gather(&device, [3, 0]).unwrap_err().message().contains("out of bounds"));
    }
}
