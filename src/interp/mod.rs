//! The interpreter: the reference for kernels, the executor of host functions, and an emulator for shaders.
//!
//! Core IR and legal IR are compiled to instructions on numbered slots. [`Code::run`] executes the common
//! instructions and traps at any other op, which a scheduler or the host then executes.

pub mod check;
mod code;
mod compiler;
mod lanes;
mod launch;
mod machine;
mod shader;
pub mod trace;

pub use check::Checker;
pub use code::{Code, TrapOp};
pub use launch::launch;
pub use machine::Stop;
pub use shader::{Dispatch, ShaderCode};
