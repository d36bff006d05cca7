use super::location::find_group;
use super::*;
use crate::diagnostic::Span;
use crate::ir::keywords::{AtomicKind, Combiner, FastMath};
use crate::ir::table::signature::Count;
use crate::ir::{Op, OpKind, Space, Type, Values};

/// Builds an op in which each variadic group has `variadic_count` values, and each optional group at most one.
fn make_op(kind: OpKind, variadic_count: i64) -> Op {
    let (mut op, mut values, signature) = (Op::new(kind, Span::default()), Values::default(), kind.signature());
    for (side, groups) in signature.sides().into_iter().enumerate() {
        let get_size = |count| match count {
            Count::One => 1,
            Count::Optional => variadic_count.min(1),
            Count::Many => variadic_count,
        };
        let sizes: Vec<i64> = groups.iter().map(|group| get_size(group.count)).collect();
        let list = if side == 0 { &mut op.operands } else { &mut op.results };
        list.extend((0..sizes.iter().sum::<i64>()).map(|_| values.add(Type::I32)));
        if signature.segments[side].is_some() {
            op.attrs.insert([attr::OPERAND_SEGMENTS, attr::RESULT_SEGMENTS][side].with(&sizes));
        }
    }
    op
}

#[test]
fn constant_group_locations_match_the_parsed_signatures() {
    for &kind in OpKind::ALL {
        for op in [0, 1, 3].map(|variadic_count| make_op(kind, variadic_count)) {
            for (index, group) in kind.signature().groups.iter().enumerate() {
                let (location, count) = find_group(kind, group.name).expect("a declared group");
                assert_eq!(count, group.count, "{} of {}", group.name, kind.name());
                assert_eq!(location.get_values(&op), op.group_at(index), "{} of {}", group.name, kind.name());
            }
        }
        assert!(find_group(kind, "undeclared").is_none());
    }
}

#[test]
fn accessors_follow_the_signature_of_each_kind() {
    let (load, store) = (make_op(OpKind::VectorLoad, 2), make_op(OpKind::MaskedStore, 2));
    let (load_view, store_view) = (VectorAccessOp::new(&load), VectorAccessOp::new(&store));
    assert_eq!((load_view.indices(), load_view.mask(), load_view.vector()), (&load.operands[1..], None, load.result()));
    assert_eq!((store_view.indices(), store_view.mask()), (&store.operands[1..3], Some(store.operands[3])));
    assert_eq!(store_view.vector(), store.operands[4]);
    assert!(ForOp::try_new(&load).is_none());
}

#[test]
fn attribute_keys_read_what_they_build() {
    let mut op = make_op(OpKind::Atomic, 0);
    op.attrs = [attr::ATOMIC_KIND.with(AtomicKind::MaxU), attr::FASTMATH.with(FastMath::NO_NANS)].into();
    assert_eq!(AtomicOp::new(&op).atomic_kind(), AtomicKind::MaxU);
    assert_eq!(op.get(attr::COMBINER), None::<Combiner>, "the same name with another type");
    assert_eq!(op.attrs.0[1].1.to_string(), "#arith.fastmath<nnan>");
    for space in Space::ALL {
        op.attrs.insert(attr::SPACE.with(space));
        assert_eq!(op.get(attr::SPACE), Some(space));
    }
}
