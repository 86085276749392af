// The member who is signed in: who their commits say they are, and their tokens for services.
import { hostname } from "node:os";
import { Router } from "express";
import { keys, members } from "usher-client";
import { z } from "zod";
import { Refusal } from "../advice.js";
import { hasBroker, nearlySpent } from "../broker.js";
import { linkTo } from "../entries.js";
import * as people from "../people.js";
import { MOST_UPLOAD_MB, projectsOf } from "./files.js";
import { signedIn } from "./sign-in.js";

/** @typedef {Awaited<ReturnType<typeof about>>} Me */

const Identity = z.object({
  name: people.Name.refine((name) => !/[<>]/.test(name), "git takes no < or > in a name."),
  email: z
    .string()
    .trim()
    .regex(
      /^[^\s<>@\p{C}]{1,64}@[^\s<>@\p{C}]{1,180}$/u,
      "Write an address such as you@example.com.",
    ),
});
const Token = z.object({
  token: z
    .string()
    .trim()
    .regex(/^[!-~]{1,4000}$/, "Paste the token alone: it has no spaces or accents."),
});

/** @param {people.Person} person  The chat works without the projects and the warnings. */
async function about(person) {
  const [projects, budgets] = await Promise.all([
    projectsOf(person.account).catch(() => []),
    nearlySpent(person.account).catch(() => []),
  ]);
  return {
    ...person,
    projects: projects.map(({ folder }) => linkTo(folder)),
    nearlySpent: budgets,
    mostUploadBytes: MOST_UPLOAD_MB * 1e6,
  };
}

/**
 * Someone who was invited by name commits under it. Any other account may have its own git config.
 * @param {people.Person} person
 */
export async function signCommitsByDefault({ account, name, email }) {
  if (email || name === account) return;
  const identity = { name: name.replace(/[<>]/g, ""), email: `${account}@${hostname()}` };
  await members
    .setGitIdentity(account, identity)
    .then(() => people.rename(account, name, identity.email))
    .catch((error) => console.error(account, error.message));
}

export const me = Router();

me.get("/me", async (request, response) => {
  response.json(await about(signedIn(request)));
});

me.put("/me/identity", async (request, response) => {
  const { account } = signedIn(request);
  const { name, email } = Identity.parse(request.body);
  if (people.hasName(name, account)) throw new Refusal(409, "Another member has that name.");
  await members.setGitIdentity(account, { name, email });
  people.rename(account, name, email);
  response.json({});
});

me.get("/me/tokens", async (request, response) => {
  const member = signedIn(request).account;
  response.json(hasBroker() ? await keys.list({ member }) : []);
});

// The chat keeps no copy, and nothing can ask the broker for it.
me.put("/me/tokens/:name", async (request, response) => {
  const { account } = signedIn(request);
  await keys.set(account, request.params.name, Token.parse(request.body).token);
  response.json({});
});

me.delete("/me/tokens/:name", async (request, response) => {
  await keys.unset(signedIn(request).account, request.params.name);
  response.json({});
});
