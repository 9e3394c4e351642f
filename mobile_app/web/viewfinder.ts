/** The camera. It outlines the screen, says what is wrong, and takes the photo once a few frames in a row are good. */

import { drawn } from "../../sdk/js/src/decode.js";
import { _, button, element, modal, shape } from "./dom.js";
import { picker } from "./files.js";
import type { Aim, Point } from "./page.js";

const GOOD_FRAMES = 3;
const STEADY = 0.02; // of the frame's width: how far a corner may move between those frames
const PAUSE = 150; // milliseconds between frames, which spares the battery
const CAMERA = { facingMode: "environment", width: { ideal: 1920 }, height: { ideal: 1440 } };

export function takePhoto(aim: (frame: ImageData) => Promise<Aim>): Promise<Blob | null> {
  const { promise, resolve } = withResolver<Blob | null>();
  const video = element("video", { muted: true, playsInline: true });
  const outline = shape("polygon");
  const overlay = shape("svg", { class: "marks", "aria-hidden": true }, outline);
  const aiming = _("Freeze the scan, and fill the photo with the screen.");
  // The usual advice for blur is to tap the scan, which focuses only the phone's own camera.
  const blur = _("The photo is blurred. Hold the phone still with both hands, a little further away.");
  const ownAdvice: Record<string, string> = { no_scan: aiming, blur };
  const hint = element("p", { className: "strong", role: "status" }, aiming);
  const [system, chooser] = [picker(finish, "image/*", "environment"), picker(finish)];
  const shutter = Object.assign(
    button(_("Take the photo"), () => keep(grab()), "primary", "photo_camera"),
    { disabled: true },
  );
  const tools = [
    button(_("Cancel"), () => finish(null), "tool", "arrow_back"),
    button(_("Phone's camera"), () => leaveFor(system), "tool", "add_a_photo"),
    button(_("Choose a file"), () => leaveFor(chooser), "tool", "photo_library"),
  ];
  const parts = [
    hint,
    element("div", "view", video, overlay),
    shutter,
    element("div", "tools", ...tools),
    system,
    chooser,
  ];
  const dialog = modal("viewfinder", _("Take a photo"), () => finish(null), ...parts);
  let stream: MediaStream | undefined;
  let turn = 0; // a watch ends when this moves on

  const grab = () => drawn(video, video.videoWidth, video.videoHeight);
  const keep = (frame: ReturnType<typeof grab>) =>
    finish(frame.canvas.convertToBlob({ type: "image/jpeg", quality: 0.98 }));

  function release(): void {
    turn++;
    shutter.disabled = true;
    for (const track of stream?.getTracks() ?? []) track.stop();
  }

  function finish(photo: Blob | Promise<Blob> | null): void {
    release();
    dialog.close();
    resolve(photo);
  }

  /** The system's camera needs the lens, and no photo may be taken behind its back. */
  function leaveFor(input: HTMLInputElement): void {
    release();
    input.oncancel = (event) => {
      event.stopPropagation();
      watch();
    };
    input.click();
  }

  async function watch(): Promise<void> {
    const own = ++turn;
    try {
      stream = await navigator.mediaDevices.getUserMedia({ video: CAMERA });
      if (own !== turn) return release();
      await Object.assign(video, { srcObject: stream }).play();
    } catch {
      hint.textContent = _("No camera was found. Connect one, or choose a photo.");
      return;
    }
    shutter.disabled = false;
    let [good, last]: [number, Point[] | null] = [0, null];
    while (own === turn) {
      const frame = grab();
      const { width, height } = frame.canvas;
      const seen = await aim(frame.getImageData(0, 0, width, height));
      if (own !== turn) return;
      const [fault] = seen.reasons;
      const isSteady = seen.outline?.every(
        ([x, y], at) => last && Math.hypot(x - last[at][0], y - last[at][1]) < STEADY * width,
      );
      [good, last] = [fault ? 0 : isSteady ? good + 1 : 1, seen.outline];
      overlay.setAttribute("viewBox", `0 0 ${width} ${height}`);
      overlay.classList.toggle("good", !fault);
      outline.setAttribute("points", seen.outline?.join(" ") ?? "");
      const advice = fault ? (ownAdvice[fault.code] ?? fault.advice) : _("Hold still…");
      if (hint.textContent !== advice) hint.textContent = advice; // or a screen reader would repeat it
      if (good >= GOOD_FRAMES) return keep(frame); // the very frame that was judged
      await new Promise((done) => setTimeout(done, PAUSE));
    }
  }

  watch();
  return promise;
}

function withResolver<Value>() {
  let resolve: (value: Value | Promise<Value>) => void = () => {};
  const promise = new Promise<Value>((given) => {
    resolve = given;
  });
  return { promise, resolve };
}
