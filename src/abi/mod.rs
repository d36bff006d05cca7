//! The interface between the host and a kernel: buffers, arguments, launch configurations and the status buffer.

mod arguments;
mod interface;
pub mod launch;
pub mod memory;
mod status;

pub use arguments::{KernelArgument, LaunchArguments, MemRefArgument};
pub use interface::{Binding, BufferLocation, Parameter, ShaderInterface, Source};
pub use launch::LaunchConfig;
pub use memory::{BufferAddress, BufferId, CoherenceState, Memory};
pub use status::{FaultSite, StatusLayout};
