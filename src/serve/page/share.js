// What is on show, to take away: as a command, as a scenario file or as a chart.

import { get } from "./api.js";
import { find, html, say } from "./dom.js";
import { report } from "./problem.js";
import * as state from "./state.js";

const TITLES = { command: "The command that gives these figures", toml: "The scenario that gives these figures" };
const dialog = find("#share", HTMLDialogElement);
const box = find("#share-text");

/** Null while the present state has no answer. @type {import("./api.js").Answer | null} */
let answer = null;
/** What the open dialog still waits for. @type {keyof typeof TITLES | null} */
let awaited = null;

/** @param {import("./api.js").Answer | null} latest */
export function showShare(latest) {
  answer = latest;
  if (!answer || !awaited || !dialog.open) return;
  const file = find("#share-file", HTMLAnchorElement);
  box.textContent = answer[awaited];
  file.href = `data:application/toml,${encodeURIComponent(answer[awaited])}`;
  file.hidden = awaited !== "toml";
  find("#share-copy").hidden = false;
  awaited = null;
  void copy();
}

/**
 * The click that opens it may also have ended the typing of a value, so the text can come later.
 * @param {keyof typeof TITLES} what
 */
function open(what) {
  awaited = what;
  say("#share-title", TITLES[what]);
  say("#share-status", "Waiting for the figures…");
  box.textContent = "";
  find("#share-file").hidden = find("#share-copy").hidden = true;
  dialog.showModal();
  showShare(answer);
}

async function copy() {
  const copied = await navigator.clipboard.writeText(box.textContent ?? "").then(() => true, () => false);
  say("#share-status", copied ? "Copied to the clipboard." : "Not copied yet: press Copy, or select the text.");
}

/**
 * Saves a chart of the present state, once all its trials have run.
 * @param {HTMLElement} button
 * @param {string} file
 */
export async function saveChart(button, file) {
  if (button.ariaBusy === "true") return;
  const label = button.textContent;
  [button.ariaBusy, button.textContent] = ["true", `${label}…`];
  const { value, problem } = await get(`api/chart?${state.query()}&chart=${file}`, (response) => response.blob());
  [button.ariaBusy, button.textContent] = ["false", label];
  if (problem) report(problem);
  if (value) html("a", { href: URL.createObjectURL(value), download: file }).click();
}

find("#show-command").onclick = () => open("command");
find("#show-toml").onclick = () => open("toml");
find("#save-chart").onclick = () => saveChart(find("#save-chart"), "explorer.png");
find("#share-copy").onclick = copy;
find("#share-close").onclick = () => dialog.close();
