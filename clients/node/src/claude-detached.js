// A detached claude, in the shape of the child process that the Agent SDK expects.
import { EventEmitter } from "node:events";
import { PassThrough } from "node:stream";
import { pipeline } from "node:stream/promises";
import { UsherError } from "./events.js";
import { ignore } from "./process.js";

/** @import { Attachment } from "./detached.js" */
/** @typedef {{type?: string, request_id?: string, request?: any, response?: any}} Message */

const NEWLINE = 10;
const EXIT_REFUSED = 125;

export class DetachedClaude extends EventEmitter {
  stdin = new PassThrough().on("error", ignore);
  stdout = new PassThrough().on("error", ignore);
  killed = false;
  /** @type {number | null} */
  exitCode = null;
  #attaching;
  /** @type {string | undefined} */
  #initializeId;

  /**
   * @param {Promise<Attachment>} attaching
   * @param {{isJoining?: boolean}} [how]  Whether another backend has spoken to it before.
   */
  constructor(attaching, { isJoining = false } = {}) {
    super();
    this.#attaching = attaching;
    this.#relay(isJoining).then(
      (status) => this.#exit(status),
      (error) => this.#exit(EXIT_REFUSED, error),
    );
  }

  /** The SDK calls this when the backend exits, so it must not end the run. An abort does that. */
  kill() {
    this.killed = true;
    this.#attaching.then((running) => running.isStopping || running.leave(), ignore);
    return true;
  }

  /** @param {boolean} isJoining */
  async #relay(isJoining) {
    const running = await this.#attaching;
    if (isJoining) this.stdin.on("data", (bytes) => this.#noteInitialize(bytes));
    this.stdin.pipe(running.stdin);
    const { from, size } = await running.attached;
    const output = isJoining ? this.#join(running.stdout, size - from) : running.stdout;
    const passed = pipeline(output, this.stdout, { end: false }).catch(() => running.leave());
    const exited = await running.exited;
    await passed;
    return exited.status ?? 128 + (exited.signal ?? 0);
  }

  /**
   * @param {number} status
   * @param {unknown} [error]  The SDK throws an UsherError as it is, and reports an abort itself.
   */
  #exit(status, error) {
    if (error instanceof UsherError) this.stdout.destroy(error);
    else this.stdout.end();
    this.exitCode = status;
    this.emit("exit", status, null);
  }

  /** @param {Buffer} bytes  The SDK writes whole lines. */
  #noteInitialize(bytes) {
    if (this.#initializeId) return;
    const messages = String(bytes).split("\n").map(parse);
    this.#initializeId = messages.find((each) => each.request?.subtype === "initialize")?.request_id;
  }

  /**
   * Leaves out what was said to earlier backends. claude answers this one's `initialize` with the
   * approvals that are open by then, so those that it asks for before that are left out too.
   * @param {AsyncIterable<Buffer>} stdout
   * @param {number} replayed  Bytes.
   */
  async *#join(stdout, replayed) {
    let offset = 0;
    let isInitialized = false;
    for await (const line of lines(stdout)) {
      const isOld = offset < replayed;
      offset += line.length;
      /** @type {Message} */
      const message = isInitialized || !line.includes('"control_') ? {} : parse(String(line));
      if (isOld && message.type?.startsWith("control_")) continue;
      if (message.request?.subtype === "can_use_tool") continue;
      if (message.type === "control_response") {
        isInitialized = message.response?.request_id === this.#initializeId;
      }
      yield line;
    }
  }
}

/**
 * @param {string} line
 * @returns {Message}
 */
function parse(line) {
  try {
    const message = JSON.parse(line);
    return typeof message?.type === "string" ? message : {};
  } catch {
    return {};
  }
}

/**
 * Each with its newline.
 * @param {AsyncIterable<Buffer>} stream
 */
async function* lines(stream) {
  /** @type {Buffer[]} */
  let begun = [];
  for await (let chunk of stream) {
    for (let end; (end = chunk.indexOf(NEWLINE) + 1) > 0; chunk = chunk.subarray(end)) {
      yield Buffer.concat([...begun, chunk.subarray(0, end)]);
      begun = [];
    }
    begun.push(chunk);
  }
  const rest = Buffer.concat(begun);
  if (rest.length > 0) yield rest;
}
