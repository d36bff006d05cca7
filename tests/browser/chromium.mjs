// Headless Chromium, and a server of the repository on the loopback interface. scripts/test-browser runs the tests.

import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { after } from "node:test";
import { fileURLToPath } from "node:url";
import { chromium } from "playwright-core";
import sirv from "sirv";

export const root = fileURLToPath(new URL("../..", import.meta.url));

const server = createServer(sirv(root, { dev: true })).listen(0, "127.0.0.1");
await once(server, "listening");
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  // With no GPU, both WebGPU and WebGL run on the SwiftShader that comes with Chromium.
  args: ["--disable-gpu", "--enable-unsafe-webgpu", "--enable-unsafe-swiftshader", "--disable-quic"],
});
after(async () => {
  await browser.close();
  server.close();
});

/** Opens a page for one test, which fails if the page throws or logs an error. */
export async function open(test, path, { hasWebGpu = true } = {}) {
  const page = await browser.newPage({ baseURL: `http://127.0.0.1:${server.address().port}` });
  page.setDefaultTimeout(120_000);
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.stack));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  test.after(async () => {
    await page.close();
    assert.deepEqual(errors, []);
  });
  if (!hasWebGpu) await page.addInitScript(() => delete Navigator.prototype.gpu);
  await page.goto(path);
  return page;
}
