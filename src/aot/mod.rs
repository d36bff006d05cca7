//! Ahead-of-time compilation: shaders, their manifests, and binaries.

pub mod binary;
pub mod compile;
pub mod manifest;
