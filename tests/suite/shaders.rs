//! What shaders declare and check because real drivers need it.

use lanemap::{Binary, BinaryFormat, BinaryOptions, CompileOptions, Language, Launch, Target};

use crate::{damage, devices, parse};

fn generate_kernel(body: &str) -> String {
    format!(
        "gpu.module @kernels {{
          gpu.func @kernel(%a: memref<64xi32>, %b: memref<64xi32>) kernel
              attributes {{known_block_size = array<i32: 64, 1, 1>}} {{
            %c0 = arith.constant 0 : index
            %c1 = arith.constant 1 : index
            %tx = gpu.thread_id x
            %neighbor = arith.xori %tx, %c1 : index
            %t = arith.index_cast %tx : index to i32
            {body}
            gpu.return
          }}
        }}"
    )
}

fn compile_to_text(body: &str, language: Language) -> String {
    let options = CompileOptions { language, target: Target::WEBGPU, ..Default::default() };
    String::from_utf8(parse(&generate_kernel(body)).compile(&options).unwrap().shaders.remove(0).code).unwrap()
}

#[test]
fn only_written_buffers_that_span_a_barrier_are_coherent() {
    let exchange = "memref.store %t, %a[%tx] : memref<64xi32>
        gpu.barrier
        %value = memref.load %a[%neighbor] : memref<64xi32>
        memref.store %value, %b[%tx] : memref<64xi32>";
    let store_in_loop = "%count = gpu.grid_dim x
        scf.for %iteration = %c0 to %count step %c1 {
          %index = arith.xori %tx, %iteration : index
          memref.store %t, %b[%index] : memref<64xi32>
          gpu.barrier
        }";
    let store_after_barrier = "%first = memref.load %a[%tx] : memref<64xi32>
        gpu.barrier
        %second = memref.load %a[%neighbor] : memref<64xi32>
        %old = memref.load %b[%tx] : memref<64xi32>
        %product = arith.muli %first, %second : i32
        %new = arith.addi %old, %product : i32
        memref.store %new, %b[%tx] : memref<64xi32>";
    let emulated_reduction = "%old = memref.load %b[%tx] : memref<64xi32>
        %sum = gpu.subgroup_reduce add %old : (i32) -> i32
        memref.store %sum, %b[%tx] : memref<64xi32>";
    for (body, coherent_count) in [(exchange, 1), (store_in_loop, 1), (store_after_barrier, 0), (emulated_reduction, 0)]
    {
        assert_eq!(compile_to_text(body, Language::Naga).matches("COHERENT").count(), coherent_count, "{body}");
        let wgsl = compile_to_text(body, Language::Wgsl);
        assert_eq!(wgsl.contains("storageBarrier"), coherent_count > 0, "{wgsl}");
        assert!(!wgsl.contains("coherent"), "{wgsl}");
    }
}

/// The header is changed to accept any device, which then behaves like a driver that reports wrong sizes.
#[test]
fn unexpected_hardware_subgroup_size_is_a_fault() {
    let text = generate_kernel(
        "%sum = gpu.subgroup_reduce add %t : (i32) -> i32
        memref.store %sum, %b[%tx] : memref<64xi32>",
    );
    let mut target = Target::WEBGPU;
    target.subgroup_sizes = Some((128, 128));
    let options = BinaryOptions { format: BinaryFormat::Assembly, targets: vec![target], ..Default::default() };
    let binary = String::from_utf8(parse(&text).to_binary("kernels", &options).unwrap()).unwrap();
    let contents = binary.split_once('\n').unwrap().1.replace("[128,128]", "[4,128]");
    let kernel = Binary::load(&damage::sealed(contents.as_bytes())).unwrap().kernel("kernel").unwrap();

    let [_, gpu, _, _] = devices();
    let [a, b] = [(); 2].map(|()| gpu.zeros::<i32>(&[64]).unwrap());
    let error = gpu.launch(&kernel, Launch::new([1; 3], [64, 1, 1]), (&a, &b)).and_then(|()| gpu.wait()).unwrap_err();
    assert!(error.message().contains("requires hardware subgroups of 128 to 128 lanes"), "{error}");
}
