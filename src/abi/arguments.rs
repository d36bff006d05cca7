//! The arguments of a launch.

use smallvec::SmallVec;

use super::BufferId;

/// One value for each dimension of a memref.
pub type DimensionValues = SmallVec<[u64; 4]>;

/// The value of each kernel input that comes from an argument, by input index.
pub type InputValues = SmallVec<[u64; 96]>;

/// A memref at run time. Offsets, sizes and strides are signed, in two's complement.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemRefArgument {
    pub buffer: BufferId,
    /// The byte offset of the buffer's end.
    pub end_byte: u64,
    /// The byte offset of the element with the linear index 0.
    pub base_byte: u64,
    /// The linear index of the first element.
    pub offset: u64,
    /// False for a view that lies entirely outside its source.
    pub is_valid: bool,
    /// Whether all indices below `limits` are known to address bytes of the buffer.
    pub is_tight: bool,
    /// An unranked memref is padded with further dimensions of size 1.
    pub rank: u64,
    pub sizes: DimensionValues,
    pub strides: DimensionValues,
    /// The sizes, clamped to the part of the view that lies inside its source.
    pub limits: DimensionValues,
}

impl MemRefArgument {
    /// A view from the start of a buffer, all of whose elements must lie inside that buffer.
    pub fn new(buffer: BufferId, end_byte: u64, sizes: DimensionValues, strides: DimensionValues) -> Self {
        Self {
            buffer,
            end_byte,
            base_byte: 0,
            offset: 0,
            is_valid: true,
            is_tight: true,
            rank: sizes.len() as u64,
            limits: DimensionValues::from_slice(&sizes),
            sizes,
            strides,
        }
    }

    /// Decodes the scalars that represent a memref in core IR.
    pub fn from_words(words: &[u64]) -> Self {
        let (&[buffer, end_byte, base_byte, offset, is_valid, is_tight, rank], dimensions) =
            words.split_first_chunk().expect("a memref has seven fields before its dimensions");
        let dimension_count = dimensions.len() / 3;
        let get_list =
            |index: usize| DimensionValues::from_slice(&dimensions[index * dimension_count..][..dimension_count]);
        Self {
            buffer: BufferId::from_word(buffer),
            end_byte,
            base_byte,
            offset,
            is_valid: is_valid != 0,
            is_tight: is_tight != 0,
            rank,
            sizes: get_list(0),
            strides: get_list(1),
            limits: get_list(2),
        }
    }

    /// The inverse of [`from_words`](Self::from_words).
    fn append_words(&self, words: &mut InputValues) {
        let Self { buffer, end_byte, base_byte, offset, is_valid, is_tight, rank, .. } = *self;
        words.extend([buffer.to_word(), end_byte, base_byte, offset, is_valid.into(), is_tight.into(), rank]);
        words.extend(self.sizes.iter().copied());
        words.extend(self.strides.iter().copied());
        words.extend(self.limits.iter().copied());
    }

    /// Whether the whole view lies inside its source.
    pub fn is_inside_source(&self) -> bool {
        self.is_valid && self.sizes == self.limits
    }

    /// The linear index of the last accessible element. It saturates, as it does for a negative stride.
    pub fn get_last_index(&self) -> u64 {
        let dimensions = self.limits.iter().zip(&self.strides);
        let extents = dimensions.map(|(limit, &stride)| limit.saturating_sub(1).saturating_mul(stride));
        extents.fold(self.offset, u64::saturating_add)
    }
}

/// Scalars are bit patterns, zero-extended to 64 bits.
#[derive(Clone, Debug)]
pub enum KernelArgument {
    Scalar(u64),
    Vector(SmallVec<[u64; 4]>),
    MemRef(MemRefArgument),
}

/// The arguments of one launch: one for each parameter of the kernel, then one for each global that it uses.
///
/// They are stored inline, so that a launch does not allocate.
#[derive(Debug, Default)]
pub struct LaunchArguments(SmallVec<[KernelArgument; 12]>);

impl LaunchArguments {
    #[inline]
    pub fn push(&mut self, argument: KernelArgument) {
        self.0.push(argument);
    }

    pub fn truncate(&mut self, argument_count: usize) {
        self.0.truncate(argument_count);
    }

    /// The argument must be a memref.
    pub fn get_memref(&self, argument_index: usize) -> &MemRefArgument {
        let KernelArgument::MemRef(memref) = &self.0[argument_index] else { unreachable!("it has a memref type") };
        memref
    }

    pub fn get_memref_mut(&mut self, argument_index: usize) -> &mut MemRefArgument {
        let KernelArgument::MemRef(memref) = &mut self.0[argument_index] else { unreachable!("it has a memref type") };
        memref
    }

    #[inline]
    pub fn to_input_values(&self) -> InputValues {
        let mut values = InputValues::new();
        for argument in &self.0 {
            match argument {
                KernelArgument::Scalar(bits) => values.push(*bits),
                KernelArgument::Vector(elements) => values.extend_from_slice(elements),
                KernelArgument::MemRef(memref) => memref.append_words(&mut values),
            }
        }
        values
    }
}
