import { SonoedgeError } from "./errors.js";

const HEADER = [0, 97, 115, 109, 1, 0, 0, 0];
// Each is the smallest module that uses the feature.
const SIMD = [1, 5, 1, 96, 0, 1, 123, 3, 2, 1, 0, 10, 10, 1, 8, 0, 65, 0, 253, 15, 253, 98, 11];
const EXCEPTIONS = [1, 4, 1, 96, 0, 0, 3, 2, 1, 0, 10, 8, 1, 6, 0, 6, 64, 25, 11, 11];

/** Refuse a browser that lacks what the SDK needs, or any of `more`, and name what it lacks. */
export function checkBrowser(more: Record<string, unknown> = {}): void {
  const runs = (code: number[]) => globalThis.WebAssembly?.validate(new Uint8Array([...HEADER, ...code]));
  const needs = {
    "WebAssembly with SIMD and exceptions": runs(SIMD) && runs(EXCEPTIONS),
    "Web Workers": globalThis.Worker,
    DecompressionStream: globalThis.DecompressionStream,
    OffscreenCanvas: globalThis.OffscreenCanvas,
    ...more,
  };
  const lacking = Object.entries(needs).flatMap(([name, found]) => (found ? [] : [name]));
  if (lacking.length) {
    throw new SonoedgeError("BackendError", `This browser lacks ${lacking.join(", ")}. Update it, or use another.`);
  }
}
