//! The IR: data structures that mirror MLIR, the op table, typed views of ops, and a builder.
//!
//! Ops own their regions, so a pass moves or copies a tree. Values are handles into a [`Values`]
//! arena, and analyses keep their results in side tables with the same key.

pub mod affine;
mod attribute;
mod builder;
pub mod contraction;
pub mod dlti;
pub mod eval;
mod fold;
pub mod keywords;
mod layout;
mod op;
pub mod printf;
pub mod stage;
mod symbols;
pub mod table;
pub mod transfer;
mod types;
mod value_ref;
pub mod verify;
pub mod views;

pub use attribute::{Attr, Attrs, Object, Quoted, SymbolName};
pub use builder::{Body, Builder};
pub use eval::Scalar;
pub use layout::Layout;
pub use op::{Assumptions, Block, MixedValue, Module, Op, Region, Value, Values, merge_mixed};
pub use symbols::{Symbol, Symbols};
pub use table::OpKind;
pub use types::{
    DYNAMIC, Float, FunctionType, Handle, MemRefType, MmaOperand, Sign, Space, Type, combine_static, coordinates,
    format_mixed, positions, row_major,
};
pub use value_ref::{ValueRef, ValueRefs};
pub use views::attr;
