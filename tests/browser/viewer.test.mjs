// The viewer's page. A canvas has no elements to find, so the tests click at places, and read the outcome from the
// tab's title, its address and the status line.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import test from "node:test";
import { deflateSync, inflateSync } from "node:zlib";
import { open, root } from "./chromium.mjs";

// In a window of 1280 by 720.
const CARDS = { mask: [70, 50], shuffles: [490, 50], reduction: [630, 50] };
const RUN_ON_GPU = [1230, 705];
const SOURCE = [1200, 300];

const TILES = readFileSync(join(root, "viewer/gallery/tiles.mlir"), "utf8");

const link = (json) => `#v1=${deflateSync(json).toString("base64url")}`;
const sessionIn = (url) => JSON.parse(inflateSync(Buffer.from(String(url).split("#v1=")[1], "base64url")));

const hasTitle = (page, name) => page.waitForFunction((title) => document.title === title, `${name} - lanemap`);
const says = (page, words) => page.locator("#status", { hasText: words }).waitFor({ state: "attached" });
const isIdle = (page) => page.locator("#status[aria-busy=false]").waitFor({ state: "attached" });

async function shows(page, name) {
  await hasTitle(page, name);
  await isIdle(page);
}

async function viewer(t, fragment = "", options = {}) {
  const page = await open(t, `/target/page/${fragment}`, options);
  await isIdle(page);
  return page;
}

/** Waits until the address holds a session that passes a test. */
async function linked(page, isExpected) {
  await page.waitForURL((url) => url.hash && isExpected(sessionIn(url)));
  return sessionIn(page.url());
}

async function drop(page, name, contents) {
  const files = ([name, contents]) => {
    const transfer = new DataTransfer();
    transfer.items.add(new File([new Uint8Array(contents)], name));
    return transfer;
  };
  const dataTransfer = await page.evaluateHandle(files, [name, [...Buffer.from(contents)]]);
  await page.dispatchEvent("canvas", "drop", { dataTransfer });
}

test("a mask, a shuffle and a reduction open at a click, and agree with the interpreter on WebGPU", async (t) => {
  const page = await viewer(t);
  for (const name of ["shuffles", "reduction", "mask"]) {
    await page.mouse.click(...CARDS[name]);
    await shows(page, `${name}.mlir`);
    await page.mouse.click(...RUN_ON_GPU);
    await says(page, "on webgpu agrees with the interpreter on every line printed");
  }
});

test("without WebGPU the viewer works, and says that nothing ran", async (t) => {
  const page = await viewer(t, "", { hasWebGpu: false });
  await page.mouse.click(...RUN_ON_GPU);
  await says(page, "Nothing ran on the GPU: no GPU adapter was found");
});

test("a link carries the text and the step", async (t) => {
  const page = await viewer(t);
  await page.mouse.click(...CARDS.shuffles);
  await shows(page, "shuffles.mlir");
  await page.keyboard.press("End");
  await page.mouse.click(...SOURCE);
  await page.locator("input:focus").waitFor({ state: "attached" });
  await page.keyboard.press("ControlOrMeta+End");
  await page.keyboard.insertText("// <b>é</b> 日本");
  const sent = await linked(page, ({ document }) => document.text.endsWith("// <b>é</b> 日本"));

  const other = await viewer(t, new URL(page.url()).hash);
  await shows(other, "shuffles.mlir (edited)");
  await other.keyboard.press("ArrowLeft");
  const received = await linked(other, ({ cursor }) => cursor.step !== sent.cursor.step);
  assert.deepEqual(received, { ...sent, cursor: { ...sent.cursor, step: sent.cursor.step - 1 } });
});

test("a damaged link is an error, and neither it nor the session before it is lost", async (t) => {
  const page = await viewer(t);
  await drop(page, "kept.mlir", TILES);
  await linked(page, ({ document }) => document.name === "kept.mlir");
  const good = new URL(page.url()).hash;
  for (const [fragment, message] of [
    [good.slice(0, -9), "This link is damaged; it may have been cut short"],
    [link('{"document": "<img src=x>"}'), 'This link is damaged: invalid type: string "<img src=x>"'],
    [link(" ".repeat(17 << 20)), "This link is damaged; it may have been cut short"],
    ["#v2=%ff", "This link was not made by this version of the viewer"],
  ]) {
    await page.goto(`/target/page/${fragment}`);
    await says(page, message);
    await shows(page, "mask.mlir");
    assert.equal(new URL(page.url()).hash, fragment);
    await page.goBack();
    await shows(page, "kept.mlir");
  }
});

test("a link whose numbers are out of range opens on the nearest that there are", async (t) => {
  const page = await viewer(t);
  await drop(page, "tiles.mlir", TILES);
  const session = await linked(page, ({ document }) => document.name === "tiles.mlir");
  const most = 2 ** 32 - 1;
  const cursor = { mode: "Steps", chosen_loop: most, step: most, stride: "Op" };
  const focus = { launch: most, block: [most, most, most] };
  const other = await viewer(t, link(JSON.stringify({ ...session, cursor, focus, example: most })));
  await other.keyboard.press("Home");
  const opened = await linked(other, ({ cursor }) => cursor.step === 0);
  assert.deepEqual([opened.focus.launch, opened.cursor.chosen_loop], [0, 2]);
});

test("a file is opened from the dialog, and saved as it came", async (t) => {
  const [page, buffer] = [await viewer(t), Buffer.from(TILES.replaceAll("\n", "\r\n"))];
  const chooser = page.waitForEvent("filechooser");
  // Chromium has to hear of the listener before the key goes down.
  await isIdle(page);
  await page.keyboard.press("ControlOrMeta+o");
  await (await chooser).setFiles({ name: "my tiles.mlir", mimeType: "text/plain", buffer });
  await shows(page, "my tiles.mlir");
  const [download] = await Promise.all([page.waitForEvent("download"), page.keyboard.press("ControlOrMeta+s")]);
  assert.equal(download.suggestedFilename(), "my tiles.mlir");
  assert.deepEqual(readFileSync(await download.path()), buffer);
});

test("bytes that are no text, deep nesting and an endless loop leave the page alive", async (t) => {
  const page = await viewer(t);
  await drop(page, "<i>.mlir", [0xff]);
  await says(page, "<i>.mlir:1: this is not UTF-8 text");

  const main = (body) => `func.func @main() {\n%true = arith.constant true\n${body}\nreturn\n}`;
  const nested = (depth) => main("scf.if %true {".repeat(depth) + "vector.print %true : i1" + "}".repeat(depth));
  await drop(page, "deep.mlir", nested(120));
  await shows(page, "deep.mlir");
  assert.equal(await page.locator("#status").textContent(), "");
  await drop(page, "deeper.mlir", nested(5000));
  await says(page, "deeper.mlir:3:");

  await drop(page, "endless.mlir", main("scf.while : () -> () { scf.condition(%true) } do { scf.yield }"));
  await shows(page, "endless.mlir");
  assert.equal(await page.locator("#status").textContent(), "");
});
