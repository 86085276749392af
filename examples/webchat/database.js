// All that the chat keeps is in one SQLite file, in a folder that no member can enter.
import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";
import { readOldConversations, readOldLinks } from "./upgrade.js";

/** @typedef {(string | number | null)[]} Values */

export const STATE = join(homedir(), ".local/state/webchat");

const FORMAT_1 = `
  CREATE TABLE people (
    account TEXT PRIMARY KEY, name TEXT NOT NULL, link TEXT UNIQUE,
    admin INTEGER NOT NULL DEFAULT 0, suspended INTEGER NOT NULL DEFAULT 0);
  CREATE TABLE sessions (
    digest TEXT PRIMARY KEY, account TEXT NOT NULL REFERENCES people, expires INTEGER NOT NULL);
  CREATE TABLE conversations (
    id TEXT PRIMARY KEY, member TEXT NOT NULL, title TEXT NOT NULL, updated INTEGER NOT NULL,
    folder TEXT, session TEXT, lastKey TEXT, size INTEGER NOT NULL DEFAULT 0,
    running INTEGER NOT NULL DEFAULT 0, trusted INTEGER NOT NULL DEFAULT 0);
  CREATE INDEX by_member ON conversations (member, updated);
  CREATE TABLE entries (
    conversation TEXT NOT NULL REFERENCES conversations ON DELETE CASCADE,
    number INTEGER NOT NULL, type TEXT NOT NULL, key TEXT, json TEXT NOT NULL,
    PRIMARY KEY (conversation, number));
  CREATE INDEX by_key ON entries (key) WHERE key IS NOT NULL;
  PRAGMA user_version = 1;`;
const FORMAT_2 = `
  ALTER TABLE people ADD email TEXT;
  ALTER TABLE conversations ADD unheard TEXT;
  PRAGMA user_version = 2;`;

mkdirSync(STATE, { recursive: true, mode: 0o700 });
const database = new DatabaseSync(join(STATE, "chat.db"), { timeout: 30_000 });
database.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON");

/** @type {(statement: string, ...values: Values) => any[]} */
export const sql = (statement, ...values) => database.prepare(statement).all(...values);

/** @param {() => void} work  It happens whole or not at all. */
export function transaction(work) {
  if (database.isTransaction) return work();
  database.exec("BEGIN IMMEDIATE");
  try {
    work();
    database.exec("COMMIT");
  } finally {
    if (database.isTransaction) database.exec("ROLLBACK");
  }
}

function importOldFiles() {
  for (const { account, link } of readOldLinks(STATE)) {
    sql("REPLACE INTO people (account, name, link) VALUES (?1, ?1, ?2)", account, link);
  }
  for (const { row, entries } of readOldConversations(STATE)) {
    const columns = "id, member, title, updated, session, running";
    sql(`INSERT INTO conversations (${columns}) VALUES (?, ?, ?, ?, ?, ?)`, ...row);
    for (const [index, entry] of entries.entries()) {
      const values = [row[0], index + 1, entry.type, JSON.stringify(entry)];
      sql("INSERT INTO entries VALUES (?, ?, ?, NULL, ?)", ...values);
    }
  }
}

transaction(() => {
  const [{ user_version: format }] = sql("PRAGMA user_version");
  if (format > 2) throw new Error(`a newer chat wrote ${STATE}; run that one`);
  if (format < 1) {
    database.exec(FORMAT_1);
    importOldFiles();
  }
  if (format < 2) database.exec(FORMAT_2);
});
