// The admin's pages: the team's, and each member's.
import { html } from "lit-html";
import { api, change, memberPath } from "./api.js";
import { ask, checkbox, field } from "./dialog.js";
import { go, state } from "./state.js";
import { meters, refusedCard, runsCard, spendingCard, usageNeeds } from "./usage.js";
import { button, card, page, rows } from "./widgets.js";

/** @import { Project } from "usher-client" */
/** @import { Limit } from "./usage.js" */
/** @typedef {import("../people.js").Person & {state?: string}} Member */

/** @type {() => Member[]} */
const members = () => state.data.members ?? [];

/** @type {(account: string) => Limit[]} */
const limitsOf = (account) =>
  state.data.spending?.limits.filter((/** @type {Limit} */ each) => each.member === account) ?? [];

/** @param {Member} member */
function about({ account, admin, suspended, state: word = "suspended" }) {
  const standing = word.startsWith("eras") ? "partly removed" : word.replaceAll("-", " ");
  return [account, admin && "admin", suspended && standing].filter(Boolean).join(" · ");
}

/** @type {(name: string, token: string) => Promise<void>} */
function showLink(name, token) {
  const link = new URL(`./#${token}`, location.href).href;
  const content = html`<p>
      Send it to them privately: whoever has it can act as them. It is shown only once.
    </p>
    <input id="link" aria-label="Sign-in link" readonly .value=${link} />`;
  return ask(`The link for ${name}`, content, "Copy", async () =>
    navigator.clipboard.writeText(link),
  );
}

async function invite() {
  const content = html`<p>They get an account of their own on this server.</p>
    ${field("Their name", "name")}`;
  const made = await ask("Invite someone", content, "Invite", (form) =>
    change("POST", "members", form),
  );
  if (made) await showLink(made.name, made.token);
}

/** @param {Pick<Project, "project" | "members">} project */
function chooseMembers({ project, members: inside }) {
  const accounts = members().map(({ account }) => account);
  const content = html`<p>To take someone out also stops their turns.</p>
    ${members().map(({ name, account }) => checkbox(name, account, inside.includes(account)))}`;
  return ask(`Who works in ${project}?`, content, "Save", (form) => {
    const grant = accounts.filter((each) => form[each] && !inside.includes(each));
    const revoke = accounts.filter((each) => !form[each] && inside.includes(each));
    return change("PATCH", `projects/${project}`, { grant, revoke });
  });
}

async function addProject() {
  const content = html`<p>A project is a folder that its members share.</p>
    ${field("Its name", "name")}`;
  const made = await ask("New project", content, "Make it", (form) =>
    change("POST", "projects", form),
  );
  if (made) await chooseMembers(made);
}

/** @param {Project} project */
function projectRow(project) {
  const names = project.members.map(
    (each) => members().find(({ account }) => account === each)?.name ?? each,
  );
  return html`<span>${project.project} <small>${names.join(", ") || "nobody yet"}</small></span>
    ${button("Members", () => chooseMembers(project), `Members of ${project.project}`)}`;
}

/** @param {Member} member */
const memberRow = (member) =>
  html`<a href="?member=${encodeURIComponent(member.account)}"
      >${member.name} <small>${about(member)}</small></a
    >
    <div>${meters(limitsOf(member.account))}</div>`;

export const teamNeeds = () => ({ members: "members", projects: "projects", ...usageNeeds("*") });

export function teamPage() {
  const { projects } = state.data;
  if (!state.data.members) return page("Team", "");
  const memberList = rows(members(), ({ account }) => account, memberRow, "");
  const projectList =
    projects && rows(projects, ({ gid }) => gid, projectRow, "There is none yet.");
  return page("Team", [
    card("members", "Members", memberList, button("Invite", invite)),
    projects && card("projects", "Projects", projectList, button("New project", addProject)),
    runsCard(),
    refusedCard(),
    spendingCard(null),
  ]);
}

/** @param {Member} member */
async function renewLink({ account, name }) {
  const warning = html`<p>Their old link stops working, and they are signed out everywhere.</p>`;
  const made = await ask(`Give ${name} a new link?`, warning, "Make the link", () =>
    api("POST", `${memberPath(account)}/link`),
  );
  if (made) await showLink(name, made.token);
}

/** @param {Member} member */
function toggleSuspension({ account, name, suspended }) {
  const path = `${memberPath(account)}/suspension`;
  if (suspended) return change("DELETE", path);
  const warning = html`<p>
    All of their processes end at once. Their files and conversations stay.
  </p>`;
  return ask(`Suspend ${name}?`, warning, "Suspend", () => change("PUT", path));
}

/** @param {Member} member */
function remove({ account, name }) {
  const warning = html`<p>
    This cannot be undone. Their conversations are deleted, and so are their home's files and their
    tokens, if they were invited here. What they put into projects stays.
  </p>`;
  return ask(`Remove ${name}?`, warning, "Remove", async () => {
    await api("DELETE", memberPath(account));
    go("?team");
  });
}

/**
 * An amount as usher takes it, where a bare number would be tokens.
 * @type {(typed: string, unit: string) => string}
 */
function amount(typed, unit) {
  const text = typed.trim();
  return unit === "dollars" && /^[\d.]+$/.test(text) ? `$${text}` : text;
}

/** @type {(member: Member, upstream: string) => Promise<void>} */
function changeBudget({ account, name }, upstream) {
  const limits = limitsOf(account).filter(
    (each) => each.upstream === upstream && each.limit !== null,
  );
  const periods = ["day", "month"].map((period) => {
    const { limit = "", unit = "dollars" } = limits.find((each) => each.period === period) ?? {};
    return { period, unit, old: String(limit) };
  });
  const content = html`<p>An empty field means no limit.</p>
    ${periods.map(({ period, unit, old }) => field(`A ${period}, in ${unit}`, period, old))}
    ${checkbox("Use the usual budget again", "usual")}`;
  return ask(`The budget of ${name}`, content, "Save", async (form) => {
    const changed = periods
      .filter(({ period, old }) => form[period] !== old)
      .map(({ period, unit }) => `${amount(form[period], unit) || "unlimited"}/${period}`);
    const body = { upstream, limits: form.usual ? ["default"] : changed };
    if (body.limits.length > 0) await change("PUT", `${memberPath(account)}/budget`, body);
  });
}

/** @type {(member: Member, upstream: string) => Promise<void>} */
function giveBack({ account, name }, upstream) {
  const limit = limitsOf(account).find((each) => each.upstream === upstream && each.limit !== null);
  const unit = limit?.unit ?? "dollars";
  const content = html`<p>It is taken off what they have spent today and this month.</p>
    ${field(`How much, in ${unit}`, "amount")}`;
  return ask(`Give spending back to ${name}`, content, "Give back", (form) =>
    change("POST", `${memberPath(account)}/credit`, {
      upstream,
      amount: amount(form.amount, unit),
    }),
  );
}

/** @param {Member} member */
function budgetButtons(member) {
  const upstreams = [...new Set(limitsOf(member.account).map(({ upstream }) => upstream))];
  return upstreams.flatMap((upstream) => {
    const where = upstreams.length > 1 ? ` on ${upstream}` : "";
    return [
      button(`Change budget${where}`, () => changeBudget(member, upstream)),
      button(`Give back${where}`, () => giveBack(member, upstream)),
    ];
  });
}

const shownAccount = () => state.address.get("member") ?? "";

export const memberNeeds = () => ({ members: "members", ...usageNeeds(shownAccount()) });

export function memberPage() {
  const member = members().find(({ account }) => account === shownAccount());
  if (!member) return page("Member", "");
  const actions = member.account !== state.me?.account && [
    button("New link", () => renewLink(member)),
    button(member.suspended ? "Resume" : "Suspend", () => toggleSuspension(member)),
    button("Remove", () => remove(member)),
  ];
  return page(member.name, [
    card("account", "Account", html`<p>${about(member)}</p>`, actions || ""),
    spendingCard(member.account, budgetButtons(member)),
    runsCard(),
    refusedCard(),
  ]);
}
