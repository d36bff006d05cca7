//! Verifies that a module is well formed, so that later code can index and unwrap without checks.

mod body;
mod control;
mod gpu;
mod matrix;
mod memref;
mod pass_through;
mod scalar;
mod support;
mod table;
mod vector;

pub use body::verify_body;
use petgraph::algo::dominators;
use rayon::prelude::*;
pub use support::check_supported;

use super::dlti::Table;
use super::table::{Class, advice};
use super::{Block, Layout, Module, Op, OpKind, Region, Symbol, Symbols, Type, Value, Values, format_mixed};
use crate::diagnostic::{Error, Result, commas, ensure};
use crate::ir::attr;
use crate::ir::views::AttrKey;

pub fn verify(module: &Module) -> Result<()> {
    // The checks of an op inspect other ops, so all ops must match their signatures first.
    module.root.try_walk(&|op| {
        table::check(op, &module.values).map_err(|error| {
            let types = op.operands.iter().chain(&op.results).map(|&value| &module.values[value]);
            attribute_error(op, error.map_message(|message| format!("{message}{}", advice::on_types(types))))
        })
    })?;
    let mut verifier = Verifier {
        values: &module.values,
        symbols: &Symbols::new(&module.root)?,
        parents: Vec::new(),
        symbol: Symbols::ROOT,
        symbols_seen: 0,
        visible_depth: vec![0; module.values.len()],
        isolation_depth: 1,
    };
    verifier.verify_op(&module.root)
}

fn attribute_error(op: &Op, error: Error) -> Error {
    error.map_message(|message| format!("{}: {message}", op.name())).at(op.span)
}

struct Verifier<'m> {
    values: &'m Values,
    symbols: &'m Symbols<'m>,
    parents: Vec<&'m Op>,
    /// The innermost symbol around the current op.
    symbol: Symbol,
    symbols_seen: usize,
    /// For each value that dominates the current op, the depth of isolation at which it was defined.
    visible_depth: Vec<u32>,
    isolation_depth: u32,
}

impl<'m> Verifier<'m> {
    fn verify_op(&mut self, op: &'m Op) -> Result<()> {
        let outer = self.symbol;
        // Only the ops of modules that are themselves symbols are numbered, in this same order.
        if self.is_in_symbol_table() {
            self.symbols_seen += 1;
            self.symbol = Symbol(self.symbols_seen);
        }
        self.check(op).map_err(|error| attribute_error(op, error))?;
        let isolated = u32::from(op.kind.class() == Class::Isolated);
        self.isolation_depth += isolated;
        self.parents.push(op);
        op.regions.iter().try_for_each(|region| self.verify_region(region))?;
        self.parents.pop();
        self.isolation_depth -= isolated;
        self.symbol = outer;
        Ok(())
    }

    fn is_in_symbol_table(&self) -> bool {
        self.parents.last().is_some_and(|parent| {
            matches!(parent.kind, OpKind::Module | OpKind::GpuModule)
                && std::ptr::eq(*parent, self.symbols.op(self.symbol))
        })
    }

    /// Verifies consecutive symbols of a module on this thread, and returns the updated `symbols_seen`.
    fn verify_chunk(&self, ops: &'m [Op]) -> Result<usize> {
        let is_next = |seen: &usize| std::ptr::eq(self.symbols.op(Symbol(seen + 1)), &ops[0]);
        let symbols_seen = (self.symbols_seen..).find(is_next).expect("each op of a module is a symbol");
        let mut verifier =
            Self { symbols_seen, parents: self.parents.clone(), visible_depth: vec![0; self.values.len()], ..*self };
        ops.iter().try_for_each(|op| verifier.verify_op(op)).map(|()| verifier.symbols_seen)
    }

    fn check(&self, op: &Op) -> Result<()> {
        // In a graph region, an op may precede the definitions of its operands.
        let is_in_graph_region = self.parents.last().is_some_and(|parent| parent.kind == OpKind::Module)
            || self.parents.iter().any(|parent| parent.kind == OpKind::Unknown);
        for (index, operand) in op.operands.iter().enumerate() {
            ensure!(
                is_in_graph_region || self.visible_depth[operand.index()] == self.isolation_depth,
                "operand {index} is not defined on every path that leads here"
            );
        }
        if op.has(attr::DATA_LAYOUT) {
            Layout::of(self.parents.iter().copied().chain([op]))?;
        }
        for (name, attr) in op.attrs.0.iter().filter(|(name, _)| name.starts_with("dlti.")) {
            ensure!(
                Table::ALL.iter().any(|table| table.name() == name && table.entries(attr).is_some()),
                "'{name}' must be a table of the dlti dialect that has this name, not {attr}"
            );
        }
        match op.kind.dialect() {
            _ if pass_through::find_pass_through_type(op, self.values).is_some() => Ok(()),
            "arith" | "math" | "index" | "complex" => scalar::check(self, op),
            "memref" => memref::check(self, op),
            "vector" => vector::check(self, op),
            "gpu" if !matches!(op.kind, OpKind::GpuFunc | OpKind::GpuReturn | OpKind::GpuTerminator) => {
                gpu::check(self, op)
            }
            _ => control::check(self, op),
        }
    }

    /// Visits the blocks down the dominator tree, so that only the dominating values are visible.
    fn verify_region(&mut self, region: &'m Region) -> Result<()> {
        if let [only] = &region.blocks[..] {
            self.verify_block(region, only)?;
            self.set_visibility(only, 0);
        }
        if region.blocks.len() < 2 {
            return Ok(());
        }
        let graph = region.graph();
        let dominators = dominators::simple_fast(&graph, 0.into());
        let (mut children, mut unreachable) = (vec![Vec::new(); region.blocks.len()], Vec::new());
        for block in graph.node_indices().skip(1) {
            dominators
                .immediate_dominator(block)
                .map_or(&mut unreachable, |parent| &mut children[parent.index()])
                .push(block.index());
        }
        let mut stack = vec![(0, true)];
        while let Some((index, is_entering)) = stack.pop() {
            if is_entering {
                self.verify_block(region, &region.blocks[index])?;
                stack.push((index, false));
                stack.extend(children[index].iter().rev().map(|&child| (child, true)));
            } else {
                self.set_visibility(&region.blocks[index], 0);
            }
        }
        region.blocks.iter().for_each(|block| self.set_visibility(block, self.isolation_depth));
        unreachable.into_iter().try_for_each(|index| self.verify_block(region, &region.blocks[index]))?;
        region.blocks.iter().for_each(|block| self.set_visibility(block, 0));
        Ok(())
    }

    fn verify_block(&mut self, region: &Region, block: &'m Block) -> Result<()> {
        if let Some(chunks) = block.split_for_threads().filter(|_| self.is_in_symbol_table()) {
            let results: Vec<_> = chunks.map(|ops| self.verify_chunk(ops)).collect();
            return results.into_iter().try_for_each(|seen| seen.map(|seen| self.symbols_seen = seen));
        }
        block.args.iter().for_each(|arg| self.visible_depth[arg.index()] = self.isolation_depth);
        for op in &block.ops {
            self.verify_op(op)?;
            self.verify_successors(region, op).map_err(|error| attribute_error(op, error))?;
            op.results.iter().for_each(|result| self.visible_depth[result.index()] = self.isolation_depth);
        }
        Ok(())
    }

    fn verify_successors(&self, region: &Region, op: &Op) -> Result<()> {
        if op.successors.is_empty() || op.kind == OpKind::Unknown {
            return Ok(());
        }
        op.list_branches().into_iter().try_for_each(|(to, arguments)| {
            ensure!(to != 0, "a region's first block cannot be branched to");
            self.check_types("the values passed to the block", arguments, &self.values.types(&region.blocks[to].args))
        })
    }

    fn set_visibility(&mut self, block: &Block, depth: u32) {
        for value in block.args.iter().chain(block.ops.iter().flat_map(|op| &op.results)) {
            self.visible_depth[value.index()] = depth;
        }
    }

    fn ty(&self, value: Value) -> &'m Type {
        &self.values[value]
    }

    fn check_types(&self, description: &str, values: &[Value], types: &[Type]) -> Result<()> {
        let found = values.iter().map(|&value| &self.values[value]);
        ensure!(found.clone().eq(types), "{description} must have types ({}), not ({})", commas(types), commas(found));
        Ok(())
    }

    /// The op that the symbol attribute `key` refers to. It must be of one of `kinds`.
    fn resolve(&self, op: &Op, key: AttrKey<attr::SymbolPath>, kinds: &[OpKind]) -> Result<&'m Op> {
        let found = self.symbols.resolve(self.symbol, op.require(key)).map(|symbol| self.symbols.op(symbol));
        found
            .filter(|found| kinds.contains(&found.kind))
            .ok_or_else(|| Error::new(format!("{} is not the name of a {}", op.attr(key), kinds[0].name())))
    }
}

/// Checks that the list `key` has one of `operands` for each of its dynamic entries, and returns its length.
fn check_mixed_list(op: &Op, operands: &[Value], key: AttrKey<attr::I64List>) -> Result<usize> {
    let list = op.require(key);
    let (dynamic_count, operand_count) =
        (list.iter().filter(|&&entry| entry == super::DYNAMIC).count(), operands.len());
    ensure!(
        dynamic_count == operand_count,
        "'{}' has {dynamic_count} dynamic entries for {operand_count} operands",
        key.name()
    );
    Ok(list.len())
}

/// Formats the attributes of `op` as a suffix for an error message.
fn describe_attributes(op: &Op) -> String {
    let describe = |name: &str| {
        let attr = op.attrs.get(name)?;
        Some(format!("{name} = {}", attr.as_ints().map_or_else(|| attr.to_string(), |list| format_mixed(&list))))
    };
    let entries: Vec<_> = op.kind.signature().attrs.iter().filter_map(|rule| describe(rule.name)).collect();
    if entries.is_empty() { String::new() } else { format!(" with {}", commas(entries)) }
}
