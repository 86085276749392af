// Runs and spending: one member's, or with the account "*" everyone's.
import { html, svg } from "lit-html";
import { repeat } from "lit-html/directives/repeat.js";
import { api, load } from "./api.js";
import { focusMain, onClick, state } from "./state.js";
import { bytes, header, problem } from "./widgets.js";

/** @import { Budget, RunInfo, Usage } from "usher-client" */
/** @typedef {{since: string, days: Usage[], limits: Budget[]}} Spending */

const DAYS = 30;
const POLL_MS = 3000;

/** @type {(amount: number, unit: string) => string} */
function format(amount, unit) {
  if (unit === "tokens") return `${amount.toLocaleString("en", { notation: "compact" })} tokens`;
  return amount > 0 && amount < 0.005 ? "under $0.01" : `$${amount.toFixed(2)}`;
}

/** @param {string} account */
export async function loadUsage(account) {
  const { signal } = state.visit;
  const path = `members/${encodeURIComponent(account)}`;
  await load("runs", `${path}/runs`);
  const poll = setInterval(
    () => document.hidden || load("runs", `${path}/runs`).catch(() => {}),
    POLL_MS,
  );
  signal.addEventListener("abort", () => clearInterval(poll));
  await load("spending", `${path}/spending`);
}

/** @param {Budget[]} limits */
export function meters(limits) {
  const severalUpstreams = new Set(limits.map(({ upstream }) => upstream)).size > 1;
  return limits.map((each) => meter(each, severalUpstreams ? ` on ${each.upstream}` : ""));
}

/** @type {(budget: Budget, where: string) => unknown} */
function meter({ spent, limit, unit, period }, where) {
  const during = (period === "day" ? "today" : "this month") + where;
  if (limit === null)
    return html`<span class="budget">${format(spent, unit)} ${during}, with no limit</span>`;
  return html`<label class="budget">
    ${format(spent, unit)} of ${format(limit, unit)} ${during}
    <meter max=${limit} high=${limit * 0.8} optimum="0" value=${spent}></meter>
  </label>`;
}

/** @type {(spending: Spending, unit: string) => {day: string, amount: number}[]} */
function series({ since, days }, unit) {
  return Array.from({ length: DAYS }, (_, index) => {
    const day = new Date(Date.parse(since) + index * 86_400_000).toISOString().slice(0, 10);
    const used = days.find((each) => each.day === day);
    const tokens = used ? used.input + used.output + used.cache_read + used.cache_write : 0;
    return { day, amount: unit === "tokens" ? tokens : (used?.cost ?? 0) };
  });
}

/** @type {(spending: Spending, daily?: Budget) => unknown} */
function chart(spending, daily) {
  const unit =
    daily?.unit ??
    (spending.days.every((day) => day.cost === 0 && day.unpriced) ? "tokens" : "dollars");
  const days = series(spending, unit);
  const most = Math.max(...days.map(({ amount }) => amount));
  const top = Math.max(most, daily?.limit ?? 0) || 1;
  /** @param {number} amount */
  const height = (amount) => Math.max(1, (amount / top) * 98);
  const bars = days.map(({ day, amount }, index) => {
    return svg`<rect class=${amount ? "bar" : "none"} x=${index * 10 + 1} y=${100 - height(amount)}
      width="8" height=${height(amount)}><title>${day}: ${format(amount, unit)}</title></rect>`;
  });
  const line = daily?.limit ? svg`<path d="M0 ${100 - height(daily.limit)}h${DAYS * 10}" />` : "";
  const spent = days
    .filter(({ amount }) => amount > 0)
    .map(({ day, amount }) => `${day}: ${format(amount, unit)}`);
  return html`<figure>
    <figcaption>
      By day, in UTC. The most was ${format(most, unit)}.
      ${daily?.limit ? `The line is the daily budget of ${format(daily.limit, unit)}.` : ""}
    </figcaption>
    <svg
      id="chart"
      role="img"
      aria-label=${spent.join(", ") || "Nothing spent"}
      viewBox="0 0 ${DAYS * 10} 100"
      preserveAspectRatio="none"
    >
      ${bars}${line}
    </svg>
    <p class="axis"><small>${spending.since}</small><small>today</small></p>
  </figure>`;
}

/** @type {(spending: Spending | undefined, member: string | null) => unknown} */
export function spendingCard(spending, member) {
  if (!spending) return "";
  const limits = spending.limits.filter((each) => each.member === member);
  return html`<section class="card">
    <h2>Spending</h2>
    <div class="budgets">${meters(limits)}</div>
    ${chart(
      spending,
      limits.find(({ period }) => period === "day"),
    )}
  </section>`;
}

/** @param {RunInfo & {name: string}} run */
function runRow({ run, member, name, harness, age_seconds: age, memory = 0 }) {
  async function stop() {
    await api("DELETE", `members/${encodeURIComponent(member)}/runs/${run}`);
    state.data.runs = state.data.runs?.filter((/** @type {RunInfo} */ each) => each.run !== run);
    focusMain();
  }
  const minutes = Math.floor(age / 60);
  return html`<li>
    <span><strong>${name}</strong> ${harness}</span>
    <small>${minutes} min ${Math.floor(age % 60)} s · ${bytes(memory)}</small>
    <button aria-label="Stop ${harness} of ${name}" @click=${onClick(stop)}>Stop</button>
  </li>`;
}

export function runsCard() {
  const { runs } = state.data;
  if (!runs) return "";
  const rows = repeat(runs, (/** @type {RunInfo & {name: string}} */ each) => each.run, runRow);
  return html`<section id="runs" class="card">
    <h2>Running now</h2>
    ${
      runs.length > 0
        ? html`<ul class="rows">
            ${rows}
          </ul>`
        : html`<p>Nothing is running.</p>`
    }
  </section>`;
}

export const usageAccount = () => state.address.get("usage") || (state.me?.account ?? "");

export function usagePage() {
  const { spending } = state.data;
  return html`${header(spending?.name ? `Usage of ${spending.name}` : "Usage")}
    <div class="page" tabindex="0">
      <div class="column">${problem()} ${spendingCard(spending, usageAccount())} ${runsCard()}</div>
    </div>`;
}
