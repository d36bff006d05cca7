//! The categories of errors that callers can match on.

use super::Error;

/// The category of an [`Error`]. Match on this, and not on the message, whose wording may change in any release.
///
/// ```
/// use lanemap::{ErrorKind, Program};
///
/// let error = Program::parse("truncated.mlir", "func.func @main(").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::Parse);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// MLIR text has a syntax error, or a binary is corrupt.
    Parse,
    /// The program is well formed, but violates a rule of an op, a type or a mapping.
    Verify,
    /// The program is valid, but lanemap, the device or the platform cannot run it.
    Unsupported,
    /// A size or a count exceeds a limit of lanemap or of the device.
    Limit,
    /// A kernel or a host function failed while it ran, such as by an out-of-bounds access or a failed `cf.assert`.
    KernelFault,
    /// A buffer was used whose contents an earlier error invalidated. Overwriting the whole buffer makes it valid.
    InvalidatedBuffer,
    /// An allocation failed on the host or on the device.
    OutOfMemory,
    /// No adapter matches the request, or the adapter cannot be opened.
    DeviceUnavailable,
    /// The device was reset or removed, or its driver aborted the work.
    DeviceLost,
    /// An argument of a call is invalid: an unknown name, or a mismatched shape, type, size or device.
    InvalidArgument,
    /// A file or an output stream cannot be read or written.
    Io,
    /// The caller cancelled the operation.
    Cancelled,
    /// A bug in lanemap, naga, wgpu or the driver, such as a generated shader that fails validation.
    Internal,
}

impl ErrorKind {
    /// Creates an error of this kind, with no source location.
    pub(crate) fn error(self, message: impl Into<String>) -> Error {
        Error::new(message).with_kind(self)
    }
}
