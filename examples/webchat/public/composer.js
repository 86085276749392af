// The box for the next message. Text stays in it until the server is known to have it.
import { html } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { api, UNREACHABLE } from "./api.js";
import { changeDraft, draftOf } from "./drafts.js";
import { attempt, draw, focusMain, go, onClick, openId, state } from "./state.js";
import { icon, iconButton } from "./widgets.js";

/** @typedef {import("./drafts.js").Draft & {key: string, from: string}} Sent */

let sending = false;
let uploading = 0;

/** @type {() => Sent | null} The message that this tab has sent, and has had no word of. */
const unconfirmed = () => JSON.parse(sessionStorage.getItem("sent") ?? "null");

/** @type {(sent: Sent, id: string) => void} */
function confirm(sent, id) {
  if (unconfirmed()?.key !== sent.key) return;
  sessionStorage.removeItem("sent");
  const { text, files } = draftOf(sent.from);
  const typedSince = text.startsWith(sent.text) ? text.slice(sent.text.length) : text;
  const attachedSince = files.filter(({ path }) => !sent.files.some((each) => each.path === path));
  changeDraft(sent.from, { text: "", files: [] });
  const there = draftOf(id);
  changeDraft(id, { text: there.text + typedSince, files: [...there.files, ...attachedSince] });
  if (state.problem === UNREACHABLE) state.problem = "";
  if (!sent.from && state.address.size === 0) go(`?c=${id}`);
}

/** The list can show that a message arrived although its reply was lost. */
export function noticeArrival() {
  const sent = unconfirmed();
  const found = sent && state.conversations?.find(({ lastKey }) => lastKey === sent.key);
  if (found) confirm(sent, found.id);
}

/** The same message keeps its key, by which the server knows it if it comes twice. */
function outgoing() {
  const message = { ...draftOf(openId()), from: openId() };
  const earlier = unconfirmed();
  const same = JSON.stringify({ ...message, key: earlier?.key }) === JSON.stringify(earlier);
  return same && earlier
    ? earlier
    : { ...message, key: crypto.getRandomValues(new Uint32Array(5)).join("-") };
}

async function send() {
  focusMain();
  const sent = outgoing();
  if (sending || (!sent.text.trim() && sent.files.length === 0)) return;
  if (uploading > 0) throw new Error("Wait until your files are attached.");
  sessionStorage.setItem("sent", JSON.stringify(sent));
  const project = /** @type {HTMLSelectElement | null} */ (document.getElementById("project"))
    ?.value;
  const files = sent.files.map(({ path }) => path);
  sending = true;
  try {
    const { id } = await api("POST", "messages", {
      key: sent.key,
      text: sent.text,
      files,
      project,
      conversation: sent.from,
    });
    confirm(sent, id);
    document.getElementById("scroller")?.scrollTo(0, 0); // which is its end
  } catch (error) {
    if (unconfirmed()) throw error;
  } finally {
    sending = false;
  }
}

/** @param {FileList | null | undefined} chosen */
async function attach(chosen) {
  const id = openId();
  const files = [...(chosen ?? [])];
  uploading += 1;
  draw();
  try {
    for (const file of files) {
      const link = await api("POST", `uploads?name=${encodeURIComponent(file.name)}`, file);
      changeDraft(id, { files: [...draftOf(id).files, link] });
    }
  } finally {
    uploading -= 1;
  }
}

function chooseFiles() {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true });
  input.onchange = () => attempt(() => attach(input.files)).then(focusMain);
  input.click();
}

/** @param {ClipboardEvent} event */
function onPaste(event) {
  const { files, types = [] } = event.clipboardData ?? {};
  // Office programs put a picture of the copied text beside the text.
  const isText = types.includes("text/plain") && types.includes("text/html");
  if (!files?.length || isText) return;
  event.preventDefault();
  attempt(() => attach(files));
}

/**
 * Takes files anywhere on a conversation's page. The browser would otherwise open them.
 * @param {DragEvent} event
 */
export function onDrag(event) {
  const { files, types } = event.dataTransfer ?? {};
  if (!types?.includes("Files") || !document.getElementById("composer")) return;
  event.preventDefault();
  if (event.type === "drop") attempt(() => attach(files));
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  attempt(send);
}

/** @param {import("../conversations.js").FileLink} file */
function attachment({ name, path }) {
  function remove() {
    changeDraft(openId(), { files: draftOf(openId()).files.filter((each) => each.path !== path) });
    focusMain();
  }
  return html`<span class="chip"
    >${icon("file")}${name}${iconButton("close", `Remove ${name}`, remove)}</span
  >`;
}

/** @param {MouseEvent} event */
const keepFocus = (event) => event.preventDefault();

export function composer() {
  const { text, files } = draftOf(openId());
  /** @param {{target: HTMLTextAreaElement}} event */
  const onInput = (event) => changeDraft(openId(), { text: event.target.value });
  return html`<div id="composer" @paste=${onPaste}>
    <div class="chips">
      ${files.map(attachment)}${uploading ? html`<span class="chip">Attaching…</span>` : ""}
    </div>
    ${iconButton("clip", "Attach files", chooseFiles)}
    <textarea
      id="prompt"
      rows="1"
      aria-label="Message"
      placeholder="Message Claude"
      .value=${live(text)}
      @input=${onInput}
      @keydown=${onKey}
    ></textarea>
    <button id="send" class="primary" @mousedown=${keepFocus} @click=${onClick(send)}>Send</button>
  </div>`;
}
