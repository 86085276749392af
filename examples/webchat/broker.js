// What the chat asks usher's broker. It also works on a host that has none.
import { existsSync } from "node:fs";
import { budgets, traffic, usage } from "usher-client";

const LEDGER_FOLDER = "/var/lib/usher-broker";
const MOST_HOSTS = 20;
const DAY_MS = 86_400_000;

/** A broker that has never run is no outage. */
export const hasBroker = () => existsSync(LEDGER_FOLDER);

/** @param {number} days */
export const daysAgo = (days) => new Date(Date.now() - days * DAY_MS).toISOString().slice(0, 10);

/**
 * The limits, and whether a part of what counts against each is an estimate.
 * @param {{member?: string}} whose
 */
export async function limitsOf(whose) {
  const today = daysAgo(0);
  const [limits, day, month] = await Promise.all([
    budgets.list(whose),
    usage({ ...whose, since: today, by: "member" }),
    usage({ ...whose, since: `${today.slice(0, 8)}01`, by: "member" }),
  ]);
  return limits.map((limit) => {
    const rows = { day, month }[limit.period];
    const counted = rows.filter(({ member }) => !limit.member || member === limit.member);
    return { ...limit, estimated: counted.some(({ estimated }) => estimated > 0) };
  });
}

/**
 * The member's budgets, and the team's, of which four fifths or more are gone.
 * @param {string} member
 */
export async function nearlySpent(member) {
  const limits = hasBroker() ? await budgets.list({ member }) : [];
  return limits.flatMap(({ member: whose, limit, spent, period, renews }) => {
    if (limit === null || (whose && whose !== member)) return [];
    const percent = limit > spent ? Math.floor((spent / limit) * 100 + 1e-9) : 100;
    return percent >= 80 ? [{ ofTeam: !whose, percent, period, renews }] : [];
  });
}

/** @typedef {{member: string, host: string, count: number, last: string}} Refused */

/**
 * For each member, the latest hosts at which the network turned something down.
 * @param {{member?: string, id?: string, since?: string}} which
 * @returns {Promise<Refused[]>}
 */
export async function refusedHosts(which) {
  const rows = hasBroker() ? await traffic({ ...which, refused: true }) : [];
  /** @type {Map<string, Map<string, Refused>>} */
  const byMember = new Map();
  for (const { member, host, time } of rows.toReversed()) {
    const hosts = byMember.get(member) ?? new Map();
    byMember.set(member, hosts);
    const known = hosts.get(host);
    if (known) known.count += 1;
    else if (host && hosts.size < MOST_HOSTS)
      hosts.set(host, { member, host, count: 1, last: time });
  }
  return [...byMember.values()].flatMap((hosts) => [...hosts.values()]);
}
