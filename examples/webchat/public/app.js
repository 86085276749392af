// Signs in, and shows the page that the address names: ?c=ID, one of PAGES, or a new conversation.
import { html, render } from "lit-html";
import { guard } from "lit-html/directives/guard.js";
import { repeat } from "lit-html/directives/repeat.js";
import { api, refresh, signIn, signOut, UNREACHABLE } from "./api.js";
import { chatPage } from "./chat.js";
import { intoDraft } from "./composer.js";
import { openDrafts } from "./drafts.js";
import { filesNeeds, filesPage, intoFolder } from "./files.js";
import { follow } from "./follow.js";
import { settingsNeeds, settingsPage } from "./settings.js";
import { attempt, complain, draw, focusMain, freshView, go, state } from "./state.js";
import { memberNeeds, memberPage, teamNeeds, teamPage } from "./team.js";
import { keepingPlace } from "./transcript.js";
import { takeFiles, transferList } from "./transfers.js";
import { usageNeeds, usagePage } from "./usage.js";
import { icon, iconButton, toggleMenu, when } from "./widgets.js";

const PAGES = [
  { name: "files", view: filesPage, needs: filesNeeds, drop: intoFolder },
  { name: "usage", view: usagePage, needs: usageNeeds, live: true },
  { name: "settings", view: settingsPage, needs: settingsNeeds },
  { name: "team", view: teamPage, needs: teamNeeds, live: true },
  { name: "member", view: memberPage, needs: memberNeeds, live: true },
];
const LIVE_MS = 3000;
const OTHERWISE_MS = 30_000;

const page = () => PAGES.find(({ name }) => state.address.has(name));

/** @type {(href: string, current: boolean, ...content: unknown[]) => unknown} */
const link = (href, current, ...content) =>
  html`<a href=${href} aria-current=${current ? "page" : "false"}>${content}</a>`;

/** @param {import("../routes/events.js").Listed} conversation */
function conversationLink({ id, title, updated, running, asking }) {
  const mark = html`<i class="pulse ${asking ? "asking" : ""}"></i
    >${asking ? "asking" : "running"}`;
  const content = html`<span class="title">${title}</span
    ><small>${running ? mark : when(updated)}</small>`;
  return link(`?c=${id}`, state.address.get("c") === id, content);
}

function sidebar() {
  const { me, address, conversations } = state;
  const links = () => repeat(conversations ?? [], ({ id }) => id, conversationLink);
  return html`<aside aria-label="Menu">
    <p class="brand">
      <img src="icon.svg" alt="" /><span>usher chat</span
      ><span class="phone-only">${iconButton("close", "Close the menu", toggleMenu)}</span>
    </p>
    <nav id="pages" aria-label="Pages">
      ${link(".", address.size === 0, icon("plus"), "New conversation")}
      ${link("?files", address.has("files"), icon("folder"), "Files")}
      ${link("?usage", address.has("usage"), icon("chart"), "Usage")}
      ${link("?settings", address.has("settings"), icon("key"), "Settings")}
      ${me?.admin ? link("?team", address.has("team"), icon("team"), "Team") : ""}
    </nav>
    <nav id="conversations" aria-label="Conversations">
      ${guard([conversations, address], links)}
    </nav>
    <p class="brand">
      <span id="member">${me?.name}</span>${iconButton("leave", "Sign out", signOut)}
    </p>
  </aside>`;
}

/** It is above all that scrolls, so that it is seen from any page. */
function banner() {
  const { problem, offline, stale } = state;
  const text = problem?.text ?? (offline ? `${UNREACHABLE} Trying again…` : stale);
  const dismiss = iconButton("close", "Dismiss", () => {}); // any new attempt clears the problem
  return html`<section id="banner" aria-label="Problems" class=${text ? "error" : ""}>
    <p id="problem" role="alert" .textContent=${text}></p>
    ${problem && dismiss}
  </section>`;
}

function everything() {
  if (state.shutOut) {
    document.title = "usher chat";
    return html`<main class="welcome">
      <img src="icon.svg" alt="" />
      <h1>usher chat</h1>
      <p id="shut-out" role="alert">${state.shutOut}</p>
    </main>`;
  }
  if (!state.me) return "";
  const view = page()?.view();
  return html`<div id="app" class=${state.menuOpen ? "menu-open" : ""}>
    <div id="busy" ?hidden=${state.busy === 0}></div>
    ${banner()} ${sidebar()}
    <main>${view ? [view, transferList()] : chatPage()}</main>
  </div>`;
}

let refreshedAt = 0;

function showAddress() {
  if (!state.me || state.shutOut) return;
  state.visit.abort();
  Object.assign(state, freshView(), { address: new URLSearchParams(location.search) });
  state.needs = page()?.needs() ?? {};
  refreshedAt = Date.now();
  attempt(refresh);
  focusMain();
  follow();
}

/** A link has its token in the fragment, which no server or proxy logs. */
const tokenInAddress = () => location.hash.match(/^#([\w-]{32})$/)?.[1];

let unusedToken = tokenInAddress();

async function start() {
  let badLink = "";
  if (unusedToken) {
    await signIn(unusedToken).catch((error) => (badLink = error.message));
    if (badLink !== UNREACHABLE) history.replaceState(null, "", location.pathname);
  }
  openDrafts();
  try {
    Object.assign(state, { me: await api("GET", "me"), shutOut: "" });
    unusedToken = undefined;
    showAddress();
    if (badLink) complain(badLink);
  } catch (error) {
    state.shutOut = badLink || /** @type {Error} */ (error).message;
    draw();
  }
}

/** Someone else may change what is shown, or let a member in who was shut out. */
async function keepCurrent() {
  const isDue = page()?.live || state.stale || Date.now() - refreshedAt > OTHERWISE_MS;
  if (!document.hidden && state.shutOut) {
    await start();
  } else if (!document.hidden && isDue) {
    refreshedAt = Date.now();
    await refresh();
  }
  setTimeout(keepCurrent, LIVE_MS);
}

/**
 * Takes files anywhere on the page. The browser would otherwise leave it, to open them.
 * @param {DragEvent} event
 */
function onDrag(event) {
  if (!event.dataTransfer?.types.includes("Files")) return;
  event.preventDefault();
  const target = page() ? page()?.drop?.() : intoDraft();
  if (event.type === "drop" && target && !state.shutOut) takeFiles(event.dataTransfer, target);
}

/** @param {MouseEvent} event */
function followLink(event) {
  const target = /** @type {Element} */ (event.target).closest("a");
  const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!target || target.target || wantsNewTab) return;
  event.preventDefault();
  go(target.href);
}

addEventListener("draw", () => keepingPlace(() => render(everything(), document.body)));
addEventListener("resize", draw);
addEventListener("click", followLink);
addEventListener("dragover", onDrag);
addEventListener("drop", onDrag);
addEventListener("popstate", () => (tokenInAddress() ? location.reload() : showAddress()));
// Another tab has changed a draft, or who is signed in.
addEventListener("storage", ({ key }) => (key?.startsWith("draft:") ? draw() : location.reload()));
document.addEventListener("visibilitychange", () => {
  if (state.me) follow();
  if (state.me && !document.hidden) refresh();
});
start().then(() => setTimeout(keepCurrent, LIVE_MS));
