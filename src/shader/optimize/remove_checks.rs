//! Removes the bounds checks of a kernel whose user has opted out of them.

use crate::diagnostic::Result;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Op, ValueRefs};
use crate::passes::Kernel;
use crate::passes::address::Address;
use crate::passes::rewriter::{self, Pass, Rewriter};

struct RemoveChecks;

/// Runs before range analysis, so that no index is kept wide for a check.
pub fn run(body: Body, kernel: &Kernel) -> Result<Body> {
    if kernel.assumptions.stays_in_bounds { rewriter::run(&RemoveChecks, &body) } else { Ok(body) }
}

impl Pass for RemoveChecks {
    fn rewrite<'b>(&'b self, r: &Rewriter<'b>, op: &Op) -> Option<ValueRefs<'b>> {
        let address = AccessOp::matches(op).then(|| Address::of(r, op))?;
        Some(Address { in_bounds: r.b.bool(true), ..address }.copy_access(r, op))
    }
}
