// What the tests share: Chromium at a phone's size, a plain static server, and the native SDK.

import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { delimiter, extname, join } from "node:path";
import { chromium } from "playwright-core";

export const SITE = "build/web";
export const SAMPLE = "sdk/sonoedge/assets/photo.jpg";
export const BOX = [686, 480, 476, 354];
export const PATIENCE = Number(process.env.PATIENCE ?? 120_000);
export const scratch = mkdtempSync(join(tmpdir(), "sonoedge-web-"));
process.on("exit", () => rmSync(scratch, { recursive: true, force: true, maxRetries: 5 }));

const TYPES = { ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".png": "image/png" };
const FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"];

/** Under a sub-path, with no special headers. `files` adds to the folder's, or replaces them. */
export async function serve(folder, files = {}) {
  const server = createServer(async (request, response) => {
    const name = new URL(request.url, "http://x").pathname.replace(/^\/clinic\//, "") || "index.html";
    const body = (await files[name]) ?? (existsSync(join(folder, name)) ? readFileSync(join(folder, name)) : null);
    response.writeHead(body === null ? 404 : 200, { "Content-Type": TYPES[extname(name)] ?? "text/plain" }).end(body);
  });
  const listen = (port) => new Promise((resolve) => server.listen(port, "127.0.0.1", resolve));
  await listen(0);
  const { port } = server.address();
  const stop = () => new Promise((resolve) => server.close(resolve).closeAllConnections());
  return { url: `http://127.0.0.1:${port}/clinic/`, files, stop, restart: () => listen(port) };
}

export async function launch(profile, flags = []) {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, "chromium"));
  const context = await chromium.launchPersistentContext(join(scratch, profile), {
    executablePath: process.env.CHROMIUM ?? onPath.find(existsSync),
    args: [...FLAGS, ...flags],
    viewport: { width: 390, height: 800 },
    locale: "en-GB",
  });
  context.setDefaultTimeout(PATIENCE);
  return context;
}

/** Run a function of tests/web/native.py, and return what it does. */
export function native(...words) {
  const python = process.env.SONOEDGE_PYTHON ?? ".venv/bin/python";
  return JSON.parse(execFileSync(python, ["tests/web/native.py", ...words], { encoding: "utf8" }));
}
