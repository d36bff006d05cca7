//! Replaces each `memref.prefetch` of a storage buffer with a load.
//!
//! lavapipe loads a vector with a gather, which waits for each cache line in turn. For a uniform address it uses a
//! scalar load, and the processor overlaps many of those. The loaded value is unused, so it may race with a store.

use crate::diagnostic::Result;
use crate::ir::views::PrefetchAddressOp;
use crate::ir::{Body, Op, Type, ValueRefs};
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};
use crate::shader::{BufferLocation, Context, opaque_zero};

struct Prefetch<'a>(&'a Context<'a>);

pub fn run(body: Body, context: &Context) -> Result<Body> {
    rewriter::run_if(PrefetchAddressOp::matches, &Prefetch(context), body)
}

impl Pass for Prefetch<'_> {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let element_type = PrefetchAddressOp::try_new(op)?.element_type();
        let address = Address::of(r, op);
        let location = self.0.get_location(address.buffer.as_constant()? as usize);
        if !matches!(location, BufferLocation::Storage(_)) {
            return None;
        }
        let bits = address.clamp_to_first_element().load(element_type).to_bits().zext(&Type::I32);
        // The assertion never fails. It keeps the driver from removing the load.
        r.b.assert((bits & opaque_zero(r.b)).cmp_eq(0), "the device failed at this prefetch");
        Some(ValueRefs::new())
    }
}
