//! Mapped loops run each iteration once, in the unit that their tables list.

use fastrand::Rng;
use lanemap::mapping::{LoopMap, Mask, Unit, to_svg};
use lanemap::{Form, SubgroupSize, Transform};

use crate::{devices, output, parse, seeds};

/// Returns a launch whose loop prints `block thread indices…` in each iteration, and its number of threads per block.
fn generate_mapped_loop(random: &mut Rng) -> (String, u64) {
    let unit = ["block", "warpgroup", "warp", "thread", "lane"][random.usize(..5)];
    let (is_linear, rank) = (unit == "lane" || random.bool(), random.usize(1..4));
    let width =
        [("warpgroup", 128), ("warp", 32)].into_iter().find(|(name, _)| *name == unit).map_or(1, |(_, width)| width);
    let x = if is_linear || width == 1 { random.u64(1..110) } else { width * random.u64(1..3) };
    let (block, grid) =
        ([x, random.u64(1..3), random.u64(1..3)], [(); 3].map(|()| if unit == "block" { random.u64(1..6) } else { 1 }));
    let mut ids: Vec<String> = (0..3)
        .map(|dim| if is_linear { format!("linear_dim_{}", dim * 3) } else { ["x", "y", "z"][dim].into() })
        .map(|id| format!("#gpu.{unit}<{id}>"))
        .collect();
    random.shuffle(&mut ids);
    ids.truncate(rank);
    ids.extend(
        (is_linear && random.bool()).then(|| format!("#gpu.mask<{:#x}>", random.u128(..) & random.u128(..) | 1)),
    );
    let mut list = |range: std::ops::Range<i64>| {
        (0..rank).map(|_| random.i64(range.clone()).to_string()).collect::<Vec<_>>().join(", ")
    };
    let (lower, upper, step, counters) = (list(-1..2), list(1..4), list(1..3), ["%i", "%j", "%k"][..rank].join(", "));
    let sizes: String = ["gx", "gy", "gz", "sx", "sy", "sz"]
        .iter()
        .zip([grid, block].concat())
        .map(|(name, size)| format!("%c{name} = arith.constant {size} : index\n"))
        .collect();
    let text = format!(
        "func.func @main() {{\n{sizes}gpu.launch blocks(%bx, %by, %bz) in (%gx = %cgx, %gy = %cgy, %gz = %cgz) threads(%tx, %ty, %tz) in (%sx = %csx, %sy = %csy, %sz = %csz) {{
        %block = affine.linearize_index [%bz, %by, %bx] by (%gy, %gx) : index\n%thread = affine.linearize_index [%tz, %ty, %tx] by (%sy, %sx) : index
        scf.forall ({counters}) = ({lower}) to ({upper}) step ({step}) {{\ngpu.printf \"%d %d{}\\n\", %block, %thread, {counters} : index, index{}\n}} {{mapping = [{}]}}
        gpu.terminator }}\nreturn }}",
        " %d".repeat(rank),
        ", index".repeat(rank),
        ids.join(", ")
    );
    (text, block.iter().product())
}

#[test]
fn every_iteration_runs_once_in_the_listed_unit() {
    let devices = devices();
    for seed in seeds(80) {
        let (text, threads) = generate_mapped_loop(&mut Rng::with_seed(seed));
        let program = parse(&text);
        let map = program.loop_maps(SubgroupSize::default()).unwrap().remove(0);
        let json = serde_json::to_value(&map).unwrap();
        let rows = json["rows"].as_array().unwrap();

        let mut listed: Vec<String> =
            rows.iter().flat_map(|row| row["iterations"].as_array().unwrap()).map(ToString::to_string).collect();
        let bounds: Vec<Vec<i64>> = text
            .split_once("scf.forall")
            .unwrap()
            .1
            .split(['(', ')'])
            .skip(3)
            .step_by(2)
            .take(3)
            .map(|list| list.split(", ").map(|bound| bound.parse().unwrap()).collect())
            .collect();
        let total: usize = (0..bounds[0].len())
            .map(|dim| (bounds[0][dim]..bounds[1][dim]).step_by(bounds[2][dim] as usize).count())
            .product();
        listed.sort();
        assert!(listed.len() == total && listed.windows(2).all(|pair| pair[0] != pair[1]), "seed {seed}:\n{map}");

        let blocks = if map.unit == Unit::Block { rows.len() as u64 } else { 1 };
        let mut expected = String::new();
        for (block, thread) in (0..blocks).flat_map(|block| (0..threads).map(move |thread| (block, thread))) {
            let physical = match map.unit {
                Unit::Block => block,
                Unit::Warpgroup => thread / 128,
                Unit::Warp => thread / 32,
                Unit::Lane => thread % 32,
                _ => thread,
            };
            for counters in rows[physical as usize]["iterations"].as_array().unwrap() {
                expected +=
                    &format!("{block} {thread} {}\n", counters.to_string().trim_matches(['[', ']']).replace(',', " "));
            }
        }
        // A partial last warp distributes the loop over fewer lanes than the table lists.
        let filter_full_warps = |printed: &str| {
            printed
                .lines()
                .filter(|line| {
                    map.unit != Unit::Lane
                        || line.split(' ').nth(1).unwrap().parse::<u64>().unwrap() < (threads / 32 * 32).max(32)
                })
                .collect::<Vec<_>>()
                .join("\n")
        };
        let printed = devices.each_ref().map(|device| output(&program, device).unwrap());
        assert!(printed.iter().all(|other| *other == printed[0]), "seed {seed}: the devices disagree on\n{text}");
        assert_eq!(filter_full_warps(&printed[0]), filter_full_warps(&expected), "seed {seed}:\n{text}");
    }
}

/// Asserts that the iteration-to-unit queries are the inverse of the table of each unit's iterations.
fn assert_inverts(map: &LoopMap) {
    let assignment = map.assignment.as_ref().unwrap();
    let seat = |physical| {
        let (block, thread) = assignment.start_of(physical);
        assignment.seat(block, thread)
    };
    let seats: Vec<_> = map.rows.iter().map(|row| seat(row.physical)).collect();
    let logical_ids: Vec<u64> = seats.iter().filter_map(|seat| seat.logical).collect();
    assert_eq!(logical_ids, (0..assignment.active_units).collect::<Vec<_>>(), "{map}");
    let total = assignment.total().unwrap();
    for index in 0..total {
        let iteration = assignment.iteration(index).unwrap();
        let listed = |row: &lanemap::mapping::UnitRow| row.iterations.contains(&iteration.values.to_vec());
        let first = map.rows.iter().find(|row| listed(row)).unwrap();
        assert_eq!((iteration.physical, Some(iteration.logical)), (first.physical, first.logical), "{map}");
        let seat = &seats[first.physical as usize];
        assert_eq!(assignment.index_of(seat, &seat.round_of(&iteration).unwrap()), Some(index), "{map}");
        assert!(
            map.rows.iter().zip(&seats).all(|(row, seat)| seat.round_of(&iteration).is_some() == listed(row)),
            "{map}"
        );
    }
    assert!(assignment.iteration(total).is_none());
}

#[test]
fn iteration_lookup_inverts_the_table() {
    let dim = |processor, map, bound| {
        format!("#gpu.loop_dim_map<processor = {processor}, map = (d0) -> ({map}), bound = (d0) -> ({bound})>")
    };
    let processors = [("block_y", "thread_x"), ("thread_y", "sequential"), ("block_x", "block_z")].map(|(i, j)| {
        format!(
            "func.func @main() {{ %c1 = index.constant 1 %c2 = index.constant 2 %c7 = index.constant 7
            scf.parallel (%i, %j) = (%c1, %c2) to (%c7, %c7) step (%c1, %c2) {{ }} {{mapping = [{}, {}]}} return }}",
            dim(i, "5 - d0", "d0"),
            dim(j, "d0", "d0")
        )
    });
    for text in seeds(80).map(|seed| generate_mapped_loop(&mut Rng::with_seed(seed)).0).chain(processors) {
        assert_inverts(&parse(&text).loop_maps(SubgroupSize::default()).unwrap()[0]);
    }
}

#[test]
fn seats_exist_for_any_block_and_respect_enclosing_loops() {
    let text = "func.func @main() { %c1 = index.constant 1 %c64 = index.constant 64 %n = index.constant 1000
        gpu.launch blocks(%b, %by, %bz) in (%gx = %n, %gy = %n, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) {
        scf.forall (%i) in (3000000) { scf.forall (%j) in (2) { scf.forall (%k) in (8) {
        } {mapping = [#gpu.lane<linear_dim_0>]} } {mapping = [#gpu.warp<linear_dim_0>, #gpu.mask<2>]} } {mapping = [#gpu.block<linear_dim_0>]}
        gpu.terminator } return }";
    let maps = parse(text).loop_maps(SubgroupSize::default()).unwrap();
    let [blocks, _, lanes] = [0, 1, 2].map(|index| maps[index].assignment.as_ref().unwrap());
    assert_eq!(blocks.iteration(2_999_998).unwrap().physical, 999_998);
    assert_eq!(blocks.iterations_of(&blocks.seat(999_998, 0), 2), (vec![vec![999_998], vec![1_999_998]], true));
    assert_eq!([5, 37, 40].map(|thread| lanes.first_of(&lanes.seat(7, thread))), [None, Some(5), None]);
    assert_eq!([5, 37].map(|thread| lanes.seat(7, thread).logical), [None, Some(5)]);
    assert_eq!([39, 40].map(|thread| lanes.seat(7, thread).is_idle()), [false, true]);
}

#[test]
fn a_parallel_loop_leaves_threads_idle_along_the_axes_that_it_does_not_use() {
    let program = parse(
        "func.func @main() { %c0 = arith.constant 0 : index  %c1 = arith.constant 1 : index  %c2 = arith.constant 2 : index
          gpu.launch blocks(%a, %b, %c) in (%d = %c1, %e = %c1, %f = %c1) threads(%g, %h, %i) in (%j = %c2, %k = %c2, %l = %c1) {
            scf.parallel (%at) = (%c0) to (%c2) step (%c1) { gpu.printf \"%d \", %at : index
            } {mapping = [#gpu.loop_dim_map<processor = thread_x, map = (d0) -> (d0), bound = (d0) -> (d0)>]}
            gpu.terminator }
          return }",
    );
    assert_eq!(output(&program, &lanemap::Device::interpreter()).unwrap(), "0 1 ");
    let seats = program.loop_maps(SubgroupSize::default()).unwrap()[0].assignment.as_ref().unwrap().seats(0);
    assert_eq!(seats.iter().map(|seat| seat.logical).collect::<Vec<_>>(), [Some(0), Some(1), None, None]);
}

/// A launch with `blocks` blocks along each axis, and `threads` threads along x.
fn create_launch_program(blocks: u32, threads: u32, body: &str) -> lanemap::Program {
    parse(&format!(
        "func.func @main() {{ %c0 = index.constant 0 %c1 = index.constant 1
        %blocks = index.constant {blocks} %threads = index.constant {threads}
        gpu.launch blocks(%bx, %by, %bz) in (%gx = %blocks, %gy = %blocks, %gz = %blocks)
        threads(%tx, %ty, %tz) in (%sx = %threads, %sy = %c1, %sz = %c1) {{\n{body}\ngpu.terminator }} return }}"
    ))
}

#[test]
fn no_order_of_nested_units_loses_an_iteration() {
    let units = ["warpgroup", "warp", "thread"];
    for nest in (0..27).map(|number| [number / 9, number / 3 % 3, number % 3].map(|index| units[index])) {
        let [outer, middle, inner] = nest.map(|unit| format!("}} {{mapping = [#gpu.{unit}<linear_dim_0>]}}"));
        let body = format!(
            "scf.forall (%i) in (2) {{ scf.forall (%j) in (2) {{ scf.forall (%k) in (40) {{
            gpu.printf \"%d,%d,%d \", %i, %j, %k : index, index, index {inner} {middle} {outer}"
        );
        let printed = output(&create_launch_program(1, 256, &body), &lanemap::Device::interpreter()).unwrap();
        let mut runs: Vec<&str> = printed.split_whitespace().collect();
        runs.sort_unstable();
        assert!(runs.len() == 160 && runs.windows(2).all(|pair| pair[0] != pair[1]), "{nest:?}");
    }
}

#[test]
fn a_loop_without_a_table_is_a_located_error() {
    let parallel = |map: &str, bound: &str| {
        format!(
            "scf.parallel (%i) = (%c0) to (%threads) step (%c1) {{ }}
            {{mapping = [#gpu.loop_dim_map<processor = thread_x, map = (d0) -> ({map}), bound = (d0) -> ({bound})>]}}"
        )
    };
    let forall = "scf.forall (%i) in (4) { } {mapping = [#gpu.block<linear_dim_0>]}";
    for (program, expected) in [
        (create_launch_program(1, 4, &parallel("d0 mod 0", "d0")), "divides by zero"),
        (create_launch_program(1, 4, &parallel("d0", "d0 floordiv 0")), "divides by zero"),
        (create_launch_program(1 << 22, 1, forall), "does not fit"),
        (create_launch_program(1, 1025, forall), "limit of 1024"),
    ] {
        let error = program.loop_maps(SubgroupSize::default()).unwrap_err();
        assert!(error.message().contains(expected) && error.location().unwrap().0 == 5, "{error}");
    }
}

#[test]
fn linear_block_ids_never_wrap() {
    let program = parse(
        "func.func @main() {
          %one = arith.constant 1 : index
          %wide = arith.constant 2147483647 : index
          gpu.launch blocks(%a, %b, %c) in (%d = %wide, %e = %wide, %f = %wide)
              threads(%g, %h, %i) in (%j = %one, %k = %one, %l = %one) {
            scf.forall (%n) in (4) { } {mapping = [#gpu.block<linear_dim_0>]}
            gpu.terminator
          }
          return
        }",
    );
    let error = output(&program, &lanemap::Device::interpreter()).unwrap_err();
    assert!(error.message().contains("threads, which does not fit") && error.location().unwrap().0 == 4, "{error}");
}

#[test]
fn a_mask_is_made_from_its_active_units() {
    let mask = Mask::of([2, 4, 5, 70]).unwrap();
    assert_eq!(format!("{mask:#b}").parse::<Mask>().unwrap(), mask);
    assert_eq!((mask.to_string(), mask.active().collect()), ("0x400000000000000034".into(), vec![2, 4, 5, 70]));
    assert_eq!([0, 2, 3, 4].map(|logical| mask.physical_id(logical)), [Some(2), Some(5), Some(70), None]);
    assert!(Mask::of([]).is_err() && Mask::of([u32::MAX]).is_err());
}

#[test]
fn plain_parallel_loops_can_be_moved_to_the_gpu() {
    for (name, loops) in [("linalg", 10), ("parallel-reduce", 2)] {
        let mut program = parse(&std::fs::read_to_string(format!("tests/programs/{name}.mlir")).unwrap());
        program.apply(&Transform::MapParallelLoops).unwrap();
        let program = parse(&program.to_text(Form::Custom));
        assert_eq!(program.compile(&Default::default()).unwrap().shaders.len(), loops);
        assert!(program.check(&Default::default()).unwrap().findings.is_empty());
        for device in devices() {
            assert_eq!(
                output(&program, &device).unwrap(),
                std::fs::read_to_string(format!("tests/programs/{name}.out")).unwrap()
            );
        }
    }
}

#[test]
fn the_first_example_renders_as_a_table_and_as_svg() {
    let maps = parse(include_str!("../../examples/masked-sum.mlir")).loop_maps(SubgroupSize::default()).unwrap();
    assert_eq!(
        maps[0].rows[..6].iter().map(|row| row.logical).collect::<Vec<_>>(),
        [None, None, Some(0), None, Some(1), Some(2)]
    );
    assert!(maps[0].ids[0].is_linear() && maps[0].ids[0].relative_index() == 0 && maps[0].ids[0].id == 3);
    assert!(maps[0].to_string().contains("       4  yes           1  1 4\n"));
    assert!(to_svg(&maps).contains(">4 → 1<"));
}

fn format_loop_dim(processor: &str) -> String {
    format!("#gpu.loop_dim_map<processor = {processor}, map = (d0) -> (d0), bound = (d0) -> (d0)>")
}

#[test]
fn an_invalid_mapping_that_mlir_verifies_is_reported_when_its_loop_is_used() {
    let forall = |mapping: &str| format!("scf.forall (%i, %j) in (2, 2) {{ }} {{mapping = [{mapping}]}}");
    let parallel = |mapping: &str| {
        format!("scf.parallel (%i, %j) = (%c0, %c0) to (%c1, %c1) step (%c1, %c1) {{ }} {{mapping = [{mapping}]}}")
    };
    let (block_x, linear) = (format_loop_dim("block_x"), "#gpu.thread<linear_dim_0>, #gpu.thread<linear_dim_1>");
    let two_inputs = format_loop_dim("block_y").replacen("(d0) ->", "(d0, d1) ->", 1);
    for (mapped_loop, expected) in [
        (forall("#gpu.thread<x>, #gpu.block<y>"), "#gpu.thread<x> and #gpu.block<y>"),
        (forall("#gpu.thread<y>, #gpu.thread<y>"), "repeats a dimension: #gpu.thread<y>"),
        (forall("#gpu.warp<x>, #gpu.warp<linear_dim_0>"), "#gpu.warp<x> and #gpu.warp<linear_dim_0>"),
        (forall("#gpu.thread<x>, #gpu.thread<y>, #gpu.mask<3>"), "the mapping has #gpu.thread<x>"),
        (forall("#gpu.lane<x>, #gpu.lane<y>"), "the mapping has #gpu.lane<x>"),
        (forall("#gpu.thread<x>, #gpu.memory_space<workgroup>"), "unit ids in its mapping is 1"),
        (forall(&format!("{linear}, #gpu.mask<0>")), "mask is empty"),
        (forall(&format!("{linear}, #gpu.mask<-1>")), "'-1'"),
        (parallel(&format!("{block_x}, {block_x}")), "repeats a processor: block_x"),
        (parallel(&block_x), "entries in its mapping is 1"),
        (parallel(&format!("{block_x}, {two_inputs}")), "the map of dimension 1 must have 1 input"),
    ] {
        let in_host_code = parse(&format!(
            "func.func @main() {{\n%c0 = index.constant 0\n%c1 = index.constant 1\n\n{mapped_loop}\nreturn }}"
        ));
        for mut program in [in_host_code, create_launch_program(1, 4, &mapped_loop)] {
            program.apply(&Transform::MapParallelLoops).unwrap();
            let errors = [
                output(&program, &lanemap::Device::interpreter()).unwrap_err(),
                program.compile(&Default::default()).unwrap_err(),
                program.loop_maps(SubgroupSize::default()).unwrap_err(),
            ];
            for error in errors {
                assert!(error.message().contains(expected) && error.location().unwrap().0 == 5, "{error}");
            }
        }
    }
}

#[test]
fn a_mapping_that_mlir_rejects_does_not_parse() {
    for (mapping, expected) in [
        ("#gpu.thread<x>, #gpu.thread<y>", "entries in its mapping is 2"),
        ("#gpu.mask<1>", "entries in its mapping is 0"),
        ("#gpu.thread<w>", "'w'"),
        ("#gpu.thread<linear_dim_0>, #gpu.mask<1>, #gpu.mask<3>", "more than one mask: 1, 3"),
    ] {
        let text = format!("func.func @main() {{ scf.forall (%i) in (2) {{ }} {{mapping = [{mapping}]}} return }}");
        let error = lanemap::Program::parse("test.mlir", &text).err().unwrap();
        assert!(error.message().contains(expected), "{error}");
    }
}

#[test]
fn inner_loops_over_blocks_run_in_one_block_if_they_need_ordering() {
    let (block_x, block_y) = (format_loop_dim("block_x"), format_loop_dim("block_y"));
    for (effect, expected_output, expected_rows) in [
        ("", "0 0 1 1 ", [vec![0], vec![0], vec![1], vec![1]]),
        ("gpu.printf \"| \"", "| 0 0 | 0 0 ", [vec![0, 1], vec![0, 1], vec![], vec![]]),
    ] {
        let program = parse(&format!(
            "func.func @main() {{ %c0 = index.constant 0 %c1 = index.constant 1 %c2 = index.constant 2
            scf.parallel (%i) = (%c0) to (%c2) step (%c1) {{ {effect}
              scf.parallel (%j) = (%c0) to (%c2) step (%c1) {{
                %block = gpu.block_id y
                gpu.printf \"%d \", %block : index
              }} {{mapping = [{block_y}]}}
            }} {{mapping = [{block_x}]}}
            return }}"
        ));
        assert_eq!(output(&program, &lanemap::Device::interpreter()).unwrap(), expected_output);
        let map = program.loop_maps(SubgroupSize::default()).unwrap().remove(1);
        assert_eq!(map.rows.iter().map(|row| row.iterations.concat()).collect::<Vec<_>>(), expected_rows);
        assert_inverts(&map);
    }
}

#[test]
fn barriers_are_implied_only_between_conflicting_accesses() {
    let store = "memref.store %n, %data[%b] : memref<64xi32>";
    let load = "%value = memref.load %data[%b] : memref<64xi32>";
    let atomic = "%value = memref.atomic_rmw addi %n, %data[%b] : (i32, memref<64xi32>) -> i32";
    let threads = |value: &str| {
        format!(
            "scf.forall (%t) in (64) {{ memref.store {value}, %data[%t] : memref<64xi32> }} {{mapping = [#gpu.thread<x>]}}"
        )
    };
    // Each loop over threads ends in a barrier. No access can fault, so the report of faults adds none.
    for (body, expected_count) in [
        (threads("%n"), 1),
        (format!("{load} {store} {store}"), 0),
        (format!("{store} {load} memref.store %value, %data[%b] : memref<64xi32> {}", threads("%n")), 2),
        (format!("{load} {}", threads("%value")), 2),
        (format!("{atomic} {}", threads("%value")), 2),
        (format!("{store} {} {store}", threads("%n")), 2),
        (format!("{} {store}", threads("%n")), 2),
    ] {
        let program = parse(&format!(
            "gpu.module @kernels {{
            gpu.func @kernel(%data: memref<64xi32>, %count: index) kernel
                attributes {{known_block_size = array<i32: 64, 1, 1>}} {{
              %length = arith.constant 64 : index
              %bounded = arith.minui %count, %length : index
              scf.forall (%b) in (%bounded) {{ %n = arith.index_cast %b : index to i32 {body} }} {{mapping = [#gpu.block<x>]}}
              gpu.return
            }} }}"
        ));
        let compiled = program.compile(&Default::default()).unwrap();
        let source = String::from_utf8_lossy(&compiled.shaders[0].code);
        assert_eq!(source.matches("workgroupBarrier").count(), expected_count, "{body}\n{source}");
    }
}

#[test]
fn a_launch_for_host_code_has_whole_warps_and_no_more_than_its_loops_need() {
    for (warps, warp_count, threads, expected_block) in [
        ("warp<x>", 1, "48, 1", [64, 1, 1]),
        ("warpgroup<y>", 1, "48, 1", [128, 1, 1]),
        ("warp<linear_dim_0>", 4, "4, 8", [32, 8, 1]),
    ] {
        let program = parse(&format!(
            "func.func @main() {{ scf.forall (%b) in (2) {{
              scf.forall (%w) in ({warp_count}) {{ }} {{mapping = [#gpu.{warps}]}}
              scf.forall (%x, %y) in ({threads}) {{ }} {{mapping = [#gpu.thread<x>, #gpu.thread<y>]}}
            }} {{mapping = [#gpu.block<x>]}} return }}"
        ));
        let maps = program.loop_maps(SubgroupSize::default()).unwrap();
        assert_eq!(maps[0].assignment.as_ref().unwrap().topology.block, expected_block, "{warps}");
    }
}
