@group(0) @binding(0) var<storage> xs: array<vec2<u32>>;
@group(0) @binding(1) var<storage, read_write> results: array<vec4<f32>>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    let x = xs[thread];
    results[thread] = bitcast<vec4<f32>>(vec4(x.x << 16u, x.x & 0xFFFF0000u, x.y << 16u, x.y & 0xFFFF0000u));
}
