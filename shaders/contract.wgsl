// c = a * b, with a 4x4 tile of c in each thread's registers. The size is a multiple of 32.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> a: array<vec4f>;
@group(0) @binding(2) var<storage, read> b: array<vec4f>;
@group(0) @binding(3) var<storage, read_write> c: array<vec4f>;

@compute @workgroup_size(8, 8)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let pitch = n / 4u;
    var sum = mat4x4f();
    for (var k = 0u; k < pitch; k++) {
        let i = id.y * n + k;
        let j = k * n + id.x;
        let left = mat4x4f(a[i], a[i + pitch], a[i + 2u * pitch], a[i + 3u * pitch]);
        let right = mat4x4f(b[j], b[j + pitch], b[j + 2u * pitch], b[j + 3u * pitch]);
        sum += right * left;
    }
    let at = id.y * n + id.x;
    c[at] = sum[0];
    c[at + pitch] = sum[1];
    c[at + 2u * pitch] = sum[2];
    c[at + 3u * pitch] = sum[3];
}
