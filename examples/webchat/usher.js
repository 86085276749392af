// All that a backend on the Agent SDK needs in order to run claude as a member.
import { query } from "@anthropic-ai/claude-agent-sdk";
import { claudeOptions } from "usher-client";

/**
 * Like the SDK's `query`. When it ends, so has every process of the run, and `onEvent` has had
 * usher's `exited` or `error`.
 * @param {string} member  From the sign-in, never from the request.
 * @param {string} prompt
 * @param {import("@anthropic-ai/claude-agent-sdk").Options} options
 * @param {import("usher-client").RunOptions} runOptions
 */
export async function* queryAs(member, prompt, options, runOptions) {
  /** @type {Promise<unknown> | undefined} */
  let ended;
  /** @param {import("usher-client").Run} run */
  const onRun = (run) => (ended = run.exited.catch(() => {}));
  try {
    yield* query({ prompt, options: claudeOptions(member, options, { ...runOptions, onRun }) });
  } finally {
    await ended;
  }
}
