// What the server sends (see answer.rs and film.rs), and how it is asked for.

/**
 * @typedef {{id: string, label: string}} Stop
 * @typedef {{value: number, low: number | null, high: number | null, trial_low?: number, trial_high?: number}} Figure
 * @typedef {{requests: number, saturated: boolean, hit_ratio: Figure, throttled_share: Figure,
 *   ttft_s: {p50: Figure, p95: Figure}, setup: {tight: boolean, retention: string, retention_is_best_case: boolean}}} Cell
 * @typedef {{id: string, label: string, hint: string, scale: "number" | "duration" | "names",
 *   stops: Stop[], value: Stop, needs: string | null, chartable: boolean}} Control
 * @typedef {{id: string, title: string, story: string, question: string, choices: string[],
 *   from: number, to: number, outcome: number | null, facts: string, because: string | null,
 *   settings: [string, string][], speed: number | null, miss_line: number | null,
 *   single_runs: boolean}} Lesson
 * @typedef {{experiment: string, experiments: string[], question: string | null, setup: string,
 *   controls: Control[], across: string, points: Stop[], current: number, trials: number,
 *   all_trials: number, result: {cells: Cell[]}, readings: Record<string, string>[],
 *   sentences: string[], caveats: string[], notes: string[], charts: Stop[], command: string,
 *   toml: string, assumptions: string[][], course: Stop[], lesson: Lesson | null}} Answer
 * @typedef {{key: number, machine: number, entry: number, arrives: number, starts: number, ends: number,
 *   expires: number, held_until: number, input_tokens: number, cached_tokens: number,
 *   overflowed: boolean, strayed: boolean}} Shot
 * @typedef {{start_s: number, end_s: number, keys: string[], machines: number[],
 *   overflow_rpm: number | null, shots: Shot[]}} Film
 * @typedef {{error: string, help: string | null}} Problem
 */

/**
 * The latest answers to one query. Asking another hangs up, which cancels the server's work.
 * @template T
 */
export class Feed {
  /** @type {string | null} */
  query = null;
  /** Null until the present query has an answer. @type {T | null} */
  value = null;
  #call = new AbortController();

  /**
   * @param {(query: string, last: T | null) => string | null} next The address of a better answer, if any.
   * @param {() => void} onValue
   * @param {(problem: Problem) => void} onProblem
   */
  constructor(next, onValue, onProblem) {
    this.next = next;
    this.onValue = onValue;
    this.onProblem = onProblem;
  }

  /** @param {string | null} query */
  async ask(query) {
    if (query === this.query) return;
    this.#call.abort();
    this.#call = new AbortController();
    [this.query, this.value] = [query, null];
    const { signal } = this.#call;
    for (let address; query !== null && !signal.aborted && (address = this.next(query, this.value)); ) {
      const { ok, body } = await get(address, signal);
      if (signal.aborted) return;
      if (!ok) return this.onProblem(body);
      this.value = body;
      this.onValue();
    }
  }
}

/**
 * @param {string} address
 * @param {AbortSignal} signal
 */
async function get(address, signal) {
  try {
    const response = await fetch(address, { signal });
    return { ok: response.ok, body: await response.json() };
  } catch {
    return { ok: false, body: { error: "The server does not answer.", help: "is `prefixsim serve` still running?" } };
  }
}

/** @type {(query: string, last: Answer | null) => string | null} */
export const nextRun = (query, last) =>
  last && last.trials >= last.all_trials ? null : `api/run?${query}&seen=${last?.trials ?? 0}`;

/** @type {(query: string, last: Film | null) => string | null} */
export const nextFilm = (query, last) => (last ? null : `api/film?${query}`);

/** @type {(query: string, file: string) => string} */
export const chartAddress = (query, file) => `api/chart?${query}&chart=${file}`;
