//! What a backend must know about a shader to launch it.

use super::FaultSite;
use crate::diagnostic::Span;
use crate::ir::Type;
use crate::ir::printf::Format;

#[derive(Clone, Debug)]
pub struct ShaderInterface {
    pub span: Span,
    pub parameters: Vec<Parameter>,
    /// Whether the parameters are immediates, and not a uniform buffer.
    pub uses_immediates: bool,
    /// By binding number. The status buffer, if there is one, comes first.
    pub bindings: Vec<Binding>,
    /// By fault number.
    pub sites: Vec<FaultSite>,
    /// The format and the argument types of each `gpu.printf`, by format index.
    pub prints: Vec<(Format, Vec<Type>)>,
}

impl ShaderInterface {
    #[cfg(feature = "gpu")]
    pub fn has_status_buffer(&self) -> bool {
        self.bindings.iter().any(|binding| binding.location == BufferLocation::Status)
    }

    pub fn parameter_bytes(&self) -> u64 {
        self.parameters.len() as u64 * 4
    }
}

/// A storage buffer that a shader uses.
#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub location: BufferLocation,
    pub is_written: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BufferLocation {
    /// The storage buffer with this index among the launch's buffers.
    Storage(usize),
    /// The storage buffer that contains faults, locks and print records.
    Status,
    Workgroup {
        bytes: u64,
    },
    Private {
        bytes: u64,
    },
}

/// 32 bits of a value, starting at bit `shift`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Parameter {
    pub source: Source,
    pub shift: u32,
}

/// The value that a parameter is a part of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Source {
    /// The kernel's input with this index.
    Input(usize),
    /// In a tiled grid, the id of the dispatch's first workgroup along an axis.
    FirstWorkgroup(usize),
    /// In a tiled grid, the total number of workgroups along an axis.
    Workgroups(usize),
}
