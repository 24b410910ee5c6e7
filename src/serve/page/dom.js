// Making and updating elements. Text only ever becomes text nodes, never markup.

/** @typedef {Record<string, string | number>} Attributes */

/**
 * @template {Element} [T=HTMLElement]
 * @param {string} selector
 * @param {new () => T} [kind]
 * @returns {T}
 */
export function find(selector, kind) {
  const element = document.querySelector(selector);
  if (!element || (kind && !(element instanceof kind))) throw new Error(`the page has no ${selector}`);
  return /** @type {T} */ (element);
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Attributes} attributes
 * @param {...(Node | string)} children
 */
export function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {...(Node | string)} children
 */
export function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {(Node | string)[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * Sets names between backticks as code, and keeps a number on one line with its unit.
 * @param {string} text
 */
export function prose(text) {
  const parts = text.replace(/(\d) (s|min|h)\b/g, "$1\u00a0$2").split("`");
  return parts.map((part, index) => (index % 2 ? html("code", {}, part) : part));
}

/** @type {WeakMap<Element, string>} */
const built = new WeakMap();

/**
 * Builds the children anew only if `source` has changed, so that focus and selections survive.
 * @param {Element} element
 * @param {unknown} source
 * @param {() => (Node | string)[]} children
 */
export function rebuild(element, source, children) {
  const text = JSON.stringify(source);
  if (built.get(element) !== text) element.replaceChildren(...children());
  built.set(element, text);
}

/**
 * @param {string} selector
 * @param {string} text
 */
export function say(selector, text) {
  rebuild(find(selector), text, () => prose(text));
}

/**
 * @param {HTMLSelectElement} select
 * @param {{id: string, label: string}[]} options
 * @param {string} chosen
 */
export function offer(select, options, chosen) {
  const pairs = options.map(({ id, label }) => [label, id]);
  rebuild(select, pairs, () => pairs.map(([label, id]) => new Option(label, id)));
  if (select.value !== chosen) select.value = chosen;
}

/**
 * Fills a table whose first row is its headings. Each other row is named by its first text.
 * @param {string} selector
 * @param {string[][]} texts
 * @param {number} [current] The row to mark, after the headings.
 */
export function tabulate(selector, texts, current) {
  const [titles, ...rows] = texts;
  /** @type {(row: string[], at: number) => Node} */
  const row = ([name, ...rest], at) => {
    const cells = rest.map((text, column) => html("td", { "data-title": titles[column + 1] }, text));
    return html("tr", { class: at === current ? "current" : "" }, html("th", { scope: "row" }, name), ...cells);
  };
  rebuild(find(selector), [texts, current], () => [
    html("thead", {}, html("tr", {}, ...titles.map((title) => html("th", {}, title)))),
    html("tbody", {}, ...rows.map(row)),
  ]);
}

/**
 * @param {string} selector
 * @param {string[]} texts
 */
export function list(selector, texts) {
  rebuild(find(selector), texts, () => texts.map((text) => html("li", {}, ...prose(text))));
}

/**
 * @param {string} label
 * @param {() => void} action
 * @param {Attributes} attributes
 */
export function button(label, action, attributes = {}) {
  const element = html("button", attributes, label);
  element.onclick = action;
  return element;
}
