//! The custom forms of ops with special rules for their types or attributes.

use std::sync::Arc;

use super::Custom;
use crate::diagnostic::{Error, Result, ensure};
use crate::ir::keywords::{BarrierScope, IteratorKind, Keyword};
use crate::ir::table::advice;
use crate::ir::transfer::Transfer;
use crate::ir::views::{AttrKey, CallIndirectOp, MaskOp, ReductionOp, SelectOp};
use crate::ir::{Attr, Attrs, Block, Op, OpKind, Type, attr};
use crate::text::draft::Draft;
use crate::text::parser::Parser;
use crate::text::printer::Printer;

pub const FORMS: &[Custom] = &[
    Custom {
        name: "barrier_clauses",
        printed_attrs: &[attr::ADDRESS_SPACES.name(), attr::BARRIER_SCOPE.name()],
        parse: parse_barrier_clauses,
        print: print_barrier_clauses,
    },
    Custom {
        name: "callee_type",
        printed_attrs: &[],
        parse: parse_callee_type,
        print: |p, op| _ = p.print_types(&[CallIndirectOp::new(op).callee()]),
    },
    Custom { name: "accumulator", printed_attrs: &[], parse: parse_accumulator, print: print_accumulator },
    Custom { name: "select_types", printed_attrs: &[], parse: parse_select_types, print: print_select_types },
    Custom {
        name: "handler",
        printed_attrs: &[attr::OFFLOADING_HANDLER.name()],
        parse: parse_handler,
        print: print_handler,
    },
    Custom {
        name: "poison_value",
        printed_attrs: &[attr::VALUE.name()],
        parse: parse_poison_value,
        print: print_poison_value,
    },
    Custom {
        name: "initial_value",
        printed_attrs: &[attr::INITIAL_VALUE.name()],
        parse: parse_initial_value,
        print: print_initial_value,
    },
    Custom {
        name: "prefetch_hints",
        printed_attrs: &[attr::IS_WRITE.name(), attr::LOCALITY_HINT.name(), attr::IS_DATA_CACHE.name()],
        parse: parse_prefetch_hints,
        print: print_prefetch_hints,
    },
    Custom { name: "transfer_types", printed_attrs: &[], parse: parse_transfer_types, print: print_transfer_types },
    Custom { name: "shuffle_result", printed_attrs: &[], parse: infer_shuffle_result, print: |_, _| {} },
    Custom { name: "outer_result", printed_attrs: &[], parse: infer_outer_result, print: |_, _| {} },
    Custom {
        name: "contraction",
        printed_attrs: &[attr::INDEXING_MAPS.name(), attr::ITERATOR_TYPES.name(), attr::COMBINER.name()],
        parse: parse_contraction,
        print: print_contraction,
    },
    Custom { name: "masked_op", printed_attrs: &[], parse: parse_masked_op, print: print_masked_op },
];

/// The clauses may come in either order.
fn parse_barrier_clauses<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    loop {
        if p.cursor.eat("memfence") {
            draft.op.attrs.set(attr::ADDRESS_SPACES.name(), p.parse_attr()?);
        } else if p.cursor.eat("scope") {
            draft.op.attrs.set(attr::BARRIER_SCOPE.name(), p.parse_keyword(BarrierScope::KEYWORDS)?);
        } else {
            ensure!(!p.cursor.is_next("named"), Unsupported: "lanemap has no named barriers");
            return Ok(());
        }
    }
}

fn print_barrier_clauses(p: &mut Printer, op: &Op) {
    if let Some(spaces) = op.attrs.get(attr::ADDRESS_SPACES.name()) {
        p.print_token("memfence").print(spaces);
    }
    if let Some(scope) = op.get(attr::BARRIER_SCOPE).filter(|&scope| scope != BarrierScope::Workgroup) {
        p.print_token("scope").print(format_args!("<{}>", BarrierScope::KEYWORDS.cases[scope as usize]));
    }
}

fn parse_callee_type<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let signature = draft.op.kind.signature();
    let ty = p.parse_function_type(draft, signature.group_named("args"), signature.group_named("results"))?;
    draft.add_types("callee", [ty]);
    Ok(())
}

/// MLIR accepts the comma also when no accumulator follows it.
fn parse_accumulator<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    if p.cursor.eat(",") && p.cursor.peek() == b'%' {
        draft.add("acc", [p.parse_operand()?]);
    }
    Ok(())
}

fn print_accumulator(p: &mut Printer, op: &Op) {
    if let Some(accumulator) = ReductionOp::new(op).accumulator() {
        p.print_token(",").print_value(accumulator);
    }
}

fn parse_select_types<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let first = p.parse_type()?;
    let (condition, result) = if p.cursor.eat(",") { (first, p.parse_type()?) } else { (Type::I1, first) };
    draft.add_types("condition", [condition]);
    draft.add_types("result", [result]);
    Ok(())
}

fn print_select_types(p: &mut Printer, op: &Op) {
    let condition = SelectOp::new(op).condition();
    if *p.get_type(condition) != Type::I1 {
        p.print_types(&[condition]).print_token(",");
    }
    p.print_types(&op.results);
}

fn parse_handler<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let handler =
        if p.cursor.is_next("<") { p.parse_enclosed("<", ">", Parser::parse_attr)? } else { Attr::first_object() };
    draft.op.attrs.set(attr::OFFLOADING_HANDLER.name(), handler);
    Ok(())
}

fn print_handler(p: &mut Printer, op: &Op) {
    if let Some(handler) = op.get(attr::OFFLOADING_HANDLER).filter(|&handler| *handler != Attr::first_object()) {
        p.print(format_args!("<{handler}>"));
    }
}

fn parse_poison_value<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    if p.cursor.is_next("<") {
        draft.op.attrs.set(attr::VALUE.name(), p.parse_enclosed("<", ">", Parser::parse_attr)?);
    }
    Ok(())
}

fn print_poison_value(p: &mut Printer, op: &Op) {
    if let Some(value) = op.get(attr::VALUE).map(Attr::to_string).filter(|value| value != "#ub.poison") {
        p.print(format_args!("<{value}>"));
    }
}

/// The value of a global is written without its type, which is the tensor of the memref's shape.
fn parse_initial_value<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    if !p.cursor.eat("=") {
        return Ok(());
    }
    let (start, memref) = (p.cursor.offset, draft.op.require(attr::GLOBAL_TYPE));
    let ty = Type::tensor(memref.shape(), memref.element().clone());
    let value = match p.cursor.parse_word("an initial value")? {
        "uninitialized" => Attr::Unit,
        "dense" => p.parse_dense_with_type(start, |_| Ok(ty))?,
        "dense_resource" | "sparse" if p.cursor.is_next("<") => {
            p.cursor.skip_group().map(|()| Attr::Opaque(p.retain_text(start), Some(ty)))?
        }
        _ => {
            return Err(p.cursor.span_since(start).error(format!(
                "expected uninitialized, dense, dense_resource or sparse, found '{}'",
                p.cursor.text_since(start)
            )));
        }
    };
    draft.op.attrs.set(attr::INITIAL_VALUE.name(), value);
    Ok(())
}

fn print_initial_value(p: &mut Printer, op: &Op) {
    let Some(value) = op.get(attr::INITIAL_VALUE) else { return };
    let text = value.to_string();
    p.print_token("=").print(value.ty().map_or("uninitialized", |ty| text.trim_end_matches(&format!(" : {ty}"))));
}

fn parse_prefetch_hints<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let either = |p: &mut Parser, if_true: &str, if_false: &str| {
        if p.cursor.eat(if_true) { Ok(Attr::bool(true)) } else { p.cursor.expect(if_false).map(|()| Attr::bool(false)) }
    };
    draft.op.attrs.set(attr::IS_WRITE.name(), either(p, "write", "read")?);
    [",", "locality", "<"].into_iter().try_for_each(|token| p.cursor.expect(token))?;
    draft.op.attrs.set(attr::LOCALITY_HINT.name(), Attr::Int(p.cursor.parse_integer()?, Type::I32));
    [">", ","].into_iter().try_for_each(|token| p.cursor.expect(token))?;
    draft.op.attrs.set(attr::IS_DATA_CACHE.name(), either(p, "data", "instr")?);
    Ok(())
}

fn print_prefetch_hints(p: &mut Printer, op: &Op) {
    let either = |key: AttrKey<bool>, if_true, if_false| if op.require(key) { if_true } else { if_false };
    p.print(format_args!(
        "{}, locality<{}>, {}",
        either(attr::IS_WRITE, "write", "read"),
        op.require(attr::LOCALITY_HINT),
        either(attr::IS_DATA_CACHE, "data", "instr")
    ));
}

/// The groups whose types a transfer lists, in order.
fn transfer_groups(op: &Op) -> [&'static str; 2] {
    if op.kind == OpKind::TransferRead { ["memref", "result"] } else { ["value", "memref"] }
}

fn parse_transfer_types<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    p.parse_optional_dict(&mut draft.op)?;
    let groups = transfer_groups(&draft.op);
    for (token, group) in [":", ","].into_iter().zip(groups) {
        p.cursor.expect(token)?;
        draft.add_types(group, [p.parse_type()?]);
    }
    let (memref, vector) = (draft.type_of("memref"), draft.type_of(groups[usize::from(groups[0] == "memref")]));
    ensure!(
        memref.as_memref().is_some() && vector.is_vector(),
        "a transfer is between a memref and a vector, not {memref} and {vector}{}",
        advice::on_types([memref])
    );
    let map = draft
        .op
        .attrs
        .get("permutation_map")
        .and_then(Attr::as_map)
        .cloned()
        .unwrap_or_else(|| Transfer::default_map(memref, vector));
    let transfer = Transfer::new(memref, vector, &map, &[])?;
    draft.op.attrs.insert(attr::PERMUTATION_MAP.with(map));
    if !draft.op.has(attr::IN_BOUNDS) {
        draft.op.attrs.insert(attr::IN_BOUNDS.with(vec![Attr::bool(false); transfer.rank()].into()));
    }
    if draft.count("mask") > 0 {
        draft.add_types("mask", [transfer.mask_type()]);
    }
    Ok(())
}

fn print_transfer_types(p: &mut Printer, op: &Op) {
    let map = op.require(attr::PERMUTATION_MAP);
    if *map == crate::ir::affine::Map::minor_identity(map.dims, map.results.len()) {
        p.printed_attrs.push(attr::PERMUTATION_MAP.name());
    }
    if op.require(attr::IN_BOUNDS).iter().all(|flag| flag.as_int() == Some(0)) {
        p.printed_attrs.push(attr::IN_BOUNDS.name());
    }
    p.print_attr_dict(op, false).print_token(":").print_types(&transfer_groups(op).map(|group| op.group(group)[0]));
}

fn infer_shuffle_result(_: &mut Parser, draft: &mut Draft) -> Result<()> {
    let (lhs, rows) = (draft.type_of("lhs"), draft.op.get(attr::SHUFFLE_MASK).unwrap_or_default().len() as i64);
    ensure!(rows > 0, "the mask is empty");
    draft.add_types(
        "result",
        [Type::vector([&[rows], lhs.vector_shape().get(1..).unwrap_or_default()].concat(), lhs.scalar_type().clone())],
    );
    Ok(())
}

fn infer_outer_result(_: &mut Parser, draft: &mut Draft) -> Result<()> {
    let (lhs, rhs) = (draft.type_of("lhs"), draft.type_of("rhs"));
    ensure!(
        lhs.element_count() * rhs.element_count() <= crate::diagnostic::limits::VECTOR_ELEMENTS as usize,
        Limit: "the outer product of {lhs} and {rhs} exceeds the limit of {} elements",
        crate::diagnostic::limits::VECTOR_ELEMENTS
    );
    draft.add_types(
        "result",
        [Type::vector([lhs.vector_shape(), rhs.vector_shape()].concat(), lhs.scalar_type().clone())],
    );
    Ok(())
}

/// In custom form the iterators are strings; in generic form they are keywords.
fn parse_contraction<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let attrs = match p.parse_attr()? {
        Attr::Dict(attrs) => attrs,
        other => {
            return Err(Error::new(format!(
                "expected a dictionary with indexing_maps and iterator_types, found {other}"
            )));
        }
    };
    draft.op.attrs = Arc::unwrap_or_clone(attrs);
    let keyword = |kind: &Attr| {
        kind.as_str()
            .and_then(|text| IteratorKind::KEYWORDS.value_of(text))
            .map_or(kind.clone(), |case| Attr::Keyword(IteratorKind::KEYWORDS, case))
    };
    draft.op.attrs.insert(
        attr::ITERATOR_TYPES.with(draft.op.get(attr::ITERATOR_TYPES).unwrap_or_default().iter().map(keyword).collect()),
    );
    Ok(())
}

fn print_contraction(p: &mut Printer, op: &Op) {
    let text = |kind: &Attr| {
        IteratorKind::of(kind).map_or(kind.clone(), |kind| Attr::string(IteratorKind::KEYWORDS.cases[kind as usize]))
    };
    let iterators = op.get(attr::ITERATOR_TYPES).unwrap_or_default().iter().map(text).collect();
    p.print(Attrs::from([
        attr::INDEXING_MAPS.with(op.require(attr::INDEXING_MAPS).into()),
        attr::ITERATOR_TYPES.with(iterators),
        attr::COMBINER.with(op.require(attr::COMBINER)),
    ]));
}

fn parse_masked_op<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let mut region = p.parse_region(OpKind::Mask, Vec::new())?;
    if region.blocks.is_empty() {
        region.blocks.push(Block::default());
    }
    let ops = &mut region.blocks[0].ops;
    if ops.last().is_none_or(|last| last.kind != OpKind::VectorYield) {
        ops.push(Op {
            operands: ops.last().map(|masked| masked.results.clone()).unwrap_or_default(),
            ..Op::new(OpKind::VectorYield, draft.op.span)
        });
    }
    draft.op.regions.push(region);
    p.parse_optional_dict(&mut draft.op)?;
    p.cursor.expect(":")?;
    draft.add_types("mask", [p.parse_type()?]);
    let results = p.parse_arrow_types()?;
    draft.add_types("otherwise", results.iter().take(draft.count("otherwise")).cloned());
    draft.add_types("results", results);
    Ok(())
}

fn print_masked_op(p: &mut Printer, op: &Op) {
    p.print_token("{").print_op_without_results(&MaskOp::new(op).body().ops[0]);
    p.print_token("}")
        .print_attr_dict(op, false)
        .print_token(":")
        .print_types(&[MaskOp::new(op).mask()])
        .print_arrow_types(&op.results);
}
