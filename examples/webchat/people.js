// Who may sign in. Links and sessions are kept as digests, so the database cannot sign anyone in.
import { createHash, randomBytes } from "node:crypto";
import { z } from "zod";
import { sql, transaction } from "./database.js";

/**
 * @typedef {object} Person
 * @property {string} account
 * @property {string} name
 * @property {string | null} email  In their commits.
 * @property {number} admin
 * @property {number} suspended
 */

export const SESSION_MS = 90 * 24 * 3600 * 1000;
const SELECT = "SELECT account, name, email, admin, suspended FROM people";

/** @param {string} name */
const tidy = (name) => name.normalize().replace(/\s+/g, " ").trim();

/** @param {string} name  Without its case, its encoding and its invisible characters. */
const look = (name) => tidy(name.normalize("NFKC").replace(/\p{DI}/gu, "")).toLowerCase();

export const Name = z
  .string()
  .transform(tidy)
  .refine(look, "Write a name.")
  .refine((name) => !/\p{Cc}/u.test(name), "Take the control characters out of the name.")
  .refine((name) => name.length <= 60, "Shorten the name.");

/** @param {string} text */
const digest = (text) => createHash("sha256").update(text).digest("hex");
const newToken = () => randomBytes(24).toString("base64url");

/** @type {() => Person[]} */
export const everyone = () => sql(`${SELECT} ORDER BY name COLLATE NOCASE`);

/** @type {(account: string) => Person | undefined} */
export const find = (account) => sql(`${SELECT} WHERE account = ?`, account)[0];

/** @type {(name: string, except?: string) => boolean} */
export const hasName = (name, except) =>
  everyone().some((each) => each.account !== except && look(each.name) === look(name));

/** @type {(token: string) => Person | undefined} */
export const withLink = (token) => sql(`${SELECT} WHERE link = ?`, digest(token))[0];

/** @type {(account: string, name: string) => unknown} */
export const add = (account, name) =>
  sql("INSERT OR IGNORE INTO people (account, name) VALUES (?, ?)", account, name);

/** @type {(account: string, name: string, email: string) => unknown} */
export const rename = (account, name, email) =>
  sql("UPDATE people SET name = ?, email = ? WHERE account = ?", name, email, account);

/** @param {string} account */
export function remove(account) {
  revoke(account);
  sql("DELETE FROM people WHERE account = ?", account);
}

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
