//! The table of the iterations that each unit runs.

use std::fmt;

use serde::Serialize;

use super::{Assignment, MappedLoop, Mapping, MappingId, Topology, Unit};
use crate::diagnostic::{Result, commas};

/// The maximum number of units in a table, and of iterations listed for each.
const MAX_LISTED_UNITS: u64 = 1024;
const MAX_LISTED_ITERATIONS: usize = 64;

/// One mapped loop in one launch. A loop inside another is shown for the outer loop's first unit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LoopMap {
    /// The loop's line.
    pub line: usize,
    /// The kind of unit that the iterations are distributed over.
    pub unit: Unit,
    /// For an `scf.forall`, the id that each dimension is mapped to.
    #[serde(skip)]
    pub ids: Vec<MappingId>,
    /// The mask, in hexadecimal.
    pub mask: Option<String>,
    /// The number of units; `None` if the loop's bounds or the launch's sizes are known only at run time.
    pub units: Option<u64>,
    /// The first 1,024 units.
    pub rows: Vec<UnitRow>,
    /// The line that the loop's kernel starts on.
    #[serde(skip)]
    pub kernel_line: usize,
    /// Queries for any unit and any iteration, if the launch's sizes are known.
    #[serde(skip)]
    pub assignment: Option<Assignment>,
    #[serde(skip)]
    mapped: MappedLoop,
}

/// The iterations of one unit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnitRow {
    /// Its linear id, with x fastest.
    pub physical: u64,
    /// Whether the unit is active.
    pub active: bool,
    /// Its id among the active units.
    pub logical: Option<u64>,
    /// The induction values of the first 64 iterations that it runs.
    pub iterations: Vec<Vec<i64>>,
    /// Whether it runs more iterations than are listed.
    pub more: bool,
}

impl LoopMap {
    /// The map of a loop whose launch is not known.
    pub(crate) fn new(mapped: MappedLoop, ids: Vec<MappingId>, line: usize, kernel_line: usize) -> Self {
        let (unit, rows) = (mapped.mapping.unit(), Vec::new());
        let mask = if let Mapping::Linear { mask, .. } = &mapped.mapping { mask.as_ref() } else { None };
        let mask = mask.map(ToString::to_string);
        Self { line, unit, ids, mask, units: None, rows, kernel_line, assignment: None, mapped }
    }

    /// The byte offset of the loop's op, in the text with no byte-order mark and with `\n` line endings.
    pub fn offset(&self) -> usize {
        self.mapped.span.start as usize
    }

    /// The same loop in a launch of these sizes.
    pub fn in_launch(self, topology: Topology) -> Result<Self> {
        if self.assignment.as_ref().is_some_and(|known| known.topology == topology) {
            return Ok(self);
        }
        let assignment = Assignment::new(&self.mapped, topology)
            .map_err(|error| error.moved_to(self.mapped.span).within(&self.mapped.source))?;
        let units = assignment.trips.as_ref().map(|_| assignment.units);
        let row = |physical| {
            let seat = assignment.seat_of_unit(physical);
            let (iterations, more) = assignment.iterations_of(&seat, MAX_LISTED_ITERATIONS);
            UnitRow { physical: seat.physical, active: seat.logical.is_some(), logical: seat.logical, iterations, more }
        };
        let rows = (0..units.unwrap_or(0).min(MAX_LISTED_UNITS)).map(row).collect();
        Ok(Self { units, rows, assignment: Some(assignment), ..self })
    }

    pub(super) fn title(&self) -> String {
        let unit = self.unit;
        let mask = self.mask.as_ref().map_or(String::new(), |mask| format!(", mask {mask}"));
        match self.units {
            None => format!(
                "line {}: {unit}s{mask}; the bounds or the launch's sizes are known only at run time",
                self.line
            ),
            Some(units) if units > self.rows.len() as u64 => {
                format!("line {}: {units} {unit}s{mask}; the first {}", self.line, self.rows.len())
            }
            Some(units) => format!("line {}: {units} {unit}s{mask}", self.line),
        }
    }
}

impl UnitRow {
    /// The first `count` iterations, as text.
    pub(super) fn format_iterations(&self, count: usize) -> String {
        let shown = self
            .iterations
            .iter()
            .take(count)
            .map(|values| if values.len() == 1 { commas(values) } else { format!("({})", commas(values)) });
        shown.chain((self.more || self.iterations.len() > count).then(|| "…".into())).collect::<Vec<_>>().join(" ")
    }
}

impl fmt::Display for LoopMap {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "{}", self.title())?;
        if !self.rows.is_empty() {
            writeln!(f, "physical  active  logical  iterations")?;
        }
        self.rows.iter().try_for_each(|row| {
            let (active, logical) = row.logical.map_or(("no", "-".into()), |logical| ("yes", logical.to_string()));
            writeln!(
                f,
                "{}",
                format!(
                    "{:>8}  {active:<6}  {logical:>7}  {}",
                    row.physical,
                    row.format_iterations(MAX_LISTED_ITERATIONS)
                )
                .trim_end()
            )
        })
    }
}
