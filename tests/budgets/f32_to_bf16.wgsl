@group(0) @binding(0) var<storage> xs: array<vec4<f32>>;
@group(0) @binding(1) var<storage, read_write> results: array<vec2<u32>>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    let x = xs[thread];
    let bits = bitcast<vec4<u32>>(x);
    let rounded = (bits + 0x7FFFu + ((bits >> vec4(16u)) & vec4(1u))) >> vec4(16u);
    results[thread] = rounded.xz | (rounded.yw << vec2(16u));
}
