//! The iteration space of `vector.contract`.

use super::{Op, Values, attr};
use crate::diagnostic::limits;
use crate::diagnostic::{Error, Result, ensure};

pub struct Contraction {
    /// The size of each iterator.
    pub sizes: Vec<i64>,
    /// For the left side, the right side and the accumulator, the iterator along each dimension.
    pub iterators: [Vec<usize>; 3],
}

impl Contraction {
    pub fn of(op: &Op, values: &Values) -> Result<Self> {
        let count = op.require(attr::ITERATOR_TYPES).len();
        let maps = op
            .require(attr::INDEXING_MAPS)
            .iter()
            .map(|map| map.as_map().filter(|map| map.dims == count)?.as_projection());
        let iterators: Option<[Vec<usize>; 3]> = maps.collect::<Option<Vec<_>>>().and_then(|maps| maps.try_into().ok());
        let iterators = iterators.ok_or_else(|| {
            Error::new(format!(
                "it needs three maps that each select from {count} iterators, not {}",
                op.attr(attr::INDEXING_MAPS)
            ))
        })?;
        let mut sizes = vec![0; count];
        for (dims, &operand) in iterators.iter().zip(&op.operands) {
            let ty = &values[operand];
            ensure!(
                dims.len() == ty.vector_shape().len(),
                "the map for {ty} must have {} results, not {}",
                ty.vector_shape().len(),
                dims.len()
            );

            for (&iterator, &size) in dims.iter().zip(ty.shape()) {
                ensure!(
                    sizes[iterator] == 0 || sizes[iterator] == size,
                    "iterator d{iterator} has two sizes, {} and {size}",
                    sizes[iterator]
                );
                sizes[iterator] = size;
            }
        }
        if let Some(unused) = sizes.iter().position(|&size| size == 0) {
            return Err(Error::new(format!("iterator d{unused} is not used by any operand")));
        }
        ensure!(sizes.iter().product::<i64>() <= limits::FUNCTION_VALUES as i64, Limit: "it exceeds the limit of {} products",
            limits::FUNCTION_VALUES
        );
        Ok(Self { sizes, iterators })
    }
}
