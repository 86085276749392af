// A conversation's page.
import { html } from "lit-html";
import { keyed } from "lit-html/directives/keyed.js";
import { api } from "./api.js";
import { composer } from "./composer.js";
import { changeDraft } from "./drafts.js";
import { focusMain, go, onClick, openId, state } from "./state.js";
import { transcript } from "./transcript.js";
import { ask, header, iconButton, problem } from "./widgets.js";

/** @import { Listed } from "../routes/events.js" */

/**
 * A handler for a button that goes away once it has done its work.
 * @type {(method: string, path: string, body?: object) => unknown}
 */
const command = (method, path, body) =>
  onClick(() => {
    focusMain();
    return api(method, `conversations/${openId()}/${path}`, body);
  });

/** @param {Listed} conversation */
async function rename({ id, title: old }) {
  const field = html`<input aria-label="Name" required maxlength="80" .value=${old} />`;
  const title = await ask("Rename this conversation", field, "Rename");
  if (title) await api("PUT", `conversations/${id}/title`, { title });
}

/** @param {Listed} conversation */
async function remove({ id }) {
  const warning = html`<p>
    This cannot be undone. Its files, and Claude's own record, stay in your home.
  </p>`;
  if ((await ask("Delete this conversation?", warning, "Delete")) === undefined) return;
  await api("DELETE", `conversations/${id}`);
  changeDraft(id, { text: "", files: [] });
  go(".");
}

/** @param {string} folder */
const projectChip = (folder) => html`<span class="chip">${folder.split("/").at(-1)}</span>`;

/** @param {Listed} conversation */
const actions = (conversation) =>
  html`${conversation.folder && projectChip(conversation.folder)}
  ${iconButton("pen", "Rename", () => rename(conversation))}
  ${iconButton("bin", "Delete", () => remove(conversation))}`;

function welcome() {
  const { name, account, projects = [] } = state.me ?? {};
  const choice = html`<label
    >Work in
    <select id="project">
      <option value="">your home</option>
      ${projects.map((project) => html`<option>${project.name}</option>`)}
    </select>
  </label>`;
  return html`<div class="welcome">
    <img src="icon.svg" alt="" />
    <h2>Hello, ${name}</h2>
    <p>
      Claude works as your own account, <code>${account}</code>, and asks before it changes
      anything.
    </p>
    ${projects.length > 0 ? choice : ""}
  </div>`;
}

/** @param {import("../turn.js").Question} question */
function questionView({ id, name, input, reason }) {
  /** @param {string} answer */
  const reply = (answer) => command("POST", `questions/${id}`, { answer });
  return html`<section id="question" aria-label="Approval">
    <p><strong>May Claude use ${name}?</strong> ${reason}</p>
    <pre tabindex="0">${input}</pre>
    <div class="buttons">
      <button id="deny" @click=${reply("deny")}>Deny</button>
      <button id="allow-all" @click=${reply("all")}>Allow all in this conversation</button>
      <button id="allow" class="primary" @click=${reply("allow")}>Allow</button>
    </div>
  </section>`;
}

/**
 * Stop is well away from Send, so that no click that was meant for one lands on the other.
 * @param {Listed} [conversation]
 */
function statusLine(conversation) {
  const { turn } = state;
  const status = turn?.question ? "Waiting for your answer." : (turn?.status ?? "");
  const stop = html`<button id="stop" @click=${command("POST", "stop")}>Stop</button>`;
  const askAgain = html`<button id="ask-again" class="quiet" @click=${command("DELETE", "trust")}>
    Tools run unasked. Undo
  </button>`;
  return html`<div id="status-line">
    ${turn ? html`${stop}<i class="pulse"></i>` : ""}
    <span id="status" role="status">${status}</span>
    ${conversation?.trusted ? askAgain : ""}
  </div>`;
}

export function chatPage() {
  const id = openId();
  const conversation = state.conversations?.find((each) => each.id === id);
  const missing = id && state.heard && !conversation;
  const content = missing
    ? html`<p class="error">There is no such conversation. Start a new one.</p>`
    : transcript();
  const scroller = html`<div id="scroller" class="from-end" tabindex="0">
    <div class="column">${id ? content : welcome()}</div>
  </div>`;
  const title = conversation?.title ?? (id ? "Conversation" : "New conversation");
  return html`${header(title, conversation && actions(conversation))} ${keyed(id, scroller)}
    <div class="column dock">
      ${state.turn?.question && questionView(state.turn.question)} ${problem()}
      ${statusLine(conversation)} ${composer()}
    </div>`;
}
