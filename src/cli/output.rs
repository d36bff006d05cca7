//! Writes the command's output files, so that an interrupt leaves them consistent.

use std::ffi::c_int;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use lanemap::{Compiled, CompiledShader, atomic_file};
use rayon::prelude::*;
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::files::{CliResult, describe_io_error};

const MANIFEST_FILE: &str = "manifest.json";

/// An existing directory for results.
pub struct OutputDirectory<'p>(&'p Path);

impl OutputDirectory<'_> {
    /// Writes the concatenation of `parts` to the file `name`, completely or not at all.
    pub fn write_file(&self, name: &str, parts: &[&[u8]]) -> CliResult {
        let path = self.0.join(name);
        atomic_file::write_file(&path, parts).map_err(describe_io_error(path.display()))
    }

    fn remove_file(&self, name: &str) -> CliResult {
        let path = self.0.join(name);
        atomic_file::remove_file(&path).map_err(describe_io_error(path.display()))
    }
}

/// Creates the directory `path`, and calls `write_files` with SIGINT and SIGTERM deferred until it returns.
///
/// The signal handlers cannot be uninstalled, so this must be the command's last step that can block.
pub fn write_directory(path: &Path, write_files: impl FnOnce(&OutputDirectory) -> CliResult) -> CliResult {
    std::fs::create_dir_all(path).map_err(describe_io_error(path.display()))?;
    let pending_signal = Arc::new(AtomicUsize::new(0));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_usize(signal, pending_signal.clone(), signal as usize)
            .map_err(describe_io_error("the signal handler"))?;
    }
    let result = write_files(&OutputDirectory(path));
    if let signal @ 1.. = pending_signal.load(Ordering::SeqCst) {
        signal_hook::low_level::emulate_default_handler(signal as c_int)
            .map_err(describe_io_error("the signal handler"))?;
    }
    result
}

/// The old manifest is removed first and the new one is written last, so a manifest always matches the shaders that
/// it names, even after SIGKILL or a failed write.
pub fn write_shaders(compiled: &Compiled, path: &Path) -> CliResult {
    let manifest = compiled.manifest();
    write_directory(path, |directory| {
        directory.remove_file(MANIFEST_FILE)?;
        let write_shader = |shader: &CompiledShader| directory.write_file(&shader.file, &[&shader.code]);
        match &compiled.shaders[..] {
            [only] => write_shader(only)?,
            all => all.par_iter().try_for_each(write_shader)?,
        }
        directory.write_file(MANIFEST_FILE, &[manifest.as_bytes()])
    })
}
