// A conversation is a file of entries, one JSON object a line, in a folder for its member. What
// the page shows is those entries; the model's own memory is in the member's home.
import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { appendFileSync, existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { stateFolder } from "./state.js";

/**
 * @typedef {{type: "prompt" | "text" | "notice" | "error", text: string}
 *   | {type: "started", account: string}
 *   | {type: "session", session: string}
 *   | {type: "tool", call: string, name: string, input: string}
 *   | {type: "output", call: string, text: string, failed: boolean}
 *   | {type: "end"}} Entry
 */

const TITLE_LENGTH = 80;
const MOST_BYTES = 4_000_000;

/** Emits each new entry under the name of its conversation's file. */
const appended = new EventEmitter().setMaxListeners(0);

/** @param {string} line */
function parseEntry(line) {
  try {
    return [/** @type {Entry} */ (JSON.parse(line))];
  } catch {
    return []; // blank, or cut short by a crash
  }
}

export class Conversation {
  /**
   * @param {string} member
   * @param {string} id
   */
  constructor(member, id = randomUUID()) {
    this.member = member;
    this.id = id;
    this.file = join(stateFolder("conversations", member), id);
  }

  /**
   * Looks only in the member's own folder, so another's id is as unknown as a made-up one.
   * @param {string} member
   * @param {string} id
   */
  static find(member, id) {
    const conversation = new Conversation(member, id);
    return /^[0-9a-f-]{36}$/.test(id) && existsSync(conversation.file) ? conversation : undefined;
  }

  /**
   * The latest first.
   * @param {string} member
   */
  static list(member) {
    return readdirSync(stateFolder("conversations", member))
      .map((id) => new Conversation(member, id))
      .sort((one, other) => statSync(other.file).mtimeMs - statSync(one.file).mtimeMs);
  }

  entries() {
    return readFileSync(this.file, "utf8").split("\n").flatMap(parseEntry);
  }

  /** A member controls what their claude prints, and the file is read whole. */
  isFull() {
    return statSync(this.file).size > MOST_BYTES;
  }

  title() {
    const [first] = readFileSync(this.file, "utf8").split("\n", 2).flatMap(parseEntry);
    return first?.type === "prompt" ? first.text.slice(0, TITLE_LENGTH) : "Untitled";
  }

  /** @param {Entry} entry */
  append(entry) {
    // The line break comes first, so that a line that a crash cut short spoils no other.
    appendFileSync(this.file, `\n${JSON.stringify(entry)}`, { mode: 0o600 });
    appended.emit(this.file, entry);
  }

  /**
   * Hands over every entry so far, and then each new one until the returned function is called.
   * @param {(entry: Entry) => void} listener
   */
  follow(listener) {
    for (const entry of this.entries()) listener(entry);
    appended.on(this.file, listener);
    return () => appended.off(this.file, listener);
  }
}
