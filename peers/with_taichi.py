"""Times one case with Taichi, checks the result, and prints the seconds of its best variant."""

import os
import sys
import time

os.environ["TI_SKIP_VERSION_CHECK"] = "ON"
import taichi as ti
from workloads import LONG, ORDER, ROW, ROWS, SIDE, TINY, check, median_seconds, problem

Line, Table = ti.types.ndarray(ti.f32, 1), ti.types.ndarray(ti.f32, 2)


@ti.kernel
def saxpy(x: Line, y: Line, out: Line, threads: ti.template()):
    ti.loop_config(block_dim=threads)
    for at in range(LONG):
        out[at] = 2 * x[at] + y[at]


@ti.kernel
def total(x: Line, out: Line, run: ti.template()):
    out[0] = 0
    for part in range(LONG // run):
        own = 0.0
        for step in range(run // 4):
            for lane in ti.static(range(4)):
                own += x[part * run + step * 4 + lane]
        out[0] += own


@ti.kernel
def transpose(x: Table, out: Table, side: ti.template()):
    for down, along in ti.ndrange(SIDE // side, SIDE // side):
        for row, column in ti.static(ti.ndrange(side, side)):
            out[down * side + row, along * side + column] = x[along * side + column, down * side + row]


@ti.kernel
def softmax(x: Table, out: Table, width: ti.template()):
    for row in range(ROWS):
        peak, powers = x[row, 0], 0.0
        for step in range(ROW // width):
            for lane in ti.static(range(width)):
                peak = ti.max(peak, x[row, step * width + lane])
        for step in range(ROW // width):
            for lane in ti.static(range(width)):
                powers += ti.exp(x[row, step * width + lane] - peak)
        for step in range(ROW // width):
            for lane in ti.static(range(width)):
                out[row, step * width + lane] = ti.exp(x[row, step * width + lane] - peak) / powers


@ti.kernel
def matmul(a: Table, b: Table, out: Table, side: ti.template()):
    for down, along in ti.ndrange(ORDER // side, ORDER // side):
        sums = ti.Matrix.zero(ti.f32, side, side)
        for k in range(ORDER):
            factors = ti.Vector([a[down * side + row, k] for row in ti.static(range(side))])
            sums += factors.outer_product(ti.Vector([b[k, along * side + column] for column in ti.static(range(side))]))
        for row, column in ti.static(ti.ndrange(side, side)):
            out[down * side + row, along * side + column] = sums[row, column]


@ti.kernel
def increment(counters: Line):
    for at in range(TINY):
        counters[at] += 1


VARIANTS = {
    "saxpy": (saxpy, [512, 1024]),
    "sum": (total, [1024, 4096]),
    "transpose": (transpose, [1, 4]),
    "softmax": (softmax, [1, 4]),
    "matmul": (matmul, [4, 8]),
}


def upload(array):
    buffer = ti.ndarray(ti.f32, array.shape)
    buffer.from_numpy(array)
    return buffer


def seconds_of(kernel, variant, inputs, expected):
    buffers = [*map(upload, inputs), ti.ndarray(ti.f32, expected.shape)]
    seconds = median_seconds(lambda: (kernel(*buffers, variant), ti.sync()))
    check(buffers[-1].to_numpy(), expected)
    return seconds


case, start = sys.argv[1], time.perf_counter()
ti.init(arch=ti.vulkan, enable_fallback=False, offline_cache=False, unrolling_limit=0, log_level=ti.WARN)
if case == "cold":
    counters = ti.ndarray(ti.f32, TINY)
    increment(counters)
    assert (counters.to_numpy() == 1).all()
    print(time.perf_counter() - start)
else:
    kernel, variants = VARIANTS[case]
    print(min(seconds_of(kernel, variant, *problem(case)) for variant in variants))
