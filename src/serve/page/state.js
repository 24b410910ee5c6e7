// The page's whole state is its query string.

/** What the server need not know. */
const PAGE_ONLY = ["pin", "guess", "shown", "speed", "runs"];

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

/** The settings that decide the result. */
export function query() {
  const settings = new URLSearchParams(location.search);
  PAGE_ONLY.forEach((name) => settings.delete(name));
  return settings.toString();
}

/** @returns {"welcome" | "lesson" | "panel"} */
export function mode() {
  if (get("step") !== null) return "lesson";
  return query() ? "panel" : "welcome";
}

/**
 * Changes some settings; null removes one.
 * @param {Record<string, string | null>} changes
 */
export function change(changes) {
  const settings = new URLSearchParams(location.search);
  for (const [name, value] of Object.entries(changes)) {
    if (value === null) settings.delete(name);
    else settings.set(name, value);
  }
  restore(`?${settings}`);
}

/** @param {string} search */
export function restore(search) {
  history.replaceState(null, "", location.pathname + search);
  announce();
}

/**
 * Starts afresh from `settings`, as a new entry in the browser's history.
 * @param {Record<string, string | null>} settings
 */
export function go(settings) {
  history.pushState(null, "", location.pathname);
  change(settings);
}
