//! `index` computes as 64 bits, and shaders use 32 only where the result is the same.

use std::fmt::Write;

use lanemap::{CompileOptions, Launch};

use crate::{devices, parse, seeds};

const BOUNDARIES: [i64; 8] = [0, 5, 100, 1 << 16, 1 << 30, 1 << 31, 1 << 32, 1 << 40];

/// Writes random arithmetic and control flow on indices whose ranges lie around the 32-bit boundaries.
struct Generator {
    random: fastrand::Rng,
    text: String,
    scope: Vec<String>,
    value_count: usize,
}

fn pick_number(random: &mut fastrand::Rng, boundary_count: usize) -> i64 {
    let magnitude = BOUNDARIES[random.usize(..boundary_count)] + random.i64(-2..=2);
    if random.u8(..6) == 0 { -magnitude } else { magnitude }
}

impl Generator {
    fn create_name(&mut self) -> String {
        self.value_count += 1;
        format!("%v{}", self.value_count)
    }

    fn define(&mut self, op: String) -> String {
        let name = self.create_name();
        writeln!(self.text, "{name} = {op}").unwrap();
        name
    }

    fn add_constant(&mut self, number: i64) -> String {
        self.define(format!("arith.constant {number} : index"))
    }

    fn pick_operand(&mut self) -> String {
        if self.random.u8(..4) > 0 {
            return self.random.choice(&self.scope).unwrap().clone();
        }
        let number = pick_number(&mut self.random, BOUNDARIES.len());
        self.add_constant(number)
    }

    fn add_comparison(&mut self) -> String {
        let predicate =
            self.random.choice(["eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge"]).unwrap();
        let (left, right) = (self.pick_operand(), self.pick_operand());
        self.define(format!("arith.cmpi {predicate}, {left}, {right} : index"))
    }

    /// Adds a few values to a region that has `arguments` in scope, and returns the last.
    fn fill_region(&mut self, arguments: &[String], depth: u32) -> String {
        let outer_count = self.scope.len();
        self.scope.extend_from_slice(arguments);
        (0..self.random.usize(1..4)).for_each(|_| self.add_value(depth + 1));
        self.scope.split_off(outer_count).pop().unwrap()
    }

    fn add_branch(&mut self, depth: u32) -> String {
        let condition = self.add_comparison();
        let result = self.define(format!("scf.if {condition} -> index {{"));
        for closing in ["} else {", "}"] {
            let value = self.fill_region(&[], depth);
            writeln!(self.text, "scf.yield {value} : index\n{closing}").unwrap();
        }
        result
    }

    /// A loop of up to four iterations that starts at any value.
    fn add_loop(&mut self, depth: u32) -> String {
        let (lower, initial, step_size) =
            (self.pick_operand(), self.pick_operand(), self.random.choice([1, 3, 1 << 30]).unwrap());
        let (step, span) = (self.add_constant(step_size), self.add_constant(step_size * 4));
        let upper = self.define(format!("arith.addi {lower}, {span} : index"));
        let [counter, carried] = [(); 2].map(|()| self.create_name());
        if self.random.bool() {
            let head = format!(
                "scf.for {counter} = {lower} to {upper} step {step} iter_args({carried} = {initial}) -> index {{"
            );
            let result = self.define(head);
            let mut next = self.fill_region(&[counter, carried.clone()], depth);
            if self.random.bool() {
                next = self.define(format!("arith.addi {carried}, {next} : index"));
            }
            writeln!(self.text, "scf.yield {next} : index\n}}").unwrap();
            return result;
        }
        let [results, condition, inner_counter, inner_carried] = [(); 4].map(|()| self.create_name());
        writeln!(
            self.text,
            "{results}:2 = scf.while ({counter} = {lower}, {carried} = {initial}) : (index, index) -> (index, index) {{
               {condition} = arith.cmpi slt, {counter}, {upper} : index
               scf.condition({condition}) {counter}, {carried} : index, index
             }} do {{
             ^body({inner_counter}: index, {inner_carried}: index):"
        )
        .unwrap();
        let next = self.fill_region(&[inner_counter.clone(), inner_carried], depth);
        let advanced = self.define(format!("arith.addi {inner_counter}, {step} : index"));
        writeln!(self.text, "scf.yield {advanced}, {next} : index, index\n}}").unwrap();
        format!("{results}#{}", self.random.u8(..2))
    }

    fn add_value(&mut self, depth: u32) {
        let (left, right) = (self.pick_operand(), self.pick_operand());
        let value = match self.random.u8(..if depth < 3 { 13 } else { 10 }) {
            0..4 => {
                let op = self.random.choice(["addi", "addi", "subi", "muli", "andi", "ori", "xori"]).unwrap();
                self.define(format!("arith.{op} {left}, {right} : index"))
            }
            4..7 => {
                let ops =
                    ["minsi", "maxsi", "minui", "maxui", "divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi"];
                let op = self.random.choice(ops).unwrap();
                self.define(format!("arith.{op} {left}, {right} : index"))
            }
            7 => {
                let mask = self.random.choice([1, 7, 31, 63]).unwrap();
                let mask = self.add_constant(mask);
                let amount = self.define(format!("arith.andi {right}, {mask} : index"));
                let op = self.random.choice(["shli", "shrsi", "shrui"]).unwrap();
                self.define(format!("arith.{op} {left}, {amount} : index"))
            }
            8 => {
                let integer = self.random.choice(["i8", "i32", "i32"]).unwrap();
                let cast = self.random.choice(["index_cast", "index_castui"]).unwrap();
                let low_bits = self.define(format!("arith.index_cast {left} : index to {integer}"));
                self.define(format!("arith.{cast} {low_bits} : {integer} to index"))
            }
            9 => {
                let condition = self.add_comparison();
                self.define(format!("arith.select {condition}, {left}, {right} : index"))
            }
            10 => self.add_branch(depth),
            _ => self.add_loop(depth),
        };
        self.scope.push(value);
    }
}

/// A kernel that stores `value_count` values for each thread. Some are stored in 32 bits, so that only their low words matter.
fn generate_kernel(seed: u64, value_count: usize) -> String {
    let scope = ["%first", "%second", "%thread"].map(String::from).into();
    let mut generator =
        Generator { random: fastrand::Rng::with_seed(seed), text: String::new(), scope, value_count: 0 };
    for column in 0..value_count {
        generator.add_value(0);
        let mut value = generator.scope.last().unwrap().clone();
        if generator.random.bool() {
            let low_word = generator.define(format!("arith.index_cast {value} : index to i32"));
            value = generator.define(format!("arith.index_cast {low_word} : i32 to index"));
        }
        let column = generator.add_constant(column as i64);
        writeln!(generator.text, "memref.store {value}, %out[%thread, {column}] : memref<?x?xindex>").unwrap();
    }
    format!(
        "gpu.module @m {{ gpu.func @k(%first: index, %second: index, %out: memref<?x?xindex>) kernel {{
           %thread = gpu.global_id x\n{}gpu.return }} }}",
        generator.text
    )
}

#[test]
fn random_index_arithmetic_matches_the_interpreter() {
    const VALUE_COUNT: usize = 8;
    let devices = devices();
    for seed in seeds(24) {
        let (text, random) = (generate_kernel(seed, VALUE_COUNT), &mut fastrand::Rng::with_seed(seed));
        let kernel = parse(&text).kernel("k").unwrap();
        // Small arguments come first, so that a pipeline with wrong assumptions would be reused for the large ones.
        for boundary_count in [3, 6, 8] {
            let arguments = [(); 2].map(|()| pick_number(random, boundary_count));
            let results = devices.each_ref().map(|device| {
                let out = device.zeros::<i64>(&[16, VALUE_COUNT]).unwrap();
                device.launch(&kernel, Launch::new([2, 1, 1], [8, 1, 1]), (arguments[0], arguments[1], &out)).unwrap();
                out.read().unwrap()
            });
            let mismatch_index = results.iter().position(|result| *result != results[0]);
            assert_eq!(mismatch_index, None, "seed {seed} differs for the arguments {arguments:?}:\n{text}");
        }
    }
}

#[test]
fn ordinary_kernels_need_no_64_bit_integers() {
    for name in ["saxpy", "matmul", "stencil", "histogram", "nbody", "scan", "block_sum"] {
        let text = std::fs::read_to_string(format!("shaders/{name}.mlir")).unwrap();
        // An i64 argument lets the shader use the type.
        let text = text.replacen(&format!("@{name}("), &format!("@{name}(%unused: i64, "), 1);
        assert!(text.contains("%unused"), "{name} has another name");
        for shader in parse(&text).compile(&CompileOptions::default()).unwrap().shaders {
            assert!(!String::from_utf8(shader.code).unwrap().contains("64("), "{name} computes with 64 bits");
        }
    }
}

#[test]
fn a_data_layout_can_make_indices_wrap_at_32_bits() {
    let kernel = parse(
        "module attributes {dlti.dl_spec = #dlti.dl_spec<index = 32>} { gpu.module @m {
           gpu.func @square(%x: index, %out: memref<i64>) kernel {
             %square = arith.muli %x, %x : index
             %wide = arith.index_cast %square : index to i64
             memref.store %wide, %out[] : memref<i64>
             gpu.return
           } } }",
    )
    .kernel("square")
    .unwrap();
    for device in devices() {
        let (out, launch) = (device.zeros::<i64>(&[]).unwrap(), Launch::new([1; 3], [1; 3]));
        device.launch(&kernel, launch, (70_000, &out)).unwrap();
        assert_eq!(out.read().unwrap(), [605_032_704]);
        assert!(device.launch(&kernel, launch, (1i64 << 32, &out)).unwrap_err().message().contains("does not fit"));
    }
}
