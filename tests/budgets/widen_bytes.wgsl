@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<vec4f>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) t: u32) {
  y[t] = vec4f(unpack4xI8(x[t]));
}
