//! Parsing and printing MLIR, and error reporting for invalid or unsupported text.

use lanemap::{Device, ErrorKind, Form, Program};

use crate::{damage, parse, seeds};

const OTHER_DIALECTS: &str = r#"
#location = loc("model.py":3:7)
#layout = affine_map<(d0) -> (d0 * 2)>
module attributes {vendor.plan = #vendor.plan<tile = [4, 4], by = #layout, "a>b">} {
  func.func @f(%x: i32 loc(#location)) -> !vendor.handle<i32> {
    %id = "gpu.thread_id"() <{dimension = #gpu.dim<y>}> : () -> index loc(#location)
    %h = "vendor.wrap"(%x) <{mode = 2 : i8}> ({ "vendor.end"() : () -> () }) {note = "\E2\82\AC"} : (i32) -> !vendor.handle<i32>
    return %h : !vendor.handle<i32>
  }
  module attributes {transform.with_named_sequence} {
    transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
      transform.yield
    }
  }
}"#;

#[test]
fn other_dialects_round_trip_through_both_forms() {
    let custom = parse(OTHER_DIALECTS).to_text(Form::Custom);
    let generic = parse(&custom).to_text(Form::Generic);
    assert_eq!(parse(&generic).to_text(Form::Custom), custom);
    assert!(generic.contains("#gpu<dim y>"));
    let expected_fragments = [
        r#"#location = loc("model.py":3:7)"#,
        r#"<tile = [4, 4], by = #layout, "a>b">"#,
        "i32 loc(#location)",
        "gpu.thread_id y loc(#location)",
        "<{mode = 2 : i8}>",
        r#""\E2\82\AC""#,
        "transform.yield",
    ];
    expected_fragments.iter().for_each(|text| assert!(custom.contains(text), "{text} is not in\n{custom}"));
}

#[test]
fn unsupported_ops_report_a_hint() {
    let bufferize = "--one-shot-bufferize";
    for (body, expected) in [
        ("%t = tensor.empty() : tensor<4xf32>", bufferize),
        ("%t = \"tensor.empty\"() : () -> tensor<4xf32>", bufferize),
        ("%t = arith.constant dense<1> : tensor<4xi32>", bufferize),
        ("%t = ub.poison : tensor<4xi32> %u = arith.addi %t, %t : tensor<4xi32>", bufferize),
        ("%v = vector.transfer_read %t[], %x : tensor<f32>, vector<f32>", bufferize),
        ("linalg.fill", "--convert-linalg-to-parallel-loops"),
        ("gpu.barier", "did you mean gpu.barrier?"),
        ("\"gpu.barier\"() : () -> ()", "did you mean gpu.barrier?"),
    ] {
        let program = Program::parse("test.mlir", &format!("func.func @main() {{\n{body}\nreturn }}"));
        let error = program.and_then(|program| program.check(&Default::default())).unwrap_err();
        assert!(error.message().contains(expected) && error.location().is_some_and(|(line, _)| line == 2), "{error}");
    }
}

#[test]
fn unsupported_kernel_argument_types_are_rejected() {
    for ty in ["tensor<4xf32>", "i128", "i0", "f80", "!vendor.handle", "() -> ()", "memref<memref<f32>>", "memref<i0>"]
    {
        let text = format!("gpu.module @m {{\ngpu.func @k(%x: {ty}) kernel {{ gpu.return }} }}");
        let error = parse(&text).kernel("k").unwrap_err();
        assert!(error.message().contains(ty) && error.location() == Some((2, 1)), "{error}");
    }
}

#[test]
fn excerpt_of_a_long_line_is_centered_on_the_error() {
    let numbers = "\"é\", ".repeat(10_000);
    let error = Program::parse("test.mlir", &format!("\n#a = [{numbers}oops, {numbers}]")).unwrap_err().to_string();
    assert!(error.contains("test.mlir:2:50007") && error.contains("oops, ") && error.len() < 1500, "{error}");
}

#[test]
fn mutated_programs_compile_or_report_a_location() {
    let paths = std::fs::read_dir("tests/programs")
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .filter(|path| path.extension().unwrap() == "mlir");
    let mut texts: Vec<String> = paths
        .map(|path| parse(&std::fs::read_to_string(path).unwrap()))
        .flat_map(|program| [Form::Custom, Form::Generic].map(|form| program.to_text(form)))
        .collect();
    texts.sort();
    for seed in seeds(3000) {
        let mut random = fastrand::Rng::with_seed(seed);
        let text = damage::mutate(&texts[random.usize(..texts.len())], &mut random);
        assert!(std::panic::catch_unwind(|| damage::try_text(&text)).is_ok(), "seed {seed} panics on\n{text}");
    }
}

/// Generates a chain of calls with enough functions to be parsed, verified and printed on several threads.
fn generate_functions(edit: impl Fn(usize, String) -> String) -> String {
    let function = |number: usize| {
        let (padding, callee) = ("é".repeat(150), number.saturating_sub(1));
        let text = format!(
            "func.func @f{number}(%x: !t loc(\"a\":{number}:1)) -> !t {{ // {padding}\n%y = func.call @f{callee}(%x) : (!t) -> !t\nreturn %y : !t }}\n"
        );
        edit(number, text)
    };
    (0..3000).map(function).fold("!t = vector<2xf32>\n".to_owned(), |text, function| text + &function)
}

#[test]
fn parallel_parsing_matches_sequential_parsing() {
    let printed = |edit: &dyn Fn(usize, String) -> String| parse(&generate_functions(edit)).to_text(Form::Custom);
    // Consecutive functions have different line prefixes here, so this is parsed sequentially.
    let expected = printed(&|number, text| if number % 2 == 0 { text } else { text.replacen("func.func", "func", 1) });
    assert!(expected.contains("@f2999(%0: vector<2xf32> loc(\"a\":2999:1))"));
    assert_eq!(printed(&|_, text| text), expected);
    assert_eq!(printed(&|number, text| if number == 2000 { "!u = i8\n".to_owned() + &text } else { text }), expected);

    // Lines with the same prefix as the top-level functions, inside a nested module.
    let nested = printed(&|number, text| match number {
        1000 => format!("module {{\n{}", text.replace("@f999", "@f1000")),
        2000 => format!("}}\n{}", text.replace("@f1999", "@f999")),
        _ => text,
    });
    assert!(nested.contains("\n    func.func @f1999(") && nested.contains("\n  func.func @f2000("));
    assert_eq!(nested.matches("func.func").count(), 3000);
}

#[test]
fn parallel_parsing_reports_the_first_error() {
    for (valid, invalid) in [("return %y", "return %z"), ("call @f", "call @g"), ("func.call @f", "func.calls @f")] {
        let text =
            generate_functions(|number, text| if number % 700 == 699 { text.replace(valid, invalid) } else { text });
        let (line, _) = Program::parse("test.mlir", &text).unwrap_err().location().unwrap();
        assert_eq!((line - 2) / 3, 699, "{invalid}");
    }
}

/// A program whose second line is `body`.
fn wrap_in_main(body: &str) -> String {
    let constants = "%i = arith.constant 0 : index %n = arith.constant 1 : i32 %x = arith.constant 1.0 : f32 \
        %v = arith.constant dense<1.0> : vector<4xf32> %m = memref.alloc() : memref<4xf32>";
    format!("func.func @main() {{ {constants}\n{body}\nreturn }}")
}

/// Parses `text`, and checks that it prints the same after a round trip through both forms.
#[track_caller]
fn parse_with_round_trip(text: &str) -> Program {
    let custom = parse(text).to_text(Form::Custom);
    let generic = parse(&custom).to_text(Form::Generic);
    assert_eq!(parse(&generic).to_text(Form::Custom), custom);
    parse(text)
}

#[test]
fn unusual_syntax_that_mlir_accepts_runs() -> lanemap::Result<()> {
    for (body, expected) in [
        ("%r:2 = arith.mulsi_extended %n, %n : i32 vector.print %r #1 : i32", "0"),
        (
            "%u = memref.cast %m : memref<4xf32> to memref< * x f32> %r = memref.rank %u : memref<*xf32> vector.print %r : index",
            "1",
        ),
        ("%t = gpu.wait async scf.execute_region -> !gpu<async.token> { scf.yield %t : !gpu.async.token }", ""),
        ("affine.if affine_set<(d0) : (d0 > = 0, d0 = = 0)>(%i) { vector.print %n : i32 }", "1"),
        ("vector.print %n : i32 {vendor.link = #vendor.link<file://a>}", "1"),
        ("%e = vector.extract %v[1] : vector<1xf32> from vector<4xf32> vector.print %e : vector<1xf32>", "( 1 )"),
        ("%s = vector.multi_reduction <add>, %v, %x [0, 0] : vector<4xf32> to f32 vector.print %s : f32", "5"),
        ("affine.prefetch %m[%i + 9], read, locality<1>, data : memref<4xf32>", ""),
        (
            "%b = memref.alloc() : memref<8xi8, strided<[1]>> \
             %w = memref.view %b[%i][] : memref<8xi8, strided<[1]>> to memref<i32> \
             memref.store %n, %w[] : memref<i32> %r = memref.load %w[] : memref<i32> vector.print %r : i32",
            "1",
        ),
        (
            "%o = ub.poison : vector<4xui32> %k = arith.constant dense<false> : vector<4xi1> \
             %g = vector.gather %m[%i] [%o], %k, %v : memref<4xf32>, vector<4xui32>, vector<4xi1>, vector<4xf32> into vector<4xf32> \
             vector.print %g : vector<4xf32>",
            "( 1, 1, 1, 1 )",
        ),
        (
            "%u = builtin.unrealized_conversion_cast %n : i32 to si32 \
             %r = affine.parallel (%j) = (0) to (2) reduce (\"maxs\") -> si32 { affine.yield %u : si32 } vector.print %r : si32",
            "1",
        ),
        (
            "%l = \"affine.linearize_index\"(%i) <{disjoint = false, operandSegmentSizes = array<i32: 1, 0>, \
             static_basis = array<i64>}> : (index) -> index vector.print %l : index",
            "0",
        ),
    ] {
        let mut printed = Vec::new();
        parse_with_round_trip(&wrap_in_main(body)).run("main", &Device::interpreter(), &mut printed)?;
        assert_eq!(String::from_utf8_lossy(&printed).trim(), expected, "{body}");
    }
    parse_with_round_trip("%a = arith.addi %b, %b : i32 %b = arith.constant 1 : i32");
    Ok(())
}

#[track_caller]
fn assert_error_on_line_2(error: &lanemap::Error, expected: &str) {
    assert!(error.message().contains(expected) && error.location().is_some_and(|(line, _)| line == 2), "{error}");
}

#[test]
fn valid_mlir_that_cannot_run_is_an_error_only_when_run() {
    for (body, expected) in [
        ("%h = arith.truncf %x : f32 to f8E4M3FN", "f8E4M3FN"),
        (
            "%h = arith.truncf %v : vector<4xf32> to vector<4xf8E5M2> %c = arith.cmpf oeq, %h, %h : vector<4xf8E5M2>",
            "f8E5M2",
        ),
        ("%s = ub.poison : vector<[4]xf32> %c = arith.cmpf oeq, %s, %s : vector<[4]xf32>", "vector<[4]xf32>"),
        ("%t = ub.poison : tensor<4xi32> %c = arith.cmpi eq, %t, %t : tensor<4xi32>", "tensor<4xi32>"),
        ("%c = arith.bitcast %m : memref<4xf32> to memref<4xi32>", "arith.bitcast on values of type memref<4xf32>"),
        (
            "%c = memref.alloc() : memref<f32, 4> memref.store %x, %c[] : memref<f32, 4>",
            "memref<f32, 4> is in constant",
        ),
        ("%r = vector.transfer_read %m[%i], %x : memref<4xf32>, vector<4xi32>", "vector<4xi32> is not made of"),
        ("%r = affine.vector_load %m[0] : memref<4xf32>, vector<2x2xf32>", "vector<2x2xf32> is not a contiguous range"),
        (
            "%s = vector.step : vector<2xindex> %c = vector.bitcast %s : vector<2xindex> to vector<2xi64>",
            "vector<2xindex>",
        ),
        ("%s = vector.multi_reduction <and>, %v, %x [0] : vector<4xf32> to f32", "the kind 'and'"),
        ("%b = gpu.subgroup_broadcast %m, first_active_lane : memref<4xf32>", "not memref<4xf32>"),
        ("cf.switch %n : i32, [default: ^a, 7: ^a, 7: ^a] ^a:", "case 7 is repeated"),
        (
            "%a = gpu.subgroup_mma_load_matrix %m[%i] {leadDimension = -4 : index} : memref<4xf32> -> !gpu.mma_matrix<2x2xf32, \"AOp\">",
            "but is -4",
        ),
    ] {
        let program = parse_with_round_trip(&wrap_in_main(body));
        assert_error_on_line_2(&program.run("main", &Device::interpreter(), &mut Vec::new()).unwrap_err(), expected);
    }
}

#[test]
fn errors_name_the_offending_value() {
    for (body, expected) in [
        (
            "%r = vector.reduction <xor>, %v : vector<4xf32> into f32",
            "the kind 'xor' cannot combine values of type f32",
        ),
        ("%r = gpu.all_reduce minsi %x {} : (f32) -> f32", "the kind 'minsi'"),
        ("%r = memref.atomic_rmw addi %x, %m[%i] : (f32, memref<4xf32>) -> f32", "the kind 'addi'"),
        ("%r = affine.parallel (%j) = (0) to (2) reduce (\"ori\") -> f32 { affine.yield %x : f32 }", "the kind 'ori'"),
        ("affine.parallel (%j) = (0, 1) to (2) { }", "2 lower bounds for 1 steps"),
        ("affine.parallel (%j) = (max()) to (2) { }", "but is [0]"),
        ("affine.for %j = 0 to 4 step -3 { }", "not -3"),
        (
            "%r = gpu.subgroup_reduce add %x cluster(size = 6) : (f32) -> f32",
            "'cluster_size' must be a power of two, not 6",
        ),
        ("%r, %ok = gpu.rotate %x, 9, 4 : f32", "the offset (9)"),
        ("gpu.printf \"%d\", %m : memref<4xf32>", "not memref<4xf32>"),
        ("%r = vector.extract %v[5] : f32 from vector<4xf32>", "static_position = [5]"),
        ("%r = vector.constant_mask [5] : vector<4xi1>", "sizes [5]"),
        (
            "%r = memref.subview %m[%i] [2] [1] : memref<4xf32> to memref<3xf32>",
            "static_offsets = [?], static_sizes = [2]",
        ),
        ("%r = memref.alloc(%i) : memref<4xf32>", "needs 0 sizes, not 1"),
        ("%r = arith.constant -300 : i8", "-300 is not"),
        ("%r = ub.poison : vector<?x0xf32>", "not [?, 0]"),
        ("vector.print str \"\\q\"", "'\\q'"),
    ] {
        assert_error_on_line_2(&Program::parse("test.mlir", &wrap_in_main(body)).unwrap_err(), expected);
    }
}

#[test]
fn parse_and_verify_errors_have_a_kind() {
    for (body, expected) in [
        ("%r = arith.addi %n", ErrorKind::Parse),
        ("%r = memref.alloc(%i) : memref<4xf32>", ErrorKind::Verify),
        ("%r = ub.poison : vector<65536x65536xf32>", ErrorKind::Limit),
        ("%h = arith.truncf %x : f32 to f8E4M3FN", ErrorKind::Unsupported),
        ("cf.switch %n : i32, [default: ^a, 7: ^a, 7: ^a] ^a:", ErrorKind::Unsupported),
    ] {
        let program = Program::parse("test.mlir", &wrap_in_main(body));
        let error =
            program.and_then(|program| program.run("main", &Device::interpreter(), &mut Vec::new())).unwrap_err();
        assert_eq!(error.kind(), expected, "{error}");
    }
}
