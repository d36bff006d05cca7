// c = a * b through 16x16 tiles in workgroup memory. The size is a multiple of 16.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> a: array<f32>;
@group(0) @binding(2) var<storage, read> b: array<f32>;
@group(0) @binding(3) var<storage, read_write> c: array<f32>;
var<workgroup> tile_a: array<f32, 256>;
var<workgroup> tile_b: array<f32, 256>;

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) t: vec3u) {
    var sum = 0.0;
    for (var start = 0u; start < n; start += 16u) {
        tile_a[t.y * 16u + t.x] = a[id.y * n + start + t.x];
        tile_b[t.y * 16u + t.x] = b[(start + t.y) * n + id.x];
        workgroupBarrier();
        for (var k = 0u; k < 16u; k++) {
            sum += tile_a[t.y * 16u + k] * tile_b[k * 16u + t.x];
        }
        workgroupBarrier();
    }
    c[id.y * n + id.x] = sum;
}
