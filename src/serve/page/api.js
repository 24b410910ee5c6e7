// What the server sends (see answer.rs, recording.rs and advice.rs), and how it is asked for.

import { find } from "./dom.js";

/**
 * @typedef {{id: string, label: string}} Stop
 * @typedef {{value: number, low: number | null, high: number | null, trial_low?: number, trial_high?: number}} Figure
 * @typedef {{words: Record<string, string>, hit: Figure | null, p50: Figure | null, p95: Figure | null,
 *   overloaded: boolean, throttled: boolean}} Reading
 * @typedef {{label: string, readings: (Reading | null)[]}} Line
 * @typedef {{name: string, settings: string, reading: Reading, column: number | null,
 *   readings: (Reading | null)[], differences: {label: string, was: string, change: string}[]}} Reference
 * @typedef {{id: string, label: string, hint: string, scale: "number" | "duration" | "names",
 *   stops: Stop[], value: Stop, needs: string | null, chartable: boolean}} Control
 * @typedef {{id: string, title: string, story: string, question: string, choices: string[],
 *   from: number, to: number, outcome: number | null, facts: string, because: string | null,
 *   settings: [string, string][], speed: number | null, picture: string | null, miss_line: number | null,
 *   single_runs: boolean, observed: {rows: string[][], source: string} | null}} Lesson
 * @typedef {{experiment: string, experiments: string[], version: string, fingerprint: string, question: string | null,
 *   setup: string, controls: Control[], across: string, points: Stop[], current: number,
 *   round: number, progress: string | null, reading: Reading, lines: Line[], all_workloads: Reading | null,
 *   reference: Reference | null, sentences: string[], caveats: string[], notes: string[], charts: Stop[],
 *   command: string, toml: string, assumptions: string[][],
 *   course: {id: string, title: string, recap: string}[], lesson: Lesson | null}} Answer
 * @typedef {{key: number, machine: number, prompt: number, entry: number, conversation: number,
 *   arrives: number, starts: number, ends: number, expires: number, held_until: number, lingers: boolean,
 *   input_tokens: number, cached_tokens: number, overflowed: boolean, strayed: boolean}} Served
 * @typedef {{start_s: number, end_s: number, keys: string[], prompts: string[], machines: number[],
 *   overflow_rpm: number | null, storage: string, requests: Served[]}} Recording
 * @typedef {{verdict: string, caveats: string[], command: string, settings: Record<string, string> | null}} Advice
 * @typedef {{error: string, help: string | null}} Problem
 */

const RETRY_MS = 1000;
/** How many requests are waiting for the server to come back. */
let waiting = 0;

/**
 * The latest answers to one query. Asking another hangs up, which cancels the server's work.
 * @template T
 */
export class Feed {
  /** @type {string | null} */
  query = null;
  /** Null until the present query has an answer. @type {T | null} */
  value = null;
  /** Why the server refused the present query. @type {Problem | null} */
  problem = null;
  #call = new AbortController();

  /**
   * @param {(query: string, last: T | null) => string | null} next The address of a better answer, if any.
   * @param {() => void} onChange
   */
  constructor(next, onChange) {
    this.next = next;
    this.onChange = onChange;
  }

  /** @param {string | null} query */
  async ask(query) {
    if (query === this.query) return;
    this.#call.abort();
    this.#call = new AbortController();
    [this.query, this.value, this.problem] = [query, null, null];
    const { signal } = this.#call;
    for (let address; query !== null && !signal.aborted && (address = this.next(query, this.value)); ) {
      const { value, problem } = await get(address, (response) => response.json(), signal);
      if (signal.aborted) return;
      [this.value, this.problem] = [value, problem];
      this.onChange();
      if (problem) return;
    }
  }
}

/**
 * Asks until the server answers or refuses, or `signal` gives up.
 * @template T
 * @param {string} address
 * @param {(response: Response) => Promise<T>} read
 * @param {AbortSignal} [signal]
 * @returns {Promise<{value: T | null, problem: Problem | null}>}
 */
export async function get(address, read, signal) {
  let hasFailed = false;
  try {
    while (!signal?.aborted) {
      try {
        const response = await fetch(address, { signal });
        if (response.ok) return { value: await read(response), problem: null };
        if (response.status === 400) return { value: null, problem: await response.json() };
      } catch {
        if (signal?.aborted) break;
      }
      if (!hasFailed) countWaiting(1);
      hasFailed = true;
      await new Promise((wake) => setTimeout(wake, RETRY_MS));
    }
    return { value: null, problem: null };
  } finally {
    if (hasFailed) countWaiting(-1);
  }
}

/** @param {number} more */
function countWaiting(more) {
  waiting += more;
  find("#offline").hidden = waiting === 0;
}

/** @type {(query: string, last: Answer | null) => string | null} */
export const nextRun = (query, last) =>
  last && !last.progress ? null : `api/run?${query}&round=${last ? last.round + 1 : 0}`;

/** For what has a single answer. @type {<T>(name: string) => (query: string, last: T | null) => string | null} */
export const once = (name) => (query, last) => (last ? null : `api/${name}?${query}`);
