// The site in build/web, beside the native SDK on one thread. Run `make web`, then `node benchmarks/web.js`.

import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { BOX, launch, native, SAMPLE, SITE, scratch, serve } from "../tests/web/browser.js";

const SCALES = { "3 MP": 1.25, "12 MP": 2.5 }; // of the sample photo

const gzipped = readdirSync(SITE).map((name) => gzipSync(readFileSync(join(SITE, name))).length);
console.log(`Download, gzipped: ${(gzipped.reduce((sum, size) => sum + size) / 1e6).toFixed(1)} MB`);

const server = await serve(SITE, { "blank.html": "<p>", "photo.jpg": readFileSync(SAMPLE) });
const context = await launch("benchmark");
const page = await context.newPage();
await page.goto(server.url);
const painted = () => performance.getEntriesByName("first-contentful-paint")[0]?.startTime;
await page.waitForSelector("body[data-offline=true]");
console.log(`First screen: ${Math.round(await page.evaluate(painted))} ms`);

const starts = [];
for (let round = 0; round < 3; round++) {
  await page.goto(`${server.url}blank.html`);
  const start = async (roi) => {
    globalThis.model = await (await import("./sonoedge.js")).load();
    await model.predict(await (await fetch("photo.jpg")).blob(), { roi });
    return performance.now();
  };
  starts.push(await page.evaluate(start, BOX));
}
console.log(`Later starts, to the first answer: ${starts.map((time) => (time / 1000).toFixed(1)).join(", ")} s`);

for (const [name, scale] of Object.entries(SCALES)) {
  const [path, roi] = [join(scratch, "large.jpg"), BOX.map((edge) => edge * scale)];
  native("enlarged", path, String(scale));
  server.files[`${scale}.jpg`] = readFileSync(path);
  const quickest = async ([file, roi]) => {
    const [photo, times] = [await (await fetch(file)).blob(), []];
    for (let round = 0; round < 30; round++) {
      const start = performance.now();
      await model.predict(photo, { roi });
      times.push(performance.now() - start);
    }
    return Math.min(...times);
  };
  const [web, own] = [await page.evaluate(quickest, [`${scale}.jpg`, roi]), native("timed", path, ...roi.map(String))];
  console.log(`${name}: ${web.toFixed(0)} ms, native ${own.toFixed(0)} ms, ${(web / own).toFixed(1)} times`);
}
await context.close();
await server.stop();
