// The backend cannot enter a home. Each operation is a run as the member, so the kernel decides
// what a path may reach, and no link or `..` gets further than the member could.
import { randomBytes } from "node:crypto";
import { pipeline } from "node:stream/promises";
import { Router } from "express";
import { files as filesOf, projects } from "usher-client";
import { z } from "zod";
import { Refusal } from "../advice.js";
import { linkTo } from "../entries.js";
import { signedIn } from "./sign-in.js";

const MOST_UPLOAD_MB = 100;
const MOST_LISTING_BYTES = 1_000_000;
const MOST_AT_ONCE = 8;

/** In base64url, since a name need not be UTF-8. */
export const Path = z
  .base64url("There is no such file or folder.")
  .max(6000)
  .transform((text) => Buffer.from(text, "base64url"));
const Name = z
  .string()
  .regex(
    /^(?!\.\.?$)[^/\p{Cc}]+$/u,
    "Rename the file: its name has a slash or a control character.",
  )
  .refine((name) => Buffer.byteLength(name) <= 255, "Shorten the file's name.");

/** @type {Map<string, number>} */
const underWay = new Map();

/**
 * The member's files, for as long as this request lasts.
 * @param {import("express").Request} request
 * @param {import("express").Response} response
 */
function home(request, response) {
  const member = signedIn(request).account;
  const count = () => underWay.get(member) ?? 0;
  if (count() >= MOST_AT_ONCE) throw new Refusal(429, "Wait for your other files first.");
  underWay.set(member, count() + 1);
  const stopper = new AbortController();
  response.on("close", () => {
    underWay.set(member, count() - 1);
    stopper.abort();
  });
  return filesOf(member, { timeout: "30m", signal: stopper.signal });
}

/** @param {string} member */
export async function projectsOf(member) {
  const all = await projects.list().catch((error) => {
    if (error.code === "not-allowed") return []; // the rule has no projects
    throw error;
  });
  return all.filter(({ members }) => members.includes(member));
}

export const files = Router();

files.get("/me", async (request, response) => {
  const person = signedIn(request);
  const theirs = await projectsOf(person.account).catch(() => []); // the chat works without them
  response.json({ ...person, projects: theirs.map(({ folder }) => linkTo(folder)) });
});

files.get("/folder", async (request, response) => {
  const theirs = home(request, response);
  const folder = request.query.path ? Path.parse(request.query.path) : ".";
  const entries = await theirs.list(folder, { limit: MOST_LISTING_BYTES });
  response.json(
    entries.map(({ path, type, size, modified }) => ({ ...linkTo(path), type, size, modified })),
  );
});

files.get("/file", async (request, response) => {
  const stream = await home(request, response).read(Path.parse(request.query.path));
  // Whatever it holds, a browser must save it and never show it as a page of this site.
  response.attachment().type("application/octet-stream");
  await pipeline(stream, response);
});

files.post("/uploads", async (request, response) => {
  const theirs = home(request, response);
  const name = Name.parse(request.query.name);
  const fits = Number(request.get("content-length")) <= MOST_UPLOAD_MB * 1e6;
  if (!fits) throw new Refusal(413, `Attach a file of at most ${MOST_UPLOAD_MB} MB.`);
  const today = new Date().toISOString().slice(0, 10);
  const folder = `uploads/${today}-${randomBytes(4).toString("hex")}`;
  await theirs.mkdir(folder, { recursive: true });
  await theirs.write(`${folder}/${name}`, request.iterator({ destroyOnReturn: false }));
  response.json(linkTo(`${folder}/${name}`));
});
