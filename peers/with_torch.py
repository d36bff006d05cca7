"""Times cases with PyTorch on a CUDA or Metal device, and prints the seconds of each.

A case is written as in benches/library/case.rs, and timed as in benches/library/queued.rs. Results are not checked.
"""

import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch.nn import functional

BATCH_SECONDS = 0.03
DEVICE = torch.accelerator.current_accelerator(check_available=True)


def create_launch(operation: str, element: torch.dtype, sizes: list[int]) -> Callable[[], object]:
    def create_input(*shape: int) -> torch.Tensor:
        return torch.rand(shape, dtype=element, device=DEVICE)

    if operation == "matmul":
        batches, rows, depth, columns = sizes
        a, b = create_input(batches, rows, depth).squeeze(0), create_input(batches, depth, columns).squeeze(0)
        return lambda: a @ b
    if operation == "attention":
        heads, key_heads, query_count, key_count, size = sizes
        queries = create_input(1, heads, query_count, size)
        keys, values = create_input(1, key_heads, key_count, size), create_input(1, key_heads, key_count, size)
        # PyTorch aligns its mask with the first key, and a single query needs none.
        return lambda: functional.scaled_dot_product_attention(
            queries, keys, values, is_causal=query_count > 1, enable_gqa=heads != key_heads
        )
    x, y = create_input(*sizes[:2]), create_input(*sizes[:2][-1:])
    return {
        "copy": lambda: x.clone(),
        "saxpy": lambda: torch.add(y, x, alpha=2),
        "row-sums": lambda: x.sum(1),
        "column-sums": lambda: x.sum(0),
        "argmax": lambda: x.argmax(1),
        "transpose": lambda: x.T.contiguous(),
        "softmax": lambda: x.softmax(1),
        "layer-norm": lambda: functional.layer_norm(x, y.shape, y, y),
        "rms-norm": lambda: functional.rms_norm(x, y.shape, y),
        "scan": lambda: x.cumsum(0),
        "compact": lambda: x[x < 0.5],
        "histogram": lambda: x.histc(256, 0, 1),
        "sort": lambda: x.sort(),
        "top-k": lambda: x.topk(sizes[-1]),
    }[operation]


def time_batch(launch: Callable[[], object], launch_count: int) -> float:
    start = time.perf_counter()
    for _ in range(launch_count):
        launch()
    torch.accelerator.synchronize()
    return (time.perf_counter() - start) / launch_count


def time_case(case: str) -> float:
    operation, element, sizes = case.split(":")
    launch = create_launch(operation, {"f16": torch.half, "f32": torch.float}[element], [*map(int, sizes.split("x"))])
    time_batch(launch, 1)
    launch_count = min(max(int(BATCH_SECONDS / time_batch(launch, 2)), 1), 2000)
    return statistics.median(time_batch(launch, launch_count) for _ in range(5))


if DEVICE is None:
    sys.exit("PyTorch has no GPU")
for argument in sys.argv[1:]:
    print(time_case(argument), flush=True)
