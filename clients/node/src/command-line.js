import { UsherError } from "./events.js";

/**
 * The options of `usher run`; see usher(1). A time is seconds, or text such as "30m".
 * @typedef {object} LaunchOptions
 * @property {string} [cwd]  A relative one starts at the member's home.
 * @property {string} [id]
 * @property {number | string} [timeout]
 * @property {number | string} [grace]
 * @property {string} [broker]
 * @property {string} [log]
 * @property {boolean} [redact]
 * @property {boolean} [noPush]
 * @property {boolean} [confine]
 * @property {boolean} [keepBackground]
 * @property {string[]} [writable]
 * @property {string[]} [give]  Files of the backend's, of which the member gets private copies.
 * @property {string[]} [envFiles]
 */

const FLAGS = new Map([
  ["cwd", "--cwd"],
  ["id", "--id"],
  ["timeout", "--timeout"],
  ["grace", "--grace"],
  ["broker", "--broker"],
  ["log", "--log"],
  ["redact", "--redact"],
  ["noPush", "--no-push"],
  ["confine", "--confine"],
  ["keepBackground", "--keep-background"],
  ["writable", "--writable"],
  ["give", "--give"],
  ["envFiles", "--env-file"],
]);

/**
 * The arguments for `usher`, for when something else must start it, such as node-pty.
 * @param {string} member
 * @param {string} harness
 * @param {string[]} [args]
 * @param {LaunchOptions} [options]
 */
export function runArguments(member, harness, args = [], options = {}) {
  if (typeof member !== "string") {
    throw new UsherError("usage", "there is no member to run as; give the account's name");
  }
  const words = ["run", `--user=${member}`];
  for (const [name, given] of Object.entries(options)) {
    const flag = FLAGS.get(name);
    // A misspelt `confine` must not give a run that is not confined.
    if (!flag) throw new UsherError("usage", `there is no option ${name}; check its spelling`);
    for (const value of [given].flat()) {
      if (value === undefined || value === null || value === false) continue;
      words.push(value === true ? flag : `${flag}=${value}`);
    }
  }
  return [...words, "--", harness, ...args];
}
