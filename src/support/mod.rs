//! Small utilities that are independent of MLIR or GPUs.

pub mod atomic_file;
pub mod disk_cache;
pub mod headroom;
pub mod huge_pages;
pub mod tuples;
pub mod wait;
pub mod weak_map;
