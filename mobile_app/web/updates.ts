/** Keeping the site for use offline, and changing to a new version only as the app starts. */

const workers = () => navigator.serviceWorker;

/** If a new version has been downloaded, load the page again as that version, and never return. */
export async function takeUpdate(): Promise<void> {
  const waiting = (await workers().getRegistration())?.waiting;
  if (!waiting || !workers().controller) return;
  const change = async () => {
    if (waiting.state === "installed") {
      waiting.postMessage("take over");
      await new Promise((resolve) => Object.assign(waiting, { onstatechange: resolve }));
    }
    location.reload();
    await new Promise(() => {});
  };
  // Another tab may be at work with the old version. The update then waits for a later start.
  await navigator.locks.request(storeName(), { signal: AbortSignal.timeout(2000) }, change).catch(() => {});
}

/** Whether the site is now kept. */
export async function keepOffline(): Promise<boolean> {
  const registration = await workers()
    .register("offline.js", { updateViaCache: "none" })
    .catch(() => workers().getRegistration());
  if (registration?.active) registration.update().catch(() => {}); // there may be no network
  const arriving = registration?.installing;
  if (registration?.active || !arriving) return Boolean(registration);
  return new Promise((resolve) => {
    arriving.onstatechange = () => {
      if (arriving.state === "activated" || arriving.state === "redundant") resolve(arriving.state === "activated");
    };
  });
}

/** Sites under different paths of one origin each have their own history. */
export const storeName = () => `sonoedge ${new URL(".", import.meta.url).pathname}`;
