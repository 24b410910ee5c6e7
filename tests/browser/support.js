// The real server and a real browser.

import { execSync, spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";

import { chromium } from "playwright-core";

export const BIN = process.env.PREFIXSIM;

export async function serve() {
  const server = spawn(BIN, ["serve", "--port", "0", "--no-open"], { stdio: ["ignore", "pipe", "ignore"] });
  process.on("exit", () => server.kill());
  const [url] = await once(createInterface(server.stdout), "line");
  return { url, stop: () => server.kill() };
}

export function launch() {
  return chromium.launch({
    executablePath: process.env.CHROMIUM ?? execSync("command -v chromium", { encoding: "utf8" }).trim(),
    args: ["--disable-gpu", "--disable-quic", "--disable-lcd-text"],
  });
}

/** Waits until the page shows the last answer for its address. */
export function settled(page) {
  return page.waitForFunction(
    () => !document.querySelector("body.stale, #page[hidden]") && !document.querySelector("#status").textContent,
  );
}
