import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { finished } from "node:stream/promises";
import { DetachedClaude } from "./claude-detached.js";
import { attach, detach } from "./detached.js";
import { UsherError } from "./events.js";
import { ignore } from "./process.js";
import { run } from "./run.js";

/**
 * The part of the Agent SDK's options that matters here.
 * @typedef {object} SdkOptions
 * @property {AbortController} [abortController]
 * @property {(text: string) => void} [stderr]
 * @property {unknown} [settings]
 * @property {unknown} [sessionStore]
 * @property {string} [managedSettingsDelivery]
 * @property {Record<string, string | null>} [extraArgs]
 */

/**
 * @typedef {{args: string[], cwd?: string, env: NodeJS.ProcessEnv}} SdkLaunch
 * @typedef {import("node:child_process").ChildProcessWithoutNullStreams} SdkProcess
 */

/**
 * Any options. Spelt out so that TypeScript takes "plan" as written, and no list as read-only.
 * @typedef {string | number | boolean | null | undefined | object} Literal
 * @typedef {{[name: string]: Literal | Literals | (Literal | Literals)[]}} Literals
 */

/**
 * @typedef {object} Spawning
 * @property {string} pathToClaudeCodeExecutable
 * @property {(launch: SdkLaunch) => SdkProcess} spawnClaudeCodeProcess
 */

/**
 * @typedef {object} ClaudeOnly
 * @property {string} [harness]  If it is not installed as `claude`.
 * @property {(run: import("./run.js").Run) => void} [onRun]  For `exited`, and to stop it.
 * @property {boolean} [detach]  Starts a run that outlives the backend. It needs `id`.
 * @property {boolean} [attach]  Joins the detached run that has `id`, and starts none.
 * @property {number} [from]  This and the next are as for `attach`.
 * @property {boolean} [keep]
 */

const TAKE_A_FILE = ["--system-prompt-file", "--append-system-prompt-file"];
const TAKE_A_FILE_OR_JSON = ["--mcp-config", "--settings"];

/**
 * Options for the Agent SDK's `query` that run claude as a member.
 * @template {Literals} const Options
 * @param {string} member  From your own sign-in, never from the request.
 * @param {Options & SdkOptions} [options]  The SDK's.
 * @param {import("./run.js").RunOptions & ClaudeOnly} [usherOptions]
 * @returns {Options & Spawning}
 */
export function claudeOptions(member, options, usherOptions = {}) {
  const { harness = "claude", onRun, give = [], ...others } = usherOptions;
  const { detach: detaches, attach: joins, from, keep, ...runOptions } = others;
  if (detaches && joins) throw new UsherError("usage", "detach and attach are both set; keep one");
  // The SDK drops, in silence, what claude sends it about a session outside the backend's home.
  if (options?.sessionStore) {
    const advice = "leave it out, and read the sessions in the member's home with files";
    throw new UsherError("usage", `sessionStore cannot store a member's sessions; ${advice}`);
  }
  // The SDK's own abort would wait two seconds before it sent TERM.
  const signals = [options?.abortController?.signal, runOptions.signal].filter((each) => !!each);
  const signal = AbortSignal.any(signals);

  /**
   * @template {import("./run.js").Run} Running
   * @param {Running} running
   */
  function announce(running) {
    running.stderr.on("data", (bytes) => options?.stderr?.(String(bytes)));
    onRun?.(running);
    return running;
  }

  async function follow() {
    const { id, onEvent } = runOptions;
    return announce(attach({ id }, { from, keep, signal, onEvent }));
  }

  /**
   * @param {string[]} args
   * @param {import("./run.js").RunOptions} launch
   * @param {HandedFiles} handed
   */
  function start(args, launch, handed) {
    if (detaches) {
      const started = detach(member, harness, args, { ...launch, onEvent: undefined });
      return new DetachedClaude(started.finally(() => handed.discard()).then(follow));
    }
    const running = run(member, harness, args, launch);
    running.started.catch(ignore).then(() => handed.discard());
    announce(running).process.stdout = endingInError(running);
    return running.process;
  }

  /** @param {SdkLaunch} launch */
  function spawnClaudeCodeProcess({ args, cwd, env }) {
    if (joins) return asSdkProcess(new DetachedClaude(follow(), { isJoining: true }));
    if (options?.managedSettingsDelivery !== "argv") refuseManagedSettings(args);
    const handed = new HandedFiles(namedFiles(options));
    try {
      const privateArgs = handed.takeFrom(args);
      const files = [...new Set([...give, ...handed.paths])];
      const launch = { cwd, env, ...runOptions, give: files, signal };
      return asSdkProcess(start(privateArgs, launch, handed));
    } catch (error) {
      handed.discard();
      throw error;
    }
  }

  // The path is never run. It keeps the SDK from looking for a claude of its own.
  const spawning = { pathToClaudeCodeExecutable: "claude", spawnClaudeCodeProcess };
  // Unless it is told which way to send them, the SDK warns that inline settings are not private.
  // claude takes no file of managed settings, so those go on stdin.
  const delivery = { settingsDelivery: "argv", managedSettingsDelivery: "initialize" };
  return { ...delivery, .../** @type {Options} */ (options), ...spawning };
}

/** @param {unknown} process  Has all that the SDK uses of a child process. */
function asSdkProcess(process) {
  return /** @type {SdkProcess} */ (process);
}

/**
 * An SDK that does not know managedSettingsDelivery would show them to every account.
 * @param {string[]} args
 */
function refuseManagedSettings(args) {
  if (!args.some((arg) => arg.split("=", 1)[0] === "--managed-settings")) return;
  const advice = 'upgrade the SDK, or set managedSettingsDelivery: "argv" if they are no secret';
  throw new UsherError("usage", `managed settings would show in claude's arguments; ${advice}`);
}

/**
 * The run's stdout, which fails if usher does. The SDK throws that error as it is, where of the
 * process it would tell only the exit status.
 * @param {import("./run.js").Run} running
 */
function endingInError(running) {
  const stdout = new PassThrough().on("error", ignore);
  const passed = finished(running.stdout).catch(ignore);
  const end = () => passed.then(() => stdout.end());
  running.stdout.pipe(stdout, { end: false });
  running.exited.then(end, (error) => {
    if (error instanceof UsherError) stdout.destroy(error);
    else end(); // an abort, which the SDK reports itself
  });
  return stdout;
}

/** The backend's files that claude's arguments name, for `--give`. */
class HandedFiles {
  /** @type {string[]} */
  paths = [];
  #folder = "";
  #named;

  /** @param {unknown[]} named  No other path is given, since any value can look like a flag. */
  constructor(named) {
    this.#named = named;
  }

  /**
   * Gives the arguments with inline JSON moved to files, since every account can read arguments.
   * @param {string[]} args
   */
  takeFrom(args) {
    return args.map((arg, at) => {
      const [flag] = arg.split("=", 1);
      if (flag !== arg && takesFile(flag)) {
        return `${flag}=${this.#take(flag, arg.slice(flag.length + 1))}`;
      }
      return takesFile(args[at - 1]) ? this.#take(args[at - 1], arg) : arg;
    });
  }

  discard() {
    if (this.#folder) rmSync(this.#folder, { recursive: true, force: true });
  }

  /**
   * @param {string} flag
   * @param {string} value
   */
  #take(flag, value) {
    const inline = TAKE_A_FILE_OR_JSON.includes(flag) && value.trimStart().startsWith("{");
    const path = inline ? this.#save(value) : value;
    if (inline || this.#named.includes(path)) this.paths.push(path);
    return path;
  }

  /** @param {string} json */
  #save(json) {
    this.#folder ||= mkdtempSync(join(tmpdir(), "usher-client-"));
    const path = join(this.#folder, `${this.paths.length}.json`);
    writeFileSync(path, json, { mode: 0o600 });
    return path;
  }
}

/** @param {SdkOptions} [options] */
function namedFiles({ settings, extraArgs = {} } = {}) {
  const withFiles = Object.entries(extraArgs).filter(([name]) => takesFile(`--${name}`));
  return [settings, ...withFiles.map(([, value]) => value)];
}

/** @param {string} flag */
function takesFile(flag) {
  return TAKE_A_FILE.includes(flag) || TAKE_A_FILE_OR_JSON.includes(flag);
}
