//! An op in custom form while it is being parsed. Its parts may come in any order, and some types must be inferred.

use smallvec::{SmallVec, smallvec};

use super::scope::{Scope, Use};
use crate::diagnostic::{Error, Result, Span, ensure};
use crate::ir::table::signature::{Count, Types};
use crate::ir::{Attr, Op, OpKind, Type, Values};

pub struct Draft<'s> {
    pub op: Op,
    /// Each operand, with the index of its group in the signature.
    pub operands: SmallVec<[(usize, Use<'s>); 6]>,
    types: SmallVec<[Option<Types>; 6]>,
}

impl<'s> Draft<'s> {
    pub fn new(kind: OpKind, span: Span) -> Self {
        Self {
            op: Op::new(kind, span),
            operands: SmallVec::new(),
            types: kind.signature().groups.iter().map(|_| None).collect(),
        }
    }

    fn group(&self, name: &str) -> usize {
        self.op.kind.signature().group_named(name)
    }

    pub fn add(&mut self, group: &str, operands: impl IntoIterator<Item = Use<'s>>) {
        let group = self.group(group);
        self.operands.extend(operands.into_iter().map(|operand| (group, operand)));
    }

    pub fn add_types(&mut self, group: &str, types: impl IntoIterator<Item = Type>) {
        self.add_types_at(self.group(group), types);
    }

    pub fn add_types_at(&mut self, group: usize, types: impl IntoIterator<Item = Type>) {
        let existing = self.types[group].get_or_insert_default();
        types.into_iter().for_each(|ty| existing.push(ty));
    }

    pub fn type_of(&self, group: &str) -> &Type {
        &self.types[self.group(group)].as_ref().expect("the custom form contains this type")[0]
    }

    pub fn count(&self, group: &str) -> usize {
        let group = self.group(group);
        self.operands.iter().filter(|(existing, _)| *existing == group).count()
    }

    /// Infers the missing types and resolves the operands. Returns the types of the results.
    pub fn finish(&mut self, scope: &mut Scope<'s>, values: &mut Values) -> Result<Types> {
        let signature = self.op.kind.signature();
        let mut counts: SmallVec<[usize; 16]> = smallvec![0; signature.groups.len()];
        self.operands.iter().for_each(|&(group, _)| counts[group] += 1);
        // A rule may depend on a group whose type a later rule infers, so this takes two passes.
        for _ in 0..2 {
            for (index, group) in signature.groups.iter().enumerate() {
                let is_result = index >= signature.operand_groups;
                let count = if is_result { usize::from(group.count == Count::One) } else { counts[index] };
                if self.types[index].is_none() && (count > 0 || is_result) {
                    self.types[index] =
                        group.rule.infer_types(count, &self.op.attrs, |other| Some(self.types[other].as_ref()?.iter()));
                }
            }
        }
        self.operands.sort_by_key(|(group, _)| *group);
        let (mut operands, mut results) = (self.operands.iter(), Types::new());
        for (index, (group, types)) in signature.groups.iter().zip(&mut self.types).enumerate() {
            if types.is_none() && group.count == Count::One {
                return Err(Error::new(format!("the type of '{}' cannot be inferred", group.name)));
            }
            let types = types.get_or_insert_default();
            if index >= signature.operand_groups {
                counts[index] = types.len();
                results.append(types);
                continue;
            }
            ensure!(
                types.len() == counts[index],
                "'{}' has {} values but {} types",
                group.name,
                counts[index],
                types.len()
            );
            for (ty, &(_, operand)) in types.iter().zip(&mut operands) {
                self.op.operands.push(scope.resolve(values, operand, ty)?);
            }
        }
        let sides: [&[usize]; 2] = counts.split_at(signature.operand_groups).into();
        for (segments, counts) in signature.segments.into_iter().zip(sides) {
            if let Some(segments) = segments {
                self.op.attrs.set(segments, Attr::Ints(32, counts.iter().map(|&count| count as i64).collect()));
            }
        }
        Ok(results)
    }
}
