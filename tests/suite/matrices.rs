//! The subgroup matrix ops, compared with loops in Rust.

use half::f16;
use lanemap::build::*;
use lanemap::{
    Choice, CompileOptions, Device, DeviceOptions, ErrorKind, Experimental, Kernel, Language, Launch, SubgroupSize,
    Target,
};

use crate::{devices_with, output, parse};

/// Opens the devices for one test, with subgroups of the given size.
type OpenDevices = fn(u32) -> Vec<Device>;

fn open_default_devices(lanes: u32) -> Vec<Device> {
    devices_with(SubgroupSize::Lanes(lanes)).into()
}

/// Fails if the adapter has no cooperative matrices, since the kernels would then only repeat the other tests.
fn open_cooperative_device(lanes: u32) -> Vec<Device> {
    let subgroup_size = SubgroupSize::Lanes(lanes);
    // SAFETY: a bug in wgpu can affect only this test.
    let cooperative_matrices = unsafe { Experimental::allowed() };
    let options = DeviceOptions { choice: Choice::Gpu, subgroup_size, cooperative_matrices, ..Default::default() };
    let device = Device::open(&options).unwrap();
    let target = device.target().unwrap();
    assert!(
        count_cooperative_products(target.clone()) > 0,
        "{} has no usable cooperative matrices; exclude these tests with `--skip matrices::cooperative`",
        device.name()
    );
    vec![device]
}

/// The interpreter for each built-in target that has cooperative matrices, at each hardware subgroup size.
fn open_emulated_devices(lanes: u32) -> Vec<Device> {
    let open_device = |(target, hardware_size)| {
        let (target, hardware_subgroup_size) = (Some(target), Some(hardware_size));
        let subgroup_size = SubgroupSize::Lanes(lanes);
        Device::open(&DeviceOptions { target, hardware_subgroup_size, subgroup_size, ..Default::default() }).unwrap()
    };
    [(Target::NVIDIA, 32), (Target::AMD, 32), (Target::AMD, 64), (Target::APPLE, 32)].map(open_device).into()
}

/// Declares each function as three tests: with the default lowering on every device, with the adapter's cooperative
/// matrices, and with those of the built-in targets.
macro_rules! test_each_lowering {
    ($($name:ident),+ $(,)?) => {
        mod fragments {
            $(#[test] fn $name() { super::$name(super::open_default_devices) })+
        }
        mod cooperative {
            $(#[test] fn $name() { super::$name(super::open_cooperative_device) })+
        }
        mod emulated {
            $(#[test] fn $name() { super::$name(super::open_emulated_devices) })+
        }
    };
}

test_each_lowering!(
    products_match_for_each_element_type,
    products_match_for_any_shape_and_subgroup_size,
    elementwise_ops_match,
    lanes_cover_each_element_once,
    subgroups_can_diverge,
    built_kernels_match,
    lanes_can_select_different_matrices,
    a_matrix_out_of_bounds_is_a_fault,
);

/// A global memref, which a kernel accesses as `%name`.
struct Array {
    name: &'static str,
    shape: [usize; 2],
    element: &'static str,
    values: Vec<f64>,
}

impl Array {
    fn new(name: &'static str, shape: [usize; 2], element: &'static str, value: impl FnMut(usize) -> f64) -> Self {
        Self { name, shape, element, values: (0..shape[0] * shape[1]).map(value).collect() }
    }

    /// Integers that the element type can represent, and whose sums of products are exact in f32.
    fn random(name: &'static str, shape: [usize; 2], element: &'static str, random: &mut fastrand::Rng) -> Self {
        let range = match element {
            "ui8" => 0..256,
            "si8" => -128..128,
            _ => -40..41,
        };
        Self::new(name, shape, element, |_| random.i32(range.clone()).into())
    }

    fn format_type(&self) -> String {
        format!("memref<{}x{}x{}>", self.shape[0], self.shape[1], self.element.trim_start_matches(['s', 'u']))
    }

    /// The indices and attributes of an access to the matrix at a row and column.
    fn format_access(&self, indices: &str, transpose: bool) -> String {
        let transpose = if transpose { ", transpose" } else { "" };
        format!("%{}[{indices}] {{leadDimension = {} : index{transpose}}}", self.name, self.shape[1])
    }

    fn format_load(&self, indices: &str, transpose: bool, ty: &str) -> String {
        format!(
            "gpu.subgroup_mma_load_matrix {} : {} -> {ty}",
            self.format_access(indices, transpose),
            self.format_type()
        )
    }

    fn format_store(&self, value: &str, indices: &str, transpose: bool, ty: &str) -> String {
        format!(
            "gpu.subgroup_mma_store_matrix {value}, {} : {ty}, {}",
            self.format_access(indices, transpose),
            self.format_type()
        )
    }

    fn get_index(&self, [row, column]: [usize; 2], transpose: bool) -> usize {
        if transpose { column * self.shape[1] + row } else { row * self.shape[1] + column }
    }
}

fn format_matrix_type([rows, columns]: [usize; 2], element: &str, role: &str) -> String {
    format!("!gpu.mma_matrix<{rows}x{columns}x{element}, \"{role}Op\">")
}

/// A program that runs `body` in a block of `threads` by `subgroups`, and then prints the last array.
fn generate_program(arrays: &[&Array], [threads, subgroups]: [u32; 2], body: &str) -> String {
    let (mut globals, mut handles, last) = (String::new(), String::new(), arrays[arrays.len() - 1]);
    for array @ Array { name, element, values, .. } in arrays {
        let number = |value: &f64| if element.starts_with('f') { format!("{value:?}") } else { value.to_string() };
        let row = |row: &[f64]| format!("[{}]", row.iter().map(number).collect::<Vec<_>>().join(", "));
        let rows = values.chunks(array.shape[1]).map(row).collect::<Vec<_>>().join(", ");
        globals += &format!("memref.global @{name} : {} = dense<[{rows}]>\n", array.format_type());
        handles += &format!("%{name} = memref.get_global @{name} : {}\n", array.format_type());
    }
    format!(
        "{globals}
        func.func private @printMemref({ty})
        func.func @main() {{
          %c0 = arith.constant 0 : index
          %c1 = arith.constant 1 : index
          %threads = arith.constant {threads} : index
          %subgroups = arith.constant {subgroups} : index
          {handles}
          gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
                     threads(%lane, %subgroup, %tz) in (%sx = %threads, %sy = %subgroups, %sz = %c1) {{
            {body}
            gpu.terminator
          }}
          call @printMemref(%{name}) : ({ty}) -> ()
          return
        }}",
        name = last.name,
        ty = last.format_type(),
    )
}

fn assert_prints(devices: &[Device], text: &str, expected: &[f64]) {
    for device in devices {
        let printed = output(&parse(text), device).unwrap();
        let numbers = printed.split_once("data =").unwrap().1.split(['[', ']', ',', ' ', '\n']);
        let actual: Vec<f64> = numbers.filter(|word| !word.is_empty()).map(|word| word.parse().unwrap()).collect();
        assert!(actual == expected, "on {:?}\n{text}\nactual: {actual:?}\nexpected: {expected:?}", device.target());
    }
}

/// Each matrix is part of a larger array, whose rows are `padding` elements longer.
fn check_product(devices: &[Device], lanes: u32, [m, n, k]: [usize; 3], elements: [&'static str; 3], padding: usize) {
    let mut random = fastrand::Rng::with_seed((m * n + k + padding) as u64 + u64::from(lanes));
    let (shapes, [transpose_a, transpose_b, transpose_c, transpose_d]) =
        ([[m, k], [k, n], [m, n]], [(); 4].map(|()| random.bool()));
    let mut array = |name, index: usize, transpose: bool| {
        let [rows, columns] = if transpose { [shapes[index][1], shapes[index][0]] } else { shapes[index] };
        Array::random(name, [rows, columns + padding], elements[index], &mut random)
    };
    let [a, b, c, d] = [
        array("a", 0, transpose_a),
        array("b", 1, transpose_b),
        array("c", 2, transpose_c),
        array("d", 2, transpose_d),
    ];
    let [a_type, b_type, c_type] =
        [0, 1, 2].map(|index| format_matrix_type(shapes[index], elements[index], ["A", "B", "C"][index]));
    let hints =
        [("a_transpose", transpose_a), ("b_transpose", transpose_b)].map(|(hint, is_set)| is_set.then_some(hint));
    let body = format!(
        "%x = {}\n%y = {}\n%z = {}\n%w = gpu.subgroup_mma_compute %x, %y, %z {{{}}} : {a_type}, {b_type} -> {c_type}\n{}",
        a.format_load("%c0, %c0", transpose_a, &a_type),
        b.format_load("%c0, %c0", transpose_b, &b_type),
        c.format_load("%c0, %c0", transpose_c, &c_type),
        hints.into_iter().flatten().collect::<Vec<_>>().join(", "),
        d.format_store("%w", "%c0, %c0", transpose_d, &c_type),
    );
    let mut expected = d.values.clone();
    for (i, j) in (0..m).flat_map(|i| (0..n).map(move |j| (i, j))) {
        let products =
            (0..k).map(|k| a.values[a.get_index([i, k], transpose_a)] * b.values[b.get_index([k, j], transpose_b)]);
        let sum = c.values[c.get_index([i, j], transpose_c)] + products.sum::<f64>();
        expected[d.get_index([i, j], transpose_d)] = if d.element == "f16" { f16::from_f64(sum).into() } else { sum };
    }
    assert_prints(devices, &generate_program(&[&a, &b, &c, &d], [lanes, 1], &body), &expected);
}

/// The sums exceed 2,048, where f16 would lose bits if it were rounded more than once.
fn products_match_for_each_element_type(open_devices: OpenDevices) {
    let devices = open_devices(32);
    let floats = [["f16", "f16", "f16"], ["f16", "f16", "f32"], ["f32"; 3], ["f16", "f32", "f32"]];
    for elements in floats.into_iter().chain([["si8", "si8", "i32"], ["ui8", "ui8", "i32"], ["si8", "ui8", "i32"]]) {
        check_product(&devices, 32, [16, 16, 16], elements, 8);
    }
    // This is the shape of f64 tensor cores. A larger one compiles slowly where f64 is emulated.
    check_product(&devices, 32, [8, 8, 4], ["f64"; 3], 8);
}

/// The lane count divides only some of these shapes, and some rows are not aligned.
fn products_match_for_any_shape_and_subgroup_size(open_devices: OpenDevices) {
    for lanes in [4, 8, 32, 64] {
        let devices = open_devices(lanes);
        for (shape, padding) in [([8, 16, 8], 0), ([16, 8, 8], 3), ([8, 8, 4], 0), ([2, 16, 2], 1), ([5, 7, 3], 2)] {
            check_product(&devices, lanes, shape, ["f16", "f16", "f32"], padding);
        }
    }
}

fn elementwise_ops_match(open_devices: OpenDevices) {
    type Reference = fn(f64, f64) -> f64;
    let cases: [(&str, [&str; 2], Reference); 17] = [
        ("addf", ["f16"; 2], |x, y| x + y),
        ("mulf", ["f32"; 2], |x, y| x * y),
        ("subf", ["f64"; 2], |x, y| x - y),
        ("maxf", ["f32"; 2], f64::max),
        ("minf", ["f16"; 2], f64::min),
        ("divf", ["f32"; 2], |x, y| x / y),
        ("negatef", ["f16"; 2], |x, _| -x),
        ("extf", ["f16", "f32"], |x, _| x),
        ("truncf", ["f32", "f16"], |x, _| f16::from_f64(x).into()),
        ("addi", ["i32"; 2], |x, y| x + y),
        ("muli", ["i32"; 2], |x, y| x * y),
        ("subi", ["i32"; 2], |x, y| x - y),
        ("divs", ["i32"; 2], |x, y| (x / y).trunc()),
        ("divu", ["i32"; 2], |x, y| (x as i32 as u32 / y as i32 as u32) as i32 as f64),
        ("negates", ["i32"; 2], |x, _| -x),
        ("muli", ["si8"; 2], |x, y| (x * y) as i32 as i8 as f64),
        ("divu", ["si8"; 2], |x, y| (x as i8 as u8 / y as i8 as u8) as i8 as f64),
    ];
    let devices = open_devices(32);
    for (kind, [from, to], reference) in cases {
        let scale = if kind == "truncf" { 129.0 } else { 3.0 };
        let x = Array::new("x", [8, 8], from, |index| (index as f64 - 31.0) * scale);
        let y = Array::new("y", [8, 8], from, |index| [2.0, -4.0, 8.0][index % 3]);
        let z = Array::new("z", [8, 8], to, |_| 0.0);
        let [input, result] = [from, to].map(|element| format_matrix_type([8, 8], element, "C"));
        let is_unary = kind.starts_with("negate") || from != to;
        let (operands, types) = if is_unary { ("%p", input.clone()) } else { ("%p, %q", format!("{input}, {input}")) };
        let body = format!(
            "%p = {}\n%q = {}\n%r = gpu.subgroup_mma_elementwise {kind} {operands} : ({types}) -> {result}\n{}",
            x.format_load("%c0, %c0", false, &input),
            y.format_load("%c0, %c0", false, &input),
            z.format_store("%r", "%c0, %c0", false, &result),
        );
        let expected: Vec<f64> = x.values.iter().zip(&y.values).map(|(&x, &y)| reference(x, y)).collect();
        assert_prints(&devices, &generate_program(&[&x, &y, &z], [32, 1], &body), &expected);
    }
}

fn lanes_cover_each_element_once(open_devices: OpenDevices) {
    for (lanes, shape) in [(32, [16, 16]), (8, [16, 16]), (32, [8, 4]), (64, [2, 32])] {
        let (x, ty) = (Array::new("x", shape, "f32", |index| index as f64), format_matrix_type(shape, "f32", "C"));
        let body = format!(
            "%old = {}
            %new = affine.for %i = 0 to {} iter_args(%m = %old) -> {ty} {{
              %element = gpu.subgroup_mma_extract_thread_local %m[%i] : {ty} -> f32
              %twice = arith.addf %element, %element : f32
              %next = gpu.subgroup_mma_insert_thread_local %twice, %m[%i] : f32, {ty} -> {ty}
              affine.yield %next : {ty}
            }}
            {}",
            x.format_load("%c0, %c0", false, &ty),
            x.values.len() / lanes as usize,
            x.format_store("%new", "%c0, %c0", false, &ty),
        );
        let expected: Vec<f64> = x.values.iter().map(|value| value * 2.0).collect();
        assert_prints(&open_devices(lanes), &generate_program(&[&x], [lanes, 1], &body), &expected);
    }
}

/// Subgroup `s` adds `s + 1` products, one factor of which passes through workgroup memory. The last stores nothing.
fn generate_divergent_loops() -> (String, Vec<f64>) {
    let a = Array::new("a", [16, 16], "f16", |index| (index % 5) as f64);
    let d = Array::new("d", [48, 16], "f32", |_| -1.0);
    let [a_type, b_type, c_type] =
        [("f16", "A"), ("f16", "B"), ("f32", "C")].map(|(element, role)| format_matrix_type([16, 16], element, role));
    let body = format!(
        "%shared = memref.alloca() : memref<16x16xf16, 3>
        %first = arith.cmpi eq, %subgroup, %c0 : index
        scf.if %first {{
          %copy = {copy}
          gpu.subgroup_mma_store_matrix %copy, %shared[%c0, %c0] {{leadDimension = 16 : index}} : {copy_type}, memref<16x16xf16, 3>
        }}
        gpu.barrier
        %seven = arith.constant 7.0 : f32
        %start = gpu.subgroup_mma_constant_matrix %seven : {c_type}
        %trip_count = arith.addi %subgroup, %c1 : index
        %sum = scf.for %i = %c0 to %trip_count step %c1 iter_args(%z = %start) -> {c_type} {{
          %x = {x}
          %y = gpu.subgroup_mma_load_matrix %shared[%c0, %c0] {{leadDimension = 16 : index}} : memref<16x16xf16, 3> -> {b_type}
          %w = gpu.subgroup_mma_compute %x, %y, %z : {a_type}, {b_type} -> {c_type}
          scf.yield %w : {c_type}
        }}
        %less = gpu.subgroup_mma_elementwise subf %sum, %start : ({c_type}, {c_type}) -> {c_type}
        %chosen = arith.select %first, %sum, %less : {c_type}
        %stores = arith.cmpi ne, %trip_count, %subgroups : index
        scf.if %stores {{
          %row = affine.apply affine_map<(s) -> (s * 16)>(%subgroup)
          {store}
        }}",
        copy_type = format_matrix_type([16, 16], "f16", "C"),
        copy = a.format_load("%c0, %c0", false, &format_matrix_type([16, 16], "f16", "C")),
        x = a.format_load("%c0, %c0", false, &a_type),
        store = d.format_store("%chosen", "%row, %c0", false, &c_type),
    );
    let square =
        |index: usize| (0..16).map(|k| a.values[index / 16 % 16 * 16 + k] * a.values[k * 16 + index % 16]).sum::<f64>();
    let expected = (0..48 * 16).map(|index| [square(index) + 7.0, square(index) * 2.0, -1.0][index / 256]).collect();
    (generate_program(&[&a, &d], [32, 3], &body), expected)
}

fn subgroups_can_diverge(open_devices: OpenDevices) {
    let (text, expected) = generate_divergent_loops();
    assert_prints(&open_devices(32), &text, &expected);
}

#[test]
fn divergent_subgroups_have_no_findings() {
    let (text, _) = generate_divergent_loops();
    assert!(parse(&text).check(&Default::default()).unwrap().findings.is_empty());
}

type ProductKernel = Kernel<(Mem<f16, 2>, Mem<f32, 2>)>;

/// Each subgroup computes `side` rows of `2 * x * transpose(x)[.., ..side] - 3`, for a 64x32 `x` that passes through
/// workgroup memory.
fn build_product_kernel(side: usize) -> ProductKernel {
    let body = |x: Mem<f16, 2>, output: Mem<f32, 2>| {
        let tile = Mem::<f16, 2>::shared([64, 40]);
        range(thread_id(X), 256).step(block_dim(X)).for_each(|index| {
            let position = (index / 4, index % 4 * 8);
            tile.write(position, x.read::<f16, 8>(position));
        });
        barrier();
        let (row, shape) = (subgroup_id() * side, [side; 2]);
        let sums = range(0, 32).step(side).fold(MatrixC::<f32>::splat(shape, 0.0), |sums, k| {
            let a = MatrixA::load(shape, tile, (row, k), MatrixLayout::RowMajor(40));
            a.mul_add(MatrixB::load(shape, tile, (0, k), MatrixLayout::ColumnMajor(40)), sums)
        });
        let result = sums * MatrixC::splat(shape, 2.0) - MatrixC::<f16>::splat(shape, f16::from(3i8)).to::<f32>();
        result.store(output, (row, 0), MatrixLayout::RowMajor(side));
    };
    Kernel::new("product", body).unwrap()
}

/// The side of one hardware tile, since lavapipe compiles each product slowly.
fn choose_side(device: &Device) -> usize {
    device.cooperative_matrix_side().unwrap_or(8)
}

/// With 4 lanes on lavapipe, and with 32 on AMD, a hardware subgroup contains two of the kernel's.
fn built_kernels_match(open_devices: OpenDevices) {
    let x = |index: usize| (index * index % 23) as f32 - 11.0;
    let elements: Vec<f16> = (0..64 * 32).map(x).map(f16::from_f32).collect();
    for lanes in [4, 32] {
        for device in open_devices(lanes) {
            let side = choose_side(&device);
            let dot = |index: usize| (0..32).map(|k| x(index / side * 32 + k) * x(index % side * 32 + k)).sum::<f32>();
            let expected: Vec<f32> = (0..4 * side * side).map(|index| 2.0 * dot(index) - 3.0).collect();
            let input = device.buffer(&elements).unwrap().reshape(&[64, 32]).unwrap();
            let (kernel, output) = (build_product_kernel(side), device.zeros(&[4 * side, side]).unwrap());
            device.launch(&kernel, Launch::new([1; 3], [4 * lanes, 1, 1]), (&input, &output)).unwrap();
            assert!(output.read().unwrap() == expected, "{lanes} lanes on {device:?}");
        }
    }
}

fn lanes_can_select_different_matrices(open_devices: OpenDevices) {
    let body = |x: Mem<f16, 2>, output: Mem<f32, 2>| {
        let layout = MatrixLayout::RowMajor(8);
        let (a, b) = (MatrixA::load([8, 8], x, (0, 0), layout), MatrixB::load([8, 8], x, (0, 0), layout));
        let zeros = MatrixC::<f32>::splat([8, 8], 0.0);
        let product = a.mul_add(b, zeros);
        if_else((lane_id() % 2).eq(0), || product + product, || zeros).store(output, (0, 0), layout);
    };
    let kernel = Kernel::new("select", body).unwrap();
    for device in open_devices(32) {
        let input = device.buffer(&[f16::ONE; 64]).unwrap().reshape(&[8, 8]).unwrap();
        let output = device.zeros(&[8, 8]).unwrap();
        device.launch(&kernel, Launch::new([1; 3], [32, 1, 1]), (&input, &output)).unwrap();
        assert_eq!(output.read().unwrap(), [16.0, 0.0].repeat(32), "{device:?}");
    }
}

/// Only the last subgroup's store is out of bounds.
fn a_matrix_out_of_bounds_is_a_fault(open_devices: OpenDevices) {
    for device in open_devices(32) {
        let side = choose_side(&device);
        let (input, output) = (device.zeros(&[64, 32]).unwrap(), device.zeros(&[4 * side - 1, side]).unwrap());
        let result = device.launch(&build_product_kernel(side), Launch::new([1; 3], [128, 1, 1]), (&input, &output));
        let error = result.and_then(|()| device.wait()).unwrap_err();
        assert!(error.kind() == ErrorKind::KernelFault && error.message().contains("bounds"), "{device:?}: {error}");
    }
}

#[test]
fn the_builder_rejects_wrong_shapes() {
    let error = Kernel::new("empty", || _ = MatrixC::<f32>::splat([0, 16], 0.0)).unwrap_err();
    assert!(error.message().contains("sides of 1 to 256, not [0, 16]"), "{error}");
    let multiply = || {
        let (a, b) = (MatrixA::<f32>::splat([16, 8], 1.0), MatrixB::splat([16, 16], 1.0f32));
        a.mul_add(b, MatrixC::<f32>::splat([16, 16], 0.0));
    };
    let error = Kernel::new("mismatched", multiply).unwrap_err();
    assert!(error.message().contains("not compatible for a product"), "{error}");
}

#[test]
fn devices_report_their_matrix_side() {
    let list_sides = |devices: Vec<Device>| devices.iter().map(Device::cooperative_matrix_side).collect::<Vec<_>>();
    assert_eq!(list_sides(open_emulated_devices(32)), [Some(16), Some(16), Some(16), Some(8)]);
    assert_eq!(list_sides(open_emulated_devices(8)), [None; 4]);
    assert_eq!(Device::interpreter().cooperative_matrix_side(), None);
    for target in [Some(Target::NVIDIA), None] {
        let options = DeviceOptions { target, cooperative_matrices: Experimental::disabled(), ..Default::default() };
        assert_eq!(Device::open(&options).unwrap().cooperative_matrix_side(), None);
    }
}

/// The opcode and operands of each instruction of the product kernel for a target with cooperative matrices.
fn compile_product_to_spirv(mut target: Target) -> Vec<(spirv::Op, Vec<u32>)> {
    target.f16_matrix_side = 16;
    let options = CompileOptions { target, language: Language::Spirv, block: Some([128, 1, 1]), ..Default::default() };
    let compiled = parse(&build_product_kernel(16).to_mlir()).compile(&options).unwrap();
    let words: Vec<u32> = bytemuck::pod_collect_to_vec(&compiled.shaders[0].code);
    let mut remaining = &words[5..];
    let split_instruction = || {
        let instruction = remaining.split_off(..(remaining.first()? >> 16) as usize)?;
        Some((spirv::Op::from_u32(instruction[0] & 0xFFFF)?, instruction[1..].to_vec()))
    };
    std::iter::from_fn(split_instruction).collect()
}

#[test]
fn barriers_publish_workgroup_memory_under_the_vulkan_memory_model() {
    use spirv::{MemoryAccess, MemorySemantics, Op};
    for (target, product_count) in [(Target::NVIDIA, 1), (Target::AMD, 2)] {
        let instructions = compile_product_to_spirv(target);
        let list_operands = |op| instructions.iter().filter(move |entry| entry.0 == op).map(|entry| &entry.1);
        assert_eq!(list_operands(Op::CooperativeMatrixMulAddKHR).count(), product_count);
        let non_private = [MemoryAccess::NON_PRIVATE_POINTER.bits()];
        assert!(list_operands(Op::CooperativeMatrixLoadKHR).all(|operands| operands[5..] == non_private));
        assert!(list_operands(Op::Store).any(|operands| operands[2..] == non_private));
        let publishes = |barrier: &Vec<u32>| {
            let bits = list_operands(Op::Constant).find(|constant| constant[1] == barrier[2]).unwrap()[2];
            MemorySemantics::from_bits_retain(bits)
                .contains(MemorySemantics::MAKE_AVAILABLE | MemorySemantics::MAKE_VISIBLE)
        };
        assert!(list_operands(Op::ControlBarrier).count() > 0 && list_operands(Op::ControlBarrier).all(publishes));
    }
}

#[test]
fn matrices_are_loaded_from_a_tile_of_16_byte_vectors() {
    use spirv::Op;
    let instructions = compile_product_to_spirv(Target::NVIDIA);
    let find = |op, id_index: usize, id| {
        &instructions.iter().find(|(other, operands)| *other == op && operands[id_index] == id).unwrap().1
    };
    let loads = instructions.iter().filter(|(op, _)| *op == Op::CooperativeMatrixLoadKHR);
    let (_, load) = loads.take(2).last().unwrap();
    let pointer_type = find(Op::TypePointer, 0, find(Op::AccessChain, 1, load[2])[0]);
    let vector_type = find(Op::TypeVector, 0, pointer_type[2]);
    assert_eq!([find(Op::TypeInt, 0, vector_type[1])[1], vector_type[2]], [32, 4]);
    // The stride of 40 elements counts vectors.
    assert_eq!(find(Op::Constant, 1, load[4])[2], 5);
}

#[test]
fn a_barrier_for_workgroup_memory_needs_no_storage_fence() {
    let has_storage_fence = |clause: &str| {
        let text = include_str!("../pipeline/mark-coherent-buffers.mlir")
            .replace("gpu.barrier", &format!("gpu.barrier {clause}"));
        let compiled = parse(&text).compile(&CompileOptions::default()).unwrap();
        String::from_utf8_lossy(&compiled.shaders[0].code).contains("storageBarrier")
    };
    assert!(has_storage_fence("memfence [#gpu.address_space<workgroup>, #gpu.address_space<global>]"));
    assert!(!has_storage_fence("memfence [#gpu.address_space<workgroup>]"));
}

fn count_cooperative_products(target: Target) -> usize {
    let options = CompileOptions { target, ..Default::default() };
    let compiled = parse(&generate_divergent_loops().0).compile(&options).unwrap();
    String::from_utf8_lossy(&compiled.shaders[0].code).matches("coopMultiplyAdd").count()
}

#[test]
fn cooperative_matrices_are_used_only_where_they_fit() {
    let count_products = |spec: &str| {
        let spec = format!(
            "module attributes {{dlti.target_system_spec = #dlti.target_system_spec<\"GPU\" =
              #dlti.target_device_spec<\"f16\" = true, \"i16\" = true, {spec}>>}} {{}}"
        );
        count_cooperative_products(parse(&spec).target("").unwrap())
    };
    assert_eq!(count_products(r#""subgroup_sizes" = [32, 32], "f16_matrix_side" = 16"#), 1);
    assert_eq!(count_products(r#""subgroup_sizes" = [8, 8], "f16_matrix_side" = 8"#), 8);
    assert_eq!(count_products(r#""subgroup_sizes" = [32, 32], "f32_matrix_side" = 8"#), 0);
    assert_eq!(
        count_products(r#""subgroup_sizes" = [4, 64], "expected_subgroup_size" = 32, "f16_matrix_side" = 8"#),
        8
    );
    assert_eq!(count_products(r#""subgroup_sizes" = [32, 64], "f16_matrix_side" = 16"#), 0);
    assert_eq!(count_products(r#""subgroup_sizes" = [32, 32], "f16_matrix_side" = 16, "workgroup_bytes" = 1024"#), 0);
}
