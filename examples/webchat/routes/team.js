// Members and projects, which only an admin may change.
import { randomBytes } from "node:crypto";
import { Router } from "express";
import { members, projects } from "usher-client";
import { z } from "zod";
import { Refusal } from "../advice.js";
import * as conversations from "../conversations.js";
import * as people from "../people.js";
import * as standing from "../standing.js";
import { turnsOf } from "../turns.js";
import { allProjects } from "./files.js";
import { admin, subject } from "./sign-in.js";

// The rule's enroll_prefix and project_prefix.
const MEMBER_PREFIX = "m-";
const PROJECT_PREFIX = "p-";

const Invitation = z.object({ name: people.Name });
const NewProject = z.object({
  name: z
    .string()
    .transform((name) => name.trim().toLowerCase().replace(/\s+/g, "-").replace(/^p-/, ""))
    .refine((name) => /^[\w-]{1,30}$/.test(name), "Use 1 to 30 of a-z, 0-9, - and _."),
});
const Accounts = z.array(z.string());

/**
 * The member whom an admin is changing. No admin can shut themselves out.
 * @param {import("express").Request} request
 */
function other(request) {
  const self = admin(request).account;
  const { member } = subject(request);
  if (!member || member === self) throw new Refusal(400, "Choose another member.");
  return member;
}

/**
 * Readable in `usher ps`, and random enough that no two people share an account.
 * @param {string} name
 */
function accountFor(name) {
  const letters = name
    .normalize("NFD")
    .toLowerCase()
    .replace(/[^a-z]/g, "");
  return `${MEMBER_PREFIX}${letters.slice(0, 12)}${randomBytes(3).toString("hex")}`;
}

/** @type {(account: string, by: people.Person) => Promise<void>} */
async function suspend(account, by) {
  const turns = turnsOf(account);
  for (const turn of turns) turn.stopBy(by);
  try {
    await members.suspend(account);
    people.mark(account, "suspended", true);
    conversations.announce(account);
  } finally {
    await standing.refresh(0);
    await Promise.all(turns.map((turn) => turn.ended));
  }
}

/** @param {any} error  Root may have deleted the account, or an invitation been cut short. */
function unlessNoAccount(error) {
  if (error.code !== "no-such-member") throw error;
}

export const team = Router();

team.get("/members", async (request, response) => {
  admin(request);
  const { states } = standing;
  response.json(people.everyone().map((each) => ({ ...each, state: states.get(each.account) })));
});

team.post("/members", async (request, response) => {
  admin(request);
  const { name } = Invitation.parse(request.body);
  const account = accountFor(name);
  if (people.hasName(name) || people.find(account)) {
    throw new Refusal(409, "There is such a member. Give them a new link, or change the name.");
  }
  people.add(account, name); // first, so that a second click finds the name taken
  await members.add(account).catch((error) => {
    people.remove(account);
    throw error;
  });
  response.json({ account, name, token: people.issueLink(account) });
});

team.post("/members/:account/link", (request, response) => {
  const account = other(request);
  response.json({ token: people.issueLink(account) });
  conversations.announce(account);
});

team.put("/members/:account/suspension", async (request, response) => {
  await suspend(other(request), admin(request));
  response.json({});
});

team.delete("/members/:account/suspension", async (request, response) => {
  const account = other(request);
  await members.resume(account);
  people.mark(account, "suspended", false);
  await standing.refresh(0);
  response.json({});
});

// They leave the list last, so that a removal that failed can be seen and repeated.
team.delete("/members/:account", async (request, response) => {
  const account = other(request);
  const known = (await members.list()).find(({ member }) => member === account);
  const isErasing = known?.state.startsWith("eras");
  if (!isErasing) await suspend(account, admin(request)).catch(unlessNoAccount);
  if (known?.rule) await members.erase(account); // any other account is not the chat's to empty
  for (const conversation of conversations.list(account)) conversations.remove(conversation);
  people.remove(account);
  response.json({});
});

team.get("/projects", async (request, response) => {
  admin(request);
  response.json(await allProjects());
});

team.post("/projects", async (request, response) => {
  admin(request);
  const project = PROJECT_PREFIX + NewProject.parse(request.body).name;
  const state = await projects.add(project);
  if (state === "exists") throw new Refusal(409, "There is such a project. Choose another name.");
  response.json({ project, members: [] });
});

// It takes changes and not the whole list, so that two admins do not undo each other's.
team.patch("/projects/:project", async (request, response) => {
  admin(request);
  const { grant, revoke } = z.object({ grant: Accounts, revoke: Accounts }).parse(request.body);
  for (const account of revoke) {
    for (const turn of turnsOf(account)) turn.stopBy(admin(request));
    await projects.revoke(request.params.project, account);
  }
  for (const account of grant) await projects.grant(request.params.project, account);
  response.json({});
});
