//! The symbol table: looks up functions, globals and modules by name.

use rustc_hash::FxHashMap;

use super::{Op, OpKind, SymbolName, attr};
use crate::diagnostic::Result;

/// The index of a function, global or module in [`Symbols`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Symbol(pub usize);

/// Every op that is directly in a module, with that module.
pub struct Symbols<'m> {
    entries: Vec<(&'m Op, Option<Symbol>)>,
    by_name: FxHashMap<(Symbol, &'m str), Symbol>,
}

impl<'m> Symbols<'m> {
    pub const ROOT: Symbol = Symbol(0);

    pub fn new(root: &'m Op) -> Result<Self> {
        let mut symbols = Self { entries: vec![(root, None)], by_name: FxHashMap::default() };
        symbols.collect(Self::ROOT)?;
        Ok(symbols)
    }

    fn collect(&mut self, table: Symbol) -> Result<()> {
        for op in self.op(table).blocks().flat_map(|block| &block.ops) {
            let (symbol, name) = (Symbol(self.entries.len()), op.get(attr::SYM_NAME).unwrap_or_default());
            self.entries.push((op, Some(table)));
            if !name.is_empty() && self.by_name.insert((table, name), symbol).is_some() {
                return Err(op.span.error(format!("@{} is defined twice", SymbolName(name))));
            }
            if matches!(op.kind, OpKind::Module | OpKind::GpuModule) {
                self.collect(symbol)?;
            }
        }
        Ok(())
    }

    pub fn op(&self, symbol: Symbol) -> &'m Op {
        self.entries[symbol.0].0
    }

    pub fn parent(&self, symbol: Symbol) -> Option<Symbol> {
        self.entries[symbol.0].1
    }

    /// `symbol`, then its enclosing modules, innermost first.
    pub fn ancestry(&self, symbol: Symbol) -> impl Iterator<Item = Symbol> {
        std::iter::successors(Some(symbol), |&inner| self.parent(inner))
    }

    /// All symbols in source order.
    pub fn all(&self) -> impl Iterator<Item = (Symbol, &'m Op)> {
        self.entries.iter().enumerate().map(|(index, (op, _))| (Symbol(index), *op))
    }

    /// The `gpu.binary` and the name of the kernel in it, if a launch inside `user` names one.
    pub fn binary_kernel<'a>(&self, user: Symbol, launch: &'a Op) -> Option<(Symbol, &'a str)> {
        let (name, path) = launch.get(attr::KERNEL)?.split_last().filter(|_| launch.kind == OpKind::LaunchFunc)?;
        Some((self.resolve(user, path).filter(|&binary| self.op(binary).kind == OpKind::GpuBinary)?, name))
    }

    /// The symbol that `path` refers to from an op inside `user`.
    pub fn resolve(&self, user: Symbol, path: &[String]) -> Option<Symbol> {
        path.iter().try_fold(self.parent(user)?, |table, name| self.by_name.get(&(table, name.as_str())).copied())
    }
}
