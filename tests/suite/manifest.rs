//! Compiled shaders, launched on plain wgpu from their manifest alone, and the manifests of MSL and HLSL.

use lanemap::wgpu::util::{BufferInitDescriptor, DeviceExt};
use lanemap::wgpu::{self, BufferUsages};
use lanemap::{CompileOptions, Device, Language, Target};
use serde_json::{Value, json};

use crate::parse;

/// Compiles a kernel for blocks of one thread. Its body starts on line 2. Returns the shader and its manifest entry.
fn compile_kernel(
    signature: &str,
    body: &str,
    language: Language,
    target: &Target,
) -> lanemap::Result<(String, Value)> {
    let constants: String = (0..8).map(|value| format!("%c{value} = arith.constant {value} : index ")).collect();
    let program =
        parse(&format!("gpu.module @m {{ gpu.func @k{signature} kernel {{ {constants}\n{body}\ngpu.return }} }}"));
    let options = CompileOptions { language, target: target.clone(), block: Some([1; 3]), ..Default::default() };
    let compiled = program.compile(&options)?;
    let manifest: Value = serde_json::from_str(&compiled.manifest()).unwrap();
    Ok((String::from_utf8_lossy(&compiled.shaders[0].code).into(), manifest["kernels"][0].clone()))
}

fn get_number(value: &Value) -> usize {
    value.as_u64().unwrap() as usize
}

fn get_list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn encode_floats(values: &[f32]) -> Vec<u8> {
    bytemuck::cast_slice(values).to_vec()
}

/// Dispatches one workgroup on memrefs of rank 1, packed without gaps and padded only as the manifest requires.
/// A dynamically sized memref must have 4-byte elements. Copies the results back, and returns the fault word.
fn launch_from_manifest(wgsl: &str, entry: &Value, memrefs: &mut [Vec<u8>]) -> u32 {
    let lanemap_device = Device::new().unwrap();
    let (device, queue) = lanemap_device.to_wgpu().unwrap();
    let bindings = get_list(&entry["bindings"]);
    let mut first_bytes = vec![0; memrefs.len()];
    let mut buffers = Vec::new();
    for binding in bindings {
        let mut contents = Vec::new();
        for argument in get_list(&binding["arguments"]).iter().map(get_number) {
            first_bytes[argument] = contents.len();
            contents.extend(&memrefs[argument]);
        }
        let is_uniform = binding["holds"] == "parameters";
        for parameter in get_list(&entry["parameters"]).iter().filter(|_| is_uniform) {
            let argument = get_number(&parameter["argument"]);
            let value = match parameter["value"].as_str().unwrap() {
                "first_byte" => first_bytes[argument],
                "end_byte" => first_bytes[argument] + memrefs[argument].len(),
                "size" => memrefs[argument].len() / 4,
                other => panic!("unexpected parameter {other}"),
            };
            contents.extend(((value as u64 >> get_number(&parameter["shift"])) as u32).to_le_bytes());
        }
        let size = binding.get("bytes").map(get_number).unwrap_or_else(|| {
            contents
                .len()
                .next_multiple_of(get_number(&binding["size_multiple"]))
                .max(get_number(&binding["min_bytes"]))
        });
        contents.resize(size, 0);
        let usage = if is_uniform { BufferUsages::UNIFORM } else { BufferUsages::STORAGE | BufferUsages::COPY_SRC };
        buffers.push(device.create_buffer_init(&BufferInitDescriptor { label: None, contents: &contents, usage }));
    }

    let source = wgpu::ShaderSource::Wgsl(wgsl.into());
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: None,
        module: &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source }),
        entry_point: entry["entry_point"].as_str(),
        compilation_options: Default::default(),
        cache: None,
    });
    let entries = buffers.iter().zip(0..);
    let entries: Vec<_> = entries
        .map(|(buffer, binding)| wgpu::BindGroupEntry { binding, resource: buffer.as_entire_binding() })
        .collect();
    let layout = pipeline.get_bind_group_layout(0);
    let group =
        device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout: &layout, entries: &entries });
    let mut encoder = device.create_command_encoder(&Default::default());
    let mut pass = encoder.begin_compute_pass(&Default::default());
    pass.set_pipeline(&pipeline);
    pass.set_bind_group(0, &group, &[]);
    pass.dispatch_workgroups(1, 1, 1);
    drop(pass);
    queue.submit([encoder.finish()]);

    let mut fault_word = 0;
    for (binding, buffer) in bindings.iter().zip(&buffers).filter(|(binding, _)| binding["holds"] != "parameters") {
        let contents = lanemap_device.adopt::<u8>(buffer).unwrap().read().unwrap();
        if binding["holds"] == "status" {
            fault_word = bytemuck::pod_read_unaligned(&contents[..4]);
        }
        for argument in get_list(&binding["arguments"]).iter().map(get_number) {
            let length = memrefs[argument].len();
            memrefs[argument].copy_from_slice(&contents[first_bytes[argument]..][..length]);
        }
    }
    fault_word
}

/// Core WebGPU, and a software adapter with i64, for which elements are paired.
fn list_targets() -> [Target; 2] {
    let mut software = Target::WEBGPU;
    (software.i64, software.is_software) = (true, true);
    [Target::WEBGPU, software]
}

#[test]
fn no_access_reaches_a_partial_last_vector() {
    for (size, element_count, is_wide) in [("5", 5, false), ("6", 6, false), ("?", 7, false), ("8", 8, true)] {
        let ty = format!("memref<{size}xf32>");
        let body = format!(
            "%head = vector.load %in[%c0] : {ty}, vector<4xf32>
             %last = memref.load %in[%c{}] : {ty}
             %sum = vector.reduction <add>, %head, %last : vector<4xf32> into f32
             memref.store %sum, %out[%c0] : memref<1xf32>",
            element_count - 1
        );
        for target in list_targets() {
            let signature = format!("(%in: {ty}, %out: memref<1xf32>)");
            let (wgsl, entry) = compile_kernel(&signature, &body, Language::Wgsl, &target).unwrap();
            // A driver that does not clamp indices would hide a partial vector.
            assert_eq!(wgsl.contains("array<vec4<f32>>") || wgsl.contains("array<u64>"), is_wide, "{wgsl}");
            let input: Vec<f32> = (1..=element_count).map(|value| value as f32).collect();
            let mut memrefs = [encode_floats(&input), encode_floats(&[0.0])];
            assert_eq!(launch_from_manifest(&wgsl, &entry, &mut memrefs), 0);
            assert_eq!(memrefs[1], encode_floats(&[10.0 + element_count as f32]));
        }
    }
}

#[test]
fn a_binding_of_whole_vectors_states_its_minimum_size() {
    let body = "%vector = vector.transfer_read %in[%c0], %zero {in_bounds = [true]} : memref<?xf32>, vector<4xf32>
        vector.store %vector, %out[%c0] : memref<6xf32>, vector<4xf32>";
    let body = format!("%zero = arith.constant 0.0 : f32 {body}");
    let signature = "(%in: memref<?xf32>, %out: memref<6xf32>)";
    let (wgsl, entry) = compile_kernel(signature, &body, Language::Wgsl, &Target::WEBGPU).unwrap();
    assert_eq!(wgsl.matches("array<vec4<f32>>").count(), 2, "{wgsl}");
    assert_eq!([1, 2].map(|binding| get_number(&entry["bindings"][binding]["min_bytes"])), [16, 24]);
    let mut memrefs = [encode_floats(&[1.0, 2.0, 3.0, 4.0, 5.0]), encode_floats(&[9.0; 6])];
    assert_eq!(launch_from_manifest(&wgsl, &entry, &mut memrefs), 0);
    assert_eq!(memrefs[1], encode_floats(&[1.0, 2.0, 3.0, 4.0, 9.0, 9.0]));
    memrefs[0].clear();
    assert_ne!(launch_from_manifest(&wgsl, &entry, &mut memrefs), 0);
}

#[test]
fn packed_memrefs_need_no_padding() {
    let mut target = Target::WEBGPU;
    target.storage_buffers = 2;
    for (element, element_bytes) in [("i8", 1), ("i16", 2), ("i32", 4), ("i64", 8)] {
        let signature = format!("(%first: memref<3x{element}>, %in: memref<5xf32>, %out: memref<4xf32>)");
        let body = format!(
            "%ones = arith.constant -1 : {element} memref.store %ones, %first[%c2] : memref<3x{element}>
             %vector = vector.load %in[%c0] : memref<5xf32>, vector<4xf32>
             vector.store %vector, %out[%c0] : memref<4xf32>, vector<4xf32>"
        );
        let (wgsl, entry) = compile_kernel(&signature, &body, Language::Wgsl, &target).unwrap();
        assert!(get_list(&entry["bindings"]).iter().any(|binding| binding["arguments"] == json!([0, 1, 2])));
        let input = encode_floats(&[1.1, 2.2, 3.3, 4.4, 5.5]);
        let mut memrefs = [vec![0; 3 * element_bytes], input.clone(), vec![0; 16]];
        assert_eq!(launch_from_manifest(&wgsl, &entry, &mut memrefs), 0);
        let expected_first = [0, 0, 0xFF].map(|byte| vec![byte; element_bytes]).concat();
        assert_eq!(memrefs, [expected_first, input.clone(), input[..16].to_vec()], "{element}");
    }
}

#[test]
fn language_versions_cover_the_features_in_use() {
    let mut target = Target::DESKTOP;
    (target.i16, target.f16, target.i64_atomics, target.f32_atomics) = (true, true, true, true);
    for (ty, operation, msl_version, hlsl_version) in [
        ("i32", "%old = memref.atomic_rmw addi %x, %out[] : (i32, memref<i32>) -> i32", "2.4", "6.0"),
        ("f32", "%old = memref.atomic_rmw addf %x, %out[] : (f32, memref<f32>) -> f32", "3.0", "6.0"),
        ("i64", "%old = memref.atomic_rmw addi %x, %out[] : (i64, memref<i64>) -> i64", "2.4", "6.6"),
        ("i16", "memref.store %x, %out[] : memref<i16>", "2.4", "6.2"),
        ("f16", "memref.store %x, %out[] : memref<f16>", "2.4", "6.2"),
    ] {
        let signature = format!("(%x: {ty}, %out: memref<{ty}>)");
        let (msl, entry) = compile_kernel(&signature, operation, Language::Msl, &target).unwrap();
        assert_eq!(entry["language_version"], msl_version, "{ty}");
        assert!(msl.starts_with(&format!("// language: metal{msl_version}")), "{msl}");
        let (_, entry) = compile_kernel(&signature, operation, Language::Hlsl, &target).unwrap();
        assert_eq!(entry["language_version"], hlsl_version, "{ty}");
        assert_eq!(get_list(&entry["compiler_flags"]).contains(&json!("-enable-16bit-types")), ty.ends_with("16"));
    }
}

#[test]
fn extra_bindings_match_the_shader_text() {
    let tile = "memref<5xi32, #gpu.address_space<workgroup>>";
    let signature = format!("(%out: memref<i32>) workgroup(%tile: {tile})");
    let body = format!(
        "%blocks = gpu.grid_dim x %count = arith.index_cast %blocks : index to i32
         memref.store %count, %tile[%c4] : {tile} gpu.barrier %loaded = memref.load %tile[%c4] : {tile}
         memref.store %loaded, %out[] : memref<i32>"
    );
    let (msl, entry) = compile_kernel(&signature, &body, Language::Msl, &Target::DESKTOP).unwrap();
    let expected = json!([
        {"holds": "buffer_sizes", "buffer": 1, "bytes": 4},
        {"holds": "threadgroup_memory", "index": 0, "bytes": 32},
    ]);
    assert_eq!((&entry["extra_bindings"], &entry["invocations"]), (&expected, &json!(1)));
    assert!(msl.contains("_buffer_sizes [[buffer(1)]]") && msl.matches(", threadgroup ").count() == 1, "{msl}");

    let (hlsl, entry) = compile_kernel(&signature, &body, Language::Hlsl, &Target::DESKTOP).unwrap();
    assert_eq!(entry["extra_bindings"], json!([{"holds": "workgroup_counts", "register": 0, "space": 1, "bytes": 12}]));
    assert!(hlsl.contains("register(b0, space1)"), "{hlsl}");
    let (hlsl, entry) = compile_kernel("()", "", Language::Hlsl, &Target::DESKTOP).unwrap();
    assert!(entry["extra_bindings"] == json!([]) && !hlsl.contains("register("), "{hlsl}");
}
