// From the state to the server, and from its answers to the parts of the page.

import { Feed, nextRun, once } from "./api.js";
import { showPanel } from "./controls.js";
import { isConcealed, resume, showLesson, showRecap, showWelcome } from "./course.js";
import { find, say } from "./dom.js";
import { showFigures } from "./figures.js";
import { showAdvice, showFindings } from "./findings.js";
import { showPicture } from "./player.js";
import { dismiss, report } from "./problem.js";
import { showShare } from "./share.js";
import * as state from "./state.js";

/** @typedef {import("./api.js").Answer} Answer */

/** The last state that the server could answer. @type {{search: string, place: string, answer: Answer} | null} */
let working = null;
/** A refused change is being taken back, so its message stays. */
let isUndoing = false;
/** The button of the top bar that was clicked before the first answer. @type {HTMLElement | null} */
let clickedEarly = null;

const run = new Feed(nextRun, () => (run.problem ? refuse(run.problem) : render()));
/** @type {Feed<import("./api.js").Recording>} */
const recording = new Feed(once("recording"), render);
/** @type {Feed<import("./api.js").Advice>} */
const advice = new Feed(once("plan"), render);

function update() {
  if (!isUndoing) dismiss();
  isUndoing = false;
  void run.ask(state.query());
  render();
}

function render() {
  const [answer, mode] = [run.value, state.mode()];
  if (answer) working = { search: location.search, place: state.place(), answer };
  document.body.classList.toggle("stale", !answer);
  const hasLeft = working?.place !== state.place();
  for (const part of ["#lesson-body", "#lesson footer", "#controls", "#pin"]) find(part).inert = hasLeft;

  // The picture and the plan wait for the figures, which then have the processor to themselves.
  const settings = answer && `${state.query("pin", "across", "workload")}&version=${answer.version}`;
  void recording.ask(settings);
  void advice.ask(mode === "panel" && !answer?.progress ? settings : null);
  showPicture(recording, answer?.lesson ?? null);
  showAdvice(advice);
  showShare(answer);
  say("#status", answer ? (answer.progress ?? "") : run.problem ? "" : "Simulating…");

  if (answer) showAnswer(answer);
  else for (const card of ["#hit", "#tail"]) say(`${card} output`, "…");
  // A lesson takes a prediction even while its figures are on their way.
  if (!hasLeft && working?.answer.lesson) showLesson(working.answer, working.answer.lesson, answer !== null);

  if (answer && clickedEarly) {
    const button = clickedEarly;
    clickedEarly = null;
    button.click();
  }
}

/** @param {Answer} answer */
function showAnswer(answer) {
  const mode = state.mode();
  for (const part of ["welcome", "lesson", "recap", "panel"]) find(`#${part}`).hidden = part !== mode;
  find("#page").hidden = find("#actions").hidden = false;
  find("#to-course").ariaCurrent = String(mode !== "panel");
  find("#to-controls").ariaCurrent = String(mode === "panel");
  find("#to-course").onclick = () => resume(answer);
  find("#to-controls").onclick = () => {
    if (state.mode() !== "panel") state.go(answer.lesson?.settings ?? { experiment: answer.experiments[0] });
  };

  say("#headline", answer.question ?? `${answer.experiment}: hit ratio and tail`);
  say("#setup", answer.setup);
  say("#notes", answer.notes.join(" "));
  find("#notes").hidden = answer.notes.length === 0;
  document.title = `${answer.lesson?.title ?? answer.experiment} · prefixsim`;

  showFigures(answer, isConcealed(answer));
  showFindings(answer, isConcealed(answer));
  if (mode === "panel") showPanel(answer);
  if (mode === "welcome") showWelcome(answer);
  if (mode === "recap") showRecap(answer);
}

/**
 * Takes back the change that was refused, so that the address holds a state that works.
 * @param {import("./api.js").Problem} problem
 */
function refuse(problem) {
  const earlier = working?.search === location.search ? undefined : working?.search;
  find("#share", HTMLDialogElement).close();
  report(problem, earlier === undefined);
  render();
  if (earlier === undefined) return;
  isUndoing = true;
  state.undoTo(earlier);
}

for (const button of [find("#to-course"), find("#to-controls")]) {
  button.onclick = () => (clickedEarly = button);
  button.removeAttribute("disabled");
}
state.events.addEventListener("change", update);
update();
