// Times the Agent SDK from query() to the model's first streamed event, in milliseconds.
//
//     node first-message.mjs COMMAND [ARG...]     COMMAND starts claude; a turn for each line of stdin
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(new URL("../lib/", import.meta.url));
const { query } = await import(require.resolve("@anthropic-ai/claude-agent-sdk"));
const [command, ...leading] = process.argv.slice(2);

async function timeTurn(prompt) {
  let ended;
  function spawnClaudeCodeProcess({ args, env }) {
    const child = spawn(command, [...leading, ...args], { env, stdio: ["pipe", "pipe", "inherit"] });
    ended = new Promise((resolve) => child.on("close", resolve));
    return child;
  }
  const options = {
    allowedTools: ["Bash"],
    includePartialMessages: true,
    pathToClaudeCodeExecutable: "claude",
    spawnClaudeCodeProcess,
  };
  let first;
  const start = performance.now();
  for await (const message of query({ prompt, options })) {
    if (message.type === "stream_event") first ??= performance.now();
  }
  await ended; // or its exit would slow the next turn
  return first - start;
}

for await (const prompt of createInterface(process.stdin)) console.log(await timeTurn(prompt));
