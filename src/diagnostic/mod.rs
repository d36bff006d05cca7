//! Errors, their kinds and their source locations.
//!
//! Most errors are created without a kind, and take that of the phase that returns them ([`Error::or_kind`]): the
//! parser, the verifier or the pass manager. An error that leaves no such phase rejects an argument of the public API.
//! Every other kind is stated where the error is created, with [`ErrorKind::error`] or [`ensure!`].

mod excerpt;
mod kind;
pub mod limits;
mod source;

use std::fmt;
use std::sync::Arc;

pub use kind::ErrorKind;
pub use source::Span;
pub(crate) use source::{Caller, Source};

/// The result of anything in lanemap that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Span {
    pub fn error(self, message: impl Into<String>) -> Error {
        let mut error = Error::new(message);
        error.0.span = Some(self);
        error
    }
}

/// An error in a program, its data or the device. [`kind`](Self::kind) returns its category.
///
/// If it has a source location, the error displays as `FILE:LINE:COLUMN` with that line quoted.
/// In a kernel that was built in Rust, the line is that of the Rust code.
#[derive(Clone)]
pub struct Error(Box<ErrorData>);

#[derive(Clone)]
struct ErrorData {
    kind: Option<ErrorKind>,
    message: String,
    /// The length of the message's suffix that describes the location further, such as the thread.
    suffix_length: usize,
    span: Option<Span>,
    source: Option<Arc<Source>>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(ErrorData { kind: None, message: message.into(), suffix_length: 0, span: None, source: None }))
    }

    /// Sets the kind, replacing any earlier one.
    pub(crate) fn with_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind = Some(kind);
        self
    }

    /// Sets the kind, unless the error already has one.
    pub(crate) fn or_kind(mut self, kind: ErrorKind) -> Self {
        self.0.kind.get_or_insert(kind);
        self
    }

    /// Replaces the message with `format_message(message)`, and keeps the kind and the location.
    pub(crate) fn map_message(mut self, format_message: impl FnOnce(&str) -> String) -> Self {
        self.0.message = format_message(&self.0.message);
        self.0.suffix_length = 0;
        self
    }

    /// Wraps another library's error, and appends each of its causes to `context`.
    pub(crate) fn caused_by(context: &str, cause: &dyn std::error::Error) -> Self {
        Self::new(
            std::iter::successors(Some(cause), |cause| cause.source())
                .fold(context.to_owned(), |message, cause| format!("{message}: {cause}")),
        )
    }

    /// Sets the location, unless the error already has a more precise one.
    pub(crate) fn at(mut self, span: Span) -> Self {
        self.0.span.get_or_insert(span);
        self
    }

    /// Attaches the source text that the span refers to.
    pub(crate) fn within(mut self, source: &Arc<Source>) -> Self {
        if self.0.span.is_some() {
            self.0.source.get_or_insert_with(|| source.clone());
        }
        self
    }

    /// Appends `suffix`, which describes the location further, to the message.
    pub(crate) fn followed_by(mut self, suffix: impl fmt::Display) -> Self {
        let suffix = format!(" {suffix}");
        self.0.message += &suffix;
        self.0.suffix_length += suffix.len();
        self
    }

    /// Replaces the location with `span`, and drops the source text and the suffix of the old one.
    pub(crate) fn moved_to(mut self, span: Span) -> Self {
        let data = &mut *self.0;
        data.message.truncate(data.message.len() - data.suffix_length);
        (data.suffix_length, data.span, data.source) = (0, Some(span), None);
        self
    }

    /// The category of the error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind.unwrap_or(ErrorKind::InvalidArgument)
    }

    /// The description of the error, without its location.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The line and column of the error, counted from 1.
    pub fn location(&self) -> Option<(usize, usize)> {
        Some(self.0.source.as_ref()?.locate(self.0.span?))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Some((span, source)) = self.0.span.zip(self.0.source.as_ref()) else {
            return write!(f, "error: {}", self.message());
        };
        if let Some((file, line, column)) = source.callers.get(span.start as usize) {
            return write!(f, "error: {}\n  --> {file}:{line}:{column}", self.message());
        }
        let text = excerpt::render(self.message(), span, source).map_err(|_| fmt::Error)?;
        f.write_str(text.trim_end())
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// Returns an error unless the condition is true. Callers add the location with [`Error::at`].
///
/// An [`ErrorKind`] may precede the message: `ensure!(rank <= 64, Limit: "rank {rank} exceeds the limit of 64")`.
macro_rules! ensure {
    ($condition:expr, $kind:ident: $($message:tt)+) => {
        if !$condition {
            return Err($crate::diagnostic::ErrorKind::$kind.error(format!($($message)+)));
        }
    };
    ($condition:expr, $($message:tt)+) => {
        if !$condition {
            return Err($crate::diagnostic::Error::new(format!($($message)+)));
        }
    };
}
pub(crate) use ensure;

/// Joins items for a message or for MLIR text.
pub(crate) fn commas<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
