// A chart with a column for each value of a control. Places are percentages, so it fits any size.

import { html, svg } from "./dom.js";

/**
 * @typedef {import("./api.js").Figure} Figure
 * @typedef {(Figure | null)[]} Series
 * @typedef {{label: string, tip: string, word: string, choose: (() => void) | null}} Column
 * @typedef {{unit: "%" | "s", across: string, style: "line" | "bars" | "dots", columns: Column[],
 *   current: number, name: string, main: Series, others: {name: string, series: Series}[], runs: boolean,
 *   missLine: number | null,
 *   reference: {name: string, curve: Series, column: number | null, figure: Figure | null} | null}} Chart
 * @typedef {{x: (column: number) => number, y: (value: number) => number}} Scale
 */

const MOST_LABELS = 12;

/**
 * @param {HTMLElement} element
 * @param {Chart} chart
 */
export function drawChart(element, chart) {
  const { unit, columns, main, others, reference, missLine } = chart;
  const joined = chart.style === "line";
  const ticks = unit === "%" ? [0, 0.25, 0.5, 0.75, 1] : ticksUpTo(highest(chart));
  /** @type {Scale} */
  const scale = {
    x: (column) => ((column + 0.5) / columns.length) * 100,
    y: (value) => 100 - Math.min(Math.max(value / ticks[ticks.length - 1], 0), 1) * 100,
  };
  const plot = svg("svg");
  for (const tick of ticks) {
    const text = unit === "%" ? `${tick * 100}%` : `${Number(tick.toPrecision(6))} s`;
    plot.append(level(scale.y(tick), "grid"), svg("text", { class: "tick", y: `${scale.y(tick)}%` }, text));
  }
  others.forEach(({ series }, index) => {
    plot.append(svg("g", { class: `other other-${index}` }, ...curve(series, scale, joined), ...dots(series, scale)));
  });
  plot.append(drawMain(chart, scale));
  if (reference) plot.append(drawReference(reference, scale, joined));
  if (missLine !== null) {
    const x = `${scale.x(missLine - 0.5)}%`;
    const label = svg("text", { x, y: "93%", dx: "0.4em" }, "over 5% of requests miss →");
    plot.append(svg("g", { class: "mark" }, svg("line", { x1: x, x2: x, y2: "100%" }), label));
  }
  columns.forEach(({ word }, column) => {
    const x = `${scale.x(column)}%`;
    if (word === "?") plot.append(svg("text", { class: "word unknown", x, y: "58%" }, word));
    else if (word) plot.append(svg("text", { class: "word overloaded", x, y: "8%" }, "▲"));
  });

  // Columns outlive a redraw, so that a click is not lost to an answer that arrives in the middle of it.
  const row = element.querySelector(".columns") ?? element.appendChild(html("div", { class: "columns" }));
  while (row.nextSibling) row.nextSibling.remove();
  drawColumns(row, chart);
  element.classList.toggle("wordy", columns.some(({ label }) => label.length > 12));
  element.append(plot);
  element.nextElementSibling?.replaceChildren(...legend(chart));
  const shown = columns.filter((_, column) => main[column]);
  element.ariaLabel = `By ${chart.across}. ${shown.map((column) => column.tip).join("; ")}`;
}

/** @param {Chart} chart */
function highest({ main, others, runs, reference }) {
  const figures = [...main, ...others.flatMap(({ series }) => series), ...(reference?.curve ?? []), reference?.figure];
  const ends = main.flatMap((figure) => [figure?.high, runs ? figure?.trial_high : 0]);
  return Math.max(0, ...[...figures.map((figure) => figure?.value), ...ends].map((value) => value ?? 0));
}

/** An interval with a lower end and no upper one. @type {(figure: Figure | null) => boolean} */
const isOpen = (figure) => figure !== null && figure.low !== null && figure.high === null;

/**
 * Round steps from zero.
 * @param {number} value
 */
function ticksUpTo(value) {
  const top = value > 0 ? value * 1.05 : 1;
  const power = 10 ** Math.floor(Math.log10(top / 5));
  const step = power * ([1, 2, 5].find((factor) => factor * power * 5 >= top) ?? 10);
  return Array.from({ length: Math.ceil(top / step) + 1 }, (_, index) => index * step);
}

/**
 * @param {Chart} chart
 * @param {Scale} scale
 */
function drawMain({ main, style, current, runs }, scale) {
  const group = svg("g", { class: "main" });
  main.forEach((figure, column) => {
    if (!figure) return;
    /** @type {(kind: string, ...ends: (number | null | undefined)[]) => void} */
    const span = (kind, ...ends) => {
      const [x, [y1, y2]] = [`${scale.x(column)}%`, ends.map((end) => `${scale.y(end ?? figure.value)}%`)];
      group.append(svg("line", { class: kind, x1: x, x2: x, y1, y2 }));
    };
    if (runs) span("runs", figure.trial_low, figure.trial_high);
    else if (style === "bars") span("pillar", 0, figure.value);
    if (style !== "line") span("whisker", figure.low, isOpen(figure) ? Infinity : figure.high);
    if (isOpen(figure)) group.append(svg("text", { class: "word open", x: `${scale.x(column)}%`, dy: "0.3em" }, "↑"));
  });
  group.append(...curve(main, scale, style === "line", !runs), ...dots(main, scale, current));
  return group;
}

/**
 * @param {NonNullable<Chart["reference"]>} reference
 * @param {Scale} scale
 * @param {boolean} joined
 */
function drawReference({ curve: series, column, figure }, scale, joined) {
  const hasCurve = joined && series.filter(Boolean).length > 1;
  const group = svg("g", { class: "reference" }, ...curve(series, scale, hasCurve));
  if (figure && (!hasCurve || column === null)) group.append(level(scale.y(figure.value), ""));
  if (figure && column !== null) group.append(svg("circle", { cx: `${scale.x(column)}%`, cy: `${scale.y(figure.value)}%` }));
  return group;
}

/** @type {(y: number, kind: string) => SVGElement} */
const level = (y, kind) => svg("line", { class: kind, x2: "100%", y1: `${y}%`, y2: `${y}%` });

/** @type {(series: Series, scale: Scale, current?: number) => SVGElement[]} */
const dots = (series, { x, y }, current) =>
  series.flatMap((figure, at) =>
    figure ? svg("circle", { class: at === current ? "current" : "", cx: `${x(at)}%`, cy: `${y(figure.value)}%` }) : [],
  );

/**
 * A line through the figures, in a band for their intervals if `banded`.
 * @param {Series} series
 * @param {Scale} scale
 * @param {boolean} joined
 */
function curve(series, { x, y }, joined, banded = false) {
  if (!joined) return [];
  /** @type {(end: "value" | "low" | "high") => string[]} */
  const edge = (end) =>
    series.flatMap((figure, at) => (figure ? `${x(at)},${y(figure[end] ?? (isOpen(figure) ? Infinity : figure.value))}` : []));
  const band = svg("polygon", { points: banded ? [...edge("low"), ...edge("high").reverse()].join(" ") : "" });
  const line = svg("polyline", { points: edge("value").join(" ") });
  return [svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none" }, band, line)];
}

/**
 * @param {Element} row
 * @param {Chart} chart
 */
function drawColumns(row, { columns, current }) {
  if (row.children.length !== columns.length) row.replaceChildren(...columns.map(() => html("div", {}, html("span"))));
  const every = Math.ceil(columns.length / MOST_LABELS);
  row.querySelectorAll("div").forEach((element, at) => {
    const { label, tip, choose } = columns[at];
    element.className = `${at === current ? "current" : ""} ${choose ? "open" : ""}`;
    element.title = tip;
    element.onclick = choose;
    element.children[0].textContent = (at - current) % every ? "" : label.replace(/^(\d+),000$/, "$1k");
  });
}

/** @param {Chart} chart */
function legend({ across, name, main, others, runs, reference, columns }) {
  const entries = [
    ...(others.length ? [["main", name]] : []),
    ...others.map((other, index) => [`other other-${index}`, other.name]),
    ...(runs ? [["runs", "9 runs in 10"]] : []),
    ...(reference ? [["reference", reference.name]] : []),
  ];
  const parts = [html("b", {}, across), ...entries.map(([kind, text]) => html("span", { class: kind }, text))];
  if (columns.some((column) => column.word === "overloaded")) parts.push(html("i", {}, "▲ overloaded"));
  if (main.some(isOpen)) parts.push(html("i", {}, "↑ no upper end"));
  return parts;
}
