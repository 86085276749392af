// A conversation's page.
import { html } from "lit-html";
import { keyed } from "lit-html/directives/keyed.js";
import { api } from "./api.js";
import { composer } from "./composer.js";
import { ask, field } from "./dialog.js";
import { changeDraft, draftOf, EMPTY } from "./drafts.js";
import { focusMain, go, onClick, openId, state } from "./state.js";
import { inputView, transcript } from "./transcript.js";
import { transferList } from "./transfers.js";
import { header, iconButton, when } from "./widgets.js";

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
const rename = ({ id, title }) =>
  ask("Rename this conversation", field("Name", "title", title), "Rename", (form) =>
    api("PUT", `conversations/${id}/title`, form),
  );

/** @param {Listed} conversation */
function remove({ id, title }) {
  const warning = html`<p>
    This cannot be undone. Its files, and Claude's own record, stay in your home.
  </p>`;
  return ask(`Delete “${title}”?`, warning, "Delete", async () => {
    await api("DELETE", `conversations/${id}`);
    changeDraft(id, EMPTY);
    if (openId() === id) go(".");
  });
}

/** @param {string} folder */
const projectChip = (folder) => html`<span class="chip">${folder.split("/").at(-1)}</span>`;

/** @param {Listed} conversation */
const actions = (conversation) =>
  html`${conversation.folder && projectChip(conversation.folder)}
  ${iconButton("pen", "Rename", () => rename(conversation))}
  ${iconButton("bin", "Delete", () => remove(conversation))}`;

function projectChoice() {
  const { project: chosen = "" } = draftOf("");
  // One that the member has lost since stays in the list, so that it is refused and not passed over.
  const names = new Set(["", ...(state.me?.projects.map(({ name }) => name) ?? []), chosen]);
  /** @param {string} name */
  const option = (name) =>
    html`<option value=${name} .selected=${name === chosen}>${name || "your home"}</option>`;
  /** @param {{target: HTMLSelectElement}} event */
  const choose = (event) => changeDraft("", { project: event.target.value });
  if (names.size === 1) return "";
  return html`<label
    >Work in
    <select id="project" @change=${choose}>
      ${[...names].map(option)}
    </select>
  </label>`;
}

function welcome() {
  const { name, account } = state.me ?? {};
  return html`<div class="welcome">
    <img src="icon.svg" alt="" />
    <h2>Hello, ${name}</h2>
    <p>
      Claude works as your own account, <code>${account}</code>, and asks before it changes
      anything.
    </p>
    ${projectChoice()}
  </div>`;
}

/** @param {import("../turn.js").Question} question */
function questionView({ id, name, reason, ...tool }) {
  /** @param {string} answer */
  const reply = (answer) => command("POST", `questions/${id}`, { answer });
  return html`<section id="question" aria-label="Approval">
    <p><strong>May Claude use ${name}?</strong> ${reason}</p>
    ${inputView(tool)}
    <div class="buttons">
      <button id="deny" @click=${reply("deny")}>Deny</button>
      <button id="allow-all" aria-label="Allow all in this conversation" @click=${reply("all")}>
        Allow all<span class="wide-only"> in this conversation</span>
      </button>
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

function budgetWarning() {
  const [worst] = state.me?.nearlySpent.toSorted((a, b) => b.percent - a.percent) ?? [];
  if (!worst) return "";
  const { ofTeam, percent, period, renews } = worst;
  return html`<p id="warning" role="status">
    ${ofTeam ? "The team has used" : "You have used"} ${percent}% of the ${period}'s budget. It
    renews ${when(renews, true)}.
  </p>`;
}

export function chatPage() {
  const id = openId();
  const conversation = state.conversations?.find((each) => each.id === id);
  const missing = id && state.heard && !conversation;
  const content = missing
    ? html`<p class="error">There is no such conversation. Start a new one.</p>`
    : transcript();
  const scroller = html`<div id="scroller" tabindex="0">
    <div class="column">${id ? content : welcome()}</div>
  </div>`;
  const title = conversation?.title ?? (id ? "Conversation" : "New conversation");
  return html`${header(title, conversation && actions(conversation))} ${keyed(id, scroller)}
    <div class="column dock">
      ${budgetWarning()} ${transferList()}
      ${state.turn?.question && questionView(state.turn.question)} ${statusLine(conversation)}
      ${composer()}
    </div>`;
}
