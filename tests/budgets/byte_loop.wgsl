@group(0) @binding(0) var<storage> x: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4u>;

fn increment(word: u32) -> u32 {
  return pack4xU8(unpack4xU8(word) + 1);
}

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) t: u32) {
  let v = x[t];
  y[t] = vec4u(increment(v.x), increment(v.y), increment(v.z), increment(v.w));
}
