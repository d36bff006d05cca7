//! Decodes the operands of a sparse op from the 64-bit words of host code.

use super::array::Array;
use super::element::Element;
use crate::abi::MemRefArgument;
use crate::api::{Device, View, compute_dense_strides, count_elements};
use crate::diagnostic::{ErrorKind, Result, ensure};
use crate::ir::{Attr, Layout, Op, Type, attr};
use crate::passes::Field;

/// Returns the operands in order, without async tokens.
pub struct Operands<'a> {
    op: &'a Op,
    types: &'a [Attr],
    words: &'a [u64],
    layout: &'a Layout,
    device: &'a Device,
}

/// A memref of host code, with its original shape.
#[derive(Clone)]
pub struct Memref {
    pub element: Element,
    view: View,
}

fn element(ty: &Type, layout: &Layout) -> Result<Element> {
    let stored = if *ty == Type::Index { layout.stored_type(ty) } else { ty.clone() };
    Element::of(&stored)
        .ok_or_else(|| ErrorKind::Unsupported.error(format!("the sparse ops cannot compute with values of type {ty}")))
}

impl<'a> Operands<'a> {
    pub fn new(op: &'a Op, words: &'a [u64], layout: &'a Layout, device: &'a Device) -> Self {
        Self { op, types: op.get(attr::OPERAND_TYPES).unwrap_or_default(), words, layout, device }
    }

    fn next(&mut self) -> (&'a Type, &'a [u64]) {
        let Some(Attr::Type(ty)) = self.types.split_off_first() else { unreachable!("the table gives the operands") };
        let count = ty.as_memref().map_or(1, |memref| Field::all(memref).count());
        (ty, self.words.split_off(..count).expect("a word for each part"))
    }

    pub fn compute_type(&self) -> Result<Element> {
        element(self.op.require(attr::COMPUTE_TYPE), self.layout)
    }

    pub fn remaining(&self) -> usize {
        self.types.len()
    }

    pub fn word(&mut self) -> u64 {
        self.next().1[0]
    }

    pub fn size(&mut self) -> Result<usize> {
        let size = self.word() as i64;
        ensure!(size >= 0, "a size cannot be negative, and this is {size}");
        ensure!(
            size <= i32::MAX.into(),
            Limit: "{size} exceeds the limit of 2^31 - 1 rows, columns or entries of a sparse matrix"
        );
        Ok(size as usize)
    }

    pub fn memref(&mut self) -> Result<Memref> {
        let (ty, parts) = self.next();
        let element = element(ty.element(), self.layout)?;
        let slot = self.layout.stride(ty.element()).map_or(element.bytes(), |bytes| bytes as usize);
        Ok(Memref {
            element,
            view: View::from_memref(self.device, &MemRefArgument::from_words(parts), element.bytes(), slot)?,
        })
    }
}

impl Memref {
    /// Views the first elements as an array of `shape`. `name` identifies them in error messages.
    pub fn shaped<const N: usize>(&self, shape: [usize; N], name: &str) -> Result<Array<N>> {
        let (view, required_length) = (&self.view, count_elements(&shape)?);
        ensure!(
            required_length <= view.len(),
            "the memref of {name} is too short: it has {} elements, not {required_length}",
            view.len()
        );
        if view.shape[..] == shape {
            return Ok(Array::new(self.element, view.clone()));
        }
        let step = if let [step] = view.strides[..] { step } else { 1 };
        ensure!(
            view.shape.len() == 1 || view.is_contiguous(),
            "the memref of {name} has the shape {:?} and not {shape:?}, so it must be contiguous",
            view.shape
        );
        let strides = compute_dense_strides(&shape).iter().map(|stride| stride.saturating_mul(step)).collect();
        Ok(Array::new(self.element, View { shape: shape[..].into(), strides, ..view.clone() }))
    }
}
