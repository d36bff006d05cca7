import assert from "node:assert/strict";
import test from "node:test";
import { open } from "./chromium.mjs";

test("the manifest is enough to launch a kernel and to name its fault", async (t) => {
  const page = await open(t, "/examples/browser/");
  const fault = await page.locator("#fault:not(:empty)").textContent();
  assert.equal(await page.locator("#sums").textContent(), "2475, 7475, 12475");
  assert.equal(fault, "Error: row_sums, line 21, column 7: this access is out of bounds");
});
