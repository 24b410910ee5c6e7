// What a film's records show at one instant. It only sorts them by their times.

/**
 * @typedef {import("./api.js").Shot} Shot
 * @typedef {{waiting: Shot[], serving: Shot[], lastMinute: Shot[], cached: Shot | null}} Machine
 * @typedef {{now: number, flying: {shot: Shot, progress: number}[], machines: Map<number, Machine>,
 *   activeKeys: Set<number>, counts: {hits: number, misses: number, overflows: number}}} Moment
 */

/**
 * @param {import("./api.js").Film} film
 * @param {number} now
 * @param {number} flight How long before its arrival a request is seen travelling.
 * @returns {Moment}
 */
export function momentAt(film, now, flight) {
  const counts = { hits: 0, misses: 0, overflows: 0 };
  /** @type {Moment} */
  const moment = { now, flying: [], machines: new Map(), activeKeys: new Set(), counts };
  for (const shot of film.shots) {
    if (shot.arrives > now + flight) break;
    if (shot.arrives > now - 60) moment.activeKeys.add(shot.key);
    if (shot.arrives > now) {
      moment.flying.push({ shot, progress: 1 - (shot.arrives - now) / flight });
      continue;
    }
    if (shot.arrives >= film.start_s) {
      counts[shot.cached_tokens > 0 ? "hits" : "misses"] += 1;
      counts.overflows += Number(shot.overflowed);
    }
    const machine = moment.machines.get(shot.machine) ?? { waiting: [], serving: [], lastMinute: [], cached: null };
    moment.machines.set(shot.machine, machine);
    if (shot.arrives > now - 60) machine.lastMinute.push(shot);
    if (now < shot.starts) machine.waiting.push(shot);
    else if (now < shot.ends) machine.serving.push(shot);
    if (shot.starts <= now && now < shot.held_until) machine.cached = shot;
  }
  return moment;
}

/**
 * The items in groups of equal key, the largest group first.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} keyOf
 */
export function groups(items, keyOf) {
  /** @type {Map<number, T[]>} */
  const found = new Map();
  for (const item of items) {
    const group = found.get(keyOf(item));
    if (group) group.push(item);
    else found.set(keyOf(item), [item]);
  }
  return [...found.values()].sort((a, b) => b.length - a.length);
}
