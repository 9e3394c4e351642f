/**
 * The app's folder, which Python sees in memory, kept in IndexedDB.
 *
 * Each save is one transaction, made between actions, when no file is half written. So a crash leaves the folder as it
 * was after some whole action. Files are kept in pieces, so that a keystroke does not rewrite the whole history.
 */

import type { PyodideAPI } from "pyodide";

export const FOLDER = "/clinic";
const NOT_KEPT = `${FOLDER}/outbox`; // each start empties it
const PIECES = "pieces"; // by [path, number]
const PIECE = 64 * 1024;
const CLOCK_STEP = 2000; // milliseconds. A file changed this lately may change again and keep its time

type Kept = { pieces: Uint8Array[]; trustedTime: number | null };

const outcome = <Value>(request: IDBRequest<Value>) =>
  new Promise<Value>((resolve, reject) => {
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });

function same(a: Uint8Array, b: Uint8Array | undefined): boolean {
  if (a.length !== b?.length) return false;
  for (let index = 0; index < a.length; index++) if (a[index] !== b[index]) return false;
  return true;
}

/** Wait until no other tab has the store, then hold it until this worker ends. */
export function claim(name: string, whenTaken: () => void): Promise<void> {
  const told = setTimeout(whenTaken, 1000); // a page that is being reloaded lets go in a moment
  return new Promise((resolve) => {
    navigator.locks.request(name, () => {
      clearTimeout(told);
      resolve();
      return new Promise(() => {});
    });
  });
}

export class Store {
  private kept = new Map<string, Kept>();
  private isInDoubt = false;

  constructor(
    private readonly name: string,
    private readonly files: PyodideAPI["FS"],
  ) {}

  async load(): Promise<void> {
    const database = await this.open();
    const store = database.transaction(PIECES).objectStore(PIECES);
    const [keys, pieces] = await Promise.all([outcome(store.getAllKeys()), outcome(store.getAll())]);
    database.close();
    (keys as [string, number][]).forEach(([path], index) => {
      if (!this.kept.has(path)) this.kept.set(path, { pieces: [], trustedTime: null });
      this.kept.get(path)?.pieces.push(pieces[index]);
    });
    this.files.mkdirTree(FOLDER);
    for (const [path, { pieces }] of this.kept) {
      const whole = new Uint8Array(pieces.reduce((sum, piece) => sum + piece.length, 0));
      for (const [number, piece] of pieces.entries()) whole.set(piece, number * PIECE);
      this.files.mkdirTree(path.slice(0, path.lastIndexOf("/")));
      this.files.writeFile(path, whole);
    }
  }

  /** Whether the folder is now on the disk. After a failure, the next save writes all of it. */
  async save(): Promise<boolean> {
    const now = new Map<string, Kept>();
    const changes: ((store: IDBObjectStore) => void)[] = this.isInDoubt ? [(store) => store.clear()] : [];
    const earlier = this.isInDoubt ? new Map<string, Kept>() : this.kept;
    for (const [path, time] of this.list(FOLDER)) {
      const old = earlier.get(path);
      now.set(path, old?.trustedTime === time ? old : this.read(path, time, old));
    }
    for (const path of new Set([...now.keys(), ...earlier.keys()])) {
      const [pieces, old] = [now.get(path)?.pieces ?? [], earlier.get(path)?.pieces ?? []];
      for (let number = 0; number < Math.max(pieces.length, old.length); number++) {
        const [piece, key] = [pieces[number], [path, number]];
        if (piece !== old[number]) changes.push((store) => (piece ? store.put(piece, key) : store.delete(key)));
      }
    }
    try {
      if (changes.length) await this.commit(changes);
      [this.kept, this.isInDoubt] = [now, false];
    } catch {
      this.isInDoubt = true;
    }
    return !this.isInDoubt;
  }

  private async commit(changes: ((store: IDBObjectStore) => void)[]): Promise<void> {
    const database = await this.open();
    const transaction = database.transaction(PIECES, "readwrite", { durability: "strict" });
    try {
      for (const change of changes) change(transaction.objectStore(PIECES));
      await new Promise((resolve, reject) => Object.assign(transaction, { oncomplete: resolve, onabort: reject }));
    } catch (error) {
      if (!(error instanceof Event)) transaction.abort(); // or the changes so far would be kept
      throw error;
    } finally {
      database.close();
    }
  }

  /** It is opened for each use, as a phone may close it while the app is in the background. */
  private open(): Promise<IDBDatabase> {
    const request = indexedDB.open(this.name, 1);
    request.onupgradeneeded = () => {
      request.result.createObjectStore(PIECES);
      // If the browser has deleted it under a running app, the changed pieces alone would make a damaged history.
      if (this.kept.size && !this.isInDoubt) request.transaction?.abort();
    };
    return outcome(request);
  }

  private read(path: string, time: number, old: Kept | undefined): Kept {
    const bytes: Uint8Array = this.files.readFile(path);
    const pieces = Array.from({ length: Math.ceil(bytes.length / PIECE) || 1 }, (_, number) => {
      const piece = bytes.subarray(number * PIECE, (number + 1) * PIECE);
      return old && same(piece, old.pieces[number]) ? old.pieces[number] : piece.slice();
    });
    return { pieces, trustedTime: Date.now() - time > CLOCK_STEP ? time : null };
  }

  private list(folder: string): [path: string, time: number][] {
    return this.files.readdir(folder).flatMap((name: string): [string, number][] => {
      const path = `${folder}/${name}`;
      if (name === "." || name === ".." || path === NOT_KEPT) return [];
      const { mode, mtime } = this.files.stat(path);
      return this.files.isDir(mode) ? this.list(path) : [[path, Number(mtime)]];
    });
  }
}
