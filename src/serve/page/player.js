// The live picture's clock: play, pause, speed and seek.

import { find, offer, say } from "./dom.js";
import { momentAt } from "./moment.js";
import { Pen } from "./pen.js";
import { drawPicture } from "./picture.js";
import { layOut } from "./stage.js";
import * as state from "./state.js";

const SPEEDS = [1, 3, 10, 30, 100, 300];
const USUAL_SPEED = 10;
/** How long a request is seen travelling, in real seconds. */
const FLIGHT = 0.8;

const canvas = find("#picture", HTMLCanvasElement);
const holder = find("#stage");
const slider = find("#time", HTMLInputElement);
const menu = find("#speed", HTMLSelectElement);

/** @type {import("./api.js").Film | null} */
let film = null;
/** @type {{pen: Pen, stage: import("./stage.js").Stage} | null} */
let set = null;
let [elapsed, speed] = [0, USUAL_SPEED];
/** The next animation frame's number; 0 while paused. */
let frame = 0;

/**
 * Keeps the time, since settings share their traffic: the same requests can be watched again.
 * @param {import("./api.js").Film} next
 */
export function load(next) {
  film = next;
  slider.max = String(Math.floor(next.end_s - next.start_s));
  arrange();
}

/** @param {number | null | undefined} wanted */
export function setSpeed(wanted) {
  speed = SPEEDS.find((known) => known === wanted) ?? USUAL_SPEED;
  offer(menu, SPEEDS.map((known) => ({ id: String(known), label: `${known}×` })), String(speed));
}

function arrange() {
  if (!film || holder.clientWidth === 0) return;
  const pen = new Pen(canvas, holder);
  set = { pen, stage: layOut(film, pen) };
  draw();
}

function draw() {
  if (!film || !set) return;
  if (elapsed > film.end_s - film.start_s) elapsed = 0;
  const moment = momentAt(film, film.start_s + elapsed, FLIGHT * speed);
  drawPicture(set.pen, set.stage, film, moment);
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
    elapsed += Math.min((now - before) / 1000, 0.25) * speed;
    before = now;
    draw();
    frame = requestAnimationFrame(tick);
  };
  cancelAnimationFrame(frame);
  frame = playing ? requestAnimationFrame(tick) : 0;
  say("#play", playing ? "Pause" : "Play");
}

find("#play").onclick = () => play(frame === 0);
menu.onchange = () => state.change({ speed: menu.value });
slider.oninput = () => {
  elapsed = slider.valueAsNumber;
  draw();
};
new ResizeObserver(arrange).observe(holder);
play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
