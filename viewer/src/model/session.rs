//! The state that can be stored, and put in a link.

use lanemap::check::Focus;
use serde::{Deserialize, Serialize};

use super::cursor::Cursor;
use super::document::Document;
use super::playground::Playground;

/// All that a user has chosen. Everything else follows from it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    /// The text.
    pub document: Document,
    /// The lanes in a warp, if not as the module says.
    pub subgroup_size: Option<u32>,
    /// The launch and the block.
    pub focus: Focus,
    /// What is shown of that block.
    pub cursor: Cursor,
    /// The position in the gallery of the example that the text came from.
    pub example: Option<usize>,
    /// The settings that the text was last written from.
    pub(super) playground: Option<Playground>,
}

impl Session {
    pub(super) fn of_playground(name: &str, playground: Playground) -> Self {
        Self { document: Document::new(name, playground.to_mlir()), playground: Some(playground), ..Self::default() }
    }
}
