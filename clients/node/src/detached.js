// Runs that outlive the backend. See DETACHED RUNS in usher(1).
import { runs } from "./admin.js";
import { refuseNul, runArguments } from "./command-line.js";
import { UsherError } from "./events.js";
import { ignore } from "./process.js";
import { Run } from "./run.js";
import { spawnUsher } from "./spawn.js";

/** @import { Readable } from "node:stream" */
/** @import { Attached, RunEvent, Started } from "./events.js" */

/**
 * @typedef {object} AttachOptions
 * @property {number} [from]  How many bytes of stdout to skip.
 * @property {boolean} [keep]  Keeps the run when it has been read to its end, until `runs.stop`.
 * @property {AbortSignal} [signal]  Ends every process of the run.
 * @property {(event: RunEvent) => void} [onEvent]
 */

/** The reader of a detached run. `attach` makes one. */
export class Attachment extends Run {
  #options;
  #hasLeft = false;
  #isStopping = false;

  /**
   * @param {import("node:child_process").ChildProcess} usher
   * @param {Readable} events
   * @param {AttachOptions} options
   */
  constructor(usher, events, options) {
    /** @type {Attached} */
    let attached;
    super(usher, events, {
      signal: options.signal,
      onEvent(event) {
        if (event.event === "attached") attached = event;
        options.onEvent?.(event);
      },
    });
    this.#options = options;

    /** @type {Promise<Attached>} */
    this.attached = this.started.then(() => attached);
    this.attached.catch(ignore);
    /** @type {Run["exited"]} */
    this.exited = this.exited.catch((error) => {
      if (!this.#hasLeft || error?.code !== "stopped") throw error;
      throw new UsherError("detached", "this reader has left, and the run goes on; attach again");
    });
    this.exited.catch(ignore);

    // The backend's death closes stdin too, so an end that is meant takes a signal as well.
    const passEndOn = () => {
      if (!this.#hasLeft && !this.#isStopping) usher.kill("SIGUSR1");
    };
    this.stdin.on("finish", () => this.attached.then(passEndOn, ignore));
  }

  /** Whether `stop` was called, or the signal has aborted. */
  get isStopping() {
    return this.#isStopping;
  }

  /** Lets go of the run, which goes on. */
  leave() {
    this.#hasLeft = true;
    this.process.kill("SIGTERM");
  }

  /** Begins to end the run. Read stdout to its end, and `exited` says when that is done. */
  stop() {
    if (this.#isStopping) return;
    this.#isStopping = true;
    this.#stop().catch(() => this.leave());
  }

  async #stop() {
    const hasGone = this.process.exitCode !== null || this.process.signalCode !== null;
    if (hasGone) return;
    const { run } = await this.attached;
    const isAborted = this.#options.signal?.aborted; // then nobody reads on
    await runs.stop({ run, forget: isAborted && !this.#options.keep });
    if (isAborted) this.leave();
  }
}

/**
 * Starts a harness as a member, in a run that outlives the backend.
 * @param {string} member  From your own sign-in, never from the request.
 * @param {string} harness
 * @param {string[]} args
 * @param {import("./run.js").RunOptions & {tty?: boolean}} options  `id` is required.
 * @returns {Promise<Started>}
 */
export async function detach(member, harness, args, options = {}) {
  const { signal, onEvent, env, secrets, passFds, tty, ...launch } = options;
  signal?.throwIfAborted();
  const [verb, ...words] = runArguments(member, harness, args, launch);
  const command = [verb, "--detach", ...(tty ? ["--tty"] : []), ...words];
  const { usher, events } = spawnUsher(command, { env, secrets, passFds });
  const starting = new Run(usher, events, { signal, onEvent });
  starting.stdin.end();
  starting.stdout.resume();
  const started = await starting.started;
  // No last event comes, so `exited` rejects. Only an abort or a throw in onEvent is a failure.
  await starting.exited.catch(async (error) => {
    if (error instanceof UsherError && !signal?.aborted) return;
    await runs.stop({ run: started.run, forget: true });
    throw error;
  });
  return started;
}

/**
 * Joins a detached run, and takes it over from any other reader.
 * @param {{id?: string, run?: string}} which  One of the two.
 * @param {AttachOptions} [options]
 */
export function attach({ id, run }, options = {}) {
  const { from, keep, signal, onEvent, ...unknown } = options;
  const [name] = Object.keys(unknown);
  if (name) throw new UsherError("usage", `there is no option ${name}; check its spelling`);
  signal?.throwIfAborted();
  const words = ["attach"];
  if (id !== undefined) words.push(`--id=${id}`);
  if (from !== undefined) words.push(`--from=${from}`);
  if (keep) words.push("--keep");
  if (run !== undefined) words.push("--", run);
  const { usher, events } = spawnUsher(refuseNul(words), {});
  return new Attachment(usher, events, { keep, signal, onEvent });
}
