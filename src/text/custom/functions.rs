//! The custom forms of `func.func`, `gpu.func` and `gpu.launch`.

use std::sync::Arc;

use super::Custom;
use crate::diagnostic::{Result, Span, ensure};
use crate::ir::views::{AttrKey, FunctionOp, LaunchOp};
use crate::ir::{Attr, Attrs, Op, OpKind, Region, SymbolName, Type, Value, attr};
use crate::text::draft::Draft;
use crate::text::parser::{Argument, Parser};
use crate::text::printer::Printer;
use crate::text::scope::Use;

pub const FORMS: &[Custom] = &[
    Custom {
        name: "function",
        printed_attrs: &[
            attr::SYM_NAME.name(),
            attr::SYM_VISIBILITY.name(),
            attr::FUNCTION_TYPE.name(),
            attr::ARG_ATTRS.name(),
            attr::RES_ATTRS.name(),
            attr::GPU_KERNEL.name(),
            attr::KERNEL_FLAG.name(),
            attr::WORKGROUP_ATTRIBUTIONS.name(),
            attr::WORKGROUP_ATTRIB_ATTRS.name(),
            attr::PRIVATE_ATTRIB_ATTRS.name(),
        ],
        parse: parse_function,
        print: print_function,
    },
    Custom {
        name: "launch",
        printed_attrs: &[attr::WORKGROUP_ATTRIBUTIONS.name(), attr::LAUNCH_MODULE.name(), attr::LAUNCH_FUNCTION.name()],
        parse: parse_launch,
        print: print_launch,
    },
];

/// A list of `%name: type {attrs}`, in which a declaration may leave out the names.
fn parse_arguments<'s>(p: &mut Parser<'s>, op: &mut Op, key: AttrKey<attr::Array>) -> Result<Vec<Argument<'s>>> {
    let mut dicts = Vec::new();
    let arguments = p.parse_list("(", ")", |p| {
        let unnamed = Use { name: ("", dicts.len()), span: Span::default() };
        let argument =
            if p.cursor.peek() == b'%' { p.parse_typed_operand()? } else { Argument::new(unnamed, p.parse_type()?) };
        dicts.push(if p.cursor.is_next("{") { p.parse_dict()? } else { Attrs::default() });
        Ok(Argument { location: p.parse_location()?, ..argument })
    })?;
    if dicts.iter().any(|dict| !dict.0.is_empty()) {
        op.attrs.insert(key.with(dicts.into_iter().map(|dict| Attr::Dict(Arc::new(dict))).collect()));
    }
    Ok(arguments)
}

fn print_arguments(p: &mut Printer, args: &[Value], attrs: &[Attr]) {
    p.suppress_space()
        .print_token("(")
        .print_separated(args.iter().enumerate(), |p, (index, &arg)| p.print_argument(arg, attrs.get(index)))
        .print_token(")");
}

fn parse_attributions<'s>(p: &mut Parser<'s>, op: &mut Op, args: &mut Vec<Argument<'s>>) -> Result<()> {
    let workgroup =
        if p.cursor.eat("workgroup") { parse_arguments(p, op, attr::WORKGROUP_ATTRIB_ATTRS)? } else { Vec::new() };
    op.attrs.insert(attr::WORKGROUP_ATTRIBUTIONS.with(workgroup.len()));
    args.extend(workgroup);
    if p.cursor.eat("private") {
        args.extend(parse_arguments(p, op, attr::PRIVATE_ATTRIB_ATTRS)?);
    }
    Ok(())
}

fn print_attributions(p: &mut Printer, op: &Op, attributions: &[Value]) {
    let (workgroup, private) = attributions.split_at(op.get(attr::WORKGROUP_ATTRIBUTIONS).unwrap_or(0));
    for (keyword, buffers, key) in
        [("workgroup", workgroup, attr::WORKGROUP_ATTRIB_ATTRS), ("private", private, attr::PRIVATE_ATTRIB_ATTRS)]
    {
        if !buffers.is_empty() {
            print_arguments(p.print_token(keyword), buffers, op.get(key).unwrap_or_default());
        }
    }
}

fn parse_function<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let op = &mut draft.op;
    if let Some(visibility) = ["private", "public", "nested"].into_iter().find(|word| p.cursor.eat(word)) {
        op.attrs.insert(attr::SYM_VISIBILITY.with(visibility));
    }
    op.attrs.insert(attr::SYM_NAME.with(&p.parse_symbol_name()?));
    let mut args = parse_arguments(p, op, attr::ARG_ATTRS)?;
    let types = |args: &[Argument]| args.iter().map(|arg| arg.ty.clone()).collect();
    let results = match p.cursor.eat("->") {
        true if p.cursor.is_next("(") => types(&parse_arguments(p, op, attr::RES_ATTRS)?),
        true => vec![p.parse_type()?],
        false => Vec::new(),
    };
    op.attrs.insert(attr::FUNCTION_TYPE.with(Type::function(types(&args), results)));
    if op.kind == OpKind::GpuFunc {
        parse_attributions(p, op, &mut args)?;
        if p.cursor.eat("kernel") {
            op.attrs.insert(attr::GPU_KERNEL.flag());
        }
    }
    if p.cursor.eat("attributes") {
        p.parse_optional_dict(op)?;
    }
    if !p.cursor.is_next("{") || p.cursor.is_next("{-#") {
        op.regions.push(Region::default());
        return Ok(());
    }
    args.retain(|arg| !arg.name.name.0.is_empty());
    p.parse_body(draft, args)
}

fn print_function(p: &mut Printer, op: &Op) {
    let (ty, entry) = (op.function_type(), FunctionOp::new(op).body().blocks.first());
    let print_types = |p: &mut Printer, types: &[Type], key: AttrKey<attr::Array>| {
        p.print_token("(")
            .print_separated(types.iter().enumerate(), |p, (index, ty)| {
                p.print(ty).print_argument_attrs(op.get(key).unwrap_or_default().get(index))
            })
            .print_token(")");
    };
    if op.kind == OpKind::GpuFunc {
        p.printed_attrs.retain(|name| *name != attr::SYM_VISIBILITY.name());
    } else {
        p.printed_attrs.retain(|name| ![attr::GPU_KERNEL.name(), attr::KERNEL_FLAG.name()].contains(name));
        if op.has(attr::SYM_VISIBILITY) {
            p.print(op.get(attr::SYM_VISIBILITY).unwrap_or_default());
        }
    }
    p.print(format_args!("@{}", SymbolName(op.get(attr::SYM_NAME).unwrap_or_default())));
    match entry {
        Some(entry) => print_arguments(p, &entry.args[..ty.inputs.len()], op.get(attr::ARG_ATTRS).unwrap_or_default()),
        None => print_types(p.suppress_space(), &ty.inputs, attr::ARG_ATTRS),
    }
    match &ty.results[..] {
        [] => {}
        [only] if only.as_function().is_none() && !op.has(attr::RES_ATTRS) => _ = p.print_token("->").print(only),
        results => print_types(p.print_token("->"), results, attr::RES_ATTRS),
    }
    if let (OpKind::GpuFunc, Some(entry)) = (op.kind, entry) {
        print_attributions(p, op, &entry.args[ty.inputs.len()..]);
    }
    if op.is_kernel() {
        p.print_token("kernel");
    }
    p.print_attr_dict(op, true);
    if entry.is_some() {
        p.print_body(op, 0, false);
    }
}

/// Each clause of a launch: its keyword, its operands, and the indices of its ids and sizes in the body's arguments.
const CLAUSES: [(&str, [&str; 3], usize, usize); 3] = [
    ("clusters", ["cluster_x", "cluster_y", "cluster_z"], 12, 15),
    ("blocks", ["grid_x", "grid_y", "grid_z"], 0, 6),
    ("threads", ["block_x", "block_y", "block_z"], 3, 9),
];

/// The optional symbol attributes of a launch. Each name is also its keyword.
const LAUNCH_SYMBOLS: [&str; 2] = [attr::LAUNCH_MODULE.name(), attr::LAUNCH_FUNCTION.name()];

fn parse_launch<'s>(p: &mut Parser<'s>, draft: &mut Draft<'s>) -> Result<()> {
    let mut names = Vec::new();
    for (keyword, groups, first_id, first_size) in CLAUSES.into_iter().skip(usize::from(!p.cursor.is_next("clusters")))
    {
        p.cursor.expect(keyword)?;
        let ids = p.parse_list("(", ")", Parser::parse_operand)?;
        p.cursor.expect("in")?;
        let sizes = super::loops::parse_assignments(p)?;
        ensure!(
            ids.len() == 3 && sizes.len() == 3,
            "'{keyword}' needs three ids and three sizes, not {} and {}",
            ids.len(),
            sizes.len()
        );
        for (dim, (id, (size, operand))) in ids.into_iter().zip(sizes).enumerate() {
            names.extend([(first_id + dim, id), (first_size + dim, size)]);
            draft.add(groups[dim], [operand]);
        }
    }
    if p.cursor.eat("dynamic_shared_memory_size") {
        draft.add("shared", [p.parse_operand()?]);
    }
    for name in LAUNCH_SYMBOLS {
        if p.cursor.eat(name) {
            draft.op.attrs.set(name, p.parse_enclosed("(", ")", Parser::parse_symbol)?);
        }
    }
    names.sort_by_key(|(position, _)| *position);
    let mut args = names.into_iter().map(|(_, name)| Argument::new(name, Type::Index)).collect();
    parse_attributions(p, &mut draft.op, &mut args)?;
    p.parse_body(draft, args)
}

fn print_launch(p: &mut Printer, op: &Op) {
    let args = &op.block(0).args;
    for (keyword, groups, first_id, first_size) in
        CLAUSES.into_iter().filter(|(_, groups, ..)| !op.group(groups[0]).is_empty())
    {
        p.print_token(keyword)
            .suppress_space()
            .print_token("(")
            .print_values(&args[first_id..][..3])
            .print_token(")")
            .print_token("in");
        super::loops::print_assignments(p, &args[first_size..], &groups.map(|group| op.group(group)[0]));
    }
    if let Some(workgroup) = LaunchOp::new(op).dynamic_shared_bytes() {
        p.print_token("dynamic_shared_memory_size").print_value(workgroup);
    }
    for name in LAUNCH_SYMBOLS.into_iter().filter(|name| op.attrs.get(name).is_some()) {
        p.print(format_args!("{name}({})", op.attrs[name]));
    }
    print_attributions(p, op, &args[op.count_launch_id_args()..]);
    p.print_body(op, 0, false);
}
