// `usher connect`; see usher-connect(1).
import { Duplex } from "node:stream";
import { runArguments } from "./command-line.js";
import { UsherError } from "./events.js";
import { ignore } from "./process.js";
import { Run } from "./run.js";
import { spawnUsher } from "./spawn.js";

/** @typedef {{id?: string, timeout?: number | string, signal?: AbortSignal}} ConnectOptions */

/** Like a socket that allows half-open connections. It closes once `usher` has exited. */
class Connection extends Duplex {
  #run;
  /** @type {Promise<Error | null>} */
  #failure;

  /** @param {Run} run */
  constructor(run) {
    super();
    this.#run = run;
    this.#failure = run.exited.then(failureOf, (error) => error);
    run.stdout.on("data", (bytes) => this.push(bytes) || run.stdout.pause());
    run.stdout.on("close", () => this.push(null));
    // Not sooner, since a server may answer and then reset the connection.
    this.once("end", async () => {
      const failure = await this.#failure;
      if (failure) this.destroy(failure);
    });
  }

  _read() {
    this.#run.stdout.resume();
  }

  /** @type {Duplex["_write"]} */
  _write(bytes, _encoding, done) {
    this.#run.stdin.write(bytes, () => done());
  }

  /** @type {Duplex["_final"]} */
  _final(done) {
    this.#run.stdin.end();
    done();
  }

  /** @type {Duplex["_destroy"]} */
  _destroy(error, done) {
    // Where both sides have ended, the last of the input may still be on its way.
    const isComplete = !error && this.readableEnded && this.writableFinished;
    if (!isComplete) {
      this.#run.stop();
      this.#run.stdin.destroy();
      this.#run.stdout.destroy();
    }
    this.#failure.then((failure) => done(isComplete ? failure : error));
  }
}

/** @param {import("./events.js").Exited} exited */
function failureOf({ status, reason }) {
  if (status === 0) return null;
  if (reason === "timeout") return new UsherError("timeout", "the connection took too long");
  if (status === 1) return new UsherError("ECONNRESET", "the member's server broke the connection");
  return new UsherError("stopped", "the connection was stopped");
}

/**
 * Connects to a port on the member's own localhost.
 * @param {string} member  From your own sign-in, never from the request.
 * @param {number} port
 * @param {ConnectOptions} [options]
 * @returns {Promise<Duplex>}
 */
export async function connect(member, port, { signal, id, timeout, ...others } = {}) {
  for (const name of Object.keys(others)) {
    throw new UsherError("usage", `there is no option ${name}; check its spelling`);
  }
  signal?.throwIfAborted();
  const [, ...words] = runArguments(member, String(port), [], { id, timeout });
  const { usher, events } = spawnUsher(["connect", ...words], {});
  const run = new Run(usher, events, { signal });
  run.exited.catch(ignore);
  await run.started;
  return new Connection(run);
}
