//! Launches a closure as a kernel, which is built once for each variant of its inputs.

use super::element::{Accumulator, zero};
use crate::api::{Argument, Buffer, Device, Kernel, Launch};
use crate::build::*;
use crate::diagnostic::Result;
use crate::kernels::{Tuning, get_or_generate_by_key};

const BLOCK_SIZE: usize = 256;

#[derive(Default)]
pub struct LaunchInputs<'a> {
    pub arguments: Vec<Argument<'a>>,
    /// Everything that the kernel's code depends on, other than its closure.
    pub cache_key: Vec<usize>,
}

/// A host value that a kernel receives as zero or more parameters.
pub trait Input<'a>: Copy {
    /// The value that the kernel's closure receives.
    type KernelValue: Clone;

    fn append_to(self, launch_inputs: &mut LaunchInputs<'a>);

    /// Declares a parameter for each argument that `append_to` adds, in the same order.
    fn declare(self) -> Self::KernelValue;
}

/// A value that is compiled into the kernel.
#[derive(Clone, Copy)]
pub struct Constant<T>(pub T);

impl<'a, T: Copy + Into<usize>> Input<'a> for Constant<T> {
    type KernelValue = T;

    fn append_to(self, launch_inputs: &mut LaunchInputs<'a>) {
        launch_inputs.cache_key.push(self.0.into());
    }

    fn declare(self) -> T {
        self.0
    }
}

impl<'a> Input<'a> for usize {
    type KernelValue = Val<usize>;

    fn append_to(self, launch_inputs: &mut LaunchInputs<'a>) {
        launch_inputs.arguments.push(self.into());
    }

    fn declare(self) -> Val<usize> {
        Val::declare()
    }
}

impl<'a, T: Number> Input<'a> for &'a Buffer<T> {
    type KernelValue = Mem<T>;

    fn append_to(self, launch_inputs: &mut LaunchInputs<'a>) {
        launch_inputs.arguments.push(self.into());
    }

    fn declare(self) -> Mem<T> {
        Mem::declare()
    }
}

macro_rules! tuple {
    () => {};
    ($($I:ident $_P:ident $field:tt),+) => {
        impl<'a, $($I: Input<'a>),+> Input<'a> for ($($I,)+) {
            type KernelValue = ($($I::KernelValue,)+);

            fn append_to(self, launch_inputs: &mut LaunchInputs<'a>) {
                $(self.$field.append_to(launch_inputs);)+
            }

            fn declare(self) -> Self::KernelValue {
                ($(self.$field.declare(),)+)
            }
        }
    };
}
crate::support::tuples::each_tuple!(tuple);

/// It is not generic, so the tracer is compiled once for all of these kernels.
fn build_kernel(name: &str, body: Box<dyn FnOnce() + '_>) -> Result<Kernel> {
    Kernel::new(name, body).map(|kernel| kernel.untyped())
}

/// Runs `body` in at least `thread_count` threads.
pub fn launch<'a, I: Input<'a>, F: FnOnce(I::KernelValue) + 'static>(
    device: &Device,
    name: &str,
    thread_count: usize,
    inputs: I,
    body: F,
) -> Result<()> {
    const { assert!(size_of::<F>() == 0, "captured values would not be part of the cache key") };
    let mut launch_inputs = LaunchInputs::default();
    inputs.append_to(&mut launch_inputs);
    let build = || build_kernel(name, Box::new(|| body(inputs.declare())));
    let kernel = get_or_generate_by_key::<F, _, _>(device, launch_inputs.cache_key, build)?;
    device.launch(&kernel, Launch::covering([thread_count], [BLOCK_SIZE as u32]), &launch_inputs.arguments[..])
}

/// Runs `body` for each index below `count`, with one thread for each.
pub fn for_each<'a, I: Input<'a>>(
    device: &Device,
    name: &str,
    count: usize,
    inputs: I,
    body: impl Fn(Val<usize>, I::KernelValue) + 'static,
) -> Result<()> {
    launch(device, name, count, (count, inputs), move |(count, values)| {
        when(global_id(X).lt(count), || body(global_id(X), values.clone()))
    })
}

/// Converts a row-major linear index to indices in `shape`.
pub fn delinearize<const N: usize>(mut linear_index: Val<usize>, shape: [Val<usize>; N]) -> [Val<usize>; N] {
    let mut indices = [linear_index; N];
    for axis in (1..N).rev() {
        (linear_index, indices[axis]) = (linear_index / shape[axis], linear_index % shape[axis]);
    }
    indices[0] = linear_index;
    indices
}

/// Adjacent threads that compute one sum together, so that their loads are coalesced.
#[derive(Clone, Copy)]
pub struct ThreadGroup {
    group_size: usize,
    lane: Val<usize>,
}

impl ThreadGroup {
    /// The group size for `sum_count` sums of `term_count` terms on average.
    pub fn choose_size(device: &Device, sum_count: usize, term_count: usize) -> usize {
        let max_size = Tuning::of(device).sparse.max_group_size.min(i32::MAX as usize / 2 / sum_count.max(1));
        1 << (term_count / 2).min(max_size).max(1).ilog2()
    }

    /// Assigns each of `sum_count` sums to a group. Each thread calls `compute_partial_sum`, and the group's first
    /// thread calls `store_total`.
    pub fn reduce<S: Accumulator>(
        sum_count: Val<usize>,
        group_size: usize,
        compute_partial_sum: impl Fn(Val<usize>, Self) -> Val<S>,
        store_total: impl Fn(Val<usize>, Val<S>),
    ) {
        let (sum_index, lane) = (global_id(X) / group_size, thread_id(X) % group_size);
        if group_size == 1 {
            return when(sum_index.lt(sum_count), || {
                store_total(sum_index, compute_partial_sum(sum_index, Self { group_size, lane: val(0) }))
            });
        }
        let partial_sums = Mem::<S>::shared([BLOCK_SIZE]);
        when(sum_index.lt(sum_count), || {
            partial_sums.set(thread_id(X), compute_partial_sum(sum_index, Self { group_size, lane }))
        });
        barrier();
        when(sum_index.lt(sum_count) & lane.eq(0), || {
            store_total(
                sum_index,
                (1..group_size).fold(partial_sums.get(thread_id(X)), |total, offset| {
                    total + partial_sums.get(thread_id(X) + offset)
                }),
            )
        });
    }

    /// This thread's partial sum of the terms `start..end`.
    pub fn compute_partial_sum<S: Accumulator>(
        self,
        [start, end]: [Val<usize>; 2],
        term: impl Fn(Val<usize>) -> Val<S>,
    ) -> Val<S> {
        range(start + self.lane, end).step(self.group_size).fold(zero(), |sum, index| sum + term(index))
    }
}
