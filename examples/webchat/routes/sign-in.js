// A browser sends a host's cookies to all of its ports, members' own servers included. So a session
// has two halves: a cookie, which no script can read, and a secret in the page's own storage, which
// no other port can.
import { parse } from "cookie";
import { Router } from "express";
import { z } from "zod";
import { Refusal } from "../advice.js";
import { announce } from "../conversations.js";
import * as people from "../people.js";

/** @import { Request } from "express" */

const COOKIE = "usher-chat";

/** @param {Request} request */
const sessionOf = (request) => ({
  cookie: parse(request.get("cookie") ?? "")[COOKIE] ?? "",
  secret: request.get("x-secret") ?? "",
});

/** @type {(person: people.Person | undefined, ifUnknown: string) => people.Person} */
function admit(person, ifUnknown) {
  if (!person) throw new Refusal(401, ifUnknown);
  if (person.suspended) throw new Refusal(401, "Your account is suspended. Ask your admin why.");
  return person;
}

/**
 * The only source of a member's name. To use a sign-in of your own, replace this.
 * @param {Request} request
 */
export function signedIn(request) {
  const person = people.withSession(sessionOf(request));
  return admit(person, "Open your sign-in link, or ask your admin for a new one.");
}

/** @param {Request} request */
export function admin(request) {
  const person = signedIn(request);
  if (!person.admin) throw new Refusal(403, "Only an admin can see or do that.");
  if (request.res) request.res.locals.toAdmin = true; // they get usher's own words for a failure
  return person;
}

/**
 * Whom the address's :account means, as usher's client takes it. "*" is everyone.
 * @param {Request} request
 * @returns {{member?: string}}
 */
export function subject(request) {
  const member = String(request.params.account);
  const self = signedIn(request);
  if (self.admin || member !== self.account) admin(request);
  if (member === "*") return {};
  if (!people.find(member)) throw new Refusal(404, "There is no such member.");
  return { member };
}

export const signIn = Router();

signIn.post("/session", (request, response) => {
  const { token } = z.object({ token: z.string() }).parse(request.body);
  const { account } = admit(people.withLink(token), "That link does not work. Ask for a new one.");
  // Any page can send a browser to its author's link, to collect what the member writes next.
  const present = people.withSession(sessionOf(request));
  if (present && !present.suspended && present.account !== account) {
    throw new Refusal(409, "That link is for another member. Sign out first to use it.");
  }
  const { cookie, secret } = people.startSession(account);
  const maxAge = people.SESSION_MS;
  response.cookie(COOKIE, cookie, {
    httpOnly: true,
    sameSite: "strict",
    secure: request.secure,
    maxAge,
  });
  response.json({ account, secret });
});

signIn.delete("/session", (request, response) => {
  const { account } = signedIn(request);
  people.endSession(sessionOf(request));
  announce(account);
  response.clearCookie(COOKIE).json({});
});
