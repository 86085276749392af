import { spawn } from "node:child_process";
import { UsherError } from "./events.js";
import { asEnvFile, ignore } from "./process.js";

/** @import { Duplex } from "node:stream" */
/** @import { ProcessOptions } from "./run.js" */

/**
 * Starts `usher`, with a pipe for its events.
 * @param {string[]} command  A command that takes --status-fd, and its arguments.
 * @param {ProcessOptions} options
 */
export function spawnUsher([verb, ...words], { env = process.env, secrets, passFds = {} }) {
  const envFile = secrets && asEnvFile(secrets);
  const stdio = descriptors(passFds);
  const eventsFd = stdio.push("pipe") - 1;
  const secretsFd = envFile ? stdio.push("pipe") - 1 : undefined;
  const own = [`--status-fd=${eventsFd}`, ...Object.keys(passFds).map((fd) => `--pass-fd=${fd}`)];
  if (secretsFd) own.push(`--env-file=/dev/fd/${secretsFd}`);

  const usher = spawn("usher", [verb, ...own, ...words], {
    // Neither which `usher` runs nor where detached runs are kept is up to `env`.
    env: { ...env, PATH: process.env.PATH, HOME: process.env.HOME },
    stdio,
  });
  if (!usher.stdio) {
    usher.on("error", ignore);
    throw new UsherError("system", "cannot start usher: too many open files; raise the limit");
  }
  const pipes = /** @type {Duplex[]} */ ([...usher.stdio]);
  if (secretsFd) pipes[secretsFd].on("error", ignore).end(envFile);
  return { usher, events: pipes[eventsFd] };
}

/** @param {NonNullable<ProcessOptions["passFds"]>} passFds */
function descriptors(passFds) {
  /** @type {(number | "pipe" | "ipc" | "ignore")[]} */
  const stdio = ["pipe", "pipe", "pipe"];
  for (const [name, source] of Object.entries(passFds)) {
    const fd = Number(name);
    if (!Number.isInteger(fd) || fd < 3) {
      throw new UsherError("usage", `cannot pass descriptor ${name}; use a number above 2`);
    }
    while (stdio.length < fd) stdio.push("ignore");
    stdio[fd] = source;
  }
  return stdio;
}
