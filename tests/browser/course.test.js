// The course, taken as a newcomer would take it.

import assert from "node:assert/strict";

import { answered, figures, pageTests, press, settled } from "./support.js";

const { pageTest } = await pageTests();

const heading = (page, name) => page.getByRole("heading", { name }).waitFor();

async function finishLesson(page) {
  await page.locator("#choices button").last().click();
  await page.getByRole("button", { name: /^Move it to/ }).click();
  await page.locator("#because:not(:empty)").waitFor();
}

async function tabTo(page, selector) {
  for (let presses = 0; presses < 60; presses += 1) {
    if (await page.evaluate((wanted) => document.activeElement.matches(wanted), selector)) return;
    await page.keyboard.press("Tab");
  }
  assert.fail(`Tab does not reach ${selector}`);
}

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

pageTest("the whole course can be taken, and ends on real data and a recap", "?step=minimum", async (page) => {
  await answered(page);
  const steps = await page.locator("#steps button").count();
  for (let step = 1; step <= steps; step += 1) {
    await page.locator("#steps [aria-current=true]", { hasText: String(step) }).waitFor();
    await finishLesson(page);
    assert.equal(await page.locator("#choices .right").count(), 1);
    assert.equal(await page.locator("#observed").isVisible(), step === steps);
    await page.locator("#next-step").click();
  }
  await page.getByText("prefixsim replay your-log.jsonl").waitFor();
  assert.equal(await page.locator("#recap-steps .done").count(), steps);
  assert.equal(await page.locator("#recap-list li").count(), steps);
});

pageTest("the course keeps its place and its verdicts", "?step=timestamp", async (page) => {
  await finishLesson(page);
  await press(page, "Next step");
  await heading(page, "The 5% line");
  await press(page, "Explore");
  await page.getByLabel("Experiment").waitFor();
  await page.reload();
  await press(page, "Course");
  await heading(page, "The 5% line");
  await press(page, "Step 2: One changed character, done");
  await page.getByText("Not this time.").waitFor();
});

pageTest("a double click on Next moves one step", "?step=minimum", async (page) => {
  await page.locator("#next-step").click();
  await heading(page, "One changed character");
  // The second click comes after the next step has loaded.
  await page.locator("#next-step").hover();
  await page.mouse.down({ clickCount: 2 });
  await page.mouse.up({ clickCount: 2 });
  assert.match(page.url(), /step=timestamp$/);
});

pageTest("a click while a lesson loads is not its answer", "?step=minimum", async (page) => {
  await answered(page);
  const choice = await page.locator("#choices button").first().boundingBox();
  const held = new Promise((hold) => page.route(/api\/run.*step=timestamp/, hold, { times: 1 }));
  await page.locator("#next-step").click();
  const request = await held;
  await page.mouse.click(choice.x + 20, choice.y + 10);
  await request.continue();
  await heading(page, "One changed character");
  assert.equal(await page.locator("#choices [aria-pressed=true]").count(), 0);
});
