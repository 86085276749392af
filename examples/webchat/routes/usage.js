// Runs, spending and refused hosts. A member sees their own, and an admin everyone's.
import { Router } from "express";
import { budgets, runs, usage } from "usher-client";
import { z } from "zod";
import { daysAgo, hasBroker, limitsOf, refusedHosts } from "../broker.js";
import * as conversations from "../conversations.js";
import * as people from "../people.js";
import { running } from "../turns.js";
import { admin, signedIn, subject } from "./sign-in.js";

const Limits = z.object({ upstream: z.string(), limits: z.array(z.string()) });
const Credit = z.object({ upstream: z.string(), amount: z.string() });

/** @type {<T extends {member: string}>(row: T) => T & {name: string}} */
const named = (row) => ({ ...row, name: people.find(row.member)?.name ?? row.member });

/** @param {import("usher-client").RunInfo} run */
const conversationOf = ({ member, id }) => conversations.find(member, id?.split(".")[0] ?? "");

export const reports = Router();

reports.get("/members/:account/runs", async (request, response) => {
  const found = (await runs.list(subject(request))).filter(({ state }) => state !== "ended");
  response.json(found.map((run) => ({ ...named(run), title: conversationOf(run)?.title })));
});

reports.delete("/members/:account/runs/:run", async (request, response) => {
  const whose = subject(request);
  const chosen = (await runs.list(whose)).find(({ run }) => run === request.params.run);
  const turn = chosen && running.get(conversationOf(chosen)?.id ?? "");
  turn?.stopBy(signedIn(request));
  if (chosen) await (turn?.ended ?? runs.stop({ ...whose, run: chosen.run }));
  response.json({});
});

reports.get("/members/:account/spending", async (request, response) => {
  const whose = subject(request);
  if (!hasBroker()) return void response.json(null);
  const since = daysAgo(30);
  const [days, limits] = await Promise.all([
    usage({ ...whose, since, by: "day" }),
    limitsOf(whose),
  ]);
  const shown = limits.filter(({ member }) => !whose.member || member === whose.member);
  response.json({ since, days, limits: shown });
});

reports.get("/members/:account/refused", async (request, response) => {
  response.json((await refusedHosts({ ...subject(request), since: daysAgo(7) })).map(named));
});

reports.put("/members/:account/budget", async (request, response) => {
  admin(request);
  const { upstream, limits } = Limits.parse(request.body);
  await budgets.set(subject(request).member ?? "", upstream, limits);
  response.json({});
});

reports.post("/members/:account/credit", async (request, response) => {
  admin(request);
  const { upstream, amount } = Credit.parse(request.body);
  await budgets.credit(subject(request).member ?? "", upstream, amount);
  response.json({});
});
