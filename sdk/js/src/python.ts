/** Starting Python in a worker, with the SDK on LiteRT. */

import { loadPyodide, type PyodideAPI } from "pyodide";
// @ts-expect-error: it has no types
import createPyodideModule from "pyodide/pyodide.asm.mjs";
import lock from "pyodide/pyodide-lock.json" with { type: "json" };
import type { Assets } from "./assets.js";
import { SonoedgeError } from "./errors.js";
import { startLiteRt } from "./litert.js";

declare const SIZES: Record<string, number>; // of each file in bytes, from the build

export type Call = <Value>(name: string, values: unknown[], buffers?: Uint8Array[]) => Value;
type Started = { python: PyodideAPI; call: Call };
type Bytes = Uint8Array<ArrayBuffer>;

const STANDARD_LIBRARY = "/lib/python314.zip";
const NOWHERE = "https://pyodide.invalid/";

const whole = async (stream: ReadableStream) => new Uint8Array(await new Response(stream).arrayBuffer());

/** A `.bin` is gzipped here, since not every host compresses what it sends. */
async function download(url: string, isPacked: boolean, count: (bytes: number) => void): Promise<Bytes> {
  const counter = new TransformStream<Bytes, Bytes>({
    transform(chunk, next) {
      count(chunk.length);
      next.enqueue(chunk);
    },
  });
  try {
    const response = await fetch(url);
    if (!response.ok || !response.body) throw new Error(`status ${response.status}`);
    const body = response.body.pipeThrough(counter);
    return await whole(isPacked ? body.pipeThrough(new DecompressionStream("gzip")) : body);
  } catch (error) {
    const cause = (error as Error).message;
    throw new SonoedgeError("BackendError", `Cannot download ${url} (${cause}). Check the connection, and try again.`);
  }
}

/** A pack is one line of JSON that gives each file's path and size, then the files. */
function unpack(pack: Bytes): [string, Bytes][] {
  let end = pack.indexOf(10) + 1;
  const sizes: [string, number][] = JSON.parse(new TextDecoder().decode(pack.subarray(0, end)));
  return sizes.map(([path, size]) => {
    end += size;
    return [path, pack.subarray(end - size, end)];
  });
}

/** Pyodide can only fetch its parts, and by fixed names, which a bundler would change. So it is handed them. */
async function boot(wasm: Bytes, standardLibrary: Bytes): Promise<PyodideAPI> {
  const own = globalThis.fetch;
  globalThis.fetch = async (url) =>
    String(url).endsWith(".wasm")
      ? new Response(wasm, { headers: { "Content-Type": "application/wasm" } })
      : new Response(standardLibrary);
  try {
    const lockFileContents = JSON.stringify({ info: lock.info, packages: {} });
    return await loadPyodide({ indexURL: NOWHERE, packageBaseUrl: NOWHERE, lockFileContents, createPyodideModule });
  } finally {
    globalThis.fetch = own;
  }
}

/** Any further entries in `urls` are packs. `progress` gets the share that has been downloaded. */
export async function startPython(urls: Assets, progress: (share: number) => void): Promise<Started> {
  const total = Object.keys(urls).reduce((sum, name) => sum + SIZES[name], 0);
  let arrived = 0;
  const count = (bytes: number) => {
    arrived += bytes;
    progress(arrived / total);
  };
  const { python: pythonUrl, litert: litertUrl, ...packs } = urls;
  const [wasm, litert, ...files] = await Promise.all([
    download(pythonUrl, false, count),
    download(litertUrl, false, count).then(startLiteRt),
    ...Object.values(packs).map((url) => download(url, true, count).then(unpack)),
  ]);
  const library = new Map(files.flat());
  const python = await boot(wasm, library.get(STANDARD_LIBRARY) as Bytes);
  library.delete(STANDARD_LIBRARY);
  for (const [path, bytes] of library) {
    python.FS.mkdirTree(path.slice(0, path.lastIndexOf("/")));
    python.FS.writeFile(path, bytes, { canOwn: true } as object);
  }
  const bridge = python.pyimport("sonoedge_js");
  bridge.use_litert(litert);
  const call: Call = (name, values, buffers = []) => {
    const { value, error } = JSON.parse(bridge.call(name, JSON.stringify(values), buffers));
    if (error) throw new SonoedgeError(error.name, error.message);
    return value;
  };
  return { python, call };
}
