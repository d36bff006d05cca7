//! Runs kernels on the host, as core IR or, for a target, as legal IR.

mod emulator;

pub use emulator::Emulator;

use super::{Backend, KernelLaunch, LaunchContext};
use crate::abi::CoherenceState;
use crate::diagnostic::Result;
use crate::interp::{self, Checker};
use crate::target::Target;

#[derive(Default)]
pub struct Interpreter {
    /// Whether each launch runs under a new checker, and fails on its first finding.
    pub checks_launches: bool,
}

impl Backend for Interpreter {
    fn name(&self) -> &str {
        "interpreter"
    }

    fn target(&self) -> Option<&Target> {
        None
    }

    /// After a fault, invalidates the written buffers: those whose state has changed from `Synchronized` to `Host`.
    fn launch(&mut self, launch: &mut KernelLaunch, mut context: LaunchContext) -> Result<()> {
        let ids = launch.kernel.buffer_arguments.iter().map(|&index| launch.arguments.get_memref(index).buffer);
        // A checker would count the change of state as a step, and a fault ends its run anyway.
        if context.checker.is_none() {
            for id in ids.clone() {
                context.memory.get(id)?.state = CoherenceState::Synchronized;
            }
        }
        let Err(fault) = self.interpret(launch, &mut context) else { return Ok(()) };
        for id in ids {
            if context.memory.get(id)?.state == CoherenceState::Host {
                context.memory.invalidate(id);
            }
        }
        Err(fault)
    }
}

impl Interpreter {
    fn interpret(&self, launch: &KernelLaunch, context: &mut LaunchContext) -> Result<()> {
        let KernelLaunch { kernel, config, arguments, .. } = launch;
        let mut launch_checker = self.create_launch_checker(launch, context.checker.as_deref_mut())?;
        let checker = launch_checker.as_mut().or(context.checker.as_deref_mut());
        let code = kernel.get_interpreter_code(config.subgroup_size, checker.is_some())?;
        let inputs = arguments.to_input_values();
        let result = interp::launch(&kernel.core, code, config, &inputs, context.memory, context.printed, checker);
        let finding =
            launch_checker.and_then(|checker| checker.report(&kernel.source, None).findings.into_iter().next());
        finding.map_or(result, |finding| Err(finding.into_error()))
    }

    /// Returns a checker for this launch alone, if it needs one.
    fn create_launch_checker(
        &self,
        launch: &KernelLaunch,
        run_checker: Option<&mut Checker>,
    ) -> Result<Option<Checker>> {
        let Some(run_checker) = run_checker else { return Ok(self.checks_launches.then(Checker::default)) };
        // The checker of a run can locate findings only in that program's source, and a binary has its own.
        if !launch.kernel.is_from_binary() {
            return Ok(None);
        }
        run_checker.record_launch(&launch.kernel.core);
        for &argument_index in &launch.kernel.buffer_arguments {
            let memref = launch.arguments.get_memref(argument_index);
            run_checker.on_host_write((memref.buffer.to_word(), 0), None, memref.end_byte)?;
        }
        Ok(Some(run_checker.for_other_source()))
    }
}
