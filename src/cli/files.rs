//! The command's input files, and its error type.

use std::io::{self, Read};
use std::path::Path;
use std::{fmt, fs};

use lanemap::Program;

pub type CliError = Box<dyn fmt::Display + Send>;
pub type CliResult<T = ()> = Result<T, CliError>;

pub fn describe_io_error(subject: impl fmt::Display) -> impl FnOnce(io::Error) -> CliError {
    move |error| Box::new(format!("error: {subject}: {error}"))
}

pub fn to_cli_error(error: lanemap::Error) -> CliError {
    Box::new(error)
}

pub fn load(file: &Path) -> CliResult<Program> {
    let (name, bytes) = if file == Path::new("-") {
        ("<stdin>".into(), read_text(io::stdin()))
    } else {
        (file.display().to_string(), fs::File::open(file).and_then(read_text))
    };
    let bytes = bytes.map_err(describe_io_error(&name))?;
    if bytes.starts_with(b"ML\xEFR") {
        return Err(Box::new(format!("error: {name} is MLIR bytecode; `mlir-opt` prints it as text")));
    }
    Program::parse(&name, &encoding_rs::UTF_8.decode(&bytes).0).map_err(to_cli_error)
}

/// Stops at the limit, so that an endless stream is rejected too.
fn read_text(reader: impl Read) -> io::Result<Vec<u8>> {
    let (mut bytes, mut reader) = (Vec::new(), reader.take(Program::TEXT_LIMIT as u64));
    reader.read_to_end(&mut bytes)?;
    match reader.into_inner().read(&mut [0])? {
        0 => Ok(bytes),
        _ => Err(io::Error::other(format!("it exceeds the limit of {} bytes", Program::TEXT_LIMIT))),
    }
}
