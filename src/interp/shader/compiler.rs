//! Compiles the ops whose meaning is specific to legal IR: accesses to typed cells, builtins and calls.

use std::cell::RefCell;

use super::ShaderCode;
use super::matrices::{Array, MatrixCode};
use crate::abi::BufferLocation;
use crate::interp::code::{Address, Instruction, Slot};
use crate::interp::compiler::Compiler;
use crate::ir::eval::Format;
use crate::ir::views::{AccessOp, CallHelperOp};
use crate::ir::{Body, Op, OpKind, Type, attr};
use crate::shader::{Buffer, Builtin, HelperFunction, Shader, buffer_of};

/// A buffer that a shader declares.
#[derive(Clone, Copy)]
struct LinkedBuffer {
    /// The address of its first scalar.
    start: Address,
    /// The number of scalars in a cell.
    cell_length: u64,
}

/// What the entry point and the helper functions refer to.
pub struct ShaderLinkage<'a> {
    /// `None` for a buffer that is unused.
    buffers: Vec<Option<LinkedBuffer>>,
    functions: Vec<LinkedFunction<'a>>,
    builtins: RefCell<Vec<(Builtin, Slot)>>,
}

/// Shaders have no recursion, so each function has fixed slots in the frame.
struct LinkedFunction<'a> {
    body: &'a Body,
    first_slot: Slot,
    return_address: Slot,
}

impl ShaderCode {
    pub fn new(shader: &Shader) -> Self {
        Self::compile(&shader.body, &shader.functions, &shader.buffers, shader.layout.invocations)
    }

    pub(super) fn compile(
        body: &Body,
        functions: &[HelperFunction],
        buffers: &[Buffer],
        invocation_count: u32,
    ) -> Self {
        let mut compiler = Compiler::new(body);
        let (buffers, [workgroup_array_bytes, private_array_bytes]) = compiler.declare_buffers(buffers);
        let functions = functions.iter().map(|function| compiler.declare_function(&function.body)).collect();
        let linkage = ShaderLinkage { buffers, functions, builtins: RefCell::default() };
        compiler.linkage = Some(&linkage);
        compiler.compile_ops(&body.block.ops);
        compiler.compile_functions(&linkage.functions);
        let builtins = linkage.builtins.take();
        let code = compiler.code;
        let matrix_code = MatrixCode::new(body, |buffer| {
            let LinkedBuffer { start, cell_length } =
                linkage.buffers[buffer].expect("an accessed buffer has a cell type");
            let cell_bytes = cell_length as usize * usize::from(start.element_bytes);
            Array { buffer_number: code.frame[start.buffer as usize] as usize, cell_bytes }
        });
        Self { code, matrix_code, invocation_count, builtins, workgroup_array_bytes, private_array_bytes }
    }
}

impl<'a> Compiler<'a> {
    /// Returns the address of each buffer, and the sizes of the workgroup arrays and the private arrays.
    fn declare_buffers(&mut self, buffers: &[Buffer]) -> (Vec<Option<LinkedBuffer>>, [Vec<usize>; 2]) {
        let [zero, in_bounds] = [0, 1].map(|value| self.add_slot(value));
        let mut linked_buffers: Vec<Option<LinkedBuffer>> = vec![None; buffers.len()];
        let mut array_bytes = [Vec::new(), Vec::new(), Vec::new()];
        let mut buffer_numbers = 0..;
        for (space, sizes) in array_bytes.iter_mut().enumerate() {
            for (buffer_index, buffer) in buffers.iter().enumerate() {
                let (buffer_space, bytes) = match buffer.location {
                    BufferLocation::Storage(_) | BufferLocation::Status => (0, 0),
                    BufferLocation::Workgroup { bytes } => (1, bytes),
                    BufferLocation::Private { bytes } => (2, bytes),
                };
                let Some(cell) = buffer.storage_type.as_ref().filter(|_| buffer_space == space) else { continue };
                let element_bytes = cell.scalar_type().bytes().expect("a cell consists of numbers");
                let cell_length = cell.element_count() as u64;
                let number = match buffer.alias_of.and_then(|original| linked_buffers[original]) {
                    Some(original) => original.start.buffer,
                    None => {
                        sizes.push(bytes.max(1).next_multiple_of(element_bytes * cell_length) as usize);
                        self.add_slot(buffer_numbers.next().expect("an unbounded range"))
                    }
                };
                let start = Address {
                    buffer: number,
                    base: zero,
                    index: zero,
                    in_bounds,
                    element_bytes: element_bytes as u8,
                    is_atomic: buffer.is_atomic,
                };
                linked_buffers[buffer_index] = Some(LinkedBuffer { start, cell_length });
            }
        }
        let [_, workgroup_array_bytes, private_array_bytes] = array_bytes;
        (linked_buffers, [workgroup_array_bytes, private_array_bytes])
    }

    fn declare_function(&mut self, body: &'a Body) -> LinkedFunction<'a> {
        let first_slot = self.code.frame.len();
        self.code.frame.resize(first_slot + body.values.len(), 0);
        LinkedFunction { body, first_slot: first_slot as Slot, return_address: self.add_slot(0) }
    }

    /// Appends the functions' code, and replaces the function index in each call with that function's address.
    fn compile_functions(&mut self, functions: &[LinkedFunction<'a>]) {
        let mut addresses = Vec::new();
        for function in functions {
            addresses.push(self.get_next_address());
            self.body = function.body;
            self.first_slot = function.first_slot;
            self.compile_ops(function.body.block.body());
            self.emit(Instruction::Return { return_address: function.return_address });
        }
        for instruction in &mut self.code.instructions {
            if let Instruction::Call { target, .. } = instruction {
                *target = addresses[*target as usize];
            }
        }
    }

    pub(in crate::interp) fn compile_shader_op(&mut self, op: &Op, linkage: &ShaderLinkage) {
        match op.kind {
            OpKind::Builtin => self.compile_builtin(op, linkage),
            OpKind::CallHelper => self.compile_call(op, linkage),
            OpKind::Load | OpKind::Store | OpKind::Atomic | OpKind::CompareExchange => {
                self.compile_cell_access(AccessOp::new(op), linkage);
            }
            // Its slot keeps the initial value 0, which is the handle of a matrix of zeros.
            OpKind::MmaConstant => {}
            _ => self.compile_trap(op),
        }
    }

    fn compile_builtin(&mut self, op: &Op, linkage: &ShaderLinkage) {
        let builtin = Builtin::of(op);
        let mut builtins = linkage.builtins.borrow_mut();
        let index = builtins.iter().position(|&(other, _)| other == builtin).unwrap_or_else(|| {
            builtins.push((builtin, self.add_slot(0)));
            builtins.len() - 1
        });
        self.emit(Instruction::Move { from: builtins[index].1, to: self.get_slot(op.result()) });
    }

    fn compile_call(&mut self, op: &Op, linkage: &ShaderLinkage) {
        let index = CallHelperOp::new(op).callee_index();
        let LinkedFunction { body, first_slot, return_address } = linkage.functions[index];
        for (&operand, parameter) in op.operands.iter().zip(&body.block.args) {
            self.emit(Instruction::Move { from: self.get_slot(operand), to: first_slot + parameter.index() as Slot });
        }
        self.emit(Instruction::Call { target: index as u32, return_address });
        for (&result, returned) in op.results.iter().zip(body.block.yielded()) {
            self.emit(Instruction::Move { from: first_slot + returned.index() as Slot, to: self.get_slot(result) });
        }
    }

    /// Like `codegen`, this takes the element size from the buffer's cell type.
    fn compile_cell_access(&mut self, op: AccessOp, linkage: &ShaderLinkage) {
        let buffer = linkage.buffers[buffer_of(&self.body.values, &op)].expect("an accessed buffer has a cell type");
        let address = Address { index: self.compile_scalar_index(op, buffer.cell_length), ..buffer.start };
        if op.element_count() > 1 {
            self.compile_vector_access(op, address);
        } else if op.has(attr::UNIFORM) {
            // `workgroupUniformLoad` has a barrier on each side.
            let barrier = Op::new(OpKind::Barrier, op.span);
            self.compile_trap(&barrier);
            self.compile_access(op, address);
            self.compile_trap(&barrier);
        } else {
            self.compile_access(op, address);
        }
    }

    /// The access's index selects a cell, and its base a component. Returns the slot of that scalar's index.
    fn compile_scalar_index(&mut self, op: AccessOp, cell_length: u64) -> Slot {
        if cell_length == 1 {
            return self.get_slot(op.index());
        }
        let [index, cell_length] = [0, cell_length].map(|value| self.add_slot(value));
        let format = Format::of(&Type::I64, 64).expect("i64 is a scalar");
        self.emit_scalar(OpKind::MulI.into(), &[self.get_slot(op.index()), cell_length], index, format, format);
        self.emit_scalar(OpKind::AddI.into(), &[index, self.get_slot(op.base())], index, format, format);
        index
    }

    /// Accesses the whole cell that starts at `address`.
    fn compile_vector_access(&mut self, op: AccessOp, address: Address) {
        let elements = if op.kind == OpKind::Load { &op.results[..] } else { op.data_operands() };
        for (element_index, &element) in (0..).zip(elements) {
            let base = self.add_slot(element_index * u64::from(address.element_bytes));
            let address = Address { base, ..address };
            let slot = self.get_slot(element);
            self.emit(match op.kind {
                OpKind::Load => Instruction::Load { address, result: slot },
                _ => Instruction::Store { address, value: slot },
            });
        }
    }
}
