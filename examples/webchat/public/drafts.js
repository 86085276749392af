// What the member has typed or attached but not sent, for each conversation. It outlasts a reload.
import { draw } from "./state.js";

/** @typedef {{text: string, files: import("../conversations.js").FileLink[]}} Draft */

/** @type {Map<string, Draft>} For those that the browser's storage has no room for. */
const unsaved = new Map();

/** @type {(id: string) => Draft} */
export function draftOf(id) {
  const stored = localStorage.getItem(`draft:${id}`);
  return unsaved.get(id) ?? (stored ? JSON.parse(stored) : { text: "", files: [] });
}

/** @type {(id: string, change: Partial<Draft>) => void} */
export function changeDraft(id, change) {
  const draft = { ...draftOf(id), ...change };
  unsaved.delete(id);
  try {
    if (draft.text || draft.files.length > 0)
      localStorage.setItem(`draft:${id}`, JSON.stringify(draft));
    else localStorage.removeItem(`draft:${id}`);
  } catch {
    unsaved.set(id, draft);
  }
  draw();
}
