// Launches a kernel that `lanemap compile --profile webgpu` wrote, using only its entry in the manifest.
// docs/manifest.md explains the fields. A grid must fit one dispatch, and prints are not read.

/** Compiles the kernel of this name, from the directory that contains manifest.json. */
export async function load(device, directory, name) {
  const read = async (file) => {
    const response = await fetch(`${directory}/${file}`);
    if (!response.ok) throw new Error(`${response.url}: ${response.statusText}`);
    return response;
  };
  const manifest = await (await read("manifest.json")).json();
  const entry = manifest.kernels.find((kernel) => kernel.name === name);
  if (!entry) throw new Error(`the manifest has no kernel ${name}`);

  const module = device.createShaderModule({ code: await (await read(entry.file)).text() });
  const entries = entry.bindings.map((binding, index) => ({
    binding: index,
    visibility: GPUShaderStage.COMPUTE,
    buffer: { type: getBindingType(binding) },
  }));
  const layout = device.createPipelineLayout({ bindGroupLayouts: [device.createBindGroupLayout({ entries })] });
  const compute = { module, entryPoint: entry.entry_point };
  return { device, entry, pipeline: await device.createComputePipelineAsync({ layout, compute }) };
}

/**
 * Runs a kernel on a grid of blocks, and copies what it wrote back into the arguments. A fault is thrown.
 * Each argument is `{ data }`, a typed array. For a memref, `data` is row-major and `sizes` is required.
 * An integer, `index` or `f32` scalar may also be a number or a BigInt.
 */
export async function launch({ device, entry, pipeline }, grid, args) {
  const workgroups = grid.map((blocks, axis) => blocks / entry.blocks_per_workgroup[axis]);
  const words = encodeParameters(entry, args, workgroups);
  checkAliasing(entry, args);

  device.pushErrorScope("validation");
  const buffers = entry.bindings.map((binding) => upload(device, binding, args, words));
  const entries = buffers.map((buffer, binding) => ({ binding, resource: { buffer } }));
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
  pass.dispatchWorkgroups(...workgroups);
  pass.end();
  device.queue.submit([encoder.finish()]);
  const validationError = await device.popErrorScope();
  if (validationError) throw new Error(validationError.message);

  const status = buffers[entry.bindings.findIndex((binding) => binding.holds === "status")];
  const [code] = status ? new Uint32Array(await download(device, status)) : [0];
  if (code !== 0) {
    const { line, column, message } = entry.faults[~code];
    throw new Error(`${entry.name}, line ${line}, column ${column}: ${message}`);
  }
  for (const [index, binding] of entry.bindings.entries()) {
    if (binding.written) {
      const bytes = getBytes(args[binding.arguments[0]]);
      bytes.set(new Uint8Array(await download(device, buffers[index]), 0, bytes.length));
    }
  }
}

function getBindingType({ holds, written }) {
  if (holds === "parameters") return "uniform";
  return holds === "status" || written ? "storage" : "read-only-storage";
}

function getBytes({ data }) {
  return new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
}

/** Throws if a memref in a written binding overlaps another memref. */
export function checkAliasing({ bindings }, args) {
  const memrefs = bindings.flatMap((binding) => binding.arguments ?? []);
  for (const written of bindings.flatMap((binding) => (binding.written ? binding.arguments : []))) {
    const other = memrefs.find((index) => index !== written && rangesOverlap(args[index].data, args[written].data));
    if (other !== undefined) throw new Error(`argument ${written} is written, and overlaps argument ${other}`);
  }
}

function rangesOverlap(first, second) {
  const start = Math.max(first.byteOffset, second.byteOffset);
  const end = Math.min(first.byteOffset + first.byteLength, second.byteOffset + second.byteLength);
  return first.buffer === second.buffer && start < end;
}

/** Returns the 32-bit words of the parameter buffer. */
export function encodeParameters(entry, args, workgroups) {
  return entry.parameters.map((parameter) => encodeWord(parameter, entry, args, workgroups));
}

/** Returns the bits of a scalar, or of element `index` of a vector, as a BigInt. A negative integer stays negative. */
function getScalarBits(argument, type, index) {
  const data = argument.data ?? (type === "f32" ? Float32Array.of(Number(argument)) : [argument]);
  // Converting by value sign-extends a narrower array element to the 64 bits of an index.
  if (/(index|i\d+)>?$/.test(type)) return BigInt(data[index]);
  if (!ArrayBuffer.isView(data)) throw new Error(`an argument of type ${type} must be a typed array`);
  const bytes = new Uint8Array(8);
  bytes.set(getBytes({ data: data.subarray(index, index + 1) }));
  return new DataView(bytes.buffer).getBigUint64(0, true);
}

function encodeWord({ value, argument, index, shift }, entry, args, workgroups) {
  const { data, sizes } = args[argument] ?? {};
  const values = {
    scalar: () => getScalarBits(args[argument], entry.arguments[argument].type, index),
    size: () => sizes[index],
    stride: () => sizes.slice(index + 1).reduce((product, size) => product * size, 1),
    offset: () => 0,
    rank: () => sizes.length,
    first_byte: () => 0,
    end_byte: () => data.byteLength,
    workgroups: () => workgroups[index],
    first_workgroup: () => 0,
  };
  return Number(BigInt.asUintN(32, BigInt(values[value]()) >> BigInt(shift)));
}

function upload(device, binding, args, words) {
  if (binding.arguments?.length > 1) throw new Error("this example gives each memref its own binding");
  const isUniform = binding.holds === "parameters";
  const bytes = getBytes(args[binding.arguments?.[0]] ?? { data: new Uint32Array(isUniform ? words : []) });
  const { min_bytes = 4, size_multiple = 4 } = binding;
  const buffer = device.createBuffer({
    size: binding.bytes ?? Math.max(Math.ceil(bytes.length / size_multiple) * size_multiple, min_bytes),
    usage: isUniform ? GPUBufferUsage.UNIFORM : GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC,
    mappedAtCreation: true,
  });
  new Uint8Array(buffer.getMappedRange()).set(bytes);
  buffer.unmap();
  return buffer;
}

async function download(device, buffer) {
  const copy = device.createBuffer({ size: buffer.size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, copy, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  await copy.mapAsync(GPUMapMode.READ);
  return copy.getMappedRange();
}
