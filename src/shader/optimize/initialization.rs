//! Finds the workgroup buffers that are written before they are read, and so need not be zeroed.
//!
//! It evaluates the addresses and conditions that depend only on thread ids and loop counters, for every thread. A
//! store counts if its address is known and it certainly runs. A load that may run must read what its own thread has
//! stored, or what any thread has stored before a barrier. All threads reach each barrier at this stage.

use std::rc::Rc;

use crate::analysis::linear::find_definitions;
use crate::diagnostic::Result;
use crate::ir::eval::{Format, sign_extend};
use crate::ir::keywords::BarrierScope;
use crate::ir::views::{AccessOp, ForOp, IfOp};
use crate::ir::{Block, Body, Op, OpKind, Scalar, Value, attr};
use crate::shader::builtin::is_thread_id;
use crate::shader::{BufferLocation, Context, accesses_by_buffer, buffer_of, element_of};

/// A longer loop is analysed once, with an unknown induction variable.
const MAX_ITERATIONS: i64 = 128;
/// A value that is defined deeper in an expression is unknown.
const MAX_DEPTH: u32 = 48;
/// After this many steps, each for one thread, the analysis gives up.
const MAX_STEPS: usize = 1 << 20;

/// The bits of a value in each thread, or one entry if they are equal in all.
#[derive(Clone)]
struct ThreadValues(Rc<[u64]>);

impl ThreadValues {
    fn get(&self, thread: u16) -> u64 {
        self.0[usize::from(thread).min(self.0.len() - 1)]
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Cell {
    Undefined,
    /// This thread has stored it since the last barrier.
    StoredBy(u16),
    Defined,
}

/// What is known about a buffer at one point of the body.
#[derive(Clone)]
struct Contents {
    buffer: usize,
    cell_bytes: u64,
    /// Empty once all are defined.
    cells: Rc<Vec<Cell>>,
    may_read_undefined: bool,
}

struct Analysis<'a> {
    body: &'a Body,
    thread_count: u16,
    definitions: Vec<Option<&'a Op>>,
    /// By value: `None` if it has not been evaluated, and `Some(None)` if it is unknown.
    values: Vec<Option<Option<ThreadValues>>>,
    contents: Vec<Contents>,
    /// The number of accesses and branches so far whose address or condition was unknown, or that failed.
    imprecision_count: usize,
    step_count: usize,
}

pub fn run(body: Body, context: &Context) -> Result<Body> {
    let contents = list_candidates(&body, context);
    let (Ok(thread_count), false) = (u16::try_from(context.layout.thread_count()), contents.is_empty()) else {
        return Ok(body);
    };
    let threads: Vec<u16> = (0..thread_count).collect();
    let thread_ids = ThreadValues(threads.iter().map(|&thread| thread.into()).collect());
    let mut values = vec![None; body.values.len()];
    body.block.walk(&mut |op| {
        if is_thread_id(op) {
            values[op.result().index()] = Some(Some(thread_ids.clone()));
        }
    });
    let definitions = find_definitions(&body);
    let mut analysis =
        Analysis { body: &body, thread_count, definitions, values, contents, imprecision_count: 0, step_count: 0 };
    analysis.visit_block(&body.block, &threads);
    for contents in analysis.contents.iter().filter(|contents| !contents.may_read_undefined) {
        context.buffers.borrow_mut()[contents.buffer].is_written_before_read = true;
    }
    Ok(body)
}

/// The workgroup buffers that would be zeroed, in their initial state.
fn list_candidates(body: &Body, context: &Context) -> Vec<Contents> {
    let buffers = context.buffers.borrow();
    let get_size = |buffer: usize| match buffers[buffer].location {
        BufferLocation::Workgroup { bytes } if !buffers[buffer].is_written_before_read => Some(bytes),
        _ => None,
    };
    if (0..buffers.len()).all(|buffer| get_size(buffer).is_none()) {
        return Vec::new();
    }
    let get_alignment = |op: &&Op| match body.values.constant(AccessOp::new(op).base()) {
        Some(0) => element_of(body, op).bytes().unwrap_or(1),
        _ => 1,
    };
    let create_contents = |(buffer, accesses): (usize, Vec<&Op>)| {
        let (bytes, cell_bytes) = (get_size(buffer)?, accesses.iter().map(get_alignment).min()?);
        let cells = Rc::new(vec![Cell::Undefined; bytes.div_ceil(cell_bytes).max(1) as usize]);
        Some(Contents { buffer, cell_bytes, cells, may_read_undefined: false })
    };
    accesses_by_buffer(body, buffers.len()).into_iter().enumerate().filter_map(create_contents).collect()
}

impl Contents {
    fn is_undecided(&self) -> bool {
        !self.may_read_undefined && !self.cells.is_empty()
    }

    fn pass_barrier(&mut self) {
        if !self.cells.contains(&Cell::Undefined) {
            self.cells = Rc::default();
        } else if self.cells.iter().any(|cell| matches!(cell, Cell::StoredBy(_))) {
            let cells = Rc::make_mut(&mut self.cells).iter_mut();
            cells.filter(|cell| **cell != Cell::Undefined).for_each(|cell| *cell = Cell::Defined);
        }
    }

    /// Keeps what is also true of `other`. Threads may take different branches, so the storing thread must be equal.
    fn intersect(&mut self, other: Self) {
        self.may_read_undefined |= other.may_read_undefined;
        if self.cells.is_empty() {
            self.cells = other.cells;
        } else if !Rc::ptr_eq(&self.cells, &other.cells) {
            for (cell, &other_cell) in Rc::make_mut(&mut self.cells).iter_mut().zip(other.cells.iter()) {
                if *cell == Cell::Defined {
                    *cell = other_cell;
                } else if other_cell != Cell::Defined && other_cell != *cell {
                    *cell = Cell::Undefined;
                }
            }
        }
    }
}

impl<'a> Analysis<'a> {
    fn evaluate(&mut self, value: Value, depth: u32) -> Option<ThreadValues> {
        if let Some(bits) = self.body.values.constant(value) {
            return Some(ThreadValues([bits].into()));
        }
        if let Some(known) = &self.values[value.index()] {
            return known.clone();
        }
        let definition = self.definitions[value.index()].filter(|_| depth < MAX_DEPTH);
        let result = definition.and_then(|op| self.evaluate_op(op, depth + 1));
        self.values[value.index()] = Some(result.clone());
        result
    }

    fn evaluate_op(&mut self, op: &Op, depth: u32) -> Option<ThreadValues> {
        // Floats may differ between devices.
        let get_format = |value: Value| Format::of(Some(&self.body.values[value]).filter(|ty| ty.is_integer())?, 64);
        let (operand_format, result_format) = (get_format(*op.operands.first()?)?, get_format(op.result())?);
        let function = Scalar::of(op).function()?;
        let operands = op.operands.iter().map(|&operand| self.evaluate(operand, depth)).collect::<Option<Vec<_>>>()?;
        let count = operands.iter().map(|operand| operand.0.len()).max()?;
        self.step_count += count;
        let evaluate_thread = |thread: usize| {
            let [x, y, z] = [0, 1, 2].map(|index| operands.get(index).map_or(0, |operand| operand.get(thread as u16)));
            function(x, y, z, operand_format, result_format)
        };
        Some(ThreadValues((0..count).map(evaluate_thread).collect()))
    }

    /// The position in `contents` of the buffer that `op` accesses, if its result is still open.
    fn find_undecided_buffer(&self, op: &Op) -> Option<usize> {
        let buffer = AccessOp::matches(op).then(|| buffer_of(&self.body.values, op))?;
        self.contents.iter().position(|contents| contents.buffer == buffer && contents.is_undecided())
    }

    /// `threads` are those that may run the block. The state afterwards assumes that they all have.
    fn visit_block(&mut self, block: &'a Block, threads: &[u16]) {
        for op in block.body() {
            if threads.is_empty() || !self.contents.iter().any(Contents::is_undecided) {
                return;
            }
            if !op.any(&|op| op.kind == OpKind::Barrier || self.find_undecided_buffer(op).is_some()) {
                continue;
            }
            self.step_count += threads.len();
            if self.step_count > MAX_STEPS {
                let undecided = self.contents.iter_mut().filter(|contents| contents.is_undecided());
                return undecided.for_each(|contents| contents.may_read_undefined = true);
            }
            match op.kind {
                OpKind::Barrier if op.get(attr::BARRIER_SCOPE) == Some(BarrierScope::Subgroup) => {}
                OpKind::Barrier => self.contents.iter_mut().for_each(Contents::pass_barrier),
                OpKind::If => self.visit_if(IfOp::new(op), threads),
                OpKind::For => self.visit_for(op, threads),
                OpKind::While => self.visit_unbounded_loop(op, threads),
                _ => self.visit_access(AccessOp::new(op), threads),
            }
        }
    }

    fn visit_if(&mut self, op: IfOp<'a>, threads: &[u16]) {
        if let Some(condition) = self.evaluate(op.condition(), 0) {
            let (then_threads, else_threads): (Vec<u16>, Vec<u16>) =
                threads.iter().partition(|&&thread| condition.get(thread) != 0);
            self.visit_block(op.then_block(), &then_threads);
            return self.visit_block(op.else_block(), &else_threads);
        }
        self.imprecision_count += 1;
        let before = self.contents.clone();
        self.visit_block(op.then_block(), threads);
        let after_then = std::mem::replace(&mut self.contents, before);
        self.visit_block(op.else_block(), threads);
        self.intersect_contents(after_then);
    }

    fn intersect_contents(&mut self, others: Vec<Contents>) {
        self.contents.iter_mut().zip(others).for_each(|(contents, other)| contents.intersect(other));
    }

    /// The loop may not run at all. A later iteration sees at least the cells that the first one sees.
    fn visit_unbounded_loop(&mut self, op: &'a Op, threads: &[u16]) {
        self.imprecision_count += 1;
        let before = self.contents.clone();
        op.blocks().for_each(|block| self.visit_block(block, threads));
        self.intersect_contents(before);
    }

    fn visit_for(&mut self, loop_op: &'a Op, threads: &[u16]) {
        let op = ForOp::new(loop_op);
        self.start_iteration(op, None);
        let Some(iterations) = self.find_iterations(op) else { return self.visit_unbounded_loop(loop_op, threads) };
        let select_threads = |iteration: i64| -> Vec<u16> {
            threads.iter().copied().filter(|&thread| iteration < iterations[usize::from(thread)].count).collect()
        };
        let max_count = threads.iter().map(|&thread| iterations[usize::from(thread)].count).max().unwrap_or(0);
        let (before, imprecision_count) = (self.contents.clone(), self.imprecision_count);
        self.visit_block(op.body(), &select_threads(0));
        if self.imprecision_count == imprecision_count || max_count > MAX_ITERATIONS || self.step_count > MAX_STEPS {
            return;
        }
        (self.contents, self.imprecision_count) = (before, imprecision_count);
        for iteration in 0..max_count {
            let get_index = |range: &Iterations| range.first.wrapping_add(range.step.wrapping_mul(iteration)) as u32;
            self.start_iteration(
                op,
                Some(ThreadValues(iterations.iter().map(|range| get_index(range).into()).collect())),
            );
            self.visit_block(op.body(), &select_threads(iteration));
        }
    }

    /// Sets the induction variable, and forgets the values that were computed from it.
    fn start_iteration(&mut self, op: ForOp, index: Option<ThreadValues>) {
        op.body().walk(&mut |inner| {
            if !is_thread_id(inner) {
                inner.results.iter().for_each(|result| self.values[result.index()] = None);
            }
        });
        self.values[op.induction_variable().index()] = Some(index);
    }

    /// The iterations of each thread, if the loop has known 32-bit bounds.
    fn find_iterations(&mut self, op: ForOp) -> Option<Vec<Iterations>> {
        if self.body.values[op.lower()].bits() != Some(32) {
            return None;
        }
        let [lower, upper, step] = op.bounds().map(|bound| self.evaluate(bound, 0));
        let bounds = [lower?, upper?, step?];
        let extend = |bits: u64| if op.is_unsigned() { bits as i64 } else { sign_extend(bits, 32) };
        let get_iterations = |thread: u16| {
            let [first, end, step] = bounds.each_ref().map(|bound| extend(bound.get(thread)));
            (step > 0).then(|| Iterations { first, step, count: ((end - first).max(0) + step - 1) / step })
        };
        (0..self.thread_count).map(get_iterations).collect()
    }

    fn visit_access(&mut self, access: AccessOp, threads: &[u16]) {
        let position = self.find_undecided_buffer(&access).expect("other accesses are skipped");
        let is_write_only = matches!(access.kind, OpKind::Store | OpKind::StoreMatrix);
        let is_matrix = matches!(access.kind, OpKind::LoadMatrix | OpKind::StoreMatrix);
        let [base, index, in_bounds] =
            [access.base(), access.index(), access.in_bounds()].map(|value| self.evaluate(value, 0));
        let contents = &mut self.contents[position];
        let Some((base, index)) = base.zip(index).filter(|_| !is_matrix && (in_bounds.is_some() || !is_write_only))
        else {
            self.imprecision_count += 1;
            contents.may_read_undefined = !is_write_only;
            return;
        };
        let element_bytes = element_of(self.body, &access).bytes().expect("a number");
        let cell_count = (element_bytes * access.element_count() as u64 / contents.cell_bytes) as usize;
        let is_active = |thread: &u16| in_bounds.as_ref().is_none_or(|in_bounds| in_bounds.get(*thread) != 0);
        for thread in threads.iter().copied().filter(is_active) {
            let byte_offset = u64::from(base.get(thread) as u32) + u64::from(index.get(thread) as u32) * element_bytes;
            let start = usize::try_from(byte_offset / contents.cell_bytes).unwrap_or(usize::MAX);
            let range = start..start.saturating_add(cell_count);
            let is_readable = |cell: &Cell| [Cell::Defined, Cell::StoredBy(thread)].contains(cell);
            if is_write_only {
                let cells = Rc::make_mut(&mut contents.cells).get_mut(range).unwrap_or_default().iter_mut();
                cells.filter(|cell| **cell == Cell::Undefined).for_each(|cell| *cell = Cell::StoredBy(thread));
            } else if !contents.cells.get(range).is_some_and(|cells| cells.iter().all(is_readable)) {
                self.imprecision_count += 1;
                contents.may_read_undefined = true;
                return;
            }
        }
    }
}

/// The values of a loop's induction variable in one thread.
struct Iterations {
    first: i64,
    step: i64,
    count: i64,
}
