// The box for the next message. Text stays in it until the server is known to have it.
import { html } from "lit-html";
import { live } from "lit-html/directives/live.js";
import { api, UNREACHABLE } from "./api.js";
import { changeDraft, draftOf, EMPTY } from "./drafts.js";
import { attempt, byTouch, complain, focusMain, go, onClick } from "./state.js";
import { openId, runningCount, state } from "./state.js";
import { chooseFiles, takeFiles, underWay } from "./transfers.js";
import { icon, iconButton } from "./widgets.js";

/** @typedef {import("./drafts.js").Draft & {key: string, from: string}} Sent */

let sending = false;

/** @type {() => Sent | null} The message that this tab has sent, and has had no word of. */
const unconfirmed = () => JSON.parse(sessionStorage.getItem("sent") ?? "null");

/** @type {(sent: Sent, id: string) => void} */
function confirm(sent, id) {
  if (unconfirmed()?.key !== sent.key) return;
  sessionStorage.removeItem("sent");
  const { text, files } = draftOf(sent.from);
  const typedSince = text.startsWith(sent.text) ? text.slice(sent.text.length) : text;
  const attachedSince = files.filter(({ path }) => !sent.files.some((each) => each.path === path));
  changeDraft(sent.from, EMPTY);
  const there = draftOf(id);
  changeDraft(id, { text: there.text + typedSince, files: [...there.files, ...attachedSince] });
  if (state.problem?.text === UNREACHABLE) state.problem = undefined;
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
  const isAttaching = () => underWay("attachment");
  if (isAttaching()) return complain("Wait until your files are attached.", isAttaching);
  sessionStorage.setItem("sent", JSON.stringify(sent));
  const files = sent.files.map(({ path }) => path);
  sending = true;
  try {
    const { id } = await api("POST", "messages", { ...sent, files, conversation: sent.from });
    confirm(sent, id);
    document.getElementById("scroller")?.scrollTo(0, 1e9);
  } catch (error) {
    const { message, cause: status } = /** @type {Error} */ (error);
    const running = runningCount();
    const mustWait = status === 409 || status === 429;
    if (unconfirmed()) complain(message, () => !mustWait || runningCount() >= running);
  } finally {
    sending = false;
  }
}

/** @returns {import("./transfers.js").Target} */
export function intoDraft() {
  const id = openId();
  return { arrived: (link) => changeDraft(id, { files: [...draftOf(id).files, link] }) };
}

/** @param {ClipboardEvent} event */
function onPaste(event) {
  const data = event.clipboardData;
  // Office programs put a picture of the copied text beside the text.
  const isText = data?.types.includes("text/plain") && data.types.includes("text/html");
  if (!data?.files.length || isText) return;
  event.preventDefault();
  takeFiles(data, intoDraft());
}

/** @param {KeyboardEvent} event */
function onKey(event) {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  if (byTouch() && !event.ctrlKey && !event.metaKey) return; // a phone has no Shift+Enter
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
    <div class="chips">${files.map(attachment)}</div>
    ${iconButton("clip", "Attach files", () => chooseFiles(intoDraft()))}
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
