//! Writes a file so that it is complete or absent, however the process ends.
//!
//! The `lanemap` command shares this module; it is not part of the library's API.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

/// Creates or replaces the file at `path` with the concatenation of `parts`. The data is not synced to disk.
pub fn write_file(path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    let directory = path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
    #[cfg(target_os = "linux")]
    if let Ok(mut file) = unnamed::create_file(directory) {
        write_parts(&mut file, parts)?;
        // Linking needs /proc, which may not be mounted.
        if unnamed::link_file(&file, path).is_ok() {
            return Ok(());
        }
    }
    write_and_rename(directory, path, parts)
}

/// Removes the file at `path`, if there is one.
pub fn remove_file(path: &Path) -> io::Result<()> {
    std::fs::remove_file(path)
        .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

fn write_parts(file: &mut File, parts: &[&[u8]]) -> io::Result<()> {
    parts.iter().try_for_each(|part| file.write_all(part))
}

/// The portable method. Its temporary file remains if the process is killed before the rename.
fn write_and_rename(directory: &Path, path: &Path, parts: &[&[u8]]) -> io::Result<()> {
    // `tempfile_in` would create a file that only its owner can read.
    let mut file = tempfile::Builder::new().make_in(directory, |path| File::create_new(path))?;
    write_parts(file.as_file_mut(), parts)?;
    file.persist(path).map(drop).map_err(io::Error::from)
}

/// Files that have no directory entry until they are complete, so that even SIGKILL leaves nothing behind.
#[cfg(target_os = "linux")]
mod unnamed {
    use std::fs::File;
    use std::io;
    use std::os::fd::AsRawFd;
    use std::path::Path;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat, open};
    use rustix::io::Errno;

    /// Fails if the file system does not support `O_TMPFILE`.
    pub fn create_file(directory: &Path) -> io::Result<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        Ok(open(directory, flags, Mode::from_raw_mode(0o666))?.into())
    }

    /// `linkat` cannot replace a file, and a rename would need a temporary name, so the old file is removed first.
    pub fn link_file(file: &File, path: &Path) -> io::Result<()> {
        let source = format!("/proc/self/fd/{}", file.as_raw_fd());
        // An open descriptor defers freeing the old file's blocks, which keeps the interval without a file short.
        let mut _old_file = None;
        loop {
            match linkat(CWD, &source, CWD, path, AtFlags::SYMLINK_FOLLOW) {
                Err(Errno::EXIST) => {
                    _old_file = open(path, OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC, Mode::empty()).ok();
                    super::remove_file(path)?;
                }
                result => return Ok(result?),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn both_methods_replace_a_file_and_leave_no_temporary_file() {
        let directory = tempfile::tempdir().unwrap();
        let (file, subdirectory) = (directory.path().join("file"), directory.path().join("subdirectory"));
        fs::create_dir(&subdirectory).unwrap();
        write_and_rename(directory.path(), &file, &[b"a", b"b"]).unwrap();
        let permissions = fs::metadata(&file).unwrap().permissions();
        write_file(&file, &[b"c", b"d"]).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"cd");
        assert_eq!(fs::metadata(&file).unwrap().permissions(), permissions);
        write_and_rename(directory.path(), &file, &[b"e"]).unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"e");
        assert!(write_file(&subdirectory, &[b"f"]).is_err());
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 2);
    }
}
