// The member's files. The address has the folder's path as the API takes it, in base64url.
import { html } from "lit-html";
import { api, change, refresh } from "./api.js";
import { ask } from "./dialog.js";
import { draw, go, onClick, state } from "./state.js";
import { chooseFiles, download } from "./transfers.js";
import { button, bytes, icon, iconButton, page, rows, when } from "./widgets.js";

/** @import { FileLink } from "../conversations.js" */
/** @typedef {FileLink & {type: string, size: number, modified: string}} Item */

const HOME = "Lg"; // .
const ATTACHMENTS = "dXBsb2Fkcw"; // uploads

let showsHidden = false;

const folder = () => state.address.get("files") || HOME;

export const filesNeeds = () => ({ items: `folder?path=${encodeURIComponent(folder())}` });

export const intoFolder = () => ({ folder: folder(), arrived: refresh });

/** A link to each folder on the way to this one, from the home or a project. */
function trail() {
  const parts = atob(folder().replaceAll("-", "+").replaceAll("_", "/")).split("/");
  return parts.map((part, index) => {
    if (part === "" || part === ".") return "";
    const path = btoa(parts.slice(0, index + 1).join("/"))
      .replaceAll("+", "-")
      .replaceAll("/", "_")
      .replaceAll("=", "");
    const name = new TextDecoder().decode(Uint8Array.from(part, (byte) => byte.charCodeAt(0)));
    return html` / <a href="?files=${path}">${name}</a>`;
  });
}

/** @param {Item} item */
async function open(item) {
  const isFolder =
    item.type === "link" && (await api("GET", `folder?path=${item.path}`).catch(() => false));
  if (isFolder) go(`?files=${item.path}`);
  else await download(item);
}

/** @param {Item} item */
function remove({ name, path, type }) {
  const inside = type === "directory" ? "Everything in it is deleted too. " : "";
  const warning = html`<p>${inside}This cannot be undone.</p>`;
  return ask(`Delete “${name}”?`, warning, "Delete", () => change("DELETE", `file?path=${path}`));
}

/** @param {Item} item */
function row(item) {
  const name =
    item.type === "directory"
      ? html`<a href="?files=${item.path}">${icon("folder")}${item.name}</a>`
      : html`<button class="quiet" @click=${onClick(() => open(item))}>
          ${icon("file")}${item.name}
        </button>`;
  return html`${name}
    <small>${item.type === "file" ? `${bytes(item.size)} · ` : ""}${when(item.modified)}</small>
    ${iconButton("bin", `Delete ${item.name}`, () => remove(item))}`;
}

/** @param {Item[]} items */
function listing(items) {
  const shown = items.filter(({ name }) => showsHidden || !name.startsWith("."));
  if (folder() === ATTACHMENTS) shown.sort((a, b) => b.modified.localeCompare(a.modified));
  else
    shown.sort(
      (one, other) => Number(other.type === "directory") - Number(one.type === "directory"),
    );
  function toggle() {
    showsHidden = !showsHidden;
    draw();
  }
  return html`<section id="items" class="card">
    <nav id="trail" aria-label="Folder">${trail()}</nav>
    ${rows(shown, ({ path }) => path, row, "Nothing is here yet.")}
    <label
      ><input type="checkbox" .checked=${showsHidden} @change=${toggle} /> Show hidden files</label
    >
  </section>`;
}

/** @param {FileLink} folder */
const place = ({ name, path }) =>
  html`<a class="chip" href="?files=${path}">${icon("folder")}${name}</a>`;

export function filesPage() {
  const { items } = state.data;
  const places = [
    { name: "Home", path: "" },
    { name: "Attachments", path: ATTACHMENTS },
    ...(state.me?.projects ?? []),
  ];
  const content = html`<nav id="places" class="chips" aria-label="Places">${places.map(place)}</nav>
    ${items && listing(items)}`;
  return page("Files", content, items && button("Upload", () => chooseFiles(intoFolder())));
}
