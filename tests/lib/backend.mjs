// The least that a chat backend does: one turn of claude as a member, through the Agent SDK.
//
//     node backend.mjs MEMBER PROMPT      prints the answer; SIGUSR2 is the stop button
import { spawn } from "node:child_process";
import { query } from "@anthropic-ai/claude-agent-sdk";

const [member, prompt] = process.argv.slice(2);
const abortController = new AbortController();
process.on("SIGUSR2", () => abortController.abort());

const options = {
  abortController,
  allowedTools: ["Bash"],
  pathToClaudeCodeExecutable: "claude",
  spawnClaudeCodeProcess: ({ args, env, signal }) =>
    spawn("usher", ["run", "-u", member, "claude", ...args], {
      env,
      signal,
      stdio: ["pipe", "pipe", "inherit"],
    }),
};

try {
  for await (const message of query({ prompt, options })) {
    if (message.type === "result") console.log(message.result);
  }
} catch (error) {
  console.log(abortController.signal.aborted ? "stopped" : `failed: ${error.message}`);
  process.exitCode = abortController.signal.aborted ? 0 : 1;
}
