// Threads copy the inputs of each step of the reduction to workgroup memory.
// PAYLOAD: matmul
// ORACLE_UNSUPPORTED: MLIR cannot lower a memref.dealloc of workgroup memory
transform.named_sequence @tile_tensors(%root: !op) {
  %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
  %block_tile, %blocks = transform.structured.tile_using_forall %matmul tile_sizes [16, 8]
    (mapping = [#gpu.block<y>, #gpu.block<x>]) : (!op) -> (!op, !op)
  %step_tile, %steps = transform.structured.tile_using_for %block_tile tile_sizes [0, 0, 8] : (!op) -> (!op, !op)
  transform.yield
}

transform.named_sequence @tile_buffers(%root: !op) {
  %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
  %promoted = transform.structured.promote %matmul {
    operands_to_promote = [0, 1], use_full_tiles_by_default, memory_space = #gpu.address_space<workgroup>
  } : (!op) -> !op
  %thread_tile, %threads = transform.structured.tile_using_forall %promoted num_threads [4, 4]
    (mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (!op) -> (!op, !op)
  %copies = transform.structured.match ops{["linalg.copy"]} in %root : (!op) -> !op
  %thread_copies, %copy_threads = transform.structured.tile_using_forall %copies num_threads [4, 4]
    (mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (!op) -> (!op, !op)
  transform.yield
}
