// The parts of examples/browser/launch.js that need no GPU.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";

// Node.js 20 would load a .js file as CommonJS.
const source = readFileSync(new URL("../../examples/browser/launch.js", import.meta.url), "base64");
const { checkAliasing, encodeParameters } = await import(`data:text/javascript;base64,${source}`);

function encodeScalar(type, argument) {
  const parameters = [0, 32].map((shift) => ({ value: "scalar", argument: 0, index: 0, shift }));
  return encodeParameters({ arguments: [{ type }], parameters }, [argument], [1, 1, 1]);
}

test("an index is sign-extended to two words", () => {
  for (const argument of [-2, -2n, { data: Int32Array.of(-2) }, { data: BigInt64Array.of(-2n) }]) {
    assert.deepEqual(encodeScalar("index", argument), [0xfffffffe, 0xffffffff]);
  }
  for (const argument of [2 ** 32 + 5, 2n ** 32n + 5n, { data: BigUint64Array.of(2n ** 32n + 5n) }]) {
    assert.deepEqual(encodeScalar("index", argument), [5, 1]);
  }
  assert.deepEqual(encodeScalar("index", { data: Uint32Array.of(0x80000000) }), [0x80000000, 0]);
  assert.deepEqual(encodeScalar("index", 0), [0, 0]);
});

test("a float is passed by its bits", () => {
  assert.deepEqual(encodeScalar("f32", -2), [0xc0000000, 0]);
  assert.deepEqual(encodeScalar("f32", { data: Float32Array.of(-2) }), [0xc0000000, 0]);
  assert.throws(() => encodeScalar("f16", 1), /must be a typed array/);
});

test("a written memref must not overlap another", () => {
  const bindings = [{ holds: "status" }, { arguments: [0], written: false }, { arguments: [1], written: true }];
  const data = new Float32Array(8);
  checkAliasing({ bindings }, [{ data: data.subarray(0, 4) }, { data: data.subarray(4) }]);
  assert.throws(() => checkAliasing({ bindings }, [{ data }, { data: data.subarray(4) }]), /overlaps argument 0/);
});
