// One clinic's day with the web app. Each test goes on from the one before. SCREENS=folder saves what they see.

import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { copyFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, test } from "node:test";
import { launch, native, SAMPLE, SITE, scratch, serve } from "./browser.js";

const NAME = "<b>李</b> أمينة";
const PASSPHRASE = "correct horse é";
const CAMERA = join(scratch, "camera.mjpeg");
const FAKE_CAMERA = [
  "--use-fake-ui-for-media-stream",
  "--use-fake-device-for-media-stream",
  `--use-file-for-fake-video-capture=${CAMERA}`,
];
const ORGAN = [0.16, 0.21, 0.8, 0.8]; // its box's edges, in shares of the sample's scan area
const AXE = readFileSync("node_modules/axe-core/axe.min.js", "utf8");

let context, page, server, backup;
const errors = [];

const press = (name) => page.getByRole("button", { name, exact: true }).last().click();
const see = (words) => page.getByText(words).first().waitFor();
const settled = () => page.waitForSelector("body[aria-busy=false]");

async function open() {
  page = await context.newPage();
  page.on("pageerror", (error) => errors.push(error.message));
  await page.goto(server.url);
}

/** It passes axe-core, and nothing runs off the side with text at twice its size. */
async function check(name) {
  await page.evaluate(AXE);
  const { violations } = await page.evaluate(() => axe.run({ preload: false }));
  if (process.env.SCREENS) await page.screenshot({ path: join(process.env.SCREENS, `${name}.png`) });
  assert.deepEqual(
    violations.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${name}: ${id}: ${html}`)),
    [],
  );
  const tooWide = await page.evaluate(() => {
    document.documentElement.style.fontSize = "200%";
    const parts = [...document.querySelectorAll("body, .words, footer, dialog")];
    return parts.filter((part) => part.scrollWidth > part.clientWidth + 1).map((part) => part.className);
  });
  if (process.env.SCREENS) await page.screenshot({ path: join(process.env.SCREENS, `large-${name}.png`) });
  await page.evaluate(() => document.documentElement.style.removeProperty("font-size"));
  assert.deepEqual(tooWide, [], name);
}

async function download() {
  const [file] = await Promise.all([page.waitForEvent("download"), press("Download")]);
  const path = join(scratch, file.suggestedFilename());
  await file.saveAs(path);
  return path;
}

async function choose(button, path) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), press(button)]);
  await chooser.setFiles(path);
}

before(async () => {
  native("blurred", CAMERA);
  server = await serve(SITE);
  context = await launch("clinic", FAKE_CAMERA);
});

after(() => Promise.all([context?.close(), server?.stop()]));

test("the first screen takes a tap before Python has arrived", async () => {
  let arrive;
  server.files["python.wasm"] = new Promise((resolve) => {
    arrive = () => resolve(readFileSync(join(SITE, "python.wasm")));
  });
  await open();
  await see(/Getting ready… \d+%/);
  await press("New patient");
  await check("welcome").finally(arrive);
  await see("Who is the patient?");
  await page.waitForSelector("body[data-offline=true]");
});

test("neither the page nor its worker may call another origin", async (t) => {
  const other = await serve(SITE);
  t.after(other.stop);
  const reach = (url) =>
    fetch(url, { mode: "no-cors" }).then(
      () => true,
      () => false,
    );
  for (const caller of [page, page.workers()[0]]) {
    assert.deepEqual(
      [await caller.evaluate(reach, server.url), await caller.evaluate(reach, other.url)],
      [true, false],
    );
  }
});

test("the viewfinder says what is wrong, and takes no poor photo", async () => {
  await page.getByLabel("Patient's name").pressSequentially(NAME);
  await check("who");
  await press("Continue");
  await see("Questions");
  const born = new Date(Date.now() - 40 * 864e5);
  for (const [part, value] of Object.entries({
    Day: born.getDate(),
    Month: born.getMonth() + 1,
    Year: born.getFullYear(),
  })) {
    await page.getByLabel(part, { exact: true }).fill(String(value));
  }
  await page.getByRole("radio").first().check();
  await settled();
  await check("questions");
  await press("Take a photo");
  await see("The photo is blurred. Hold");
  await check("viewfinder");
  await page.evaluate(() => history.back());
  await page.waitForSelector("dialog", { state: "detached" });
  await settled();
  await see("Before you scan");
});

test("it takes a good photo by itself, which outlives a crash, with the server stopped", async () => {
  copyFileSync(SAMPLE, CAMERA);
  await context.close();
  await server.stop();
  context = await launch("clinic", FAKE_CAMERA);
  await open();
  await see("An unfinished visit is open");
  await press("Continue");
  await press("Take a photo");
  await see("Mark the gallbladder");
  const crashed = page.waitForEvent("crash");
  (await context.newCDPSession(page)).send("Page.crash").catch(() => {});
  await crashed;
  await page.close();
  await open();
  await see("An unfinished visit is open");
  await check("resume");
  await press("Continue");
  await see("Mark the gallbladder");
});

test("a box gives a result and a referral letter", async () => {
  await page.waitForSelector("dialog", { state: "detached" });
  const { x, y, width, height } = await page.locator(".stage image[href]").boundingBox();
  await page.mouse.move(x + ORGAN[0] * width, y + ORGAN[1] * height);
  await page.mouse.down();
  await page.mouse.move(x + ORGAN[2] * width, y + ORGAN[3] * height, { steps: 3 });
  await page.mouse.up();
  await settled();
  await check("mark");
  await press("Get the result");
  await page.waitForSelector(".banner.urgent");
  await page.waitForSelector("figure img[src]");
  await check("result");
  assert.equal(await page.locator("h1").textContent(), NAME);
  await press("Print or send");
  await press("Referral letter");
  assert.equal(readFileSync(await download(), "latin1").slice(0, 5), "%PDF-");
});

test("a second tab waits for the first, then has its visit", async () => {
  const first = page;
  await open();
  await see("open in another tab");
  await first.close();
  await see(NAME);
  await see("This browser may delete the history");
  await check("home");
});

test("an update keeps the history", async () => {
  const [html, worker] = ["index.html", "offline.js"].map((name) => readFileSync(join(SITE, name), "utf8"));
  const digest = (text) => createHash("sha256").update(text).digest("base64");
  server.files["index.html"] = html.replace("<title>sonoedge", "<title>newer");
  server.files["offline.js"] = worker
    .replace(digest(html), digest(server.files["index.html"]))
    .replace(/"[\w+/]{43}="/, '"newer"');
  await server.restart();
  await page.evaluate(async () => {
    const registration = await navigator.serviceWorker.ready;
    while (!registration.waiting) {
      if (!registration.installing) await registration.update().catch(() => {});
      await new Promise((resolve) => setTimeout(resolve, 200));
    }
  });
  assert.equal(await page.title(), "sonoedge");
  await page.close();
  await open();
  await see(NAME);
  // On a slow machine the closed tab may still have held the history, which puts the update off to the next start.
  for (let start = 0; start < 3 && (await page.title()) !== "newer"; start++) {
    await page.reload();
    await see(NAME);
  }
  assert.equal(await page.title(), "newer");
  assert.equal((await page.evaluate(() => caches.keys())).length, 1);
});

test("its backup opens in the Kivy app", async () => {
  await press("Make a backup");
  for (const label of ["Passphrase", "Type it again"]) await page.getByLabel(label).fill(PASSPHRASE);
  await settled();
  await check("backup");
  await press("Make a backup");
  const passed = native("pass_backup", await download(), PASSPHRASE, join(scratch, "kivy"));
  assert.deepEqual(passed.visits, { [NAME]: 1 });
  backup = passed.backup;
});

test("a full disk is told, and a Kivy backup is restored and kept once there is room", async () => {
  await context.close();
  context = await launch("another");
  const { origin } = new URL(server.url);
  const devtools = await context.newCDPSession(context.pages()[0]);
  await devtools.send("Storage.overrideQuotaForOrigin", { origin, quotaSize: 1 });
  await open();
  await see("Not saved");
  await check("full");
  await press("Make a backup");
  await devtools.send("Storage.overrideQuotaForOrigin", { origin });
  await choose("Choose a backup", backup);
  await see("Type the passphrase that this backup was made with.");
  await page.getByLabel("Passphrase").fill(PASSPHRASE);
  await press("Restore");
  await see("Visits added: 1.");
  assert.equal(await page.getByText("Not saved").count(), 0);
  await page.reload();
  await see(NAME);
});

test("a file on offer is withdrawn when the app locks", async () => {
  await press("More");
  await press("PIN");
  for (const label of ["New PIN", "Type it again"]) await page.getByLabel(label).fill("1234");
  await press("Set the PIN");
  await press("Back up or restore");
  for (const label of ["Passphrase", "Type it again"]) await page.getByLabel(label).fill(PASSPHRASE);
  await press("Make a backup");
  await see(/^Download$/);
  await page.evaluate(() => {
    const { now } = Date;
    Date.now = () => now() + 600_000;
    document.dispatchEvent(new Event("visibilitychange"));
    Date.now = now;
  });
  await see("The app is locked");
  assert.equal(await page.getByRole("button", { name: "Download" }).count(), 0);
  await page.getByLabel("PIN").fill("1234");
  await press("Unlock");
  await press("Back");
  await see("Monthly list");
  await press("Back");
});

test("a chosen file that is no picture gets a message, and a clip is opened", async () => {
  await press("New patient");
  await page.getByLabel("Patient's name").fill("Second");
  await press("Continue");
  await choose("Choose a file", "package.json");
  await see("That could not be done");
  await press("OK");
  native("clip", join(scratch, "clip.webm"));
  await choose("Choose a file", join(scratch, "clip.webm"));
  await see("The clip's best frames are judged.");
  assert.deepEqual(errors, []);
});

test("an imported model's signer is shown, also after a restart, and a false signature is refused", async () => {
  const { signer } = native("signed", scratch);
  const openModels = async () => {
    await open();
    for (const name of ["More", "Models"]) await press(name);
  };
  await context.close();
  context = await launch("models");
  await openModels();
  await choose("Import a .sono file", join(scratch, "posing.sono"));
  await see("changed after signing");
  await press("OK");
  await choose("Import a .sono file", join(scratch, "lab.sono"));
  await see(signer);
  await check("signer");
  await page.close();
  await openModels();
  await page
    .getByText(/^Version /)
    .last()
    .click();
  await see(signer);
});
