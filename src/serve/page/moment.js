// What a recording shows at one instant.

/**
 * @typedef {import("./api.js").Served} Served
 * @typedef {{waiting: Served[], serving: Served[], lastMinute: Served[], cached: Served | null}} Machine
 * @typedef {{now: number, flying: {request: Served, progress: number}[], machines: Map<number, Machine>,
 *   activeKeys: Set<number>, counts: {hits: number, misses: number, overflows: number}}} Moment
 */

/**
 * @param {import("./api.js").Recording} recording
 * @param {number} now
 * @param {number} flight How long before its arrival a request is seen travelling.
 * @returns {Moment}
 */
export function momentAt(recording, now, flight) {
  const counts = { hits: 0, misses: 0, overflows: 0 };
  /** @type {Moment} */
  const moment = { now, flying: [], machines: new Map(), activeKeys: new Set(), counts };
  for (const request of recording.requests) {
    if (request.arrives > now + flight) break;
    if (request.arrives > now - 60) moment.activeKeys.add(request.key);
    if (request.arrives > now) {
      moment.flying.push({ request, progress: 1 - (request.arrives - now) / flight });
      continue;
    }
    if (request.arrives >= recording.start_s) {
      counts[request.cached_tokens > 0 ? "hits" : "misses"] += 1;
      counts.overflows += Number(request.overflowed);
    }
    const machine = moment.machines.get(request.machine) ?? { waiting: [], serving: [], lastMinute: [], cached: null };
    moment.machines.set(request.machine, machine);
    if (request.arrives > now - 60) machine.lastMinute.push(request);
    if (now < request.starts) machine.waiting.push(request);
    else if (now < request.ends) machine.serving.push(request);
    if (request.starts <= now && now < request.held_until) machine.cached = request;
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
