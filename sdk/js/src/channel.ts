/** Calling a worker's functions. They run one at a time, in the order of the calls. */

import { SonoedgeError } from "./errors.js";

// biome-ignore lint/suspicious/noExplicitAny: each function has its own arguments
type Functions = Record<string, (...values: any[]) => unknown>;
export type Remote<Own extends Functions> = <Name extends keyof Own>(
  name: Name,
  ...values: Parameters<Own[Name]>
) => Promise<Awaited<ReturnType<Own[Name]>>>;

export function connect<Own extends Functions, News>(worker: Worker, hear: (news: News) => void): Remote<Own> {
  const waiting: { resolve: (value: never) => void; reject: (error: Error) => void }[] = [];
  let stopped: Error | undefined;
  worker.onmessage = ({ data }) => {
    if ("news" in data) hear(data.news);
    else if (data.error) waiting.shift()?.reject(new SonoedgeError(data.error.name, data.error.message));
    else waiting.shift()?.resolve(data.value as never);
  };
  worker.onerror = ({ message }) => {
    const cause = message ?? "its script did not load";
    stopped = new SonoedgeError("BackendError", `sonoedge has stopped (${cause}). Load the page again.`);
    for (const call of waiting.splice(0)) call.reject(stopped);
  };
  return (name, ...values) =>
    new Promise((resolve, reject) => {
      if (stopped) throw stopped;
      worker.postMessage({ name, values });
      waiting.push({ resolve, reject });
    });
}

export function serve(functions: Functions): void {
  let turn = Promise.resolve();
  globalThis.onmessage = ({ data }) => {
    turn = turn.then(async () => {
      try {
        postMessage({ value: await functions[data.name](...data.values) });
      } catch (error) {
        const { name = "Error", message = String(error) } = error as Error;
        if (!(error instanceof SonoedgeError)) console.error(error);
        postMessage({ error: { name, message: message.trim().split("\n").at(-1) } }); // a traceback ends with its cause
      }
    });
  };
}

export const announce = (news: unknown): void => postMessage({ news });
