//! Parses affine maps, sets and subscripts.

use super::parser::Parser;
use super::scope::Use;
use crate::diagnostic::limits;
use crate::diagnostic::{Result, ensure};
use crate::ir::affine::{Expr, Map, Operator, Set};

/// The dimensions and symbols that an expression may use. In subscripts they are values, collected during parsing.
#[derive(Default)]
struct Inputs<'s> {
    names: [Vec<&'s str>; 2],
    values: [Vec<Use<'s>>; 2],
    in_subscripts: bool,
    operators: usize,
}

impl<'s> Inputs<'s> {
    /// The map from the collected values to `results`, and those values.
    fn into_map(self, results: Vec<Expr>) -> (Map, Vec<Use<'s>>) {
        (Map { dims: self.values[0].len(), symbols: self.values[1].len(), results }, self.values.concat())
    }
}

impl<'s> Parser<'s> {
    fn parse_affine_inputs(&mut self) -> Result<Inputs<'s>> {
        let dims = self.parse_list("(", ")", |p| p.cursor.parse_word("a dimension"))?;
        let symbols = if self.cursor.is_next("[") {
            self.parse_list("[", "]", |p| p.cursor.parse_word("a symbol"))?
        } else {
            Vec::new()
        };
        Ok(Inputs { names: [dims, symbols], ..Inputs::default() })
    }

    /// `(d0)[s0] -> (d0 + s0)`
    pub fn parse_affine_map(&mut self) -> Result<Map> {
        let mut inputs = self.parse_affine_inputs()?;
        self.cursor.expect("->")?;
        let results = self.parse_list("(", ")", |p| p.parse_affine_expr(&mut inputs))?;
        Ok(Map { dims: inputs.names[0].len(), symbols: inputs.names[1].len(), results })
    }

    /// `(d0)[s0] : (d0 - s0 >= 0)`
    pub fn parse_affine_set(&mut self) -> Result<Set> {
        let mut inputs = self.parse_affine_inputs()?;
        self.cursor.expect(":")?;
        let constraints = self.parse_list("(", ")", |p| {
            let lhs = p.parse_affine_expr(&mut inputs)?;
            // MLIR reads each relation as two tokens.
            let relation = [">", "<", "="]
                .into_iter()
                .find(|relation| p.cursor.eat(relation))
                .ok_or_else(|| p.cursor.make_expected_error("'>=', '<=' or '=='"))?;
            p.cursor.expect("=")?;
            let rhs = p.parse_affine_expr(&mut inputs)?;
            let (high, low) = if relation == "<" { (rhs, lhs) } else { (lhs, rhs) };
            Ok((if low == Expr::Constant(0) { high } else { Expr::binary(Operator::Sub, high, low) }, relation == "="))
        })?;
        let (results, equalities) = constraints.into_iter().unzip();
        Ok(Set { map: Map { dims: inputs.names[0].len(), symbols: inputs.names[1].len(), results }, equalities })
    }

    /// `[%i + 1, symbol(%n)]`, as a map and its operands.
    pub fn parse_affine_subscripts(&mut self) -> Result<(Map, Vec<Use<'s>>)> {
        let mut inputs = Inputs { in_subscripts: true, ..Inputs::default() };
        let results = self.parse_list("[", "]", |p| p.parse_affine_expr(&mut inputs))?;
        Ok(inputs.into_map(results))
    }

    /// `(0, max(%i, 4))`, as one map, its operands, and the number of results in each bound. `keyword` is `min` or `max`.
    pub fn parse_affine_bounds(&mut self, keyword: &str) -> Result<(Map, Vec<Use<'s>>, Vec<u64>)> {
        let mut inputs = Inputs { in_subscripts: true, ..Inputs::default() };
        let bounds = self.parse_list("(", ")", |p| {
            if p.cursor.eat(keyword) {
                p.parse_list("(", ")", |p| p.parse_affine_expr(&mut inputs))
            } else {
                Ok(vec![p.parse_affine_expr(&mut inputs)?])
            }
        })?;
        let (map, operands) = inputs.into_map(bounds.concat());
        Ok((map, operands, bounds.iter().map(|bound| bound.len() as u64).collect()))
    }

    fn parse_affine_expr(&mut self, inputs: &mut Inputs<'s>) -> Result<Expr> {
        let start = self.cursor.offset;
        inputs.operators = 0;
        self.parse_affine_sum(inputs).map_err(|error| error.at(self.cursor.span_since(start)))
    }

    fn parse_affine_sum(&mut self, inputs: &mut Inputs<'s>) -> Result<Expr> {
        use Operator::*;
        self.parse_affine_chain(inputs, &[Add, Sub], |p, inputs| {
            p.parse_affine_chain(inputs, &[Mul, Mod, FloorDiv, CeilDiv], Self::parse_affine_atom)
        })
    }

    fn parse_affine_chain(
        &mut self,
        inputs: &mut Inputs<'s>,
        operators: &[Operator],
        parse_operand: fn(&mut Self, &mut Inputs<'s>) -> Result<Expr>,
    ) -> Result<Expr> {
        let mut lhs = parse_operand(self, inputs)?;
        while let Some(&operator) = operators.iter().find(|operator| self.cursor.eat(operator.to_text())) {
            inputs.operators += 1;
            ensure!(
                inputs.operators <= limits::AFFINE_OPERATORS,
                Limit: "this expression exceeds the limit of {} operators",
                limits::AFFINE_OPERATORS
            );
            lhs = Expr::binary(operator, lhs, parse_operand(self, inputs)?);
        }
        Ok(lhs)
    }

    fn parse_affine_atom(&mut self, inputs: &mut Inputs<'s>) -> Result<Expr> {
        if self.cursor.eat("(") {
            let inner = self.parse_nested(|p| p.parse_affine_sum(inputs))?;
            return self.cursor.expect(")").map(|()| inner);
        }
        if self.cursor.eat("-") {
            return Ok(Expr::Negated(Box::new(self.parse_nested(|p| p.parse_affine_atom(inputs))?)));
        }
        if self.cursor.is_number_next() {
            return self.cursor.parse_integer().map(Expr::Constant);
        }
        let kinds = [Expr::Dim, Expr::Symbol];
        if !inputs.in_subscripts {
            let word = self.cursor.peek_word();
            let found = inputs
                .names
                .iter()
                .zip(kinds)
                .find_map(|(names, kind)| names.iter().position(|name| *name == word).map(kind));
            let found = found.ok_or_else(|| self.cursor.make_expected_error("a dimension or symbol of this map"))?;
            self.cursor.advance(word.len());
            return Ok(found);
        }
        let is_symbol = self.cursor.eat("symbol");
        let value = if is_symbol { self.parse_enclosed("(", ")", Self::parse_operand)? } else { self.parse_operand()? };
        let operands = &mut inputs.values[usize::from(is_symbol)];
        let index = operands.iter().position(|other| other.name == value.name).unwrap_or_else(|| {
            operands.push(value);
            operands.len() - 1
        });
        Ok(kinds[usize::from(is_symbol)](index))
    }
}
