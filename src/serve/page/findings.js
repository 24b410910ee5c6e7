// Below the fold: the report's sentences and caveats, the plan's choice, the figures as a table, and charts.

import { button, find, html, list, rebuild, say, tabulate } from "./dom.js";
import { saveChart } from "./share.js";
import * as state from "./state.js";

const COLUMNS = { hit: "Hit ratio", p50: "TTFT p50", p95: "TTFT p95", overflow: "Overflow", cost: "Cost per 1,000" };

/**
 * @param {import("./api.js").Answer} answer
 * @param {boolean} concealed
 */
export function showFindings({ sentences, caveats, assumptions, charts, controls, across, points, lines, current }, concealed) {
  find("#findings").hidden = find("#to-caveats").hidden = concealed;
  list("#sentences", sentences);
  list("#caveats", caveats);
  say("#to-caveats", `${caveats.length} ${caveats.length === 1 ? "caveat" : "caveats"}`);

  const title = controls.find((control) => control.id === across)?.label ?? "";
  const rows = lines.flatMap((line) =>
    line.readings.map((reading, at) => [
      [points[at].label, line.label].filter(Boolean).join(", "),
      ...Object.keys(COLUMNS).map((name) => reading?.words[name] ?? "…"),
    ]),
  );
  tabulate("#table", [[title, ...Object.values(COLUMNS)], ...rows], current);
  tabulate("#assumptions", assumptions);

  /** @type {(name: string, format: string) => Node} */
  const saver = (name, format) => {
    const element = button(format.toUpperCase(), () => saveChart(element, `${name}.${format}`));
    return element;
  };
  rebuild(find("#charts"), charts, () =>
    charts.map(({ id, label }) => html("li", {}, html("span", {}, label), saver(id, "png"), saver(id, "svg"))),
  );
}

/** @param {import("./api.js").Feed<import("./api.js").Advice>} feed */
export function showAdvice({ value, problem }) {
  find("#advice").hidden = state.mode() !== "panel";
  say("#advice-verdict", value?.verdict ?? (problem ? `It cannot plan for this: ${problem.error}.` : "Planning…"));
  list("#advice-caveats", value?.caveats ?? []);
  find("#advice-command").hidden = !value;
  find("#advice-command").textContent = value?.command ?? "";
  find("#follow-advice").hidden = !value?.settings;
  find("#follow-advice").onclick = () => state.change(value?.settings ?? {});
}

// A plain link would put its target into the address, which holds only the state.
find("#to-caveats").onclick = (event) => {
  event.preventDefault();
  find("#caveats").scrollIntoView();
};
