// One of the backends that share a turn of claude: the first starts it, and the others join it.
//
//     node successor.mjs start|join approve|ignore [PROMPT]
//
// It prints "asked" for each approval, and then the result. SIGUSR2 is the stop button.
import { query } from "@anthropic-ai/claude-agent-sdk";
import { claudeOptions } from "../../clients/node/src/index.js";

const [role, answer, text] = process.argv.slice(2);
const abortController = new AbortController();
process.on("SIGUSR2", () => abortController.abort());
process.on("SIGTERM", () => process.exit(0));

let endPrompt;
const turnIsOver = new Promise((resolve) => (endPrompt = resolve));

async function* prompt() {
  if (role === "start") yield { type: "user", message: { role: "user", content: text } };
  await turnIsOver;
}

async function canUseTool(tool, input) {
  console.log("asked");
  if (answer === "ignore") await new Promise(() => {});
  return { behavior: "allow", updatedInput: input };
}

const how = { id: "turn", detach: role === "start", attach: role === "join" };
const sdkOptions = { abortController, canUseTool, permissionMode: "default" };
const options = claudeOptions("alice", sdkOptions, how);
try {
  for await (const message of query({ prompt: prompt(), options })) {
    if (message.type !== "result") continue;
    console.log(message.result);
    endPrompt();
  }
} catch (error) {
  console.log(abortController.signal.aborted ? "stopped" : `failed: ${error.code ?? error}`);
}
