// What both kinds of picture draw and say.

/**
 * @typedef {import("./api.js").Served} Served
 * @typedef {import("./pen.js").Pen} Pen
 * @typedef {import("./pen.js").Point} Point
 */

/**
 * The state of a stored prompt, from the last request that used it.
 * @param {Pen} pen
 * @param {Served} request
 * @param {number} now
 */
export function lifeLeft({ isNarrow }, { expires, lingers }, now) {
  if (expires - now > 1e7) return "never expires";
  const left = duration(expires - now);
  if (lingers) return isNarrow ? `lingers ${left}` : `lingers for ${left}`;
  return isNarrow ? `${left} left` : `expires in ${left}`;
}

/**
 * A disc that is blue as far as the prompt was cached.
 * @type {(pen: Pen, at: Point, request: Served, size?: number) => void}
 */
export function drawRequest(pen, at, request, size = 0.4) {
  const radius = size * pen.rem;
  if (request.overflowed) {
    pen.disc(at, radius * 1.5, "overflow");
    pen.disc(at, radius * 1.15, "wash");
  }
  const share = request.cached_tokens / request.input_tokens;
  pen.disc(at, radius, share > 0.9 ? "hit" : "miss");
  if (share > 0 && share <= 0.9) pen.disc(at, radius, "hit", share);
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 100) return `${seconds.toFixed(seconds < 1 ? 1 : 0)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}
