//! Alias analysis: the buffers that each memref may refer to, and the accesses of each op.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::analysis::flow::visit_flows;
use crate::ir::views::{CopyOp, MemRefEffectOp, ReshapeOp};
use crate::ir::{Body, Op, OpKind, Space, Value, Values, attr};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Buffer {
    /// Any of the kernel's arguments, since they may alias each other.
    Argument,
    /// Memory that the kernel declares, identified by the first value that refers to it.
    Variable(Value),
}

#[derive(Clone, Copy)]
pub struct Access {
    pub buffer: Buffer,
    pub is_read: bool,
    pub is_write: bool,
}

#[derive(Default)]
pub struct Buffers {
    points_to: FxHashMap<Value, SmallVec<[Buffer; 2]>>,
    /// The declared space of each variable: `Workgroup`, `Private`, or `Generic` for all others.
    spaces: FxHashMap<Value, Space>,
}

pub fn is_atomic(op: &Op) -> bool {
    matches!(op.kind, OpKind::AtomicRmw | OpKind::GenericAtomicRmw)
}

pub fn is_print(op: &Op) -> bool {
    matches!(op.kind, OpKind::Printf | OpKind::Print)
}

/// Whether `op` allocates a new buffer each time it runs. Attributions, which have a `space`, exist once.
pub fn is_allocation(op: &Op) -> bool {
    matches!(op.kind, OpKind::Alloc | OpKind::Alloca) && !op.has(attr::SPACE)
}

fn get_declared_space(values: &Values, op: &Op) -> Space {
    let type_space = values[op.result()].as_memref().and_then(|memref| memref.space());
    let declared = op.get(attr::SPACE).or(type_space);
    declared.filter(|space| matches!(space, Space::Workgroup | Space::Private)).unwrap_or(Space::Generic)
}

/// Calls `visit` with each memref that `op` defines and each memref that it may be a view of.
fn visit_views(values: &Values, op: &Op, mut visit: impl FnMut(Value, Value)) {
    let is_memref = |value: &&Value| values[**value].as_memref().is_some();
    match op.kind {
        OpKind::If | OpKind::For | OpKind::While => visit_flows(op, |view, source| {
            if is_memref(&&view) {
                visit(view, source);
            }
        }),
        OpKind::Reshape | OpKind::DistinctObjects => {
            op.results.iter().zip(&op.operands).for_each(|(&view, &source)| visit(view, source));
        }
        _ => {
            let yielded = op.blocks().filter_map(|block| block.ops.last()).flat_map(|last| &last.operands);
            let sources: Vec<&Value> = op.operands.iter().chain(yielded).filter(is_memref).collect();
            for &view in op.results.iter().chain(op.blocks().flat_map(|block| &block.args)).filter(is_memref) {
                sources.iter().for_each(|&&source| visit(view, source));
            }
        }
    }
}

impl Buffers {
    pub fn new(body: &Body) -> Self {
        let mut buffers = Self::default();
        buffers.points_to.extend(body.block.args.iter().map(|&argument| (argument, smallvec![Buffer::Argument])));
        let mut globals = FxHashMap::default();
        let mut views = Vec::new();
        body.block.walk(&mut |op| {
            let variable = match op.kind {
                OpKind::Alloc | OpKind::Alloca => op.result(),
                OpKind::GetGlobal | OpKind::DynamicShared => {
                    *globals.entry(op.get(attr::SYMBOL)).or_insert(op.result())
                }
                _ => return visit_views(&body.values, op, |view, source| views.push((view, source))),
            };
            buffers.points_to.insert(op.result(), smallvec![Buffer::Variable(variable)]);
            buffers.spaces.insert(variable, get_declared_space(&body.values, op));
        });
        buffers.propagate_views(&views);
        buffers
    }

    fn propagate_views(&mut self, views: &[(Value, Value)]) {
        let mut views_by_source = FxHashMap::<Value, Vec<Value>>::default();
        views.iter().for_each(|&(view, source)| views_by_source.entry(source).or_default().push(view));
        let mut worklist: Vec<(Value, Buffer)> =
            self.points_to.iter().map(|(&memref, buffers)| (memref, buffers[0])).collect();
        while let Some((source, buffer)) = worklist.pop() {
            for &view in views_by_source.get(&source).into_iter().flatten() {
                let buffers = self.points_to.entry(view).or_default();
                if !buffers.contains(&buffer) {
                    buffers.push(buffer);
                    worklist.push((view, buffer));
                }
            }
        }
    }

    pub fn get_space(&self, buffer: Buffer) -> Space {
        match buffer {
            Buffer::Argument => Space::Global,
            Buffer::Variable(variable) => self.spaces[&variable],
        }
    }

    /// The accesses that `op` may perform, excluding those of the ops in its regions.
    pub fn list_accesses(&self, op: &Op) -> SmallVec<[Access; 2]> {
        use OpKind::*;
        // Each entry is a memref, whether it is read, and whether it is written.
        let operands: &[(Value, bool, bool)] = match (op.kind, MemRefEffectOp::try_new(op)) {
            (MemRefCopy, _) => &[(CopyOp::new(op).source(), true, false), (CopyOp::new(op).target(), false, true)],
            (Reshape, _) => &[(ReshapeOp::new(op).shape(), true, false)],
            (_, Some(access)) => &[(access.memref(), is_atomic(op) || !access.is_write(), access.is_write())],
            _ => &[],
        };
        let mut accesses = SmallVec::new();
        for &(memref, is_read, is_write) in operands {
            let buffers = self.points_to.get(&memref).into_iter().flatten();
            accesses.extend(buffers.map(|&buffer| Access { buffer, is_read, is_write }));
        }
        accesses
    }
}
