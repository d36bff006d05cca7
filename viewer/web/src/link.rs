//! A session as the fragment of a link: JSON, compressed with zlib, in base64url. zlib's checksum shows any damage.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use lanemap_viewer::model::Session;
use miniz_oxide::deflate::compress_to_vec_zlib;
use miniz_oxide::inflate::decompress_to_vec_zlib_with_limit;

const VERSION: &str = "v1=";
const COMPRESSION_LEVEL: u8 = 6;
/// Firefox takes no address longer than 1 MiB.
const FRAGMENT_BYTES: usize = 1_000_000;
const JSON_BYTES: usize = 16 << 20;

/// `None` if the session is too large.
pub fn encode(session: &Session) -> Option<String> {
    let json = serde_json::to_vec(session).ok().filter(|json| json.len() <= JSON_BYTES)?;
    let fragment = VERSION.to_owned() + &BASE64.encode(compress_to_vec_zlib(&json, COMPRESSION_LEVEL));
    (fragment.len() <= FRAGMENT_BYTES).then_some(fragment)
}

pub fn decode(fragment: &str) -> Result<Session, String> {
    let encoded = fragment.strip_prefix(VERSION).ok_or("This link was not made by this version of the viewer")?;
    let json = BASE64
        .decode(encoded)
        .ok()
        .and_then(|compressed| decompress_to_vec_zlib_with_limit(&compressed, JSON_BYTES).ok())
        .ok_or("This link is damaged; it may have been cut short")?;
    serde_json::from_slice(&json).map_err(|error| format!("This link is damaged: {error}"))
}
