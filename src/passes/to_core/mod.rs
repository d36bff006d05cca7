//! The passes from source IR to core IR.

pub mod arithmetic;
pub mod complex;
pub mod distribute;
pub mod float_order;
pub mod inline;
pub mod loops;
pub mod lower_memrefs;
pub mod memrefs;
pub mod offload;
pub mod scalarize;
pub mod size_estimate;
pub mod sparse;
pub mod structurize;
pub mod subgroups;
