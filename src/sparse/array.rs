//! Dense arrays whose element type is known only at run time.

use super::element::{Accumulator, Element, KernelArray, Value, with_accumulator};
use super::launch::{Constant, Input, LaunchInputs, delinearize, for_each};
use crate::api::{Argument, Buffer, Device, View};
use crate::diagnostic::{Result, ensure};

#[derive(Clone)]
pub struct Array<const N: usize = 1> {
    pub element: Element,
    /// It has `N` axes.
    pub view: View,
    /// Whether accesses conjugate the stored values.
    pub is_conjugated: bool,
}

impl<const N: usize> Array<N> {
    pub fn new(element: Element, view: View) -> Self {
        Self { element, view, is_conjugated: false }
    }

    /// `name` identifies the buffer in error messages.
    pub fn of<T: Value>(buffer: &Buffer<T>, name: &str) -> Result<Self> {
        ensure!(buffer.shape().len() == N, "{name} must have rank {N}, but the shape is {:?}", buffer.shape());
        Ok(Self::new(T::ELEMENT, buffer.view().clone()))
    }

    pub fn zeros(device: &Device, element: Element, shape: [usize; N]) -> Result<Self> {
        View::allocate(device, element.bytes(), &shape, true).map(|view| Self::new(element, view))
    }

    /// The caller must write each element before it is read.
    pub fn unwritten(device: &Device, element: Element, shape: [usize; N]) -> Result<Self> {
        View::allocate(device, element.bytes(), &shape, false).map(|view| Self::new(element, view))
    }

    pub fn device(&self) -> &Device {
        &self.view.storage.device
    }

    pub fn shape(&self) -> [usize; N] {
        std::array::from_fn(|axis| self.view.shape[axis])
    }

    pub fn len(&self) -> usize {
        self.view.len()
    }

    /// Another view of the same storage.
    pub fn with_view<const M: usize>(&self, view: View) -> Array<M> {
        Array { element: self.element, view, is_conjugated: self.is_conjugated }
    }

    /// Adds axes of size 1 up to rank `M`: `leading_count` before the existing axes, and the rest after them.
    pub fn expand_rank<const M: usize>(&self, leading_count: usize) -> Array<M> {
        let mut view = self.view.clone();
        for list in [&mut view.shape, &mut view.strides] {
            list.insert_many(0, std::iter::repeat_n(1, leading_count));
            list.resize(M, 1);
        }
        self.with_view(view)
    }

    /// The last two axes exchanged.
    pub fn transposed(&self) -> Self {
        self.with_view(self.view.transposed())
    }

    pub fn conjugated(&self) -> Self {
        Self { is_conjugated: !self.is_conjugated, ..self.clone() }
    }

    /// Rejects an output whose elements overlap, since threads would race on them.
    pub fn check_writable(&self) -> Result<()> {
        let mut axes: Vec<_> = self.view.strides.iter().zip(self.shape()).filter(|&(_, size)| size > 1).collect();
        axes.sort();
        let extent =
            axes.iter().try_fold(1, |inner, &(&stride, size)| (stride >= inner).then(|| inner + stride * (size - 1)));
        ensure!(
            extent.is_some() || self.len() == 0,
            "the output's strides {:?} make its elements overlap",
            self.view.strides
        );
        Ok(())
    }

    /// Returns `self`, or a copy if it overlaps `output`.
    pub fn copy_if_overlapping<const M: usize>(&self, output: &Array<M>) -> Result<Self> {
        if self.view.overlaps(&output.view) { self.convert_to(self.element) } else { Ok(self.clone()) }
    }

    /// Returns a contiguous copy with elements of type `element`.
    pub fn convert_to(&self, element: Element) -> Result<Self> {
        let copy = Self::unwritten(self.device(), element, self.shape())?;
        copy.assign(self).map(|()| copy)
    }

    pub fn assign(&self, source: &Self) -> Result<()> {
        self.update(source, false)
    }

    pub fn add(&self, source: &Self) -> Result<()> {
        self.update(source, true)
    }

    fn update(&self, source: &Self, is_accumulating: bool) -> Result<()> {
        // Expanding to rank 3 lets one kernel serve all ranks.
        with_accumulator!(
            self.element.select_accumulator(&[source.element])?,
            update(&self.expand_rank(0), &source.expand_rank(0), is_accumulating)
        )
    }
}

fn update<S: Accumulator>(target: &Array<3>, source: &Array<3>, is_accumulating: bool) -> Result<()> {
    let inputs = (target, source, Constant(is_accumulating));
    for_each(
        target.device(),
        "sparse_update",
        target.len(),
        inputs,
        |linear_index, (target, source, is_accumulating)| {
            let indices = delinearize(linear_index, target.shape());
            if is_accumulating {
                target.add(indices, source.get::<S>(indices))
            } else {
                target.set(indices, source.get::<S>(indices))
            }
        },
    )
}

impl<'a, const N: usize> Input<'a> for &'a Array<N> {
    type KernelValue = KernelArray<N>;

    fn append_to(self, launch_inputs: &mut LaunchInputs<'a>) {
        launch_inputs.cache_key.extend([self.element as usize, self.is_conjugated.into()]);
        launch_inputs.arguments.push(Argument::untyped(&self.view));
    }

    fn declare(self) -> KernelArray<N> {
        KernelArray::declare(self.element, self.is_conjugated)
    }
}

impl<'a, const N: usize> Input<'a> for &'a [Array<N>] {
    type KernelValue = Vec<KernelArray<N>>;

    fn append_to(self, launch_inputs: &mut LaunchInputs<'a>) {
        launch_inputs.cache_key.push(self.len());
        self.iter().for_each(|input| input.append_to(launch_inputs));
    }

    fn declare(self) -> Self::KernelValue {
        self.iter().map(Input::declare).collect()
    }
}
