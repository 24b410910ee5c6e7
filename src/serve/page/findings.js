// Below the fold: the report's sentences, the figures as a table, and the report's charts.

import { chartAddress } from "./api.js";
import { find, html, prose, rebuild } from "./dom.js";
import * as state from "./state.js";

const COLUMNS = Object.entries({
  hit: "Hit ratio",
  p50: "TTFT p50",
  p95: "TTFT p95",
  overflow: "Overflow",
  cost: "Cost per 1,000",
});

/**
 * @param {import("./api.js").Answer} answer
 * @param {boolean} concealed
 */
export function showFindings(answer, concealed) {
  const { sentences, caveats, assumptions, charts, controls, across, points, readings, current } = answer;
  find("#findings").hidden = concealed;
  for (const [id, texts] of Object.entries({ sentences, caveats })) {
    rebuild(find(`#${id}`), texts, () => texts.map((text) => html("li", {}, ...prose(text))));
  }

  const titles = [controls.find((control) => control.id === across)?.label ?? "", ...COLUMNS.map(([, title]) => title)];
  /** @type {(point: import("./api.js").Stop, at: number) => Node} */
  const row = ({ label }, at) => {
    const cells = COLUMNS.map(([name]) => html("td", { title: readings[at][`${name}_interval`] }, readings[at][name]));
    return html("tr", { class: at === current ? "current" : "" }, html("th", { scope: "row" }, label), ...cells);
  };
  rebuild(find("#table"), [titles, points, readings, current], () => [
    html("thead", {}, html("tr", {}, ...titles.map((title) => html("th", {}, title)))),
    html("tbody", {}, ...points.map(row)),
  ]);

  const [head, ...rows] = assumptions;
  rebuild(find("#assumptions"), assumptions, () => [
    html("thead", {}, html("tr", {}, ...head.map((title) => html("th", {}, title)))),
    html("tbody", {}, ...rows.map((texts) => html("tr", {}, ...texts.map((text) => html("td", {}, text))))),
  ]);

  /** @type {(file: string, text: string) => Node} */
  const link = (file, text) => html("a", { href: chartAddress(state.query(), file), download: file }, text);
  rebuild(find("#charts"), [charts, state.query()], () =>
    charts.map(({ id, label }) => html("li", {}, html("span", {}, label), link(`${id}.png`, "PNG"), link(`${id}.svg`, "SVG"))),
  );
}
