// The two cards: the hit ratio and the tail, each as a number and as a chart.

import { drawChart } from "./chart.js";
import { find, html, offer, rebuild, say } from "./dom.js";
import * as state from "./state.js";

/** @typedef {import("./api.js").Answer} Answer */

/** @type {{id: string, figure: "hit" | "p95", unit: "%" | "s", more: Record<string, string>}[]} */
const CARDS = [
  { id: "#hit", figure: "hit", unit: "%", more: { misses: "Requests that miss", ceiling: "Best possible", cost: "Cost per 1,000" } },
  { id: "#tail", figure: "p95", unit: "s", more: { p50: "Median", wait: "Queueing, p95", overflow: "Overflow" } },
];

/**
 * @param {Answer} answer
 * @param {boolean} concealed Only the points that a lesson has visited are drawn.
 */
export function showFigures(answer, concealed) {
  const { lesson, current, points, reference, lines: [line, ...others] } = answer;
  const runs = lesson ? lesson.single_runs && !concealed : state.get("runs") !== null;
  showOptions(answer, runs);
  showPin(lesson ? null : reference);

  /** @type {(index: number) => boolean} */
  const isShown = (index) => !concealed || index === current || index === lesson?.from;
  /** @type {(line: import("./api.js").Line, figure: "hit" | "p50" | "p95") => import("./chart.js").Series} */
  const series = ({ readings }, figure) => readings.map((reading, at) => (isShown(at) && reading?.[figure]) || null);
  const canMove = state.mode() === "panel" || (lesson !== null && state.get("guess") !== null);
  const across = answer.controls.find((control) => control.id === answer.across);

  for (const card of CARDS) {
    const { id, figure, unit } = card;
    const hasMedian = unit === "s" && others.length === 0;
    showNumbers(card, answer, runs);
    drawChart(find(`${id} .chart`), {
      unit,
      across: across?.label ?? "",
      style: concealed ? "dots" : across?.scale === "names" || points[0].id === "" ? "bars" : "line",
      missLine: concealed ? null : (lesson?.miss_line ?? null),
      columns: points.map((point, at) => ({
        // A narrow column has no room for "each its own".
        label: point.id === "" ? "mixed" : point.label,
        tip: isShown(at) ? `${point.label}: ${line.readings[at]?.words[figure] ?? "…"}` : point.label,
        word: !isShown(at) ? (at === lesson?.to ? "?" : "") : unit === "s" && line.readings[at]?.overloaded ? "overloaded" : "",
        choose: canMove && at !== current ? () => state.change({ [answer.across]: point.id }) : null,
      })),
      current,
      name: hasMedian ? "p95" : line.label,
      main: series(line, figure),
      others: hasMedian
        ? [{ name: "median", series: series(line, "p50") }]
        : others.map((other) => ({ name: other.label, series: series(other, figure) })),
      runs: runs && unit === "s",
      reference: reference && {
        name: reference.name,
        curve: reference.readings.map((reading) => reading?.[figure] ?? null),
        column: reference.column,
        figure: reference.reading[figure],
      },
    });
  }
}

/**
 * @param {Answer} answer
 * @param {boolean} runs
 */
function showOptions(answer, runs) {
  const [across, box] = [find("#across", HTMLSelectElement), find("#runs", HTMLInputElement)];
  find("#chart-options").hidden = state.mode() !== "panel";
  offer(across, answer.controls.filter((control) => control.chartable), answer.across);
  across.onchange = () => state.change({ across: across.value });
  box.checked = runs;
  box.onchange = () => state.change({ runs: box.checked ? "1" : null });
}

/** @param {import("./api.js").Reference | null} pin */
function showPin(pin) {
  find("#pinned").hidden = !pin;
  if (!pin) return;
  say("#pinned-settings", `Pinned: ${pin.settings || "this result. Move a control to compare."}`);
  rebuild(find("#differences"), pin.differences, () =>
    pin.differences.map(({ label, was, change }) => html("div", {}, html("dt", {}, `${label}, from ${was}`), html("dd", {}, change))),
  );
}

/**
 * @param {typeof CARDS[number]} card
 * @param {Answer} answer
 * @param {boolean} runs
 */
function showNumbers({ id, figure, unit, more }, { reading: { words, throttled }, reference, all_workloads: all }, runs) {
  say(`${id} output`, words[figure]);

  const interval = words[`${figure}_interval`];
  const beside = [];
  if (runs && unit === "s") beside.push(html("span", {}, `single runs ${words.single_runs}`));
  else if (interval !== words[figure]) beside.push(html("span", { title: "95% interval" }, interval));
  if (reference) beside.push(html("b", {}, `${reference.name} ${reference.reading.words[figure]}`));
  find(`${id} .beside`).replaceChildren(...beside);

  const rows = Object.entries(more).map(([name, label]) => [label, words[name]]);
  if (throttled && unit === "s") rows.push(["Throttled", words.throttled]);
  if (all) rows.push(["All workloads", all.words[figure]]);
  rebuild(find(`${id} dl`), rows, () => rows.flatMap(([label, text]) => [html("dt", {}, label), html("dd", {}, text)]));
}
