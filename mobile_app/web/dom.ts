/** Elements, icons, colours and words. Strings only ever become text nodes, so nothing typed is read as markup. */

import type { Tone } from "./page.js";
import type words from "./words.json";

/** The app's own palette, icons and translations, from the build. */
declare const THEME: {
  colours: Record<string, string>;
  tones: Record<Tone, string>;
  icons: Record<string, number>;
  words: Record<string, Record<string, string>>;
};
const theme = THEME;

export type Child = Node | string | false | null | undefined;

export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  given: string | Partial<HTMLElementTagNameMap[Tag]> = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = Object.assign(document.createElement(tag), typeof given === "string" ? { className: given } : given);
  made.append(...(children.filter(Boolean) as Node[]));
  return made;
}

export function shape<Tag extends keyof SVGElementTagNameMap>(tag: Tag, attributes: object = {}, ...children: Node[]) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, String(value));
  made.append(...children);
  return made;
}

/** Each part of a line takes its direction from its own script, so that an Arabic name does not reorder a date. */
export const isolated = (text: string) => text.split(/( · )/).map((part) => element("bdi", "", part));

export const line = (className: string, text: string) => text && element("span", className, ...isolated(text));

export function icon(name: string): HTMLElement {
  const made = element("span", { className: "icon", ariaHidden: "true" });
  made.dataset.glyph = String.fromCodePoint(theme.icons[name] ?? 32);
  return made;
}

export const toneIcon = (tone: Tone) => theme.tones[tone];

export function button(text: string, onclick: () => void, kind = "primary", iconName = ""): HTMLButtonElement {
  return element("button", { className: `button ${kind}`, onclick }, iconName && icon(iconName), line("", text));
}

export function useColours(): void {
  for (const [name, colour] of Object.entries(theme.colours))
    document.documentElement.style.setProperty(`--${name}`, colour);
}

export function useLanguage(locale: string): void {
  const code = locale.slice(0, 2).toLowerCase();
  document.documentElement.lang = code in theme.words ? code : "en";
}

export const _ = (message: keyof typeof words) => theme.words[document.documentElement.lang]?.[message] ?? message;

/** A modal dialog, which is removed when it closes. Escape and Back call `cancel`. */
export function modal(className: string, label: string, cancel: () => void, ...children: Child[]): HTMLDialogElement {
  const dialog = element("dialog", { className, ariaLabel: label }, ...children);
  dialog.oncancel = (event) => {
    event.preventDefault();
    cancel();
  };
  dialog.onclose = () => dialog.remove();
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}
