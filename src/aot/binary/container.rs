//! The container format: a line with the version and the checksum, a line of JSON, and then the code.
//!
//! Every earlier version must remain readable; `tests/binaries` has a sample of each. A new field that old readers may
//! ignore needs no new version.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::needs::DeviceRequirements;
use crate::aot::manifest::ManifestEntry;
use crate::diagnostic::{Caller, Error, ErrorKind, Result, ensure};

const MAGIC: &str = "lanemap-binary";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct Header {
    /// The name of the file that was compiled.
    pub file: String,
    /// The file's text, in which lines that no error can quote are empty.
    pub excerpt: String,
    /// For a kernel that was built in Rust, and so has no text: the location of each call that created an op.
    pub callers: Vec<Caller>,
    /// The `gpu.module` in generic form, inside its enclosing modules.
    pub module: Range<usize>,
    /// The line and column in the file of each op of `module`, in textual order.
    #[serde(rename = "places")]
    pub op_locations: Vec<(usize, usize)>,
    /// Whether the module's kernels have their bodies.
    pub portable: bool,
    /// In order of preference.
    pub shaders: Vec<ShaderHeader>,
}

#[derive(Serialize, Deserialize)]
pub struct ShaderHeader {
    pub kernel: String,
    /// `wgsl` or `spv`.
    pub language: String,
    pub code: Range<usize>,
    pub needs: DeviceRequirements,
    pub manifest: ManifestEntry,
}

pub fn create_corruption_error(reason: impl std::fmt::Display) -> Error {
    ErrorKind::Parse.error(format!("the binary is damaged: {reason}"))
}

/// The ranges in `header` are byte offsets into `code`.
pub fn pack(header: &Header, code: &[u8]) -> Vec<u8> {
    let json = serde_json::to_vec(header).expect("the header has only strings and numbers");
    let contents = [&json[..], b"\n", code].concat();
    [format_first_line(&contents).as_bytes(), b"\n", &contents].concat()
}

pub fn unpack(bytes: &[u8]) -> Result<(Header, &[u8])> {
    let (line, contents) = split_line(bytes);
    let line = String::from_utf8_lossy(line);
    let version = line.strip_prefix(MAGIC).and_then(|rest| rest.split(' ').nth(1)?.parse::<u32>().ok());
    let version = version.ok_or_else(|| ErrorKind::Parse.error("this is not a binary that lanemap made"))?;
    ensure!(
        version == VERSION,
        Unsupported: "the binary has version {version}, and this release of lanemap reads version {VERSION}"
    );
    if line != format_first_line(contents) {
        return Err(create_corruption_error("its checksum does not match"));
    }
    let (json, code) = split_line(contents);
    Ok((serde_json::from_slice(json).map_err(create_corruption_error)?, code))
}

fn format_first_line(contents: &[u8]) -> String {
    format!("{MAGIC} {VERSION} {:08x}", crc32fast::hash(contents))
}

fn split_line(bytes: &[u8]) -> (&[u8], &[u8]) {
    bytes.iter().position(|&byte| byte == b'\n').map_or((bytes, &[]), |end| (&bytes[..end], &bytes[end + 1..]))
}
