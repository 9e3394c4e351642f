/** The results have the fields of the Python SDK's `to_dict()`, and the options are its arguments. */

/** A file, which may be a clip, or pixels. */
export type Picture = Blob | ArrayBuffer | Uint8Array | ImageData | Exclude<CanvasImageSource, SVGImageElement>;
/** One for each image, and by the view's name if the model has several views. */
export type Each<One> = One | One[] | Record<string, One | One[]>;
/** x, y, width and height in pixels of the upright picture, or "full" for one that is already the crop. */
export type Roi = [number, number, number, number] | "full";
export type Source = "photo" | "export";
/** Clockwise from the screen's top left. */
export type Corners = [number, number][];
export type Clinical = Record<string, number | string | null>;

export interface Reason {
  code: string;
  advice: string;
}

export interface ImageResult {
  name: string;
  view: string;
  source: Source;
  box: number[];
  frame: number | null;
  reasons: Reason[];
}

export interface Provenance {
  sdk: string;
  model: string;
  version: string;
  /** Of the bundle's file. */
  sha256: string;
  backend: string;
  scan_locator: string;
}

export interface Result {
  outcome: "confident" | "uncertain" | "unusable";
  /** Null unless the outcome is confident. */
  label: string | null;
  probabilities: Record<string, number> | null;
  uncertainty: number | null;
  missing: string[];
  reasons: Reason[];
  advice: string;
  images: ImageResult[];
  provenance: Provenance;
  [more: string]: unknown;
}

export interface Scan {
  source: Source;
  basis: string | null;
  display: Corners | null;
  area: Corners | null;
  reasons: Reason[];
}

export interface Update {
  /** The patient's result so far. Null before the first frame. */
  result: Result | null;
  /** What the probe shows now. It is stale after two seconds with no usable frame. */
  status: { usable: boolean; reasons: Reason[]; stale: boolean };
}

export interface Live {
  /** Judge a frame. One that is offered while another is being judged is dropped, and gives null. */
  push(frame: Picture): Promise<Update | null>;
  latest(): Promise<Update>;
  close(): Promise<void>;
}

export interface Model {
  manifest: Record<string, unknown>;
  card: string;
  provenance: Provenance;
  /** Judge one patient. */
  predict(
    images: Each<Picture>,
    options?: { roi?: Each<Roi | null>; clinical?: Clinical; source?: Source; rotation?: 0 | 90 | 180 | 270 },
  ): Promise<Result>;
  /** Start a running result for one patient. Start another for the next patient. */
  live(options?: { roi?: Roi; clinical?: Clinical; source?: Source | null }): Promise<Live>;
}

export interface LoadOptions {
  /** Gets the share of the download that has arrived, from 0 to 1. */
  onProgress?: (share: number) => void;
  /** Refuse a bundle whose file has another SHA-256. */
  sha256?: string;
  /** Refuse a bundle that none of these keys signed. Each is the text of a .pub file. */
  trustedKeys?: string[];
}
