// The welcome and the course: predict, move the control, read why.

import { showControls } from "./controls.js";
import { button, find, rebuild, say } from "./dom.js";
import * as state from "./state.js";

/** @typedef {import("./api.js").Answer} Answer */

/** The lesson on show, and how far it has got. */
let last = { id: "", stage: "" };

/** @param {Answer} answer */
export function showWelcome({ readings, current, course, experiment }) {
  say("#welcome-hit", readings[current].hit);
  say("#welcome-tail", readings[current].p95);
  find("#start-course").onclick = () => state.go({ step: course[0].id });
  find("#skip-course").onclick = () => state.go({ experiment });
  last = { id: "welcome", stage: "" };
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
 */
export function showLesson(answer, lesson) {
  const guess = state.get("guess");
  if (guess !== null && answer.current === lesson.to && isConcealed(answer)) return state.change({ shown: "1" });
  const stage = !isConcealed(answer) ? "read" : guess === null ? "predict" : "move";

  showSteps(answer, lesson, stage === "read");
  say("#lesson-title", lesson.title);
  say("#story", lesson.story);
  say("#question", lesson.question);
  // One trial is too few to judge a prediction by.
  const isJudged = stage === "read" && answer.trials > 1 && lesson.outcome !== null;
  const choices = find("#choices");
  rebuild(choices, lesson.id, () =>
    lesson.choices.map((text, index) => button(text, () => state.change({ guess: String(index) }))),
  );
  choices.querySelectorAll("button").forEach((choice, index) => {
    choice.ariaPressed = String(guess === String(index));
    choice.disabled = stage === "read";
    choice.classList.toggle("right", isJudged && index === lesson.outcome);
  });

  const target = answer.points[lesson.to];
  showControls(find("#lesson-control"), answer.controls.filter((control) => control.id === answer.across));
  say("#move", `Move it to ${target.label} and see`);
  find("#move").onclick = () => state.change({ [answer.across]: target.id });
  find("#try").hidden = stage === "predict";
  find("#explanation").hidden = stage !== "read";
  say("#verdict", !isJudged ? "" : guess === String(lesson.outcome) ? "You were right." : "Not this time.");
  say("#facts", lesson.facts);
  say("#because", (isJudged && lesson.because) || "");

  // Keyboard focus follows the lesson, and never stays on what is about to vanish.
  if (stage === "read" && document.activeElement === find("#move")) find("#next-step").focus();
  find("#move").hidden = stage !== "move";
  if (last.id && last.id !== lesson.id) find("#lesson-title").focus();
  if (last.id !== lesson.id || last.stage !== stage) {
    find("#lesson .scroll").scrollTop = stage === "predict" ? 0 : find("#lesson .scroll").scrollHeight;
  }
  last = { id: lesson.id, stage };
}

/**
 * @param {Answer} answer
 * @param {import("./api.js").Lesson} lesson
 * @param {boolean} isDone
 */
function showSteps({ course, experiments }, lesson, isDone) {
  const at = course.findIndex((step) => step.id === lesson.id);
  rebuild(find("#steps"), at, () =>
    course.map(({ id, label }, index) =>
      button(String(index + 1), () => state.go({ step: id }), {
        title: label,
        "aria-label": `Step ${index + 1}: ${label}`,
        "aria-current": String(index === at),
      }),
    ),
  );
  const next = course.at(at + 1);
  say("#next-step", !next ? "Finish" : isDone ? "Next step" : "Skip");
  find("#next-step").classList.toggle("primary", isDone);
  find("#next-step").onclick = () => state.go(next ? { step: next.id } : { experiment: experiments[0] });
  find("#leave-lesson").onclick = () => state.go(Object.fromEntries(lesson.settings));
}
