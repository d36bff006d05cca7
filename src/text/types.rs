//! Parses types.

use std::sync::Arc;

use super::parser::Parser;
use crate::diagnostic::limits;
use crate::diagnostic::{Error, Result, ensure};
use crate::ir::{Attr, DYNAMIC, Float, Handle, MemRefType, MmaOperand, Quoted, Sign, Type, format_mixed};

impl Parser<'_> {
    pub fn parse_type(&mut self) -> Result<Type> {
        let start = self.cursor.offset;
        // Shaped types repeat, so recent ones are cached by their source text.
        if matches!(self.cursor.peek(), b'm' | b'v')
            && let Some((text, ty)) =
                self.recent_types.iter().find(|(text, _)| self.cursor.text[start..].starts_with(text))
        {
            self.cursor.advance(text.len());
            return Ok(ty.clone());
        }
        let aliased_before = self.aliased_bytes;
        let ty =
            self.parse_nested(Self::parse_uncached_type).map_err(|error| error.at(self.cursor.span_since(start)))?;
        // Each use of an alias counts against the limits.
        if matches!(ty, Type::MemRef(_) | Type::Vector(_)) && self.aliased_bytes == aliased_before {
            self.recent_types.truncate(15);
            self.recent_types.push_front((self.cursor.text_since(start), ty.clone()));
        }
        Ok(ty)
    }

    fn parse_uncached_type(&mut self) -> Result<Type> {
        let start = self.cursor.offset;
        match self.cursor.peek() {
            b'(' => {
                let inputs = self.parse_list("(", ")", Self::parse_type)?;
                self.cursor.expect("->")?;
                return Ok(Type::function(inputs, self.parse_result_types()?));
            }
            b'!' if self.cursor.eat("!gpu.mma_matrix") => return self.parse_enclosed("<", ">", Self::parse_matrix),
            b'!' => {
                return Ok(match self.parse_dialect_item(b'!')? {
                    Ok(Attr::Type(aliased)) => aliased,
                    Err("!gpu.async.token" | "!gpu<async.token>") => Type::Token,
                    text => Handle::ALL
                        .into_iter()
                        .find(|handle| text == Err(handle.to_text()))
                        .map_or_else(|| self.make_opaque_type(start), Type::Handle),
                });
            }
            _ => {}
        }
        let before = self.cursor.clone();
        let word = self.cursor.parse_word("a type")?;
        let width = |prefix: &str| word.strip_prefix(prefix)?.parse::<u32>().ok().filter(|bits| *bits < 1 << 24);
        Ok(match word {
            "index" => Type::Index,
            "f32" => Type::F32,
            "f64" => Type::F64,
            "f16" => Type::F16,
            "bf16" => Type::Float(Float::BF16),
            "memref" => self.parse_memref()?,
            "vector" | "tensor" | "complex" | "tuple" => {
                let mut after_group = self.cursor.clone();
                after_group.skip_group()?;
                self.cursor.expect("<")?;
                match self.parse_shaped_type(word)? {
                    Some(ty) if self.cursor.eat(">") => ty,
                    _ => {
                        self.cursor = after_group;
                        self.make_opaque_type(start)
                    }
                }
            }
            "none" | "tf32" | "f80" | "f128" => self.make_opaque_type(start),
            _ if ["f4E", "f6E", "f8E"].iter().any(|prefix| word.starts_with(prefix)) => self.make_opaque_type(start),
            _ => {
                let signs = [("i", Sign::Signless), ("si", Sign::Signed), ("ui", Sign::Unsigned)];
                signs
                    .into_iter()
                    .find_map(|(prefix, sign)| Some(Type::Int(width(prefix)?, sign)))
                    .ok_or_else(|| before.make_expected_error("a type"))?
            }
        })
    }

    fn make_opaque_type(&mut self, start: usize) -> Type {
        Type::Opaque(self.retain_text(start))
    }

    /// What follows `->`: one type, or a list in parentheses.
    pub fn parse_result_types(&mut self) -> Result<Vec<Type>> {
        if self.cursor.is_next("(") {
            self.parse_list("(", ")", Self::parse_type)
        } else {
            Ok(vec![self.parse_type()?])
        }
    }

    /// The `x` after a size, which the next size or the element type may follow without a space.
    fn expect_shape_separator(&mut self) -> Result<()> {
        if self.cursor.peek() != b'x' {
            return Err(self.cursor.make_expected_error("'x'"));
        }
        self.cursor.advance(1);
        Ok(())
    }

    fn parse_shape(&mut self) -> Result<Vec<i64>> {
        let mut shape = Vec::new();
        while self.cursor.peek().is_ascii_digit() || self.cursor.is_next("?") {
            shape.push(if self.cursor.eat("?") { DYNAMIC } else { self.cursor.parse_digits()? });
            self.expect_shape_separator()?;
        }
        ensure!(
            shape.len() <= limits::RANK,
            Limit: "a rank of {} exceeds the limit of {} dimensions",
            shape.len(),
            limits::RANK
        );
        let elements =
            shape.iter().filter(|&&size| size > 0).try_fold(1i64, |product, &size| product.checked_mul(size));
        ensure!(
            elements.is_some(),
            "the number of elements of the shape {} does not fit in 64 bits",
            format_mixed(&shape)
        );
        Ok(shape)
    }

    /// A complex float, or a vector or tensor of a fixed rank; `None` for the kinds that are retained as source text.
    fn parse_shaped_type(&mut self, word: &str) -> Result<Option<Type>> {
        let shape = self.parse_shape()?;
        if word == "tuple" || matches!(self.cursor.peek(), b'[' | b'*') {
            return Ok(None);
        }
        let element = self.parse_type()?;
        match word {
            "tensor" => return Ok(Some(Type::tensor(shape, element))),
            "complex" => return Ok(element.as_float().filter(|_| shape.is_empty()).map(Type::Complex)),
            _ => {}
        }
        ensure!(
            shape.iter().all(|&size| size > 0),
            "a vector's sizes must be positive constants, not {}",
            format_mixed(&shape)
        );
        ensure!(
            shape.iter().product::<i64>() <= limits::VECTOR_ELEMENTS,
            Limit: "a vector of shape {shape:?} exceeds the limit of {} elements",
            limits::VECTOR_ELEMENTS
        );
        Ok(element.bits().map(|_| Type::vector(shape, element)))
    }

    fn parse_matrix(&mut self) -> Result<Type> {
        let (shape, element) = (self.parse_shape()?, self.parse_type()?);
        self.cursor.expect(",")?;
        let operand = match &self.cursor.parse_string()?[..] {
            b"AOp" => MmaOperand::A,
            b"BOp" => MmaOperand::B,
            b"COp" => MmaOperand::C,
            other => {
                return Err(Error::new(format!(
                    "a matrix is an \"AOp\", a \"BOp\" or a \"COp\", not {}",
                    Quoted(other)
                )));
            }
        };
        let [rows @ (1..), columns @ (1..)] = shape[..] else {
            return Err(Error::new(format!(
                "a matrix has two sizes, which are positive constants, not {}",
                format_mixed(&shape)
            )));
        };
        ensure!(
            rows * columns <= limits::VECTOR_ELEMENTS,
            Limit: "a {rows}x{columns} matrix exceeds the limit of {} elements",
            limits::VECTOR_ELEMENTS
        );
        ensure!(
            matches!(
                element,
                Type::F16 | Type::F32 | Type::F64 | Type::Int(32, _) | Type::Int(8, Sign::Signed | Sign::Unsigned)
            ),
            "a matrix contains f16, f32, f64, si8, ui8 or i32, not {element}"
        );
        Ok(Type::matrix([rows, columns], element, operand))
    }

    fn parse_memref(&mut self) -> Result<Type> {
        self.cursor.expect("<")?;
        let ranked = !self.cursor.eat("*");
        if !ranked {
            self.expect_shape_separator()?;
        }
        let mut memref = MemRefType {
            ranked,
            shape: if ranked { self.parse_shape()? } else { Vec::new() },
            element: self.parse_type()?,
            layout: None,
            space: None,
        };
        while self.cursor.eat(",") {
            match self.parse_attr()? {
                Attr::Map(map) if map.is_identity() && map.dims == memref.rank() => {}
                Attr::Int(0, _) => {}
                layout @ (Attr::Map(_) | Attr::Strided(..)) => {
                    let rank = if let Attr::Strided(strides, _) = &layout {
                        Some(strides.len())
                    } else {
                        layout.as_map().map(|map| map.dims)
                    };
                    ensure!(
                        ranked && rank == Some(memref.rank()),
                        "the layout {layout} does not have the memref's rank, {}",
                        if ranked { memref.rank().to_string() } else { "*".into() }
                    );
                    memref.layout = Some(layout);
                }
                space => memref.space = Some(space),
            }
        }
        self.cursor.expect(">")?;
        Ok(Type::MemRef(Arc::new(memref)))
    }
}
