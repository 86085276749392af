// All that a backend on the Agent SDK needs in order to run claude as a member.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";
import { query } from "@anthropic-ai/claude-agent-sdk";

/**
 * @typedef {object} Run
 * @property {string} member  From the sign-in, never from the request.
 * @property {string} id  Goes into usher's audit record.
 * @property {AbortSignal} signal  Ends every process of the run.
 * @property {(event: Record<string, any>) => void} onEvent  Gets `started`, `error`, `exited`.
 */

/**
 * Like the SDK's `query`. When it ends, so has the run, and `onEvent` has had all its events.
 * @param {Run} run
 * @param {string} prompt
 * @param {import("@anthropic-ai/claude-agent-sdk").Options} options
 */
export async function* queryAs({ member, id, signal, onEvent }, prompt, options) {
  let ended = Promise.resolve();

  /** @param {import("@anthropic-ai/claude-agent-sdk").SpawnOptions} claude */
  function spawnClaudeCodeProcess({ args, env }) {
    const run = ["run", "--user", member, "--id", id, "--timeout", "30m", "--status-fd", "3"];
    // `env` is the backend's own. The member gets only the variables that the policy passes.
    // `signal` sends TERM at once, where the SDK's own abort would wait two seconds first.
    const child = spawn("usher", [...run, "claude", ...args], {
      env,
      signal,
      stdio: ["pipe", "pipe", "pipe", "pipe"],
    });
    const events = /** @type {import("node:stream").Readable} */ (child.stdio[3]);
    createInterface(events).on("line", (line) => onEvent(JSON.parse(line)));
    child.stderr.on("data", (bytes) => console.error(member, JSON.stringify(String(bytes))));
    ended = new Promise((resolve) => child.on("close", () => resolve()));
    return child;
  }

  try {
    // The path is never run. It keeps the SDK from looking for a claude of its own.
    const spawning = { pathToClaudeCodeExecutable: "claude", spawnClaudeCodeProcess };
    yield* query({ prompt, options: { ...options, ...spawning } });
  } finally {
    await ended;
  }
}
