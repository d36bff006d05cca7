"""Generates small kernels that all differ, in the spelling that upstream's SPIR-V lowering takes."""

import random

OPERATIONS = ["addf", "subf", "mulf"]


def generate_kernel(index: int) -> str:
    """Loads two floats, applies one to four operations with constants, and stores the result."""
    generator = random.Random(index)
    block_size = generator.choice([64, 128, 256])
    memref = f"memref<{block_size * generator.randint(1, 4096)}xf32>"
    lines = [
        f"gpu.func @kernel{index}(%x: {memref}, %y: {memref}) kernel",
        f"    attributes {{spirv.entry_point_abi = #spirv.entry_point_abi<workgroup_size = [{block_size}, 1, 1]>}} {{",
        "%i = gpu.global_id x",
        f"%v0 = memref.load %x[%i] : {memref}",
        f"%old = memref.load %y[%i] : {memref}",
    ]
    step_count = generator.randint(1, 4)
    for step in range(step_count):
        lines.append(f"%c{step} = arith.constant {generator.uniform(1, 100):.3f} : f32")
        lines.append(f"%v{step + 1} = arith.{generator.choice(OPERATIONS)} %v{step}, %c{step} : f32")
    lines.append(f"%new = arith.addf %v{step_count}, %old : f32")
    lines += [f"memref.store %new, %y[%i] : {memref}", "gpu.return", "}", ""]
    return "\n".join(lines)
