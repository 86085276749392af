// What goes into the `usher` process, and what comes out of it.
import { UsherError } from "./events.js";

const DEFAULT_LIMIT = 64 * 2 ** 20;

export function ignore() {}

/** @param {Error} error  From spawn. */
export function notStarted(error) {
  return new UsherError("system", `cannot start usher: ${error.message}; is it on PATH?`);
}

/**
 * All of a stream. There is a limit because the member decides how much comes.
 * @param {AsyncIterable<Buffer>} stream
 * @returns {Promise<Buffer>}
 */
export async function collect(stream, limit = DEFAULT_LIMIT) {
  const chunks = [];
  let size = 0;
  for await (const chunk of stream) {
    size += chunk.length;
    if (size > limit) {
      throw new UsherError("too-large", `there are over ${limit} bytes; raise the option limit`);
    }
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

/**
 * See ENVIRONMENT FILES in usher(1).
 * @param {Record<string, string>} variables
 */
export function asEnvFile(variables) {
  const lines = Object.entries(variables).map(([name, value]) => {
    if (!/^[A-Za-z_]\w*$/.test(name)) {
      throw new UsherError("bad-env-file", "a variable has a bad name; use letters, digits and _");
    }
    const escaped = value.replace(/["\\$]/g, "\\$&").replaceAll("\r", "\\r");
    return `${name}="${escaped}"\n`;
  });
  return lines.join("");
}
