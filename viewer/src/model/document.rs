//! The text being edited, and the file that it came from.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

const BYTE_ORDER_MARK: &str = "\u{feff}";

/// MLIR text. It has `\n` line endings and no byte-order mark, and is saved with those of its file.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Document {
    /// The text as it is now.
    pub text: String,
    name: String,
    path: Option<PathBuf>,
    /// The text as it was opened or last saved.
    saved: String,
    has_byte_order_mark: bool,
    has_carriage_returns: bool,
}

impl Document {
    /// Text with no file.
    pub fn new(name: &str, text: String) -> Self {
        Self { name: name.into(), saved: text.clone(), text, ..Self::default() }
    }

    /// Rejects invalid UTF-8, since saving could not reproduce its bytes.
    pub(super) fn decode(path: &Path, bytes: &[u8]) -> Result<Self, String> {
        let raw = str::from_utf8(bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()].split(|&byte| byte == b'\n').count();
            format!("{}:{line}: this is not UTF-8 text", path.display())
        })?;
        let text = raw.trim_start_matches(BYTE_ORDER_MARK).replace("\r\n", "\n").replace('\r', "\n");
        let (has_byte_order_mark, has_carriage_returns) = (raw.starts_with(BYTE_ORDER_MARK), raw.contains("\r\n"));
        let mut document = Self { text, has_byte_order_mark, has_carriage_returns, ..Self::default() };
        document.saved_as(path);
        Ok(document)
    }

    pub(super) fn encode(&self) -> Vec<u8> {
        let text = self.text.replace('\n', if self.has_carriage_returns { "\r\n" } else { "\n" });
        [if self.has_byte_order_mark { BYTE_ORDER_MARK } else { "" }, &text].concat().into_bytes()
    }

    pub(super) fn saved_as(&mut self, path: &Path) {
        self.name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into();
        (self.path, self.saved) = (Some(path.into()), self.text.clone());
    }

    /// Records that the file now contains `file`, and leaves the text unchanged.
    pub(super) fn record_external_change(&mut self, file: Self) {
        self.saved = file.saved;
    }

    /// Whether a fresh reading of the file differs from the last.
    pub(super) fn differs_from_saved(&self, file: &Self) -> bool {
        self.saved != file.saved
    }

    /// The file's name, without its directory.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Where it is saved.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// Whether closing it would lose anything.
    pub fn is_edited(&self) -> bool {
        self.text != self.saved
    }
}
