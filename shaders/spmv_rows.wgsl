// y += A * x for a CSR matrix, one row to a thread.
struct Parameters { rows: u32 }
@group(0) @binding(0) var<uniform> p: Parameters;
@group(0) @binding(1) var<storage, read> positions: array<u32>;
@group(0) @binding(2) var<storage, read> columns: array<u32>;
@group(0) @binding(3) var<storage, read> values: array<f32>;
@group(0) @binding(4) var<storage, read> x: array<f32>;
@group(0) @binding(5) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < p.rows {
        var sum = 0.0;
        let end = positions[id.x + 1];
        for (var entry = positions[id.x]; entry < end; entry++) {
            sum += values[entry] * x[columns[entry]];
        }
        y[id.x] += sum;
    }
}
