// The admin's page.
import { html } from "lit-html";
import { api, load } from "./api.js";
import { onClick, state } from "./state.js";
import { loadUsage, meters, runsCard, spendingCard } from "./usage.js";
import { ask, header, problem } from "./widgets.js";

/** @typedef {import("../people.js").Person & {state?: string}} Member */

const loadMembers = () => load("members", "members");

export const loadTeam = () => loadMembers().then(() => loadUsage("*"));

/** @type {(name: string, token: string) => Promise<void>} */
async function showLink(name, token) {
  const link = new URL(`./#${token}`, location.href).href;
  const content = html`<p>
      Send it to them privately: whoever has it can act as them. It is shown only once.
    </p>
    <input id="link" aria-label="Sign-in link" readonly .value=${link} />`;
  if (await ask(`The link for ${name}`, content, "Copy")) await navigator.clipboard.writeText(link);
}

async function invite() {
  const content = html`<p>They get an account of their own on this server.</p>
    <input aria-label="Their name" placeholder="Their name" required maxlength="60" />`;
  const name = await ask("Invite someone", content, "Invite");
  if (!name) return;
  const { token } = await api("POST", "members", { name });
  await Promise.all([showLink(name, token), loadMembers()]);
}

/** @param {Member} member */
async function renewLink({ account, name }) {
  const warning = html`<p>Their old link stops working, and they are signed out everywhere.</p>`;
  if ((await ask(`Give ${name} a new link?`, warning, "Make the link")) === undefined) return;
  const { token } = await api("POST", `members/${encodeURIComponent(account)}/link`);
  await showLink(name, token);
}

/** @type {(member: Member, suspend: boolean) => Promise<void>} */
async function setSuspended({ account, name }, suspend) {
  const warning = html`<p>
    All of their processes end at once. Their files and conversations stay.
  </p>`;
  if (suspend && (await ask(`Suspend ${name}?`, warning, "Suspend")) === undefined) return;
  await api(
    suspend ? "PUT" : "DELETE",
    `members/${encodeURIComponent(account)}/suspension`,
  ).finally(loadMembers);
}

/** @param {Member} member */
function memberRow(member) {
  const { account, name, admin } = member;
  const standing = member.suspended ? "suspended" : (member.state ?? "active");
  const active = standing === "active";
  /** @type {import("usher-client").Budget[]} */
  const limits = state.data.spending?.limits ?? [];
  const buttons = html`<button @click=${onClick(() => renewLink(member))}>New link</button>
    <button @click=${onClick(() => setSuspended(member, active))}>
      ${active ? "Suspend" : "Resume"}
    </button>`;
  return html`<li>
    <span>
      <a href="?usage=${encodeURIComponent(account)}">${name}</a>
      <small>${account}${admin ? " · admin" : ""}${active ? "" : ` · ${standing}`}</small>
    </span>
    <div>${meters(limits.filter((each) => each.member === account))}</div>
    <div class="buttons">${account === state.me?.account ? "" : buttons}</div>
  </li>`;
}

export function teamPage() {
  const { members, spending } = state.data;
  const inviteButton = html`<button id="invite" class="primary" @click=${onClick(invite)}>
    Invite
  </button>`;
  const list = html`<section id="members" class="card">
    <h2>Members</h2>
    <ul class="rows">
      ${members?.map(memberRow)}
    </ul>
  </section>`;
  return html`${header("Team", members && inviteButton)}
    <div class="page" tabindex="0">
      <div class="column">
        ${problem()} ${runsCard()} ${members && list} ${spendingCard(spending, null)}
      </div>
    </div>`;
}
