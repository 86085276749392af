// What the page knows. Code changes it and then calls `draw`, which makes the whole page match.

/** @import { FileLink, Numbered } from "../conversations.js" */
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
  /** @type {Record<string, any>} The server's answers, for a page that is not a conversation. */
  data: {},
  /** It is aborted when the member goes elsewhere. */
  visit: new AbortController(),
  problem: "",
  menuOpen: false,
});

export const state = {
  /** @type {(import("../people.js").Person & {projects: FileLink[]}) | undefined} */
  me: undefined,
  /** Why the member is not signed in. */
  shutOut: "",
  offline: false,
  /** @type {Listed[] | undefined} */
  conversations: undefined,
  address: new URLSearchParams(location.search),
  ...freshView(),
};

export const draw = () => void dispatchEvent(new Event("draw"));

/** The open conversation's id, or "" for a new one. */
export const openId = () => state.address.get("c") ?? "";

/** @param {string} address */
export function go(address) {
  if (new URL(address, location.href).href !== location.href) history.pushState(null, "", address);
  dispatchEvent(new Event("popstate"));
}

/** Puts the keyboard where the member's next step is. */
export function focusMain() {
  (document.getElementById("prompt") ?? document.querySelector("h1"))?.focus();
}

/**
 * Does some work, shows its failure if it has one, and draws.
 * @param {() => unknown} work
 */
export async function attempt(work) {
  state.problem = "";
  try {
    await work();
  } catch (error) {
    if (error instanceof Error && error.name !== "AbortError") state.problem = error.message;
  }
  draw();
}

/**
 * A button's handler. The second half of a double click is ignored, since another button may have
 * come under the pointer.
 * @type {(work: () => unknown) => (event: MouseEvent) => void}
 */
export const onClick = (work) => (event) => {
  if (event.detail < 2) attempt(work);
};
