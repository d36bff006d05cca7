//! Attributes that are one of a few keywords, or a set of flags.

use std::fmt;

use super::{Attr, OpKind};

/// The keywords of one enum, and their syntax in generic form.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Keywords {
    /// The attribute kind in op signatures.
    pub name: &'static str,
    pub cases: &'static [&'static str],
    pub generic: Generic,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub enum Generic {
    /// The case's number, as an integer of this width.
    Number(u32),
    /// `#gpu<dim x>`, which later versions of MLIR write `#gpu.dim<x>`.
    Spaced(&'static str),
    /// `#vector.kind<add>`; custom form keeps the angle brackets.
    Angled(&'static str),
    /// Like `Angled`, with one bit for each case.
    Flags(&'static str),
}

impl Keywords {
    /// The value of a keyword, or of comma-separated flags.
    pub fn value_of(&self, text: &str) -> Option<u32> {
        let position = |word: &str| self.cases.iter().position(|case| *case == word).map(|index| index as u32);
        if !matches!(self.generic, Generic::Flags(_)) {
            return position(text.trim());
        }
        text.split(',').try_fold(0, |flags, word| match word.trim() {
            "none" => Some(flags),
            "fast" if *self == FASTMATH => Some(FastMath::all().bits().into()),
            word => Some(flags | 1 << position(word)?),
        })
    }

    pub fn to_text(&self, value: u32) -> String {
        match self.generic {
            Generic::Flags(_) if value == 0 => "none".into(),
            Generic::Flags(_) => self
                .cases
                .iter()
                .enumerate()
                .filter(|(bit, _)| value >> bit & 1 == 1)
                .map(|(_, case)| *case)
                .collect::<Vec<_>>()
                .join(","),
            _ => self.cases[value as usize].into(),
        }
    }

    /// Reads the attribute that generic form uses.
    pub fn read(&'static self, attr: &Attr) -> Option<Attr> {
        let value = match (&self.generic, attr) {
            (_, Attr::Keyword(keywords, value)) if *keywords == self => *value,
            (Generic::Number(_), _) => {
                u32::try_from(attr.as_int()?).ok().filter(|&case| (case as usize) < self.cases.len())?
            }
            (Generic::Spaced(name) | Generic::Angled(name) | Generic::Flags(name), _) => {
                self.value_of(attr.dialect_body(name)?)?
            }
        };
        Some(Attr::Keyword(self, value))
    }

    pub(super) fn write(&self, f: &mut fmt::Formatter, value: u32) -> fmt::Result {
        match self.generic {
            Generic::Number(bits) => write!(f, "{value} : i{bits}"),
            Generic::Spaced(name) => write!(f, "#{} {}>", name.replace('.', "<"), self.to_text(value)),
            Generic::Angled(name) | Generic::Flags(name) => write!(f, "#{name}<{}>", self.to_text(value)),
        }
    }
}

/// A Rust enum that represents a keyword attribute.
pub trait Keyword: Copy + 'static {
    const KEYWORDS: &'static Keywords;
    const ALL: &'static [Self];

    fn number(self) -> u32;

    fn attr(self) -> Attr {
        Attr::Keyword(Self::KEYWORDS, self.number())
    }

    fn of(attr: &Attr) -> Option<Self> {
        match Self::KEYWORDS.read(attr)? {
            Attr::Keyword(_, case) => Some(Self::ALL[case as usize]),
            _ => None,
        }
    }
}

pub const OVERFLOW: Keywords =
    Keywords { name: "overflow", cases: &["nsw", "nuw"], generic: Generic::Flags("arith.overflow") };
pub const FASTMATH: Keywords = Keywords {
    name: "fastmath",
    cases: &["reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn"],
    generic: Generic::Flags("arith.fastmath"),
};
/// The index dialect's syntax for [`IntPredicate`].
pub const INDEX_PREDICATE: Keywords = Keywords {
    name: "IndexPredicate",
    cases: IntPredicate::KEYWORDS.cases,
    generic: Generic::Spaced("index.cmp_predicate"),
};

/// The gpu dialect's syntax for [`Combiner`].
pub const GPU_COMBINER: Keywords =
    Keywords { name: "GpuCombiner", cases: Combiner::KEYWORDS.cases, generic: Generic::Spaced("gpu.all_reduce_op") };

bitflags::bitflags! {
    /// The flags of a [`FASTMATH`] attribute, in the order of its cases.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct FastMath: u8 {
        const REASSOCIATION = 1;
        const NO_NANS = 1 << 1;
        const NO_INFINITIES = 1 << 2;
        const NO_ZERO_SIGNS = 1 << 3;
        const RECIPROCALS = 1 << 4;
        const CONTRACTION = 1 << 5;
        const APPROXIMATE_FUNCTIONS = 1 << 6;
        const NO_NANS_OR_ZERO_SIGNS = Self::NO_NANS.bits() | Self::NO_ZERO_SIGNS.bits();
    }
}

impl FastMath {
    pub fn allows_reassociation(self) -> bool {
        self.contains(Self::REASSOCIATION)
    }

    pub fn allows_reciprocals(self) -> bool {
        self.intersects(Self::RECIPROCALS | Self::APPROXIMATE_FUNCTIONS)
    }

    pub fn ignores_nans(self) -> bool {
        self.contains(Self::NO_NANS)
    }

    pub fn ignores_zero_signs(self) -> bool {
        self.contains(Self::NO_ZERO_SIGNS)
    }

    pub fn approximates(self) -> bool {
        self.contains(Self::APPROXIMATE_FUNCTIONS)
    }
}

macro_rules! keywords {
    ($($name:ident: $generic:expr => { $($case:ident = $text:literal),+ $(,)? })+) => {
        $(
            #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
            pub enum $name { $($case),+ }

            impl Keyword for $name {
                const KEYWORDS: &'static Keywords = &Keywords { name: stringify!($name), cases: &[$($text),+], generic: $generic };
                const ALL: &'static [Self] = &[$(Self::$case),+];

                fn number(self) -> u32 {
                    self as u32
                }
            }

            impl fmt::Display for $name {
                fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
                    f.write_str(Self::KEYWORDS.cases[*self as usize])
                }
            }
        )+

        pub(super) const ALL: &[&Keywords] = &[&OVERFLOW, &FASTMATH, &INDEX_PREDICATE, &GPU_COMBINER, $($name::KEYWORDS),+];
    };
}

keywords! {
    IntPredicate: Generic::Number(64) => {
        Eq = "eq", Ne = "ne", Slt = "slt", Sle = "sle", Sgt = "sgt", Sge = "sge",
        Ult = "ult", Ule = "ule", Ugt = "ugt", Uge = "uge",
    }
    FloatPredicate: Generic::Number(64) => {
        False = "false", Oeq = "oeq", Ogt = "ogt", Oge = "oge", Olt = "olt", Ole = "ole", One = "one", Ord = "ord",
        Ueq = "ueq", Ugt = "ugt", Uge = "uge", Ult = "ult", Ule = "ule", Une = "une", Uno = "uno", True = "true",
    }
    Rounding: Generic::Number(32) => {
        NearestEven = "to_nearest_even", Downward = "downward", Upward = "upward",
        TowardZero = "toward_zero", NearestAway = "to_nearest_away",
    }
    AtomicKind: Generic::Number(64) => {
        AddF = "addf", AddI = "addi", AndI = "andi", Assign = "assign", MaximumF = "maximumf", MaxNumF = "maxnumf",
        MaxS = "maxs", MaxU = "maxu", MinimumF = "minimumf", MinNumF = "minnumf", MinS = "mins", MinU = "minu",
        MulF = "mulf", MulI = "muli", OrI = "ori", XorI = "xori",
    }
    Combiner: Generic::Angled("vector.kind") => {
        Add = "add", Mul = "mul", MinUI = "minui", MinSI = "minsi", MinNumF = "minnumf", MaxUI = "maxui",
        MaxSI = "maxsi", MaxNumF = "maxnumf", And = "and", Or = "or", Xor = "xor",
        MinimumF = "minimumf", MaximumF = "maximumf",
    }
    IteratorKind: Generic::Angled("vector.iterator_type") => { Parallel = "parallel", Reduction = "reduction" }
    Punctuation: Generic::Angled("vector.punctuation") => {
        Nothing = "no_punctuation", Newline = "newline", Comma = "comma", Open = "open", Close = "close",
    }
    Dimension: Generic::Spaced("gpu.dim") => { X = "x", Y = "y", Z = "z" }
    ShaderInput: Generic::Angled("lanemap.input") => {
        LocalIndex = "local_index", HardwareLane = "hardware_lane",
        WorkgroupX = "workgroup_id_x", WorkgroupY = "workgroup_id_y", WorkgroupZ = "workgroup_id_z",
        WorkgroupCountX = "workgroup_count_x", WorkgroupCountY = "workgroup_count_y", WorkgroupCountZ = "workgroup_count_z",
        HardwareSubgroup = "hardware_subgroup", HardwareSubgroupSize = "hardware_subgroup_size",
    }
    BarrierScope: Generic::Angled("gpu.barrier_scope") => { Subgroup = "subgroup", Workgroup = "workgroup", Cluster = "cluster" }
    BroadcastSource: Generic::Spaced("gpu.broadcast") => { FirstActive = "first_active_lane", Specific = "specific_lane" }
    ShuffleMode: Generic::Spaced("gpu.shuffle_mode") => { Xor = "xor", Up = "up", Down = "down", Idx = "idx" }
    MatrixOp: Generic::Spaced("gpu.mma_element_wise") => {
        AddF = "addf", MulF = "mulf", SubF = "subf", MaxF = "maxf", MinF = "minf", DivF = "divf",
        AddI = "addi", MulI = "muli", SubI = "subi", DivS = "divs", DivU = "divu",
        NegateF = "negatef", NegateS = "negates", ExtF = "extf", TruncF = "truncf",
    }
    ObjectFormat: Generic::Spaced("gpu.compilation_target") => {
        Offload = "offload", Assembly = "assembly", Bin = "bin", Fatbin = "fatbin",
    }
    TransposeMode: Generic::Spaced("gpu.mat_transpose_mode") => {
        NonTranspose = "NON_TRANSPOSE", Transpose = "TRANSPOSE", ConjugateTranspose = "CONJUGATE_TRANSPOSE",
    }
    Pruning: Generic::Spaced("gpu.prune_2to4_spmat_flag") => {
        None = "NONE", PruneOnly = "PRUNE_ONLY", PruneAndCheck = "PRUNE_AND_CHECK",
    }
    SpGemmPhase: Generic::Spaced("gpu.spgemm_work_estimation_or_compute_kind") => {
        WorkEstimation = "WORK_ESTIMATION", Compute = "COMPUTE",
    }
}

impl IntPredicate {
    /// The predicate that is true exactly if this one is false.
    pub fn negated(self) -> Self {
        use IntPredicate::*;
        [Ne, Eq, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult][self as usize]
    }

    /// The same comparison with its operands exchanged.
    pub fn swapped(self) -> Self {
        use IntPredicate::*;
        [Eq, Ne, Sgt, Sge, Slt, Sle, Ugt, Uge, Ult, Ule][self as usize]
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    pub fn unsigned(self) -> Self {
        if self.is_signed() { Self::ALL[self as usize + 4] } else { self }
    }
}

impl FloatPredicate {
    /// The result when an operand is NaN, and the predicate that decides between two numbers.
    pub fn split(self) -> (bool, Self) {
        use FloatPredicate::*;
        let numbers = [False, Oeq, Ogt, Oge, Olt, Ole, One, True, Oeq, Ogt, Oge, Olt, Ole, One, False, True];
        (self as usize >= Ueq as usize, numbers[self as usize])
    }
}

impl ShuffleMode {
    /// The op that computes the source lane from a lane's id and the offset; `None` if the offset is the lane.
    pub fn op(self) -> Option<OpKind> {
        match self {
            Self::Xor => Some(OpKind::XorI),
            Self::Up => Some(OpKind::SubI),
            Self::Down => Some(OpKind::AddI),
            Self::Idx => None,
        }
    }
}

impl MatrixOp {
    /// The scalar op for one element. Integer negation subtracts from zero.
    pub fn op(self) -> OpKind {
        use OpKind::*;
        [AddF, MulF, SubF, MaximumF, MinimumF, DivF, AddI, MulI, SubI, DivSI, DivUI, NegF, SubI, ExtF, TruncF]
            [self as usize]
    }

    pub fn operands(self) -> usize {
        if matches!(self, Self::NegateF | Self::NegateS | Self::ExtF | Self::TruncF) { 1 } else { 2 }
    }

    pub fn takes_integers(self) -> bool {
        matches!(self, Self::AddI | Self::MulI | Self::SubI | Self::DivS | Self::DivU | Self::NegateS)
    }
}

impl AtomicKind {
    /// The op that combines the old value with the operand; `None` for a plain exchange.
    pub fn op(self) -> Option<OpKind> {
        Some(match self {
            Self::Assign => return None,
            Self::AddF => OpKind::AddF,
            Self::AddI => OpKind::AddI,
            Self::AndI => OpKind::AndI,
            Self::MaximumF => OpKind::MaximumF,
            Self::MaxNumF => OpKind::MaxNumF,
            Self::MaxS => OpKind::MaxSI,
            Self::MaxU => OpKind::MaxUI,
            Self::MinimumF => OpKind::MinimumF,
            Self::MinNumF => OpKind::MinNumF,
            Self::MinS => OpKind::MinSI,
            Self::MinU => OpKind::MinUI,
            Self::MulF => OpKind::MulF,
            Self::MulI => OpKind::MulI,
            Self::OrI => OpKind::OrI,
            Self::XorI => OpKind::XorI,
        })
    }

    /// The combiner that has the same op, if the kind applies to floats (`floats`) or to integers (`!floats`).
    pub fn to_combiner(self, floats: bool) -> Option<Combiner> {
        let op = self.op()?;
        Combiner::ALL.iter().copied().find(|combiner| combiner.op(floats) == Some(op))
    }
}

impl Combiner {
    /// The op that combines two floats or two integers, if the kind is valid for them.
    pub fn op(self, floats: bool) -> Option<OpKind> {
        Some(match (self, floats) {
            (Self::Add, true) => OpKind::AddF,
            (Self::Mul, true) => OpKind::MulF,
            (Self::MinNumF, true) => OpKind::MinNumF,
            (Self::MaxNumF, true) => OpKind::MaxNumF,
            (Self::MinimumF, true) => OpKind::MinimumF,
            (Self::MaximumF, true) => OpKind::MaximumF,
            (Self::Add, false) => OpKind::AddI,
            (Self::Mul, false) => OpKind::MulI,
            (Self::MinUI, false) => OpKind::MinUI,
            (Self::MinSI, false) => OpKind::MinSI,
            (Self::MaxUI, false) => OpKind::MaxUI,
            (Self::MaxSI, false) => OpKind::MaxSI,
            (Self::And, false) => OpKind::AndI,
            (Self::Or, false) => OpKind::OrI,
            (Self::Xor, false) => OpKind::XorI,
            _ => return None,
        })
    }
}
