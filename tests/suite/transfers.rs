//! Random vector transfers through random views match a reference model, on every device and after every pass.

use fastrand::Rng;
use lanemap::Form;

use crate::{devices, output, parse, seeds};

const PADDING: i64 = -7;

fn join<T: ToString>(items: impl IntoIterator<Item = T>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn format_type(kind: &str, shape: &[i64], rest: &str) -> String {
    format!("{kind}<{}{rest}>", join(shape.iter().map(|size| format!("{size}x")), ""))
}

fn positions(shape: &[i64]) -> Vec<Vec<i64>> {
    shape.iter().fold(vec![Vec::new()], |heads, &size| {
        heads.iter().flat_map(|head| (0..size).map(move |index| [&head[..], &[index]].concat())).collect()
    })
}

fn dense_strides(shape: &[i64]) -> Vec<i64> {
    (0..shape.len()).map(|dim| shape[dim + 1..].iter().product()).collect()
}

/// `%view`, made from `%source`.
struct View {
    op: String,
    ty: String,
    shape: Vec<i64>,
    strides: Vec<i64>,
    offset: i64,
}

fn generate_view(random: &mut Rng, source: &[i64]) -> View {
    let (from, strides) = (format_type("memref", source, "i32"), dense_strides(source));
    let dense = |op: String, word: &str, shape: Vec<i64>| {
        let ty = format_type("memref", &shape, "i32");
        View { op: format!("{op} : {from} {word} {ty}"), ty, strides: dense_strides(&shape), shape, offset: 0 }
    };
    let others = |first: usize, end: usize| join((first..end).map(|dim| format!(", [{dim}]")), "");
    match (random.u8(..4), source) {
        (0, [first, rest @ ..]) if first % 2 == 0 => {
            let shape = [&[2, first / 2], rest].concat();
            dense(
                format!(
                    "memref.expand_shape %source [[0, 1]{}] output_shape [{}]",
                    others(2, shape.len()),
                    join(&shape, ", ")
                ),
                "into",
                shape,
            )
        }
        (1, [first, second, rest @ ..]) => dense(
            format!("memref.collapse_shape %source [[0, 1]{}]", others(2, source.len())),
            "into",
            [&[first * second], rest].concat(),
        ),
        _ => {
            let offsets: Vec<i64> =
                source.iter().map(|&size| if random.bool() { 0 } else { random.i64(0..size) }).collect();
            let steps: Vec<i64> = source.iter().map(|_| 1 + i64::from(random.u8(..4) == 0)).collect();
            let shape: Vec<i64> = (0..source.len())
                .map(|dim| ((source[dim] - offsets[dim] - 1) / steps[dim] + 1 - random.i64(0..2)).max(1))
                .collect();
            let offset = offsets.iter().zip(&strides).map(|(offset, stride)| offset * stride).sum();
            let strides: Vec<i64> = strides.iter().zip(&steps).map(|(stride, step)| stride * step).collect();
            let ty =
                format_type("memref", &shape, &format!("i32, strided<[{}], offset: {offset}>", join(&strides, ", ")));
            View {
                op: format!(
                    "memref.subview %source[{}] [{}] [{}] : {from} to {ty}",
                    join(&offsets, ", "),
                    join(&shape, ", "),
                    join(&steps, ", ")
                ),
                ty,
                shape,
                strides,
                offset,
            }
        }
    }
}

/// Appends a random read or write to `kernel`, and applies it to `memory`. Returns the values that a read prints.
fn generate_transfer(
    random: &mut Rng,
    view: &View,
    memory: &mut [i64],
    kernel: &mut String,
    is_read: bool,
) -> Vec<i64> {
    let name = if is_read { "%r" } else { "%w" };
    let mut dims: Vec<Option<usize>> = (0..view.shape.len()).filter(|_| random.u8(..4) > 0).map(Some).collect();
    dims.extend((is_read && random.u8(..4) == 0).then_some(None));
    if random.bool() {
        random.shuffle(&mut dims);
    }
    let start: Vec<i64> = view.shape.iter().map(|&size| if random.bool() { 0 } else { random.i64(0..size) }).collect();
    let shape: Vec<i64> = dims.iter().map(|_| [1, 2, 4, 4, 5][random.usize(..5)]).collect();
    let in_bounds = join(
        (0..dims.len()).map(|index| {
            dims[index].is_none_or(|dim| start[dim] + shape[index] <= view.shape[dim] && random.u8(..4) > 0)
        }),
        ", ",
    );
    let mut masked: Vec<usize> = (0..dims.len()).filter(|&index| dims[index].is_some()).collect();
    masked.sort_by_key(|&index| dims[index]);
    let limits: Vec<i64> = masked.iter().map(|&index| random.i64(0..=shape[index])).collect();
    let (mask_kind, mask) = (
        if masked.is_empty() { 0 } else { random.u8(..4) },
        format_type("vector", &masked.iter().map(|&index| shape[index]).collect::<Vec<_>>(), "i1"),
    );

    let mut elements = Vec::new();
    for (number, position) in (100..).zip(positions(&shape)) {
        let mut index = start.clone();
        dims.iter().zip(&position).for_each(|(dim, step)| dim.iter().for_each(|&dim| index[dim] += step));
        let is_enabled = (mask_kind < 2 || masked.iter().zip(&limits).all(|(&index, &limit)| position[index] < limit))
            && index.iter().zip(&view.shape).all(|(index, size)| index < size);
        let slot = is_enabled.then(|| {
            &mut memory[(view.offset
                + index.iter().zip(&view.strides).map(|(index, stride)| index * stride).sum::<i64>())
                as usize]
        });
        elements.push(if is_read { slot.as_deref().copied().unwrap_or(PADDING) } else { number });
        slot.into_iter().filter(|_| !is_read).for_each(|slot| *slot = number);
    }

    let (vector, indices) =
        (format_type("vector", &shape, "i32"), join(start.iter().map(|index| format!("%c{index}")), ", "));
    let map = format!(
        "({}) -> ({})",
        join((0..start.len()).map(|dim| format!("d{dim}")), ", "),
        join(dims.iter().map(|dim| dim.map_or("0".into(), |dim| format!("d{dim}"))), ", ")
    );
    let rest = format!(
        "{} {{in_bounds = [{in_bounds}], permutation_map = affine_map<{map}>}}",
        if mask_kind == 2 { format!(", {name}_mask") } else { String::new() }
    );
    if mask_kind >= 2 {
        *kernel += &format!(
            "{name}_mask = vector.create_mask {} : {mask}\n",
            join(limits.iter().map(|limit| format!("%c{limit}")), ", ")
        );
    }
    if is_read {
        let op = format!("vector.transfer_read %view[{indices}], %padding{rest} : {}, {vector}", view.ty);
        *kernel += &format!(
            "%r = {}\nvector.print %r : {vector}\n",
            if mask_kind == 3 { format!("vector.mask %r_mask {{ {op} }} : {mask} -> {vector}") } else { op }
        );
    } else {
        let (flat, op) = (
            format!("vector<{}xi32>", elements.len()),
            format!("vector.transfer_write %w, %view[{indices}]{rest} : {vector}, {}", view.ty),
        );
        *kernel += &format!(
            "%flat = arith.constant dense<[{}]> : {flat}\n%w = vector.shape_cast %flat : {flat} to {vector}\n",
            join(&elements, ", ")
        );
        *kernel += &if mask_kind == 3 { format!("vector.mask %w_mask {{ {op} }} : {mask}\n") } else { op + "\n" };
    }
    elements
}

/// A program, and the numbers that it prints.
fn generate_case(seed: u64) -> (String, Vec<i64>) {
    let mut random = Rng::with_seed(seed);
    let shape: Vec<i64> = (0..random.usize(1..4)).map(|_| [1, 3, 4, 6, 8, 8][random.usize(..6)]).collect();
    let (view, count) = (generate_view(&mut random, &shape), shape.iter().product::<i64>());
    let (mut memory, mut kernel): (Vec<i64>, _) = ((0..count).collect(), String::new());
    let read = generate_transfer(&mut random, &view, &mut memory, &mut kernel, true);
    generate_transfer(&mut random, &view, &mut memory, &mut kernel, false);
    let (global, whole, constants) = (
        format_type("memref", &shape, "i32, 1"),
        format_type("vector", &shape, "i32"),
        join((0..64).map(|index| format!("%c{index} = arith.constant {index} : index")), "\n"),
    );
    let (origin, numbers) = (join(shape.iter().map(|_| "%c0"), ", "), join(0..count, ", "));
    let text = format!(
        "func.func @main() {{\n{constants}\n%padding = arith.constant {PADDING} : i32\n%global = memref.alloc() : {global}
        %numbers = arith.constant dense<[{numbers}]> : vector<{count}xi32>\n%shaped = vector.shape_cast %numbers : vector<{count}xi32> to {whole}
        vector.store %shaped, %global[{origin}] : {global}, {whole}
        gpu.launch blocks(%bx, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%tx, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) {{
        %source = memref.memory_space_cast %global : {global} to {}\n%view = {}\n{kernel}gpu.terminator\n}}
        %after = vector.load %global[{origin}] : {global}, {whole}\nvector.print %after : {whole}\nreturn\n}}",
        format_type("memref", &shape, "i32"),
        view.op
    );
    (text, [read, memory].concat())
}

#[test]
fn transfers_match_the_model_before_and_after_each_pass() {
    let (devices, mut changed) = (devices(), [0; 4]);
    for seed in seeds(60) {
        let (text, expected) = generate_case(seed);
        let mut program = parse(&text);
        for (index, pass) in [
            "",
            "bubble-down-memory-space-casts",
            "fold-transfer-views",
            ["unroll-vectors", "unroll-vectors=2x3"][seed as usize % 2],
        ]
        .into_iter()
        .enumerate()
        {
            let list_base_operands = |text: String| {
                join(
                    text.lines()
                        .filter(|line| line.contains("vector.transfer"))
                        .filter_map(|line| line.split_once(" : "))
                        .map(|(_, types)| types),
                    "\n",
                )
            };
            let before = list_base_operands(program.to_text(Form::Custom));
            pass.parse().iter().for_each(|pass| program.apply(pass).unwrap());
            changed[index] += usize::from(before != list_base_operands(program.to_text(Form::Custom)));
            for device in &devices {
                let printed = output(&program, device).unwrap();
                let numbers: Vec<i64> =
                    printed.split(|c| "(), \n".contains(c)).filter_map(|word| word.parse().ok()).collect();
                assert_eq!(numbers, expected, "seed {seed} after '{pass}' on {}:\n{text}", device.name());
            }
        }
    }
    assert!(changed[1..].iter().all(|&programs| programs > 10), "the passes changed too few programs: {changed:?}");
}

#[test]
fn unrolling_preserves_products_and_reductions() {
    let [interpreter, ..] = devices();
    for name in ["contract", "vector-algebra"] {
        let program = parse(&std::fs::read_to_string(format!("tests/programs/{name}.mlir")).unwrap());
        for pass in ["unroll-vectors=1", "unroll-vectors=2x3", "unroll-vectors=3x2x2"] {
            let mut unrolled = program.clone();
            unrolled.apply(&pass.parse().unwrap()).unwrap();
            assert!(unrolled.to_text(Form::Custom).contains("strided_slice"));
            assert_eq!(
                output(&unrolled, &interpreter).unwrap(),
                output(&program, &interpreter).unwrap(),
                "{name} after {pass}"
            );
        }
    }
}

#[test]
fn transfer_reports_its_geometry() {
    let read = "%v = vector.transfer_read %m[%i, %i, %i, %i], %pad {in_bounds = [true, true, false], permutation_map = affine_map<(a, b, c, d) -> (d, 0, b)>} : memref<?x?x?x?xf32>, vector<2x3x4xf32>";
    let transfer = parse(&format!("func.func @f(%m: memref<?x?x?x?xf32>, %i: index, %pad: f32) {{ {read} return }}"))
        .transfers()
        .remove(0);
    assert_eq!(
        (transfer.rank(), transfer.leading_rank(), transfer.chunk(), transfer.mask_dims()),
        (3, 1, vec![1, 4, 1, 2], vec![2, 0])
    );
    assert_eq!(
        [0, 1, 2].map(|dim| (transfer.is_broadcast(dim), transfer.may_be_out_of_bounds(dim))),
        [(false, false), (true, false), (false, true)]
    );
}
