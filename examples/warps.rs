//! Warp specialisation with masks: one warp loads the next tile while three others process the previous one.

use lanemap::{Device, Kernel, Launch, build::*};

/// Four of the block's eight warps are active. Logical id 0 loads tiles, and each of the others reduces one row.
const WARP_MASK: u128 = 0b0101_0101;
const TILE_ROWS: usize = 3;
const COLUMNS: usize = 64;

/// Computes the Euclidean norm of each row, with two tiles of workgroup memory as a double buffer.
fn compute_norms(table: Mem<f32, 2>, norms: Mem<f32>) {
    let (tile_count, tiles) = (table.dim(0) / TILE_ROWS, Mem::<f32, 3>::shared([2, TILE_ROWS, COLUMNS]));
    range(0, tile_count + 1).for_each(|iteration| {
        // Each active warp gets one role, and a block barrier follows the loop.
        Over::Warps.masked(WARP_MASK).for_each(1 + TILE_ROWS, |[role]| {
            when(role.eq(0) & iteration.lt(tile_count), || {
                Over::Lanes.for_each((TILE_ROWS, COLUMNS), |[row, column]| {
                    tiles.set((iteration % 2, row, column), table.get((iteration * TILE_ROWS + row, column)));
                });
            });
            when(role.gt(0) & iteration.gt(0), || {
                let squares = range(lane_id(), COLUMNS).step(subgroup_size()).fold(val(0.0), |sum, column| {
                    let x = tiles.get(((iteration - 1) % 2, role - 1, column));
                    x.mul_add(x, sum)
                });
                let norm = squares.reduce_subgroup(Combine::Add).sqrt();
                Over::Lanes.masked(1).for_each(1, |_| norms.set((iteration - 1) * TILE_ROWS + role - 1, norm));
            });
        });
    });
}

fn main() -> lanemap::Result<()> {
    let kernel = Kernel::new("compute_norms", compute_norms)?;
    let rows: Vec<f32> = (0..3 * TILE_ROWS).flat_map(|row| [row as f32; COLUMNS]).collect();
    // The checker shows that the two roles never access the same tile concurrently.
    for device in [Device::checker(), Device::new()?] {
        let (table, norms) =
            (device.buffer(&rows)?.reshape(&[3 * TILE_ROWS, COLUMNS])?, device.zeros(&[3 * TILE_ROWS])?);
        device.launch(&kernel, Launch::new([1, 1, 1], [256, 1, 1]), (&table, &norms))?;
        println!("{:.0?}", norms.read()?);
    }
    Ok(())
}
