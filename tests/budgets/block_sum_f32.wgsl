@group(0) @binding(0) var<storage> xs: array<f32>;
@group(0) @binding(1) var<storage, read_write> results: array<f32>;
var<workgroup> partials: array<f32, 8>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32) {
    let x = xs[thread];
    let partial = subgroupAdd(x);
    if lane == 0u {
        partials[subgroup] = partial;
    }
    workgroupBarrier();
    results[thread] = subgroupAdd(select(0.0, partials[lane % 8u], lane < 8u));
}
