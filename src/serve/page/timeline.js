// The pictures that run along the clock: a row for each key, or for each machine that serves one conversation.

import { drawRequest, duration, lifeLeft } from "./marks.js";
import { groups } from "./moment.js";

/**
 * @typedef {import("./api.js").Recording} Recording
 * @typedef {import("./api.js").Served} Served
 * @typedef {import("./pen.js").Pen} Pen
 * @typedef {{label: string, requests: Served[]}} Row
 */

const MOST_ROWS = 12;

/**
 * The first keys and prompts by number. The busiest would look warmer than the rest.
 * @param {Recording} recording
 * @returns {Row[]}
 */
export function rowsOfKeys({ prompts, requests }) {
  return prompts.slice(0, MOST_ROWS).map((label, at) => ({ label, requests: requests.filter(({ prompt }) => prompt === at) }));
}

/**
 * The recording's longest conversation alone.
 * @param {Recording} recording
 * @returns {Recording}
 */
export function longestConversation(recording) {
  const recorded = recording.requests.filter(({ arrives }) => arrives >= recording.start_s);
  const requests = groups(recorded, ({ conversation }) => conversation).at(0) ?? [];
  const [first, final] = [requests.at(0)?.arrives ?? 0, requests.at(-1)?.ends ?? 0];
  return { ...recording, requests, start_s: first - 1, end_s: final + 1 };
}

/**
 * @param {Recording} recording
 * @returns {Row[]}
 */
export function rowsOfMachines({ machines, requests }) {
  const used = [...new Set(requests.map(({ machine }) => machine))];
  return used.map((at) => ({ label: `#${machines[at]}`, requests: requests.filter(({ machine }) => machine === at) }));
}

/**
 * @param {Pen} pen
 * @param {Recording} recording
 * @param {Row[]} all
 * @param {number} now
 * @param {boolean} isConversation Its requests are joined in order, and every row is needed.
 */
export function drawTimeline(pen, { start_s: start, end_s: end, requests }, all, now, isConversation) {
  const { rem } = pen;
  const widest = Math.max(...all.map(({ label }) => pen.widthOf(label)));
  const left = Math.min(Math.max(widest + 0.8 * rem, 5.5 * rem), 0.4 * pen.width);
  const right = pen.width - (pen.isNarrow ? 7 : 9) * rem;
  const [top, room] = [1.5 * rem, pen.height - 2.8 * rem];
  const rows = isConversation ? all : all.slice(0, Math.floor(room / (1.25 * rem)));
  const pitch = Math.min(room / rows.length, 3.2 * rem);
  /** @type {(time: number) => number} */
  const x = (time) => left + (right - left) * Math.min(Math.max((time - start) / (end - start), 0), 1);
  /** @type {(row: number) => number} */
  const y = (row) => top + (row + 0.5) * pitch;
  /** @type {(row: number, from: number, to: number) => import("./pen.js").Box} */
  const bar = (row, from, to) => ({ x: x(from), y: y(row) - 0.36 * pitch, w: x(to) - x(from), h: 0.72 * pitch });

  pen.clear();
  pen.text(isConversation ? "Machine" : "Key", { x: 0, y: 0.6 * rem }, { bold: true });
  pen.text(pen.isNarrow ? "Requests" : "Requests, and how long the copy lasts", { x: left, y: 0.6 * rem }, { bold: true });
  pen.text("Its copy now", { x: right + 0.7 * rem, y: 0.6 * rem }, { bold: true });
  pen.text(`${duration(end - start)} →`, { x: right, y: y(rows.length - 0.5) + 0.7 * rem }, { align: "right" });
  rows.forEach((row, at) => {
    pen.box(bar(at, start, end), "wash");
    for (const [from, to] of storedSpans(row.requests)) pen.box(bar(at, from, to), "hit", 0.3);
    const held = row.requests.findLast(({ starts, held_until }) => starts <= now && now < held_until);
    const wasHeld = row.requests.some(({ starts, expires }) => starts <= now && starts < expires);
    const kept = held && (isConversation ? `${held.input_tokens.toLocaleString("en")} tokens` : lifeLeft(pen, held, now));
    pen.text(shortened(pen, row.label, left), { x: 0, y: y(at) }, { colour: "ink", room: left - 0.5 * rem });
    pen.text(kept ?? (wasHeld ? "expired" : "none"), { x: right + 0.7 * rem, y: y(at) }, { colour: held ? "ink" : "muted" });
  });
  if (isConversation) {
    const path = requests.map((request) => ({ x: x(request.arrives), y: y(rows.findIndex((row) => row.requests.includes(request))) }));
    pen.line(path, "faint", 0.1 * rem, 0.8);
  }
  rows.forEach((row, at) => {
    const size = row.requests.length * 0.8 * rem > right - left ? 0.2 : 0.36;
    // Misses are drawn last, so that a crowd of hits does not cover them.
    const shown = row.requests.filter(({ arrives }) => arrives >= start).sort((a, b) => b.cached_tokens - a.cached_tokens);
    shown.forEach((request) => drawRequest(pen, { x: x(request.arrives), y: y(at) }, request, size));
  });
  pen.line([top, y(rows.length - 0.5)].map((height) => ({ x: x(now), y: height })), "ink", 0.1 * rem, 0.7);
}

/**
 * A label without as much of its start as does not fit. Its end tells the rows apart.
 * @type {(pen: Pen, label: string, room: number) => string}
 */
const shortened = (pen, label, room) =>
  pen.widthOf(label) <= room || label.length < 3 ? label : shortened(pen, `…${label.slice(2)}`, room);

/**
 * The spans of time in which any of the requests has a stored copy.
 * @param {Served[]} requests
 */
function storedSpans(requests) {
  /** @type {[number, number][]} */
  const spans = [];
  for (const { starts, held_until: until } of requests) {
    const before = spans.at(-1);
    if (before && starts <= before[1]) before[1] = Math.max(before[1], until);
    else spans.push([starts, until]);
  }
  return spans;
}
