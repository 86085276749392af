// The turns that are running. A turn belongs to the backend and not to a request, so it goes on
// while no page is open.
import { Refusal } from "./advice.js";
import * as conversations from "./conversations.js";
import { FULL, MOST_CHARACTERS, Turn } from "./turn.js";

/** @import { Conversation, FileLink } from "./conversations.js" */

const MOST_FOR_A_MEMBER = 4;

/** @type {Map<string, Turn>} By conversation id. */
export const running = new Map();

/** @param {string} member */
export const turnsOf = (member) =>
  [...running.values()].filter((turn) => turn.conversation.member === member);

/** @type {(member: string, conversation?: Conversation) => void} */
export function refuseUnlessFree(member, conversation) {
  if (conversation && running.has(conversation.id)) {
    throw new Refusal(409, "Claude is still working. Wait for it, or press Stop.");
  }
  if (conversation && conversation.size > MOST_CHARACTERS) throw new Refusal(409, FULL);
  if (turnsOf(member).length >= MOST_FOR_A_MEMBER) {
    throw new Refusal(429, `You have ${MOST_FOR_A_MEMBER} turns running. Wait, or stop one.`);
  }
}

/**
 * @param {Conversation} conversation
 * @param {{key: string, text: string, files: FileLink[]}} message
 */
export function start(conversation, { key, text, files }) {
  conversations.append(conversation, { type: "prompt", key, text, files });
  conversations.update(conversation, { running: 1, lastKey: key, updated: Date.now() });
  const turn = new Turn(conversation);
  running.set(conversation.id, turn);
  const attached = files.map(({ path }) => `Attached file: ~/${Buffer.from(path, "base64url")}`);
  turn
    .run([text, ...attached].join("\n\n"))
    .finally(() => {
      running.delete(conversation.id);
      conversations.update(conversation, { running: 0, updated: Date.now() });
    })
    .catch((error) => console.error(error));
}

/** Closes the turns that an earlier backend left open. usher ended their runs when it died. */
export function closeInterrupted() {
  const text = "The server stopped during this turn. Send a message to carry on.";
  for (const conversation of conversations.markedRunning()) {
    conversations.append(conversation, { type: "notice", text });
    conversations.update(conversation, { running: 0 });
  }
}
