// Writes docs/course.md and the explorer's pictures in docs/img from the running product.
// With --check it writes nothing, and fails if the text is out of date.

import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

import { launch, serve, settled } from "./support.js";

const DOCS = fileURLToPath(new URL("../../docs/", import.meta.url));
const REMAKE = "PREFIXSIM=target/release/prefixsim node tests/browser/docs.js";
const INTRODUCTION = `# The course

<!-- Written from src/serve/course.toml by: ${REMAKE} -->

Why a good hit ratio can hide a bad tail, in ten minutes. \`prefixsim serve\` has the same steps with
controls to move; see [the explorer](explorer.md). Make each prediction before you open its answer.

The **hit ratio** is the share of input tokens that the provider serves from its prompt cache. The
**tail** is the 95th percentile of the time to first token, TTFT p95: one request in twenty waits at
least that long. Every figure is simulated, and the command under each chart repeats it.
`;

const server = await serve();
const get = async (path) => (await fetch(server.url + path)).json();

const [{ course }, answers] = [await get("api/run"), []];
for (const { id } of course) {
  const { across, points, lesson } = await get(`api/run?step=${id}`);
  answers.push(await get(`api/run?${new URLSearchParams({ step: id, [across]: points[lesson.to].id })}&round=99`));
}
const recap = `## What to remember

${course.map((step, index) => `${index + 1}. ${step.recap}`).join("\n")}

Now try it on your own log. [Replay](replay.md) says why your requests missed, and tries other keys and
retention on them.

\`\`\`sh
prefixsim replay your-log.jsonl
\`\`\`
`;
const text = [INTRODUCTION, ...answers.map(section), recap].join("\n");

if (!process.argv.includes("--check")) {
  mkdirSync(`${DOCS}img`, { recursive: true });
  writeFileSync(`${DOCS}course.md`, text);
  await photograph();
} else if (readFileSync(`${DOCS}course.md`, "utf8") !== text) {
  console.error(`docs/course.md no longer agrees with the explorer. Run: ${REMAKE}`);
  process.exitCode = 1;
}
await server.stop();

function section({ lesson, command }, index) {
  const wrap = (words) => words.replace(/(.{1,100})( |$)/g, "$1\n").trim();
  const parts = [
    `## ${index + 1}. ${lesson.title}`,
    wrap(lesson.story),
    wrap(`**${lesson.question}**`),
    lesson.choices.map((choice) => `- ${choice}`).join("\n"),
    "<details><summary>The answer</summary>",
    wrap(`**${lesson.choices[lesson.outcome]}.** ${lesson.facts}`),
    wrap(lesson.because),
    ...(lesson.observed ? [table(lesson.observed.rows), wrap(lesson.observed.source)] : []),
    `![Hit ratio and tail, before and after: ${lesson.title}](img/course-${lesson.id}.webp)`,
    `\`\`\`sh\n${command}\n\`\`\``,
    "</details>\n",
  ];
  return parts.join("\n\n");
}

function table([titles, ...rows]) {
  return [titles, titles.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |`).join("\n");
}

async function photograph() {
  const browser = await launch();
  const page = await browser.newPage({ viewport: { width: 1366, height: 768 }, reducedMotion: "reduce" });
  // Chromium's own encoders make far smaller files than Playwright's screenshots.
  const session = await page.context().newCDPSession(page);
  const save = async (name, options) => {
    const { data } = await session.send("Page.captureScreenshot", options);
    writeFileSync(`${DOCS}img/${name}.${options.format}`, data, "base64");
  };
  for (const { lesson, across, points } of answers) {
    const query = new URLSearchParams({ step: lesson.id, [across]: points[lesson.to].id });
    await page.goto(`${server.url}?${query}&guess=${lesson.outcome}&shown=1`);
    await settled(page);
    await page.locator("#caption:not(:empty)").waitFor();
    // Where a lesson has a picture of its own, that is part of the answer.
    const parts = [".headline", lesson.picture ? ".live" : ".figures"];
    const [{ x, y, width }, figures] = await Promise.all(parts.map((part) => page.locator(part).boundingBox()));
    const clip = { x: x - 8, y: y - 8, width: width + 16, height: figures.y + figures.height - y + 16, scale: 1 };
    await save(`course-${lesson.id}`, { format: "webp", quality: 85, clip });
    if (lesson.id !== "hot-busy") continue;

    // The README's picture stops at a wait as long as the tail.
    const recording = await get(`api/recording?${query}`);
    const wait = (request) => request.starts - request.arrives;
    const requests = recording.requests.filter((request) => request.arrives > recording.start_s).sort((a, b) => wait(a) - wait(b));
    const seconds = Math.ceil(requests[Math.floor(requests.length * 0.95)].arrives - recording.start_s);
    await page.locator("#time[max]").fill(String(seconds));
    await page.locator("#time").blur();
    await save("explorer", { format: "png" });
  }
  await browser.close();
}
