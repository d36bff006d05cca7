//! The operations of reductions, scans and atomics.

use super::kinds::{Kind, Number, select_by_class};
use super::tracer::get_tracer;
use super::value::Val;
use crate::diagnostic::{Result, ensure};
use crate::ir::keywords::Combiner;
use crate::ir::{Builder, OpKind};

/// The operation of a reduction, a scan or an atomic update. With signed integers, unsigned ones and floats,
/// these cover MLIR's thirteen combining kinds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Combine {
    /// The sum. Integers wrap.
    Add,
    /// The product. Integers wrap.
    Mul,
    /// The minimum. A NaN is ignored unless all values are NaN.
    Min,
    /// The maximum. A NaN is ignored unless all values are NaN.
    Max,
    /// The minimum, or NaN if any value is NaN.
    Minimum,
    /// The maximum, or NaN if any value is NaN.
    Maximum,
    /// Bitwise and, for integers.
    And,
    /// Bitwise or, for integers.
    Or,
    /// Bitwise exclusive or, for integers.
    Xor,
}

impl Combine {
    #[track_caller]
    pub(super) fn to_combiner<K: Kind>(self) -> Combiner {
        use Combiner::*;
        let combiner = match self {
            Self::Add => Add,
            Self::Mul => Mul,
            Self::Min => select_by_class::<K, _>(MinSI, MinUI, MinNumF),
            Self::Max => select_by_class::<K, _>(MaxSI, MaxUI, MaxNumF),
            Self::Minimum => select_by_class::<K, _>(MinSI, MinUI, MinimumF),
            Self::Maximum => select_by_class::<K, _>(MaxSI, MaxUI, MaximumF),
            Self::And => And,
            Self::Or => Or,
            Self::Xor => Xor,
        };
        let tracer = get_tracer();
        self.check_type::<K>().map_err(|error| tracer.b.fail(error)).map_or(Add, |()| combiner)
    }

    pub(crate) fn check_type<K: Kind>(self) -> Result<()> {
        let is_bitwise = matches!(self, Self::And | Self::Or | Self::Xor);
        ensure!(!is_bitwise || K::ty().scalar_type().is_integer(), "{self:?} combines integers, not {}", K::ty());
        Ok(())
    }

    #[track_caller]
    pub(super) fn to_op_kind<K: Kind>(self) -> OpKind {
        self.to_combiner::<K>().op(K::ty().scalar_type().is_float()).expect("the combiner was selected for this type")
    }

    /// Combines two values.
    #[track_caller]
    pub fn apply<K: Kind<Lane: Number>>(self, a: Val<K>, b: Val<K>) -> Val<K> {
        Val::apply(self.to_op_kind::<K>(), &[a.handle, b.handle])
    }

    /// The identity element of the operation. For `Min` and `Max` of floats, it is NaN.
    #[track_caller]
    pub fn identity<K: Kind<Lane: Number>>(self) -> Val<K> {
        let b = Builder::new(64);
        let identity = crate::passes::identity(self.to_combiner::<K>(), b.number(&K::Lane::ty(), 0));
        Val::from_bits(identity.as_signed_constant().expect("a constant") as u64)
    }
}
