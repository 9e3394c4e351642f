/** The types of sonoedge_app/pages/blocks.py, as `to_plain` gives them. */

export type Tone = "urgent" | "doubt" | "clear" | "neutral";
export type Call = { name: string; args: string[]; busy: string };
export type Point = [number, number];

export type Button = { type: "Button"; words: string; action: Call; kind: string; icon: string; enabled: boolean };
export type Field = {
  type: "Field";
  title: string;
  value: string;
  change: Call;
  hint: string;
  unit: string;
  keys: "text" | "plain" | "digits" | "secret" | "pin";
  longest: number;
  enter: Call | null;
};
export type Choice = {
  type: "Choice";
  options: { key: string; words: string; swatches: string[] }[];
  chosen: string;
  change: Call;
  across: number;
};
export type Block =
  | Button
  | Field
  | Choice
  | { type: "Text"; words: string; style: string; tone: Tone | null }
  | { type: "Notice"; tone: Tone; lines: string[]; title: string }
  | { type: "Banner"; tone: Tone; kind: string; headline: string; dateline: string }
  | { type: "Fact"; name: string; value: string; tone: Tone }
  | { type: "Meter"; name: string; share: number; figure: string }
  | { type: "Picture"; source: Call; caption: string; shape: number }
  | { type: "Item"; title: string; action: Call; icon: string; status: string; detail: string; tone: Tone }
  | { type: "Row" | "Group" | "Card"; blocks: Block[]; title?: string };

export interface Stage {
  source: Call;
  mode: "plain" | "box" | "corners";
  extent: Point;
  points: number[] | Point[] | null;
  change: Call | null;
  tools: Button[];
}

export interface Page {
  title: string;
  subtitle: string;
  body: Block[];
  aside: Block[];
  actions: Block[];
  back: Button | null;
  tools: Button[];
  stage: Stage | null;
  dialog: { title: string; lines: string[]; buttons: Button[] } | null;
  key: string;
}

/** What `Session` in platforms/browser.py answers, and whether the worker could then save. */
export interface Screen {
  page: Page;
  language: string;
  isOpen: boolean;
  isHome: boolean;
  hasPatients: boolean;
  backUp: Call | null;
  wanted?: "photo" | "scan" | "model" | "backup";
  share?: { path: string; type: string };
  file?: File;
  isSaved: boolean;
}

export interface Aim {
  outline: Point[] | null;
  reasons: { code: string; advice: string }[];
}

export interface Shell {
  /** A press. It is ignored while an earlier one is being carried out. */
  press(call: Call): void;
  /** What was typed, chosen or dragged. None is ignored. */
  change(call: Call, value: unknown): void;
  picture(source: Call): Promise<Blob | null>;
}
