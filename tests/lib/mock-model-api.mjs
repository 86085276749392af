// A model server on loopback that each of the five CLIs completes a turn against. It
// speaks Anthropic's /v1/messages, OpenAI's /v1/responses and Gemini's :streamGenerateContent.
//
//     node mock-model-api.mjs [PORT]      prints the port; MOCK_LOG=FILE logs each request as JSON
//
// A turn's first request is answered with one shell tool call, and the tool's output with
// "RESULT: <output>". Words in the prompt steer it:
//
//     RUN<<command>>  the command to run      BG<<command>>  the same, in the background
//     HANG            never answer            LOOP           repeat the call (Anthropic only)
import fs from "node:fs";
import http from "node:http";

const DEFAULT_COMMAND = "id; pwd; touch f";
const USAGE = { input_tokens: 10, output_tokens: 5 };
let sequence = 0;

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

function sendJson(response, value, status = 200) {
  response.writeHead(status, { "content-type": "application/json" });
  response.end(JSON.stringify(value));
}

function sendEvents(response, events) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) {
    if (event.type) response.write(`event: ${event.type}\n`);
    response.write(`data: ${JSON.stringify(event)}\n\n`);
  }
  response.end();
}

// The next content block, or null to hang.
function anthropicBlock({ messages, tools }) {
  const turn = messages.slice(messages.findLastIndex(({ role }) => role === "assistant") + 1);
  const result = turn
    .flatMap(({ content }) => (Array.isArray(content) ? content : []))
    .find(({ type }) => type === "tool_result");
  const loops = /\bLOOP\b/.test(textOfAll(messages));
  const { command, background, hang } = steering(textOfAll(loops ? messages : turn));
  if (hang) return null;
  const shell = tools?.find(({ name }) => /^bash$/i.test(name));
  if (!shell || (result && !loops) || textOfAll(turn).includes("<task-notification>")) {
    return { type: "text", text: result ? `RESULT: ${textOf(result.content)}` : "ok" };
  }
  const input = { command, description: "mock", ...(background && { run_in_background: true }) };
  return { type: "tool_use", id: `toolu_${++sequence}`, name: shell.name, input };
}

function anthropic(body, response) {
  const block = anthropicBlock(body);
  if (!block) return;
  const calls = block.type === "tool_use";
  const stop_reason = calls ? "tool_use" : "end_turn";
  const message = {
    id: `msg_${++sequence}`,
    type: "message",
    role: "assistant",
    model: body.model,
    content: [],
    stop_reason: null,
    usage: USAGE,
  };
  if (!body.stream) return sendJson(response, { ...message, content: [block], stop_reason });
  const empty = calls ? { ...block, input: {} } : { ...block, text: "" };
  const delta = calls
    ? { type: "input_json_delta", partial_json: JSON.stringify(block.input) }
    : { type: "text_delta", text: block.text };
  sendEvents(response, [
    { type: "message_start", message },
    { type: "content_block_start", index: 0, content_block: empty },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason, stop_sequence: null }, usage: USAGE },
    { type: "message_stop" },
  ]);
}

// The shell tools of codex and grok, and how each takes a command.
const OPENAI_SHELLS = {
  exec_command: (cmd) => ({ cmd }),
  run_terminal_command: (command) => ({ command, description: "mock" }),
};

// The next output item, or null to hang.
function openaiItem({ input, tools }) {
  const result = input.findLast(({ type }) => type?.endsWith("_call_output"));
  const { command, hang } = steering(textOfAll(input.filter(({ role }) => role === "user")));
  if (hang) return null;
  // codex lists its tools elsewhere.
  const shell = (tools ?? [{ name: "exec_command" }]).find(({ name }) => name in OPENAI_SHELLS);
  const item = { id: `item_${++sequence}`, status: "completed" };
  if (result || !shell) {
    const text = result ? `RESULT: ${textOf(result.output)}` : "ok";
    const content = [{ type: "output_text", text, annotations: [] }];
    return { ...item, type: "message", role: "assistant", content };
  }
  const call = { name: shell.name, arguments: JSON.stringify(OPENAI_SHELLS[shell.name](command)) };
  return { ...item, type: "function_call", call_id: `call_${sequence}`, ...call };
}

function openai(body, response) {
  const item = openaiItem(body);
  if (!item) return;
  const head = { id: `resp_${sequence}`, object: "response", created_at: 1, model: body.model };
  const usage = {
    ...USAGE,
    total_tokens: 15,
    input_tokens_details: { cached_tokens: 0 },
    output_tokens_details: { reasoning_tokens: 0 },
  };
  const deltas = (item.content ?? []).map(({ text }) => ({
    type: "response.output_text.delta",
    item_id: item.id,
    output_index: 0,
    content_index: 0,
    delta: text,
    logprobs: [],
  }));
  const empty = item.content ? { ...item, content: [] } : item;
  const completed = { ...head, status: "completed", output: [item], usage };
  const events = [
    { type: "response.created", response: { ...head, status: "in_progress", output: [] } },
    { type: "response.output_item.added", output_index: 0, item: empty },
    ...deltas,
    { type: "response.output_item.done", output_index: 0, item },
    { type: "response.completed", response: completed },
  ];
  const numbered = events.map((event, sequence_number) => ({ ...event, sequence_number }));
  sendEvents(response, numbered);
}

function gemini({ contents }, response, streams) {
  const parts = contents.flatMap((content) => content.parts);
  const result = parts.findLast((part) => part.functionResponse);
  const { command, hang } = steering(textOf(parts));
  if (hang) return;
  let part = { text: "{}" };
  if (result) part = { text: `RESULT: ${textOf(result.functionResponse.response)}` };
  else if (streams) part = { functionCall: { name: "run_shell_command", args: { command } } };
  const answer = {
    candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }],
    usageMetadata: { promptTokenCount: 10, candidatesTokenCount: 5, totalTokenCount: 15 },
  };
  if (streams) sendEvents(response, [answer]);
  else sendJson(response, answer);
}

async function readBody(request) {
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

const server = http.createServer(async (request, response) => {
  const body = await readBody(request);
  const [path] = request.url.split("?");
  log(request, body);
  if (path.endsWith("/count_tokens")) sendJson(response, { input_tokens: 10 });
  else if (path.endsWith("/messages") && body.messages) anthropic(body, response);
  else if (path.endsWith("/responses") && body.input) openai(body, response);
  else if (/[gG]enerateContent$/.test(path) && body.contents) {
    gemini(body, response, path.includes(":stream"));
  } else {
    sendJson(response, { type: "error", error: { type: "not_found_error", message: "mock" } }, 404);
  }
});
server.listen(Number(process.argv[2] ?? 8080), "127.0.0.1", () => {
  console.log(String(server.address().port));
});
