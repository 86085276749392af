// Whether a member is suspended is usher's to say, since root can suspend and resume them too. The
// chat keeps a copy of its last word, so that a request need not wait for it.
import { members } from "usher-client";
import { announce } from "./conversations.js";
import * as people from "./people.js";

const FRESH_MS = 3000;

/** @type {Map<string, import("usher-client").Member["state"]>} */
export const states = new Map();

let latest = Promise.resolve();
let askedAt = -Infinity;

async function copy() {
  // A rule need not allow the list, and a directory need not give all of its members.
  const listed = await members.list().catch(() => []);
  for (const { member, state } of listed) {
    states.set(member, state);
    const person = people.find(member);
    const suspended = state !== "active" && state !== "unfinished";
    if (!person || Boolean(person.suspended) === suspended) continue;
    people.mark(member, "suspended", suspended);
    announce(member);
  }
}

/** Asks usher again, unless it was asked within the last `freshMs`. */
export function refresh(freshMs = FRESH_MS) {
  if (performance.now() - askedAt >= freshMs) {
    askedAt = performance.now();
    latest = latest.then(copy).catch(console.error);
  }
  return latest;
}
