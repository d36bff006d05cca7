//! The analysis of one text and one of its blocks: its trace, mapped loops and shaders.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use lanemap::check::{Cancel, CheckOptions, Focus, Footprint, Hardware, Report, Step, Trace};
use lanemap::mapping::{Assignment, LoopMap, Seat, Unit};
use lanemap::{CompileOptions, Program, Result, SubgroupSize};

pub const HARDWARE: Hardware = Hardware::USUAL;
const MAX_CACHED_BLOCK_SEATS: usize = 1 << 16;

/// The inputs of an analysis, other than the block.
#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    pub name: String,
    pub text: Arc<str>,
    pub subgroup_size: SubgroupSize,
    pub steps: u64,
}

impl Input {
    pub fn program(&self) -> Result<Program> {
        Program::parse(&self.name, &self.text)
    }

    fn options(&self, cancel: Cancel, focus: Option<Focus>) -> CheckOptions {
        CheckOptions { subgroup_size: self.subgroup_size, steps: self.steps, cancel, focus, ..Default::default() }
    }

    /// Runs the whole program under the checker.
    pub fn check(&self, cancel: Cancel) -> Result<Report> {
        self.program()?.check(&self.options(cancel, None))
    }
}

/// A mapped loop, as the chosen block runs it.
pub struct Loop {
    pub map: LoopMap,
    pub assignment: Assignment,
    /// One for each thread.
    pub seats: Vec<Seat>,
    /// The footprint of the loop's body.
    pub footprint: Arc<Footprint>,
    /// A cache of the seats of recently displayed blocks.
    block_seats: Mutex<HashMap<u64, Seat>>,
}

impl Loop {
    pub fn block_seat(&self, block: u64) -> Seat {
        let mut seats = self.block_seats.lock().unwrap_or_else(PoisonError::into_inner);
        if seats.len() > MAX_CACHED_BLOCK_SEATS {
            seats.clear();
        }
        seats.entry(block).or_insert_with(|| self.assignment.seat(block, 0)).clone()
    }
}

pub struct Analysis {
    pub input: Input,
    pub focus: Focus,
    pub trace: Option<Trace>,
    /// The footprint of the whole trace.
    pub footprint: Arc<Footprint>,
    /// The loops of the traced kernel. If nothing is launched, those of every kernel whose sizes are known.
    pub loops: Vec<Loop>,
    /// The shaders, or why there are none.
    pub wgsl: String,
}

impl Analysis {
    pub fn new(input: Input, mut focus: Focus, cancel: Cancel) -> Result<Self> {
        let program = input.program()?;
        let trace_of = |focus| Ok(program.check(&input.options(cancel.clone(), Some(focus)))?.trace);
        let mut trace = trace_of(focus)?;
        // An edit may have removed the launch.
        if trace.is_none() && focus.launch > 0 {
            focus.launch = 0;
            trace = trace_of(focus)?;
        }
        let footprint = |includes: &dyn Fn(&&Step) -> bool| {
            Arc::new(
                trace
                    .as_ref()
                    .map(|trace| trace.footprint(trace.steps.iter().filter(includes), &HARDWARE))
                    .unwrap_or_default(),
            )
        };
        let mut loops: Vec<Loop> = Vec::new();
        for mut map in program.loop_maps(input.subgroup_size)? {
            if let Some(trace) = &trace {
                if map.kernel_line != trace.line || loops.iter().any(|known| known.map.offset() == map.offset()) {
                    continue;
                }
                map = map.in_launch(trace.topology)?;
            }
            loops.extend(map.assignment.clone().map(|assignment| {
                let topology = assignment.topology;
                let seats = assignment.seats(topology.linear_block(topology.nearest_block(focus.block)));
                let footprint = footprint(&|step| step.rounds(map.line).next().is_some());
                Loop { map, assignment, seats, footprint, block_seats: Mutex::default() }
            }));
        }
        let wgsl = wgsl(&program, &input, trace.as_ref()).unwrap_or_else(|error| format!("// {}", error.message()));
        Ok(Self { input, focus, footprint: footprint(&|_| true), trace, loops, wgsl })
    }

    /// The loop to show until another is chosen: the first that distinguishes a block's threads, if any does.
    pub fn first_loop(&self) -> usize {
        self.loops.iter().position(|found| found.map.unit != Unit::Block).unwrap_or(0)
    }
}

fn wgsl(program: &Program, input: &Input, trace: Option<&Trace>) -> Result<String> {
    let block = trace.map(|trace| trace.topology.block);
    let compiled =
        program.compile(&CompileOptions { subgroup_size: input.subgroup_size, block, ..Default::default() })?;
    let shown = compiled.shaders.iter().filter(|shader| trace.is_none_or(|trace| trace.kernel == shader.name));
    Ok(shown.map(|shader| format!("// {}\n{}\n", shader.file, String::from_utf8_lossy(&shader.code))).collect())
}
