//! Checks an op against its entry in the op table.

use super::pass_through::is_pass_through_type;
use crate::diagnostic::{Error, Result, commas, ensure};
use crate::ir::table::Class;
use crate::ir::table::signature::{Count, Group, Signature, TypeRule};
use crate::ir::{Attr, Op, OpKind, Values};

pub fn check(op: &Op, values: &Values) -> Result<()> {
    if op.kind == OpKind::Unknown {
        return Ok(());
    }
    let signature = op.kind.signature();
    check_counts(op, signature)?;
    for rule in &signature.attrs {
        match op.attrs.get(rule.name) {
            Some(attr) => rule.kind.describe_mismatch(attr).map_or(Ok(()), |expected| {
                Err(Error::new(format!("'{}' must be {expected}, not {attr}", rule.name)))
            })?,
            None => ensure!(rule.optional, "the attribute '{}' is missing", rule.name),
        }
    }
    check_types(op, signature, values)?;
    check_regions(op, signature)
}

fn check_counts(op: &Op, signature: &Signature) -> Result<()> {
    let is_valid_size = |group: &Group, size: i64| match group.count {
        Count::One => size == 1,
        Count::Optional => size == 0 || size == 1,
        Count::Many => size >= 0,
    };
    let is_valid_total = |groups: &[Group], total: usize| match groups.iter().find(|group| group.count != Count::One) {
        Some(varying) => is_valid_size(varying, total as i64 + 1 - groups.len() as i64),
        None => total == groups.len(),
    };
    for (side, (side_name, total)) in
        [("operands", op.operands.len()), ("results", op.results.len())].into_iter().enumerate()
    {
        let groups = signature.sides()[side];
        let Some(segments) = signature.segments[side] else {
            ensure!(
                is_valid_total(groups, total),
                "it cannot have {total} {side_name}; its {side_name} are ({})",
                commas(groups.iter().map(|group| group.name))
            );
            continue;
        };
        let Some(Attr::Ints(32, sizes)) = op.attrs.get(segments) else {
            return Err(Error::new(format!("the attribute '{segments}' is missing")));
        };
        let are_sizes_valid = sizes.len() == groups.len()
            && groups.iter().zip(sizes.iter()).all(|(group, &size)| is_valid_size(group, size));
        ensure!(
            are_sizes_valid && sizes.iter().sum::<i64>() == total as i64,
            "'{segments}' is {sizes:?}, which does not divide its {total} {side_name} into ({})",
            commas(groups.iter().map(|group| group.name))
        );
    }
    ensure!(
        signature.successors.is_none_or(|count| count == op.successors.len()),
        "it cannot have {} successors",
        op.successors.len()
    );
    Ok(())
}

fn check_types(op: &Op, signature: &Signature, values: &Values) -> Result<()> {
    let types_of = |group: usize| op.group_at(group).iter().map(|&value| &values[value]);
    for (index, group) in signature.groups.iter().enumerate() {
        let found = types_of(index);
        match &group.rule {
            TypeRule::Kind(expected, predicate) => {
                for ty in found {
                    ensure!(
                        predicate(ty) || is_pass_through_type(op.kind, ty, *predicate),
                        "'{}' must be {expected}, not {ty}",
                        group.name
                    );
                }
            }
            // Fast paths for the common rules, which avoid cloning types.
            TypeRule::SameAs(other) if found.clone().eq(types_of(*other)) => {}
            TypeRule::Fixed(expected) if found.clone().all(|ty| ty == expected) => {}
            _ if found.len() == 0 && group.count == Count::Optional => {}
            rule => {
                let expected = rule.infer_types(found.len(), &op.attrs, |other| Some(types_of(other)));
                let expected =
                    expected.ok_or_else(|| Error::new(format!("the type of '{}' cannot be inferred", group.name)))?;
                ensure!(
                    found.clone().eq(&expected),
                    "'{}' must be ({}), not ({})",
                    group.name,
                    commas(&expected),
                    commas(found)
                );
            }
        }
    }
    Ok(())
}

fn check_regions(op: &Op, signature: &Signature) -> Result<()> {
    let repeated = signature.regions.last().is_some_and(|rule| rule.repeated);
    ensure!(
        repeated || op.regions.len() == signature.regions.len(),
        "it must have {} regions, not {}",
        signature.regions.len(),
        op.regions.len()
    );
    let is_container = matches!(op.kind, OpKind::Module | OpKind::GpuModule | OpKind::InParallel);
    for (index, region) in op.regions.iter().enumerate() {
        let rule = signature.region(index);
        let may_be_empty = matches!(op.kind, OpKind::Func | OpKind::AllReduce) || rule.name == "else";
        ensure!(may_be_empty || !region.blocks.is_empty(), "its {} region needs a block", rule.name);
        ensure!(
            rule.many_blocks || region.blocks.len() < 2,
            "its {} region can have only one block, not {}",
            rule.name,
            region.blocks.len()
        );
        for block in &region.blocks {
            let is_terminator = |op: &Op| op.kind.class() == Class::Terminator || !op.successors.is_empty();
            let misplaced = block.ops.iter().rev().skip(usize::from(!is_container)).find(|op| is_terminator(op));
            misplaced.map_or(Ok(()), |misplaced| {
                Err(Error::new(format!("{} must be the last op of an executable block", misplaced.name())))
            })?;
            let last = block.ops.last();
            let last_name = last.map_or("an empty block", Op::name);
            match rule.terminator {
                Some(kind) => ensure!(
                    last.is_some_and(|last| last.kind == kind),
                    "its {} region must end in {}, not in {last_name}",
                    rule.name,
                    kind.name()
                ),
                None => ensure!(
                    is_container || last.is_some_and(|last| is_terminator(last) || last.kind == OpKind::Unknown),
                    "each of its blocks must end in a terminator, not in {last_name}"
                ),
            }
        }
    }
    Ok(())
}
