import type { Assets } from "./assets.js";
import { announce, serve } from "./channel.js";
import { type Call, startPython } from "./python.js";

let sdk: Call;

const functions = {
  async start(urls: Assets) {
    sdk = (await startPython(urls, announce)).call;
  },
  call: (name: string, values: unknown[], buffers: Uint8Array[] = []): unknown => sdk(name, values, buffers),
};

export type SdkWorker = typeof functions;
serve(functions);
