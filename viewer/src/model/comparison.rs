//! Runs a program on the GPU and in the interpreter, and compares what they print.

use lanemap::{Choice, Device, DeviceOptions, Error, Result};

use super::Notice;
use super::analysis::Input;

/// What a run printed, and its fault.
struct Run {
    device: String,
    printed: String,
    result: Result<()>,
}

async fn run(input: &Input, choice: Choice) -> Result<Run> {
    let options = DeviceOptions { choice, subgroup_size: input.subgroup_size, ..Default::default() };
    // Opening the device first distinguishes a missing device from a failing program.
    let device = Device::open_async(&options).await?.name().into();
    let mut printed = Vec::new();
    let result = input.program()?.run_async("main", &options, &mut printed).await;
    Ok(Run { device, printed: String::from_utf8_lossy(&printed).into(), result })
}

pub async fn compare_backends(input: &Input) -> Notice {
    let both = async { Ok(compare_runs(&run(input, Choice::Gpu).await?, &run(input, Choice::Interpreter).await?)) };
    both.await.unwrap_or_else(|error: Error| Notice::Error(format!("Nothing ran on the GPU: {}", error.message())))
}

fn compare_runs(gpu: &Run, interpreter: &Run) -> Notice {
    let [mut gpu_lines, mut interpreter_lines] = [gpu, interpreter].map(Run::lines);
    let count = gpu_lines.len().max(interpreter_lines.len());
    [&mut gpu_lines, &mut interpreter_lines].into_iter().for_each(|lines| lines.resize(count, "nothing".into()));
    let device = &gpu.device;
    match gpu_lines.iter().zip(&interpreter_lines).position(|(gpu_line, interpreter_line)| gpu_line != interpreter_line)
    {
        Some(index) => Notice::Error(format!(
            "{device} differs from the interpreter at line {} of the output: {} against {}",
            index + 1,
            gpu_lines[index],
            interpreter_lines[index]
        )),
        None if gpu.result.is_err() => {
            Notice::Success(format!("{device} agrees with the interpreter: both end in {}", gpu_lines[count - 1]))
        }
        None if count == 0 => Notice::Error(format!("The program ran on {device}, but it prints nothing to compare")),
        None => Notice::Success(format!("{device} agrees with the interpreter on every line printed")),
    }
}

impl Run {
    /// Each printed line, and then the fault. A fault is compared by location, since devices may report different
    /// threads.
    fn lines(&self) -> Vec<String> {
        let fault = self.result.as_ref().err().map(|error| match error.location() {
            Some((line, _)) => format!("a fault at line {line}"),
            None => format!("the fault \"{}\"", error.message()),
        });
        let printed = self.printed.lines().map(|line| format!("\"{line}\""));
        printed.chain(fault).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_first_difference_is_named() {
        let run = |printed: &str| Run { device: "A GPU".into(), printed: printed.into(), result: Ok(()) };
        let expected = "A GPU differs from the interpreter at line 2 of the output: nothing against \"2\"";
        assert_eq!(compare_runs(&run("1\n"), &run("1\n2\n")), Notice::Error(expected.into()));
        assert!(matches!(compare_runs(&run(""), &run("")), Notice::Error(text) if text.contains("nothing to compare")));
    }
}
