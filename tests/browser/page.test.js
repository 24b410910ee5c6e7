// The controls, the pin and the picture, used as a person would use them.

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";

import { SMALL, answered, box, figures, hitOf, pageTests, press, resultOf, settled, type } from "./support.js";

const { server, pageTest } = await pageTests();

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
  assert.equal(await box(page, "Buckets").inputValue(), "1");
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
  assert.equal(await box(page, "Requests a minute").inputValue(), "9");
});

pageTest("a reload restores the settings, the pin and the figures", SMALL, async (page) => {
  await settled(page);
  const pinned = await figures(page);
  await press(page, "Pin to compare");
  await type(page, "Prompt length", "2k");
  await page.getByLabel("Speed").selectOption("100");
  await page.getByText(`pinned ${pinned.hit.toFixed(1)}%`).waitFor();
  await settled(page);
  const before = await figures(page);
  assert.ok(before.hit < pinned.hit - 1);

  await page.reload();
  await page.getByText("Pinned: Prompt length 6,600").waitFor();
  await page.locator("#differences").getByText("Cost per 1,000, from $").waitFor();
  await settled(page);
  assert.deepEqual(await figures(page), before);
  assert.equal(await box(page, "Prompt length").inputValue(), "2,000");
  assert.equal(await page.getByLabel("Speed").inputValue(), "100");
});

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
  for (const [text, message] of [["900000", "is not a number from 0 to"], ["<b>9</b>", "<b>9</b> is not a number"]]) {
    await type(page, "Requests a minute", text);
    await page.getByRole("alert").getByText(message).waitFor();
    await settled(page);
    assert.equal(await box(page, "Requests a minute").inputValue(), "12");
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

pageTest("Back undoes a change of control, and a whole drag at once", SMALL, async (page) => {
  const rate = async (text) => page.waitForFunction(([input, wanted]) => input.value === wanted, [await box(page, "Requests a minute").elementHandle(), text]);
  await answered(page);
  await type(page, "Requests a minute", "3");
  await answered(page);
  const { x, y, width, height } = await page.getByRole("slider", { name: "Requests a minute" }).boundingBox();
  await page.mouse.move(x + 0.3 * width, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + 0.6 * width, y + height / 2, { steps: 4 });
  await page.mouse.up();
  assert.ok(Number(new URL(page.url()).searchParams.get("rate")) > 10);
  await page.goBack();
  await rate("3");
  await page.goBack();
  await rate("12");
});

pageTest("a click straight after typing takes away the typed state, with all trials", SMALL, async (page) => {
  await answered(page);
  await box(page, "Requests a minute").fill("7");
  await press(page, "Command");
  await page.getByText("Copied to the clipboard.").waitFor();
  const { cells, scenario } = resultOf(await page.evaluate(() => navigator.clipboard.readText()));
  await page.keyboard.press("Escape");
  await settled(page);
  assert.deepEqual([scenario.workload[0].rpm, cells[0].trials, hitOf(cells[0])], [7, 40, (await figures(page)).hit]);

  const save = async (button) => {
    const [file] = await Promise.all([page.waitForEvent("download"), button.click()]);
    return readFileSync(await file.path(), "latin1");
  };
  await box(page, "Requests a minute").fill("9");
  const asked = page.waitForRequest(/api\/chart/);
  assert.match(await save(page.getByRole("button", { name: "Chart", exact: true })), /^.PNG/);
  assert.match((await asked).url(), /rate=9&/);
  assert.match(await save(page.getByRole("button", { name: "SVG" }).first()), /9 requests a minute/);
  await press(page, "TOML");
  assert.match(await save(page.getByRole("link", { name: "Save as a file" })), /^rpm = 9$/m);
}, { permissions: ["clipboard-read", "clipboard-write"] });

pageTest("a control changes the chosen workload alone", "?experiment=nightly-batch", async (page) => {
  await page.route(/api\/run.*round=[1-9]/, () => {});
  await answered(page);
  assert.equal(await box(page, "Requests a minute").inputValue(), "each its own");
  await page.getByRole("radio", { name: "batch", exact: true }).check();
  await page.getByText("The figures are those of batch").waitFor();
  await type(page, "Requests a minute", "50");
  await answered(page);
  await page.getByRole("radio", { name: "chat", exact: true }).check();
  await page.getByText("The figures are those of chat").waitFor();
  assert.equal(await box(page, "Requests a minute").inputValue(), "20");
  assert.equal(await page.evaluate(() => document.activeElement.value), "chat", "the keyboard keeps its place");

  await page.getByRole("radio", { name: "all", exact: true }).check();
  await answered(page);
  await type(page, "Requests a minute", "5");
  assert.doesNotMatch(page.url(), /batch=50/);
});

pageTest("the plan's choice can be put on the controls", `${SMALL}&case=UUID+key`, async (page) => {
  assert.equal((await figures(page)).hit, 0);
  await press(page, "Set the controls to this");
  assert.ok((await figures(page)).hit > 80);
}, { plans: true });

pageTest("the axis has room for every interval", "?experiment=short-benchmark&duration=19m", async (page) => {
  await page.route(/api\/run/, async (route) => {
    const answer = await (await route.fetch()).json();
    Object.assign(answer.lines[0].readings[0].p95, { low: 1, high: 480 });
    await route.fulfill({ json: { ...answer, progress: null } });
  });
  await page.reload();
  await settled(page);
  assert.equal(await page.locator("#tail .tick").last().textContent(), "600 s");
});

pageTest("nothing is cut off on a phone, in the dark", SMALL, async (page) => {
  await answered(page);
  await page.getByText("What it assumes").click();
  const cutOff = await page.evaluate(() => {
    const parts = [...document.querySelectorAll(".bar *, aside *, .live *, .figure header *, #assumptions *")];
    return parts.filter((part) => part.getBoundingClientRect().right > innerWidth).map((part) => part.outerHTML);
  });
  assert.deepEqual(cutOff, []);
  const lightness = (name) => page.evaluate((style) => Number(getComputedStyle(document.body)[style].match(/\d+/)), name);
  assert.ok((await lightness("backgroundColor")) < 60 && (await lightness("color")) > 200);
}, { viewport: { width: 390, height: 844 }, colorScheme: "dark" });
