//! Attribute keys, and the conversions between an [`Attr`] and its Rust type.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::sync::Arc;

use super::location::find_attr;
use crate::ir::affine::{Map, Set};
use crate::ir::keywords::{self, Combiner, FastMath, IntPredicate, Keyword};
use crate::ir::table::signature::Count;
use crate::ir::{Attr, Attrs, Op, OpKind, Space, Symbol, Type};

/// An entry of [`Attrs`].
pub type NamedAttr = (&'static str, Attr);

/// The Rust type of an attribute.
pub trait AttrType {
    /// The attribute kinds of the op table that this type represents.
    const RULES: &'static [&'static str];
    /// What reading the attribute returns.
    type Output<'a>;
    /// What building the attribute takes.
    type Input<'a>;

    /// Returns `None` if `attr` is of another kind.
    fn read(attr: &Attr) -> Option<Self::Output<'_>>;
    fn build(input: Self::Input<'_>) -> Attr;
}

/// The name of an attribute of type `T`.
pub struct AttrKey<T>(&'static str, PhantomData<fn() -> T>);

impl<T> Clone for AttrKey<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for AttrKey<T> {}

impl<T: AttrType> AttrKey<T> {
    /// A key for a discardable attribute, which no signature declares.
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    pub const fn name(self) -> &'static str {
        self.0
    }

    /// Builds the attribute. An array of the results converts into [`Attrs`].
    pub fn with(self, input: T::Input<'_>) -> NamedAttr {
        (self.0, T::build(input))
    }

    /// Asserts that one of `kinds` declares this attribute or, if `is_required`, that all of them require it.
    pub(super) const fn assert_declared(self, mut kinds: &[OpKind], is_required: bool) {
        let mut is_declared = false;
        while let [kind, other_kinds @ ..] = kinds {
            let count = find_attr(*kind, self.0, T::RULES);
            assert!(!is_required || matches!(count, Some(Count::One)), "the op table does not require this attribute");
            (is_declared, kinds) = (is_declared || count.is_some(), other_kinds);
        }
        assert!(is_declared, "the op table does not declare this attribute");
    }
}

impl AttrKey<Unit> {
    /// Builds the unit attribute.
    pub fn flag(self) -> NamedAttr {
        self.with(())
    }

    /// A list with only this attribute if `is_set`, and otherwise an empty list.
    pub fn flag_if(self, is_set: bool) -> Attrs {
        if is_set { [self.flag()].into() } else { Attrs::default() }
    }
}

impl Attrs {
    /// Adds or replaces an attribute that [`AttrKey::with`] built.
    pub fn insert(&mut self, (name, attr): NamedAttr) {
        self.set(name, attr);
    }
}

impl Op {
    /// Returns `None` if the attribute is absent or of another type.
    #[inline]
    pub fn get<T: AttrType>(&self, key: AttrKey<T>) -> Option<T::Output<'_>> {
        T::read(self.attrs.get(key.0)?)
    }

    /// Reads an attribute that the op's signature requires.
    #[inline]
    #[track_caller]
    pub fn require<T: AttrType>(&self, key: AttrKey<T>) -> T::Output<'_> {
        self.get(key).expect("the op's signature requires the attribute")
    }
}

impl<K: Keyword> AttrType for K {
    const RULES: &'static [&'static str] = &[K::KEYWORDS.name];
    type Output<'a> = K;
    type Input<'a> = K;

    #[inline]
    fn read(attr: &Attr) -> Option<K> {
        match attr {
            Attr::Keyword(keywords, case) if keywords.name == K::KEYWORDS.name => Some(K::ALL[*case as usize]),
            _ => None,
        }
    }

    fn build(case: K) -> Attr {
        case.attr()
    }
}

/// `Type [rules]: |attr| -> Output { read }, |input: Input| build;`
macro_rules! attr_types {
    ($(
        $ty:ty [$($rule:literal),*]: |$attr:ident| -> $output:ty $read:block, |$input:tt: $input_type:ty| $build:expr;
    )+) => {$(
        impl AttrType for $ty {
            const RULES: &'static [&'static str] = &[$($rule),*];
            type Output<'a> = $output;
            type Input<'a> = $input_type;

            #[inline]
            fn read(attr: &Attr) -> Option<Self::Output<'_>> {
                let $attr = attr;
                $read
            }

            fn build($input: Self::Input<'_>) -> Attr {
                $build
            }
        }
    )+};
}

/// An attribute with no value.
pub enum Unit {}
/// An integer of type `i32`.
pub enum I32 {}
/// An integer of type `index`.
pub enum Index {}
/// `array<i32: …>`
pub enum I32List {}
/// `array<i64: …>`
pub enum I64List {}
/// Integers in `[…]` or `dense<…>`.
pub enum IntList {}
/// A string that is read as UTF-8.
pub enum Text {}
/// A string that is read as bytes.
pub enum Bytes {}
/// `@outer::@inner`
pub enum SymbolPath {}
/// `[…]`
pub enum Array {}
/// A [`Combiner`] in the gpu dialect's syntax.
pub enum GpuCombiner {}
/// An [`IntPredicate`] in the index dialect's syntax.
pub enum IndexPredicate {}

fn read_case(attr: &Attr) -> Option<usize> {
    if let Attr::Keyword(_, case) = attr { Some(*case as usize) } else { None }
}

fn read_dense_array(attr: &Attr) -> Option<&[i64]> {
    if let Attr::Ints(_, values) = attr { Some(values) } else { None }
}

attr_types! {
    Attr ["any"]: |attr| -> &'a Attr { Some(attr) }, |attr: Attr| attr;
    Unit ["unit"]: |_attr| -> () { Some(()) }, |_: ()| Attr::Unit;
    bool ["bool"]: |attr| -> bool { Some(attr.as_int()? != 0) }, |value: bool| Attr::bool(value);
    i64 ["i64"]: |attr| -> i64 { attr.as_int() }, |value: i64| Attr::i64(value);
    usize ["i64"]: |attr| -> usize { Some(attr.as_int()? as usize) }, |value: usize| Attr::i64(value as i64);
    I32 ["i32"]: |attr| -> i64 { attr.as_int() }, |value: i64| Attr::Int(value, Type::I32);
    Index ["index"]: |attr| -> i64 { attr.as_int() }, |value: i64| Attr::Int(value, Type::Index);
    I32List ["i32s"]: |attr| -> &'a [i64] { read_dense_array(attr) }, |values: &'a [i64]| Attr::Ints(32, values.into());
    I64List ["i64s"]: |attr| -> &'a [i64] { read_dense_array(attr) }, |values: &'a [i64]| Attr::i64s(values);
    IntList ["ints"]:
        |attr| -> Cow<'a, [i64]> { attr.as_ints() },
        |values: &'a [i64]| Attr::Array(values.iter().copied().map(Attr::i64).collect());
    Text ["string", "name"]: |attr| -> &'a str { attr.as_str() }, |text: &'a str| Attr::string(text);
    Bytes ["string"]:
        |attr| -> &'a [u8] { if let Attr::Str(bytes) = attr { Some(bytes) } else { None } },
        |bytes: &'a [u8]| Attr::Str(bytes.into());
    SymbolPath ["symbol"]:
        |attr| -> &'a [String] { if let Attr::Symbol(path) = attr { Some(path) } else { None } },
        |path: Vec<String>| Attr::Symbol(path.into());
    Array ["array"]: |attr| -> &'a [Attr] { attr.as_array() }, |items: Arc<[Attr]>| Attr::Array(items);
    Type ["type"]:
        |attr| -> &'a Type { if let Attr::Type(ty) = attr { Some(ty) } else { None } },
        |ty: Type| Attr::Type(ty);
    Map ["map"]: |attr| -> &'a Map { attr.as_map() }, |map: Map| Attr::map(map);
    Set ["set"]:
        |attr| -> &'a Set { if let Attr::Set(set) = attr { Some(set) } else { None } },
        |set: Set| Attr::Set(Arc::new(set));
    Symbol ["i64"]: |attr| -> Symbol { usize::read(attr).map(Symbol) }, |symbol: Symbol| usize::build(symbol.0);
    Space []:
        |attr| -> Space { Space::ALL.get(usize::read(attr)?).copied() },
        |space: Space| usize::build(space as usize);
    FastMath ["fastmath"]:
        |attr| -> FastMath { Some(FastMath::from_bits_retain(read_case(attr)? as u8)) },
        |flags: FastMath| Attr::Keyword(&keywords::FASTMATH, flags.bits().into());
    GpuCombiner ["GpuCombiner"]:
        |attr| -> Combiner { Combiner::ALL.get(read_case(attr)?).copied() },
        |kind: Combiner| Attr::Keyword(&keywords::GPU_COMBINER, kind.number());
    IndexPredicate ["IndexPredicate"]:
        |attr| -> IntPredicate { IntPredicate::ALL.get(read_case(attr)?).copied() },
        |predicate: IntPredicate| Attr::Keyword(&keywords::INDEX_PREDICATE, predicate.number());
}
