// Threads compute partial sums, which are initialized and combined at block level.
// PAYLOAD: row-sums
transform.named_sequence @tile_tensors(%root: !op) {
  %fill = transform.structured.match ops{["linalg.fill"]} in %root : (!op) -> !op
  %reduction = transform.structured.match attributes {reduction} in %root : (!op) -> !op
  %consumer = transform.structured.match attributes {consumer} in %root : (!op) -> !op
  %block_consumer, %blocks = transform.structured.tile_using_forall %consumer tile_sizes [4]
    (mapping = [#gpu.block<x>]) : (!op) -> (!op, !op)
  %block_reduction, %blocks_1 = transform.structured.fuse_into_containing_op %reduction into %blocks
    : (!op, !op) -> (!op, !op)
  %block_fill, %blocks_2 = transform.structured.fuse_into_containing_op %fill into %blocks_1
    : (!op, !op) -> (!op, !op)
  %initial, %partial, %combined, %threads = transform.structured.tile_reduction_using_forall %block_reduction
    by num_threads = [0, 8] mapping = [#gpu.thread<x>] : (!op) -> (!op, !op, !op, !op)
  transform.yield
}

transform.named_sequence @tile_buffers(%root: !op) {
  transform.yield
}
