// The two cards: the hit ratio and the tail, each as a number and as a chart.

import { drawChart } from "./chart.js";
import { find, html, offer, rebuild, say } from "./dom.js";
import * as state from "./state.js";

/** @typedef {import("./api.js").Answer} Answer */
/** @typedef {import("./api.js").Cell} Cell */
/** @typedef {import("./api.js").Figure} Figure */
/** @typedef {{name: string, answer: Answer, index: number}} Reference */

/**
 * @type {{id: string, reading: string, unit: "%" | "s", main: (cell: Cell) => Figure,
 *   second?: (cell: Cell) => Figure, more: [string, string][]}[]}
 */
const CARDS = [
  {
    id: "#hit",
    reading: "hit",
    unit: "%",
    main: (cell) => cell.hit_ratio,
    more: [["Requests that miss", "misses"], ["Best possible", "ceiling"], ["Cost per 1,000", "cost"]],
  },
  {
    id: "#tail",
    reading: "p95",
    unit: "s",
    main: (cell) => cell.ttft_s.p95,
    second: (cell) => cell.ttft_s.p50,
    more: [["Median", "p50"], ["Queueing, p95", "wait"], ["Overflow", "overflow"]],
  },
];

/**
 * @param {Answer} answer
 * @param {Answer | null} pinned
 * @param {boolean} concealed Only the points that a lesson has visited are drawn.
 */
export function showFigures(answer, pinned, concealed) {
  const { lesson, current, points } = answer;
  const runs = lesson ? lesson.single_runs && !concealed : state.get("runs") !== null;
  showOptions(answer, runs);
  find("#pinned").hidden = !pinned;
  if (pinned) say("#pinned", `Pinned: ${differences(pinned, answer)}`);

  /** @type {Reference | null} */
  let reference = pinned && { name: "pinned", answer: pinned, index: pinned.current };
  if (lesson && current !== lesson.from) reference = { name: "before", answer, index: lesson.from };
  /** @type {(index: number) => boolean} */
  const isShown = (index) => !concealed || index === current || index === lesson?.from;
  const canMove = state.mode() === "panel" || (lesson !== null && state.get("guess") !== null);

  for (const card of CARDS) {
    showNumbers(card, answer, reference, runs);
    /** @type {(cell: Cell) => boolean} */
    const isOverloaded = (cell) => card.unit === "s" && cell.saturated;
    /** @type {(cell: Cell, figure?: (cell: Cell) => Figure) => Figure | null} */
    const figureOf = (cell, figure = card.main) => (cell.requests === 0 || isOverloaded(cell) ? null : figure(cell));
    /** @type {(figure?: (cell: Cell) => Figure) => (Figure | null)[]} */
    const series = (figure) => answer.result.cells.map((cell, at) => (isShown(at) ? figureOf(cell, figure) : null));
    const across = answer.controls.find((control) => control.id === answer.across);
    drawChart(find(`${card.id} .chart`), {
      unit: card.unit,
      across: across?.label ?? "",
      style: concealed ? "dots" : across?.scale === "names" ? "bars" : "line",
      missLine: concealed ? null : (lesson?.miss_line ?? null),
      columns: points.map(({ id, label }, at) => ({
        label,
        tip: isShown(at) ? `${label}: ${answer.readings[at][card.reading]}` : label,
        word: !isShown(at) ? (at === lesson?.to ? "?" : "") : isOverloaded(answer.result.cells[at]) ? "overloaded" : "",
        choose: canMove ? () => state.change({ [answer.across]: id }) : null,
      })),
      current,
      main: series(),
      second: card.second ? series(card.second) : null,
      runs: runs && card.unit === "s",
      reference: reference && alongside(reference, answer, figureOf),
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
  offer(across, answer.controls.filter((control) => control.chartable && !control.needs), answer.across);
  across.onchange = () => state.change({ across: across.value });
  box.checked = runs;
  box.onchange = () => state.change({ runs: box.checked ? "1" : null });
}

/**
 * @param {typeof CARDS[number]} card
 * @param {Answer} answer
 * @param {Reference | null} reference
 * @param {boolean} runs
 */
function showNumbers({ id, reading, unit, more }, answer, reference, runs) {
  const words = answer.readings[answer.current];
  say(`${id} output`, words[reading]);

  const interval = words[`${reading}_interval`];
  const beside = [];
  if (runs && unit === "s") beside.push(html("span", {}, `single runs ${words.single_runs}`));
  else if (interval.includes("–")) beside.push(html("span", { title: "95% interval" }, interval));
  if (reference) {
    beside.push(html("b", {}, `${reference.name} ${reference.answer.readings[reference.index][reading]}`));
  }
  find(`${id} .beside`).replaceChildren(...beside);

  const isThrottled = unit === "s" && answer.result.cells[answer.current].throttled_share.value > 0;
  const rows = [...more, ...(isThrottled ? [["Throttled", "throttled"]] : [])];
  rebuild(find(`${id} dl`), [rows, words], () =>
    rows.flatMap(([label, name]) => [html("dt", {}, label), html("dd", {}, words[name])]),
  );
}

/**
 * A reference's figures at the places that it has in common with `answer`.
 * @param {Reference} reference
 * @param {Answer} answer
 * @param {(cell: Cell) => Figure | null} figureOf
 * @returns {import("./chart.js").Chart["reference"]}
 */
function alongside({ name, answer: other, index }, answer, figureOf) {
  const places = answer.points.map(({ id }) =>
    other.across === answer.across ? other.points.findIndex((point) => point.id === id) : -1,
  );
  const curve = other === answer ? [] : places.map((at) => (at < 0 ? null : figureOf(other.result.cells[at])));
  return { name, curve, column: places.indexOf(index), figure: figureOf(other.result.cells[index]) };
}

/**
 * How the pinned result's controls stood, where that differs from now.
 * @param {Answer} pinned
 * @param {Answer} answer
 */
function differences(pinned, answer) {
  const moved = pinned.controls.filter(
    ({ id, value }) => answer.controls.find((control) => control.id === id)?.value.id !== value.id,
  );
  const words = moved.map(({ label, value }) => `${label} ${value.label}`);
  if (pinned.experiment !== answer.experiment) words.unshift(pinned.experiment);
  return words.join(" · ") || "this result. Move a control to compare.";
}
