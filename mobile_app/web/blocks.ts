/** An element for each kind of block. When a page changes, only the blocks that differ are drawn again. */

import { button, element, icon, isolated, line, toneIcon } from "./dom.js";
import type { Block, Button, Choice, Field, Shell, Tone } from "./page.js";

type Drawn = HTMLElement & { identity?: string; update?: (block: never) => void };

let groups = 0;

/** A field that is being typed in keeps its element, and so its keyboard. */
export function fill(box: HTMLElement, blocks: Block[], shell: Shell): void {
  const spare = [...box.children] as Drawn[];
  const wanted = blocks.map((block) => {
    const changing = block.type === "Field" ? { value: 0 } : { blocks: 0, chosen: 0 };
    const identity = JSON.stringify({ ...block, ...changing });
    const index = spare.findIndex((each) => each.identity === identity);
    const drawn: Drawn = index < 0 ? Object.assign(draw(block, shell), { identity }) : spare.splice(index, 1)[0];
    drawn.update?.(block as never);
    return drawn;
  });
  for (const each of spare) each.remove();
  wanted.forEach((each, index) => {
    if (box.children[index] !== each) box.insertBefore(each, box.children[index] ?? null);
  });
}

export function pressable(block: Button, shell: Shell, kind = block.kind): HTMLButtonElement {
  return Object.assign(
    button(block.words, () => shell.press(block.action), kind, block.icon),
    { disabled: !block.enabled },
  );
}

export function notice(tone: Tone, title: string, ...lines: (string | Node)[]): HTMLElement {
  const words = element(
    "div",
    "lines",
    line("strong", title),
    ...lines.map((each) => (typeof each === "string" ? line("", each) : each)),
  );
  return element("div", `notice ${tone}`, icon(tone === "doubt" ? "warning" : toneIcon(tone)), words);
}

function draw(block: Block, shell: Shell): Drawn {
  switch (block.type) {
    case "Text": {
      const tag = block.style === "title" || block.style === "heading" ? "h2" : "p";
      return element(
        tag,
        { className: `${block.style} ${block.tone ? `toned ${block.tone}` : ""}` },
        ...isolated(block.words),
      );
    }
    case "Notice":
      return Object.assign(notice(block.tone, block.title, ...block.lines), { role: "status" });
    case "Banner": {
      const words = [line("kind", block.kind), element("h2", "", block.headline), line("", block.dateline)];
      return element("div", `banner ${block.tone}`, icon(toneIcon(block.tone)), element("div", "lines", ...words));
    }
    case "Fact":
      return element(
        "p",
        "fact",
        line("name", block.name),
        line(block.tone === "neutral" ? "" : `strong toned ${block.tone}`, block.value),
      );
    case "Meter": {
      const bar = element("progress", { value: block.share, ariaHidden: "true" });
      return element("div", "lines", element("p", "fact", line("", block.name), line("heading", block.figure)), bar);
    }
    case "Picture": {
      const image = element("img", { alt: "", onload: () => URL.revokeObjectURL(image.src) });
      image.style.aspectRatio = String(1 / block.shape);
      shell.picture(block.source).then((blob) => blob && Object.assign(image, { src: URL.createObjectURL(blob) }));
      return element("figure", "", image, block.caption && element("figcaption", "small", block.caption));
    }
    case "Button":
      return pressable(block, shell);
    case "Item": {
      const words = element(
        "span",
        "lines",
        line("strong", block.title),
        line("toned", block.status),
        line("small", block.detail),
      );
      const given = { className: `item ${block.tone}`, onclick: () => shell.press(block.action) };
      return element("button", given, icon(block.icon || toneIcon(block.tone)), words, icon("chevron_right"));
    }
    case "Field":
      return field(block, shell);
    case "Choice":
      return choice(block, shell);
    default: {
      const inner = element("div", block.type === "Card" ? "column" : block.type.toLowerCase());
      const outer =
        block.type === "Card"
          ? element("div", "card", block.title && element("h2", "small", block.title), inner)
          : inner;
      return Object.assign(outer, { update: (now: typeof block) => fill(inner, now.blocks, shell) });
    }
  }
}

function field(block: Field, shell: Shell): Drawn {
  const input = element("input", {
    type: block.keys === "secret" || block.keys === "pin" ? "password" : "text",
    inputMode: { digits: "decimal", pin: "numeric" }[block.keys as string] ?? "text",
    autocapitalize: block.keys === "text" ? "sentences" : "none",
    autocomplete: "off" as const, // or the browser would keep patients' names, and offer them on other sites
    placeholder: block.hint,
    maxLength: block.longest,
    ariaLabel: [block.title, block.unit].filter(Boolean).join(", ") || block.hint,
    dir: "auto",
    oninput: () => shell.change(block.change, input.value),
    onkeydown: (event) => void (event.key === "Enter" && !event.isComposing && block.enter && shell.press(block.enter)),
  });
  const update = ({ value }: Field) => {
    // A page may trim or pad what is being typed.
    if (document.activeElement !== input || (!value && input.value.trim())) input.value = value;
  };
  const entry = element("span", "entry", input, line("small", block.unit));
  return Object.assign(element("label", "field", line("strong", block.title), entry), { update });
}

function choice(block: Choice, shell: Shell): Drawn {
  const name = `choice-${++groups}`;
  const box = element("div", { className: block.across ? "segments" : "radios", role: "radiogroup" });
  box.style.setProperty("--across", String(block.across));
  const inputs = block.options.map(({ key, words, swatches }) => {
    const input = element("input", { type: "radio", name, value: key, onclick: () => shell.change(block.change, key) });
    const colours = swatches.map((colour) => {
      const swatch = element("span");
      swatch.style.background = colour;
      return swatch;
    });
    box.append(
      element("label", "", input, colours.length > 0 && element("span", "swatches", ...colours), line("", words)),
    );
    return input;
  });
  const update = ({ chosen }: Choice) => {
    for (const input of inputs) input.checked = input.value === chosen;
    queueMicrotask(() => Object.assign(box, { ariaLabel: box.parentElement?.querySelector("p")?.textContent })); // its question
  };
  return Object.assign(box, { update });
}
