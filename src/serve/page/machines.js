// The picture of machines: requests travel from their keys to the machines, at one moment of a recording.

import { drawRequest, duration, lifeLeft } from "./marks.js";
import { groups } from "./moment.js";

/**
 * @typedef {import("./api.js").Recording} Recording
 * @typedef {import("./api.js").Served} Served
 * @typedef {import("./moment.js").Machine} Machine
 * @typedef {import("./moment.js").Moment} Moment
 * @typedef {import("./pen.js").Box} Box
 * @typedef {import("./pen.js").Pen} Pen
 * @typedef {import("./pen.js").Point} Point
 * @typedef {import("./layout.js").Lane} Lane
 * @typedef {import("./layout.js").Layout} Layout
 */

/** @type {Machine} */
const UNUSED = { waiting: [], serving: [], lastMinute: [], cached: null };

/** @type {(box: Box, share: number, offset?: number) => Point} */
const along = (box, share, offset = 0) => ({ x: box.x + box.w * share + offset, y: box.y + box.h / 2 });

/** The share of its idle time that a cached prompt has left. @type {(request: Served, now: number) => number} */
const warmth = ({ starts, expires }, now) => (expires - now) / (expires - starts);

/**
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Recording} recording
 * @param {Moment} moment
 */
export function drawMachines(pen, layout, recording, moment) {
  /** @type {(machine: number) => Machine} */
  const machineAt = (machine) => moment.machines.get(machine) ?? UNUSED;
  /** @type {(lane: Lane) => Served[]} */
  const bound = (lane) => moment.flying.map(({ request }) => request).filter((request) => request.machine === lane.machine);
  pen.clear();
  drawTitles(pen, layout, recording);
  layout.lanes.forEach((lane) => drawWires(pen, layout, lane, [...machineAt(lane.machine).lastMinute, ...bound(lane)]));
  layout.keys.forEach((box, key) => {
    const isActive = moment.activeKeys.has(key);
    pen.box(box, !isActive ? "rule" : layout.named ? "ink" : "muted");
    if (!layout.named) return;
    pen.text(recording.keys[key], along(box, 0.5), { colour: isActive ? "wash" : "muted", align: "center", room: box.w - 6 });
  });
  for (const lane of layout.lanes.values()) {
    drawQueue(pen, lane, machineAt(lane.machine), recording.machines[lane.machine]);
    if (!pen.isNarrow) drawRate(pen, lane.rate, machineAt(lane.machine), recording.overflow_rpm);
    drawCache(pen, lane.cache, machineAt(lane.machine), moment.now);
  }
  layout.cells.forEach((box, machine) => drawCell(pen, box, machineAt(machine), moment.now));
  for (const { request, progress } of moment.flying) {
    drawRequest(pen, flightPath(pen, layout, request, machineAt(request.machine))(progress), request);
  }
  layout.lanes.forEach((lane) => drawWait(pen, lane.queue, machineAt(lane.machine)));
}

/**
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Recording} recording
 */
function drawTitles(pen, { columns, cells, titleY, stripTitleY }, { overflow_rpm: limit }) {
  const rate = limit ? `Rate (limit ${limit})` : "Rate";
  const titles = pen.isNarrow
    ? { keys: "Keys", queue: "Queue", slots: "Machine", cache: "Stored" }
    : { keys: "Cache keys", queue: "Queue", slots: "Busiest machines", rate, cache: "Stored prompt" };
  for (const [name, title] of Object.entries(titles)) {
    const [left, right] = columns[/** @type {keyof typeof columns} */ (name)].map((share) => share * pen.width);
    pen.text(title, { x: left, y: titleY }, { bold: true, room: right - left + 0.5 * pen.rem });
  }
  if (cells.size === 0) return;
  const title = `${cells.size} other machines. Blue ones hold a prompt${pen.isNarrow ? "" : ", and fade as it ages"}.`;
  pen.text(title, { x: columns.queue[0] * pen.width, y: stripTitleY });
}

/** An S-shaped way between two points. @type {(from: Point, to: Point, share: number) => Point} */
const swerve = (from, to, share) => ({
  x: from.x + (to.x - from.x) * share,
  y: from.y + (to.y - from.y) * share * share * (3 - 2 * share),
});

/**
 * A wire from each key that is using this machine, as thick as its traffic.
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Lane} lane
 * @param {Served[]} traffic
 */
function drawWires(pen, layout, lane, traffic) {
  for (const requests of groups(traffic, (request) => request.key).slice(0, 12)) {
    const [from, to] = [along(layout.keys[requests[0].key], 1), along(lane.queue, 0)];
    const points = Array.from({ length: 21 }, (_, step) => swerve(from, to, step / 20));
    const width = pen.rem * (0.07 + Math.min(requests.length, 20) * 0.025);
    const colour = requests.some((request) => request.overflowed) ? "overflow" : "faint";
    pen.line([...points, along(lane.queue, 1)], colour, width, 0.35);
  }
}

/**
 * Where a request is, at each share of its flight from its key to the back of its queue.
 * @param {Pen} pen
 * @param {Layout} layout
 * @param {Served} request
 * @param {Machine} machine
 * @returns {(share: number) => Point}
 */
function flightPath(pen, layout, request, { waiting }) {
  const [from, lane] = [along(layout.keys[request.key], 1), layout.lanes.get(request.machine)];
  const cell = layout.cells.get(request.machine);
  const gate = { x: layout.columns.queue[0] * pen.width, y: along(lane?.queue ?? cell ?? layout.keys[0], 0).y };
  const end = lane ? place(pen, lane.queue, waiting.length, waiting.length + 1).x : (cell?.x ?? gate.x);
  return (share) => {
    const x = from.x + (end - from.x) * share;
    return x < gate.x ? swerve(from, gate, (x - from.x) / (gate.x - from.x)) : { x, y: gate.y };
  };
}

/**
 * The place of one of `count` requests that line up from the right, closer as they grow in number.
 * @type {(pen: Pen, box: Box, index: number, count: number) => Point}
 */
const place = ({ rem }, box, index, count) =>
  along(box, 1, -0.8 * rem - index * Math.min(1.3 * rem, (box.w * 0.55) / count));

/**
 * @param {Pen} pen
 * @param {Lane} lane
 * @param {Machine} machine
 * @param {number} number
 */
function drawQueue(pen, { queue, slots }, { waiting, serving }, number) {
  if (waiting.length) pen.box(queue, "tail-wash");
  pen.box(slots, "rule", serving.length ? 1 : 0.45);
  pen.text(`#${number}`, along(slots, 0, 0.4 * pen.rem), { colour: serving.length ? "ink" : "muted" });
  waiting.forEach((request, index) => drawRequest(pen, place(pen, queue, index, waiting.length), request));
  serving.forEach((request, index) => drawRequest(pen, place(pen, slots, index, serving.length), request));
}

/**
 * How long the last in the queue waits, on a patch that arriving requests pass under.
 * @param {Pen} pen
 * @param {Box} queue
 * @param {Machine} machine
 */
function drawWait(pen, queue, { waiting }) {
  const last = waiting.at(-1);
  if (!last) return;
  const w = queue.w * 0.38;
  pen.box({ ...queue, w }, "tail-wash");
  const text = (pen.isNarrow ? "" : "waits ") + duration(last.starts - last.arrives);
  pen.text(text, along(queue, 0, 0.4 * pen.rem), { colour: "tail", bold: true, room: w - 0.4 * pen.rem });
}

/**
 * The requests of the machine's busiest prompt and key in the last minute.
 * @param {Pen} pen
 * @param {Box} box
 * @param {Machine} machine
 * @param {number | null} limit
 */
function drawRate(pen, box, { lastMinute }, limit) {
  const count = groups(lastMinute.filter((request) => !request.strayed), (request) => request.entry).at(0)?.length ?? 0;
  const isFull = limit !== null && count >= limit;
  drawGauge(pen, box, limit ? count / limit : 0, isFull ? "overflow" : "faint", 0.35);
  const text = count ? `${count} a minute${isFull ? ", full" : ""}` : "";
  pen.text(text, along(box, 0, 0.4 * pen.rem), { colour: "ink", bold: isFull, room: box.w - 0.6 * pen.rem });
}

/**
 * @param {Pen} pen
 * @param {Box} box
 * @param {Machine} machine
 * @param {number} now
 */
function drawCache(pen, box, { cached }, now) {
  drawGauge(pen, box, cached ? warmth(cached, now) : 0, "hit", 0.3);
  const text = cached ? lifeLeft(pen, cached, now) : "nothing";
  pen.text(text, along(box, 0, 0.4 * pen.rem), { colour: cached ? "ink" : "muted", room: box.w - 0.6 * pen.rem });
}

/** @type {(pen: Pen, box: Box, share: number, colour: string, opacity: number) => void} */
function drawGauge(pen, box, share, colour, opacity) {
  pen.box(box, "wash");
  pen.box({ ...box, w: box.w * Math.min(share, 1) }, colour, opacity);
}

/**
 * @param {Pen} pen
 * @param {Box} box
 * @param {Machine} machine
 * @param {number} now
 */
function drawCell(pen, box, { waiting, serving, cached }, now) {
  pen.box(box, "rule", 0.6);
  if (waiting.length) pen.box(box, "tail");
  else if (serving.some((request) => request.cached_tokens === 0)) pen.box(box, "miss");
  else if (cached) pen.box(box, "hit", 0.08 + 0.7 * warmth(cached, now));
}
