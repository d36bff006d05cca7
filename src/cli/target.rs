//! The value of `--target`.

use std::path::Path;

use lanemap::Target;

use crate::files::{CliResult, load, to_cli_error};

/// Resolves `argument` to a built-in target, or to the GPU in that file whose name contains `device_name`.
/// A file takes precedence over a built-in target of the same name.
pub fn load_target(argument: &Path, device_name: Option<&str>) -> CliResult<Target> {
    let path = argument.display();
    match argument.to_str().and_then(Target::from_name).filter(|_| !argument.is_file()) {
        Some(target) if device_name.is_none() => Ok(target),
        Some(_) => Err(Box::new(format!("error: --device selects a GPU in a file, and {path} is a built-in target"))),
        None if argument.exists() || argument == Path::new("-") => {
            load(argument)?.target(device_name.unwrap_or_default()).map_err(to_cli_error)
        }
        None => {
            let names: Vec<&str> = Target::BUILTIN.iter().map(|&(name, _)| name).collect();
            Err(Box::new(format!("error: {path} is neither a file nor a built-in target ({})", names.join(", "))))
        }
    }
}
