// The pull of all bodies on each. A body is x, y, z and its mass.
@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read> bodies: array<vec4f>;
@group(0) @binding(2) var<storage, read_write> pulls: array<vec4f>;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let here = bodies[id.x].xyz;
    var pull = vec3f();
    for (var j = 0u; j < n; j++) {
        let there = bodies[j];
        let way = there.xyz - here;
        let nearness = inverseSqrt(dot(way, way) + 1.0);
        pull = fma(way, vec3f(there.w * nearness * nearness * nearness), pull);
    }
    pulls[id.x] = vec4f(pull, 0.0);
}
