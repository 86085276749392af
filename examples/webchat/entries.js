// Turns what claude reports into what the page shows.
import { basename } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { files } from "usher-client";
import { advice } from "./advice.js";

/** @import { SDKAssistantMessage, SDKUserMessage } from "@anthropic-ai/claude-agent-sdk" */
/** @import { Entry, FileLink } from "./conversations.js" */

const SHOWN_OUTPUT = 20_000;
export const SHOWN_TEXT = 500_000;

/**
 * Plain text. If it is too long the middle goes, since the end often matters most.
 * @param {string} text
 */
export function clip(text, most = SHOWN_OUTPUT) {
  const gap = `\n… ${text.length - most} characters left out …\n`;
  const kept = text.length > most ? text.slice(0, most / 2) + gap + text.slice(-most / 2) : text;
  return stripVTControlCharacters(kept);
}

/** @type {(path: string | Buffer) => FileLink} */
export const linkTo = (path) => ({
  name: basename(String(path)),
  path: Buffer.from(path).toString("base64url"),
});

/**
 * All of a tool's input, for a person to approve. Characters that would hide a part are spelt out.
 * @param {Record<string, unknown>} input
 */
export function describe(input) {
  // A command's description is only the model's claim, and would look like a part of it.
  const shown = Object.entries(input).filter(
    ([name]) => !(input.command && name === "description"),
  );
  const fields = shown.map(([name, value]) => {
    const text = typeof value === "string" ? value : JSON.stringify(value);
    return name === "command" ? text : `${name}: ${text}`;
  });
  return fields.join("\n").replace(/[^\P{C}\n\t]/gu, encodeHidden);
}

/** @param {string} character */
const encodeHidden = (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`;

/** @type {(message: SDKAssistantMessage) => Entry[]} */
export function fromAssistant({ message, parent_tool_use_id: ofSubagent, aborted }) {
  return message.content.flatMap(
    /** @returns {Entry[]} */ (block) => {
      if (block.type === "text" && block.text && !ofSubagent) {
        return [{ type: "text", text: clip(block.text, SHOWN_TEXT), cut: aborted }];
      }
      if (block.type !== "tool_use") return [];
      const given = /** @type {Record<string, unknown>} */ (block.input);
      const input = clip(describe(given));
      return [{ type: "tool", call: block.id, name: block.name, input }];
    },
  );
}

/** @type {(message: SDKAssistantMessage) => Entry | undefined} */
export function complaintIn({ error, message }) {
  if (!error) return undefined;
  const detail = clip(message.content.map((block) => ("text" in block ? block.text : "")).join(""));
  // The broker says that a budget is spent with a status that claude has no name for.
  const code = detail.startsWith("API Error: 402") ? "billing_error" : error;
  return { type: "error", text: advice(code), detail };
}

/**
 * claude reports only the start of a long output, and leaves the whole in a file of the member's.
 * @param {string} member
 * @param {any} result
 */
async function savedOutput(member, result) {
  const { persistedOutputPath: path, persistedOutputSize: size, stdout } = result ?? {};
  if (!path) return {};
  const half = SHOWN_OUTPUT / 2;
  const range = { start: Math.max(0, size - half), length: half };
  const end = await files(member, { timeout: "20s" })
    .readAll(path, range)
    .catch(() => "");
  const text = `${stdout.slice(0, half)}\n… more left out …\n${end}`;
  return { text: stripVTControlCharacters(text), whole: linkTo(path) };
}

/** @type {(member: string, message: SDKUserMessage) => AsyncGenerator<Entry>} */
export async function* fromTools(member, { message, tool_use_result: result }) {
  for (const block of Array.isArray(message.content) ? message.content : []) {
    if (block.type !== "tool_result") continue;
    const { tool_use_id: call, content = "", is_error: failed = false } = block;
    const text = Array.isArray(content)
      ? content.map((part) => (part.type === "text" ? part.text : `[${part.type}]`)).join("\n")
      : content;
    yield {
      type: "output",
      call,
      failed,
      text: clip(text),
      ...(await savedOutput(member, result)),
    };
  }
}
