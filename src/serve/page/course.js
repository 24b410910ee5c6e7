// The welcome, the lessons and the recap. A lesson goes: predict, move the control, read why.

import { showControls } from "./controls.js";
import { button, find, list, rebuild, say } from "./dom.js";
import * as state from "./state.js";

/** @typedef {import("./api.js").Answer} Answer */

const STORE = "prefixsim-course";

/** The step that was last on show, and the address of each step as it was left. @type {{at?: string, steps: Record<string, string>}} */
let progress = withStorage(() => JSON.parse(localStorage.getItem(STORE) ?? "null")) ?? { steps: {} };
/** The step on show, and how far it has got. */
let last = { id: "", phase: "" };

/** @type {(id: string) => boolean} */
const isDone = (id) => new URLSearchParams(progress.steps[id]).has("shown");
/** @type {(id: string) => void} */
const visit = (id) => state.go(progress.steps[id] ?? { step: id });

/** @param {string} id */
function remember(id) {
  progress.at = id;
  if (state.get("shown") !== null || !isDone(id)) progress.steps[id] = location.search;
  withStorage(() => localStorage.setItem(STORE, JSON.stringify(progress)));
}

/**
 * A browser that blocks cookies refuses storage too. Progress then lasts until the page is closed.
 * @template T
 * @param {() => T} use
 */
function withStorage(use) {
  try {
    return use();
  } catch {
    return null;
  }
}

/** @param {Answer} answer */
export function resume({ course }) {
  visit(progress.at ?? course[0].id);
}

/** @param {Answer} answer */
export function showWelcome(answer) {
  const { words } = answer.reading;
  say("#welcome-hit", words.hit);
  say("#welcome-tail", words.p95);
  say("#start-course", progress.at ? "Continue the course" : "Take the ten-minute course");
  find("#start-course").onclick = () => resume(answer);
  find("#skip-course").onclick = () => state.go({ experiment: answer.experiment });
  last = { id: "welcome", phase: "" };
}

/**
 * Whether the rest of the charts would give a lesson's answer away.
 * @param {Answer} answer
 */
export function isConcealed({ lesson }) {
  return lesson !== null && state.get("shown") === null;
}

/**
 * @param {Answer} answer
 * @param {import("./api.js").Lesson} lesson
 * @param {boolean} isCurrent The answer is for the control as it now stands.
 */
export function showLesson(answer, lesson, isCurrent) {
  const guess = state.get("guess");
  if (isCurrent && guess !== null && answer.current === lesson.to && isConcealed(answer)) return state.amend({ shown: "1" });
  const phase = !isConcealed(answer) ? "read" : guess === null ? "predict" : "move";

  remember(lesson.id);
  showSteps("#steps", answer, lesson.id);
  showFooter(answer, lesson, phase === "read");
  say("#lesson-title", lesson.title);
  say("#story", lesson.story);
  say("#question", lesson.question);
  const isJudged = phase === "read" && lesson.outcome !== null;
  const choices = find("#choices");
  rebuild(choices, lesson.id, () =>
    lesson.choices.map((text, index) => button(text, () => state.amend({ guess: String(index) }))),
  );
  choices.querySelectorAll("button").forEach((choice, index) => {
    choice.ariaPressed = String(guess === String(index));
    choice.disabled = phase === "read";
    choice.classList.toggle("right", isJudged && index === lesson.outcome);
  });

  const target = answer.points[lesson.to];
  if (isCurrent) showControls(find("#lesson-control"), answer.controls.filter((control) => control.id === answer.across));
  say("#move", `Move it to ${target.label} and see`);
  find("#move").onclick = () => state.change({ [answer.across]: target.id });
  find("#try").hidden = phase === "predict";
  find("#explanation").hidden = phase !== "read";
  say("#verdict", !isJudged ? "" : guess === String(lesson.outcome) ? "You were right." : "Not this time.");
  say("#facts", lesson.facts);
  say("#because", (isJudged && lesson.because) || "");

  // Keyboard focus follows the lesson, and never stays on what is about to vanish.
  if (phase === "read" && document.activeElement === find("#move")) find("#next-step").focus();
  find("#move").hidden = phase !== "move";
  if (last.id && last.id !== lesson.id) find("#lesson-title").focus();
  if (last.id !== lesson.id || last.phase !== phase) {
    find("#lesson .scroll").scrollTop = phase === "predict" ? 0 : find("#lesson .scroll").scrollHeight;
  }
  last = { id: lesson.id, phase };
}

/**
 * @param {Answer} answer
 * @param {import("./api.js").Lesson} lesson
 * @param {boolean} isRead
 */
function showFooter({ course }, lesson, isRead) {
  const next = course.at(course.findIndex((step) => step.id === lesson.id) + 1);
  say("#next-step", !isRead ? "Skip" : next ? "Next step" : "Recap");
  find("#next-step").classList.toggle("primary", isRead);
  find("#next-step").onclick = single(() => visit(next?.id ?? "recap"));
  find("#leave-lesson").onclick = () => state.go(lesson.settings);
}

/**
 * Ignores the second click of a double click, which would land on the next step's button.
 * @type {(action: () => void) => (event: MouseEvent) => void}
 */
const single = (action) => (event) => void (event.detail < 2 && action());

/** @param {Answer} answer */
export function showRecap(answer) {
  remember("recap");
  showSteps("#recap-steps", answer, "recap");
  list("#recap-list", answer.course.map((step) => step.recap));
  find("#finish-course").onclick = single(() => state.go({ experiment: answer.experiments[0] }));
  find("#restart-course").onclick = () => {
    progress = { steps: {} };
    resume(answer);
  };
  if (last.id && last.id !== "recap") find("#recap-title").focus();
  last = { id: "recap", phase: "" };
}

/**
 * @param {string} selector
 * @param {Answer} answer
 * @param {string} at
 */
function showSteps(selector, { course }, at) {
  rebuild(find(selector), [at, course.map(({ id }) => isDone(id))], () =>
    course.map(({ id, title }, index) =>
      button(String(index + 1), () => visit(id), {
        title,
        class: isDone(id) ? "done" : "",
        "aria-label": `Step ${index + 1}: ${title}${isDone(id) ? ", done" : ""}`,
        "aria-current": String(id === at),
      }),
    ),
  );
}
