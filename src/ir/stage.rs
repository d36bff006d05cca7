//! The three stages of a function. They share one op storage, so one rewriter serves all of them.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;

use super::table::Class;
use super::{Body, Op, OpKind, Scalar, Type};

/// Determines the ops and types that a [`Body`] may contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// MLIR's ops and types, with calls inlined and control flow structured.
    Source,
    /// Scalars, `if`, `for`, `while`, collective ops, and accesses that carry their bounds check.
    Core,
    /// The subset of core IR that one target has, with the hardware's own ops. It describes one invocation.
    Legal,
}

impl Stage {
    pub fn allows_op(self, op: &Op) -> bool {
        match self {
            Self::Source => true,
            Self::Core => is_legal_kind(op.kind) || is_core_only_op(op),
            Self::Legal => is_legal_kind(op.kind),
        }
    }

    pub fn allows_type(self, ty: &Type) -> bool {
        match self {
            Self::Source => true,
            Self::Core => matches!(ty, Type::Int(..) | Type::Float(_) | Type::Matrix(..)),
            Self::Legal => {
                matches!(*ty, Type::I1 | Type::I32 | Type::I64 | Type::F16 | Type::F32 | Type::F64 | Type::Matrix(..))
            }
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Source => "source",
            Self::Core => "core",
            Self::Legal => "legal",
        })
    }
}

/// The ops that code generation translates.
#[rustfmt::skip]
fn is_legal_kind(kind: OpKind) -> bool {
    use OpKind::*;
    matches!(
        kind,
        Constant | Poison | If | While | Condition | Yield | Select
            | AddI | SubI | MulI | DivUI | RemUI | MinSI | MinUI | MaxSI | MaxUI | CmpI
            | AndI | OrI | XorI | ShlI | ShrSI | ShrUI | Ctlz | Cttz | Ctpop
            | AddF | SubF | MulF | DivF | NegF | AbsF | Fma | CmpF | IsNan | MinNumF | MaxNumF
            | Floor | Ceil | Trunc | RoundEven | Sqrt | Rsqrt | Exp | Exp2 | Log | Log2 | Sin | Cos
            | ExtSI | ExtUI | TruncI | ExtF | TruncF | SIToFP | UIToFP | FPToSI | FPToUI | Bitcast
            | PackF16 | UnpackHighF16
            | Load | Store | Atomic | CompareExchange | Barrier
            | CallHelper | Builtin | HardwareFence | HardwareShuffle | HardwareReduce
            | HardwareScan | HardwareBallot
            | LoadMatrix | StoreMatrix | MmaConstant | MmaCompute | MmaElementwise
    )
}

/// The ops that the interpreter runs, and that the shader passes rewrite.
#[rustfmt::skip]
fn is_core_only_op(op: &Op) -> bool {
    use OpKind::*;
    match op.kind {
        For | Assert | Printf | PrefetchAddress | ReadLane | ReduceLanes | Scratch | BlockMax
            | ScanLanes | BallotLanes
            | MmaExtract | MmaInsert => true,
        // Host functions alone have these.
        SetDefaultDevice | Print | Allocate | Free | StackDepth | Unwind | GlobalBuffer | CopyBytes | Fill | HostCall | Dispatch => true,
        kind if kind.class() == Class::Elementwise => Scalar::of(op).function().is_some(),
        kind => kind.is_sparse(),
    }
}

/// A [`Stage`] as a type.
pub trait StageMarker {
    const STAGE: Stage;
}

/// A body that is known to be in the stage `S`.
#[derive(Clone, Debug)]
pub struct StagedBody<S>(Body, PhantomData<S>);

macro_rules! stage_markers {
    ($($body:ident, $marker:ident: $stage:ident;)+) => {$(
        #[derive(Clone, Debug)]
        pub enum $marker {}

        impl StageMarker for $marker {
            const STAGE: Stage = Stage::$stage;
        }

        pub type $body = StagedBody<$marker>;
    )+};
}

stage_markers! {
    SourceBody, SourceStage: Source;
    CoreBody, CoreStage: Core;
    LegalBody, LegalStage: Legal;
}

impl<S> StagedBody<S> {
    /// For the pass manager, which verifies the stage. Other code gets staged bodies from it.
    pub fn new_unchecked(body: Body) -> Self {
        Self(body, PhantomData)
    }

    pub fn into_body(self) -> Body {
        self.0
    }
}

impl<S> Deref for StagedBody<S> {
    type Target = Body;

    fn deref(&self) -> &Body {
        &self.0
    }
}
