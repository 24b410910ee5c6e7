// The message for what the server refused.

import { find, html, prose } from "./dom.js";

/**
 * @param {import("./api.js").Problem} problem
 * @param {boolean} isStuck There is no state that works to go back to.
 */
export function report({ error, help }, isStuck = false) {
  /** @type {(text: string) => (Node | string)[]} */
  const sentence = (text) => prose(text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()));
  find("#problem-text").replaceChildren(html("b", {}, ...sentence(error)), html("small", {}, ...sentence(help ?? "")));
  find("#start-over").hidden = !isStuck;
  find("#dismiss").hidden = isStuck;
  find("#problem").hidden = false;
}

export function dismiss() {
  find("#problem").hidden = true;
}

find("#dismiss").onclick = dismiss;
