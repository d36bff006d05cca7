//! Branches and loops that run on the device.

use std::cell::Cell;

use super::kinds::Kind;
use super::tracer::{Handle, Tracer, emit_effect, get_tracer};
use super::value::{Operand, Val};
use crate::ir::{OpKind, ValueRef, ValueRefs, attr};

/// The loop-carried values of a loop, or the results of a branch: a [`Val`], or a tuple, array or `Vec` of states.
pub trait State: Clone {
    #[doc(hidden)]
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Handle));
}

impl<K: Kind> State for Val<K> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Handle)) {
        visitor(&mut self.handle);
    }
}

impl<S: State, const N: usize> State for [S; N] {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Handle)) {
        self.iter_mut().for_each(|state| state.visit(visitor));
    }
}

impl<S: State> State for Vec<S> {
    fn visit(&mut self, visitor: &mut dyn FnMut(&mut Handle)) {
        self.iter_mut().for_each(|state| state.visit(visitor));
    }
}

macro_rules! tuple {
    ($($S:ident $_P:ident $field:tt),*) => {
        impl<$($S: State),*> State for ($($S,)*) {
            fn visit(&mut self, _visitor: &mut dyn FnMut(&mut Handle)) {
                $(self.$field.visit(_visitor);)*
            }
        }
    };
}
crate::support::tuples::each_tuple!(tuple);

fn collect_handles(mut state: impl State) -> Vec<Handle> {
    let mut collect_handles = Vec::new();
    state.visit(&mut |handle| collect_handles.push(*handle));
    collect_handles
}

impl Tracer {
    /// Returns a state with the structure of `template` that contains `values`.
    fn replace_values<S: State>(&self, template: &S, values: &[ValueRef]) -> S {
        let (mut state, mut values) = (template.clone(), values.iter());
        state.visit(&mut |handle| {
            *handle = values.next().map_or_else(Handle::default, |&value| self.create_handle(value))
        });
        state
    }

    /// Traces a user's closure. The state that it returns is the only way for its values to reach the enclosing scope.
    pub(super) fn trace_region<S: State>(&self, build: impl FnOnce() -> S) -> S {
        let (state, values) = self.with_scope(|| {
            let state = self.call_closure(build);
            let values = self.to_value_refs(&collect_handles(state.clone()));
            (state, values)
        });
        self.replace_values(&state, &values)
    }
}

/// Traces the closure that a library function applies to one element.
#[track_caller]
pub fn trace_elementwise<S: State>(build: impl FnOnce() -> S) -> S {
    let tracer = get_tracer();
    let outer = tracer.is_elementwise.replace(true);
    let state = tracer.trace_region(build);
    tracer.is_elementwise.set(outer);
    state
}

/// Runs `then` in the threads where `condition` is true.
#[track_caller]
pub fn when(condition: Val<bool>, then: impl Fn()) {
    if_else(condition, then, || ());
}

/// Runs one of two branches, and returns its result.
///
/// A branch cannot assign to a captured variable:
///
/// ```compile_fail,E0594
/// # use lanemap::build::*;
/// let mut last = val(0);
/// if_else(last.eq(0), || (), || last = val(1));
/// ```
#[track_caller]
pub fn if_else<S: State>(condition: Val<bool>, then: impl Fn() -> S, otherwise: impl Fn() -> S) -> S {
    let (tracer, template) = (get_tracer(), Cell::new(None));
    let yield_state = |state: S| {
        let handles = collect_handles(state.clone());
        if template.replace(Some(state)).is_some_and(|other| collect_handles(other).len() != handles.len()) {
            tracer.report_misuse("the branches return different numbers of values");
        }
        tracer.to_value_refs(&handles)
    };
    let results = tracer.b.if_else(
        tracer.value_ref(condition.handle),
        || yield_state(tracer.trace_region(then)),
        || yield_state(tracer.trace_region(otherwise)),
    );
    tracer.replace_values(&template.take().expect("a branch was built"), &results)
}

/// The induction values of a loop, from [`range`].
#[derive(Clone, Copy)]
#[must_use = "a range does nothing until `for_each` or `fold`"]
pub struct Range([Val<usize>; 3]);

/// The half-open range from `start` to `end`.
#[track_caller]
pub fn range(start: impl Operand<usize>, end: impl Operand<usize>) -> Range {
    Range([start.into_val(), end.into_val(), 1.into_val()])
}

impl Range {
    /// Sets the step, which must be positive.
    #[track_caller]
    pub fn step(self, step: impl Operand<usize>) -> Self {
        Self([self.0[0], self.0[1], step.into_val()])
    }

    /// Runs `body` for each induction value.
    #[track_caller]
    pub fn for_each(self, body: impl Fn(Val<usize>)) {
        self.fold((), |(), induction_value| body(induction_value));
    }

    /// Carries a state from each iteration to the next, as [`Iterator::fold`] does.
    ///
    /// `body` cannot assign to a captured variable:
    ///
    /// ```compile_fail,E0594
    /// # use lanemap::build::*;
    /// let mut last = val(0);
    /// range(0, 4).fold((), |(), index| last = index);
    /// ```
    #[track_caller]
    pub fn fold<S: State>(self, initial: S, body: impl Fn(S, Val<usize>) -> S) -> S {
        let tracer = get_tracer();
        let (bounds, inits) = (
            self.0.map(|bound| tracer.value_ref(bound.handle)),
            tracer.to_value_refs(&collect_handles(initial.clone())),
        );
        let results = tracer.b.for_loop(bounds, false, &inits, |induction_value, carried| {
            let next = tracer.trace_region(|| {
                body(tracer.replace_values(&initial, carried), Val::of(tracer.create_handle(induction_value)))
            });
            tracer.to_value_refs(&collect_handles(next))
        });
        tracer.replace_values(&initial, &results)
    }
}

/// Replaces the state with `body(state)` while `condition(state)` is true.
///
/// `body` cannot assign to a captured variable:
///
/// ```compile_fail,E0594
/// # use lanemap::build::*;
/// let mut last = val(0);
/// while_loop(val(0), |count| count.lt(4), |count| { last = count; count + 1 });
/// ```
#[track_caller]
pub fn while_loop<S: State>(initial: S, condition: impl Fn(S) -> Val<bool>, body: impl Fn(S) -> S) -> S {
    let tracer = get_tracer();
    let results = tracer.b.while_loop(
        &tracer.to_value_refs(&collect_handles(initial.clone())),
        |carried| {
            (
                tracer.value_ref(tracer.trace_region(|| condition(tracer.replace_values(&initial, carried))).handle),
                ValueRefs::from(carried),
            )
        },
        |carried| {
            tracer
                .to_value_refs(&collect_handles(tracer.trace_region(|| body(tracer.replace_values(&initial, carried)))))
        },
    );
    tracer.replace_values(&initial, &results)
}

/// Fails the launch with `message` unless `condition` is true.
#[track_caller]
pub fn assert(condition: Val<bool>, message: &str) {
    emit_effect(OpKind::Assert, &[condition.handle], [attr::MESSAGE.with(message)]);
}

/// Prints scalars as C does. [`Device::take_printed`](crate::Device::take_printed) returns the text.
#[track_caller]
pub fn printf(format: &str, values: impl State) {
    emit_effect(OpKind::Printf, &collect_handles(values), [attr::FORMAT.with(format.as_bytes())]);
}
