// How the client talks to files.sh.
import { basename } from "node:path/posix";
import { UsherError } from "./events.js";

/** @import { Data, Entry, Path } from "./files.js" */

const PATH_MAX = 4095;
const LAST_DATE = 8.64e15;
// Each piece costs the script one process, and the backend this much memory.
const PIECE = 8 * 2 ** 20;

const RECORD = /(\S) (\d+) ([0-7]+) (-?[\d.]+)\0([^\0]*)\0([^\0]*)\0/gy;
/** @type {Record<string, Entry["type"]>} */
const TYPES = { f: "file", d: "directory", l: "link" };

const CODES = Object.entries({
  "No such file or directory": "ENOENT",
  "Directory nonexistent": "ENOENT", // dash's words for it
  "Permission denied": "EACCES",
  "Operation not permitted": "EPERM",
  "File exists": "EEXIST",
  "Is a directory": "EISDIR",
  "with non-directory": "EISDIR", // mv's
  "Not a directory": "ENOTDIR",
  "Directory not empty": "ENOTEMPTY",
  "File name too long": "ENAMETOOLONG",
  "Too many levels of symbolic links": "ELOOP",
  "No space left on device": "ENOSPC",
  "Disk quota exceeded": "EDQUOT",
  "Read-only file system": "EROFS",
  "Not a regular file": "not-regular",
});

/**
 * It starts with / or ./, so no program takes it for an option.
 * @param {Path} path
 */
export function encodePath(path) {
  const bytes = Buffer.from(path);
  if (bytes.length === 0 || bytes.includes(0)) {
    throw new UsherError("usage", "a path is empty or holds a NUL; give a file's name");
  }
  if (bytes.length > PATH_MAX) {
    throw new UsherError("ENAMETOOLONG", `a path has over ${PATH_MAX} bytes; use a shorter one`);
  }
  const octal = (/** @type {string} */ byte) => byte.charCodeAt(0).toString(8).padStart(3, "0");
  const text = bytes.toString("latin1").replace(/[^ -~]|\\/g, (byte) => `\\0${octal(byte)}`);
  return text.startsWith("/") ? text : `./${text}`;
}

/**
 * @param {Buffer} listing
 * @returns {Entry[]}
 */
export function parseEntries(listing) {
  const records = listing.toString("latin1").matchAll(RECORD);
  const entries = Array.from(records, ([, type, size, mode, seconds, found, target]) => {
    const path = Buffer.from(found.replace(/^(\.\/)+(?=[^/])/, ""), "latin1");
    return {
      name: basename(path.toString()),
      path,
      type: TYPES[type] ?? "other",
      size: Number(size),
      mode: parseInt(mode, 8),
      modified: asDate(Number(seconds)),
      target: target ? Buffer.from(target, "latin1").toString() : null,
    };
  });
  return entries.sort((a, b) => Buffer.compare(a.path, b.path));
}

/**
 * A member can give a file a time that no Date can hold.
 * @param {number} seconds
 */
function asDate(seconds) {
  return new Date(Math.max(-LAST_DATE, Math.min(seconds * 1000, LAST_DATE)));
}

/**
 * @param {Data} data
 * @returns {AsyncGenerator<string | Uint8Array>}
 */
export async function* inPieces(data) {
  const chunks = typeof data === "string" || data instanceof Uint8Array ? [data] : data;
  let held = [];
  let size = 0;
  for await (const chunk of chunks) {
    held.push(chunk);
    size += Buffer.byteLength(chunk);
    if (size < PIECE) continue;
    yield* [`${size}\n`, ...held];
    held = [];
    size = 0;
  }
  yield* [`${size}\n`, ...held, "end\n"];
}

/**
 * @param {string} operation
 * @param {Path} path
 * @param {string} reason  Of the event `exited`.
 * @param {string} stderr
 */
export function failure(operation, path, reason, stderr) {
  const what = `cannot ${operation} ${JSON.stringify(Buffer.from(path).toString())}`;
  if (reason === "timeout") return new UsherError("timeout", `${what}: it took too long`);
  if (reason !== "exit") return new UsherError("stopped", `${what}: the run was stopped`);
  const said = stderr.trim();
  const known = CODES.find(([words]) => said.endsWith(words));
  if (known) return new UsherError(known[1], `${what}: ${known[0]}`);
  return new UsherError("file-failed", `${what}: ${JSON.stringify(said)}`);
}
