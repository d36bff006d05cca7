//! Converts wgpu errors, without replacing the handlers of a device that is the caller's.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Waker};

use wgpu::ErrorFilter;

use crate::diagnostic::{Error, ErrorKind, Result};

/// The result of an error scope. Native backends resolve it at once, and a browser later.
type ErrorScopeFuture = Pin<Box<dyn Future<Output = Option<wgpu::Error>> + Send>>;

/// The first error after which no result of the device is valid. Clones share it.
#[derive(Clone, Default)]
pub struct FatalError(Arc<OnceLock<Error>>);

impl FatalError {
    pub fn check(&self) -> Result<()> {
        self.0.get().cloned().map_or(Ok(()), Err)
    }

    /// Stores `error` unless there is an earlier one, and returns the stored error.
    pub fn set(&self, error: Error) -> Error {
        self.0.get_or_init(|| error).clone()
    }
}

#[derive(Default)]
pub struct Errors {
    pub fatal: FatalError,
    /// Oldest first.
    pending_scopes: VecDeque<ErrorScopeFuture>,
    /// How many scopes have left `pending_scopes`.
    pub resolved_scope_count: u64,
    /// How many allocations turned out to have failed after their call had returned.
    pub late_oom_count: u32,
}

impl Errors {
    /// Installs error and loss handlers, so the device must not be the caller's.
    pub fn with_handlers(device: &wgpu::Device) -> Self {
        let errors = Self::default();
        let (on_error, on_loss) = (errors.fatal.clone(), errors.fatal.clone());
        device.on_uncaptured_error(Arc::new(move |error| _ = on_error.set(convert_error(&error))));
        device.set_device_lost_callback(move |_, reason| {
            on_loss.set(ErrorKind::DeviceLost.error(format!("the device was lost: {reason}")));
        });
        errors
    }

    /// Returns the first error that `calls` cause. In a browser, `poll_scopes` finds it instead.
    pub fn catch<T>(&mut self, device: &wgpu::Device, calls: impl FnOnce() -> T) -> Result<T> {
        let filters = [ErrorFilter::Validation, ErrorFilter::Internal, ErrorFilter::OutOfMemory];
        let scopes = filters.map(|filter| device.push_error_scope(filter));
        let mut result = Ok(calls());
        for scope in scopes.into_iter().rev() {
            let mut future: ErrorScopeFuture = Box::pin(scope.pop());
            match poll_once(&mut future) {
                Poll::Ready(None) => {}
                Poll::Ready(Some(error)) => result = result.and(Err(convert_error(&error))),
                Poll::Pending => self.defer_scope(future),
            }
        }
        self.fatal.check().and(result)
    }

    pub fn defer_scope(&mut self, future: ErrorScopeFuture) {
        self.pending_scopes.push_back(future);
    }

    /// The value of `resolved_scope_count` once all scopes so far are resolved.
    pub fn count_deferred_scopes(&self) -> u64 {
        self.resolved_scope_count + self.pending_scopes.len() as u64
    }

    pub fn has_pending_scopes(&self) -> bool {
        !self.pending_scopes.is_empty()
    }

    /// Handles the scopes that a browser has resolved, in order. Returns whether one reported a failed allocation.
    pub fn poll_scopes(&mut self) -> bool {
        let previous_oom_count = self.late_oom_count;
        while let Some(Poll::Ready(error)) = self.pending_scopes.front_mut().map(poll_once) {
            self.pending_scopes.pop_front();
            self.resolved_scope_count += 1;
            match error {
                None => {}
                Some(wgpu::Error::OutOfMemory { .. }) => self.late_oom_count += 1,
                // Each use of the failed buffer is invalid. The pass counter shows which submissions that affects.
                Some(wgpu::Error::Validation { .. }) if self.late_oom_count > 0 => {}
                Some(error) => _ = self.fatal.set(convert_error(&error)),
            }
        }
        self.late_oom_count != previous_oom_count
    }
}

fn poll_once(future: &mut ErrorScopeFuture) -> Poll<Option<wgpu::Error>> {
    future.as_mut().poll(&mut Context::from_waker(Waker::noop()))
}

fn convert_error(error: &wgpu::Error) -> Error {
    if let wgpu::Error::OutOfMemory { .. } = error {
        return out_of_memory_error();
    }
    let mut message = format!("the device failed: {error}");
    if message.contains("FXC D3DCompile") {
        message += "\nDirectX 12 is using the FXC compiler, which rejects some valid shaders; \
                    put dxcompiler.dll beside the executable or on PATH to use DXC";
    }
    ErrorKind::Internal.error(message)
}

pub fn out_of_memory_error() -> Error {
    ErrorKind::OutOfMemory.error("the device is out of memory")
}

pub fn describe_incomplete_work(cause: impl std::error::Error) -> Error {
    Error::caused_by("the device did not finish", &cause).with_kind(ErrorKind::DeviceLost)
}

#[cfg(test)]
mod tests {
    use super::convert_error;

    #[test]
    fn only_an_fxc_error_mentions_dxcompiler() {
        let mentions_dxcompiler = |description: &str| {
            let error = wgpu::Error::Internal { source: description.into(), description: description.into() };
            convert_error(&error).message().contains("dxcompiler.dll")
        };
        assert!(mentions_dxcompiler("Internal error: FXC D3DCompile error (0x80004005): X3511: unable to unroll loop"));
        assert!(!mentions_dxcompiler("Internal error: DXC compile error"));
    }
}
