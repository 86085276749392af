// A conversation is the numbered entries that its page shows. The model's own memory of it is in
// the member's home.
import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { rmSync } from "node:fs";
import { join } from "node:path";
import { sql, STATE, transaction } from "./database.js";

/**
 * @typedef {{name: string, path: string}} FileLink  `path` is its bytes in base64url.
 * @typedef {{type: "prompt", text: string, key?: string, files?: FileLink[]}
 *   | {type: "text", text: string, cut?: boolean}
 *   | {type: "notice" | "error", text: string, detail?: string}
 *   | {type: "tool", call: string, name: string, input: string, diff?: string}
 *   | {type: "output", call: string, text: string, failed: boolean, whole?: FileLink}} Entry
 * @typedef {Entry & {number: number}} Numbered
 */

/**
 * @typedef {object} Conversation
 * @property {string} id
 * @property {string} member
 * @property {string} title
 * @property {number} updated
 * @property {string | null} folder  A project's, or null for the home.
 * @property {string | null} session  claude's id for it.
 * @property {string | null} lastKey  Of the latest prompt, so that a page can tell that it arrived.
 * @property {number} size
 * @property {number} running
 * @property {string | null} unheard  An id for the latest prompt, until claude is known to have it.
 * @property {number} trusted  Whether tools run without asking.
 */

const PROMPTS_IN_A_PAGE = 30;

/** Emits `member:NAME` when any conversation of that member's has changed. */
export const changes = new EventEmitter().setMaxListeners(0);

/** @type {(member: string) => unknown} */
export const announce = (member) => changes.emit(`member:${member}`);

/** @type {(member: string) => Conversation[]} */
export const list = (member) =>
  sql("SELECT * FROM conversations WHERE member = ? ORDER BY updated DESC", member);

/**
 * Another member's id is as unknown as a made-up one.
 * @type {(member: string, id: string) => Conversation | undefined}
 */
export const find = (member, id) =>
  sql("SELECT * FROM conversations WHERE member = ? AND id = ?", member, id)[0];

/** @type {(member: string, key: string) => Conversation | undefined} */
export function withPrompt(member, key) {
  const joined = "entries JOIN conversations ON id = conversation";
  const chosen = "key = ? AND member = ? AND type = 'prompt'";
  return sql(`SELECT conversations.* FROM ${joined} WHERE ${chosen}`, key, member)[0];
}

/** @type {() => Conversation[]} */
export const markedRunning = () => sql("SELECT * FROM conversations WHERE running");

/** @type {(member: string, title: string, folder: string | null) => Conversation} */
export function create(member, title, folder) {
  const into = "conversations (id, member, title, folder, updated)";
  const values = [randomUUID(), member, title, folder, Date.now()];
  return sql(`INSERT INTO ${into} VALUES (?, ?, ?, ?, ?) RETURNING *`, ...values)[0];
}

/** @type {(conversation: Conversation, fields: Partial<Conversation>) => void} */
export function update(conversation, fields) {
  const { id, member } = Object.assign(conversation, fields);
  const assignments = Object.keys(fields).map((column) => `${column} = ?`);
  sql(`UPDATE conversations SET ${assignments} WHERE id = ?`, ...Object.values(fields), id);
  announce(member);
}

/** @param {Conversation} conversation */
export function remove({ id, member }) {
  sql("DELETE FROM conversations WHERE id = ?", id);
  rmSync(join(STATE, "conversations", member, id), { force: true }); // version 0.1's copy
  announce(member);
}

/** @type {(conversation: Conversation, key: string) => boolean} */
export const has = ({ id }, key) =>
  sql("SELECT 1 FROM entries WHERE key = ? AND +conversation = ?", key, id).length > 0;

/** @type {(conversation: Conversation, entry: Entry, key?: string | null) => void} */
export function append(conversation, entry, key = null) {
  const json = JSON.stringify(entry);
  const next = "SELECT coalesce(max(number), 0) + 1 FROM entries WHERE conversation = ?1";
  transaction(() => {
    const values = [conversation.id, entry.type, key, json];
    sql(`INSERT INTO entries VALUES (?1, (${next}), ?2, ?3, ?4)`, ...values);
    update(conversation, { size: conversation.size + json.length });
  });
}

/** @type {(conversation: Conversation, after: number, before?: number) => Numbered[]} */
export function entries({ id }, after, before = Number.MAX_SAFE_INTEGER) {
  const chosen = "conversation = ? AND number > ? AND number < ?";
  const rows = sql(`SELECT * FROM entries WHERE ${chosen} ORDER BY number`, id, after, before);
  return rows.map(({ number, json }) => ({ ...JSON.parse(json), number }));
}

/**
 * The latest prompt, and the key of the last message of claude's that has been stored since.
 * @param {Conversation} conversation
 * @returns {{prompt?: Extract<Numbered, {type: "prompt"}>, reached?: string}}
 */
export function latestTurn({ id }) {
  const last = (/** @type {string} */ which) =>
    sql(
      `SELECT * FROM entries WHERE conversation = ? AND ${which} ORDER BY number DESC LIMIT 1`,
      id,
    )[0];
  const [prompt, said] = [last("type = 'prompt'"), last("type IN ('prompt', 'text', 'tool')")];
  return {
    prompt: prompt && { ...JSON.parse(prompt.json), number: prompt.number },
    reached: said?.type === "prompt" ? undefined : said?.key,
  };
}

/**
 * The last whole turns before an entry, so that a long conversation opens as fast as a short one.
 * @param {Conversation} conversation
 */
export function page(conversation, before = Number.MAX_SAFE_INTEGER) {
  const prompts = "SELECT number FROM entries WHERE conversation = ? AND type = 'prompt'";
  const query = `${prompts} AND number < ? ORDER BY number DESC LIMIT 1 OFFSET ?`;
  const [first] = sql(query, conversation.id, before, PROMPTS_IN_A_PAGE - 1);
  return entries(conversation, first ? first.number - 1 : 0, before);
}
