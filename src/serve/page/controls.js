// The controls. The server says which there are, and what each offers.

import { find, html, offer, rebuild, say } from "./dom.js";
import * as state from "./state.js";

/** @typedef {import("./api.js").Control} Control */
/** @typedef {{parts: HTMLElement[], show: (control: Control) => void}} Widget */

const MOST_SEGMENTS = 4;

/** How to bring each control's element up to date. @type {WeakMap<Element, (control: Control) => void>} */
const updates = new WeakMap();

/** @param {import("./api.js").Answer} answer */
export function showPanel(answer) {
  const experiment = find("#experiment", HTMLSelectElement);
  offer(experiment, answer.experiments.map((id) => ({ id, label: id })), answer.experiment);
  // The server drops a pin that no longer holds, and says why.
  const pin = answer.reference && state.get("pin");
  experiment.onchange = find("#reset").onclick = () => state.go({ experiment: experiment.value, ...(pin && { pin }) });
  say("#pin", pin ? "Unpin" : "Pin to compare");
  find("#pin").onclick = () => state.change({ pin: pin ? null : `${state.query("pin")}&fingerprint=${answer.fingerprint}` });
  showControls(find("#controls"), answer.controls);
}

/**
 * @param {HTMLElement} parent
 * @param {Control[]} controls
 */
export function showControls(parent, controls) {
  const kinds = controls.map((control) => [control.id, control.label, widgetFor(control).name]);
  const focused = document.activeElement?.closest(".control")?.id;
  rebuild(parent, kinds, () => controls.map((control) => make(control, `${parent.id}-${control.id}`)));
  controls.forEach((control, index) => updates.get(parent.children[index])?.(control));
  // A change can bring other controls, and the keyboard must keep its place among them.
  const input = focused && document.getElementById(focused)?.querySelector("input:checked, select, [type=range]");
  if (document.activeElement === document.body && input instanceof HTMLElement) input.focus();
}

/** @param {Control} control */
function widgetFor({ scale, stops, needs }) {
  if (scale !== "names") return slider;
  return needs || stops.length > MOST_SEGMENTS ? menu : segments;
}

/**
 * @param {Control} control
 * @param {string} id
 */
function make(control, id) {
  const widget = widgetFor(control)(control, id, (value, how = state.change) => how({ [control.id]: value }));
  const needs = html("small");
  const label = html("label", { for: id, id: `${id}-label` }, control.label);
  const element = html("div", { class: "control", id: `${id}-control` }, label, needs, ...widget.parts);
  widget.parts.forEach((part) => part.setAttribute("aria-description", control.hint));
  for (const event of ["pointerenter", "focusin"]) element.addEventListener(event, () => say("#hint", control.hint));
  updates.set(element, (now) => {
    const width = now.stops.reduce((sum, stop) => sum + stop.label.length, 0);
    const isShort = now.label.length < 11 && (widgetFor(now) === menu || width < 20);
    element.classList.toggle("inline", now.scale === "names" && isShort);
    element.classList.toggle("idle", now.needs !== null);
    needs.textContent = now.needs;
    widget.parts.forEach((part) => part.toggleAttribute("disabled", now.needs !== null));
    widget.show(now);
  });
  return element;
}

/** @typedef {(control: Control, id: string, set: (value: string, how?: typeof state.change) => void) => Widget} Maker */

/** A slider over the stops, and a box in which to type any other value. @type {Maker} */
function slider({ label, stops }, id, set) {
  const box = html("input", { type: "text", "aria-label": `${label}, exact value`, autocomplete: "off" });
  const range = html("input", { type: "range", id, min: 0 });
  let [isTyping, isDragging] = [false, false];
  box.oninput = () => (isTyping = true);
  box.onblur = () => (isTyping = false);
  box.onfocus = () => box.select();
  box.onchange = () => {
    isTyping = false;
    set(box.value);
  };
  range.oninput = () => {
    box.value = stops[range.valueAsNumber].label;
    // One drag is one entry in the browser's history.
    set(stops[range.valueAsNumber].id, isDragging ? state.amend : state.change);
    isDragging = true;
  };
  range.onchange = range.onpointerup = () => (isDragging = false);
  return {
    parts: [box, range],
    show(now) {
      stops = now.stops;
      range.max = String(stops.length - 1);
      range.valueAsNumber = stops.findIndex((stop) => stop.id === now.value.id);
      range.ariaValueText = now.value.label;
      box.classList.toggle("long", now.value.label.length > 8);
      if (!isTyping && box.value !== now.value.label) box.value = now.value.label;
    },
  };
}

/** @type {Maker} */
function menu(_, id, set) {
  const select = html("select", { id });
  select.onchange = () => set(select.value);
  return { parts: [select], show: ({ stops, value }) => offer(select, stops, value.id) };
}

/** @type {Maker} */
function segments(_, id, set) {
  const group = html("div", { class: "segments", role: "radiogroup", "aria-labelledby": `${id}-label` });
  /** @param {import("./api.js").Stop} stop */
  const segment = (stop) => {
    const radio = html("input", { type: "radio", name: id, value: stop.id });
    radio.onchange = () => set(stop.id);
    return html("label", {}, radio, stop.label);
  };
  return {
    parts: [group],
    show({ stops, value }) {
      rebuild(group, stops, () => stops.map(segment));
      group.querySelectorAll("input").forEach((radio) => (radio.checked = radio.value === value.id));
    },
  };
}
