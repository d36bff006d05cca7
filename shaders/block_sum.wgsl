// The sum of each block's values, with subgroup builtins.
@group(0) @binding(0) var<uniform> blocks: u32;
@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read_write> sums: array<f32>;
var<workgroup> partial: array<f32, 64>;

@compute @workgroup_size(256)
fn main(
    @builtin(global_invocation_id) id: vec3u,
    @builtin(workgroup_id) block: vec3u,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_size) lanes: u32,
) {
    let own = subgroupAdd(values[id.x]);
    if lane == 0u {
        partial[subgroup] = own;
    }
    workgroupBarrier();
    if subgroup == 0u {
        var gathered = 0.0;
        for (var at = lane; at < subgroups; at += lanes) {
            gathered += partial[at];
        }
        let sum = subgroupAdd(gathered);
        if lane == 0u && block.x < blocks {
            sums[block.x] = sum;
        }
    }
}
