//! Types and their MLIR syntax.

use std::fmt;
use std::sync::Arc;

use super::Attr;
use crate::diagnostic::commas;

/// A size, stride or offset that is known only at run time. The value is MLIR's.
pub const DYNAMIC: i64 = i64::MIN;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    Int(u32, Sign),
    Index,
    Float(Float),
    Complex(Float),
    Vector(Arc<Shaped>),
    /// Only the type of a dense attribute; no op here computes with tensors.
    Tensor(Arc<Shaped>),
    MemRef(Arc<MemRefType>),
    /// `!gpu.mma_matrix`, which is distributed over the lanes of a subgroup.
    Matrix(Arc<Shaped>, MmaOperand),
    Function(Arc<FunctionType>),
    Token,
    Handle(Handle),
    /// The source text of any other type.
    Opaque(Arc<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Sign {
    Signless,
    Signed,
    Unsigned,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Float {
    F16,
    BF16,
    F32,
    F64,
}

/// The operand that a matrix is in `a * b + c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MmaOperand {
    A,
    B,
    C,
}

/// The kind of object that a handle of the sparse ops refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Handle {
    SparseMatrix,
    DenseTensor,
    SpGemm,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Shaped {
    pub shape: Vec<i64>,
    pub element: Type,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MemRefType {
    pub ranked: bool,
    pub shape: Vec<i64>,
    pub element: Type,
    pub layout: Option<Attr>,
    pub space: Option<Attr>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct FunctionType {
    pub inputs: Vec<Type>,
    pub results: Vec<Type>,
}

/// The memory space of a memref.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    /// No space is specified: it may be any of the others.
    Generic,
    Global,
    Workgroup,
    Private,
    Constant,
}

impl Handle {
    pub const ALL: [Self; 3] = [Self::SparseMatrix, Self::DenseTensor, Self::SpGemm];

    pub fn to_text(self) -> &'static str {
        match self {
            Self::SparseMatrix => "!gpu.sparse.spmat_handle",
            Self::DenseTensor => "!gpu.sparse.dntensor_handle",
            Self::SpGemm => "!gpu.sparse.spgemmop_handle",
        }
    }
}

impl Float {
    pub fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::BF16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    /// The stored bits of the significand.
    pub fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::BF16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    pub fn exponent_bias(self) -> i64 {
        (1 << (self.bits() - self.fraction_bits() - 2)) - 1
    }
}

impl Type {
    pub const I1: Self = Self::int(1);
    pub const I8: Self = Self::int(8);
    pub const I16: Self = Self::int(16);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const F16: Self = Self::Float(Float::F16);
    pub const F32: Self = Self::Float(Float::F32);
    pub const F64: Self = Self::Float(Float::F64);

    pub const fn int(bits: u32) -> Self {
        Self::Int(bits, Sign::Signless)
    }

    pub fn vector(shape: impl Into<Vec<i64>>, element: Self) -> Self {
        Self::Vector(Arc::new(Shaped { shape: shape.into(), element }))
    }

    pub fn tensor(shape: impl Into<Vec<i64>>, element: Self) -> Self {
        Self::Tensor(Arc::new(Shaped { shape: shape.into(), element }))
    }

    pub fn matrix(shape: [i64; 2], element: Self, operand: MmaOperand) -> Self {
        Self::Matrix(Arc::new(Shaped { shape: shape.into(), element }), operand)
    }

    pub fn function(inputs: Vec<Self>, results: Vec<Self>) -> Self {
        Self::Function(Arc::new(FunctionType { inputs, results }))
    }

    /// The width of a scalar. `index` counts as 64 bits, which is its size in memory.
    pub fn bits(&self) -> Option<u32> {
        match self {
            Self::Int(bits, _) => Some(*bits),
            Self::Index => Some(64),
            Self::Float(float) => Some(float.bits()),
            _ => None,
        }
    }

    /// The bytes that a scalar or vector takes in memory: a power of two for each scalar, with no padding.
    pub fn bytes(&self) -> Option<u64> {
        Some(u64::from(self.scalar_type().bits()?.div_ceil(8)).next_power_of_two() * self.element_count() as u64)
    }

    pub fn is_float(&self) -> bool {
        matches!(self, Self::Float(_))
    }

    pub fn is_integer(&self) -> bool {
        matches!(self, Self::Int(..) | Self::Index)
    }

    pub fn is_vector(&self) -> bool {
        matches!(self, Self::Vector(_))
    }

    /// Which operand of a product a matrix is; `None` for any other type.
    pub fn mma_operand(&self) -> Option<MmaOperand> {
        match self {
            Self::Matrix(_, operand) => Some(*operand),
            _ => None,
        }
    }

    /// This type, made signless if it is an integer type.
    pub fn signless(&self) -> Self {
        if let Self::Int(bits, _) = self { Self::int(*bits) } else { self.clone() }
    }

    pub fn as_float(&self) -> Option<Float> {
        match self {
            Self::Float(float) => Some(*float),
            _ => None,
        }
    }

    pub fn as_memref(&self) -> Option<&MemRefType> {
        match self {
            Self::MemRef(memref) => Some(memref),
            _ => None,
        }
    }

    pub fn as_function(&self) -> Option<&FunctionType> {
        match self {
            Self::Function(function) => Some(function),
            _ => None,
        }
    }

    /// The shape of a vector, tensor, matrix or memref; a scalar's is empty.
    pub fn shape(&self) -> &[i64] {
        match self {
            Self::Vector(shaped) | Self::Tensor(shaped) | Self::Matrix(shaped, _) => &shaped.shape,
            Self::MemRef(memref) => &memref.shape,
            _ => &[],
        }
    }

    pub fn vector_shape(&self) -> &[i64] {
        if self.is_vector() { self.shape() } else { &[] }
    }

    /// The number of scalars in a vector; 1 for anything else.
    pub fn element_count(&self) -> usize {
        self.vector_shape().iter().product::<i64>() as usize
    }

    /// The element of a vector, tensor, matrix or memref; for any other type, the type itself.
    pub fn element(&self) -> &Self {
        match self {
            Self::Vector(shaped) | Self::Tensor(shaped) | Self::Matrix(shaped, _) => &shaped.element,
            Self::MemRef(memref) => &memref.element,
            _ => self,
        }
    }

    /// The element of a vector; for any other type, the type itself.
    pub fn scalar_type(&self) -> &Self {
        if self.is_vector() { self.element() } else { self }
    }

    /// This type with a vector of two floats for each complex number, which is its layout in memory.
    pub fn without_complex(&self) -> Self {
        match self {
            Self::Complex(part) => Self::vector([2], Self::Float(*part)),
            Self::MemRef(memref) if matches!(memref.element, Self::Complex(_)) => {
                Self::MemRef(Arc::new(MemRefType { element: memref.element.without_complex(), ..(**memref).clone() }))
            }
            _ => self.clone(),
        }
    }

    /// A scalar or vector type with this shape and `scalar_type`.
    pub fn with_scalar_type(&self, scalar_type: Self) -> Self {
        if self.is_vector() { Self::vector(self.shape(), scalar_type) } else { scalar_type }
    }
}

impl MemRefType {
    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    /// The strides and the offset; `None` if the layout is not strided.
    pub fn strides_and_offset(&self) -> Option<(Vec<i64>, i64)> {
        match &self.layout {
            None => Some((row_major(&self.shape), 0)),
            Some(Attr::Strided(strides, offset)) => Some((strides.to_vec(), *offset)),
            Some(Attr::Map(map)) => map.as_strides(),
            Some(_) => None,
        }
    }

    /// The dimensions of a subview's `sizes` that this rank-reduced type retains. If several unit dimensions could be
    /// dropped, the strides decide.
    pub fn find_retained_dims(&self, source: &Self, sizes: &[i64], steps: &[i64]) -> Option<Vec<usize>> {
        let strides = source.strides_and_offset().map_or(vec![DYNAMIC; source.rank()], |(strides, _)| strides);
        let strides: Vec<i64> =
            strides.iter().zip(steps).map(|(&stride, &step)| combine_static(stride, step, i64::checked_mul)).collect();
        let result_strides = self.strides_and_offset().map(|(strides, _)| strides);
        let select_dims = |stride_fits: &dyn Fn(usize, usize) -> bool| {
            let mut kept = Vec::new();
            for (dim, &size) in sizes.iter().enumerate() {
                if self.shape.get(kept.len()) == Some(&size) && (size != 1 || stride_fits(dim, kept.len())) {
                    kept.push(dim);
                } else if size != 1 {
                    return None;
                }
            }
            (kept.len() == self.rank()).then_some(kept)
        };
        select_dims(&|dim, result_dim| {
            result_strides.as_ref().is_some_and(|result_strides| result_strides[result_dim] == strides[dim])
        })
        .or_else(|| select_dims(&|_, _| true))
    }

    /// The space, as a number or a gpu or spirv attribute; `None` if it is not supported.
    pub fn space(&self) -> Option<Space> {
        self.space.as_ref().map_or(Some(Space::Generic), Space::of)
    }
}

impl Space {
    pub const ALL: [Self; 5] = [Self::Generic, Self::Global, Self::Workgroup, Self::Private, Self::Constant];

    pub fn of(attr: &Attr) -> Option<Self> {
        let name = attr.dialect_body("gpu.address_space").or_else(|| attr.dialect_body("spirv.storage_class"));
        Some(match (attr.as_int(), name) {
            (_, Some("Generic")) => Self::Generic,
            (Some(1), _) | (_, Some("global" | "StorageBuffer" | "CrossWorkgroup")) => Self::Global,
            (Some(3), _) | (_, Some("workgroup" | "Workgroup")) => Self::Workgroup,
            (Some(4), _) | (_, Some("constant" | "Uniform" | "UniformConstant")) => Self::Constant,
            (Some(5), _) | (_, Some("private" | "Private" | "Function")) => Self::Private,
            _ => return None,
        })
    }
}

/// The coordinates of a position in a grid or block, with x fastest.
pub fn coordinates(linear: u64, sizes: [u32; 3]) -> [u32; 3] {
    let [x, y, _] = sizes.map(u64::from);
    [linear % x, linear / x % y, linear / x / y].map(|coordinate| coordinate as u32)
}

/// Arithmetic on sizes, strides and offsets: [`DYNAMIC`] where an input is, or on overflow.
pub fn combine_static(a: i64, b: i64, f: fn(i64, i64) -> Option<i64>) -> i64 {
    f(a, b).filter(|_| a != DYNAMIC && b != DYNAMIC).unwrap_or(DYNAMIC)
}

/// The strides of a dense array whose last dimension is fastest.
pub fn row_major(shape: &[i64]) -> Vec<i64> {
    let mut strides = vec![1i64; shape.len()];
    for dim in (1..shape.len()).rev() {
        strides[dim - 1] = combine_static(strides[dim], shape[dim], i64::checked_mul);
    }
    strides
}

/// Every position in a static shape, last dimension fastest.
pub fn positions(shape: &[i64]) -> impl Iterator<Item = Vec<i64>> {
    let strides = row_major(shape);
    (0..shape.iter().product())
        .map(move |index: i64| strides.iter().zip(shape).map(|(stride, size)| index / stride % size).collect())
}

/// Displays a size that may be [`DYNAMIC`].
pub(super) struct Extent(pub i64);

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.0 == DYNAMIC { f.write_str("?") } else { self.0.fmt(f) }
    }
}

/// A list of sizes, strides or offsets for a message, with `?` for those that are [`DYNAMIC`].
pub fn format_mixed(list: &[i64]) -> String {
    format!("[{}]", commas(list.iter().map(|&entry| Extent(entry))))
}

fn write_shaped(f: &mut fmt::Formatter, opening: &str, shape: &[i64], element: &Type) -> fmt::Result {
    f.write_str(opening)?;
    shape.iter().try_for_each(|&size| write!(f, "{}x", Extent(size)))?;
    write!(f, "{element}")
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Int(bits, Sign::Signless) => write!(f, "i{bits}"),
            Self::Int(bits, Sign::Signed) => write!(f, "si{bits}"),
            Self::Int(bits, Sign::Unsigned) => write!(f, "ui{bits}"),
            Self::Index => f.write_str("index"),
            Self::Float(Float::BF16) => f.write_str("bf16"),
            Self::Float(float) => write!(f, "f{}", float.bits()),
            Self::Complex(part) => write!(f, "complex<{}>", Self::Float(*part)),
            Self::Vector(shaped) | Self::Tensor(shaped) => {
                write_shaped(f, if self.is_vector() { "vector<" } else { "tensor<" }, &shaped.shape, &shaped.element)?;
                f.write_str(">")
            }
            Self::MemRef(memref) => {
                write_shaped(f, if memref.ranked { "memref<" } else { "memref<*x" }, &memref.shape, &memref.element)?;
                for attr in memref.layout.iter().chain(&memref.space) {
                    match attr {
                        Attr::Int(space, Type::Int(64, Sign::Signless)) => write!(f, ", {space}")?,
                        _ => write!(f, ", {attr}")?,
                    }
                }
                f.write_str(">")
            }
            Self::Matrix(shaped, operand) => {
                write_shaped(f, "!gpu.mma_matrix<", &shaped.shape, &shaped.element)?;
                write!(f, ", \"{operand:?}Op\">")
            }
            Self::Function(function) => match &function.results[..] {
                [one] if one.as_function().is_none() => write!(f, "({}) -> {one}", commas(&function.inputs)),
                results => write!(f, "({}) -> ({})", commas(&function.inputs), commas(results)),
            },
            Self::Token => f.write_str("!gpu.async.token"),
            Self::Handle(handle) => f.write_str(handle.to_text()),
            Self::Opaque(text) => f.write_str(text),
        }
    }
}
