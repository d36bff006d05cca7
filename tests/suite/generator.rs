//! Generates random kernels whose results are defined to the last bit.

use fastrand::Rng;

/// `index` comes last, since some ops do not accept it.
const INTEGER_TYPES: [&str; 10] = ["i1", "i5", "i8", "i16", "i24", "i32", "i32", "i47", "i64", "index"];
const FLOAT_TYPES: [&str; 4] = ["f16", "bf16", "f32", "f64"];
#[rustfmt::skip]
const BINARY_OPS: [&str; 19] = [
    "addi", "subi", "muli", "divsi", "divui", "remsi", "remui", "floordivsi", "ceildivsi", "ceildivui",
    "andi", "ori", "xori", "shli", "shrsi", "shrui", "minsi", "maxui", "maxsi",
];

/// The ops that a kernel contains in addition to integer arithmetic and control flow.
#[derive(Clone, Copy, PartialEq)]
pub enum OpSet {
    Arithmetic,
    Memory,
    Subgroups,
}

struct Generator {
    random: Rng,
    op_set: OpSet,
    thread_count: u32,
    text: String,
    /// The values in scope, with their types.
    values: Vec<(String, &'static str)>,
    name_count: usize,
    /// Whether all threads of the block execute the current region together.
    is_block_uniform: bool,
    /// The same for the threads of each subgroup.
    is_subgroup_uniform: bool,
}

/// The operands of a control-flow op.
struct ControlOperands {
    result: String,
    initial_value: String,
    trip_count: String,
    one: String,
    condition: String,
}

fn get_bit_width(ty: &str) -> u32 {
    ty.trim_start_matches(char::is_alphabetic).parse().unwrap_or(32)
}

/// `@kernel(%in: memref<?xi64>, %out: memref<?xi64>)`, in which each thread stores a hash of all its values.
pub fn generate_kernel(seed: u64, op_set: OpSet, thread_count: u32, op_count: usize) -> String {
    let mut generator = Generator {
        random: Rng::with_seed(seed),
        op_set,
        thread_count,
        text: String::new(),
        values: vec![("%seed".into(), "i64"), ("%t".into(), "index")],
        name_count: 0,
        is_block_uniform: true,
        is_subgroup_uniform: true,
    };
    let workgroup_bytes = thread_count * 8;
    generator.add_line(format!(
        "gpu.module @m {{\ngpu.func @kernel(%in: memref<?xi64>, %out: memref<?xi64>) \
         workgroup(%shared: memref<{workgroup_bytes}xi8, 3>) private(%private: memref<64xi8, 5>) kernel {{\n\
         %c0 = arith.constant 0 : index\n%t = gpu.thread_id x\n%id = gpu.global_id x\n\
         %seed = memref.load %in[%id] : memref<?xi64>"
    ));
    let hash = generator.add_region(op_count, 3);
    generator.add_line(format!("memref.store {hash}, %out[%id] : memref<?xi64>\ngpu.return\n}}\n}}"));
    generator.text
}

impl Generator {
    fn add_line(&mut self, line: String) {
        self.text += &(line + "\n");
    }

    fn create_name(&mut self) -> String {
        self.name_count += 1;
        format!("%v{}", self.name_count)
    }

    /// Defines a value that later ops do not choose as an operand.
    fn add_temporary(&mut self, op: String) -> String {
        let name = self.create_name();
        self.add_line(format!("{name} = {op}"));
        name
    }

    fn add_value(&mut self, ty: &'static str, op: String) {
        let name = self.add_temporary(op);
        self.values.push((name, ty));
    }

    fn choose<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn choose_fixed_width_type(&mut self) -> &'static str {
        self.choose(&INTEGER_TYPES[..INTEGER_TYPES.len() - 1])
    }

    fn add_constant(&mut self, value: impl std::fmt::Display, ty: &str) -> String {
        self.add_temporary(format!("arith.constant {value} : {ty}"))
    }

    fn add_cast(&mut self, value: String, from: &str, to: &str) -> String {
        let op = match () {
            _ if from == to => return value,
            _ if from == "index" || to == "index" => self.choose(&["index_cast", "index_castui"]),
            _ if get_bit_width(from) > get_bit_width(to) => "trunci",
            _ => self.choose(&["extsi", "extui"]),
        };
        self.add_temporary(format!("arith.{op} {value} : {from} to {to}"))
    }

    fn get_integer(&mut self, ty: &str) -> String {
        if self.random.u8(..5) == 0 {
            let unused_bits = 64 - get_bit_width(ty);
            let arbitrary = self.random.i64(..);
            let value = self.choose(&[0, -1, 1, 3, 8, i64::MIN >> unused_bits, arbitrary]);
            return self.add_constant(value << unused_bits >> unused_bits, ty);
        }
        let (value, from) = self.values[self.random.usize(..self.values.len())].clone();
        self.add_cast(value, from, ty)
    }

    fn get_index_below(&mut self, bound: u32) -> String {
        let value = self.get_integer("index");
        let bound = self.add_constant(bound, "index");
        self.add_temporary(format!("arith.remui {value}, {bound} : index"))
    }

    /// A float with so few digits that contraction and flushing cannot change a result.
    fn get_float(&mut self, ty: &str) -> String {
        let integer = self.get_integer("i8");
        let scale = self.choose(&["0.25", "-1.0", "16.0"]);
        let converted = self.add_temporary(format!("arith.sitofp {integer} : i8 to f32"));
        let scale = self.add_constant(scale, "f32");
        let mut value = self.add_temporary(format!("arith.mulf {converted}, {scale} : f32"));
        let special = self.choose(&["0x7FC00000", "0x7F800000", "0xFF800000", "-0.0", "0.0"]);
        let special = self.add_constant(special, "f32");
        let is_special = self.get_integer("i1");
        if !self.random.bool() {
            value = self.add_temporary(format!("arith.select {is_special}, {special}, {value} : f32"));
        }
        let conversion = if ty == "f64" { "extf" } else { "truncf" };
        if ty == "f32" { value } else { self.add_temporary(format!("arith.{conversion} {value} : f32 to {ty}")) }
    }

    fn add_float_op(&mut self) {
        let ty = self.choose(&FLOAT_TYPES);
        let integer_type = self.choose_fixed_width_type();
        let (x, y) = (self.get_float(ty), self.get_float(ty));
        let integer = self.get_integer(integer_type);
        let binary = self.choose(&["addf", "subf", "mulf", "remf", "minimumf", "maxnumf"]);
        let unary =
            self.choose(&["arith.negf", "math.absf", "math.floor", "math.ceil", "math.round", "math.roundeven"]);
        let sign = self.choose(&["s", "u"]);
        let predicate = self.choose(&["oeq", "one", "olt", "oge", "ord", "ueq", "une", "ugt", "ule", "uno"]);
        let result = match self.random.u8(..6) {
            0 => return self.add_value("i1", format!("arith.cmpf {predicate}, {x}, {y} : {ty}")),
            1 => return self.add_value(integer_type, format!("arith.fpto{sign}i {x} : {ty} to {integer_type}")),
            2 => self.add_temporary(format!("arith.{sign}itofp {integer} : {integer_type} to {ty}")),
            3 => self.add_temporary(format!("{unary} {x} : {ty}")),
            _ => self.add_temporary(format!("arith.{binary} {x}, {y} : {ty}")),
        };
        // The payload of a NaN may differ between devices.
        let bits_type = match ty {
            "f64" => "i64",
            "f32" => "i32",
            _ => "i16",
        };
        let is_nan = self.add_temporary(format!("math.isnan {result} : {ty}"));
        let bits = self.add_temporary(format!("arith.bitcast {result} : {ty} to {bits_type}"));
        let one = self.add_constant(1, bits_type);
        self.add_value(bits_type, format!("arith.select {is_nan}, {one}, {bits} : {bits_type}"));
    }

    fn add_integer_op(&mut self) {
        let ty = self.choose(&INTEGER_TYPES);
        let (x, y) = (self.get_integer(ty), self.get_integer(ty));
        let binary = self.choose(&BINARY_OPS);
        let unary = self.choose(&["absi", "ctlz", "cttz", "ctpop"]);
        let predicate = self.choose(&["eq", "ne", "slt", "sle", "sgt", "ult", "uge"]);
        match self.random.u8(..8) {
            0 => self.add_value(ty, format!("math.{unary} {x} : {ty}")),
            1 => self.add_value("i1", format!("arith.cmpi {predicate}, {x}, {y} : {ty}")),
            2 => {
                let product = self.create_name();
                let sign = self.choose(&["s", "u"]);
                self.add_line(format!("{product}:2 = arith.mul{sign}i_extended {x}, {y} : {ty}"));
                self.add_value(ty, format!("arith.xori {product}#0, {product}#1 : {ty}"))
            }
            _ => self.add_value(ty, format!("arith.{binary} {x}, {y} : {ty}")),
        }
    }

    /// Stores and loads through a view of any type and alignment. It is in workgroup memory if barriers are allowed.
    fn add_memory_ops(&mut self) {
        let is_shared = self.is_block_uniform && self.random.bool();
        let ty = self.choose(&["i8", "i16", "i32", "i64"]);
        let (buffer, buffer_bytes, element_count, space) =
            if is_shared { ("%shared", self.thread_count * 8, self.thread_count, 3) } else { ("%private", 64, 6, 5) };
        let byte_offset = if is_shared { 0 } else { self.random.u32(..9) };
        let value = self.get_integer(ty);
        let load_index = self.get_index_below(element_count);
        let byte_offset = self.add_constant(byte_offset, "index");
        let store_index = if is_shared { "%t".into() } else { self.get_index_below(element_count) };
        let view_type = format!("memref<{element_count}x{ty}, {space}>");
        let view = self.add_temporary(format!(
            "memref.view {buffer}[{byte_offset}][] : memref<{buffer_bytes}xi8, {space}> to {view_type}"
        ));
        let barrier = if is_shared { "gpu.barrier" } else { "" };
        self.add_line(format!("memref.store {value}, {view}[{store_index}] : {view_type}\n{barrier}"));
        if is_shared {
            let kind = self.choose(&["addi", "muli", "andi", "xori", "mins", "maxs", "minu", "maxu"]);
            let index = self.get_index_below(3);
            self.add_line(format!(
                "memref.atomic_rmw {kind} {value}, {view}[{index}] : ({ty}, {view_type}) -> {ty}\n{barrier}"
            ));
        }
        self.add_value(ty, format!("memref.load {view}[{load_index}] : {view_type}"));
        self.add_line(barrier.into());
    }

    /// A collective op that is defined for any set of active lanes.
    fn add_reduction(&mut self) {
        let ty = self.choose_fixed_width_type();
        let kind = self.choose(&["add", "mul", "minui", "minsi", "maxui", "maxsi", "and", "or", "xor"]);
        let value = self.get_integer(ty);
        let predicate = self.get_integer("i1");
        let cluster = self.choose(&["", "", "cluster(size = 4)", "cluster(size = 2, stride = 2)"]);
        let op = match self.random.u8(..6) {
            0 => format!("gpu.ballot {predicate} : {ty}"),
            1 => format!("gpu.subgroup_broadcast {value}, first_active_lane : {ty}"),
            2 | 3 if self.is_block_uniform => format!("gpu.all_reduce {kind} {value} {{}} : ({ty}) -> {ty}"),
            _ => format!("gpu.subgroup_reduce {kind} {value} {cluster} : ({ty}) -> {ty}"),
        };
        self.add_value(ty, op);
    }

    fn add_shuffle(&mut self) {
        let ty = self.choose_fixed_width_type();
        let mode = self.choose(&["xor", "up", "down", "idx"]);
        let results = self.create_name();
        let value = self.get_integer(ty);
        let offset = self.get_index_below(70);
        let width = self.choose(&[4, 16, 32, 64]);
        let offset = self.add_cast(offset, "index", "i32");
        let width = self.add_constant(width, "i32");
        self.add_line(format!("{results}:2 = gpu.shuffle {mode} {value}, {offset}, {width} : {ty}"));
        self.add_value(ty, format!("arith.select {results}#1, {results}#0, {value} : {ty}"));
    }

    /// A count below 4 that is uniform in the block, uniform in each subgroup, or divergent.
    fn add_trip_count(&mut self) -> String {
        let scope = self.random.u8(..3);
        let four = self.add_constant(4, "index");
        self.is_block_uniform &= scope == 0;
        self.is_subgroup_uniform &= scope < 2;
        let source = match scope {
            0 => self.add_temporary("gpu.block_id x".into()),
            1 => self.add_temporary("gpu.subgroup_id : index".into()),
            _ => self.get_integer("index"),
        };
        self.add_temporary(format!("arith.remui {source}, {four} : index"))
    }

    fn add_control_op(&mut self, depth: u32) {
        let outer_uniformity = (self.is_block_uniform, self.is_subgroup_uniform);
        let initial_value = self.get_integer("i64");
        let trip_count = self.add_trip_count();
        let one = self.add_constant(1, "index");
        let condition = self.add_temporary(format!("arith.cmpi ugt, {trip_count}, {one} : index"));
        let operands = ControlOperands { result: self.create_name(), initial_value, trip_count, one, condition };
        let outer_value_count = self.values.len();
        match self.random.u8(..4) {
            0 => self.add_if(&operands, depth - 1),
            1 => self.add_for(&operands, depth - 1),
            2 => self.add_while(&operands, depth - 1),
            _ => self.add_unstructured_region(&operands),
        }
        self.values.truncate(outer_value_count);
        self.values.push((operands.result, "i64"));
        (self.is_block_uniform, self.is_subgroup_uniform) = outer_uniformity;
    }

    fn add_if(&mut self, ControlOperands { result, condition, .. }: &ControlOperands, depth: u32) {
        self.add_line(format!("{result} = scf.if {condition} -> i64 {{"));
        for terminator in ["} else {", "}"] {
            let hash = self.add_region(4, depth);
            self.add_line(format!("scf.yield {hash} : i64\n{terminator}"));
        }
    }

    /// Brings a loop's carried value and its counter into scope, and returns their names.
    fn declare_loop_arguments(&mut self) -> [String; 2] {
        ["i64", "index"].map(|ty| {
            let name = self.create_name();
            self.values.push((name.clone(), ty));
            name
        })
    }

    fn add_for(&mut self, operands: &ControlOperands, depth: u32) {
        let ControlOperands { result, initial_value, trip_count, one, .. } = operands;
        let [carried, counter] = self.declare_loop_arguments();
        self.add_line(format!(
            "{result} = scf.for {counter} = %c0 to {trip_count} step {one} iter_args({carried} = {initial_value}) -> i64 {{"
        ));
        let hash = self.add_region(4, depth);
        self.add_line(format!("scf.yield {hash} : i64\n}}"));
    }

    fn add_while(&mut self, operands: &ControlOperands, depth: u32) {
        let ControlOperands { result, initial_value, trip_count, one, .. } = operands;
        let [carried, counter] = self.declare_loop_arguments();
        self.add_line(format!(
            "{result}:2 = scf.while ({carried} = {initial_value}, {counter} = %c0) : (i64, index) -> (i64, index) {{\n\
             {result}_continues = arith.cmpi ult, {counter}, {trip_count} : index\n\
             scf.condition({result}_continues) {carried}, {counter} : i64, index\n\
             }} do {{\n^bb0({carried}: i64, {counter}: index):"
        ));
        let hash = self.add_region(4, depth);
        let next_counter = self.add_temporary(format!("arith.addi {counter}, {one} : index"));
        self.add_line(format!("scf.yield {hash}, {next_counter} : i64, index\n}}"));
    }

    /// Blocks that branch to each other at random, until a counter of remaining branches reaches zero.
    fn add_unstructured_region(&mut self, ControlOperands { result, initial_value, condition, .. }: &ControlOperands) {
        self.is_block_uniform = false;
        self.is_subgroup_uniform = false;
        let branch_limit = self.add_constant(5, "i32");
        let one = self.add_constant(1, "i32");
        let block_count = self.random.usize(2..5);
        let arguments = format!("({initial_value}, {branch_limit} : i64, i32)");
        self.add_line(format!(
            "{result} = scf.execute_region -> i64 {{\ncf.cond_br {condition}, ^b0{arguments}, ^b1{arguments}"
        ));
        for block in 0..block_count {
            let [value, remaining] = [(); 2].map(|()| self.create_name());
            self.add_line(format!("^b{block}({value}: i64, {remaining}: i32):"));
            self.values.push((value, "i64"));
            let hash = self.add_region(2, 0);
            let selector = self.get_integer("i5");
            let decremented = self.add_temporary(format!("arith.subi {remaining}, {one} : i32"));
            let is_last = self.add_temporary(format!("arith.cmpi eq, {remaining}, {one} : i32"));
            let [first, second, third] =
                [(); 3].map(|()| format!("^b{}({hash}, {decremented} : i64, i32)", self.random.usize(..block_count)));
            self.add_line(format!(
                "cf.cond_br {is_last}, ^end({hash} : i64), ^switch{block}\n^switch{block}:\n\
                 cf.switch {selector} : i5, [default: {first}, 0: {second}, -1: {third}]"
            ));
            self.values.pop();
        }
        self.add_line(format!("^end({result}_end: i64):\nscf.yield {result}_end : i64\n}}"));
    }

    /// Adds `op_count` ops that nest at most `depth` deep, and returns a hash of their results.
    fn add_region(&mut self, op_count: usize, depth: u32) -> String {
        let outer_value_count = self.values.len();
        for _ in 0..op_count {
            match (self.random.u8(..10), self.op_set) {
                (0, _) | (1, OpSet::Subgroups) if depth > 0 => self.add_control_op(depth),
                (1..=3, OpSet::Arithmetic) => self.add_float_op(),
                (1..=4, OpSet::Memory) => self.add_memory_ops(),
                (2..=4, OpSet::Subgroups) if self.is_subgroup_uniform => self.add_shuffle(),
                (5 | 6, OpSet::Subgroups) => self.add_reduction(),
                _ => self.add_integer_op(),
            }
        }
        let factor = self.add_constant(0x1000_0000_01B3_i64, "i64");
        self.values.split_off(outer_value_count).into_iter().fold(self.get_integer("i64"), |hash, (value, ty)| {
            let extended = self.add_cast(value, ty, "i64");
            let scaled = self.add_temporary(format!("arith.muli {hash}, {factor} : i64"));
            self.add_temporary(format!("arith.addi {scaled}, {extended} : i64"))
        })
    }
}
