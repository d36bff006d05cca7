//! The message in the status line.

/// The result of the user's last action.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// It succeeded.
    Success(String),
    /// It failed.
    Error(String),
}
