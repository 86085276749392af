// usher-accounts(8) and usher-admin(8) explain each command and field.
import { execFile } from "node:child_process";
import { refuseNul } from "./command-line.js";
import { UsherError } from "./events.js";
import { asEnvFile, ignore, notStarted } from "./process.js";

/**
 * @typedef {object} Member
 * @property {string} member
 * @property {number} uid
 * @property {"active" | "suspended" | "suspended-by-root" | "erasing" | "erased" | "unfinished"} state
 * @property {string} home
 * @property {string | null} rule
 */

/**
 * @typedef {object} Project
 * @property {string} project
 * @property {number} gid
 * @property {"active" | "erasing"} state
 * @property {string} folder
 * @property {string} rule
 * @property {string[]} members
 */

/**
 * @typedef {object} RunInfo
 * @property {string} run
 * @property {string} caller
 * @property {string} member
 * @property {string} harness
 * @property {string | null} id
 * @property {boolean} guarded
 * @property {"attached" | "detached" | "ended"} state
 * @property {boolean} detachable  Whether it was started detached.
 * @property {number} age_seconds
 * @property {number} [processes]  This and the next two are only from `list`.
 * @property {number} [cpu_seconds]
 * @property {number} [memory]
 */

/**
 * @typedef {object} Usage
 * @property {string} [member]
 * @property {string} [model]
 * @property {string} [day]
 * @property {string} [run]
 * @property {string | null} [id]
 * @property {string} [time]
 * @property {number} requests
 * @property {number} input
 * @property {number} output
 * @property {number} cache_read
 * @property {number} cache_write
 * @property {number} cost  In dollars, less `credited`.
 * @property {number} credited
 * @property {number} own_key_cost  The part of `cost` that members' own keys paid for.
 * @property {number} estimated
 * @property {number} unpriced
 * @property {number} refused
 */

/**
 * @typedef {object} Budget
 * @property {string} upstream
 * @property {string | null} member
 * @property {boolean} own
 * @property {"dollars" | "tokens"} unit
 * @property {number | null} limit
 * @property {number} spent
 * @property {number | null} left
 * @property {number} reserved
 * @property {"day" | "month"} period
 * @property {string} renews
 */

/**
 * @typedef {object} Traffic
 * @property {string} time
 * @property {string} member
 * @property {string | null} run
 * @property {string | null} id
 * @property {string | null} host  This and `method` are the member's own text.
 * @property {number | null} port
 * @property {string | null} service
 * @property {string | null} method
 * @property {"allowed" | "refused"} verdict
 * @property {number | null} status
 * @property {number} sent
 * @property {number} received
 */

/**
 * @typedef {object} Key
 * @property {string} member
 * @property {string} name
 * @property {"service" | "upstream" | "tunnel" | null} kind
 * @property {boolean} own
 * @property {boolean} team
 * @property {string | null} set
 */

// git drops < and >, and refuses a name that has nothing but spaces and punctuation.
const GIT_IDENTITY = /^(?=.*[^ .,:;"'\\])[^<>\p{Cc}]+$/su;

export const members = {
  /** @type {() => Promise<Member[]>} */
  list: async () => (await ask(["member", "list"])).members,
  /** @type {(member: string) => Promise<"added" | "exists" | "suspended">} */
  add: (member) => change(["member", "add"], [member]),
  /** @type {(member: string) => Promise<"suspended">} */
  suspend: (member) => change(["member", "suspend"], [member]),
  /** @type {(member: string) => Promise<"resumed">} */
  resume: (member) => change(["member", "resume"], [member]),
  /** @type {(member: string) => Promise<"erased">} */
  erase: (member) => change(["member", "erase"], [member]),

  /**
   * Replaces one part of the member's secrets, and leaves the others. No secrets clear the part.
   * @param {string} member
   * @param {Record<string, string>} secrets
   * @param {{part?: string}} [which]
   * @returns {Promise<"replaced">}
   */
  async setSecrets(member, secrets, which = {}) {
    checkChoices(which, ["part"]);
    const { part = "default" } = which;
    const input = asEnvFile(secrets);
    const command = ["member", "secrets", `--part=${part}`, ...(input ? [] : ["--clear"])];
    await change(command, [member], input);
    return "replaced";
  },

  /**
   * Removes one part, or every part if you name none.
   * @param {string} member
   * @param {{part?: string}} [which]
   * @returns {Promise<"cleared">}
   */
  async clearSecrets(member, which = {}) {
    checkChoices(which, ["part"]);
    return change(["member", "secrets", "--clear", ...flags(which)], [member]);
  },

  /**
   * Says who makes the member's commits, in the part "git" of their secrets.
   * @param {string} member
   * @param {{name: string, email: string}} identity
   */
  async setGitIdentity(member, { name, email }) {
    for (const text of [name, email]) {
      if (typeof text !== "string" || !GIT_IDENTITY.test(text)) {
        const message = "git cannot use that name or e-mail; give one line without <>";
        throw new UsherError("usage", message);
      }
    }
    const author = { GIT_AUTHOR_NAME: name, GIT_AUTHOR_EMAIL: email };
    const committer = { GIT_COMMITTER_NAME: name, GIT_COMMITTER_EMAIL: email };
    return members.setSecrets(member, { ...author, ...committer }, { part: "git" });
  },
};

export const projects = {
  /** @type {() => Promise<Project[]>} */
  list: async () => (await ask(["project", "list"])).projects,
  /** @type {(project: string) => Promise<"added" | "exists">} */
  add: (project) => change(["project", "add"], [project]),
  /** @type {(project: string, member: string) => Promise<"granted">} */
  grant: (project, member) => change(["project", "grant"], [project, member]),
  /** @type {(project: string) => Promise<"erased">} */
  erase: (project) => change(["project", "erase"], [project]),

  /**
   * Also ends your runs of that member, since they would keep their access.
   * @param {string} project
   * @param {string} member
   * @param {{keepRuns?: boolean}} [options]
   * @returns {Promise<"revoked">}
   */
  async revoke(project, member, { keepRuns, ...others } = {}) {
    checkChoices(others, []);
    return change(["project", "revoke", ...(keepRuns ? ["--keep-runs"] : [])], [project, member]);
  },

  /**
   * Shares what was copied, moved or unpacked into the project.
   * @param {string} project
   * @returns {Promise<{skipped: string[]}>}  The paths that are still not shared.
   */
  async repair(project) {
    const { skipped } = await resultOf(["project", "repair"], [project]);
    return { skipped };
  },
};

export const runs = {
  /** @type {(which?: {member?: string, id?: string}) => Promise<RunInfo[]>} */
  async list(which = {}) {
    checkChoices(which, ["member", "id"]);
    return (await ask(["ps", ...flags({ user: which.member, id: which.id })])).runs;
  },

  /**
   * Stops the runs that match all that you give, and returns them once they have gone.
   * `attached` spares those that were started detached, and `forget` keeps nothing of them.
   * @param {{run?: string, member?: string, id?: string, all?: boolean, attached?: boolean, forget?: boolean, grace?: number | string}} which
   * @returns {Promise<RunInfo[]>}
   */
  async stop({ all, attached, forget, grace, ...which }) {
    checkChoices(which, ["run", "member", "id"]);
    const { run, member, id } = which;
    const command = ["stop", ...flags({ user: member, id, grace }), ...(all ? ["--all"] : [])];
    if (attached) command.push("--attached");
    if (forget) command.push("--forget");
    return (await ask(command, run === undefined ? [] : [run])).runs;
  },
};

/**
 * @param {{member?: string, id?: string, since?: string, by?: "member" | "model" | "day" | "run"}} [which]
 * @returns {Promise<Usage[]>}
 */
export async function usage({ since, by, ...which } = {}) {
  checkChoices(which, ["member", "id"]);
  return (await ask(["usage", ...flags({ user: which.member, id: which.id, since, by })])).usage;
}

export const budgets = {
  /** @type {(which?: {member?: string, upstream?: string}) => Promise<Budget[]>} */
  async list(which = {}) {
    checkChoices(which, ["member", "upstream"]);
    const operands = which.upstream === undefined ? [] : [which.upstream];
    return (await ask(["budget", ...flags({ user: which.member })], operands)).budgets;
  },

  /**
   * Changes the limits of the periods that you name.
   * @param {string} member
   * @param {string} upstream
   * @param {string[]} limits  Such as ["$50/day", "unlimited/month"], or ["default"].
   * @returns {Promise<Budget[]>}
   */
  async set(member, upstream, limits) {
    checkNames([member, upstream]);
    if (!Array.isArray(limits) || limits.length === 0) {
      throw new UsherError("usage", 'there are no limits; give a list, such as ["default"]');
    }
    return (await ask(["budget", `--user=${member}`], [upstream, ...limits])).budgets;
  },

  /**
   * Gives back some of what the member has spent.
   * @param {string} member
   * @param {string} upstream
   * @param {string} amount  Such as "$5", or "2M" for tokens.
   * @returns {Promise<Budget[]>}
   */
  async credit(member, upstream, amount) {
    checkNames([member, upstream]);
    if (typeof amount !== "string") {
      throw new UsherError("usage", 'the amount is not text; give one such as "$5" or "2M"');
    }
    return (await ask(["budget", `--user=${member}`, `--credit=${amount}`], [upstream])).budgets;
  },
};

/**
 * The newest 10,000 rows that match, the oldest first.
 * @param {{member?: string, id?: string, since?: string, until?: string, refused?: boolean}} [which]
 * @returns {Promise<Traffic[]>}
 */
export async function traffic({ since, until, refused, ...which } = {}) {
  checkChoices(which, ["member", "id"]);
  const words = flags({ user: which.member, id: which.id, since, until });
  return (await ask(["traffic", ...words, ...(refused ? ["--refused"] : [])])).traffic;
}

export const keys = {
  /**
   * The keys that are set. For one member, also each section in which they have none.
   * @type {(which?: {member?: string}) => Promise<Key[]>}
   */
  async list(which = {}) {
    checkChoices(which, ["member"]);
    return (await ask(["key", "list", ...flags({ user: which.member })])).keys;
  },

  /**
   * Gives the member a key of their own for a service or an upstream.
   * @type {(member: string, name: string, key: string) => Promise<"set">}
   */
  async set(member, name, key) {
    checkNames([member, name]);
    if (typeof key !== "string") {
      throw new UsherError("usage", "the key is missing; give it as a string");
    }
    return (await ask(["key", "set", `--user=${member}`], [name], key)).keys[0].state;
  },

  /** @type {(member: string, name: string) => Promise<"unset" | "absent">} */
  async unset(member, name) {
    checkNames([member, name]);
    return (await ask(["key", "unset", `--user=${member}`], [name])).keys[0].state;
  },
};

/**
 * A `member` that is misspelt, or that a failed lookup left undefined, must not choose everybody.
 * @param {object} which
 * @param {string[]} known
 */
function checkChoices(which, known) {
  if (typeof which !== "object") {
    throw new UsherError("usage", "the choices are not an object; give one such as { member }");
  }
  for (const [name, value] of Object.entries(which)) {
    if (!known.includes(name)) {
      throw new UsherError("usage", `there is no option ${name}; check its spelling`);
    }
    if (value === "" || !["string", "number"].includes(typeof value)) {
      throw new UsherError("usage", `${name} has no value; give it one, or leave it out`);
    }
  }
}

/** @param {unknown[]} names */
function checkNames(names) {
  if (names.some((name) => typeof name !== "string")) {
    throw new UsherError("usage", "a name is missing; give it as a string");
  }
}

/** @param {Record<string, string | number | undefined>} values */
function flags(values) {
  const given = Object.entries(values).filter(([, value]) => value !== undefined);
  return given.map(([name, value]) => `--${name}=${value}`);
}

/**
 * @param {string[]} command
 * @param {string[]} names
 * @param {string} [input]
 */
async function change(command, names, input) {
  return (await resultOf(command, names, input)).state;
}

/**
 * @param {string[]} command
 * @param {string[]} names
 * @param {string} [input]
 */
async function resultOf(command, names, input) {
  checkNames(names);
  const [result] = (await ask(command, names, input)).results;
  if (result.error) throw new UsherError(result.error.code, result.error.message);
  return result;
}

/**
 * @param {string[]} command
 * @param {string[]} [operands]
 * @param {string} [input]
 * @returns {Promise<any>}
 */
async function ask(command, operands = [], input = "") {
  const words = refuseNul([...command, "--json", "--", ...operands]);
  const printed = await new Promise((resolve, reject) => {
    const usher = execFile("usher", words, { maxBuffer: Infinity }, (error, stdout, stderr) => {
      if (stdout) resolve(stdout);
      else if (error?.syscall) reject(notStarted(error));
      else reject(new UsherError("system", stderr.trim() || "usher ended without an answer"));
    });
    usher.stdin?.on("error", ignore).end(input);
  });
  const answer = JSON.parse(printed);
  if (answer.error) throw new UsherError(answer.error.code, answer.error.message);
  return answer;
}
