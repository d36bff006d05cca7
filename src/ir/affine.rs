//! Affine maps and integer sets, without simplification.

use std::fmt;

use super::{Builder, DYNAMIC, ValueRef, ValueRefs, combine_static};
use crate::diagnostic::commas;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr {
    Dim(usize),
    Symbol(usize),
    Constant(i64),
    Negated(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operator {
    Add,
    Sub,
    Mul,
    Mod,
    FloorDiv,
    CeilDiv,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Map {
    pub dims: usize,
    pub symbols: usize,
    pub results: Vec<Expr>,
}

/// The points at which each result of `map` is zero if its entry in `equalities` is true, and otherwise non-negative.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Set {
    pub map: Map,
    pub equalities: Vec<bool>,
}

impl Operator {
    pub fn to_text(self) -> &'static str {
        match self {
            Self::Add => "+",
            Self::Sub => "-",
            Self::Mul => "*",
            Self::Mod => "mod",
            Self::FloorDiv => "floordiv",
            Self::CeilDiv => "ceildiv",
        }
    }

    fn precedence(self) -> u8 {
        if matches!(self, Self::Add | Self::Sub) { 1 } else { 2 }
    }
}

impl Expr {
    pub fn binary(operator: Operator, lhs: Self, rhs: Self) -> Self {
        Self::Binary(operator, Box::new([lhs, rhs]))
    }

    pub fn as_dim(&self) -> Option<usize> {
        match self {
            Self::Dim(dim) => Some(*dim),
            _ => None,
        }
    }

    /// Formats the expression. `name` returns the text of each dimension and symbol.
    pub fn format_with(&self, name: &dyn Fn(&Self) -> String) -> String {
        self.format_at_precedence(0, name)
    }

    fn format_at_precedence(&self, precedence: u8, name: &dyn Fn(&Self) -> String) -> String {
        match self {
            Self::Dim(_) | Self::Symbol(_) => name(self),
            Self::Constant(value) => value.to_string(),
            Self::Negated(inner) => format!("-{}", inner.format_at_precedence(3, name)),
            Self::Binary(operator, sides) => {
                let operator_precedence = operator.precedence();
                let (lhs, rhs) = (
                    sides[0].format_at_precedence(operator_precedence, name),
                    sides[1].format_at_precedence(operator_precedence + 1, name),
                );
                let text = format!("{lhs} {} {rhs}", operator.to_text());
                if operator_precedence < precedence { format!("({text})") } else { text }
            }
        }
    }

    /// The coefficient of each dimension and then the constant term, if the expression is linear.
    fn coefficients(&self, dims: usize) -> Option<Vec<i64>> {
        let unit =
            |index: usize, value: i64| (0..=dims).map(|k| if k == index { value } else { 0 }).collect::<Vec<_>>();
        let scale = |coefficients: Vec<i64>, multiplier: i64| {
            coefficients
                .into_iter()
                .map(|k| if k == 0 { 0 } else { combine_static(k, multiplier, i64::checked_mul) })
                .collect::<Vec<_>>()
        };
        match self {
            Self::Dim(dim) => Some(unit(*dim, 1)),
            Self::Symbol(_) => Some(unit(dims, DYNAMIC)),
            Self::Constant(value) => Some(unit(dims, *value)),
            Self::Negated(inner) => Some(scale(inner.coefficients(dims)?, -1)),
            Self::Binary(operator, sides) => {
                let (lhs, rhs) = (sides[0].coefficients(dims)?, sides[1].coefficients(dims)?);
                let factor =
                    |coefficients: &[i64]| coefficients[..dims].iter().all(|&k| k == 0).then_some(coefficients[dims]);
                let sum =
                    |rhs: Vec<i64>| lhs.iter().zip(rhs).map(|(&a, b)| combine_static(a, b, i64::checked_add)).collect();
                match (operator, factor(&lhs), factor(&rhs)) {
                    (Operator::Add, ..) => Some(sum(rhs)),
                    (Operator::Sub, ..) => Some(sum(scale(rhs, -1))),
                    (Operator::Mul, Some(multiplier), _) => Some(scale(rhs, multiplier)),
                    (Operator::Mul, _, Some(multiplier)) => Some(scale(lhs, multiplier)),
                    _ => None,
                }
            }
        }
    }
}

impl Map {
    /// The map from `dims` dimensions to the last `kept` of them.
    pub fn minor_identity(dims: usize, kept: usize) -> Self {
        Self { dims, symbols: 0, results: (dims.saturating_sub(kept)..dims).map(Expr::Dim).collect() }
    }

    /// Builds the map's results.
    pub fn apply<'b>(&self, b: &'b Builder, inputs: &[ValueRef<'b>]) -> ValueRefs<'b> {
        self.results.iter().map(|expr| self.evaluate(b, expr, inputs)).collect()
    }

    fn evaluate<'b>(&self, b: &'b Builder, expr: &Expr, inputs: &[ValueRef<'b>]) -> ValueRef<'b> {
        match expr {
            Expr::Dim(dim) => inputs[*dim],
            Expr::Symbol(symbol) => inputs[self.dims + symbol],
            Expr::Constant(value) => b.index(*value),
            Expr::Negated(inner) => -self.evaluate(b, inner, inputs),
            Expr::Binary(operator, sides) => {
                let (lhs, rhs) = (self.evaluate(b, &sides[0], inputs), self.evaluate(b, &sides[1], inputs));
                match operator {
                    Operator::Add => lhs + rhs,
                    Operator::Sub => lhs - rhs,
                    Operator::Mul => lhs * rhs,
                    Operator::Mod => lhs.modulo(rhs),
                    Operator::FloorDiv => lhs.floor_div(rhs),
                    Operator::CeilDiv => lhs.ceil_div(rhs),
                }
            }
        }
    }

    pub fn inputs(&self) -> usize {
        self.dims + self.symbols
    }

    pub fn is_identity(&self) -> bool {
        *self == Self::minor_identity(self.dims, self.dims)
    }

    /// The dimension of each result, if the results are distinct dimensions.
    pub fn as_projection(&self) -> Option<Vec<usize>> {
        let dims: Vec<usize> = self.results.iter().map(Expr::as_dim).collect::<Option<_>>()?;
        dims.iter().enumerate().all(|(index, dim)| !dims[..index].contains(dim)).then_some(dims)
    }

    /// The strides and offset of a layout written as one linear expression.
    pub fn as_strides(&self) -> Option<(Vec<i64>, i64)> {
        let [only] = &self.results[..] else { return None };
        let mut strides = only.coefficients(self.dims)?;
        let offset = strides.pop()?;
        Some((strides, offset))
    }

    fn write_inputs(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "({})", commas((0..self.dims).map(Expr::Dim)))?;
        if self.symbols > 0 {
            write!(f, "[{}]", commas((0..self.symbols).map(Expr::Symbol)))?;
        }
        Ok(())
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Dim(dim) => write!(f, "d{dim}"),
            Self::Symbol(symbol) => write!(f, "s{symbol}"),
            _ => f.write_str(&self.format_with(&Self::to_string)),
        }
    }
}

impl fmt::Display for Map {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.write_inputs(f)?;
        write!(f, " -> ({})", commas(&self.results))
    }
}

impl fmt::Display for Set {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.map.write_inputs(f)?;
        let constraints = self.map.results.iter().zip(&self.equalities);
        write!(
            f,
            " : ({})",
            commas(constraints.map(|(expr, &equal)| format!("{expr} {} 0", if equal { "==" } else { ">=" })))
        )
    }
}
