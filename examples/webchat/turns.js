// Runs turns, and writes what happens in them into their conversations. A turn belongs to the
// backend and not to a request, so it goes on while a page reloads.
import { advice } from "./advice.js";
import { queryAs } from "./usher.js";

/** @import { Options, SDKMessage } from "@anthropic-ai/claude-agent-sdk" */
/** @import { Conversation, Entry } from "./conversations.js" */

const SHOWN_CHARACTERS = 20_000;
const FULL = "This conversation is too long to go on. Start a new one.";
const FORGOTTEN = "Claude no longer has the earlier part of this conversation, and starts afresh.";

/** @type {Options} */
const OPTIONS = {
  systemPrompt: { type: "preset", preset: "claude_code" },
  includePartialMessages: true,
  // Nobody is asked for approval: what these tools can reach is settled by the member's account.
  permissionMode: "dontAsk",
  allowedTools: ["Bash", "Read", "Edit", "Write", "Glob", "Grep"],
};

/** @type {Map<string, {member: string, stopper: AbortController}>} By conversation id. */
const running = new Map();

/** @param {string} text */
function shorten(text) {
  return text.length > SHOWN_CHARACTERS ? `${text.slice(0, SHOWN_CHARACTERS)}\n…` : text;
}

/**
 * @param {import("@anthropic-ai/sdk/resources").ContentBlockParam
 *   | import("@anthropic-ai/sdk/resources/beta").BetaContentBlock} block
 * @returns {Entry[]}
 */
function toolEntries(block) {
  if (block.type === "tool_use") {
    const { command, file_path } = /** @type {Record<string, unknown>} */ (block.input);
    const input = shorten(String(command ?? file_path ?? JSON.stringify(block.input)));
    return [{ type: "tool", call: block.id, name: block.name, input }];
  }
  if (block.type !== "tool_result") return [];
  const { tool_use_id: call, content = "", is_error: failed = false } = block;
  const text = Array.isArray(content)
    ? content.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n")
    : content;
  return [{ type: "output", call, text: shorten(text), failed }];
}

/**
 * @param {SDKMessage} message
 * @returns {Entry[]}
 */
function entriesOf(message) {
  if (message.type === "system" && message.subtype === "init") {
    return [{ type: "session", session: message.session_id }];
  }
  if (message.type === "stream_event" && message.event.type === "content_block_delta") {
    const { delta } = message.event;
    return delta.type === "text_delta" ? [{ type: "text", text: delta.text }] : [];
  }
  // A command such as /cost is answered without the model, so nothing has streamed.
  if (message.type === "result" && message.subtype === "success" && message.num_turns === 0) {
    return message.is_error ? [] : [{ type: "text", text: shorten(message.result) }];
  }
  if (message.type !== "assistant" && message.type !== "user") return [];
  const { content } = message.message;
  return Array.isArray(content) ? content.flatMap(toolEntries) : [];
}

/**
 * One run of claude.
 * @param {Conversation} conversation
 * @param {string} prompt
 * @param {AbortSignal} signal
 * @param {string} [resume]
 * @returns {Promise<string | undefined>} The code of what went wrong, if anything did.
 */
async function run(conversation, prompt, signal, resume) {
  const { member, id } = conversation;
  /** @type {string | undefined} */
  let usherFailure;
  /** @type {string | undefined} */
  let claudeFailure;
  /** @type {string | undefined} */
  let account;

  /** @param {Record<string, any>} event */
  function onEvent(event) {
    if (event.event === "started") account = event.member;
    if (event.event === "error") usherFailure = event.code;
    if (event.event === "exited" && event.reason === "timeout") usherFailure = "timeout";
  }

  try {
    const messages = queryAs({ member, id, signal, onEvent }, prompt, { ...OPTIONS, resume });
    for await (const message of messages) {
      if (signal.aborted) continue;
      if (conversation.isFull()) {
        conversation.append({ type: "error", text: FULL });
        stop(conversation);
      }
      if (account) conversation.append({ type: "started", account });
      account = undefined;
      if (message.type === "assistant") claudeFailure = message.error;
      for (const entry of entriesOf(message)) conversation.append(entry);
    }
  } catch (error) {
    if (!signal.aborted) console.error(member, JSON.stringify(String(error)));
    claudeFailure ??= /No conversation found/.test(String(error)) ? "no-session" : "claude-failed";
  }
  return usherFailure ?? claudeFailure;
}

/**
 * @param {Conversation} conversation
 * @param {string} prompt
 * @param {AbortSignal} signal
 */
async function converse(conversation, prompt, signal) {
  const last = conversation.entries().findLast((entry) => entry.type === "session");
  let failure = await run(conversation, prompt, signal, last?.session);
  // claude clears old sessions away, and so may a member.
  if (failure === "no-session" && !signal.aborted) {
    conversation.append({ type: "notice", text: FORGOTTEN });
    failure = await run(conversation, prompt, signal);
  }
  if (signal.aborted) conversation.append({ type: "notice", text: "Stopped." });
  else if (failure) conversation.append({ type: "error", text: advice(failure) });
  conversation.append({ type: "end" });
}

/** @param {Conversation} conversation */
export const isRunning = (conversation) => running.has(conversation.id);

/** @param {string} member */
export const countRunning = (member) =>
  [...running.values()].filter((turn) => turn.member === member).length;

/** @param {Conversation} conversation */
export const stop = (conversation) => running.get(conversation.id)?.stopper.abort();

/**
 * @param {Conversation} conversation
 * @param {string} prompt
 */
export function start(conversation, prompt) {
  const stopper = new AbortController();
  conversation.append({ type: "prompt", text: prompt });
  running.set(conversation.id, { member: conversation.member, stopper });
  converse(conversation, prompt, stopper.signal)
    .catch((error) => console.error(error))
    .finally(() => running.delete(conversation.id));
}

/**
 * Closes a turn that an earlier backend left open when it died.
 * @param {Conversation} conversation
 */
export function closeInterrupted(conversation) {
  if (isRunning(conversation) || conversation.entries().at(-1)?.type === "end") return;
  conversation.append({ type: "notice", text: "The server stopped during this turn." });
  conversation.append({ type: "end" });
}
