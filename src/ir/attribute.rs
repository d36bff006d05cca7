//! Attributes and their MLIR syntax.

use std::borrow::Cow;
use std::fmt::{self, Write};
use std::sync::Arc;

use thin_vec::ThinVec;

use super::affine::{Map, Set};
use super::dlti::Dlti;
use super::eval::{decode, mask, sign_extend};
use super::keywords::{Keyword, Keywords, ObjectFormat};
use super::types::Extent;
use super::{Float, Sign, Type};
use crate::diagnostic::commas;
use crate::diagnostic::limits::VECTOR_ELEMENTS;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Attr {
    Unit,
    Int(i64, Type),
    /// The bits of a float.
    Float(u64, Float),
    Str(Arc<[u8]>),
    Type(Type),
    /// `@outer::@inner`
    Symbol(Arc<[String]>),
    Array(Arc<[Attr]>),
    Dict(Arc<Attrs>),
    /// `array<i32: 1, 2>`, with the width of its elements.
    Ints(u32, Arc<[i64]>),
    Dense(Arc<Dense>),
    Map(Arc<Map>),
    Set(Arc<Set>),
    /// Strides and an offset.
    Strided(Arc<[i64]>, i64),
    Keyword(&'static Keywords, u32),
    Dlti(Arc<Dlti>),
    /// `#gpu.loop_dim_map`: the processor, the map and the bound.
    LoopDim(Arc<(String, [Map; 2])>),
    Object(Arc<Object>),
    /// `#gpu.select_object<…>`, with an object's index or its target.
    SelectObject(Arc<Attr>),
    /// The source text of any other attribute, and its type if it has one.
    Opaque(Arc<String>, Option<Type>),
}

/// `#gpu.object`: a compiled `gpu.module`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Object {
    pub target: Attr,
    /// The `properties = …,` and `kernels = …,` that it has, as source text.
    pub details: Vec<Arc<String>>,
    pub format: ObjectFormat,
    pub bytes: Vec<u8>,
}

/// The elements of a vector or tensor constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Dense {
    pub ty: Type,
    /// The bits of each element, or of a single splat element. A complex number has its real part in the low half.
    pub bits: Vec<u64>,
}

impl Dense {
    pub fn element(&self, index: usize) -> u64 {
        self.bits[if self.bits.len() == 1 { 0 } else { index }]
    }

    pub fn elements(&self) -> impl Iterator<Item = u64> {
        (0..self.ty.shape().iter().product::<i64>() as usize).map(|index| self.element(index))
    }

    fn write_rows(&self, f: &mut fmt::Formatter, shape: &[i64], bits: &[u64]) -> fmt::Result {
        let Some((&rows, inner)) = shape.split_first() else { return write_number(f, bits[0], self.ty.element()) };
        f.write_str("[")?;
        for (index, row) in bits.chunks(bits.len() / rows as usize).enumerate() {
            f.write_str(if index > 0 { ", " } else { "" })?;
            self.write_rows(f, inner, row)?;
        }
        f.write_str("]")
    }
}

impl Attr {
    pub fn string(text: &str) -> Self {
        Self::Str(text.as_bytes().into())
    }

    pub fn i64(value: i64) -> Self {
        Self::Int(value, Type::I64)
    }

    pub fn i64s(values: &[i64]) -> Self {
        Self::Ints(64, values.into())
    }

    pub fn bool(value: bool) -> Self {
        Self::Int(value.into(), Type::I1)
    }

    pub fn map(map: Map) -> Self {
        Self::Map(Arc::new(map))
    }

    pub fn dense(ty: Type, bits: Vec<u64>) -> Self {
        Self::Dense(Arc::new(Dense { ty, bits }))
    }

    /// The default offloading handler of a `gpu.binary`. `mlir-opt` cannot print a binary without a handler.
    pub fn first_object() -> Self {
        Self::Opaque(Arc::new("#gpu.select_object".into()), None)
    }

    /// The scalar of type `ty` that has these bits.
    pub fn number(bits: u64, ty: &Type) -> Self {
        match ty {
            Type::Float(float) => Self::Float(bits, *float),
            Type::Int(width @ 2..64, Sign::Signless | Sign::Signed) => Self::Int(sign_extend(bits, *width), ty.clone()),
            _ => Self::Int(bits as i64, ty.clone()),
        }
    }

    /// The type of the value that a constant with this attribute has.
    pub fn ty(&self) -> Option<Type> {
        match self {
            Self::Int(_, ty) => Some(ty.clone()),
            Self::Float(_, float) => Some(Type::Float(*float)),
            Self::Dense(dense) => Some(dense.ty.clone()),
            Self::Opaque(_, ty) => ty.clone(),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Self::Int(value, _) => Some(*value),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Str(bytes) => std::str::from_utf8(bytes).ok(),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        match self {
            Self::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match self {
            Self::Map(map) => Some(map),
            Self::Set(set) => Some(&set.map),
            _ => None,
        }
    }

    /// The integers of an `array<…>`, a `[…]` or a `dense<…>`.
    pub fn as_ints(&self) -> Option<Cow<'_, [i64]>> {
        match self {
            Self::Ints(_, values) => Some(Cow::Borrowed(values)),
            Self::Array(items) => items.iter().map(Self::as_int).collect(),
            // A few bytes of text can repeat one element any number of times.
            Self::Dense(dense) if dense.bits.len() == 1 && dense.elements().nth(VECTOR_ELEMENTS as usize).is_some() => {
                None
            }
            Self::Dense(dense) => {
                dense.elements().map(|bits| Self::number(bits, dense.ty.element()).as_int()).collect()
            }
            _ => None,
        }
    }

    /// The `x` of `#gpu.dim<x>` or of `#gpu<dim x>`, given `gpu.dim`.
    pub fn dialect_body(&self, name: &str) -> Option<&str> {
        let Self::Opaque(text, _) = self else { return None };
        let (dialect, mnemonic) = name.split_once('.')?;
        let rest = text.strip_prefix('#')?.strip_prefix(dialect)?.strip_suffix('>')?;
        let body = match rest.strip_prefix('.') {
            Some(rest) => rest.strip_prefix(mnemonic)?.strip_prefix('<')?,
            None => {
                let rest = rest.strip_prefix('<')?.strip_prefix(mnemonic)?;
                rest.strip_prefix(' ').or_else(|| rest.strip_prefix('<')?.strip_suffix('>'))?
            }
        };
        Some(body.trim())
    }
}

/// Named attributes, in insertion order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Attrs(pub ThinVec<(Cow<'static, str>, Attr)>);

impl Attrs {
    #[inline]
    pub fn get(&self, name: &str) -> Option<&Attr> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, attr)| attr)
    }

    pub fn set(&mut self, name: impl Into<Cow<'static, str>>, attr: Attr) {
        let name = name.into();
        match self.0.iter_mut().find(|(key, _)| *key == name) {
            Some((_, old)) => *old = attr,
            None => {
                self.0.reserve_exact(1);
                self.0.push((name, attr));
            }
        }
    }

    pub fn filtered(&self, keep: impl Fn(&str, &Attr) -> bool) -> Self {
        Self(self.0.iter().filter(|(name, attr)| keep(name, attr)).cloned().collect())
    }
}

impl std::ops::Index<&str> for Attrs {
    type Output = Attr;

    fn index(&self, name: &str) -> &Attr {
        self.get(name).expect("the op's signature requires the attribute")
    }
}

impl<const N: usize> From<[(&'static str, Attr); N]> for Attrs {
    fn from(entries: [(&'static str, Attr); N]) -> Self {
        let mut attrs = ThinVec::with_capacity(N);
        attrs.extend(entries.map(|(name, attr)| (name.into(), attr)));
        Self(attrs)
    }
}

/// Displays bytes as an MLIR string literal.
pub struct Quoted<'a>(pub &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_char('"')?;
        for &byte in self.0 {
            match byte {
                b'\\' => f.write_str("\\\\")?,
                b' '..=b'~' if byte != b'"' => f.write_char(byte.into())?,
                _ => write!(f, "\\{byte:02X}")?,
            }
        }
        f.write_char('"')
    }
}

/// Displays a name, in quotes if it needs them.
pub struct SymbolName<'a>(pub &'a str);

impl fmt::Display for SymbolName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let bare = self.0.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && self.0.chars().all(|c| c.is_ascii_alphanumeric() || "_$.".contains(c));
        if bare { f.write_str(self.0) } else { Quoted(self.0.as_bytes()).fmt(f) }
    }
}

fn write_number(f: &mut fmt::Formatter, bits: u64, ty: &Type) -> fmt::Result {
    match (Attr::number(bits, ty), ty) {
        (_, Type::Int(1, Sign::Signless)) => write!(f, "{}", bits & 1 == 1),
        (_, Type::Int(_, Sign::Unsigned)) => write!(f, "{bits}"),
        (_, &Type::Complex(part)) => {
            [("(", bits & mask(part.bits())), (",", bits >> part.bits())].into_iter().try_for_each(
                |(before, bits)| f.write_str(before).and_then(|()| write_number(f, bits, &Type::Float(part))),
            )?;
            f.write_str(")")
        }
        (Attr::Int(value, _), _) => write!(f, "{value}"),
        (_, &Type::Float(float)) if decode(bits, float).is_finite() => {
            let value = decode(bits, float);
            // MLIR reads a decimal as f64 and then narrows it, so the short form must round-trip through that.
            let short = format!("{:?}", value as f32);
            let round_trips = float != Float::F64 && short.parse().is_ok_and(|read: f64| read as f32 == value as f32);
            let text = if round_trips { short } else { format!("{value:?}") };
            f.write_str(&if text.contains('.') { text } else { text.replace('e', ".0e") })
        }
        _ => write!(f, "0x{bits:X}"),
    }
}

impl fmt::Display for Attr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Unit => f.write_str("unit"),
            Self::Int(value, Type::Int(1, Sign::Signless)) => write!(f, "{}", *value != 0),
            Self::Int(value, ty) => write_number(f, *value as u64, ty).and_then(|()| write!(f, " : {ty}")),
            Self::Float(bits, float) => {
                let ty = Type::Float(*float);
                write_number(f, *bits, &ty).and_then(|()| write!(f, " : {ty}"))
            }
            Self::Str(bytes) => Quoted(bytes).fmt(f),
            Self::Type(ty) => ty.fmt(f),
            Self::Symbol(path) => {
                f.write_str(&path.iter().map(|name| format!("@{}", SymbolName(name))).collect::<Vec<_>>().join("::"))
            }
            Self::Array(items) => {
                let item = |item: &Self| {
                    if let Self::Int(value, Type::Int(64, Sign::Signless)) = item {
                        value.to_string()
                    } else {
                        item.to_string()
                    }
                };
                write!(f, "[{}]", commas(items.iter().map(item)))
            }
            Self::Dict(entries) => entries.fmt(f),
            Self::Ints(bits, values) if values.is_empty() => write!(f, "array<i{bits}>"),
            Self::Ints(bits, values) => write!(f, "array<i{bits}: {}>", commas(values.iter())),
            Self::Dense(dense) => {
                f.write_str("dense<")?;
                match dense.bits.len() {
                    0 => {}
                    1 => dense.write_rows(f, &[], &dense.bits)?,
                    _ => dense.write_rows(f, dense.ty.shape(), &dense.bits)?,
                }
                write!(f, "> : {}", dense.ty)
            }
            Self::Map(map) => write!(f, "affine_map<{map}>"),
            Self::Set(set) => write!(f, "affine_set<{set}>"),
            Self::Strided(strides, offset) => {
                write!(f, "strided<[{}]", commas(strides.iter().map(|&stride| Extent(stride))))?;
                if *offset == 0 { f.write_str(">") } else { write!(f, ", offset: {}>", Extent(*offset)) }
            }
            Self::Keyword(keywords, value) => keywords.write(f, *value),
            Self::LoopDim(parts) => {
                write!(f, "#gpu.loop_dim_map<processor = {}, map = {}, bound = {}>", parts.0, parts.1[0], parts.1[1])
            }
            Self::Dlti(dlti) => dlti.fmt(f),
            Self::Object(object) => {
                write!(f, "#gpu.object<{}, ", object.target)?;
                object.details.iter().try_for_each(|detail| write!(f, "{detail} "))?;
                write!(f, "{} = {}>", ObjectFormat::KEYWORDS.cases[object.format as usize], Quoted(&object.bytes))
            }
            Self::SelectObject(choice) => write!(f, "#gpu.select_object<{choice}>"),
            Self::Opaque(text, None) => f.write_str(text),
            Self::Opaque(text, Some(ty)) => write!(f, "{text} : {ty}"),
        }
    }
}

impl fmt::Display for Attrs {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let entries = self.0.iter().map(|(name, attr)| match attr {
            Attr::Unit => SymbolName(name).to_string(),
            _ => format!("{} = {attr}", SymbolName(name)),
        });
        write!(f, "{{{}}}", commas(entries))
    }
}
