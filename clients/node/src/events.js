// What usher reports. EVENTS in usher(1) explains each field.

/**
 * @typedef {object} Ids
 * @property {string} [id]  Your own, from the option `id`.
 * @property {string} [run]  usher's, once the launch is allowed.
 */

/**
 * @typedef {object} Ending
 * @property {number} [status]
 * @property {number} [signal]
 * @property {"exit" | "timeout" | "stopped" | "caller-gone"} reason
 * @property {number} leftovers
 * @property {number} survivors
 * @property {boolean} truncated
 * @property {number} seconds
 * @property {number} cpu_seconds
 * @property {number} peak_memory
 * @property {number | null} oom_kills
 */

/**
 * @typedef {Ids & {event: "provisioned", harness: string}} Provisioned
 * @typedef {Ids & {event: "started", pid: number, member: string, harness: string}} Started
 * @typedef {Ids & {event: "exited"} & Ending} Exited
 * @typedef {Ids & {event: "error", code: string, errno?: string, message: string}} Failed
 * @typedef {Ids & {event: "attached", from: number, size: number}} Attached
 * @typedef {Provisioned | Attached | Started | Exited | Failed} RunEvent
 */

/** Decide by `code`, and log `message`, which is written for the admin. */
export class UsherError extends Error {
  name = "UsherError";

  /**
   * @param {string} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}
