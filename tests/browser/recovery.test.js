// The page when the server goes away, a request fails, or the scenario's file changes.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

import { SMALL, answered, box, figures, hitOf, pageTests, press, resultOf, settled, type } from "./support.js";

const folder = mkdtempSync(join(tmpdir(), "prefixsim-"));
after(() => rmSync(folder, { recursive: true }));
const file = join(folder, "mine.toml");
const write = (workload) => writeFileSync(file, `model = "gpt-4o"\ntrials = 2\nworkload = { rpm = 5, ${workload} }`);
write("prefix_tokens = 3000");

const { server, pageTest } = await pageTests(file);
const DOWN = { expected: /Failed to load resource/ };
const offline = (page, state = "visible") => page.getByText("The server does not answer.").waitFor({ state });
const isBlank = (page) =>
  page.locator("canvas").evaluate((canvas) => {
    return canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.every((byte) => byte === 0);
  });

pageTest("refining goes on after a restart", "", async (page) => {
  const held = new Promise((hold) => page.route(/api\/run.*uuid-key.*round=1/, hold, { times: 1 }));
  await page.goto(server.url + SMALL);
  const request = await held;
  await page.getByText("Refining").waitFor();
  await server.stop();
  await request.continue();
  await offline(page);
  await server.start();
  await settled(page);
  await offline(page, "hidden");
  assert.equal((await figures(page)).hit, hitOf(resultOf("prefixsim run uuid-key").cells[0]));
}, DOWN);

pageTest("a control moved while the server is down shows no figures until it is back", SMALL, async (page) => {
  await settled(page);
  await page.locator("#caption:not(:empty)").waitFor();
  await server.stop();
  await page.getByRole("radio", { name: "UUID key", exact: true }).check();
  await offline(page);
  assert.deepEqual(await page.locator("output").allTextContents(), ["…", "…"]);
  for (const part of ["#hit dd", "#hit .chart > svg", "#sentences"]) await page.locator(part).first().waitFor({ state: "hidden" });
  assert.ok(await isBlank(page));
  await server.start();
  assert.equal((await figures(page)).hit, 0);
}, DOWN);

pageTest("a lesson takes clicks while the server is down, and judges the marked answer", "?step=minimum", async (page) => {
  await settled(page);
  await server.stop();
  await press(page, "Still next to nothing");
  await page.getByRole("button", { name: /^Move it to/ }).click();
  await offline(page);
  await press(page, "More than half");
  assert.equal(await page.locator("#choices [aria-pressed=true]").textContent(), "More than half");
  await server.start();
  await page.getByText("You were right.").waitFor();
  assert.equal(await page.locator("#choices [aria-pressed=true]").textContent(), "More than half");
}, DOWN);

pageTest("a picture whose request fails is blank until it is fetched again", SMALL, async (page) => {
  await page.locator("#caption:not(:empty)").waitFor();
  assert.ok(!(await isBlank(page)));
  await page.route(/api\/recording/, (route) => route.abort());
  await type(page, "Requests a minute", "3");
  await answered(page);
  await offline(page);
  assert.ok(await isBlank(page));
  assert.equal(await page.locator("#count-hits").textContent(), "");
  await page.unroute(/api\/recording/);
  await page.locator("#caption:not(:empty)").waitFor();
  assert.ok(!(await isBlank(page)));
}, { ...DOWN, reducedMotion: "no-preference" });

pageTest("a reload shows an edit of the file, or what is wrong with it", "?across=key", async (page) => {
  await answered(page);
  write("prefix_tokens = 'long'");
  await page.reload();
  await page.getByRole("alert").getByText("prefix_tokens").waitFor();
  write("prefix_tokens = 9000");
  await page.reload();
  await settled(page);
  assert.equal(await box(page, "Prompt length").inputValue(), "9,000");
  assert.equal((await figures(page)).hit, hitOf(resultOf(`prefixsim run '${file}'`).cells[0]));
}, { expected: /status of 400/ });

pageTest("an edit of the file drops the pin, and says so", "?across=key", async (page) => {
  await answered(page);
  await press(page, "Pin to compare");
  await page.locator("#pinned").waitFor();
  await page.reload();
  await page.locator("#pinned").waitFor();
  write("prefix_tokens = 4000");
  await page.reload();
  await page.getByText("The pin is dropped").waitFor();
  assert.ok(await page.locator("#pinned").isHidden());
  await press(page, "Pin to compare");
  await page.locator("#pinned").waitFor();
  assert.ok(await page.locator("#notes").isHidden());
});

pageTest("a click on Explore before the first answer is kept", "", async (page) => {
  const held = new Promise((hold) => page.route(/api\/run/, hold, { times: 1 }));
  await page.reload();
  const request = await held;
  await press(page, "Explore");
  await request.continue();
  await page.locator("#panel").waitFor();
  assert.match(page.url(), /experiment=/);
});
