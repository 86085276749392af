// Signs in, and shows the page that the address names: ?c=ID, ?files, ?usage, ?team or a new chat.
import { html, render } from "lit-html";
import { guard } from "lit-html/directives/guard.js";
import { repeat } from "lit-html/directives/repeat.js";
import { api, signIn, signOut, UNREACHABLE } from "./api.js";
import { chatPage } from "./chat.js";
import { onDrag } from "./composer.js";
import { filesPage, loadFiles } from "./files.js";
import { follow } from "./follow.js";
import { attempt, draw, focusMain, freshView, go, state } from "./state.js";
import { loadTeam, teamPage } from "./team.js";
import { loadUsage, usageAccount, usagePage } from "./usage.js";
import { icon, iconButton, toggleMenu, when } from "./widgets.js";

const PAGES = [
  { name: "files", view: filesPage, load: loadFiles },
  { name: "usage", view: usagePage, load: () => loadUsage(usageAccount()) },
  { name: "team", view: teamPage, load: loadTeam },
];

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
  return html`<div id="app" class=${state.menuOpen ? "menu-open" : ""}>
    ${sidebar()}
    <main>${(page()?.view ?? chatPage)()}</main>
  </div>`;
}

function showAddress() {
  if (!state.me || state.shutOut) return;
  state.visit.abort();
  Object.assign(state, freshView(), { address: new URLSearchParams(location.search) });
  draw();
  focusMain();
  follow();
  attempt(() => page()?.load());
}

/** A link has its token in the fragment, which no server or proxy logs. */
const tokenInAddress = () => location.hash.match(/^#([\w-]{32})$/)?.[1];

async function start() {
  const token = tokenInAddress();
  let badLink = "";
  if (token) {
    await signIn(token).catch((error) => (badLink = error.message));
    if (badLink !== UNREACHABLE) history.replaceState(null, "", location.pathname);
  }
  try {
    state.me = await api("GET", "me");
    showAddress();
    state.problem = badLink;
  } catch (error) {
    state.shutOut = badLink || /** @type {Error} */ (error).message;
  }
  draw();
}

/** @param {MouseEvent} event */
function followLink(event) {
  const target = /** @type {Element} */ (event.target).closest("a");
  const wantsNewTab = event.ctrlKey || event.metaKey || event.shiftKey;
  if (!target || target.target || wantsNewTab) return;
  event.preventDefault();
  go(target.href);
}

addEventListener("draw", () => render(everything(), document.body));
addEventListener("click", followLink);
addEventListener("dragover", onDrag);
addEventListener("drop", onDrag);
addEventListener("popstate", () => (tokenInAddress() ? location.reload() : showAddress()));
// Another tab has changed a draft, or who is signed in.
addEventListener("storage", ({ key }) => (key?.startsWith("draft:") ? draw() : location.reload()));
document.addEventListener("visibilitychange", () => state.me && follow());
start();
