"""Times one case with IREE, checks the result, and prints the seconds."""

import os
import sys

import numpy
from iree import compiler, runtime
from workloads import SIDE, check, median_seconds, problem

# Each body makes %result of %in0, %in1 and %zeros. $IN and $OUT are the types of the first input and of the result.
BODIES = {
    "saxpy": """%twice = arith.addf %in0, %in0 : $IN
        %result = arith.addf %twice, %in1 : $IN""",
    # In one pass, IREE gives the whole sum to one workgroup.
    "sum": """%blank = tensor.empty() : tensor<4096xf32>
        %starts = linalg.fill ins(%zero : f32) outs(%blank : tensor<4096xf32>) -> tensor<4096xf32>
        %rows = linalg.reduce {arith.addf} ins(%in0 : $IN) outs(%starts : tensor<4096xf32>) dimensions = [1]
        %apart = util.optimization_barrier %rows : tensor<4096xf32>
        %result = linalg.reduce {arith.addf} ins(%apart : tensor<4096xf32>) outs(%zeros : $OUT) dimensions = [0]""",
    "transpose": "%result = linalg.transpose ins(%in0 : $IN) outs(%empty : $OUT) permutation = [1, 0]",
    "softmax": "%result = linalg.softmax dimension(1) ins(%in0 : $IN) outs(%empty : $OUT) -> $OUT",
    "matmul": "%result = linalg.matmul ins(%in0, %in1 : $IN, $IN) outs(%zeros : $OUT) -> $OUT",
}


def tensor_type(array: numpy.ndarray) -> str:
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}f32>"


def build(case: str, inputs: list[numpy.ndarray], expected: numpy.ndarray) -> bytes:
    parameters = "".join(f"%in{position}: $IN, " for position in range(len(inputs)))
    text = f"""func.func @run({parameters}%storage: $OUT {{iree.abi.output = 0 : index}}) -> $OUT {{
        %zero = arith.constant 0.0 : f32
        %empty = tensor.empty() : $OUT
        %zeros = linalg.fill ins(%zero : f32) outs(%empty : $OUT) -> $OUT
        {BODIES[case]}
        return %result : $OUT
    }}"""
    text = text.replace("$IN", tensor_type(inputs[0])).replace("$OUT", tensor_type(expected))
    return compiler.compile_str(text, extra_args=["--iree-hal-target-device=vulkan"])


def download(device: runtime.HalDevice, array: runtime.DeviceArray) -> numpy.ndarray:
    """`to_host` fails on lavapipe's alignment, so this copies to a buffer that the host can map."""
    source = array._buffer_view.get_buffer()
    memory = runtime.MemoryType.HOST_LOCAL | runtime.MemoryType.DEVICE_VISIBLE
    usage = runtime.BufferUsage.TRANSFER_TARGET | runtime.BufferUsage.MAPPING_SCOPED
    staging, timeline = (
        device.allocator.allocate_buffer(int(memory), int(usage), source.byte_length()),
        device.create_semaphore(0),
    )
    begun, done = (runtime.HalFence.create_at(timeline, step) for step in (0, 1))
    device.queue_copy(source, staging, begun, done)
    done.wait()
    return staging.map().asarray(array.shape, numpy.dtype("f4")).copy()


case = sys.argv[1]
inputs, expected = problem(case)
if case == "sum":
    inputs, expected = [inputs[0].reshape(2 * SIDE, 2 * SIDE)], expected.reshape(())
config = runtime.Config("vulkan")
# The device's last two threads spin while they wait, which would halve the speed of a software adapter.
for thread in sorted(map(int, os.listdir("/proc/self/task")))[-2:]:
    os.setpriority(os.PRIO_PROCESS, thread, 19)
context = runtime.SystemContext(config=config)
context.add_vm_module(runtime.VmModule.copy_buffer(context.instance, build(case, inputs, expected)))
arguments = [runtime.asdevicearray(config.device, array) for array in [*inputs, numpy.zeros(expected.shape, "f4")]]
run = context.modules.module["run"]
seconds = median_seconds(lambda: run(*arguments))
check(download(config.device, run(*arguments)), expected)
print(seconds)
