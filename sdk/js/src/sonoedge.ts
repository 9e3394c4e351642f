/** The sonoedge SDK in a browser. The Python SDK does the work, in a worker, with no network but for its own files. */

import { assets } from "./assets.js";
import { connect, type Remote } from "./channel.js";
import { type Ask, bytesOf } from "./decode.js";
import { SonoedgeError } from "./errors.js";
import { pack } from "./pictures.js";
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

/** An option that is misspelt would otherwise change the answer in silence. */
function only(options: object, ...known: string[]): object {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown)
    throw new SonoedgeError("InputError", `There is no option "${unknown}". Choose from: ${known.join(", ")}.`);
  // JSON would turn these into null, which means that there is no value.
  JSON.stringify(options, (name, value) => {
    if (typeof value !== "number" || Number.isFinite(value)) return value;
    throw new SonoedgeError("InputError", `The options hold ${value} at "${name}". Give a number.`);
  });
  return options;
}

async function askAbout<Value>(name: string, pictures: unknown, values: (packed: unknown) => unknown[]) {
  const buffers: Uint8Array[] = [];
  return (await ask(name, values(await pack(pictures, buffers, ask)), buffers)) as Value;
}

/** Open a .sono bundle, by default the embedded one, and prove that it runs correctly in this browser. */
export async function load(bundle?: Blob | BufferSource | null, options: LoadOptions = {}): Promise<Model> {
  only(options, "onProgress");
  if (bundle != null && !(bundle instanceof Blob || bundle instanceof ArrayBuffer || ArrayBuffer.isView(bundle))) {
    throw new SonoedgeError("BundleError", "That is not a bundle. Give the bytes of a .sono file.");
  }
  await start(options.onProgress);
  const key = ++lastKey;
  const buffers = bundle ? [await bytesOf(new Blob([bundle]))] : [];
  const about = (await ask("load", [key, bundle ? { $bytes: 0 } : null, {}], buffers)) as Pick<
    Model,
    "manifest" | "card"
  >;
  return {
    ...about,
    predict: (images, settings = {}) =>
      askAbout<Result>("predict", images, (packed) => [key, packed, only(settings, "roi", "clinical", "source")]),
    live: async (settings = {}) => openLive(key, only(settings, "roi", "clinical", "source")),
  };
}

/** Find the display and the scan area in a picture. `corners` gives the display by hand. */
export function findScan(image: Picture, options: { corners?: Corners; source?: Source } = {}): Promise<Scan> {
  return askAbout("find_scan", image, (packed) => [packed, only(options, "corners", "source")]);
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
