//! Random nests of mapped loops with effects between the levels give the results of the same loops without mappings.

use fastrand::Rng;

use crate::{devices, output, parse, seeds};

const DATA_SIZE: usize = 120;
const SCRATCH_SIZE: usize = 12;
const PROCESSORS: [&str; 6] = ["block_x", "block_y", "block_z", "thread_x", "thread_y", "thread_z"];

/// A range of a buffer of `i32`s.
#[derive(Clone)]
struct Slice {
    memref: String,
    ty: String,
    /// The name of the first element's index.
    offset: String,
    size: usize,
    /// Whether the current iteration is the only one that accesses it. Otherwise all iterations only read it.
    is_writable: bool,
    is_private: bool,
}

#[derive(Clone, Default)]
struct Scope {
    values: Vec<String>,
    slices: Vec<Slice>,
    /// The indices in `PROCESSORS` that the enclosing loops use.
    processors: Vec<usize>,
    /// The unit of the innermost `scf.forall` below block level.
    unit: Option<&'static str>,
    depth: usize,
}

struct Generator {
    random: Rng,
    lines: Vec<String>,
    name_count: usize,
    allocation_count: usize,
    /// Whether only some threads reach the nest, so that it must not have loops over threads.
    is_guarded: bool,
}

impl Generator {
    fn create_name(&mut self) -> String {
        self.name_count += 1;
        format!("%v{}", self.name_count)
    }

    fn define_value(&mut self, expression: String) -> String {
        let name = self.create_name();
        self.lines.push(format!("{name} = {expression}"));
        name
    }

    fn define_index(&mut self, value: usize) -> String {
        self.define_value(format!("arith.constant {value} : index"))
    }

    fn choose_value(&mut self, scope: &Scope) -> String {
        // Recent values are preferred, so that most results are used.
        scope.values[self.random.usize(scope.values.len().saturating_sub(4)..scope.values.len())].clone()
    }

    /// Returns `%memref[%index]` for a random element of `slice`.
    fn choose_element(&mut self, scope: &Scope, slice: &Slice) -> String {
        let value = self.choose_value(scope);
        let size = self.define_value(format!("arith.constant {} : i32", slice.size));
        let remainder = self.define_value(format!("arith.remui {value}, {size} : i32"));
        let index = self.define_value(format!("arith.index_cast {remainder} : i32 to index"));
        let index = self.define_value(format!("arith.addi {index}, {} : index", slice.offset));
        format!("{}[{index}]", slice.memref)
    }

    /// Returns the mapping of a loop that may be nested in `scope`, and records it there.
    fn choose_mapping(&mut self, scope: &mut Scope) -> Option<String> {
        let processor_count = if self.is_guarded { 3 } else { 6 };
        let free: Vec<usize> = (0..processor_count).filter(|axis| !scope.processors.contains(axis)).collect();
        let prefers_grid = self.random.u8(..8) < if scope.depth == 0 { 6 } else { 1 };
        let preferred: Vec<usize> = free.iter().copied().filter(|&axis| (axis < 3) == prefers_grid).collect();
        if self.random.u8(..3) == 0 && !preferred.is_empty() {
            let axis = self.random.choice(preferred)?;
            scope.processors.push(axis);
            let processor = PROCESSORS[axis];
            return Some(format!(
                "#gpu.loop_dim_map<processor = {processor}, map = (d0) -> (d0), bound = (d0) -> (d0)>"
            ));
        }
        let units: &[&str] = match scope.unit {
            _ if prefers_grid && preferred.len() == 3 => &["block"],
            _ if self.is_guarded => &[],
            None if free.ends_with(&[3, 4, 5]) => &["warpgroup", "warp", "warp", "thread"],
            Some("warpgroup") => &["warp", "thread"],
            Some("warp") => &["lane", "thread"],
            _ => &[],
        };
        let unit = *self.random.choice(units)?;
        let has_axes = unit == "block" || unit == "thread" && scope.unit.is_none();
        scope.processors.extend(if unit == "block" { 0..3 } else { 3..6 });
        scope.unit = if unit == "block" { scope.unit } else { Some(unit) };
        Some(match self.random.u8(..4) {
            0 | 1 if has_axes => format!("#gpu.{unit}<{}>", ["x", "y"][self.random.usize(..2)]),
            2 => format!("#gpu.{unit}<linear_dim_0>, #gpu.mask<0xD>"),
            _ => format!("#gpu.{unit}<linear_dim_0>"),
        })
    }

    fn add_mapped_loop(&mut self, outer: &Scope) {
        let mut scope = outer.clone();
        let Some(mapping) = self.choose_mapping(&mut scope) else { return };
        let trip_count = self.random.usize(2..if mapping.contains("warpgroup") { 4 } else { 6 });
        let (upper, counter) = (self.define_index(trip_count), self.create_name());
        self.lines.push(if mapping.contains("loop_dim_map") {
            format!("scf.parallel ({counter}) = (%c0) to ({upper}) step (%c1) {{")
        } else {
            format!("scf.forall ({counter}) in ({trip_count}) {{")
        });
        for slice in &mut scope.slices {
            slice.is_writable &=
                !slice.is_private && slice.size >= trip_count && (outer.depth == 0 || self.random.u8(..8) > 0);
            if slice.is_writable {
                slice.size /= trip_count;
                let map = format!("affine_map<(base, i) -> (base + i * {})>", slice.size);
                slice.offset = self.define_value(format!("affine.apply {map}({}, {counter})", slice.offset));
            }
        }
        scope.values.push(self.define_value(format!("arith.index_cast {counter} : index to i32")));
        let value = self.add_statements(&scope);
        if self.random.bool() {
            self.add_to_sum(&value);
        }
        self.lines.push(format!("}} {{mapping = [{mapping}]}}"));
    }

    fn add_to_sum(&mut self, value: &str) {
        self.lines.push(format!("memref.atomic_rmw addi {value}, %sum[] : (i32, memref<i32>) -> i32"));
    }

    fn add_allocation(&mut self, scope: &mut Scope) {
        self.allocation_count += 1;
        let space =
            ["", "", ", #gpu.address_space<workgroup>", ", #gpu.address_space<private>"][self.random.usize(..4)];
        let ty = format!("memref<{SCRATCH_SIZE}xi32{space}>");
        let kind = if self.random.bool() { "alloc" } else { "alloca" };
        let memref = self.define_value(format!("memref.{kind}() : {ty}"));
        let value = self.choose_value(scope);
        let vector = self.define_value(format!("vector.broadcast {value} : i32 to vector<{SCRATCH_SIZE}xi32>"));
        self.lines.push(format!("vector.store {vector}, {memref}[%c0] : {ty}, vector<{SCRATCH_SIZE}xi32>"));
        let is_private = space.contains("private");
        scope.slices.push(Slice {
            memref,
            ty,
            offset: "%c0".into(),
            size: SCRATCH_SIZE,
            is_writable: true,
            is_private,
        });
    }

    /// Adds an `scf.if`, `scf.for` or `scf.while`, and returns its result.
    fn add_control_flow(&mut self, outer: &Scope) -> String {
        let mut scope = outer.clone();
        let (initial, carried) = (self.choose_value(outer), self.create_name());
        let low_bit = self.define_value(format!("arith.andi {initial}, %one : i32"));
        match self.random.u8(..3) {
            0 => {
                let condition = self.define_value(format!("arith.cmpi eq, {low_bit}, %one : i32"));
                let result = self.define_value(format!("scf.if {condition} -> i32 {{"));
                for closing in ["} else {", "}"] {
                    let value = self.add_statements(&scope);
                    self.lines.push(format!("scf.yield {value} : i32 {closing}"));
                }
                result
            }
            1 => {
                let (upper, counter) =
                    (self.define_value(format!("arith.addi {low_bit}, %two : i32")), self.create_name());
                let header = format!("scf.for {counter} = %one to {upper} step %one iter_args({carried} = {initial})");
                let result = self.define_value(format!("{header} -> (i32) : i32 {{"));
                scope.values.extend([counter, carried]);
                let value = self.add_statements(&scope);
                self.lines.push(format!("scf.yield {value} : i32 }}"));
                result
            }
            _ => {
                let result = self.define_value(format!("scf.while ({carried} = {low_bit}) : (i32) -> i32 {{"));
                let condition = self.define_value(format!("arith.cmpi ult, {carried}, %two : i32"));
                let counter = self.create_name();
                self.lines.push(format!("scf.condition({condition}) {carried} : i32 }} do {{ ^bb0({counter}: i32):"));
                let next = self.define_value(format!("arith.addi {counter}, %one : i32"));
                scope.values.push(counter);
                self.add_statements(&scope);
                self.lines.push(format!("scf.yield {next} : i32 }}"));
                result
            }
        }
    }

    fn add_access(&mut self, scope: &mut Scope) {
        let slice = self.random.choice(&scope.slices).unwrap().clone();
        let (element, value, ty) = (self.choose_element(scope, &slice), self.choose_value(scope), &slice.ty);
        let loaded = match self.random.u8(..if slice.is_writable { 5 } else { 1 }) {
            0 | 1 => self.define_value(format!("memref.load {element} : {ty}")),
            2 => self.define_value(format!("memref.atomic_rmw addi {value}, {element} : (i32, {ty}) -> i32")),
            _ => return self.lines.push(format!("memref.store {value}, {element} : {ty}")),
        };
        let scaled = self.define_value(format!("arith.muli {value}, %prime : i32"));
        scope.values.push(self.define_value(format!("arith.addi {scaled}, {loaded} : i32")));
    }

    /// Adds the ops of a region, and returns one of its values.
    fn add_statements(&mut self, outer: &Scope) -> String {
        let mut scope = Scope { depth: outer.depth + 1, ..outer.clone() };
        for _ in 0..self.random.usize(1..7) {
            let can_nest = scope.depth < 5 && self.lines.len() < 150;
            let value = self.choose_value(&scope);
            match self.random.u8(..16) {
                0..4 if can_nest => self.add_mapped_loop(&scope),
                4 | 5 if can_nest => {
                    let result = self.add_control_flow(&scope);
                    scope.values.push(result);
                }
                6 | 7 if self.allocation_count < 3 => self.add_allocation(&mut scope),
                8 => self.add_to_sum(&value),
                9 => self.lines.push(format!("vector.print {value} : i32")),
                _ => self.add_access(&mut scope),
            }
        }
        self.choose_value(&scope)
    }
}

fn format_program(nest: &str) -> String {
    format!(
        "func.func @main() {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %one = arith.constant 1 : i32
        %two = arith.constant 2 : i32
        %prime = arith.constant 31 : i32
        %data = memref.alloc() : memref<{DATA_SIZE}xi32>
        %sum = memref.alloc() : memref<i32>
        memref.store %one, %sum[] : memref<i32>
        affine.for %i = 0 to {DATA_SIZE} {{
          %initial = arith.index_cast %i : index to i32
          memref.store %initial, %data[%i] : memref<{DATA_SIZE}xi32>
        }}
        {nest}
        %final = vector.load %data[%c0] : memref<{DATA_SIZE}xi32>, vector<{DATA_SIZE}xi32>
        vector.print %final : vector<{DATA_SIZE}xi32>
        %total = memref.load %sum[] : memref<i32>
        vector.print %total : i32
        return }}"
    )
}

/// Returns a program with mapped loops, and the same loops in host code without their mappings.
fn generate_programs(seed: u64) -> (String, String) {
    let mut random = Rng::with_seed(seed);
    let (is_launch, is_guarded) = (seed % 2 == 1, seed % 8 == 7);
    let mut generator =
        Generator { random: random.fork(), lines: Vec::new(), name_count: 0, allocation_count: 0, is_guarded };
    let (memref, ty) = ("%data".into(), format!("memref<{DATA_SIZE}xi32>"));
    let data = Slice { memref, ty, offset: "%c0".into(), size: DATA_SIZE, is_writable: true, is_private: false };
    let scope = Scope { values: vec!["%one".into()], slices: vec![data], ..Scope::default() };
    while generator.lines.is_empty() {
        generator.add_mapped_loop(&scope);
    }
    let unmapped = generator.lines.iter().map(|line| if line.starts_with("} {mapping") { "}" } else { line });
    let sequential = format_program(&unmapped.collect::<Vec<_>>().join("\n"));
    let mut nest = generator.lines.join("\n");
    if is_guarded {
        nest = format!("%reaches = arith.cmpi ugt, %tx, %c1 : index\nscf.if %reaches {{\n{nest}\n}}");
    }
    if is_launch {
        // Each block runs an outermost loop that is not mapped to blocks.
        let grid_size = if generator.lines.last().unwrap().contains("block") { 2 } else { 1 };
        let [x, y] = [[3, 2], [32, 1], [40, 2], [48, 3]][random.usize(..4)];
        nest = format!(
            "%grid = index.constant {grid_size} %x = index.constant {x} %y = index.constant {y}
            gpu.launch blocks(%bx, %by, %bz) in (%gx = %grid, %gy = %grid, %gz = %c1)
                threads(%tx, %ty, %tz) in (%sx = %x, %sy = %y, %sz = %c1) {{\n{nest}\ngpu.terminator }}"
        );
    }
    (format_program(&nest), sequential)
}

/// A launch orders its output by thread, not by iteration.
fn sort_lines(printed: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = printed.lines().collect();
    lines.sort_unstable();
    lines
}

#[test]
fn mapped_nests_match_sequential_loops() {
    let devices = devices();
    for seed in seeds(48) {
        let (text, sequential) = generate_programs(seed);
        let (program, expected) = (parse(&text), output(&parse(&sequential), &devices[0]).unwrap());
        let findings = program.check(&Default::default()).unwrap().findings;
        assert!(findings.is_empty(), "seed {seed}: {findings:?}\n{text}");
        for (index, device) in devices.iter().enumerate() {
            let printed = output(&program, device).unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
            assert_eq!(sort_lines(&printed), sort_lines(&expected), "seed {seed}, configuration {index}:\n{text}");
        }
    }
}
