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
  ["writable", "--writable"],
  ["give", "--give"],
  ["envFiles", "--env-file"],
]);

const SWITCHES = new Map([
  ["redact", "--redact"],
  ["noPush", "--no-push"],
  ["confine", "--confine"],
  ["keepBackground", "--keep-background"],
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
  if (!Array.isArray(args)) {
    throw new UsherError("usage", "the arguments are not a list; give an array of strings");
  }
  const words = ["run", `--user=${member}`];
  for (const [name, given] of Object.entries(options)) {
    const flag = FLAGS.get(name) ?? SWITCHES.get(name);
    // A misspelt `confine` must not give a run that is not confined.
    if (!flag) throw new UsherError("usage", `there is no option ${name}; check its spelling`);
    for (const value of [given].flat()) {
      if (value === undefined || value === null || value === false) continue;
      // Any other flag on its own would take the next one for its value.
      words.push(value === true && SWITCHES.has(name) ? flag : `${flag}=${value}`);
    }
  }
  return refuseNul([...words, "--", harness, ...args]);
}

/** @param {string[]} words */
export function refuseNul(words) {
  if (words.some((word) => String(word).includes("\0"))) {
    throw new UsherError("usage", "an argument or an option holds a NUL; leave that out");
  }
  return words;
}
