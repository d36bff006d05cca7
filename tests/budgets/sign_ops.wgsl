@group(0) @binding(0) var<storage> xs: array<vec4<f32>>;
@group(0) @binding(1) var<storage> ys: array<vec4<f32>>;
@group(0) @binding(2) var<storage, read_write> results: array<vec4<f32>>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32) {
    let x = xs[thread];
    let y = ys[thread];
    let magnitude = bitcast<vec4<u32>>(abs(x) * -y) & vec4(0x7FFFFFFFu);
    results[thread] = bitcast<vec4<f32>>(magnitude | (bitcast<vec4<u32>>(x) & vec4(0x80000000u)));
}
