import type { Assets } from "./assets.js";
import { announce, serve } from "./channel.js";
import { type Call, startPython } from "./python.js";
import { checkSignature } from "./signatures.js";

let sdk: Call;

const functions = {
  async start(urls: Assets) {
    sdk = (await startPython(urls, announce)).call;
  },
  checkSignature: (bundle: Uint8Array | null) => checkSignature(sdk, bundle),
  call: (name: string, values: unknown[], buffers: Uint8Array[] = []): unknown => sdk(name, values, buffers),
};

export type SdkWorker = typeof functions;
serve(functions);
