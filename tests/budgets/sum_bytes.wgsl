@group(0) @binding(0) var<storage> x: array<vec4u>;
@group(0) @binding(1) var<storage> y: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> z: array<vec4u>;

fn add(a: u32, b: u32) -> u32 {
  return pack4xU8(unpack4xU8(a) + unpack4xU8(b));
}

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) t: u32) {
  let a = x[t];
  let b = y[t];
  z[t] = vec4u(add(a.x, b.x), add(a.y, b.y), add(a.z, b.z), add(a.w, b.w));
}
