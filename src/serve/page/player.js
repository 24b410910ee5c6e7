// The live picture: which kind it is, and its clock.

import { find, offer, say, tabulate } from "./dom.js";
import { layOut } from "./layout.js";
import { drawMachines } from "./machines.js";
import { momentAt } from "./moment.js";
import { Pen } from "./pen.js";
import * as state from "./state.js";
import { drawTimeline, longestConversation, rowsOfKeys, rowsOfMachines } from "./timeline.js";

/** @typedef {import("./api.js").Recording} Recording */

const SPEEDS = [1, 3, 10, 30, 100, 300];
const USUAL_SPEED = 10;
/** How long a request is seen travelling, in real seconds. */
const FLIGHT = 0.8;
/** Past this many keys, each machine holds some key's copy, and only a row for each key shows them expire. */
const MOST_KEYS_ON_MACHINES = 64;
const KINDS = [
  { id: "machines", label: "Machines", caption: "Each dot is a request. Its key and prompt pick its machine." },
  { id: "keys", label: "Keys", caption: "A request hits only if it comes while its key's copy, the blue bar, still lasts." },
  { id: "conversation", label: "One conversation", caption: "The longest conversation. A turn reuses only what its machine holds." },
];

const canvas = find("#picture", HTMLCanvasElement);
const frame = find("#frame");
const slider = find("#time", HTMLInputElement);
const speeds = find("#speed", HTMLSelectElement);
const kinds = find("#picture-kind", HTMLSelectElement);

/** @type {Recording | null} */
let recording = null;
/** What is played, and how a moment of it is drawn. @type {{played: Recording, draw: (moment: import("./moment.js").Moment) => void} | null} */
let picture = null;
let [kind, elapsed, speed] = [KINDS[0], 0, USUAL_SPEED];
/** The next animation frame's number; 0 while paused. */
let animation = 0;

/**
 * Keeps the time, since settings share their traffic: the same requests can be watched again.
 * @param {import("./api.js").Feed<Recording>} feed
 * @param {import("./api.js").Lesson | null} lesson
 */
export function showPicture({ value, problem }, lesson) {
  const hasManyKeys = value && value.prompts.length > MOST_KEYS_ON_MACHINES && value.keys.every(Boolean);
  const wanted = state.get("picture") ?? lesson?.picture ?? (hasManyKeys ? "keys" : "machines");
  const next = (value && KINDS.find(({ id }) => id === wanted)) ?? kind;
  speed = SPEEDS.find((known) => known === (Number(state.get("speed")) || lesson?.speed)) ?? USUAL_SPEED;
  offer(speeds, SPEEDS.map((known) => ({ id: String(known), label: `${known}×` })), String(speed));
  offer(kinds, KINDS, next.id);
  say("#caption", value ? `${next.caption} ${value.storage}` : problem ? `No picture: ${problem.error}.` : "");

  const observed = state.get("shown") === null ? null : lesson?.observed;
  find("#observed").hidden = !observed;
  if (observed) tabulate("#observed-table", observed.rows, 0);
  say("#observed-source", observed?.source ?? "");

  if (value === recording && next === kind) return;
  [recording, kind] = [value, next];
  arrange();
}

function arrange() {
  const pen = new Pen(canvas, frame);
  picture = null;
  if (recording && pen.width > 0) {
    const isConversation = kind.id === "conversation";
    const played = isConversation ? longestConversation(recording) : recording;
    slider.max = String(Math.floor(played.end_s - played.start_s));
    if (kind.id === "machines") {
      const layout = layOut(played, pen);
      picture = { played, draw: (moment) => drawMachines(pen, layout, played, moment) };
    } else {
      const rows = isConversation ? rowsOfMachines(played) : rowsOfKeys(played);
      picture = { played, draw: ({ now }) => drawTimeline(pen, played, rows, now, isConversation) };
    }
  }
  draw();
}

function draw() {
  if (!picture) return ["hits", "misses", "overflows"].forEach((name) => say(`#count-${name}`, ""));
  const { played } = picture;
  if (elapsed > played.end_s - played.start_s) elapsed = 0;
  const moment = momentAt(played, played.start_s + elapsed, FLIGHT * speed);
  picture.draw(moment);
  for (const [name, count] of Object.entries(moment.counts)) say(`#count-${name}`, String(count));
  slider.valueAsNumber = elapsed;
  slider.ariaValueText = `${Math.floor(elapsed / 60)}:${String(Math.floor(elapsed % 60)).padStart(2, "0")}`;
  say("#clock", slider.ariaValueText);
}

/** @param {boolean} playing */
function play(playing) {
  let before = performance.now();
  const tick = () => {
    const now = performance.now();
    // A hidden tab gets no frames, and should not leap ahead when it returns.
    if (picture) elapsed += Math.min((now - before) / 1000, 0.25) * speed;
    before = now;
    draw();
    animation = requestAnimationFrame(tick);
  };
  cancelAnimationFrame(animation);
  animation = playing ? requestAnimationFrame(tick) : 0;
  say("#play", playing ? "Pause" : "Play");
}

find("#play").onclick = () => play(animation === 0);
speeds.onchange = () => state.amend({ speed: speeds.value });
kinds.onchange = () => state.amend({ picture: kinds.value });
slider.oninput = () => {
  elapsed = slider.valueAsNumber;
  draw();
};
new ResizeObserver(arrange).observe(frame);
matchMedia("(prefers-color-scheme: dark)").onchange = arrange;
play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
