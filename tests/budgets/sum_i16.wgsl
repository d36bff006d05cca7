@group(0) @binding(0) var<storage> x: array<vec4u>;
@group(0) @binding(1) var<storage> y: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> z: array<vec4u>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) t: u32) {
  let a = x[t];
  let b = y[t];
  let high = vec4u(0xFFFF0000u);
  z[t] = ((a + b) & ~high) | ((a & high) + (b & high));
}
