//! Zeroes workgroup memory with all invocations, where naga's polyfill would use one.
//!
//! It runs last and emits only legal ops. The prologue shares no value with the kernel, so code generation can omit it.

use std::ops::Range;

use crate::diagnostic::Result;
use crate::ir::{Body, Builder, OpKind, Type, ValueRef, attr};
use crate::passes::address::Address;
use crate::passes::threads::barrier;
use crate::shader::{Buffer, BufferLocation, Builtin, Context};

/// The stores in one iteration of the loop.
const UNROLL_FACTOR: i64 = 8;

/// A buffer to zero.
struct Array {
    buffer: usize,
    storage_type: Type,
    length: i64,
}

/// Returns the body and the indices of the prologue's ops in it.
pub fn run(mut body: Body, context: &Context) -> Result<(Body, Range<usize>)> {
    let arrays: Vec<Array> = context.buffers.borrow().iter().enumerate().filter_map(Array::new).collect();
    if arrays.is_empty() {
        return Ok((body, 0..0));
    }
    let b = Builder::extending(&mut body);
    b.span.set(context.span);
    let invocation = Builtin::LocalIndex.read(&b);
    arrays.iter().for_each(|array| array.zero_elements(invocation, context.layout.invocations.into()));
    barrier(&b);
    let op_count = b.finish_prologue(&mut body)?;
    Ok((body, 0..op_count))
}

impl Array {
    fn new((index, buffer): (usize, &Buffer)) -> Option<Self> {
        let (BufferLocation::Workgroup { bytes }, false) = (buffer.location, buffer.is_written_before_read) else {
            return None;
        };
        let storage_type = buffer.storage_type.clone()?;
        let element_bytes = storage_type.scalar_type().bytes()? * storage_type.element_count() as u64;
        Some(Self { buffer: index, storage_type, length: bytes.div_ceil(element_bytes).max(1) as i64 })
    }

    fn zero_elements(&self, invocation: ValueRef, invocation_count: i64) {
        let b = invocation.b;
        let step = invocation_count * UNROLL_FACTOR;
        let loop_end = if self.length >= 2 * step { self.length / step * step } else { 0 };
        if loop_end > 0 {
            b.do_while(&[b.i32(0)], |first| {
                (0..UNROLL_FACTOR)
                    .for_each(|store| self.zero_element(first[0] + invocation + store * invocation_count));
                let next = first[0] + step;
                (next.cmp_ult(loop_end), next.into_list())
            });
        }
        for first in (loop_end..self.length).step_by(invocation_count as usize) {
            let remaining = self.length - first;
            let exists = if remaining >= invocation_count { b.bool(true) } else { invocation.cmp_ult(remaining) };
            b.when(exists, || self.zero_element(invocation + first));
        }
    }

    fn zero_element(&self, index: ValueRef) {
        let (b, scalar_type, scalar_count) =
            (index.b, self.storage_type.scalar_type(), self.storage_type.element_count());
        // Legal IR has no 16-bit integer values; the store truncates.
        let zero = if *scalar_type == Type::I16 { b.i32(0) } else { b.number(scalar_type, 0) };
        let address = Address::in_buffer(self.buffer, index);
        let operands = [&address.operands()[..], &vec![zero; scalar_count]].concat();
        b.emit(OpKind::Store, &operands, &[], attr::VECTOR.flag_if(scalar_count > 1));
    }
}
