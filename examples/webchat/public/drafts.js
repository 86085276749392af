// What the member has typed, attached or chosen but not sent. It outlasts a reload.
import { draw } from "./state.js";

/** @typedef {{text: string, files: import("../conversations.js").FileLink[], project?: string}} Draft */

export const EMPTY = { text: "", files: [], project: "" };

/** @param {string} id  Tabs share a conversation's draft, but each has its own for a new one. */
const storageFor = (id) => (id ? localStorage : sessionStorage);

/** Another tab may have signed someone else in, who must not see this one's draft. */
export function openDrafts() {
  const account = localStorage.getItem("account") ?? "";
  if (sessionStorage.getItem("account") !== account) sessionStorage.clear();
  sessionStorage.setItem("account", account);
  const shared = localStorage.getItem("draft:"); // where version 0.2 kept it
  if (shared) sessionStorage.setItem("draft:", shared);
  localStorage.removeItem("draft:");
}

/** @type {Map<string, Draft>} For those that the browser's storage has no room for. */
const unsaved = new Map();

/** @type {(id: string) => Draft} */
export function draftOf(id) {
  const stored = storageFor(id).getItem(`draft:${id}`);
  return unsaved.get(id) ?? (stored ? JSON.parse(stored) : EMPTY);
}

/** @type {(id: string, change: Partial<Draft>) => void} */
export function changeDraft(id, change) {
  const draft = { ...draftOf(id), ...change };
  unsaved.delete(id);
  try {
    const isEmpty = !draft.text && !draft.project && draft.files.length === 0;
    if (isEmpty) storageFor(id).removeItem(`draft:${id}`);
    else storageFor(id).setItem(`draft:${id}`, JSON.stringify(draft));
  } catch {
    unsaved.set(id, draft);
  }
  draw();
}
