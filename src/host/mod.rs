//! Runs host functions on a [`Device`](crate::Device).

mod builtins;
mod link;
mod runner;

pub use link::link;
pub use runner::run;
