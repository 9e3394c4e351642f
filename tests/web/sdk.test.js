// The npm package, in a new Vite project, in a browser without JSPI.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { after, before, test } from "node:test";
import { BOX, launch, native, SAMPLE, SITE, scratch, serve } from "./browser.js";

const NO_JSPI = "delete WebAssembly.Suspending; delete WebAssembly.promising; delete WebAssembly.Suspender;";
const PROGRAM = `import * as sdk from "sonoedge";
const shares: number[] = [];
const model: Promise<sdk.Model> = sdk.load(null, { onProgress: (share) => shares.push(share) });
const file = async (name: string) => (await fetch(name)).blob();
const refusal = (call: Promise<unknown>) => call.then(() => null, (error) => [error.name, error.message]);
Object.assign(globalThis, { sdk, shares, model, file, refusal });`;

let context, page, server, expected;

before(async () => {
  const [project, inputs] = ["project", "inputs"].map((name) => join(scratch, name));
  const run = (program, ...words) => execFileSync(program, words, { cwd: project, encoding: "utf8" }).trim();
  for (const folder of [project, inputs]) mkdirSync(folder);
  writeFileSync(join(project, "package.json"), '{ "type": "module" }');
  writeFileSync(join(project, "index.html"), '<script type="module" src="main.ts"></script>');
  writeFileSync(join(project, "main.ts"), PROGRAM);
  const packed = run("npm", "pack", "--silent", "--ignore-scripts", resolve("sdk/js"));
  run("npm", "install", "--silent", "--offline", "--no-audit", `./${packed}`);
  run(resolve("node_modules/.bin/tsc"), "--noEmit", "--strict", "--module", "preserve", "main.ts");
  run(resolve("node_modules/.bin/vite"), "build", "--base", "./");

  expected = native("cases", inputs);
  server = await serve(join(project, "dist"), { "photo.jpg": readFileSync(SAMPLE) });
  for (const name of Object.keys(expected.answers)) server.files[name] = readFileSync(join(inputs, name));
  const worker = run("find", "dist", "-name", "sonoedge-worker*");
  server.files[worker.replace("dist/", "")] = NO_JSPI + readFileSync(join(project, worker), "utf8");
  context = await launch("sdk");
  page = await context.newPage();
  await page.goto(server.url);
  await page.evaluate(async () => {
    globalThis.model = await model;
  });
});

after(() => Promise.all([context?.close(), server?.stop()]));

const gist = ({ outcome, label, reasons }) => [outcome, label, reasons];

test("the download's progress rises to the whole", async () => {
  const shares = await page.evaluate(() => shares);
  assert.ok(shares[0] < 1);
  assert.equal(shares.at(-1), 1);
});

test("each file gets the native SDK's result, or its refusal", async () => {
  const outcomes = new Set();
  for (const [name, { roi, result, error }] of Object.entries(expected.answers)) {
    const got = await page.evaluate(
      async ([name, roi]) => model.predict(await file(name), { roi }).catch((error) => [error.name, error.message]),
      [name, roi],
    );
    outcomes.add(result?.outcome);
    if (error) {
      assert.deepEqual(got, error, name);
      continue;
    }
    assert.deepEqual(gist(got), gist(result), `${name}: ${got}`);
    assert.deepEqual(Object.keys(got), Object.keys(result));
    const gap = Math.abs((got.probabilities?.ba ?? 0) - (result.probabilities?.ba ?? 0));
    assert.ok(gap < (name.endsWith(".webm") ? 0.1 : 0.02), `${name} is off by ${gap}`); // video decoders differ
  }
  assert.ok(["confident", "unusable", undefined].every((outcome) => outcomes.has(outcome)));
});

test("a sound file that cannot be read in whole is refused by its kind", async () => {
  for (const name of ["compressed.tiff", "animated.gif", "animated.webp"]) {
    server.files[name] = readFileSync(join(scratch, "inputs/unreadable", name));
    const got = await page.evaluate(async (name) => refusal(model.predict(await file(name), { roi: "full" })), name);
    assert.match(String(got), new RegExp(`^InputError,This browser cannot read that ${name} file`, "i"));
  }
});

test("options that change after a call do not change its answer", async () => {
  const [reused, alone] = await page.evaluate(async (box) => {
    const [photo, roi] = [await file("photo.jpg"), [...box]];
    const first = model.predict(photo, { roi });
    roi[0] -= 200;
    return Promise.all([first, model.predict(photo, { roi: box })]);
  }, BOX);
  assert.deepEqual(reused.images, alone.images);
});

test("pixels, a video frame and a live stream agree with the file", async () => {
  const { results, dropped, closed } = await page.evaluate(async (roi) => {
    const bitmap = await createImageBitmap(await file("photo.png"));
    const pen = new OffscreenCanvas(bitmap.width, bitmap.height).getContext("2d");
    pen.drawImage(bitmap, 0, 0);
    const pixels = pen.getImageData(0, 0, bitmap.width, bitmap.height);
    const live = await model.live({ roi, source: "photo" });
    const [first, dropped] = await Promise.all([live.push(pixels), live.push(pixels)]);
    await live.close();
    const frame = new VideoFrame(bitmap, { timestamp: 0 });
    const results = [await model.predict(pixels, { roi }), await model.predict(frame, { roi }), first.result];
    return { results, dropped, closed: await refusal(live.push(pixels)) };
  }, BOX);
  for (const result of results) assert.deepEqual(gist(result), gist(expected.answers["photo.png"].result));
  assert.equal(dropped, null);
  assert.match(closed[1], /closed/);
});

test("findScan finds the native corners", async () => {
  const { area } = await page.evaluate(async () => sdk.findScan(await file("photo.jpg")));
  assert.ok(expected.scan.area.flat().every((value, index) => Math.abs(value - area.flat()[index]) < 2));
});

test("bad arguments get a message, and the model still works", async () => {
  const refusals = await page.evaluate(async (roi) => {
    const photo = await file("photo.jpg");
    const calls = [
      sdk.load(photo),
      model.predict("photo.jpg"),
      model.predict(photo, { box: roi }),
      model.predict(photo, { roi: [1, 2, 3] }),
      model.predict(photo, { roi, clinical: { age: Number.NaN } }),
      model.predict(photo, { roi, clinical: new Map([["age", 40]]) }),
      model.predict(photo, null),
      model.predict(photo, { roi }),
    ];
    return Promise.all(calls.map(refusal));
  }, BOX);
  assert.deepEqual(
    refusals.map((each) => each?.[0]),
    ["BundleError", ...Array(6).fill("InputError"), undefined],
  );
  assert.match(refusals[0][1], /^Cannot load the model: it is damaged/);
});

test("only a pinned or trusted bundle loads", async () => {
  const made = native("signed", scratch);
  for (const name of ["lab.sono", "posing.sono"]) server.files[name] = readFileSync(join(scratch, name));
  const [provenance, ...refusals] = await page.evaluate(async ({ lab, other, sha256 }) => {
    const [signed, posing] = [await file("lab.sono"), await file("posing.sono")];
    const calls = [
      sdk.load(signed, { trustedKeys: [other] }),
      sdk.load(posing, { trustedKeys: [lab] }),
      sdk.load(null, { trustedKeys: [lab] }),
      sdk.load(signed, { trustedKeys: [] }),
      sdk.load(posing, { sha256 }),
    ];
    const refusals = await Promise.all(calls.map(refusal));
    return [(await sdk.load(signed, { trustedKeys: [other, lab], sha256 })).provenance, ...refusals];
  }, made);
  assert.deepEqual(provenance, { ...expected.answers["photo.png"].result.provenance, sha256: made.sha256 });
  for (const [index, cause] of ["not trusted", "does not hold", "nobody signed", "is empty", "its SHA-256"].entries()) {
    assert.match(String(refusals[index]), new RegExp(`^BundleError,.*${cause}`));
  }
});

test("the site's sonoedge.js runs in a worker with a bundle's bytes, and names what a browser lacks", async (t) => {
  const site = await serve(SITE, {
    "blank.html": "<p>",
    "photo.jpg": readFileSync(SAMPLE),
    "model.sono": readFileSync("sdk/sonoedge/assets/biliary-atresia.sono"),
    "own.js": `import { load } from "./sonoedge.js";
      const file = async (name) => (await fetch(name)).arrayBuffer();
      load(await file("model.sono")).then(async (model) => model.predict(await file("photo.jpg"), { roi: [${BOX}] }))
        .then((result) => result.label, String).then(postMessage);`,
  });
  t.after(site.stop);
  await page.goto(`${site.url}blank.html`);
  const label = await page.evaluate(
    () =>
      new Promise((done) =>
        Object.assign(new Worker("own.js", { type: "module" }), { onmessage: (e) => done(e.data), onerror: done }),
      ),
  );
  assert.equal(label, "ba");
  const message = await page.evaluate(async () => {
    globalThis.DecompressionStream = undefined;
    return (await import("./sonoedge.js")).load().catch((error) => error.message);
  });
  assert.match(message, /lacks DecompressionStream/);
});
