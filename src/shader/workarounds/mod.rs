//! Passes that avoid the bugs of particular drivers.

pub mod loop_exits;
pub mod opaque_i64_constants;
pub mod private_stores;
