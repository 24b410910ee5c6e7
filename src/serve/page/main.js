// From the state to the server, and from its answers to the parts of the page.

import { Feed, nextFilm, nextRun } from "./api.js";
import { showPanel } from "./controls.js";
import { find, html, prose, say } from "./dom.js";
import { showFigures } from "./figures.js";
import { showFindings } from "./findings.js";
import { isConcealed, showLesson, showWelcome } from "./guide.js";
import { load, setSpeed } from "./player.js";
import { showShare } from "./share.js";
import * as state from "./state.js";

/** The last state that the server could answer. @type {string | null} */
let working = null;

const run = new Feed(nextRun, render, refuse);
const pin = new Feed(nextRun, render, (problem) => {
  state.change({ pin: null });
  report({ ...problem, error: `The pinned result: ${problem.error}` });
});
// A query that has no film has no result either, and that is reported once.
const film = new Feed(nextFilm, () => film.value && load(film.value), () => {});

function update() {
  find("#problem").hidden = true;
  void run.ask(state.query());
  void film.ask(state.query());
  void pin.ask(state.get("pin"));
  render();
}

function render() {
  const answer = run.value;
  document.body.classList.toggle("stale", !answer);
  if (!answer) return;
  const mode = state.mode();
  working = location.search;
  for (const part of ["welcome", "lesson", "panel"]) find(`#${part}`).hidden = part !== mode;
  find("#page").hidden = find("#actions").hidden = false;
  find("#to-course").ariaCurrent = String(mode !== "panel");
  find("#to-controls").ariaCurrent = String(mode === "panel");
  find("#to-course").onclick = () => state.go({ step: answer.lesson?.id ?? answer.course[0].id });
  find("#to-controls").onclick = () => {
    if (mode !== "panel") state.go(Object.fromEntries(answer.lesson?.settings ?? [["experiment", answer.experiment]]));
  };

  const { tight, retention, retention_is_best_case } = answer.result.cells[answer.current].setup;
  const warnings = [tight && "The fleet is a hypothesis.", retention_is_best_case && `${retention} is a best case.`];
  say("#headline", answer.question ?? `${answer.experiment}: hit ratio and tail`);
  say("#setup", [`${answer.setup}.`, ...warnings.filter(Boolean)].join(" "));
  say("#status", answer.trials < answer.all_trials ? `Refining: ${answer.trials} of ${answer.all_trials} trials…` : "");
  say("#notes", answer.notes.join(" "));
  find("#notes").hidden = answer.notes.length === 0;
  document.title = `${answer.lesson?.title ?? answer.experiment} · prefixsim`;

  const concealed = isConcealed(answer);
  showFigures(answer, pin.value, concealed);
  showFindings(answer, concealed);
  showShare(answer);
  setSpeed(Number(state.get("speed")) || answer.lesson?.speed);
  if (answer.lesson) showLesson(answer, answer.lesson);
  else if (mode === "panel") showPanel(answer);
  else showWelcome(answer);
}

/**
 * Takes back the change that was refused, so that the address always holds a state that works.
 * @param {import("./api.js").Problem} problem
 */
function refuse(problem) {
  if (working !== null && working !== location.search) state.restore(working);
  report(problem);
}

/** @param {import("./api.js").Problem} problem */
function report({ error, help }) {
  /** @type {(text: string) => (Node | string)[]} */
  const sentence = (text) => prose(text.charAt(0).toUpperCase() + text.slice(1));
  find("#problem-text").replaceChildren(html("b", {}, ...sentence(error)), html("small", {}, ...sentence(help ?? "")));
  find("#start-over").hidden = working !== null;
  find("#dismiss").hidden = working === null;
  find("#problem").hidden = false;
}

find("#dismiss").onclick = () => (find("#problem").hidden = true);
state.events.addEventListener("change", update);
update();
