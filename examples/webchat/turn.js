// One turn: runs claude, and writes what happens into the conversation.
import { createHash } from "node:crypto";
import { basename } from "node:path";
import { projects, UsherError } from "usher-client";
import { advice } from "./advice.js";
import { refusedHosts } from "./broker.js";
import * as conversations from "./conversations.js";
import { transaction } from "./database.js";
import { clip, complaintIn, describe, fromAssistant, fromTools } from "./entries.js";
import { keepingOutput, SHOWN_TEXT, toClaude } from "./entries.js";
import { forget, turnAs } from "./usher.js";

/** @import * as Sdk from "@anthropic-ai/claude-agent-sdk" */
/** @import { Conversation, Entry } from "./conversations.js" */
/** @typedef {Extract<Entry, {type: "notice" | "error"}>} Verdict */
/** @typedef {{id: string, name: string, input: string, diff?: string, reason: string}} Question */

const STOP_GRACE_MS = 5000;
export const MOST_CHARACTERS = 20_000_000;
export const FULL = "This conversation is too long to go on. Start a new one.";
const FORGOTTEN = "Claude no longer has the earlier part of this conversation, and starts afresh.";
const COMPACTED = "Claude has replaced its memory of the earlier part with a summary.";
const ENDED = "The background processes of this turn have ended with it.";
const OUT_OF_MEMORY = "You reached your memory limit, so a process was killed.";
const WAITING = "Waiting for background processes. They end when the turn does.";
const LOST = "The server stopped during this turn. Send a message to carry on.";
const CUT_OFF = "Claude was cut off, and may not remember the last of what is shown here.";

/** @type {Sdk.Options} */
const OPTIONS = {
  systemPrompt: { type: "preset", preset: "claude_code" },
  includePartialMessages: true,
  // The network would refuse its telemetry, and each conversation would tell of that.
  env: { ...process.env, CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" },
  permissionMode: "default",
  // In plan mode claude would ask a classifier in the member's place. The option `settings` could
  // forbid that too, but would replace the site's settings.
  managedSettings: { disableAutoMode: "disable" },
  disallowedTools: [
    "AskUserQuestion", // the page has no forms, so the model asks in words
    "EnterPlanMode", // a host's own managed settings can take the place of those above
  ],
};

/**
 * Others can write a project's settings, whose hooks and servers would run as this member unasked.
 * @type {(folder: string | null) => Sdk.Options}
 */
const workingIn = (folder) => (folder ? { cwd: folder, settingSources: ["user"] } : {});

export class Turn {
  /** The answer that is arriving. It is stored only when whole, since claude may begin it again. */
  draft = "";
  status = "Working…";
  /** @type {Map<Question, (allowed: boolean) => void>} */
  questions = new Map();

  #stopper = new AbortController();
  /** @type {Sdk.Query | undefined} */
  #query;
  /** @type {Verdict | undefined} Why the turn ends without an answer. */
  #verdict;
  /** @type {Verdict | undefined} claude's last error, unless it has answered since. */
  #complaint;
  #backgroundTasks = 0;
  #usedTools = false;
  #hasResult = false;
  /** @type {string[]} Notices for the turn's end. */
  #afterwards = [];
  #id;
  #prompt;
  /** After a restart all messages come again. Up to the one with this key, the page has them. */
  #replayUntil;

  /**
   * Starts or joins the conversation's latest turn.
   * @param {Conversation} conversation
   * @param {() => void} onEnd
   */
  constructor(conversation, onEnd) {
    const { prompt, reached } = conversations.latestTurn(conversation);
    this.conversation = conversation;
    this.#id = `${conversation.id}.${prompt?.number}`;
    this.#prompt = prompt;
    this.#replayUntil = reached;
    this.ended = this.#run()
      .finally(onEnd)
      .then(() => this.#tidyUp())
      .catch(console.error);
  }

  /** @param {import("./people.js").Person} person */
  stopBy({ account, name }) {
    const text = account === this.conversation.member ? "Stopped." : `Stopped by ${name}.`;
    const detail = this.conversation.unheard ? "Claude may not have read the message." : undefined;
    this.#stop({ type: "notice", text, detail });
  }

  /** @param {Verdict} verdict  claude is asked first, so that it remembers what the page shows. */
  #stop(verdict) {
    this.#verdict ??= verdict;
    this.status = "Stopping…";
    conversations.announce(this.conversation.member);
    const isIdle = this.conversation.unheard || this.#hasResult;
    if (!isIdle) this.#query?.interrupt().catch(() => {});
    setTimeout(() => this.#stopper.abort(), isIdle ? 0 : STOP_GRACE_MS);
  }

  async #run() {
    const { unheard } = this.conversation;
    let failure = await this.#follow();
    // claude clears old sessions away, and so may a member.
    if (failure.includes("No conversation found") && !this.#verdict) {
      await forget(this.#id);
      this.#notice(FORGOTTEN);
      conversations.update(this.conversation, { session: null, unheard });
      this.#hasResult = false;
      failure = await this.#follow();
    }
    await this.#noteRefusedHosts();
    this.#verdict ??= this.#complaint;
    if (failure) this.#verdict ??= { type: "error", text: advice("claude-failed") };
    const wasCutOff = !this.#hasResult && (this.draft || this.#usedTools);
    transaction(() => {
      if (this.draft) this.#add({ type: "text", text: this.draft, cut: true });
      if (this.#verdict) this.#add(this.#verdict);
      if (wasCutOff) this.#notice(CUT_OFF);
      for (const text of this.#afterwards) this.#notice(text);
      const updated = this.#verdict?.text === LOST ? this.conversation.updated : Date.now();
      conversations.update(this.conversation, { running: 0, updated });
    });
  }

  async #tidyUp() {
    const { folder } = this.conversation;
    await forget(this.#id);
    // What cp, mv or tar brought into a project may be closed to its other members.
    if (folder && this.#usedTools) await projects.repair(basename(folder));
  }

  /** @type {(entry: Entry, key?: string) => void} With a key, it is added only once. */
  #add(entry, key) {
    const isNew = !key || !conversations.has(this.conversation, key);
    if (isNew) conversations.append(this.conversation, entry, key);
    if (key === this.#replayUntil || (isNew && entry.type !== "notice"))
      this.#replayUntil = undefined;
  }

  /** @type {(text: string, key?: string) => void} */
  #notice(text, key) {
    this.#add({ type: "notice", text: clip(text) }, key);
  }

  /** @returns {Promise<string>} What went wrong, if anything did. */
  async #follow() {
    const { member, folder, session, unheard } = this.conversation;
    const { signal } = this.#stopper;
    /** @param {string} text */
    const stderr = (text) => console.error(member, JSON.stringify(text));
    const canUseTool = this.#approve.bind(this);
    const messages = turnAs({
      member,
      id: this.#id,
      prompt: unheard && this.#prompt ? toClaude(this.#prompt, unheard) : undefined,
      options: {
        ...OPTIONS,
        ...workingIn(folder),
        resume: session ?? undefined,
        stderr,
        canUseTool,
      },
      runOptions: { signal, timeout: "2h", onEvent: this.#onUsherEvent.bind(this) },
      onQuery: (query) => (this.#query = query),
    });
    try {
      for await (const message of messages) {
        if (signal.aborted) continue;
        await this.#onMessage(message);
        if (this.conversation.size > MOST_CHARACTERS || this.draft.length > SHOWN_TEXT) {
          this.#verdict = { type: "error", text: FULL };
          this.#stopper.abort();
        }
        conversations.announce(member);
      }
      return "";
    } catch (error) {
      const code = error instanceof UsherError && error.code;
      if (code === "no-such-run") this.#verdict ??= { type: "notice", text: LOST };
      if (!this.#verdict) stderr(String(error));
      if (code) this.#verdict ??= { type: "error", text: advice(code) };
      return String(error);
    }
  }

  /** @type {Sdk.CanUseTool} */
  async #approve(name, input, { signal, toolUseID: call, decisionReason: reason = "" }) {
    const { member, id } = this.conversation;
    const shown = { name, reason, ...describe(name, input) };
    // The same after a restart, so that the page's buttons still answer it.
    const digest = createHash("sha256")
      .update(JSON.stringify([call, name, input]))
      .digest("hex");
    const allowed =
      conversations.find(member, id)?.trusted ||
      (await this.#ask({ id: digest, ...shown }, signal));
    if (!allowed) return { behavior: "deny", message: "The user denied this." };
    const wrapped = name === "Bash" && { command: keepingOutput(call, input.command) };
    return { behavior: "allow", updatedInput: { ...input, ...wrapped } };
  }

  /** @type {(question: Question, withdrawn: AbortSignal) => Promise<boolean>} */
  async #ask(question, withdrawn) {
    const allowed = await new Promise((resolve) => {
      this.questions.set(question, resolve);
      withdrawn.addEventListener("abort", () => resolve(false));
      conversations.announce(this.conversation.member);
    });
    this.questions.delete(question);
    conversations.announce(this.conversation.member);
    return allowed;
  }

  /** Few tools show why a request failed, so the broker is asked. */
  async #noteRefusedHosts() {
    const which = { member: this.conversation.member, id: this.#id };
    for (const { host } of this.#usedTools ? await refusedHosts(which).catch(() => []) : []) {
      const text = `The network refused a request to ${host}. Ask your admin if you need it.`;
      this.#notice(text, `${this.#id} ${host}`);
    }
  }

  /** @param {import("usher-client").RunEvent} event */
  #onUsherEvent(event) {
    if (event.event !== "exited") return;
    if (event.reason === "stopped") {
      this.#verdict ??= { type: "notice", text: "Stopped from outside the chat." };
    } else if (event.reason === "timeout") {
      this.#verdict ??= { type: "error", text: "The turn ran out of time. Ask Claude to go on." };
    }
    const leftSome =
      event.reason === "exit" && event.leftovers > 0 && this.#usedTools && !this.#verdict;
    if (leftSome || this.#backgroundTasks > 0) this.#afterwards.push(ENDED);
    if (event.oom_kills) this.#afterwards.push(OUT_OF_MEMORY);
  }

  /** @param {Sdk.SDKMessage} message */
  async #onMessage(message) {
    if (message.type === "stream_event") {
      if (!message.parent_tool_use_id && !this.#replayUntil) this.#onStream(message.event);
    } else if (message.type === "assistant") {
      this.#onAssistant(message);
    } else if (message.type === "user") {
      const outputs = await fromTools(this.conversation.member, message);
      for (const [index, entry] of outputs.entries()) this.#add(entry, `${message.uuid} ${index}`);
      if (!this.#replayUntil) await this.#noteRefusedHosts();
    } else if (message.type === "system") {
      this.#onSystem(message);
    } else if (message.type === "conversation_reset") {
      this.#notice(FORGOTTEN, message.uuid);
    } else if (message.type === "result") {
      this.#hasResult = true;
      if (message.terminal_reason?.startsWith("aborted"))
        this.#verdict ??= { type: "notice", text: "Stopped." };
      if (this.#backgroundTasks > 0) this.status = WAITING;
    }
  }

  /** @param {Sdk.SDKPartialAssistantMessage["event"]} event */
  #onStream(event) {
    if (event.type === "message_start") {
      this.draft = "";
      this.status = "Working…";
      this.#hasResult = false;
    } else if (event.type === "content_block_start") {
      const block = event.content_block;
      if (block.type === "thinking") this.status = "Thinking…";
      else this.status = block.type === "tool_use" ? `Using ${block.name}…` : "Writing…";
    } else if (event.type === "content_block_delta" && event.delta.type === "text_delta") {
      this.draft += event.delta.text;
    }
  }

  /** @param {Sdk.SDKAssistantMessage} message */
  #onAssistant(message) {
    const entries = message.error ? [] : fromAssistant(message);
    for (const [index, entry] of entries.entries()) this.#add(entry, `${message.uuid} ${index}`);
    this.#usedTools ||= entries.some(({ type }) => type === "tool");
    if (message.parent_tool_use_id) return;
    this.#complaint = complaintIn(message);
    if (!message.error) this.draft = "";
  }

  /** @param {Extract<Sdk.SDKMessage, {type: "system"}>} message */
  #onSystem(message) {
    if (message.subtype === "init") {
      conversations.update(this.conversation, { session: message.session_id, unheard: null });
    } else if (message.subtype === "api_retry") {
      this.#onRetry(message);
    } else if (message.subtype === "background_tasks_changed") {
      this.#backgroundTasks = message.tasks.length;
    } else if (message.subtype === "compact_boundary") {
      this.#notice(COMPACTED, message.uuid);
    } else if (message.subtype === "informational" && message.level === "warning") {
      this.#notice(message.content, message.uuid);
    }
  }

  /** @param {Sdk.SDKAPIRetryMessage} retry */
  #onRetry({ error, error_status: status, attempt, max_retries: most }) {
    const text = advice(status ? error : "unreachable");
    this.draft = "";
    this.status = `${text} Trying again (${attempt} of ${most})…`;
    // claude would try a bad key for three minutes. One more try covers a login that it renews.
    if (error === "authentication_failed" && attempt > 1) this.#stop({ type: "error", text });
  }
}
