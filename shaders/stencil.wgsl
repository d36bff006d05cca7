// Each inner element becomes the sum of its four neighbours, less four times itself.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> source: array<f32>;
@group(0) @binding(2) var<storage, read_write> result: array<f32>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x + 2u < n && id.y + 2u < n {
        let at = (id.y + 1u) * n + id.x + 1u;
        result[at] = fma(source[at], -4.0, (source[at - 1u] + source[at + 1u]) + (source[at - n] + source[at + n]));
    }
}
