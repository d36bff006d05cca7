//! What an MSL or HLSL shader requires of its compiler and launcher, beyond the bindings common to all languages.

use serde::Serialize;

/// These fields are part of the manifest, so they keep their names and meanings.
#[derive(Debug, Serialize)]
pub struct Requirements {
    /// The MSL version or the HLSL shader model.
    pub language_version: String,
    pub compiler_flags: Vec<&'static str>,
    pub extra_bindings: Vec<ExtraBinding>,
}

/// A resource that naga's backend adds to the entry point.
#[derive(Debug, Serialize)]
#[serde(tag = "holds", rename_all = "snake_case")]
pub enum ExtraBinding {
    /// MSL: the byte length of each storage binding, as a `uint`.
    BufferSizes { buffer: u8, bytes: usize },
    /// MSL: a workgroup array, whose length the launcher sets.
    ThreadgroupMemory { index: usize, bytes: u32 },
    /// HLSL: the workgroup count of the dispatch along x, y and z.
    WorkgroupCounts { register: u32, space: u8, bytes: usize },
}
