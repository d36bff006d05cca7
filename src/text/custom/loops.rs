//! The custom forms of loops and switches.

use super::Custom;
use crate::diagnostic::{Result, ensure};
use crate::ir::affine::{Expr, Map};
use crate::ir::keywords::{AtomicKind, Keyword};
use crate::ir::views::{AffineParallelOp, AttrKey, ForOp, WhileOp};
use crate::ir::{Attr, Op, Type, Value, attr};
use crate::text::attrs::number_bits;
use crate::text::draft::Draft;
use crate::text::parser::{Argument, Parser};
use crate::text::printer::Printer;
use crate::text::scope::Use;

pub const FORMS: &[Custom] = &[
    Custom { name: "for", printed_attrs: &[attr::UNSIGNED_CMP.name()], parse: parse_for, print: print_for },
    Custom {
        name: "affine_for",
        printed_attrs: &[attr::LOWER_BOUND_MAP.name(), attr::UPPER_BOUND_MAP.name(), attr::STEP.name()],
        parse: parse_affine_for,
        print: print_affine_for,
    },
    Custom {
        name: "affine_parallel",
        printed_attrs: &[
            attr::REDUCTIONS.name(),
            attr::LOWER_BOUNDS_MAP.name(),
            attr::LOWER_BOUNDS_GROUPS.name(),
            attr::UPPER_BOUNDS_MAP.name(),
            attr::UPPER_BOUNDS_GROUPS.name(),
            attr::STEPS.name(),
        ],
        parse: parse_affine_parallel,
        print: print_affine_parallel,
    },
    Custom { name: "while", printed_attrs: &[], parse: parse_while, print: print_while },
    Custom {
        name: "forall",
        printed_attrs: &[attr::STATIC_LOWER_BOUND.name(), attr::STATIC_UPPER_BOUND.name(), attr::STATIC_STEP.name()],
        parse: parse_forall,
        print: print_forall,
    },
    Custom { name: "parallel", printed_attrs: &[], parse: parse_parallel, print: print_parallel },
    Custom { name: "switch_arms", printed_attrs: &[attr::CASES.name()], parse: parse_arms, print: print_arms },
    Custom {
        name: "switch_cases",
        printed_attrs: &[attr::CASE_VALUES.name(), attr::CASE_OPERAND_SEGMENTS.name()],
        parse: parse_cases,
        print: print_cases,
    },
];

/// `(%inner = %outer, …)`
pub fn parse_assignments<'s>(p: &mut Parser<'s>) -> Result<Vec<(Use<'s>, Use<'s>)>> {
    p.parse_list("(", ")", |p| Ok((p.parse_operand()?, p.cursor.expect("=").and_then(|()| p.parse_operand())?)))
}

pub fn print_assignments(p: &mut Printer, inner: &[Value], outer: &[Value]) {
    p.print_token("(")
        .print_separated(inner.iter().zip(outer), |p, (&inner, &outer)| {
            p.print_value(inner).print_token("=").print_value(outer)
        })
        .print_token(")");
}

fn bind<'s>(
    draft: &mut Draft<'s>,
    group: &str,
    assignments: Vec<(Use<'s>, Use<'s>)>,
    types: &[Type],
) -> Result<Vec<Argument<'s>>> {
    ensure!(
        assignments.len() == types.len(),
        "it has {} loop-carried values but {} types",
        assignments.len(),
        types.len()
    );
    draft.add(group, assignments.iter().map(|&(_, outer)| outer));
    draft.add_types(group, types.iter().cloned());
    Ok(assignments.into_iter().zip(types).map(|((inner, _), ty)| Argument::new(inner, ty.clone())).collect())
}

/// Parses an optional `keyword(%inner = %outer) -> (types)`.
fn parse_carried<'s>(
    p: &mut Parser<'s>,
    draft: &mut Draft<'s>,
    keyword: &str,
    group: &str,
) -> Result<Vec<Argument<'s>>> {
    let assignments = if p.cursor.eat(keyword) { parse_assignments(p)? } else { Vec::new() };
    bind(draft, group, assignments, &p.parse_arrow_types()?)
}

fn print_carried(p: &mut Printer, op: &Op, keyword: &str, group: &str) {
    let (outer, args) = (op.group(group), &op.block(0).args);
    if !outer.is_empty() {
        print_assignments(p.print_token(keyword).suppress_space(), &args[args.len() - outer.len()..], outer);
        p.print_arrow_types(outer);
    }
}

fn make_induction_variables<'s>(names: Vec<Use<'s>>) -> Vec<Argument<'s>> {
    names.into_iter().map(|name| Argument::new(name, Type::Index)).collect()
}

fn parse_for<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    if p.cursor.eat("unsigned") {
        draft.op.attrs.insert(attr::UNSIGNED_CMP.flag());
    }
    let induction_variable = p.parse_operand()?;
    for (token, group) in [("=", "lower"), ("to", "upper"), ("step", "step")] {
        p.cursor.expect(token)?;
        draft.add(group, [p.parse_operand()?]);
    }
    let mut args = parse_carried(p, draft, "iter_args", "inits")?;
    let ty = if p.cursor.eat(":") { p.parse_type()? } else { Type::Index };
    draft.add_types("lower", [ty.clone()]);
    args.insert(0, Argument::new(induction_variable, ty));
    p.parse_body(draft, args)
}

fn print_for(p: &mut Printer, op: &Op) {
    let for_op = ForOp::new(op);
    if for_op.is_unsigned() {
        p.print_token("unsigned");
    }
    p.print_value(for_op.induction_variable())
        .print_token("=")
        .print_value(for_op.lower())
        .print_token("to")
        .print_value(for_op.upper());
    p.print_token("step").print_value(for_op.step());
    print_carried(p, op, "iter_args", "inits");
    p.print_type_unless_index(for_op.lower()).print_body(op, 0, false);
}

/// Each bound of an `affine.for`: the token before it, the word for several results, its map and its operands.
const BOUNDS: [(&str, &str, AttrKey<Map>, &str); 2] =
    [("=", "max", attr::LOWER_BOUND_MAP, "lower"), ("to", "min", attr::UPPER_BOUND_MAP, "upper")];

fn parse_affine_for<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let induction_variable = p.parse_operand()?;
    for (token, keyword, key, group) in BOUNDS {
        p.cursor.expect(token)?;
        p.cursor.eat(keyword);
        let (symbols, only) = if p.cursor.is_number_next() {
            (0, Expr::Constant(p.cursor.parse_integer()?))
        } else if p.cursor.peek() == b'%' {
            draft.add(group, [p.parse_operand()?]);
            (1, Expr::Symbol(0))
        } else {
            p.parse_map_application(draft, key.name(), group)?;
            continue;
        };
        draft.op.attrs.insert(key.with(Map { dims: 0, symbols, results: vec![only] }));
    }
    draft.op.attrs.insert(attr::STEP.with(if p.cursor.eat("step") { p.cursor.parse_integer()? } else { 1 }));
    let mut args = parse_carried(p, draft, "iter_args", "inits")?;
    args.insert(0, Argument::new(induction_variable, Type::Index));
    p.parse_body(draft, args)
}

fn print_affine_for(p: &mut Printer, op: &Op) {
    p.print_value(op.block(0).args[0]);
    for (token, keyword, key, group) in BOUNDS {
        p.print_token(token);
        match (&op.require(key).results[..], op.group(group)) {
            ([Expr::Constant(bound)], []) => p.print(bound),
            ([Expr::Symbol(0)], &[bound]) => p.print_value(bound),
            ([_], _) => p.print_map_application(op, key.name(), group),
            _ => p.print_token(keyword).print_map_application(op, key.name(), group),
        };
    }
    if let Some(step) = op.get(attr::STEP).filter(|&step| step != 1) {
        p.print_token("step").print(step);
    }
    print_carried(p, op, "iter_args", "inits");
    p.print_body(op, 0, false);
}

/// Each list of bounds of an `affine.parallel`: the token before it, the keyword for several results, and its attributes.
const PARALLEL_BOUNDS: [(&str, &str, AttrKey<Map>, AttrKey<attr::IntList>); 2] = [
    ("=", "max", attr::LOWER_BOUNDS_MAP, attr::LOWER_BOUNDS_GROUPS),
    ("to", "min", attr::UPPER_BOUNDS_MAP, attr::UPPER_BOUNDS_GROUPS),
];

fn parse_affine_parallel<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let args = make_induction_variables(p.parse_list("(", ")", Parser::parse_operand)?);
    for (token, keyword, map_attr, groups_attr) in PARALLEL_BOUNDS {
        p.cursor.expect(token)?;
        let (map, operands, group_sizes) = p.parse_affine_bounds(keyword)?;
        draft.add("inputs", operands);
        draft.op.attrs.insert(map_attr.with(map));
        draft
            .op
            .attrs
            .set(groups_attr.name(), Attr::dense(Type::tensor([group_sizes.len() as i64], Type::I32), group_sizes));
    }
    let steps =
        if p.cursor.eat("step") { p.parse_list("(", ")", |p| p.cursor.parse_integer())? } else { vec![1; args.len()] };
    draft.op.attrs.insert(attr::STEPS.with(&steps));
    let kinds = if p.cursor.eat("reduce") {
        p.parse_list("(", ")", |p| p.parse_keyword(AtomicKind::KEYWORDS))?
    } else {
        Vec::new()
    };
    draft.op.attrs.insert(attr::REDUCTIONS.with(kinds.into()));
    draft.add_types("results", p.parse_arrow_types()?);
    p.parse_body(draft, args)
}

fn print_affine_parallel(p: &mut Printer, op: &Op) {
    p.print_token("(").print_values(&op.block(0).args).print_token(")");
    for ((token, keyword, ..), (map, operands, groups)) in
        PARALLEL_BOUNDS.into_iter().zip(AffineParallelOp::new(op).bounds())
    {
        let results = p.format_affine_results(map, operands);
        let bounds = groups.into_iter().map(|group| match &results[group] {
            [only] => only.clone(),
            several => format!("{keyword}({})", several.join(", ")),
        });
        p.print_token(token).print_token("(").print_separated(bounds, Printer::print).print_token(")");
    }
    let steps = op.require(attr::STEPS);
    if steps.iter().any(|&step| step != 1) {
        p.print_token("step").print_token("(").print_separated(steps.iter(), Printer::print).print_token(")");
    }
    if !op.results.is_empty() {
        let kinds = op.require(attr::REDUCTIONS).iter().filter_map(AtomicKind::of);
        p.print_token("reduce")
            .print_token("(")
            .print_separated(kinds, |p, kind| p.print(format_args!("\"{kind}\"")))
            .print_token(")");
    }
    p.print_arrow_types(&op.results).print_body(op, 0, false);
}

fn parse_while<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let assignments = if p.cursor.is_next("(") { parse_assignments(p)? } else { Vec::new() };
    p.cursor.expect(":")?;
    let inputs = p.parse_list("(", ")", Parser::parse_type)?;
    draft.add_types("results", p.parse_arrow_types()?);
    let args = bind(draft, "inits", assignments, &inputs)?;
    p.parse_body(draft, args)
}

fn print_while(p: &mut Printer, op: &Op) {
    if !op.operands.is_empty() {
        print_assignments(p, WhileOp::new(op).carried(), &op.operands);
    }
    p.print_token(":").print_function_type(&op.operands, &op.results).print_body(op, 0, false);
}

/// The bounds of a loop with several dimensions: the token before each list, its operands, its constants and their default.
const RANGES: [(&str, &str, AttrKey<attr::I64List>, i64); 3] = [
    ("=", "lower", attr::STATIC_LOWER_BOUND, 0),
    ("to", "upper", attr::STATIC_UPPER_BOUND, 0),
    ("step", "step", attr::STATIC_STEP, 1),
];

fn parse_forall<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let mut args = make_induction_variables(p.parse_list("(", ")", Parser::parse_operand)?);
    let is_short = p.cursor.is_next("in");
    for (token, group, key, default) in RANGES {
        if is_short && group != "upper" {
            draft.op.attrs.insert(key.with(&vec![default; args.len()]));
        } else {
            p.cursor.expect(if is_short { "in" } else { token })?;
            p.parse_enclosed("(", ")", |p| p.parse_mixed(draft, group, key.name()))?;
        }
    }
    args.extend(parse_carried(p, draft, "shared_outs", "outputs")?);
    p.parse_body(draft, args)
}

fn print_forall(p: &mut Printer, op: &Op) {
    p.print_token("(").print_values(&op.block(0).args[..op.require(attr::STATIC_STEP).len()]).print_token(")");
    let is_short = RANGES
        .iter()
        .all(|&(_, group, key, default)| group == "upper" || op.require(key).iter().all(|&entry| entry == default));
    for (token, group, key, _) in RANGES.into_iter().filter(|(_, group, ..)| !is_short || *group == "upper") {
        p.print_token(if is_short { "in" } else { token })
            .print_token("(")
            .print_mixed(op, group, key.name())
            .print_token(")");
    }
    print_carried(p, op, "shared_outs", "outputs");
    p.print_body(op, 0, false);
}

fn parse_parallel<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let args = make_induction_variables(p.parse_list("(", ")", Parser::parse_operand)?);
    for (token, group, ..) in RANGES {
        p.cursor.expect(token)?;
        draft.add(group, p.parse_list("(", ")", Parser::parse_operand)?);
    }
    if p.cursor.eat("init") {
        draft.add("inits", p.parse_list("(", ")", Parser::parse_operand)?);
    }
    draft.add_types("results", p.parse_arrow_types()?);
    p.parse_body(draft, args)
}

fn print_parallel(p: &mut Printer, op: &Op) {
    p.print_token("(").print_values(&op.block(0).args).print_token(")");
    for (token, group) in RANGES
        .map(|(token, group, ..)| (token, group))
        .into_iter()
        .chain([("init", "inits")])
        .filter(|(_, group)| !op.group(group).is_empty())
    {
        p.print_token(token).print_token("(").print_values(op.group(group)).print_token(")");
    }
    p.print_arrow_types(&op.results).print_body(op, 0, false);
}

/// The default is written last, but is the op's first region.
fn parse_arms<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let mut cases = Vec::new();
    while p.cursor.eat("case") {
        cases.push(p.cursor.parse_integer()?);
        p.parse_body(draft, Vec::new())?;
    }
    p.cursor.expect("default")?;
    p.parse_body(draft, Vec::new())?;
    draft.op.regions.rotate_right(1);
    draft.op.attrs.insert(attr::CASES.with(&cases));
    Ok(())
}

fn print_arms(p: &mut Printer, op: &Op) {
    for (index, case) in op.require(attr::CASES).iter().enumerate() {
        p.print_newline(0).print_token("case").print(case).print_region(&op.regions[index + 1], false, None);
    }
    p.print_newline(0).print_token("default").print_body(op, 0, false);
}

fn parse_cases<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let (ty, mut values, mut counts) = (draft.type_of("flag").clone(), Vec::new(), Vec::new());
    ensure!(ty.is_integer() && matches!(ty.bits(), Some(1..=64)), "it cannot switch on {ty}");
    while p.cursor.eat(",") {
        values.push(number_bits(p.cursor.parse_number()?, &ty)?);
        p.cursor.expect(":")?;
        let before = draft.operands.len();
        p.parse_branch(draft, "cases")?;
        counts.push((draft.operands.len() - before) as i64);
    }
    if !values.is_empty() {
        draft.op.attrs.set(attr::CASE_VALUES.name(), Attr::dense(Type::vector([values.len() as i64], ty), values));
    }
    draft.op.attrs.insert(attr::CASE_OPERAND_SEGMENTS.with(&counts));
    Ok(())
}

fn print_cases(p: &mut Printer, op: &Op) {
    for (value, (block, arguments)) in
        op.get(attr::CASE_VALUES).unwrap_or_default().iter().zip(op.list_branches().into_iter().skip(1))
    {
        p.print_token(",").print_newline(1).print(format_args!("{value}:")).print_branch(block, arguments);
    }
}
