// Reads what version 0.1 stored: tokens/DIGEST, which holds the member's name, and
// conversations/MEMBER/ID, which has a JSON entry on each line.
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";

/** @param {string} folder */
const namesIn = (folder) => (existsSync(folder) ? readdirSync(folder) : []);

/** @param {string} state */
export function readOldLinks(state) {
  const folder = join(state, "tokens");
  return namesIn(folder).map((link) => ({
    link,
    account: readFileSync(join(folder, link), "utf8"),
  }));
}

/** @param {string} line */
function parseEntry(line) {
  try {
    return [JSON.parse(line)];
  } catch {
    return []; // blank, or cut short by a crash
  }
}

/** @param {any[]} old  An answer is in many pieces there, as it was streamed. */
function convert(old) {
  const entries = [];
  for (const [index, entry] of old.entries()) {
    if (["started", "session", "end"].includes(entry.type)) continue;
    if (entry.type === "output") entry.text = stripVTControlCharacters(entry.text);
    const goesOn = entry.type === "text" && old[index - 1]?.type === "text";
    if (goesOn) entries[entries.length - 1].text += entry.text;
    else entries.push(entry);
  }
  return entries;
}

/** @param {string} state */
export function* readOldConversations(state) {
  for (const member of namesIn(join(state, "conversations"))) {
    const folder = join(state, "conversations", member);
    for (const id of namesIn(folder)) {
      const old = readFileSync(join(folder, id), "utf8").split("\n").flatMap(parseEntry);
      const title = old[0]?.type === "prompt" ? old[0].text.slice(0, 80) : "Untitled";
      const updated = Math.round(statSync(join(folder, id)).mtimeMs);
      const session = old.findLast((entry) => entry.type === "session")?.session ?? null;
      const running = Number(old.at(-1)?.type !== "end");
      yield { row: [id, member, title, updated, session, running], entries: convert(old) };
    }
  }
}
