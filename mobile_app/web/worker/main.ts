/** The app's worker: Python, and the store. No screen is shown before what led to it has been saved, or has failed to. */

import type { PyodideAPI } from "pyodide";
import type { Assets } from "../../../sdk/js/src/assets.js";
import { announce, serve } from "../../../sdk/js/src/channel.js";
import type { Decoded } from "../../../sdk/js/src/decode.js";
import { type Call as SdkCall, startPython } from "../../../sdk/js/src/python.js";
import { checkSignature } from "../../../sdk/js/src/signatures.js";
import type { Aim, Call, Screen } from "../page.js";
import { cipher, type PythonBytes } from "./cipher.js";
import { claim, FOLDER, Store } from "./store.js";

export type News = number | "elsewhere";

let python: PyodideAPI;
let sdk: SdkCall;
let store: Store;
let session: ReturnType<PyodideAPI["pyimport"]>;

async function saved(json: string): Promise<Screen> {
  const screen: Screen = JSON.parse(json);
  if (screen.share) {
    const { path, type } = screen.share;
    screen.file = new File([python.FS.readFile(path) as BlobPart], path.slice(path.lastIndexOf("/") + 1), { type });
  }
  return { ...screen, isSaved: await store.save() };
}

const functions = {
  async start(urls: Assets, name: string, locale: string) {
    await claim(name, () => announce("elsewhere"));
    ({ python, call: sdk } = await startPython(urls, announce));
    store = new Store(name, python.FS);
    await store.load();
    const models = `${FOLDER}/models`;
    const files: string[] = python.FS.analyzePath(models, false).exists ? python.FS.readdir(models) : [];
    for (const file of files) if (file.endsWith(".sono")) await checkSignature(sdk, `${models}/${file}`);
    session = python.pyimport("sonoedge_app.platforms.browser").Session(FOLDER, locale, cipher);
    return saved(session.start());
  },
  act: (call: Call, values: unknown[]) => saved(session.act(JSON.stringify(call), JSON.stringify(values))),
  wasAway: (seconds: number) => saved(session.was_away(seconds)),
  async answer(file: Decoded | null, problem: string) {
    if (file instanceof Uint8Array) await checkSignature(sdk, file);
    return saved(session.answer(file ? [file].flat() : [], Array.isArray(file), problem));
  },
  aim: ({ data, width, height }: ImageData): Aim => JSON.parse(session.aim(data, width, height)),
  call: (name: string, values: unknown[], buffers?: Uint8Array[]): unknown => sdk(name, values, buffers),
  picture(source: Call) {
    const png: PythonBytes | undefined = session.picture(JSON.stringify(source));
    const blob = png ? new Blob([png.toJs()], { type: "image/png" }) : null;
    png?.destroy();
    return blob;
  },
};

export type AppWorker = typeof functions;
serve(functions);
