//! The naga function under construction: its expressions, variables and current block.

use naga::{Expression, Handle, Scalar, Statement, TypeInner};

use super::helpers::EmittedHelper;
use super::names::{GENERIC_NAME, Naming, find_intermediate_values};
use crate::diagnostic::Span;
use crate::ir::views::AccessOp;
use crate::ir::{Body, Float, Type, Value};
use crate::shader::{Builtin, Shader};

pub type Expr = Handle<Expression>;

pub const NO_SPAN: naga::Span = naga::Span::UNDEFINED;

/// Translates the entry point or one helper function.
pub struct FunctionBuilder<'s> {
    pub shader: &'s Shader,
    pub body: &'s Body,
    pub naming: Naming<'s>,
    pub module: naga::Module,
    pub function: naga::Function,
    /// The block that statements are appended to.
    pub block: naga::Block,
    /// The span of the op that is being translated.
    pub span: Span,
    /// For each of the shader's buffers, a pointer to its array; `None` if it is unused.
    pub buffer_pointers: Vec<Option<Expr>>,
    /// For each of the shader's helper functions, its form in `module`, once it has been called.
    pub helpers: Vec<Option<EmittedHelper>>,
    /// In a helper function, the builtins that it reads. `None` in the entry point.
    pub builtin_parameters: Option<Vec<Builtin>>,
    /// By value. A buffer id does not count as a use: it is an `i64`, which the device may not have.
    is_used: Vec<bool>,
    /// By value; empty without source names.
    is_intermediate: Vec<bool>,
    /// By value.
    expressions: Vec<Option<Expr>>,
}

pub fn convert_scalar_type(ty: &Type) -> Scalar {
    match ty {
        Type::Int(1, _) => Scalar::BOOL,
        Type::Int(bits, _) => Scalar { kind: naga::ScalarKind::Uint, width: (bits / 8) as u8 },
        Type::Float(float @ (Float::F16 | Float::F32 | Float::F64)) => Scalar::float((float.bits() / 8) as u8),
        _ => unreachable!("legal IR has no value of type {ty}"),
    }
}

impl<'s> FunctionBuilder<'s> {
    pub fn new(shader: &'s Shader, body: &'s Body, naming: Naming<'s>) -> Self {
        let mut is_used = vec![false; body.values.len()];
        body.block.walk(&mut |op| {
            let operands = op.operands.iter().skip(usize::from(AccessOp::matches(op)));
            operands.for_each(|operand| is_used[operand.index()] = true);
        });
        Self {
            shader,
            body,
            naming,
            module: naga::Module::default(),
            function: naga::Function::default(),
            block: naga::Block::new(),
            span: Span::default(),
            buffer_pointers: Vec::new(),
            helpers: vec![None; shader.functions.len()],
            builtin_parameters: None,
            is_used,
            is_intermediate: naming.get_kernel_names().map_or(Vec::new(), |_| find_intermediate_values(body)),
            expressions: vec![None; body.values.len()],
        }
    }

    pub fn finish_entry_point(mut self) -> naga::Module {
        self.function.body = self.block;
        self.module.entry_points.push(naga::EntryPoint {
            name: super::ENTRY_POINT.into(),
            stage: naga::ShaderStage::Compute,
            early_depth_test: None,
            workgroup_size: [self.shader.layout.invocations, 1, 1],
            workgroup_size_overrides: None,
            function: self.function,
            mesh_info: None,
            task_payload: None,
            incoming_ray_payload: None,
        });
        self.module
    }

    pub fn insert_type(&mut self, inner: TypeInner) -> Handle<naga::Type> {
        self.module.types.insert(naga::Type { name: None, inner }, NO_SPAN)
    }

    pub fn get_scalar_type(&self, value: Value) -> Scalar {
        convert_scalar_type(&self.body.values[value])
    }

    pub fn is_used(&self, value: Value) -> bool {
        self.is_used[value.index()]
    }

    pub fn get_expression(&self, value: Value) -> Expr {
        self.expressions[value.index()].expect("a definition precedes its uses")
    }

    /// Binds a result of the current op. It takes the name of the source op's result unless it is intermediate.
    pub fn bind_value(&mut self, value: Value, expr: Expr) {
        let names = self.naming.get_kernel_names().filter(|_| !self.is_intermediate[value.index()]);
        let name = names.and_then(|names| names.find_result_name(self.span));
        self.bind_named_value(value, expr, name);
    }

    pub fn bind_named_value(&mut self, value: Value, expr: Expr, name: Option<String>) {
        self.expressions[value.index()] = Some(expr);
        if !matches!(self.naming, Naming::None) && !self.function.expressions[expr].needs_pre_emit() {
            self.function.named_expressions.entry(expr).or_insert_with(|| name.unwrap_or_else(|| GENERIC_NAME.into()));
        }
    }

    /// Adds an expression that is the result of a statement.
    pub fn add_result(&mut self, expression: Expression) -> Expr {
        self.function.expressions.append(expression, NO_SPAN)
    }

    /// Adds an expression that is evaluated at the end of the current block.
    pub fn emit_expression(&mut self, expression: Expression) -> Expr {
        let needs_emit = !expression.needs_pre_emit();
        let handle = self.function.expressions.append(expression, NO_SPAN);
        if needs_emit {
            self.emit_statement(Statement::Emit(naga::Range::new_from_bounds(handle, handle)));
        }
        handle
    }

    pub fn emit_statement(&mut self, statement: Statement) {
        self.block.push(statement, NO_SPAN);
    }

    /// Returns the statements that `build` emits, as a block of their own.
    pub fn build_block(&mut self, build: impl FnOnce(&mut Self)) -> naga::Block {
        let (outer_block, outer_span) = (std::mem::take(&mut self.block), self.span);
        build(self);
        self.span = outer_span;
        std::mem::replace(&mut self.block, outer_block)
    }

    pub fn emit_u32(&mut self, value: u32) -> Expr {
        self.emit_expression(Expression::Literal(naga::Literal::U32(value)))
    }

    pub fn emit_conversion(&mut self, expr: Expr, target: Scalar) -> Expr {
        self.emit_expression(Expression::As { expr, target })
    }

    pub fn emit_bitcast(&mut self, expr: Expr, target: Scalar) -> Expr {
        let ty = self.insert_type(TypeInner::Scalar(target));
        self.emit_expression(Expression::Bitcast { expr, ty })
    }

    /// Emits a bitcast if the kinds of the types differ, and a conversion if only their widths do.
    pub fn emit_cast(&mut self, expr: Expr, source: Scalar, target: Scalar) -> Expr {
        match (source.kind == target.kind, source.width == target.width) {
            (true, true) => expr,
            (true, false) => self.emit_conversion(expr, target),
            (false, _) => self.emit_bitcast(expr, target),
        }
    }

    pub fn add_argument(&mut self, name: &str, inner: TypeInner, binding: Option<naga::Binding>) -> Expr {
        let ty = self.insert_type(inner);
        self.function.arguments.push(naga::FunctionArgument { name: Some(name.into()), ty, binding });
        self.emit_expression(Expression::FunctionArgument(self.function.arguments.len() as u32 - 1))
    }

    /// Returns a pointer to a new variable of the function.
    pub fn add_local(&mut self, name: &str, inner: TypeInner) -> Expr {
        let variable = naga::LocalVariable { name: Some(name.into()), ty: self.insert_type(inner), init: None };
        let variable = self.function.local_variables.append(variable, NO_SPAN);
        self.emit_expression(Expression::LocalVariable(variable))
    }

    pub fn add_global(
        &mut self,
        name: &str,
        space: naga::AddressSpace,
        binding: Option<u32>,
        ty: Handle<naga::Type>,
    ) -> Handle<naga::GlobalVariable> {
        let variable = naga::GlobalVariable {
            name: Some(name.into()),
            space,
            binding: binding.map(|binding| naga::ResourceBinding { group: 0, binding }),
            ty,
            init: None,
            memory_decorations: naga::MemoryDecorations::empty(),
        };
        self.module.global_variables.append(variable, NO_SPAN)
    }
}
