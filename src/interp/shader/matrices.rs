//! Executes the ops on cooperative matrices.
//!
//! A matrix belongs to a hardware subgroup. The slot of each lane contains a handle to it, which is 0 for a matrix of
//! zeros.

use rustc_hash::FxHashMap;

use crate::diagnostic::{Result, ensure};
use crate::interp::code::get_function;
use crate::ir::eval::{Format, decode};
use crate::ir::keywords::MatrixOp;
use crate::ir::views::{AccessOp, MatrixAccessOp, MmaComputeOp};
use crate::ir::{Body, Op, OpKind, Type, Value, attr};
use crate::passes::matrices::get_strides;
use crate::shader::buffer_of;

/// Vulkan requires this alignment, in bytes, of each row or column in memory.
const LINE_ALIGNMENT: usize = 16;
const MAX_ELEMENT_COUNT: usize = 16 * 16;

/// The bits of each element, by rows.
type Elements = [u32; MAX_ELEMENT_COUNT];

/// What the matrix ops of a shader refer to.
#[derive(Default)]
pub struct MatrixCode {
    /// The type of each value that is a matrix.
    types: FxHashMap<Value, Type>,
    /// The array that each buffer operand names.
    arrays: FxHashMap<Value, Array>,
}

#[derive(Clone, Copy)]
pub struct Array {
    pub buffer_number: usize,
    /// The size of the cells that an index counts.
    pub cell_bytes: usize,
}

/// The matrices of one hardware subgroup, by handle.
#[derive(Clone)]
pub struct MatrixRegisters(Vec<Elements>);

impl Default for MatrixRegisters {
    fn default() -> Self {
        Self(vec![[0; MAX_ELEMENT_COUNT]])
    }
}

/// Legal IR has elementwise ops only on two matrices of `f32`.
fn combine_elements(kind: MatrixOp, [lhs, rhs]: [&Elements; 2]) -> Elements {
    let (function, format) = (get_function(kind.op().into()), Format::of(&Type::F32, 32).expect("f32 is a scalar"));
    std::array::from_fn(|index| function(lhs[index].into(), rhs[index].into(), 0, format, format) as u32)
}

impl MatrixCode {
    /// `get_array` takes an index into the shader's buffers.
    pub fn new(body: &Body, get_array: impl Fn(usize) -> Array) -> Self {
        let mut code = Self::default();
        body.block.walk(&mut |op| {
            let values = op.results.iter().chain(op.blocks().flat_map(|block| &block.args));
            let matrices = values.filter(|&&value| body.values[value].mma_operand().is_some());
            code.types.extend(matrices.map(|&value| (value, body.values[value].clone())));
            if MatrixAccessOp::matches(op) {
                code.arrays.insert(AccessOp::new(op).buffer(), get_array(buffer_of(&body.values, op)));
            }
        });
        code
    }

    /// Executes `op`, and returns the handle of its result if it has one.
    /// `lanes` has the slots of each active lane.
    pub fn execute(
        &self,
        op: &Op,
        lanes: &[&[u64]],
        subgroup_size: usize,
        registers: &mut MatrixRegisters,
        buffers: &mut [&mut [u8]],
    ) -> Result<Option<u64>> {
        let slots = lanes[0];
        let is_uniform = |operand: &Value| lanes.iter().all(|lane| lane[operand.index()] == slots[operand.index()]);
        ensure!(
            lanes.len() == subgroup_size && op.operands.iter().all(is_uniform),
            Internal: "internal error: the lanes of a hardware subgroup diverge at a cooperative matrix op"
        );
        let get_matrix = |value: Value| &registers.0[slots[value.index()] as usize];
        let result = match MatrixAccessOp::try_new(op) {
            None if op.kind == OpKind::MmaElementwise => {
                combine_elements(op.require(attr::MATRIX_OP), [0, 1].map(|index| get_matrix(op.operands[index])))
            }
            None => self.multiply(MmaComputeOp::new(op), MmaComputeOp::new(op).matrices().map(get_matrix)),
            Some(access) => {
                let Array { buffer_number, cell_bytes } = self.arrays[&AccessOp::new(op).buffer()];
                let start = slots[AccessOp::new(op).index().index()] as usize * cell_bytes;
                let buffer = &mut *buffers[buffer_number];
                let ranges = self.list_byte_ranges(access, start, buffer.len())?;
                if op.kind == OpKind::StoreMatrix {
                    for (range, element) in ranges.zip(get_matrix(access.matrix())) {
                        buffer[range.clone()].copy_from_slice(&element.to_le_bytes()[..range.len()]);
                    }
                    return Ok(None);
                }
                let mut elements = [0; MAX_ELEMENT_COUNT];
                for (range, element) in ranges.zip(&mut elements) {
                    *element = buffer[range].iter().rfold(0, |bits, &byte| bits << 8 | u32::from(byte));
                }
                elements
            }
        };
        Ok(Some(self.allocate(registers, slots, result)))
    }

    /// The bytes of each element, by rows, of a matrix at the byte offset `start`.
    fn list_byte_ranges(
        &self,
        op: MatrixAccessOp,
        start: usize,
        buffer_bytes: usize,
    ) -> Result<impl Iterator<Item = std::ops::Range<usize>> + use<>> {
        let ty = &self.types[&op.matrix()];
        let (side, element_bytes) = (ty.shape()[0] as usize, ty.element().bytes().expect("a float") as usize);
        let [row_stride, column_stride] = get_strides(op).map(|stride| stride as usize * element_bytes);
        let end = start + (side - 1) * (row_stride + column_stride) + element_bytes;
        ensure!(
            end <= buffer_bytes && (start | row_stride.max(column_stride)).is_multiple_of(LINE_ALIGNMENT),
            Internal: "internal error: the shader has an unguarded or unaligned matrix access \
            to bytes {start}..{end} of a buffer of {buffer_bytes} bytes"
        );
        let offsets =
            (0..side * side).map(move |index| start + index / side * row_stride + index % side * column_stride);
        Ok(offsets.map(move |offset| offset..offset + element_bytes))
    }

    /// Sums in `f32`, in ascending order of `k`.
    fn multiply(&self, op: MmaComputeOp, [a, b, c]: [&Elements; 3]) -> Elements {
        let factor_type = &self.types[&op.a()];
        let (side, float) = (factor_type.shape()[0] as usize, factor_type.element().as_float().expect("a float"));
        let [a, b] = [a, b].map(|factor| factor.map(|bits| decode(bits.into(), float) as f32));
        let mut sums = *c;
        for (index, sum) in sums[..side * side].iter_mut().enumerate() {
            let (row, column) = (index / side, index % side);
            let add_product = |sum, k: usize| a[row * side + k].mul_add(b[k * side + column], sum);
            *sum = (0..side).fold(f32::from_bits(*sum), add_product).to_bits();
        }
        sums
    }

    /// Stores `elements` under a handle that none of `slots` contains.
    fn allocate(&self, MatrixRegisters(matrices): &mut MatrixRegisters, slots: &[u64], elements: Elements) -> u64 {
        let mut is_live = vec![false; matrices.len()];
        for value in self.types.keys() {
            // A slot that has not been written yet may contain a handle of another subgroup.
            if let Some(is_live) = is_live.get_mut(slots[value.index()] as usize) {
                *is_live = true;
            }
        }
        let handle = (1..matrices.len()).find(|&handle| !is_live[handle]).unwrap_or(matrices.len());
        matrices.resize(matrices.len().max(handle + 1), elements);
        matrices[handle] = elements;
        handle as u64
    }
}
