@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
var<workgroup> tile: array<f32, 1056>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) t: u32) {
  let column = t % 32;
  let first = t / 32;
  tile[(first + 0) * 33 + column] = x[(first + 0) * 32 + column];
  tile[(first + 8) * 33 + column] = x[(first + 8) * 32 + column];
  tile[(first + 16) * 33 + column] = x[(first + 16) * 32 + column];
  tile[(first + 24) * 33 + column] = x[(first + 24) * 32 + column];
  workgroupBarrier();
  y[(first + 0) * 32 + column] = tile[column * 33 + first + 0];
  y[(first + 8) * 32 + column] = tile[column * 33 + first + 8];
  y[(first + 16) * 32 + column] = tile[column * 33 + first + 16];
  y[(first + 24) * 32 + column] = tile[column * 33 + first + 24];
}
