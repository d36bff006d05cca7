//! A launch with one mapped loop, written from a few numbers.

use serde::{Deserialize, Serialize};

/// The settings that a playground's text is written from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Playground {
    /// The blocks along x, y and z.
    pub grid: [u32; 3],
    /// The threads along x, y and z.
    pub block: [u32; 3],
    /// The iterations in each of one to three dimensions.
    pub trips: Vec<u32>,
    /// The entries of the loop's `mapping`.
    pub mapping: String,
}

impl Default for Playground {
    fn default() -> Self {
        let mapping = "#gpu.thread<linear_dim_1>, #gpu.thread<linear_dim_0>".into();
        Self { grid: [1; 3], block: [64, 1, 1], trips: vec![8, 12], mapping }
    }
}

impl Playground {
    /// A program in which each iteration stores its number.
    pub fn to_mlir(&self) -> String {
        let sizes: String = ["gx", "gy", "gz", "sx", "sy", "sz"]
            .iter()
            .zip(self.grid.iter().chain(&self.block))
            .map(|(name, size)| format!("  %{name} = arith.constant {size} : index\n"))
            .collect();
        let trips: Vec<String> = self.trips.iter().map(ToString::to_string).collect();
        let counters = ["%i", "%j", "%k"].into_iter().take(trips.len()).collect::<Vec<_>>().join(", ");
        let (shape, trips, mapping) = (trips.join("x"), trips.join(", "), self.mapping.replace(", ", ",\n        "));
        format!(
            "!out = memref<{shape}xi32>

func.func @main() {{
{sizes}  %out = memref.alloc() : !out
  gpu.launch
      blocks(%bx, %by, %bz)
        in (%0 = %gx, %1 = %gy, %2 = %gz)
      threads(%tx, %ty, %tz)
        in (%3 = %sx, %4 = %sy, %5 = %sz) {{
    scf.forall ({counters}) in ({trips}) {{
      %n = affine.linearize_index
          [{counters}] by ({trips}) : index
      %v = arith.index_cast %n : index to i32
      memref.store %v, %out[{counters}] : !out
    }} {{mapping = [
        {mapping}]}}
    gpu.terminator
  }}
  %all = memref.cast %out : !out to memref<*xi32>
  call @printMemrefI32(%all)
      : (memref<*xi32>) -> ()
  return
}}

func.func private @printMemrefI32(memref<*xi32>)
"
        )
    }
}
