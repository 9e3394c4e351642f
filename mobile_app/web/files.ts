/** Files in and out. A browser opens its picker or share sheet only just after a tap, so each has a dialog to tap in. */

import { _, button, element, modal } from "./dom.js";

export function picker(chosen: (file: File | null) => void, accept = "", capture = ""): HTMLInputElement {
  const input = element("input", {
    type: "file",
    hidden: true,
    accept,
    onchange: () => chosen(input.files?.[0] ?? null),
  });
  if (capture) input.setAttribute("capture", capture);
  return input;
}

export function chooseFile(): Promise<File | null> {
  return new Promise((resolve) => {
    const finish = (file: File | null) => {
      dialog.close();
      resolve(file);
    };
    const input = picker(finish);
    const cancel = () => finish(null);
    const buttons = [button(_("Choose a file"), () => input.click()), button(_("Cancel"), cancel, "secondary")];
    const dialog = modal("column", _("Choose a file"), cancel, input, ...buttons);
    input.click();
  });
}

export function offerFile(file: File): HTMLDialogElement {
  const close = () => dialog.close();
  const download = () => {
    const href = URL.createObjectURL(file);
    element("a", { href, download: file.name }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    close();
  };
  const files = [file];
  const canShare = navigator.canShare?.({ files });
  const dialog = modal(
    "column",
    file.name,
    close,
    element("h2", "heading", file.name),
    // If sharing is cancelled or fails, the dialog stays, with Download.
    canShare && button(_("Share"), () => navigator.share({ files }).then(close, () => {}), "primary", "share"),
    button(_("Download"), download, canShare ? "secondary" : "primary", "file_download"),
    button(_("Close"), close, "plain"),
  );
  return dialog;
}
