//! Code that waits for a device is written once, as a future. Blocking calls run that future to completion.

use crate::diagnostic::Result;

/// How a future waits for the device.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WaitMode {
    /// Blocks the current thread, which has the lowest latency.
    #[default]
    Blocking,
    /// Returns to the executor.
    Yielding,
}

#[cfg(not(target_family = "wasm"))]
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    pollster::block_on(future)
}

#[cfg(target_family = "wasm")]
pub fn block_on<T>(future: impl Future<Output = Result<T>>) -> Result<T> {
    use std::task::{Context, Poll, Waker};
    match std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop())) {
        Poll::Ready(result) => result,
        Poll::Pending => Err(crate::diagnostic::ErrorKind::Unsupported
            .error("a browser cannot block until the GPU is done; use the async methods")),
    }
}
