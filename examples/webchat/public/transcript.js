// Draws a conversation's entries. lit-html puts each value in as text, never as HTML.
import { html } from "lit-html";
import { guard } from "lit-html/directives/guard.js";
import { repeat } from "lit-html/directives/repeat.js";
import { api, download } from "./api.js";
import { markdown } from "./markdown.js";
import { draw, onClick, openId, state } from "./state.js";
import { icon } from "./widgets.js";

/** @import { Entry, FileLink } from "../conversations.js" */
/** @typedef {Extract<Entry, {type: "output"}>} Output */

/** @type {(file: FileLink, label?: string) => unknown} */
const fileButton = (file, label = file.name) =>
  html`<button class="chip" @click=${onClick(() => download(file))}>
    ${icon("file")}${label}
  </button>`;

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
      return html`<div class="text">${markdown(entry.text)}</div>
        ${entry.cut ? html`<p class="notice">This answer is not complete.</p>` : ""}`;
    case "tool":
      return html`<div class="tool">
        <p><strong>${entry.name}</strong> <span class="account">as ${state.me?.account}</span></p>
        <pre class="input" tabindex="0">${entry.input}</pre>
        ${output && outputView(output)}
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
  return repeat(
    state.entries,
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
  state.entries = [...earlier, ...state.entries];
  draw();
  if (!document.getElementById("earlier")) document.getElementById("scroller")?.focus();
}

export function transcript() {
  const hasEarlier = state.entries[0]?.number > 1;
  const earlier = html`<button id="earlier" @click=${onClick(showEarlier)}>
    Show earlier messages
  </button>`;
  return html`${hasEarlier ? earlier : ""}
    <div id="transcript" role="log" aria-label="Messages">
      ${guard([state.entries], entryViews)}
    </div>
    <div id="arriving">
      ${guard([state.arriving], () => state.arriving && markdown(state.arriving))}
    </div>`;
}
