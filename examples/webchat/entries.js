// Translates between claude's messages and the entries that the page shows.
import { basename } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { files } from "usher-client";
import { advice } from "./advice.js";

/** @import { SDKAssistantMessage, SDKUserMessage } from "@anthropic-ai/claude-agent-sdk" */
/** @import { Entry, FileLink } from "./conversations.js" */

const SHOWN_OUTPUT = 20_000;
export const SHOWN_TEXT = 500_000;
const CUT_BY_CLAUDE = 10_000;
const COPIES = ".cache/webchat";
const COPIES_DAYS = 30;
const NO_OUTPUT = "Stopped. Claude has none of its output.";

/**
 * Plain text. If it is too long the middle goes, since the end often matters most.
 * @param {string} text
 */
export function clip(text, most = SHOWN_OUTPUT) {
  const gap = `\n… ${text.length - most} characters left out …\n`;
  const kept = text.length > most ? text.slice(0, most / 2) + gap + text.slice(-most / 2) : text;
  return stripVTControlCharacters(kept).replace(/\p{Surrogate}/gu, ""); // half an emoji
}

/** @type {(path: string | Buffer) => FileLink} */
export const linkTo = (path) => ({
  name: basename(String(path)),
  path: Buffer.from(path).toString("base64url"),
});

/** @type {(prompt: {text: string, files?: FileLink[]}, uuid: any) => SDKUserMessage} */
export function toClaude({ text, files = [] }, uuid) {
  const attached = files.map(({ path }) => `Attached file: ~/${Buffer.from(path, "base64url")}`);
  const content = [text, ...attached].join("\n\n");
  return { type: "user", uuid, parent_tool_use_id: null, message: { role: "user", content } };
}

/** @param {string} text  Characters that would hide a part of it are spelt out. */
const visible = (text) =>
  text.replace(/[^\P{C}\n\t]/gu, (each) => `\\u{${each.codePointAt(0)?.toString(16)}}`);

/**
 * The lines that go and come, between those at the start and the end that stay.
 * @type {(before: string, after: string) => string}
 */
function difference(before, after) {
  const [gone, come] = [before, after].map((text) => (text ? text.split("\n") : []));
  const most = Math.min(gone.length, come.length);
  let start = 0;
  while (start < most && gone[start] === come[start]) start++;
  let end = 0;
  while (start + end < most && gone.at(-1 - end) === come.at(-1 - end)) end++;
  return [
    ...gone.slice(0, start).map((line) => `  ${line}`),
    ...gone.slice(start, gone.length - end).map((line) => `- ${line}`),
    ...come.slice(start, come.length - end).map((line) => `+ ${line}`),
    ...come.slice(come.length - end).map((line) => `  ${line}`),
  ].join("\n");
}

/**
 * All of a tool's input, for a person to approve.
 * @type {(name: string, given: Record<string, unknown>) => {input: string, diff?: string}}
 */
export function describe(name, given) {
  const { old_string: before, new_string: after, ...rest } = given;
  const isEdit = name === "Edit" && typeof before === "string" && typeof after === "string";
  const fields = Object.entries(isEdit ? rest : given).flatMap(([field, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    if (isEdit && value === false) return [];
    // A command's description is only the model's claim, and would look like a part of it.
    if (given.command && field === "description") return [];
    return field === "command" ? text : `${field}: ${text}`;
  });
  const diff = isEdit ? visible(difference(before, after)) : undefined;
  return { input: visible(fields.join("\n")), diff };
}

/** @type {(message: SDKAssistantMessage) => Entry[]} */
export function fromAssistant({ message, parent_tool_use_id: ofSubagent, aborted }) {
  return message.content.flatMap(
    /** @returns {Entry[]} */ (block) => {
      if (block.type === "text" && block.text && !ofSubagent) {
        return [{ type: "text", text: clip(block.text, SHOWN_TEXT), cut: aborted }];
      }
      if (block.type !== "tool_use") return [];
      const given = /** @type {Record<string, unknown>} */ (block.input);
      const { id: call, name } = block;
      const { input, diff } = describe(name, given);
      return [{ type: "tool", call, name, input: clip(input), diff: diff && clip(diff) }];
    },
  );
}

/** @type {(message: SDKAssistantMessage) => import("./turn.js").Verdict | undefined} */
export function complaintIn({ error, message }) {
  if (!error) return undefined;
  const detail = clip(message.content.map((block) => ("text" in block ? block.text : "")).join(""));
  // The broker says that a budget is spent with a status that claude has no name for.
  const code = detail.startsWith("API Error: 402") ? "billing_error" : error;
  return { type: "error", text: advice(code), detail };
}

/** @param {string} call */
const copyOf = (call) => `${COPIES}/${call.replace(/\W/g, "")}.txt`;

/**
 * claude cuts the long output of a command that fails, and deletes the file that has it all. So
 * the command's shell leaves a copy as it exits, and deletes the old ones.
 * @type {(call: string, command: unknown) => string}
 */
export function keepingOutput(call, command) {
  const isShort = `[ $(stat -Lc %s /proc/$$/fd/1) -lt ${CUT_BY_CLAUDE} ]`;
  const copy = `install -Dm600 /proc/$$/fd/1 ~/${copyOf(call)}`;
  const sweep = `command find ~/${COPIES} -type f -mtime +${COPIES_DAYS - 1} -delete || :`;
  return `trap '{ [ $? = 0 ] || ${isShort} || ${copy}; ${sweep}; } 2>/dev/null' EXIT; ${command}`;
}

/**
 * The start of a long output, with the end of the member's file that has the whole.
 * @param {string} member
 * @param {string} start
 * @param {string} path
 * @returns {Promise<{text: string, whole?: FileLink}>}
 */
async function withItsEnd(member, start, path) {
  const theirs = files(member, { timeout: "20s" });
  const length = CUT_BY_CLAUDE / 2;
  try {
    const { size } = await theirs.stat(path);
    const end = await theirs.readAll(path, { start: Math.max(0, size - length), length });
    const text = `${start.slice(0, length)}\n… more left out …\n${String(end).trimEnd()}`;
    return { text: clip(text), whole: linkTo(path) };
  } catch {
    return { text: `${clip(start)}\n… Claude cut this output, and its end may be missing.` };
  }
}

/** @type {(member: string, message: SDKUserMessage) => Promise<Entry[]>} */
export async function fromTools(member, { message, tool_use_result: result }) {
  /** @type {Entry[]} */
  const outputs = [];
  const { persistedOutputPath: saved, stdout } = /** @type {any} */ (result) ?? {};
  for (const block of Array.isArray(message.content) ? message.content : []) {
    if (block.type !== "tool_result") continue;
    const { tool_use_id: call, content = "", is_error: failed = false } = block;
    const text = Array.isArray(content)
      ? content.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n")
      : content;
    let shown = { text: result === "User rejected tool use" ? NO_OUTPUT : clip(text) };
    if (saved) shown = await withItsEnd(member, stdout, saved);
    if (failed && text.length > CUT_BY_CLAUDE) shown = await withItsEnd(member, text, copyOf(call));
    outputs.push({ type: "output", call, failed, ...shown });
  }
  return outputs;
}
