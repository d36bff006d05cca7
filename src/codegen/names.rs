//! Names a shader's buffers, parameters and values after those of the source.
//!
//! Ops keep the span of the source op through all passes, and names are read from the source text at these spans. So
//! names cost nothing unless a shader is written for people. naga makes them unique, and distinct from keywords.

use std::borrow::Cow;

use super::source_text::{find_loop_variables, find_result_list, make_identifier};
use crate::abi::{Parameter, Source};
use crate::diagnostic::{self, Span};
use crate::ir::{Body, Op, Value, attr};
use crate::passes::{Field, Input, Kernel, ModuleIndex};
use crate::shader::{Buffer, BufferOrigin};

/// The name of a value that has none in the source.
pub const GENERIC_NAME: &str = "v";

#[derive(Clone, Copy)]
pub enum Naming<'a> {
    /// Values have no names, which SPIR-V would not contain.
    None,
    /// Each value has the generic name. naga's text backends nest unnamed expressions, to any depth.
    Generic,
    Source {
        names: &'a KernelNames<'a>,
        /// Whether the module has markers for source comments, which only [`super::wgsl`] replaces.
        has_comments: bool,
    },
}

impl<'a> Naming<'a> {
    pub fn get_kernel_names(self) -> Option<&'a KernelNames<'a>> {
        if let Self::Source { names, .. } = self { Some(names) } else { None }
    }

    pub fn get_buffer_name(self, buffer: &Buffer) -> Cow<'static, str> {
        match buffer.origin {
            BufferOrigin::Internal(name) => name.into(),
            BufferOrigin::Input(input_index) => {
                let name = self.get_kernel_names().and_then(|names| names.find_buffer_name(input_index));
                name.map_or("data".into(), Cow::Owned)
            }
        }
    }

    pub fn get_parameter_name(self, parameter: Parameter) -> Option<String> {
        let name = self.get_kernel_names()?.get_source_name(parameter.source);
        Some(if parameter.shift == 0 { name } else { name + "_high" })
    }
}

/// The source of one kernel, and the names of its arguments.
pub struct KernelNames<'a> {
    pub(super) source: &'a diagnostic::Source,
    kernel: &'a Kernel,
    argument_names: Vec<String>,
    /// How many values are declared after the kernel's span and before its attributions.
    declared_argument_count: usize,
}

impl<'a> KernelNames<'a> {
    /// `kernel` is the kernel of `module_index` at `kernel_index`.
    pub fn new(module_index: &'a ModuleIndex, kernel_index: usize, kernel: &'a Kernel) -> Self {
        let source = &*module_index.module.source;
        let kernel_source = &module_index.kernels[kernel_index];
        // This is the kernel itself, or the host function that contains the launch.
        let function = module_index.symbols.op(kernel_source.symbol);
        let source_names = find_value_names(source, function, &kernel_source.arguments);
        let first_global = kernel.arguments.len() - kernel.globals.len();
        let get_name = |index: usize| {
            let name = match index.checked_sub(first_global) {
                Some(global_index) => kernel.globals[global_index].1.get(attr::SYM_NAME),
                None => source_names.get(index).copied().flatten(),
            };
            name.map_or_else(|| format!("argument_{index}"), make_identifier)
        };
        let is_function = std::ptr::eq(function, kernel_source.op);
        Self {
            source,
            kernel,
            argument_names: (0..kernel.arguments.len()).map(get_name).collect(),
            declared_argument_count: if is_function { kernel_source.arguments.len() } else { 0 },
        }
    }

    /// The name of the first result of the source op at `span`.
    pub(super) fn find_result_name(&self, span: Span) -> Option<String> {
        find_first_result(self.source, span).map(make_identifier)
    }

    /// The names of the induction variable and the carried values of the source loop at `span`. `None` if passes have
    /// changed their number to `count`.
    pub(super) fn find_carried_names(&self, span: Span, count: usize) -> Option<Vec<String>> {
        let names = find_loop_variables(&self.source.text, span);
        (names.len() == count).then(|| names.into_iter().map(make_identifier).collect())
    }

    fn find_buffer_name(&self, input_index: usize) -> Option<String> {
        match self.kernel.inputs[input_index] {
            Input::Field { argument, .. } => Some(self.argument_names[argument].clone()),
            // Attributions are the first variables, and have the span of the kernel.
            Input::Variable(index) if self.kernel.variables[index].span == self.kernel.span => {
                let position = self.declared_argument_count + index;
                self.source.declared_value(self.kernel.span, position).map(make_identifier)
            }
            Input::Variable(index) => self.find_result_name(self.kernel.variables[index].span),
            Input::DynamicShared => Some("dynamic_shared_memory".into()),
            _ => None,
        }
    }

    /// The suffixes are the manifest's terms.
    fn get_source_name(&self, source: Source) -> String {
        const AXES: [char; 3] = ['x', 'y', 'z'];
        let input = match source {
            Source::FirstWorkgroup(axis) => return format!("first_workgroup_{}", AXES[axis]),
            Source::Workgroups(axis) => return format!("workgroups_{}", AXES[axis]),
            Source::Input(input_index) => self.kernel.inputs[input_index],
        };
        let argument = input.argument().expect("specialization replaces the other inputs");
        let name = &self.argument_names[argument];
        match input {
            Input::Scalar { lane, .. } if self.kernel.arguments[argument].is_vector() => format!("{name}_{lane}"),
            Input::Field { field, .. } => match field {
                Field::Size(dim) => format!("{name}_size_{dim}"),
                Field::Stride(dim) => format!("{name}_stride_{dim}"),
                Field::Offset => format!("{name}_offset"),
                Field::Base => format!("{name}_first_byte"),
                Field::Bytes => format!("{name}_end_byte"),
                Field::Rank => format!("{name}_rank"),
                _ => name.clone(),
            },
            _ => name.clone(),
        }
    }
}

fn find_first_result(source: &diagnostic::Source, span: Span) -> Option<&str> {
    find_result_list(&source.text, span)?.split(['%', ',', ':']).nth(1).map(str::trim_end)
}

/// The source name of each of `values` that is a parameter of `function` or the result of an op in it.
fn find_value_names<'a>(source: &'a diagnostic::Source, function: &Op, values: &[Value]) -> Vec<Option<&'a str>> {
    let parameters = &function.block(0).args;
    let find_parameter_name = |value: &Value| {
        let position = parameters.iter().position(|parameter| parameter == value)?;
        source.declared_value(function.span, position)
    };
    let mut names: Vec<_> = values.iter().map(find_parameter_name).collect();
    if names.contains(&None) {
        function.walk(&mut |op| {
            if let Some(index) = op.results.first().and_then(|result| values.iter().position(|value| value == result)) {
                names[index] = find_first_result(source, op.span);
            }
        });
    }
    names
}

/// For each value, whether an op with the same span uses it. Passes expand a source op into many, and only the values
/// that the expansion does not use itself are the source op's results.
pub fn find_intermediate_values(body: &Body) -> Vec<bool> {
    let mut spans = vec![None; body.values.len()];
    let mut is_intermediate = vec![false; body.values.len()];
    body.block.walk(&mut |op| {
        op.results.iter().for_each(|result| spans[result.index()] = Some(op.span));
        for operand in &op.operands {
            is_intermediate[operand.index()] |= spans[operand.index()] == Some(op.span);
        }
    });
    is_intermediate
}
