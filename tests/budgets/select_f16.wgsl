enable f16;

@group(0) @binding(0) var<storage> xs: array<vec4<f16>>;
@group(0) @binding(1) var<storage> ys: array<vec4<f16>>;
@group(0) @binding(2) var<storage, read_write> results: array<vec4<f16>>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    let x = xs[thread];
    let y = ys[thread];
    results[thread] = select(y, x * y, x < y);
}
