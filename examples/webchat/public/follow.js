// Keeps the list and the open conversation up to date, and connects again after a break.
import { refresh, request, UNREACHABLE } from "./api.js";
import { noticeArrival } from "./composer.js";
import { draw, openId, runningCount, state } from "./state.js";

const RETRY_MS = 1000;
const HIDDEN_MS = 3000;
const MOST_SILENCE_MS = 30_000; // a connection can die with no sign, as when a laptop sleeps

let following = new AbortController();

/** @param {Response} response */
async function* jsonLines(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; (chunk = (await reader?.read())?.value);) {
    const lines = (rest + chunk).split("\n");
    rest = lines.pop() ?? "";
    yield* lines.map((line) => JSON.parse(line));
  }
}

/** @param {import("../routes/events.js").Frame} frame */
function take({ conversations, entries, turn, draft }) {
  const [wasOffline, wereRunning] = [state.offline, runningCount()];
  if (wasOffline && state.problem?.text === UNREACHABLE) state.problem = undefined;
  state.offline = false;
  state.heard = true;
  state.conversations = conversations ?? state.conversations;
  if (entries.length > 0) state.entries = [...state.entries, ...entries];
  if (turn !== undefined) state.turn = turn;
  state.arriving = state.arriving.slice(0, draft.keep) + draft.add;
  noticeArrival();
  if (wasOffline || runningCount() < wereRunning) refresh(); // a turn changes files and spending
  draw();
}

/** @param {AbortSignal} unwanted */
async function listen(unwanted) {
  const silent = new AbortController();
  const signal = AbortSignal.any([unwanted, silent.signal]);
  const after = String(state.entries.at(-1)?.number ?? 0);
  const query = new URLSearchParams({ c: openId(), after });
  const startWatchdog = () => setTimeout(() => silent.abort(), MOST_SILENCE_MS);
  let watchdog = startWatchdog();
  for await (const frame of jsonLines(await request("GET", `events?${query}`, { signal }))) {
    clearTimeout(watchdog);
    watchdog = startWatchdog();
    if (!signal.aborted) take(frame);
    if (document.hidden) return silent.abort();
  }
}

export async function follow() {
  following.abort();
  following = new AbortController();
  const signal = AbortSignal.any([following.signal, state.visit.signal]);
  // A browser has six connections for a site, so a tab that is out of sight must not hold one. It
  // looks in while a turn runs, so that its title can tell of a question.
  while (!signal.aborted && (!document.hidden || runningCount() > 0)) {
    await listen(signal).catch(() => {
      if (!signal.aborted) state.offline = true;
      draw();
    });
    await new Promise((resolve) => setTimeout(resolve, document.hidden ? HIDDEN_MS : RETRY_MS));
  }
}
