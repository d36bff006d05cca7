// The sum of each block's values, by the textbook tree in workgroup memory.
@group(0) @binding(0) var<uniform> blocks: u32;
@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read_write> sums: array<f32>;
var<workgroup> partial: array<f32, 256>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(workgroup_id) block: vec3u, @builtin(local_invocation_id) t: vec3u) {
    partial[t.x] = values[id.x];
    workgroupBarrier();
    for (var half = 128u; half > 0u; half /= 2u) {
        if t.x < half {
            partial[t.x] += partial[t.x + half];
        }
        workgroupBarrier();
    }
    if t.x == 0u && block.x < blocks {
        sums[block.x] = partial[0];
    }
}
