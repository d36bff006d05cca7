//! The checker finds each kind of defect at its line, and reports nothing for correct programs.

use lanemap::check::{
    AddressSpace, CheckOptions, Cost, Event, FindingKind, FindingKind::*, Focus, Hardware, Number, Report, Source,
    Trace,
};

use crate::parse;

/// The first line of a kernel's body.
const BODY_LINE: usize = 10;

/// Two clusters of two blocks of 64 threads. `%g` is a global buffer of zeros and `%w` a workgroup one.
/// The body may contain `read g[%i]`, `write %x w[%i]` and `add %x g[%i]`.
fn build_program(body: &str) -> lanemap::Program {
    let expand_line = |line: &str| {
        let Some((head, index)) =
            line.trim_end_matches(']').rsplit_once('[').filter(|_| line.ends_with(']') && !line.contains("barrier"))
        else {
            return line.to_owned();
        };
        let (head, buffer) = head.rsplit_once(' ').unwrap();
        let (element, ty) =
            (format!("%{buffer}[{index}]"), if buffer == "g" { "memref<256xindex>" } else { "memref<64xindex, 3>" });
        match head.split_once(' ') {
            Some(("write", value)) => format!("memref.store {value}, {element} : {ty}"),
            Some(("add", value)) => format!("memref.atomic_rmw addi {value}, {element} : (index, {ty}) -> index"),
            _ => format!("%x = memref.load {element} : {ty} vector.print %x : index"),
        }
    };
    let body = body.split("; ").map(expand_line).collect::<Vec<_>>().join("\n");
    let text = format!(
        "memref.global @g : memref<256xindex> = dense<0>\nfunc.func @main() {{\n%g = memref.get_global @g : memref<256xindex>
        %c0 = index.constant 0 %c1 = index.constant 1 %c2 = index.constant 2 %c4 = index.constant 4 %c32 = index.constant 32 %c64 = index.constant 64
        gpu.launch clusters(%cx, %cy, %cz) in (%nx = %c2, %ny = %c1, %nz = %c1) blocks(%b, %by, %bz) in (%gx = %c4, %gy = %c1, %gz = %c1)
        threads(%t, %ty, %tz) in (%sx = %c64, %sy = %c1, %sz = %c1) workgroup(%w: memref<64xindex, 3>) {{\n%id = gpu.global_id x
        %next = index.xor %t, %c1 %far = index.xor %t, %c32 %next_id = index.xor %id, %c1 %next_block = index.xor %id, %c64\n%mark = index.add %id, %c1
        {body}\ngpu.terminator }}\nreturn }}"
    );
    parse(&text)
}

fn check_body(body: &str) -> Report {
    build_program(body).check(&Default::default()).unwrap()
}

fn trace_block(program: &lanemap::Program, launch: usize, block: [u32; 3]) -> Trace {
    program.check(&CheckOptions { focus: Some(Focus { launch, block }), ..Default::default() }).unwrap().trace.unwrap()
}

/// The trace of the second block, without the steps before the body.
fn trace_body(body: &str) -> Trace {
    let mut trace = trace_block(&build_program(body), 0, [1, 0, 0]);
    trace.steps.retain(|step| step.line >= BODY_LINE);
    trace
}

/// Each finding's kind, and its lines within the body.
fn list_findings(body: &str) -> Vec<(FindingKind, Vec<usize>)> {
    let list_lines = |sites: &[lanemap::check::Site]| {
        sites.iter().map(|site| site.line - BODY_LINE).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    };
    check_body(body).findings.iter().map(|finding| (finding.kind, list_lines(&finding.sites))).collect()
}

#[test]
fn barriers_order_accesses_within_their_scope_and_fence() {
    let (global, shared) = ("memfence [#gpu.address_space<global>]", "memfence [#gpu.address_space<workgroup>]");
    for (written, clauses, read, is_ordered) in [
        ("w[%t]", "", "w[%far]", true),
        ("w[%t]", "scope <subgroup>", "w[%next]", true),
        ("w[%t]", "scope <subgroup>", "w[%far]", false),
        ("w[%t]", shared, "w[%far]", true),
        ("w[%t]", global, "w[%far]", false),
        ("g[%id]", global, "g[%next_id]", true),
        ("g[%id]", shared, "g[%next_id]", false),
        ("g[%id]", "memfence []", "g[%next_id]", false),
        ("g[%id]", "", "g[%next_block]", false),
        ("g[%id]", "scope <cluster>", "g[%next_block]", true),
        ("g[%id]", "scope <cluster>", "g[%t]", false),
    ] {
        let body = format!("write %mark {written}; gpu.barrier {clauses}; read {read}");
        assert_eq!(list_findings(&body), if is_ordered { vec![] } else { vec![(Race, vec![0, 2])] }, "{body}");
    }
}

#[test]
fn atomics_and_equal_stores_do_not_race() {
    assert_eq!(list_findings("add %c1 g[%c0]"), []);
    assert_eq!(list_findings("write %c2 g[%c0]; read g[%c0]"), []);
    assert_eq!(list_findings("write %mark g[%c0]"), [(Race, vec![0])]);
    assert_eq!(list_findings("add %c1 g[%c0]; read g[%c0]"), [(Race, vec![0, 1])]);
    assert_eq!(list_findings("read g[%next_id]; write %mark g[%id]"), [(Race, vec![0, 1])]);
}

#[test]
fn an_equal_store_races_with_a_read_of_the_previous_value() {
    let first = "%first = index.cmp eq(%id, %c0) scf.if %first {";
    assert_eq!(list_findings(&format!("{first}; read g[%c0]; }}; write %c2 g[%c0]")), [(Race, vec![1, 3])]);
    assert_eq!(list_findings(&format!("{first}; add %c2 g[%c0]; }}; write %c2 g[%c0]")), [(Race, vec![1, 3])]);
    assert_eq!(list_findings(&format!("{first}; read g[%c0]; }}; write %c0 g[%c0]")), []);
}

#[test]
fn a_divergent_barrier_names_the_first_absent_thread_of_each_scope() {
    for (scope, reached, count) in
        [("subgroup", "31 of 32", 4), ("workgroup", "63 of 64", 4), ("cluster", "126 of 128", 2)]
    {
        let body = format!(
            "%absent = index.add %c32, %c4 %in = index.cmp ne(%t, %absent) scf.if %in {{ gpu.barrier scope <{scope}> }}"
        );
        let finding = check_body(&body).findings.remove(0);
        assert!(finding.message.contains(reached), "{finding}");
        assert_eq!((finding.sites[0].thread, finding.count), (Some(([0; 3], [36, 0, 0])), count), "{finding}");
    }
}

#[test]
fn each_other_kind_is_found_once_with_a_count() {
    let half = "%low = index.cmp ult(%t, %c4) scf.if %low {";
    let shuffle = "%v = index.casts %t : index to i32 %k = arith.constant 4 : i32 %n = arith.constant 32 : i32 %s, %ok = gpu.shuffle xor %v, %k, %n : i32 vector.print %s : i32";
    for (body, kind, line, count) in [
        ("read w[%t]".to_owned(), Uninitialized, 0, 256),
        ("write %c1 w[%mark]".into(), OutOfBounds, 0, 193),
        ("%q = index.divu %c4, %t vector.print %q : index".into(), DivisionByZero, 0, 4),
        (
            "%width = arith.constant 64 : index %q = index.shl %c1, %width vector.print %q : index".into(),
            WideShift,
            0,
            256,
        ),
        (format!("{half}; gpu.barrier; }}"), DivergentBarrier, 1, 4),
        (format!("{half}; {shuffle}; }}"), InactiveLane, 1, 16),
    ] {
        assert_eq!(list_findings(&body), [(kind, vec![line])], "{body}");
        assert_eq!(check_body(&body).findings[0].count, count, "{body}");
    }
}

#[test]
fn host_code_is_checked() {
    let text = "func.func @main() {\n%c0 = index.constant 0 %c1 = index.constant 1\n%a = memref.alloc() : memref<2xindex>\n%b = memref.alloc() : memref<2xindex>
        memref.store %c1, %a[%c0] : memref<2xindex>\nmemref.copy %a, %b : memref<2xindex> to memref<2xindex>\nmemref.dealloc %a : memref<2xindex>
        %x = memref.load %b[%c0] : memref<2xindex> vector.print %x : index\n%y = memref.load %b[%c1] : memref<2xindex> vector.print %y : index
        memref.store %c1, %a[%c0] : memref<2xindex>\n%no = arith.constant false cf.assert %no, \"stop\"\nreturn }";
    let findings = parse(text).check(&Default::default()).unwrap().findings;
    assert_eq!(
        findings.iter().map(|finding| (finding.kind, finding.sites[0].line)).collect::<Vec<_>>(),
        [(Uninitialized, 9), (UseAfterFree, 10), (Fault, 11)]
    );
}

#[test]
fn a_copy_propagates_definedness_per_byte() {
    let (all, part) = ("memref<6000xi8>", "memref<5000xi8>");
    let text = format!(
        "func.func @main() {{ %c0 = index.constant 0 %c1 = index.constant 1 %c3 = index.constant 3
        %end = index.constant 6000 %x = arith.constant 1 : i8 %a = memref.alloc() : {all} %b = memref.alloc() : {all}
        scf.for %i = %c0 to %end step %c3 {{ memref.store %x, %a[%i] : {all} }}
        %first = index.constant 70 %last = index.constant 5070 %from = memref.view %a[%c3][] : {all} to {part}
        %to = memref.view %b[%first][] : {all} to {part} memref.copy %from, %to : {part} to {part}
        scf.for %i = %first to %last step %c3 {{ %v = memref.load %b[%i] : {all} vector.print %v : i8 }}
        scf.for %i = %c0 to %end step %c1 {{ %v = memref.load %b[%i] : {all} vector.print %v : i8 }} return }}"
    );
    let findings = parse(&text).check(&Default::default()).unwrap().findings;
    let actual: Vec<_> = findings.iter().map(|finding| (finding.kind, finding.sites[0].line, finding.count)).collect();
    assert_eq!(actual, [(Uninitialized, 7, 6000 - 1667)]);
}

#[cfg(target_os = "linux")]
fn run_with_memory_limit(arguments: &str, text: &str) -> (Option<i32>, String) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    crate::limits::under_cap(2_000_000, arguments, file.path())
}

#[test]
#[cfg(target_os = "linux")]
fn host_only_buffers_need_little_shadow_memory() {
    let ty = "memref<268435456xi8>";
    let body = format!("%a = memref.alloc() : {ty} %b = memref.alloc() : {ty} memref.copy %a, %b : {ty} to {ty}");
    assert_eq!(
        run_with_memory_limit("check", &format!("func.func @main() {{ {body} return }}")),
        (Some(0), String::new())
    );
}

#[test]
#[cfg(target_os = "linux")]
fn unbounded_kernel_output_is_stopped_at_its_line() {
    let print = format!("gpu.printf \"{}\"", "a".repeat(1 << 16));
    let body =
        format!("%yes = arith.constant true scf.while : () -> () {{ scf.condition(%yes) }} do {{ {print} scf.yield }}");
    let (status, message) =
        run_with_memory_limit("run --device interpreter", &build_program(&body).to_text(lanemap::Form::Custom));
    assert!(
        status == Some(1) && message.contains("limit of 268435456 bytes") && message.contains("gpu.printf"),
        "{message}"
    );
}

const AS_I32: &str = "%v = index.casts %t : index to i32 %k = arith.constant 3 : i32 %n = arith.constant 32 : i32";

#[test]
fn the_trace_follows_one_block_op_by_op() {
    let body = "write %id w[%t]; gpu.barrier; %low = index.cmp ult(%t, %c4); scf.if %low {; read w[%far]; }";
    let trace = trace_block(&build_program(body), 0, [1, 0, 0]);
    let find_step = |op| trace.steps.iter().position(|step| step.op == op).unwrap();
    let [store, barrier, compare, load] = ["memref.store", "gpu.barrier", "index.cmp", "memref.load"].map(find_step);
    assert_eq!([store, barrier, load].map(|step| trace.steps[step].line - BODY_LINE), [0, 1, 4]);
    assert_eq!((trace.phase(store), trace.phase(load)), (0..barrier + 1, barrier + 1..trace.steps.len()));
    assert_eq!(trace.steps[compare].values[3..5], [Number::Bool(true), Number::Bool(false)]);
    assert_eq!(trace.steps[load].threads, [0, 1, 2, 3]);
    assert_eq!(trace.steps[load].values[1], Number::Int(64 + 33));

    let element = trace.steps[load].accesses_of(1)[0].element;
    let buffer = &trace.buffers[element.buffer];
    assert_eq!((&*buffer.name, buffer.space, &buffer.shape[..]), ("%w", AddressSpace::Workgroup, &[64][..]));
    assert_eq!([store - 1, store].map(|step| buffer.value(element.index, step)), [None, Some(Number::Int(97))]);
    let usage = &trace.footprint(&trace.steps, &Hardware::USUAL).elements[&element];
    assert_eq!((&usage.readers, &usage.writers), (&[1].into(), &[33].into()));
}

#[test]
fn only_the_traced_block_runs_and_in_lockstep() {
    let trace = trace_body("add %c1 g[%c0]; add %c2 g[%c0]");
    assert_eq!(trace.steps.iter().map(|step| step.values[63]).collect::<Vec<_>>(), [64, 192].map(Number::Int));
}

#[test]
fn a_traced_launch_ends_the_run_without_a_finding() {
    let text = "func.func @main() { %c1 = index.constant 1
        gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1)
        threads(%t, %ty, %tz) in (%sx = %c1, %sy = %c1, %sz = %c1) { gpu.barrier gpu.terminator }
        %false = arith.constant false cf.assert %false, \"after the launch\" return }";
    let report = parse(text).check(&CheckOptions { focus: Some(Focus::default()), ..Default::default() }).unwrap();
    assert!(report.findings.is_empty() && report.trace.unwrap().cut_short.is_none());
    assert_eq!(parse(text).check(&Default::default()).unwrap().findings[0].kind, Fault);
}

#[test]
fn shuffles_and_reductions_record_their_source_lanes() {
    let trace = trace_body(&format!(
        "{AS_I32}; %s, %ok = gpu.shuffle up %v, %k, %n : i32; \
         %r = gpu.subgroup_reduce add %s cluster(size = 4) : (i32) -> i32 vector.print %r : i32; \
         %low = index.cmp ult(%t, %c4) scf.if %low {{ %d, %dk = gpu.shuffle down %v, %k, %n : i32 vector.print %d : i32 }}"
    ));
    let exchanges: Vec<_> = trace.steps.iter().filter(|step| step.event != Event::None).collect();
    let [
        Event::Shuffle { sources: up, .. },
        Event::Reduction { combiner, leaders, .. },
        Event::Shuffle { sources, .. },
    ] = exchanges.iter().map(|step| &step.event).collect::<Vec<_>>()[..]
    else {
        panic!("expected three exchanges: {exchanges:?}")
    };
    assert_eq!(up[34..36], [Source::Invalid, Source::Thread(32)]);
    assert_eq!(exchanges[0].values[34..36], [34, 32].map(Number::Int));
    assert_eq!((*combiner, &leaders[3..5], exchanges[1].values[4]), ("add", &[0, 4][..], Number::Int(1 + 2 + 3 + 4)));
    assert_eq!(sources[..2], [Source::Thread(3), Source::Inactive(4)]);
    assert_eq!(trace.steps.iter().filter(|step| step.op == "gpu.shuffle").count(), 2);
}

#[test]
fn requests_cost_sectors_and_bank_passes() {
    let get_cost = |space: &str, ty: &str, stride: u32| {
        let memref = format!("memref<4096x{ty}{space}>");
        let text = format!(
            "func.func @main() {{ %c1 = index.constant 1 %c32 = index.constant 32 %stride = index.constant {stride}
            %g = memref.alloc() : memref<4096x{ty}>
            gpu.launch blocks(%b, %by, %bz) in (%gx = %c1, %gy = %c1, %gz = %c1) threads(%t, %ty, %tz) in (%sx = %c32, %sy = %c1, %sz = %c1)
            workgroup(%w: memref<4096x{ty}, 3>) {{ %index = index.mul %t, %stride %zero = arith.constant 0 : {ty}
            memref.store %zero, {}[%index] : {memref} gpu.terminator }} return }}",
            if space.is_empty() { "%g" } else { "%w" }
        );
        let trace = trace_block(&parse(&text), 0, [0; 3]);
        let traffic = trace.footprint(&trace.steps, &Hardware::USUAL).traffic[&0];
        let Cost { taken, fewest } = if space.is_empty() { traffic.global } else { traffic.workgroup };
        (taken, fewest)
    };
    assert_eq!([0, 1, 2, 8, 100].map(|stride| get_cost("", "i32", stride)), [(1, 1), (4, 4), (8, 4), (32, 4), (32, 4)]);
    assert_eq!(
        [0, 1, 2, 32, 33].map(|stride| get_cost(", 3", "i32", stride)),
        [(1, 1), (1, 1), (2, 1), (32, 1), (1, 1)]
    );
    assert_eq!([get_cost(", 3", "i64", 1), get_cost(", 3", "i8", 1), get_cost("", "i8", 1)], [(2, 2), (1, 1), (1, 1)]);
}

#[test]
fn a_race_resolves_to_its_threads_and_element() {
    let body = "read g[%next_id]; write %mark g[%id]";
    let (finding, trace) = (check_body(body).findings.remove(0), trace_block(&build_program(body), 0, [0; 3]));
    let [Some(read), Some(write)] = finding.sightings(&trace)[..] else { panic!("both are in the first block") };
    assert_eq!(
        [read, write].map(|sighting| (sighting.thread, trace.steps[sighting.step].line - BODY_LINE)),
        [(1, 0), (0, 1)]
    );
    assert_eq!(write.access.map(|(element, _)| element), read.access.map(|(element, _)| element));
    assert_eq!(finding.sightings(&trace_block(&build_program(body), 0, [2, 0, 0])), [None, None]);
}

#[test]
fn an_infinite_loop_is_stopped_at_its_line() {
    let infinite_loop = "%yes = arith.constant true; scf.while : () -> () {; scf.condition(%yes); } do {; scf.yield }";
    let on_host = parse(&format!("func.func @main() {{\n{}\nreturn }}", infinite_loop.replace("; ", "\n")));
    for (program, line) in [(build_program(infinite_loop), BODY_LINE + 1), (on_host, 3)] {
        let findings = program.check(&CheckOptions { steps: 1000, ..Default::default() }).unwrap().findings;
        assert_eq!((findings.len(), findings[0].kind, findings[0].sites[0].line), (1, OutOfSteps, line));
        assert!(findings[0].to_string().contains("after 1000 steps"), "{}", findings[0]);

        let options = CheckOptions { steps: u64::MAX, ..Default::default() };
        std::thread::scope(|scope| {
            let check = scope.spawn(|| program.check(&options));
            options.cancel.cancel();
            assert_eq!(check.join().unwrap().unwrap_err().kind(), lanemap::ErrorKind::Cancelled);
        });
    }
    let storing_loop = infinite_loop.replace("scf.yield", "write %c1 w[%t]; scf.yield");
    assert!(trace_body(&storing_loop).cut_short.unwrap().message().starts_with("the trace is full"));
}

#[test]
fn an_out_of_bounds_search_stops_at_the_invalid_access_limit() {
    let body = "scf.while (%i = %c0) : (index) -> index {; %x = memref.load %g[%i] : memref<256xindex>; \
        %more = index.cmp eq(%x, %c0) scf.condition(%more) %i : index; \
        } do { ^bb0(%i: index): %n = index.add %i, %c1 scf.yield %n : index }";
    let findings = check_body(body).findings;
    let actual: Vec<_> = findings.iter().map(|finding| (finding.kind, finding.sites[0].line - BODY_LINE)).collect();
    assert_eq!(actual, [(OutOfBounds, 1), (OutOfSteps, 1)]);
    assert!(findings[1].message.contains("after 1048576 invalid accesses"), "{}", findings[1]);
}

#[test]
fn the_kernels_of_a_binary_share_the_step_limit() {
    let mut program = parse(
        "module attributes {gpu.container_module} { gpu.module @m { gpu.func @k() kernel { gpu.return } }
        func.func @main() { %c0 = index.constant 0 %c1 = index.constant 1 %c20 = index.constant 20
        scf.for %i = %c0 to %c20 step %c1 { gpu.launch_func @m::@k blocks in (%c20, %c1, %c1) threads in (%c20, %c1, %c1) }
        return } }",
    );
    program.apply(&"gpu-module-to-binary=offload".parse().unwrap()).unwrap();
    let findings = program.check(&CheckOptions { steps: 1000, ..Default::default() }).unwrap().findings;
    assert_eq!(findings.iter().map(|finding| finding.kind).collect::<Vec<_>>(), [OutOfSteps]);
}

#[test]
fn every_test_program_can_be_traced() {
    for path in std::fs::read_dir("tests/programs").unwrap().map(|entry| entry.unwrap().path()) {
        if path.extension().unwrap() == "mlir" {
            let program = parse(&std::fs::read_to_string(&path).unwrap());
            for (launch, (kernel, _)) in program.check(&Default::default()).unwrap().launches.iter().enumerate().take(4)
            {
                let trace = trace_block(&program, launch, [1, 0, 0]);
                let has_all_or_no_values =
                    |step: &lanemap::check::Step| [0, step.threads.len()].contains(&step.values.len());
                assert!(trace.kernel == *kernel && trace.steps.iter().all(has_all_or_no_values), "{}", path.display());
            }
        }
    }
}

#[test]
fn the_test_programs_have_no_findings() {
    let paths = std::fs::read_dir("tests/programs").unwrap().map(|entry| entry.unwrap().path());
    // One program has a divergent barrier on purpose.
    for path in paths.filter(|path| path.extension().unwrap() == "mlir" && !path.ends_with("early-return.mlir")) {
        let findings = parse(&std::fs::read_to_string(&path).unwrap()).check(&Default::default()).unwrap().findings;
        assert!(findings.is_empty(), "{}: {}", path.display(), findings[0]);
    }
}
