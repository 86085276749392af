// Sign-in tokens. Each is kept as a file that is named by its digest and holds the member's name.
import { createHash, randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stateFolder } from "./state.js";

/** @param {string} token */
function fileOf(token) {
  return join(stateFolder("tokens"), createHash("sha256").update(token).digest("hex"));
}

/** @param {string} token */
export function memberOf(token) {
  const file = fileOf(token);
  return existsSync(file) ? readFileSync(file, "utf8") : undefined;
}

/**
 * @param {string} member
 * @returns {boolean} Whether they had a token.
 */
export function revoke(member) {
  const folder = stateFolder("tokens");
  const theirs = readdirSync(folder)
    .map((name) => join(folder, name))
    .filter((file) => readFileSync(file, "utf8") === member);
  for (const file of theirs) rmSync(file);
  return theirs.length > 0;
}

/**
 * A new token, in place of the member's old one.
 * @param {string} member
 */
export function issue(member) {
  const token = randomBytes(24).toString("base64url");
  revoke(member);
  writeFileSync(fileOf(token), member, { mode: 0o600 });
  return token;
}
