//! Read-only analyses of core IR.

pub mod flow;
pub mod linear;
pub mod ranges;
pub mod uniformity;
