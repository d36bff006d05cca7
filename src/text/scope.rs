//! The names of values and blocks, which may be used before they are defined.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::diagnostic::{Result, Span};
use crate::ir::{Type, Value, Values};

/// `%name`, or `%name#2`.
pub type Name<'s> = (&'s str, usize);

/// An occurrence of a value's name in the text.
#[derive(Clone, Copy)]
pub struct Use<'s> {
    pub name: Name<'s>,
    pub span: Span,
}

/// The values that one isolated op can name.
#[derive(Default)]
pub struct Scope<'s> {
    defined: IndexMap<Name<'s>, Value, FxBuildHasher>,
    forward_references: FxHashMap<Name<'s>, (Value, Span)>,
}

fn format_name((name, number): Name) -> String {
    if number == 0 { name.into() } else { format!("{name}#{number}") }
}

impl<'s> Scope<'s> {
    /// A scope with capacity for the names of a short function.
    pub fn of_function() -> Self {
        Self {
            defined: IndexMap::with_capacity_and_hasher(48, FxBuildHasher),
            forward_references: FxHashMap::default(),
        }
    }

    pub fn resolve(&mut self, values: &mut Values, used: Use<'s>, ty: &Type) -> Result<Value> {
        let value = match self.defined.get(&used.name) {
            Some(&value) => value,
            None => self.forward_references.entry(used.name).or_insert_with(|| (values.add(ty.clone()), used.span)).0,
        };
        if values[value] == *ty { Ok(value) } else { Err(make_mismatch_error(used, &values[value], ty)) }
    }

    pub fn define(&mut self, values: &mut Values, definition: Use<'s>, ty: Type) -> Result<Value> {
        let forward_reference =
            if self.forward_references.is_empty() { None } else { self.forward_references.remove(&definition.name) };
        let value = match forward_reference {
            Some((value, span)) if values[value] != ty => {
                return Err(make_mismatch_error(Use { span, ..definition }, &ty, &values[value]));
            }
            Some((value, _)) => value,
            None => values.add(ty),
        };
        match self.defined.insert(definition.name, value) {
            None => Ok(value),
            Some(_) => Err(definition.span.error(format!("{} is defined twice", definition.name.0))),
        }
    }

    pub fn mark(&self) -> usize {
        self.defined.len()
    }

    /// Removes the names defined since `mark`.
    pub fn release(&mut self, mark: usize) {
        while self.defined.len() > mark {
            self.defined.pop();
        }
    }

    pub fn close(self) -> Result<()> {
        let first = self.forward_references.into_iter().min_by_key(|(_, (_, span))| span.start);
        first.map_or(Ok(()), |(name, (_, span))| Err(span.error(format!("{} is not defined here", format_name(name)))))
    }
}

fn make_mismatch_error(used: Use, actual: &Type, expected: &Type) -> crate::diagnostic::Error {
    used.span.error(format!("{} has type {actual}, but is used as {expected}", format_name(used.name)))
}

/// The block labels of one region, numbered as they are first seen.
#[derive(Default)]
pub struct Labels<'s>(IndexMap<&'s str, (Span, Option<usize>), FxBuildHasher>);

impl<'s> Labels<'s> {
    pub fn intern(&mut self, label: &'s str, span: Span) -> usize {
        let entry = self.0.entry(label);
        let number = entry.index();
        entry.or_insert((span, None));
        number
    }

    pub fn define(&mut self, label: &'s str, span: Span, position: usize) -> Result<()> {
        let number = self.intern(label, span);
        self.0[number].1.replace(position).map_or(Ok(()), |_| Err(span.error(format!("{label} is defined twice"))))
    }

    /// Maps each label number to the index of its block.
    pub fn positions(self) -> Result<Vec<usize>> {
        self.0
            .into_iter()
            .map(|(label, (span, position))| {
                position.ok_or_else(|| span.error(format!("{label} is not a block of this region")))
            })
            .collect()
    }
}
