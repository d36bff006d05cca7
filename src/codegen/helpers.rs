//! Helper functions and the calls to them.

use naga::{Expression, Handle, Statement, TypeInner, VectorSize};

use super::function::{Expr, FunctionBuilder, NO_SPAN};
use super::names::Naming;
use crate::ir::Value;
use crate::ir::views::CallHelperOp;
use crate::shader::{Builtin, HelperFunction};

/// A helper function that is in the module.
#[derive(Clone)]
pub struct EmittedHelper {
    handle: Handle<naga::Function>,
    /// The builtins that it takes after its own parameters. A private global would make its results non-uniform in
    /// WGSL's uniformity analysis.
    builtins: Vec<Builtin>,
}

impl FunctionBuilder<'_> {
    pub fn emit_call(&mut self, call: CallHelperOp) {
        let index = call.callee_index();
        let EmittedHelper { handle, builtins } = self.helpers[index].clone().unwrap_or_else(|| self.emit_helper(index));
        let mut arguments: Vec<Expr> = call.args().iter().map(|&argument| self.get_expression(argument)).collect();
        arguments.extend(builtins.into_iter().map(|builtin| self.emit_builtin(builtin)));
        let result = self.add_result(Expression::CallResult(handle));
        self.emit_statement(Statement::Call { function: handle, arguments, result: Some(result) });
        match call.results[..] {
            [value] => self.bind_value(value, result),
            _ => self.bind_components(result, &call.results),
        }
    }

    /// Adds a function to the module at its first call, so that unused ones are omitted and callees precede callers.
    fn emit_helper(&mut self, index: usize) -> EmittedHelper {
        let HelperFunction { name, body } = &self.shader.functions[index];
        let naming = if matches!(self.naming, Naming::None) { Naming::None } else { Naming::Generic };
        let mut callee = FunctionBuilder::new(self.shader, body, naming);
        std::mem::swap(&mut callee.module, &mut self.module);
        std::mem::swap(&mut callee.helpers, &mut self.helpers);
        callee.builtin_parameters = Some(Vec::new());
        callee.function.name = Some(name.clone());
        for &parameter in &body.block.args {
            let argument = callee.add_argument("operand", TypeInner::Scalar(callee.get_scalar_type(parameter)), None);
            callee.bind_value(parameter, argument);
        }
        callee.emit_ops(body.block.body());
        callee.emit_return(name, body.block.yielded());
        callee.function.body = callee.block;
        (self.module, self.helpers) = (callee.module, callee.helpers);
        let handle = self.module.functions.append(callee.function, NO_SPAN);
        let helper = EmittedHelper { handle, builtins: callee.builtin_parameters.unwrap_or_default() };
        self.helpers[index].insert(helper).clone()
    }

    fn emit_return(&mut self, function_name: &str, results: &[Value]) {
        let ty = self.get_result_type(function_name, results);
        let value = match *results {
            [only] => self.get_expression(only),
            _ => {
                let components = results.iter().map(|&result| self.get_expression(result)).collect();
                self.emit_expression(Expression::Compose { ty, components })
            }
        };
        self.function.result = Some(naga::FunctionResult { ty, binding: None });
        self.emit_statement(Statement::Return { value: Some(value) });
    }

    /// Several results are a vector if one can contain them, and otherwise a struct.
    fn get_result_type(&mut self, function_name: &str, results: &[Value]) -> Handle<naga::Type> {
        let scalar = self.get_scalar_type(results[0]);
        let is_homogeneous = results.iter().all(|&result| self.get_scalar_type(result) == scalar);
        let size = match (results.len(), is_homogeneous) {
            (1, _) => return self.insert_type(TypeInner::Scalar(scalar)),
            (2, true) => VectorSize::Bi,
            (3, true) => VectorSize::Tri,
            (4, true) => VectorSize::Quad,
            _ => return self.get_result_struct(function_name, results),
        };
        self.insert_type(TypeInner::Vector { size, scalar })
    }

    fn get_result_struct(&mut self, function_name: &str, results: &[Value]) -> Handle<naga::Type> {
        let (mut members, mut size, mut alignment) = (Vec::new(), 0u32, 1);
        for &result in results {
            let scalar = self.get_scalar_type(result);
            let width = u32::from(scalar.width);
            let offset = size.next_multiple_of(width);
            let ty = self.insert_type(TypeInner::Scalar(scalar));
            members.push(naga::StructMember { name: Some("value".into()), ty, binding: None, offset });
            size = offset + width;
            alignment = alignment.max(width);
        }
        let inner = TypeInner::Struct { members, span: size.next_multiple_of(alignment) };
        self.module.types.insert(naga::Type { name: Some(format!("{function_name}_result")), inner }, NO_SPAN)
    }
}
