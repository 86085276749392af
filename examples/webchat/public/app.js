import { element, Transcript } from "./transcript.js";

const RETRY_MS = 2000;
const UNREACHABLE = "The server cannot be reached.";

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const prompt = /** @type {HTMLTextAreaElement} */ (byId("prompt"));

/** The open conversation, or "" for one that has no message yet. */
let current = "";
let following = new AbortController();

/** The server's answer to a request that it turned down. */
class Refusal extends Error {}

/**
 * @param {string} path
 * @param {RequestInit} [options]
 */
async function api(path, options) {
  const headers = { authorization: `Bearer ${sessionStorage.getItem("token")}` };
  const response = await fetch(`api/conversations${path}`, { ...options, headers });
  if (!response.ok) throw new Refusal((await response.json()).error);
  return response;
}

/** @param {unknown} error */
function showProblem(error) {
  byId("problem").textContent = error instanceof Refusal ? error.message : error ? UNREACHABLE : "";
}

/** @param {boolean} busy */
function showBusy(busy) {
  byId("send").hidden = busy;
  byId("stop").hidden = !busy;
  byId("transcript").ariaBusy = String(busy);
}

async function showList() {
  /** @type {{member: string, conversations: {id: string, title: string}[]}} */
  const { member, conversations } = await (await api("")).json();
  const buttons = conversations.map(({ id, title }) => {
    const button = element("button", "", title);
    button.ariaCurrent = String(id === current);
    button.onclick = () => open(id);
    return button;
  });
  byId("conversations").replaceChildren(...buttons);
  byId("member").textContent = member;
}

/** @param {Response} response */
async function* jsonLines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; (chunk = (await reader?.read())?.value); ) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.map((line) => JSON.parse(line));
  }
}

/**
 * @param {string} id
 * @param {AbortSignal} signal
 */
async function follow(id, signal) {
  const response = await api(`/${id}`, { signal });
  const transcript = new Transcript(byId("transcript"));
  for await (const entry of jsonLines(response)) {
    if (signal.aborted) return;
    transcript.add(entry);
    showBusy(entry.type !== "end");
  }
}

/** @param {string} id */
async function open(id) {
  following.abort();
  const { signal } = (following = new AbortController());
  if (id !== current) byId("transcript").replaceChildren();
  if (!id) showBusy(false);
  sessionStorage.setItem("conversation", (current = id));
  try {
    await showList();
    showProblem(null);
    if (id) await follow(id, signal);
  } catch (error) {
    if (signal.aborted) return;
    showProblem(error);
    if (!(error instanceof Refusal)) setTimeout(() => signal.aborted || open(id), RETRY_MS);
  }
}

async function send() {
  if (byId("send").hidden || !prompt.value.trim()) return;
  showBusy(true);
  try {
    const body = JSON.stringify({ prompt: prompt.value });
    const { id } = await (await api(current && `/${current}`, { method: "POST", body })).json();
    prompt.value = "";
    open(id);
  } catch (error) {
    showBusy(false);
    showProblem(error);
  }
}

// The token is in the link's fragment, which no server or proxy logs. It is not kept in a cookie,
// since a browser would send that to a member's own server on another port of this host.
function signIn() {
  if (location.hash) {
    sessionStorage.clear();
    sessionStorage.setItem("token", location.hash.slice(1));
    history.replaceState(null, "", location.pathname);
    byId("member").textContent = "";
    byId("conversations").replaceChildren();
  }
  open(sessionStorage.getItem("conversation") ?? "");
  prompt.focus();
}

byId("composer").addEventListener("submit", (event) => {
  event.preventDefault();
  send();
});
prompt.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
});
byId("stop").onclick = () => api(`/${current}/stop`, { method: "POST" }).catch(showProblem);
byId("new").onclick = () => {
  open("");
  prompt.focus();
};
window.onhashchange = signIn;
signIn();
