enable f16;

@group(0) @binding(0) var<storage> xs: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> results: array<vec4<f16>>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    let x = xs[thread];
    results[thread] = vec4<f16>(x);
}
