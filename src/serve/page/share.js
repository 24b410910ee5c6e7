// What is on show, to take away: as a command, as a scenario file or as a chart.

import { chartAddress } from "./api.js";
import { find, say } from "./dom.js";
import * as state from "./state.js";

const CHART = "hit-and-latency";
const dialog = find("#share", HTMLDialogElement);
find("#share-close").onclick = () => dialog.close();

/** @param {import("./api.js").Answer} answer */
export function showShare({ command, toml, charts }) {
  find("#show-command").onclick = () => show("The command that gives these figures", command, false);
  find("#show-toml").onclick = () => show("The scenario that gives these figures", toml, true);
  const link = find("#save-chart", HTMLAnchorElement);
  link.download = `${CHART}.png`;
  link.href = chartAddress(state.query(), link.download);
  link.hidden = !charts.some((chart) => chart.id === CHART);
}

/**
 * @param {string} title
 * @param {string} text
 * @param {boolean} isFile
 */
async function show(title, text, isFile) {
  const file = find("#share-file", HTMLAnchorElement);
  file.hidden = !isFile;
  file.href = `data:application/toml,${encodeURIComponent(text)}`;
  say("#share-title", title);
  say("#share-status", "");
  find("#share-text").textContent = text;
  dialog.showModal();
  const copied = await navigator.clipboard.writeText(text).then(() => true, () => false);
  say("#share-status", copied ? "Copied to the clipboard." : "Select it to copy it.");
}
