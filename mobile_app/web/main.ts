/** The web app's shell. The worker holds the same pages, workflow and history as the Kivy app, and this draws them. */

import { assets } from "../../sdk/js/src/assets.js";
import { connect, type Remote } from "../../sdk/js/src/channel.js";
import { bytesOf, decode } from "../../sdk/js/src/decode.js";
import { checkBrowser } from "../../sdk/js/src/support.js";
import { notice } from "./blocks.js";
import { _, button, element, line, modal, useColours, useLanguage } from "./dom.js";
import { chooseFile, offerFile } from "./files.js";
import { Frame } from "./frame.js";
import type { Call, Screen, Shell } from "./page.js";
import { keepOffline, storeName, takeUpdate } from "./updates.js";
import { takePhoto } from "./viewfinder.js";
import { Welcome } from "./welcome.js";
import type { AppWorker, News } from "./worker/main.js";

let app: Remote<AppWorker>;
let screen: Screen | undefined;
let offer: HTMLDialogElement | undefined;
let [pending, isPressed, isPersistent, isOffline, alerted] = [0, false, true, true, ""];

const shell: Shell = {
  async press(call: Call) {
    if (isPressed) return;
    isPressed = true;
    const next = await show(app("act", call, []), call.busy);
    isPressed = false;
    if (next?.file) offer = offerFile(next.file);
    if (next?.wanted) await supply(next.wanted);
  },
  change: (call, value) => void show(app("act", call, [value])),
  picture: (source) => app("picture", source).catch(() => null), // its page may have gone
};

useColours();
useLanguage(navigator.language);
const frame = new Frame(shell);
const welcome = new Welcome(frame);
start().catch(stop);

async function start(): Promise<void> {
  checkBrowser({
    "a secure connection (HTTPS)": isSecureContext,
    "service workers": navigator.serviceWorker,
    "Web Locks": navigator.locks,
    IndexedDB: globalThis.indexedDB,
  });
  await takeUpdate();
  // A worker takes on the page's content security policy only if it starts from a blob.
  const script = `import ${JSON.stringify(new URL("./app-worker.js", import.meta.url))};`;
  const worker = new Worker(URL.createObjectURL(new Blob([script], { type: "text/javascript" })), { type: "module" });
  app = connect<AppWorker, News>(worker, (news) =>
    news === "elsewhere" ? welcome.openElsewhere() : welcome.progress(news),
  );
  const urls = { ...assets(), app: new URL("./app.bin", import.meta.url).href };
  const first = await app("start", urls, storeName(), navigator.language);
  await show(Promise.resolve(first));
  // A PIN or an unfinished visit comes first.
  if (welcome.pressed && first.isHome && !first.page.dialog) shell.press(welcome.pressed);
  watchComingsAndGoings();
  navigator.storage.persist().then((granted) => {
    isPersistent = granted;
    showAlerts();
  });
  isOffline = await keepOffline();
  document.body.dataset.offline = String(isOffline);
  showAlerts();
}

function stop(error: Error): void {
  const again = () => location.reload();
  const parts = [
    element("h2", "heading", _("Something went wrong")),
    line("", error.message),
    button(_("Try again"), again),
  ];
  modal("column", _("Something went wrong"), again, ...parts);
}

/** While a slow action runs, the screen takes no input. Of several answers on their way, only the last is drawn. */
async function show(answer: Promise<Screen>, busy = ""): Promise<Screen | undefined> {
  const cover = busy && modal("column", busy, () => {}, line("strong", busy), element("progress", { ariaLabel: busy }));
  document.body.ariaBusy = String(++pending > 0);
  try {
    screen = await answer;
    if (cover) cover.close();
    if (!screen.isOpen) offer?.close(); // or a patient's letter could be taken without the PIN
    if (--pending === 0) {
      useLanguage(screen.language);
      frame.show(screen.page);
      showAlerts();
      document.body.ariaBusy = "false";
    }
    return screen;
  } catch (error) {
    stop(error as Error);
  }
}

function showAlerts(): void {
  if (!screen) return;
  const { isSaved, isHome, hasPatients, backUp, language } = screen;
  const state = JSON.stringify([isSaved, isHome, hasPatients, backUp, language, isPersistent, isOffline]);
  if (state === alerted) return;
  alerted = state;
  const lead = () => (backUp ? [button(_("Make a backup"), () => shell.press(backUp), "secondary", "backup")] : []);
  const full = _(
    "Not saved: the storage is full or has failed. Make a backup before you close the app, then free some space.",
  );
  const unsure = _(
    "This browser may delete the history to free space. Add the app to the home screen, and make backups.",
  );
  const online = _("The app could not be kept for use offline. Open it again with a connection and free space.");
  frame.alerts.replaceChildren(
    ...(isSaved ? [] : [notice("urgent", "", full, ...lead())]),
    ...(isSaved && hasPatients && !isPersistent ? [notice("doubt", "", unsure, ...lead())] : []),
    ...(isHome && !isOffline ? [notice("doubt", "", online)] : []),
  );
  if (!isSaved) frame.alerts.scrollIntoView();
}

async function supply(wanted: NonNullable<Screen["wanted"]>): Promise<void> {
  const file = await (wanted === "photo" ? takePhoto((pixels) => app("aim", pixels)) : chooseFile());
  const isPicture = wanted === "photo" || wanted === "scan";
  const read = async () => file && (isPicture ? decode(file, (...call) => app("call", ...call)) : bytesOf(file));
  const answer = read().then(
    (decoded) => app("answer", decoded, ""),
    (error: Error) => app("answer", null, error.message),
  );
  await show(answer, file ? _(isPicture ? "Finding the scan…" : "Please wait…") : "");
}

function watchComingsAndGoings(): void {
  let left = Date.now();
  document.onvisibilitychange = () => {
    if (document.hidden) left = Date.now();
    else show(app("wasAway", (Date.now() - left) / 1000));
  };
  globalThis.onbeforeunload = (event) => void (screen?.isSaved || event.preventDefault());
  // The phone's Back button cancels a dialog or goes back a page, and leaves the app only from its first.
  const catchBack = () => history.state || history.pushState("in the app", "");
  addEventListener("click", catchBack);
  globalThis.onpopstate = () => {
    const back = screen?.page.back;
    const dialog = [...document.querySelectorAll("dialog")].at(-1);
    if (!back && !dialog) return history.back();
    catchBack();
    if (dialog) dialog.dispatchEvent(new Event("cancel"));
    else if (back) shell.press(back.action);
  };
}
