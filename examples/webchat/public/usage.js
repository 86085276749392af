// Runs, spending and refused hosts: one member's, or with the account "*" everyone's.
import { html, svg } from "lit-html";
import { change, memberPath } from "./api.js";
import { ask } from "./dialog.js";
import { state } from "./state.js";
import { button, bytes, card, page, rows, when } from "./widgets.js";

/** @import { RunInfo, Usage } from "usher-client" */
/** @typedef {import("usher-client").Budget & {estimated: boolean}} Limit */
/** @typedef {{since: string, days: Usage[], limits: Limit[]}} Spending */

const DAYS = 31;

/** @type {(amount: number, unit: string, estimated?: boolean) => string} */
export function format(amount, unit, estimated) {
  if (estimated) return `an estimated ${format(amount, unit).replace("under ", "")}`;
  if (unit === "tokens") return `${amount.toLocaleString("en", { notation: "compact" })} tokens`;
  return amount > 0 && amount < 0.005 ? "under $0.01" : `$${amount.toFixed(2)}`;
}

/** @param {Limit[]} limits */
export function meters(limits) {
  const severalUpstreams = new Set(limits.map(({ upstream }) => upstream)).size > 1;
  return limits.map(({ upstream, spent, limit, unit, period, estimated }) => {
    if (limit === null) return "";
    const where = severalUpstreams ? ` on ${upstream}` : "";
    const during = (period === "day" ? "today" : "this month") + where;
    return html`<label class="budget">
      ${format(spent, unit, estimated)} of ${format(limit, unit)} ${during}
      <meter max=${limit} high=${limit * 0.8} optimum="0" value=${spent}></meter>
    </label>`;
  });
}

/** @typedef {{day: string, amount: number, estimated: boolean}} Day */

/** @type {(spending: Spending, unit: string) => Day[]} */
function series({ since, days }, unit) {
  return Array.from({ length: DAYS }, (_, index) => {
    const day = new Date(Date.parse(since) + index * 86_400_000).toISOString().slice(0, 10);
    const used = days.find((each) => each.day === day);
    const tokens = used ? used.input + used.output + used.cache_read + used.cache_write : 0;
    const amount = unit === "tokens" ? tokens : (used?.cost ?? 0);
    return { day, amount, estimated: Boolean(used?.estimated) };
  });
}

/** @type {(days: Day[], unit: string) => string} */
function total(days, unit) {
  const sum = days.reduce((sum, { amount }) => sum + amount, 0);
  const isEstimate = days.some(({ estimated }) => estimated);
  return format(sum, unit, isEstimate);
}

/** @type {(days: Day[], unit: string, limit: number) => unknown} */
function chart(days, unit, limit) {
  const most = Math.max(...days.map(({ amount }) => amount));
  const top = Math.max(most, limit) || 1;
  /** @param {number} amount */
  const height = (amount) => Math.max(1, (amount / top) * 98);
  /** @param {Day} each */
  const label = (each) => `${each.day}: ${total([each], unit)}`;
  const bars = days.map((each, index) => {
    return svg`<rect class=${each.amount ? "bar" : "none"} x=${index * 10 + 1} width="8"
      y=${100 - height(each.amount)} height=${height(each.amount)}><title>${label(each)}</title></rect>`;
  });
  const spent = days.filter(({ amount }) => amount > 0).map(label);
  return html`<figure>
    <figcaption>
      By day, in UTC. The most was ${format(most, unit)}.
      ${limit ? `The line is the daily budget of ${format(limit, unit)}.` : ""}
    </figcaption>
    <svg
      id="chart"
      role="img"
      aria-label=${spent.join(", ") || "Nothing spent"}
      viewBox="0 0 ${DAYS * 10} 100"
      preserveAspectRatio="none"
    >
      ${bars}${limit ? svg`<path d="M0 ${100 - height(limit)}h${DAYS * 10}" />` : ""}
    </svg>
    <p class="axis"><small>${days[0].day}</small><small>today</small></p>
  </figure>`;
}

/** @type {(member: string | null, actions?: unknown) => unknown} */
export function spendingCard(member, actions) {
  /** @type {Spending | null} It is null on a host with no broker. */
  const spending = state.data.spending;
  if (!spending) return "";
  const limits = spending.limits.filter((each) => each.member === member);
  const isUnpriced =
    spending.days.some((day) => day.unpriced) && !spending.days.some((day) => day.cost);
  const unit = isUnpriced ? "tokens" : "dollars";
  const daily = limits.find((each) => each.period === "day" && each.unit === unit);
  const days = series(spending, unit);
  const month = days.filter(({ day }) => day.startsWith(days[DAYS - 1].day.slice(0, 7)));
  const why = "An estimate stands in for an answer that was stopped or cut off.";
  const content = html`<p id="total">
      Spent: ${total(days.slice(-1), unit)} today, and ${total(month, unit)} this month.
      ${month.some(({ estimated }) => estimated) ? why : ""}
    </p>
    <div class="budgets">${meters(limits)}</div>
    ${chart(days, unit, daily?.limit ?? 0)}`;
  return card("spending", "Spending", content, actions);
}

/** @param {RunInfo & {name: string, title?: string}} run */
function runRow({ run, member, name, title, harness, age_seconds: age, memory = 0 }) {
  const what = title ? `“${title}”` : harness;
  // It asks, since rows come and go under the pointer.
  const stop = () =>
    ask(`Stop ${what} of ${name}?`, "", "Stop", () =>
      change("DELETE", `${memberPath(member)}/runs/${run}`),
    );
  return html`<span><strong>${name}</strong> ${what}</span>
    <small>${Math.floor(age / 60)} min ${Math.floor(age % 60)} s · ${bytes(memory)}</small>
    ${button("Stop", stop, `Stop ${what} of ${name}`)}`;
}

export function runsCard() {
  const { runs } = state.data;
  const list = runs && rows(runs, ({ run }) => run, runRow, "Nothing is running.");
  return list && card("runs", "Running now", list);
}

/** @param {import("../broker.js").Refused & {name: string}} refused */
const refusedRow = ({ name, host, count, last }) =>
  html`<span><strong>${name}</strong> ${host}</span>
    <small>${count === 1 ? "once" : `${count} times`} · ${when(last)}</small>`;

export function refusedCard() {
  const { refused } = state.data;
  const list =
    refused?.length > 0 && rows(refused, (each) => each.member + each.host, refusedRow, "");
  return list ? card("refused", "Hosts refused in the last week", list) : "";
}

export function usageNeeds(account = state.me?.account ?? "") {
  const path = memberPath(account);
  return { runs: `${path}/runs`, spending: `${path}/spending`, refused: `${path}/refused` };
}

export const usagePage = () =>
  page("Usage", [spendingCard(state.me?.account ?? ""), runsCard(), refusedCard()]);
