//! Finds the launch sites in host code, and their constant sizes.

use super::{ModuleIndex, lower_host_function};
use crate::abi::LaunchConfig;
use crate::ir::views::DispatchOp;
use crate::ir::{Body, Op, OpKind};

/// A `lanemap.dispatch`.
pub struct LaunchSite {
    /// The kernel's index in the [`ModuleIndex`].
    pub kernel: usize,
    pub sizes: LaunchConfig<Option<i64>>,
}

impl LaunchSite {
    pub fn of(body: &Body, op: &Op) -> Self {
        let dispatch = DispatchOp::new(op);
        Self {
            kernel: dispatch.kernel_index(),
            sizes: LaunchConfig::from_operands(|index| {
                body.values.constant(dispatch.args()[index]).map(|size| size as i64)
            }),
        }
    }
}

/// For each kernel outside a binary, the sizes of its launches in every host function that can be compiled.
pub fn constant_launches(module_index: &ModuleIndex) -> Vec<Vec<LaunchConfig<Option<i64>>>> {
    let has_launch = |op: &Op| {
        op.kind == OpKind::Func && op.any(&|op| op.kind == OpKind::LaunchFunc || module_index.position(op).is_some())
    };
    let functions = module_index.symbols.all().filter(|(_, op)| has_launch(op));
    let mut sites = vec![Vec::new(); module_index.kernels.len()];
    for body in functions.filter_map(|(symbol, _)| lower_host_function(module_index, symbol).ok()) {
        body.block.walk(&mut |op| {
            if op.kind == OpKind::Dispatch {
                let site = LaunchSite::of(&body, op);
                sites.get_mut(site.kernel).into_iter().for_each(|sites| sites.push(site.sizes));
            }
        });
    }
    sites
}
