import { draw, state } from "./state.js";

export const UNREACHABLE = "The server cannot be reached.";

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} [options]  A body that is no file goes as JSON.
 */
export async function request(method, path, { body, signal } = {}) {
  const headers = {
    "x-secret": localStorage.getItem("secret") ?? "",
    "content-type": "application/json",
  };
  const sent = body instanceof File ? body : JSON.stringify(body);
  const response = await fetch(`api/${path}`, { method, headers, signal, body: sent }).catch(() => {
    signal?.throwIfAborted();
    throw new Error(UNREACHABLE);
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: UNREACHABLE })); // a proxy's page
  const triedALink = method === "POST" && path === "session";
  if (response.status === 401 && !triedALink) {
    state.shutOut = error;
    state.visit.abort();
    draw();
  }
  throw new Error(error);
}

/** @type {(method: string, path: string, body?: object) => Promise<any>} */
export const api = async (method, path, body) => (await request(method, path, { body })).json();

/**
 * Puts an answer into `state.data`, unless the member has gone elsewhere by then.
 * @type {(name: string, path: string) => Promise<void>}
 */
export async function load(name, path) {
  const { data, visit } = state;
  data[name] = await (await request("GET", path, { signal: visit.signal })).json();
  draw();
}

/**
 * A plain link would not carry the session's secret.
 * @param {import("../conversations.js").FileLink} file
 */
export async function download({ name, path }) {
  const content = await (await request("GET", `file?path=${path}`)).blob();
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {string} token */
export async function signIn(token) {
  const { account, secret } = await api("POST", "session", { token });
  if (localStorage.getItem("account") !== account) forgetMember();
  localStorage.setItem("account", account);
  localStorage.setItem("secret", secret);
}

export async function signOut() {
  await api("DELETE", "session");
  forgetMember();
  location.replace(".");
}

/** Their drafts are not for the next person at this browser. */
function forgetMember() {
  localStorage.clear();
  sessionStorage.clear();
}
