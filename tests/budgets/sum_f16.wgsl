enable f16;

@group(0) @binding(0) var<storage> x: array<vec4h>;
@group(0) @binding(1) var<storage> y: array<vec4h>;
@group(0) @binding(2) var<storage, read_write> z: array<vec4h>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) t: u32) {
  let low = x[2 * t] + y[2 * t];
  let high = x[2 * t + 1] + y[2 * t + 1];
  z[2 * t] = low;
  z[2 * t + 1] = high;
}
