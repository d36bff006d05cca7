//! MLIR's sparse ops on random matrices, in every format and transpose mode, against dense arithmetic.

use std::collections::BTreeMap;
use std::fmt::Write;

use fastrand::Rng;
use lanemap::Device;
use lanemap::check::{CheckOptions, FindingKind};
use lanemap::kernels::Tuning;

use crate::{devices, output, parse, seeds};

/// The real and imaginary parts. They are small integers, which every type represents exactly.
type Complex = [i32; 2];
/// The reference model of a matrix: the value at each coordinate that has an entry.
type Model = BTreeMap<[usize; 2], Complex>;

const FORMATS: [&str; 6] = ["coo", "coo_aos", "csr", "csc", "bsr", "2to4"];
const OPERATIONS: [&str; 4] = ["spmv", "spmm", "sddmm", "spgemm"];
const MODES: [&str; 3] = ["NON_TRANSPOSE", "TRANSPOSE", "CONJUGATE_TRANSPOSE"];
/// The types of the factors and of the output.
const TYPES: [[&str; 2]; 11] = [
    ["complex<f32>"; 2],
    ["f32"; 2],
    ["f16"; 2],
    ["f16", "f32"],
    ["bf16"; 2],
    ["i8", "i32"],
    ["i16"; 2],
    ["i32"; 2],
    ["i64"; 2],
    ["f64"; 2],
    ["complex<f64>"; 2],
];

fn add_entry(model: &mut Model, coordinates: [usize; 2], [re, im]: Complex) {
    let sum = model.entry(coordinates).or_default();
    *sum = [sum[0] + re, sum[1] + im];
}

fn multiply(a: &Model, b: &Model) -> Model {
    let mut product = Model::new();
    for (&[row, k], [a, i]) in a {
        for (&[_, column], [b, j]) in b.range([k, 0]..[k + 1, 0]) {
            add_entry(&mut product, [row, column], [a * b - i * j, a * j + i * b]);
        }
    }
    product
}

/// Applies a transpose mode. Each mode is its own inverse.
fn apply_mode(model: &Model, mode: usize) -> Model {
    let transform_entry = |(&coordinates, &[re, im]): (_, &Complex)| {
        (swap_if_transposed(coordinates, mode), [re, if mode == 2 { -im } else { im }])
    };
    model.iter().map(transform_entry).collect()
}

fn swap_if_transposed([rows, columns]: [usize; 2], mode: usize) -> [usize; 2] {
    if mode == 0 { [rows, columns] } else { [columns, rows] }
}

fn list_coordinates([rows, columns]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> + Clone {
    (0..rows * columns).map(move |index| [index / columns, index % columns])
}

fn prune_model(mut model: Model, [rows, columns]: [usize; 2]) -> Model {
    for [row, group] in list_coordinates([rows, columns.div_ceil(4)]) {
        let mut four: Vec<_> =
            model.range_mut([row, group * 4]..[row, group * 4 + 4]).map(|(_, value)| value).collect();
        four.sort_by_key(|[re, im]| -re.abs() - im.abs());
        four.into_iter().skip(2).for_each(|value| *value = [0, 0]);
    }
    model
}

struct Memref {
    name: String,
    ty: String,
    element: &'static str,
}

struct Operand {
    handle: String,
    values: Memref,
    /// Each stored value in storage order, after any pruning.
    stored: Vec<([usize; 2], Complex)>,
    /// The matrix after its transpose mode is applied.
    model: Model,
}

/// Generates a host function, and the numbers that it must print.
struct ProgramGenerator {
    random: Rng,
    types: [&'static str; 2],
    index: &'static str,
    text: String,
    expected: Vec<i32>,
}

impl ProgramGenerator {
    /// Adds an op, and returns the name of its result.
    fn add_op(&mut self, op: String) -> String {
        let name = format!("%v{}", self.text.len());
        writeln!(self.text, "{name} = {op}").unwrap();
        name
    }

    fn add_size(&mut self, size: usize) -> String {
        self.add_op(format!("index.constant {size}"))
    }

    fn add_sizes(&mut self, sizes: &[usize]) -> String {
        sizes.iter().map(|&size| self.add_size(size)).collect::<Vec<_>>().join(", ")
    }

    fn add_memref(&mut self, element: &'static str, values: impl IntoIterator<Item = Complex>) -> Memref {
        let values: Vec<_> = values.into_iter().collect();
        let ty = format!("memref<{}x{element}>", values.len());
        let name = self.add_op(format!("memref.alloc() : {ty}"));
        for (index, [re, im]) in values.into_iter().enumerate() {
            let value = self.add_op(match element.strip_prefix("complex<") {
                Some(part) => format!("complex.constant [{re}.0 : {0}, {im}.0 : {0}] : {element}", &part[..3]),
                None => format!("arith.constant {re}{} : {element}", if element.contains('f') { ".0" } else { "" }),
            });
            let index = self.add_size(index);
            writeln!(self.text, "memref.store {value}, {name}[{index}] : {ty}").unwrap();
        }
        Memref { name, ty, element }
    }

    fn add_indices(&mut self, indices: impl IntoIterator<Item = usize>) -> Memref {
        self.add_memref(self.index, indices.into_iter().map(|index| [index as i32, 0]))
    }

    fn expect_values(&mut self, Memref { name, ty, element }: &Memref, values: impl IntoIterator<Item = Complex>) {
        for (index, parts) in values.into_iter().enumerate() {
            let index = self.add_size(index);
            let value = self.add_op(format!("memref.load {name}[{index}] : {ty}"));
            let (printed, ty) = match element.strip_prefix("complex<") {
                Some(part) => {
                    (["re", "im"].map(|op| self.add_op(format!("complex.{op} {value} : {element}"))).into(), &part[..3])
                }
                None => (vec![value], *element),
            };
            printed.iter().for_each(|value| writeln!(self.text, "vector.print {value} : {ty}").unwrap());
            self.expected.extend(&parts[..printed.len()]);
        }
    }

    fn generate_entries(&mut self, list_coordinates: impl Iterator<Item = [usize; 2]>) -> Vec<([usize; 2], Complex)> {
        let imaginary = i32::from(self.types[0].starts_with("complex"));
        list_coordinates
            .map(|coordinates| (coordinates, [self.random.i32(-2..=2), self.random.i32(-2..=2) * imaginary]))
            .collect()
    }

    /// `shape` is the operand's shape after `mode` is applied.
    fn add_dense_operand(&mut self, element: &'static str, shape: [usize; 2], mode: usize, rank: usize) -> Operand {
        let stored = self.generate_entries(list_coordinates(swap_if_transposed(shape, mode)));
        let values = self.add_memref(element, stored.iter().map(|&(_, value)| value));
        let (sizes, types) =
            (self.add_sizes(&swap_if_transposed(shape, mode)[..rank]), ["index"; 2][..rank].join(", "));
        let handle = self.add_op(format!("gpu.create_dn_tensor {}, {sizes} : {types} into {}", values.name, values.ty));
        Operand { handle, values, model: apply_mode(&stored.iter().copied().collect(), mode), stored }
    }

    fn add_create_op(&mut self, format: &str, sizes: &[usize], memrefs: &[&Memref]) -> String {
        let (names, types): (Vec<_>, Vec<_>) = memrefs.iter().map(|memref| (&*memref.name, &*memref.ty)).unzip();
        let sizes = self.add_sizes(sizes);
        self.add_op(format!("gpu.create_{format} {sizes}, {} : {}", names.join(", "), types.join(", ")))
    }

    fn add_two_of_four_operand(&mut self, element: &'static str, shape: [usize; 2], mode: usize) -> Operand {
        let raw: Model = self.generate_entries(list_coordinates(swap_if_transposed(shape, mode))).into_iter().collect();
        let model = prune_model(apply_mode(&raw, mode), shape);
        let (stored, flag) =
            (apply_mode(&model, mode), ["NONE", "PRUNE_ONLY", "PRUNE_AND_CHECK"][self.random.usize(..3)]);
        let values = self.add_memref(element, if flag == "NONE" { &stored } else { &raw }.values().copied());
        let handle =
            self.add_create_op(&format!("2to4_spmat {{{flag}}}"), &swap_if_transposed(shape, mode), &[&values]);
        Operand { handle, values, stored: stored.into_iter().collect(), model }
    }

    /// Its entries come in any order that the format allows, and some have equal coordinates.
    fn add_sparse_operand(&mut self, format: &str, element: &'static str, shape: [usize; 2], mode: usize) -> Operand {
        if format == "2to4" {
            return self.add_two_of_four_operand(element, shape, mode);
        }
        let shape = swap_if_transposed(shape, mode);
        let block = shape.map(|size| (2..=3).find(|side| format == "bsr" && size % side == 0).unwrap_or(1));
        let blocks = [0, 1].map(|axis| shape[axis] / block[axis]);
        let count = self.random.usize(..=(blocks[0] * blocks[1]).min(14));
        let mut entries: Vec<_> = (0..count).map(|_| blocks.map(|size| self.random.usize(..size))).collect();
        let mut sizes = vec![blocks[0], blocks[1], count];
        let indices = match format {
            "coo" => [0, 1].map(|axis| self.add_indices(entries.iter().map(|entry| entry[axis]))).into(),
            "coo_aos" => vec![self.add_indices(entries.concat())],
            _ => {
                let axis = usize::from(format == "csc");
                entries.sort_by_key(|entry| entry[axis]);
                let positions = (0..=blocks[axis]).map(|run| entries.partition_point(|entry| entry[axis] < run));
                vec![self.add_indices(positions), self.add_indices(entries.iter().map(|entry| entry[1 - axis]))]
            }
        };
        sizes.extend(block.iter().filter(|_| format == "bsr"));
        let numbers = |&[row, column]: &[usize; 2]| {
            list_coordinates(block).map(move |[i, j]| [row * block[0] + i, column * block[1] + j])
        };
        let stored = self.generate_entries(entries.iter().flat_map(numbers));
        let values = self.add_memref(element, stored.iter().map(|&(_, value)| value));
        let handle = self.add_create_op(format, &sizes, &indices.iter().chain([&values]).collect::<Vec<_>>());
        let mut model = Model::new();
        stored.iter().for_each(|&(coordinates, value)| add_entry(&mut model, coordinates, value));
        Operand { handle, values, stored, model: apply_mode(&model, mode) }
    }

    fn add_case(&mut self, operation: &str, format: &str, [mode_a, mode_b]: [usize; 2]) {
        let [factor, result] = self.types;
        let [m, k, n] = [(); 3].map(|()| [0, 1, 3, 4, 5, 6, 6, 8, 9][self.random.usize(..9)]);
        let (a, b, c) = match operation {
            "spmv" => (
                self.add_sparse_operand(format, factor, [m, k], mode_a),
                self.add_dense_operand(factor, [k, 1], 0, 1),
                self.add_dense_operand(result, [m, 1], 0, 1),
            ),
            "spmm" => (
                self.add_sparse_operand(format, factor, [m, k], mode_a),
                self.add_dense_operand(factor, [k, n], mode_b, 2),
                self.add_dense_operand(result, [m, n], 0, 2),
            ),
            "sddmm" => (
                self.add_dense_operand(factor, [m, k], mode_a, 2),
                self.add_dense_operand(factor, [k, n], mode_b, 2),
                self.add_sparse_operand(format, result, [m, n], 0),
            ),
            _ => {
                let other = FORMATS[self.random.usize(..FORMATS.len())];
                let (a, b) = (
                    self.add_sparse_operand(format, factor, [m, k], mode_a),
                    self.add_sparse_operand(other, factor, [k, n], mode_b),
                );
                let factors = format!("{}{{{}}}, {}{{{}}}", a.handle, MODES[mode_a], b.handle, MODES[mode_b]);
                return self.add_spgemm(&factors, [m, n], &multiply(&a.model, &b.model));
            }
        };
        let second = if operation == "spmv" { b.handle } else { format!("{}{{{}}}", b.handle, MODES[mode_b]) };
        let operands = format!("{}{{{}}}, {second}, {}", a.handle, MODES[mode_a], c.handle);
        let size_type = if operation == "spmm" { ": index" } else { "" };
        let size = self.add_op(format!("gpu.{operation}_buffer_size {operands} {size_type} into {result}"));
        let workspace = self.add_op(format!("memref.alloc({size}) : memref<?xi8>"));
        writeln!(self.text, "gpu.{operation} {operands}, {workspace} : memref<?xi8> into {result}").unwrap();
        let product = multiply(&a.model, &b.model);
        let sum = |(coordinates, old): &(_, Complex)| {
            product.get(coordinates).map_or(*old, |new| [old[0] + new[0], old[1] + new[1]])
        };
        self.expect_values(&c.values, c.stored.iter().map(sum));
        self.expect_values(&a.values, a.stored.iter().map(|&(_, value)| value));
    }

    fn add_spgemm(&mut self, factors: &str, [m, n]: [usize; 2], product: &Model) {
        let result = self.types[1];
        let (positions, none, no_values) =
            (self.add_indices(vec![9; m + 1]), self.add_indices([]), self.add_memref(result, []));
        let c = self.add_create_op("csr", &[m, n, 0], &[&positions, &none, &no_values]);
        let operands = format!("{factors}, {c}, {}", self.add_op("gpu.spgemm_create_descr".into()));
        for phase in ["WORK_ESTIMATION", "COMPUTE"] {
            (0..2).fold(self.add_size(0), |size, _| {
                let workspace = self.add_op(format!("memref.alloc({size}) : memref<?xi8>"));
                let operands = format!("{operands}, {size}, {workspace} : {result} into memref<?xi8>");
                self.add_op(format!("gpu.spgemm_work_estimation_or_compute {{{phase}}} {operands}"))
            });
        }
        let (columns, values) =
            (self.add_indices(vec![9; product.len()]), self.add_memref(result, vec![[9, 9]; product.len()]));
        let sizes = format!("%v{}", self.text.len());
        let [names, types] = [[&positions.name, &columns.name, &values.name], [&positions.ty, &columns.ty, &values.ty]]
            .map(|list| list.map(String::as_str).join(", "));
        self.text += &format!(
            "{sizes}:3 = gpu.spmat_get_size {c}
            vector.print {sizes}#2 : index
            gpu.set_csr_pointers {c}, {names} : {types}
            gpu.spgemm_copy {operands} : {result}\n"
        );
        self.expected.push(product.len() as i32);
        self.expect_values(&positions, (0..=m).map(|row| [product.range(..[row, 0]).count() as i32, 0]));
        self.expect_values(&columns, product.keys().map(|&[_, column]| [column as i32, 0]));
        self.expect_values(&values, product.values().copied());
    }
}

/// Each operation, format and pair of modes. A 2:4 matrix cannot be sampled, and a vector has no mode.
fn list_cases() -> Vec<(&'static str, &'static str, [usize; 2])> {
    let all = list_coordinates([OPERATIONS.len(), FORMATS.len()]).flat_map(|[operation, format]| {
        list_coordinates([3, 3]).map(move |modes| (OPERATIONS[operation], FORMATS[format], modes))
    });
    all.filter(|case| !matches!(case, ("sddmm", "2to4", _) | ("spmv", _, [_, 1 | 2]))).collect()
}

fn assert_matches_model(
    device: &Device,
    seed: u64,
    types: [&'static str; 2],
    (operation, format, modes): (&str, &str, [usize; 2]),
) {
    let mut random = Rng::with_seed(seed);
    let index = ["i32", "i64", "index", "i16"][random.usize(..4)];
    let mut generator = ProgramGenerator { random, types, index, text: String::new(), expected: Vec::new() };
    generator.add_case(operation, format, modes);
    let text = format!("func.func @main() {{\n{}return\n}}", generator.text);
    let printed = output(&parse(&text), device).unwrap_or_else(|error| panic!("{device:?}: {error}\n{text}"));
    let numbers: Vec<f64> = printed.split_whitespace().map(|number| number.parse().unwrap()).collect();
    assert_eq!(numbers, generator.expected.into_iter().map(f64::from).collect::<Vec<_>>(), "{device:?}\n{text}");
}

#[test]
fn every_format_operation_and_mode_matches_dense_arithmetic() {
    let device = Device::interpreter();
    for seed in seeds(2) {
        for (number, case) in (seed * 1000..).zip(list_cases()) {
            // Only complex numbers distinguish the two transpose modes.
            assert_matches_model(
                &device,
                number,
                if seed % 2 == 0 { TYPES[0] } else { TYPES[number as usize % TYPES.len()] },
                case,
            );
        }
    }
}

#[test]
fn sampled_cases_match_dense_arithmetic_on_gpus_and_in_the_checker() {
    let ([_, gpu, webgpu, _], checker, cases) = (devices(), Device::checker(), list_cases());
    for seed in seeds(24) {
        let (types, case) = (TYPES[seed as usize % TYPES.len()], cases[seed as usize * 41 % cases.len()]);
        let device = if seed % 2 == 0 { &gpu } else { &webgpu };
        for device in [device, &checker] {
            [Tuning::SOFTWARE, Tuning::GPU][seed as usize / 2 % 2].apply(device);
            assert_matches_model(device, seed, types, case);
        }
    }
}

#[test]
fn the_checker_tracks_the_accesses_of_sparse_ops() {
    let text = include_str!("../programs/sparse-spgemm.mlir");
    let findings = |text: &str| parse(text).check(&CheckOptions::default()).unwrap().findings;
    assert!(findings(text).is_empty(), "{:?}", findings(text));

    let unset = text.replace("memref.get_global @values :", "memref.alloc() :");
    let found: Vec<_> = findings(&unset).iter().map(|finding| (finding.kind, finding.sites[0].line)).collect();
    let compute = unset.lines().position(|line| line.contains("%computed =")).unwrap() + 1;
    assert_eq!(found, [(FindingKind::Uninitialized, compute)]);
}
