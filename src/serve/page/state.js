// The page's whole state is its query string.

/** What the server need not know. */
const PAGE_ONLY = ["guess", "shown", "speed", "picture", "runs"];

/** Fires `change` whenever the state has. */
export const events = new EventTarget();
addEventListener("popstate", announce);

function announce() {
  events.dispatchEvent(new Event("change"));
}

/** @param {string} name */
export function get(name) {
  return new URLSearchParams(location.search).get(name);
}

/**
 * The settings that decide the result.
 * @param {...string} without
 */
export function query(...without) {
  const settings = new URLSearchParams(location.search);
  [...PAGE_ONLY, ...without].forEach((name) => settings.delete(name));
  return settings.toString();
}

/** @returns {"welcome" | "lesson" | "recap" | "panel"} */
export function mode() {
  if (get("step") !== null) return get("step") === "recap" ? "recap" : "lesson";
  return query() ? "panel" : "welcome";
}

/** The lesson or the experiment. Controls that were drawn for one must not act on another. */
export function place() {
  return [mode(), get("step"), get("experiment")].join();
}

/**
 * Changes some settings as a new entry in the browser's history, so that Back undoes it. Null removes one.
 * @param {Record<string, string | null>} changes
 */
export function change(changes) {
  go(changed(changes));
}

/**
 * Changes some settings within the present entry.
 * @param {Record<string, string | null>} changes
 */
export function amend(changes) {
  history.replaceState(history.state, "", `?${changed(changes)}`);
  announce();
}

/** @param {Record<string, string | null>} changes */
function changed(changes) {
  const settings = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    // A value for all workloads replaces those for single ones, such as `buckets@chat`.
    [...settings.keys()].filter((other) => other.startsWith(`${name}@`)).forEach((other) => settings.delete(other));
    if (value === null) settings.delete(name);
    else settings.set(name, value);
  }
  return settings;
}

/**
 * Starts afresh from `settings`, as a new entry.
 * @param {ConstructorParameters<typeof URLSearchParams>[0]} settings
 */
export function go(settings) {
  const search = `?${new URLSearchParams(settings)}`;
  if (search !== location.search) history.pushState({ from: location.search }, "", search);
  announce();
}

/**
 * Returns to an earlier state, and leaves no entry for the present one.
 * @param {string} search
 */
export function undoTo(search) {
  if (history.state?.from === search) return history.back();
  history.replaceState(null, "", location.pathname + search);
  announce();
}
