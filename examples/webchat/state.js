import { mkdirSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/**
 * A folder of the backend's state, made if it is missing. No member can enter it.
 * @param {...string} names
 */
export function stateFolder(...names) {
  const folder = join(homedir(), ".local/state/webchat", ...names);
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}
