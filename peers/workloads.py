"""The cases as NumPy sees them, and the timing that benches/speed/timing.rs does in Rust."""

import statistics
import time
from collections.abc import Callable

import numpy

LONG, SIDE, ROWS, ROW, ORDER, TINY = 1 << 24, 2048, 4096, 1024, 1024, 64


def numbers(shape: list[int], seed: int) -> numpy.ndarray:
    positions = numpy.arange(numpy.prod(shape), dtype=numpy.uint32) + numpy.uint32(seed)
    return ((positions * numpy.uint32(2654435761) >> 8) / 16777216).astype(numpy.float32).reshape(shape)


def softmax(x: numpy.ndarray) -> numpy.ndarray:
    powers = numpy.exp(x, dtype=numpy.float64)
    return powers / powers.sum(axis=1, keepdims=True)


CASES: dict[str, tuple[list[list[int]], Callable[..., numpy.ndarray]]] = {
    "saxpy": ([[LONG], [LONG]], lambda x, y: 2 * x + y),
    "sum": ([[LONG]], lambda x: x.sum(dtype=numpy.float64, keepdims=True)),
    "transpose": ([[SIDE, SIDE]], lambda x: x.T),
    "softmax": ([[ROWS, ROW]], softmax),
    "matmul": ([[ORDER, ORDER], [ORDER, ORDER]], lambda a, b: a @ b),
}


def problem(case: str) -> tuple[list[numpy.ndarray], numpy.ndarray]:
    """The inputs, and the right answer."""
    shapes, solve = CASES[case]
    inputs = [numbers(shape, seed) for seed, shape in enumerate(shapes, 1)]
    return inputs, solve(*inputs)


def check(found: numpy.ndarray, expected: numpy.ndarray) -> None:
    numpy.testing.assert_allclose(numpy.reshape(found, expected.shape), expected, rtol=1e-4)


def median_seconds(run: Callable[[], object]) -> float:
    run()
    start = time.perf_counter()
    times: list[float] = []
    while len(times) < 5 or time.perf_counter() - start < 3 and len(times) < 501:
        before = time.perf_counter()
        run()
        times.append(time.perf_counter() - before)
    return statistics.median(times)
