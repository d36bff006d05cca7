//! Binaries: a `gpu.module` compiled ahead of time, in a container that later releases can still load.
//!
//! `docs/binaries.md` describes the container. It contains only documented and stable formats: MLIR text,
//! shaders and their manifests, and never the compiler's internal IR.

mod container;
mod embed;
mod needs;
mod options;
mod read;
mod shader;
mod write;

pub use embed::embed;
pub use options::{BinaryFormat, BinaryOptions};
pub use read::ParsedBinary;
pub use shader::StoredShader;
pub use write::BinaryWriter;
