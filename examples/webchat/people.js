// Who may sign in. Links and sessions are kept as digests, so the database cannot sign anyone in.
import { createHash, randomBytes } from "node:crypto";
import { sql, transaction } from "./database.js";

/** @typedef {{account: string, name: string, admin: number, suspended: number}} Person */

export const SESSION_MS = 90 * 24 * 3600 * 1000;
const SELECT = "SELECT account, name, admin, suspended FROM people";

/** @param {string} text */
const digest = (text) => createHash("sha256").update(text).digest("hex");
const newToken = () => randomBytes(24).toString("base64url");

/** @type {() => Person[]} */
export const everyone = () => sql(`${SELECT} ORDER BY name COLLATE NOCASE`);

/** @type {(account: string) => Person | undefined} */
export const find = (account) => sql(`${SELECT} WHERE account = ?`, account)[0];

/** @type {(token: string) => Person | undefined} */
export const withLink = (token) => sql(`${SELECT} WHERE link = ?`, digest(token))[0];

/** @type {(account: string, name: string) => unknown} */
export const add = (account, name) =>
  sql("INSERT OR IGNORE INTO people (account, name) VALUES (?, ?)", account, name);

/** @type {(account: string) => unknown} */
export const remove = (account) => sql("DELETE FROM people WHERE account = ?", account);

/** @type {(account: string, flag: "admin" | "suspended", on: boolean) => unknown} */
export const mark = (account, flag, on) =>
  sql(`UPDATE people SET ${flag} = ? WHERE account = ?`, Number(on), account);

/**
 * Cancels the link, and signs out every browser that used it.
 * @param {string} account
 */
export function revoke(account) {
  transaction(() => {
    sql("UPDATE people SET link = NULL WHERE account = ?", account);
    sql("DELETE FROM sessions WHERE account = ?", account);
  });
}

/**
 * The token of a new link, in place of the old one.
 * @param {string} account
 */
export function issueLink(account) {
  const token = newToken();
  revoke(account);
  sql("UPDATE people SET link = ? WHERE account = ?", digest(token), account);
  return token;
}

/** @typedef {{cookie: string, secret: string}} Session  Neither half is of any use alone. */

/** @param {Session} session */
const sessionDigest = ({ cookie, secret }) => digest(JSON.stringify([cookie, secret]));

/** @param {string} account */
export function startSession(account) {
  const session = { cookie: newToken(), secret: newToken() };
  const expires = Date.now() + SESSION_MS;
  sql("DELETE FROM sessions WHERE expires < ?", Date.now());
  sql("INSERT INTO sessions VALUES (?, ?, ?)", sessionDigest(session), account, expires);
  return session;
}

/** @type {(session: Session) => Person | undefined} */
export function withSession(session) {
  const query = `${SELECT} JOIN sessions USING (account) WHERE digest = ? AND expires > ?`;
  return sql(query, sessionDigest(session), Date.now())[0];
}

/** @type {(session: Session) => unknown} */
export const endSession = (session) =>
  sql("DELETE FROM sessions WHERE digest = ?", sessionDigest(session));
