// Each thread copies a 4x4 tile. The size is a multiple of 32.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> source: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> copy: array<vec4f>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let pitch = n / 4u;
    let at = id.y * n + id.x;
    copy[at] = source[at];
    copy[at + pitch] = source[at + pitch];
    copy[at + 2u * pitch] = source[at + 2u * pitch];
    copy[at + 3u * pitch] = source[at + 3u * pitch];
}
