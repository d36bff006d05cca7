// Tiles that do not divide the operands are padded at block level.
// PAYLOAD: matmul
// ORACLE_UNSUPPORTED: MLIR cannot lower a strided memref.copy in a kernel
transform.named_sequence @tile_tensors(%root: !op) {
  %matmul = transform.structured.match ops{["linalg.matmul"]} in %root : (!op) -> !op
  %block_tile, %blocks = transform.structured.tile_using_forall %matmul tile_sizes [12, 6]
    (mapping = [#gpu.block<y>, #gpu.block<x>]) : (!op) -> (!op, !op)
  %padded, %pads, %copy = transform.structured.pad %block_tile {
    padding_values = [0.0 : f32, 0.0 : f32, 0.0 : f32], padding_dimensions = [0, 1, 2], copy_back_op = "linalg.copy"
  } : (!op) -> (!op, !op, !op)
  %thread_tile, %threads = transform.structured.tile_using_forall %padded num_threads [4, 3]
    (mapping = [#gpu.thread<y>, #gpu.thread<x>]) : (!op) -> (!op, !op)
  transform.yield
}

transform.named_sequence @tile_buffers(%root: !op) {
  transform.yield
}
