// The library, built for wasm32, on the browser's WebGPU.

import assert from "node:assert/strict";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { open, root } from "./chromium.mjs";

const read = (path) => readFileSync(join(root, path), "utf8");
const words = (text) => text.trim().split(/\s+/).join(" ");

function programs(folder) {
  const found = readdirSync(join(root, folder)).filter((name) => name.endsWith(".mlir"));
  assert.notEqual(found.length, 0);
  return found.map((name) => `${folder}/${name}`);
}

/** Gives a way to call the functions of library.rs. */
async function library(t, options) {
  const page = await open(t, "/tests/browser/library.html", options);
  return (...call) => page.evaluate(async ([name, ...args]) => (await window.library)[name](...args), call);
}

// Among them are masked mappings, shuffles and reductions.
test("each program prints its stored output, on WebGPU as in the interpreter", async (t) => {
  const call = await library(t);
  assert.match(await call("device"), / on webgpu$/);
  for (const path of [...programs("examples"), ...programs("tests/programs")]) {
    await t.test(path, async () => {
      const expected = words(read(path.replace(/mlir$/, "out")));
      assert.equal(words(await call("run", read(path), false)), expected, "in the interpreter");
      assert.equal(words(await call("run", read(path), true)), expected);
    });
  }
});

test("each fault names its line", async (t) => {
  const call = await library(t);
  for (const path of programs("tests/faults")) {
    for (const [number, piece] of read(path).split("// -----").entries()) {
      const [before, mark] = piece.split("// FAULT: ");
      const expected = [`test.mlir:${before.split("\n").length}:`, mark.split(/\r?\n/)[0]];
      const isMarked = ({ message }) => expected.every((part) => message.includes(part));
      await t.test(`${path} #${number}`, () => assert.rejects(call("run", piece, true), isMarked));
    }
  }
});

test("a kernel written in Rust runs, and a read that would block is refused", async (t) => {
  const call = await library(t);
  assert.deepEqual(await call("saxpy", 3, [1, 2], [10, 20], false), Float32Array.of(13, 26));
  await assert.rejects(call("saxpy", 3, [1, 2], [10, 20], true), /use the async methods/);
  assert.equal(await call("adapters"), 0);
});

test("without WebGPU there is the interpreter, and asking for a GPU is an error", async (t) => {
  const call = await library(t, { hasWebGpu: false });
  assert.equal(await call("device"), "interpreter");
  await assert.rejects(call("run", read("examples/masked-sum.mlir"), true), /no GPU adapter was found/);
});
