/** A caller's pictures, as JSON and buffers that `sonoedge_js.call` puts together again. */

import { type Ask, decode, drawn } from "./decode.js";
import { SonoedgeError } from "./errors.js";

export const isA = (value: unknown, ...kinds: string[]) =>
  kinds.includes(Object.prototype.toString.call(value).slice(8, -1));

/** Pixels are copied before anything is awaited, since the caller may go on to draw the next frame. */
export async function pack(given: unknown, buffers: Uint8Array[], ask: Ask): Promise<unknown> {
  const keep = (bytes: Uint8Array) => buffers.push(bytes) - 1;
  const pixels = ({ data, width, height }: ImageData) => {
    if (!isA(data, "Uint8ClampedArray")) throw new SonoedgeError("InputError", "Give ImageData of 8 bits a channel.");
    return { $bytes: keep(new Uint8Array(data)), width, height };
  };
  if (Array.isArray(given)) return Promise.all(given.map((each) => pack(each, buffers, ask)));
  if (isA(given, "Object")) {
    const views = Object.entries(given as object).map(async ([view, each]) => [view, await pack(each, buffers, ask)]);
    return Object.fromEntries(await Promise.all(views));
  }
  if (isA(given, "ImageData")) return pixels(given as ImageData);
  if (isA(given, "Blob", "File", "ArrayBuffer", "Uint8Array")) {
    const decoded = await decode(new Blob([given as BlobPart]), ask);
    return Array.isArray(decoded) ? { $frames: decoded.map(keep) } : { $bytes: keep(decoded) };
  }
  if (
    isA(
      given,
      "VideoFrame",
      "HTMLVideoElement",
      "HTMLImageElement",
      "HTMLCanvasElement",
      "OffscreenCanvas",
      "ImageBitmap",
    )
  ) {
    const source = given as Record<string, number>;
    const width = source.displayWidth ?? source.videoWidth ?? source.naturalWidth ?? source.width;
    const height = source.displayHeight ?? source.videoHeight ?? source.naturalHeight ?? source.height;
    return pixels(drawn(given as CanvasImageSource, width, height).getImageData(0, 0, width, height));
  }
  throw new SonoedgeError("InputError", "That is not a picture. Give a Blob, an ImageData or a video frame.");
}
