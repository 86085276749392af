// Draws a conversation's entries. lit-html puts each value in as text, never as HTML.
import { html, nothing } from "lit-html";
import { guard } from "lit-html/directives/guard.js";
import { repeat } from "lit-html/directives/repeat.js";
import { api } from "./api.js";
import "./markdown.js";
import { draw, onClick, openId, state } from "./state.js";
import { download } from "./transfers.js";
import { icon } from "./widgets.js";

/** @import { Entry, FileLink, Numbered } from "../conversations.js" */
/** @typedef {Extract<Entry, {type: "output"}>} Output */

/** @type {(file: FileLink, label?: string) => unknown} */
const fileButton = (file, label = file.name) =>
  html`<button class="chip" @click=${onClick(() => download(file))}>
    ${icon("file")}${label}
  </button>`;

/** @param {string} line */
const diffLine = (line) =>
  html`<span class=${{ "+": "added", "-": "removed" }[line[0]] ?? ""}>${line + "\n"}</span>`;

/** @param {{input: string, diff?: string}} tool */
export function inputView({ input, diff }) {
  const lines = diff?.split("\n").map(diffLine);
  return html`<pre class="input" tabindex="0">${input}${diff && "\n"}${lines}</pre>`;
}

/** @type {(text: string, how: {cut?: boolean, arriving?: boolean}) => unknown} */
const answerView = (text, { cut, arriving }) =>
  html`<mark-down
      class=${arriving ? "arriving" : "text"}
      aria-busy=${arriving ? "true" : nothing}
      .text=${text}
    ></mark-down>
    ${cut ? html`<p class="notice">This answer is not complete.</p>` : ""}`;

/** @param {Output} output */
const outputView = ({ text, failed, whole }) =>
  html`<div class="from-end" tabindex="0">
      <pre class="output ${failed ? "failed" : ""}">${text}</pre>
    </div>
    ${whole && fileButton(whole, "Download the whole output")}`;

/** @type {(entry: Entry, output?: Output) => unknown} */
function entryView(entry, output) {
  switch (entry.type) {
    case "prompt":
      return html`<div class="mine">
        <p class="prompt" .textContent=${entry.text}></p>
        <div class="chips">${entry.files?.map((file) => fileButton(file))}</div>
      </div>`;
    case "text":
      return answerView(entry.text, entry);
    case "tool":
      return html`<div class="tool">
        <p><strong>${entry.name}</strong> <span class="account">as ${state.me?.account}</span></p>
        ${inputView(entry)} ${output && outputView(output)}
      </div>`;
    case "output":
      return ""; // it is in its tool's box
    default:
      return html`<p class=${entry.type}>
        ${entry.text}${entry.detail ? html` <small>${entry.detail}</small>` : ""}
      </p>`;
  }
}

function entryViews() {
  const outputs = new Map(
    state.entries.filter((each) => each.type === "output").map((each) => [each.call, each]),
  );
  // It has the number of the entry that it will become, and so keeps its elements.
  const number = (state.entries.at(-1)?.number ?? 0) + 1;
  /** @type {Numbered & {arriving: true}} */
  const arriving = { type: "text", text: state.arriving, number, arriving: true };
  return repeat(
    state.arriving ? [...state.entries, arriving] : state.entries,
    (entry) => entry.number,
    (entry) => {
      const output = entry.type === "tool" ? outputs.get(entry.call) : undefined;
      return guard([entry, output], () => entryView(entry, output));
    },
  );
}

async function showEarlier() {
  const [first] = state.entries;
  const earlier = await api("GET", `conversations/${openId()}?before=${first.number}`);
  if (state.entries[0] !== first) return;
  const scroller = /** @type {HTMLElement} */ (document.getElementById("scroller"));
  const fromEnd = scroller.scrollHeight - scroller.scrollTop;
  state.entries = [...earlier, ...state.entries];
  draw();
  scroller.scrollTop = scroller.scrollHeight - fromEnd;
  if (!document.getElementById("earlier")) scroller.focus();
}

export function transcript() {
  const hasEarlier = state.entries[0]?.number > 1;
  const earlier = html`<button id="earlier" @click=${onClick(showEarlier)}>
    Show earlier messages
  </button>`;
  return html`${hasEarlier ? earlier : ""}
    <div id="transcript" role="log" aria-label="Messages">
      ${guard([state.entries, state.arriving], entryViews)}
    </div>`;
}

/** @type {WeakMap<Element, number>} Where a scroller was put, if that was its end. */
const pinnedAt = new WeakMap();

/** @param {() => void} redraw  The view follows the end, unless the member has scrolled up. */
export function keepingPlace(redraw) {
  const before = document.getElementById("scroller");
  const isAtEnd = before && before.scrollHeight - before.scrollTop - before.clientHeight < 4;
  const follows = before && (isAtEnd || before.scrollTop >= (pinnedAt.get(before) ?? Infinity));
  redraw();
  const scroller = document.getElementById("scroller");
  if (!scroller) return;
  if (scroller === before && !follows) return void pinnedAt.delete(scroller);
  // Nothing moves between the press and the release of a click.
  if (!scroller.matches(":active")) scroller.scrollTop = scroller.scrollHeight;
  pinnedAt.set(scroller, scroller.scrollTop);
}
