// Where things stand in the live picture: keys on the left, a lane for each of the busiest
// machines, and the rest of the fleet as a strip below them.

import { groups } from "./moment.js";

/**
 * @typedef {import("./pen.js").Box} Box
 * @typedef {{machine: number, queue: Box, slots: Box, rate: Box, cache: Box}} Lane
 * @typedef {{named: boolean, keys: Box[], lanes: Map<number, Lane>, cells: Map<number, Box>,
 *   columns: typeof COLUMNS, titleY: number, stripTitleY: number}} Stage
 */

const MOST_LANES = 8;
/** Each column's left and right edge, as shares of the width. */
const COLUMNS = { keys: [0, 0.105], queue: [0.3, 0.52], slots: [0.52, 0.64], rate: [0.665, 0.81], cache: [0.835, 1] };

/**
 * @param {import("./api.js").Film} film
 * @param {import("./pen.js").Pen} pen
 * @returns {Stage}
 */
export function layOut(film, { width, height, rem }) {
  /** @type {(column: number[], y: number, h: number) => Box} */
  const box = ([left, right], y, h) => ({ x: left * width, y, w: (right - left) * width, h });
  const top = 1.5 * rem;
  const strip = box([COLUMNS.queue[0], 1], height - 3.5 * rem, 3.5 * rem);
  const room = strip.y - 1.5 * rem - top;

  const count = Math.max(1, Math.min(MOST_LANES, Math.floor(room / (1.25 * rem))));
  const routed = film.shots.filter((shot) => !shot.strayed);
  const busiest = groups(routed, (shot) => shot.machine).slice(0, count);
  // In the order of their keys, so that wires do not cross.
  const ordered = busiest.map((shots) => groups(shots, (shot) => shot.key)[0][0]).sort((a, b) => a.key - b.key);
  /** One of `rows` boxes that share the room evenly. @type {(column: number[], index: number, rows: number) => Box} */
  const row = (column, index, rows) => {
    const pitch = Math.min(room / rows, 3.4 * rem);
    const tall = Math.min(pitch * 0.86, 2.2 * rem);
    return box(column, top + room / 2 + (index + 0.5 - rows / 2) * pitch - tall / 2, tall);
  };
  /** @type {Stage["lanes"]} */
  const lanes = new Map();
  ordered.forEach(({ machine }, index) => {
    const [queue, slots, rate, cache] = [COLUMNS.queue, COLUMNS.slots, COLUMNS.rate, COLUMNS.cache].map((column) =>
      row(column, index, ordered.length),
    );
    lanes.set(machine, { machine, queue, slots, rate, cache });
  });

  const others = film.machines.map((_, machine) => machine).filter((machine) => !lanes.has(machine));
  const tiles = tile(strip, others.length, 1.2 * rem);
  const named = film.keys.length <= count && film.keys.every(Boolean);
  const keys = named
    ? film.keys.map((_, index) => row(COLUMNS.keys, index, film.keys.length))
    : tile(box(COLUMNS.keys, top, room), film.keys.length, 1.6 * rem);
  return {
    named,
    keys,
    lanes,
    cells: new Map(others.map((machine, index) => [machine, tiles[index]])),
    columns: COLUMNS,
    titleY: Math.min(keys.at(0)?.y ?? top, row(COLUMNS.queue, 0, ordered.length).y) - 0.9 * rem,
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
