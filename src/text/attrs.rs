//! Parses attributes.

use std::sync::Arc;

use super::cursor::Number;
use super::parser::Parser;
use crate::diagnostic::{Error, Result, ensure};
use crate::ir::eval::{encode, mask};
use crate::ir::keywords::{Keyword, ObjectFormat};
use crate::ir::{Attr, Attrs, DYNAMIC, Object, Sign, Type};

impl<'s> Parser<'s> {
    pub fn parse_attr(&mut self) -> Result<Attr> {
        let start = self.cursor.offset;
        self.parse_nested(Self::parse_any_attr).map_err(|error| error.at(self.cursor.span_since(start)))
    }

    fn parse_any_attr(&mut self) -> Result<Attr> {
        let start = self.cursor.offset;
        match self.cursor.peek() {
            b'"' => {
                let bytes = self.cursor.parse_string()?;
                return if self.cursor.is_next(":") {
                    self.parse_opaque_attr(start)
                } else {
                    Ok(Attr::Str(bytes.into()))
                };
            }
            b'[' => return Ok(Attr::Array(self.parse_list("[", "]", Self::parse_attr)?.into())),
            b'{' => return Ok(Attr::Dict(Arc::new(self.parse_dict()?))),
            b'@' => return self.parse_symbol(),
            b'#' if self.cursor.is_next("#dlti.") => return self.parse_dlti(),
            b'#' if self.cursor.eat("#gpu.loop_dim_map") => return self.parse_loop_dim(),
            b'#' if self.cursor.eat("#gpu.object<") => return self.parse_object(),
            b'#' if self.cursor.eat("#gpu.select_object<") => {
                let choice = self.parse_attr()?;
                return self.cursor.expect(">").map(|()| Attr::SelectObject(Arc::new(choice)));
            }
            b'#' => return self.parse_dialect_item(b'#')?.or_else(|_| self.parse_opaque_attr(start)),
            _ if self.cursor.is_number_next() => {
                let number = self.cursor.parse_number()?;
                let text = self.cursor.text_since(start);
                let ty = if self.cursor.eat(":") {
                    self.parse_type()?
                } else if number.is_float() {
                    Type::F64
                } else {
                    Type::I64
                };
                return if is_stored_as_bits(&ty) {
                    Ok(Attr::number(number_bits(number, &ty)?, &ty))
                } else {
                    Ok(Attr::Opaque(Arc::new(text.into()), Some(ty)))
                };
            }
            _ => {}
        }
        let word = self.cursor.peek_word();
        if !matches!(
            word,
            "true"
                | "false"
                | "unit"
                | "affine_map"
                | "affine_set"
                | "strided"
                | "array"
                | "dense"
                | "dense_resource"
                | "sparse"
                | "loc"
                | "distinct"
        ) {
            return self.parse_type().map(Attr::Type);
        }
        self.cursor.advance(word.len());
        Ok(match word {
            "true" | "false" => Attr::bool(word == "true"),
            "unit" => Attr::Unit,
            "affine_map" => Attr::map(self.parse_enclosed("<", ">", Self::parse_affine_map)?),
            "affine_set" => Attr::Set(Arc::new(self.parse_enclosed("<", ">", Self::parse_affine_set)?)),
            "strided" => self.parse_enclosed("<", ">", Self::parse_strided)?,
            "array"
                if ["<i32", "<i64"]
                    .iter()
                    .any(|opening| self.cursor.text[self.cursor.offset..].starts_with(opening)) =>
            {
                self.parse_enclosed("<", ">", Self::parse_int_array)?
            }
            "dense" => self.parse_dense(start)?,
            _ => {
                self.cursor.skip_group()?;
                if word == "distinct" {
                    self.cursor.skip_group()?;
                }
                self.parse_opaque_attr(start)?
            }
        })
    }

    fn parse_opaque_attr(&mut self, start: usize) -> Result<Attr> {
        let text = self.retain_text(start);
        Ok(Attr::Opaque(text, if self.cursor.eat(":") { Some(self.parse_type()?) } else { None }))
    }

    pub fn parse_symbol(&mut self) -> Result<Attr> {
        let mut path = vec![self.parse_symbol_name()?];
        while self.cursor.eat("::") {
            path.push(self.parse_symbol_name()?);
        }
        Ok(Attr::Symbol(path.into()))
    }

    pub fn parse_symbol_name(&mut self) -> Result<String> {
        self.cursor.expect("@")?;
        self.cursor.parse_name("a name")
    }

    pub fn parse_dict(&mut self) -> Result<Attrs> {
        let mut seen = rustc_hash::FxHashSet::default();
        let entries = self.parse_list("{", "}", |p| {
            let start = p.cursor.offset;
            let name = p.cursor.parse_name("an attribute's name")?;
            if !seen.insert(name.clone()) {
                return Err(p.cursor.span_since(start).error(format!("the attribute '{name}' is given twice")));
            }
            Ok((name.into(), if p.cursor.eat("=") { p.parse_attr()? } else { Attr::Unit }))
        })?;
        Ok(Attrs(entries.into()))
    }

    fn parse_loop_dim(&mut self) -> Result<Attr> {
        let (mut processor, mut maps) = (None, [None, None]);
        self.parse_list("<", ">", |p| {
            let key = ["map", "bound", "processor"]
                .iter()
                .position(|key| p.cursor.eat(key))
                .ok_or_else(|| p.cursor.make_expected_error("processor, map or bound"))?;
            p.cursor.expect("=")?;
            match maps.get_mut(key) {
                Some(map) => {
                    *map = if p.cursor.is_next("(") {
                        Some(p.parse_affine_map()?)
                    } else {
                        p.parse_attr()?.as_map().cloned()
                    }
                }
                None => processor = Some(p.cursor.parse_word("a processor")?.to_owned()),
            }
            Ok(())
        })?;
        let (Some(processor), [Some(map), Some(bound)]) = (processor, maps) else {
            return Err(Error::new("it needs a processor, a map and a bound"));
        };
        Ok(Attr::LoopDim(Arc::new((processor, [map, bound]))))
    }

    /// What follows `#gpu.object<`.
    fn parse_object(&mut self) -> Result<Attr> {
        let (target, mut details) = (self.parse_attr()?, Vec::new());
        self.cursor.expect(",")?;
        for key in ["properties", "kernels"] {
            let start = self.cursor.offset;
            if self.cursor.eat(key) {
                self.cursor.expect("=")?;
                if self.cursor.is_next("<") {
                    self.cursor.skip_group()?
                } else {
                    self.parse_attr().map(drop)?
                }
                self.cursor.expect(",")?;
                details.push(self.retain_text(start));
            }
        }
        let mut format = ObjectFormat::Fatbin;
        if !self.cursor.is_next("\"") {
            let named = ObjectFormat::of(&self.parse_keyword(ObjectFormat::KEYWORDS)?);
            format = named.ok_or_else(|| Error::new("expected the object's format"))?;
            self.cursor.expect("=")?;
        }
        let bytes = self.cursor.parse_string()?;
        self.cursor.expect(">").map(|()| Attr::Object(Arc::new(Object { target, details, format, bytes })))
    }

    fn parse_strided(&mut self) -> Result<Attr> {
        let extent = |p: &mut Self| if p.cursor.eat("?") { Ok(DYNAMIC) } else { p.cursor.parse_integer() };
        let strides = self.parse_list("[", "]", extent)?;
        let offset = if self.cursor.eat(",") {
            self.cursor.expect("offset").and(self.cursor.expect(":")).and_then(|()| extent(self))?
        } else {
            0
        };
        Ok(Attr::Strided(strides.into(), offset))
    }

    fn parse_int_array(&mut self) -> Result<Attr> {
        let ty = self.parse_type()?;
        let element =
            |p: &mut Self| Ok(Attr::number(number_bits(p.cursor.parse_number()?, &ty)?, &ty).as_int().unwrap_or(0));
        ensure!(ty == Type::I32 || ty == Type::I64, "an array cannot contain {ty}");
        let values = if self.cursor.eat(":") { self.parse_separated(element)? } else { Vec::new() };
        Ok(Attr::Ints(ty.bits().unwrap_or(64), values.into()))
    }

    fn parse_dense(&mut self, start: usize) -> Result<Attr> {
        self.parse_dense_with_type(start, |p| p.cursor.expect(":").and_then(|()| p.parse_type()))
    }

    /// The `<…>` of a `dense` that began at `start`. Its type comes after it, from `ty`.
    pub fn parse_dense_with_type(&mut self, start: usize, ty: impl FnOnce(&mut Self) -> Result<Type>) -> Result<Attr> {
        let opening = self.cursor.clone();
        self.cursor.skip_group()?;
        let text = self.cursor.text_since(start);
        let ty = ty(self)?;
        if !matches!(ty, Type::Vector(_) | Type::Tensor(_)) || element_bits(ty.element()).is_none() {
            return Ok(Attr::Opaque(Arc::new(text.into()), Some(ty)));
        }
        ensure!(!ty.shape().contains(&DYNAMIC), "a dense value needs a static shape, not {ty}");
        let after = std::mem::replace(&mut self.cursor, opening);
        let (count, mut bits) = (ty.shape().iter().product::<i64>() as usize, Vec::new());
        self.cursor.expect("<")?;
        match self.cursor.peek() {
            b'>' if count == 0 => {}
            b'"' => {
                bits = hex_elements(&self.cursor.parse_string()?, ty.element(), count).ok_or_else(|| {
                    Error::new(format!("this data is not {count} elements of type {} in hexadecimal", ty.element()))
                })?
            }
            b'[' => self.parse_dense_rows(ty.shape(), ty.element(), &mut bits)?,
            _ => self.parse_dense_rows(&[], ty.element(), &mut bits)?,
        }
        self.cursor.expect(">")?;
        self.cursor = after;
        Ok(Attr::dense(ty, bits))
    }

    fn parse_dense_rows(&mut self, shape: &[i64], element: &Type, bits: &mut Vec<u64>) -> Result<()> {
        if let ([], &Type::Complex(part)) = (shape, element) {
            let parts = self.parse_list("(", ")", |p| number_bits(p.cursor.parse_number()?, &Type::Float(part)))?;
            ensure!(parts.len() == 2, "a complex number has two parts, not {}", parts.len());
            bits.push(parts[0] | parts[1] << part.bits());
            return Ok(());
        }
        let Some((&rows, inner)) = shape.split_first() else {
            let boolean = ["false", "true"].iter().position(|word| element.bits() == Some(1) && self.cursor.eat(word));
            bits.push(
                boolean
                    .map_or_else(|| number_bits(self.cursor.parse_number()?, element), |boolean| Ok(boolean as u64))?,
            );
            return Ok(());
        };
        let start = self.cursor.offset;
        let found = self.parse_list("[", "]", |p| p.parse_nested(|p| p.parse_dense_rows(inner, element, bits)))?.len();
        if found as i64 == rows {
            Ok(())
        } else {
            Err(self.cursor.span_since(start).error(format!("expected {rows} elements, found {found}")))
        }
    }
}

/// Whether numbers of type `ty` are stored as bits. Others are retained as source text.
fn is_stored_as_bits(ty: &Type) -> bool {
    ty.bits().is_some_and(|bits| (1..=64).contains(&bits))
}

/// The width of the elements of a dense value, if they are stored as bits.
fn element_bits(ty: &Type) -> Option<u32> {
    let parts = ty.without_complex();
    Some(parts.scalar_type().bits()? * parts.element_count() as u32)
        .filter(|bits| !ty.is_vector() && (1..=64).contains(bits))
}

pub fn number_bits(number: Number, ty: &Type) -> Result<u64> {
    let make_range_error = || number.span.error(format!("{number} is not a value of type {ty}"));
    let width = ty.bits().ok_or_else(make_range_error)?;
    if let (Some(float), true) = (ty.as_float(), number.is_float()) {
        let magnitude: f64 = number.digits.parse().map_err(|_| make_range_error())?;
        return Ok(encode(if number.negative { -magnitude } else { magnitude }, float));
    }
    let (half, value) = (1i128 << (width - 1), number.integer().ok_or_else(make_range_error)?);
    let range = match ty {
        Type::Float(_) if !number.digits.starts_with("0x") => {
            return Err(number.span.error(format!("{number} needs a decimal point to be a value of type {ty}")));
        }
        Type::Float(_) | Type::Int(_, Sign::Unsigned) => 0..2 * half,
        Type::Index | Type::Int(_, Sign::Signed) => -half..half,
        _ => -half..2 * half,
    };
    if range.contains(&value) { Ok(value as u64 & mask(width)) } else { Err(make_range_error()) }
}

/// The little-endian data that `mlir-opt` prints for large constants.
fn hex_elements(text: &[u8], element: &Type, count: usize) -> Option<Vec<u64>> {
    let byte =
        |pair: &[u8]| u8::from_str_radix(std::str::from_utf8(pair).ok().filter(|pair| pair.len() == 2)?, 16).ok();
    let bytes: Vec<u8> = text.strip_prefix(b"0x")?.chunks(2).map(byte).collect::<Option<_>>()?;
    let width = element_bits(element)?;
    if width == 1 && bytes.len() == count.div_ceil(8) {
        return Some((0..count).map(|index| u64::from(bytes[index / 8] >> (index % 8) & 1)).collect());
    }
    let size = width.div_ceil(8) as usize;
    let value = |bytes: &[u8]| bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)) & mask(width);
    (bytes.len() == size || Some(bytes.len()) == count.checked_mul(size))
        .then(|| bytes.chunks(size).map(value).collect())
}
