enable f16;

@group(0) @binding(0) var<storage> xs: array<f16>;
@group(0) @binding(1) var<storage, read_write> results: array<f16>;
var<workgroup> partials: array<f16, 8>;

@compute @workgroup_size(256)
fn main(@builtin(local_invocation_index) thread: u32, @builtin(subgroup_id) subgroup: u32, @builtin(subgroup_invocation_id) lane: u32) {
    let x = xs[thread];
    let partial = subgroupMin(x);
    if lane == 0u {
        partials[subgroup] = partial;
    }
    workgroupBarrier();
    results[thread] = subgroupMin(partials[lane % 8u]);
}
