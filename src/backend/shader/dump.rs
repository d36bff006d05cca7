//! Saves the shaders that a device compiles, for a disassembler or a vendor's offline compiler.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::codegen::{self, Language};
use crate::diagnostic::{Error, ErrorKind, Result};
use crate::shader::Shader;
use crate::support::atomic_file;

static OUTPUT_DIRECTORY: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| std::env::var_os("LANEMAP_DUMP_SHADERS").map(PathBuf::from));

/// Writes `INDEX-NAME.spv` to the directory that `LANEMAP_DUMP_SHADERS` names, if it is set.
pub fn dump_shader(shader: &Shader, kernel_name: &str) -> Result<()> {
    static NEXT_INDEX: AtomicUsize = AtomicUsize::new(0);
    let Some(directory) = &*OUTPUT_DIRECTORY else { return Ok(()) };
    let module = codegen::lower(shader, codegen::Options::for_language(Language::Spirv));
    let code = Language::Spirv.write(&module, shader)?;
    let name: String = kernel_name.chars().filter(|&c| c.is_ascii_alphanumeric() || c == '_').take(64).collect();
    let path = directory.join(format!("{:03}-{name}.spv", NEXT_INDEX.fetch_add(1, Ordering::Relaxed)));
    std::fs::create_dir_all(directory)
        .and_then(|()| atomic_file::write_file(&path, &[&code]))
        .map_err(|error| Error::caused_by(&format!("cannot write {}", path.display()), &error).with_kind(ErrorKind::Io))
}
