//! Expresses the low 32 bits of an integer as a constant plus a sum of multiples of other values.

use std::cell::RefCell;

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use crate::ir::table::Class;
use crate::ir::{Body, Op, OpKind, Value};

/// A value that is defined deeper in an expression, or that has more terms, is a term itself.
const MAX_DEPTH: u32 = 32;
const MAX_TERMS: usize = 8;

/// Values of 32 or 64 bits with their nonzero coefficients, sorted by value.
pub type Terms = SmallVec<[(Value, i32); 4]>;

/// The sum of `terms` and `constant`, modulo 2³².
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LinearForm {
    pub terms: Terms,
    pub constant: i32,
}

impl LinearForm {
    /// Returns `self + other * factor`.
    fn add_scaled(mut self, other: &Self, factor: i32) -> Self {
        for &(value, coefficient) in &other.terms {
            let addend = coefficient.wrapping_mul(factor);
            match self.terms.binary_search_by_key(&value, |&(value, _)| value) {
                Ok(index) => self.terms[index].1 = self.terms[index].1.wrapping_add(addend),
                Err(index) => self.terms.insert(index, (value, addend)),
            }
        }
        self.terms.retain(|(_, coefficient)| *coefficient != 0);
        self.constant = self.constant.wrapping_add(other.constant.wrapping_mul(factor));
        self
    }
}

/// For each value, the elementwise op that defines it.
pub fn find_definitions(body: &Body) -> Vec<Option<&Op>> {
    let mut definitions = vec![None; body.values.len()];
    body.block.walk(&mut |op| {
        if let (Class::Elementwise, &[result]) = (op.kind.class(), &op.results[..]) {
            definitions[result.index()] = Some(op);
        }
    });
    definitions
}

/// Computes the linear forms of a body's values on demand.
pub struct LinearForms<'a> {
    body: &'a Body,
    definitions: Vec<Option<&'a Op>>,
    cache: RefCell<FxHashMap<Value, LinearForm>>,
}

impl<'a> LinearForms<'a> {
    pub fn new(body: &'a Body) -> Self {
        Self { body, definitions: find_definitions(body), cache: RefCell::default() }
    }

    /// `value` has at least 32 bits.
    pub fn of(&self, value: Value) -> LinearForm {
        self.compute_form(value, 0)
    }

    fn compute_form(&self, value: Value, depth: u32) -> LinearForm {
        if let Some(bits) = self.body.values.constant(value) {
            return LinearForm { terms: Terms::new(), constant: bits as i32 };
        }
        if let Some(form) = self.cache.borrow().get(&value) {
            return form.clone();
        }
        let definition = self.definitions[value.index()].filter(|_| depth < MAX_DEPTH);
        let expanded = definition.and_then(|op| self.expand_op(op, depth + 1));
        let form = expanded
            .filter(|form| form.terms.len() <= MAX_TERMS)
            .unwrap_or_else(|| LinearForm { terms: smallvec![(value, 1)], constant: 0 });
        self.cache.borrow_mut().insert(value, form.clone());
        form
    }

    fn expand_op(&self, op: &Op, depth: u32) -> Option<LinearForm> {
        let get_form = |index: usize| self.compute_form(op.operands[index], depth);
        let scale_lhs = |factor: u64| LinearForm::default().add_scaled(&get_form(0), factor as i32);
        let get_constant_rhs = || self.body.values.constant(op.operands[1]);
        match op.kind {
            OpKind::AddI => Some(get_form(0).add_scaled(&get_form(1), 1)),
            OpKind::SubI => Some(get_form(0).add_scaled(&get_form(1), -1)),
            OpKind::MulI => get_constant_rhs().map(scale_lhs),
            OpKind::ShlI => get_constant_rhs().filter(|&amount| amount < 32).map(|amount| scale_lhs(1 << amount)),
            OpKind::ExtSI | OpKind::ExtUI | OpKind::TruncI if self.body.values[op.operands[0]].bits() >= Some(32) => {
                Some(get_form(0))
            }
            _ => None,
        }
    }
}
