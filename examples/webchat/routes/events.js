// Keeps a page up to date. Each line of the answer is a frame, with what has changed.
import { finished } from "node:stream";
import { Router } from "express";
import { z } from "zod";
import * as conversations from "../conversations.js";
import * as standing from "../standing.js";
import { running } from "../turns.js";
import { signedIn } from "./sign-in.js";

/**
 * @typedef {conversations.Conversation & {asking: boolean}} Listed
 * @typedef {object} Frame
 * @property {Listed[]} [conversations]
 * @property {conversations.Numbered[]} entries
 * @property {{status: string, question?: import("../turn.js").Question} | null} [turn]
 * @property {{keep: number, add: string}} draft
 */

const FRAME_MS = 80;
const HEARTBEAT_MS = 5000; // also how soon an idle page learns that invite.js has revoked its link
const STANDING_MS = 15_000; // and how soon, that root has suspended its member

const Query = z.object({ c: z.string().default(""), after: z.coerce.number().int().default(0) });

/** @param {string} id */
const isAsking = (id) => Boolean(running.get(id)?.questions.size);

/**
 * @param {string} member
 * @param {z.infer<typeof Query>} query  The open conversation, and the page's last entry.
 * @returns {() => Frame}
 */
function frames(member, { c: id, after }) {
  let draft = "";
  const sent = new Map();
  /** @type {<T>(name: string, value: T) => T | undefined} */
  function ifChanged(name, value) {
    const previous = sent.get(name);
    sent.set(name, JSON.stringify(value));
    return previous === sent.get(name) ? undefined : value;
  }

  return () => {
    const list = conversations.list(member).map((each) => ({ ...each, asking: isAsking(each.id) }));
    const open = list.find((each) => each.id === id);
    const entries = !open
      ? []
      : after
        ? conversations.entries(open, after)
        : conversations.page(open);
    after = entries.at(-1)?.number ?? after;
    const turn = open && running.get(id);
    const [question] = turn?.questions.keys() ?? [];
    const keep = turn?.draft.startsWith(draft) ? draft.length : 0;
    draft = turn?.draft ?? "";
    return {
      conversations: ifChanged("list", list),
      entries,
      turn: ifChanged("turn", turn ? { status: turn.status, question } : null),
      draft: { keep, add: draft.slice(keep) },
    };
  };
}

export const events = Router();

events.get("/events", (request, response) => {
  const member = signedIn(request).account;
  const nextFrame = frames(member, Query.parse(request.query));
  /** @type {NodeJS.Timeout | undefined} */
  let timer;

  function send() {
    timer = undefined;
    try {
      signedIn(request); // nothing goes to a session that has ended meanwhile
      if (!response.writableNeedDrain) response.write(`${JSON.stringify(nextFrame())}\n`);
    } catch {
      response.destroy(); // the page connects again, and is told why
    }
  }
  const sendSoon = () => (timer ??= setTimeout(send, FRAME_MS));

  const heartbeat = setInterval(() => {
    standing.refresh(STANDING_MS);
    sendSoon();
  }, HEARTBEAT_MS);
  conversations.changes.on(`member:${member}`, sendSoon);
  response.on("drain", sendSoon);
  finished(response, () => {
    conversations.changes.off(`member:${member}`, sendSoon);
    clearInterval(heartbeat);
    clearTimeout(timer);
  });
  response.set({ "content-type": "application/x-ndjson", "x-accel-buffering": "no" });
  send();
});
