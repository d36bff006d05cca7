//! Tests with hand-built legal IR, including IR that the compiler must never produce.

use super::{Dispatch, ShaderCode};
use crate::abi::BufferLocation;
use crate::diagnostic::{ErrorKind, Result};
use crate::ir::keywords::Combiner;
use crate::ir::{Builder, OpKind, Type, ValueRef, attr};
use crate::passes::address::Address;
use crate::passes::threads::barrier;
use crate::shader::{Buffer, BufferOrigin, Builtin};

const INVOCATION_COUNT: u32 = 200;
const GARBAGE: u32 = 0xA5A5_A5A5;
const OUTPUT: usize = 0;
/// A workgroup array of four words.
const SCRATCH: usize = 1;

/// Runs one workgroup, and returns each invocation's result of `build`, whose argument is the local index.
fn run_workgroup(subgroup_size: u32, build: impl for<'b> Fn(ValueRef<'b>) -> ValueRef<'b>) -> Result<Vec<u32>> {
    let b = Builder::new(32);
    let local_index = Builtin::LocalIndex.read(&b);
    Address::in_buffer(OUTPUT, local_index).store(build(local_index));
    let buffers = [BufferLocation::Storage(0), BufferLocation::Workgroup { bytes: 16 }].map(|location| Buffer {
        storage_type: Some(Type::I32),
        ..Buffer::new(location, BufferOrigin::Internal("test"))
    });
    let code = ShaderCode::compile(&b.finish(&[])?, &[], &buffers, INVOCATION_COUNT);
    let mut output = vec![0u32; INVOCATION_COUNT as usize];
    let bindings = vec![bytemuck::cast_slice_mut(&mut output)];
    code.dispatch(Dispatch { parameters: &[], bindings, workgroup_counts: [1; 3], subgroup_size })?;
    Ok(output)
}

fn assert_internal_error(result: Result<Vec<u32>>, expected_message: &str) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Internal);
    assert!(error.message().starts_with("internal error") && error.message().contains(expected_message), "{error}");
}

#[test]
fn a_reduction_combines_the_active_lanes_at_each_subgroup_size() {
    for size in [4, 8, 16, 32, 64, 128] {
        let actual = run_workgroup(size, |index| {
            let b = index.b;
            let reduce =
                || b.emit(OpKind::HardwareReduce, &[index], &[Type::I32], [attr::COMBINER.with(Combiner::Add)]);
            b.if_else((index % 3).cmp_eq(0), reduce, || b.i32(0).into_list())[0]
        });
        let sum_subgroup =
            |index: u32| (0..INVOCATION_COUNT).step_by(3).filter(|other| other / size == index / size).sum();
        let expected: Vec<u32> =
            (0..INVOCATION_COUNT).map(|index| if index % 3 == 0 { sum_subgroup(index) } else { 0 }).collect();
        assert_eq!(actual.unwrap(), expected, "size {size}");
    }
}

#[test]
fn a_shuffle_from_a_missing_lane_returns_garbage() {
    let values = run_workgroup(64, |index| {
        let next_lane = Builtin::HardwareLane.read(index.b) + 1;
        index.b.emit(OpKind::HardwareShuffle, &[index, next_lane], &[Type::I32], [])[0]
    });
    let values = values.unwrap();
    assert_eq!([62, 63, 64, 198, 199].map(|index| values[index]), [63, GARBAGE, 65, 199, GARBAGE]);
}

#[test]
fn workgroup_memory_starts_as_garbage() {
    let values = run_workgroup(32, |index| Address::in_buffer(SCRATCH, index % 4).load(&Type::I32));
    assert_eq!(values.unwrap(), [GARBAGE; INVOCATION_COUNT as usize]);
}

#[test]
fn a_compare_exchange_fails_spuriously() {
    let is_stored = run_workgroup(32, |index| {
        Address::in_buffer(OUTPUT, index).compare_exchange(index, index.b.i32(0)).1.zext(&Type::I32)
    });
    let is_stored = is_stored.unwrap();
    assert!(is_stored.contains(&0) && is_stored.contains(&1));
}

#[test]
fn an_unguarded_out_of_bounds_access_is_an_internal_error() {
    let result = run_workgroup(32, |index| Address::in_buffer(SCRATCH, index).load(&Type::I32));
    assert_internal_error(result, "at offset 16 in a buffer of 16 bytes (workgroup [0, 0, 0], invocation 4)");
}

#[test]
fn a_barrier_in_a_divergent_branch_is_an_internal_error() {
    let result = run_workgroup(32, |index| {
        index.b.when(index.cmp_ult(64), || barrier(index.b));
        index
    });
    assert_internal_error(result, "invocation 0 reaches it and invocation 64 does not");
}

#[test]
fn a_barrier_in_different_iterations_is_an_internal_error() {
    let result = run_workgroup(32, |index| {
        index.b.do_while(&[index.b.i32(0)], |iteration| {
            index.b.when(iteration[0].cmp_eq(index % 2), || barrier(index.b));
            (iteration[0].cmp_eq(0), (iteration[0] + 1).into_list())
        })[0]
    });
    assert_internal_error(result, "invocation 0 reaches it and invocation 1 does not");
}
