// All that a backend on the Agent SDK needs in order to run claude as a member, in a turn that
// outlives the backend.
import { query } from "@anthropic-ai/claude-agent-sdk";
import { claudeOptions, runs } from "usher-client";

/** @import * as Sdk from "@anthropic-ai/claude-agent-sdk" */

/**
 * @typedef {object} Request
 * @property {string} member  From the sign-in, never from the request.
 * @property {string} id  The turn's own, by which a later backend finds it.
 * @property {Sdk.SDKUserMessage} [prompt]  Until claude is known to have it. Give it a `uuid`, by
 *   which claude knows it if it comes twice.
 * @property {Sdk.Options} options
 * @property {import("usher-client").RunOptions} runOptions
 * @property {(query: Sdk.Query) => void} onQuery  For `interrupt`.
 */

/** @typedef {{detach: true}} Start */
/** @typedef {{attach: true}} Join */

/** @type {(request: Request, how: Start | Join) => AsyncGenerator<Sdk.SDKMessage>} */
async function* converse({ member, id, prompt, options, runOptions, onQuery }, how) {
  let endInput = () => {};
  const answered = new Promise((resolve) => (endInput = () => resolve(undefined)));
  async function* input() {
    if (prompt) yield prompt;
    await answered; // approvals travel on claude's stdin, which closes when this ends
  }
  /** @type {Promise<unknown> | undefined} */
  let ended;
  /** @param {import("usher-client").Run} run */
  const onRun = (run) => (ended = run.exited.catch(() => {}));
  const asMember = claudeOptions(member, options, { ...runOptions, ...how, id, keep: true, onRun });
  const messages = query({ prompt: input(), options: asMember });
  onQuery(messages);
  try {
    for await (const message of messages) {
      if (message.type === "result") endInput();
      yield message;
    }
  } finally {
    await ended;
  }
}

/**
 * Starts the turn, or joins it if an earlier backend did. Either way it gives every message from
 * the first, and asks any open question again. When it ends, so has every process of the run.
 * @param {Request} request
 */
export async function* turnAs(request) {
  try {
    if (request.prompt) return yield* converse(request, { detach: true });
  } catch (error) {
    if (Object(error).code !== "id-taken") throw error;
  }
  yield* converse(request, { attach: true });
}

/** @param {string} id  usher keeps an ended turn's messages until you have stored them. */
export const forget = (id) => runs.stop({ id, forget: true }).catch(console.error);
