import { draw, state } from "./state.js";

export const UNREACHABLE = "The server cannot be reached.";

export const secret = () => localStorage.getItem("secret") ?? "";

/**
 * @param {string} method
 * @param {string} path
 * @param {{body?: object, signal?: AbortSignal}} [options]
 */
export async function request(method, path, { body, signal } = {}) {
  const headers = { "x-secret": secret(), "content-type": "application/json" };
  const options = { method, headers, signal, body: JSON.stringify(body) };
  const response = await fetch(`api/${path}`, options).catch(() => {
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
  throw new Error(error, { cause: response.status });
}

/** @type {(method: string, path: string, body?: object) => Promise<any>} */
export const api = async (method, path, body) => (await request(method, path, { body })).json();

let loading = new AbortController();

/** Loads the member, and all that the page needs, anew. */
export async function refresh() {
  loading.abort(); // or its older answers could come last
  loading = new AbortController();
  const signal = AbortSignal.any([loading.signal, state.visit.signal]);
  let stale = "";
  const loads = Object.entries({ ...state.needs, me: "me" }).map(async ([name, path]) => {
    try {
      const answer = await (await request("GET", path, { signal })).json();
      if (name === "me") state.me = answer;
      else if (!signal.aborted) state.data[name] = answer;
      draw();
    } catch (error) {
      stale ||= Object(error).message;
    }
  });
  await Promise.all(loads);
  if (!signal.aborted) state.stale = stale;
  draw();
}

/** @type {typeof api} A failure, too, may have changed something. */
export const change = (method, path, body) => api(method, path, body).finally(refresh);

/** @param {string} account */
export const memberPath = (account) => `members/${encodeURIComponent(account)}`;

/** @param {string} token */
export async function signIn(token) {
  const { account, secret: given } = await api("POST", "session", { token });
  if (localStorage.getItem("account") !== account) localStorage.clear(); // the last one's drafts
  localStorage.setItem("account", account);
  localStorage.setItem("secret", given);
}

export async function signOut() {
  await api("DELETE", "session");
  localStorage.clear();
  sessionStorage.clear();
  location.replace(".");
}
