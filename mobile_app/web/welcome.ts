/** The screen that shows at once, while Python starts behind it. */

import { notice } from "./blocks.js";
import { _, button, element, line } from "./dom.js";
import type { Frame } from "./frame.js";
import type { Call } from "./page.js";

export class Welcome {
  /** What the clinician has pressed meanwhile. */
  pressed: Call | null = null;
  private readonly bar = element("progress", { ariaLabel: _("Getting ready…") });
  private readonly status = line("small", _("Getting ready…")) as HTMLElement;

  constructor(private readonly frame: Frame) {
    const steps = [
      _("Say who the patient is, and answer a few questions."),
      _("Photograph the scanner's screen, and draw a box."),
      _("Read what to do, and by when."),
    ].map((step) => element("p", "bullet", step));
    const picture = element("figure", "", element("img", { src: "how-to-photograph.png", alt: "" }));
    const later = (name: string) => (event?: Event) => {
      this.pressed = { name, args: [], busy: "" };
      for (const each of frame.actions.querySelectorAll("button"))
        each.ariaPressed = String(each === event?.currentTarget);
    };
    frame.heading("sonoedge");
    frame.alerts.append(element("div", "lines", this.status, this.bar));
    frame.body.append(element("div", "card", element("h2", "small", _("How it works")), picture, ...steps));
    const patients = button(_("Patients"), later("open_patients"), "secondary", "search");
    frame.actions.append(
      element("div", "row", patients, button(_("New patient"), later("new_patient"), "primary", "person_add")),
    );
  }

  progress(share: number): void {
    if (share < 1) this.bar.value = share;
    else this.bar.removeAttribute("value");
    this.status.textContent =
      share < 1 ? `${_("Getting ready…")} ${Math.floor(100 * share)}%` : _("Checking the model…");
  }

  openElsewhere(): void {
    const words = _("The app is open in another tab. Use that one, or close it to go on here.");
    this.frame.alerts.replaceChildren(notice("doubt", "", words));
  }
}
