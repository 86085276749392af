// The routes under /api. The member comes from the token alone: no route takes a name.
import { json } from "node:stream/consumers";
import { Conversation } from "./conversations.js";
import { memberOf } from "./tokens.js";
import * as turns from "./turns.js";

/** @import { IncomingMessage, ServerResponse } from "node:http" */

const MAX_BODY_BYTES = 1024 * 1024;
const MAX_TURNS_PER_MEMBER = 4;

/** Its message is for the person at the page. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {IncomingMessage} request */
function signedIn(request) {
  const member = memberOf(request.headers.authorization?.match(/^Bearer (.+)$/)?.[1] ?? "");
  if (!member) throw new Refusal(401, "Open your sign-in link, or ask your admin for a new one.");
  return member;
}

/** @param {IncomingMessage} request */
async function readPrompt(request) {
  const size = request.headers["content-length"];
  if (!size) throw new Refusal(411, "The request has no Content-Length.");
  if (Number(size) > MAX_BODY_BYTES) throw new Refusal(413, "Shorten your message to under 1 MB.");
  const body = /** @type {{prompt?: unknown} | null} */ (await json(request).catch(() => null));
  const prompt = body?.prompt;
  if (typeof prompt !== "string" || !prompt.trim()) throw new Refusal(400, "Write a message.");
  return prompt;
}

/**
 * @param {Conversation} conversation
 * @param {IncomingMessage} request
 */
async function startTurn(conversation, request) {
  const prompt = await readPrompt(request);
  if (turns.isRunning(conversation)) throw new Refusal(409, "Wait for this turn, or stop it.");
  if (turns.countRunning(conversation.member) >= MAX_TURNS_PER_MEMBER) {
    throw new Refusal(429, `You have ${MAX_TURNS_PER_MEMBER} turns running. Wait, or stop one.`);
  }
  turns.start(conversation, prompt);
  return { id: conversation.id };
}

/**
 * Sends the entries as JSON lines, and ends once no turn is running.
 * @param {Conversation} conversation
 * @param {ServerResponse} response
 */
function stream(conversation, response) {
  turns.closeInterrupted(conversation);
  let live = false;
  response.writeHead(200, { "content-type": "application/x-ndjson", "x-accel-buffering": "no" });
  const unfollow = conversation.follow((entry) => {
    response.write(`${JSON.stringify(entry)}\n`);
    if (live && entry.type === "end") finish();
  });
  function finish() {
    unfollow();
    response.end();
  }
  response.on("close", unfollow);
  live = turns.isRunning(conversation);
  if (!live) finish();
}

/**
 * @param {string} path
 * @param {IncomingMessage} request
 * @param {ServerResponse} response
 * @returns {Promise<object | void>} The answer, unless it is being streamed.
 */
export async function serveApi(path, request, response) {
  const member = signedIn(request);
  const [, id] = path.match(/^\/api\/conversations\/([^/]+)/) ?? [];
  const conversation = id ? Conversation.find(member, id) : new Conversation(member);
  if (!conversation) throw new Refusal(404, "There is no such conversation. Start a new one.");

  switch (`${request.method} ${id ? path.replace(id, "ID") : path}`) {
    case "GET /api/conversations": {
      const all = Conversation.list(member);
      return { member, conversations: all.map((each) => ({ id: each.id, title: each.title() })) };
    }
    case "POST /api/conversations":
    case "POST /api/conversations/ID":
      return startTurn(conversation, request);
    case "GET /api/conversations/ID":
      return stream(conversation, response);
    case "POST /api/conversations/ID/stop":
      turns.stop(conversation);
      return {};
    default:
      throw new Refusal(404, "There is no such page.");
  }
}
