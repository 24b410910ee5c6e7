// Where things stand in the picture of machines: keys on the left, a lane for each of the busiest
// machines, and the rest of the fleet as a strip below them.

import { groups } from "./moment.js";

/**
 * @typedef {import("./pen.js").Box} Box
 * @typedef {{machine: number, queue: Box, slots: Box, rate: Box, cache: Box}} Lane
 * @typedef {{named: boolean, keys: Box[], lanes: Map<number, Lane>, cells: Map<number, Box>,
 *   columns: typeof WIDE, titleY: number, stripTitleY: number}} Layout
 */

const MOST_LANES = 8;
/** Each column's left and right edge, as shares of the width. */
const WIDE = { keys: [0, 0.105], queue: [0.3, 0.52], slots: [0.52, 0.64], rate: [0.665, 0.81], cache: [0.835, 1] };
/** A phone has no room for the rate. */
const NARROW = { keys: [0, 0.17], queue: [0.24, 0.54], slots: [0.54, 0.75], rate: [0, 0], cache: [0.77, 1] };

/**
 * @param {import("./api.js").Recording} recording
 * @param {import("./pen.js").Pen} pen
 * @returns {Layout}
 */
export function layOut(recording, { width, height, rem, isNarrow }) {
  const columns = isNarrow ? NARROW : WIDE;
  /** @type {(column: number[], y: number, h: number) => Box} */
  const box = ([left, right], y, h) => ({ x: left * width, y, w: (right - left) * width, h });
  const top = 1.5 * rem;
  const strip = box([columns.queue[0], 1], height - (isNarrow ? 5 : 3) * rem, (isNarrow ? 5 : 3) * rem);
  const room = strip.y - 1.5 * rem - top;

  const count = Math.max(1, Math.min(MOST_LANES, Math.floor(room / (1.25 * rem))));
  const routed = recording.requests.filter((request) => !request.strayed);
  const busiest = groups(routed, (request) => request.machine).slice(0, count);
  // In the order of their keys, so that wires do not cross.
  const ordered = busiest.map((requests) => groups(requests, (request) => request.key)[0][0]).sort((a, b) => a.key - b.key);
  /** One of `rows` boxes that share the room evenly. @type {(column: number[], index: number, rows: number) => Box} */
  const row = (column, index, rows) => {
    const pitch = Math.min(room / rows, 3.4 * rem);
    const tall = Math.min(pitch * 0.86, 2.2 * rem);
    return box(column, top + room / 2 + (index + 0.5 - rows / 2) * pitch - tall / 2, tall);
  };
  /** @type {Layout["lanes"]} */
  const lanes = new Map();
  ordered.forEach(({ machine }, index) => {
    const [queue, slots, rate, cache] = [columns.queue, columns.slots, columns.rate, columns.cache].map((column) =>
      row(column, index, ordered.length),
    );
    lanes.set(machine, { machine, queue, slots, rate, cache });
  });

  const others = recording.machines.map((_, machine) => machine).filter((machine) => !lanes.has(machine));
  const tiles = tile(strip, others.length, 1.2 * rem);
  const named = recording.keys.length <= count && recording.keys.every(Boolean);
  const keys = named
    ? recording.keys.map((_, index) => row(columns.keys, index, recording.keys.length))
    : tile(box(columns.keys, top, room), recording.keys.length, 1.6 * rem);
  return {
    named,
    keys,
    lanes,
    cells: new Map(others.map((machine, index) => [machine, tiles[index]])),
    columns,
    titleY: Math.min(keys.at(0)?.y ?? top, row(columns.queue, 0, ordered.length).y) - 0.9 * rem,
    stripTitleY: strip.y - 0.65 * rem,
  };
}

/**
 * The largest squares, up to `most` wide, of which `count` fit in rows across `area`.
 * @param {Box} area
 * @param {number} count
 * @param {number} most
 * @returns {Box[]}
 */
function tile(area, count, most) {
  let across = Math.ceil(area.w / most);
  while (across < count && Math.ceil(count / across) * (area.w / across) > area.h) across += 1;
  const pitch = area.w / across;
  return Array.from({ length: count }, (_, index) => ({
    x: area.x + (index % across) * pitch,
    y: area.y + Math.floor(index / across) * pitch,
    w: pitch * 0.82,
    h: pitch * 0.82,
  }));
}
