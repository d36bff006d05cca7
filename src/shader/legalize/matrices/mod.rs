//! Lowers subgroup matrices to the hardware's cooperative matrices if they fit, and otherwise to fragments.
//!
//! A matrix that the hardware supports becomes square *tiles*. For an op that the hardware lacks, they are converted
//! to fragments, and back, through a staging buffer in workgroup memory.

mod hardware;
mod staging;
mod tiling;

use rustc_hash::FxHashSet;
use smallvec::smallvec;
use staging::Staging;
use tiling::{Tiling, find_direct_accesses};

use crate::diagnostic::Result;
use crate::ir::keywords::MatrixOp;
use crate::ir::table::signature::Types;
use crate::ir::views::{MatrixAccessOp, MmaComputeOp, MmaConstantOp};
use crate::ir::{Body, MmaOperand, Op, OpKind, Type, Value, ValueRef, ValueRefs, attr};
use crate::passes::address::Address;
use crate::passes::matrices::{Fragments, convert_fragment, get_strides, has_matrices};
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::{Builtin, Context, opaque_zero};

struct LowerToFragments(Fragments);

struct LowerToTiles<'a> {
    fragments: &'a Fragments,
    tiling: Tiling,
    staging: Staging<'a>,
    direct_accesses: FxHashSet<*const Op>,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    if !has_matrices(&body) {
        return Ok(body);
    }
    match lower_to_tiles(&body, context)? {
        Some(lowered) => Ok(lowered),
        None => rewriter::run(&LowerToFragments(create_fragments(&body, context)), &body),
    }
}

/// Returns `None` if no product can use tiles, or if the staging buffers do not fit in workgroup memory.
fn lower_to_tiles(body: &Body, context: &Context) -> Result<Option<Body>> {
    let Some(tiling) = Tiling::choose(body, context) else { return Ok(None) };
    let (buffer_count, spare_bytes) = (context.buffers.borrow().len(), context.spare_workgroup_bytes());
    let fragments = &create_fragments(body, context);
    let pass = LowerToTiles {
        fragments,
        tiling,
        staging: Staging::new(context, fragments, tiling),
        direct_accesses: find_direct_accesses(body, context),
    };
    let lowered = rewriter::run(&pass, body)?;
    if pass.staging.count_bytes() > spare_bytes {
        context.buffers.borrow_mut().truncate(buffer_count);
        return Ok(None);
    }
    Ok(Some(lowered))
}

fn create_fragments(body: &Body, context: &Context) -> Fragments {
    let orders_rows = context.target.cost_model().prefers_serial_matrix_rows && context.layout.hardware_lanes.is_some();
    Fragments::new(body, context.key.launch_config.subgroup_size, orders_rows.then_some(add_dependency))
}

/// Returns `value`, in a form that the driver must compute after `dependency`.
fn add_dependency<'b>(value: ValueRef<'b>, dependency: ValueRef<'b>) -> ValueRef<'b> {
    let bits = value.to_bits();
    (bits + (dependency & opaque_zero(value.b)).zext(&bits.ty())).bitcast(&value.ty())
}

impl Pass for LowerToFragments {
    fn convert_type(&self, ty: &Type) -> Types {
        self.0.convert_type(ty)
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        self.0.lower_op(r, op, &|| Builtin::LocalIndex.read(r.b), &|matrix| r.lookup(matrix))
    }
}

impl LowerToTiles<'_> {
    fn lower_direct_access<'b>(&self, r: &Rewriter<'b>, op: MatrixAccessOp) -> ValueRefs<'b> {
        let (start, matrix_type, hardware) = (Address::of(r, &op), &r.old[op.matrix()], self.tiling.hardware);
        let [row_stride, column_stride] = get_strides(op);
        let addresses = (self.tiling.list_origins(matrix_type))
            .map(|[row, column]| Address { index: start.index + (row * row_stride + column * column_stride), ..start });
        if op.kind == OpKind::LoadMatrix {
            let tile_type = self.tiling.get_tile_type(matrix_type);
            return addresses.flat_map(|address| hardware.load(address, &tile_type, &op.attrs)).collect();
        }
        for (address, tile) in addresses.zip(r.lookup(op.matrix()).chunks(hardware.count_subgroups())) {
            hardware.store(address, tile, &op.attrs);
        }
        ValueRefs::new()
    }

    /// All tiles of a constant matrix are equal, so at most one is staged.
    fn lower_constant<'b>(&self, r: &Rewriter<'b>, op: MmaConstantOp) -> ValueRefs<'b> {
        let (value, matrix_type) = (r.lookup_single(op.value()), &r.old[op.matrix()]);
        let tile = if value.ty() == Type::F32 && value.as_constant() == Some(0) {
            self.tiling.hardware.create_zeros(r.b, self.tiling.get_tile_type(matrix_type))
        } else {
            let fragment = vec![value; self.fragments.get_grid(matrix_type).fragment_len()];
            self.staging.convert_to_tile(&fragment, matrix_type, [0, 0])
        };
        tile.repeat(self.tiling.list_origins(matrix_type).count()).into()
    }

    /// An `f16` accumulator is extended to `f32` for the product, so that it is rounded only once.
    fn lower_product<'b>(&self, r: &Rewriter<'b>, op: MmaComputeOp) -> ValueRefs<'b> {
        let [a, b, c] = op.matrices().map(|matrix| r.lookup(matrix));
        let result_type = &r.old[op.result()];
        let column_count = (result_type.shape()[1] / self.tiling.side) as usize;
        let sum_type = Type::matrix([result_type.shape()[0], result_type.shape()[1]], Type::F32, MmaOperand::C);
        if *result_type == sum_type {
            return self.multiply_tiles(&a, &b, c, column_count);
        }
        let sums = self.staging.convert_to_tiles(&convert_fragment(&c, result_type, &Type::F32), &sum_type);
        let sums = self.multiply_tiles(&a, &b, sums, column_count);
        convert_fragment(&self.staging.convert_to_fragment(&sums, &sum_type), &sum_type, result_type.element())
    }

    /// Adds `a * b` to `sums`, which has `column_count` tiles in a row.
    fn multiply_tiles<'b>(
        &self,
        a: &[ValueRef<'b>],
        b: &[ValueRef<'b>],
        mut sums: ValueRefs<'b>,
        column_count: usize,
    ) -> ValueRefs<'b> {
        let hardware = self.tiling.hardware;
        let [a_tiles, b_tiles] = [a, b].map(|tiles| tiles.chunks(hardware.count_subgroups()).collect::<Vec<_>>());
        let depth = b_tiles.len() / column_count;
        // With the depth outermost, consecutive products do not wait for each other.
        for k in 0..depth {
            for (index, sum) in sums.chunks_mut(hardware.count_subgroups()).enumerate() {
                let (row, column) = (index / column_count, index % column_count);
                let new_sum = hardware.multiply([a_tiles[row * depth + k], b_tiles[k * column_count + column], sum]);
                sum.copy_from_slice(&new_sum);
            }
        }
        sums
    }

    fn lower_elementwise<'b>(&self, r: &Rewriter<'b>, op: &Op, kind: MatrixOp) -> ValueRefs<'b> {
        let ([lhs, rhs], hardware) = ([0, 1].map(|index| r.lookup(op.operands[index])), self.tiling.hardware);
        let pairs = lhs.chunks(hardware.count_subgroups()).zip(rhs.chunks(hardware.count_subgroups()));
        pairs.flat_map(|(lhs, rhs)| hardware.combine_elements(kind, [lhs, rhs])).collect()
    }

    fn lower_on_fragments<'b>(&self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let get_fragment = |matrix: Value| {
            let (parts, ty) = (r.lookup(matrix), &r.old[matrix]);
            if self.tiling.is_tiled(ty) { self.staging.convert_to_fragment(&parts, ty) } else { parts }
        };
        let results = self.fragments.lower_op(r, op, &|| Builtin::LocalIndex.read(r.b), &get_fragment)?;
        Some(match op.results.first().map(|&result| &r.old[result]) {
            Some(ty) if self.tiling.is_tiled(ty) => self.staging.convert_to_tiles(&results, ty),
            _ => results,
        })
    }
}

impl Pass for LowerToTiles<'_> {
    fn convert_type(&self, ty: &Type) -> Types {
        if !self.tiling.is_tiled(ty) {
            return self.fragments.convert_type(ty);
        }
        let count = self.tiling.list_origins(ty).count() * self.tiling.hardware.count_subgroups();
        smallvec![self.tiling.get_tile_type(ty); count]
    }

    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        if let Some(access) = MatrixAccessOp::try_new(op)
            && self.direct_accesses.contains(&std::ptr::from_ref(op))
            && self.tiling.is_tiled(&r.old[access.matrix()])
        {
            return Some(self.lower_direct_access(r, access));
        }
        if let Some(product) = MmaComputeOp::try_new(op)
            && self.tiling.can_multiply(product.matrices().map(|matrix| &r.old[matrix]))
        {
            return Some(self.lower_product(r, product));
        }
        if let Some(constant) = MmaConstantOp::try_new(op)
            && self.tiling.is_tiled(&r.old[constant.matrix()])
        {
            return Some(self.lower_constant(r, constant));
        }
        if op.kind == OpKind::MmaElementwise
            && let kind = op.require(attr::MATRIX_OP)
            && self.tiling.can_combine_elements(kind, &r.old[op.result()])
        {
            return Some(self.lower_elementwise(r, op, kind));
        }
        self.lower_on_fragments(r, op)
    }
}
