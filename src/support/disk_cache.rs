//! Results that are expensive to recompute, stored in the user's cache directory.
//!
//! An entry is one file: a checksum, the key and the data. A missing, damaged or unwritable entry only costs time, so
//! no function here returns an error.

use std::fs;
use std::hash::BuildHasher;
use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxBuildHasher;

use super::atomic_file;

/// Replaces the default directory. If it is empty, nothing is cached on disk.
const DIRECTORY_VARIABLE: &str = "LANEMAP_CACHE_DIR";
const ENTRY_EXTENSION: &str = "lanemap-cache";
/// The limits for each kind of entry. The entries that were stored first are removed first.
const MAX_ENTRY_COUNT: usize = 1024;
const MAX_TOTAL_BYTES: u64 = 256 << 20;

/// Returns the data that this version of lanemap has stored for `key`. `kind` is the name of a subdirectory.
pub fn load(kind: &'static str, key: &str) -> Option<Vec<u8>> {
    read_entry(&get_cache_directory()?.join(kind), key)
}

pub fn store(kind: &'static str, key: &str, data: &[u8]) {
    if let Some(directory) = get_cache_directory() {
        write_entry(&directory.join(kind), key, data).ok();
    }
}

#[cfg(not(target_family = "wasm"))]
fn get_cache_directory() -> Option<PathBuf> {
    use etcetera::BaseStrategy;

    match std::env::var_os(DIRECTORY_VARIABLE) {
        Some(directory) => (!directory.is_empty()).then(|| directory.into()),
        None => Some(etcetera::base_strategy::choose_native_strategy().ok()?.cache_dir().join("lanemap")),
    }
}

#[cfg(target_family = "wasm")]
fn get_cache_directory() -> Option<PathBuf> {
    std::env::var_os(DIRECTORY_VARIABLE).map(PathBuf::from)
}

/// The entry's path, and the header that identifies it if two keys have the same hash.
fn locate_entry(directory: &Path, key: &str) -> (PathBuf, String) {
    let header = format!("lanemap {}, {key}\0", env!("CARGO_PKG_VERSION"));
    (directory.join(format!("{:016x}.{ENTRY_EXTENSION}", FxBuildHasher.hash_one(&header))), header)
}

fn read_entry(directory: &Path, key: &str) -> Option<Vec<u8>> {
    let (path, header) = locate_entry(directory, key);
    let contents = fs::read(path).ok()?;
    let (checksum, rest) = contents.split_first_chunk()?;
    let data = rest.strip_prefix(header.as_bytes())?;
    (crc32fast::hash(data) == u32::from_le_bytes(*checksum)).then(|| data.to_vec())
}

fn write_entry(directory: &Path, key: &str, data: &[u8]) -> io::Result<()> {
    let (path, header) = locate_entry(directory, key);
    fs::create_dir_all(directory)?;
    atomic_file::write_file(&path, &[&crc32fast::hash(data).to_le_bytes(), header.as_bytes(), data])?;
    evict_oldest_entries(directory, MAX_ENTRY_COUNT, MAX_TOTAL_BYTES)
}

fn evict_oldest_entries(directory: &Path, max_count: usize, max_bytes: u64) -> io::Result<()> {
    let mut entries = Vec::new();
    for entry in fs::read_dir(directory)? {
        let path = entry?.path();
        if path.extension().is_some_and(|extension| extension == ENTRY_EXTENSION) {
            let metadata = fs::metadata(&path)?;
            entries.push((metadata.modified()?, metadata.len(), path));
        }
    }
    entries.sort();
    let mut total_bytes = 0;
    for (newer_count, (_, byte_count, path)) in entries.iter().rev().enumerate() {
        total_bytes += byte_count;
        if newer_count >= max_count || total_bytes > max_bytes {
            atomic_file::remove_file(path)?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    #[test]
    fn an_entry_is_read_only_if_it_is_intact() {
        let directory = tempfile::tempdir().unwrap();
        write_entry(directory.path(), "key", b"data").unwrap();
        assert_eq!(read_entry(directory.path(), "key").unwrap(), b"data");
        assert_eq!(read_entry(directory.path(), "other key"), None);
        let (path, _) = locate_entry(directory.path(), "key");
        let contents = fs::read(&path).unwrap();
        for index in 0..contents.len() {
            let mut damaged = contents.clone();
            damaged[index] ^= 1;
            for damaged in [&damaged, &contents[..index]] {
                fs::write(&path, damaged).unwrap();
                assert_eq!(read_entry(directory.path(), "key"), None, "byte {index}");
            }
        }
    }

    #[test]
    fn eviction_removes_the_oldest_entries_and_no_other_file() {
        let directory = tempfile::tempdir().unwrap();
        let (directory, keys) = (directory.path(), ["a", "b", "c"]);
        fs::write(directory.join("notes.txt"), "notes").unwrap();
        for (seconds, key) in (1..).zip(keys) {
            write_entry(directory, key, &[0; 1000]).unwrap();
            let file = fs::File::options().write(true).open(locate_entry(directory, key).0).unwrap();
            file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds)).unwrap();
        }
        let list_present = || keys.map(|key| read_entry(directory, key).is_some());
        evict_oldest_entries(directory, 2, u64::MAX).unwrap();
        assert_eq!(list_present(), [false, true, true]);
        evict_oldest_entries(directory, 2, 1500).unwrap();
        assert_eq!(list_present(), [false, false, true]);
        assert!(directory.join("notes.txt").exists());
    }
}
