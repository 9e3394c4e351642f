/** The frame of every screen. Its actions stay in reach at the bottom, and a wide window gets two columns. */

import { fill, pressable } from "./blocks.js";
import { element, line, modal } from "./dom.js";
import type { Page, Shell } from "./page.js";
import { drawStage } from "./stage.js";

export class Frame {
  /** For what the browser has to say, above the page's own blocks. */
  readonly alerts = element("div", { className: "column alerts", role: "status" });
  readonly body = element("div", "column");
  readonly actions = element("footer", "column");
  private readonly bar = element("header");
  private readonly aside = element("div", "column aside");
  private readonly stage = element("div", "stage");
  private readonly words = element("div", { className: "words", tabIndex: 0 }, this.alerts, this.body, this.aside);
  private readonly shown = new Map<string, string>();
  private dialog?: HTMLDialogElement;

  constructor(private readonly shell: Shell) {
    document.body.replaceChildren(this.bar, element("main", "", this.words, this.stage), this.actions);
  }

  heading(title: string, subtitle = "", back: Node | null = null, tools: Node[] = []): HTMLElement {
    const heading = element("h1", { tabIndex: -1, dir: "auto" }, title);
    this.bar.replaceChildren(
      ...(back ? [back] : []),
      element("div", "lines", heading, line("subtitle", subtitle)),
      ...tools,
    );
    return heading;
  }

  show(page: Page): void {
    const { shell } = this;
    const { stage, dialog } = page;
    const isNew = this.differs("key", page.key);
    if (this.differs("dialog", dialog) || !this.dialog?.open) this.dialog?.close();
    if (this.differs("bar", [page.key, page.title, page.subtitle, page.back, page.tools])) {
      const tools = page.tools.map((tool) => pressable(tool, shell, "tool"));
      const heading = this.heading(page.title, page.subtitle, page.back && pressable(page.back, shell, "tool"), tools);
      if (isNew) heading.focus();
    }
    for (const [box, blocks] of [
      [this.body, page.body],
      [this.aside, page.aside],
      [this.actions, page.actions],
    ] as const) {
      if (isNew) box.replaceChildren();
      fill(box, blocks, shell);
    }
    if (isNew) this.words.scrollTop = 0;
    document.body.classList.toggle("staged", Boolean(stage));
    if (this.differs("stage", stage && [page.key, stage.source, stage.mode, stage.tools])) {
      const tools = element("div", "tools", ...(stage?.tools ?? []).map((tool) => pressable(tool, shell, "tool")));
      this.stage.replaceChildren(...(stage ? [drawStage(stage, page.title, shell), tools] : []));
    }
    if (dialog && !this.dialog?.open) {
      const buttons = element("div", "row", ...dialog.buttons.map((each) => pressable(each, shell)));
      const parts = [element("h2", "heading", dialog.title), ...dialog.lines.map((each) => line("", each)), buttons];
      this.dialog = modal("column", dialog.title, () => shell.press(dialog.buttons[0].action), ...parts);
    }
  }

  private differs(part: string, value: unknown): boolean {
    const earlier = this.shown.get(part);
    this.shown.set(part, JSON.stringify(value));
    return earlier !== this.shown.get(part);
  }
}
