import { html } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { draw, onClick, state } from "./state.js";

const ICONS = {
  plus: "M12 5v14M5 12h14",
  menu: "M4 7h16M4 12h16M4 17h16",
  close: "M7 7l10 10M17 7L7 17",
  folder: "M3 6h6l2 2.5h10V19H3z",
  file: "M6 3h8l4 4v14H6zM14 3v4h4",
  chart: "M5 20v-8M12 20V4M19 20V9",
  team: "M6 8a3 3 0 1 0 6 0 3 3 0 1 0-6 0M3 20a6 6 0 0 1 12 0M16 5a3 3 0 0 1 0 6M18 15a6 6 0 0 1 3 5",
  pen: "M4 20l1-5L16 4l4 4L9 19z",
  bin: "M4 7h16M9 7V4h6v3M6 7l1 13h10l1-13",
  clip: "M17 8v8a5 5 0 0 1-10 0V6.5a3.3 3.3 0 0 1 6.6 0V16a1.6 1.6 0 0 1-3.2 0V8",
  key: "M4 15a4 4 0 1 0 8 0 4 4 0 1 0-8 0M11 12l9-8M17 7l3 3",
  leave: "M10 4H4v16h6M10 12h11M17 8l4 4-4 4",
};

/** @param {keyof typeof ICONS} name */
export const icon = (name) =>
  html`<svg class="icon" viewBox="0 0 24 24" aria-hidden="true"><path d=${ICONS[name]} /></svg>`;

/** @type {(name: keyof typeof ICONS, label: string, work: () => unknown) => unknown} */
export const iconButton = (name, label, work) =>
  html`<button class="quiet" aria-label=${label} title=${label} @click=${onClick(work)}>
    ${icon(name)}
  </button>`;

/** @type {(text: string, work: () => unknown, label?: string) => unknown} */
export const button = (text, work, label = text) =>
  html`<button aria-label=${label} @click=${onClick(work)}>${text}</button>`;

export function toggleMenu() {
  state.menuOpen = !state.menuOpen;
  draw();
  const region = document.querySelector(state.menuOpen ? "aside" : "header");
  region?.querySelector("button")?.focus();
}

/** @type {(title: string, actions?: unknown) => unknown} */
export function header(title, actions) {
  const isAsking = state.conversations?.some(({ asking }) => asking);
  document.title = `${isAsking ? "● Claude is asking · " : ""}${title} · usher chat`;
  return html`<header>
    <span class="phone-only">${iconButton("menu", "Menu", toggleMenu)}</span>
    <h1 tabindex="-1">${title}</h1>
    ${actions}
  </header>`;
}

/** @type {(title: string, content: unknown, actions?: unknown) => unknown} */
export const page = (title, content, actions) =>
  html`${header(title, actions)}
    <div class="page" tabindex="0"><div class="column">${content}</div></div>`;

/** @type {(id: string, title: string, content: unknown, actions?: unknown) => unknown} */
export const card = (id, title, content, actions) =>
  html`<section id=${id} class="card">
    <div class="heading">
      <h2>${title}</h2>
      <div class="buttons">${actions}</div>
    </div>
    ${content}
  </section>`;

/**
 * Each row keeps its elements, and so the keyboard's focus, while others come and go.
 * @type {<T>(items: T[], key: (item: T) => unknown, row: (item: T) => unknown, ifNone: string) => unknown}
 */
export const rows = (items, key, row, ifNone) =>
  items.length === 0
    ? html`<p>${ifNone}</p>`
    : html`<ul class="rows">
        ${repeat(items, key, (item) => html`<li>${row(item)}</li>`)}
      </ul>`;

/**
 * The time if it is today, and otherwise the date, or with `exact` both.
 * @param {number | string} moment
 */
export function when(moment, exact = false) {
  const date = new Date(moment);
  const today = date.toDateString() === new Date().toDateString();
  const shown = date.toLocaleString([], {
    dateStyle: today && !exact ? undefined : "medium",
    timeStyle: today || exact ? "short" : undefined,
  });
  return html`<time datetime=${date.toISOString()}>${shown}</time>`;
}

/** @param {number} count */
export function bytes(count) {
  const power = Math.min(4, Math.floor(Math.log10(count || 1) / 3));
  return `${Number((count / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
