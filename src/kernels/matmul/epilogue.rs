//! What a kernel does with its sums.

use std::any::TypeId;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::build::{self, *};
use crate::diagnostic::Result;
use crate::kernels::access::{convert_elements, load_elements, store_elements};
use crate::kernels::inputs::{InputLoader, Inputs, UntypedInput};

/// Equal for two epilogues only if they generate the same code.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum EpilogueKey {
    Convert(TypeId),
    /// The IR that the closure generates for one element.
    Zip(Arc<Fingerprint>),
}

/// Computes and stores the results of the adjacent sums that start at a position, which must be in bounds.
pub type StoreVector<'a, W> = Box<dyn Fn([Val<usize>; 4], &[Val<W>]) + 'a>;

/// The output and the epilogue's inputs in a kernel, with their element types erased.
pub struct Destination<'a, W> {
    pub shape: [Val<usize>; 4],
    pub store_vector: StoreVector<'a, W>,
}

/// A function from sums of type `W` to the elements of the output.
pub trait Epilogue<W> {
    fn get_key(&self) -> EpilogueKey;

    /// The scalars and buffers that it reads.
    fn get_inputs(&self) -> &[UntypedInput<'_>];

    /// Declares a parameter for the output, and one for each input.
    fn declare<'a>(&'a self, input_widths: &'a InputWidths) -> Destination<'a, W>;
}

/// Converts each sum to `U`.
pub struct Convert<U>(PhantomData<U>);

impl<U> Convert<U> {
    pub fn new() -> Self {
        Self(PhantomData)
    }
}

impl<W: Number, U: Number> Epilogue<W> for Convert<U> {
    fn get_key(&self) -> EpilogueKey {
        EpilogueKey::Convert(TypeId::of::<U>())
    }

    fn get_inputs(&self) -> &[UntypedInput<'_>] {
        &[]
    }

    fn declare<'a>(&'a self, _: &'a InputWidths) -> Destination<'a, W> {
        let output = Mem::<U, 4>::declare();
        let store_vector = move |position, sums: &[Val<W>]| store_elements(output, position, &convert_elements(sums));
        Destination { shape: output.shape(), store_vector: Box::new(store_vector) }
    }
}

/// Applies the caller's closure to each sum and the corresponding elements of its inputs.
pub struct Zip<'a, W, I: Inputs, U> {
    inputs: Vec<UntypedInput<'a>>,
    function: &'a dyn Fn(Val<W>, I::Values) -> Val<U>,
    fingerprint: Arc<Fingerprint>,
}

impl<'a, W: Number, I: Inputs, U: Number> Zip<'a, W, I, U> {
    pub fn new(inputs: &'a I, function: &'a dyn Fn(Val<W>, I::Values) -> Val<U>) -> Result<Self> {
        let trace_element = || {
            let (sum, values) = (Val::declare(), I::declare_elements());
            Mem::<U, 0>::declare().set((), build::trace_elementwise(|| function(sum, values)));
        };
        Ok(Self { inputs: inputs.list_untyped(), function, fingerprint: build::fingerprint(trace_element)? })
    }
}

impl<W: Number, I: Inputs, U: Number> Epilogue<W> for Zip<'_, W, I, U> {
    fn get_key(&self) -> EpilogueKey {
        EpilogueKey::Zip(self.fingerprint.clone())
    }

    fn get_inputs(&self) -> &[UntypedInput<'_>] {
        &self.inputs
    }

    fn declare<'a>(&'a self, input_widths: &'a InputWidths) -> Destination<'a, W> {
        let output = Mem::<U, 4>::declare();
        let load_inputs = I::declare_loader(input_widths);
        let store_vector = move |position, sums: &[Val<W>]| {
            let compute_result = |(&sum, values)| build::trace_elementwise(|| (self.function)(sum, values));
            let results: Vec<_> = sums.iter().zip(load_inputs(&(position, sums.len()))).map(compute_result).collect();
            store_elements(output, position, &results)
        };
        Destination { shape: output.shape(), store_vector: Box::new(store_vector) }
    }
}

/// For each input of an epilogue, the widest access to it; `None` for a scalar.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct InputWidths(pub Vec<Option<usize>>);

pub enum KernelInput<T> {
    Scalar(Val<T>),
    Buffer { memory: Mem<T, 4>, width: usize },
}

impl InputLoader for InputWidths {
    type Operand<T: Number> = KernelInput<T>;
    /// The first element, and the number of elements along the columns.
    type Position = ([Val<usize>; 4], usize);

    fn declare_input<T: Number>(&self, input_index: usize) -> KernelInput<T> {
        match self.0[input_index] {
            Some(width) => KernelInput::Buffer { memory: Mem::declare(), width },
            None => KernelInput::Scalar(Val::declare()),
        }
    }

    fn load_input<T: Number>(input: &KernelInput<T>, &(start, count): &Self::Position) -> Vec<Val<T>> {
        let [outer_batch, batch, row, column] = start;
        match *input {
            KernelInput::Scalar(value) => vec![value; count],
            KernelInput::Buffer { memory, width } => {
                let load_vector =
                    |offset| load_elements(memory, [outer_batch, batch, row, column + offset], width.min(count));
                (0..count).step_by(width).flat_map(load_vector).collect()
            }
        }
    }
}
