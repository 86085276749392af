import { basename } from "node:path";
import { Router } from "express";
import { z } from "zod";
import { Refusal } from "../advice.js";
import * as conversations from "../conversations.js";
import { linkTo } from "../entries.js";
import * as turns from "../turns.js";
import { Path, projectsOf } from "./files.js";
import { signCommitsByDefault } from "./me.js";
import { signedIn } from "./sign-in.js";

const TITLE_LENGTH = 80;

const Message = z.object({
  key: z.string().min(16).max(64),
  text: z.string(),
  files: z.array(Path).max(20, "Attach at most 20 files.").default([]),
  conversation: z.string().optional(),
  project: z.string().optional(),
});
const Title = z.string().trim().min(1, "Write a name.").max(TITLE_LENGTH, "Shorten the name.");

/** @param {string} text  It is cut between characters as a reader sees them. */
function titleFrom(text) {
  const line = text.replace(/\s+/g, " ").trim();
  const end = new Intl.Segmenter().segment(line).containing(TITLE_LENGTH)?.index;
  return line.slice(0, end || TITLE_LENGTH);
}

/** @type {(request: import("express").Request, id?: string) => conversations.Conversation} */
function own(request, id = String(request.params.id)) {
  const conversation = conversations.find(signedIn(request).account, id);
  if (!conversation) throw new Refusal(404, "There is no such conversation. Start a new one.");
  return conversation;
}

/** @type {(member: string, name: string) => Promise<string>} */
async function projectFolder(member, name) {
  const found = (await projectsOf(member)).find(({ project }) => project === name);
  if (found) return found.folder;
  throw new Refusal(404, `You are not in the project ${name}. Ask your admin, or work elsewhere.`);
}

export const chat = Router();

chat.post("/messages", async (request, response) => {
  const member = signedIn(request).account;
  const { key, text, project, ...message } = Message.parse(request.body);
  const files = message.files.map(linkTo);
  const title = titleFrom(text.trim() || (files[0]?.name ?? ""));
  if (!title) throw new Refusal(400, "Write a message.");
  const earlier = message.conversation ? own(request, message.conversation) : undefined;
  const place = earlier ? basename(earlier.folder ?? "") : project;
  const folder = place ? await projectFolder(member, place) : null;

  await signCommitsByDefault(signedIn(request));

  // A page that got no reply sends the same key again, and that must not run anything twice.
  let conversation = conversations.withPrompt(member, key);
  if (!conversation) {
    if (earlier) conversation = own(request, earlier.id); // as it is now, after the waits above
    turns.refuseUnlessFree(member, conversation);
    conversation ??= conversations.create(member, title, folder);
    turns.start(conversation, { key, text, files });
  }
  response.json({ id: conversation.id });
});

chat.get("/conversations/:id", (request, response) => {
  const conversation = own(request);
  const before = z.coerce.number().int().optional().parse(request.query.before);
  response.json(conversations.page(conversation, before));
});

chat.put("/conversations/:id/title", (request, response) => {
  conversations.update(own(request), {
    title: z.object({ title: Title }).parse(request.body).title,
  });
  response.json({});
});

chat.delete("/conversations/:id/trust", (request, response) => {
  conversations.update(own(request), { trusted: 0 });
  response.json({});
});

chat.delete("/conversations/:id", (request, response) => {
  const conversation = own(request);
  if (turns.running.has(conversation.id)) throw new Refusal(409, "Stop it before you delete it.");
  conversations.remove(conversation);
  response.json({});
});

chat.post("/conversations/:id/stop", (request, response) => {
  turns.running.get(own(request).id)?.stopBy(signedIn(request));
  response.json({});
});

chat.post("/conversations/:id/questions/:question", (request, response) => {
  const conversation = own(request);
  const { answer } = z.object({ answer: z.enum(["allow", "all", "deny"]) }).parse(request.body);
  const waiting = [...(turns.running.get(conversation.id)?.questions ?? [])];
  const asked = waiting.filter(([question]) => question.id === request.params.question);
  if (asked.length === 0) throw new Refusal(409, "That question is no longer open.");
  if (answer === "all") conversations.update(conversation, { trusted: 1 });
  for (const [, settle] of answer === "all" ? waiting : asked) settle(answer !== "deny");
  response.json({});
});
