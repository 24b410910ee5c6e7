// The real server and a real browser.

import assert from "node:assert/strict";
import { execFileSync, execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { after, test } from "node:test";

import { chromium } from "playwright-core";

export const BIN = process.env.PREFIXSIM;
/** Nothing waits for a fixed time, so this only ends a test that would never finish. */
export const PATIENCE_MS = 180_000;
/** A small experiment, where a test needs every trial. */
export const SMALL = "?experiment=uuid-key";

/** Starts `prefixsim serve`. After `stop`, `start` brings it back at the same address. */
export async function serve(...args) {
  let child;
  const start = async (port) => {
    child = spawn(BIN, ["serve", ...args, "--port", port, "--no-open"], { stdio: ["ignore", "pipe", "ignore"] });
    const [line] = await once(createInterface(child.stdout), "line");
    return new URL(line);
  };
  process.on("exit", () => child.kill());
  const { origin, port } = await start("0");
  return {
    url: `${origin}/`,
    start: () => start(port),
    stop: async () => child.kill() && (await once(child, "exit")),
  };
}

/** The path of a browser: from the variable, or else the first of `names` on the PATH. */
export function program(variable, ...names) {
  const search = names.map((name) => `command -v ${name}`).join(" || ");
  return process.env[variable] ?? execSync(search, { encoding: "utf8" }).trim();
}

export function launch() {
  return chromium.launch({
    executablePath: program("CHROMIUM", "chromium"),
    args: ["--disable-gpu", "--disable-quic", "--disable-lcd-text"],
  });
}

/**
 * A server, and a way to test its page in Chromium. The picture starts paused unless `options` say otherwise.
 * A test fails on an error in the console other than the `expected` ones, and on a request to another site.
 */
export async function pageTests(...args) {
  const [server, browser] = await Promise.all([serve(...args), launch()]);
  after(() => Promise.all([browser.close(), server.stop()]));
  const pageTest = (name, search, body, { expected, plans, ...options } = {}) =>
    test(name, async () => {
      const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, reducedMotion: "reduce", ...options });
      const errors = [];
      page.setDefaultTimeout(PATIENCE_MS);
      page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
      page.on("pageerror", (error) => errors.push(String(error)));
      page.on("request", (request) => request.url().includes(server.url) || errors.push(request.url()));
      // A plan takes seconds, and most tests do not look at it.
      if (!plans) await page.route(/api\/plan/, () => {});
      try {
        await page.goto(server.url + search);
        await body(page);
      } finally {
        await page.close();
      }
      assert.deepEqual(errors.filter((error) => !expected?.test(error)), []);
    });
  return { server, pageTest };
}

export const answered = (page) => page.waitForSelector("body:not(.stale) #page:not([hidden])");
export const press = (page, name) => page.getByRole("button", { name, exact: true }).click();
export const box = (page, label) => page.getByLabel(`${label}, exact value`);

/** Waits until the page shows the last answer for its address. */
export function settled(page) {
  return page.waitForFunction(
    () => !document.querySelector("body.stale, #page[hidden]") && !document.querySelector("#status").textContent,
  );
}

export async function figures(page) {
  await answered(page);
  const [hit, tail] = await page.locator("output").allTextContents();
  return { hit: parseFloat(hit), tail: parseFloat(tail) };
}

export async function type(page, label, text) {
  await box(page, label).fill(text);
  await page.keyboard.press("Enter");
}

/** The result of a copied command, as it is pasted into a shell. */
export function resultOf(command) {
  const script = `${command.replace("prefixsim", '"$0"')} --json --no-files`;
  return JSON.parse(execFileSync("sh", ["-c", script, BIN], { stdio: ["ignore", "pipe", "ignore"], maxBuffer: 1e8 }));
}

/** A cell's hit ratio, as `figures` reads it off the page. */
export const hitOf = (cell) => Number((cell.hit_ratio.value * 100).toFixed(1));
