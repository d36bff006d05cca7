//! Standard output, diagnostics, and a progress line for long work on a terminal.

use std::fmt;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::time::Duration;

use indicatif::{FormattedDuration, ProgressBar, ProgressFinish, ProgressState, ProgressStyle};

/// Work that finishes sooner shows no progress line.
const PROGRESS_DELAY: Duration = Duration::from_secs(1);

pub struct Console {
    progress: ProgressBar,
}

impl Console {
    pub fn new() -> Self {
        let blank = ProgressStyle::with_template("").expect("the template is empty");
        Self { progress: ProgressBar::new_spinner().with_style(blank).with_finish(ProgressFinish::AndClear) }
    }

    /// Sets the description in the progress line.
    pub fn start_activity(&self, description: String) {
        let line = move |state: &ProgressState, line: &mut dyn fmt::Write| {
            if state.elapsed() >= PROGRESS_DELAY {
                _ = write!(line, "{} {description}", FormattedDuration(state.elapsed()));
            }
        };
        let style = ProgressStyle::with_template("{line}").expect("the template is one key");
        self.progress.set_style(style.with_key("line", line));
        if !self.progress.is_hidden() {
            self.progress.enable_steady_tick(PROGRESS_DELAY / 4);
        }
    }

    /// Writes a line to standard error. A failure is ignored, since it cannot be reported.
    pub fn print_diagnostic(&self, message: impl fmt::Display) {
        self.progress.suspend(|| _ = writeln!(io::stderr(), "{message}"));
    }

    pub fn create_output(&self) -> impl Write {
        // Output to a terminal is unbuffered, so that each line appears at once.
        let capacity = if io::stdout().is_terminal() { 0 } else { 1 << 16 };
        BufWriter::with_capacity(capacity, StandardOutput(&self.progress))
    }
}

/// Standard output. The command exits successfully if the pipe is closed.
struct StandardOutput<'c>(&'c ProgressBar);

impl StandardOutput<'_> {
    fn with_stdout<T>(&self, write: impl FnOnce(io::Stdout) -> io::Result<T>) -> io::Result<T> {
        let result = self.0.suspend(|| write(io::stdout()));
        if result.as_ref().is_err_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            self.0.finish_and_clear();
            std::process::exit(0);
        }
        result
    }
}

impl Write for StandardOutput<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // The progress line would overwrite an incomplete line. Standard output buffers such a line, unless it is long.
        self.with_stdout(|mut out| out.write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.finish_and_clear();
        self.with_stdout(|mut out| out.flush())
    }
}
