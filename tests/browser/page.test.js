// The page, used as a person would use it. No test may leave an error in the console.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { after, test } from "node:test";

import { BIN, launch, serve, settled } from "./support.js";

const [server, browser] = await Promise.all([serve(), launch()]);
after(async () => {
  await browser.close();
  server.stop();
});

/** A small experiment, where the test needs every trial. */
const SMALL = "?experiment=uuid-key";

/** The picture starts paused unless `options` say otherwise. `expected` console errors are let pass. */
function pageTest(name, search, body, { expected, ...options } = {}) {
  test(name, async () => {
    const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, reducedMotion: "reduce", ...options });
    const errors = [];
    page.setDefaultTimeout(120_000);
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    page.on("pageerror", (error) => errors.push(String(error)));
    page.on("request", (request) => request.url().startsWith(server.url) || errors.push(request.url()));
    try {
      await page.goto(server.url + search);
      await body(page);
    } finally {
      await page.close();
    }
    assert.deepEqual(errors.filter((error) => !expected?.test(error)), []);
  });
}

const answered = (page) => page.waitForSelector("body:not(.stale) #page:not([hidden])");
const press = (page, name) => page.getByRole("button", { name }).click();

async function figures(page) {
  await answered(page);
  const [hit, tail] = await page.locator("output").allTextContents();
  return { hit: parseFloat(hit), tail: parseFloat(tail) };
}

async function type(page, label, text) {
  await page.getByLabel(`${label}, exact value`).fill(text);
  await page.keyboard.press("Enter");
}

async function tabTo(page, selector) {
  for (let presses = 0; presses < 60; presses += 1) {
    if (await page.evaluate((wanted) => document.activeElement.matches(wanted), selector)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab does not reach ${selector}`);
}

pageTest("moving a control moves the figures and the charts", "", async (page) => {
  await press(page, "Go straight to the controls");
  const hot = await figures(page);
  assert.ok(hot.hit > 90 && hot.tail > 10, JSON.stringify(hot));
  const height = async () => parseFloat(await page.locator("#hit circle.current").getAttribute("cy"));
  const top = await height();

  await page.getByRole("slider", { name: "Buckets" }).press("End");
  const cold = await figures(page);
  assert.ok(cold.hit < 50 && cold.tail < 3, JSON.stringify(cold));
  assert.ok((await height()) > top + 40);

  await page.getByRole("radio", { name: "24h" }).check();
  assert.ok((await figures(page)).hit > 90);
  await page.locator("#tail .columns > div").first().click();
  assert.ok((await figures(page)).tail > 10);
  assert.equal(await page.getByLabel("Buckets, exact value").inputValue(), "1");
});

pageTest("a late answer to an earlier change is never shown", SMALL, async (page) => {
  await settled(page);
  await page.route(/api\/run.*rate=1&/, () => {});
  const asked = page.waitForRequest(/api\/run.*rate=1&/);
  await type(page, "Requests a minute", "1");
  await asked;
  const hungUp = page.waitForEvent("requestfailed", (request) => /api\/run.*rate=1&/.test(request.url()));
  await type(page, "Requests a minute", "9");
  await hungUp;
  await settled(page);
  assert.equal(await page.getByLabel("Requests a minute, exact value").inputValue(), "9");
});

pageTest("a lesson can be finished by keyboard, and hides its answer until then", "", async (page) => {
  await answered(page);
  await tabTo(page, "#start-course");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "The 1,024-token rule" }).waitFor();
  assert.equal((await figures(page)).hit, 0);
  assert.equal(await page.locator("#hit .main circle").count(), 1);
  assert.ok(await page.locator("#findings").isHidden());

  await tabTo(page, "#choices button");
  await page.keyboard.press("Space");
  await tabTo(page, "#lesson input[type=range]");
  await page.keyboard.press("ArrowRight");
  await page.getByText("Not this time.").waitFor();
  await settled(page);
  const { hit } = await figures(page);
  assert.ok(hit > 50);
  assert.ok((await page.locator("#facts").textContent()).includes(`to ${hit.toFixed(1)}%`));
  assert.ok((await page.locator("#hit .main circle").count()) > 2);

  await tabTo(page, "#next-step");
  await page.keyboard.press("Enter");
  await page.getByRole("heading", { name: "One changed character" }).waitFor();
  await page.goBack();
  await page.getByText("Not this time.").waitFor();
});

pageTest("the whole course can be taken", "?step=minimum", async (page) => {
  for (let step = 1; step <= 9; step += 1) {
    await page.locator("#steps [aria-current=true]", { hasText: String(step) }).waitFor();
    await page.locator("#choices button").last().click();
    await press(page, /^Move it to/);
    await page.locator("#because:not(:empty)").waitFor();
    assert.equal(await page.locator("#choices .right").count(), 1);
    await page.locator("#next-step").click();
  }
  await page.getByLabel("Experiment").waitFor();
});

pageTest("a reload restores the settings, the pin and the figures", SMALL, async (page) => {
  await settled(page);
  const pinned = await figures(page);
  await press(page, "Pin to compare");
  await type(page, "Prompt length", "2,000");
  await page.getByLabel("Speed").selectOption("100");
  await page.getByText(`pinned ${pinned.hit.toFixed(1)}%`).waitFor();
  await settled(page);
  const before = await figures(page);
  assert.ok(before.hit < pinned.hit - 1);

  await page.reload();
  await page.getByText("Pinned: Prompt length 6,600").waitFor();
  await settled(page);
  assert.deepEqual(await figures(page), before);
  assert.equal(await page.getByLabel("Prompt length, exact value").inputValue(), "2,000");
  assert.equal(await page.getByLabel("Speed").inputValue(), "100");
});

pageTest("one click gives the command, the scenario or a chart", `${SMALL}&rate=7`, async (page) => {
  await settled(page);
  await press(page, "Command");
  await page.getByText("Copied to the clipboard.").waitFor();
  const command = await page.evaluate(() => navigator.clipboard.readText());
  const json = execFileSync("sh", ["-c", `${command.replace("prefixsim", '"$0"')} --json --no-files`, BIN]);
  const { hit_ratio } = JSON.parse(json).cells[0];
  assert.equal(Number((hit_ratio.value * 100).toFixed(1)), (await figures(page)).hit);
  await page.keyboard.press("Escape");

  const save = async (name) => {
    const [file] = await Promise.all([page.waitForEvent("download"), page.getByRole("link", { name }).click()]);
    return readFileSync(await file.path(), "latin1");
  };
  assert.match(await save("Chart"), /^.PNG/);
  await press(page, "TOML");
  assert.match(await save("Save as a file"), /^rpm = 7$/m);
}, { permissions: ["clipboard-read", "clipboard-write"] });

pageTest("the picture plays, pauses and seeks", `${SMALL}&speed=300`, async (page) => {
  const picture = () => page.locator("canvas").evaluate((canvas) => canvas.toDataURL());
  await page.waitForFunction(() => Number(document.querySelector("#count-hits").textContent) > 20);
  await press(page, "Pause");
  const paused = await picture();
  await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
  assert.ok(paused === (await picture()));
  await page.getByLabel("Time in the trial").press("Home");
  assert.ok(paused !== (await picture()));
  assert.equal(await page.locator("#count-hits").textContent(), "0");
}, { reducedMotion: "no-preference" });

pageTest("a refused change is explained as plain text, and taken back", SMALL, async (page) => {
  await settled(page);
  for (const [text, message] of [["900000", "Too large for the page"], ["<b>9</b>", "<b>9</b> is not a number"]]) {
    await type(page, "Requests a minute", text);
    await page.getByRole("alert").getByText(message).waitFor();
    await settled(page);
    assert.equal(await page.getByLabel("Requests a minute, exact value").inputValue(), "12");
    assert.equal(new URL(page.url()).search, SMALL);
  }
  await page.goto(`${server.url}?step=gone`);
  await page.getByRole("link", { name: "Start over" }).click();
  await answered(page);
}, { expected: /status of 400/ });

pageTest("the figures and the picture fit laptops and projectors", SMALL, async (page) => {
  await settled(page);
  for (const [width, height] of [[1024, 768], [1366, 768], [1440, 900], [1920, 1080]]) {
    await page.setViewportSize({ width, height });
    const live = await page.locator(".live").boundingBox();
    assert.ok(live.y + live.height <= height, `${width}x${height}`);
    assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), width);
  }
});
