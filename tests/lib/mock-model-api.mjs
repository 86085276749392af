// A model server on loopback that each of the five CLIs completes a turn against. It
// speaks Anthropic's /v1/messages, OpenAI's /v1/responses and Gemini's :streamGenerateContent.
//
//     node mock-model-api.mjs [PORT]      prints the port; MOCK_LOG=FILE logs each request as JSON
//
// A turn's first request is answered with one shell tool call, and the tool's output with
// "RESULT: <output>". Words in the prompt steer it:
//
//     RUN<<command>>  the command to run      BG<<command>>  the same, in the background
//     CALL<<Tool {input}>>  call that tool (Anthropic only)
//     HANG            never answer            LOOP           repeat the call (Anthropic only)
//
// An answer that has the word PIECES comes five characters to a delta.
//
// These are for Anthropic only, and call no tool:
//
//     SAY<<text>>                  answer with the text
//     STALL<<text>>                the first time, stream half of it and wait for POST /hang-up
//     FAIL<<status type message>>  answer with that error
import fs from "node:fs";
import http from "node:http";
import { pathToFileURL } from "node:url";
import { SHAPES, apiOf, formatEvent, withModelAndStream } from "./mock-shapes.mjs";

const DEFAULT_COMMAND = "id; pwd; touch f";
const TOKENS = { input: 10, output: 5, cache_read: 0, cache_write: 0 };

function textOf(content) {
  if (typeof content === "string") return content;
  if (Array.isArray(content)) return content.map((block) => block.text ?? "").join("\n");
  return JSON.stringify(content);
}

const textOfAll = (messages) => messages.map((message) => textOf(message.content)).join("\n");

function steering(prompt) {
  const last = [...prompt.matchAll(/(RUN|BG)<<(.*?)>>/gs)].at(-1);
  return {
    command: last?.[2] ?? DEFAULT_COMMAND,
    background: last?.[1] === "BG",
    hang: /\bHANG\b/.test(prompt),
  };
}

export function sendJson(response, value, status = 200, headers = {}) {
  response.writeHead(status, { "content-type": "application/json", ...headers });
  response.end(JSON.stringify(value));
}

const saying = (text) => ({ pieces: /\bPIECES\b/.test(text) ? text.match(/.{1,5}/gs) : [text] });
const calling = (tool, input) => ({ tool, pieces: [JSON.stringify(input)] });

// What it says next, or null to hang. The same goes for the other two apis.
function anthropic({ messages, tools }) {
  const scripted = script({ messages });
  if (scripted) return saying(scripted.text);
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  const result = turn
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .find(({ type }) => type === "tool_result");
  const loops = /\bLOOP\b/.test(textOfAll(messages));
  const { command, background, hang } = steering(textOfAll(loops ? messages : turn));
  if (hang) return null;
  const shell = tools?.find(({ name }) => /^bash$/i.test(name));
  if (!shell || (result && !loops) || textOfAll(turn).includes("<task-notification>")) {
    return saying(result ? `RESULT: ${textOf(result.content)}` : "ok");
  }
  const [, tool, given] = textOfAll(turn).match(/CALL<<(\w+) (.*?)>>/s) ?? [];
  if (tool) return calling(tool, JSON.parse(given));
  const input = { command, description: "mock", ...(background && { run_in_background: true }) };
  return calling(shell.name, input);
}

// The last of SAY, STALL and FAIL in the newest prompt, as { word, text }.
function script({ messages }) {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  return [...textOfAll(turn).matchAll(/(?<word>SAY|STALL|FAIL)<<(?<text>.*?)>>/gs)].at(-1)?.groups;
}

const stalled = new Map(); // responses, by their text

// Gives whether it has dealt with the request.
function misbehave(body, reply, response) {
  const { word, text } = script(body) ?? {};
  if (word === "FAIL") {
    const [status, type, ...message] = text.split(" ");
    const error = { type, message: message.join(" ") };
    sendJson(response, { type: "error", error }, Number(status));
    return true;
  }
  if (word !== "STALL" || !reply.events || stalled.has(text)) return false;
  stalled.set(text, response);
  const [start, block, ping, delta] = reply.events;
  const half = { ...delta, delta: { ...delta.delta, text: text.slice(0, text.length / 2) } };
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write([start, block, ping, half].map(formatEvent).join(""));
  return true;
}

// The shell tools of codex and grok, and how each takes a command.
const OPENAI_SHELLS = {
  exec_command: (cmd) => ({ cmd }),
  run_terminal_command: (command) => ({ command, description: "mock" }),
};

function openai({ input: given, tools }) {
  const input = Array.isArray(given) ? given : [{ role: "user", content: given }];
  const result = input.findLast(({ type }) => type?.endsWith("_call_output"));
  const { command, hang } = steering(textOfAll(input.filter(({ role }) => role === "user")));
  if (hang) return null;
  // codex lists its tools elsewhere.
  const shell = (tools ?? [{ name: "exec_command" }]).find(({ name }) => name in OPENAI_SHELLS);
  if (result || !shell) return saying(result ? `RESULT: ${textOf(result.output)}` : "ok");
  return calling(shell.name, OPENAI_SHELLS[shell.name](command));
}

function gemini({ contents, stream }) {
  const parts = contents.flatMap((content) => content.parts);
  const result = parts.findLast((part) => part.functionResponse);
  const { command, hang } = steering(textOf(parts));
  if (hang) return null;
  if (result) return saying(`RESULT: ${textOf(result.functionResponse.response)}`);
  return stream ? calling("run_shell_command", { command }) : saying("{}");
}

function modelFor(path, body) {
  if (path.endsWith("/messages") && body.messages) return anthropic;
  if (path.endsWith("/responses") && body.input) return openai;
  return /[gG]enerateContent$/.test(path) && body.contents ? gemini : null;
}

// xAI's list. grok takes a model that is newer than itself only if it is in here. The list does not
// say which api a model speaks, so grok then tries /v1/chat/completions unless its config does.
function modelList() {
  const data = ["grok-4.5", "grok-4.6", "grok-4.7", "grok-4.8"].map((id) => ({
    id,
    aliases: [],
    context_length: 500000,
    created: 1790000000,
    object: "model",
    owned_by: "xai",
    ...(id === "grok-4.8" && { supportsBackendSearch: true }),
    prompt_text_token_price: 20000,
    completion_text_token_price: 60000,
    capabilities: { reasoning_effort: ["low", "medium", "high"], default_reasoning_effort: "high" },
  }));
  return { data, object: "list" };
}

// One of { json }, { events } and { hangs }, or null where the path is unknown. `extras` are
// more fields of the Answer in mock-shapes.mjs.
export function replyTo(path, body, tokens = TOKENS, extras = {}) {
  if (path.endsWith("/v1/models")) return { json: modelList() };
  if (path.endsWith("/count_tokens")) return { json: { input_tokens: tokens.input } };
  if (path.endsWith(":countTokens")) return { json: { totalTokens: tokens.input } };
  const model = modelFor(path, body);
  if (!model) return null;
  const request = withModelAndStream(path, body);
  const said = model(request);
  if (!said) return { hangs: true };
  const reasoning = Math.floor(tokens.output / 3);
  const answer = { request, ...said, tokens: { ...tokens, reasoning }, ...extras };
  const shape = SHAPES[apiOf(path)];
  return request.stream ? { events: shape.events(answer) } : { json: shape.whole(answer) };
}

export async function readBody(request) {
  const chunks = [];
  try {
    for await (const chunk of request) chunks.push(chunk);
    return JSON.parse(Buffer.concat(chunks).toString()) ?? {};
  } catch {
    return {};
  }
}

function log({ method, url, headers }, { model, stream, tools }) {
  if (!process.env.MOCK_LOG) return;
  const key = headers["x-api-key"] ?? headers["x-goog-api-key"];
  const names = tools?.map((tool) => tool.name ?? tool.type).join(",");
  const entry = { method, url, model, stream, key, auth: headers.authorization, tools: names };
  fs.appendFileSync(process.env.MOCK_LOG, `${JSON.stringify(entry)}\n`);
}

async function serve(request, response) {
  const body = await readBody(request);
  const reply = replyTo(request.url.split("?")[0], body);
  log(request, body);
  if (reply && body.messages && body.max_tokens && misbehave(body, reply, response)) return;
  if (request.url === "/hang-up") {
    for (const each of stalled.values()) each.destroy();
    sendJson(response, {});
  } else if (!reply) {
    sendJson(response, { type: "error", error: { type: "not_found_error", message: "mock" } }, 404);
  } else if (reply.json) {
    sendJson(response, reply.json);
  } else if (reply.events) {
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of reply.events) response.write(formatEvent(event));
    response.end();
  }
}

if (import.meta.url === pathToFileURL(fs.realpathSync(process.argv[1])).href) {
  const server = http.createServer(serve);
  server.listen(Number(process.argv[2] ?? 8080), "127.0.0.1", () => {
    console.log(String(server.address().port));
  });
}
