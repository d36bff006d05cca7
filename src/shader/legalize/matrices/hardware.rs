//! Emits the hardware's ops on tiles.
//!
//! A cooperative matrix belongs to a whole hardware subgroup. If that may contain several of the kernel's subgroups, as
//! with 32 lanes on AMD's 64, it holds a tile for each of them and executes each op once for each. The ops for a
//! subgroup that may be absent are under a test of the hardware's size, which the driver folds.

use smallvec::smallvec;

use crate::ir::keywords::MatrixOp;
use crate::ir::{Attrs, Builder, OpKind, Type, ValueRef, ValueRefs, attr};
use crate::passes::address::Address;
use crate::shader::words::by_words;
use crate::shader::{Builtin, Context};

/// Vulkan requires each row or column of a tile in memory to start at a multiple of this many bytes.
pub const ALIGNMENT: u32 = 16;

/// One cooperative matrix for each of the kernel's subgroups in the hardware subgroup.
pub type Tile<'b> = ValueRefs<'b>;

#[derive(Clone, Copy)]
pub struct HardwareSubgroup {
    /// The number of invocations that run one of the kernel's subgroups.
    lanes: u32,
    smallest_size: u32,
    largest_size: u32,
}

impl HardwareSubgroup {
    /// Returns `None` if the workgroup's layout rules out cooperative matrices.
    pub fn new(context: &Context) -> Option<Self> {
        let lanes = context.layout.hardware_lanes?;
        let (smallest_size, largest_size) = context.target.planned_subgroup_sizes()?;
        let is_usable = context.target.allows_matrices_for(context.key.launch_config.subgroup_size)
            && context.layout.invocations.is_multiple_of(largest_size);
        is_usable.then_some(Self { lanes, smallest_size, largest_size })
    }

    /// The largest number of the kernel's subgroups that it contains.
    pub fn count_subgroups(self) -> usize {
        (self.largest_size / self.lanes) as usize
    }

    pub fn load<'b>(self, address: Address<'b>, tile_type: &Type, attrs: &Attrs) -> Tile<'b> {
        let (b, types) = (address.index.b, std::slice::from_ref(tile_type));
        self.emit_for_each_subgroup(b, types, |subgroup| {
            b.emit(OpKind::LoadMatrix, &self.broadcast_address(address, subgroup).operands(), types, attrs.clone())
        })
    }

    pub fn store<'b>(self, address: Address<'b>, tile: &[ValueRef<'b>], attrs: &Attrs) {
        let b = address.index.b;
        self.emit_for_each_subgroup(b, &[], |subgroup| {
            let operands = [&self.broadcast_address(address, subgroup).operands()[..], &[tile[subgroup]]].concat();
            b.emit(OpKind::StoreMatrix, &operands, &[], attrs.clone())
        });
    }

    /// Returns `a * b + c`.
    pub fn multiply<'b>(self, tiles: [&[ValueRef<'b>]; 3]) -> Tile<'b> {
        let (b, types) = (tiles[2][0].b, [tiles[2][0].ty()]);
        self.emit_for_each_subgroup(b, &types, |subgroup| {
            b.emit(OpKind::MmaCompute, &tiles.map(|tile| tile[subgroup]), &types, [])
        })
    }

    pub fn combine_elements<'b>(self, kind: MatrixOp, tiles: [&[ValueRef<'b>]; 2]) -> Tile<'b> {
        let (b, types) = (tiles[0][0].b, [tiles[0][0].ty()]);
        self.emit_for_each_subgroup(b, &types, |subgroup| {
            b.emit(OpKind::MmaElementwise, &tiles.map(|tile| tile[subgroup]), &types, [attr::MATRIX_OP.with(kind)])
        })
    }

    /// The type must have `f32` elements.
    pub fn create_zeros<'b>(self, b: &'b Builder, tile_type: Type) -> Tile<'b> {
        let zeros = b.emit(OpKind::MmaConstant, &[b.number(&Type::F32, 0)], &[tile_type], [])[0];
        smallvec![zeros; self.count_subgroups()]
    }

    fn emit_for_each_subgroup<'b>(
        self,
        b: &'b Builder,
        result_types: &[Type],
        emit_op: impl Fn(usize) -> ValueRefs<'b>,
    ) -> ValueRefs<'b> {
        let emit_if_present = |subgroup: usize| {
            let first_lane = subgroup as u32 * self.lanes;
            if first_lane < self.smallest_size {
                return emit_op(subgroup);
            }
            let is_present = Builtin::HardwareSubgroupSize.read(b).cmp_ugt(i64::from(first_lane));
            b.only_if(is_present, result_types, || emit_op(subgroup))
        };
        (0..self.count_subgroups()).flat_map(emit_if_present).collect()
    }

    /// The value that `address` has in the lanes of `subgroup`.
    fn broadcast_address(self, address: Address<'_>, subgroup: usize) -> Address<'_> {
        if self.count_subgroups() == 1 {
            return address;
        }
        let lane = address.index.b.i32(subgroup as i64 * i64::from(self.lanes));
        let [base, index, in_bounds] =
            [address.base, address.index, address.in_bounds].map(|value| read_lane(value, lane));
        // Later passes must still see that the base is aligned.
        Address { base: base & -i64::from(ALIGNMENT), index, in_bounds, ..address }
    }
}

fn read_lane<'b>(value: ValueRef<'b>, lane: ValueRef<'b>) -> ValueRef<'b> {
    if value.as_constant().is_some() {
        return value;
    }
    // Accesses whose indices differ by a constant can then share a shuffle.
    if let Some((variable, constant)) = value.as_offset() {
        return read_lane(variable, lane) + constant;
    }
    by_words(value, |word| word.b.emit(OpKind::HardwareShuffle, &[word, lane], &[Type::I32], [])[0])
}
