//! Applies one rewrite pattern to every op of a module until a fixed point is reached.

use rustc_hash::FxHashMap;

use crate::diagnostic::limits;
use crate::diagnostic::{ErrorKind, Result, Span};
use crate::ir::table::Class;
use crate::ir::verify::check_supported;
use crate::ir::{Attr, Attrs, Block, MixedValue, Module, Op, OpKind, Type, Value, Values, attr};

/// Returns the op that replaces `op`, after adding any ops that it depends on to the editor.
pub type Rewrite<'a> = &'a dyn Fn(&mut Editor, &Op) -> Option<Op>;

pub struct Editor<'m> {
    pub values: &'m mut Values,
    /// Whether the op being rewritten is the body of a `vector.mask`.
    pub is_masked: bool,
    /// The defining ops of memrefs and indices.
    definitions: FxHashMap<Value, Op>,
    /// The ops that precede the current op in its block.
    preceding_ops: Vec<Op>,
    span: Span,
    value_limit: usize,
}

pub fn edit(module: &mut Module, rewrite: Rewrite) -> Result<()> {
    let value_limit = module.values.len() + limits::FUNCTION_VALUES;
    let mut editor = Editor {
        values: &mut module.values,
        is_masked: false,
        definitions: FxHashMap::default(),
        preceding_ops: Vec::new(),
        span: Span::default(),
        value_limit,
    };
    while editor.rewrite_blocks(&mut module.root, rewrite)? {}
    let mut use_counts = vec![0u32; module.values.len()];
    module.root.walk(&mut |op| op.operands.iter().for_each(|operand| use_counts[operand.index()] += 1));
    module.root.blocks_mut().for_each(|block| remove_dead(block, &mut use_counts));
    Ok(())
}

fn remove_dead(block: &mut Block, use_counts: &mut [u32]) {
    block.ops.reverse();
    block.ops.retain_mut(|op| {
        op.blocks_mut().for_each(|block| remove_dead(block, use_counts));
        let is_pure = matches!(op.kind.class(), Class::Pure | Class::Elementwise)
            && op.regions.is_empty()
            && !op.results.is_empty();
        let is_dead = is_pure && op.results.iter().all(|result| use_counts[result.index()] == 0);
        op.operands.iter().filter(|_| is_dead).for_each(|operand| use_counts[operand.index()] -= 1);
        !is_dead
    });
    block.ops.reverse();
}

impl Editor<'_> {
    fn rewrite_blocks(&mut self, parent: &mut Op, rewrite: Rewrite) -> Result<bool> {
        let (mut changed, is_masked) = (false, parent.kind == OpKind::Mask);
        for block in parent.blocks_mut() {
            let outer = std::mem::take(&mut self.preceding_ops);
            for mut op in std::mem::take(&mut block.ops) {
                changed |= self.rewrite_blocks(&mut op, rewrite)?;
                (self.span, self.is_masked) = (op.span, is_masked);
                if check_supported(&op, self.values).is_ok()
                    && let Some(new) = rewrite(self, &op)
                {
                    (op, changed) = (Op { results: op.results, location: op.location, ..new }, true);
                }
                if self.exceeds_value_limit() {
                    let message = format!("the pass adds more than the limit of {} values", limits::FUNCTION_VALUES);
                    return Err(ErrorKind::Limit.error(message).at(op.span));
                }
                self.push_op(op);
            }
            block.ops = std::mem::replace(&mut self.preceding_ops, outer);
            // The region of a mask contains exactly one op, so new ops are hoisted before the mask.
            if is_masked {
                self.preceding_ops.extend(block.ops.drain(..block.ops.len().saturating_sub(2)));
            }
        }
        Ok(changed)
    }

    pub fn exceeds_value_limit(&self) -> bool {
        self.values.len() > self.value_limit
    }

    fn push_op(&mut self, op: Op) {
        if let [result] = op.results[..]
            && (self.values[result].as_memref().is_some() || self.values[result] == Type::Index)
            && op.regions.is_empty()
        {
            self.definitions.insert(result, op.clone());
        }
        self.preceding_ops.push(op);
    }

    /// The op that defines a memref or an index.
    pub fn definition(&self, value: Value) -> Option<&Op> {
        self.definitions.get(&value)
    }

    pub fn constant(&self, value: Value) -> Option<i64> {
        self.definition(value).filter(|op| op.kind == OpKind::Constant)?.require(attr::VALUE).as_int()
    }

    /// Creates an op without results. `groups` has the operands of each group of its signature.
    pub fn op(&self, kind: OpKind, groups: &[&[Value]], attrs: impl Into<Attrs>) -> Op {
        let mut op = Op { operands: groups.concat().into(), attrs: attrs.into(), ..Op::new(kind, self.span) };
        if kind.signature().segments.contains(&Some(attr::OPERAND_SEGMENTS.name())) {
            let sizes: Vec<i64> = groups.iter().map(|group| group.len() as i64).collect();
            op.attrs.insert(attr::OPERAND_SEGMENTS.with(&sizes));
        }
        op
    }

    /// A copy of the access `op` on another memref, at other indices.
    pub fn with_address(&self, op: &Op, memref: Value, indices: &[Value]) -> Op {
        // In every access, the group of indices follows the memref.
        let memref_group = op.kind.signature().find_group("memref").expect("the op is an access");
        let mut groups: Vec<_> = (0..op.kind.signature().operand_groups).map(|group| op.group_at(group)).collect();
        (groups[memref_group], groups[memref_group + 1]) = (std::slice::from_ref(&memref), indices);
        self.op(op.kind, &groups, op.attrs.clone())
    }

    /// Adds an op with results of these types.
    pub fn add(&mut self, op: Op, types: impl IntoIterator<Item = Type>) -> Vec<Value> {
        let results: Vec<Value> = types.into_iter().map(|ty| self.values.add(ty)).collect();
        self.push_op(Op { results: results[..].into(), ..op });
        results
    }

    /// Removes the last op that was added, so that it can replace the op being rewritten.
    pub fn take_last(&mut self) -> Option<Op> {
        self.preceding_ops.pop()
    }

    /// The value of `entry`. It adds an `arith.constant` for a constant.
    pub fn index(&mut self, entry: MixedValue) -> Value {
        entry.map_or_else(
            |value| value,
            |constant| {
                self.add(
                    self.op(OpKind::Constant, &[], [attr::VALUE.with(Attr::Int(constant, Type::Index))]),
                    [Type::Index],
                )[0]
            },
        )
    }

    pub fn arith(&mut self, kind: OpKind, lhs: Value, rhs: Value) -> Value {
        match (kind, self.constant(rhs)) {
            (OpKind::AddI, Some(0)) | (OpKind::MulI, Some(1)) => lhs,
            _ => self.add(self.op(kind, &[&[lhs], &[rhs]], []), [Type::Index])[0],
        }
    }
}
