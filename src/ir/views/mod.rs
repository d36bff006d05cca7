//! Typed access to the operands, results, regions and attributes of an [`Op`](super::Op).
//!
//! A *view* such as [`ForOp`] borrows an op and has one accessor for each named part of its signature. An *attribute
//! key* such as [`attr::CHUNK`] pairs an attribute's name with its Rust type. Both are resolved against the op table
//! during constant evaluation, so a name, arity or attribute type that the table does not declare is a compile error.
//!
//! Like the table, they describe a verified op whose operands have not been split by a 1:N type conversion.

// A view mirrors its op's signature, whether or not a pass reads every part.
#![allow(dead_code)]

pub mod attr;
mod control;
mod gpu;
mod internal;
mod key;
mod location;
mod memory;
#[cfg(test)]
mod tests;
mod vector;

pub use control::*;
pub use gpu::*;
pub use internal::*;
pub use key::{AttrKey, AttrType, NamedAttr};
pub use memory::*;
pub use vector::*;

/// Declares views: `Name(Kind | Kind) { accessor: form = source; … }`.
///
/// | Form | Source | Returns |
/// |---|---|---|
/// | `value`, `optional`, `values` | The name of an operand or result group | `Value`, `Option<Value>`, `&[Value]` |
/// | `block`, `region` | The name of a region | Its entry `&Block`, `&Region` |
/// | `attr<T>`, `optional_attr<T>`, `flag` | A key in [`attr`] | `T`, `Option<T>`, `bool` |
///
/// `optional`, `values`, `optional_attr` and `flag` may name a part that only some of the kinds have.
macro_rules! views {
    ($(
        $(#[$meta:meta])*
        $view:ident($($kind:ident)|+) {
            $($(#[$accessor_meta:meta])* $accessor:ident: $form:ident $(<$ty:ty>)? = $source:tt;)*
        }
    )+) => {$(
        $(#[$meta])*
        #[derive(Clone, Copy)]
        pub struct $view<'a> {
            op: &'a $crate::ir::Op,
            /// The index of the op's kind in `KINDS`.
            kind_index: usize,
        }

        impl<'a> $view<'a> {
            const KINDS: &'static [$crate::ir::OpKind] = &[$($crate::ir::OpKind::$kind),+];

            #[inline]
            pub fn matches(op: &$crate::ir::Op) -> bool {
                matches!(op.kind, $($crate::ir::OpKind::$kind)|+)
            }

            /// Returns `None` if `op` is of another kind.
            #[inline]
            pub fn try_new(op: &'a $crate::ir::Op) -> Option<Self> {
                Self::KINDS.iter().position(|&kind| kind == op.kind).map(|kind_index| Self { op, kind_index })
            }

            /// Panics if `op` is of another kind.
            #[inline]
            #[track_caller]
            pub fn new(op: &'a $crate::ir::Op) -> Self {
                Self::try_new(op).expect(concat!("the op is a ", stringify!($view)))
            }

            $($crate::ir::views::accessor!($(#[$accessor_meta])* $view, 'a, $accessor, $form $(<$ty>)?, $source);)*
        }

        impl std::ops::Deref for $view<'_> {
            type Target = $crate::ir::Op;

            fn deref(&self) -> &Self::Target {
                self.op
            }
        }
    )+};
}

/// One accessor of a view. Each `const` item is evaluated, and so checked, at compile time.
macro_rules! accessor {
    (@group $self:ident, $view:ident, $name:literal, $count:ident) => {{
        use $crate::ir::views::location::{GroupLocation, locate_group};
        const LOCATIONS: [GroupLocation; $view::KINDS.len()] =
            locate_group($view::KINDS, $name, $crate::ir::table::signature::Count::$count);
        LOCATIONS[$self.kind_index].get_values($self.op)
    }};
    (@region $self:ident, $view:ident, $name:literal) => {{
        const INDEX: usize = $crate::ir::views::location::locate_region($view::KINDS, $name);
        &$self.op.regions[INDEX]
    }};
    (@key $view:ident, $key:ident, $is_required:literal) => {{
        const _: () = $crate::ir::attr::$key.assert_declared($view::KINDS, $is_required);
        $crate::ir::attr::$key
    }};
    ($(#[$meta:meta])* $view:ident, $a:lifetime, $accessor:ident, $form:ident $(<$ty:ty>)?, $source:tt) => {
        $(#[$meta])*
        #[inline]
        pub fn $accessor(self) -> $crate::ir::views::accessor!(@type $a, $form $($ty)?) {
            $crate::ir::views::accessor!(@body self, $view, $form, $source)
        }
    };

    (@type $a:lifetime, value) => { $crate::ir::Value };
    (@type $a:lifetime, optional) => { Option<$crate::ir::Value> };
    (@type $a:lifetime, values) => { &$a [$crate::ir::Value] };
    (@type $a:lifetime, block) => { &$a $crate::ir::Block };
    (@type $a:lifetime, region) => { &$a $crate::ir::Region };
    (@type $a:lifetime, attr $ty:ty) => { <$ty as $crate::ir::views::AttrType>::Output<$a> };
    (@type $a:lifetime, optional_attr $ty:ty) => { Option<<$ty as $crate::ir::views::AttrType>::Output<$a>> };
    (@type $a:lifetime, flag) => { bool };

    (@body $self:ident, $view:ident, value, $name:literal) => {
        $crate::ir::views::accessor!(@group $self, $view, $name, One)[0]
    };
    (@body $self:ident, $view:ident, optional, $name:literal) => {
        $crate::ir::views::accessor!(@group $self, $view, $name, Optional).first().copied()
    };
    (@body $self:ident, $view:ident, values, $name:literal) => {
        $crate::ir::views::accessor!(@group $self, $view, $name, Many)
    };
    (@body $self:ident, $view:ident, block, $name:literal) => {
        &$crate::ir::views::accessor!(@region $self, $view, $name).blocks[0]
    };
    (@body $self:ident, $view:ident, region, $name:literal) => {
        $crate::ir::views::accessor!(@region $self, $view, $name)
    };
    (@body $self:ident, $view:ident, attr, $key:ident) => {
        $self.op.require($crate::ir::views::accessor!(@key $view, $key, true))
    };
    (@body $self:ident, $view:ident, optional_attr, $key:ident) => {
        $self.op.get($crate::ir::views::accessor!(@key $view, $key, false))
    };
    (@body $self:ident, $view:ident, flag, $key:ident) => {
        $self.op.has($crate::ir::views::accessor!(@key $view, $key, false))
    };
}

use {accessor, views};
