//! Parses and verifies the attributes that map a loop.

use std::fmt;
use std::str::FromStr;

use super::mask::{Mask, parse_words};
use crate::diagnostic::{Error, ErrorKind, Result, ensure};
use crate::ir::affine::Map;
use crate::ir::{Attr, Op, OpKind, attr};

/// The bits of [`Mapping::axes`] for the block ids, and for the thread ids.
pub const GRID_AXES: u8 = 0o07;
pub const THREAD_AXES: u8 = 0o70;

/// The kind of unit that a loop's iterations are distributed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Unit {
    /// The blocks of the grid.
    Block,
    /// Groups of four consecutive warps.
    Warpgroup,
    /// The subgroups of a block.
    Warp,
    /// The threads of a block.
    Thread,
    /// The lanes of each warp.
    Lane,
    /// The threads of the whole grid.
    GridThread,
}

impl fmt::Display for Unit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            UNITS.iter().find(|(_, unit)| unit == self).map_or("grid thread", |(name, _)| &name["gpu.".len()..]),
        )
    }
}

const UNITS: [(&str, Unit); 5] = [
    ("gpu.block", Unit::Block),
    ("gpu.warpgroup", Unit::Warpgroup),
    ("gpu.warp", Unit::Warp),
    ("gpu.thread", Unit::Thread),
    ("gpu.lane", Unit::Lane),
];
const PROCESSORS: [&str; 7] = ["block_x", "block_y", "block_z", "thread_x", "thread_y", "thread_z", "sequential"];

/// The id that one dimension of an `scf.forall` is mapped to, such as `#gpu.thread<linear_dim_0>`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MappingId {
    /// The kind of unit.
    pub unit: Unit,
    /// As in MLIR: 0 to 2 for x to z, and 3 to 12 for `linear_dim_0` to `linear_dim_9`.
    pub id: u32,
}

impl MappingId {
    /// Whether it is a `linear_dim`.
    pub fn is_linear(self) -> bool {
        self.id >= 3
    }

    /// The index among the 3-D ids, or among the linear ones. A lower index varies faster.
    pub fn relative_index(self) -> u32 {
        if self.is_linear() { self.id - 3 } else { self.id }
    }

    /// The id with `relative_index` among the linear ids if `is_linear`, or else among the 3-D ones.
    pub fn new(unit: Unit, is_linear: bool, relative_index: u32) -> Self {
        Self { unit, id: relative_index + if is_linear { 3 } else { 0 } }
    }

    /// The id's name, such as `x` or `linear_dim_0`.
    pub fn name(self) -> String {
        ["x", "y", "z"].get(self.id as usize).map_or_else(|| format!("linear_dim_{}", self.id - 3), |&axis| axis.into())
    }

    fn from_name(unit: Unit, name: &str) -> Result<Self> {
        let found = (0..13).map(|id| Self { unit, id }).find(|id| id.name() == name);
        found.ok_or_else(|| Error::new(format!("'{name}' is not one of x, y, z and linear_dim_0 to linear_dim_9")))
    }

    fn of(attr: &Attr) -> Option<Result<Self>> {
        UNITS.iter().find_map(|&(kind, unit)| Some(Self::from_name(unit, attr.dialect_body(kind)?)))
    }
}

impl fmt::Display for MappingId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "#gpu.{}<{}>", self.unit, self.name())
    }
}

impl FromStr for MappingId {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = |kind| text.strip_prefix('#')?.strip_prefix(kind)?.strip_prefix('<')?.strip_suffix('>');
        let id = UNITS.iter().find_map(|&(kind, unit)| Some(Self::from_name(unit, name(kind)?)));
        id.unwrap_or_else(|| Err(Error::new(format!("'{text}' does not map a dimension to a unit"))))
    }
}

/// One dimension of an `scf.parallel`.
#[derive(Clone, Debug)]
pub struct LoopDim {
    /// 0 to 2 for the axes of the grid, 3 to 5 for those of the block; `None` is sequential.
    pub axis: Option<usize>,
    /// From a hardware id to an iteration, and from the number of iterations to the number of ids.
    pub map: Map,
    pub bound: Map,
}

#[derive(Clone, Debug)]
pub enum Mapping {
    /// `order` has the loop's dimensions, fastest first.
    Linear {
        unit: Unit,
        order: Vec<usize>,
        mask: Option<Mask>,
    },
    /// `axes` has 0 to 2, for x to z, for each of the loop's dimensions.
    Spatial {
        unit: Unit,
        axes: Vec<usize>,
    },
    Processors(Vec<LoopDim>),
}

fn get_mapping_attrs(op: &Op) -> &[Attr] {
    op.get(attr::MAPPING).unwrap_or_default()
}

fn get_rank(op: &Op) -> usize {
    op.block(0).args.len() - op.results.len() * usize::from(op.kind == OpKind::Forall)
}

fn check_entry_count(entry_count: usize, rank: usize, entry_name: &str) -> Result<()> {
    ensure!(
        entry_count == rank,
        "the loop has {rank} dimensions, but the number of {entry_name} in its mapping is {entry_count}"
    );
    Ok(())
}

fn parse_ids(attrs: &[Attr]) -> Result<Vec<MappingId>> {
    attrs.iter().filter_map(MappingId::of).collect()
}

fn list_masks(attrs: &[Attr]) -> Vec<&str> {
    attrs.iter().filter_map(|attr| attr.dialect_body("gpu.mask")).collect()
}

fn parse_loop_dims(attrs: &[Attr]) -> Result<Vec<LoopDim>> {
    let parse_dim = |attr: &Attr| {
        let Attr::LoopDim(parts) = attr else { return None };
        let (processor, [map, bound]) = &**parts;
        let axis = PROCESSORS
            .iter()
            .position(|name| name == processor)
            .ok_or_else(|| Error::new(format!("'{processor}' is not one of {}", PROCESSORS.join(", "))));
        Some(axis.map(|axis| LoopDim { axis: (axis < 6).then_some(axis), map: map.clone(), bound: bound.clone() }))
    };
    attrs.iter().filter_map(parse_dim).collect()
}

impl Mapping {
    /// `None` unless the op is a loop that is mapped to the GPU.
    pub fn of(op: &Op) -> Result<Option<Self>> {
        Self::parse(op).map_err(|error| error.or_kind(ErrorKind::Verify))
    }

    fn parse(op: &Op) -> Result<Option<Self>> {
        if !matches!(op.kind, OpKind::Forall | OpKind::Parallel) {
            return Ok(None);
        }
        let rank = get_rank(op);
        if op.has(attr::SPREAD) {
            return Ok(Some(Self::Linear { unit: Unit::GridThread, order: (0..rank).rev().collect(), mask: None }));
        }
        if op.kind == OpKind::Forall {
            Self::parse_forall(get_mapping_attrs(op), rank)
        } else {
            Self::parse_parallel(get_mapping_attrs(op), rank)
        }
    }

    /// The same, with `None` for an invalid mapping. [`is_mapped`](Self::is_mapped) is true for those.
    pub fn of_verified(op: &Op) -> Option<Self> {
        Self::of(op).ok().flatten()
    }

    /// Whether `op` is a loop with a GPU mapping, valid or not.
    pub fn is_mapped(op: &Op) -> bool {
        !matches!(Self::of(op), Ok(None))
    }

    /// Reports the errors that MLIR's parser and verifier report too. [`of`](Self::of) reports all.
    pub fn verify(op: &Op) -> Result<()> {
        let attrs = get_mapping_attrs(op);
        match op.kind {
            OpKind::Parallel => parse_loop_dims(attrs).map(drop),
            OpKind::Forall => {
                let (ids, masks) = (parse_ids(attrs)?, list_masks(attrs));
                masks.iter().try_for_each(|mask| parse_words(mask.trim_start_matches('-')).map(drop))?;
                ensure!(masks.len() < 2, "the mapping has more than one mask: {}", masks.join(", "));
                if ids.is_empty() && masks.is_empty() {
                    return Ok(());
                }
                check_entry_count(attrs.len() - masks.len(), get_rank(op), "entries")
            }
            _ => Ok(()),
        }
    }

    pub fn ids(op: &Op) -> Vec<MappingId> {
        get_mapping_attrs(op).iter().filter_map(MappingId::of).flatten().collect()
    }

    fn parse_forall(attrs: &[Attr], rank: usize) -> Result<Option<Self>> {
        let ids = parse_ids(attrs)?;
        let mask: Option<Mask> = list_masks(attrs).first().map(|text| text.parse()).transpose()?;
        if ids.is_empty() && mask.is_none() {
            return Ok(None);
        }
        let first = *ids.first().ok_or_else(|| Error::new("the mapping has a mask, but no unit to apply it to"))?;
        check_entry_count(ids.len(), rank, "unit ids")?;
        for (index, id) in ids.iter().enumerate() {
            ensure!(id.unit == first.unit, "the mapping mixes kinds of unit: {first} and {id}");
            ensure!(id.is_linear() == first.is_linear(), "the mapping mixes linear and 3-D ids: {first} and {id}");
            ensure!(!ids[..index].contains(id), "the mapping repeats a dimension: {id}");
        }
        if first.is_linear() {
            let mut order: Vec<usize> = (0..rank).collect();
            order.sort_by_key(|&dim| ids[dim].id);
            return Ok(Some(Self::Linear { unit: first.unit, order, mask }));
        }
        ensure!(mask.is_none(), "a mask needs linear ids, but the mapping has {first}");
        ensure!(first.unit != Unit::Lane, "lanes have only linear ids, but the mapping has {first}");
        Ok(Some(Self::Spatial { unit: first.unit, axes: ids.iter().map(|id| id.id as usize).collect() }))
    }

    fn parse_parallel(attrs: &[Attr], rank: usize) -> Result<Option<Self>> {
        let dims = parse_loop_dims(attrs)?;
        if !dims.is_empty() {
            check_entry_count(dims.len(), rank, "#gpu.loop_dim_map entries")?;
        }
        for (index, dim) in dims.iter().enumerate() {
            for (name, map) in [("map", &dim.map), ("bound", &dim.bound)] {
                let (input_count, result_count) = (map.inputs(), map.results.len());
                ensure!(
                    (input_count, result_count) == (1, 1),
                    "the {name} of dimension {index} must have 1 input and 1 result, but has {input_count} and {result_count}"
                );
            }
        }
        let axes: Vec<usize> = dims.iter().filter_map(|dim| dim.axis).collect();
        for (index, &axis) in axes.iter().enumerate() {
            ensure!(!axes[..index].contains(&axis), "the mapping repeats a processor: {}", PROCESSORS[axis]);
        }
        Ok((!axes.is_empty()).then_some(Self::Processors(dims)))
    }

    /// The smallest unit that the loop is distributed over.
    pub fn unit(&self) -> Unit {
        match (self, self.axes()) {
            (Self::Linear { unit, .. } | Self::Spatial { unit, .. }, _) => *unit,
            (_, axes) if axes & THREAD_AXES == 0 => Unit::Block,
            (_, axes) if axes & GRID_AXES == 0 => Unit::Thread,
            _ => Unit::GridThread,
        }
    }

    /// The hardware axes that distinguish its units: bits 0 to 2 for the grid's, and 3 to 5 for the block's.
    pub fn axes(&self) -> u8 {
        match self {
            Self::Processors(dims) => dims.iter().filter_map(|dim| dim.axis).fold(0, |axes, axis| axes | 1 << axis),
            Self::Linear { unit, .. } | Self::Spatial { unit, .. } => match unit {
                Unit::Block => GRID_AXES,
                Unit::GridThread => GRID_AXES | THREAD_AXES,
                _ => THREAD_AXES,
            },
        }
    }
}
