// Browsers differ most in what a page may copy and save, so Firefox does both too.

import assert from "node:assert/strict";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import puppeteer from "puppeteer-core";

import { PATIENCE_MS, SMALL, hitOf, program, resultOf, serve, settled } from "./support.js";

const downloads = mkdtempSync(join(tmpdir(), "prefixsim-"));
const server = await serve();
const browser = await puppeteer.launch({
  browser: "firefox",
  executablePath: program("FIREFOX", "firefox-esr", "firefox"),
  timeout: PATIENCE_MS,
  defaultViewport: { width: 1366, height: 768 },
  extraPrefsFirefox: { "browser.download.folderList": 2, "browser.download.dir": downloads, "ui.prefersReducedMotion": 1 },
});
after(async () => {
  await Promise.all([browser.close(), server.stop()]);
  rmSync(downloads, { recursive: true });
});

const RATE = '[aria-label="Requests a minute, exact value"]';

/** Opens the page and types a rate, without leaving the box. */
async function openWithRate(rate) {
  const page = await browser.newPage();
  page.setDefaultTimeout(PATIENCE_MS);
  await page.goto(server.url + SMALL);
  await (await page.waitForSelector(RATE)).focus();
  await page.keyboard.type(rate);
  return page;
}

/** Firefox makes an empty file first, so this waits for the text to match. */
async function saved(name, pattern) {
  const path = join(downloads, name);
  for (const start = Date.now(); Date.now() - start < PATIENCE_MS; await sleep(100)) {
    if (existsSync(path) && pattern.test(readFileSync(path, "latin1"))) return;
  }
  assert.fail(`${name} was not saved with ${pattern}`);
}

test("the copied command repeats the figures", async () => {
  const page = await openWithRate("7");
  await page.click("#show-command");
  // Firefox lets a page copy only for a few seconds after a click, which a slow answer can outlast.
  const status = await page.waitForFunction(() => document.querySelector("#share-status").textContent.match(/opied.*/)?.input);
  if ((await status.jsonValue()).startsWith("Not")) await page.click("#share-copy");
  await page.waitForFunction(() => document.querySelector("#share-status").textContent.startsWith("Copied"));
  await page.click("#share-close");
  await settled(page);
  const hit = await page.$eval("#hit output", (output) => parseFloat(output.textContent));

  await page.focus(RATE);
  await page.keyboard.down("Control");
  await page.keyboard.press("v");
  await page.keyboard.up("Control");
  const pasted = await page.waitForFunction((box) => document.querySelector(box).value.match(/prefixsim.*/)?.[0], {}, RATE);
  const { scenario, cells } = resultOf(await pasted.jsonValue());
  assert.deepEqual([scenario.workload[0].rpm, hitOf(cells[0])], [7, hit]);
  await page.close();
});

test("the chart and the scenario are saved", async () => {
  const page = await openWithRate("9");
  await page.click("#save-chart");
  await saved("explorer.png", /^.PNG.*IEND/s);
  await page.click("#show-toml");
  await (await page.waitForSelector("#share-file:not([hidden])")).click();
  await saved("scenario.toml", /^rpm = 9$/m);
  await page.close();
});
