// What the page knows. Code changes it and then calls `draw`, which makes the whole page match.

/** @import { Numbered } from "../conversations.js" */
/** @import { Frame, Listed } from "../routes/events.js" */

/** What is loaded anew for each address. */
export const freshView = () => ({
  /** @type {Numbered[]} */
  entries: [],
  /** @type {Frame["turn"]} */
  turn: null,
  arriving: "",
  /** Whether the server has sent its first frame. */
  heard: false,
  /** @type {Record<string, string>} What this page loads: for each name in `data`, a path. */
  needs: {},
  /** @type {Record<string, any>} */
  data: {},
  /** Why `data` is missing or old. */
  stale: "",
  /** @type {{text: string, lasts?: () => boolean} | undefined} What the member tried in vain. */
  problem: undefined,
  /** It is aborted when the member goes elsewhere. */
  visit: new AbortController(),
  menuOpen: false,
});

export const state = {
  /** @type {import("../routes/me.js").Me | undefined} */
  me: undefined,
  /** Why the member is not signed in. */
  shutOut: "",
  offline: false,
  /** How many pieces of work the member is waiting for. */
  busy: 0,
  /** @type {Listed[] | undefined} */
  conversations: undefined,
  address: new URLSearchParams(location.search),
  ...freshView(),
};

export function draw() {
  if (state.problem?.lasts?.() === false) state.problem = undefined;
  dispatchEvent(new Event("draw"));
}

/** @type {(text: string, lasts?: () => boolean) => void} With `lasts`, it goes with its cause. */
export function complain(text, lasts) {
  state.problem = { text, lasts };
  draw();
}

/** The open conversation's id, or "" for a new one. */
export const openId = () => state.address.get("c") ?? "";

export const runningCount = () => state.conversations?.filter((each) => each.running).length ?? 0;

export const byTouch = () => matchMedia("(pointer: coarse)").matches;

/** @param {string} address */
export function go(address) {
  if (new URL(address, location.href).href !== location.href) history.pushState(null, "", address);
  dispatchEvent(new Event("popstate"));
}

/** Puts the keyboard where the member's next step is. On a phone, that would cover half the page. */
export function focusMain() {
  ((!byTouch() && document.getElementById("prompt")) || document.querySelector("h1"))?.focus();
}

/**
 * Does some work, shows that it goes on, and shows its failure if it has one.
 * @param {() => unknown} work
 */
export async function attempt(work) {
  state.problem = undefined;
  state.busy += 1;
  try {
    const done = work();
    draw();
    await done;
  } catch (error) {
    if (error instanceof Error && error.name !== "AbortError") complain(error.message);
  }
  state.busy -= 1;
  draw();
  if (document.activeElement === document.body) focusMain(); // its button has gone
}

/**
 * A button's handler. The second half of a double click is ignored, since another button may have
 * come under the pointer.
 * @type {(work: () => unknown) => (event: MouseEvent) => void}
 */
export const onClick = (work) => (event) => {
  if (event.detail < 2) attempt(work);
};
