// The member's files. The address has the folder's path as the API takes it, in base64url.
import { html } from "lit-html";
import { api, download, load } from "./api.js";
import { draw, go, onClick, state } from "./state.js";
import { bytes, header, icon, problem, when } from "./widgets.js";

/** @import { FileLink } from "../conversations.js" */
/** @typedef {FileLink & {type: string, size: number, modified: string}} Item */

let showsHidden = false;

const folder = () => state.address.get("files") ?? "";

export const loadFiles = () => load("items", `folder?path=${folder()}`);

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
function row(item) {
  const name =
    item.type === "directory"
      ? html`<a href="?files=${item.path}">${icon("folder")}${item.name}</a>`
      : html`<button class="quiet" @click=${onClick(() => open(item))}>
          ${icon("file")}${item.name}
        </button>`;
  return html`<li>
    ${name}<small>${item.type === "file" ? bytes(item.size) : ""}</small
    ><small>${when(item.modified)}</small>
  </li>`;
}

/** @param {Item[]} items */
function listing(items) {
  const shown = items.filter(({ name }) => showsHidden || !name.startsWith("."));
  shown.sort((one, other) => Number(other.type === "directory") - Number(one.type === "directory"));
  function toggle() {
    showsHidden = !showsHidden;
    draw();
  }
  return html`<section class="card">
    <nav id="trail" aria-label="Folder">${trail()}</nav>
    ${
      shown.length > 0
        ? html`<ul id="items" class="rows">
            ${shown.map(row)}
          </ul>`
        : html`<p>Nothing is here yet.</p>`
    }
    <label
      ><input type="checkbox" .checked=${showsHidden} @change=${toggle} /> Show hidden files</label
    >
  </section>`;
}

/** @param {FileLink} folder */
const place = ({ name, path }) =>
  html`<a class="chip" href="?files=${path}">${icon("folder")}${name}</a>`;

export function filesPage() {
  const places = [{ name: "Home", path: "" }, ...(state.me?.projects ?? [])];
  return html`${header("Files")}
    <div class="page" tabindex="0">
      <div class="column">
        <nav id="places" class="chips" aria-label="Home and projects">${places.map(place)}</nav>
        ${problem()} ${state.data.items && listing(state.data.items)}
      </div>
    </div>`;
}
