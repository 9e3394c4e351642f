/** The service worker. It keeps one whole version of the site, and never touches the patients, who are in IndexedDB. */

declare const FILES: [name: string, integrity: string][];
declare const VERSION: string;
declare const registration: ServiceWorkerRegistration;
declare function skipWaiting(): Promise<void>;

type Lasting = Event & { request: Request; waitUntil(work: Promise<unknown>): void; respondWith(reply: unknown): void };

const FAMILY = `sonoedge ${registration.scope} `; // one origin may hold several sites
const CACHE = FAMILY + VERSION;
const on = (name: string, handle: (event: Lasting) => void) => addEventListener(name, handle as EventListener);

// With one file missing, or of another version, none is kept and the earlier version stays.
on("install", (event) => {
  const requests = FILES.map(([name, integrity]) => new Request(name, { integrity, cache: "no-cache" }));
  event.waitUntil(caches.open(CACHE).then((cache) => cache.addAll(requests)));
});

on("message", () => skipWaiting());

on("activate", (event) => {
  const isOld = (name: string) => name.startsWith(FAMILY) && name !== CACHE;
  event.waitUntil(caches.keys().then((names) => Promise.all(names.filter(isOld).map((name) => caches.delete(name)))));
});

on("fetch", (event) => {
  const url = event.request.url.split(/[?#]/)[0];
  const kept = caches.match(url === registration.scope ? `${url}index.html` : url, {
    cacheName: CACHE,
    ignoreVary: true,
  });
  // Some hosts redirect index.html, and a browser refuses a redirected reply for a page.
  event.respondWith(kept.then((reply) => (reply ? new Response(reply.body, reply) : fetch(event.request))));
});

export {};
