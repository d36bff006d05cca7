//! Declares buffers and parameters, and translates the ops that access them.

use std::num::NonZeroU32;

use naga::{
    AddressSpace, ArraySize, AtomicFunction, Expression, MemoryDecorations, Scalar, Statement, StorageAccess,
    TypeInner, VectorSize,
};

use super::function::{Expr, FunctionBuilder, NO_SPAN, convert_scalar_type};
use super::scalar::make_signed;
use crate::abi::BufferLocation;
use crate::ir::keywords::AtomicKind;
use crate::ir::views::{AccessOp, AtomicOp, CompareExchangeOp, LoadOp, MatrixAccessOp};
use crate::ir::{OpKind, Type, Value, attr};
use crate::shader::{Buffer, buffer_of};

impl FunctionBuilder<'_> {
    pub fn declare_buffers(&mut self, allows_coherent: bool) {
        let (mut unused_bindings, mut bindings) = (0.., Vec::new());
        for buffer in &self.shader.buffers {
            let is_bound = buffer.storage_type.is_some()
                && matches!(buffer.location, BufferLocation::Storage(_) | BufferLocation::Status);
            let binding = match buffer.alias_of {
                Some(original) => bindings[original],
                None if is_bound => unused_bindings.next(),
                None => None,
            };
            bindings.push(binding);
            let pointer = buffer.storage_type.as_ref().map(|_| self.declare_buffer(buffer, allows_coherent, binding));
            self.buffer_pointers.push(pointer);
        }
    }

    /// Returns a pointer to the array.
    fn declare_buffer(&mut self, buffer: &Buffer, allows_coherent: bool, binding: Option<u32>) -> Expr {
        let scalar = get_storage_scalar(buffer);
        let length = get_vector_length(buffer);
        let stride = u32::from(scalar.width) * length as u32;
        let element = match length {
            _ if buffer.is_atomic => TypeInner::Atomic(scalar),
            1 => TypeInner::Scalar(scalar),
            _ => create_vector_type(scalar, length),
        };
        let base = self.insert_type(element);
        let make_array = |bytes: u64| {
            let length = NonZeroU32::new(bytes.div_ceil(stride.into()) as u32).unwrap_or(NonZeroU32::MIN);
            TypeInner::Array { base, size: ArraySize::Constant(length), stride }
        };
        let name = self.naming.get_buffer_name(buffer);
        let (space, array) = match buffer.location {
            BufferLocation::Private { bytes } => return self.add_local(&name, make_array(bytes)),
            BufferLocation::Workgroup { bytes } => (AddressSpace::WorkGroup, make_array(bytes)),
            BufferLocation::Storage(_) | BufferLocation::Status => {
                let mut access = StorageAccess::LOAD;
                access.set(StorageAccess::STORE, buffer.is_written);
                let array = TypeInner::Array { base, size: ArraySize::Dynamic, stride };
                (AddressSpace::Storage { access }, array)
            }
        };
        let ty = self.insert_type(array);
        let global = self.add_global(&name, space, binding, ty);
        let decorations = &mut self.module.global_variables[global].memory_decorations;
        decorations.set(MemoryDecorations::COHERENT, allows_coherent && buffer.is_coherent);
        self.emit_expression(Expression::GlobalVariable(global))
    }

    /// Declares the struct of parameters, and loads each into the entry point's body.
    pub fn load_parameters(&mut self) {
        let interface = &self.shader.interface;
        if interface.parameters.is_empty() {
            return;
        }
        let names: Vec<_> =
            interface.parameters.iter().map(|&parameter| self.naming.get_parameter_name(parameter)).collect();
        let ty = self.insert_type(TypeInner::Scalar(Scalar::U32));
        let make_member = |(index, name): (u32, &Option<String>)| naga::StructMember {
            name: name.clone(),
            ty,
            binding: None,
            offset: index * 4,
        };
        let members = (0..).zip(&names).map(make_member).collect();
        let inner = TypeInner::Struct { members, span: names.len() as u32 * 4 };
        let ty = self.module.types.insert(naga::Type { name: Some("Parameters".into()), inner }, NO_SPAN);
        let (space, binding) = if interface.uses_immediates {
            (AddressSpace::Immediate, None)
        } else {
            (AddressSpace::Uniform, Some(interface.bindings.len() as u32))
        };
        let global = self.add_global("parameters", space, binding, ty);
        let base = self.emit_expression(Expression::GlobalVariable(global));
        for ((index, &value), name) in (0..).zip(&self.body.block.args).zip(names) {
            let pointer = self.emit_expression(Expression::AccessIndex { base, index });
            let loaded = self.emit_expression(Expression::Load { pointer });
            self.bind_named_value(value, loaded, name);
        }
    }

    pub fn emit_access(&mut self, access: AccessOp) {
        let buffer_index = buffer_of(&self.body.values, &access);
        let scalar = get_storage_scalar(&self.shader.buffers[buffer_index]);
        let pointer = self.emit_element_pointer(buffer_index, access);
        let old = match access.kind {
            OpKind::LoadMatrix | OpKind::StoreMatrix => {
                return self.emit_matrix_access(
                    MatrixAccessOp::new(&access),
                    &self.shader.buffers[buffer_index],
                    pointer,
                );
            }
            OpKind::Load if access.has(attr::VECTOR) => return self.emit_vector_load(pointer, scalar, &access.results),
            OpKind::Store if access.has(attr::VECTOR) => {
                return self.emit_vector_store(pointer, scalar, access.data_operands());
            }
            OpKind::Store => {
                let value = self.emit_stored_value(access.accessed_value(), scalar);
                return self.emit_statement(Statement::Store { pointer, value });
            }
            OpKind::Atomic if access.has(attr::READ_ONLY) => self.emit_expression(Expression::Load { pointer }),
            OpKind::Atomic => self.emit_atomic(AtomicOp::new(&access), pointer, scalar),
            OpKind::CompareExchange => self.emit_compare_exchange(CompareExchangeOp::new(&access), pointer, scalar),
            _ if LoadOp::new(&access).is_uniform() => self.emit_uniform_load(pointer, scalar),
            _ => self.emit_expression(Expression::Load { pointer }),
        };
        let old = self.emit_cast(old, scalar, self.get_scalar_type(access.result()));
        self.bind_value(access.result(), old);
    }

    /// The index selects an element. For an access to one component of a vector, the base selects that.
    fn emit_element_pointer(&mut self, buffer_index: usize, access: AccessOp) -> Expr {
        let array = self.buffer_pointers[buffer_index].expect("each accessed buffer is declared");
        let index = self.get_expression(access.index());
        let element = self.emit_expression(Expression::Access { base: array, index });
        if access.has(attr::VECTOR)
            || MatrixAccessOp::matches(&access)
            || get_vector_length(&self.shader.buffers[buffer_index]) == 1
        {
            return element;
        }
        self.emit_expression(Expression::Access { base: element, index: self.get_expression(access.base()) })
    }

    /// Casts `value`, which is unsigned and at least 32 bits wide, to the buffer's type `scalar`.
    fn emit_stored_value(&mut self, value: Value, scalar: Scalar) -> Expr {
        self.emit_cast(self.get_expression(value), self.get_scalar_type(value), scalar)
    }

    fn emit_vector_load(&mut self, pointer: Expr, scalar: Scalar, results: &[Value]) {
        let mut vector = self.emit_expression(Expression::Load { pointer });
        let result_scalar = self.get_scalar_type(results[0]);
        if result_scalar != scalar {
            vector = self.emit_conversion(vector, result_scalar);
        }
        self.bind_components(vector, results);
    }

    /// Binds each used value of `results` to that component of a vector or struct.
    pub fn bind_components(&mut self, base: Expr, results: &[Value]) {
        for (index, &result) in (0..).zip(results) {
            if self.is_used(result) {
                let component = self.emit_expression(Expression::AccessIndex { base, index });
                self.bind_value(result, component);
            }
        }
    }

    fn emit_vector_store(&mut self, pointer: Expr, scalar: Scalar, values: &[Value]) {
        let ty = self.insert_type(create_vector_type(scalar, values.len()));
        let components = values.iter().map(|&value| self.emit_stored_value(value, scalar)).collect();
        let value = self.emit_expression(Expression::Compose { ty, components });
        self.emit_statement(Statement::Store { pointer, value });
    }

    pub fn emit_pack_f16(&mut self, low: Expr, high: Expr) -> Expr {
        let ty = self.insert_type(create_vector_type(Scalar::F16, 2));
        let pair = self.emit_expression(Expression::Compose { ty, components: vec![low, high] });
        self.emit_bitcast(pair, Scalar::U32)
    }

    pub fn emit_unpack_high_f16(&mut self, word: Expr) -> Expr {
        let ty = self.insert_type(create_vector_type(Scalar::F16, 2));
        let pair = self.emit_expression(Expression::Bitcast { expr: word, ty });
        self.emit_expression(Expression::AccessIndex { base: pair, index: 1 })
    }

    fn emit_uniform_load(&mut self, pointer: Expr, scalar: Scalar) -> Expr {
        let ty = self.insert_type(TypeInner::Scalar(scalar));
        let result = self.add_result(Expression::WorkGroupUniformLoadResult { ty });
        self.emit_statement(Statement::WorkGroupUniformLoad { pointer, result });
        result
    }

    fn emit_atomic(&mut self, op: AtomicOp, pointer: Expr, scalar: Scalar) -> Expr {
        let value = self.emit_stored_value(op.value(), scalar);
        let ty = self.insert_type(TypeInner::Scalar(scalar));
        let result = self.add_result(Expression::AtomicResult { ty, comparison: false });
        let fun = convert_atomic_kind(op.atomic_kind());
        self.emit_statement(Statement::Atomic { pointer, fun, value, result: Some(result) });
        result
    }

    /// Binds the op's `stored` result, and returns the old value.
    fn emit_compare_exchange(&mut self, op: CompareExchangeOp, pointer: Expr, scalar: Scalar) -> Expr {
        let [value, expected] = [op.value(), op.expected()].map(|value| self.emit_stored_value(value, scalar));
        let ty = self.module.generate_predeclared_type(naga::PredeclaredType::AtomicCompareExchangeWeakResult(scalar));
        let base = self.add_result(Expression::AtomicResult { ty, comparison: true });
        let fun = AtomicFunction::Exchange { compare: Some(expected) };
        self.emit_statement(Statement::Atomic { pointer, fun, value, result: Some(base) });
        let [old, stored] = [0, 1].map(|index| self.emit_expression(Expression::AccessIndex { base, index }));
        self.bind_value(op.stored(), stored);
        old
    }
}

/// The number of scalars in each element of the buffer's array.
fn get_vector_length(buffer: &Buffer) -> usize {
    buffer.storage_type.as_ref().map_or(1, Type::element_count)
}

/// `length` is 2 or 4.
fn create_vector_type(scalar: Scalar, length: usize) -> TypeInner {
    TypeInner::Vector { size: if length == 2 { VectorSize::Bi } else { VectorSize::Quad }, scalar }
}

fn get_storage_scalar(buffer: &Buffer) -> Scalar {
    let storage_type = buffer.storage_type.as_ref().expect("each accessed buffer has a storage type");
    let scalar = convert_scalar_type(storage_type.scalar_type());
    if buffer.is_signed { make_signed(scalar) } else { scalar }
}

fn convert_atomic_kind(kind: AtomicKind) -> AtomicFunction {
    match kind {
        AtomicKind::AddI | AtomicKind::AddF => AtomicFunction::Add,
        AtomicKind::AndI => AtomicFunction::And,
        AtomicKind::OrI => AtomicFunction::InclusiveOr,
        AtomicKind::XorI => AtomicFunction::ExclusiveOr,
        AtomicKind::MinU | AtomicKind::MinS => AtomicFunction::Min,
        AtomicKind::MaxU | AtomicKind::MaxS => AtomicFunction::Max,
        AtomicKind::Assign => AtomicFunction::Exchange { compare: None },
        _ => unreachable!("legal IR has no atomic {kind:?}"),
    }
}
