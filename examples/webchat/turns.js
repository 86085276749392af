// The turns that are running. A turn belongs to neither a request nor this process, so it goes on
// while no page is open, and through a restart.
import { randomUUID } from "node:crypto";
import { Refusal } from "./advice.js";
import * as conversations from "./conversations.js";
import { transaction } from "./database.js";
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
  if (conversation && conversation.size > MOST_CHARACTERS) throw new Refusal(413, FULL);
  if (turnsOf(member).length >= MOST_FOR_A_MEMBER) {
    throw new Refusal(429, `You have ${MOST_FOR_A_MEMBER} turns running. Wait, or stop one.`);
  }
}

/** @param {Conversation} conversation */
function follow(conversation) {
  running.set(conversation.id, new Turn(conversation, () => running.delete(conversation.id)));
}

/**
 * @param {Conversation} conversation
 * @param {{key: string, text: string, files: FileLink[]}} message
 */
export function start(conversation, { key, text, files }) {
  transaction(() => {
    conversations.append(conversation, { type: "prompt", key, text, files }, key);
    const fields = { running: 1, unheard: randomUUID(), lastKey: key, updated: Date.now() };
    conversations.update(conversation, fields);
  });
  follow(conversation);
}

/** Takes up the turns of an earlier backend. */
export const rejoinAll = () => conversations.markedRunning().forEach(follow);
