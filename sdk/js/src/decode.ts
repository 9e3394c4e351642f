/** The kinds of file that Python cannot decode here, and the browser may: WebP, HEIC and video. */

import { SonoedgeError } from "./errors.js";

export type Ask = (name: string, values: unknown[], buffers?: Uint8Array[]) => Promise<unknown>;
/** A file that the SDK reads, or a clip's frames as such files. */
export type Decoded = Uint8Array | Uint8Array[];

const MOST_BYTES = 500e6; // a file is held in memory, more than once
const MOST_PIXELS = 64e6;
const FRAME_QUALITY = 0.98; // as PNG, a clip's frames would fill a phone's memory
const PATIENCE = 60_000; // milliseconds for one frame
const PNG_HEADER = 33; // bytes, after which any chunk may come
const UNREADABLE: Record<string, string> = { dicom: "DICOM", gif: "animated GIF", tiff: "compressed TIFF" };

const unreadable = (kind: string) =>
  new SonoedgeError("InputError", `This browser cannot read that ${kind} file. Use a JPEG or a PNG.`);

export const bytesOf = async (blob: Blob) => new Uint8Array(await blob.arrayBuffer());

export function drawn(source: CanvasImageSource, width: number, height: number) {
  if (!(width * height > 0 && width * height <= MOST_PIXELS)) {
    throw new SonoedgeError("InputError", `The picture is ${width}x${height}. Give one of up to 64 megapixels.`);
  }
  const pen = new OffscreenCanvas(width, height).getContext("2d", { willReadFrequently: true });
  if (!pen) throw new SonoedgeError("InputError", "There is not enough free memory for that picture. Shrink it first.");
  pen.drawImage(source, 0, 0, width, height);
  return pen;
}

export async function decode(file: Blob, ask: Ask): Promise<Decoded> {
  if (file.size > MOST_BYTES)
    throw new SonoedgeError("InputError", "The file is over 500 MB, which is the limit. Trim it.");
  const bytes = await bytesOf(file);
  if (bytes[0] === 0xff && bytes[1] === 0xd8 && bytes[128] !== 0x44) return bytes; // a JPEG, and no DICOM preamble
  const kind = await ask("file_kind", [{ $bytes: 0 }], [bytes]);
  if (typeof kind === "string" && kind in UNREADABLE) throw unreadable(UNREADABLE[kind]);
  if (kind === "video") return frames(file, ask);
  if (kind === "other") return bytes;
  return kind === "webp" ? fromWebp(bytes, ask) : bytesOf(await asPng(file, "HEIC"));
}

async function asPng(file: Blob, kind: string): Promise<Blob> {
  const bitmap = await createImageBitmap(file).catch(() => Promise.reject(unreadable(kind)));
  return drawn(bitmap, bitmap.width, bitmap.height).canvas.convertToBlob();
}

/** A browser shows only the first of several frames, and may ignore the EXIF. So that goes round it, to the SDK. */
async function fromWebp(bytes: Uint8Array<ArrayBuffer>, ask: Ask): Promise<Uint8Array> {
  let exif: number[] = [];
  for (let start = 12; start + 8 <= bytes.length; ) {
    const name = String.fromCharCode(...bytes.subarray(start, start + 4));
    const end = start + 8 + new DataView(bytes.buffer).getUint32(start + 4, true);
    if (name === "ANIM") throw unreadable("animated WebP");
    if (name === "EXIF" && !exif.length) {
      exif = (await ask("exif_for_png", [{ $bytes: 0 }], [bytes.slice(start + 8, end)])) as number[];
      bytes.fill(0, start + 8, end);
    }
    start = end + (end % 2);
  }
  const png = await asPng(new Blob([bytes]), "WebP");
  return bytesOf(new Blob([png.slice(0, PNG_HEADER), new Uint8Array(exif), png.slice(PNG_HEADER)]));
}

async function frames(file: Blob, ask: Ask): Promise<Uint8Array[]> {
  if (!globalThis.document)
    throw new SonoedgeError("InputError", "A worker cannot decode video. Pass the clip from a page.");
  const video = Object.assign(document.createElement("video"), { muted: true, playsInline: true, preload: "auto" });
  const after = (event: string, change: Partial<HTMLVideoElement>) =>
    new Promise((resolve, reject) => {
      video.addEventListener(event, resolve, { once: true });
      video.onerror = () => reject(unreadable("video"));
      setTimeout(video.onerror, PATIENCE);
      Object.assign(video, change);
    });
  try {
    await after("loadeddata", { src: URL.createObjectURL(file) });
    // A recording may not state its length, which the browser then finds by going to its end.
    if (!Number.isFinite(video.duration)) await after("seeked", { currentTime: Number.MAX_SAFE_INTEGER });
    if (!video.videoWidth || !Number.isFinite(video.duration)) throw unreadable("video");
    const all = [];
    for (const currentTime of (await ask("frame_times", [video.duration])) as number[]) {
      await after("seeked", { currentTime });
      const { canvas } = drawn(video, video.videoWidth, video.videoHeight);
      all.push(await bytesOf(await canvas.convertToBlob({ type: "image/jpeg", quality: FRAME_QUALITY })));
    }
    return all;
  } finally {
    URL.revokeObjectURL(video.src);
  }
}
