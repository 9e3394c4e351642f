/** The sonoedge SDK in a browser. The Python SDK does the work, in a worker, with no network but for its own files. */

import { assets } from "./assets.js";
import { connect, type Remote } from "./channel.js";
import { type Ask, bytesOf } from "./decode.js";
import { SonoedgeError } from "./errors.js";
import { isA, pack } from "./pictures.js";
import { checkBrowser } from "./support.js";
import type { Corners, Live, LoadOptions, Model, Picture, Result, Scan, Source, Update } from "./types.js";
import type { SdkWorker } from "./worker.js";

export type * from "./types.js";
export { SonoedgeError };

let started: Promise<Remote<SdkWorker>> | undefined;
let lastKey = 0;

function start(onProgress: (share: number) => void = () => {}): Promise<Remote<SdkWorker>> {
  checkBrowser();
  started ??= (async () => {
    const script = new URL("./sonoedge-worker.js", import.meta.url); // apart from `new Worker`, so that bundlers only copy it
    const worker = new Worker(script, { type: "module" });
    const remote = connect<SdkWorker, number>(worker, onProgress);
    await remote("start", assets()).catch((error) => {
      worker.terminate();
      started = undefined; // so that a later call tries again
      throw error;
    });
    return remote;
  })();
  return started;
}

const ask: Ask = async (name, values, buffers) => (await start())("call", name, values, buffers);

/** A copy, since the caller may reuse the object for the next patient. A misspelt option would change the answer. */
function only(options: object, ...known: string[]): object {
  if (!isA(options, "Object")) {
    throw new SonoedgeError("InputError", `Give the options as an object, with any of: ${known.join(", ")}.`);
  }
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown)
    throw new SonoedgeError("InputError", `There is no option "${unknown}". Choose from: ${known.join(", ")}.`);
  // JSON would turn NaN into null and a Map into {}, which mean that there is no value.
  const json = JSON.stringify(options, function (name, value) {
    const given = this[name];
    if (Number.isFinite(given) || name === "onProgress") return value;
    if (isA(given, "Object", "Array", "String", "Boolean", "Null", "Undefined")) return value;
    const what = typeof given === "number" ? given : `a ${given.constructor.name}`;
    const wanted = "Give a number, a string, an array or a plain object.";
    throw new SonoedgeError("InputError", `The options hold ${what} at "${name}". ${wanted}`);
  });
  return JSON.parse(json);
}

async function askAbout<Value>(name: string, pictures: unknown, values: (packed: unknown) => unknown[]) {
  const buffers: Uint8Array[] = [];
  return (await ask(name, values(await pack(pictures, buffers, ask)), buffers)) as Value;
}

/** Open a .sono bundle, by default the embedded one, and prove that it runs correctly in this browser. */
export async function load(bundle?: Blob | BufferSource | null, options: LoadOptions = {}): Promise<Model> {
  const trust: LoadOptions = only(options, "onProgress", "sha256", "trustedKeys");
  if (bundle != null && !(bundle instanceof Blob || bundle instanceof ArrayBuffer || ArrayBuffer.isView(bundle))) {
    throw new SonoedgeError("BundleError", "That is not a bundle. Give the bytes of a .sono file.");
  }
  const remote = await start(options.onProgress);
  const key = ++lastKey;
  const bytes = bundle ? await bytesOf(new Blob([bundle])) : null;
  if (trust.trustedKeys != null) await remote("checkSignature", bytes);
  const values = [key, bytes && { $bytes: 0 }, trust];
  const about = (await ask("load", values, bytes ? [bytes] : [])) as Pick<Model, "manifest" | "card" | "provenance">;
  return {
    ...about,
    async predict(images, settings = {}) {
      const copy = only(settings, "roi", "clinical", "source", "rotation");
      return askAbout<Result>("predict", images, (packed) => [key, packed, copy]);
    },
    live: async (settings = {}) => openLive(key, only(settings, "roi", "clinical", "source")),
  };
}

/** Find the display and the scan area in a picture. `corners` gives the display by hand. */
export async function findScan(image: Picture, options: { corners?: Corners; source?: Source } = {}): Promise<Scan> {
  const copy = only(options, "corners", "source");
  return askAbout("find_scan", image, (packed) => [packed, copy]);
}

async function openLive(model: number, options: object): Promise<Live> {
  const key = ++lastKey;
  let isBusy = false;
  await ask("open_live", [key, model, options]);
  return {
    async push(frame) {
      if (isBusy) return null;
      isBusy = true;
      try {
        return await askAbout<Update>("push", frame, (packed) => [key, packed]);
      } finally {
        isBusy = false;
      }
    },
    latest: async () => (await ask("push", [key, null])) as Update,
    close: async () => void (await ask("close", [key])),
  };
}
